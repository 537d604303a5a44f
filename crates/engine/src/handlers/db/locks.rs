//! Lists the store's table locks and releases stale ones.

use melbis_data::resolve_unprefixed_names;
use melbis_journal::Transaction;
use melbis_store_db::tree::NodePaths;
use melbis_store_db::{OperBlock, cells};
use melbis_wire::Refusal;
use melbis_wire::db::{Lock, Locks, Unlock};

use crate::context::ReadContext;
use crate::handler::{ReadHandler, WriteHandler};

/// The labels that the Melbis desktop application shows for a lock with no user, and with no operation.
const STOREFRONT_USER: &str = "MELBIS SYSTEM";
const NO_OPERATION: &str = "MELBIS_SYSTEM";

impl ReadHandler for Locks {
    fn handle_read(self, context: &ReadContext) -> Result<Vec<Lock>, Refusal> {
        let blocks = context.db.list_oper_blocks()?.into_iter();
        blocks
            .filter(|block| block.blocks_user(context.user.id.into()))
            .map(|block| describe_lock(context, block))
            .collect()
    }
}

impl WriteHandler for Unlock {
    fn handle_write(
        self,
        context: &ReadContext,
        transaction: &mut Transaction,
    ) -> Result<Vec<Lock>, Refusal> {
        let tables = self.tables.map(|tables| resolve_unprefixed_names(context.db, &tables)).transpose()?;
        let mut released = Vec::new();
        for block in context.db.list_oper_blocks()? {
            let is_requested = tables.as_ref().is_none_or(|tables| tables.contains(&block.table));
            let is_stale = block.user_id == Some(context.user.id.into()) && block.oper_id.is_none();
            if is_requested
                && is_stale
                && transaction.write_unjournaled("a stale lock must not return", |writers| {
                    writers.db.release_oper_block(&block.table, context.user.id.into(), &block.locked_at)
                })?
            {
                released.push(describe_lock(context, block)?);
            }
        }
        Ok(released)
    }
}

fn describe_lock(context: &ReadContext, block: OperBlock) -> Result<Lock, Refusal> {
    let query_text = |query, id: u64| {
        Ok::<String, Refusal>(context.db.query_first(query, cells![id])?.unwrap_or_default())
    };
    let user = match block.user_id {
        Some(id) => query_text("SELECT name FROM {DBNICK}_user WHERE id = ?", id)?,
        None => STOREFRONT_USER.into(),
    };
    let (command, operation) = match block.oper_id {
        Some(id) => (
            query_text("SELECT command FROM {DBNICK}_oper WHERE id = ?", id)?,
            NodePaths::load_from_table(context.db, "oper")?.format_path(id),
        ),
        None => (NO_OPERATION.into(), String::new()),
    };
    Ok(Lock { table: block.table, user, command, operation, since: block.locked_at })
}
