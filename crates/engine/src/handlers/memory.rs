//! The store's notes, in `agent_memory`.

use melbis_journal::Transaction;
use melbis_store_db::{Cell, cells};
use melbis_wire::memory::{
    CRITICAL_KIND, INSTRUCTION_KINDS, List, Load, Note, NoteSummary, Remove, Save, Visibility, WriteReply,
};
use melbis_wire::session::Memory;
use melbis_wire::{Code, Digest, Refusal, Secrets};

use crate::context::ReadContext;
use crate::handler::{ReadHandler, Route, WriteHandler};

pub(crate) const ROUTES: &[Route] = &[
    Route::from_read::<List>(),
    Route::from_read::<Load>(),
    Route::from_write::<Save>(),
    Route::from_write::<Remove>(),
];

const TABLE: &str = "agent_memory";
const MAX_LOADED_NOTES: usize = 1000;
/// The capacity of a `MEDIUMTEXT` column.
const MAX_BODY_BYTES: usize = (1 << 24) - 1;
/// Above this total size, critical notes would displace the rules from the sign-in result.
const MAX_INLINE_CRITICAL_BYTES: u64 = 8_000;
/// Above this total size, listing the notes and loading the relevant ones costs a model fewer tokens.
const MAX_INLINE_INSTRUCTION_BYTES: u64 = 3_000;
/// The approximate size of an inlined note's labels, excluding its text fields.
const NOTE_OVERHEAD_BYTES: u64 = 40;

/// Returns the summary of the user's notes for the sign-in reply.
pub(crate) fn summarize_notes(context: &ReadContext, with_notes: bool) -> Result<Memory, Refusal> {
    let notes = list_visible_notes(context, None)?;
    let collect_by_kind = |kinds: &[&str]| -> (Vec<u32>, u64) {
        let matching = notes.iter().filter(|note| kinds.contains(&note.kind_key.as_str()));
        let estimate_size =
            |note: &NoteSummary| NOTE_OVERHEAD_BYTES + (note.name.len() + note.info.len()) as u64 + note.size;
        (matching.clone().map(|note| note.id).collect(), matching.map(estimate_size).sum())
    };
    let (critical_ids, critical_bytes) = collect_by_kind(&[CRITICAL_KIND]);
    let (instruction_ids, instruction_bytes) = collect_by_kind(&INSTRUCTION_KINDS);
    let mut ids = Vec::new();
    if with_notes && critical_bytes <= MAX_INLINE_CRITICAL_BYTES {
        ids.extend(&critical_ids);
        ids.extend(instruction_ids.iter().filter(|_| instruction_bytes <= MAX_INLINE_INSTRUCTION_BYTES));
    }
    Ok(Memory {
        notes: notes.len(),
        critical: critical_ids,
        instruction_count: instruction_ids.len(),
        delivered: load_notes(context, &ids)?,
    })
}

/// Returns the notes visible to the user in list order, filtered by `search_text` if it is set.
fn list_visible_notes(context: &ReadContext, search_text: Option<&str>) -> Result<Vec<NoteSummary>, Refusal> {
    let Some(text) = search_text else {
        return Ok(select_notes(context, "''", "TRUE", &[])?.into_iter().map(|note| note.summary).collect());
    };
    let (condition, patterns) =
        build_search_condition(context, &["m.name", "m.category", "m.info", "m.body"], text);
    Ok(select_notes(context, "''", &condition, &patterns)?.into_iter().map(|note| note.summary).collect())
}

/// Returns the SQL condition that one of `columns` contains `text`, case-insensitively, and its parameters.
/// Secrets are masked before the comparison; otherwise they could be guessed by prefix.
pub(crate) fn build_search_condition(
    context: &ReadContext,
    columns: &[&str],
    text: &str,
) -> (String, Vec<Cell>) {
    let pattern = format!("%{}%", text.replace('!', "!!").replace('%', "!%").replace('_', "!_"));
    let secrets = context.secrets.iter().filter(|_| !text.is_empty());
    let mut params = Vec::from_iter(secrets.map(|secret| Cell::from(&*String::from_utf8_lossy(secret))));
    let (prefix, suffix) =
        ("REPLACE(".repeat(params.len()), format!(", ?, '{}')", Secrets::MASK).repeat(params.len()));
    params.push(pattern.into());
    let comparisons = columns.iter().map(|column| format!("{prefix}{column}{suffix} LIKE ? ESCAPE '!'"));
    (Vec::from_iter(comparisons).join(" OR "), vec![params; columns.len()].concat())
}

