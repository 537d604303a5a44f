//! The context of one tool call.

use std::sync::{Arc, Mutex};

use melbis_protocol::Progress;
use melbis_session::{Run, Session};
use melbis_wire::frame::{Parts, Sink};
use melbis_wire::{Code, Command, Refusal};

use crate::options::build_read_only_error;
use crate::preconditions::Preconditions;
use crate::router_state::RouterState;
use crate::sessions::{OpenSession, Selection};

pub(crate) struct Call {
    pub router: Arc<RouterState>,
    /// The tool's name, once the router has found it.
    pub tool_name: &'static str,
    /// The MCP client's name.
    pub client_name: Arc<str>,
    pub thread_id: Option<String>,
    pub progress: Progress,
    /// The session selected when the call began. A later sign-in does not affect a running call.
    pub selection: Option<Selection>,
    pub warnings: Mutex<Vec<String>>,
}

impl Call {
    pub fn get_session(&self) -> &Session {
        &self.get_open_session().session
    }

    pub fn get_preconditions(&self) -> &Preconditions {
        &self.get_open_session().preconditions
    }

    fn get_open_session(&self) -> &OpenSession {
        &self.selection.as_ref().expect("the router selects a session for every tool that needs one").open
    }

    /// Rejects `operation` under `--read-only`, in the Dispatcher's test run, or if the session is ambiguous.
    pub fn check_write_allowed(&self, operation: &str) -> Result<(), Refusal> {
        if self.router.options().read_only {
            return Err(build_read_only_error(operation));
        }
        if self.get_session().run.is_some_and(Run::is_test) {
            return Err(Refusal::new(
                Code::ReadOnly,
                format!("{operation} writes, and the Dispatcher's test run may not."),
            ));
        }
        if let Some(topics) =
            self.selection.as_ref().and_then(|selection| selection.ambiguous_topics.as_ref())
        {
            return Err(Refusal::new(
                Code::BadArgument,
                format!(
                    "{operation} writes, and several sessions are open: {topics}. Pass the topic that you \
                     connected with as `session`, in every call."
                ),
            ));
        }
        Ok(())
    }

    /// Runs a command that has no binary streams.
    pub async fn send_command<C: Command>(&self, command: &C) -> Result<C::Reply, Refusal> {
        self.exchange_streams(command, &[], &mut Parts::default()).await
    }

    /// Runs a command with `uploads` as its binary streams. The reply's streams are written to `sink`.
    pub async fn exchange_streams<C: Command>(
        &self,
        command: &C,
        uploads: &[&[u8]],
        sink: &mut dyn Sink,
    ) -> Result<C::Reply, Refusal> {
        let client = self.get_session().client().clone().with_action(self.tool_name);
        let response = client.exchange(command, uploads, sink).await;
        response.warnings.into_iter().for_each(|warning| self.add_warning(warning));
        response.result
    }

    /// Adds a warning to the call's result, unless it is a duplicate.
    pub fn add_warning(&self, warning: String) {
        let mut warnings = self.warnings.lock().unwrap();
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
}
