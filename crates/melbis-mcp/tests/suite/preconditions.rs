//! Preconditions that are checked before every tool call.

use std::fs;

use crate::support::*;

fn list_tool_names(agent: &mut Agent) -> Vec<String> {
    let response = agent.call_method("tools/list", json!({}));
    response["result"]["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].as_str().unwrap().into())
        .collect()
}

#[test]
fn prepare_allows_file_map_on_third_call() {
    let store = Store::new();
    let mut agent = store.start_server("admin");
    let text = agent.call_ok("session_connect", json!({"topic": "t", "prepare": ["memory", "engine"]})).text;
    assert!(text.contains("Never set <code>price</code> below") && text.contains("--- engine.md ---"));
    agent.call_ok(
        "session_rules_accept",
        json!({"tool": "engine_map_tree", "code": extract_rules_code(&text)}),
    );
    let map = agent.call_ok("engine_map_tree", json!({})).data;
    assert!(get_column(&map["units"], "path").contains(&json!("./../units/leaf_basket.php")));
    agent.call_refused("repo_list", json!({}), "RULES_REQUIRED");
}

#[test]
fn without_prepare_notes_are_required_before_rules() {
    let store = Store::new();
    store.run_sql("UPDATE {DBNICK}_agent_memory SET kind_key = 'kCritical' WHERE id = 5");
    let mut agent = store.start_server("admin");
    agent.call_refused("repo_list", json!({}), "NOT_CONNECTED");
    agent.call_ok("session_connect", json!({"topic": "t"}));
    agent.call_ok("memory_list", json!({}));
    assert!(agent.call_refused("repo_list", json!({}), "NOTES_UNREAD").contains("[1, 5]"));
    agent.call_ok("memory_load", json!({"id": 1}));
    assert!(agent.call_refused("memory_save", json!({"name": "n"}), "NOTES_UNREAD").contains("[5]"));
    agent.call_ok("memory_load", json!({"id": 5}));

    let rules_refusal = agent.call_refused("repo_list", json!({}), "RULES_REQUIRED");
    assert!(
        rules_refusal.contains("with tool repo_list and code ")
            && rules_refusal.contains("\n--- repo.md ---\n")
    );
    assert_eq!(
        agent.call_refused(
            "session_rules_accept",
            json!({"tool": "repo_list", "code": "0"}),
            "RULES_REQUIRED"
        ),
        rules_refusal
    );
    agent.call_refused("session_rules_accept", json!({"tool": "memory_list", "code": "0"}), "NO_RULES");
    let accepted = agent.call_ok(
        "session_rules_accept",
        json!({"tool": "repo_list", "code": extract_rules_code(&rules_refusal)}),
    );
    assert!(accepted.text.starts_with("accepted: repo.md"));
    agent.call_ok("repo_read", json!({"action": "topic_list", "repo": 2}));

    agent.call_ok("session_connect", json!({"topic": "u", "prepare": ["memory"]}));
    let stale_arguments = json!({"tool": "repo_list", "code": extract_rules_code(&rules_refusal)});
    assert_ne!(
        extract_rules_code(&agent.call_refused("session_rules_accept", stale_arguments, "RULES_REQUIRED")),
        extract_rules_code(&rules_refusal)
    );
}

#[test]
fn critical_notes_too_long_to_inline_stay_unread() {
    let store = Store::new();
    store
        .start_agent()
        .call_ok("memory_save", json!({"id": 5, "kind_key": "kCritical", "body": "x".repeat(20_000)}));
    let mut agent = store.start_agent();
    agent.call_refused("repo_list", json!({}), "NOTES_UNREAD");
    store.run_sql("DELETE FROM {DBNICK}_agent_memory WHERE id = 5");
    assert_eq!(agent.call_ok("memory_load", json!({"ids": [1, 5]})).data["missed"], json!([5]));
    agent.call_ok("repo_list", json!({}));
}

#[test]
fn instruction_notes_are_inlined_or_referenced() {
    let store = Store::new();
    let connect_and_match = |prepare: Value| {
        let arguments = json!({"topic": "t", "continue": true, "prepare": prepare});
        let text = store.start_server("admin").call_ok("session_connect", arguments).text;
        [
            "Never sell below cost",
            "Totals first",
            "One sentence on taste",
            "memory_load, ids [1]",
            "See memory_list",
        ]
        .map(|fragment| text.contains(fragment))
    };
    assert_eq!(connect_and_match(json!(["engine"])), [true, true, false, false, false]);
    assert_eq!(connect_and_match(json!([])), [false, false, false, true, true]);
    store.run_sql(&format!("UPDATE {{DBNICK}}_agent_memory SET body = '{}' WHERE id = 3", "x".repeat(3_000)));
    assert_eq!(connect_and_match(json!(["engine"])), [true, false, false, false, true]);
}

#[test]
fn custom_rules_override_defaults_and_edits_apply_immediately() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let rules_directory = store.root().join("home/Engine/MCP");
    fs::create_dir_all(&rules_directory).unwrap();
    fs::write(rules_directory.join("repo_list.md"), "\u{feff}Осторожно, {AGENT}.\r\n").unwrap();
    let rules_refusal = agent.call_refused("repo_list", json!({}), "RULES_REQUIRED");
    assert!(rules_refusal.ends_with("--- repo_list.md ---\nОсторожно, test."));
    agent.call_ok("repo_read", json!({"action": "topic_list", "repo": 2}));
    agent.call_ok(
        "session_rules_accept",
        json!({"tool": "repo_list", "code": extract_rules_code(&rules_refusal)}),
    );
    agent.call_ok("repo_list", json!({}));

    fs::write(rules_directory.join("repo_list.md"), "Changed.").unwrap();
    assert!(agent.call_refused("repo_list", json!({}), "RULES_REQUIRED").ends_with("Changed."));
    fs::write(rules_directory.join("repo_list.md"), b"\xf7\xe0\xe9").unwrap();
    assert!(agent.call_refused("repo_list", json!({}), "RULES_REQUIRED").ends_with("save it as UTF-8."));
}

