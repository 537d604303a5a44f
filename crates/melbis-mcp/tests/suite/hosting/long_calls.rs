//! Calls that run longer than the client's read timeout.

use std::fs;

use crate::support::*;

const SLEEP_SECONDS: u32 = 53;

#[test]
#[ignore = "needs a hosted store"]
fn long_select_and_long_command_do_not_time_out() {
    let stores = [Store::new_hosted(), Store::new_demo()];
    let module = format!(
        "<?php namespace LEAF_AGENT_STOCK; function CmdLow() {{ sleep({SLEEP_SECONDS}); return ['result' => true]; }}"
    );
    let mut pending_calls = stores.each_ref().map(|store| {
        fs::write(store.get_site_root().join("units/leaf_agent_stock.php"), &module).unwrap();
        let mut agent = store.start_agent();
        let call_id = agent.start_call("tool_run", json!({"unit": "LEAF_AGENT_STOCK", "command": "CmdLow"}));
        (agent, call_id)
    });
    // The sleep starts after the response has begun, so heartbeats are sent between the rows of two steps.
    let pool = json!([
        {"do": "select", "sql": "SELECT REPEAT('x', 1000) AS x FROM ms_store a, ms_store b LIMIT 500"},
        {"do": "select", "sql": format!("SELECT SLEEP({SLEEP_SECONDS}) AS slept"), "timeout": 300},
    ]);

    let steps =
        stores[0].start_agent().call_ok("engine_db_select", json!({"pool": pool})).data["steps"].take();

    assert_eq!((&steps[0]["rows"], &steps[1]["rows"]), (&json!(500), &json!(1)));
    for (agent, call_id) in &mut pending_calls {
        let result = agent.finish_call(*call_id);
        assert_eq!(result.data["result"], true, "{result:?}");
    }
}
