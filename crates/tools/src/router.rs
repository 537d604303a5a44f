//! The tool router. It owns the sessions, and dispatches every tool call.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use melbis_protocol::{CallToolResult, ToolDefinition, ToolProvider};
use melbis_rules::INSTRUCTIONS;
use melbis_session::Session;
use melbis_wire::{Code, Nonce, Refusal};
use serde_json::Value;
use serde_json::value::RawValue;
use tracing::Instrument;

use crate::access::SessionPhase;
use crate::call::Call;
use crate::definition::ToolEntry;
use crate::options::{Caller, Options, build_read_only_error};
use crate::output::ToolOutput;
use crate::preconditions::Preconditions;
use crate::router_state::RouterState;
use crate::sessions::{OpenSession, SESSION_ARGUMENT, Selection};
use crate::{arguments, catalog, descriptions};

/// The tools of one server process. Clones share the sessions.
#[derive(Clone)]
pub struct ToolRouter {
    state: Arc<RouterState>,
    schemas: Arc<Mutex<HashMap<&'static str, Arc<Value>>>>,
}

impl ToolRouter {
    /// Performs no store or disk access.
    pub fn new(options: Options) -> Self {
        let tools = catalog::iter_all_tools().map(ToolEntry::to_metadata).collect();
        Self { state: Arc::new(RouterState::new(options, tools)), schemas: Arc::default() }
    }

    fn find_tool(&self, name: &str) -> Result<&'static ToolEntry, Refusal> {
        match catalog::find_tool(name)? {
            tool if !self.state.options().serves_family(tool.to_metadata()) => Err(Refusal::new(
                Code::UnknownTool,
                format!("{name} is excluded by --tools. The user can add its family there."),
            )),
            tool if !self.state.options().allows_effect(tool.to_metadata()) => {
                Err(build_read_only_error(name))
            }
            tool => Ok(tool),
        }
    }

    async fn dispatch_call(
        &self,
        call: &mut Call,
        name: &str,
        raw: Option<&RawValue>,
    ) -> Result<ToolOutput, Refusal> {
        let tool = self.find_tool(name)?;
        call.tool_name = tool.name;
        let mut arguments = arguments::decode_arguments(raw, &self.get_schema(tool))?;
        // A model that passes its topic to every tool passes it to those that need no session too.
        let topic = arguments::take_string(&mut arguments, SESSION_ARGUMENT)?;
        let selection =
            self.state.sessions().read().await.select_session(topic.as_deref(), call.thread_id.as_deref());
        if tool.access.required_phase == SessionPhase::Any {
            call.selection = selection.ok();
        } else {
            let Selection { open, ambiguous_topics } = call.selection.insert(selection?);
            let (open, is_ambiguous) = (open.clone(), ambiguous_topics.is_some());
            let OpenSession { session, preconditions } = &*open;
            self.state.options().target.check_store_unchanged(&session.store)?;
            Preconditions::check_permission(session, tool.to_metadata())?;
            if tool.access.effect.is_write() {
                call.check_write_allowed(name)?;
            }
            if is_ambiguous {
                let topic = session.topic.as_str();
                call.add_warning(format!(
                    "Several sessions are open, and this call used {topic}. Pass your topic as `session`."
                ));
            }
            if self.state.options().caller == Caller::Agent {
                preconditions.check_notes_and_rules(session, tool.to_metadata(), self.state.library())?;
            }
        }
        (tool.handler)(arguments, call).await
    }

    fn get_schema(&self, tool: &ToolEntry) -> Arc<Value> {
        let mut schemas = self.schemas.lock().unwrap();
        let parse =
            || serde_json::from_str(descriptions::get_description(tool).schema.get()).expect("valid JSON");
        schemas.entry(tool.name).or_insert_with(parse).clone()
    }
}

impl ToolProvider for ToolRouter {
    fn get_instructions(&self) -> String {
        INSTRUCTIONS.trim_end().into()
    }

    fn list_tools(&self) -> Vec<ToolDefinition> {
        let tools =
            catalog::iter_all_tools().filter(|tool| self.state.options().serves_tool(tool.to_metadata()));
        let mut definitions: Vec<_> = tools.map(catalog::build_definition).collect();
        definitions
            .iter_mut()
            .for_each(|definition| definition.hints.read_only |= self.state.options().read_only);
        definitions
    }

    async fn call_tool(&self, request: melbis_protocol::ToolCall) -> CallToolResult {
        let melbis_protocol::ToolCall { tool, arguments, client_name, thread_id, progress } = request;
        let (tool_name, selection, warnings) = Default::default();
        let mut call = Call {
            router: self.state.clone(),
            tool_name,
            client_name,
            thread_id,
            progress,
            selection,
            warnings,
        };
        // Only a known name is logged: `tool` is arbitrary input.
        let span = tracing::info_span!("tool", name = catalog::find_tool(&tool).ok().map(|tool| tool.name));
        let started_at = Instant::now();
        let result =
            self.dispatch_call(&mut call, &tool, arguments.as_deref()).instrument(span.clone()).await;
        let code = result.as_ref().err().map(|refusal| refusal.code.name());
        tracing::info!(parent: span, code, elapsed = ?started_at.elapsed(), "finished");

        let warnings = call.warnings.into_inner().unwrap();
        let output = match result {
            Ok(output) => output.with_text(warnings.join("\n")),
            Err(refusal) => ToolOutput::from_refusal(&refusal, warnings),
        };
        let session = call.selection.as_ref().map(|selection| &selection.open.session);
        let get_overflow_path = || {
            let name = format!("{:.8}.txt", Nonce::new_random().as_str());
            Some(session?.directory.join("answers").join(name).into())
        };
        output.into_result(&session.map(Session::secrets).unwrap_or_default(), get_overflow_path)
    }
}