fn load_notes(context: &ReadContext, ids: &[u32]) -> Result<Vec<Note>, Refusal> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let ids: Vec<Cell> = ids.iter().map(|&id| id.into()).collect();
    select_notes(
        context,
        "m.body",
        &format!("m.id IN ({})", melbis_store_db::format_placeholders(ids.len())),
        &ids,
    )
}

/// The vendor does not document whether "no user" is stored as `NULL` or as 0, so both are accepted.
fn select_notes(
    context: &ReadContext,
    body_expression: &str,
    condition: &str,
    params: &[Cell],
) -> Result<Vec<Note>, Refusal> {
    let sql = format!(
        "SELECT m.id, m.name, m.kind_key, NULLIF(m.user_id, 0), g.name, m.category, m.info, OCTET_LENGTH(m.body), \
         m.edit_time, {body_expression}, m.for_skip, (SELECT skey FROM {{DBNICK}}_user_group WHERE id = ?) \
         FROM {{DBNICK}}_agent_memory m LEFT JOIN {{DBNICK}}_user_group g ON g.id = m.group_id \
         WHERE (m.user_id = ? OR (COALESCE(m.user_id, 0) = 0 AND COALESCE(m.group_id, 0) IN (0, ?))) AND ({condition}) \
         ORDER BY m.category, m.pos, m.id"
    );
    let user = &context.user;
    let mut notes = Vec::new();
    for row in
        context.db.query_rows(&sql, &[cells![user.group_id, user.id, user.group_id], params].concat())?
    {
        let (id, name, kind_key, owner, group, category, info, size, edit_time, body, for_skip, group_key): Row = row;
        let is_current_user = |token: &str| {
            [Some(&user.login), group_key.as_ref()]
                .into_iter()
                .flatten()
                .any(|identifier| identifier.to_lowercase() == token)
        };
        if for_skip
            .to_lowercase()
            .split([' ', ',', ';'])
            .any(|token| !token.is_empty() && is_current_user(token))
        {
            continue;
        }
        let (level, group) = match (owner, group) {
            (Some(_), _) => (Visibility::Private, String::new()),
            (None, Some(group)) => (Visibility::Group, group),
            (None, None) => (Visibility::All, String::new()),
        };
        let digest =
            Digest::from_content([&name, &kind_key, &category, &info, &body].map(String::as_str).join("\0"));
        let summary = NoteSummary { id, name, kind_key, level, group, category, info, size, edit_time };
        notes.push(Note { summary, body, digest });
    }
    notes.sort_by_key(|note| note.summary.level);
    Ok(notes)
}

type Row = (
    u32,
    String,
    String,
    Option<u32>,
    Option<String>,
    String,
    String,
    u64,
    String,
    String,
    String,
    Option<String>,
);

fn find_personal_note(context: &ReadContext, id: u32) -> Result<Option<Note>, Refusal> {
    Ok(load_notes(context, &[id])?.pop().filter(|note| note.summary.level == Visibility::Private))
}

fn build_write_result(transaction: &mut Transaction, verb: &str, note: Note) -> WriteReply {
    let NoteSummary { id, name, .. } = note.summary;
    let change = transaction.set_summary(format!("{verb} note {id} \"{name}\""));
    WriteReply { id, name, digest: note.digest, change }
}

impl ReadHandler for List {
    fn handle_read(self, context: &ReadContext) -> Result<Vec<NoteSummary>, Refusal> {
        list_visible_notes(context, self.find.as_deref())
    }
}

impl ReadHandler for Load {
    fn handle_read(self, context: &ReadContext) -> Result<Vec<Note>, Refusal> {
        if self.ids.len() > MAX_LOADED_NOTES {
            return Err(Refusal::new(
                Code::TooLarge,
                format!(
                    "`ids` has {} notes; the maximum is {MAX_LOADED_NOTES}. Request fewer.",
                    self.ids.len()
                ),
            ));
        }
        load_notes(context, &self.ids)
    }
}

