//! `tool_*`: the owner's AI tools, run by real PHP.

mod failures;
mod files;
mod pool;
mod registry;
mod run;

use melbis_store_db::cells;

use crate::shop::write_php_script;
use crate::support::*;

const PRODUCTS: &str = "LEAF_AGENT_PRODUCTS";
const STOCK: &str = "LEAF_AGENT_STOCK";
const SALES: &str = "LEAF_AGENT_SALES";
/// The unit of the tool that `register_custom_tool` creates.
const CUSTOM_UNIT: &str = "OWN_AGENT";

/// A command parameter: name, type, required flag and default value.
type Field<'a> = (&'a str, &'a str, bool, &'a str);

/// Registers a custom tool. Each of `commands` accepts `fields`; the nth is on line n + 2 of the module.
fn register_custom_tool(store: &Store, commands: &[(&str, &str)], fields: &[Field]) {
    let db = store.open_db();
    store.run_sql("INSERT INTO {DBNICK}_agent_tool (id, absindex, name, unit) VALUES (100, 100, 'Own', 'own_agent.php')");
    let mut code = format!("namespace {CUSTOM_UNIT};\n");
    for ((name, body), id) in commands.iter().zip(100..) {
        code += &format!("function {name}($user, $param, $agent, $principal) {{ {body} }}\n");
        db.execute_sql(
            "INSERT INTO {DBNICK}_agent_tool_command (id, tool_id, name) VALUES (?, 100, ?)",
            cells![id, *name],
        )
        .unwrap();
        let rows =
            fields.iter().zip(id * 100..).map(|(&(name, value_type, is_required, default), param_id)| {
                cells![param_id, id, name, value_type, is_required, default, format!("About {name}")].to_vec()
            });
        let columns = ["id", "command_id", "name", "value_type", "value_req", "value_def", "descr"];
        db.insert_rows("agent_tool_param", &columns, rows).unwrap();
    }
    write_php_script(store, "units/own_agent.php", &code);
}

/// A command that returns its arguments.
const ECHO_COMMAND: (&str, &str) = (
    "CmdEcho",
    "return ['result' => true, 'message' => 'Echo', 'files' => array_column($param['files'] ?? [], 'id'), \
     'detail' => compact('user', 'param', 'agent', 'principal')];",
);

fn build_step(unit: &str, command: &str, params: Value) -> Value {
    json!({"unit": unit, "command": command, "params": params})
}

/// Calls `tool_run`, asserts that it returns `result: false`, and returns the message.
#[track_caller]
fn run_expecting_failure(agent: &mut Agent, arguments: Value) -> String {
    let result = agent.call_tool("tool_run", arguments);
    assert!(result.is_error && result.data["result"] == false, "{result:?}");
    result.data["message"].as_str().unwrap().into()
}
