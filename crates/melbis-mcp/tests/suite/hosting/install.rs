use std::fs;
use std::os::unix::fs::{MetadataExt, chown, symlink};
use std::process::Command;

use walkdir::WalkDir;

use super::{expect_failure, expect_success};
use crate::support::Store;

fn build_install_command(store: &Store) -> Command {
    let mut command = store.build_command();
    command.args(["install", "--root"]).arg(store.get_site_root());
    command
}

fn list_site_root(store: &Store) -> Vec<String> {
    let entries = WalkDir::new(store.get_site_root()).min_depth(1).max_depth(1).sort_by_file_name();
    entries.into_iter().map(|entry| entry.unwrap().file_name().to_str().unwrap().into()).collect()
}

#[test]
fn upgrade_replaces_directory_and_uninstall_restores_site() {
    let store = Store::new_demo();
    let (before, names, directory) =
        (store.snapshot_site(), list_site_root(&store), store.get_site_root().join("mcp-engine"));
    assert!(expect_success(&mut build_install_command(&store)).contains("is installed"));
    let entry_script = fs::read(directory.join("index.php")).unwrap();

    fs::write(directory.join("index.php"), "<?php // older").unwrap();
    fs::write(directory.join("private/tasks/dropped.php"), "<?php").unwrap();
    assert!(expect_success(&mut build_install_command(&store)).contains("is now"));
    assert_eq!(fs::read(directory.join("index.php")).unwrap(), entry_script);
    assert!(!directory.join("private/tasks/dropped.php").exists());

    assert!(expect_success(build_install_command(&store).arg("--uninstall")).contains("is removed"));
    assert!(expect_success(build_install_command(&store).arg("--uninstall")).contains("has no engine"));
    assert_eq!((store.snapshot_site(), list_site_root(&store)), (before, names));
}

#[test]
fn installed_files_have_site_owner_and_ignore_umask() {
    let store = Store::new_demo();
    // `chown` requires root. For other users the owner is unchanged.
    chown(store.get_site_root(), Some(33), Some(33)).ok();
    let mut umask_command = Command::new("sh");
    umask_command.args([
        "-c",
        r#"umask 077 && exec "$0" install --root "$1""#,
        env!("CARGO_BIN_EXE_melbis-mcp"),
    ]);
    expect_success(umask_command.arg(store.get_site_root()));

    let owner_uid = store.get_site_root().metadata().unwrap().uid();
    for entry in WalkDir::new(store.get_site_root().join("mcp-engine")).into_iter().map(Result::unwrap) {
        let metadata = entry.path().metadata().unwrap();
        let expected_mode =
            if metadata.is_dir() || entry.file_name() == "melbis-engine" { 0o755 } else { 0o644 };
        assert_eq!(
            (metadata.uid(), metadata.mode() & 0o777),
            (owner_uid, expected_mode),
            "{}",
            entry.path().display()
        );
    }
}

#[test]
fn install_does_not_modify_unrelated_directories() {
    let store = Store::new_demo();
    expect_failure(
        store.build_command().args(["install", "--root"]).arg(store.get_store_directory()),
        "is not the root of a Melbis site",
    );

    let (directory, symlink_target) =
        (store.get_site_root().join("mcp-engine"), store.root().join("elsewhere"));
    fs::create_dir(&directory).unwrap();
    fs::write(directory.join("notes.txt"), "the owner's").unwrap();
    expect_failure(&mut build_install_command(&store), "was not created by melbis-mcp");
    fs::rename(&directory, &symlink_target).unwrap();
    symlink(&symlink_target, &directory).unwrap();
    expect_failure(build_install_command(&store).arg("--uninstall"), "was not created by melbis-mcp");
    assert_eq!(fs::read_to_string(directory.join("notes.txt")).unwrap(), "the owner's");
}

#[test]
fn invalid_engine_is_reported_and_installed_engine_is_preserved() {
    let store = Store::new_demo();
    expect_success(&mut build_install_command(&store));
    let (names, valid_engine) =
        (list_site_root(&store), fs::read(env!("CARGO_BIN_EXE_melbis-engine")).unwrap());
    let release_directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let executable = release_directory.path().join("melbis-mcp");
    expect_success(Command::new("cp").arg(env!("CARGO_BIN_EXE_melbis-mcp")).arg(&executable));
    let mut install_command = Command::new(executable);
    install_command.args(["install", "--root"]).arg(store.get_site_root());

    expect_failure(&mut install_command, "the Linux engine is not at");
    let wrong_architecture_engine = [&valid_engine[..18], &[2, 0], &valid_engine[20..]].concat();
    for (engine, expected_message) in [
        (b"MZ a Windows program".to_vec(), "is not a Linux executable"),
        (fs::read("/bin/sh").unwrap(), "needs this computer's C library"),
        (valid_engine[..4096].to_vec(), "is not melbis-engine"),
        (wrong_architecture_engine, "does not run here"),
    ] {
        fs::write(release_directory.path().join("melbis-engine"), engine).unwrap();
        expect_failure(&mut install_command, expected_message);
    }
    assert!(
        fs::read(store.get_site_root().join("mcp-engine/private/melbis-engine")).unwrap() == valid_engine
    );
    assert_eq!(list_site_root(&store), names);
}
