//! Records a call in the engine's audit trail, the store's action log and the store's events.

use melbis_store_db::{Db, cells};
use melbis_store_site::Marker;
use melbis_wire::session::SignIn;
use melbis_wire::{Command, Permission, Refusal};
use serde_json::json;

use crate::context::ReadContext;
use crate::handler::Route;

const DAY_SECONDS: i64 = 24 * 60 * 60;
const AUDIT_RETENTION_DAYS: i64 = 90;
/// The length at which the store's action log truncates values.
const MAX_LOGGED_CHARS: usize = 500;

/// Records a call by an authenticated user. `command` is its JSON, or empty if the body was not read.
pub(crate) fn record_call(
    context: &ReadContext,
    db: &Db,
    route: Option<&Route>,
    command: &[u8],
    refusal: Option<&Refusal>,
) -> Result<(), Refusal> {
    let permission = route.and_then(|route| route.permission);
    let is_unaudited_read = route.is_some_and(|route| !route.effect.is_write() && route.name != SignIn::NAME);
    let failure = refusal.or(context.step_failure.get());
    if failure.is_some() || !is_unaudited_read {
        add_to_audit_trail(context, db, failure)?;
    }
    if context.config.is_user_log_enabled && !context.site.has_marker(Marker::DemoMode) {
        add_to_action_log(context, db, command, failure)?;
    }
    if let (Some(permission), None, false) = (permission, refusal, context.is_unapplied.get()) {
        raise_event(context, db, permission)?;
    }
    // Nonces are random, so the cleanup runs on one request in 256.
    if context.envelope.nonce.as_str().ends_with("00") { delete_expired_rows(context, db) } else { Ok(()) }
}

fn add_to_audit_trail(context: &ReadContext, db: &Db, refusal: Option<&Refusal>) -> Result<(), Refusal> {
    let sql = "INSERT INTO {DBNICK}_mcp_log (user_id, address, command, topic, refusal, at) VALUES (?, ?, ?, ?, ?, ?)";
    let (envelope, code, created_at) =
        (context.envelope, refusal.map(|refusal| refusal.code.name()), context.now.as_second());
    db.execute_sql(
        sql,
        cells![
            context.user.id,
            context.address.to_string(),
            &envelope.command,
            &envelope.topic,
            code,
            created_at
        ],
    )
    .map(drop)
}

fn add_to_action_log(
    context: &ReadContext,
    db: &Db,
    command: &[u8],
    refusal: Option<&Refusal>,
) -> Result<(), Refusal> {
    let mask_and_truncate = |text: String| {
        let text = context.secrets.mask_message(text);
        match text.chars().count() {
            char_count if char_count > MAX_LOGGED_CHARS => {
                format!("{text:.MAX_LOGGED_CHARS$}… ({char_count})")
            }
            _ => text,
        }
    };
    // The client chooses `action`, so the command that really ran is logged beside it.
    let action = context.envelope.action.as_ref().unwrap_or(&context.envelope.command);
    let row = cells![
        context.user.id,
        context.address.to_string(),
        format!(
            "AGENT_{:.80}",
            action.to_uppercase().replace(|character: char| !character.is_ascii_alphanumeric(), "_")
        ),
        &context.envelope.command,
        mask_and_truncate(refusal.map(Refusal::to_string).unwrap_or_default()),
        mask_and_truncate(String::from_utf8_lossy(command).into_owned()),
        context.format_store_time(),
    ];
    let columns = ["user_id", "user_ip", "command", "for_command", "options", "vars", "date_time"];
    db.insert_rows("user_log", &columns, [row]).map(drop)
}

/// Broadcasts the event of the operation `permission`, if the owner has configured one.
fn raise_event(context: &ReadContext, db: &Db, permission: Permission) -> Result<(), Refusal> {
    let sql = "SELECT event_key, event_state FROM {DBNICK}_oper WHERE command = ? AND event_key <> ''";
    let Some((key, state)) = db.query_first::<(String, String)>(sql, cells![permission.key()])? else {
        return Ok(());
    };
    let state = if state.is_empty() { "ALONE" } else { &state };
    let data = json!({"user_id": context.user.id, "command": permission.key()}).to_string();
    let columns = ["user_id", "key_name", "state", "data", "for_users", "for_groups", "date_time"];
    db.insert_rows(
        "user_event",
        &columns,
        [cells![context.user.id, key, state, data, "", "", context.format_store_time()]],
    )?;
    // The Melbis desktop application detects new events by the table's dirty flag.
    context.php.mark_tables_dirty(&["user_event"])
}

fn delete_expired_rows(context: &ReadContext, db: &Db) -> Result<(), Refusal> {
    let now = context.now.as_second();
    [
        ("DELETE FROM {DBNICK}_mcp_nonce WHERE expires < ?", now),
        ("DELETE FROM {DBNICK}_mcp_call WHERE at < ?", now - DAY_SECONDS),
        ("DELETE FROM {DBNICK}_mcp_log WHERE at < ?", now - AUDIT_RETENTION_DAYS * DAY_SECONDS),
    ]
    .into_iter()
    .try_for_each(|(sql, cutoff)| db.execute_sql(sql, cells![cutoff]).map(drop))
}
