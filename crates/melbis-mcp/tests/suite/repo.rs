//! `repo_*`.

use std::fs;

use crate::support::*;

const READ: &str = "repo_read";
const WRITE: &str = "repo_write";

fn build_record_write(topic: u64, body: &str) -> Value {
    json!({"action": "store_write", "topic": topic, "author": "model-x", "body": body})
}

#[test]
fn user_and_group_flags_control_section_access() {
    let store = Store::new();
    let all_sections = store.start_agent().call_ok("repo_list", json!({})).data["repos"].take();
    assert_eq!(get_column(&all_sections, "path"), ["Team -> Suppliers", "Team -> Reports", "Owner"]);
    assert_eq!(get_column(&all_sections, "topics"), [2, 1, 1]);

    let mut clerk = store.start_agent_as("clerk");
    let visible_sections = clerk.call_ok("repo_list", json!({})).data["repos"].take();
    assert_eq!(get_column(&visible_sections, "id"), [2, 3]);
    assert_eq!(get_column(&visible_sections, "may")[1], json!(["topic_list", "store_read"]));
    for (arguments, flag) in [
        (build_record_write(3, "x"), "store_write"),
        (json!({"action": "topic_create", "repo": 3, "name": "x"}), "topic_create"),
        (json!({"action": "topic_update", "topic": 3, "name": "x"}), "topic_update"),
        (json!({"action": "topic_remove", "topic": 3}), "topic_remove"),
    ] {
        assert!(
            clerk.call_refused(WRITE, arguments, "ACCESS_DENIED").contains(&format!("[Reports] lack {flag}"))
        );
    }
    for inaccessible_id in [1, 4, 99] {
        clerk.call_refused(READ, json!({"action": "topic_list", "repo": inaccessible_id}), "NOT_FOUND");
    }
    let private_record_id =
        store.start_agent().call_ok(WRITE, build_record_write(4, "plan")).data["record"].take();
    clerk.call_refused(READ, json!({"action": "store_read", "record": private_record_id}), "NOT_FOUND");
    clerk.call_refused(READ, json!({"action": "store_list", "topic": 4}), "NOT_FOUND");
    assert_eq!(clerk.call_ok(READ, json!({"action": "store_read", "topic": 4})).data["missed"], json!([4]));

    store.run_sql("DELETE FROM ms_agent_repo_right WHERE id = 3");
    clerk.call_refused(READ, json!({"action": "store_read", "topics": [1, 3]}), "ACCESS_DENIED");
    store.run_sql("DELETE FROM ms_agent_repo_right");
    assert!(clerk.call_ok("repo_list", json!({})).text.starts_with("No section"));
}

#[test]
fn topics_are_paginated_filtered_and_sorted_by_last_write() {
    let store = Store::new();
    let topics = (1..=99).map(|number| [2.into(), format!("Лента {number}").into(), "100%".into()]);
    store.open_db().insert_rows("agent_repo_topic", &["repo_id", "name", "params"], topics).unwrap();
    let mut agent = store.start_agent();
    agent.call_ok(WRITE, build_record_write(2, "x"));
    let list_arguments = json!({"action": "topic_list", "repo": 2});
    let first_page = agent.call_ok(READ, list_arguments.clone()).data;
    assert_eq!((&first_page["path"], &first_page["total"]), (&json!("Team -> Suppliers"), &json!(101)));
    assert_eq!(get_column(&first_page["topics"], "id").len(), 100);
    assert_eq!(get_column(&first_page["topics"], "records")[..3], [1, 2, 0]);
    assert_eq!(get_column(&first_page["topics"], "last_author")[0], "model-x");
    assert_eq!(get_column(&first_page["topics"], "last_time")[2], "");
    let second_page = agent.call_ok(READ, with_argument(list_arguments.clone(), "offset", 100)).data;
    assert_eq!(
        (get_column(&second_page["topics"], "id").len(), &second_page["total"], &second_page["offset"]),
        (1, &json!(101), &json!(100))
    );

    assert_eq!(
        agent.call_ok(READ, with_argument(list_arguments.clone(), "find", "ЛЕНТА 9")).data["total"],
        11
    );
    assert_eq!(agent.call_ok(READ, with_argument(list_arguments.clone(), "find", "%")).data["total"], 99);
    assert!(
        agent.call_ok(READ, with_argument(list_arguments, "find", "nothing")).text.starts_with("No topic")
    );
}

