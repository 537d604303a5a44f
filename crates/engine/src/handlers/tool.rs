//! The owner's AI tools. The engine authorizes and validates a call, and the store's PHP runs it.

mod attachments;
mod fields;
mod references;
mod registry;
mod run;

use indexmap::IndexSet;
use melbis_store_site::{Manifest, Module};
use melbis_wire::Refusal;
use melbis_wire::tool::{AiTool, Export, ExportReply, List, Run};

pub(crate) use self::registry::{Registry, get_module};
use crate::context::ReadContext;
use crate::handler::{ReadHandler, Route};
use crate::handlers::shop::FileStreamWriter;

pub(crate) const ROUTES: &[Route] =
    &[Route::from_read::<List>(), Route::from_sequence::<Run>(), Route::from_read::<Export>()];

impl ReadHandler for List {
    fn handle_read(self, context: &ReadContext) -> Result<Vec<AiTool>, Refusal> {
        let registry = Registry::load_for_caller(context)?;
        match self.unit {
            Some(unit) => registry.describe_tools(&[registry.find_tool(&unit)?], true),
            None => registry.describe_tools(&Vec::from_iter(registry.iter_tools()), false),
        }
    }
}

impl ReadHandler for Export {
    fn handle_read(self, context: &ReadContext) -> Result<ExportReply, Refusal> {
        let registry = Registry::load_for_caller(context)?;
        let mut tools = registry.describe_tools(&Vec::from_iter(registry.iter_tools()), true)?;
        // If two tools share a module, calls resolve to the first.
        let mut unit_names = IndexSet::new();
        tools.retain(|tool| unit_names.insert(tool.unit.clone()));

        let mut modules: IndexSet<String> =
            registry.iter_tools().map(|tool| registry::get_module(tool).0.into()).collect();
        let (mut writer, mut index) = (FileStreamWriter::new(context), 0);
        while let Some(name) = modules.get_index(index).cloned() {
            let module = Module(&name);
            writer.add_file(module.get_code_path()?)?;
            writer.add_file(module.get_manifest_path()?)?;
            if context.site.get_entry(&module.get_manifest_path()?)?.is_some() {
                let manifest = Manifest::load_for_module(context.site, module, context.config.charsets)?;
                modules.extend(manifest.iter_includes().map(|library| library.0.to_owned()));
            }
            index += 1;
        }
        Ok(ExportReply { tools, archive: writer.into_index(), tree: registry.nodes })
    }
}
