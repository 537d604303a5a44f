//! The store's database, on MySQL or SQLite: statements and exact values, table descriptions, id
//! generators, locks, trees, dumps, and the engine's internal tables. [`DbReader`] reads, and [`Db`] also writes.
//!
//! It does not depend on users, permissions, commands or the site's files. SQL is written once, in the
//! subset of MySQL's dialect that SQLite supports, with `{DBNICK}_table` for tables and `?` for values.

mod backend;
mod column_defaults;
mod connect;
mod db;
mod dump;
mod exact;
mod exact_insert;
mod generator;
mod internal_tables;
mod key_range;
mod keyless;
mod mysql;
mod oper_block;
mod preemptible_read;
mod preemption;
mod reader;
mod row;
mod schema_objects;
mod session;
mod spool;
mod sqlite;
mod staging;
mod staging_spec;
mod table;
mod table_copy;
#[cfg(test)]
mod tests;
pub mod tree;

pub use backend::StatementResult;
pub use db::{Db, estimate_byte_size};
pub use dump::dump_store;
pub use exact::is_same_value;
pub use key_range::{ChunkSizer, KeyRange, KeyRanges};
pub use melbis_sql::{
    Column, ColumnKind, Dialect, RowWrite, STAGING_TABLE, Table, format_placeholders, quote_identifier,
    quote_identifiers,
};
pub use melbis_wire::Cell;
pub use mysql::MysqlSettings;
pub use oper_block::OperBlock;
pub use preemptible_read::{ReadAttempt, build_preempted_error};
pub use preemption::Preemptible;
pub use reader::DbReader;
pub use row::{FromCell, FromRow};
pub use schema_objects::{ObjectKind, SchemaEdit, SchemaObject};
pub use spool::Spool;
pub use staging::StagingTable;
pub use staging_spec::{CopyIndexes, CopySpec, StagingSpec, TableLock};
pub use table_copy::{RowCondition, RowIdentity, TableCopy};

type Result<T> = std::result::Result<T, melbis_wire::Refusal>;

/// The parameters of a statement: `cells![id, name]`.
#[macro_export]
macro_rules! cells {
    ($($value:expr),* $(,)?) => { &[$($crate::Cell::from($value)),*] };
}
