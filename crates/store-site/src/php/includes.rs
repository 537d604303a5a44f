//! Checks a manifest's `includes` against the module's code.

use std::collections::{BTreeSet, HashSet};

use melbis_wire::Refusal;
use memchr::memmem;

use super::Outline;
use crate::{Charsets, Manifest, Module, Site};

/// Returns warnings of the form `Kind: details`. None of them blocks a save.
pub fn check_includes(
    site: &Site,
    charsets: Charsets,
    module: Module,
    manifest: &Manifest,
    outline: &Outline,
) -> Result<Vec<String>, Refusal> {
    let is_other_library =
        |&other: &Module| other.is_library() && other != module && other != Module::BOOTSTRAP;
    let included: BTreeSet<Module> = manifest.iter_includes().filter(is_other_library).collect();

    let local_functions: HashSet<&String> = outline.functions.iter().collect();
    let external_calls: HashSet<&String> =
        outline.calls.iter().filter(|call| !local_functions.contains(call)).collect();
    let candidate_lists: BTreeSet<Vec<String>> = external_calls
        .into_iter()
        .map(|call| list_candidate_libraries(&outline.resolve_name(call)))
        .collect();
    let exists = |library: &Module| {
        library.get_code_path().is_ok_and(|code| matches!(site.get_entry(&code), Ok(Some(_))))
    };
    let mut called = BTreeSet::new();
    for names in &candidate_lists {
        called.extend(names.iter().find_map(|name| {
            let declared = included.iter().copied().find(|library| library.0.eq_ignore_ascii_case(name));
            declared.or_else(|| Some(Module(name)).filter(is_other_library).filter(exists))
        }));
    }

    let mut warnings = Vec::new();
    for &library in called.union(&included) {
        let imports = || outline.imports.iter().filter(|(name, _)| name.eq_ignore_ascii_case(library.0));
        let file_name = format!("{}.php", library.0);
        if !included.contains(&library) {
            warnings.push(format!("Undeclared: {file_name}"));
        } else if !called.contains(&library) && !imports().any(|(_, alias)| alias.is_none()) {
            warnings.push(format!("Unused: {file_name}"));
        }

        let expected_alias =
            Manifest::load_for_module(site, library, charsets).unwrap_or_default().get_text("parameters");
        let expected_alias = expected_alias.trim();
        if expected_alias.contains([',', ' ', ';']) {
            warnings.push(format!("One alias only: {file_name} has \"{expected_alias}\""));
        } else if !expected_alias.is_empty() {
            let mismatched_aliases =
                imports().filter_map(|(_, alias)| alias.as_ref()).filter(|alias| *alias != expected_alias);
            warnings.extend(
                mismatched_aliases
                    .map(|alias| format!("Alias differs: {file_name} is {expected_alias}, not {alias}")),
            );
        }
        if !expected_alias.is_empty()
            && site.read_file(&library.get_code_path()?).is_ok_and(|code| !has_namespace(&code))
        {
            warnings.push(format!("Namespace missing: {file_name}"));
        }
    }
    Ok(warnings)
}

/// Returns the libraries that may define `function`, most likely first. Its name is `LIBRARY\Name`, or
/// `LIBRARY_Name` in the legacy form.
fn list_candidate_libraries(function: &str) -> Vec<String> {
    if let Some((namespace, _)) = function.split_once('\\') {
        return vec![namespace.to_lowercase()];
    }
    let prefixes = function.rmatch_indices('_').map(|(offset, _)| &function[..offset]);
    prefixes.filter(|prefix| !prefix.contains(char::is_lowercase)).map(str::to_lowercase).collect()
}

/// Looks for `namespace` at the start of a statement. Parsing `code` would cost more than the rest of a save.
fn has_namespace(code: &[u8]) -> bool {
    memmem::find_iter(code, "namespace ").any(|offset| {
        let line_prefix =
            code[..offset].rsplit(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_end();
        line_prefix.is_empty() || line_prefix.ends_with(b"<?php") || line_prefix.ends_with(b";")
    })
}
