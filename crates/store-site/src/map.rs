//! Lists a site's modules, files and functions.

use std::collections::BTreeSet;

use jiff::Timestamp;
use melbis_wire::source::{Branch, Family, Function, Tree, UnitRow};
use melbis_wire::{Refusal, StorePath};

use crate::layout::{PathFilter, get_group_path, get_templates_path, get_units_path, parse_static_path};
use crate::{
    Charsets, Config, Entry, EntryKind, MAX_TEXT_BYTES, Manifest, Module, PathKind, Site, Text, parallel, php,
};

const MANIFEST_BATCH_SIZE: usize = 16;

impl Site {
    /// Returns the names of all modules and libraries, without extension.
    pub fn list_module_names(&self) -> Result<Vec<String>, Refusal> {
        let get_name =
            |path: &StorePath| PathKind::from_path(path).get_module().map(|module| module.0.to_owned());
        Ok(self
            .list_files(&get_units_path(), |name| name.ends_with(".php"))?
            .iter()
            .filter_map(get_name)
            .collect())
    }

    /// Returns the name and manifest of each module whose manifest is readable.
    pub fn load_manifests(&self, charsets: Charsets) -> Result<Vec<(String, Manifest)>, Refusal> {
        let load_manifest = |name: String| {
            Manifest::load_for_module(self, Module(&name), charsets).ok().map(|manifest| (name, manifest))
        };
        Ok(parallel::filter_map(self.list_module_names()?, MANIFEST_BATCH_SIZE, || load_manifest))
    }

    /// For a `path` in an images tree, returns up to five files of that tree with the most similar names.
    pub fn find_similar_images(&self, path: &StorePath) -> Vec<String> {
        let images =
            get_group_path(path).filter(|_| PathKind::from_path(path).get_family() == Some(Family::Image));
        let files =
            images.and_then(|group| group.join_name("images").ok()).map(|root| self.walk_readable(&root));
        let requested_name = path.get_file_name().to_lowercase();
        let compute_score = |(path, _): (StorePath, Entry)| {
            (strsim::jaro_winkler(&path.get_file_name().to_lowercase(), &requested_name), path)
        };
        let mut scored: Vec<_> =
            files.into_iter().flatten().map(compute_score).filter(|(score, _)| *score > 0.8).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.into_iter().take(5).map(|(_, path)| path.as_str().to_owned()).collect()
    }

    /// Returns the directories of all template groups.
    pub fn list_groups(&self) -> Result<Vec<StorePath>, Refusal> {
        let entries = self.list_directory(Some(&get_templates_path()))?.into_iter();
        Ok(entries.filter(|(_, entry)| entry.kind == EntryKind::Directory).map(|(path, _)| path).collect())
    }

    pub fn build_tree(&self, config: &Config, filter: Option<&str>) -> Result<Tree, Refusal> {
        let filter = PathFilter::new(filter);
        let modules = self.list_module_names()?;
        let mut directories = self.list_implied_directories(&modules)?;
        let build_row =
            |name: String| self.build_unit_row(Module(&name), &filter, config.charsets).transpose();
        let unit_rows = parallel::filter_map(modules, MANIFEST_BATCH_SIZE, || build_row);
        let mut tree = Tree { units: unit_rows.into_iter().collect::<Result<_, _>>()?, ..Tree::default() };
        let mut entries = self.list_directory(None)?;
        entries.retain(|(path, entry)| entry.kind == EntryKind::File && path.as_str() != "favicon.ico");
        entries.extend(self.walk_directory(&get_templates_path())?);
        // A log directory that the web server's user cannot open must not fail the listing.
        entries.extend(self.walk_readable(&parse_static_path("core/log")));

        for (path, Entry { kind, size, modified, .. }) in entries {
            match (kind, PathKind::from_path(&path)) {
                _ if !filter.matches_path(&path) || path.get_file_name() == ".melbis" => {}
                (EntryKind::File, PathKind::Log) if path.get_extension() != "gz" => {
                    let time = Timestamp::try_from(modified).unwrap_or_default();
                    tree.logs.push((path.to_string(), config.format_timestamp(time), size));
                }
                (EntryKind::File, path_kind) if path_kind.get_family().is_some() => {
                    tree.files.push((path.to_string(), path_kind.get_branch(), path.get_extension(), size));
                }
                (EntryKind::Directory, _) if path.strip_directory(&get_templates_path()).is_some() => {
                    directories.insert(path);
                }
                _ => {}
            }
        }
        let get_branch = |path: &StorePath| {
            if path.strip_directory(&get_units_path()).is_some() {
                Branch::Unit
            } else {
                PathKind::from_path(path).get_branch()
            }
        };
        tree.dirs = directories
            .iter()
            .filter(|path| filter.matches_path(path))
            .map(|path| (path.to_string(), get_branch(path)))
            .collect();
        Ok(tree)
    }

