//! `tool_run`: grants, fields and results.

use std::fs;

use melbis_wire::Digest;

use super::*;
use crate::shop::{join_keys, read_config_value, read_result_file};
use crate::support::raw_request::{RawRequest, encode_body};

fn get_first_product_stock(store: &Store) -> u32 {
    store.open_db().query_first("SELECT how FROM {DBNICK}_store WHERE id = 1", &[]).unwrap().unwrap()
}

#[test]
fn clerk_can_run_only_granted_commands() {
    let store = Store::new();
    let mut clerk = store.start_agent_as("clerk");
    let (stock, set_price_step) =
        (get_first_product_stock(&store), build_step(PRODUCTS, "CmdSetPrice", json!({"id": 1, "price": 9})));
    let received = clerk.call_ok(
        "tool_run",
        build_step("leaf_agent_stock", "cmdreceive", json!({"ids": [1, "2"], "amount": 10})),
    );
    assert_eq!(
        (&received.data["message"], get_first_product_stock(&store)),
        (&json!("Products restocked: 2"), stock + 10)
    );
    assert_eq!(
        clerk.call_ok("tool_run", build_step(SALES, "CmdOrder", json!({"code": "LB-1007"}))).data["detail"]["status"],
        "Cancelled"
    );

    let products = store.dump_table("store");
    assert!(
        run_expecting_failure(&mut clerk, set_price_step.clone())
            .starts_with("ACCESS_DENIED: the command [CmdSetPrice] of the tool [Catalogue -> Products]")
    );
    assert!(
        run_expecting_failure(
            &mut clerk,
            build_step(STOCK, "CmdReceive", json!({"ids": "1) OR (1", "amount": 1}))
        )
        .contains("[ids] takes an integer")
    );
    assert!(store.dump_table("store") == products && store.dump_table("oper_block").is_empty());

    store.run_sql("INSERT INTO {DBNICK}_oper_right (id, oper_id, user_id) VALUES (900, 419, 2)");
    assert_eq!(clerk.call_ok("tool_run", set_price_step.clone()).data["detail"]["was"], 4.5);
    store.run_sql("DELETE FROM {DBNICK}_oper_right WHERE oper_id = 416");
    clerk.call_refused("tool_run", set_price_step, "ACCESS_DENIED");
}

#[test]
fn demo_tools_enforce_business_rules() {
    let store = Store::new();
    let mut agent = store.start_agent();
    assert!(
        run_expecting_failure(&mut agent, build_step(PRODUCTS, "CmdSetPrice", json!({"id": 1, "price": 1})))
            .contains("costs us €2.70")
    );
    assert!(
        run_expecting_failure(
            &mut agent,
            build_step(STOCK, "CmdReceive", json!({"ids": [1, 999], "amount": 1}))
        )
        .ends_with("no products: 999")
    );
    store.run_sql("INSERT INTO {DBNICK}_oper_block (table_name, oper_id, user_id) VALUES ('store', 418, 2)");
    assert!(
        run_expecting_failure(&mut agent, build_step(STOCK, "CmdReceive", json!({"ids": 1, "amount": 1})))
            .contains("busy")
    );
    let bestsellers = agent.call_ok(
        "tool_run",
        build_step(SALES, "CmdBestsellers", json!({"from": "2026-10-01", "to": "2026-10-31", "limit": 2})),
    );
    assert_eq!(bestsellers.data["tables"]["bestsellers"]["rows"], 2);
}

#[test]
fn a_run_is_listed_and_cannot_be_undone() {
    let store = Store::new();
    let mut agent = store.start_agent();
    run_expecting_failure(&mut agent, build_step(STOCK, "CmdReceive", json!({})));
    let run = agent.call_ok("tool_run", build_step(STOCK, "CmdReceive", json!({"ids": 1, "amount": 1})));
    let list = agent.call_ok("engine_change_list", json!({})).data["changes"].take();
    assert_eq!(get_column(&list, "id"), [run.data["change"].clone()]);
    assert!(list.to_string().contains("CmdReceive") && list.to_string().contains("irreversible"), "{list}");
    agent.call_refused("engine_change_undo", json!({"id": run.data["change"]}), "IRREVERSIBLE");
}

