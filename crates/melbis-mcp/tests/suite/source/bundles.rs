use super::*;

const REPORT: &str = "templates/default/bundles/bundle.site.css.log";
const KEYS: &str = "templates/default/statics/site/keys.psv";

fn build_bundle_arguments(path: &str, parameters: &str) -> Value {
    json!({"path": path, "bundle": {"parameters": parameters}})
}

#[test]
fn bundle_members_are_concatenated_by_priority_and_reported() {
    let mut shop = create_shop_without_php();
    let [a, b] = ["a.css", "b.css"].map(|name| format!("{STATICS}/{name}"));
    shop.call_write(
        "static_add",
        json!({"path": a, "content": "\u{feff}a{x:{KEY}}\n", "bundle": {"parameters": "new.css: 20"}}),
    );
    shop.call_write("static_add", json!({"path": b, "content": "b{}"}));
    let settings = json!({"parameters": "new.css: 3, site.css", "description": "Цвета"});
    assert_eq!(shop.call_write("static_save", json!({"path": b, "bundle": settings}))["bundle"], true);

    let bundle_path = format!("{STATICS}/bundle.new.css");
    assert_eq!(shop.read_text(&bundle_path), "b{}\n\na{x:{KEY}}\n");
    assert!(shop.read_text(BUNDLE).starts_with("b{}\n\n"));
    let loaded = shop.call_ok("static_load", json!({"path": b})).data;
    assert_eq!(loaded["bundle"], json!({"parameters": "new.css: 3, site.css: 0", "description": "Цвета"}));
    let report = shop.call_ok("static_load", json!({"path": bundle_path})).text;
    let lines: Vec<_> = report.lines().collect();
    assert_eq!(lines[1], format!("/*   {:90}*/", "Bundle: /templates/default/statics/bundle.new.css"));
    assert_eq!(
        lines[4],
        "/*   #3    b.css                            1 ln     0 kb    /templates/default/statics/b.css  */"
    );

    shop.call_write("static_save", json!({"path": b, "bundle": {"parameters": "", "description": ""}}));
    assert_eq!(shop.call_ok("static_load", json!({"path": b})).data["bundle"], Value::Null);
    assert_eq!(shop.read_text(&bundle_path), "a{x:{KEY}}\n");
    shop.call_refused("static_save", build_bundle_arguments(&b, "site.css: first"), "BAD_ARGUMENT");
    shop.undo_all_writes();
}

#[test]
fn a_save_rebuilds_a_stale_bundle_even_with_the_same_body() {
    let mut shop = TestShop::new();
    let bundle_text = shop.read_text(BUNDLE);
    shop.write_site_file(BUNDLE, "stale");
    shop.call_write("static_save", json!({"path": PRINT_CSS, "content": "in no bundle"}));
    assert_eq!(shop.read_text(BUNDLE), "stale");
    shop.call_write("static_save", json!({"path": BASE_CSS, "content": shop.read_text(BASE_CSS)}));
    assert_eq!(shop.read_text(BUNDLE), bundle_text);
    shop.undo_all_writes();
}

#[test]
fn descriptors_move_with_their_files_and_both_groups_are_rebuilt() {
    let mut shop = TestShop::new();
    let base = shop.read_text(BASE_CSS);
    shop.call_ok("template_add", json!({"template": "night"}));
    let (site_directory, renamed_directory) = (format!("{STATICS}/site"), format!("{STATICS}/look"));
    assert_eq!(
        shop.call_write("static_dir_rename", json!({"path": site_directory, "new_path": renamed_directory}))
            ["bundled"],
        2
    );
    assert!(shop.read_text(REPORT).contains("/statics/look/base.css"));

    let new_path = "templates/night/images/base.css";
    assert_eq!(
        shop.call_write(
            "static_rename",
            json!({"path": format!("{renamed_directory}/base.css"), "new_path": new_path})
        )["bundled"],
        1
    );
    assert_eq!(shop.read_text("templates/night/statics/bundle.site.css"), base);
    assert!(!shop.read_text(BUNDLE).contains(&base));

    assert_eq!(shop.call_write("image_remove", json!({"path": new_path}))["bundled"], 1);
    assert!(shop.path_exists("templates/night/statics/bundle.site.css"));
    shop.call_write("static_remove", json!({"path": "templates/night/statics/bundle.site.css"}));
    assert_eq!(fs::read_dir(shop.store.get_site_root().join("templates/night/bundles")).unwrap().count(), 0);
    assert_eq!(shop.call_write("static_dir_remove", json!({"path": renamed_directory}))["bundled"], 1);
    assert_eq!(shop.read_text(BUNDLE), shop.read_text("templates/default/units/leaf_store_card/card.css"));
    shop.undo_all_writes();
}