    /// Returns `units/<vendor>_<group>` and each non-library module's directory in each group, whether or
    /// not they exist on disk.
    fn list_implied_directories(&self, modules: &[String]) -> Result<BTreeSet<StorePath>, Refusal> {
        let groups = self.list_groups()?;
        let mut directories = BTreeSet::new();
        for name in modules.iter().filter(|name| !Module(name).is_library()) {
            directories
                .insert(get_units_path().join_name(&name.split('_').take(2).collect::<Vec<_>>().join("_"))?);
            for group in &groups {
                directories.insert(Module(name).get_template_directory(group)?);
            }
        }
        Ok(directories)
    }

    fn walk_readable(&self, directory: &StorePath) -> Vec<(StorePath, Entry)> {
        let expand_entry = |(path, entry): (StorePath, Entry)| match entry.kind {
            EntryKind::Directory => self.walk_readable(&path),
            _ => vec![(path, entry)],
        };
        self.list_directory(Some(directory)).unwrap_or_default().into_iter().flat_map(expand_entry).collect()
    }

    fn build_unit_row(
        &self,
        module: Module,
        filter: &PathFilter,
        charsets: Charsets,
    ) -> Result<Option<UnitRow>, Refusal> {
        let path = module.get_code_path()?;
        if !filter.matches_path(&path) {
            return Ok(None);
        }
        let Some(Entry { size, .. }) = self.get_entry(&path)? else { return Ok(None) };
        let manifest = Manifest::load_for_module(self, module, charsets).unwrap_or_default();
        let [cache, entry, lazy] =
            ["cache_on", "entry_point", "lazy_load"].map(|key| u8::from(manifest.is_enabled(key)));
        let [tables, includes] = ["tables", "includes"].map(|key| manifest.join_items(key));
        Ok(Some((path.to_string(), module.is_library(), cache, entry, lazy, tables, includes, size)))
    }

    /// Returns the functions of `module_filter`, or of all modules. Modules too large to parse are skipped.
    pub fn list_functions(
        &self,
        module_filter: Option<Module>,
        charsets: Charsets,
    ) -> Result<Vec<Function>, Refusal> {
        let mut modules = self.list_module_names()?;
        modules.retain(|name| module_filter.is_none_or(|module_filter| module_filter.0 == name));
        let list_module_functions = |name: String| {
            let code = self.read_up_to(&Module(&name).get_code_path()?, MAX_TEXT_BYTES)?.unwrap_or_default();
            let declared = php::list_functions(Text::new(&code, charsets).to_utf8().as_bytes());
            let build_row = |(function, signature)| (name.clone(), function, signature);
            Ok(declared.unwrap_or_default().into_iter().map(build_row).collect::<Vec<_>>())
        };
        let by_module = parallel::filter_map(modules, 2, || |name| Some(list_module_functions(name)));
        Ok(by_module.into_iter().collect::<Result<Vec<_>, Refusal>>()?.into_iter().flatten().collect())
    }
}