#[tokio::test]
async fn retried_call_runs_once() {
    let store = Store::new();
    let (stock, mut raw_request) = (get_first_product_stock(&store), RawRequest::new(&store));
    let receive_step = with_argument(
        with_argument(build_step(STOCK, "CmdReceive", json!({"ids": 1, "amount": 1})), "files", json!([])),
        "debug",
        false,
    );
    raw_request.body = encode_body(json!({"steps": [receive_step], "earlier": {}}).to_string().as_bytes());
    (raw_request.envelope.command, raw_request.envelope.body) =
        ("tool.run".into(), Digest::from_content(&raw_request.body));
    let (first_headers, second_headers) =
        (raw_request.sign_envelope(|_| ()), raw_request.sign_envelope(|_| ()));
    let (first_response, second_response) = tokio::join!(
        raw_request.post_body(&first_headers, &raw_request.body),
        raw_request.post_body(&second_headers, &raw_request.body)
    );
    assert_eq!(
        (first_response.unwrap(), get_first_product_stock(&store)),
        (second_response.unwrap(), stock + 1)
    );
}

#[test]
fn fields_are_validated_cast_and_defaulted() {
    let store = Store::new();
    let types_command = (
        "CmdTypes",
        "return ['result' => 1, 'message' => implode(' ', array_map('get_debug_type', $param))];",
    );
    let fields = [
        ("id", "int", true, ""),
        ("sum", "float", false, "0.00"),
        ("on", "bool", false, "false"),
        ("day", "datetime", false, ""),
        ("rows", "jsonl", false, ""),
    ];
    register_custom_tool(&store, &[ECHO_COMMAND, types_command], &fields);
    let mut agent = store.start_agent();

    let echo = agent.call_ok(
        "tool_run",
        build_step(CUSTOM_UNIT, "CmdEcho", json!({"id": "7", "day": "2027-01-02", "rows": null})),
    );
    let param = json!({"id": 7, "sum": 0.0, "on": false, "day": "2027-01-02 00:00:00"});
    assert_eq!(echo.data["detail"], json!({"user": 1, "param": param, "agent": 1, "principal": null}));
    let all_params = json!({"id": 1, "sum": 5, "on": "yes", "rows": [{"a": 1}]});
    assert_eq!(
        agent.call_ok("tool_run", build_step(CUSTOM_UNIT, "CmdTypes", all_params)).data["message"],
        "int float bool array"
    );

    for (command, params, expected_text) in [
        ("CmdNope", json!({}), "NOT_FOUND: unknown command [CmdNope]. The tool has: CmdEcho, CmdTypes"),
        ("CmdEcho", json!({"id": 1, "ID": 2}), "has no field [ID]. It takes: [id, sum, on, day, rows]"),
        ("CmdEcho", json!({"id": null}), "needs [id]: About id"),
        ("CmdEcho", json!({"id": "1.5"}), "the [id] takes an integer, and [1.5] is not one"),
        ("CmdEcho", json!({"id": 1, "day": "2027-02-30"}), "the [day] takes a date"),
    ] {
        let result = agent.call_tool("tool_run", build_step(CUSTOM_UNIT, command, params));
        assert!(
            result.is_error && result.data["message"].as_str().unwrap().contains(expected_text),
            "{result:?}"
        );
        assert_eq!(
            (join_keys(&result.data), join_keys(&result.data["time"])),
            ("result message detail tables files time".into(), "server trip".into())
        );
    }
}

#[test]
fn rows_are_written_to_files_and_accumulated_per_job() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let build_find_step = |text| {
        with_argument(
            with_argument(build_step(PRODUCTS, "cmdfind", json!({"text": text})), "into", "teas"),
            "debug",
            true,
        )
    };
    let first = agent.call_ok("tool_run", build_find_step("SENCHA")).data;
    let table = &first["tables"]["products"];
    assert_eq!(
        (join_keys(table), &first["detail"]),
        ("rows file head job job_rows".into(), &json!({"ids": [1, 2, 3, 4, 5]}))
    );
    assert!(table["file"].as_str().unwrap().ends_with("LEAF_AGENT_PRODUCTS.CmdFind.products.jsonl"));
    assert_eq!(json!(Vec::from_iter(read_result_file(&table["file"]).lines().take(3))), table["head"]);
    assert_eq!(
        (join_keys(&first["time"]), &first["time"]["sql"]),
        ("server module sql sql_ms trip".into(), &json!(1))
    );

    let second = agent.call_ok("tool_run", build_find_step("ПУЭР, 50")).data["tables"]["products"].take();
    assert_eq!((&second["rows"], &second["job_rows"]), (&json!(2), &json!(7)));
    assert_eq!(
        (read_result_file(&second["file"]).lines().count(), read_result_file(&second["job"]).lines().count()),
        (2, 7)
    );
    assert!(read_result_file(&second["file"]).contains("Шу пуэр"));
}

