//! SQL access to the journal's tables.

use melbis_store_db::{Cell, Db, DbReader, FromCell, RowWrite, Table, TableLock, cells};
use melbis_wire::change::ChangeId;
use melbis_wire::{Permission, StorePath};

use crate::{Result, codec};

/// The user and request that make a change.
#[derive(Clone)]
pub struct Author {
    pub user_id: u64,
    pub topic: String,
    /// The idempotency key under which the call is retried if its response is lost.
    pub call_id: String,
    pub command: &'static str,
    pub permission: Option<Permission>,
}

/// Changes are retained for this long, and while the journal is smaller than [`RETENTION_BYTES`].
const RETENTION_SECONDS: i64 = 30 * 24 * 60 * 60;
const RETENTION_BYTES: u64 = 1 << 30;
/// After an idle month every change has expired. This bounds the pruning cost of one call.
const MAX_EXPIRED_PER_PRUNE: u64 = 100;
/// Greater than any change id, and still an integer in both databases.
pub const MAX_CHANGE_ID: ChangeId = i64::MAX.cast_unsigned();
/// An image is stored in chunks that are below any `max_allowed_packet` in use.
const CHUNK_BYTES: usize = 1 << 20;

/// The values of `_mcp_change.state`.
pub const OPEN: &str = "open";
pub const DONE: &str = "done";
pub const ROLLED_BACK: &str = "rolled back";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    File,
    /// A file generated from others. If it has been modified since, undo skips it and has it rebuilt.
    Derived,
    Directory,
    Rename,
    Rows(RowWrite),
    /// A table, or some of its columns and indexes, created or dropped by one statement.
    Schema,
    /// A row of `oper_block`, recorded so that crash recovery releases it.
    TableLock,
    Irreversible,
}

impl RecordKind {
    const ALL: [Self; 10] = [
        Self::File,
        Self::Derived,
        Self::Directory,
        Self::Rename,
        Self::Rows(RowWrite::Insert),
        Self::Rows(RowWrite::Update),
        Self::Rows(RowWrite::Delete),
        Self::Schema,
        Self::TableLock,
        Self::Irreversible,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Derived => "derived",
            Self::Directory => "folder",
            Self::Rename => "rename",
            Self::Rows(RowWrite::Insert) => "insert",
            Self::Rows(RowWrite::Update) => "update",
            Self::Rows(RowWrite::Delete) => "delete",
            Self::Schema => "schema",
            Self::TableLock => "hold",
            Self::Irreversible => "irreversible",
        }
    }
}

impl FromCell for RecordKind {
    fn from_cell(cell: Cell) -> Option<Self> {
        let name = String::from_cell(cell)?;
        Self::ALL.into_iter().find(|kind| kind.as_str() == name)
    }
}

/// One recorded operation, without its image.
pub struct JournalRecord {
    pub change_id: ChangeId,
    pub seq: u32,
    pub kind: RecordKind,
    /// A path, the two paths of a rename on separate lines, a prefixed table name, or a description.
    pub subject: String,
    pub row_count: usize,
}

impl JournalRecord {
    pub fn parse_paths(&self) -> Vec<StorePath> {
        match self.kind {
            RecordKind::Rows(_) | RecordKind::Schema | RecordKind::TableLock | RecordKind::Irreversible => {
                Vec::new()
            }
            _ => self.subject.lines().filter_map(|path| StorePath::parse(path).ok()).collect(),
        }
    }

    pub fn insert_with_image(&self, db: &Db, image: &[u8]) -> Result<()> {
        for chunk_index in 0..image.len().div_ceil(CHUNK_BYTES).max(1) {
            let bytes = image.chunks(CHUNK_BYTES).nth(chunk_index).unwrap_or_default().to_vec();
            db.execute_sql(
                "INSERT INTO {DBNICK}_mcp_part (change_id, seq, piece, kind, subject, row_count, image) \
                 VALUES (?, ?, ?, ?, ?, ?, ?)",
                cells![
                    self.change_id,
                    self.seq,
                    chunk_index,
                    self.kind.as_str(),
                    &self.subject,
                    self.row_count,
                    bytes
                ],
            )?;
        }
        Ok(())
    }

    pub fn load_image(&self, db: &DbReader) -> Result<Vec<u8>> {
        let chunks: Vec<Vec<u8>> = db.query_rows(
            "SELECT image FROM {DBNICK}_mcp_part WHERE change_id = ? AND seq = ? ORDER BY piece",
            cells![self.change_id, self.seq],
        )?;
        if chunks.is_empty() { Err(codec::build_corruption_error()) } else { Ok(chunks.concat()) }
    }
}

