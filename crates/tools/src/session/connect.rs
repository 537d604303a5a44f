//! `session_connect`.

use melbis_session::{Session, SessionRequest, Topic, write_atomically};
use melbis_wire::memory::{Note, NoteSummary};
use melbis_wire::{Effect, Permission};
use serde_json::Value;

use super::recipe::Recipe;
use crate::access::SessionPhase;
use crate::output::MAX_TEXT_BYTES;
use crate::preconditions::{self, Preconditions};
use crate::prelude::*;
use crate::sessions::OpenSession;
use crate::{Family, memory};

/// Above this total size, a warning suggests cleaning up the conversation directories.
const CLEANUP_THRESHOLD_BYTES: u64 = 1 << 30;

/// Sign in to the store. Call this first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Connect {
    /// One word that names this conversation
    #[schemars(with = "String")]
    topic: Topic,
    /// Reuse the topic's directory
    #[serde(default, rename = "continue")]
    continues: bool,
    /// Families you will use: their rules and the notes come now
    #[serde(default)]
    prepare: Vec<Family>,
    recipe: Option<Recipe>,
}

impl Tool for Connect {
    const NAME: &str = "session_connect";
    const ACCESS: Access = Access::from_effect(Effect::Read).with_required_phase(SessionPhase::Any);

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let options = call.router.options();
        let mut sessions = call.router.sessions().write().await;
        let request = SessionRequest {
            action: call.tool_name,
            target: &options.target,
            login: options.login.as_deref(),
            client_name: &call.client_name,
            topic: self.topic.clone(),
            allow_existing: self.continues,
            with_notes: !self.prepare.is_empty(),
        };
        let (mut session, engine_warnings) = Session::sign_in(request).await.inspect_err(|refusal| {
            if refusal.code != Code::TopicTaken {
                sessions.close_session(&self.topic);
            }
        })?;
        engine_warnings.into_iter().for_each(|warning| call.add_warning(warning));
        spill_large_event(&mut session)?;
        let prepared_tools =
            call.router.iter_tools().filter(|tool| self.prepare.contains(&Family::from_tool_name(tool.name)));
        let preconditions = Preconditions::new(&session, prepared_tools.collect());

        let cache = session.conversations.get_total_usage();
        let library = call.router.library();
        let mut paragraphs = collect_warnings(&session, cache.size);
        paragraphs.push(preconditions::render_rules(&library.load_connect_rules(), &session));
        paragraphs.extend(format_notes(&session));
        paragraphs.extend(preconditions.format_prepared_rules(&session, library));
        paragraphs.extend(self.recipe.map(|recipe| format!("--- recipe ---\n{}", recipe.0)));
        let data = describe_session(call, &session, json!(cache));
        let topic = session.topic.clone();
        sessions.insert_session(OpenSession { session, preconditions }, call.thread_id.clone());
        if sessions.select_session(None, call.thread_id.as_deref())?.ambiguous_topics.is_some() {
            let topic = topic.as_str();
            paragraphs
                .insert(0, format!("Other sessions are open. Pass \"session\": \"{topic}\" in every call."));
        }
        Ok(ToolOutput::from_data(&data)
            .with_text(paragraphs.join("\n\n"))
            .with_truncation_hint("Prepare fewer families."))
    }
}

fn describe_session(call: &Call, session: &Session, cache: Value) -> Value {
    let welcome = &session.welcome;
    let granted = call.router.iter_tools().filter(|&tool| {
        call.router.options().serves_tool(tool) && Preconditions::check_permission(session, tool).is_ok()
    });
    let mut user = json!(welcome.user);
    user["from"] = json!(session.origin);
    json!({
        "store": {
            "name": session.store.name,
            "url": session.client().account().address.to_string(),
            "folder": session.store.directory,
            "pinned": call.router.options().target.is_pinned(),
        },
        "user": user,
        "group": welcome.group,
        "princ": welcome.principal,
        "event": welcome.event,
        "demo": welcome.demo,
        "folder": session.directory,
        "cache": cache,
        "build": welcome.build,
        "memory": welcome.memory.as_ref().map(|memory| json!({"notes": memory.notes, "critical": memory.critical.len()})),
        "tools": welcome.tools,
        "tasks": (!welcome.are_tasks_hidden).then_some(&welcome.tasks),
        "granted": granted.map(|tool| tool.name).collect::<Vec<_>>(),
    })
}

fn collect_warnings(session: &Session, cache_size: u64) -> Vec<String> {
    let welcome = &session.welcome;
    let format_denial = |feature, permission| {
        format!(
            "{feature} not accessible to this user. The owner can grant \"{}\".",
            welcome.get_permission_path(permission)
        )
    };
    let demo_warning = "This store is in demo mode (admin.here): no licence is checked, and the vendor's own engine \
                accepts anyone as an administrator. If it is a real shop, tell the user before anything else.";
    let cleanup_hint =
        "The conversation directories exceed 1 GiB. Offer to clean them up with session_clear.";
    let no_tools_hint =
        "The store has no AI tools. The owner must write them under Development -> AI Components.";
    [
        session.run.map(|run| run.get_instructions().into()),
        welcome.demo.then(|| demo_warning.into()),
        (cache_size > CLEANUP_THRESHOLD_BYTES).then(|| cleanup_hint.into()),
        (!welcome.has_permission(Permission::MemoryLoad))
            .then(|| format_denial("Memory is", Permission::MemoryLoad)),
        welcome.tools.is_none().then(|| format_denial("The list of AI tools is", Permission::ToolList)),
        (welcome.tools == Some(0)).then(|| no_tools_hint.into()),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Moves large event data to `event.json`, so that truncation does not drop the rules from the result.
fn spill_large_event(session: &mut Session) -> Result<(), Refusal> {
    let Some(event) = &mut session.welcome.event else { return Ok(()) };
    let (data, file) = (event.data.to_string(), session.directory.join("event.json"));
    if data.len() > MAX_TEXT_BYTES / 4 {
        write_atomically(&file, data.as_bytes())?;
        event.data = json!({"too_long_to_show": file});
    }
    Ok(())
}

/// Formats the notes returned at sign-in, and instructions for loading the others.
fn format_notes(session: &Session) -> Vec<String> {
    let welcome = &session.welcome;
    let Some(memory) = welcome.memory.as_ref().filter(|_| welcome.has_permission(Permission::MemoryLoad))
    else {
        return Vec::new();
    };
    let format_note = |note: &Note| {
        let NoteSummary { id, name, kind_key, level, info, .. } = &note.summary;
        session.set_known_digest(&memory::get_digest_key(*id), Some(note.digest));
        format!("--- note {id}, {kind_key}, level {}: {name}. {info} ---\n{}", json!(level), note.body)
    };
    let mut paragraphs = Vec::from_iter(memory.delivered.iter().map(format_note));
    let delivered_count = paragraphs.len();
    if delivered_count < memory.critical.len() {
        paragraphs.push(format!(
            "Load the critical notes before any work: memory_load, ids {:?}.",
            memory.critical
        ));
    }
    if memory.instruction_count > 0
        && delivered_count <= memory.critical.len()
        && welcome.has_permission(Permission::MemoryList)
    {
        paragraphs
            .push("Other notes have instructions too. See memory_list, and load the relevant ones.".into());
    }
    paragraphs
}
