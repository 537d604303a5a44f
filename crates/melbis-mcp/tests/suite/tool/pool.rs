//! `tool_pool`.

use super::*;
use crate::shop::{join_keys, read_result_file};

fn count_requests(store: &Store) -> usize {
    store.dump_table("mcp_nonce").len()
}

#[test]
fn steps_reference_earlier_results_in_one_request() {
    let store = Store::new();
    register_custom_tool(&store, &[ECHO_COMMAND], &[("any", "json", false, "")]);
    let mut agent = store.start_agent();
    let pool = json!([
        with_argument(build_step(PRODUCTS, "CmdFind", json!({"text": "Gyokuro"})), "name", "Found"),
        build_step(STOCK, "CmdReceive", json!({"ids": "@found.ids", "amount": 5})),
        build_step(
            CUSTOM_UNIT,
            "CmdEcho",
            json!({"any": {"deep": ["@Found.ids.1", "@later.ids", "@found", "a@found.ids"]}})
        ),
    ]);
    let initial_request_count = count_requests(&store);
    let result = agent.call_ok("tool_pool", json!({"pool": pool})).data;
    assert_eq!(count_requests(&store), initial_request_count + 1);

    let steps = &result["steps"];
    assert_eq!(
        (join_keys(&result), &result["changes"]),
        ("result steps time changes".into(), &json!([1, 2, 3]))
    );
    assert_eq!(join_keys(&steps[0]), "num name unit command result message detail tables files time");
    assert_eq!(
        (&steps[1]["num"], &steps[1]["name"], &steps[1]["message"]),
        (&json!(2), &json!(""), &json!("Products restocked: 5"))
    );
    assert_eq!(
        steps[2]["detail"]["param"]["any"]["deep"],
        json!([12, "@later.ids", "@found", "a@found.ids"])
    );
    let file = &steps[0]["tables"]["products"]["file"];
    assert!(
        file.as_str().unwrap().ends_with("step1.LEAF_AGENT_PRODUCTS.CmdFind.products.jsonl")
            && read_result_file(file).contains("Gyokuro")
    );
}

#[test]
fn a_job_counts_its_rows_across_steps_and_calls() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let find_step = with_argument(build_step(PRODUCTS, "CmdFind", json!({"text": "Sencha"})), "into", "teas");
    for expected in [[5, 10], [15, 20]] {
        let steps = agent.call_ok("tool_pool", json!({"pool": [find_step, find_step]})).data["steps"].take();
        assert_eq!([0, 1].map(|index| steps[index]["tables"]["products"]["job_rows"].clone()), expected);
    }
}

#[test]
fn the_first_failure_stops_the_pool_and_undoes_nothing() {
    let store = Store::new();
    register_custom_tool(&store, &[("CmdCrash", "exit;")], &[]);
    let mut agent = store.start_agent();
    let receive_step =
        with_argument(build_step(STOCK, "CmdReceive", json!({"ids": 61, "amount": 1})), "name", "in");
    let failures = [
        (build_step(SALES, "CmdOrder", json!({"code": "none"})), "There is no order", 10),
        (build_step(CUSTOM_UNIT, "CmdCrash", json!({})), "PHP_ERROR: ", 6),
        (build_step("ABSENT", "CmdAny", json!({})), "ACCESS_DENIED: no such tool", 6),
        (build_step(SALES, "CmdOrder", json!({"code": "@in.code"})), "NOT_FOUND: @in.code names a field", 6),
    ];
    for ((failing_step, expected_text, key_count), stock) in failures.into_iter().zip(1..) {
        let result = agent
            .call_tool("tool_pool", json!({"pool": [receive_step, failing_step, with_argument(receive_step.clone(), "name", "never")]}));
        let steps = result.data["steps"].as_array().unwrap();
        assert!(result.is_error && result.data["result"] == false && steps.len() == 2, "{result:?}");
        assert!(steps[1]["message"].as_str().unwrap().starts_with(expected_text), "{result:?}");
        assert_eq!(steps[1].as_object().unwrap().len(), key_count);
        assert_eq!(
            store.open_db().query_first("SELECT how FROM {DBNICK}_store WHERE id = 61", &[]).unwrap(),
            Some(stock)
        );
    }
}

#[test]
fn all_steps_are_validated_before_the_first_runs() {
    let store = Store::new();
    let valid_step =
        with_argument(build_step(STOCK, "CmdReceive", json!({"ids": 1, "amount": 1})), "name", "a");
    std::fs::write(store.get_store_directory().join("pool.json"), json!([valid_step]).to_string()).unwrap();
    std::fs::write(store.get_store_directory().join("step.json"), valid_step.to_string()).unwrap();
    let mut agent = store.start_agent();
    let initial_request_count = count_requests(&store);
    let build_pool_with = |second_step: Value| json!({"pool": [valid_step, second_step]});
    for (arguments, code, expected_text) in [
        (json!({}), "BAD_ARGUMENT", "`pool` is required"),
        (json!({"pool": []}), "BAD_ARGUMENT", "`pool` is required"),
        (json!({"pool": [valid_step], "pool_source": "pool.json"}), "BAD_ARGUMENT", "not both"),
        (json!({"pool_source": "step.json"}), "BAD_ARGUMENT", "a list"),
        (json!({"pool_source": "absent.json"}), "LOCAL_FILE", "absent.json"),
        (json!({"pool": vec![&valid_step; 1001]}), "TOO_LARGE", "1001 steps; the maximum is 1000."),
        (build_pool_with(json!(5)), "BAD_ARGUMENT", "pool[1]"),
        (build_pool_with(json!({"unit": STOCK})), "BAD_ARGUMENT", "command"),
        (build_pool_with(with_argument(valid_step.clone(), "files", json!([1]))), "BAD_ARGUMENT", "files"),
        (
            build_pool_with(with_argument(valid_step.clone(), "name", "b.c")),
            "BAD_ARGUMENT",
            "in step 2, the name [b.c] contains a dot",
        ),
        (
            build_pool_with(with_argument(valid_step.clone(), "name", "A")),
            "BAD_ARGUMENT",
            "[A] is already in use",
        ),
        (
            build_pool_with(json!({"unit": STOCK, "command": "CmdLow", "params_source": "absent.json"})),
            "LOCAL_FILE",
            "in step 2",
        ),
    ] {
        let refusal = agent.call_refused("tool_pool", arguments, code);
        assert!(refusal.contains(expected_text), "{refusal}");
    }
    assert_eq!(count_requests(&store), initial_request_count);
    agent.call_ok("tool_pool", json!({"pool_source": "pool.json"}));
}

#[test]
fn slow_pool_continues_in_a_second_request() {
    let store = Store::new();
    let slow_command = ("CmdSlow", "sleep(10); return ['result' => true, 'detail' => ['id' => 3]];");
    register_custom_tool(&store, &[slow_command, ECHO_COMMAND], &[("id", "int", false, "")]);
    let mut agent = store.start_agent();
    let initial_request_count = count_requests(&store);
    let pool = json!([
        with_argument(build_step(CUSTOM_UNIT, "CmdSlow", json!({})), "name", "slow"),
        build_step(CUSTOM_UNIT, "CmdEcho", json!({"id": "@slow.id"}))
    ]);
    let steps = agent.call_ok("tool_pool", json!({"pool": pool})).data["steps"].take();
    assert_eq!((&steps[1]["num"], &steps[1]["detail"]["param"]), (&json!(2), &json!({"id": 3})));
    assert_eq!(count_requests(&store), initial_request_count + 2);
}
