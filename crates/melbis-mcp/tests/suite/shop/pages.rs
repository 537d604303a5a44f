//! `shop_page`.

use std::fs;
use std::net::TcpListener;

use super::{join_keys, read_config_value, read_result_file, write_php_script};
use crate::support::*;

const ECHO_SCRIPT: &str = "echo json_encode(['method' => $_SERVER['REQUEST_METHOD'], 'post' => $_POST, 'get' => $_GET, \
                    'cookies' => $_COOKIE, 'headers' => array_change_key_case(getallheaders())]);";

fn parse_echoed_request(result: &ToolResult) -> Value {
    serde_json::from_str(&read_result_file(&result.data["file"])).unwrap()
}

#[test]
fn page_is_saved_and_its_prefix_or_matches_are_returned() {
    let store = Store::new();
    let mut agent = store.start_agent_as("clerk");
    let home = agent.call_ok("shop_page", json!({"post": {}, "find": ""}));
    let body = read_result_file(&home.data["file"]);
    assert_eq!(
        join_keys(&home.data),
        "url debug post cookies status headers bytes time title file report found"
    );
    assert_eq!((&home.data["status"], &home.data["post"]), (&json!(200), &Value::Null));
    assert_eq!(home.data["title"], "Tea and coffee · Leaf &amp; Bean");
    assert_eq!(home.data["bytes"], body.len());
    assert!(home.data["file"].as_str().unwrap().ends_with("index.html"));
    assert!(home.data["headers"]["Server-Timing"].is_string());
    assert_eq!(home.text, String::from_iter(body.chars().take(2000)));

    let found = agent.call_ok("shop_page", json!({"url": "/?search=пуэр", "find": "CLASS=\"card\""}));
    let (body, matches) = (read_result_file(&found.data["file"]), found.data["found"].as_array().unwrap());
    assert!(found.data["file"].as_str().unwrap().ends_with("search_пуэр.html"));
    assert!(body.contains("Шу пуэр, 50 g") && found.text.is_empty());
    assert_eq!(matches.len(), 5);
    assert!(body[matches[0]["at"].as_u64().unwrap() as usize - 1..].starts_with("class=\"card\""));
    assert!(matches.iter().all(|occurrence| body.contains(occurrence["text"].as_str().unwrap())));
    assert_eq!(agent.call_ok("shop_page", json!({"find": "no such words"})).data["found"], json!([]));

    let image = agent.call_ok("shop_page", json!({"url": "templates/default/images/favicon.png"}));
    let original = fs::read(store.get_site_root().join("templates/default/images/favicon.png")).unwrap();
    assert_eq!(fs::read(image.data["file"].as_str().unwrap()).unwrap(), original);
    assert!(image.text.contains("not text"));
}

#[test]
fn visitor_input_is_escaped() {
    let page = Store::new()
        .start_agent()
        .call_ok("shop_page", json!({"url": "/?search=<b>{MELBIS:nothing()}{CARDS}'%25"}));
    assert_eq!(page.data["status"], 200);
    assert_eq!(
        page.data["title"],
        "Search: &lt;b&gt;&#123;MELBIS:nothing()}&#123;CARDS}&#039;% · Leaf &amp; Bean"
    );
}

#[test]
fn cookies_persist_a_visitor_session_across_calls() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let build_basket_request = |func| json!({"url": "/?mod=leaf_basket", "post": {"func": func, "id": 1}});
    let added = agent.call_ok("shop_page", build_basket_request("Plus"));
    assert_eq!(added.data["post"], "func=Plus&id=1");
    assert!(agent.call_ok("shop_page", build_basket_request("Goods")).text.contains("is empty"));
    let mut request_with_cookies = build_basket_request("Goods");
    request_with_cookies["cookies"] = added.data["cookies"].clone();
    assert!(agent.call_ok("shop_page", request_with_cookies).text.contains("Sencha, 50 g"));

    write_php_script(&store, "cookies.php", "setcookie('new', 'a b'); setcookie('old', '');");
    let page = agent.call_ok("shop_page", json!({"url": "/cookies.php", "cookies": {"old": "1", "kept": 2}}));
    assert_eq!(page.data["cookies"], json!({"kept": "2", "new": "a%20b"}));
    assert_eq!(page.data["headers"]["Set-Cookie"].as_str().unwrap().lines().count(), 2);
}

