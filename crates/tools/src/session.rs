//! `session_*`: sign-in, rule acceptance and conversation directories.

mod connect;
mod recipe;

use melbis_session::companion::{self, CompanionState};
use melbis_session::{Run, StoreList, Target, Topic};
use melbis_wire::Effect;

use crate::access::SessionPhase;
use crate::prelude::*;

pub const TOOLS: &[ToolEntry] = &[
    ToolEntry::new::<Init>(),
    ToolEntry::new::<connect::Connect>(),
    ToolEntry::new::<RulesAccept>(),
    ToolEntry::new::<Clear>(),
];

/// Show where session_connect would sign in, or with `recipe` the steps of a common task.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Init {
    recipe: Option<recipe::Recipe>,
}

impl Tool for Init {
    const NAME: &str = "session_init";
    const ACCESS: Access = Access::from_effect(Effect::Read).with_required_phase(SessionPhase::Any);

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        if let Some(recipe) = self.recipe {
            return Ok(ToolOutput::from_text(recipe.0));
        }
        let target = &call.router.options().target;
        let store = target.resolve_store();
        let companion_status =
            companion::get_status(store.as_ref().ok().map(|store| store.directory.as_path())).await;
        let run = Run::from_env();
        let data = json!({
            "stores": StoreList::load_from_disk().unwrap_or_default().stores,
            "store": store.as_ref().ok().map(|store| &store.directory),
            "pinned": target.is_pinned(),
            "program": companion_status,
            "connect": store.is_ok(),
            "event": run.as_ref().unwrap_or(&None),
        });
        let saved_key_hint = "The key that `melbis-mcp login` saved will be used. If there is none, the user \
            must run that, or open this store with `melbis-mcp open`.";
        let needs_key =
            companion_status.state != CompanionState::Running && !matches!(target, Target::Embedded(_));
        let messages = [
            run.map_or_else(|refusal| Some(refusal.message), |run| Some(run?.get_instructions().into())),
            store.map_or_else(|refusal| Some(refusal.message), |_| needs_key.then(|| saved_key_hint.into())),
        ];
        Ok(ToolOutput::from_data(&data)
            .with_text(messages.into_iter().flatten().collect::<Vec<_>>().join("\n")))
    }
}

/// Accept rules that you have read, with the code that came with them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RulesAccept {
    tool: String,
    code: String,
}

impl Tool for RulesAccept {
    const NAME: &str = "session_rules_accept";
    const ACCESS: Access = Access::from_effect(Effect::Read).with_required_phase(SessionPhase::Connected);

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let tool = call.router.find_tool(&self.tool)?;
        // An MCP client may parse an all-digit code as a number, and drop its leading zeros.
        let code = format!("{:0>8}", self.code);
        let files =
            call.get_preconditions().accept_rules(call.get_session(), tool, &code, call.router.library())?;
        Ok(ToolOutput::from_text(format!("accepted: {files} - go on with the call.")))
    }
}

/// List this client's conversation directories, or delete those of `topics`. No undo.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Clear {
    #[schemars(with = "Option<Vec<String>>")]
    topics: Option<Vec<Topic>>,
}

impl Tool for Clear {
    const NAME: &str = "session_clear";
    const ACCESS: Access = Access::from_effect(Effect::Destroy);

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let session = call.get_session();
        let Some(topics) = self.topics else {
            let topics = session.conversations.list_usage();
            let size: u64 = topics.iter().map(|usage| usage.size).sum();
            return Ok(ToolOutput::from_data(
                &json!({"current": session.topic, "topics": topics, "size": size}),
            ));
        };
        let (mut removed, mut missing) = (Vec::new(), Vec::new());
        for topic in topics {
            let existed = session.conversations.remove_topic(&topic).map_err(|refusal| {
                refusal.map_message(|message| format!("{} Removed before it: {}.", message, json!(removed)))
            })?;
            if existed { &mut removed } else { &mut missing }.push(topic);
        }
        Ok(ToolOutput::from_data(&json!({"removed": removed, "missing": missing})))
    }
}