#[test]
fn tools_without_permission_are_listed_but_denied() {
    let store = Store::new();
    let mut clerk = store.start_agent_as("clerk");
    let all_tools = list_tool_names(&mut clerk);
    assert_eq!(all_tools, list_tool_names(&mut store.start_server("admin")));
    let granted = clerk.session["granted"].as_array().unwrap().clone();
    let denied: Vec<_> = all_tools.iter().filter(|name| !granted.contains(&json!(name))).collect();
    assert_eq!(denied.len(), 47);
    for name in denied {
        let refusal = clerk.call_refused(name, json!({}), "ACCESS_DENIED");
        assert!(
            refusal.contains(&format!("AGENT_{}. ", name.to_uppercase()))
                && refusal.contains("AI Assistant -> ")
        );
    }
}

#[test]
fn every_tool_refuses_unknown_argument_by_name() {
    let store = Store::new_demo();
    let mut agent = store.start_agent();
    for name in list_tool_names(&mut agent) {
        assert!(
            agent.call_refused(&name, json!({"surplus": 1}), "BAD_ARGUMENT").contains("`surplus`"),
            "{name}"
        );
    }
}

#[test]
fn malformed_call_is_refused_and_session_continues() {
    let store = Store::new_demo();
    let mut agent = store.start_agent();
    agent.call_refused("no_such_tool", json!({}), "UNKNOWN_TOOL");
    agent.call_refused("memory_list", json!([1]), "BAD_ARGUMENT");
    assert!(
        agent
            .call_refused("memory_load", json!({"ids": {"a": 1}}), "BAD_ARGUMENT")
            .contains("expected a list")
    );
    assert!(
        agent.call_refused("memory_load", json!({"id": "x".repeat(1 << 20)}), "BAD_ARGUMENT").len() < 1000
    );
    assert_eq!(
        agent.call_ok("memory_load", json!({"ids": "[2]", "id": "", "output": ""})).data["notes"][0]["id"],
        2
    );
    agent.call_ok("memory_list", json!(null));
}

#[test]
fn read_only_flag_hides_and_refuses_write_tools() {
    let store = Store::new();
    let mut command = store.build_server_command("admin");
    command.arg("--read-only");
    let mut agent = Agent::start_server(command);
    agent.connect_session("t");
    let response = agent.call_method("tools/list", json!({}));
    assert!(
        response["result"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .all(|tool| tool["annotations"]["readOnlyHint"] == true)
    );
    let listed_tools = list_tool_names(&mut agent);
    assert!(
        listed_tools.contains(&"engine_db_select".into())
            && !listed_tools.contains(&"engine_db_execute".into())
    );
    for name in
        list_tool_names(&mut store.start_server("admin")).iter().filter(|name| !listed_tools.contains(name))
    {
        agent.call_refused(name, json!({}), "READ_ONLY");
    }
    let rules = agent.call_ok("session_connect", json!({"topic": "u", "prepare": ["remote"]})).text;
    agent.call_ok("session_rules_accept", json!({"tool": "remote_exec", "code": extract_rules_code(&rules)}));
}

#[test]
fn tools_flag_filters_list_but_keeps_precondition_tools() {
    let store = Store::new_demo();
    let mut command = store.build_server_command("admin");
    command.args(["--tools", "repo"]);
    let mut agent = Agent::start_server(command);
    let expected = "session_init session_connect session_rules_accept session_clear memory_load repo_list repo_read repo_write";
    assert_eq!(list_tool_names(&mut agent).join(" "), expected);
    assert!(agent.call_refused("engine_search", json!({}), "UNKNOWN_TOOL").contains("--tools"));
}

#[test]
fn long_result_is_truncated_and_saved_to_file() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let body = "я".repeat(50_000);
    agent.call_ok("memory_save", json!({"id": 5, "body": body}));
    let result = agent.call_ok("memory_load", json!({"id": 5}));
    assert!(result.text.starts_with("CUT: ") && result.text.len() < 10_000);
    let file = result.text.split_once("The full text is in ").unwrap().1.split_once(".txt").unwrap().0;
    let full_result: Value = serde_json::from_slice(&fs::read(format!("{file}.txt")).unwrap()).unwrap();
    assert_eq!(full_result["notes"][0]["body"], body);
}