#[test]
fn form_fields_and_headers_are_encoded_as_in_a_browser() {
    let store = Store::new();
    write_php_script(&store, "echo.php", ECHO_SCRIPT);
    let post = json!({"text": "a&b=ё +", "n": 7, "no": false, "void": null, "ids": [1, "2"], "tags[]": ["x"], "none": []});
    let headers =
        json!({"X-Requested-With": "XMLHttpRequest", "user-agent": "Phone/1", "Accept-Encoding": "br"});
    let request = parse_echoed_request(
        &store
            .start_agent()
            .call_ok("shop_page", json!({"url": "echo.php", "post": post, "headers": headers})),
    );
    assert_eq!(
        request["post"],
        json!({"text": "a&b=ё +", "n": "7", "no": "false", "void": "", "ids": ["1", "2"], "tags": ["x"]})
    );
    assert_eq!(request["headers"]["x-requested-with"], "XMLHttpRequest");
    let user_agent = request["headers"]["user-agent"].as_str().unwrap();
    assert!(user_agent.starts_with("MelbisShop-MCP ") && user_agent.ends_with(" Phone/1"), "{user_agent}");
    assert!(!user_agent.contains(&read_config_value(&store, "MELBIS_ACCESS_CODE")));
}

#[test]
fn invalid_field_cookie_or_header_is_rejected_by_name() {
    let store = Store::new();
    let mut agent = store.start_agent();
    for (arguments, expected_text) in [
        (json!({"post": {"a": {"b": 1}}}), "[a] of post"),
        (json!({"post": {"a": [[1]]}}), "[a] of post"),
        (json!({"cookies": "a=1"}), "cookies"),
        (json!({"cookies": {"a": "1; b=2"}}), "cookie [a]"),
        (json!({"cookies": {"a": "1\r\nX: y"}}), "cookie [a]"),
        (json!({"cookies": {"a b": "1"}}), "cookie [a b]"),
        (json!({"cookies": {"a": []}}), "cookie [a]"),
        (json!({"headers": ["X: y"]}), "headers"),
        (json!({"headers": {"X": "1\r\nHost: y"}}), "[X] cannot be sent"),
        (json!({"headers": {"X:": "1"}}), "[X:] cannot be sent"),
        (json!({"headers": {"X": {}}}), "[X] cannot be sent"),
        (json!({"headers": {"host": "y"}}), "[host] is reserved"),
        (json!({"headers": {"Cookie": "a=1"}}), "[Cookie] is reserved"),
        (json!({"headers": {"Content-Type": "y"}}), "is reserved"),
        (json!({"headers": {"Content-Length": "1"}}), "is reserved"),
    ] {
        let refusal = agent.call_refused("shop_page", arguments, "BAD_ARGUMENT");
        assert!(refusal.contains(expected_text), "{refusal}");
    }
}

