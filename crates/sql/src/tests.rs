//! Tests against a fake catalog. None needs a database.

mod access;
mod fragments;
mod sqlite;
mod statements;
mod substitution;
mod tokens;

use std::sync::Arc;

use melbis_wire::{Code, Refusal};

use crate::{AccessRules, Catalog, Column, ColumnKind, Dialect, Purpose, Statement, Table};

const MYSQL: FakeCatalog = FakeCatalog(Dialect::Mysql);
const SQLITE: FakeCatalog = FakeCatalog(Dialect::Sqlite);

struct FakeCatalog(Dialect);

impl Catalog for FakeCatalog {
    fn dialect(&self) -> Dialect {
        self.0
    }

    fn prefix(&self) -> &str {
        "ms"
    }

    fn describe_table(&self, name: &str) -> Result<Option<Arc<Table>>, Refusal> {
        let (engine, column_names) = match name {
            "ms_item" => ("MyISAM", "id name price"),
            "ms_offer" => ("MyISAM", "id item cost"),
            "ms_user" => ("MyISAM", "id login pass_key"),
            "ms_client" => ("MyISAM", "id email pass"),
            "ms_cheap" => ("VIEW", "id"),
            _ => return Ok(None),
        };
        let build_column = |name: &str| Column {
            name: name.into(),
            sql_type: "int".into(),
            character_set: String::new(),
            key: String::new(),
            is_nullable: false,
            kind: ColumnKind::Regular,
        };
        Ok(Some(Arc::new(Table {
            name: name.into(),
            engine: engine.into(),
            columns: column_names.split(' ').map(build_column).collect(),
            unique_indexes: vec![vec!["id".into()]],
            has_triggers: false,
            has_cascading_keys: false,
        })))
    }
}

impl FakeCatalog {
    fn prepare_statement(&self, sql: &str, purpose: Purpose) -> Result<Statement, Code> {
        let mut rules = AccessRules::default();
        rules.add_password_table("ms_user".into());
        rules.add_password_table("ms_client".into());
        rules.add_definition("ms_cheap", "SELECT id FROM ms_item".into());
        rules.add_definition("all_users", "SELECT * FROM ms_user".into());
        rules.add_definition("nested_view", "SELECT 1 FROM all_users".into());
        rules.add_definition("unreadable_view", String::new());
        rules.add_other_database("other_shop");
        Statement::new(self, &rules, sql, purpose).map_err(|refusal| refusal.code)
    }

    fn render_statement(&self, sql: &str, purpose: Purpose) -> Result<String, Code> {
        self.prepare_statement(sql, purpose).map(|statement| statement.sql)
    }
}
