//! Runs the tool calls of each recipe verbatim.

use std::fs;

use crate::support::*;

/// Runs the tool calls of `recipe` and returns the result of the last one.
pub fn run_recipe(agent: &mut Agent, recipe: &str) -> ToolResult {
    let text = agent.call_ok("session_init", json!({"recipe": recipe})).text;
    let calls = text.split('`').skip(1).step_by(2).filter_map(|quoted| quoted.split_once(" {"));
    let results =
        calls.map(|(tool, rest)| agent.call_ok(tool, serde_json::from_str(&format!("{{{rest}")).unwrap()));
    results.reduce(|_, last| last).unwrap()
}

#[test]
fn undo_recipe_reverts_the_change_page_recipe() {
    let store = Store::new();
    let (mut agent, before) = (store.start_agent(), store.snapshot_site());
    assert_eq!(run_recipe(&mut agent, "change_page").data["found"].as_array().unwrap().len(), 1);
    run_recipe(&mut agent, "undo");
    assert_eq!(store.snapshot_site(), before);
}

#[test]
fn sales_recipe_counts_orders() {
    let store = Store::new();
    let by_status = run_recipe(&mut store.start_agent(), "sales").data["steps"][0]["data"].take();
    let order_counts =
        by_status.as_array().unwrap().iter().map(|row| row["orders"].as_str().unwrap().parse::<u64>());
    let october_count_sql = "SELECT COUNT(*) FROM {DBNICK}_orders WHERE date_time LIKE '2026-10%'";
    assert_eq!(
        order_counts.sum::<Result<u64, _>>().ok(),
        store.open_db().query_first(october_count_sql, &[]).unwrap()
    );
}

#[test]
fn session_connect_returns_the_requested_recipe() {
    let store = Store::new();
    let mut agent = store.start_server("admin");
    let recipe = agent.call_ok("session_init", json!({"recipe": "undo"})).text;
    assert!(
        agent.call_ok("session_connect", json!({"topic": "t", "recipe": "undo"})).text.ends_with(&recipe)
    );
}

#[test]
fn reprice_recipe_imports_prices_from_a_file() {
    let store = Store::new();
    let code: String = store
        .open_db()
        .query_first("SELECT code_shop FROM {DBNICK}_store WHERE id = 1", &[])
        .unwrap()
        .unwrap();
    fs::write(
        store.get_store_directory().join("prices.csv"),
        format!("Code;Name;Price\r\n{code};Sencha;5,25\r\n"),
    )
    .unwrap();
    run_recipe(&mut store.start_agent(), "reprice");
    assert_eq!(
        store.open_db().query_rows("SELECT price FROM {DBNICK}_store WHERE update_time > create_time", &[]),
        Ok(vec!["5.25".to_owned()])
    );
}

#[test]
fn add_product_recipe_creates_a_product_with_photos() {
    let store = Store::new();
    fs::copy(
        store.get_site_root().join("templates/default/images/favicon.png"),
        store.get_store_directory().join("gyokuro.png"),
    )
    .unwrap();
    let page = run_recipe(&mut store.start_agent(), "add_product").data;
    assert!(page["status"] == 200 && page["title"].as_str().unwrap().contains("Gyokuro"), "{page}");
    assert_eq!(
        store.open_db().query_first("SELECT real_name FROM {DBNICK}_files_store WHERE elem_id = 303", &[]),
        Ok(Some("gyokuro.png".to_owned()))
    );
    let yesterday = format_time_ago(jiff::SignedDuration::from_hours(24));
    let recent_condition = ["create", "update", "edit", "exist"]
        .map(|name| format!("{name}_time > '{yesterday}'"))
        .join(" AND ");
    assert_eq!(
        store.open_db().query_rows(&format!("SELECT id FROM ms_store WHERE {recent_condition}"), &[]),
        Ok(vec![303])
    );
    let last_in_section_sql =
        "SELECT store_id, pos = id FROM ms_topic_store WHERE topic_id = 3 ORDER BY pos DESC";
    assert_eq!(store.open_db().query_first(last_in_section_sql, &[]), Ok(Some((303, true))));
}

#[test]
fn slow_query_recipe_finds_the_source_file() {
    let store = Store::new();
    let mut agent = store.start_agent();
    assert!(
        run_recipe(&mut agent, "slow_query").data["files"][0]["path"]
            .as_str()
            .unwrap()
            .starts_with("./../units/")
    );
    assert!(
        agent.call_refused("session_init", json!({"recipe": "tea"}), "BAD_ARGUMENT").contains("slow_query")
    );
}

#[test]
fn rules_and_recipes_describe_a_default_store() {
    let store = Store::new_demo();
    let mut agent = store.start_server("admin");
    let rules = agent.call_ok("session_connect", json!({"topic": "t", "prepare": ["engine"]})).text;
    assert!(
        rules.contains("`kind_key` is not kDoc") && rules.contains("`NOW()`") && !rules.contains("kGoods")
    );
    let [add_product, reprice] = ["add_product", "reprice"]
        .map(|recipe| agent.call_ok("session_init", json!({"recipe": recipe})).text);
    assert!(
        add_product.contains("/?store_id=")
            && reprice.contains("`tool_list`")
            && reprice.contains("not recomputed")
    );
}
