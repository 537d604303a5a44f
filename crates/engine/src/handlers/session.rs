//! The sign-in handler.

use melbis_store_db::cells;
use melbis_store_site::Marker;
use melbis_wire::session::{Grant, Group, Options, SignIn, SignInReply, TaskCount, Tasks, User};
use melbis_wire::shop::Locale;
use melbis_wire::{Cell, Permission, Refusal};

use super::{event, memory};
use crate::context::{self, IS_GRANTED_SQL, ReadContext};
use crate::handler::{ReadHandler, Route};
use melbis_store_db::tree::NodePaths;

pub(crate) const ROUTES: &[Route] = &[Route::from_read::<SignIn>()];

impl ReadHandler for SignIn {
    fn handle_read(self, context: &ReadContext) -> Result<SignInReply, Refusal> {
        // PHP's temporary directory may contain every shopper's session file, so scan it only at sign-in.
        context.php.remove_stale_jobs();
        check_schema_version(context)?;
        let are_tasks_hidden = !can_read_tasks(context)?;
        let (user, group) = describe_user(context, &context.user)?;
        let mut reply = SignInReply {
            user,
            group,
            demo: context.site.has_marker(Marker::DemoMode),
            site: Locale {
                charset: context.config.charset.clone(),
                language: context.config.language.clone(),
            },
            site_root: context.site.root().to_str().map(Into::into),
            build: env!("CARGO_PKG_VERSION").into(),
            permissions: load_grants(context)?,
            memory: None,
            tools: None,
            tasks: Tasks::default(),
            are_tasks_hidden,
            event: None,
            principal: None,
        };
        if !are_tasks_hidden {
            reply.tasks.waiting =
                count_tasks(context, PENDING_TASK_CONDITION, cells![context.user.id, context.user.id])?;
            reply.tasks.assigned =
                count_tasks(context, DELEGATED_TASK_CONDITION, cells![context.user.id, context.user.id])?;
        }
        event::add_event_to_reply(context, &mut reply)?;
        let can_load_notes = reply.has_permission(Permission::MemoryLoad);
        if can_load_notes || reply.has_permission(Permission::MemoryList) {
            reply.memory = Some(memory::summarize_notes(context, self.with_notes && can_load_notes)?);
        }
        if reply.has_permission(Permission::ToolList) {
            reply.tools =
                context.db.query_first("SELECT COUNT(*) FROM {DBNICK}_agent_tool WHERE folder = 0", &[])?;
        }
        Ok(reply)
    }
}

/// Columns that build 6.5.1.536 added or renamed.
const REQUIRED_COLUMNS: [(&str, &str); 5] = [
    ("agent_memory", "for_skip"),
    ("user_event", "user_id"),
    ("user_event", "princ_id"),
    ("user_event", "for_users"),
    ("user_event", "for_groups"),
];

/// Runs one query in the common case, and inspects the tables only if that query fails.
fn check_schema_version(context: &ReadContext) -> Result<(), Refusal> {
    let columns = REQUIRED_COLUMNS.map(|(table, column)| format!("{table}.{column}")).join(", ");
    let sql = format!(
        "SELECT {columns} FROM {{DBNICK}}_agent_memory agent_memory, {{DBNICK}}_user_event user_event LIMIT 0"
    );
    let Err(refusal) = context.db.query_first::<Vec<Cell>>(&sql, &[]) else { return Ok(()) };
    for (table, column) in REQUIRED_COLUMNS {
        if !context.db.has_column(table, column)? {
            return Err(context::build_outdated_schema_error(table, column));
        }
    }
    Err(refusal)
}

/// Returns `account` and its group in their wire format.
pub(crate) fn describe_user(
    context: &ReadContext,
    account: &context::User,
) -> Result<(User, Option<Group>), Refusal> {
    let sql = "SELECT id, skey, name FROM {DBNICK}_user_group WHERE id = ?";
    let group = context.db.query_first(sql, cells![account.group_id])?;
    let context::User { id, login, name, .. } = account.clone();
    Ok((
        User { id, login, name, options: read_options_or_default(context, "user", id) },
        group.map(|(id, skey, name)| Group {
            id,
            skey,
            name,
            options: read_options_or_default(context, "user_group", id),
        }),
    ))
}

