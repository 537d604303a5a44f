//! The sessions of one process. An MCP client may run several conversations in it, so each call selects one.

use std::sync::Arc;

use melbis_session::{Session, Topic};
use melbis_wire::{Code, Refusal};

use crate::preconditions::Preconditions;

/// The argument, on every tool that needs a session, whose value is the session's topic.
pub(crate) const SESSION_ARGUMENT: &str = "session";
/// At this count, a new session evicts the oldest.
const MAX_SESSIONS: usize = 64;

/// An open session with the state of its preconditions.
pub(crate) struct OpenSession {
    pub session: Session,
    pub preconditions: Preconditions,
}

/// The sessions in sign-in order.
#[derive(Default)]
pub(crate) struct Sessions(Vec<SessionEntry>);

struct SessionEntry {
    topic: Topic,
    thread_id: Option<String>,
    /// `None` after a failed sign-in. The entry remains, so that its calls do not fall back to another session.
    open: Option<Arc<OpenSession>>,
}

/// The session of one call.
pub(crate) struct Selection {
    pub open: Arc<OpenSession>,
    /// All open topics, if the call did not identify its session and so got the latest.
    pub ambiguous_topics: Option<String>,
}

impl Sessions {
    pub fn insert_session(&mut self, open: OpenSession, thread_id: Option<String>) {
        let topic = open.session.topic.clone();
        self.0.retain(|entry| entry.topic != topic);
        if self.0.len() == MAX_SESSIONS {
            self.0.remove(0);
        }
        self.0.push(SessionEntry { topic, thread_id, open: Some(Arc::new(open)) });
    }

    pub fn close_session(&mut self, topic: &Topic) {
        self.0.iter_mut().filter(|entry| entry.topic == *topic).for_each(|entry| entry.open = None);
    }

    /// Selects by the `session` argument, else by the MCP client's `thread_id`, else the latest session.
    pub fn select_session(&self, topic: Option<&str>, thread_id: Option<&str>) -> Result<Selection, Refusal> {
        let identified = match topic {
            Some(topic) => Some(self.find_topic(topic)?),
            None => {
                self.0.iter().rfind(|entry| thread_id.is_some() && entry.thread_id.as_deref() == thread_id)
            }
        };
        let open = identified.or(self.0.last()).and_then(|entry| entry.open.clone());
        let open = open.ok_or_else(|| {
            Refusal::new(Code::NotConnected, "no session is open. Call session_connect first.")
        })?;
        let is_ambiguous = identified.is_none() && self.0.len() > 1;
        Ok(Selection { open, ambiguous_topics: is_ambiguous.then(|| self.list_topics()) })
    }

    fn find_topic(&self, topic: &str) -> Result<&SessionEntry, Refusal> {
        // A dispatcher run has one session, whose topic is `event` whichever was requested.
        let is_run =
            |entry: &SessionEntry| entry.open.as_ref().is_some_and(|open| open.session.run.is_some());
        self.0.iter().find(|entry| entry.topic.as_str() == topic || is_run(entry)).ok_or_else(|| {
            Refusal::new(
                Code::NotConnected,
                format!(
                    "no session with the topic [{topic:.64}] is open. Call session_connect with that topic \
                     and `continue`."
                ),
            )
        })
    }

    fn list_topics(&self) -> String {
        Vec::from_iter(self.0.iter().map(|entry| entry.topic.as_str())).join(", ")
    }
}
