//! Tables, columns and indexes as objects that can be dropped and then recreated from their definitions.

mod mysql;
mod sqlite;

use melbis_sql::Statement;

use crate::{ColumnKind, Db, DbReader, Dialect, Result, Table, quote_identifier};

/// The kind of a [`SchemaObject`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    /// An entire table.
    Table,
    /// A column.
    Column,
    /// An index other than the primary key.
    Index,
}

/// A table, or one of its columns or indexes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaObject {
    /// What the object is.
    pub kind: ObjectKind,
    /// The name. That of a table is prefixed.
    pub name: String,
    /// The columns of an index.
    pub columns: Vec<String>,
    /// The SQL that creates it, in the database's dialect. Only a SQLite table has several items.
    pub definition: Vec<String>,
}

/// The objects that one statement drops and adds. A table is the only object of its edit.
#[derive(Debug, Default)]
pub struct SchemaEdit {
    /// The objects to drop first.
    pub dropped: Vec<SchemaObject>,
    /// The objects to add, in order.
    pub added: Vec<SchemaObject>,
}

impl SchemaEdit {
    /// Whether the edit changes nothing.
    pub fn is_empty(&self) -> bool {
        self.dropped.is_empty() && self.added.is_empty()
    }
}

impl SchemaObject {
    /// Creates an object without index columns.
    pub fn new(kind: ObjectKind, name: &str, definition: Vec<String>) -> Self {
        Self { kind, name: name.to_owned(), columns: Vec::new(), definition }
    }

    /// Creates an index.
    pub fn from_index(name: &str, columns: Vec<String>, definition: String) -> Self {
        Self { columns, ..Self::new(ObjectKind::Index, name, vec![definition]) }
    }

    /// Whether the object has this `kind` and, case-insensitively, this `name`.
    pub fn has_identity(&self, kind: ObjectKind, name: &str) -> bool {
        self.kind == kind && self.name.to_lowercase() == name.to_lowercase()
    }
}

impl DbReader {
    /// Returns `table` itself, then its columns in order, then its indexes.
    pub fn list_schema_objects(&self, table: &Table) -> Result<Vec<SchemaObject>> {
        match self.dialect() {
            Dialect::Mysql => mysql::list_objects(self, table),
            Dialect::Sqlite => sqlite::list_objects(self, table),
        }
    }

    /// Returns the table `name` as `statement` would create it. `source` is the table after its `LIKE`.
    pub fn define_table(
        &self,
        name: &str,
        statement: &Statement,
        source: Option<&str>,
    ) -> Result<SchemaObject> {
        let definition = match (self.dialect(), source) {
            (Dialect::Sqlite, Some(source)) => sqlite::copy_table_definition(self, source, name)?,
            _ => statement.replacement_sql.clone().unwrap_or_else(|| vec![statement.sql.clone()]),
        };
        Ok(SchemaObject::new(ObjectKind::Table, name, definition))
    }

    /// Whether dropping `object` of `table` would lose data: any row of a table, or any value of a column
    /// other than its default.
    pub fn has_data(&self, table: &Table, object: &SchemaObject) -> Result<bool> {
        let column = table.find_column(&object.name).filter(|column| column.kind != ColumnKind::Generated);
        let condition = match (object.kind, column, self.dialect()) {
            (ObjectKind::Table, ..) => "1 = 1".to_owned(),
            (ObjectKind::Index, ..) | (_, None, _) => return Ok(false),
            (_, Some(column), Dialect::Mysql) => mysql::format_data_condition(self, table, column, object)?,
            (_, Some(column), Dialect::Sqlite) => sqlite::format_data_condition(self, table, column)?,
        };
        let (sql, mut has_data) =
            (format!("SELECT 1 FROM {} WHERE {condition} LIMIT 1", quote_identifier(&table.name)), false);
        self.stream_rows(&sql, &[], |_, _| {
            has_data = true;
            Ok(())
        })?;
        Ok(has_data)
    }
}

impl Db {
    /// Applies `edit` to the table `prefixed_name`. It is atomic inside [`Db::with_tables_locked`].
    pub fn apply_schema_edit(&self, prefixed_name: &str, edit: &SchemaEdit) -> Result<()> {
        let statements = match (edit.dropped.as_slice(), edit.added.as_slice(), self.dialect()) {
            ([SchemaObject { kind: ObjectKind::Table, .. }], ..) => {
                vec![format!("DROP TABLE {}", quote_identifier(prefixed_name))]
            }
            (_, [SchemaObject { kind: ObjectKind::Table, definition, .. }], _) => definition.clone(),
            (.., Dialect::Mysql) => vec![mysql::format_alteration(prefixed_name, edit)],
            (.., Dialect::Sqlite) => sqlite::format_alteration(self, prefixed_name, edit)?,
        };
        self.invalidate_table_cache();
        self.execute_each(&statements, &[]).map(drop)
    }
}
