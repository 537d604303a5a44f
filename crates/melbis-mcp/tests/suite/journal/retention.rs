//! Undo of changes that the journal has lost, to pruning or to a restored backup.

use super::*;

const POSITIONS_SQL: &str = "SELECT pos FROM ms_brand WHERE id <= 2 ORDER BY id";
const EXPIRE_FIRST_CHANGE: &str = "UPDATE ms_mcp_change SET at = at - 31 * 86400 WHERE id = 1";

fn set_position(agent: &mut Agent, brand_id: u32, position: u32) -> ToolResult {
    execute_statements(agent, &[&format!("UPDATE ms_brand SET pos = {position} WHERE id = {brand_id}")])
}

fn start_agents(store: &Store) -> (Agent, Agent) {
    store.run_sql("UPDATE ms_brand SET pos = 0");
    let mut other_agent = store.start_server("admin");
    other_agent.connect_session("other");
    (store.start_agent(), other_agent)
}

#[test]
fn undo_of_a_partly_pruned_topic_is_refused_or_reported() {
    let store = Store::new();
    let (mut agent, mut other_agent) = start_agents(&store);
    set_position(&mut agent, 1, 11);
    store.run_sql(EXPIRE_FIRST_CHANGE);
    set_position(&mut other_agent, 3, 33);
    set_position(&mut agent, 2, 22);

    let expected = "the topic's changes up to 1 are past the journal's age or size limit";
    let refusal = agent.call_refused("engine_change_undo", json!({"topic": "test"}), "CONFLICT");
    assert!(refusal.contains(expected), "{refusal}");
    assert_eq!(format_rows(&store, POSITIONS_SQL), "11 22");
    let undo_result = agent.call_ok("engine_change_undo", json!({"topic": "test", "skip_conflicts": true}));
    assert_eq!(undo_result.data["kept"], json!([expected]));
    assert_eq!(format_rows(&store, POSITIONS_SQL), "11 0");
    assert_eq!(
        other_agent.call_ok("engine_change_undo", json!({"topic": "other"})).data["undone"],
        json!([2])
    );
}

#[test]
fn undo_of_a_topic_does_not_redo_its_pruned_change() {
    let store = Store::new();
    let (mut agent, _) = start_agents(&store);
    let write_result = set_position(&mut agent, 1, 11);
    agent.undo_change(&write_result);
    store.run_sql(EXPIRE_FIRST_CHANGE);
    set_position(&mut agent, 2, 22);
    agent.call_ok("engine_change_undo", json!({"topic": "test", "skip_conflicts": true}));
    assert_eq!(format_rows(&store, POSITIONS_SQL), "0 0");
}

#[test]
fn undo_of_a_topic_reports_its_partly_rolled_back_change() {
    let store = Store::new();
    let (mut agent, _) = start_agents(&store);
    let irreversible_step = with_argument(build_step("DROP TABLE ms_provider_brand"), "irreversible", true);
    agent.call_tool(
        "engine_db_execute",
        json!({"pool": [irreversible_step, build_step("DELETE FROM ms_absent")]}),
    );
    set_position(&mut agent, 2, 22);
    assert_eq!(
        agent.call_ok("engine_change_undo", json!({"topic": "test"})).data["kept"],
        json!(["change 1 was only partly rolled back; its diff lists what remains"])
    );
}

#[test]
fn change_id_is_not_reused_after_a_database_restore() {
    let store = Store::new();
    let (mut agent, mut other_agent) = start_agents(&store);
    set_position(&mut agent, 3, 33);
    let tables = ["brand", "mcp_change", "mcp_part", "mcp_state"];
    for (index, table) in tables.iter().enumerate() {
        store.run_sql(&format!("CREATE TABLE backup_{index} AS SELECT * FROM ms_{table}"));
    }
    let lost_id = set_position(&mut agent, 1, 11).data["change"].take();
    let db = store.open_db();
    for (index, table) in tables.iter().enumerate() {
        db.execute_sql(&format!("DELETE FROM ms_{table}"), &[]).unwrap();
        db.execute_sql(&format!("INSERT INTO ms_{table} SELECT * FROM backup_{index}"), &[]).unwrap();
    }

    assert_eq!((&lost_id, &set_position(&mut other_agent, 2, 22).data["change"]), (&json!(2), &json!(3)));
    agent.call_refused("engine_change_undo", json!({"id": lost_id}), "NOT_FOUND");
    assert_eq!(format_rows(&store, POSITIONS_SQL), "0 22");
}

#[test]
fn newer_stored_format_is_refused() {
    let store = Store::new();
    store.run_sql("UPDATE ms_mcp_state SET format = 99");
    store.start_server("admin").call_refused("session_connect", json!({"topic": "test"}), "VERSION_SERVER");
}