#[test]
fn irregular_result_is_returned_with_secrets_masked() {
    let store = Store::new();
    let irregular_code = "return ['result' => true, 'id' => 5, 'message' => \"bad \\xFF\", 'detail' => [], 'files' => [], 'time' => 1, \
               'tables' => ['../up' => [7 => ['key' => PAYMENT_KEY, 'long' => str_repeat('ё', 400)]], '__/up' => [], 'nul' => []]];";
    register_custom_tool(&store, &[("CmdOdd", irregular_code)], &[]);
    let result = store.start_agent().call_ok("tool_run", build_step(CUSTOM_UNIT, "CmdOdd", json!({}))).data;
    assert_eq!(join_keys(&result), "result message detail tables files id time change");
    assert_eq!(
        (&result["message"], &result["detail"], &result["files"]),
        (&json!("bad \u{FFFD}"), &json!({}), &json!([]))
    );
    let (traversal_table, colliding_table) = (&result["tables"]["../up"], &result["tables"]["__/up"]);
    assert!(
        traversal_table["file"].as_str().unwrap().ends_with("OWN_AGENT.CmdOdd.___up.jsonl")
            && read_result_file(&colliding_table["file"]).is_empty()
    );
    assert_eq!(traversal_table["head"][0].as_str().unwrap().chars().count(), 300);
    assert!(
        read_result_file(&traversal_table["file"]).starts_with(r#"{"key":"<hidden secret>""#)
            && !result.to_string().contains(&read_config_value(&store, "PAYMENT_KEY"))
    );
}

#[test]
fn arguments_and_source_files_are_validated_before_the_request() {
    let store = Store::new();
    let sources: [(&str, &[u8]); 5] = [
        ("good.json", "\u{feff}{\"text\":\r\n\"пуэр\"}".as_bytes()),
        ("legacy.json", b"{\"text\": \"\xEF\xF3\"}"),
        ("cut.json", b"{\"text\":"),
        ("list.json", b"[1]"),
        ("object.json", b"{}"),
    ];
    sources
        .iter()
        .for_each(|(name, bytes)| fs::write(store.get_store_directory().join(name), bytes).unwrap());
    let mut agent = store.start_agent();
    let build_find_step = || json!({"unit": PRODUCTS, "command": "CmdFind"});
    assert_eq!(
        agent.call_ok("tool_run", with_argument(build_find_step(), "params_source", "good.json")).data["message"],
        "Products found: 5"
    );

    let attachment = json!([{"file": "absent.png", "entity": "store", "elem_id": 1}]);
    for (arguments, code, expected_text) in [
        (json!({"command": "CmdFind"}), "BAD_ARGUMENT", "unit"),
        (json!({"unit": PRODUCTS, "command": ""}), "BAD_ARGUMENT", "command"),
        (with_argument(build_find_step(), "params", json!([1])), "BAD_ARGUMENT", "params"),
        (with_argument(build_find_step(), "files", json!({})), "BAD_ARGUMENT", "files"),
        (
            with_argument(build_find_step(), "files", json!([{"entity": "store", "elem_id": 1}])),
            "BAD_ARGUMENT",
            "`file`",
        ),
        (with_argument(build_find_step(), "files", attachment.clone()), "LOCAL_FILE", "absent.png"),
        (
            with_argument(with_argument(build_find_step(), "files", attachment), "files_source", "list.json"),
            "BAD_ARGUMENT",
            "not both",
        ),
        (
            with_argument(
                with_argument(build_find_step(), "params", json!({"a": 1})),
                "params_source",
                "good.json",
            ),
            "BAD_ARGUMENT",
            "not both",
        ),
        (with_argument(build_find_step(), "into", "a.b"), "BAD_ARGUMENT", "must be a job name"),
        (with_argument(build_find_step(), "into", "../a"), "BAD_ARGUMENT", "must be a job name"),
        (with_argument(build_find_step(), "params_source", "absent.json"), "LOCAL_FILE", "absent.json"),
        (with_argument(build_find_step(), "params_source", "legacy.json"), "LOCAL_FILE", "UTF-8"),
        (with_argument(build_find_step(), "params_source", "cut.json"), "LOCAL_FILE", "not valid JSON"),
        (with_argument(build_find_step(), "params_source", "list.json"), "BAD_ARGUMENT", "an object"),
        (with_argument(build_find_step(), "files_source", "object.json"), "BAD_ARGUMENT", "a list"),
        (
            with_argument(build_find_step(), "params_source", "../site/config.json"),
            "ACCESS_DENIED",
            "outside",
        ),
    ] {
        let refusal = agent.call_refused("tool_run", arguments, code);
        assert!(refusal.contains(expected_text), "{refusal}");
    }
}

#[test]
fn a_dispatcher_run_falls_back_on_its_principals_grant() {
    let store = Store::new();
    register_custom_tool(&store, &[ECHO_COMMAND, ("CmdMine", ECHO_COMMAND.1)], &[]);
    store.run_sql("INSERT INTO {DBNICK}_agent_tool_right (id, command_id, user_id) VALUES (100, 101, 2)");
    let [now, yesterday] = [0, 25].map(|hours| format_time_ago(jiff::SignedDuration::from_hours(hours)));
    store.run_sql(&format!(
        "INSERT INTO ms_user_event (id, princ_id, for_users, date_time) \
         VALUES (7, 1, '2', '{now}'), (8, 1, '', '{now}'), (9, 1, '2', '{yesterday}')"
    ));
    let start_agent_for_event = |event_id| {
        let mut command = store.build_server_command("clerk");
        command.env("MELBIS_ID", event_id);
        let mut agent = Agent::start_server(command);
        agent.connect_session("event");
        agent
    };

    let mut agent_for_event = start_agent_for_event("7");
    let delegated_run = agent_for_event.call_ok("tool_run", build_step(CUSTOM_UNIT, "CmdEcho", json!({})));
    assert_eq!(delegated_run.data["detail"], json!({"user": 1, "param": [], "agent": 2, "principal": 1}));
    assert_eq!(delegated_run.text, "run as: admin");
    let direct_run = agent_for_event.call_ok("tool_run", build_step(CUSTOM_UNIT, "CmdMine", json!({})));
    assert_eq!(
        (
            &direct_run.data["detail"]["user"],
            &direct_run.data["detail"]["principal"],
            direct_run.text.as_str()
        ),
        (&json!(2), &json!(1), "")
    );
    assert_eq!(
        agent_for_event.call_ok("tool_list", json!({"unit": CUSTOM_UNIT})).data["commands"][0]["may"],
        true
    );
    for event_id in ["8", "9"] {
        assert!(
            run_expecting_failure(
                &mut start_agent_for_event(event_id),
                build_step(CUSTOM_UNIT, "CmdEcho", json!({}))
            )
            .starts_with("ACCESS_DENIED")
        );
    }
}

#[test]
fn undo_by_topic_reverts_writes_and_reports_irreversible_runs() {
    let store = Store::new();
    let (mut agent, before) = (store.start_agent(), store.dump_table("brand"));
    agent.call_ok("tool_run", build_step(SALES, "CmdBestsellers", json!({})));
    agent.call_refused("engine_change_undo", json!({"topic": "test"}), "IRREVERSIBLE");
    agent.call_ok(
        "engine_db_execute",
        json!({"pool": [{"do": "modify", "sql": "UPDATE ms_brand SET name = 'x'"}]}),
    );

    store.run_sql("UPDATE ms_brand SET name = 'staff' WHERE id = 1");
    agent.call_refused("engine_change_undo", json!({"topic": "test"}), "CONFLICT");
    store.run_sql("UPDATE ms_brand SET name = 'x' WHERE id = 1");
    let undone = agent.call_ok("engine_change_undo", json!({"topic": "test"})).data;
    assert!(
        undone["undone"] == json!([2]) && undone["kept"][0].as_str().unwrap().contains("CmdBestsellers"),
        "{undone}"
    );
    assert_eq!(store.dump_table("brand"), before);
}
