//! Checks, over HTTP, the storefront behaviour that the `shop_*` tools depend on.

use melbis_engine_client::{Client, Http};
use melbis_session::Target;
use melbis_storefront::{DebugReport, Form, PageRequest, Storefront};
use melbis_wire::health::CheckResult;
use melbis_wire::session::SignInReply;
use melbis_wire::shop::{DebugCode, IssueAgentKey};
use melbis_wire::{Code, Nonce, Refusal};

/// Returns no results if there is no PHP to serve the demo's storefront; another check reports that.
pub(super) async fn check_storefront(
    target: &Target,
    client: &Client,
    session_info: &SignInReply,
) -> Vec<CheckResult> {
    let Ok(address) = target.get_storefront_address(client).await else { return Vec::new() };
    let storefront =
        Storefront::new(address, Http::new_network(), client.get_user_agent(), &session_info.site.charset);
    let to_check_result = |subject, result: Result<&str, Refusal>| match result {
        Ok(text) => CheckResult::new_ok(subject, text),
        Err(refusal) => CheckResult::new_warning(subject, refusal.message),
    };
    vec![
        to_check_result("agent-key", check_agent_key(&storefront, client).await),
        to_check_result("report", check_debug_report(&storefront, client).await),
    ]
}

/// agent.php validates the key before it looks up the module, so a nonexistent module tests only the key.
async fn check_agent_key(storefront: &Storefront, client: &Client) -> Result<&'static str, Refusal> {
    let (key, missing_module) =
        (client.send(&IssueAgentKey {}).await?, format!("agent_{}", Nonce::new_random().as_str()));
    let page = storefront.run_agent(&key, &missing_module, &Form::default()).await?;
    match page.get_agent_error() {
        Some(Refusal { code: Code::NoModule, .. }) => Ok("agent.php accepts the key that the engine issues"),
        _ => Err(Refusal::new(
            Code::PhpError,
            format!("shop_agent will fail: agent.php returns {}", page.format_diagnostic()),
        )),
    }
}

async fn check_debug_report(storefront: &Storefront, client: &Client) -> Result<&'static str, Refusal> {
    let code = client.send(&DebugCode {}).await;
    let code = code.map_err(|refusal| refusal.map_message(|message| format!("not tested: {message}")))?;
    let mut page =
        storefront.fetch_page(PageRequest { debug_code: Some(code), ..PageRequest::default() }).await?;
    let build_missing_error = |description: String| {
        Refusal::new(Code::NotFound, format!("shop_page's `debug` will lack {description}."))
    };
    let report = DebugReport::extract_from_page(&mut page).ok_or_else(|| {
        build_missing_error(format!("its report: the home page ({}) has none", page.status))
    })?;
    match report.list_missing_keys()[..] {
        [] => Ok("the debugger's report has the keys that shop_page summarizes"),
        ref keys => Err(build_missing_error(format!(
            "{} in its summary; the saved report is complete",
            keys.join(", ")
        ))),
    }
}
