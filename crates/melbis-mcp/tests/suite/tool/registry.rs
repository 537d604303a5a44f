//! `tool_list` and `tool_export`.

use std::fs::{self, File};
use std::io::read_to_string;

use super::*;

#[test]
fn list_returns_every_command_with_its_grant_status() {
    let store = Store::new();
    let long_description = format!("Short enough. {}", "Далее идёт очень длинный хвост ".repeat(9));
    store
        .open_db()
        .execute_sql("UPDATE {DBNICK}_agent_tool SET descr = ? WHERE id = 4", cells![&long_description])
        .unwrap();
    let mut clerk = store.start_agent_as("clerk");
    let list = clerk.call_ok("tool_list", json!({})).data;
    assert_eq!(list["grant"], "Development -> AI Components");
    assert_eq!(get_column(&list["tools"], "unit"), [PRODUCTS, STOCK, SALES]);
    assert_eq!(get_column(&list["tools"], "path"), ["Catalogue -> Products", "Catalogue -> Stock", "Sales"]);
    assert_eq!(get_column(&list["tools"], "descr")[2], "Short enough.");
    assert_eq!(
        json!(get_column(&list["tools"], "may")),
        json!([["CmdFind"], ["CmdLow", "CmdReceive"], ["CmdOrder"]])
    );
    assert_eq!(
        json!(get_column(&list["tools"], "also")),
        json!([["CmdSetPrice", "CmdAddPhotos"], [], ["CmdBestsellers"]])
    );
    assert_eq!(clerk.call_ok("tool_list", json!({"unit": SALES})).data["descr"], long_description);

    let commands = clerk.call_ok("tool_list", json!({"unit": "leaf_agent_products"})).data["commands"].take();
    assert_eq!(commands[0]["params"]["columns"], json!(["name", "type", "required", "default", "descr"]));
    assert_eq!(commands[0]["params"]["rows"][1], json!(["limit", "int", false, "20", "At most this many"]));
    assert_eq!((&commands[0]["may"], &commands[0]["files"]), (&json!(true), &Value::Null));
    assert_eq!(
        (&commands[2]["params"]["rows"], &commands[2]["files"]["required"]),
        (&json!([]), &json!(true))
    );
    assert!(
        clerk
            .call_refused("tool_list", json!({"unit": "ABSENT"}), "ACCESS_DENIED")
            .contains("no such tool: ABSENT")
    );

    store.run_sql("DELETE FROM {DBNICK}_agent_tool WHERE folder = 0");
    let empty = clerk.call_ok("tool_list", json!({}));
    assert!(empty.data["tools"]["rows"] == json!([]) && empty.text.contains("no AI tools"));
}

#[test]
fn export_contains_declarations_modules_and_libraries_but_no_grants() {
    let store = Store::new();
    store.run_sql("UPDATE {DBNICK}_agent_tool SET unit = 'leaf_agent_gone.php' WHERE id = 4");
    let mut agent = store.start_agent();
    let export = agent.call_ok("tool_export", json!({}));
    let file = std::path::Path::new(export.data["file"].as_str().unwrap());
    assert!(
        file.strip_prefix(store.get_store_directory())
            .unwrap()
            .to_str()
            .unwrap()
            .starts_with("melbis-tools-20")
    );
    assert_eq!(export.data["bytes"], fs::metadata(file).unwrap().len());
    assert!(export.text.contains("units/leaf_agent_gone.php (missing)"));

    let mut archive = zip::ZipArchive::new(File::open(file).unwrap()).unwrap();
    let mut read_entry = |name: &str| read_to_string(archive.by_name(name).unwrap()).unwrap();
    let index: Value = serde_json::from_str(&read_entry("index.json")).unwrap();
    assert_eq!((&index, index["tree"].as_array().unwrap().len()), (&export.data["index"], 4));
    let modules = ["agent_products", "agent_stock", "inc_agent", "inc_catalog", "inc_view"];
    let sources = Vec::from_iter(
        modules
            .iter()
            .flat_map(|name| ["php", "json"].map(|extension| format!("units/leaf_{name}.{extension}"))),
    );
    assert_eq!(index["files"].as_object().unwrap().len(), 3 + sources.len());
    for path in sources {
        assert_eq!(read_entry(&path), fs::read_to_string(store.get_site_root().join(&path)).unwrap());
    }
    let stock_declaration = read_entry("tools/leaf_agent_stock.json");
    assert!(stock_declaration.contains("\"int/json\"") && !stock_declaration.contains("\"may\""));

    fs::write(store.get_site_root().join("units/leaf_inc_view.php"), "abc").unwrap();
    let second_export = agent.call_ok("tool_export", json!({"output": "out/tools.zip"}));
    assert_eq!(
        second_export.data["index"]["files"]["units/leaf_inc_view.php"],
        "900150983cd24fb0d6963f7d28e17f72"
    );
    assert!(store.get_store_directory().join("out/tools.zip").is_file());
    agent.call_refused("tool_export", json!({"output": "../tools.zip"}), "ACCESS_DENIED");
    store.start_agent_as("clerk").call_refused("tool_export", json!({}), "ACCESS_DENIED");
}