#[test]
fn store_read_returns_the_latest_record_and_store_list_the_history() {
    let store = Store::new();
    let mut agent = store.start_agent();
    fs::write(store.get_store_directory().join("body.txt"), "\u{feff}é").unwrap();
    let arguments = json!({"action": "store_write", "topic": 1, "author": "model-x", "comment": "moved", "body_source": "body.txt", "appendix": "more"});
    let write_result = agent.call_ok(WRITE, arguments).data;
    let id = write_result["record"].as_u64().unwrap();
    assert_eq!((&write_result["topic"], &write_result["size"]), (&json!(1), &json!(2)));

    let history = agent.call_ok(READ, json!({"action": "store_list", "topic": 1})).data;
    assert_eq!(
        (get_column(&history["records"], "id"), &history["total"]),
        (vec![json!(id), json!(2), json!(1)], &json!(3))
    );
    let read_result =
        agent.call_ok(READ, json!({"action": "store_read", "topic": 1, "topics": [2, 99, 1]})).data;
    assert_eq!(
        (&read_result["empty"], &read_result["missed"], read_result["records"].get(1)),
        (&json!([2]), &json!([99]), None)
    );
    let newest = &read_result["records"][0];
    assert_eq!(
        (&newest["body"], &newest["appendix_size"], newest.get("appendix")),
        (&json!("é"), &json!(4), None)
    );
    assert_eq!((&newest["comment"], &newest["user"]), (&json!("moved"), &agent.session["user"]["name"]));
    assert_eq!(agent.call_ok(READ, json!({"action": "store_read", "record": 1})).data["records"][0]["id"], 1);

    let saved = agent
        .call_ok(READ, json!({"action": "store_read", "topic": 1, "appendix": true, "output": "repo"}))
        .data;
    assert_eq!(saved["records"][0].get("body"), None);
    for (field, name, text) in
        [("file", format!("1.{id}.txt"), "é"), ("appendix_file", format!("1.{id}.appendix.txt"), "more")]
    {
        let file = store.get_store_directory().join("repo").join(name);
        assert_eq!(
            (&saved["records"][0][field], fs::read_to_string(&file).unwrap()),
            (&json!(file), text.into())
        );
    }
}

#[test]
fn every_write_can_be_undone() {
    let store = Store::new();
    let dump_tables = || [store.dump_table("agent_repo_topic"), store.dump_table("agent_repo_store")];
    let before = dump_tables();
    let mut clerk = store.start_agent_as("clerk");
    for (arguments, field, value) in [
        (
            json!({"action": "topic_create", "repo": 2, "name": " Feed ", "params": "csv"}),
            "name",
            json!("Feed"),
        ),
        (
            json!({"action": "topic_update", "topic": 1, "descr": "New", "name": ""}),
            "saved",
            json!("updated"),
        ),
        (build_record_write(2, "state"), "size", json!(5)),
        (json!({"action": "topic_remove", "topic": 1}), "records", json!(2)),
    ] {
        let write_result = clerk.call_ok(WRITE, arguments);
        assert_eq!(write_result.data[field], value);
        assert_ne!(dump_tables(), before);
        clerk.undo_change(&write_result);
        assert_eq!(dump_tables(), before);
    }
}

#[test]
fn topic_names_are_case_insensitively_unique_per_section() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let create = |repo: u32, name: &str| json!({"action": "topic_create", "repo": repo, "name": name});
    let rename = |topic: &Value, name: &str| json!({"action": "topic_update", "topic": topic, "name": name});
    let id = agent.call_ok(WRITE, create(2, "Лента")).data["topic"].take();
    assert!(agent.call_refused(WRITE, create(2, "ЛЕНТА"), "ALREADY_EXISTS").contains(&format!("id {id}")));
    agent.call_refused(WRITE, rename(&json!(1), "лента"), "ALREADY_EXISTS");
    assert_eq!(agent.call_ok(WRITE, rename(&id, "ЛЕНТА")).data["name"], "ЛЕНТА");
    agent.call_ok(WRITE, create(3, "Лента"));
}