#[test]
fn requests_and_redirects_are_restricted_to_the_store_origin() {
    let external_listener = TcpListener::bind("127.0.0.1:0").unwrap();
    external_listener.set_nonblocking(true).unwrap();
    let external_url = format!("http://{}/", external_listener.local_addr().unwrap());
    let store = Store::new();
    write_php_script(&store, "echo.php", ECHO_SCRIPT);
    write_php_script(
        &store,
        "go.php",
        "setcookie('hop', '1'); header('Location: ' . $_GET['to'], true, (int) ($_GET['with'] ?? 302));",
    );
    write_php_script(&store, "loop.php", "header('Location: loop.php');");
    let mut agent = store.start_agent();

    for tool in ["shop_page", "shop_module"] {
        agent.call_refused(tool, json!({"url": external_url}), "ACCESS_DENIED");
        let page =
            agent.call_ok(tool, json!({"url": format!("/go.php?with=307&to={external_url}"), "debug": true}));
        assert_eq!(
            (&page.data["status"], &page.data["headers"]["Location"]),
            (&json!(307), &json!(external_url))
        );
        assert!(page.text.contains("leaves the store"));
    }
    assert!(external_listener.accept().is_err());

    let redirected = agent.call_ok("shop_page", json!({"url": "/go.php?to=echo.php", "post": {"a": 1}}));
    assert_eq!(
        (&parse_echoed_request(&redirected)["method"], &parse_echoed_request(&redirected)["cookies"]),
        (&json!("GET"), &json!({"hop": "1"}))
    );
    assert!(redirected.data["url"].as_str().unwrap().ends_with("/echo.php"));
    let reposted =
        agent.call_ok("shop_page", json!({"url": "/go.php?to=echo.php&with=307", "post": {"a": 1}}));
    assert_eq!(parse_echoed_request(&reposted)["post"], json!({"a": "1"}));
    assert_eq!(agent.call_ok("shop_page", json!({"url": redirected.data["url"]})).data["status"], 200);
    assert!(agent.call_ok("shop_page", json!({"url": "/loop.php"})).text.contains("do not end"));
}

#[test]
fn http_error_status_is_a_result_that_reports_the_cause() {
    let store = Store::new();
    write_php_script(
        &store,
        "busy.php",
        "http_response_code(503); header('Retry-After: 30'); echo \"<p>Back soon</p>\";",
    );
    write_php_script(
        &store,
        "units/leaf_page_search.php",
        "namespace LEAF_PAGE_SEARCH;\nfunction Main() { return $unset; }",
    );
    let mut agent = store.start_agent();
    let mut fetch_first_line = |url| {
        agent.call_ok("shop_page", json!({"url": url})).text.lines().next().unwrap_or_default().to_owned()
    };

    let busy = fetch_first_line("/busy.php");
    assert!(busy.starts_with("HTTP 503 (") && busy.ends_with("Retry-After: 30): \"Back soon\""), "{busy}");
    let broken = fetch_first_line("/?search=tea");
    assert!(
        broken.starts_with("HTTP 500")
            && broken.ends_with("units/leaf_page_search.php:3 | Undefined variable $unset"),
        "{broken}"
    );
    assert_eq!(fetch_first_line("/no/such/page"), "<!DOCTYPE html>");
    for forbidden_url in
        ["/config.json", "/units/melbis.php", "/core/log/melbis/front.log", "/?mod=agent_sample"]
    {
        assert!(fetch_first_line(forbidden_url).starts_with("HTTP 403"), "{forbidden_url}");
    }
    assert_eq!(agent.call_ok("shop_page", json!({"url": "/no/such/page"})).data["status"], 404);
}

#[test]
fn requests_and_responses_use_the_legacy_store_charset() {
    let store = Store::new();
    store.set_config("MELBIS_CHARSET", "windows-1251");
    let page_code = r#"echo "<title>\xD7\xE0\xE9</title>", bin2hex($_GET['q'] . $_POST['p']);"#;
    write_php_script(
        &store,
        "header.php",
        &format!("header('Content-Type: text/html; charset=windows-1251'); {page_code}"),
    );
    fs::write(store.get_site_root().join("meta.html"), b"<meta charset=koi8-r><title>\xFE\xC1\xCA</title>")
        .unwrap();
    write_php_script(
        &store,
        "meta.php",
        "ini_set('default_charset', ''); header('Content-Type: text/html'); readfile('meta.html');",
    );
    let mut agent = store.start_agent();

    let page =
        agent.call_ok("shop_page", json!({"url": "/header.php?q=Ч", "post": {"p": "ай"}, "find": "Чай"}));
    assert_eq!(read_result_file(&page.data["file"]), "<title>Чай</title>d7e0e9");
    assert_eq!((&page.data["title"], &page.data["found"][0]["at"]), (&json!("Чай"), &json!(8)));
    assert_eq!(agent.call_ok("shop_page", json!({"url": "/meta.php"})).data["title"], "Чай");

    let script_with_charset = "send('text/html; charset=koi8-r', 'Чай');";
    fs::write(store.get_site_root().join("send.js"), script_with_charset).unwrap();
    assert_eq!(agent.call_ok("shop_page", json!({"url": "/send.js"})).text, script_with_charset);
}

