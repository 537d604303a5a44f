//! `shop_module` and `shop_agent`.

use std::fs;

use melbis_engine_client::{Account, Client};
use melbis_wire::shop::IssueAgentKey;

use super::{join_keys, read_result_file, write_php_script};
use crate::support::*;

const ORDERS_URL: &str = "/?mod=leaf_web_orders";

fn write_agent_module(store: &Store, name: &str, body: &str) {
    write_php_script(
        store,
        &format!("units/{name}.php"),
        &format!("namespace {};\nfunction Main() {{ {body} }}", name.to_uppercase()),
    );
    fs::copy(
        store.get_site_root().join("units/agent_sample.json"),
        store.get_site_root().join(format!("units/{name}.json")),
    )
    .unwrap();
}

#[test]
fn web_module_receives_the_user_and_checks_its_permission() {
    let store = Store::new();
    let (mut owner, mut clerk) = (store.start_agent(), store.start_agent_as("clerk"));
    let page = owner.call_ok("shop_module", json!({"url": ORDERS_URL}));
    assert!(page.text.contains("LB-1120") && page.data["post"].is_null());
    assert!(
        std::path::Path::new(page.data["file"].as_str().unwrap())
            .ends_with("modules/mod_leaf_web_orders.html")
    );
    let order = json!({"url": ORDERS_URL, "post": {"func": "Order", "code": "LB-1007"}});
    let order_page = owner.call_ok("shop_module", order.clone());
    assert_eq!(order_page.data["post"], "func=Order&code=LB-1007");
    assert!(order_page.text.contains("Cancelled") && !order_page.text.contains("LB-1120"));

    let auth_request = json!({"url": ORDERS_URL, "post": {"form_auth": 1}});
    assert_eq!(clerk.call_ok("shop_module", auth_request.clone()).data["status"], 200);
    assert_eq!(
        read_result_file(&clerk.call_ok("shop_module", auth_request.clone()).data["file"]),
        r#"{"result":"DENIED"}"#
    );
    assert_eq!(
        read_result_file(&clerk.call_ok("shop_page", auth_request).data["file"]),
        r#"{"result":"START"}"#
    );
    assert_eq!(clerk.call_ok("shop_module", order).text, "Access denied");

    owner.call_refused("shop_module", json!({}), "BAD_ARGUMENT");
    owner.call_refused("shop_module", json!({"url": ""}), "BAD_ARGUMENT");
    owner.call_refused("shop_module", json!({"url": ORDERS_URL, "post": {"login": "clerk"}}), "BAD_ARGUMENT");
}

#[test]
fn echoed_signature_is_masked_in_body_headers_and_cookies() {
    let store = Store::new();
    let code = "$sign = $_POST['sign']; header(\"X-Echo: $sign\"); setcookie('echo', $sign);\n\
                echo \"<title>$sign</title>\", json_encode($sign), urlencode($sign), $_SERVER['HTTP_ACCEPT_LANGUAGE'];";
    write_php_script(&store, "echo.php", code);
    let mut agent = store.start_agent();
    let page = agent.call_ok("shop_module", json!({"url": "/echo.php"}));
    assert_eq!(read_result_file(&page.data["file"]), "<title><sign></title>\"<sign>\"<sign>en");
    assert_eq!(page.text, read_result_file(&page.data["file"]));
    for echo in [&page.data["title"], &page.data["headers"]["X-Echo"], &page.data["cookies"]["echo"]] {
        assert_eq!(echo, "<sign>");
    }
    assert!(
        agent
            .call_ok("shop_module", json!({"url": "/echo.php", "headers": {"Accept-Language": "uk"}}))
            .text
            .ends_with("uk")
    );
}

#[test]
fn any_user_can_run_an_agent_module() {
    let store = Store::new();
    write_agent_module(&store, "agent_long", "return 'a' . str_repeat('ё', 5000);");
    let mut clerk = store.start_agent_as("clerk");
    let params = json!({"how": 21, "hello": "{MELBIS:leaf_base_menu()}", "ids": [1, 2], "void": null});
    let result = clerk.call_ok("shop_agent", json!({"mod": "agent_sample", "params": params}));
    let output: Value = serde_json::from_str(&result.text).unwrap();
    assert_eq!(join_keys(&result.data), "mod status bytes time file cut");
    assert_eq!(
        output["post"],
        json!({"how": "21", "hello": "{MELBIS:leaf_base_menu()}", "ids": ["1", "2"], "void": ""})
    );
    assert_eq!((&output["doubled"], &result.data["cut"]), (&json!(42), &json!(false)));

    let long_result = clerk.call_ok("shop_agent", json!({"mod": "agent_long"}));
    assert_eq!(
        (long_result.text.len(), &long_result.data["bytes"], &long_result.data["cut"]),
        (7999, &json!(10_001), &json!(true))
    );
    assert_eq!(read_result_file(&long_result.data["file"]).len(), 10_001);
}

