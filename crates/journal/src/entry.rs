//! Queries for finished changes.

use std::ops::RangeInclusive;

use melbis_store_db::{Cell, DbReader, FromRow, cells};
use melbis_wire::Permission;
use melbis_wire::change::ChangeId;

use crate::Result;
use crate::storage::{self, RecordKind};

pub struct ChangeEntry {
    pub id: ChangeId,
    pub user_id: u32,
    pub login: String,
    pub created_at: i64,
    pub topic: String,
    pub summary: String,
    pub permissions: Vec<Permission>,
    pub is_rolled_back: bool,
    pub is_irreversible: bool,
    pub undoes: Vec<ChangeId>,
    pub undone_by: Option<ChangeId>,
    /// The writes that its rollback could not revert.
    pub report: Option<String>,
}

impl FromRow for ChangeEntry {
    fn from_row(row: &mut [Cell]) -> Result<Self> {
        type Texts = (String, String, String, String, String, Option<String>);
        let (texts, rest) = row.split_at_mut(6);
        let (login, topic, summary, permissions, undoes, report) = Texts::from_row(texts)?;
        let (id, user_id, created_at, undone_by, is_rolled_back, is_irreversible) = FromRow::from_row(rest)?;
        let permissions = permissions.split(' ').filter_map(Permission::from_key).collect();
        let undoes = storage::parse_id_list(&undoes);
        Ok(Self {
            id,
            user_id,
            login,
            created_at,
            topic,
            summary,
            permissions,
            is_rolled_back,
            is_irreversible,
            undoes,
            undone_by,
            report,
        })
    }
}

/// Returns the ids from the first to the last pruned change of `user_id` in `topic`, if any was pruned.
pub fn find_pruned_ids(db: &DbReader, user_id: u32, topic: &str) -> Result<Option<RangeInclusive<ChangeId>>> {
    let sql = "SELECT first_change, last_change FROM {DBNICK}_mcp_pruned WHERE user_id = ? AND topic = ?";
    Ok(db.query_first(sql, cells![user_id, topic])?.map(|(first_id, last_id)| first_id..=last_id))
}

/// Returns up to `limit` finished changes that match `condition` and, if set, `topic`, newest first.
/// `condition` refers to the change table as `c`.
pub fn find_entries(
    db: &DbReader,
    topic: Option<&str>,
    condition: &str,
    params: &[Cell],
    limit: usize,
) -> Result<Vec<ChangeEntry>> {
    // With a join to the users MySQL sorts the entire journal, and without the index hint it may scan it.
    let index_hint = topic.map(|_| db.format_index_hint("topic")).unwrap_or_default();
    let topic_filter = if topic.is_some() { "AND c.topic = ?" } else { "" };
    let sql = format!(
        "SELECT COALESCE((SELECT login FROM {{DBNICK}}_user u WHERE u.id = c.user_id), ''), c.topic, \
         CASE c.summary WHEN '' THEN c.command ELSE c.summary END, c.rights, \
         COALESCE(c.undoes, ''), c.report, c.id, c.user_id, c.at, c.undone_by, c.state = ?, \
         EXISTS (SELECT 1 FROM {{DBNICK}}_mcp_part p WHERE p.change_id = c.id AND p.kind = ?) \
         FROM {{DBNICK}}_mcp_change c {index_hint} WHERE c.state <> ? AND {condition} {topic_filter} \
         ORDER BY c.id DESC LIMIT {limit}"
    );
    let fixed_params = cells![storage::ROLLED_BACK, RecordKind::Irreversible.as_str(), storage::OPEN];
    db.query_rows(&sql, &[fixed_params, params, topic.map(Cell::from).as_slice()].concat())
}
