use super::*;

#[test]
fn static_files_are_supported_in_statics_module_and_root_directories() {
    let mut shop = TestShop::new();
    for directory in ["templates/default/statics/", "templates/default/units/leaf_web_orders/", ""] {
        let (path, new_path) = (format!("{directory}a.js"), format!("{directory}b.js"));
        assert_eq!(
            shop.call_write("static_add", json!({"path": path})),
            json!({"path": format_result_path(&path)})
        );
        let saved = shop.call_write("static_save", json!({"path": path, "content": "go()"}));
        assert_eq!(
            saved,
            json!({"path": format_result_path(&path), "bundle": false, "build": false, "warning": ""})
        );
        let renamed = shop.call_write("static_rename", json!({"path": path, "new_path": new_path}));
        assert_eq!(
            renamed,
            json!({"path": format_result_path(&path), "new_path": format_result_path(&new_path), "bundled": 0})
        );
        let loaded = shop.call_ok("static_load", json!({"path": new_path}));
        assert_eq!(
            (loaded.data, loaded.text.as_str()),
            (json!({"path": format_result_path(&new_path), "bundle": null}), "go()")
        );
        assert_eq!(
            shop.call_write("static_remove", json!({"path": new_path})),
            json!({"path": format_result_path(&new_path), "bundled": 0})
        );
    }
    shop.undo_all_writes();
}

#[test]
fn invalid_static_file_calls_are_rejected() {
    let mut shop = TestShop::new();
    let absent = &format!("{STATICS}/absent.css");
    let non_static_paths = [
        HOME,
        HOME_TEMPLATE,
        "templates/default/images/logo.svg",
        "templates/default/bundles/a",
        "files/a.css",
    ];
    for tool in ["static_load", "static_add", "static_remove"] {
        shop.call_refused(tool, json!({}), "BAD_ARGUMENT");
        shop.assert_paths_refused(tool, &non_static_paths.map(|path| (path, "BAD_ARGUMENT")));
    }
    shop.assert_paths_refused(
        "static_load",
        &[(absent, "NOT_FOUND"), (&format!("{STATICS}/site"), "BAD_ARGUMENT")],
    );
    shop.assert_paths_refused(
        "static_add",
        &[(BASE_CSS, "ALREADY_EXISTS"), (&format!("{STATICS}/absent/a.css"), "NOT_FOUND")],
    );
    shop.assert_paths_refused(
        "static_remove",
        &[
            (absent, "NOT_FOUND"),
            ("core/log/melbis/front.log", "BAD_ARGUMENT"),
            (".htaccess", "ACCESS_DENIED"),
        ],
    );
    for (path, code) in [
        (absent.as_str(), "NOT_FOUND"),
        (HOME, "BAD_ARGUMENT"),
        ("core/log/melbis/front.log", "BAD_ARGUMENT"),
    ] {
        shop.call_refused("static_save", json!({"path": path, "content": "a"}), code);
    }
    shop.call_refused(
        "static_save",
        json!({"path": "robots.txt", "bundle": {"parameters": "a.txt"}}),
        "BAD_ARGUMENT",
    );
    shop.call_refused("static_add", json!({"path": "site.json", "content": "{\"a\": 1,}"}), "SYNTAX_ERROR");

    shop.write_site_file(&format!("{STATICS}/base.css"), "existing file");
    shop.assert_renames_refused(
        "static_rename",
        &[
            (BASE_CSS, BASE_CSS, "BAD_ARGUMENT", "same"),
            (BASE_CSS, &format!("{STATICS}/other.css"), "BAD_ARGUMENT", "one at a time"),
            (BASE_CSS, &format!("{STATICS}/site/.."), "ACCESS_DENIED", "outside"),
            (BASE_CSS, &format!("{STATICS}/absent/base.css"), "NOT_FOUND", "no directory"),
            (BASE_CSS, "templates/default/units/leaf_basket/base.css", "BAD_ARGUMENT", "statics/ or images/"),
            (BASE_CSS, PRINT_CSS, "ALREADY_EXISTS", "print.css"),
            (BASE_CSS, &format!("{STATICS}/base.css"), "ALREADY_EXISTS", "base.css"),
            (absent, &format!("{STATICS}/b.css"), "NOT_FOUND", "absent.css"),
            ("robots.txt", "robots.php", "BAD_ARGUMENT", "not a static"),
            (HOME, "units/leaf_b.php", "BAD_ARGUMENT", "not a static"),
        ],
    );
}

