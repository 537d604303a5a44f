//! Any sequence of writes, undone in reverse order, restores the file tree.

use std::cell::RefCell;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};

use super::*;

const ACTIONS: [(&str, &[&str]); 7] = [
    ("php", &["add", "save", "edit", "rename", "remove"]),
    ("html", &["add", "save", "edit", "rename", "remove"]),
    ("static", &["add", "add", "save", "save", "edit", "rename", "rename", "remove"]),
    ("image", &["add", "rename", "remove"]),
    ("static_dir", &["add", "rename", "remove"]),
    ("image_dir", &["add", "rename", "remove"]),
    ("template", &["add", "rename", "remove"]),
];

/// Returns few paths for `family`, so that steps often operate on the same files.
fn list_candidate_paths(family: &str) -> Vec<String> {
    let in_each_group = |names: &[&str]| {
        let paths = ["default", "night"]
            .map(|group| names.iter().map(move |name| format!("templates/{group}/{name}")));
        paths.into_iter().flatten().collect()
    };
    let to_strings = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
    match family {
        "php" => to_strings(&[
            "units/leaf_store_card.php",
            "units/acme_a.php",
            "units/leaf_inc_view.php",
            "units/acme_inc_b.php",
            "agent.php",
            "a.php",
        ]),
        "html" => in_each_group(&[
            "units/leaf_store_card/main.htm",
            "units/leaf_store_card/a.htm",
            "units/acme_a/main.htm",
        ]),
        "static" => in_each_group(&[
            "statics/site/base.css",
            "statics/site/a.css",
            "statics/base.css",
            "statics/a/base.css",
            "statics/bundle.site.css",
            "units/leaf_store_card/card.css",
        ]),
        "image" => in_each_group(&["images/favicon.png", "images/a.png", "images/goods/favicon.png"]),
        "static_dir" => in_each_group(&["statics/site", "statics/a", "statics/a/site"]),
        "image_dir" => in_each_group(&["images/goods", "images/a"]),
        _ => to_strings(&["night", "day"]),
    }
}

/// Maps five random indices to a tool call. Prefers paths on which the action can succeed.
fn generate_call(shop: &TestShop, [family, action, path, new_path, variant]: [Index; 5]) -> (String, Value) {
    let (family, actions) = *family.get(&ACTIONS);
    let action = *action.get(actions);
    let select_path = |index: Index, should_exist: bool| {
        let all_paths = list_candidate_paths(family);
        let exists = |path: &str| shop.path_exists(path) || shop.path_exists(&format!("templates/{path}"));
        let matching: Vec<_> =
            all_paths.iter().filter(|path| exists(path) == should_exist).cloned().collect();
        index.get(if matching.is_empty() { &all_paths } else { &matching }).clone()
    };
    let (path, variant) = (select_path(path, action != "add"), variant.index(6));
    let (key, new_key) =
        if family == "template" { ("template", "new_template") } else { ("path", "new_path") };
    let mut arguments = json!({key: path});
    match (family, action) {
        (_, "edit") => {
            return (
                "source_edit".into(),
                json!({"edits": [{"path": path, "old": "\n", "new": " \n", "all": true}]}),
            );
        }
        (_, "rename") => arguments[new_key] = select_path(new_path, false).into(),
        ("php" | "html" | "static" | "image", "add" | "save") => {
            arguments["content"] = format!("<?php\n// я {variant}\n").into()
        }
        _ => {}
    }
    match (family, action) {
        ("php", "save") => arguments["manifest"] = json!({"cache_time": variant}),
        ("static", "add" | "save") if variant < 4 => {
            arguments["bundle"] =
                json!({"parameters": (["", "site.css", "new.css: 5", "site.css: 40, new.css"][variant])});
        }
        _ => {}
    }
    (format!("{family}_{action}"), arguments)
}

#[test]
fn any_sequence_undone_in_reverse_restores_every_byte() {
    let case_count = get_test_size("MELBIS_TEST_SEQUENCES", 6);
    let config = ProptestConfig {
        cases: case_count,
        rng_seed: RngSeed::Fixed(4),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..Default::default()
    };
    let (shop, applied_count) = (RefCell::new(TestShop::new()), RefCell::new(0));
    let run_sequence = |steps: Vec<[Index; 5]>| {
        let shop = &mut *shop.borrow_mut();
        for step in steps {
            let ((tool, arguments), before) = (generate_call(shop, step), shop.store.snapshot_site());
            let result = shop.agent.call_tool(&format!("engine_{tool}"), arguments.clone());
            assert!(
                !result.text.starts_with("ERROR") && !result.text.starts_with("STORE_BROKEN"),
                "{tool} {arguments}: {}",
                result.text
            );
            if result.data["change"].is_null() {
                shop.assert_tree(&before, &format!("{tool} {arguments}: {}", result.text));
            } else {
                shop.writes.push((result, before));
            }
        }
        *applied_count.borrow_mut() += shop.writes.len();
        shop.undo_all_writes();
        Ok(())
    };
    TestRunner::new(config).run(&prop::collection::vec(any::<[Index; 5]>(), 30), run_sequence).unwrap();
    assert!(applied_count.into_inner() > case_count as usize * 10, "most steps were refused");
}
