//! Reversible DDL in a transaction. Each statement is validated against the schema, recorded, and then run.

use melbis_sql::ddl::{AlterClause, SchemaAction, SchemaStatement};
use melbis_sql::{Statement, choose_index_name};
use melbis_store_db::{DbReader, ObjectKind, SchemaEdit, SchemaObject, Table, quote_identifier};
use melbis_wire::change::Preview;
use melbis_wire::{Code, Refusal};

use crate::Result;
use crate::layout::build_irreversible_error;
use crate::schema_image::{apply_inverse, describe_edit, describe_object, encode_edit};
use crate::storage::{self, RecordKind};
use crate::transaction::Transaction;

impl Transaction<'_> {
    /// Runs or previews `statement` if it is reversible DDL, or if it needs DDL that this dry run has skipped.
    /// Returns whether it did.
    pub(crate) fn run_schema_statement(
        &mut self,
        statement: &Statement,
        allow_irreversible: bool,
    ) -> Result<bool> {
        let db = self.journal.writers.db;
        let parsed = SchemaStatement::from_statement(statement);
        let is_referenced =
            |name: &String| !statement.filter_referenced_tables(vec![name.clone()]).is_empty();
        let is_needed = |(table, object): &&(String, SchemaObject)| {
            let is_relevant =
                parsed.is_some() || (!statement.changes_schema() && object.kind != ObjectKind::Index);
            is_relevant && is_referenced(table) && is_referenced(&object.name)
        };
        if let Some((table, object)) = self.state.planned_objects.iter().find(is_needed).cloned() {
            let description = describe_object(db, &table, &object);
            let reason = format!("An earlier step would change the {description}, so this one was not run.");
            self.add_schema_preview(&table, "skipped".into(), reason);
            return Ok(true);
        }
        let Some(parsed) = parsed else { return Ok(false) };
        let (table, edit) = match plan_edit(db, statement, parsed) {
            Ok(Some(plan)) => plan,
            Ok(None) => return Ok(false),
            Err(refusal) if allow_irreversible && refusal.code == Code::Irreversible => return Ok(false),
            Err(refusal) => return Err(refusal),
        };
        if self.state.is_dry_run {
            self.check_not_locked(db.to_unprefixed_name(&table))?;
            for action in describe_edit(db, &table, &edit) {
                let reason = "Only the real run validates the definition. Later steps see the old schema.";
                self.add_schema_preview(&table, action, reason.into());
            }
            self.state
                .planned_objects
                .extend(edit.dropped.into_iter().chain(edit.added).map(|object| (table.clone(), object)));
        } else if !edit.is_empty() {
            self.record_schema_edit(&table, &edit)?;
            // With an empty lock list, this only sets a short lock wait timeout.
            db.with_tables_locked(&[], || db.with_strict_mode(|| db.apply_schema_edit(&table, &edit)))?;
        }
        Ok(true)
    }

    /// Previews a write to `table` as skipped if it failed with `refusal` after this dry run had skipped DDL on
    /// that table, which the write may need. Otherwise returns `refusal`.
    pub fn preview_failed_write(&mut self, table: &str, refusal: Refusal) -> Result<()> {
        let db = self.journal.store.db;
        let table = db.to_prefixed_name(db.to_unprefixed_name(table));
        let is_planned =
            |(name, object): &(String, SchemaObject)| *name == table && object.kind != ObjectKind::Index;
        if !self.state.planned_objects.iter().any(is_planned) {
            return Err(refusal);
        }
        let reason = format!(
            "An earlier step would change its schema. Without that, this one failed: {}",
            refusal.message
        );
        self.add_schema_preview(&table, "skipped".into(), reason);
        Ok(())
    }

    /// Records and applies the `inverse` edit of an undo. After a conflict it leaves no record, because the undo
    /// may skip the conflict and commit.
    pub(crate) fn apply_inverse_edit(&mut self, prefixed_name: &str, inverse: &SchemaEdit) -> Result<()> {
        let (db, seq, had_writes) = (self.journal.writers.db, self.state.record_count, self.state.has_writes);
        self.record_schema_edit(prefixed_name, inverse)?;
        let result = apply_inverse(db, prefixed_name, inverse);
        if result.as_ref().is_err_and(|refusal| refusal.code == Code::Conflict) {
            let change_id = self.open_change()?;
            storage::set_applied_count(db, change_id, seq)?;
            storage::delete_records_from(db, change_id, seq)?;
            (self.state.record_count, self.state.has_writes) = (seq, had_writes);
        }
        result
    }

    /// Records `edit` of the table `prefixed_name`. The caller applies it next.
    fn record_schema_edit(&mut self, prefixed_name: &str, edit: &SchemaEdit) -> Result<()> {
        let table = self.journal.store.db.to_unprefixed_name(prefixed_name);
        self.check_not_locked(table)?;
        self.mark_table_dirty(table);
        self.record_write(RecordKind::Schema, prefixed_name, &encode_edit(edit))
    }

    fn add_schema_preview(&mut self, prefixed_name: &str, action: String, inexact: String) {
        let table = self.journal.store.db.to_unprefixed_name(prefixed_name).to_owned();
        self.state.previews.push(Preview {
            table,
            action,
            rows: 0,
            sample: Vec::new(),
            inexact: Some(inexact),
        });
    }
}

