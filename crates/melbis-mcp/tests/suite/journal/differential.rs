//! Differential test: a generated statement has the same result in a `modify` step as on bare MySQL, and
//! its undo restores every byte.
//!
//! `MELBIS_TEST_STATEMENTS` sets the number of statements per test, and `MELBIS_TEST_SEED` the seed.

mod columns;
mod keys;
mod random;
mod statements;
mod stock;
mod table;
mod twin;

use super::*;
use random::Random;
use twin::Twin;

/// The row count of a table whose writes are applied in several chunks.
const LARGE_ROW_COUNT: usize = 2300;

/// A statement and its initial state.
struct Case {
    /// The tables that `setup` creates.
    tables: Vec<&'static str>,
    setup: Vec<String>,
    statement: String,
}

/// Runs the cases that `generate_case` returns for each index, and reports all mismatches together.
fn compare_cases(mut twin: Twin, default_count: usize, generate_case: impl Fn(usize, &mut Random) -> Case) {
    let (seed, case_count) =
        (get_test_size("MELBIS_TEST_SEED", 0), get_test_size("MELBIS_TEST_STATEMENTS", default_count));
    let mut mismatch_count = 0;
    for index in 0..case_count {
        let case = generate_case(index, &mut Random::new(seed, index));
        if let Err(mismatch) = twin.compare_case(&case) {
            mismatch_count += 1;
            eprintln!(
                "Case {index}: {mismatch}\n  statement: {}\n  setup: {}\n",
                case.statement,
                case.setup.join(";\n    ")
            );
        }
    }
    assert_eq!(mismatch_count, 0, "mismatches in {case_count} cases with MELBIS_TEST_SEED={seed}");
    let modifying_count = twin.modifying_case_count();
    assert!(
        2 * modifying_count > case_count,
        "only {modifying_count} of {case_count} statements modified a row"
    );
}

#[test]
#[ignore = "needs a hosted store"]
fn statements_on_unusual_tables_match_mysql() {
    let store = Store::new_hosted();
    compare_cases(Twin::new(&store), 2 * statements::TEMPLATES.len(), |index, random| {
        statements::generate_case(index, 12, random)
    });
}

#[test]
#[ignore = "needs a hosted store"]
fn statements_on_large_unusual_tables_match_mysql() {
    let store = Store::new_hosted();
    // The stride is a prime, so a short run samples all kinds of statement, and a long one covers each template.
    compare_cases(Twin::new(&store), 20, |index, random| {
        statements::generate_case(7 * index, LARGE_ROW_COUNT, random)
    });
}

#[test]
#[ignore = "needs a hosted store"]
fn statements_on_stock_tables_match_mysql() {
    let store = Store::new_hosted();
    let mut twin = Twin::new(&store);
    stock::save_seed_tables(&store, &mut twin);
    compare_cases(twin, stock::TEMPLATES.len(), stock::generate_case);
}
