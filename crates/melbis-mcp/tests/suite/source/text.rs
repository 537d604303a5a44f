//! Encodings, line endings and pagination of large files.

use super::*;

const NOTES: &str = "templates/default/statics/notes.css";

#[test]
fn save_and_edit_preserve_bom_line_endings_and_encoding() {
    let mut shop = TestShop::new();
    let encode_utf8 = |text: &str| text.as_bytes().to_vec();
    for (before, after, encoding) in [
        (encode_utf8("\u{feff}Чай\r\nb\r\nc"), encode_utf8("\u{feff}Чай\r\nЯ\r\nx\r\nc"), Value::Null),
        (encode_utf8("Чай \nb\r\nc\r\n"), encode_utf8("Чай \nЯ\r\nx\r\nc\r\n"), Value::Null),
        (b"\xD7\xE0\xE9\x98\nb\n".to_vec(), b"\xD7\xE0\xE9\x98\n\xDF\nx\n".to_vec(), json!("windows-1251")),
        (
            [&encode_utf8("Чай")[..], b"\xA9\nb\n"].concat(),
            [&encode_utf8("Чай")[..], b"\xA9\n", &encode_utf8("Я\nx\n")].concat(),
            Value::Null,
        ),
    ] {
        shop.write_site_file(NOTES, &before);
        let loaded = shop.call_ok("static_load", json!({"path": NOTES}));
        assert!(loaded.text.contains("Чай") && loaded.data["encoding"] == encoding, "{loaded:?}");
        let new_content = loaded.text.replace(['\r', '\u{feff}'], "").replace("b\n", "Я\nx\n");
        for (tool, arguments) in [
            ("static_save", json!({"path": NOTES, "content": new_content})),
            ("source_edit", build_edit(NOTES, "b\n", "Я\nx\n")),
        ] {
            shop.call_write(tool, arguments);
            assert_eq!(shop.read_bytes(NOTES), after, "{tool}");
            shop.undo_all_writes();
        }
    }
}

#[test]
fn unencodable_text_and_utf16_files_are_rejected() {
    let mut shop = TestShop::new();
    shop.write_site_file(NOTES, b"\xD7\xE0\xE9");
    assert!(
        shop.call_refused("source_edit", build_edit(NOTES, "Чай", "茶"), "BAD_ARGUMENT")
            .contains("windows-1251")
    );
    shop.write_site_file(NOTES, b"\xFF\xFEa\0");
    assert!(shop.call_refused("static_load", json!({"path": NOTES}), "BAD_ARGUMENT").contains("UTF-16"));
}

#[cfg(unix)]
#[test]
fn save_preserves_the_file_mode_and_undo_restores_it() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    let mut shop = TestShop::new();
    let file = shop.store.get_site_root().join(PRINT_CSS);
    fs::set_permissions(&file, fs::Permissions::from_mode(0o750)).unwrap();
    let read_mode_and_owner = || file.metadata().map(|file| (file.mode(), file.uid(), file.gid())).unwrap();
    let before = read_mode_and_owner();
    shop.call_write("static_save", json!({"path": PRINT_CSS, "content": "a{}"}));
    assert_eq!(read_mode_and_owner(), before);
    shop.call_write("static_remove", json!({"path": PRINT_CSS}));
    shop.undo_all_writes();
    assert_eq!(read_mode_and_owner(), before);
}

#[test]
fn lines_are_loaded_by_number() {
    let mut shop = TestShop::new();
    shop.write_site_file(NOTES, "a\nb\r\nc\nd");
    let middle = shop.call_ok("static_load", json!({"path": NOTES, "line": 2, "lines": 2}));
    assert_eq!(middle.text, "b\r\nc\n");
    assert_eq!(
        middle.data["page"],
        json!({"line": 2, "last_line": 3, "total_lines": 4, "next": {"line": 4}})
    );
    assert_eq!(
        shop.call_ok("static_load", json!({"path": NOTES, "line": 0, "lines": 0})).text,
        "a\nb\r\nc\nd"
    );
    assert!(
        shop.call_refused("static_load", json!({"path": NOTES, "line": 5}), "BAD_ARGUMENT")
            .contains("4 lines")
    );
}

#[test]
fn concatenated_pages_equal_the_file() {
    let mut shop = TestShop::new();
    let content = format!("{}{}\r\nend", "строка\r\n".repeat(5000), "я😀a".repeat(12_000));
    shop.write_site_file(NOTES, &content);
    let (mut joined, mut next) = (String::new(), json!({}));
    while !next.is_null() {
        let mut page = shop
            .call_ok("static_load", json!({"path": NOTES, "line": next["line"], "column": next["column"]}));
        joined.push_str(&page.text);
        next = page.data["page"]["next"].take();
    }
    assert!(joined == content);
}

#[test]
fn saving_only_the_first_page_is_rejected() {
    let mut shop = TestShop::new();
    shop.write_site_file(NOTES, (0..6000).map(|number| format!("rule {number}\n")).collect::<String>());
    let page = shop.call_ok("static_load", json!({"path": NOTES})).text.replace("rule 7\n", "");
    assert!(
        shop.call_refused("static_save", json!({"path": NOTES, "content": page}), "BAD_ARGUMENT")
            .contains("first page")
    );
    shop.call_ok("static_save", json!({"path": NOTES, "content": "all new"}));
}

#[test]
fn results_are_bounded_for_a_2_mb_line() {
    let mut shop = TestShop::new();
    shop.write_site_file(NOTES, format!("{0}needle{0}", "a{b:c}".repeat(175_000)));
    let get_text_size = |result: &ToolResult| {
        result.blocks.iter().map(|block| block["text"].as_str().unwrap().len()).sum::<usize>()
    };
    let loaded = shop.call_ok("static_load", json!({"path": NOTES}));
    assert!(
        get_text_size(&loaded) < 32_000 && loaded.data["page"]["next"]["column"] == loaded.text.len() + 1
    );
    let found = shop.call_ok("search", json!({"keyword": "needle"}));
    assert!(
        get_text_size(&found) < 500
            && found.data["files"][0]["lines"][0].as_str().unwrap().contains("}needle")
    );
    let edited = shop.call_ok("source_edit", build_edit(NOTES, "needle", "thread"));
    assert!(get_text_size(&edited) < 800 && edited.text.contains("}thread"), "{}", edited.text);
    assert!(shop.call_refused("source_edit", build_edit(NOTES, "a{b:c}", ""), "BAD_ARGUMENT").len() < 800);
    assert!(shop.call_refused("source_edit", build_edit(NOTES, "a{b:d}", ""), "NOT_FOUND").len() < 800);
}
