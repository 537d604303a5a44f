//! A dry run beside other writers.

use std::time::Duration;

use super::*;

const PRICE_SQL: &str = "SELECT price FROM ms_store WHERE id = 1";

fn preview_price_update(agent: &mut Agent) -> ToolResult {
    let pool = build_pool(&["UPDATE ms_store SET price = 777 WHERE id = 1"]);
    agent.call_ok("engine_db_execute", with_argument(pool, "dry_run", true))
}

#[test]
fn dry_run_completes_under_foreign_writer_lock_and_stores_nothing() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let dump_tables =
        || ["store", "mcp_call", "mcp_change", "mcp_state"].map(|table| store.dump_table(table));
    let before = dump_tables();
    let other_writer = store.open_db();
    assert_eq!(other_writer.acquire_lock("writer", Duration::from_secs(30)), Ok(true));

    assert_eq!(preview_price_update(&mut agent).data["dry_run"][0]["rows"], 1);
    let failing_pool = with_argument(build_pool(&["UPDATE ms_store SET nothing = 1"]), "dry_run", true);
    expect_step_error(&agent.call_tool("engine_db_execute", failing_pool), "SQL_ERROR");
    assert_eq!(dump_tables(), before);
    assert_eq!(store.open_db().acquire_lock("writer", Duration::ZERO), Ok(false));
}

#[test]
fn dry_run_leaves_interrupted_change_to_next_call() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let original_price = format_rows(&store, PRICE_SQL);
    let write_result = execute_statements(&mut agent, &["UPDATE ms_store SET price = 555 WHERE id = 1"]);
    let written_price = format_rows(&store, PRICE_SQL);
    // The state after a crash just before the commit.
    store.run_sql(&format!("UPDATE ms_mcp_state SET open_change = {}", write_result.data["change"]));

    preview_price_update(&mut agent);
    assert_eq!(format_rows(&store, PRICE_SQL), written_price);
    agent.call_ok("engine_change_list", json!({}));
    assert_eq!(format_rows(&store, PRICE_SQL), original_price);
}