#[test]
fn compressed_page_is_decompressed_up_to_the_size_limit() {
    let store = Store::new();
    write_php_script(
        &store,
        "packed.php",
        "header('Content-Encoding: gzip'); echo gzencode(str_repeat('a', (int) $_GET['n']), 1);",
    );
    let mut agent = store.start_agent();
    assert_eq!(agent.call_ok("shop_page", json!({"url": "/packed.php?n=5"})).text, "aaaaa");
    agent.call_refused("shop_page", json!({"url": format!("/packed.php?n={}", 33 << 20)}), "TOO_LARGE");
}

#[test]
fn debug_report_is_summarized_and_the_debug_code_is_masked() {
    let store = Store::new();
    store.set_config("MELBIS_DEBUG_CODE", "k3y");
    write_php_script(&store, "again.php", "header('Location: /?' . $_SERVER['QUERY_STRING']);");
    write_php_script(&store, "echo.php", ECHO_SCRIPT);
    let mut agent = store.start_agent();

    let page = agent.call_ok("shop_page", json!({"url": "/again.php?id=1", "debug": true}));
    let report = &page.data["report"];
    assert!(page.data["url"].as_str().unwrap().ends_with("/?id=1") && page.text.is_empty());
    assert_eq!(join_keys(report), "file compile sql_count sql_time cache template lang units slowest");
    assert_eq!(
        (&report["cache"], &report["template"], &report["lang"]),
        (&json!(true), &json!("default"), &json!("en"))
    );
    assert_eq!(
        get_column(&report["units"], "unit"),
        ["leaf_base_page", "leaf_base_menu", "leaf_page_product", "leaf_store_card"]
    );
    assert_eq!(get_column(&report["units"], "cache_allow"), [false, true, true, true]);
    assert_eq!(
        (get_column(&report["units"], "queries"), &report["sql_count"]),
        ([2, 1, 4, 8].map(Value::from).into(), &json!(15))
    );
    assert!(
        read_result_file(&report["file"]).contains("query_max_query")
            && read_result_file(&page.data["file"]).ends_with("</html>\n")
    );

    let echo = agent.call_ok("shop_page", json!({"url": "/echo.php", "debug": true}));
    assert!(echo.data["report"].is_null() && echo.text.contains("no debugger report"));
    assert_eq!(parse_echoed_request(&echo)["get"], json!({"<hidden secret>": ""}));

    let report_path =
        std::path::Path::new(report["file"].as_str().unwrap()).with_file_name("index.report.json");
    fs::create_dir(report_path).unwrap();
    let unsaved = agent.call_ok("shop_page", json!({"debug": true}));
    assert!(unsaved.data["report"].is_null() && unsaved.text.starts_with("The report could not be saved:"));
}