#[test]
fn agent_key_is_masked_and_reissued_after_eviction() {
    let store = Store::new();
    write_agent_module(&store, "agent_key", "return apcu_fetch('MELBIS_AGENT_SECRET_admin');");
    write_php_script(&store, "forget.php", "echo (int) apcu_delete('MELBIS_AGENT_SECRET_admin');");
    let mut agent = store.start_agent();
    let result = agent.call_ok("shop_agent", json!({"mod": "agent_key"}));
    assert_eq!(
        (result.text.as_str(), read_result_file(&result.data["file"]).as_str()),
        ("<hidden secret>", "<hidden secret>")
    );
    assert_eq!(agent.call_ok("shop_page", json!({"url": "/forget.php"})).blocks[1]["text"], "1");
    assert_eq!(agent.call_ok("shop_agent", json!({"mod": "agent_key"})).text, "<hidden secret>");
    let empty_secret_request =
        json!({"url": "/agent.php", "post": {"login": "admin", "secret": "", "mod": "agent_key"}});
    assert_eq!(agent.call_ok("shop_page", empty_secret_request).data["status"], 403);
}

#[tokio::test]
async fn login_unsupported_by_agent_php_gets_a_key_under_an_alias() {
    let store = Store::new_demo();
    let clerk = store.create_client("clerk");
    store.run_sql("UPDATE {DBNICK}_user SET login = 'Продавец' WHERE id = 2");
    let account = Account { login: "Продавец".into(), ..clerk.account().clone() };
    let client = Client::new(account, clerk.http().clone());
    let key = client.send(&IssueAgentKey {}).await.unwrap();
    assert_eq!(
        (key.login.as_str(), &client.send(&IssueAgentKey {}).await.unwrap().secret),
        ("_user2", &key.secret)
    );
    let post = json!({"login": key.login, "secret": key.secret, "mod": "agent_sample"});
    assert_eq!(
        store.start_agent().call_ok("shop_page", json!({"url": "/agent.php", "post": post})).data["status"],
        200
    );
}

#[test]
fn each_agent_module_failure_has_a_code_and_hint() {
    let store = Store::new();
    write_agent_module(&store, "agent_broken", "return 1 % 0;");
    write_php_script(&store, "units/agent_closed.php", "");
    let mut agent = store.start_agent();
    for (arguments, code, expected_text) in [
        (json!({}), "BAD_ARGUMENT", "mod"),
        (json!({"mod": "leaf_basket"}), "BAD_ARGUMENT", "agent_"),
        (json!({"mod": "agent_sam/ple"}), "BAD_ARGUMENT", "agent_"),
        (json!({"mod": "agent_sample", "params": {"a": {}}}), "BAD_ARGUMENT", "[a] of params"),
        (json!({"mod": "agent_sample", "params": {"mod": "x"}}), "BAD_ARGUMENT", "[mod]"),
        (json!({"mod": "agent_absent"}), "NO_MODULE", "engine_php_add"),
        (json!({"mod": "agent_closed"}), "NO_ENTRY_POINT", "entry_point: 1"),
        (json!({"mod": "agent_broken"}), "PHP_ERROR", "units/agent_broken.php:3 | Modulo by zero"),
    ] {
        let refusal = agent.call_refused("shop_agent", arguments, code);
        assert!(refusal.contains(expected_text), "{refusal}");
    }
    let denying_code = "file_put_contents('core/tmp/runs', 'x', FILE_APPEND); http_response_code(403); return 'ACCESS_DENIED';";
    write_agent_module(&store, "agent_denies", denying_code);
    agent.call_refused("shop_agent", json!({"mod": "agent_denies"}), "ACCESS_DENIED");
    assert_eq!(fs::read(store.get_site_root().join("core/tmp/runs")).unwrap(), b"x");

    let sample_arguments = json!({"mod": "agent_sample"});
    fs::write(store.get_site_root().join("shop.lock"), "").unwrap();
    agent.call_refused("shop_agent", sample_arguments.clone(), "SHOP_IS_LOCK");
    fs::remove_file(store.get_site_root().join("shop.lock")).unwrap();
    write_php_script(&store, "agent.php", "http_response_code(403); echo 'ACCESS_DENIED';");
    assert!(agent.call_refused("shop_agent", sample_arguments.clone(), "ACCESS_DENIED").contains("doctor"));
    fs::remove_file(store.get_site_root().join("agent.php")).unwrap();
    assert!(agent.call_refused("shop_agent", sample_arguments, "NOT_FOUND").contains("no agent.php"));
}

#[test]
fn disabled_apcu_is_reported_with_a_hint() {
    let store = Store::new_demo();
    fs::write(store.root().join("off.ini"), "disable_functions = apcu_enabled").unwrap();
    let mut command = store.build_server_command("admin");
    // The empty first entry retains PHP's default ini scan directory.
    command.env("PHP_INI_SCAN_DIR", format!(":{}", store.root().display()));
    let mut agent = Agent::start_server(command);
    agent.connect_session("test");
    assert!(
        agent
            .call_refused("shop_agent", json!({"mod": "agent_sample"}), "STORE_BROKEN")
            .contains("enables APCu")
    );
}
