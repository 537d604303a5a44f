use super::*;

const CACHE_FILES: [&str; 5] = [
    "core/cache/default/leaf_page_home/1.htm",
    "core/trick/default/leaf_page_home/1.htm",
    "core/cache/default/leaf_page_topic/1.htm",
    "core/trick/default/leaf_page_topic/1.htm",
    // The path does not identify the module.
    "core/cache/3f/9a.cache",
];

/// Creates [`CACHE_FILES`], calls `tool`, and returns 1 for each file that still exists and 0 otherwise.
#[track_caller]
fn get_remaining_cache_files(shop: &mut TestShop, tool: &str, arguments: Value) -> [u8; 5] {
    CACHE_FILES.iter().for_each(|file| shop.write_site_file(file, "old"));
    shop.call_ok(tool, arguments);
    assert!(shop.path_exists("core/cache/.melbis"));
    CACHE_FILES.map(|file| shop.path_exists(file).into())
}

#[test]
fn write_invalidates_only_the_caches_of_its_module() {
    let shop = &mut TestShop::new();
    assert_eq!(
        get_remaining_cache_files(
            shop,
            "source_edit",
            build_edit(HOME, "BESTSELLERS = 8", "BESTSELLERS = 4")
        ),
        [0, 0, 1, 1, 0]
    );
    assert_eq!(
        get_remaining_cache_files(shop, "html_save", json!({"path": HOME_TEMPLATE, "content": "new"})),
        [0, 0, 1, 1, 0]
    );
    assert_eq!(
        get_remaining_cache_files(shop, "html_save", json!({"path": HOME_TEMPLATE, "content": "new"})),
        [1; 5]
    );
    assert_eq!(
        get_remaining_cache_files(shop, "source_edit", build_edit(BASE_CSS, "#2f6b4f", "red")),
        [1; 5]
    );
    assert_eq!(
        get_remaining_cache_files(shop, "php_save", json!({"path": "agent.php", "content": "<?php"})),
        [1; 5]
    );

    shop.call_ok("php_add", json!({"path": "units/acme_inc_deep.php"}));
    shop.call_ok(
        "php_add",
        json!({"path": "units/acme_inc_near.php", "manifest": {"includes": "acme_inc_deep"}}),
    );
    let included = shop.call_ok("php_save", json!({"path": HOME, "manifest": {"includes": "acme_inc_near"}}));
    assert_eq!(
        get_remaining_cache_files(
            shop,
            "php_save",
            json!({"path": "units/acme_inc_deep.php", "content": "<?php"})
        ),
        [0, 0, 1, 1, 0]
    );
    assert_eq!(
        get_remaining_cache_files(shop, "change_undo", json!({"id": included.data["change"]})),
        [0, 0, 1, 1, 0]
    );
}

#[cfg(target_os = "linux")]
#[test]
fn edit_and_undo_are_immediately_visible_on_the_storefront() {
    let mut shop = TestShop::new();
    let fetch_home_page = |shop: &mut TestShop| {
        let page = shop.agent.call_ok("shop_page", json!({"url": "/", "find": "<h1"}));
        format!("{} {}", page.data, page.text)
    };
    (0..3).for_each(|_| assert!(fetch_home_page(&mut shop).contains("Fresh leaves")));
    let edited = shop.call_ok("source_edit", build_edit(HOME_TEMPLATE, "Fresh leaves", "New harvest"));
    assert!(fetch_home_page(&mut shop).contains("New harvest"));
    let replaced = shop.call_ok("php_save", json!({"path": HOME, "content": "<?php namespace LEAF_PAGE_HOME; function Main($mVars) { return '<h1>Closed today</h1>'; }"}));
    assert!(fetch_home_page(&mut shop).contains("Closed today"));
    shop.agent.undo_change(&replaced);
    shop.agent.undo_change(&edited);
    assert!(fetch_home_page(&mut shop).contains("Fresh leaves"));

    for arguments in
        [json!({"type": "smart"}), json!({"type": "unit_smart", "unit": HOME}), json!({"type": "static"})]
    {
        assert_eq!(shop.call_ok("dev_cache_clear", arguments).text, "");
    }
}

#[test]
fn each_cache_is_cleared_on_request() {
    let shop = &mut TestShop::new();
    let clear_tool = "dev_cache_clear";
    assert_eq!(get_remaining_cache_files(shop, clear_tool, json!({"type": "cache"})), [0, 1, 0, 1, 0]);
    assert_eq!(get_remaining_cache_files(shop, clear_tool, json!({"type": "trick"})), [1, 0, 1, 0, 1]);
    assert_eq!(
        get_remaining_cache_files(shop, clear_tool, json!({"type": "unit_cache", "unit": "leaf_page_home"})),
        [0, 1, 1, 1, 0]
    );
    assert_eq!(
        get_remaining_cache_files(
            shop,
            clear_tool,
            json!({"type": "unit_trick", "unit": "leaf_page_topic.php"})
        ),
        [1, 1, 1, 0, 1]
    );
    assert_eq!(
        shop.call_ok(clear_tool, json!({"type": "unit_smart", "unit": HOME})).data,
        json!({"type": "unit_smart", "unit": "leaf_page_home"})
    );
    assert_eq!(
        shop.call_ok(clear_tool, json!({"type": "static"})).data,
        json!({"type": "static", "unit": null})
    );

    for invalid_arguments in [
        json!({}),
        json!({"type": "all"}),
        json!({"type": "unit_trick"}),
        json!({"type": "cache", "unit": HOME}),
    ] {
        shop.call_refused(clear_tool, invalid_arguments, "BAD_ARGUMENT");
    }
    shop.call_refused(clear_tool, json!({"type": "unit_cache", "unit": "absent"}), "NOT_FOUND");
}
