//! The event that triggered a dispatcher run, and its principal.
//!
//! The client sends only the event id. The audience and the principal are loaded on every request.

use jiff::SignedDuration;
use melbis_store_db::cells;
use melbis_wire::Refusal;
use melbis_wire::event::{Event, Principal};
use melbis_wire::session::SignInReply;
use serde_json::Value;

use crate::context::ReadContext;
use crate::context::User;
use crate::handlers::session::describe_user;

/// An older event has no principal; otherwise its id would delegate that user's grants indefinitely.
const PRINCIPAL_LIFETIME: SignedDuration = SignedDuration::from_hours(24);

/// Returns the user whose AI tool grants this request may use as a fallback.
pub(crate) fn find_principal(context: &ReadContext) -> Result<Option<User>, Refusal> {
    load_event_scope(context)?.map_or(Ok(None), |scope| scope.load_principal(context))
}

/// Adds the event and its principal to the sign-in `reply`.
pub(crate) fn add_event_to_reply(context: &ReadContext, reply: &mut SignInReply) -> Result<(), Refusal> {
    let Some(id) = context.envelope.event else { return Ok(()) };
    let sql = "SELECT NULLIF(user_id, 0), key_name, state, COALESCE(date_time, ''), COALESCE(data, '') \
               FROM {DBNICK}_user_event WHERE id = ?";
    let row: Option<(_, _, _, _, String)> = context.db.query_first(sql, cells![to_row_id(id)])?;
    let (Some((user_id, key, state, time, data)), Some(scope)) = (row, load_event_scope(context)?) else {
        context.add_warning(format!("The store has no event {id}, so this run has nothing to act on. Stop."));
        return Ok(());
    };
    let data = match scope.audience {
        Audience::OtherUsers => {
            context.add_warning(format!(
                "Event {id} is addressed to other users, so its data is withheld. Stop."
            ));
            Value::Null
        }
        _ if data.is_empty() => Value::Null,
        _ => serde_json::from_str(&data).unwrap_or(Value::String(data)),
    };
    reply.event = Some(Event { id, user_id, key, state, time, data });
    if scope.is_expired && scope.principal_id.is_some_and(|id| id != 0) {
        context.add_warning(format!(
            "Event {id} is more than 24 hours old, so this run does not get its principal's grants."
        ));
    }
    if let Some(account) = scope.load_principal(context)? {
        let (user, group) = describe_user(context, &account)?;
        let group = group.map(|group| group.skey);
        reply.principal = Some(Principal { id: user.id, login: user.login, name: user.name, group });
    }
    Ok(())
}

struct EventScope {
    audience: Audience,
    principal_id: Option<u32>,
    is_expired: bool,
}

impl EventScope {
    fn load_principal(&self, context: &ReadContext) -> Result<Option<User>, Refusal> {
        let Self { audience: Audience::CurrentUser, principal_id: Some(id), is_expired: false } = *self
        else {
            return Ok(None);
        };
        Ok(User::find_by_id(context.db, id)?.filter(|user| !user.is_blocked))
    }
}

enum Audience {
    /// Addressed by user id or by group id.
    CurrentUser,
    Everyone,
    OtherUsers,
}

fn load_event_scope(context: &ReadContext) -> Result<Option<EventScope>, Refusal> {
    let Some(id) = context.envelope.event else { return Ok(None) };
    let sql = "SELECT princ_id, COALESCE(for_users, ''), COALESCE(for_groups, ''), \
               COALESCE(date_time < ?, TRUE) FROM {DBNICK}_user_event WHERE id = ?";
    let oldest_time = context.config.format_timestamp(context.now - PRINCIPAL_LIFETIME);
    let row: Option<(_, String, String, _)> =
        context.db.query_first(sql, cells![oldest_time, to_row_id(id)])?;
    Ok(row.map(|(principal_id, users, groups, is_expired)| {
        let contains_id = |list: &str, id: u32| list.split(',').any(|item| item.trim().parse() == Ok(id));
        let audience = if contains_id(&users, context.user.id)
            || context.user.group_id.is_some_and(|id| contains_id(&groups, id))
        {
            Audience::CurrentUser
        } else if users.trim().is_empty() && groups.trim().is_empty() {
            Audience::Everyone
        } else {
            Audience::OtherUsers
        };
        EventScope { audience, principal_id, is_expired }
    }))
}

/// SQLite compares only signed 64-bit integers, so a larger `event_id` maps to -1, which matches no row.
fn to_row_id(event_id: u64) -> i64 {
    event_id.try_into().unwrap_or(-1)
}
