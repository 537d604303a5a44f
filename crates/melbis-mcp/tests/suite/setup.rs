//! `melbis-mcp setup`, in a temporary home directory.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

const MCP_CLIENTS: [&str; 9] = [
    "claude-code",
    "claude-desktop",
    "codex",
    "opencode",
    "goose",
    "cherry-studio",
    "cursor",
    "vscode",
    "gemini",
];

/// A user's home directory. Paths in the tests are relative to it.
struct HomeFixture(Store);

impl HomeFixture {
    fn new() -> Self {
        let home = Self(Store::new_empty());
        fs::create_dir(home.resolve_path("project")).unwrap();
        home
    }

    fn resolve_path(&self, resolve_path: &str) -> PathBuf {
        self.0.root().join(resolve_path)
    }

    fn build_command(&self, directory: &str) -> Command {
        let mut command = self.0.build_command();
        command.current_dir(self.resolve_path(directory)).env("HOME", self.0.root());
        for name in ["XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "LOCALAPPDATA"] {
            command.env_remove(name);
        }
        command
    }

    /// Starts `setup` in the project directory, for a demo store.
    fn start_setup(&self, arguments: &[&str]) -> Console {
        Console::spawn_command(
            self.build_command("project").args(["setup", "--demo", "../демо shop"]).args(arguments),
            "",
        )
    }

    fn write_file(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.resolve_path(path).parent().unwrap()).unwrap();
        fs::write(self.resolve_path(path), content).unwrap();
    }

    fn read_file(&self, path: &str) -> String {
        fs::read_to_string(self.resolve_path(path)).unwrap()
    }

    fn read_json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read_file(path)).unwrap()
    }

    fn snapshot_files(&self) -> BTreeMap<PathBuf, (Vec<u8>, std::time::SystemTime)> {
        let files =
            walkdir::WalkDir::new(self.0.root()).into_iter().flatten().filter(|entry| entry.path().is_file());
        let read_state =
            |path: &Path| (fs::read(path).unwrap(), path.metadata().unwrap().modified().unwrap());
        files.map(|file| (file.path().into(), read_state(file.path()))).collect()
    }
}

#[test]
fn setup_configures_every_client_and_is_idempotent() {
    let home = HomeFixture::new();
    assert!(home.start_setup(&[]).expect_failure().contains("Name one of: claude-code"));
    let output = home.start_setup(&MCP_CLIENTS).expect_success();
    assert!(output.contains("disabledAutoApproveTools") && output.contains("`auto` mode"), "{output}");
    let snapshot = home.snapshot_files();
    let names: Vec<_> =
        snapshot.keys().map(|path| path.strip_prefix(home.0.root()).unwrap().to_str().unwrap()).collect();
    assert_eq!(
        names.join(" "),
        ".config/Claude/claude_desktop_config.json .config/goose/config.yaml .config/goose/permission.yaml \
         .gemini/policies/melbis-mcp-melbis.toml home/hosts.json project/.claude/settings.json \
         project/.codex/config.toml project/.cursor/mcp.json project/.cursor/permissions.json \
         project/.gemini/settings.json project/.mcp.json project/.vscode/mcp.json project/AGENTS.md project/opencode.json"
    );
    assert!(!home.start_setup(&MCP_CLIENTS).expect_success().contains("wrote"));
    assert!(home.snapshot_files() == snapshot);
    assert!(
        home.start_setup(&[]).expect_success().contains("Goose: no change"),
        "installed clients were not found"
    );
}

#[test]
fn entry_pins_the_store_and_auto_approves_only_read_only_tools() {
    let home = HomeFixture::new();
    home.start_setup(&["claude", "--read-only"]).expect_success();
    home.start_setup(&[
        "claude", "codex", "opencode", "cursor", "gemini", "goose", "--user", "clerk", "--reset",
    ])
    .expect_success();
    let entry = &home.read_json("project/.mcp.json")["mcpServers"]["melbis"];
    let mut command = Command::new(entry["command"].as_str().unwrap());
    command.env_clear().current_dir("/");
    let mut agent = Agent::start_server(apply_client_config(command, entry));
    agent.connect_session("setup");
    assert_eq!(agent.session["store"]["folder"], json!(home.resolve_path("демо shop/local")));
    assert_eq!(agent.session["user"]["login"], "clerk");

    let goose = home.read_file(".config/goose/permission.yaml");
    let goose = goose.lines().find(|line| line.contains("always_allow")).unwrap();
    let approvals = [
        (home.read_file("project/.claude/settings.json"), "\"mcp__melbis__TOOL\""),
        (home.read_file("project/.codex/config.toml"), "\nTOOL = { approval_mode = \"approve\" }"),
        (home.read_file("project/opencode.json"), "\"melbis_TOOL\": \"allow\""),
        (home.read_file("project/.cursor/permissions.json"), "\"melbis:TOOL\""),
        (home.read_file(".gemini/policies/melbis-mcp-melbis.toml"), "toolName = \"TOOL\""),
        (goose.into(), "__TOOL\""),
    ];
    for tool in agent.call_method("tools/list", json!({}))["result"]["tools"].as_array().unwrap() {
        let name = tool["name"].as_str().unwrap();
        let is_read_only = tool["annotations"]["readOnlyHint"] == true;
        for (text, approval) in &approvals {
            assert_eq!(text.contains(&approval.replace("TOOL", name)), is_read_only, "{name} in {text}");
        }
    }
    let permissions = &home.read_json("project/opencode.json")["permission"];
    assert_eq!(permissions.as_object().unwrap().iter().next().unwrap(), (&"melbis_*".into(), &json!("ask")));
}

