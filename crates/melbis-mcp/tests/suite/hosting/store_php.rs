//! Tasks in the store's PHP runtime, through Apache and through the demo's server.

use std::fs;
use std::net::TcpStream;

use melbis_demo::DemoPhp;
use melbis_engine::{Php, PhpServer, StorePhp};
use melbis_wire::{Code, Refusal, Secrets};

use crate::support::{Store, json, set_file_age, wait_until};

/// A bootstrap script whose `SqlTableChange` runs `units/<table>.php`.
const STUB_RUNTIME: &str = r"<?php
function MELBIS() {
    return new class {
        function DefineSelfConst() {}
        function SqlTableChange($line, $table) { require 'units/' . substr($table, strlen('{DBNICK}_')) . '.php'; }
    };
}";

fn run_with_store_php(test: impl Fn(&Store, &dyn StorePhp)) {
    let store = Store::new();
    match store.get_web_stack() {
        Some(web) => test(&store, web),
        None => {
            let php = DemoPhp::new(&store.root());
            php.get_server().unwrap();
            test(&store, &php);
        }
    }
}

fn mark_tables_dirty(php: &dyn StorePhp, tables: &[&str]) -> Result<(), Refusal> {
    Php::new(php, &Secrets::default()).mark_tables_dirty(tables)
}

fn fetch_page(server: &PhpServer, path: &str) -> String {
    String::from_utf8(server.fetch_page(path).unwrap().body).unwrap()
}

#[test]
fn marking_table_changed_invalidates_cached_page() {
    run_with_store_php(|store, php| {
        let server = php.get_server().unwrap();
        assert!(fetch_page(&server, "?id=1").contains("€4.50"));
        store.run_sql("UPDATE {DBNICK}_store SET price = 7.77 WHERE id = 1");
        assert!(fetch_page(&server, "?id=1").contains("€4.50"));
        mark_tables_dirty(php, &["brand", "store"]).unwrap();
        assert!(fetch_page(&server, "?id=1").contains("€7.77"));
    });
}

#[test]
fn php_failures_are_refusals_with_file_and_line() {
    run_with_store_php(|store, php| {
        fs::write(store.get_site_root().join("units/melbis.php"), STUB_RUNTIME).unwrap();
        for (php_source, expected_code, expected_message) in [
            ("$sum = $unset;", Code::PhpError, "Undefined variable $unset"),
            ("missing();", Code::PhpError, "undefined function missing()"),
            ("if (", Code::PhpError, "ParseError"),
            (
                r#"throw new DomainException("not UTF-8: \xE0");"#,
                Code::PhpError,
                "DomainException: not UTF-8",
            ),
            ("function MELBIS() {}", Code::PhpError, "Cannot redeclare"),
            ("echo '<b>debug</b> 1 < 2';", Code::PhpError, r#"It printed "debug 1 < 2""#),
            ("exit;", Code::PhpError, "ended with exit"),
            (
                "while (ob_get_level()) ob_end_clean(); die('<h1>Halt</h1>');",
                Code::PhpError,
                r#"printed "Halt""#,
            ),
            ("ini_set('memory_limit', '8M'); function f() { f(); } f();", Code::PhpError, "Allowed memory"),
            ("set_time_limit(1); while (true);", Code::Timeout, "Maximum execution time"),
        ] {
            fs::write(store.get_site_root().join("units/faulty.php"), format!("<?php\n\n{php_source}"))
                .unwrap();
            let refusal = mark_tables_dirty(php, &["faulty"]).unwrap_err();
            let is_expected_message = refusal.message.contains(expected_message)
                && refusal.message.contains(" at units/faulty.php:3.");
            assert!(
                is_expected_message && refusal.code == expected_code,
                "{php_source} failed with {refusal}"
            );
        }

        let valid_source = "\u{feff}<?php header('X-Seen: 1'); @$unset; strlen(null); ?>\r\n\r\n";
        fs::write(store.get_site_root().join("units/faulty.php"), valid_source).unwrap();
        mark_tables_dirty(php, &["faulty"]).unwrap();
        assert_eq!(fs::read_dir(php.get_server().unwrap().temp_directory).unwrap().count(), 0);
    });
}

#[test]
#[ignore = "needs a hosted store"]
fn worker_crash_during_task_is_distinguished_from_unstarted_task() {
    let store = Store::new_hosted();
    fs::write(store.get_site_root().join("units/melbis.php"), "<?php exec('kill -9 ' . getmypid());")
        .unwrap();
    let refusal = mark_tables_dirty(&store.hosting().web, &["brand"]).unwrap_err();
    assert!(refusal.message.contains("crashed during the task"), "{refusal}");
}

#[test]
fn sign_in_removes_only_stale_job_directories() {
    run_with_store_php(|store, php| {
        let temp_directory = php.get_server().unwrap().temp_directory;
        let directories =
            [("melbis-job-old", 2), ("melbis-job-new", 0), ("sessions", 2)].map(|(name, age_hours)| {
                let directory = temp_directory.join(name);
                fs::create_dir(&directory).unwrap();
                set_file_age(&directory, age_hours);
                directory
            });
        store.start_agent();
        assert_eq!(directories.map(|directory| directory.exists()), [false, true, true]);
    });
}

#[test]
fn request_with_unknown_job_id_is_forbidden() {
    run_with_store_php(|_, php| {
        for job_id in ["0123456789abcdef0123456789abcdef", "../melbis-job-", "1"] {
            let mut server = php.get_server().unwrap();
            server.headers.push(("Melbis-Job", job_id.into()));
            assert_eq!(server.fetch_page("mcp-engine/").unwrap().status, 403);
        }
    });
}

#[test]
fn web_server_denies_access_to_config_sources_and_logs() {
    run_with_store_php(|_, php| {
        let get_status = |path| php.get_server().unwrap().fetch_page(path).unwrap().status;
        for path in [
            "config.json",
            "templates/../config%2Ejson",
            "units/melbis.php",
            "templates/default/units/leaf_page_home/main.htm",
            "core/log/melbis/front.log",
            ".htaccess",
        ] {
            assert_eq!(get_status(path), 403, "{path}");
        }
        assert_eq!(
            ["", "templates/default/images/logo.svg", "no/such/page"].map(get_status),
            [200, 200, 404]
        );
    });
}

#[test]
fn demo_starts_single_php_server_lazily() {
    let store = Store::new_demo();
    let (first, second) = (DemoPhp::new(&store.root()), DemoPhp::new(&store.root()));
    mark_tables_dirty(&first, &["store"]).unwrap();
    assert!(!first.is_running());

    let address = first.get_server().unwrap().address;
    assert!(second.is_running());
    assert_eq!(second.get_server().unwrap().address, address);

    drop(first);
    assert!(!second.is_running());
    assert!(fetch_page(&second.get_server().unwrap(), "").contains("Fresh leaves"));
}

#[test]
fn demo_php_exits_when_server_is_killed() {
    let store = Store::new_demo();
    let mut agent = store.start_agent();
    agent.call_ok("shop_page", json!({}));
    let php = DemoPhp::new(&store.root());
    assert!(php.is_running());
    let address = php.get_server().unwrap().address;

    agent.child.kill().unwrap();

    // Every worker inherits the listening socket, so the port closes only after all have exited.
    wait_until("the port is closed", || TcpStream::connect(address).is_err());
}
