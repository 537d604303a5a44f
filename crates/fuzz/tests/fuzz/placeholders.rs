//! The SQL tokenizer, placeholders and access check, with SQLite as the test oracle.

use std::time::Duration;

use melbis_sql::{AccessRules, Dialect, Purpose, Statement, Token, TokenKind, render_sql, tokenize_sql};
use melbis_store_db::{Cell, Db, cells};
use melbis_wire::{Code, Refusal, TablePrefix};
use tempfile::TempDir;

const SECRET_KEY: &str = "the key that no statement may read";

struct Store {
    db: Db,
    rules: AccessRules,
    _directory: TempDir,
}

thread_local!(static STORE: Store = Store::new());

pub fn check_input(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    check_round_trip(text);
    STORE.with(|store| {
        store.check_literals_and_comments(text);
        store.check_access(text);
    });
}

/// Rendering the tokens for MySQL and tokenizing the result gives the same tokens.
fn check_round_trip(sql: &str) {
    let Ok(mut tokens) = tokenize_sql(sql, "ms") else { return };
    // The tokenizer rejects `?`, so each placeholder is rendered as a string literal of its name.
    for placeholder in tokens.iter_mut().filter(|token| token.kind == TokenKind::Placeholder) {
        placeholder.kind = TokenKind::Literal;
    }
    let reparsed = tokenize_sql(&render_sql(&tokens, Dialect::Mysql), "ms").unwrap();
    let kind_and_text = |token: Token| (token.kind, token.text);
    assert!(reparsed.into_iter().map(kind_and_text).eq(tokens.into_iter().map(kind_and_text)));
}

impl Store {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let db = Db::open_sqlite(&directory.path().join("store.sqlite"), TablePrefix::DEFAULT).unwrap();
        db.execute_sql("CREATE TABLE ms_user (id INT, login TEXT, pass_key TEXT)", &[]).unwrap();
        db.execute_sql("CREATE VIEW everyone AS SELECT * FROM ms_user", &[]).unwrap();
        db.execute_sql("INSERT INTO ms_user VALUES (1, 'admin', ?)", cells![SECRET_KEY]).unwrap();
        Self { rules: db.load_access_rules().unwrap(), db, _directory: directory }
    }

    /// `text` is preserved inside a string literal and ignored inside a comment.
    fn check_literals_and_comments(&self, text: &str) {
        let literal = text.replace('\\', r"\\").replace('"', r#"\""#);
        let (block, line) = (text.replace('*', ""), text.replace('\n', ""));
        let sql = format!("SELECT \"{literal}\" /* {block} */, :ONLY -- {line}\n");
        let statement = Statement::new(&*self.db, &self.rules, &sql, Purpose::Read).unwrap();
        assert!(statement.iter_placeholders().map(|(name, _)| name).eq(["ONLY"]));
        // An SQLite string literal cannot contain NUL.
        if !text.contains('\0') {
            assert_eq!(self.fetch_first_row(&statement), Ok(cells![text, 1].to_vec()));
        }
    }

    /// SQLite agrees on the placeholder count, and the first row never contains `SECRET_KEY`.
    fn check_access(&self, sql: &str) {
        for purpose in [Purpose::Write, Purpose::Read] {
            let Ok(statement) = Statement::new(&*self.db, &self.rules, sql, purpose) else { continue };
            match self.fetch_first_row(&statement) {
                Ok(row) => assert!(!row.contains(&SECRET_KEY.into())),
                Err(refusal) => assert!(!refusal.message.contains("parameters passed"), "{refusal}"),
            }
        }
    }

    fn fetch_first_row(&self, statement: &Statement) -> Result<Vec<Cell>, Refusal> {
        let values = vec![Cell::Int(1); statement.iter_placeholders().count()];
        let mut first = None;
        let stop_at_first = |_: &[String], row: &[Cell]| {
            first = Some(row.to_vec());
            Err(Refusal::new(Code::Cancelled, "one row is enough."))
        };
        let run_query = || self.db.stream_untrusted(&statement.sql, &values, stop_at_first);
        let result = self.db.with_read_only(Duration::from_secs(2), run_query);
        first.map_or_else(|| result.map(|_| Vec::new()), Ok)
    }
}
