//! Path traversal and access to protected files.

use super::*;

/// Returns a call for each tool argument that accepts `path`.
fn build_calls_with_path(path: &str) -> Vec<(&'static str, Value)> {
    let (path_only, with_body) = (json!({"path": path}), json!({"path": path, "content": "x"}));
    let mut calls = vec![
        ("whole_load", json!({"path": path, "output": "copy"})),
        ("source_edit", build_edit(path, "a", "b")),
        ("static_rename", json!({"path": path, "new_path": "b.txt"})),
        ("static_rename", json!({"path": "robots.txt", "new_path": path})),
    ];
    let path_only_tools = [
        "php_load",
        "html_load",
        "static_load",
        "image_load",
        "history_list",
        "static_remove",
        "static_dir_remove",
    ];
    calls.extend(path_only_tools.map(|tool| (tool, path_only.clone())));
    calls
        .extend(["php_save", "static_save", "static_add", "image_add"].map(|tool| (tool, with_body.clone())));
    calls
}

#[test]
fn no_path_variant_escapes_the_site_or_accesses_config_core_or_engine() {
    let mut shop = TestShop::new();
    let before = (shop.store.snapshot_site(), shop.read_bytes("config.json"));
    for path in [
        "../store.sqlite",
        "./../../store.sqlite",
        r"units\..\..\store.sqlite",
        "units/../config.json",
        "./../config.json",
        "/config.json",
        r".\CONFIG.JSON",
        "config.json.",
        "config.json::$DATA",
        "config.json.bak",
        "CONFIG~1.JSO",
        "core/class/Runtime.php",
        "CORE/class/Runtime.php",
        "core /class/Runtime.php",
        r"core\cache\x",
        "core/log/../class/Runtime.php",
        "mcp-engine/index.php",
        "MCP-Engine./index.php",
        "mcp-engine",
    ] {
        for (tool, arguments) in build_calls_with_path(path) {
            shop.agent.call_refused(&format!("engine_{tool}"), arguments, "ACCESS_DENIED");
        }
    }
    for path in ["/etc/passwd", r"C:\Windows\win.ini", r"\\host\share\a.css", "a\0.css"] {
        build_calls_with_path(path).into_iter().for_each(|(tool, arguments)| {
            assert!(shop.agent.call_tool(&format!("engine_{tool}"), arguments).is_error)
        });
    }
    assert!((shop.store.snapshot_site(), shop.read_bytes("config.json")) == before);
    assert!(!shop.store.get_store_directory().join("copy").exists());
}

#[cfg(unix)]
#[test]
fn symlinks_and_hard_links_are_not_followed() {
    use std::os::unix::fs::symlink;
    let mut shop = TestShop::new();
    let (site, outside) = (shop.store.get_site_root(), shop.store.root().join("outside"));
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("a.css"), "an outside needle").unwrap();
    let statics = site.join(STATICS).join("site");
    symlink("../../../../config.json", statics.join("config.css")).unwrap();
    symlink("../../../../core/class", statics.join("core")).unwrap();
    symlink(outside.join("a.css"), statics.join("outside.css")).unwrap();
    symlink(outside.join("absent.css"), statics.join("dangling.css")).unwrap();
    symlink(&outside, statics.join("out")).unwrap();
    fs::hard_link(site.join("config.json"), statics.join("hard.css")).unwrap();
    let before = shop.store.snapshot_site();

    for name in [
        "config.css",
        "core/Runtime.php",
        "core/new.css",
        "outside.css",
        "dangling.css",
        "out/a.css",
        "out/new.css",
        "hard.css",
    ] {
        let path = format!("{STATICS}/site/{name}");
        for (tool, arguments) in build_calls_with_path(&path) {
            let result = shop.agent.call_tool(&format!("engine_{tool}"), arguments);
            assert!(result.is_error, "{tool} {name}: {result:?}");
        }
        shop.agent.call_refused("engine_static_load", json!({"path": path}), "ACCESS_DENIED");
    }
    shop.call_refused("static_dir_remove", json!({"path": format!("{STATICS}/site")}), "ACCESS_DENIED");
    shop.assert_renames_refused(
        "static_rename",
        &[(PRINT_CSS, &format!("{STATICS}/site/dangling.css"), "ALREADY_EXISTS", "dangling")],
    );
    for keyword in ["outside needle", "MELBIS_DB_USER_PASS\":"] {
        assert_eq!(shop.call_ok("search", json!({"keyword": keyword})).data["files"], json!([]));
    }
    shop.assert_tree(&before, "calls on links");
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
    assert!(!shop.path_exists("core/class/new.css"));
}

#[test]
fn marker_files_are_write_protected() {
    let mut shop = TestShop::new();
    shop.assert_paths_refused(
        "static_add",
        &[("shop.lock", "ACCESS_DENIED"), ("Shop.Lock.", "ACCESS_DENIED"), ("ADMIN.HERE ", "ACCESS_DENIED")],
    );
    shop.assert_paths_refused("static_remove", &[("admin.here", "ACCESS_DENIED")]);
    shop.assert_renames_refused("static_rename", &[("robots.txt", "shop.lock", "ACCESS_DENIED", "owner")]);
    shop.call_write("static_add", json!({"path": "error.save"}));
}

#[test]
fn secret_in_a_source_or_log_is_masked_and_cannot_be_overwritten_by_the_mask() {
    let mut shop = TestShop::new();
    let secret = shop.read_config_value("PAYMENT_KEY");
    let secret_prefix = &secret[..secret.len() / 2];
    // The padding puts the end of a page, and of an excerpt, inside the secret.
    shop.write_site_file(
        "pay.php",
        format!("<?php //{}{secret}", "x".repeat(29_000 - 8 - secret_prefix.len())),
    );
    shop.write_site_file(
        "key.php",
        format!("<?php // needle{}{secret}", "x".repeat(200 - 15 - secret_prefix.len())),
    );
    shop.write_site_file("core/log/a.log", format!("GET /?key={secret}\n"));
    shop.write_site_file("core/log/a.log.2.gz", "");

    for (tool, arguments) in [
        ("php_load", json!({"path": "pay.php"})),
        ("static_load", json!({"path": "core/log/a.log"})),
        ("search", json!({"keyword": "needle"})),
        ("source_edit", build_edit("key.php", "needle", "thread")),
    ] {
        assert!(!format!("{:?}", shop.call_ok(tool, arguments)).contains(secret_prefix), "{tool}");
    }
    let refusal =
        shop.call_refused("source_edit", build_edit("key.php", "<?php // threadxxxxxxxy", ""), "NOT_FOUND");
    assert!(!refusal.contains(secret_prefix), "{refusal}");
    let copy =
        shop.call_ok("whole_load", json!({"path": "core/log/a.log", "output": "a.log"})).data["file"].take();
    assert_eq!(fs::read_to_string(copy.as_str().unwrap()).unwrap(), "GET /?key=<hidden secret>\n");
    shop.call_refused(
        "whole_load",
        json!({"path": "core/log/a.log.2.gz", "output": "a.gz"}),
        "ACCESS_DENIED",
    );

    let masked = shop.call_ok("php_load", json!({"path": "key.php"})).text;
    shop.call_refused("php_save", json!({"path": "key.php", "content": masked}), "BAD_ARGUMENT");
}

#[test]
fn each_tool_requires_its_permission() {
    let store = Store::new();
    let mut agent = store.start_agent_as("clerk");
    for tool in ["map_tree", "php_load", "source_edit", "image_dir_remove", "dev_config", "dev_cache_clear"] {
        agent.call_refused(&format!("engine_{tool}"), json!({}), "ACCESS_DENIED");
    }
}
