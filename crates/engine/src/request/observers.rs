//! The checks and side effects that every transaction has.

use melbis_journal::{Observer, WriteSet, Writers};
use melbis_source::caches::invalidate_page_caches;
use melbis_wire::{Code, Permission, Refusal};

use crate::context::{ReadContext, User};

const AUTHORIZATION_TABLES: [&str; 3] = ["user", "oper", "oper_right"];

/// Rejects a change that locks out its author, because no user might remain who can undo it.
pub(super) struct SelfLockoutCheck<'a> {
    pub context: &'a ReadContext<'a>,
    /// The permission of the command.
    pub permission: Option<Permission>,
}

impl Observer for SelfLockoutCheck<'_> {
    fn before_commit(&self, written: &WriteSet) -> Result<(), Refusal> {
        let context = self.context;
        if !AUTHORIZATION_TABLES.iter().any(|table| written.tables.contains(*table)) {
            return Ok(());
        }
        // The login is the key's salt, so changing the login invalidates the password.
        let author = User::find_by_id(context.db, context.user.id)?
            .filter(|user| !user.is_blocked && user.login == context.user.login);
        let can_undo = match (author, self.permission) {
            (Some(author), Some(permission)) => {
                author.has_permission(context.db, permission)?
                    && context.require_permission(permission).is_ok()
            }
            (author, _) => author.is_some(),
        };
        if can_undo {
            return Ok(());
        }
        Err(Refusal::new(
            Code::AccessDenied,
            format!(
                "this would leave {} unable to sign in or to undo it, so it was rolled back. Exclude that \
                 user and their permissions, or have the owner do it in the Melbis desktop application.",
                context.user.login
            ),
        ))
    }
}

/// Invalidates the storefront's caches. A failure is a warning, and rolls nothing back.
pub(super) struct CacheInvalidation<'a>(pub &'a ReadContext<'a>);

impl Observer for CacheInvalidation<'_> {
    fn after_writes(&self, WriteSet { files, tables }: &WriteSet, writers: Writers) {
        let Self(context) = self;
        // OPcache is first; otherwise stale code could repopulate the page cache.
        let results = [
            context.php.invalidate_opcache(files),
            invalidate_page_caches(writers.site, files)
                .and_then(|modules| context.php.reset_smart_cache(Some(modules))),
        ];
        for refusal in results.into_iter().filter_map(Result::err) {
            context.add_warning(format!(
                "Visitors may still get stale pages, as a cache was not invalidated. {refusal}"
            ));
        }
        let tables = Vec::from_iter(tables.iter().map(String::as_str));
        if let Err(refusal) = context.php.mark_tables_dirty(&tables) {
            let tables = tables.join(", ");
            context.add_warning(format!(
                "The storefront may show stale data from {tables}, as cache invalidation failed: {refusal}"
            ));
        }
    }
}
