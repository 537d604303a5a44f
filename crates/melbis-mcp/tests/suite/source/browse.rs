use super::*;

fn find_row(table: &Value, path: &str) -> Option<Value> {
    table["rows"].as_array().unwrap().iter().find(|row| row[0] == format_result_path(path)).cloned()
}

#[test]
fn map_lists_each_file_kind_and_is_never_stale() {
    let mut shop = TestShop::new();
    shop.write_site_file("units/acme_cart_total.php", "<?php");
    shop.write_site_file(
        "units/acme_cart_total.json",
        r#"{"cache_on": "1", "tables": ["store=1", "log=0"], "includes": [""]}"#,
    );
    shop.write_site_file("favicon.ico", "");
    shop.write_site_file("core/log/apache/access.log.2.gz", "");
    let map = shop.call_ok("map_tree", json!({"reload": true}));
    assert_eq!(map.blocks.len(), 1);
    let map = map.data;

    assert_eq!(map.as_object().unwrap().keys().collect::<Vec<_>>(), ["units", "dirs", "files", "logs"]);
    let unit = "units/acme_cart_total.php";
    assert_eq!(
        find_row(&map["units"], unit).unwrap(),
        json!([format_result_path(unit), false, 1, 0, 0, "store=1|log=0", "", 5])
    );
    assert_eq!(find_row(&map["units"], "units/leaf_inc_view.php").unwrap()[1], true);
    for (directory, branch) in [
        ("units/acme_cart", "unit"),
        ("templates/default", "template"),
        ("templates/default/units/acme_cart_total", "html"),
        ("templates/default/statics/site", "static"),
        (IMAGES, "image"),
    ] {
        assert_eq!(find_row(&map["dirs"], directory).unwrap()[1], branch, "{directory}");
    }
    for (file, branch, kind) in
        [(".htaccess", "root", "htaccess"), (HOME_TEMPLATE, "html", "htm"), (BUNDLE, "static", "css")]
    {
        assert_eq!(
            find_row(&map["files"], file).unwrap(),
            json!([format_result_path(file), branch, kind, shop.read_bytes(file).len()])
        );
    }
    assert!(find_row(&map["logs"], "core/log/melbis/front.log").is_some());
    for absent in ["config.json", "favicon.ico", ".gz", "leaf_page_home.json", "mcp-engine", "core/class"] {
        assert!(!map.to_string().contains(absent), "{absent}");
    }
}

