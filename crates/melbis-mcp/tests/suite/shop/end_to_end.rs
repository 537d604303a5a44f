//! Changes made by the other tools are visible on the storefront.

use super::read_result_file;
use crate::support::*;

const TEMPLATE: &str = "templates/default/units/leaf_page_home/main.htm";
const STYLES: &str = "templates/default/statics/site/base.css";
const MODULE: &str = "units/leaf_page_home.php";

fn fetch_page(agent: &mut Agent, url: &str) -> String {
    read_result_file(&agent.call_ok("shop_page", json!({"url": url})).data["file"])
}

/// Returns the content and URL of the stylesheet that `html` links to.
fn fetch_stylesheet(agent: &mut Agent, html: &str) -> (String, String) {
    let url = html.split("rel=\"stylesheet\" href=\"").nth(1).unwrap().split('"').next().unwrap();
    (fetch_page(agent, url), url.into())
}

#[test]
fn search_edit_preview_profile_and_undo_work_end_to_end() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let before = fetch_page(&mut agent, "/");
    let (old_styles, old_url) = fetch_stylesheet(&mut agent, &before);
    let found = agent.call_ok("engine_search", json!({"keyword": "slow mornings"}));
    assert!(format!("{} {}", found.data, found.text).contains(TEMPLATE));

    let slow_query = "MELBIS()->SqlSelect(__LINE__, 'SELECT SUM(a.how * b.how + c.id) FROM {DBNICK}_store a, {DBNICK}_store b, {DBNICK}_client c');";
    let edits = json!([
        {"path": TEMPLATE, "old": "slow mornings", "new": "quiet evenings"},
        {"path": STYLES, "old": "#2f6b4f", "new": "#8c3b2e"},
        {"path": MODULE, "old": "    return VIEW", "new": format!("    {slow_query}\n    return VIEW")},
    ]);
    let edit_result = agent.call_ok("engine_source_edit", json!({"edits": edits, "build": true}));
    let after = agent.call_ok("shop_page", json!({"debug": true, "find": "quiet evenings"}));
    assert_eq!(after.data["found"].as_array().unwrap().len(), 1);
    let (new_styles, new_url) = fetch_stylesheet(&mut agent, &read_result_file(&after.data["file"]));
    assert!(new_styles.contains("--accent: #8c3b2e;") && new_url != old_url);
    let slowest = &after.data["report"]["slowest"];
    assert_eq!(slowest["unit"], "leaf_page_home");
    assert!(slowest["query"].as_str().unwrap().starts_with("SELECT SUM(a.how * b.how"), "{slowest}");

    agent.undo_change(&edit_result);
    let restored = fetch_page(&mut agent, "/");
    let (styles, url) = fetch_stylesheet(&mut agent, &restored);
    let get_build_suffix = |url: &str| format!("?{}\"", url.rsplit('?').next().unwrap());
    assert_eq!(
        (restored.replace(&get_build_suffix(&url), &get_build_suffix(&old_url)), styles),
        (before, old_styles)
    );
}

#[test]
fn price_change_invalidates_the_cached_page() {
    let store = Store::new();
    let mut agent = store.start_agent();
    assert!(fetch_page(&mut agent, "/?id=1").contains("€4.50"));
    // A write that bypasses the engine is not visible, which proves that the page is cached.
    store.run_sql("UPDATE {DBNICK}_store SET price = 5 WHERE id = 1");
    assert!(fetch_page(&mut agent, "/?id=1").contains("€4.50"));

    let pool = json!([{"do": "modify", "sql": "UPDATE {DBNICK}_store SET price = 6.25 WHERE id = 1"}]);
    let change = agent.call_ok("engine_db_execute", json!({"pool": pool}));
    assert!(fetch_page(&mut agent, "/?id=1").contains("€6.25"));
    agent.undo_change(&change);
    assert!(fetch_page(&mut agent, "/?id=1").contains("€5.00"));

    agent.call_ok(
        "tool_run",
        json!({"unit": "LEAF_AGENT_PRODUCTS", "command": "CmdSetPrice", "params": {"id": 1, "price": 7.1}}),
    );
    assert!(fetch_page(&mut agent, "/?id=1").contains("€7.10"));
}
