//! Optimistic locking: the digests of each file at this session's last read or write.

use melbis_wire::source::{ExpectedDigests, State};
use melbis_wire::{Digest, StorePath};
use tokio::sync::{Mutex, MutexGuard};

use crate::prelude::*;

/// Serializes writes. MCP clients send calls concurrently, and each write needs the digests from the
/// previous one, or the session would conflict with itself.
pub(super) async fn lock_writes() -> MutexGuard<'static, ()> {
    static WRITE_LOCK: Mutex<()> = Mutex::const_new(());
    WRITE_LOCK.lock().await
}

pub(super) fn get_known(call: &Call, path: &StorePath) -> ExpectedDigests {
    let [body, settings] = get_digest_keys(path).map(|key| call.get_session().get_known_digest(&key));
    ExpectedDigests { body, settings }
}

pub(super) fn set_known(call: &Call, path: &StorePath, known: ExpectedDigests) {
    let [body, settings] = get_digest_keys(path);
    call.get_session().set_known_digest(&body, known.body);
    call.get_session().set_known_digest(&settings, known.settings);
}

pub(super) fn record_read(call: &Call, path: &StorePath, state: State) {
    set_known(call, path, ExpectedDigests { body: Some(state.body), settings: Some(state.settings) });
}

/// Records only the `body` digest, for a file that was downloaded without its settings.
pub(crate) fn record_body(call: &Call, path: &StorePath, body: Digest) {
    set_known(call, path, ExpectedDigests { body: Some(body), ..get_known(call, path) });
}

/// Removes the digests of a file that this session has moved, removed or restored.
pub(crate) fn invalidate_path(call: &Call, path: &StorePath) {
    set_known(call, path, ExpectedDigests::default());
    // A bundle descriptor contains the settings of one of the group's statics.
    if let ["templates", group, "bundles", _] = Vec::from_iter(path.as_str().split('/'))[..] {
        call.get_session().invalidate_digests(&format!("settings templates/{group}/"));
    }
}

/// Returns the body and settings keys of `path`. A module's settings key is its manifest's body key, so
/// that undoing a manifest change invalidates it.
fn get_digest_keys(path: &StorePath) -> [String; 2] {
    let settings = match path.as_str().strip_suffix(".php") {
        Some(module) if module.starts_with("units/") => format!("file {module}.json"),
        _ => format!("settings {}", path.as_str()),
    };
    [format!("file {}", path.as_str()), settings]
}
