//! Checks that each crate depends only on the crates that its layer allows, and that the imports between
//! its top-level modules have no cycle.

mod cycles;
mod imports;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::cargo::build_cargo_command;

/// Each crate with its allowed dependencies. Dev-dependencies are unrestricted.
const LAYERS: &[(&str, &str)] = &[
    ("wire", ""),
    ("protocol", ""),
    ("rules", ""),
    ("remote", ""),
    ("engine-client", "wire"),
    ("session", "engine-client wire"),
    ("storefront", "engine-client wire"),
    ("tools", "protocol rules remote engine-client session storefront wire"),
    ("store-site", "wire"),
    ("sql", "wire"),
    ("import", "sql wire"),
    ("store-db", "sql wire"),
    ("journal", "store-site store-db sql wire"),
    ("data", "journal import store-db sql wire"),
    ("source", "journal store-site store-db wire"),
    ("engine", "data source journal store-site store-db sql wire"),
    ("demo", "engine store-site store-db engine-client session wire"),
    (
        "cli",
        "demo engine store-site store-db tools protocol rules remote engine-client session storefront wire",
    ),
    ("mcp", "cli engine"),
    ("fuzz", ""),
    ("test-support", "demo engine store-db engine-client session wire"),
];

pub fn check_layers() -> Result<()> {
    let output = build_cargo_command("metadata --no-deps --format-version 1").output()?;
    let metadata: Value =
        serde_json::from_slice(&output.stdout).context("cargo cannot read the workspace")?;
    let packages = metadata["packages"].as_array().into_iter().flatten();
    let mut violations = Vec::new();
    for package in packages {
        violations.extend(find_violations(package));
        violations.extend(find_import_cycles(package)?);
    }
    ensure!(violations.is_empty(), "{}\nSee docs/architecture.md.", violations.join("\n"));
    Ok(())
}

fn find_violations(package: &Value) -> Vec<String> {
    let Some(name) = get_short_name(package) else { return Vec::new() };
    let Some((_, allowed)) = LAYERS.iter().find(|(layer, _)| *layer == name) else {
        return vec![format!("{name} has no layer.")];
    };
    let dependencies = package["dependencies"].as_array().into_iter().flatten();
    dependencies
        .filter(|dependency| dependency["kind"] != "dev")
        .filter_map(get_short_name)
        .filter(|dependency_name| !allowed.split(' ').any(|allowed| allowed == *dependency_name))
        .map(|dependency_name| format!("{name} must not use {dependency_name}."))
        .collect()
}

fn find_import_cycles(package: &Value) -> Result<Vec<String>> {
    let Some(name) = get_short_name(package) else { return Ok(Vec::new()) };
    let targets = package["targets"].as_array().into_iter().flatten();
    let mut descriptions = Vec::new();
    for target in targets.filter(|target| target["kind"][0] == "lib" || target["kind"][0] == "bin") {
        let root_file = Path::new(target["src_path"].as_str().context("a target has no src_path")?);
        let cycles = cycles::describe_cycles(&imports::build_import_graph(root_file)?);
        descriptions.extend(cycles.iter().map(|cycle| format!("{name} has an {cycle}")));
    }
    Ok(descriptions)
}

fn get_short_name(package: &Value) -> Option<&str> {
    package["name"].as_str()?.strip_prefix("melbis-")
}

#[test]
fn forbidden_dependency_is_reported() {
    let package = serde_json::json!({"name": "melbis-tools", "dependencies": [
        {"name": "melbis-wire", "kind": null},
        {"name": "melbis-store-db", "kind": null},
        {"name": "melbis-engine", "kind": "dev"},
        {"name": "serde", "kind": null},
    ]});
    assert_eq!(find_violations(&package), ["tools must not use store-db."]);
}
