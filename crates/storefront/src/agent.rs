//! `agent.php`, the entry point that runs agent modules.

use hyper::StatusCode;
use melbis_wire::shop::AgentKey;
use melbis_wire::{Code, Hint, Refusal};

use crate::{Form, Page, PageRequest, Storefront};

impl Storefront {
    /// Runs `units/<module>.php` with `params`.
    pub async fn run_agent(&self, key: &AgentKey, module: &str, params: &Form) -> Result<Page, Refusal> {
        let form =
            params.with_reserved_fields([("login", &key.login), ("secret", &key.secret), ("mod", module)])?;
        self.fetch_page(PageRequest {
            url: self.address.join_path("agent.php").into(),
            form: Some(form),
            ..PageRequest::default()
        })
        .await
    }
}

impl Page {
    /// Returns whether this is the response of `agent.php` to an unknown key.
    pub fn rejects_agent_key(&self) -> bool {
        self.status == StatusCode::FORBIDDEN && self.body == b"ACCESS_DENIED"
    }

    /// Returns the refusal if `agent.php` responded with an error instead of module output.
    pub fn get_agent_error(&self) -> Option<Refusal> {
        let has_prefix = |code: &str| self.body.starts_with(code.as_bytes());
        Some(match self.status {
            StatusCode::OK => return None,
            _ if has_prefix("ACCESS_DENIED") => Refusal::new(
                Code::AccessDenied,
                "Unless the module sent this, agent.php rejects a new key: run `melbis-mcp doctor`.",
            ),
            _ if has_prefix("NO_MODULE:") => {
                Refusal::new(Code::NoModule, "The module does not exist.").with_hint(Hint::CreateModule)
            }
            _ if has_prefix("NO_ENTRY_POINT:") => {
                Refusal::new(Code::NoEntryPoint, "Save its manifest with entry_point: 1.")
            }
            StatusCode::NOT_FOUND => Refusal::new(
                Code::NotFound,
                "Unless the module set that status, the store has no agent.php, and the owner must update \
                 it.",
            ),
            _ if self.to_text().contains("SHOP LOCKED") => {
                Refusal::new(Code::ShopIsLock, "The owner must remove shop.lock.")
            }
            _ => Refusal::new(Code::PhpError, "Its PHP failed.").with_hint(Hint::ReadErrorLog),
        })
    }
}
