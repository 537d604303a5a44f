use super::*;

const TEMPLATE_DIRECTORY: &str = "templates/default/units/leaf_page_home";

#[test]
fn a_template_is_added_saved_renamed_and_removed() {
    let mut shop = TestShop::new();
    let (row_path, line_path) =
        (&format!("{TEMPLATE_DIRECTORY}/row.htm"), &format!("{TEMPLATE_DIRECTORY}/line.htm"));
    assert_eq!(
        shop.call_write("html_add", json!({"path": row_path})),
        json!({"path": format_result_path(row_path)})
    );
    assert_eq!(
        shop.call_write("html_save", json!({"path": row_path, "content": "<p>{NAME}"})),
        json!({"path": format_result_path(row_path), "build": false})
    );
    let loaded = shop.call_ok("html_load", json!({"path": row_path}));
    assert_eq!(
        (loaded.data, loaded.text.as_str()),
        (json!({"path": format_result_path(row_path)}), "<p>{NAME}")
    );
    assert_eq!(
        shop.call_write("html_rename", json!({"path": row_path, "new_path": line_path})),
        json!({"path": format_result_path(row_path), "new_path": format_result_path(line_path)})
    );
    shop.call_write(
        "html_save",
        json!({"path": line_path, "content_source": shop.write_local_file("empty.htm", "")}),
    );
    assert_eq!(shop.read_text(line_path), "");
    assert_eq!(
        shop.call_write("html_remove", json!({"path": line_path})),
        json!({"path": format_result_path(line_path)})
    );
    shop.undo_all_writes();
}

#[test]
fn invalid_template_calls_are_rejected() {
    let mut shop = TestShop::new();
    let (absent, style) =
        (&format!("{TEMPLATE_DIRECTORY}/absent.htm"), &format!("{TEMPLATE_DIRECTORY}/a.css"));
    for tool in ["html_load", "html_remove"] {
        shop.assert_paths_refused(
            tool,
            &[(absent, "NOT_FOUND"), (style, "BAD_ARGUMENT"), ("templates/default/a.htm", "BAD_ARGUMENT")],
        );
    }
    shop.assert_paths_refused(
        "html_add",
        &[
            (HOME_TEMPLATE, "ALREADY_EXISTS"),
            (style, "BAD_ARGUMENT"),
            ("templates/absent/units/leaf_page_home/a.htm", "NOT_FOUND"),
            ("templates/default/units/acme_absent/a.htm", "NOT_FOUND"),
            ("templates/default/units/leaf_inc_view/a.htm", "BAD_ARGUMENT"),
        ],
    );
    shop.assert_paths_refused("html_save", &[(HOME_TEMPLATE, "BAD_ARGUMENT")]);
    shop.call_refused("html_save", json!({"path": absent, "content": "a"}), "NOT_FOUND");
    shop.call_refused("html_save", json!({"path": HOME, "content": "a"}), "BAD_ARGUMENT");
    let basket = "templates/default/units/leaf_basket";
    shop.assert_renames_refused(
        "html_rename",
        &[
            (HOME_TEMPLATE, &format!("{basket}/a.htm"), "BAD_ARGUMENT", "module's directory"),
            (HOME_TEMPLATE, style, "BAD_ARGUMENT", "not a template"),
            (absent, &format!("{TEMPLATE_DIRECTORY}/b.htm"), "NOT_FOUND", "absent.htm"),
            (&format!("{basket}/line.htm"), &format!("{basket}/main.htm"), "ALREADY_EXISTS", "main.htm"),
        ],
    );
}

#[test]
fn template_group_is_added_populated_renamed_and_removed() {
    let mut shop = TestShop::new();
    let added = shop.call_write("template_add", json!({"template": "night"}));
    assert_eq!(added, json!({"template": "night", "path": "./../templates/night"}));
    assert!(
        ["units", "statics", "images", "bundles"]
            .iter()
            .all(|name| shop.path_exists(&format!("templates/night/{name}")))
    );
    let map = shop.call_ok("map_tree", json!({"path": "night/units/leaf_page_home"})).data;
    assert_eq!(get_column(&map["dirs"], "branch"), ["html"]);

    shop.call_write(
        "html_add",
        json!({"path": "templates/night/units/leaf_page_home/main.htm", "content": "Dark"}),
    );
    let style = json!({"path": "templates/night/statics/a.css", "content": "a{}", "bundle": {"parameters": "all.css"}});
    shop.call_write("static_add", style);
    let names = json!({"template": "night", "new_template": "dark"});
    assert_eq!(shop.call_write("template_rename", names.clone()), names);
    assert_eq!(shop.read_text("templates/dark/statics/bundle.all.css"), "a{}");
    assert_eq!(shop.call_write("template_remove", json!({"template": "dark"})), json!({"template": "dark"}));
    assert!(!shop.path_exists("templates/dark"));
    shop.undo_all_writes();
}

#[test]
fn invalid_template_group_calls_are_rejected() {
    let mut shop = TestShop::new();
    shop.call_ok("template_add", json!({"template": "night"}));
    let rename = |from: &str, to: &str| json!({"template": from, "new_template": to});
    for name in ["", ".", "..", "a/b", r"a\b", "a..b"] {
        shop.call_refused("template_add", json!({"template": name}), "BAD_ARGUMENT");
        shop.call_refused("template_remove", json!({"template": name}), "BAD_ARGUMENT");
        assert!(
            shop.call_refused("template_rename", rename("night", name), "BAD_ARGUMENT")
                .contains("new_template")
        );
    }
    shop.call_refused("template_add", json!({"template": "night"}), "ALREADY_EXISTS");
    shop.call_refused("template_rename", rename("night", "default"), "ALREADY_EXISTS");
    for (name, code) in [("absent", "NOT_FOUND"), ("default", "ACCESS_DENIED")] {
        shop.call_refused("template_rename", rename(name, "other"), code);
        shop.call_refused("template_remove", json!({"template": name}), code);
    }
}

#[test]
fn saving_a_downloaded_copy_over_a_later_edit_is_a_conflict() {
    let mut shop = TestShop::new();
    shop.agent.call_ok("shop_download", json!({"output": "copy"}));
    shop.write_site_file(HOME_TEMPLATE, "Edited by staff");
    let arguments = json!({"path": HOME_TEMPLATE, "content_source": format!("copy/{HOME_TEMPLATE}")});
    shop.call_refused("html_save", arguments, "CONFLICT");
}

#[test]
fn empty_content_is_treated_as_omitted() {
    let mut shop = TestShop::new();
    for (tool, path) in [("php_save", HOME), ("html_save", HOME_TEMPLATE), ("static_save", BASE_CSS)] {
        shop.call_refused(tool, json!({"path": path, "content": ""}), "BAD_ARGUMENT");
        let before = shop.read_bytes(path);
        shop.call_ok(tool, json!({"path": path, "content": "", "build": true}));
        assert_eq!(shop.read_bytes(path), before);
    }
}
