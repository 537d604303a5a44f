//! Runs a caller's SQL on SQLite and on MySQL, and compares the results.
//!
//! Each line of a case file is a statement, or else select items that are evaluated for each row of `item`.

use std::cell::RefCell;
use std::fmt::Write;

use melbis_sql::sqlite::{iter_allowed_functions, iter_allowed_operators};
use melbis_sql::{AccessRules, Dialect, Purpose, Statement, TokenKind, tokenize_sql};
use melbis_wire::Code;

use super::{Connect, run_on_both_backends};
use crate::sqlite::emulation::collation::WEIGHT_TABLE;
use crate::{Cell, Db, Result, cells};

const FIXTURE: &str = include_str!("differential/fixture.sql");
const EQUAL_CASES: &str = include_str!("differential/equal.sql");
const FAILING_CASES: &str = include_str!("differential/failing.sql");
const REFUSED_CASES: &str = include_str!("differential/refused.sql");
const WRITE_VERBS: [&str; 4] = ["INSERT ", "UPDATE ", "DELETE ", "CREATE "];

/// Each row's cells, with their column names.
type Rows = Vec<Vec<(String, Cell)>>;

fn iter_cases(file: &str) -> impl Iterator<Item = &str> {
    file.lines().filter(|line| !line.is_empty() && !line.starts_with("-- "))
}

fn get_param(name: &str) -> Cell {
    match name {
        "INTEGER" => 2.into(),
        "DOUBLE" => 4.5.into(),
        "NUMERIC_TEXT" => "4.50".into(),
        "TEXT" => "ЧАЙ".into(),
        "DATE" => "2027-03-08".into(),
        _ => Cell::Null,
    }
}

fn run_case(db: &Db, case: &str) -> Result<Rows> {
    let is_write = WRITE_VERBS.iter().any(|verb| case.starts_with(verb));
    let is_statement = is_write || ["SELECT ", "WITH ", "(SELECT "].iter().any(|verb| case.starts_with(verb));
    let sql = if is_statement { case.to_owned() } else { format!("SELECT {case} FROM item ORDER BY id") };
    let purpose = if is_write { Purpose::Write } else { Purpose::Read };
    let mut statement = Statement::new(&**db, &AccessRules::default(), &sql, purpose)?;
    let params = Vec::from_iter(statement.iter_placeholders().map(|(name, _)| get_param(name)));
    statement.bind_param_types(&**db, &params)?;
    let mut rows = Rows::new();
    if is_write {
        db.with_tables_locked(&[], || db.with_strict_mode(|| db.execute_statement(&statement, &params)))?;
    } else {
        db.stream_rows(&statement.sql, &params, |names, row| {
            rows.push(names.iter().cloned().zip(row.iter().cloned()).collect());
            Ok(())
        })?;
    }
    Ok(rows)
}

fn create_fixture(connect: Connect) -> Db {
    let db = connect();
    for case in iter_cases(FIXTURE) {
        run_case(&db, case).expect(case);
    }
    db
}

/// Fails with every case for which `find_fault`, given the results of SQLite and MySQL, returns a message.
fn assert_cases_pass(file: &str, find_fault: fn(&Result<Rows>, &Result<Rows>) -> Option<String>) {
    let results = RefCell::new(Vec::new());
    run_on_both_backends(|connect| {
        let db = create_fixture(connect);
        results.borrow_mut().push(Vec::from_iter(iter_cases(file).map(|case| run_case(&db, case))));
    });
    let [sqlite, mysql] = <[_; 2]>::try_from(results.into_inner()).unwrap();
    let faults = iter_cases(file).zip(sqlite.iter().zip(&mysql)).filter_map(|(case, (sqlite, mysql))| {
        find_fault(sqlite, mysql).map(|fault| format!("{case:.150}\n    {fault}\n"))
    });
    let report = String::from_iter(faults);
    assert!(report.is_empty(), "\n{report}");
}

fn format_outcomes(sqlite: &Result<Rows>, mysql: &Result<Rows>) -> String {
    let [sqlite, mysql] =
        [sqlite, mysql].map(|result| result.as_ref().map(Vec::len).map_err(|refusal| &refusal.message));
    format!("row count on SQLite: {sqlite:?}; on MySQL: {mysql:?}")
}

#[test]
fn allowed_sql_gives_the_result_of_mysql() {
    assert_cases_pass(EQUAL_CASES, |sqlite, mysql| match (sqlite, mysql) {
        (Ok(actual), Ok(expected)) if actual == expected => None,
        (Ok(actual), Ok(expected)) if actual.len() == expected.len() => {
            let cells = actual.iter().flatten().zip(expected.iter().flatten());
            let differences = Vec::from_iter(cells.filter(|(actual, expected)| actual != expected).take(6));
            Some(format!("(SQLite, MySQL): {differences:?}"))
        }
        _ => Some(format_outcomes(sqlite, mysql)),
    });
}

#[test]
fn sql_that_fails_on_mysql_fails_on_sqlite() {
    assert_cases_pass(FAILING_CASES, |sqlite, mysql| {
        (sqlite.is_ok() || mysql.is_ok()).then(|| format_outcomes(sqlite, mysql))
    });
}

#[test]
fn unsupported_sql_is_refused_and_runs_on_mysql() {
    assert_cases_pass(REFUSED_CASES, |sqlite, mysql| {
        let is_explained = sqlite.as_ref().is_err_and(|refusal| {
            refusal.code == Code::SqlError && refusal.message.contains("real store runs")
        });
        (!is_explained || mysql.is_err()).then(|| format_outcomes(sqlite, mysql))
    });
}

#[test]
fn refusal_names_the_function() {
    run_on_both_backends(|connect| {
        let db = connect();
        let message = run_case(&db, "SELECT soundex('tea')").err().map(|refusal| refusal.message);
        let is_named = message.is_some_and(|message| message.contains("the function SOUNDEX"));
        assert_eq!(is_named, db.dialect() == Dialect::Sqlite);
    });
}

#[test]
fn every_allowed_function_and_operator_has_a_case() {
    let tokens = tokenize_sql(&Vec::from_iter(iter_cases(EQUAL_CASES)).join("\n"), "").unwrap();
    let mut code = String::new();
    for token in tokens {
        code.extend(token.has_leading_space.then_some(' '));
        code += if token.kind == TokenKind::Literal { "''" } else { &token.text };
    }
    let has_call = |name: &&str| [' ', '('].iter().any(|before| code.contains(&format!("{before}{name}(")));
    let functions = iter_allowed_functions().filter(|name| !has_call(name));
    let operators = iter_allowed_operators().filter(|operator| !code.contains(&format!(" {operator} ")));
    // `VALUES()` only names a column of an upsert, which SQLite runs only as a staged write.
    assert_eq!(Vec::from_iter(functions.chain(operators)), ["VALUES"]);
}

#[test]
fn weight_table_is_that_of_mysql() {
    run_on_both_backends(|connect| {
        let db = connect();
        for line in WEIGHT_TABLE.lines().filter(|_| db.dialect() == Dialect::Mysql) {
            let start = u32::from_str_radix(&line[..4], 16).unwrap();
            let mut expected = line[..4].to_owned();
            for character in (start..start + 16).filter_map(char::from_u32) {
                let sql = "SELECT HEX(WEIGHT_STRING(? COLLATE utf8mb4_0900_ai_ci))";
                let weights: String = db.query_first(sql, cells![character.to_string()]).unwrap().unwrap();
                write!(expected, " {}", if weights.is_empty() { "-" } else { &weights }).unwrap();
            }
            assert_eq!(line, expected);
        }
    });
}
