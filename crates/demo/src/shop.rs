//! Leaf & Bean, the demo's shop: its site files and seed data, identical on SQLite and MySQL.

mod catalogue;
mod orders;
mod relations;
mod schema;
mod site;

use melbis_store_db::{Cell, Db, cells};
use melbis_wire::{PublicKey, Refusal};

pub(crate) use relations::{list_relations, list_soft_relations};
pub use site::{Database, write_site};

/// The prefix of the shop's tables.
pub const PREFIX: melbis_wire::TablePrefix = melbis_wire::TablePrefix::DEFAULT;
/// The owner, with every permission, and a clerk with access to memory, the repository and some AI tools.
pub const LOGINS: [&str; 2] = ["admin", "clerk"];

/// Creates and populates the shop's tables. A user who is not in `keys` has no password.
pub fn seed_database(db: &Db, keys: &[(&str, PublicKey)]) -> Result<(), Refusal> {
    db.with_transaction(|| {
        schema::parse_tables().try_for_each(|table| db.create_table(&table.to_create_statement()))?;
        execute_script(db, include_str!("shop/staff.sql"))?;
        execute_script(db, include_str!("shop/directories.sql"))?;
        let products = catalogue::build_products();
        catalogue::insert_products(db, &products)?;
        orders::insert_orders(db, &products)?;
        execute_script(db, include_str!("shop/derived.sql"))?;

        let last_ids =
            Vec::from_iter(schema::parse_tables().filter_map(|table| table.build_generator_query()));
        execute_script(db, &format!("INSERT INTO {{DBNICK}}_generator {}", last_ids.join(" UNION ALL ")))?;
        for (login, PublicKey(key)) in keys {
            db.execute_sql(
                "UPDATE {DBNICK}_user SET pass_key = ? WHERE login = ?",
                cells![key.as_str(), *login],
            )?;
        }
        Ok(())
    })
}

fn execute_script(db: &Db, script: &str) -> Result<(), Refusal> {
    script.split_terminator(";\n").try_for_each(|statement| db.execute_sql(statement, &[]).map(drop))
}

/// Rows to insert into one table.
struct RowBatch {
    table: &'static str,
    columns: &'static str,
    rows: Vec<Vec<Cell>>,
}

impl RowBatch {
    fn new(table: &'static str, columns: &'static str) -> Self {
        Self { table, columns, rows: Vec::new() }
    }

    fn push_row(&mut self, row: &[Cell]) {
        self.rows.push(row.to_vec());
    }

    fn insert_into(self, db: &Db) -> Result<(), Refusal> {
        db.insert_rows(self.table, &Vec::from_iter(self.columns.split(' ')), self.rows).map(drop)
    }
}

fn format_money(cents: usize) -> String {
    format!("{}.{:02}", cents / 100, cents % 100)
}
