//! A permission's row in `oper`: whether it is granted, its allowed hours and its load limits.

use melbis_store_db::{Cell, DbReader, format_placeholders};
use melbis_wire::{Code, Permission, Refusal};

use super::{ReadContext, User};

/// Whether the `oper` row `o` is granted. Its parameters are a user id and a group id.
pub(crate) const IS_GRANTED_SQL: &str =
    "o.id IN (SELECT oper_id FROM {DBNICK}_oper_right WHERE oper_id > 0 AND (user_id = ? OR group_id = ?))";

pub(crate) struct Operation {
    pub permission: Option<Permission>,
    pub is_granted: bool,
    allowed_hours: [String; 2],
    /// The maximum load averages over 1, 5 and 15 minutes. 0 means unlimited.
    load_limits: [f64; 3],
}

/// Loads the operations whose permission equals or implies `required`.
pub(crate) fn load_operations(
    db: &DbReader,
    user: &User,
    required: Permission,
) -> Result<Vec<Operation>, Refusal> {
    let keys: Vec<Cell> = Permission::ALL
        .iter()
        .filter(|permission| permission.implies_permission(required))
        .map(|permission| permission.key().into())
        .collect();
    let sql = format!(
        "SELECT command, allow_from, allow_to, load_max_1, load_max_5, load_max_15, \
         {IS_GRANTED_SQL} \
         FROM {{DBNICK}}_oper o WHERE command IN ({})",
        format_placeholders(keys.len())
    );
    let parse_row = |(key, start, end, max_load_1, max_load_5, max_load_15, is_granted): (
        String,
        String,
        String,
        _,
        _,
        _,
        _,
    )| Operation {
        permission: Permission::from_key(&key),
        is_granted,
        // Only the time component of these datetimes is used.
        allowed_hours: [start, end].map(|datetime| datetime.rsplit(' ').next().unwrap_or_default().into()),
        load_limits: [max_load_1, max_load_5, max_load_15],
    };
    let params = [vec![user.id.into(), user.group_id.into()], keys].concat();
    Ok(db.query_rows(&sql, &params)?.into_iter().map(parse_row).collect())
}

pub(crate) fn check_operation(context: &ReadContext, permission: Permission) -> Result<(), Refusal> {
    let operations = load_operations(context.db, &context.user, permission)?;
    if !context.user.is_owner() && !operations.iter().any(|operation| operation.is_granted) {
        return Err(Refusal::new(
            Code::AccessDenied,
            format!(
                "{} lacks the permission {}. The owner must grant it in the Melbis desktop application.",
                context.user.login,
                permission.key()
            ),
        ));
    }
    let Some(operation) = operations.iter().find(|operation| operation.permission == Some(permission)) else {
        return Ok(());
    };
    operation.check_hours(&context.get_local_time().strftime("%H:%M:%S").to_string())?;
    operation.check_load()
}

impl Operation {
    fn check_hours(&self, now: &str) -> Result<(), Refusal> {
        let [start, end] = self.allowed_hours.each_ref().map(String::as_str);
        let is_allowed = if start <= end { start <= now && now <= end } else { start <= now || now <= end };
        if is_allowed {
            return Ok(());
        }
        Err(Refusal::new(
            Code::CommandTimeout,
            format!(
                "this operation is allowed from {start} to {end}, and the store's time is {now}. \
                 Wait, or ask the owner to change them."
            ),
        ))
    }

    fn check_load(&self) -> Result<(), Refusal> {
        if self.load_limits == [0.0; 3] {
            return Ok(());
        }
        // Hosted stores run on Linux. Other systems run only the demo, where the load counts as zero.
        let load_averages = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
        let loads: Vec<_> = load_averages.split(' ').take(3).collect();
        let exceeds_limit =
            |(load, limit): (&&str, f64)| limit != 0.0 && load.parse().is_ok_and(|load: f64| load > limit);
        if loads.iter().zip(self.load_limits).any(exceeds_limit) {
            let loads = loads.join(" ");
            return Err(Refusal::new(
                Code::CommandLoadMax,
                format!("{loads} is the server's load, which is too high for this operation. Try later."),
            ));
        }
        Ok(())
    }
}
