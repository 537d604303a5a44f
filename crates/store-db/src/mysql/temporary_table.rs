//! Staging tables and copies on MySQL. Their definitions come from `SHOW CREATE TABLE`, which preserves every
//! attribute of a column.

use super::errors::{is_rejected_by_setting, map_database_error};
use super::{Mysql, prepend_deferred, query_last_number};
use crate::backend::query_rows;
use crate::staging_spec::{CopyIndexes, CopySpec};
use crate::{
    Column, ColumnKind, Result, STAGING_TABLE, StagingSpec, Table, quote_identifier, quote_identifiers,
};

/// The maximum cell count of a `MEMORY` staging table, and a heap size that fits them and their indexes.
const MAX_MEMORY_CELLS: usize = 200_000;
const MAX_HEAP_TABLE_BYTES: usize = 256 * MAX_MEMORY_CELLS;
const EXPRESSION_DEFAULT: &str = " DEFAULT (";
const INVISIBLE: &str = " /*!80023 INVISIBLE */";
/// For a server that requires a primary key. It keeps the rows in the order of insertion.
const SURROGATE_KEY: &str = "_mcp_row BINARY(16) DEFAULT (UUID_TO_BIN(UUID(), 1)) INVISIBLE PRIMARY KEY";

struct Definition {
    /// The included columns, then any indexes and constraints.
    lines: Vec<String>,
    /// The original's indexes and constraints that involve only the included columns.
    original_indexes: Vec<String>,
    options: String,
}

impl Definition {
    fn from_table(mysql: &mut Mysql, table: &Table, is_included: impl Fn(&Column) -> bool) -> Result<Self> {
        let create_rows: Vec<(String, String)> =
            query_rows(mysql, &format!("SHOW CREATE TABLE {}", quote_identifier(&table.name)), &[])?;
        let definition = create_rows.first().map_or("", |(_, definition)| definition);
        let all_lines =
            Vec::from_iter(definition.lines().skip(1).map(|line| line.trim().trim_end_matches(',')));
        let (column_lines, other_lines) = all_lines.split_at(table.columns.len().min(all_lines.len()));
        let excluded_names = Vec::from_iter(
            table
                .columns
                .iter()
                .filter(|column| !is_included(column))
                .map(|column| quote_identifier(&column.name)),
        );
        let is_self_contained = |sql: &str| !excluded_names.iter().any(|name| sql.contains(name));
        let included = column_lines.iter().zip(&table.columns).filter(|(_, column)| is_included(column));
        let lines = included.map(|(line, _)| match line.rsplit_once(EXPRESSION_DEFAULT) {
            Some((without_default, default)) if !is_self_contained(default) => without_default,
            _ => line,
        });
        let indexes = other_lines.iter().take_while(|line| !line.starts_with(')')).filter(|line| {
            line.split_once('(')
                .is_some_and(|(head, body)| !head.contains(" FOREIGN KEY ") && is_self_contained(body))
        });
        let options = other_lines.iter().find(|line| line.starts_with(')')).unwrap_or(&"");
        let options = options.split(" COMMENT=").next().unwrap_or_default().split(' ');
        let copied_options = ["AUTO_INCREMENT=", "CHARSET=", "COLLATE="];
        let options = options.filter(|option| copied_options.iter().any(|name| option.starts_with(name)));
        Ok(Self {
            // A table needs a visible column. Only an insert, which has all columns, depends on visibility.
            lines: lines
                .map(|line| if excluded_names.is_empty() { line.into() } else { line.replace(INVISIBLE, "") })
                .collect(),
            original_indexes: indexes.map(|line| (*line).to_owned()).collect(),
            options: Vec::from_iter(options).join(" "),
        })
    }

    /// Falls back to InnoDB with a primary key, which every server accepts.
    fn create_table(mut self, mysql: &mut Mysql, name: &str, engine: &str) -> Result<()> {
        mysql.defer_statement(format_drop(name));
        let mut sql = self.format_create(name, engine);
        if engine == "MEMORY" {
            sql = format!(
                "SET max_heap_table_size = {MAX_HEAP_TABLE_BYTES};{sql};SET max_heap_table_size = DEFAULT"
            );
        }
        match query_last_number(&mut mysql.conn, &prepend_deferred(&mut mysql.deferred, sql)) {
            Err(error) if is_rejected_by_setting(&error) => {
                if !self.lines.iter().any(|line| line.starts_with("PRIMARY KEY")) {
                    self.lines.push(SURROGATE_KEY.into());
                }
                mysql.execute_batch(&self.format_create(name, "InnoDB"))
            }
            result => {
                result.map(drop).map_err(|error| mysql.check_connection_lost(map_database_error(error)))
            }
        }
    }

