//! `melbis-mcp open`, on a socket or a named pipe.

#[cfg(target_os = "linux")]
mod hosted;

use crate::support::*;

#[test]
fn companion_state_tracks_start_replacement_and_kill() {
    let (store, other_store) = (Store::new_demo(), Store::new_demo());
    let start_companion = |directory| {
        Console::spawn_companion(
            store.build_command().env("TMPDIR", store.root()).arg("open").arg(directory),
            "",
        )
    };
    let mut agent = store.start_agent();
    let get_state =
        |agent: &mut Agent| agent.call_ok("session_init", json!({})).data["program"]["state"].take();
    assert_eq!(get_state(&mut agent), "closed");

    let first = start_companion(store.root());
    assert_eq!(get_state(&mut agent), "running");
    let upload = json!({"path": "/no/such", "content": "x".repeat(1 << 20)});
    assert!(agent.call_refused("remote_save", upload, "NO_SERVER").contains("without --server"));

    let second = start_companion(other_store.get_store_directory());
    assert!(first.expect_success().contains("another terminal"));
    assert_eq!(get_state(&mut agent), "other");
    agent.call_ok("memory_list", json!({}));

    drop(second);
    assert_eq!(get_state(&mut agent), "closed");
    let _third = start_companion(store.get_store_directory());
    assert_eq!(get_state(&mut agent), "running");
}
