//! Decides whether a statement is journalled, and how.

use std::collections::HashSet;
use std::sync::Arc;

use melbis_sql::{ParsedWrite, StatementText, TableAlias, WriteError, WriteStatement};
use melbis_store_db::{DbReader, Table, TableLock, quote_identifier};
use melbis_wire::{Code, Refusal};

use crate::Result;
use crate::layout::{build_irreversible_error, check_recordable};

pub enum Plan {
    Write(Box<WritePlan>),
    /// Not journalled: the statement writes only a variable, or the named temporary tables.
    Exempt(Vec<String>),
}

pub struct WritePlan {
    pub statement: WriteStatement,
    pub source_locks: Vec<TableLock>,
    /// The unprefixed names of the tables that the statement reads, including temporary tables.
    pub source_names: Vec<String>,
    /// The store table of each reference that computing some target reads, with the reference's index.
    pub source_tables: Vec<(usize, Arc<Table>)>,
}

impl WritePlan {
    pub fn list_target_tables(&self) -> Vec<&Table> {
        self.statement.targets.iter().map(|target| &*target.table).collect()
    }
}

pub fn plan_statement(db: &DbReader, text: &StatementText) -> Result<Plan> {
    check_functions(db, text)?;
    if let Some(name) = text.find_created_temporary_table() {
        return match db.describe_table(name)? {
            Some(_) => Err(Refusal::new(
                Code::AlreadyExists,
                format!("a temporary {name} would shadow the existing table. Choose another name."),
            )),
            None => Ok(Plan::Exempt(vec![name.to_owned()])),
        };
    }
    if text.sets_variables() || (text.drops_or_truncates_tables() && list_tables(db, text)?.is_empty()) {
        return Ok(Plan::Exempt(Vec::new()));
    }
    match ParsedWrite::from_text(db, text).map_err(map_write_error)? {
        ParsedWrite::Tables(statement) => Ok(Plan::Write(Box::new(plan_write(db, *statement)?))),
        ParsedWrite::Unknown(names) => {
            names.iter().try_for_each(|name| check_table_exists(db, name))?;
            Ok(Plan::Exempt(names))
        }
    }
}

/// Returns the unprefixed names of the store's tables that appear anywhere in the statement.
pub fn list_tables(db: &DbReader, text: &StatementText) -> Result<Vec<String>> {
    let names = text.filter_referenced_tables(db.list_table_names()?);
    Ok(names.iter().map(|name| db.to_unprefixed_name(name).into()).collect())
}

/// Fails if the statement calls a stored function, which may write to any table.
fn check_functions(db: &DbReader, text: &StatementText) -> Result<()> {
    db.find_stored_function(text.iter_function_names().collect::<HashSet<_>>())?.map_or(Ok(()), |name| {
        Err(build_irreversible_error(
            &format!("the stored function {name} may write anywhere"),
            "Compute the value in plain SQL",
        ))
    })
}

/// A name that is not a store table must be a temporary table.
fn check_table_exists(db: &DbReader, name: &str) -> Result<()> {
    db.stream_rows(&format!("SELECT 1 FROM {} LIMIT 0", quote_identifier(name)), &[], |_, _| Ok(())).map(drop)
}

fn plan_write(db: &DbReader, mut statement: WriteStatement) -> Result<WritePlan> {
    statement.targets.iter().try_for_each(|target| check_recordable(&target.table))?;
    // The rewritten statements would accept some text that MySQL rejects.
    db.validate_statement(&statement.text().format_sql())?;
    let to_read_lock = |TableAlias { table, alias }| TableLock { table, alias, is_write: false };
    let source_locks =
        statement.assign_lock_aliases(db).map_err(map_write_error)?.into_iter().map(to_read_lock).collect();
    let upserted_name = statement.resolves_duplicates().then(|| statement.targets[0].table.name.as_str());
    let read_names = statement.list_source_names().into_iter().chain(upserted_name);
    let source_names = read_names.map(|name| db.to_unprefixed_name(name).to_owned()).collect();
    let mut source_tables = Vec::new();
    for (index, reference) in statement.references.iter().enumerate() {
        let is_read = statement.targets.iter().any(|target| target.reference_index != Some(index));
        source_tables
            .extend(db.describe_table(&reference.name)?.filter(|_| is_read).map(|table| (index, table)));
    }
    Ok(WritePlan { statement, source_locks, source_names, source_tables })
}

fn map_write_error(error: WriteError) -> Refusal {
    match error {
        WriteError::Unsupported { reason, hint } => build_irreversible_error(&reason, hint),
        WriteError::Refused(refusal) => refusal,
    }
}
