//! `change.list`.

use jiff::Timestamp;
use melbis_journal::{ChangeEntry, MAX_CHANGE_ID, find_entries, format_diff};
use melbis_store_db::cells;
use melbis_wire::Refusal;
use melbis_wire::change::{ChangeId, ChangePage, ChangeSummary, List};

use super::visibility::{VisibilityChecker, build_not_found_error};
use crate::context::ReadContext;
use crate::handler::ReadHandler;

const DEFAULT_LIMIT: usize = 20;
const MAX_LIMIT: usize = 200;
/// After skipping about this many changes that the caller may not view, a call returns a cursor.
const MAX_HIDDEN: usize = 2_000;

impl ReadHandler for List {
    fn handle_read(self, context: &ReadContext) -> Result<ChangePage, Refusal> {
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT);
        let (entries, next) = load_visible_entries(&self, context, limit)?;
        if let (Some(id), []) = (self.id, entries.as_slice()) {
            return Err(build_not_found_error(id));
        }
        let diff = if self.diff { format_diff(context, &entries)? } else { String::new() };
        let changes =
            entries.into_iter().map(|entry| summarize_entry(context, entry)).collect::<Result<_, _>>()?;
        Ok(ChangePage { changes, next, diff })
    }
}

/// Returns up to `limit` changes that the caller may view, and the `before` cursor if there may be more.
fn load_visible_entries(
    list: &List,
    context: &ReadContext,
    limit: usize,
) -> Result<(Vec<ChangeEntry>, Option<ChangeId>), Refusal> {
    let (checker, mut visible, mut hidden_count) =
        (VisibilityChecker::new(context), Vec::<ChangeEntry>::new(), 0);
    let (mut before, mut page_size) = (list.before.unwrap_or(MAX_CHANGE_ID), limit + 1);
    while hidden_count < MAX_HIDDEN {
        let page = load_page(list, context, before, page_size)?;
        let is_last = page.len() < page_size;
        for entry in page {
            match checker.can_view(&entry)? {
                true if visible.len() == limit => return Ok((visible, Some(before))),
                true => {
                    before = entry.id;
                    visible.push(entry);
                }
                false => (before, hidden_count) = (entry.id, hidden_count + 1),
            }
        }
        if is_last {
            return Ok((visible, None));
        }
        page_size = MAX_LIMIT + 1;
    }
    Ok((visible, Some(before)))
}

fn load_page(
    list: &List,
    context: &ReadContext,
    before: ChangeId,
    page_size: usize,
) -> Result<Vec<ChangeEntry>, Refusal> {
    let (operator, id) = list.id.map_or(("<", before), |id| ("=", id));
    find_entries(
        context.db,
        list.topic.as_deref(),
        &format!("c.id {operator} ?"),
        cells![id.min(MAX_CHANGE_ID)],
        page_size,
    )
}

fn summarize_entry(context: &ReadContext, entry: ChangeEntry) -> Result<ChangeSummary, Refusal> {
    let state = match entry.undone_by {
        Some(undo_id) => format!("undone by {undo_id}"),
        None if entry.is_rolled_back => "partly rolled back".to_owned(),
        None if entry.is_irreversible => "irreversible".to_owned(),
        None => "done".to_owned(),
    };
    let created_at = Timestamp::from_second(entry.created_at).map_err(Refusal::from_internal_error)?;
    let time = context.config.format_timestamp(created_at);
    Ok(ChangeSummary {
        id: entry.id,
        time,
        user: entry.login,
        topic: entry.topic,
        description: entry.summary,
        state,
    })
}
