//! Invalidates the storefront's caches, which do not detect file changes.

use std::collections::{BTreeSet, HashSet};

use melbis_store_site::{Charsets, DiskCache, Manifest, Module, PathKind, Site, SiteWriter};
use melbis_wire::{Refusal, StorePath};

/// Clears the disk caches that depend on `written_paths`. Returns the affected modules with a smart cache, which
/// only PHP can reset.
pub fn invalidate_page_caches<'a>(
    site: &SiteWriter,
    written_paths: impl IntoIterator<Item = &'a StorePath>,
) -> Result<Vec<String>, Refusal> {
    let path_kinds: Vec<PathKind> = written_paths.into_iter().map(PathKind::from_path).collect();
    if path_kinds.contains(&PathKind::Group) {
        return [DiskCache::Basic, DiskCache::Trick]
            .into_iter()
            .try_for_each(|cache| site.clear_cache(cache, &HashSet::new()))
            .map(|()| Vec::new());
    }
    let modules: BTreeSet<Module> =
        path_kinds.iter().filter_map(|path_kind| path_kind.get_module()).collect();
    if modules.is_empty() {
        return Ok(Vec::new());
    }

    let (mut cached_modules, mut smart_modules) = (BTreeSet::new(), Vec::new());
    for (name, manifest) in collect_with_dependents(site, &modules)? {
        // Any flag may have been enabled in the previous version of a manifest that was just written.
        let may_be_enabled =
            |flag| manifest.is_enabled(flag) || path_kinds.contains(&PathKind::Manifest(Module(&name)));
        if manifest.is_enabled("smart_on") {
            smart_modules.push(name.clone());
        }
        if !Module(&name).is_library() && (may_be_enabled("cache_on") || may_be_enabled("trick_on")) {
            cached_modules.insert(name);
        }
    }
    if !cached_modules.is_empty() {
        let excluded = list_unaffected_modules(site, &cached_modules)?;
        [DiskCache::Basic, DiskCache::Trick]
            .into_iter()
            .try_for_each(|cache| site.clear_cache(cache, &excluded))?;
    }
    Ok(smart_modules)
}

/// Clears `cache`, either for one `module` or completely.
pub fn clear_disk_cache(site: &SiteWriter, cache: DiskCache, module: Option<&str>) -> Result<(), Refusal> {
    let excluded = module.map(|name| list_unaffected_modules(site, &[name.to_owned()].into())).transpose()?;
    site.clear_cache(cache, &excluded.unwrap_or_default())
}

/// Returns `modules` and all modules that include one of them, directly or transitively.
fn collect_with_dependents(
    site: &Site,
    modules: &BTreeSet<Module>,
) -> Result<Vec<(String, Manifest)>, Refusal> {
    // Flags and names are ASCII in every supported encoding.
    let charsets = Charsets::default();
    let with_manifest = |&module: &Module| {
        (module.0.to_owned(), Manifest::load_for_module(site, module, charsets).unwrap_or_default())
    };
    let mut collected: Vec<_> = modules.iter().map(with_manifest).collect();
    let mut candidates = if modules.iter().any(|module| module.is_library()) {
        site.load_manifests(charsets)?
    } else {
        Vec::new()
    };
    let mut frontier_start = 0;
    while frontier_start < collected.len() {
        let names: HashSet<&str> =
            collected[frontier_start..].iter().map(|(name, _)| name.as_str()).collect();
        let is_dependent = |(_, manifest): &mut (String, Manifest)| {
            manifest.iter_includes().any(|library| names.contains(library.0))
        };
        let dependents: Vec<_> = candidates.extract_if(.., is_dependent).collect();
        frontier_start = collected.len();
        collected.extend(dependents);
    }
    Ok(collected)
}

/// Returns the names whose cache entries cannot belong to `modules`. A name shared with a group is omitted.
fn list_unaffected_modules(site: &Site, modules: &BTreeSet<String>) -> Result<HashSet<String>, Refusal> {
    let groups = site.list_groups()?;
    let is_unaffected = |name: &String| {
        !modules.contains(name)
            && !Module(name).is_library()
            && groups.iter().all(|group| group.get_file_name() != name)
    };
    Ok(site.list_module_names()?.into_iter().filter(is_unaffected).collect())
}