#[test]
fn static_and_image_directories_behave_identically() {
    let mut shop = TestShop::new();
    shop.call_ok("template_add", json!({"template": "night"}));
    for (kind, root, other_root) in [("static", STATICS, IMAGES), ("image", IMAGES, STATICS)] {
        let [add, rename, remove] = ["add", "rename", "remove"].map(|action| format!("{kind}_dir_{action}"));
        let [a, inner, b, absent] = ["a", "a/inner", "b", "absent/x"].map(|name| format!("{root}/{name}"));
        assert_eq!(shop.call_write(&add, json!({"path": a})), json!({"path": format_result_path(&a)}));
        shop.call_write(&add, json!({"path": inner}));
        shop.call_write(
            &format!("{kind}_add"),
            json!({"path": format!("{inner}/x.bin"), "content_source": shop.write_local_file("x", [0, 255])}),
        );

        let other_tree_path = &format!("{other_root}/x");
        shop.assert_paths_refused(
            &add,
            &[
                (&a, "ALREADY_EXISTS"),
                (&absent, "NOT_FOUND"),
                (other_tree_path, "BAD_ARGUMENT"),
                (&format!("{a}/.."), "ACCESS_DENIED"),
            ],
        );
        shop.assert_paths_refused(
            &remove,
            &[(root, "BAD_ARGUMENT"), (&absent, "NOT_FOUND"), (other_tree_path, "BAD_ARGUMENT")],
        );
        shop.call_write(&add, json!({"path": b}));
        shop.assert_renames_refused(
            &rename,
            &[
                (root, &format!("{root}2"), "BAD_ARGUMENT", "root"),
                (&a, &a, "BAD_ARGUMENT", "same"),
                (&a, &format!("{inner}/a"), "BAD_ARGUMENT", "itself"),
                (&a, &format!("{b}/c"), "BAD_ARGUMENT", "one at a time"),
                (&a, &format!("{root}/absent/a"), "NOT_FOUND", "no directory"),
                (&a, &b, "ALREADY_EXISTS", "exists"),
                (&absent, &b, "NOT_FOUND", "absent"),
                (other_tree_path, &b, "BAD_ARGUMENT", "tree"),
            ],
        );

        let new_path = root.replace("default", "night") + "/a";
        assert_eq!(shop.call_write(&rename, json!({"path": a, "new_path": new_path}))["bundled"], 0);
        assert_eq!(shop.read_bytes(&format!("{new_path}/inner/x.bin")), [0, 255]);
        assert_eq!(
            shop.call_write(&remove, json!({"path": new_path})),
            json!({"path": format_result_path(&new_path), "bundled": 0})
        );
    }
    shop.undo_all_writes();
}

#[test]
fn loading_a_log_returns_its_tail() {
    let mut shop = TestShop::new();
    let (log, content) =
        ("core/log/cron/a.log", (1..=200_000).map(|number| format!("entry {number}\n")).collect::<String>());
    shop.write_site_file(log, &content);
    let tail = shop.call_ok("static_load", json!({"path": log})).text;
    let (header, lines) = tail.split_once('\n').unwrap();
    assert!(
        header.starts_with("=== TRUNCATED: ") && lines.starts_with("entry ") && content.ends_with(lines),
        "{header}"
    );
    assert!(
        shop.call_ok("static_load", json!({"path": log, "lines": 2}))
            .text
            .ends_with("===\nentry 199999\nentry 200000\n")
    );
    assert_eq!(shop.call_ok("static_load", json!({"path": log, "line": 7, "lines": 1})).text, "entry 7\n");
    let copy = shop.call_ok("whole_load", json!({"path": log, "output": "a.log"})).data["file"].take();
    assert!(fs::read_to_string(copy.as_str().unwrap()).unwrap() == content);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs a hosted store"]
fn htaccess_that_breaks_the_site_or_exposes_secrets_is_rolled_back() {
    let mut shop = TestShop::from_store(Store::new_hosted());
    let rules = shop.read_text(".htaccess");
    for (content, expected_text) in [
        ("Nonsense On".to_owned(), "500"),
        (format!("{rules}\nRequire all denied"), "403"),
        ("Options -Indexes".to_owned(), "config.json returned 200"),
    ] {
        let text = shop.call_refused(
            "static_save",
            json!({"path": ".htaccess", "content": content}),
            "STORE_BROKEN",
        );
        assert!(text.contains(expected_text), "{text}");
    }
    shop.call_refused(
        "source_edit",
        build_edit(".htaccess", "RewriteEngine On", "RewriteEngine Maybe"),
        "STORE_BROKEN",
    );
    shop.call_write("static_save", json!({"path": ".htaccess", "content": format!("{rules}# Fine\n")}));
    shop.undo_all_writes();
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs a hosted store"]
fn htaccess_that_blocks_the_desktop_app_is_rejected() {
    let mut shop = TestShop::from_store(Store::new_hosted());
    let add_rule =
        |rule: &str| build_edit(".htaccess", "RewriteEngine On", &format!("RewriteEngine On\n{rule}"));
    for (rule, expected_text) in [
        ("RewriteRule ^core/ - [F]", "core/mcp.php returned 403"),
        (
            r"RewriteRule !^(index\.php|config\.json|templates/|files/) index.php [L]",
            "core/mcp.php returned a different page",
        ),
    ] {
        let refusal = shop.call_refused("source_edit", add_rule(rule), "STORE_BROKEN");
        assert!(refusal.contains(expected_text), "{refusal}");
    }
    shop.call_write("source_edit", add_rule("RewriteRule ^sale$ index.php?topic_id=3 [L]"));
}
