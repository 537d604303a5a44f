//! Attachments of `tool_run`.

use std::fs;

use super::*;
use crate::shop::read_result_file;

const FILES_FIELD: Field = ("files", "files", false, "");

/// Creates a store whose store directory contains `photo.PNG` and `notes.txt`.
fn create_store_with_files() -> Store {
    let store = Store::new();
    fs::copy(
        store.get_site_root().join("templates/default/images/favicon.png"),
        store.get_store_directory().join("photo.PNG"),
    )
    .unwrap();
    fs::write(store.get_store_directory().join("notes.txt"), "Not an image").unwrap();
    store
}

fn build_step_with_files(unit: &str, command: &str, files: Value) -> Value {
    json!({"unit": unit, "command": command, "files": files})
}

fn build_attachment(file: &str, entity: &str) -> Value {
    json!({"file": file, "entity": entity, "elem_id": 1})
}

fn count_stored_files(store: &Store) -> usize {
    store.snapshot_site().iter().filter(|(path, bytes)| path.starts_with("files") && bytes.is_some()).count()
}

#[test]
fn accepted_photo_appears_on_the_cached_page() {
    let store = create_store_with_files();
    let mut agent = store.start_agent();
    agent.call_ok("shop_page", json!({"url": "/?id=1"}));
    let photo = with_argument(build_attachment("photo.PNG", "store"), "kind_key", "kDefault");
    assert_eq!(
        agent.call_ok("tool_run", build_step_with_files(PRODUCTS, "CmdAddPhotos", json!([photo]))).data["files"],
        json!([1])
    );
    let page = read_result_file(&agent.call_ok("shop_page", json!({"url": "/?id=1"})).data["file"]);
    let image_url = page.split('"').find(|value| value.ends_with("files_store_1_1.png")).unwrap();
    assert_eq!(
        agent.call_ok("shop_page", json!({"url": image_url})).data["headers"]["Content-Type"],
        "image/png"
    );
}

#[test]
fn module_receives_files_in_order_and_reserved_keys_cannot_be_forged() {
    let store = create_store_with_files();
    register_custom_tool(&store, &[ECHO_COMMAND], &[FILES_FIELD]);
    let forged = json!({"file": "notes.txt", "entity": "brand", "elem_id": 1, "disk": "/forged", "id": 9, "caption": "Hi"});
    fs::write(
        store.get_store_directory().join("files.json"),
        json!([build_attachment("photo.PNG", "store"), forged, build_attachment("notes.txt", "store")])
            .to_string(),
    )
    .unwrap();
    let mut agent = store.start_agent();
    let files = agent
        .call_ok("tool_run", json!({"unit": CUSTOM_UNIT, "command": "CmdEcho", "files_source": "files.json"}))
        .data["detail"]["param"]["files"]
        .take();

    let names = Vec::from_iter(files.as_array().unwrap().iter().map(|file| &file["file_name"]));
    assert_eq!(names, ["files_store_1_1.png", "files_brand_1_2.txt", "files_store_1_2.txt"]);
    let (file, disk_path) = (
        &files[1],
        store.get_site_root().join(files[1]["path"].as_str().unwrap()).join("files_brand_1_2.txt"),
    );
    assert_eq!(
        (read_result_file(&file["disk"]), fs::read_to_string(disk_path).unwrap()),
        ("Not an image".into(), "Not an image".into())
    );
    let other_fields = ["id", "pos", "size", "kind_key", "real_name", "caption"].map(|key| &file[key]);
    assert_eq!(json!(other_fields), json!([2, 2, 12, "kBase", "notes.txt", "Hi"]));
    assert!(
        run_expecting_failure(
            &mut agent,
            build_step(CUSTOM_UNIT, "CmdEcho", json!({"files": [{"disk": "/forged"}]}))
        )
        .contains("no field [files]")
    );
}

#[test]
fn unclaimed_files_are_deleted_except_after_a_crash() {
    let store = create_store_with_files();
    let cleanup_code = "unlink($param['files'][0]['disk']); MELBIS()->SqlQuery(__LINE__, 'DELETE FROM {DBNICK}_files_store'); \
                return ['result' => true, 'message' => 'Tidy', 'files' => []];";
    register_custom_tool(
        &store,
        &[("CmdTidy", cleanup_code), ("CmdCrash", "throw new \\Exception('No');")],
        &[FILES_FIELD],
    );
    let (mut agent, initial_file_count) = (store.start_agent(), count_stored_files(&store));
    let attachments = json!([build_attachment("photo.PNG", "store"), build_attachment("notes.txt", "store")]);

    let message =
        run_expecting_failure(&mut agent, build_step_with_files(PRODUCTS, "CmdAddPhotos", attachments));
    assert!(
        message.starts_with("notes.txt is not a")
            && message.contains("The 2 file(s) sent with this call were removed"),
        "{message}"
    );
    assert_eq!(
        agent
            .call_ok(
                "tool_run",
                build_step_with_files(
                    CUSTOM_UNIT,
                    "CmdTidy",
                    json!([build_attachment("notes.txt", "store")])
                )
            )
            .data["message"],
        "Tidy"
    );
    assert_eq!((store.dump_table("files_store").len(), count_stored_files(&store)), (0, initial_file_count));

    let refusal = agent.call_refused(
        "tool_run",
        build_step_with_files(CUSTOM_UNIT, "CmdCrash", json!([build_attachment("notes.txt", "store")])),
        "PHP_ERROR",
    );
    assert!(refusal.contains("stay attached: files_store 4"), "{refusal}");
    assert_eq!(
        (store.dump_table("files_store").len(), count_stored_files(&store)),
        (1, initial_file_count + 1)
    );
}

