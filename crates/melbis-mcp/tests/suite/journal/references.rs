//! An undo leaves no row referencing a row that it deletes.

use super::*;

const INSERT_BRAND: &str = "INSERT INTO ms_brand (id, name) VALUES (70, 'New'), (71, 'Unused')";
const ASSIGN_BRAND: &str = "UPDATE ms_store SET brand_id = 70 WHERE id = 3";
const BRANDS_SQL: &str = "SELECT id FROM ms_brand WHERE id >= 70 ORDER BY id";
const BRAND_CONFLICT: &str = "brand id=70 is referenced by store id=3 (brand_id)";

#[test]
fn undo_names_the_referencing_row_or_keeps_the_referenced_one() {
    let store = Store::new();
    let mut agent = store.start_agent();
    execute_statements(&mut agent, &[INSERT_BRAND]);
    store.run_sql(ASSIGN_BRAND);
    let refusal = agent.call_refused("engine_change_undo", json!({"id": 1}), "CONFLICT");
    assert!(refusal.contains(BRAND_CONFLICT), "{refusal}");
    assert_eq!(format_rows(&store, BRANDS_SQL), "70 71");

    let undo_result = agent.call_ok("engine_change_undo", json!({"id": 1, "skip_conflicts": true}));
    assert_eq!(undo_result.data["kept"], json!([BRAND_CONFLICT]));
    assert_eq!(format_rows(&store, BRANDS_SQL), "70");
}

#[test]
fn references_that_the_undo_removes_are_not_conflicts() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let dump_tables = || ["brand", "store"].map(|table| store.dump_table(table));
    let (before, insert_product) = (dump_tables(), "INSERT INTO ms_store (id, brand_id) VALUES (9000, 71)");
    for statements in [
        &[INSERT_BRAND, ASSIGN_BRAND, insert_product][..],
        &[insert_product, ASSIGN_BRAND, INSERT_BRAND],
        &[
            "DELETE FROM ms_store WHERE id = 3",
            "INSERT INTO ms_store (id, brand_id) VALUES (3, 70)",
            INSERT_BRAND,
        ],
        &["DELETE FROM ms_brand WHERE id = 1", "INSERT INTO ms_brand (id) VALUES (1)"],
    ] {
        let write_result = execute_statements(&mut agent, statements);
        agent.undo_change(&write_result);
        assert!(dump_tables() == before, "{statements:?}");
    }
}

#[test]
fn redo_of_a_deletion_warns_and_undo_of_a_redone_insert_is_refused() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let insert_result = execute_statements(&mut agent, &[INSERT_BRAND]);
    let undo_result = agent.undo_change(&insert_result);
    let redo_id = agent.undo_change(&undo_result).data["change"].take();
    store.run_sql(ASSIGN_BRAND);
    agent.call_refused("engine_change_undo", json!({"id": redo_id}), "CONFLICT");

    let delete_result = execute_statements(&mut agent, &["DELETE FROM ms_brand WHERE id = 70"]);
    let undo_result = agent.undo_change(&delete_result);
    let warning = agent.undo_change(&undo_result).text;
    assert!(warning.contains("still referenced by store id=3 (brand_id)"), "{warning}");
    assert_eq!(format_rows(&store, BRANDS_SQL), "71");
}

#[test]
fn kept_row_keeps_the_rows_that_it_references() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let insert_products = "INSERT INTO ms_store (id, brand_id) VALUES (9000, 70), (9001, 71), (9002, 71)";
    execute_statements(&mut agent, &[insert_products, INSERT_BRAND]);
    store.run_sql("INSERT INTO ms_topic_store (id, topic_id, store_id) VALUES (9000, 1, 9000)");
    store.run_sql("UPDATE ms_store SET price = 5 WHERE id = 9001");
    let kept = agent.call_ok("engine_change_undo", json!({"id": 1, "skip_conflicts": true})).data["kept"]
        .to_string();
    for expected in [
        "store id=9000 is referenced by topic_store id=9000 (store_id)",
        "brand id=70 is referenced by store id=9000 (brand_id)",
        "brand id=71 is referenced by store id=9001 (brand_id)",
        "store id=9001 price is now",
    ] {
        assert!(kept.contains(expected), "{kept}");
    }
    assert_eq!(format_rows(&store, "SELECT id FROM ms_store WHERE id >= 9000 ORDER BY id"), "9000 9001");
    assert_eq!(format_rows(&store, BRANDS_SQL), "70 71");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs a hosted store"]
fn undo_warns_if_the_runtime_cannot_list_relations() {
    let store = Store::new_hosted();
    let mut agent = store.start_agent();
    let write_result = execute_statements(&mut agent, &[INSERT_BRAND]);
    std::fs::write(store.get_site_root().join("core/class/relations.json"), "").unwrap();
    assert!(agent.undo_change(&write_result).text.contains("were not checked"));
    assert_eq!(format_rows(&store, BRANDS_SQL), "");
}
