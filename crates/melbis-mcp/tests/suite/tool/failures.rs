//! PHP failures in custom tools.

use super::*;

#[test]
fn each_crash_type_returns_a_refusal_with_file_and_line() {
    let crashes = [
        ("CmdWarn", "return $param['absent'];", "PHP_ERROR", "Undefined array key"),
        ("CmdThrow", "throw new \\LogicException('No stock');", "PHP_ERROR", "No stock"),
        (
            "CmdFatal",
            "ini_set('memory_limit', '16M'); return str_repeat('x', 1 << 26);",
            "PHP_ERROR",
            "memory size",
        ),
        ("CmdPrint", "echo 'debugging'; return ['result' => true];", "PHP_ERROR", "debugging"),
        ("CmdExit", "exit;", "PHP_ERROR", "exit"),
        ("CmdSql", "MELBIS()->SqlQuery(__LINE__, 'SELECT nope FROM {DBNICK}_store');", "PHP_ERROR", "nope"),
        ("CmdSpin", "set_time_limit(1); while (true) { $user++; }", "TIMEOUT", "execution time"),
    ];
    let store = Store::new();
    register_custom_tool(
        &store,
        &Vec::from_iter(crashes.iter().map(|crash| (crash.0, crash.1)).chain([ECHO_COMMAND])),
        &[],
    );
    let mut agent = store.start_agent();
    for ((command, _, code, expected_text), line) in crashes.into_iter().zip(3..) {
        let refusal = agent.call_refused("tool_run", build_step(CUSTOM_UNIT, command, json!({})), code);
        let expected =
            [&format!("OWN_AGENT\\{command} failed"), expected_text, &format!("units/own_agent.php:{line}")];
        assert!(expected.iter().all(|fragment| refusal.contains(fragment)), "{refusal}");
        agent.call_ok("tool_run", build_step(CUSTOM_UNIT, "CmdEcho", json!({})));
    }
}

#[test]
fn missing_tool_module_function_or_result_is_reported() {
    let store = Store::new();
    let locking_code = "MELBIS()->SqlTableLock(__LINE__, '{DBNICK}_brand', $user); return 'done';";
    register_custom_tool(
        &store,
        &[("CmdSilent", "return ['message' => 'Done'];"), ("CmdLocks", locking_code)],
        &[],
    );
    store.run_sql(
        "INSERT INTO {DBNICK}_agent_tool_command (id, tool_id, name) VALUES (200, 100, 'CmdUnwritten')",
    );
    let mut agent = store.start_agent();
    let mut run_refused =
        |unit, command, code| agent.call_refused("tool_run", build_step(unit, command, json!({})), code);

    assert!(run_refused("LEAF_INC_VIEW", "Render", "ACCESS_DENIED").contains("no such tool: LEAF_INC_VIEW"));
    assert!(
        run_refused(CUSTOM_UNIT, "CmdUnwritten", "NOT_FOUND").contains("no function OWN_AGENT\\CmdUnwritten")
    );
    assert!(run_refused(CUSTOM_UNIT, "CmdSilent", "PHP_ERROR").contains("returned no `result`"));
    assert!(run_refused(CUSTOM_UNIT, "CmdLocks", "PHP_ERROR").contains("left [brand] locked"));
    write_php_script(&store, "units/own_agent.php", "function (");
    assert!(run_refused(CUSTOM_UNIT, "CmdSilent", "PHP_ERROR").contains("units/own_agent.php:"));
    std::fs::remove_file(store.get_site_root().join("units/own_agent.php")).unwrap();
    assert!(run_refused(CUSTOM_UNIT, "CmdSilent", "NOT_FOUND").contains("units/own_agent.php is missing"));
}

#[test]
fn slow_tool_does_not_block_other_writers() {
    let store = Store::new();
    let polling_code = "touch('core/tmp/started'); for ($n = 0; $n < 4000 && !file_exists('go'); $n++) { usleep(10000); } \
                return ['result' => file_exists('go')];";
    register_custom_tool(&store, &[("CmdWait", polling_code)], &[]);
    let mut agent = store.start_agent();
    let call_id = agent.start_call("tool_run", build_step(CUSTOM_UNIT, "CmdWait", json!({})));
    wait_until("the tool runs", || store.get_site_root().join("core/tmp/started").exists());
    agent.call_ok("memory_save", json!({"name": "meanwhile"}));
    std::fs::write(store.get_site_root().join("go"), "").unwrap();
    assert_eq!(agent.finish_call(call_id).data["result"], true);
}