#[test]
fn the_map_is_filtered_and_written_as_json_lines() {
    let mut shop = TestShop::new();
    let result = shop.call_ok("map_tree", json!({"path": "PAGE_HOME", "output": "out/map.jsonl"}));
    assert_eq!(result.data["rows"], json!({"units": 1, "dirs": 1, "files": 1, "logs": 0}));
    let lines = fs::read_to_string(result.data["file"].as_str().unwrap()).unwrap();
    assert!(
        lines.starts_with(r#"{"table":"units","path":"./../units/leaf_page_home.php","library":false,"#),
        "{lines}"
    );
    assert_eq!(lines.lines().count(), 3);

    assert!(shop.call_ok("map_tree", json!({"path": "nowhere"})).text.contains("nowhere"));
    shop.call_refused("map_tree", json!({"output": "out/map.jsonl/below"}), "LOCAL_FILE");
}

#[test]
fn functions_are_listed_without_methods_or_closures() {
    let mut shop = TestShop::new();
    let code = "<?php namespace ACME_CART;\nfunction Total(\n  $mItems,\n  $mTax = 0,\n) { $f = function () {}; }\n\
                class A { function Hidden() {} } // function Not()\n";
    shop.write_site_file("units/acme_cart.php", code);
    for source in ["acme_cart", "acme_cart.php"] {
        let list_result = shop.call_ok("map_units", json!({"source": source})).data;
        assert_eq!(list_result["functions"]["rows"], json!([["acme_cart", "Total", "($mItems, $mTax = 0)"]]));
    }
    assert!(
        get_column(&shop.call_ok("map_units", json!({})).data["functions"], "source")
            .contains(&json!("leaf_page_home"))
    );
    let empty_result = shop.call_ok("map_units", json!({"source": "absent"}));
    assert!(empty_result.data["functions"]["rows"] == json!([]) && empty_result.text.contains("absent"));
}

#[test]
fn search_covers_published_files_and_reports_line_numbers() {
    let mut shop = TestShop::new();
    let searched = [
        "needle.php",
        "templates/default/statics/a.js",
        "templates/default/units/leaf_basket/a.txt",
        "units/acme_cart.php",
    ];
    let skipped = ["robots.txt", "units/acme_cart.json", "templates/default/images/a.svg", "core/log/a.log"];
    searched
        .iter()
        .chain(&skipped)
        .for_each(|path| shop.write_site_file(path, "one\r\n\t a Needle (x) \r\n"));

    let found = shop.call_ok("search", json!({"keyword": "needle (x)"})).data;
    let expected_matches =
        searched.map(|path| json!({"path": format_result_path(path), "lines": ["2: a Needle (x)"]}));
    assert_eq!(found, json!({"keyword": "needle (x)", "sensitive": false, "files": expected_matches}));

    let regex_arguments = json!({"keyword": r"N\w+ \(.\) $", "regex": true, "path": "statics/"});
    assert_eq!(shop.call_ok("search", regex_arguments).data["files"], json!([expected_matches[1]]));
    let empty_result = shop.call_ok("search", json!({"keyword": "needle (x)", "sensitive": true}));
    assert_eq!(empty_result.text, "Nothing found for \"needle (x)\".");
    for invalid_arguments in [
        json!({}),
        json!({"keyword": ""}),
        json!({"keyword": "(", "regex": true}),
        json!({"keyword": "a\nb"}),
    ] {
        shop.call_refused("search", invalid_arguments, "BAD_ARGUMENT");
    }
}

#[cfg(unix)]
#[test]
fn search_skips_a_symlinked_statics_directory() {
    let mut shop = TestShop::new();
    let template = "templates/night/units/leaf_basket/main.htm";
    shop.write_site_file(template, "a needle");
    shop.write_site_file(PRINT_CSS, "a needle");
    std::os::unix::fs::symlink(
        "../default/statics",
        shop.store.get_site_root().join("templates/night/statics"),
    )
    .unwrap();
    let expected_matches =
        [PRINT_CSS, template].map(|path| json!({"path": format_result_path(path), "lines": ["1: a needle"]}));
    assert_eq!(shop.call_ok("search", json!({"keyword": "needle"})).data["files"], json!(expected_matches));
}

#[test]
fn a_search_folds_cyrillic_case_in_any_encoding() {
    let mut shop = TestShop::new();
    shop.write_site_file("units/acme_new.php", "// ЩУКА");
    shop.write_site_file("units/acme_old.php", b"// \xD9\xD3\xCA\xC0");
    let files = shop.call_ok("search", json!({"keyword": "щука"})).data["files"].take();
    assert_eq!([&files[0]["lines"][0], &files[1]["lines"][0]], ["1: // ЩУКА"; 2]);
}

#[test]
fn search_counts_all_matches_and_truncates_the_list() {
    let mut shop = TestShop::new();
    (0..300).for_each(|number| {
        shop.write_site_file(&format!("units/acme_m{number:03}.php"), "a needle\n".repeat(30))
    });
    let found = shop.call_ok("search", json!({"keyword": "needle"}));
    assert!(found.text.contains("9000 lines in 300 files"), "{}", found.text);
    assert_eq!(
        (&found.data["files"][0]["path"], &found.data["files"][0]["more"]),
        (&json!("./../units/acme_m000.php"), &json!(10))
    );
    assert!(found.data.to_string().len() < 16_000);
}

#[test]
fn whole_load_copies_any_file_byte_for_byte() {
    let mut shop = TestShop::new();
    let bytes: Vec<u8> = (0..700_000u32).map(|number| (number % 251) as u8).collect();
    for path in ["units/acme_cart.php", "units/acme_cart.json", "files/a.bin"] {
        shop.write_site_file(path, &bytes);
        let copied =
            shop.call_ok("whole_load", json!({"path": format_result_path(path), "output": "copy.bin"})).data;
        let file = shop.store.get_store_directory().join("copy.bin");
        assert_eq!(copied, json!({"path": format_result_path(path), "file": file, "bytes": bytes.len()}));
        assert!(fs::read(file).unwrap() == bytes);
    }
    shop.call_refused("whole_load", json!({"path": HOME}), "BAD_ARGUMENT");
    shop.call_refused("whole_load", json!({"path": "units", "output": "copy.bin"}), "BAD_ARGUMENT");
    shop.call_refused("whole_load", json!({"path": "units/absent.php", "output": "copy.bin"}), "NOT_FOUND");
    assert!(fs::read(shop.store.get_store_directory().join("copy.bin")).unwrap() == bytes);
}

#[test]
fn config_is_returned_in_order_with_secrets_masked() {
    let mut shop = TestShop::new();
    shop.store.set_config("MELBIS_TIME_ZONE_LIST", "long");
    let config = shop.call_ok("dev_config", json!({"reload": true})).data["config"].take();
    assert_eq!(config.as_object().unwrap().keys().next().unwrap(), "MELBIS_DB_HOST_NAME");
    for key in ["MELBIS_DB_USER_PASS", "MELBIS_DEBUG_CODE", "MELBIS_ACCESS_CODE", "PAYMENT_KEY"] {
        assert_eq!(config[key], "<hidden>");
    }
    assert_eq!(
        [&config["MELBIS_CACHE"], &config["MELBIS_DB_NICK"], &config["MELBIS_MYIP"]],
        ["True", "ms", "127.0.0.1"]
    );
    assert_eq!(config.get("MELBIS_ADMIN_HERE").is_some(), shop.path_exists("admin.here"));
    assert!(config.get("MELBIS_TIME_ZONE_LIST").is_none());
}
