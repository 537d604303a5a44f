//! The README and the docs: every documented command succeeds, and every link resolves.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::recipes::run_recipe;
use crate::support::sshd::{self, Sshd};
use crate::support::*;

fn read_doc_pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let docs = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        docs.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect();
    files.sort();
    files.insert(0, root.join("README.md"));
    files.into_iter().map(|file| (file.clone(), fs::read_to_string(file).unwrap())).collect()
}

#[test]
fn every_link_resolves_to_a_page_and_heading() {
    for (file, text) in read_doc_pages() {
        let links = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (page, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if page.is_empty() { file.clone() } else { file.with_file_name(page) };
            let target = fs::read(target).unwrap_or_else(|_| panic!("{file:?} links to {link}"));
            let to_anchor = |line: &str| {
                let slug = line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
                slug.replace(|character: char| !character.is_alphanumeric() && !"-_".contains(character), "")
            };
            let is_heading = |line: &str| line.starts_with('#') && to_anchor(line) == heading;
            assert!(
                heading.is_empty() || String::from_utf8_lossy(&target).lines().any(is_heading),
                "{file:?}: {link}"
            );
        }
    }
}

#[test]
#[ignore = "needs a hosted store"]
fn every_documented_command_succeeds() {
    let (store, sshd) = (Store::new_hosted_without_engine(), Sshd::start_server());
    let (site, url) = (store.get_site_root().display().to_string(), store.hosting().web.get_url());
    store.hosting().write_token("admin");
    fs::create_dir(store.root().join(".claude")).unwrap();
    let mut stdin = format!("yes\n{}\n", sshd::PASSWORD);
    let mut command_count = 0;
    for (_, text) in read_doc_pages() {
        let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
        // Skip `cargo xtask test`, which runs this test.
        for documented_line in blocks.flat_map(str::lines).filter(|line| *line != "cargo xtask test") {
            let line = documented_line
                .replace("cargo run --", "melbis-mcp")
                .replace(
                    "install --server shop.example",
                    &format!("install --server shop.example --root {site} --url {url}"),
                )
                .replace("--server shop.example", &format!("--server {}", sshd.get_address()))
                .replace("login shop.example", &format!("login {url}"))
                .replace("/var/melbis/www", &site)
                .replace("LOGIN", "admin")
                .replace("DIR", "local");
            assert!(
                line.starts_with("melbis-mcp ") && !line.contains(".example"),
                "no test for `{documented_line}`"
            );
            let mut command = build_shell_command(&store, &line);
            if line.starts_with("melbis-mcp open") {
                Console::spawn_companion(&mut command, &stdin);
            } else {
                Console::spawn_command(&mut command, &stdin).expect_success();
            }
            if line.contains("--server") {
                stdin = format!("{}\n", sshd::PASSWORD);
            }
            command_count += 1;
        }
    }
    assert!(command_count >= 12, "only {command_count} commands were found");
}

/// Replaces only the placeholders, and adds `--url` because the test web server is not on port 443.
#[test]
#[ignore = "needs a hosted store"]
fn readme_setup_on_a_default_store_supports_every_recipe_and_undo() {
    let (store, sshd) = (Store::new_hosted_without_engine(), Sshd::start_server());
    let url = store.hosting().web.get_url();
    assert!(!Path::new("/var/melbis").exists(), "this machine hosts a store; do not test on it");
    std::os::unix::fs::symlink(store.root(), sshd.get_home_path("shop")).unwrap();
    fs::create_dir(store.root().join(".claude")).unwrap();
    // The files that the Melbis desktop application creates in its store directory.
    store.hosting().write_token("admin");
    fs::write(store.get_store_directory().join("Shop.ini"), "[DataTransfer]\r\nMaxFileSize=8192\r\n")
        .unwrap();

    let (_, readme) = read_doc_pages().remove(0);
    let section = readme.split_once("## A real store").unwrap().1;
    for documented_line in section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0.lines() {
        let line = documented_line
            .replace("--server shop.example", &format!("--server {} --url {url}", sshd.get_address()))
            .replace("shop.example", &url)
            .replace("LOGIN", "admin")
            .replace("DIR", "local");
        let output = Console::spawn_command(
            &mut build_shell_command(&store, &line),
            &format!("yes\n{}\n", sshd::PASSWORD),
        )
        .expect_success();
        assert!(!output.contains("LICENCE"), "{output}");
    }

    let settings: Value = serde_json::from_slice(&fs::read(store.root().join(".mcp.json")).unwrap()).unwrap();
    let mut agent =
        Agent::start_server(apply_client_config(store.build_command(), &settings["mcpServers"]["melbis"]));
    agent.connect_session("readme");
    assert_eq!((&agent.session["demo"], &agent.session["user"]["login"]), (&json!(false), &json!("admin")));
    let read_state = || {
        (store.snapshot_site(), ["store", "topic_store", "files_store"].map(|table| store.dump_table(table)))
    };
    let before = read_state();

    fs::write(store.get_store_directory().join("prices.csv"), "Code;Price\r\nP-0001;77,25\r\n").unwrap();
    fs::copy(
        store.get_site_root().join("templates/default/images/favicon.png"),
        store.get_store_directory().join("gyokuro.png"),
    )
    .unwrap();
    assert_eq!(run_recipe(&mut agent, "change_page").data["found"].as_array().unwrap().len(), 1);
    assert_eq!(run_recipe(&mut agent, "reprice").data["steps"][0]["changed"], 1);
    assert_ne!(
        agent.call_ok("shop_page", json!({"url": "/?store_id=1", "find": "77.25"})).data["found"],
        json!([])
    );
    assert!(run_recipe(&mut agent, "add_product").data["title"].as_str().unwrap().contains("Gyokuro"));
    assert_ne!(run_recipe(&mut agent, "sales").data["steps"][0]["data"], json!([]));
    assert_ne!(run_recipe(&mut agent, "slow_query").data["files"], json!([]));
    assert_eq!(run_recipe(&mut agent, "undo").data["undone"], json!([1]));
    assert!(read_state() != before);

    agent.call_ok("engine_change_undo", json!({"topic": "readme"}));
    assert!(read_state() == before);
}

/// Builds a command from `line`, split by `sh`, with `HOME` set to the root directory of `store`.
fn build_shell_command(store: &Store, line: &str) -> Command {
    let arguments =
        Command::new("sh").args(["-c", &format!("printf '%s\\n' {line}")]).output().unwrap().stdout;
    let mut command = store.build_command();
    command.args(String::from_utf8(arguments).unwrap().lines().skip(1));
    command.env("HOME", store.root()).env("MELBIS_PASSWORD_FILE", store.hosting().get_password_path());
    for name in ["SSH_AUTH_SOCK", "XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR"] {
        command.env_remove(name);
    }
    command
}
