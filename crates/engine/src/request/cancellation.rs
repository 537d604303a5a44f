//! `session.cancel`: cancels a running call of the same user.

use melbis_store_db::{Db, cells};
use melbis_wire::Refusal;
use melbis_wire::session::Cancel;
use serde_json::value::RawValue;

use crate::context::{CallName, ReadContext};
use crate::handler::{Handler, Reply, Route, parse_command};

pub(super) const ROUTES: &[Route] = &[Route::new::<Cancel>(Handler::Cancel)];

const FLAG_RETENTION_SECONDS: i64 = 3600;

pub(super) fn cancel_call(context: &ReadContext, db: &Db, json: &[u8]) -> Result<Reply, Refusal> {
    let name = CallName::new(context, &parse_command::<Cancel>(json)?.call);
    // Also store a flag: between two statements there is nothing to interrupt.
    let expires_at = context.now.as_second() + FLAG_RETENTION_SECONDS;
    db.insert_if_absent("{DBNICK}_mcp_nonce (nonce, expires)", cells![name.to_flag_key(), expires_at])?;
    db.interrupt_statement(&name.0).map(|_| RawValue::NULL.to_owned())
}
