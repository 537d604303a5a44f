//! SQL as text: tokens, statement kinds, the access check, table substitution, literals, and translation
//! for SQLite. A statement is tokenized once, by [`tokenize_sql`], and every later stage uses those tokens.
//!
//! It performs no I/O, and knows nothing of a store's tables beyond what a [`Catalog`] reports.

mod access;
pub mod ddl;
mod fragment;
mod literal;
mod parser;
mod quote;
mod render;
mod schema;
pub mod sqlite;
mod statement;
#[cfg(test)]
mod tests;
mod tokens;
mod verbs;
mod write;

pub use access::{AccessRules, check_name, check_writable_column, is_internal_table};
pub use literal::LiteralStyle;
pub use quote::{format_placeholders, qualify_columns, quote_identifier, quote_identifiers};
pub use render::render_sql;
pub use schema::{
    Catalog, Column, ColumnKind, Dialect, Table, choose_index_name, parse_base_type, parse_integer_range,
};
pub use statement::{Purpose, Statement};
pub use tokens::{Token, TokenKind, tokenize_sql};
pub use write::{
    ParsedWrite, RowFilter, RowWrite, STAGING_TABLE, StagedWrite, StatementText, TableAlias, TableReference,
    WriteError, WriteStatement, WriteTarget,
};
