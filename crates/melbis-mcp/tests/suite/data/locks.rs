//! Table locks: those of a pool, those of the Melbis desktop application, and stale ones.

use super::*;

fn list_locks(agent: &mut Agent) -> Value {
    agent.call_ok("engine_db_locks", json!({})).data["locks"].take()
}

#[test]
fn locks_are_listed_and_only_stale_locks_of_caller_are_released() {
    let store = Store::new();
    store.run_sql(
        "INSERT INTO ms_oper_block (table_name, oper_id, user_id, from_time) VALUES \
         ('store', 350, 1, '2027-01-02 10:00:01'), ('ms_topic', 0, 0, '2027-01-02 10:00:02'), \
         ('brand', NULL, 1, '2027-01-02 10:00:03'), ('u_store', NULL, 1, '2027-01-02 10:00:04'), \
         ('info', NULL, 2, '2027-01-02 10:00:05'), ('u_store', NULL, 2, '2027-01-02 10:00:06')",
    );
    let mut agent = store.start_agent();
    let locks = list_locks(&mut agent);
    assert_eq!(get_column(&locks, "table"), ["store", "topic", "brand", "u_store", "info"]);
    let (owner_name, permission_path) = (
        query_scalar(&store, "SELECT name FROM ms_user WHERE id = 1"),
        "AI Assistant -> Direct access -> Database -> Modify data",
    );
    assert_eq!(
        locks["rows"][0],
        json!(["store", owner_name, "AGENT_ENGINE_DB_EXECUTE", permission_path, "2027-01-02 10:00:01"])
    );
    assert_eq!(
        locks["rows"][1],
        json!(["topic", "MELBIS SYSTEM", "MELBIS_SYSTEM", "", "2027-01-02 10:00:02"])
    );

    agent.call_refused("engine_db_unlocks", json!({"tables": ["nothing"]}), "NOT_FOUND");
    assert!(
        agent
            .call_ok("engine_db_unlocks", json!({"tables": ["store", "info"]}))
            .text
            .contains("no stale lock on store, info")
    );
    let released = agent.call_ok("engine_db_unlocks", json!({"tables": ["ms_brand"]})).data;
    assert_eq!(
        released["released"],
        json!({"columns": ["table", "since"], "rows": [["brand", "2027-01-02 10:00:03"]]})
    );
    assert_eq!(
        get_column(&agent.call_ok("engine_db_unlocks", json!({})).data["released"], "table"),
        ["u_store"]
    );
    assert_eq!(agent.call_ok("engine_db_unlocks", json!({})).text, "You have no stale locks.");
    assert_eq!(store.dump_table("oper_block").len(), 4);
}

#[test]
fn pool_acquires_locks_atomically_and_releases_them() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let select_locks = build_select("SELECT table_name AS name FROM ms_oper_block");
    let result = agent.execute_pool(json!([
        {"do": "lock", "tables": ["brand", "info"]}, {"do": "unlock", "tables": ["brand"]}, select_locks, {"do": "unlock"}, select_locks,
    ]));
    assert_eq!(
        (&result.data["steps"][2]["data"], &result.data["steps"][4]["rows"]),
        (&json!([{"name": "info"}]), &json!(0))
    );
    assert_eq!(result.data["unlocked"], json!(["brand", "info"]));

    lock_table_as_desktop_app(&store, "topic");
    agent.expect_step_error(EXECUTE, json!([{"do": "unlock", "tables": ["topic"]}]), "BAD_ARGUMENT");
    agent.expect_step_error(EXECUTE, json!([{"do": "lock", "tables": ["nothing"]}]), "NOT_FOUND");
    for step in [
        json!({"do": "lock", "tables": ["brand", "topic"]}),
        build_modify("UPDATE ms_topic SET name = 'x'"),
        json!({"do": "update", "table": "topic", "key": "id", "rows": [{"id": 2, "name": "x"}]}),
        json!({"do": "tree_up", "table": "topic", "id": 4}),
    ] {
        agent.expect_step_error(EXECUTE, json!([step]), "TABLE_BUSY");
    }
    assert_eq!(get_column(&list_locks(&mut agent), "table"), ["topic"]);
}

/// Starts a pool that locks `brand`, sleeps and then deletes all its rows. Returns the call id and, on
/// MySQL, the id of the sleeping connection.
fn start_sleeping_pool(store: &Store, agent: &mut Agent) -> (u64, Option<u64>) {
    let sleep_step = json!({"do": "select", "sql": "SELECT SLEEP(40)", "timeout": 300});
    let call_id = agent.start_call(
        EXECUTE,
        json!({"pool": [{"do": "lock", "tables": ["brand"]}, sleep_step, build_modify("DELETE FROM ms_brand")]}),
    );
    wait_until("the table is locked", || !store.dump_table("oper_block").is_empty());
    assert_eq!(get_column(&list_locks(agent), "table"), ["brand"]);
    let find_sleeping_connection = || {
        let sql =
            "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND state = 'User sleep'";
        store.open_db().query_first(sql, &[]).unwrap()
    };
    wait_until("the statement runs", || !is_mysql(store) || find_sleeping_connection().is_some());
    (call_id, is_mysql(store).then(find_sleeping_connection).flatten())
}

#[test]
fn lock_is_released_when_owner_terminates() {
    let store = Store::new();
    let mut lock_owner = store.start_agent();
    let (_, connection_id) = start_sleeping_pool(&store, &mut lock_owner);
    drop(lock_owner);
    // On a hosted store the engine process owns the lock, and it outlives its client.
    connection_id.into_iter().for_each(|id| store.run_sql(&format!("KILL {id}")));

    let mut next_agent = store.start_agent();
    wait_until("the lock is released", || list_locks(&mut next_agent)["rows"] == json!([]));
    assert_eq!(store.dump_table("brand").len(), 6);
}

#[test]
fn cancelling_call_aborts_statement() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let (call_id, _) = start_sleeping_pool(&store, &mut agent);
    agent.cancel_call(call_id);
    wait_until("the pool ends", || store.dump_table("oper_block").is_empty());
    assert_eq!(store.dump_table("brand").len(), 6, "the pool continued after cancellation");
}
