//! `remote_load` and `remote_save`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use super::*;

impl RemoteFixture {
    fn list_home_directory(&self) -> Vec<String> {
        let entries = self.sshd.get_home_path("").read_dir().unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }
}

#[test]
fn file_round_trips_byte_for_byte() {
    let mut fixture = RemoteFixture::new();
    let bytes: Vec<u8> =
        (0..5_000_003u32).map(|number| (number.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    fs::write(fixture.store.get_store_directory().join("blob"), &bytes).unwrap();
    let path = fixture.sshd.get_home_path("-прайс 'a' $(touch x) *:1");

    let saved =
        fixture.agent.call_ok("remote_save", json!({"path": path, "content_source": "blob", "content": ""}));
    assert_eq!((saved.data, saved.blocks.len()), (json!({"path": path, "bytes": bytes.len()}), 1));
    assert_eq!(
        (fs::metadata(&path).unwrap().mode() & 0o711, fixture.list_home_directory().len()),
        (0o600, 1)
    );
    let file =
        format!("{}/remote/-прайс 'a' $(touch x) __1", fixture.agent.session["folder"].as_str().unwrap());
    let loaded = fixture.agent.call_ok("remote_load", json!({"path": path}));
    assert_eq!(loaded.data, json!({"path": path, "file": file, "bytes": bytes.len()}));
    assert!(fs::read(file).unwrap() == bytes);

    for content in ["a\r\nб", ""] {
        fixture.agent.call_ok("remote_save", json!({"path": path, "content": content}));
        fixture.agent.call_ok("remote_load", json!({"path": path, "output": "new/directory/copy"}));
        assert_eq!(
            fs::read_to_string(fixture.store.get_store_directory().join("new/directory/copy")).unwrap(),
            content
        );
    }
    let proc_file = fixture.agent.call_ok("remote_load", json!({"path": "/proc/version"}));
    assert_eq!(
        fs::read(proc_file.data["file"].as_str().unwrap()).unwrap(),
        fs::read("/proc/version").unwrap()
    );
}

#[test]
fn save_preserves_owner_mode_and_links() {
    let mut fixture = RemoteFixture::new();
    let [file, link, hard_link] = ["file", "link", "second"].map(|name| fixture.sshd.get_home_path(name));
    fs::write(&file, "the old content").unwrap();
    // Only root can change the owner. Otherwise the owner to preserve is the current user.
    chown(&file, Some(33), Some(33)).ok();
    fs::set_permissions(&file, Permissions::from_mode(0o2750)).unwrap();
    symlink("file", &link).unwrap();
    let (before, reader) = (fs::metadata(&file).unwrap(), fs::File::open(&file).unwrap());

    fixture.agent.call_ok("remote_save", json!({"path": link, "content": "the new content"}));
    let after = fs::metadata(&file).unwrap();
    assert_eq!((after.uid(), after.gid(), after.mode()), (before.uid(), before.gid(), before.mode()));
    assert_eq!(
        std::io::read_to_string(reader).unwrap(),
        "the old content",
        "the file was not replaced atomically"
    );
    assert!(link.is_symlink() && fs::read_to_string(&file).unwrap() == "the new content");

    fs::hard_link(&file, &hard_link).unwrap();
    assert!(
        fixture
            .agent
            .call_ok("remote_save", json!({"path": file, "content": "short"}))
            .text
            .contains("in place")
    );
    assert_eq!(fs::read_to_string(hard_link).unwrap(), "short");
    assert_eq!(fixture.list_home_directory().len(), 3);
}

#[test]
fn cancelled_save_preserves_the_file_and_removes_the_temp_file() {
    let mut fixture = RemoteFixture::new();
    fs::File::create(fixture.store.get_store_directory().join("huge")).unwrap().set_len(64 << 30).unwrap();
    let path = fixture.sshd.get_home_path("file");
    fs::write(&path, "old").unwrap();
    let save_id = fixture.agent.start_call("remote_save", json!({"path": path, "content_source": "huge"}));
    wait_until("the upload begins", || fixture.list_home_directory().len() == 2);
    fixture.agent.cancel_call(save_id);
    wait_until("the upload is removed", || fixture.list_home_directory() == ["file"]);
    assert_eq!(fs::read_to_string(path).unwrap(), "old");
}

#[test]
fn failed_transfer_reports_the_cause_and_corrupts_no_file() {
    let mut fixture = RemoteFixture::new();
    let (local_file, directory) =
        (fixture.store.get_store_directory().join("kept"), fixture.sshd.get_home_path("directory"));
    fs::write(&local_file, vec![b'k'; 8 << 20]).unwrap();
    fixture.run_command("mkdir directory; mkfifo pipe");
    for (path, expected_load_error, expected_save_error) in [
        (fixture.sshd.get_home_path("no/such"), "no such file", "does not exist"),
        (directory, "it is a directory", "not a regular file"),
        (fixture.sshd.get_home_path("pipe"), "not a regular file", "not a regular file"),
    ] {
        assert!(
            fixture
                .agent
                .call_refused("remote_load", json!({"path": path, "output": "kept"}), "SSH_ERROR")
                .contains(expected_load_error)
        );
        let refusal = fixture.agent.call_refused(
            "remote_save",
            json!({"path": path, "content_source": "kept"}),
            "SSH_ERROR",
        );
        assert!(refusal.contains(expected_save_error), "{refusal}");
    }
    fixture.sshd.write_config("");
    fixture.sshd.drop_connections();
    let refusal = fixture.agent.call_refused(
        "remote_load",
        json!({"path": "/proc/version", "output": "kept"}),
        "SSH_ERROR",
    );
    assert!(refusal.contains("no SFTP"), "{refusal}");
    assert_eq!(fs::metadata(local_file).unwrap().len(), 8 << 20);
}

#[test]
fn load_is_not_read_only_and_backs_up_the_overwritten_local_file() {
    let mut fixture = RemoteFixture::new();
    let tools = fixture.agent.call_method("tools/list", json!({}))["result"]["tools"].take();
    let load_tool = tools.as_array().unwrap().iter().find(|tool| tool["name"] == "remote_load").unwrap();
    assert_eq!(load_tool["annotations"]["readOnlyHint"], false);

    std::fs::write(fixture.store.get_store_directory().join("robots.txt"), "own").unwrap();
    let arguments = json!({"path": fixture.store.get_site_root().join("robots.txt"), "output": "robots.txt"});
    assert!(fixture.agent.call_ok("remote_load", arguments).text.contains("robots.txt.bak"));
    assert_eq!(std::fs::read(fixture.store.get_store_directory().join("robots.txt.bak")).unwrap(), b"own");
}
