//! Parsing of store paths, and their classification by the site layout.

use std::path::{Component, Path};

use melbis_store_site::{Descriptor, Module, PathKind, get_group_path};
use melbis_wire::StorePath;

/// The first line of `input` is a path; the second is a child name to append to it.
pub fn check_input(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let (text, name) = text.split_once('\n').unwrap_or((text, ""));
    let parsed = StorePath::parse(text).ok();
    assert_eq!(StorePath::parse(&text.replace('/', "\\")).ok(), parsed);
    let child = StorePath::from_parent(parsed.as_ref(), name).ok();
    if let Some(child) = &child {
        assert_eq!((child.get_file_name(), child.get_parent()), (name, parsed.clone()));
        assert!(parsed.iter().all(|directory| child.strip_directory(directory) == Some(name)));
    }
    let module = Module::from_name(name);
    for path in [parsed, child, module.get_code_path().ok(), module.get_manifest_path().ok()].iter().flatten()
    {
        check_confined(path);
        check_path_kind(path);
    }
}

fn check_confined(path: &StorePath) {
    assert!(Path::new(path.as_str()).components().all(|name| matches!(name, Component::Normal(_))));
    assert!(path.iter_components().all(|name| !matches!(name, "" | "." | "..") && name.len() <= 255));
    assert!(!path.as_str().contains(['\\', '\0', '\n']));
    assert!(!path.as_str().to_lowercase().starts_with("config.json"));
    for formatted in [path.as_str().to_owned(), path.to_string()] {
        assert_eq!(StorePath::parse(&formatted).as_ref(), Ok(path));
    }
}

fn check_path_kind(path: &StorePath) {
    let (path_kind, group) = (PathKind::from_path(path), get_group_path(path));
    match path_kind {
        PathKind::Module(module) => assert_eq!(module.get_code_path().as_ref(), Ok(path)),
        PathKind::Manifest(module) => assert_eq!(module.get_manifest_path().as_ref(), Ok(path)),
        PathKind::Template(module) | PathKind::ModuleStatic(module) => {
            assert!(
                path.strip_directory(&module.get_template_directory(group.as_ref().unwrap()).unwrap())
                    .is_some()
            );
        }
        _ => {}
    }
    if let Some(family) = path_kind.get_family() {
        assert_eq!(PathKind::require_family(family, path), Ok(path_kind));
        let is_in_root = path.get_parent().is_none();
        assert!(is_in_root || group.is_some() || path.as_str().starts_with("units/"), "writable elsewhere");
    }
    if let Some(descriptor) = Descriptor::get_path(path) {
        assert_eq!(
            (get_group_path(&descriptor), PathKind::from_path(&descriptor).get_family()),
            (group, None)
        );
    }
}