#[test]
fn generated_bundle_is_read_only_but_a_similarly_named_file_is_writable() {
    let mut shop = TestShop::new();
    shop.call_refused("static_save", json!({"path": BUNDLE, "content": "a{}"}), "BAD_ARGUMENT");
    shop.call_refused("source_edit", build_edit(BUNDLE, "#2f6b4f", "red"), "BAD_ARGUMENT");
    let regular_file = format!("{STATICS}/bundle.js");
    shop.call_ok("static_add", json!({"path": regular_file, "content": "go()"}));
    shop.call_ok("source_edit", build_edit(&regular_file, "go", "stop"));
    assert_eq!(shop.call_ok("static_load", json!({"path": regular_file})).text, "stop()");
}

#[test]
fn undoing_an_older_edit_rebuilds_with_the_newer_edit_and_increments_the_build_number() {
    let mut shop = TestShop::new();
    let older_change = shop.call_ok("source_edit", build_edit(BASE_CSS, "#2f6b4f", "#010203"));
    shop.call_ok(
        "static_save",
        json!({"path": format!("{STATICS}/site/layout.css"), "content": "newer{}", "build": true}),
    );
    let build_number = shop.read_build_number();
    shop.agent.undo_change(&older_change);
    let bundle_text = shop.read_text(BUNDLE);
    assert!(
        bundle_text.contains("#2f6b4f")
            && bundle_text.contains("newer{}")
            && !bundle_text.contains("#010203")
    );
    assert_eq!(shop.read_build_number(), build_number + 1);
}

#[test]
fn undoing_the_first_and_last_edits_preserves_the_middle_edit() {
    let mut shop = TestShop::new();
    let members =
        [BASE_CSS, &format!("{STATICS}/site/layout.css"), "templates/default/units/leaf_store_card/card.css"];
    let ids = members.map(|path| {
        shop.call_ok("static_save", json!({"path": path, "content": "saved{}"})).data["change"].take()
    });
    shop.call_ok("change_undo", json!({"ids": [ids[0], ids[2]]}));
    assert_eq!(shop.read_text(BUNDLE), members.map(|path| shop.read_text(path)).join("\n\n"));
    assert_eq!(shop.read_text(BUNDLE).matches("saved{}").count(), 1);
}

#[test]
fn missing_member_fails_the_build_until_its_descriptor_is_removed() {
    let mut shop = TestShop::new();
    let (layout, bundle_text) = (format!("{STATICS}/site/layout.css"), shop.read_text(BUNDLE));
    fs::remove_file(shop.store.get_site_root().join(&layout)).unwrap();
    shop.call_refused("source_edit", build_edit(BASE_CSS, "#2f6b4f", "red"), "NOT_FOUND");
    let text = shop.agent.call_refused(
        "engine_static_save",
        json!({"path": BASE_CSS, "content": "new{}"}),
        "NOT_FOUND",
    );
    assert!(text.contains("is saved (change ") && text.contains(&layout), "{text}");
    assert_eq!((shop.read_text(BASE_CSS).as_str(), shop.read_text(BUNDLE)), ("new{}", bundle_text));

    assert_eq!(shop.call_write("static_remove", json!({"path": layout}))["bundled"], 1);
    assert!(shop.read_text(BUNDLE).starts_with("new{}"));
    shop.undo_all_writes();
}