/// Loads the records of `change_id`, oldest first.
pub fn load_records(db: &DbReader, change_id: ChangeId) -> Result<Vec<JournalRecord>> {
    let rows = db.query_rows(
        "SELECT seq, kind, subject, row_count FROM {DBNICK}_mcp_part WHERE change_id = ? AND piece = 0 ORDER BY seq",
        cells![change_id],
    )?;
    let build_record =
        |(seq, kind, subject, row_count)| JournalRecord { change_id, seq, kind, subject, row_count };
    Ok(rows.into_iter().map(build_record).collect())
}

pub fn load_change_size(db: &DbReader, change_id: ChangeId) -> Result<u64> {
    let sql = "SELECT COALESCE(SUM(LENGTH(image)), 0) FROM {DBNICK}_mcp_part WHERE change_id = ?";
    Ok(db.query_first(sql, cells![change_id])?.unwrap_or_default())
}

pub fn delete_records_from(db: &Db, change_id: ChangeId, seq: u32) -> Result<()> {
    db.execute_sql("DELETE FROM {DBNICK}_mcp_part WHERE change_id = ? AND seq >= ?", cells![change_id, seq])
        .map(drop)
}

/// The row of `_mcp_state`.
#[derive(Clone, Copy, Default)]
pub struct JournalTotals {
    pub last_change: ChangeId,
    pub open_change: Option<ChangeId>,
    /// Cumulative bytes recorded. Subtracting a change's `bytes_so_far` gives the size from that change on.
    pub byte_count: u64,
}

pub fn load_journal_totals(db: &DbReader) -> Result<JournalTotals> {
    let row = db.query_first("SELECT last_change, open_change, bytes_so_far FROM {DBNICK}_mcp_state", &[])?;
    let (last_change, open_change, byte_count) = row.ok_or_else(codec::build_corruption_error)?;
    Ok(JournalTotals { last_change, open_change, byte_count })
}

pub fn insert_open_change(
    db: &Db,
    id: ChangeId,
    author: &Author,
    created_at: i64,
    permissions: &[Permission],
    total_bytes: u64,
) -> Result<()> {
    let permissions = Permission::ALL.iter().filter(|permission| permissions.contains(permission));
    let permissions = permissions.map(|permission| permission.key()).collect::<Vec<_>>().join(" ");
    db.with_transaction(|| {
        db.execute_sql("UPDATE {DBNICK}_mcp_state SET last_change = ?, open_change = ?", cells![id, id])?;
        db.execute_sql(
            "INSERT INTO {DBNICK}_mcp_change (id, user_id, at, topic, command, rights, summary, state, bytes_so_far) \
             VALUES (?, ?, ?, ?, ?, ?, '', ?, ?)",
            cells![id, author.user_id, created_at, &author.topic, author.command, permissions, OPEN, total_bytes],
        )
        .map(drop)
    })
}

/// Returns the SQL that sets the number of records of `change_id` that may have been applied.
pub fn format_set_applied(db: &DbReader, change_id: ChangeId, count: u32) -> String {
    format!("UPDATE {} SET applied = {count} WHERE id = {change_id}", db.to_prefixed_name("mcp_change"))
}

pub fn set_applied_count(db: &Db, change_id: ChangeId, count: u32) -> Result<()> {
    db.execute_sql("UPDATE {DBNICK}_mcp_change SET applied = ? WHERE id = ?", cells![count, change_id])
        .map(drop)
}

/// Records that `undo_id` reverted `change_ids` (newest first). Undoing an undo reinstates the changes
/// that it had reverted, recursively.
pub fn mark_undone(db: &Db, undo_id: ChangeId, change_ids: &[ChangeId]) -> Result<()> {
    let list = change_ids.iter().map(u64::to_string).collect::<Vec<_>>().join(" ");
    db.execute_sql("UPDATE {DBNICK}_mcp_change SET undoes = ? WHERE id = ?", cells![list, undo_id])?;
    let mut pending: Vec<_> = change_ids.iter().rev().map(|id| (*id, Some(undo_id))).collect();
    while let Some((id, undone_by)) = pending.pop() {
        db.execute_sql("UPDATE {DBNICK}_mcp_change SET undone_by = ? WHERE id = ?", cells![undone_by, id])?;
        let opposite = undone_by.xor(Some(id));
        pending.extend(load_undone_ids(db, id)?.into_iter().map(|earlier| (earlier, opposite)));
    }
    Ok(())
}

