//! Sends messages to the MCP client, each as one line in a single write.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;
use serde_json::json;

use crate::json_rpc::{Id, JsonRpcError};

#[derive(Clone)]
pub(crate) struct MessageWriter(Arc<Mutex<dyn Write + Send>>);

impl MessageWriter {
    pub fn new(writer: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(writer)))
    }

    pub fn send_result(&self, id: &Id, value: impl Serialize) -> io::Result<()> {
        #[derive(Serialize)]
        struct Response<'a, T> {
            jsonrpc: &'static str,
            id: &'a Id,
            result: T,
        }
        self.send_message(&Response { jsonrpc: "2.0", id, result: value })
    }

    pub fn send_error(&self, id: Option<&Id>, error: &JsonRpcError) -> io::Result<()> {
        self.send_message(&match id {
            Some(id) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
            None => json!({"jsonrpc": "2.0", "error": error}),
        })
    }

    pub fn send_progress(&self, token: &Id, completed: u64, total: Option<u64>) -> io::Result<()> {
        let mut params = json!({"progressToken": token, "progress": completed});
        if let Some(total) = total {
            params["total"] = total.into();
        }
        self.send_message(&json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}))
    }

    fn send_message(&self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        let mut writer = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        writer.write_all(&line)?;
        writer.flush()
    }
}