#[test]
fn secret_in_a_page_is_masked_in_the_result_and_file() {
    let store = Store::new();
    let code = "require 'units/melbis.php'; header('X-Key: ' . MELBIS_DB_USER_PASS); setcookie('key', MELBIS_DEBUG_CODE);\n\
                echo '<title>', MELBIS_DB_USER_PASS, '</title>', MELBIS_DEBUG_CODE, MELBIS_ACCESS_CODE;";
    write_php_script(&store, "leak.php", code);
    let mut clerk = store.start_agent_as("clerk");
    for tool in ["shop_page", "shop_module"] {
        let page = clerk.call_ok(tool, json!({"url": "/leak.php"}));
        assert_eq!(
            read_result_file(&page.data["file"]),
            "<title><hidden secret></title><hidden secret><hidden secret>"
        );
        let result_text = format!("{:?}", page.blocks);
        assert!(
            ["MELBIS_DB_USER_PASS", "MELBIS_DEBUG_CODE"]
                .iter()
                .all(|key| !result_text.contains(&read_config_value(&store, key)))
        );
    }

    write_php_script(
        &store,
        "object.php",
        "require 'units/melbis.php'; echo serialize(new Error(MELBIS_DB_USER_PASS));",
    );
    let object = read_result_file(&clerk.call_ok("shop_page", json!({"url": "/object.php"})).data["file"]);
    assert!(object.contains('\0') && object.contains("\"<hidden secret>\""), "{object}");

    fs::write(store.get_site_root().join("shop.lock"), "").unwrap();
    let locked = clerk.call_ok("shop_page", json!({}));
    assert!(locked.text.contains("SHOP LOCKED") && locked.text.contains("could not be masked"));
}

#[test]
fn truncated_response_is_rejected() {
    let store = Store::new();
    write_php_script(
        &store,
        "cut.php",
        "header('Content-Encoding: gzip'); echo substr(gzencode('a whole page'), 0, 15);",
    );
    let refusal = store.start_agent().call_refused(
        "shop_page",
        json!({"url": "/cut.php", "post": {"a": 1}}),
        "UNREACHABLE",
    );
    assert!(refusal.contains("may have been acted on"), "{refusal}");
}

#[test]
fn debug_requires_the_permission_and_a_debug_code() {
    let store = Store::new();
    let (mut clerk, mut owner) = (store.start_agent_as("clerk"), store.start_agent());
    store.set_config("MELBIS_DEBUG_CODE", "");
    for tool in ["shop_page", "shop_module"] {
        assert!(
            clerk
                .call_refused(tool, json!({"url": "/", "debug": true}), "ACCESS_DENIED")
                .contains("engine_dev_config")
        );
        assert!(
            owner
                .call_refused(tool, json!({"url": "/", "debug": true}), "NOT_FOUND")
                .contains("has no debug code")
        );
    }
}

#[test]
fn read_only_server_allows_get_and_rejects_post() {
    let store = Store::new();
    let is_read_only = |agent: &mut Agent| {
        let tools = agent.call_method("tools/list", json!({}))["result"]["tools"].take();
        let page_tool = tools.as_array().unwrap().iter().find(|tool| tool["name"] == "shop_page").unwrap();
        page_tool["annotations"]["readOnlyHint"] == true
    };
    assert!(!is_read_only(&mut store.start_server("admin")));

    let mut command = store.build_server_command("admin");
    command.arg("--read-only");
    let mut agent = Agent::start_server(command);
    agent.connect_session("test");
    assert!(is_read_only(&mut agent));
    agent.call_ok("shop_page", json!({}));
    agent.call_refused("shop_page", json!({"post": {"func": "Plus"}}), "READ_ONLY");
    for tool in ["shop_module", "shop_agent", "tool_run", "tool_pool"] {
        agent.call_refused(tool, json!({}), "READ_ONLY");
    }
}

#[test]
fn rules_are_accepted_once_per_tool_family() {
    let store = Store::new();
    let mut agent = store.start_server("admin");
    agent.call_ok("session_connect", json!({"topic": "t"}));
    agent.call_ok("memory_load", json!({"id": 1}));
    for (first_tool, second_tool) in [("shop_download", "shop_page"), ("tool_export", "tool_list")] {
        let rules = agent.call_refused(first_tool, json!({}), "RULES_REQUIRED");
        assert!(rules.contains(&format!("`{second_tool}`")));
        agent
            .call_ok("session_rules_accept", json!({"tool": first_tool, "code": extract_rules_code(&rules)}));
        agent.call_ok(second_tool, json!({}));
    }
}
