//! The event loop, which handles requests and tracks running calls.

use std::collections::HashMap;
use std::future::poll_fn;
use std::io::{self, BufReader, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::{self, AbortHandle, JoinError, JoinSet};

use crate::incoming::{Message, Request};
use crate::json_rpc::{Id, JsonRpcError};
use crate::lines::{MAX_LINE_BYTES, read_next_line};
use crate::outgoing::MessageWriter;
use crate::revision::Revision;
use crate::{CallToolResult, ContentBlock, Progress, ToolCall, ToolProvider};

/// After EOF on the input, running calls are cancelled once none has completed within this timeout.
const SHUTDOWN_IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// Serves MCP on stdin and stdout until the MCP client closes either.
pub async fn serve_stdio(
    name: &'static str,
    version: &'static str,
    tools: impl ToolProvider,
) -> io::Result<()> {
    Server::new(name, version, tools, MessageWriter::new(io::stdout())).serve_requests(io::stdin()).await
}

pub(crate) struct Server<T> {
    name: &'static str,
    version: &'static str,
    tools: Arc<T>,
    output: MessageWriter,
    revision: Option<Revision>,
    client_name: Arc<str>,
    tasks: JoinSet<(Id, CallToolResult)>,
    /// The calls that still need a response, by request id.
    running_calls: HashMap<Id, RunningCall>,
}

struct RunningCall {
    task: AbortHandle,
    progress: Progress,
}

impl Drop for RunningCall {
    fn drop(&mut self) {
        self.progress.stop_reporting();
        self.task.abort();
    }
}

impl<T: ToolProvider> Server<T> {
    pub fn new(name: &'static str, version: &'static str, tools: T, output: MessageWriter) -> Self {
        let (tools, tasks, running_calls) = (Arc::new(tools), JoinSet::new(), HashMap::new());
        Self {
            name,
            version,
            tools,
            output,
            revision: None,
            client_name: Arc::default(),
            tasks,
            running_calls,
        }
    }

    pub async fn serve_requests(mut self, input: impl Read + Send + 'static) -> io::Result<()> {
        let result = self.run_event_loop(spawn_reader_thread(input)?).await;
        self.running_calls.clear();
        // Wait until the futures are dropped, so that their destructors stop any work they started.
        self.tasks.shutdown().await;
        match result {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result,
        }
    }

    async fn run_event_loop(&mut self, mut receiver: mpsc::UnboundedReceiver<Message>) -> io::Result<()> {
        loop {
            tokio::select! {
                // Poll `receiver` first, so that a queued cancellation takes priority over the response.
                biased;
                message = receiver.recv() => match message {
                    Some(message) => self.handle_message(message)?,
                    None => break,
                },
                Some(join_result) = self.tasks.join_next_with_id() => self.send_call_result(join_result)?,
            }
        }
        while let Ok(Some(join_result)) =
            tokio::time::timeout(SHUTDOWN_IDLE_TIMEOUT, self.tasks.join_next_with_id()).await
        {
            self.send_call_result(join_result)?;
        }
        Ok(())
    }

    fn handle_message(&mut self, message: Message) -> io::Result<()> {
        match message {
            Message::Request(id, _) if self.running_calls.contains_key(&id) => {
                self.output.send_error(
                    Some(&id),
                    &JsonRpcError::invalid_request("The request `id` is in use by a running call."),
                )?;
            }
            Message::Request(id, request) => self.handle_request(id, request)?,
            Message::Cancel(id) => drop(self.running_calls.remove(&id)),
            Message::Invalid(None, error)
                if !self.revision.is_some_and(Revision::allows_error_without_id) =>
            {
                tracing::error!("{}", error.message);
            }
            Message::Invalid(id, error) => self.output.send_error(id.as_ref(), &error)?,
            Message::Ignored => {}
        }
        Ok(())
    }

    fn handle_request(&mut self, id: Id, request: Request) -> io::Result<()> {
        match request {
            Request::Initialize { revision, client_name } => {
                let revision = Revision::negotiate_revision(&revision);
                (self.revision, self.client_name) = (Some(revision), client_name.into());
                let initialize_result = json!({
                    "protocolVersion": revision.as_str(),
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": self.name, "version": self.version},
                    "instructions": self.tools.get_instructions(),
                });
                self.output.send_result(&id, initialize_result)
            }
            Request::Ping => self.output.send_result(&id, json!({})),
            Request::ListTools => {
                self.output.send_result(&id, HashMap::from([("tools", self.tools.list_tools())]))
            }
            Request::EmptyList { field } => self.output.send_result(&id, json!({field: []})),
            Request::CallTool { tool, arguments, progress_token, thread_id } => {
                let progress =
                    progress_token.map(|token| Progress::new(&self.output, token)).unwrap_or_default();
                self.spawn_call(
                    id,
                    ToolCall { tool, arguments, client_name: self.client_name.clone(), thread_id, progress },
                );
                Ok(())
            }
        }
    }

    fn spawn_call(&mut self, id: Id, call: ToolCall) {
        let (tools, request_id, progress) = (self.tools.clone(), id.clone(), call.progress.clone());
        let task = self.tasks.spawn(async move {
            let progress = call.progress.clone();
            let result = catch_panic(async { tools.call_tool(call).await }).await;
            if let Some(delay) = progress.stop_reporting() {
                tokio::time::sleep(delay).await;
            }
            (id, result)
        });
        self.running_calls.insert(request_id, RunningCall { task, progress });
    }

    /// A cancelled call gets no response, even if it had already completed and its id has been reused.
    fn send_call_result(
        &mut self,
        join_result: Result<(task::Id, (Id, CallToolResult)), JoinError>,
    ) -> io::Result<()> {
        match join_result {
            Ok((task, (id, result)))
                if self.running_calls.get(&id).is_some_and(|call| call.task.id() == task) =>
            {
                self.running_calls.remove(&id);
                self.output.send_result(&id, result)
            }
            _ => Ok(()),
        }
    }
}

/// A dedicated thread wakes the runtime once per message; tokio's stdin adds two thread switches per read.
///
/// The channel is unbounded to avoid a deadlock with an MCP client that writes all its requests before it
/// reads any response.
fn spawn_reader_thread(input: impl Read + Send + 'static) -> io::Result<mpsc::UnboundedReceiver<Message>> {
    let (sender, receiver) = mpsc::unbounded_channel();
    std::thread::Builder::new().name("stdin".into()).spawn(move || {
        let mut input = BufReader::with_capacity(64 << 10, input);
        while let Ok(Some(line)) =
            read_next_line(&mut input, MAX_LINE_BYTES).inspect_err(|error| tracing::error!("stdin: {error}"))
            && sender.send(line.into()).is_ok()
        {}
    })?;
    Ok(receiver)
}

async fn catch_panic(call: impl Future<Output = CallToolResult>) -> CallToolResult {
    let mut call = pin!(call);
    poll_fn(|cx| {
        catch_unwind(AssertUnwindSafe(|| call.as_mut().poll(cx))).unwrap_or_else(|_| {
            let text = "ERROR: this call hit an internal server error and may be partially applied. \
                        Check its effect before you repeat it. Other calls still work; the server's log has the details.";
            Poll::Ready(CallToolResult { blocks: vec![ContentBlock::Text(text.into())], is_error: true })
        })
    })
    .await
}
