//! The names by which a second request cancels a running call.

use melbis_store_db::cells;
use melbis_wire::{Code, Digest, Nonce, Refusal};

use super::ReadContext;

/// Identifies a call. It includes the user id, so that only the same user can cancel the call.
pub(crate) struct CallName(pub String);

impl CallName {
    pub fn new(context: &ReadContext, call_id: &Nonce) -> Self {
        Self(format!("{}-{}", context.user.id, call_id.as_str()))
    }

    /// Returns the key of the call's cancellation flag in `_mcp_nonce`.
    pub fn to_flag_key(&self) -> String {
        format!("cancel {:.48}", Digest::from_content(&self.0).to_string())
    }
}

impl ReadContext<'_> {
    /// Fails if the caller has cancelled this call. Long-running handlers call it between steps.
    pub fn check_not_cancelled(&self) -> Result<(), Refusal> {
        let key = CallName::new(self, &self.envelope.call).to_flag_key();
        match self.db.query_first::<bool>("SELECT 1 FROM {DBNICK}_mcp_nonce WHERE nonce = ?", cells![key])? {
            Some(_) => Err(Refusal::new(Code::Cancelled, "the caller cancelled the call.")),
            None => Ok(()),
        }
    }
}
