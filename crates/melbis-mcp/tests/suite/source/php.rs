use super::*;

const CART: &str = "units/acme_cart.php";
const LIBRARY: &str = "units/acme_inc_db.php";

#[test]
fn a_module_loads_with_its_manifest_and_a_root_script_without() {
    let mut shop = TestShop::new();
    let module = shop.call_ok("php_load", json!({"path": HOME}));
    assert_eq!(module.text, shop.read_text(HOME));
    assert_eq!(module.data["path"], format_result_path(HOME));
    assert_eq!(module.data["manifest"].as_object().unwrap().len(), 17);
    assert_eq!(module.data["manifest"]["cache_on"], 1);
    assert!(module.data["manifest"]["includes"].as_str().unwrap().contains("leaf_inc_catalog.php=1|"));
    assert_eq!(
        shop.call_ok("php_load", json!({"path": "index.php"})).data,
        json!({"path": "./../index.php", "manifest": null})
    );

    shop.write_site_file("units/leaf_page_home.json", "{");
    assert!(
        shop.call_ok("php_load", json!({"path": HOME})).data["warning"]
            .as_str()
            .unwrap()
            .contains("leaf_page_home.json")
    );
    shop.call_write("php_save", json!({"path": HOME, "manifest": {"description": "Mended"}}));
    shop.undo_all_writes();

    shop.call_refused("php_load", json!({}), "BAD_ARGUMENT");
    shop.assert_paths_refused(
        "php_load",
        &[("units/absent.php", "NOT_FOUND"), (HOME_TEMPLATE, "BAD_ARGUMENT"), ("", "BAD_ARGUMENT")],
    );
}

#[test]
fn save_replaces_the_body_and_optionally_increments_the_build_number() {
    let mut shop = TestShop::new();
    let (config, build_number) = (shop.read_text("config.json"), shop.read_build_number());
    let saved = shop
        .call_write("php_save", json!({"path": "index.php", "content": "<?php echo 'я';", "build": true}));
    assert_eq!(saved, json!({"path": "./../index.php", "manifest": false, "build": true, "warning": ""}));
    assert_eq!(shop.read_text("index.php"), "<?php echo 'я';");
    let format_build_entry = |build_number| format!("\"MELBIS_BUILD\": \"{build_number}\"");
    assert_eq!(
        shop.read_text("config.json"),
        config.replace(&format_build_entry(build_number), &format_build_entry(build_number + 1))
    );

    let source = shop.write_local_file("body.php", b"<?php\r\n// \xFF");
    shop.call_write("php_save", json!({"path": "index.php", "content": "", "content_source": source}));
    assert_eq!(shop.read_bytes("index.php"), b"<?php\r\n// \xFF");
    assert_eq!(
        shop.call_ok("php_save", json!({"path": "index.php", "content_source": source})).data["change"],
        Value::Null
    );
    shop.undo_all_writes();
    assert_eq!(shop.read_build_number(), build_number + 1);
}

#[test]
fn invalid_saves_are_rejected() {
    let mut shop = TestShop::new();
    for (arguments, code) in [
        (json!({"content": "<?php"}), "BAD_ARGUMENT"),
        (json!({"path": HOME}), "BAD_ARGUMENT"),
        (json!({"path": HOME, "content": "<?php", "content_source": "a.php"}), "BAD_ARGUMENT"),
        (json!({"path": HOME, "content_source": "absent.php"}), "LOCAL_FILE"),
        (
            json!({"path": HOME, "content_source": shop.write_local_file("wide.php", b"\xFF\xFE<\0?\0")}),
            "SYNTAX_ERROR",
        ),
        (json!({"path": CART, "content": "<?php"}), "NOT_FOUND"),
        (json!({"path": "robots.txt", "content": "<?php"}), "BAD_ARGUMENT"),
        (json!({"path": "index.php", "manifest": {"cache_on": 1}}), "BAD_ARGUMENT"),
        (json!({"path": HOME, "content": "<?php", "manifest": {"cache": 1}}), "BAD_ARGUMENT"),
        (
            json!({"path": HOME, "content": "<?php", "manifest": {"includes": "acme_inc_absent.php=1"}}),
            "NOT_FOUND",
        ),
    ] {
        shop.call_refused("php_save", arguments, code);
    }
    let invalid_arguments =
        json!({"path": HOME, "content": "<?php\nif (true) {\n  echo 1 +;\n}", "manifest": {"cache_on": 0}});
    assert!(shop.call_refused("php_save", invalid_arguments, "SYNTAX_ERROR").contains("line 3, column 11"));
}

