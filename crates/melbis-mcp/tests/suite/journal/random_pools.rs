//! Property test of dry run, rollback, undo and redo, with random pools over edge-case values.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;

const COLUMNS: &str = "note VARCHAR(40) NULL, body BLOB NULL, ratio FLOAT NULL, weight DOUBLE NULL, \
                       price DECIMAL(12,3) NULL, made DATETIME NULL, how BIGINT NULL";
const TEXTS: &[&str] = &["Ёлка", "елка", "ЁЛКА", "елка ", "", " ", "it's \\ \"so\"", "ёж\n🦔", "0"];
const LANGUAGES: &[&str] = &["ru", "en", "укр"];

/// Generates a column name and a value for that column.
fn generate_column_value() -> impl Strategy<Value = (&'static str, Value)> {
    let bytes = select(vec!["", "AA==", "AP8nXA==", "0IHQu9C60LA=", "/////w=="]);
    let value = prop_oneof![
        select(TEXTS).prop_map(|text| ("note", json!(text))),
        bytes.prop_map(|bytes| ("body", json!({"base64": bytes}))),
        (-1e30_f32..1e30).prop_map(|number| ("ratio", json!(format!("{number:e}")))),
        prop::num::f64::NORMAL.prop_map(|number| ("weight", json!(format!("{number:e}")))),
        (-99_999..99_999, 0..1000)
            .prop_map(|(integer, fraction)| ("price", json!(format!("{integer}.{fraction:03}")))),
        (1..=28).prop_map(|day| ("made", json!(format!("2027-02-{day:02} 23:59:59")))),
        any::<i64>().prop_map(|number| ("how", json!((number / 2).to_string()))),
    ];
    (value, 0..6).prop_map(|((column, value), null_selector)| {
        (column, if null_selector == 0 { Value::Null } else { value })
    })
}

fn generate_step() -> impl Strategy<Value = Value> {
    let statements = select(vec![
        "UPDATE ms_single SET $COLUMN = :VALUE WHERE id % 3 = :N % 3",
        "UPDATE ms_pair SET $COLUMN = :VALUE WHERE lang = :LANG OR item = :N",
        "UPDATE ms_single SET price = price * 1.07, ratio = ratio / 3, weight = weight / 7, how = how - 1",
        "UPDATE ms_pair SET note = UPPER(note) ORDER BY item, lang LIMIT 4",
        "UPDATE ms_pair p JOIN ms_single s ON s.id = p.item SET p.note = s.note, p.body = s.body, p.ratio = s.ratio",
        "UPDATE ms_single SET how = (SELECT COUNT(*) FROM ms_pair WHERE item = ms_single.id) WHERE id > :N",
        "INSERT INTO ms_single ($COLUMN) VALUES (:VALUE), (NULL)",
        "INSERT INTO ms_pair (item, lang, $COLUMN) SELECT id, :LANG, :VALUE FROM ms_single \
         WHERE id NOT IN (SELECT item FROM ms_pair WHERE lang = :LANG)",
        "DELETE FROM ms_single WHERE id % 4 = :N % 4",
        "DELETE FROM ms_pair WHERE lang = :LANG AND item >= :N",
        "DELETE p FROM ms_pair p LEFT JOIN ms_single s ON s.id = p.item WHERE s.id IS NULL OR s.$COLUMN IS NULL",
    ]);
    (statements, generate_column_value(), 0..10, select(LANGUAGES)).prop_map(
        |(sql, (column, value), number, lang)| {
            let mut params = json!({"VALUE": value, "N": number, "LANG": lang});
            params.as_object_mut().unwrap().retain(|name, _| sql.contains(&format!(":{name}")));
            json!({"do": "modify", "sql": sql.replace("$COLUMN", column), "params": params})
        },
    )
}

fn create_store_with_edge_case_rows() -> Store {
    let store = Store::new();
    create_table(&store, "single", &format!("id INT NOT NULL AUTO_INCREMENT, {COLUMNS}, PRIMARY KEY (id)"));
    create_table(
        &store,
        "pair",
        &format!("item INT NOT NULL, lang CHAR(3) NOT NULL, {COLUMNS}, PRIMARY KEY (item, lang)"),
    );
    let build_cells = |id: usize| -> Vec<Cell> {
        let datetime = [Some("0000-00-00 00:00:00"), Some("2027-00-00 00:00:00"), None][id % 3];
        let body = (id != 4).then(|| (0..=255).cycle().step_by(id + 1).take(id * 50).collect::<Vec<u8>>());
        let ratio = f64::from([16_777_216.0, 1.000_000_1, f32::MAX, 1e-40][id % 4]);
        let price = format!("-{id}.00{id}");
        vec![
            TEXTS[id].into(),
            body.into(),
            ratio.into(),
            (0.1 * id as f64).into(),
            price.into(),
            datetime.into(),
            id.into(),
        ]
    };
    let columns = ["note", "body", "ratio", "weight", "price", "made", "how"];
    let db = store.open_db();
    let insert_fixture_rows = || {
        let singles = (0..TEXTS.len()).map(|id| [vec![id.into()], build_cells(id)].concat());
        db.insert_rows("single", &[&["id"], &columns[..]].concat(), singles)?;
        let pairs = (0..TEXTS.len())
            .map(|id| [vec![(id / 2).into(), LANGUAGES[id % 3].into()], build_cells(id)].concat());
        db.insert_rows("pair", &[&["item", "lang"], &columns[..]].concat(), pairs)
    };
    // MySQL accepts zero dates and a zero id, which old stores contain, only in the SQL mode that this sets.
    db.with_tables_locked(&[], insert_fixture_rows).unwrap();
    store
}

#[test]
fn random_pools_are_rolled_back_and_undone_exactly() {
    let store = create_store_with_edge_case_rows();
    let dump_tables = || {
        ["single ORDER BY id", "pair ORDER BY item, lang"]
            .map(|from_clause| query_rows(&store, &format!("SELECT * FROM ms_{from_clause}")))
    };
    let (before, mut agent) = (dump_tables(), store.start_agent());
    let (pool_strategy, mut runner) =
        (prop::collection::vec(generate_step(), 1..7), TestRunner::deterministic());
    let (pool_count, mut modifying_pool_count) = (get_test_size("MELBIS_TEST_POOLS", 25), 0);
    for _ in 0..pool_count {
        let steps = pool_strategy.new_tree(&mut runner).unwrap().current();
        let pool = json!(steps);
        agent.call_ok("engine_db_execute", json!({"pool": pool, "dry_run": true}));
        assert_eq!(dump_tables(), before, "dry run of {pool}");
        let failing_steps = [steps, vec![build_step("UPDATE ms_single SET nothing = 1")]].concat();
        assert!(
            expect_step_error(
                &agent.call_tool("engine_db_execute", json!({"pool": failing_steps})),
                "SQL_ERROR"
            )
            .contains("nothing")
        );
        assert_eq!(dump_tables(), before, "rollback of {pool}");

        let write_result = agent.call_ok("engine_db_execute", json!({"pool": pool}));
        let after = dump_tables();
        if after != before {
            modifying_pool_count += 1;
            let undo_result = agent.undo_change(&write_result);
            assert_eq!(dump_tables(), before, "undo of {pool}");
            let redo_result = agent.undo_change(&undo_result);
            assert_eq!(dump_tables(), after, "redo of {pool}");
            agent.undo_change(&redo_result);
        }
    }
    assert!(modifying_pool_count > pool_count / 2);
}
