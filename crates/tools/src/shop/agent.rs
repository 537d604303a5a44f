//! `shop_agent`.

use melbis_storefront::{Form, Page};
use melbis_wire::Effect;
use melbis_wire::shop::{AgentKey, IssueAgentKey};
use melbis_wire::tool::Fields;

use crate::prelude::*;

const MAX_INLINE_BYTES: usize = 8000;

/// Run an agent_* module of the store, and get what it prints.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunAgent {
    /// Its name, without .php
    #[serde(rename = "mod")]
    module: String,
    /// Arrives as $mVars['post']
    params: Option<Fields>,
}

impl Tool for RunAgent {
    const NAME: &str = "shop_agent";
    const ACCESS: Access = Access::from_effect(Effect::Destroy).with_open_world();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let module = self.module.trim().trim_end_matches(".php");
        // agent.php strips other characters, and would run a different module.
        if !module.starts_with("agent_")
            || module.contains(|character: char| !character.is_ascii_alphanumeric() && character != '_')
        {
            return Err(Refusal::new(
                Code::BadArgument,
                format!(
                    "agent.php runs only modules named agent_… with the characters A-Z, a-z, 0-9 and _, not \
                     [{module:.100}]. Open others with shop_page or shop_module."
                ),
            ));
        }
        let mut page =
            run_module(module, &Form::from_json("params", &self.params.unwrap_or_default())?, call).await?;
        super::mask_secrets(&mut [&mut page.body], call).await;
        let file = call.get_session().directory.join("runs").join(format!("{module}.txt"));
        LocalFiles::new(call).replace_file(&file, &page.body)?;
        if let Some(refusal) = page.get_agent_error() {
            let (file, diagnosis) = (file.display(), page.format_diagnostic());
            return Err(refusal.map_message(|cause| {
                format!("{module} gave no output. {cause} The body is in {file}. {diagnosis}")
            }));
        }
        let text = page.to_text();
        let data = json!({
            "mod": module, "status": page.status.as_u16(), "bytes": page.size, "time": page.elapsed.as_millis(),
            "file": file, "cut": text.len() > MAX_INLINE_BYTES,
        });
        Ok(ToolOutput::from_data(&data).with_text(&text[..text.floor_char_boundary(MAX_INLINE_BYTES)]))
    }
}

/// Requests the key on first use, so that sign-in starts no PHP, and again if the store rejects it.
async fn run_module(module: &str, params: &Form, call: &Call) -> Result<Page, Refusal> {
    let storefront = super::create_storefront(call).await?;
    let cached_key = call.get_session().agent_key.lock().unwrap().clone();
    let Some(cached_key) = cached_key else {
        return storefront.run_agent(&issue_key(call).await?, module, params).await;
    };
    let page = storefront.run_agent(&cached_key, module, params).await?;
    if page.rejects_agent_key() {
        // If the key is unchanged, the module itself sent the rejection, and must not run twice.
        let new_key = issue_key(call).await?;
        if new_key.secret != cached_key.secret {
            return storefront.run_agent(&new_key, module, params).await;
        }
    }
    Ok(page)
}

async fn issue_key(call: &Call) -> Result<AgentKey, Refusal> {
    let key = call.send_command(&IssueAgentKey {}).await?;
    call.get_session().add_secret(&key.secret);
    *call.get_session().agent_key.lock().unwrap() = Some(key.clone());
    Ok(key)
}