#[test]
fn provided_manifest_keys_are_merged_and_require_no_body() {
    let mut shop = TestShop::new();
    let (body, mut expected) =
        (shop.read_text(HOME), shop.call_ok("php_load", json!({"path": HOME})).data["manifest"].take());
    let keys = json!({"cache_time": 1.5, "tables": "store=1|log=0", "includes": "leaf_inc_view.php=1|leaf_inc_auth.php=0"});
    assert_eq!(
        shop.call_write("php_save", json!({"path": HOME, "content": "", "manifest": keys}))["manifest"],
        true
    );

    expected["cache_time"] = json!(1.5);
    expected["tables"] = json!("log=0");
    expected["includes"] = json!("leaf_inc_view.php=1");
    assert_eq!(shop.call_ok("php_load", json!({"path": HOME})).data["manifest"], expected);
    assert_eq!(shop.read_text(HOME), body);
    let stored: Value = serde_json::from_slice(&shop.read_bytes("units/leaf_page_home.json")).unwrap();
    assert_eq!((&stored["cache_time"], &stored["tables"]), (&json!("1.5"), &json!(["log=0"])));
    shop.undo_all_writes();
}

#[test]
fn saving_a_module_modified_since_its_load_is_a_conflict() {
    let mut shop = TestShop::new();
    let manifest = "units/leaf_page_home.json";
    let build_manifest_save = |keys: Value| json!({"path": HOME, "manifest": keys});
    shop.call_ok("php_load", json!({"path": HOME}));
    shop.write_site_file(
        manifest,
        shop.read_text(manifest).replace("\"tables\": [", "\"tables\": [\"brand=1\",").replace(",]", "]"),
    );
    shop.call_ok("php_save", build_manifest_save(json!({"cache_time": 1})));

    shop.store.start_agent().call_ok("engine_php_save", build_manifest_save(json!({"cache_time": 2})));
    shop.call_refused("php_save", build_manifest_save(json!({"cache_time": 3})), "CONFLICT");
    shop.write_site_file(HOME, "<?php // theirs");
    shop.call_refused("php_save", json!({"path": HOME, "content": "<?php"}), "CONFLICT");
    shop.call_refused("source_edit", build_edit(HOME, "theirs", "ours"), "CONFLICT");

    shop.call_ok("php_load", json!({"path": HOME}));
    for content in ["<?php // one", "<?php // two"] {
        shop.call_write(
            "php_save",
            json!({"path": HOME, "content": content, "manifest": {"description": content}}),
        );
    }
    shop.undo_all_writes();
    shop.call_ok(
        "php_save",
        json!({"path": HOME, "content": "<?php // after its own undo", "manifest": {"cache_time": 4}}),
    );
}

#[test]
fn tables_that_the_storefront_lists_do_not_block_an_undo() {
    let mut shop = TestShop::new();
    let manifest = "units/acme_cart.json";
    shop.call_write("php_add", json!({"path": CART}));
    shop.write_site_file(
        manifest,
        shop.read_text(manifest).replace("\"tables\": []", "\"tables\": [\"store=1\"]"),
    );
    assert_eq!(shop.call_ok("php_load", json!({"path": CART})).data["manifest"]["tables"], "store=1");
    shop.undo_all_writes();
}

#[test]
fn includes_inconsistent_with_the_code_produce_a_warning() {
    let mut shop = TestShop::new();
    let library = json!({"path": LIBRARY, "content": "<?php\nnamespace ACME_INC_DB;", "manifest": {"parameters": "DB"}});
    shop.call_ok("php_add", library);
    shop.call_ok("php_add", json!({"path": CART}));
    let save_and_get_warning = |shop: &mut TestShop, includes: &str, code: &str| {
        let content = format!("<?php namespace ACME_CART; {code}");
        shop.call_ok(
            "php_save",
            json!({"path": CART, "content": content, "manifest": {"includes": includes}}),
        )
        .data["warning"]
            .take()
    };
    for (includes, code, expected) in [
        ("acme_inc_db.php=1", r"use ACME_INC_DB as DB; DB\Rows();", ""),
        ("acme_inc_db.php=1", "use ACME_INC_DB;", ""),
        ("", r"// ACME_INC_DB\Rows();", ""),
        ("", r"\ACME_INC_DB\Rows();", "Warning! Undeclared: acme_inc_db.php;"),
        ("", "ACME_INC_DB_Rows();", "Warning! Undeclared: acme_inc_db.php;"),
        ("acme_inc_db.php=1", "use ACME_INC_DB as DB;", "Warning! Unused: acme_inc_db.php;"),
        (
            "acme_inc_db.php=1",
            r"use ACME_INC_DB as D; D\Rows();",
            "Warning! Alias differs: acme_inc_db.php is DB, not D;",
        ),
    ] {
        assert_eq!(save_and_get_warning(&mut shop, includes, code), expected, "{code}");
    }
    shop.call_ok("php_save", json!({"path": LIBRARY, "content": "<?php // no namespace here", "manifest": {"parameters": "DB, D"}}));
    assert_eq!(
        save_and_get_warning(&mut shop, "acme_inc_db.php=1", "ACME_INC_DB_Rows();"),
        "Warning! One alias only: acme_inc_db.php has \"DB, D\"; Namespace missing: acme_inc_db.php;"
    );
}