/// Returns no options if their tables have another schema, so that sign-in succeeds. `doctor` reports it.
fn read_options_or_default(context: &ReadContext, owner_table: &str, owner_id: u32) -> Options {
    read_options(context, owner_table, owner_id).unwrap_or_default()
}

/// `owner_table` is `user` or `user_group`.
pub(crate) fn read_options(
    context: &ReadContext,
    owner_table: &str,
    owner_id: u32,
) -> Result<Options, Refusal> {
    let read_by_column = |owner_column: &str| {
        let sql = format!(
            "SELECT k.skey, COALESCE(NULLIF(v.skey, ''), v.name, s.value_txt) FROM {{DBNICK}}_{owner_table}_key_set s \
             JOIN {{DBNICK}}_{owner_table}_key k ON k.id = s.key_id \
             LEFT JOIN {{DBNICK}}_{owner_table}_key_value v ON v.id = s.value_id \
             WHERE s.{owner_column} = ? AND k.skey <> ''"
        );
        context.db.query_rows::<(String, String)>(&sql, cells![owner_id]).map(Options::from_iter)
    };
    // A demo directory of stored format 1 names the group's column `group_id`.
    read_by_column(&format!("{owner_table}_id"))
        .or_else(|refusal| read_by_column("group_id").or(Err(refusal)))
}

fn load_grants(context: &ReadContext) -> Result<Vec<Grant>, Refusal> {
    let rows: Vec<(u64, u64, String, String, bool)> = context.db.query_rows(
        &format!("SELECT id, tindex, name, command, {IS_GRANTED_SQL} FROM {{DBNICK}}_oper o"),
        cells![context.user.id, context.user.group_id],
    )?;
    let paths = NodePaths::from_iter(rows.iter().map(|(id, parent, name, ..)| (*id, *parent, name.clone())));
    let build_grant = |&permission: &Permission| {
        let row = rows.iter().find(|(.., command, _)| command == permission.key());
        let is_granted = context.user.is_owner() || row.is_some_and(|(.., is_granted)| *is_granted);
        Grant {
            permission,
            path: row.map_or_else(|| permission.key().into(), |(id, ..)| paths.format_path(*id)),
            is_granted,
        }
    };
    Ok(Permission::ALL.iter().map(build_grant).collect())
}

/// If `oper` has no row for the scheduler's permission, every user can read tasks.
fn can_read_tasks(context: &ReadContext) -> Result<bool, Refusal> {
    let sql =
        &format!("SELECT MAX({IS_GRANTED_SQL}) FROM {{DBNICK}}_oper o WHERE command = 'GET_SCHED_TASK'");
    Ok(context.user.is_owner()
        || context.db.query_first(sql, cells![context.user.id, context.user.group_id])? != Some(Some(false)))
}

const PENDING_TASK_CONDITION: &str = "(t.exec_id = ? AND t.state_key IN ('kNew', 'kTrans', 'kExplain')) \
                       OR (t.user_id = ? AND t.state_key = 'kDone')";
const DELEGATED_TASK_CONDITION: &str = "t.user_id = ? AND t.exec_id <> ? AND t.state_key <> 'kClose'";

fn count_tasks(context: &ReadContext, condition: &str, params: &[Cell]) -> Result<Vec<TaskCount>, Refusal> {
    let sql = format!(
        "SELECT t.state_key, COALESCE((SELECT MIN(value_txt) FROM {{DBNICK}}_key_value \
         WHERE key_code = 'TASK_STATE_KEY' AND key_name = t.state_key), t.state_key), COUNT(*) \
         FROM {{DBNICK}}_user_task t WHERE {condition} GROUP BY t.state_key ORDER BY t.state_key"
    );
    Ok(context
        .db
        .query_rows(&sql, params)?
        .into_iter()
        .map(|(state, name, count)| TaskCount { state, name, count })
        .collect())
}
