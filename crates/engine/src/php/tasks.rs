//! The PHP tasks that several handlers and observers share: caches, relations and style keys.

use melbis_source::{HttpResponse, SourcePhp};
use melbis_store_site::BundleVariables;
use melbis_wire::db::Relation;
use melbis_wire::{Refusal, StorePath};
use serde::Serialize;

use super::{Php, PhpTask};

impl Php<'_> {
    /// A PHP that is not running has no cache, and is not started for `task`.
    fn run_cache_task(&self, task: &impl PhpTask<Output = ()>) -> Result<(), Refusal> {
        if self.host.is_running() { self.run_task(task) } else { Ok(()) }
    }

    /// Invalidates the storefront's cache entries for `tables`, which are unprefixed names.
    pub fn mark_tables_dirty(&self, tables: &[&str]) -> Result<(), Refusal> {
        if tables.is_empty() { Ok(()) } else { self.run_cache_task(&MarkTablesDirty { tables }) }
    }

    /// Removes the PHP files among `paths` from OPcache.
    pub(crate) fn invalidate_opcache<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a StorePath>,
    ) -> Result<(), Refusal> {
        let php_paths = paths.into_iter().filter(|path| path.get_extension() == "php");
        let files = Vec::from_iter(php_paths.map(StorePath::as_str));
        if files.is_empty() { Ok(()) } else { self.run_cache_task(&InvalidateOpcache { files }) }
    }

    /// Resets the smart cache of `modules`, or of all modules if it is `None`.
    pub(crate) fn reset_smart_cache(&self, modules: Option<Vec<String>>) -> Result<(), Refusal> {
        if modules.as_ref().is_some_and(Vec::is_empty) {
            Ok(())
        } else {
            self.run_cache_task(&ResetSmart { modules })
        }
    }

    /// Deletes the cached SQL results of `tables`, which are unprefixed names.
    pub(crate) fn clear_static_cache(&self, tables: &[&str]) -> Result<(), Refusal> {
        // The runtime's function deletes only stale results.
        self.mark_tables_dirty(tables).and_then(|()| self.run_cache_task(&ClearStatic {}))
    }

    /// Lists the relations that are reachable from `table`, an unprefixed name.
    pub(crate) fn list_relations(&self, table: &str) -> Result<Vec<Relation>, Refusal> {
        let relations =
            self.host.list_builtin_relations().map_or_else(|| self.run_task(&ListRelations { table }), Ok);
        relations.map_err(|refusal| {
            refusal.map_message(|cause| {
                format!("the store's runtime did not list the relations of {table} (SysDepends): {cause}")
            })
        })
    }

    /// Lists at least the direct relations, hard and soft, of `tables`, which are unprefixed names.
    pub(crate) fn list_references(&self, tables: &[&str]) -> Result<Vec<Relation>, Refusal> {
        match self.host.list_builtin_relations() {
            Some(relations) => Ok([relations, self.host.list_builtin_soft_relations()].concat()),
            None => self.run_task(&ListReferences { tables }),
        }
    }
}

impl SourcePhp for Php<'_> {
    fn is_running(&self) -> bool {
        self.host.is_running()
    }

    fn load_style_keys(&self, files: Vec<&str>) -> Result<BundleVariables, Refusal> {
        self.run_task(&LoadStyleKeys { files })
    }

    fn get_site_path(&self) -> Result<String, Refusal> {
        Ok(self.host.get_server()?.root)
    }

    fn fetch_page(&self, path: &str) -> Result<HttpResponse, Refusal> {
        self.host.get_server()?.fetch_page(path)
    }
}

#[derive(Serialize)]
struct MarkTablesDirty<'a> {
    tables: &'a [&'a str],
}

impl PhpTask for MarkTablesDirty<'_> {
    const NAME: &'static str = "mark_changed";
    const BOOTSTRAP: bool = true;
    type Output = ();
}

#[derive(Serialize)]
struct InvalidateOpcache<'a> {
    files: Vec<&'a str>,
}

impl PhpTask for InvalidateOpcache<'_> {
    const NAME: &'static str = "forget_code";
    const BOOTSTRAP: bool = false;
    type Output = ();
}

#[derive(Serialize)]
struct ResetSmart {
    /// `None` resets all modules.
    modules: Option<Vec<String>>,
}

impl PhpTask for ResetSmart {
    const NAME: &'static str = "reset_smart";
    const BOOTSTRAP: bool = true;
    type Output = ();
}

#[derive(Serialize)]
struct ClearStatic {}

impl PhpTask for ClearStatic {
    const NAME: &'static str = "clear_static";
    const BOOTSTRAP: bool = true;
    type Output = ();
}

#[derive(Serialize)]
struct LoadStyleKeys<'a> {
    files: Vec<&'a str>,
}

impl PhpTask for LoadStyleKeys<'_> {
    const NAME: &'static str = "style_keys";
    // They may call the runtime's colour functions.
    const BOOTSTRAP: bool = true;
    type Output = BundleVariables;
}

#[derive(Serialize)]
struct ListReferences<'a> {
    tables: &'a [&'a str],
}

impl PhpTask for ListReferences<'_> {
    const NAME: &'static str = "list_references";
    const BOOTSTRAP: bool = true;
    type Output = Vec<Relation>;
}

#[derive(Serialize)]
struct ListRelations<'a> {
    table: &'a str,
}

impl PhpTask for ListRelations<'_> {
    const NAME: &'static str = "list_relations";
    const BOOTSTRAP: bool = true;
    type Output = Vec<Relation>;
}
