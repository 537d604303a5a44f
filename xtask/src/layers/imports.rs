//! Extracts the imports between the top-level modules of a crate from its source, excluding test code.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use proc_macro2::{TokenStream, TokenTree};
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, Item, ItemMod, ItemUse, Meta, Token, UseTree};

/// For each top-level module, the others that it imports from, each with the first such path as an example.
pub type ImportGraph = BTreeMap<String, BTreeMap<String, String>>;

/// Builds the graph of the crate whose root is `root_file`. Items that the root itself defines are in no module.
pub fn build_import_graph(root_file: &Path) -> Result<ImportGraph> {
    let mut scanner = Scanner { directory: root_file.with_file_name(""), ..Default::default() };
    scanner.scan_file(root_file)?;
    if let Some(error) = scanner.error {
        return Err(error);
    }
    let mut graph = ImportGraph::new();
    for (importer, path) in &scanner.references {
        for module in scanner.resolve_name(&path[0]).into_iter().filter(|module| module != importer) {
            let imports = graph.entry(importer.clone()).or_default();
            imports.entry(module.into()).or_insert_with(|| format!("crate::{}", path.join("::")));
        }
    }
    Ok(graph)
}

#[derive(Default)]
struct Scanner {
    /// The directory of the crate root.
    directory: PathBuf,
    module_path: Vec<String>,
    is_test_code: bool,
    error: Option<anyhow::Error>,
    /// Each top-level module, with the names that it defines or imports.
    modules: BTreeMap<String, Vec<String>>,
    /// Each name that the root imports, or `*`, with the first segment of its path.
    root_imports: Vec<(String, String)>,
    /// Each path that passes through the root, relative to the root, with the top-level module that contains it.
    references: Vec<(String, Vec<String>)>,
}

impl Scanner {
    fn scan_file(&mut self, path: &Path) -> Result<()> {
        let source = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        self.visit_file(
            &syn::parse_file(&source).with_context(|| format!("cannot parse {}", path.display()))?,
        );
        Ok(())
    }

    /// Returns the modules that provide `name` in the root. `*` stands for all that the root imports from.
    fn resolve_name<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        if self.modules.contains_key(name) {
            return vec![name];
        }
        let providers = self.root_imports.iter().filter(|(imported_name, module)| {
            self.modules.get(module).is_some_and(|names| {
                name == "*"
                    || imported_name == name
                    || imported_name == "*" && names.iter().any(|other| other == name)
            })
        });
        providers.map(|(_, module)| module.as_str()).collect()
    }

    fn record_path(&mut self, path: &[String]) {
        let super_count = path.iter().take_while(|segment| *segment == "super").count();
        let relative_path = match path {
            [first, rest @ ..] if first == "crate" => rest,
            _ if super_count == self.module_path.len() => &path[super_count..],
            _ => return,
        };
        if let Some(module) = self.module_path.first()
            && !self.is_test_code
            && !relative_path.is_empty()
        {
            self.references.push((module.clone(), relative_path.into()));
        }
    }

    fn record_name(&mut self, name: String) {
        if let [module] = &self.module_path[..] {
            self.modules.entry(module.clone()).or_default().push(name);
        }
    }

    fn record_use_tree(&mut self, tree: &UseTree, prefix: &[String]) {
        let append = |segment: &dyn ToString| [prefix, &[segment.to_string()]].concat();
        let (path, name) = match tree {
            UseTree::Path(path) => return self.record_use_tree(&path.tree, &append(&path.ident)),
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.record_use_tree(tree, prefix));
            }
            UseTree::Name(name) => (append(&name.ident), name.ident.to_string()),
            UseTree::Rename(rename) => (append(&rename.ident), rename.rename.to_string()),
            UseTree::Glob(_) => (append(&"*"), "*".into()),
        };
        self.record_path(&path);
        if self.module_path.is_empty() {
            let module = path.into_iter().find(|segment| segment != "crate" && segment != "self");
            self.root_imports.extend(module.map(|module| (name, module)));
        } else {
            self.record_name(name);
        }
    }

    /// Limits the effect of a test attribute to the syntax node that `visit_node` visits.
    fn visit_scope(&mut self, visit_node: impl FnOnce(&mut Self)) {
        let was_test_code = self.is_test_code;
        visit_node(self);
        self.is_test_code = was_test_code;
    }
}

