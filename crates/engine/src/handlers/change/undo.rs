//! `change.undo`: selects the changes, authorizes the caller, and completes what the journal reverts.

use std::collections::{BTreeSet, HashSet};

use melbis_data::Relations;
use melbis_journal::{ChangeEntry, Conflicts, Transaction, UndoResult, find_entries, find_pruned_ids};
use melbis_store_db::{cells, format_placeholders};
use melbis_wire::change::{ChangeId, Selection, Undo, UndoReply};
use melbis_wire::db::Relation;
use melbis_wire::{Cell, Code, Hint, Permission, Refusal};

use super::visibility::{VisibilityChecker, build_not_found_error};
use crate::context::ReadContext;
use crate::handler::WriteHandler;

const MAX_CHANGES: usize = 1_000;

impl WriteHandler for Undo {
    fn handle_write(
        self,
        context: &ReadContext,
        transaction: &mut Transaction,
    ) -> Result<UndoReply, Refusal> {
        let (mut entries, omissions) = match &self.selection {
            Selection::Ids(ids) => (load_entries_by_id(context, ids)?, Vec::new()),
            Selection::Topic(topic) => load_entries_by_topic(context, topic, self.skip_conflicts)?,
        };
        let tool_runs = match self.selection {
            Selection::Topic(_) if !self.skip_conflicts => extract_tool_runs(&mut entries),
            _ => Vec::new(),
        };
        let permissions: HashSet<_> = entries.iter().flat_map(|entry| &entry.permissions).collect();
        permissions.into_iter().try_for_each(|permission| context.require_permission(*permission))?;

        let UndoResult { undone_ids, conflicts, outdated_files } =
            transaction
                .undo_changes(&entries, self.skip_conflicts, &|tables| list_references(context, tables))?;
        let files = transaction.touched_files();
        melbis_source::finish_undo(context, transaction, &context.php, &files, &outdated_files)?;
        let summary = match entries.as_slice() {
            [only] => format!("undo of {}: {}", only.id, only.summary),
            _ => format!("undo of {}", undone_ids.iter().map(u64::to_string).collect::<Vec<_>>().join(", ")),
        };
        let topic_ids: Vec<Option<u32>> =
            transaction.read_written_rows("agent_repo_store", None, &["topic_id"])?;
        Ok(UndoReply {
            change: transaction.set_summary(summary),
            undone: undone_ids,
            skipped: [omissions, tool_runs, conflicts.to_lines()].concat(),
            files,
            note_ids: transaction.read_written_rows("agent_memory", None, &["id"])?,
            repo_topic_ids: Vec::from_iter(topic_ids.into_iter().flatten().collect::<BTreeSet<_>>()),
        })
    }
}

fn list_references(context: &ReadContext, tables: &[&str]) -> Result<Vec<Relation>, Refusal> {
    let relations = Relations::new(context.db, context.php.list_references(tables)?);
    let dependents = tables.iter().map(|table| relations.find_dependents(table));
    Ok(dependents.collect::<Result<Vec<_>, _>>()?.concat())
}

/// Removes the AI tool runs and their attachments from `entries`, and describes them. A run is irreversible
/// and may be read-only, so it does not block the topic's other changes. If all entries are runs, they are
/// kept, so that the undo is rejected.
fn extract_tool_runs(entries: &mut Vec<ChangeEntry>) -> Vec<String> {
    let is_tool_run =
        |entry: &ChangeEntry| entry.permissions == [Permission::ToolRun] && entry.undoes.is_empty();
    if entries.iter().all(is_tool_run) {
        return Vec::new();
    }
    let mut conflicts = Conflicts::default();
    for entry in entries.extract_if(.., |entry| is_tool_run(entry)).filter(|entry| entry.is_irreversible) {
        conflicts.add_conflict(|| format!("change {} cannot be undone: {}", entry.id, entry.summary));
    }
    conflicts.to_lines()
}