#[test]
fn adding_a_module_creates_its_manifest_and_templates_without_overwriting() {
    let mut shop = TestShop::new();
    shop.write_site_file("templates/night/units/acme_cart/main.htm", "left over");
    let directories = ["default", "night"].map(|group| format!("./../templates/{group}/units/acme_cart"));
    assert_eq!(
        shop.call_write("php_add", json!({"path": CART})),
        json!({"path": format_result_path(CART), "module": true, "folders": directories})
    );
    assert_eq!(shop.read_text("templates/default/units/acme_cart/main.htm"), "");
    assert_eq!(shop.read_text("templates/night/units/acme_cart/main.htm"), "left over");
    let empty = shop.call_ok("php_load", json!({"path": CART}));
    assert_eq!((empty.blocks.len(), &empty.data["manifest"]["entry_point"]), (1, &json!(0)));

    assert_eq!(shop.call_write("php_add", json!({"path": LIBRARY}))["folders"], json!([]));
    assert_eq!(shop.call_write("php_add", json!({"path": "feed.php", "content": "<?php"}))["module"], false);
    assert_eq!(shop.read_text("feed.php"), "<?php");

    let existing_paths = [CART, "units/ACME_cart.php", "feed.php"].map(|path| (path, "ALREADY_EXISTS"));
    let invalid_paths =
        ["units/a.txt", "units/a/b.php", "templates/default/a.php", "files/a.php", "units/a-b.php"];
    shop.assert_paths_refused("php_add", &existing_paths);
    shop.assert_paths_refused("php_add", &invalid_paths.map(|path| (path, "BAD_ARGUMENT")));
    shop.call_refused("php_add", json!({"path": "units/acme_bad.php", "content": "<?php }"}), "SYNTAX_ERROR");
    shop.undo_all_writes();
}

#[test]
fn renaming_a_module_moves_its_related_files() {
    let mut shop = TestShop::new();
    let bundle = shop.read_text(BUNDLE);
    let renamed =
        shop.call_write("php_rename", json!({"path": "units/leaf_store_card.php", "new_path": CART}));
    assert_eq!(
        renamed,
        json!({"path": "./../units/leaf_store_card.php", "new_path": format_result_path(CART)})
    );
    assert!(
        shop.path_exists("units/acme_cart.json")
            && !shop.path_exists("templates/default/units/leaf_store_card")
    );
    let style = shop.call_ok("static_load", json!({"path": "templates/default/units/acme_cart/card.css"}));
    assert_eq!(style.data["bundle"]["parameters"], "site.css: 30");
    assert_eq!(shop.read_text(BUNDLE), bundle);

    shop.call_write("php_rename", json!({"path": "units/leaf_inc_view.php", "new_path": LIBRARY}));
    let manifest = shop.read_text("units/leaf_page_home.json");
    assert!(manifest.contains("acme_inc_db.php=1") && !manifest.contains("leaf_inc_view"));
    shop.call_write("php_rename", json!({"path": "agent.php", "new_path": "robot.php"}));

    shop.call_refused("php_rename", json!({"path": HOME}), "BAD_ARGUMENT");
    shop.assert_renames_refused(
        "php_rename",
        &[
            (HOME, "home.php", "BAD_ARGUMENT", "root script"),
            (HOME, "units/home.txt", "BAD_ARGUMENT", "not a module"),
            (HOME, "units/acme_inc_home.php", "BAD_ARGUMENT", "library"),
            (HOME, CART, "ALREADY_EXISTS", "acme_cart"),
            ("robot.php", "index.php", "ALREADY_EXISTS", "index.php"),
            ("units/acme_absent.php", "units/acme_b.php", "NOT_FOUND", "acme_absent"),
            ("absent.php", "b.php", "NOT_FOUND", "absent"),
            ("index.php", "b.php", "ACCESS_DENIED", "entry"),
        ],
    );
    shop.undo_all_writes();

    shop.write_site_file("templates/default/units/acme_cart/main.htm", "left over");
    shop.assert_renames_refused(
        "php_rename",
        &[(HOME, CART, "ALREADY_EXISTS", "templates/default/units/acme_cart")],
    );
}

#[test]
fn removing_a_module_deletes_its_related_files_and_bundle_members() {
    let mut shop = TestShop::new();
    let style = shop.read_text("templates/default/units/leaf_store_card/card.css");
    assert_eq!(
        shop.call_write("php_remove", json!({"path": "units/leaf_store_card.php"})),
        json!({"path": "./../units/leaf_store_card.php"})
    );
    assert!(
        shop.store.snapshot_site().keys().all(|path| !path.to_string_lossy().contains("leaf_store_card"))
    );
    assert!(!shop.read_text(BUNDLE).contains(&style));
    shop.call_write("php_remove", json!({"path": "agent.php"}));

    shop.assert_paths_refused(
        "php_remove",
        &[
            ("agent.php", "NOT_FOUND"),
            (CART, "NOT_FOUND"),
            ("units/leaf_page_home.json", "BAD_ARGUMENT"),
            ("units/leaf_inc_view.php", "CONFLICT"),
            ("units/melbis.php", "ACCESS_DENIED"),
            ("index.php", "ACCESS_DENIED"),
        ],
    );
    shop.undo_all_writes();
}
