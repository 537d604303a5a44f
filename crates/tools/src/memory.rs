//! `memory_*`: notes that persist across conversations.

use std::num::NonZeroU32;
use std::path::Path;

use melbis_wire::memory::{self, CRITICAL_KIND, Note, NoteSummary};
use serde_json::Value;

use crate::access::SessionPhase;
use crate::arguments::normalize_optional_text;
use crate::local::InlineOrFile;
use crate::output::MAX_TEXT_BYTES;
use crate::prelude::*;

pub const TOOLS: &[ToolEntry] = &[
    ToolEntry::new::<List>(),
    ToolEntry::new::<Load>(),
    ToolEntry::new::<Save>(),
    ToolEntry::new::<Remove>(),
];

/// Returns the key under which a session stores the digest of the note `note_id`.
pub(crate) fn get_digest_key(note_id: u32) -> String {
    format!("note {note_id}")
}

/// List the store's notes: lasting instructions and decisions.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// Only notes containing this text
    find: Option<String>,
}

impl Tool for List {
    const NAME: &str = "memory_list";
    const ACCESS: Access =
        Access::from_command::<memory::List>().with_required_phase(SessionPhase::Connected);

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let command = memory::List { find: self.find };
        let notes = call.send_command(&command).await?;
        let empty_message = match command.find {
            _ if !notes.is_empty() => String::new(),
            Some(text) => format!("No note contains \"{text}\"."),
            None => "The store's memory is empty.".into(),
        };
        let columns = ["id", "name", "kind_key", "level", "group", "category", "info", "size", "edit_time"];
        Ok(ToolOutput::from_data(&json!({"notes": to_columnar_json(&columns, notes)}))
            .with_text(empty_message)
            .with_truncation_hint("Specify `find`."))
    }
}

/// Read notes by `ids` or `id`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Load {
    #[serde(default)]
    ids: Vec<NonZeroU32>,
    id: Option<NonZeroU32>,
    /// Local directory for bodies
    output: Option<String>,
}

impl Tool for Load {
    const NAME: &str = "memory_load";
    const ACCESS: Access =
        Access::from_command::<memory::Load>().with_required_phase(SessionPhase::Connected);

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let mut ids: Vec<u32> = self.ids.iter().chain(&self.id).map(|id| id.get()).collect();
        ids.sort_unstable();
        ids.dedup();
        if ids.is_empty() {
            return Err(Refusal::new(Code::BadArgument, "`ids` is required. Take them from memory_list."));
        }
        let notes = call.send_command(&memory::Load { ids: ids.clone() }).await?;
        let formatted =
            notes.iter().map(|note| self.format_note(note, call)).collect::<Result<Vec<_>, _>>()?;
        let missing_ids: Vec<_> =
            ids.iter().filter(|&&id| notes.iter().all(|note| note.summary.id != id)).collect();
        let data = json!({"notes": formatted, "missed": missing_ids}).to_string();

        // Notes in a truncated result do not count as read, unless only one was requested.
        if data.len() <= MAX_TEXT_BYTES || ids.len() == 1 {
            // A missing note was removed or hidden since sign-in, and must not block all other tools.
            ids.iter().for_each(|&id| call.get_preconditions().mark_note_read(id));
        }
        for note in &notes {
            call.get_session().set_known_digest(&get_digest_key(note.summary.id), Some(note.digest));
        }
        Ok(ToolOutput::from_text(data).with_truncation_hint("Load fewer notes at a time."))
    }
}

impl Load {
    fn format_note(&self, note: &Note, call: &Call) -> Result<Value, Refusal> {
        let NoteSummary { id, name, kind_key, level, group, category, info, .. } = &note.summary;
        let mut formatted = json!({
            "id": id, "name": name, "kind_key": kind_key, "level": level,
            "group": group, "category": category, "info": info,
        });
        match &self.output {
            Some(directory) if kind_key != CRITICAL_KIND => {
                let file = Path::new(directory).join(format!("{id}.html"));
                formatted["file"] = json!(LocalFiles::new(call).write_file(file, note.body.as_bytes())?);
            }
            _ => formatted["body"] = json!(note.body),
        }
        Ok(formatted)
    }
}

/// Create a note of your own, or with `id` change the given fields ("" leaves one, " " clears it).
/// Ask the user first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Save {
    id: Option<NonZeroU32>,
    name: Option<String>,
    category: Option<String>,
    /// One-line summary
    info: Option<String>,
    /// Simple HTML
    body: Option<String>,
    /// Local file with the body
    body_source: Option<String>,
    /// kDefault, kSkill, kDirect or kCritical
    kind_key: Option<String>,
}

impl Tool for Save {
    const NAME: &str = "memory_save";
    const ACCESS: Access = Access::from_command::<memory::Save>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let body =
            InlineOrFile::from_arguments("body", normalize_optional_text(self.body), self.body_source)?;
        let id = self.id.map(NonZeroU32::get);
        let command = memory::Save {
            id,
            seen: id.and_then(|id| call.get_session().get_known_digest(&get_digest_key(id))),
            name: normalize_optional_text(self.name),
            category: normalize_optional_text(self.category),
            info: normalize_optional_text(self.info),
            kind_key: normalize_optional_text(self.kind_key),
            body: body.map(|body| body.into_text(&LocalFiles::new(call))).transpose()?,
        };
        let note = call.send_command(&command).await?;
        call.get_session().set_known_digest(&get_digest_key(note.id), Some(note.digest));
        let saved = if id.is_some() { "updated" } else { "created" };
        Ok(ToolOutput::from_data(
            &json!({"id": note.id, "name": note.name, "saved": saved, "change": note.change}),
        ))
    }
}

/// Delete a note of your own. Ask the user first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Remove {
    id: NonZeroU32,
}

impl Tool for Remove {
    const NAME: &str = "memory_remove";
    const ACCESS: Access = Access::from_command::<memory::Remove>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        Ok(ToolOutput::from_data(&match call.send_command(&memory::Remove { id: self.id.get() }).await? {
            Some(note) => json!({"id": note.id, "name": note.name, "removed": 1, "change": note.change}),
            None => json!({"id": self.id, "removed": 0}),
        }))
    }
}