#[test]
fn setup_preserves_existing_content_and_line_endings() {
    let home = HomeFixture::new();
    let files = [
        (
            "project/.vscode/mcp.json",
            "// mine\n{\n\t\"servers\": {\n\t\t/* свой */\n\t\t\"melbis\": {\"command\": \"MelbisMCP.exe\"},\n\t},\n}\n",
        ),
        (
            "project/.claude/settings.json",
            "{\n  \"permissions\": {\n    \"allow\": [\n      // mine\n      \"Bash(ls)\",\n    ]\n  }\n}\n",
        ),
        (
            "project/.codex/config.toml",
            "# mine\nmodel = 'x' # why\n\n[mcp_servers.other]\ncommand = \"other\"\n",
        ),
        (
            ".config/goose/config.yaml",
            "# mine\nextensions:\n    other:  # why\n        args:\n        - a\n\n# next\nGOOSE_MODE: approve\n",
        ),
        (
            ".config/goose/permission.yaml",
            "user:\n  always_allow: []\n  # never\n  never_allow:\n  - melbisshop__memory_list\n",
        ),
        ("project/AGENTS.md", "# Mine\n\nText.\n"),
    ];
    for (path, text) in files {
        home.write_file(path, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    home.write_file("dotfiles/opencode.jsonc", "{\"permission\": \"ask\"}");
    std::os::unix::fs::symlink("../dotfiles/opencode.jsonc", home.resolve_path("project/opencode.jsonc"))
        .unwrap();
    home.write_file("project/.mcp.json", "");
    let clients = ["vscode", "claude-code", "codex", "goose", "opencode"];
    home.start_setup(&clients).expect_success();

    for (path, before) in files {
        let after = home.read_file(path);
        assert!(!after.contains('\u{feff}') && !after.replace("\r\n", "").contains('\n'), "{after:?}");
        let mut lines = after.lines();
        let mut original_lines = before.lines().filter(|line| !line.ends_with("[]"));
        assert!(
            original_lines
                .all(|line| lines.any(|actual| actual.trim_end_matches(',') == line.trim_end_matches(','))),
            "{after}"
        );
    }
    assert!(home.read_file(files[0].0).contains("\"melbisb\""), "another server's key was reused");
    assert_eq!(
        home.read_file(files[4].0).matches("__memory_list").count(),
        1,
        "the user's setting was overridden"
    );
    assert_eq!(home.read_json("dotfiles/opencode.jsonc")["permission"]["*"], "ask");

    home.start_setup(&[&clients[..], &["--read-only"]].concat()).expect_success();
    for path in [files[0].0, files[2].0, files[3].0, "project/.mcp.json"] {
        let text = home.read_file(path);
        assert_eq!((text.matches("--demo").count(), text.matches("--read-only").count()), (1, 1), "{text}");
    }
}

#[test]
fn entry_reformatted_by_goose_is_updated_in_place() {
    let home = HomeFixture::new();
    let demo = home.resolve_path("демо shop");
    let rewritten = format!(
        "extensions:\n  melbisshop:\n    cmd: /old/melbis-mcp\n    args:\n    - --demo\n    - {}\n    envs: {{}}\n    timeout: 30\n",
        demo.display()
    );
    home.write_file(".config/goose/config.yaml", rewritten);
    home.start_setup(&["goose", "--read-only"]).expect_success();
    let config = home.read_file(".config/goose/config.yaml");
    assert!(
        config.contains(&format!(
            "    args: {}\n    envs:\n      MELBIS_HOME: ",
            json!(["--demo", demo, "--read-only"])
        )),
        "{config}"
    );
    assert!(config.contains("timeout: 30\n") && !config.contains("/old/"), "{config}");
}

#[test]
fn invalid_config_file_is_reported_and_not_modified() {
    let utf16: Vec<u8> = "\u{feff}{}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let deeply_nested = "[".repeat(100_000);
    let cases: [(&str, &str, &[u8], &str); 8] = [
        ("claude-code", "project/.mcp.json", b"{\"a\": 1\n \"b\": 2}", "line 1"),
        (
            "claude-code",
            "project/.claude/settings.json",
            b"{\"permissions\": {\"allow\": \"all\"}}",
            "no list",
        ),
        ("cursor", "project/.cursor/mcp.json", b"{\"mcpServers\": []}", "not a table"),
        ("cursor", "project/.cursor/mcp.json", &utf16, "not UTF-8"),
        ("cursor", "project/.cursor/mcp.json", deeply_nested.as_bytes(), "does not parse"),
        ("codex", "project/.codex/config.toml", b"[mcp_servers\n", "line 1"),
        ("goose", ".config/goose/config.yaml", b"extensions:\n\ta: [\n", "does not parse"),
        (
            "goose",
            ".config/goose/config.yaml",
            b"extensions: {other: {cmd: x}}\n",
            "other settings would change",
        ),
    ];
    for (client, path, content, expected_error) in cases {
        let home = HomeFixture::new();
        home.write_file(path, content);
        let before = home.snapshot_files();
        let output = home.start_setup(&[client]).expect_failure();
        assert!(
            output.contains(path) && output.contains(expected_error) && output.contains("was not modified"),
            "{output:.400}"
        );
        assert!(home.snapshot_files() == before, "{path}");
    }
}

#[test]
fn setup_in_desktop_app_directory_adds_user_level_entry_per_store() {
    let home = HomeFixture::new();
    let directories = ["shops/tea", "old/tea", "shops/чай"];
    let mut list = String::new();
    for directory in directories {
        home.write_file(&format!("{directory}/Shop.ini"), "[Connection]\nUrl=127.0.0.1:1\n");
        list += &format!("[{directory}]\nFolder={}\n", home.resolve_path(directory).display());
    }
    home.write_file("home/ShopList.ini", list);
    for directory in directories.into_iter().chain(directories) {
        Console::spawn_command(home.build_command(directory).arg("setup").args(MCP_CLIENTS), "")
            .expect_success();
        assert_eq!(home.resolve_path(directory).read_dir().unwrap().count(), 1);
    }
    for (path, servers) in [
        (".claude.json", "mcpServers"),
        (".config/Code/User/mcp.json", "servers"),
        (".cursor/mcp.json", "mcpServers"),
        (".gemini/settings.json", "mcpServers"),
    ] {
        let entries = home.read_json(path)[servers].take();
        assert_eq!(
            entries.as_object().unwrap().keys().collect::<Vec<_>>(),
            ["melbistea", "melbisteab", "melbis"]
        );
        assert_eq!(entries["melbisteab"]["args"], json!(["--store", home.resolve_path("old/tea")]));
    }
    assert!(home.read_file(".codex/config.toml").contains("[mcp_servers.melbisteab]"));
    assert!(
        !home.resolve_path(".cursor/permissions.json").exists(),
        "the list in Cursor's own settings was overridden"
    );
}

#[test]
fn doctor_reports_missing_entry() {
    let home = HomeFixture::new();
    let get_client_checks = || {
        let report = home.build_command("").args(["doctor", "--demo", "демо shop"]).output().unwrap().stdout;
        String::from_utf8(report)
            .unwrap()
            .lines()
            .filter(|line| line.contains(" MCP client "))
            .collect::<String>()
    };
    Console::spawn_command(home.build_command("").args(["demo", "демо shop"]), "").expect_success();
    home.start_setup(&["claude-code"]).expect_success();
    assert!(get_client_checks().starts_with("ok "));
    home.write_file("project/.mcp.json", "{}");
    let failed_check = get_client_checks();
    assert!(
        failed_check.starts_with("FAILED ") && failed_check.contains("`melbis-mcp setup claude-code`"),
        "{failed_check}"
    );
}

#[test]
fn repeated_setup_preserves_store_and_flags() {
    let home = HomeFixture::new();
    let (real_store, demo) = (home.resolve_path("real"), home.resolve_path("демо shop"));
    home.write_file(
        "home/ShopList.ini",
        format!("[Stores]\nLast={0}\n[Store1]\nFolder={0}\n", real_store.display()),
    );
    let run_setup = |flags: &[&str]| {
        Console::spawn_command(home.build_command("project").args(["setup", "claude-code"]).args(flags), "")
            .expect_success();
        home.read_json("project/.mcp.json")["mcpServers"]["melbis"]["args"].take()
    };
    let restricted = json!(["--demo", demo, "--user", "clerk", "--read-only"]);
    assert_eq!(run_setup(&["--demo", "../демо shop", "--user", "clerk", "--read-only"]), restricted);
    assert_eq!(run_setup(&[]), restricted);
    assert_eq!(
        run_setup(&["--store", "../real", "--tools", "engine"]),
        json!(["--store", real_store, "--read-only", "--tools", "engine"])
    );
    assert_eq!(run_setup(&["--reset"]), json!(["--store", real_store]));

    home.start_setup(&["claude-desktop", "--read-only"]).expect_success();
    home.start_setup(&["claude-desktop"]).expect_success();
    let entries = home.read_json(".config/Claude/claude_desktop_config.json");
    assert_eq!(entries["mcpServers"]["melbisshop"]["args"], json!(["--demo", demo, "--read-only"]));
}