#[test]
fn write_after_an_unread_record_is_a_conflict() {
    let store = Store::new();
    let (mut agent, mut other_agent) = (store.start_agent(), store.start_agent_as("clerk"));
    for topic in [1, 2] {
        let read_arguments = json!({"action": "store_read", "topic": topic});
        agent.call_ok(READ, read_arguments.clone());
        other_agent.call_ok(WRITE, build_record_write(topic, "theirs"));
        agent.call_refused(WRITE, build_record_write(topic, "mine"), "CONFLICT");
        agent.call_ok(READ, read_arguments);
        agent.call_ok(WRITE, build_record_write(topic, "both"));
        agent.call_ok(WRITE, build_record_write(topic, "more"));
    }
}

#[test]
fn invalid_arguments_are_rejected() {
    let store = Store::new();
    let before = [store.dump_table("agent_repo_topic"), store.dump_table("agent_repo_store")];
    let mut agent = store.start_agent();
    for arguments in [
        json!({}),
        json!({"action": "topic_create"}),
        json!({"action": "topic_list"}),
        json!({"action": "topic_list", "repo": 0}),
        json!({"action": "topic_list", "repo": 2, "offset": -1}),
        json!({"action": "store_list"}),
        json!({"action": "store_read"}),
        json!({"action": "store_read", "topics": ["one"]}),
        json!({"action": "store_read", "record": 0}),
    ] {
        agent.call_refused(READ, arguments, "BAD_ARGUMENT");
    }
    let create = json!({"action": "topic_create", "repo": 2});
    for arguments in [
        json!({"action": "store_read"}),
        with_argument(create.clone(), "name", "  "),
        with_argument(create.clone(), "name", "x".repeat(256)),
        with_argument(with_argument(create.clone(), "name", "x"), "params", "two\nlines"),
        create,
        json!({"action": "topic_update", "topic": 1}),
        json!({"action": "topic_remove"}),
        build_record_write(1, ""),
        with_argument(build_record_write(1, "x"), "author", ""),
        with_argument(build_record_write(1, "x"), "author", "x".repeat(101)),
        with_argument(build_record_write(1, "x"), "body_source", "body.txt"),
        with_argument(
            with_argument(build_record_write(1, "x"), "appendix", "x"),
            "appendix_source",
            "body.txt",
        ),
    ] {
        agent.call_refused(WRITE, arguments, "BAD_ARGUMENT");
    }
    fs::write(store.get_store_directory().join("bad.txt"), b"\xff").unwrap();
    for source in ["absent.txt", "bad.txt"] {
        agent.call_refused(
            WRITE,
            with_argument(build_record_write(1, ""), "body_source", source),
            "LOCAL_FILE",
        );
    }
    agent.call_refused(READ, json!({"action": "store_read", "topic": 1, "output": "bad.txt"}), "LOCAL_FILE");
    agent.call_refused(READ, json!({"action": "store_read", "record": 99}), "NOT_FOUND");
    agent.call_refused(WRITE, build_record_write(99, "x"), "NOT_FOUND");
    assert_eq!([store.dump_table("agent_repo_topic"), store.dump_table("agent_repo_store")], before);
}

#[test]
fn a_record_can_be_written_again_after_undoing_one() {
    let store = Store::new();
    let mut clerk = store.start_agent_as("clerk");
    let write_result = clerk.call_ok(WRITE, build_record_write(2, "first"));
    clerk.undo_change(&write_result);
    assert_eq!(clerk.call_ok(WRITE, build_record_write(2, "second")).data["size"], 6);
}

#[test]
fn inserting_a_record_without_a_topic_can_be_undone() {
    let store = Store::new();
    let (mut agent, before) = (store.start_agent(), store.dump_table("agent_repo_store"));
    let step = json!({"do": "insert", "table": "agent_repo_store", "rows": [{"body": "orphan"}]});
    let inserted = agent.call_ok("engine_db_execute", json!({"pool": [step]}));
    agent.undo_change(&inserted);
    assert_eq!(store.dump_table("agent_repo_store"), before);
}
