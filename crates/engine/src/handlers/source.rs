//! Commands on the storefront's source files and caches.

mod load;

use melbis_journal::{Transaction, Writers};
use melbis_source::caches::clear_disk_cache;
use melbis_source::{add_entry, edit_files, file, remove_entry, rename_entry, save_file, upload_image};
use melbis_store_site::{DiskCache, Marker, Module};
use melbis_wire::source::*;
use melbis_wire::{Code, Refusal};

use crate::context::ReadContext;
use crate::handler::{ReadHandler, Route, WriteHandler};

pub(crate) const ROUTES: &[Route] = &[
    Route::from_read::<MapTree>(),
    Route::from_read::<MapFunctions>(),
    Route::from_read::<Search>(),
    Route::from_read::<Load>(),
    Route::from_read::<Download>(),
    Route::from_read::<ListVersions>(),
    Route::from_read::<LoadVersion>(),
    Route::from_write::<Add>(),
    Route::from_write::<Upload>(),
    Route::from_write::<Save>(),
    Route::from_write::<Edit>(),
    Route::from_write::<Rename>(),
    Route::from_write::<Remove>(),
    Route::from_read::<ShowConfig>(),
    Route::from_write::<ClearCache>(),
];

impl ReadHandler for MapTree {
    fn handle_read(self, context: &ReadContext) -> Result<Tree, Refusal> {
        context.site.build_tree(context.config, self.filter.as_deref())
    }
}

impl ReadHandler for MapFunctions {
    fn handle_read(self, context: &ReadContext) -> Result<Vec<Function>, Refusal> {
        context.site.list_functions(self.module.as_deref().map(Module::from_name), context.config.charsets)
    }
}

impl ReadHandler for Search {
    fn handle_read(self, context: &ReadContext) -> Result<SearchReply, Refusal> {
        context.site.search_files(&self, context.config.charsets, context.secrets)
    }
}

impl ReadHandler for ShowConfig {
    fn handle_read(self, context: &ReadContext) -> Result<Vec<(String, String)>, Refusal> {
        let address = ("MELBIS_MYIP".to_owned(), context.address.to_string());
        let demo_mode = context
            .site
            .has_marker(Marker::DemoMode)
            .then(|| ("MELBIS_ADMIN_HERE".to_owned(), "True".to_owned()));
        Ok(context.config.iter_redacted().chain([address]).chain(demo_mode).collect())
    }
}

impl WriteHandler for Add {
    fn handle_write(
        self,
        context: &ReadContext,
        transaction: &mut Transaction,
    ) -> Result<WriteReply, Refusal> {
        add_entry(context, transaction, &context.php, context.take_upload(BODY_PART), self)
    }
}

impl WriteHandler for Upload {
    fn handle_write(
        self,
        context: &ReadContext,
        transaction: &mut Transaction,
    ) -> Result<WriteReply, Refusal> {
        upload_image(context, transaction, &context.php, context.take_upload(BODY_PART), self)
    }
}

impl WriteHandler for Save {
    fn handle_write(
        self,
        context: &ReadContext,
        transaction: &mut Transaction,
    ) -> Result<WriteReply, Refusal> {
        save_file(context, transaction, &context.php, context.take_upload(BODY_PART), self)
    }
}

impl WriteHandler for Edit {
    fn handle_write(
        self,
        context: &ReadContext,
        transaction: &mut Transaction,
    ) -> Result<WriteReply, Refusal> {
        edit_files(context, transaction, &context.php, self)
    }
}

impl WriteHandler for Rename {
    fn handle_write(
        self,
        context: &ReadContext,
        transaction: &mut Transaction,
    ) -> Result<WriteReply, Refusal> {
        rename_entry(context, transaction, &context.php, self)
    }
}

impl WriteHandler for Remove {
    fn handle_write(
        self,
        context: &ReadContext,
        transaction: &mut Transaction,
    ) -> Result<WriteReply, Refusal> {
        remove_entry(context, transaction, &context.php, self)
    }
}

impl WriteHandler for ClearCache {
    fn handle_write(
        self,
        context: &ReadContext,
        transaction: &mut Transaction,
    ) -> Result<Option<String>, Refusal> {
        let module = self.module.as_deref().map(Module::from_name);
        module.map(|module| file::require_module(context, module)).transpose()?;
        let name = module.map(|module| module.0);
        transaction.write_unjournaled(
            "the storefront rebuilds its caches",
            |Writers { db, site }| match self.cache {
                Cache::Basic => clear_disk_cache(site, DiskCache::Basic, name),
                Cache::Trick => clear_disk_cache(site, DiskCache::Trick, name),
                Cache::Smart => context.php.reset_smart_cache(name.map(|name| vec![name.into()])),
                Cache::Static if module.is_some() => Err(Refusal::new(
                    Code::BadRequest,
                    "the cache of SQL results cannot be cleared per module.",
                )),
                Cache::Static => {
                    let tables = db.list_store_tables()?;
                    context.php.clear_static_cache(&Vec::from_iter(
                        tables.iter().map(|name| db.to_unprefixed_name(name)),
                    ))
                }
            },
        )?;
        Ok(name.map(Into::into))
    }
}
