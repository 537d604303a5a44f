//! `melbis-mcp demo`, `call` and `logout`.

use crate::support::*;

#[test]
fn demo_edits_and_undoes_and_is_repeatable() {
    let store = Store::new_demo();
    let before = (store.snapshot_site(), store.dump_table("store"));
    for _ in 0..2 {
        let output = Console::spawn_command(store.build_command().args(["demo", "."]), "").expect_success();
        for expected in
            ["half price!", "4.50", "2.25", "Жасминовый жемчуг", "claude mcp add melbis -- ", "codex mcp add"]
        {
            assert!(output.contains(expected), "no `{expected}` in:\n{output}");
        }
        assert_eq!((store.snapshot_site(), store.dump_table("store")), before);
    }
}

#[test]
fn call_satisfies_preconditions_and_exits_nonzero_on_refusal() {
    let store = Store::new();
    let start_call = |login, arguments: &[&str], input| {
        Console::spawn_command(store.build_server_command(login).arg("call").args(arguments), input)
    };
    assert!(
        start_call("admin", &["engine_search", r#"{"keyword": "Bestsellers"}"#], "")
            .expect_success()
            .contains("main.htm")
    );
    assert!(
        start_call("admin", &["memory_save", "-"], "\u{feff}{\"name\": \"чай\"}\r\n")
            .expect_success()
            .contains("\"created\"")
    );
    assert!(
        start_call("admin", &["engine_change_list"], "").expect_success().contains(r#""call","created note"#)
    );
    assert!(start_call("clerk", &["engine_map_tree"], "").expect_failure().starts_with("ACCESS_DENIED: "));
    assert!(
        start_call("admin", &["memory_remove", r#"{"id": 5}"#, "--read-only"], "")
            .expect_failure()
            .starts_with("READ_ONLY: ")
    );
    assert!(start_call("admin", &["memory_list", "{find: tea}"], "").expect_failure().contains("not JSON"));
}

#[test]
fn logout_fails_while_password_file_is_configured() {
    let store = Store::new_empty();
    let write_file =
        |name, text: &str| melbis_session::write_atomically(&store.root().join(name), text.as_bytes());
    write_file("Shop.ini", "[Connection]\nUrl=localhost:9\nLogin=nobody\n").unwrap();
    write_file("home/ShopList.ini", "[Stores]\nLast=.\n[Tea]\nFolder=.\n").unwrap();
    write_file("password", "hush").unwrap();
    let output = Console::spawn_command(
        store.build_command().env("MELBIS_PASSWORD_FILE", "password").arg("logout"),
        "",
    )
    .expect_failure();
    assert!(output.contains("The password in password still signs in"), "{output}");
}