/// Returns the prefixed table name and its edit, or `None` if the statement alters a view or a temporary table.
///
/// The edit never adds a name that exists: reverting the failed statement would drop the existing object.
fn plan_edit(
    db: &DbReader,
    statement: &Statement,
    SchemaStatement { table: name, action }: SchemaStatement,
) -> Result<Option<(String, SchemaEdit)>> {
    // This also finds a temporary table.
    let probe_table =
        || db.stream_rows(&format!("SELECT 1 FROM {} LIMIT 0", quote_identifier(&name)), &[], |_, _| Ok(()));
    match (action, db.describe_table(&name)?) {
        (SchemaAction::CreateTable { if_not_exists: true, .. }, Some(_)) => {
            Ok(Some((name, SchemaEdit::default())))
        }
        (SchemaAction::CreateTable { source, .. }, table) => {
            let object = db.define_table(&name, statement, source.as_deref())?;
            if table.is_some() || probe_table().is_ok() {
                return Err(build_exists_error(db, &name, &object));
            }
            Ok(Some((name, SchemaEdit { dropped: Vec::new(), added: vec![object] })))
        }
        (SchemaAction::AlterTable(_), None) => probe_table().map(|_| None),
        (SchemaAction::AlterTable(_), Some(table)) if table.is_view() => Ok(None),
        (SchemaAction::AlterTable(clauses), Some(table)) => {
            Ok(Some((table.name.clone(), plan_alteration(db, &table, clauses)?)))
        }
    }
}

fn plan_alteration(db: &DbReader, table: &Table, mut clauses: Vec<AlterClause>) -> Result<SchemaEdit> {
    let (mut objects, mut edit) = (db.list_schema_objects(table)?, SchemaEdit::default());
    // MySQL drops before it adds, in any order of the clauses.
    clauses.sort_by_key(|clause| !matches!(clause, AlterClause::DropIndex(_)));
    for clause in clauses {
        let find_index =
            |name: &str| objects.iter().position(|object| object.has_identity(ObjectKind::Index, name));
        let object = match clause {
            AlterClause::DropIndex(name) => {
                let message = format!("{} has no index {name}. SHOW INDEX lists its indexes.", table.name);
                let index = find_index(&name).ok_or_else(|| Refusal::new(Code::NotFound, message))?;
                edit.dropped.push(objects.remove(index));
                continue;
            }
            AlterClause::AddColumn(column) if !column.is_reversible => {
                return Err(build_irreversible_error(
                    &format!("the column {} has a computed default, a key or a constraint", column.name),
                    "Add it with a constant default, then fill it and add its index",
                ));
            }
            AlterClause::AddColumn(column) => {
                SchemaObject::new(ObjectKind::Column, &column.name, vec![column.definition])
            }
            AlterClause::AddIndex(index) => {
                let choose_name = || choose_index_name(&index.columns[0], |name| find_index(name).is_some());
                let name = index.name.clone().unwrap_or_else(choose_name);
                let definition = index.format_definition(db.dialect(), &table.name, &name);
                SchemaObject::from_index(&name, index.columns, definition)
            }
        };
        if objects.iter().any(|existing| existing.has_identity(object.kind, &object.name)) {
            return Err(build_exists_error(db, &table.name, &object));
        }
        objects.push(object.clone());
        edit.added.push(object);
    }
    Ok(edit)
}

fn build_exists_error(db: &DbReader, prefixed_name: &str, object: &SchemaObject) -> Refusal {
    let description = describe_object(db, prefixed_name, object);
    Refusal::new(Code::AlreadyExists, format!("the {description} already exists. Choose another name."))
}
