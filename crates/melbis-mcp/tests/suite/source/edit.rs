use super::*;

#[test]
fn edits_apply_in_order_across_files_and_return_a_diff() {
    let mut shop = TestShop::new();
    shop.write_site_file("units/acme_cart.php", "<?php\n$a = 1;\n$b = 1;\n$c = 3;\n");
    let edits = json!([
        {"path": "units/acme_cart.php", "old": "= 1", "new": "= '$1\\0'", "all": true},
        {"path": HOME_TEMPLATE, "old": "Fresh leaves", "new": "Свежий чай"},
        {"path": "./../units/acme_cart.php", "old": "$b = '$1\\0';\n", "new": ""},
    ]);
    let build_number = shop.read_build_number();
    let data = shop.call_write("source_edit", json!({"edits": edits, "build": true}));
    assert_eq!(data, json!({"paths": ["./../units/acme_cart.php", format_result_path(HOME_TEMPLATE)]}));
    assert_eq!(shop.read_text("units/acme_cart.php"), "<?php\n$a = '$1\\0';\n$c = 3;\n");
    assert_eq!(shop.read_build_number(), build_number + 1);
    let diff = &shop.writes[0].0.text;
    let expected_prefix = "--- units/acme_cart.php\n@@ -1,4 +1,3 @@\n <?php\n-$a = 1;\n-$b = 1;\n+$a = '$1\\0';\n $c = 3;\n--- ";
    assert!(diff.starts_with(expected_prefix) && diff.contains("Свежий чай"), "{diff}");
    shop.undo_all_writes();
}

#[test]
fn invalid_edit_aborts_the_batch() {
    let mut shop = TestShop::new();
    shop.write_site_file("a.json", "{\"a\": 1,\n\"b\": 1}");
    for (path, old, new, code, expected_text) in [
        (HOME, "const MAX_BESTSELLERS=8;", "", "NOT_FOUND", ": const MAX_BESTSELLERS = 8;"),
        ("a.json", ": 1", ": 2", "BAD_ARGUMENT", "2 times"),
        ("a.json", ": 1", ": 2", "BAD_ARGUMENT", "\n1: {\"a\": 1,\n2: \"b\": 1}"),
        ("a.json", "1}", "1", "SYNTAX_ERROR", "a.json, line 2"),
        (HOME, "BESTSELLERS = 8;", "BESTSELLERS = ;", "SYNTAX_ERROR", "column"),
        (HOME, "", "x", "BAD_ARGUMENT", "edit 2"),
        ("units/absent.php", "a", "b", "NOT_FOUND", "absent.php"),
        ("units/leaf_page_home.json", "a", "b", "BAD_ARGUMENT", "manifest"),
        ("templates/default/images/favicon.png", "PNG", "b", "BAD_ARGUMENT", "binary"),
    ] {
        let valid_edit = json!({"path": HOME_TEMPLATE, "old": "Fresh leaves", "new": "Old leaves"});
        let text = shop.call_refused(
            "source_edit",
            json!({"edits": [valid_edit, {"path": path, "old": old, "new": new}]}),
            code,
        );
        assert!(text.contains(expected_text), "{text}");
    }
    shop.call_refused("source_edit", json!({"edits": []}), "BAD_ARGUMENT");
    let single_edit = json!({"path": HOME, "old": "a", "new": "a"});
    shop.call_refused("source_edit", json!({"edits": vec![single_edit; 201]}), "TOO_LARGE");
    shop.write_site_file("big.txt", "a".repeat(100_000));
    let oversized_edit = json!({"path": "big.txt", "old": "a", "new": "b".repeat(100_000), "all": true});
    shop.call_refused("source_edit", json!({"edits": [oversized_edit]}), "TOO_LARGE");
}

/// Starts ten edits of one file on each of two servers, and returns how many were applied.
fn run_concurrent_edits(should_load_first: bool) -> usize {
    let shop = TestShop::new();
    let path = "units/acme_cart.php";
    let format_line = |number, state| format!("$v{number} = '{state}';\n");
    shop.write_site_file(
        path,
        format!("<?php\n{}", (0..20).map(|number| format_line(number, "old")).collect::<String>()),
    );
    let mut agents = [shop.store.start_agent(), shop.store.start_agent()];
    if should_load_first {
        agents.iter_mut().for_each(|agent| drop(agent.call_ok("engine_php_load", json!({"path": path}))));
    }
    let begin_edit = |number: usize| {
        agents[number % 2].start_call(
            "engine_source_edit",
            build_edit(path, &format_line(number, "old"), &format_line(number, "new")),
        )
    };
    let call_ids: Vec<u64> = (0..20).map(begin_edit).collect();
    let results: Vec<ToolResult> =
        call_ids.iter().enumerate().map(|(number, &id)| agents[number % 2].finish_call(id)).collect();

    let get_expected_state = |result: &ToolResult| {
        assert!(!result.is_error || result.text.starts_with("CONFLICT: "), "{}", result.text);
        if result.is_error { "old" } else { "new" }
    };
    let expected: String = results
        .iter()
        .enumerate()
        .map(|(number, result)| format_line(number, get_expected_state(result)))
        .collect();
    assert_eq!(shop.read_text(path), format!("<?php\n{expected}"));
    results.iter().filter(|result| !result.is_error).count()
}

#[test]
fn twenty_parallel_edits_from_two_servers_all_apply() {
    assert_eq!(run_concurrent_edits(false), 20);
}

#[test]
fn second_of_two_servers_that_loaded_the_file_gets_a_conflict() {
    assert_eq!(run_concurrent_edits(true), 10);
}