impl Visit<'_> for Scanner {
    fn visit_attribute(&mut self, attribute: &Attribute) {
        let condition = attribute.path().is_ident("cfg").then(|| attribute.parse_args().ok()).flatten();
        self.is_test_code |= requires_test(condition.as_ref().unwrap_or(&attribute.meta));
    }

    fn visit_item(&mut self, item: &Item) {
        if let Some(name) = get_item_name(item) {
            self.record_name(name.to_string());
        }
        self.visit_scope(|scanner| visit::visit_item(scanner, item));
    }

    fn visit_impl_item(&mut self, item: &syn::ImplItem) {
        self.visit_scope(|scanner| visit::visit_impl_item(scanner, item));
    }

    fn visit_trait_item(&mut self, item: &syn::TraitItem) {
        self.visit_scope(|scanner| visit::visit_trait_item(scanner, item));
    }

    fn visit_field(&mut self, field: &syn::Field) {
        self.visit_scope(|scanner| visit::visit_field(scanner, field));
    }

    fn visit_stmt(&mut self, statement: &syn::Stmt) {
        self.visit_scope(|scanner| visit::visit_stmt(scanner, statement));
    }

    fn visit_item_mod(&mut self, module: &ItemMod) {
        module.attrs.iter().for_each(|attribute| self.visit_attribute(attribute));
        if self.is_test_code {
            return;
        }
        self.module_path.push(module.ident.to_string().trim_start_matches("r#").into());
        self.modules.entry(self.module_path[0].clone()).or_default();
        if let Some((_, items)) = &module.content {
            items.iter().for_each(|item| self.visit_item(item));
        } else {
            let stem = self.directory.join(self.module_path.join("/"));
            let file =
                Some(stem.join("mod.rs")).filter(|file| file.exists()).unwrap_or(stem.with_extension("rs"));
            if let Err(error) = self.scan_file(&file) {
                self.error.get_or_insert(error);
            }
        }
        self.module_path.pop();
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        item.attrs.iter().for_each(|attribute| self.visit_attribute(attribute));
        if !self.is_test_code {
            self.record_use_tree(&item.tree, &[]);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.record_path(&Vec::from_iter(path.segments.iter().map(|segment| segment.ident.to_string())));
        visit::visit_path(self, path);
    }

    /// A macro's input has no syntax tree, so its paths are found as identifiers joined by `::`.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let (mut path, mut colon_count) = (Vec::new(), 0);
        for token in tokens.clone() {
            if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':') {
                colon_count += 1;
                continue;
            }
            if std::mem::take(&mut colon_count) != 2 {
                self.record_path(&std::mem::take(&mut path));
            }
            match token {
                TokenTree::Ident(identifier) => path.push(identifier.to_string()),
                TokenTree::Group(group) => self.visit_token_stream(&group.stream()),
                _ => {}
            }
        }
        self.record_path(&path);
    }
}

/// Whether `meta`, an attribute or the condition of a `cfg`, is `test`, `tokio::test` or `all(test, …)`.
fn requires_test(meta: &Meta) -> bool {
    match meta {
        Meta::List(list) if list.path.is_ident("all") => list
            .parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
            .is_ok_and(|conditions| conditions.iter().any(requires_test)),
        _ => meta.path().segments.last().is_some_and(|segment| segment.ident == "test"),
    }
}

fn get_item_name(item: &Item) -> Option<&syn::Ident> {
    Some(match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Mod(item) => &item.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    })
}

#[test]
fn imports_are_resolved_to_top_level_modules() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("a")).unwrap();
    let root_source =
        "mod a; mod b {} mod c {} mod d { pub struct D; } mod e {} mod f {} mod g {} mod unused {}
        #[cfg(test)] mod tests;
        pub use c::C as Renamed; pub use d::*; pub use unused::*; pub use serde::Serialize; struct Root;";
    let module_source = r#"mod nested; use crate::{Renamed, Root, Serialize, b::{self, B}};
        #[cfg(test)] use crate::unused::U;
        #[cfg(all(unix, test))] mod tests { use crate::unused; }
        #[test] fn check() { crate::unused::call(); }
        impl A {
            #[cfg(test)] fn check() { crate::unused::call(); }
            /// See [`crate::unused`].
            #[cfg(not(test))] fn run(_: Vec<super::D>) { println!("crate::unused {}", (S { x: crate::e::E })); }
        }"#;
    let nested_source = "use super::unused; use super::super::f::F; use crate::a::A; type T = crate::g::G;";
    for (path, source) in [("lib.rs", root_source), ("a.rs", module_source), ("a/nested.rs", nested_source)] {
        fs::write(directory.path().join(path), source).unwrap();
    }
    let graph = build_import_graph(&directory.path().join("lib.rs")).unwrap();
    assert_eq!(Vec::from_iter(graph.keys()), ["a"]);
    assert_eq!(Vec::from_iter(graph["a"].keys()), ["b", "c", "d", "e", "f", "g"]);
}