impl WriteHandler for Save {
    fn handle_write(
        self,
        context: &ReadContext,
        transaction: &mut Transaction,
    ) -> Result<WriteReply, Refusal> {
        let mut fields = validate_fields(context, &self)?;
        let id = match self.id {
            Some(id) => {
                check_unchanged(context, id, self.seen)?;
                if fields.is_empty() {
                    return Err(Refusal::new(
                        Code::BadArgument,
                        "there is nothing to change. Pass a field besides `id`.",
                    ));
                }
                id
            }
            None => add_defaults(context, transaction, &mut fields)?,
        };
        fields.extend([("id", id.into()), ("edit_time", context.format_store_time().into())]);
        let (columns, row): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
        let verb = if self.id.is_some() {
            transaction.update_rows(TABLE, &columns, [row])?;
            "changed"
        } else {
            transaction.insert_rows(TABLE, &columns, [row])?;
            "created"
        };
        Ok(build_write_result(
            transaction,
            verb,
            find_personal_note(context, id)?
                .ok_or_else(|| Refusal::from_internal_error("saved note not found"))?,
        ))
    }
}

type Fields = Vec<(&'static str, Cell)>;

fn validate_fields(context: &ReadContext, save: &Save) -> Result<Fields, Refusal> {
    if save.name.as_ref().map_or(save.id.is_none(), |name| name.trim().is_empty()) {
        return Err(Refusal::new(Code::BadArgument, "a note needs a `name`. Pass a short one."));
    }
    let mut fields = Fields::new();
    for (column, text, max_chars) in
        [("name", &save.name, 100), ("category", &save.category, 100), ("info", &save.info, 255)]
    {
        let Some(text) = text.as_deref().map(str::trim) else { continue };
        if text.chars().count() > max_chars || text.contains(['\n', '\r']) {
            return Err(Refusal::new(
                Code::BadArgument,
                format!(
                    "`{column}` must be one line of up to {max_chars} characters. Put the rest in `body`."
                ),
            ));
        }
        fields.push((column, text.into()));
    }
    if let Some(kind) = &save.kind_key {
        let sql = "SELECT key_name FROM {DBNICK}_key_value WHERE key_code = 'AGENT_MEMORY_KIND_KEY' ORDER BY pos, id";
        let kinds: Vec<String> = context.db.query_rows(sql, &[])?;
        if !kinds.contains(kind) {
            let kinds = kinds.join(", ");
            return Err(Refusal::new(
                Code::BadArgument,
                format!("the store has no kind [{kind:.100}]. Use one of {kinds}."),
            ));
        }
        fields.push(("kind_key", kind.into()));
    }
    if let Some(body) = save.body.as_ref().filter(|body| body.len() > MAX_BODY_BYTES) {
        return Err(Refusal::new(
            Code::TooLarge,
            format!("`body` has {} bytes; the maximum is 16 MiB. Shorten it.", body.len()),
        ));
    }
    fields.extend(save.body.as_ref().map(|body| ("body", body.into())));
    Ok(fields)
}

fn check_unchanged(context: &ReadContext, id: u32, expected_digest: Option<Digest>) -> Result<(), Refusal> {
    let note = find_personal_note(context, id)?.ok_or_else(|| {
        Refusal::new(
            Code::NotFound,
            format!(
                "you have no personal note {id}. Notes of a group or of all users are changed in the Melbis \
                 desktop application."
            ),
        )
    })?;
    if expected_digest.is_some_and(|expected_digest| expected_digest != note.digest) {
        return Err(Refusal::new(
            Code::Conflict,
            format!("note {id} has changed since you read it. Load it again, and then repeat the save."),
        ));
    }
    Ok(())
}

/// Adds the default values of a new note to `fields`, and returns its allocated id.
fn add_defaults(
    context: &ReadContext,
    transaction: &mut Transaction,
    fields: &mut Fields,
) -> Result<u32, Refusal> {
    let max_position: Option<u32> =
        context.db.query_first("SELECT COALESCE(MAX(pos), 0) FROM {DBNICK}_agent_memory", &[])?;
    fields.extend([("user_id", context.user.id.into()), ("pos", (max_position.unwrap_or(0) + 1).into())]);
    // A text column has no default in MySQL.
    if fields.iter().all(|(column, _)| *column != "body") {
        fields.push(("body", "".into()));
    }
    transaction.allocate_ids(TABLE, 1)?.start.try_into().map_err(Refusal::from_internal_error)
}

impl WriteHandler for Remove {
    fn handle_write(
        self,
        context: &ReadContext,
        transaction: &mut Transaction,
    ) -> Result<Option<WriteReply>, Refusal> {
        let Some(note) = find_personal_note(context, self.id)? else { return Ok(None) };
        transaction.delete_rows(TABLE, [cells![self.id]])?;
        Ok(Some(build_write_result(transaction, "removed", note)))
    }
}
