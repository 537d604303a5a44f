//! `engine_change_*`: the journal, and undo.

use melbis_wire::change::{self, ChangeId, Selection};

use crate::prelude::*;
use crate::{memory, repo};

pub const TOOLS: &[ToolEntry] = &[ToolEntry::new::<List>(), ToolEntry::new::<Undo>()];

/// List recent changes to the store, newest first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    id: Option<ChangeId>,
    topic: Option<String>,
    /// Only ids below this
    before: Option<ChangeId>,
    limit: Option<usize>,
    /// Show what was written
    #[serde(default)]
    diff: bool,
}

impl Tool for List {
    const NAME: &str = "engine_change_list";
    const ACCESS: Access = Access::from_command::<change::List>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let Self { id, topic, before, limit, diff } = self;
        let page = call.send_command(&change::List { id, topic, before, limit, diff }).await?;
        let next_page_hint = page.next.map(|before| format!("For older changes, pass `before`: {before}."));
        let changes = to_columnar_json(&["id", "time", "user", "topic", "what", "state"], page.changes);
        Ok(ToolOutput::from_data(&json!({"changes": changes}))
            .with_text(page.diff)
            .with_text(next_page_hint.unwrap_or_default())
            .with_truncation_hint("Specify `id`."))
    }
}

/// Revert changes by `id`, `ids` or `topic`. The undo is a change too.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Undo {
    id: Option<ChangeId>,
    #[serde(default)]
    ids: Vec<ChangeId>,
    /// All your changes of that conversation
    topic: Option<String>,
    /// Keep what has changed since; undo the rest
    #[serde(default)]
    skip_conflicts: bool,
}

impl Tool for Undo {
    const NAME: &str = "engine_change_undo";
    const ACCESS: Access = Access::from_command::<change::Undo>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let ids: Vec<_> = self.ids.into_iter().chain(self.id).collect();
        let selection = match (ids.is_empty(), self.topic) {
            (false, None) => Selection::Ids(ids),
            (true, Some(topic)) => Selection::Topic(topic),
            _ => {
                return Err(Refusal::new(
                    Code::BadArgument,
                    "specify either `id` or `ids`, or else `topic`. engine_change_list lists them.",
                ));
            }
        };
        let mut reply =
            call.send_command(&change::Undo { selection, skip_conflicts: self.skip_conflicts }).await?;
        // This session changed these itself, so its stale digests would cause false conflicts.
        reply.files.drain(..).for_each(|path| super::source::invalidate_path(call, &path));
        let note_keys = reply.note_ids.drain(..).map(memory::get_digest_key);
        let topic_keys = reply.repo_topic_ids.drain(..).map(repo::get_digest_key);
        note_keys.chain(topic_keys).for_each(|key| call.get_session().set_known_digest(&key, None));
        let note = if reply.change.is_none() { "No write was needed." } else { "" };
        Ok(ToolOutput::from_data(&reply).with_text(note))
    }
}