#[test]
fn rejected_attachment_leaves_no_files_or_rows() {
    let store = create_store_with_files();
    store.run_sql(
        "INSERT INTO {DBNICK}_oper_block (table_name, oper_id, user_id) VALUES ('files_topic', 418, 2)",
    );
    let (mut agent, before, photo) =
        (store.start_agent(), store.snapshot_site(), build_attachment("photo.PNG", "store"));
    for (invalid_attachment, expected_text) in [
        (build_attachment("photo.PNG", "user"), "NOT_FOUND: [user] is not an entity"),
        (
            with_argument(build_attachment("photo.PNG", "brand"), "elem_id", 99),
            "NOT_FOUND: there is no brand with id 99",
        ),
        (with_argument(build_attachment("photo.PNG", "brand"), "kind_key", "kOdd"), "[kOdd]"),
        (build_attachment("photo.PNG", "topic"), "TABLE_BUSY"),
    ] {
        let message = run_expecting_failure(
            &mut agent,
            build_step_with_files(PRODUCTS, "CmdAddPhotos", json!([photo, invalid_attachment])),
        );
        assert!(message.contains(expected_text), "{message}");
    }
    assert!(
        run_expecting_failure(&mut agent, build_step_with_files(STOCK, "CmdLow", json!([photo])))
            .contains("takes no files")
    );
    assert!(
        run_expecting_failure(&mut agent, build_step_with_files(PRODUCTS, "CmdAddPhotos", json!([])))
            .contains("needs `files`")
    );
    let too_many_files = build_step_with_files(PRODUCTS, "CmdAddPhotos", json!(vec![&photo; 1001]));
    assert!(
        run_expecting_failure(&mut agent, too_many_files)
            .starts_with("TOO_LARGE: `files` has 1001 items; the maximum is 1000.")
    );
    fs::File::create(store.get_store_directory().join("large.png")).unwrap().set_len(8 << 20).unwrap();
    let too_large = build_step_with_files(
        PRODUCTS,
        "CmdAddPhotos",
        json!([photo, build_attachment("large.png", "store")]),
    );
    assert!(agent.call_refused("tool_run", too_large, "TOO_LARGE").contains("8192 KB"));
    assert!(
        store.snapshot_site() == before
            && store.dump_table("files_store").is_empty()
            && store.dump_table("oper_block").len() == 1
    );
}

#[test]
fn drafts_are_writable_under_a_tool_lock_but_not_a_desktop_app_lock() {
    let store = create_store_with_files();
    register_custom_tool(
        &store,
        &[ECHO_COMMAND, ("CmdIgnore", "return ['result' => true];")],
        &[FILES_FIELD],
    );
    store.run_sql("INSERT INTO {DBNICK}_u_store (id, user_id) VALUES (1, 1)");
    store.run_sql("INSERT INTO {DBNICK}_oper_block (table_name, user_id) VALUES ('u_files_store', 1)");
    let (mut agent, draft) = (store.start_agent(), json!([build_attachment("photo.PNG", "u_store")]));

    assert_eq!(
        agent.call_ok("tool_run", build_step_with_files(CUSTOM_UNIT, "CmdEcho", draft.clone())).data["files"],
        json!([1])
    );
    agent.call_ok("tool_run", build_step_with_files(CUSTOM_UNIT, "CmdIgnore", draft.clone()));
    assert_eq!(
        store
            .open_db()
            .query_rows::<(u32, u32)>("SELECT id, user_id FROM {DBNICK}_u_files_store", &[])
            .unwrap(),
        [(1, 1)]
    );
    assert_eq!(store.dump_table("oper_block").len(), 1);
    store.run_sql("UPDATE {DBNICK}_oper_block SET oper_id = 418");
    assert!(
        run_expecting_failure(&mut agent, build_step_with_files(CUSTOM_UNIT, "CmdEcho", draft))
            .starts_with("TABLE_BUSY")
    );
}

#[test]
fn a_draft_attachment_belongs_to_the_principal() {
    let store = create_store_with_files();
    register_custom_tool(&store, &[ECHO_COMMAND], &[FILES_FIELD]);
    store.run_sql("INSERT INTO ms_u_store (id, user_id) VALUES (1, 1)");
    let now = format_time_ago(jiff::SignedDuration::ZERO);
    store.run_sql(&format!(
        "INSERT INTO ms_user_event (id, princ_id, for_users, date_time) VALUES (7, 1, '2', '{now}')"
    ));
    let mut command = store.build_server_command("clerk");
    command.env("MELBIS_ID", "7");
    let mut agent = Agent::start_server(command);
    agent.connect_session("event");
    agent.call_ok(
        "tool_run",
        build_step_with_files(CUSTOM_UNIT, "CmdEcho", json!([build_attachment("photo.PNG", "u_store")])),
    );
    let rows: Vec<(u32, String)> =
        store.open_db().query_rows("SELECT user_id, file_name FROM ms_u_files_store", &[]).unwrap();
    assert_eq!(rows, [(1, "u_files_store_1_1.png".to_owned())]);
}
