//! Database commands: tables, pools of steps, and table locks.

mod locks;

use melbis_data::{PoolHost, load_accessible_table, run_pool};
use melbis_journal::Transaction;
use melbis_wire::Refusal;
use melbis_wire::db::{
    Describe, Execute, Locks, Read, Relation, Report, Step, TableStructure, Tables, Unlock,
};

use crate::context::{CallName, ReadContext};
use crate::handler::{ReadHandler, Route, WriteHandler};

pub(crate) const ROUTES: &[Route] = &[
    Route::from_read::<Tables>(),
    Route::from_read::<Describe>(),
    Route::from_read::<Read>(),
    Route::from_write::<Execute>(),
    Route::from_read::<Locks>(),
    Route::from_write::<Unlock>(),
];

impl ReadHandler for Tables {
    fn handle_read(self, context: &ReadContext) -> Result<Vec<String>, Refusal> {
        let mut names = context.db.list_table_names()?;
        names.retain(|name| !melbis_sql::is_internal_table(name));
        Ok(names)
    }
}

impl ReadHandler for Describe {
    fn handle_read(self, context: &ReadContext) -> Result<TableStructure, Refusal> {
        let table = load_accessible_table(context.db, &self.name.replace("{DBNICK}", context.db.prefix()))?;
        let columns = table.columns.iter().cloned();
        Ok(TableStructure {
            name: table.name.clone(),
            engine: table.engine.clone(),
            has_generator: context.db.get_last_id(context.db.to_unprefixed_name(&table.name))?.is_some(),
            columns: columns.map(|column| [column.name, column.sql_type, column.key]).collect(),
        })
    }
}

impl ReadHandler for Read {
    fn handle_read(self, context: &ReadContext) -> Result<Report, Refusal> {
        run_and_note_failure(context, None, self.steps)
    }
}

impl WriteHandler for Execute {
    fn is_dry_run(&self) -> bool {
        self.dry_run
    }

    fn handle_write(self, context: &ReadContext, transaction: &mut Transaction) -> Result<Report, Refusal> {
        run_and_note_failure(context, Some(transaction), self.steps)
    }
}

fn run_and_note_failure(
    context: &ReadContext,
    transaction: Option<&mut Transaction>,
    steps: Vec<Step>,
) -> Result<Report, Refusal> {
    let report = run_pool(context, context, transaction, steps)?;
    if let Some(refusal) = &report.error {
        context.is_unapplied.set(true);
        context.step_failure.get_or_init(|| refusal.clone());
    }
    Ok(report)
}

impl PoolHost for ReadContext<'_> {
    fn take_upload(&self, stream_id: u32) -> Vec<u8> {
        self.take_upload(stream_id)
    }

    fn send_bytes(&self, stream_id: u32, bytes: &[u8]) -> Result<(), Refusal> {
        self.send_bytes(stream_id, bytes)
    }

    fn check_not_cancelled(&self) -> Result<(), Refusal> {
        self.check_not_cancelled()
    }

    fn get_interrupt_name(&self) -> String {
        CallName::new(self, &self.envelope.call).0
    }

    fn list_relations(&self, table: &str) -> Result<Vec<Relation>, Refusal> {
        self.php.list_relations(table)
    }
}