#[cfg(target_os = "linux")]
#[test]
fn psv_file_defines_the_keys_of_its_bundle() {
    let mut shop = TestShop::new();
    shop.call_write(
        "static_save",
        json!({"path": BASE_CSS, "content": "a{color:{INK};top:{TOP};left:{LEFT}}"}),
    );
    let build_keys_arguments =
        |content: &str| json!({"path": KEYS, "content": content, "bundle": {"parameters": "site.css: 99"}});
    let added = shop.call_write(
        "static_add",
        build_keys_arguments("<?php $keys = 1; return ['INK' => '#' . 123, 'TOP' => 0];"),
    );
    assert_eq!(added["warning"], "Warning! Unknown: LEFT (base.css);");
    assert!(
        shop.read_text(BUNDLE).starts_with("a{color:#123;top:0;left:{LEFT}}\n\n")
            && !shop.read_text(BUNDLE).contains("<?php")
    );
    shop.call_write("source_edit", build_edit(KEYS, "123", "456"));
    let bundle_text = shop.read_text(BUNDLE);
    assert!(bundle_text.contains("#456"));
    shop.call_refused("static_save", build_keys_arguments("<?php return ["), "SYNTAX_ERROR");
    shop.call_refused("source_edit", build_edit(KEYS, "return", "$forgotten ="), "PHP_ERROR");

    let valid_keys = shop.read_bytes(KEYS);
    for (content, expected_text) in
        [("<?php return 1;", "returns no array"), ("<?php\nabsent();", "keys.psv")]
    {
        let text = shop.agent.call_refused("engine_static_save", build_keys_arguments(content), "PHP_ERROR");
        assert!(text.contains("is saved") && text.contains(expected_text), "{text}");
        assert_eq!((shop.read_text(KEYS).as_str(), &shop.read_text(BUNDLE)), (content, &bundle_text));
    }
    shop.write_site_file(KEYS, valid_keys);
    shop.undo_all_writes();
}

#[cfg(target_os = "linux")]
#[test]
fn undo_works_while_the_storefronts_php_is_broken() {
    let mut shop = TestShop::new();
    shop.call_ok(
        "static_add",
        json!({"path": KEYS, "content": "<?php return [];", "bundle": {"parameters": "site.css"}}),
    );
    let older_change = shop.call_ok("source_edit", build_edit(BASE_CSS, "#2f6b4f", "#010203"));
    shop.call_ok("static_save", json!({"path": format!("{STATICS}/site/layout.css"), "content": "newer{}"}));
    let breaking_change =
        shop.call_ok("php_save", json!({"path": "units/melbis.php", "content": "<?php exit('down');"}));

    assert!(shop.agent.undo_change(&older_change).text.contains("bundle.site.css was not rebuilt"));
    assert!(shop.read_text(BASE_CSS).contains("#2f6b4f"));
    shop.agent.undo_change(&breaking_change);
    shop.call_ok("static_save", json!({"path": BASE_CSS, "content": shop.read_text(BASE_CSS)}));
    assert!(shop.read_text(BUNDLE).contains("#2f6b4f"));
}

#[test]
fn only_a_bundle_with_a_psv_file_requires_php() {
    let mut shop = create_shop_without_php();
    let added = shop.call_ok(
        "static_add",
        json!({"path": KEYS, "content": "<?php return [];", "bundle": {"parameters": "keyed.css"}}),
    );
    assert!(added.text.contains("bundle.keyed.css was not rebuilt"), "{}", added.text);
    shop.call_write("source_edit", build_edit(BASE_CSS, "#2f6b4f", "#010203"));
    assert!(shop.read_text(BUNDLE).contains("#010203"));
    shop.call_refused("source_edit", build_edit(KEYS, "[]", "['A' => 1]"), "NO_PHP");
    shop.call_write("source_edit", build_edit(HOME, "BESTSELLERS = 8", "BESTSELLERS = 4"));
    shop.call_write("source_edit", build_edit(".htaccess", "-Indexes", "+Indexes"));
    shop.call_ok("dev_cache_clear", json!({"type": "static"}));
    shop.undo_all_writes();
}

#[test]
fn build_number_is_incremented_when_a_bundle_changes() {
    let mut shop = TestShop::new();
    shop.call_ok("source_edit", build_edit(HOME_TEMPLATE, "Bestsellers", "Favourites"));
    assert_eq!(shop.read_build_number(), 1);
    shop.call_ok("source_edit", build_edit(BASE_CSS, ":root", "/* new */ :root"));
    assert_eq!(shop.read_build_number(), 2);
    assert_eq!(shop.call_ok("static_save", json!({"path": BASE_CSS, "content": "a {}"})).data["build"], true);
    assert_eq!(
        shop.call_ok("static_save", json!({"path": BASE_CSS, "content": "a {}"})).data["build"],
        false
    );
    assert_eq!(shop.read_build_number(), 3);
    shop.call_ok("static_remove", json!({"path": BASE_CSS}));
    assert_eq!(shop.read_build_number(), 4);
}

#[test]
fn bundles_can_be_set_again_after_undoing_them() {
    let mut shop = TestShop::new();
    shop.call_write("static_save", build_bundle_arguments(PRINT_CSS, "site.css: 77"));
    shop.undo_all_writes();
    shop.call_write("static_save", build_bundle_arguments(PRINT_CSS, "site.css: 78"));
}
