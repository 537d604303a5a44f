//! The store's tables as SQL, in the dialect of its own database.

use melbis_wire::{Refusal, Secrets, is_password_column};

use crate::{Cell, ColumnKind, DbReader, Dialect, Spool, Table, cells, quote_identifier};

/// A new `INSERT` starts after this size, which is well below any server's packet limit.
const MAX_STATEMENT_BYTES: usize = 512 << 10;
const HEADER: &str = "-- A copy made by melbis-mcp, one table after another. Passwords are blank, and the secrets of\n\
                       -- config.json are masked, so this is no backup.\n";
/// Preserves ids of 0, and dates that strict mode rejects.
const MYSQL_PREAMBLE: &str =
    "SET NAMES utf8mb4;\nSET sql_mode = 'NO_AUTO_VALUE_ON_ZERO', foreign_key_checks = 0;\n";

/// Passes the dump to `sink` in chunks, with `secrets` masked, and returns its size in bytes.
pub fn dump_store(
    db: &DbReader,
    secrets: &Secrets,
    mut sink: impl FnMut(&[u8]) -> Result<(), Refusal>,
) -> Result<u64, Refusal> {
    let preamble = [HEADER, if db.dialect() == Dialect::Mysql { MYSQL_PREAMBLE } else { "" }].concat();
    sink(preamble.as_bytes())?;
    let mut byte_count = preamble.len() as u64;
    let tables = db.list_store_tables()?.into_iter().filter_map(|name| db.describe_table(&name).transpose());
    let mut tables = tables.collect::<Result<Vec<_>, _>>()?;
    // Views come last, because they depend on tables.
    tables.sort_by_key(|table| table.is_view());
    for table in tables {
        // MyISAM blocks writers while a table is read, so spool the rows instead of waiting for the network.
        let mut spool = Spool::default();
        write_table(db, secrets, &table, &mut spool)?;
        byte_count += spool.byte_count();
        spool.drain_chunks(&mut sink)?;
    }
    Ok(byte_count)
}

fn write_table(db: &DbReader, secrets: &Secrets, table: &Table, out: &mut Spool) -> Result<(), Refusal> {
    out.write_bytes(&secrets.mask_data(format!("\n{};\n", load_definition(db, table)?).as_bytes()))?;
    if table.is_view() {
        return Ok(());
    }
    let columns = Vec::from_iter(table.columns.iter().filter(|column| column.kind != ColumnKind::Generated));
    let names = Vec::from_iter(columns.iter().map(|column| quote_identifier(&column.name)));
    let expressions = columns
        .iter()
        .zip(&names)
        .map(|(column, name)| if is_password_column(&column.name) { "''" } else { name });
    let select =
        format!("SELECT {} FROM {}", Vec::from_iter(expressions).join(", "), quote_identifier(&table.name));
    let insert = format!("INSERT INTO {} ({}) VALUES\n", quote_identifier(&table.name), names.join(", "));

    let mut values = Vec::new();
    let mut end_statement = |values: &mut Vec<u8>| {
        let result = [insert.as_bytes(), values, b";\n"].iter().try_for_each(|bytes| out.write_bytes(bytes));
        values.clear();
        result
    };
    // Each range is a statement of its own, so that the shop's writes run in between.
    for range in db.iter_key_ranges(table) {
        let condition = range?.format_condition(&quote_identifier(&table.name));
        db.stream_rows(&format!("{select} WHERE {condition}"), &[], |_, row| {
            let mut separator: &[u8] = if values.is_empty() { b"(" } else { b",\n(" };
            for cell in row.iter() {
                values.extend(std::mem::replace(&mut separator, b","));
                write_literal(db, secrets, cell, &mut values);
            }
            values.push(b')');
            if values.len() < MAX_STATEMENT_BYTES { Ok(()) } else { end_statement(&mut values) }
        })?;
    }
    if values.is_empty() { Ok(()) } else { end_statement(&mut values) }
}

fn load_definition(db: &DbReader, table: &Table) -> Result<String, Refusal> {
    let statements: Vec<String> = match db.dialect() {
        Dialect::Mysql => {
            let sql = format!("SHOW CREATE TABLE {}", quote_identifier(&table.name));
            let rows: Vec<(String, String)> = db.query_rows(&sql, &[])?;
            rows.into_iter().map(|(_, sql)| sql).collect()
        }
        Dialect::Sqlite => db.query_rows(
            "SELECT sql FROM sqlite_schema WHERE tbl_name = ? AND type <> 'trigger' AND sql IS NOT NULL \
             ORDER BY type DESC",
            cells![&table.name],
        )?,
    };
    Ok(statements.join(";\n"))
}

/// Escapes `cell` locally, because the connection is busy streaming rows.
fn write_literal(db: &DbReader, secrets: &Secrets, cell: &Cell, out: &mut Vec<u8>) {
    let text = match cell {
        Cell::Null => return out.extend(b"NULL"),
        Cell::Int(number) => return out.extend(number.to_string().bytes()),
        Cell::Float(number) => return out.extend(format!("{number:?}").bytes()),
        Cell::Bytes(bytes) => {
            return out.extend(format!("X'{}'", hex::encode(secrets.mask_data(bytes))).bytes());
        }
        Cell::Text(text) => secrets.mask_data(text.as_bytes()),
    };
    let is_mysql = db.dialect() == Dialect::Mysql;
    out.push(b'\'');
    for &byte in text.iter() {
        match byte {
            b'\'' => out.extend(b"''"),
            // The `mysql` client would drop the CR of a CRLF, and stop at a NUL.
            b'\r' if is_mysql => out.extend(br"\r"),
            b'\0' if is_mysql => out.extend(br"\0"),
            b'\\' if is_mysql => out.extend(br"\\"),
            _ => out.push(byte),
        }
    }
    out.push(b'\'');
}