fn load_undone_ids(db: &DbReader, id: ChangeId) -> Result<Vec<ChangeId>> {
    let undoes: Option<String> =
        db.query_first("SELECT COALESCE(undoes, '') FROM {DBNICK}_mcp_change WHERE id = ?", cells![id])?;
    Ok(parse_id_list(&undoes.unwrap_or_default()))
}

/// Whether the change `id` wrote the inverse of an original change: it is an undo, and not a redo.
pub fn is_inverse_change(db: &DbReader, mut id: ChangeId) -> Result<bool> {
    let mut is_inverse = false;
    while let Some(earlier_id) = load_undone_ids(db, id)?.pop() {
        (id, is_inverse) = (earlier_id, !is_inverse);
    }
    Ok(is_inverse)
}

pub fn parse_id_list(text: &str) -> Vec<ChangeId> {
    text.split(' ').filter_map(|id| id.parse().ok()).collect()
}

/// Closes the open change. Must be called inside a database transaction.
pub fn close_change(db: &Db, id: ChangeId, state: &str, summary: &str, byte_count: u64) -> Result<()> {
    db.execute_sql(
        "UPDATE {DBNICK}_mcp_change SET state = ?, summary = ? WHERE id = ?",
        cells![state, summary, id],
    )?;
    db.execute_sql(
        "UPDATE {DBNICK}_mcp_state SET open_change = NULL, bytes_so_far = bytes_so_far + ?",
        cells![byte_count],
    )
    .map(drop)
}

/// Deletes the open change and its records. Must be called inside a database transaction.
pub fn discard_change(db: &Db, id: ChangeId) -> Result<()> {
    delete_records_from(db, id, 0)?;
    db.execute_sql("DELETE FROM {DBNICK}_mcp_change WHERE id = ?", cells![id])?;
    db.execute_sql("UPDATE {DBNICK}_mcp_state SET open_change = NULL", &[]).map(drop)
}

/// Deletes the changes beyond the age or size limit. `total_bytes` is the cumulative size recorded.
/// Reads only the rows that it deletes, plus one.
pub fn prune_changes(db: &Db, now: i64, total_bytes: u64) -> Result<()> {
    let (cutoff, min_bytes) = (now - RETENTION_SECONDS, total_bytes.saturating_sub(RETENTION_BYTES));
    let oldest: Option<(ChangeId, bool)> = db.query_first(
        "SELECT id, at < ? OR bytes_so_far < ? FROM {DBNICK}_mcp_change ORDER BY id LIMIT 1",
        cells![cutoff, min_bytes],
    )?;
    let Some((oldest, true)) = oldest else { return Ok(()) };
    let first_retained: Option<ChangeId> = db.query_first(
        "SELECT id FROM {DBNICK}_mcp_change WHERE (at >= ? OR id >= ?) AND bytes_so_far >= ? ORDER BY id LIMIT 1",
        cells![cutoff, oldest + MAX_EXPIRED_PER_PRUNE, min_bytes],
    )?;
    let end = cells![first_retained.unwrap_or(MAX_CHANGE_ID)];
    db.with_transaction(|| {
        record_pruned_topics(db, end)?;
        db.execute_sql("DELETE FROM {DBNICK}_mcp_part WHERE change_id < ?", end)?;
        db.execute_sql("DELETE FROM {DBNICK}_mcp_change WHERE id < ?", end).map(drop)
    })
}

/// Records, per user and topic, the range of ids below `end`, so that an undo can tell that a topic is incomplete.
fn record_pruned_topics(db: &Db, end: &[Cell]) -> Result<()> {
    let topics: Vec<(u64, String, ChangeId, ChangeId)> = db.query_rows(
        "SELECT user_id, topic, MIN(id), MAX(id) FROM {DBNICK}_mcp_change WHERE id < ? GROUP BY user_id, topic",
        end,
    )?;
    for (user_id, topic, first_id, last_id) in topics {
        let target = "{DBNICK}_mcp_pruned (user_id, topic, first_change, last_change)";
        if !db.insert_if_absent(target, cells![user_id, &topic, first_id, last_id])? {
            db.execute_sql(
                "UPDATE {DBNICK}_mcp_pruned SET last_change = ? WHERE user_id = ? AND topic = ?",
                cells![last_id, user_id, &topic],
            )?;
        }
    }
    Ok(())
}

/// Returns the table locks needed to record and write rows of `table`.
pub fn list_write_locks(db: &DbReader, table: &Table) -> Vec<TableLock> {
    let journal_locks =
        ["mcp_change", "mcp_part"].map(|name| TableLock::for_write(&db.to_prefixed_name(name)));
    TableLock::for_staging(table).into_iter().chain(journal_locks).collect()
}
