//! `install --server`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::*;

fn start_install(store: &Store, sshd: &Sshd, flags: &[&str], stdin: &str) -> Console {
    let mut command = store.build_command();
    Console::spawn_command(
        isolate_ssh_environment(&mut command, store)
            .args(["install", "--server", &sshd.get_address()])
            .args(flags),
        stdin,
    )
}

fn list_directory(directory: PathBuf) -> Vec<String> {
    let mut names: Vec<_> = directory
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
#[ignore = "needs a hosted store"]
fn engine_is_installed_verified_restored_after_a_failed_upgrade_and_uninstalled() {
    let (store, sshd) = (Store::new_hosted_without_engine(), Sshd::start_server());
    let (site, url, password) =
        (store.get_site_root(), store.hosting().web.get_url(), format!("{PASSWORD}\n"));
    let (root, before) = (site.to_str().unwrap(), list_directory(store.get_site_root()));
    let wrong_url = format!("{url}/elsewhere");

    let output =
        start_install(&store, &sshd, &["--root", root, "--url", &wrong_url], &format_first_login_input())
            .expect_failure();
    assert!(output.contains("The check failed") && output.contains("as it was before"), "{output}");
    assert_eq!(list_directory(store.get_site_root()), before);

    assert!(
        start_install(&store, &sshd, &["--root", root, "--url", &url], &password)
            .expect_success()
            .contains("is installed")
    );
    let owner = site.metadata().unwrap().uid();
    for entry in walkdir::WalkDir::new(site.join("mcp-engine")).into_iter().map(Result::unwrap) {
        let metadata = entry.path().metadata().unwrap();
        let mode = if metadata.is_dir() || entry.file_name() == "melbis-engine" { 0o755 } else { 0o644 };
        assert_eq!((metadata.uid(), metadata.mode() & 0o7777), (owner, mode), "{entry:?}");
    }

    let marker = site.join("mcp-engine/from-the-old-version");
    fs::write(&marker, "").unwrap();
    start_install(&store, &sshd, &["--root", root, "--url", &wrong_url], &password).expect_failure();
    assert!(marker.exists());
    assert!(
        start_install(&store, &sshd, &["--root", root, "--url", &url], &password)
            .expect_success()
            .contains("is now")
    );
    assert!(!marker.exists());

    assert!(
        start_install(&store, &sshd, &["--root", root, "--uninstall"], &password)
            .expect_success()
            .contains("is removed")
    );
    assert_eq!(list_directory(store.get_site_root()), before);
}

#[test]
fn uninstall_rejects_an_ambiguous_site_or_unrecognized_engine_directory() {
    let (store, sshd) = (Store::new_empty(), Sshd::start_server());
    for site in ["one", "sites/two's"] {
        fs::create_dir_all(sshd.get_home_path(site).join("units")).unwrap();
        fs::write(sshd.get_home_path(site).join("config.json"), "{}").unwrap();
    }
    let password = format!("{PASSWORD}\n");
    let uninstall =
        |root: &str, stdin: &str| start_install(&store, &sshd, &["--uninstall", "--root", root], stdin);
    assert!(
        uninstall("sites", &format_first_login_input())
            .expect_failure()
            .contains("not the root of a Melbis site")
    );
    assert!(uninstall("sites/two's", &password).expect_success().contains("has no engine"));
    fs::create_dir(sshd.get_home_path("one/mcp-engine")).unwrap();
    fs::write(sshd.get_home_path("one/mcp-engine/theirs"), "").unwrap();
    assert!(uninstall("one", &password).expect_failure().contains("was not created by melbis-mcp"));
    assert_eq!(list_directory(sshd.get_home_path("one/mcp-engine")), ["theirs"]);

    assert!(!std::path::Path::new("/var/melbis").exists(), "this machine hosts a store; do not test on it");
    let output = start_install(&store, &sshd, &["--uninstall"], &password).expect_failure();
    assert!(
        output.contains("/one ") && output.contains("sites/two's") && output.contains("--root"),
        "{output}"
    );
}
