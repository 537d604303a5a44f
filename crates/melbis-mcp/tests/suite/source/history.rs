use super::*;

const INSERT: &str = "INSERT INTO {DBNICK}_user_file_version (user_id, path, content, version) VALUES";

fn load_version_bodies(shop: &mut TestShop, path: &str) -> Vec<String> {
    let ids = get_column(&shop.call_ok("history_list", json!({"path": path})).data["versions"], "id");
    ids.into_iter().map(|id| shop.call_ok("history_content", json!({"id": id})).text).collect()
}

#[test]
fn save_edit_and_undo_create_versions_that_outlive_the_file() {
    let mut shop = TestShop::new();
    assert!(shop.call_ok("history_list", json!({"path": PRINT_CSS})).text.contains("no saved versions"));
    shop.call_ok("static_save", json!({"path": PRINT_CSS, "content": "один"}));
    shop.call_ok("static_save", json!({"path": PRINT_CSS, "content": "один"}));
    let edited = shop.call_ok("source_edit", build_edit(PRINT_CSS, "один", "😀"));
    shop.agent.undo_change(&edited);
    shop.call_ok("static_remove", json!({"path": PRINT_CSS}));
    assert_eq!(load_version_bodies(&mut shop, PRINT_CSS), ["один", "😀", "один"]);

    let list_result = shop.call_ok("history_list", json!({"path": PRINT_CSS})).data;
    let [id, time, user] = [0, 1, 2].map(|index| &list_result["versions"]["rows"][0][index]);
    assert!(time.as_str().unwrap().len() == 19 && user != "");
    let version = shop.call_ok("history_content", json!({"id": id})).data;
    assert_eq!(version, json!({"id": id, "path": format_result_path(PRINT_CSS), "time": time, "user": user}));
}

#[test]
fn desktop_app_versions_are_listed_and_pruned_with_engine_versions() {
    let mut shop = TestShop::new();
    let rows: Vec<_> =
        (0..100).map(|number| format!("(77, 'robots.txt', 'v{number}', '2020-01-01 00:00:00')")).collect();
    shop.store.run_sql(&format!(
        "{INSERT} {}, (1, './../ROBOTS.txt', 'other', '2019-01-01 00:00:00')",
        rows.join(", ")
    ));
    shop.call_ok("static_save", json!({"path": "robots.txt", "content": "ours"}));

    let versions = shop.call_ok("history_list", json!({"path": "robots.txt"})).data["versions"].take();
    assert_eq!((get_column(&versions, "id").len(), &get_column(&versions, "user")[1]), (100, &json!("")));
    let mut load_body = |row_index: usize| {
        shop.call_ok("history_content", json!({"id": versions["rows"][row_index][0]})).text
    };
    assert_eq!([0, 1, 99].map(&mut load_body), ["ours", "v99", "v1"]);
    assert_eq!(load_version_bodies(&mut shop, "ROBOTS.txt"), ["other"]);
}

#[test]
fn unversioned_paths_and_invalid_ids_return_no_history() {
    let mut shop = TestShop::new();
    for path in ["core/log/melbis/front.log", "templates/default/images/logo.svg"] {
        let result = shop.call_ok("history_list", json!({"path": path}));
        assert!(result.data["versions"]["rows"] == json!([]) && result.text.contains("version history"));
    }
    shop.call_refused("history_list", json!({}), "BAD_ARGUMENT");
    shop.call_refused("history_list", json!({"path": "units/absent.php"}), "NOT_FOUND");
    for (id, code) in [
        (json!(null), "BAD_ARGUMENT"),
        (json!(0), "BAD_ARGUMENT"),
        (json!(-1), "BAD_ARGUMENT"),
        (json!(999), "NOT_FOUND"),
    ] {
        shop.call_refused("history_content", json!({"id": id}), code);
    }
    shop.store.run_sql(&format!("{INSERT} (1, './../config.json', 'secret', '2020-01-01 00:00:00')"));
    shop.call_refused("history_content", json!({"id": 1}), "ACCESS_DENIED");
}