fn load_entries_by_id(context: &ReadContext, ids: &[ChangeId]) -> Result<Vec<ChangeEntry>, Refusal> {
    if ids.is_empty() || ids.len() > MAX_CHANGES {
        return Err(Refusal::new(
            Code::BadArgument,
            format!("ids has {} entries; it must have 1 to {MAX_CHANGES}.", ids.len()),
        )
        .with_hint(Hint::ListChanges));
    }
    let params: Vec<Cell> = ids.iter().map(|id| (*id).into()).collect();
    let entries = find_entries(
        context.db,
        None,
        &format!("c.id IN ({})", format_placeholders(ids.len())),
        &params,
        ids.len(),
    )?;
    if let Some(missing) = ids.iter().find(|id| entries.iter().all(|entry| entry.id != **id)) {
        return Err(build_not_found_error(*missing));
    }
    let checker = VisibilityChecker::new(context);
    for entry in &entries {
        let id = entry.id;
        if entry.user_id != context.user.id
            && !(context.user.is_administrator() && checker.can_view(entry)?)
        {
            return Err(Refusal::new(
                Code::AccessDenied,
                format!("change {id} is another user's. They or an administrator can undo it."),
            ));
        }
        if entry.is_rolled_back {
            return Err(Refusal::new(
                Code::Conflict,
                format!("change {id} was rolled back, so there is nothing to undo."),
            ));
        }
        if let Some(undo_id) = entry.undone_by.filter(|undo_id| !ids.contains(undo_id)) {
            return Err(Refusal::new(
                Code::Conflict,
                format!("change {id} has been undone already. To restore it, undo {undo_id}."),
            ));
        }
    }
    Ok(entries)
}

/// A change and its undo within `topic` cancel out, and both are excluded. Also returns a description of
/// the topic's changes that no undo can revert.
fn load_entries_by_topic(
    context: &ReadContext,
    topic: &str,
    skip_conflicts: bool,
) -> Result<(Vec<ChangeEntry>, Vec<String>), Refusal> {
    let mut entries =
        find_entries(context.db, Some(topic), "c.user_id = ?", cells![context.user.id], MAX_CHANGES + 1)?;
    if entries.len() > MAX_CHANGES {
        return Err(Refusal::new(
            Code::TooLarge,
            format!("the topic has more than {MAX_CHANGES} changes. Undo them by `ids`, newest first."),
        ));
    }
    let all_ids: HashSet<_> = entries.iter().map(|entry| entry.id).collect();
    let pruned_ids = find_pruned_ids(context.db, context.user.id, topic)?;
    let is_in_topic =
        |id: &ChangeId| all_ids.contains(id) || pruned_ids.as_ref().is_some_and(|ids| ids.contains(id));
    let mut omissions = Conflicts::default();
    for entry in entries.iter().filter(|entry| entry.is_rolled_back) {
        omissions.add_conflict(|| {
            format!("change {} was only partly rolled back; its diff lists what remains", entry.id)
        });
    }
    let mut selected_ids = HashSet::new();
    entries.retain(|entry| {
        let cancels_out = !entry.undoes.is_empty() && entry.undoes.iter().all(is_in_topic);
        let is_active =
            !entry.is_rolled_back && entry.undone_by.is_none_or(|undo_id| selected_ids.contains(&undo_id));
        is_active && !cancels_out && selected_ids.insert(entry.id)
    });
    if entries.is_empty() {
        return Err(Refusal::new(
            Code::NotFound,
            format!("you have no active change under the topic {topic:?}."),
        )
        .with_hint(Hint::ListChanges));
    }
    let pruned = pruned_ids.map(|ids| {
        format!("the topic's changes up to {} are past the journal's age or size limit", ids.end())
    });
    match pruned {
        Some(pruned) if !skip_conflicts => Err(Refusal::new(
            Code::Conflict,
            format!(
                "nothing was undone, because {pruned}. If the user accepts a partial undo, undo the later \
                 changes by `ids`, or with `skip_conflicts`."
            ),
        )
        .with_hint(Hint::ListChanges)),
        _ => Ok((entries, pruned.into_iter().chain(omissions.to_lines()).collect())),
    }
}