    fn format_create(&self, name: &str, engine: &str) -> String {
        let is_supported = |line: &&str| engine != "InnoDB" || !line.starts_with("FULLTEXT");
        let lines = Vec::from_iter(self.lines.iter().map(String::as_str).filter(is_supported));
        format!("CREATE TEMPORARY TABLE {name} ({}) ENGINE={engine} {}", lines.join(","), self.options)
    }
}

pub(super) fn format_drop(name: &str) -> String {
    format!("DROP TEMPORARY TABLE IF EXISTS {name}")
}

pub(super) fn create_staging_table(mysql: &mut Mysql, spec: &StagingSpec) -> Result<()> {
    let StagingSpec { table, key, .. } = *spec;
    let mut definition = Definition::from_table(mysql, table, |column| spec.includes_column(column))?;
    let has_expression_default = definition.lines.iter().any(|line| line.contains(EXPRESSION_DEFAULT));
    if !key.is_empty() {
        definition.lines.push(format!("UNIQUE KEY `key` ({}) USING BTREE", quote_identifiers(key)));
    }
    let id_column = table
        .find_auto_increment_column()
        .filter(|column| spec.includes_column(column) && key.first() != Some(&column.name));
    definition.lines.extend(id_column.map(|column| format!("KEY ({})", quote_identifier(&column.name))));
    // InnoDB accepts any rows, and buffers them where MyISAM makes a system call per row.
    let engine = if fits_memory_engine(spec) && !has_expression_default { "MEMORY" } else { "InnoDB" };
    definition.create_table(mysql, STAGING_TABLE, engine)
}

/// `MEMORY` is twice as fast, but it never spills to disk and stores each text at its maximum width.
fn fits_memory_engine(spec: &StagingSpec) -> bool {
    let is_narrow = |column: &Column| {
        let is_number_or_time = column.get_integer_range().is_some()
            || ["decimal", "float", "double", "date", "datetime"].contains(&column.get_base_type());
        is_number_or_time && column.kind != ColumnKind::Generated
    };
    let staged_columns: Vec<_> =
        spec.table.columns.iter().filter(|column| spec.includes_column(column)).collect();
    spec.max_rows.is_some_and(|row_count| row_count.saturating_mul(staged_columns.len()) <= MAX_MEMORY_CELLS)
        && staged_columns.into_iter().all(is_narrow)
}

/// The copy of a MyISAM table is MyISAM too: ids are generated alike, and a stopped statement is not rolled back.
pub(super) fn create_table_copy(mysql: &mut Mysql, spec: &CopySpec) -> Result<()> {
    let mut definition =
        Definition::from_table(mysql, spec.table, |column| spec.columns.contains(&column.name))?;
    let id_name = spec.table.find_auto_increment_column().map(|column| quote_identifier(&column.name));
    if let Some(line) =
        id_name.as_ref().and_then(|name| definition.lines.iter_mut().find(|line| line.starts_with(name)))
        && !spec.generates_ids
    {
        *line = line.replacen(" AUTO_INCREMENT", "", 1);
    }
    for line in std::mem::take(&mut definition.original_indexes) {
        let is_constraint =
            ["PRIMARY", "UNIQUE", "CONSTRAINT"].iter().any(|keyword| line.starts_with(keyword));
        let numbers_rows = spec.generates_ids && id_name.as_ref().is_some_and(|name| line.contains(name));
        if spec.indexes == CopyIndexes::All
            || (spec.indexes == CopyIndexes::Unique && (is_constraint || numbers_rows))
        {
            definition.lines.push(line);
        }
    }
    definition.create_table(mysql, spec.name, if spec.table.engine == "InnoDB" { "InnoDB" } else { "MyISAM" })
}
