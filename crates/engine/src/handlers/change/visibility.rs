//! Which changes a user may view.

use std::cell::RefCell;
use std::collections::HashMap;

use melbis_journal::ChangeEntry;
use melbis_wire::change::ChangeId;
use melbis_wire::{Code, Hint, Permission, Refusal};

use crate::context::ReadContext;

pub fn build_not_found_error(id: ChangeId) -> Refusal {
    Refusal::new(
        Code::NotFound,
        format!("there is no change {id} that you may view; it may be past the journal's age or size limit."),
    )
    .with_hint(Hint::ListChanges)
}

/// Decides which changes the caller may view. Each permission is queried once.
pub struct VisibilityChecker<'a> {
    context: &'a ReadContext<'a>,
    permission_cache: RefCell<HashMap<Permission, bool>>,
}

impl<'a> VisibilityChecker<'a> {
    pub fn new(context: &'a ReadContext<'a>) -> Self {
        Self { context, permission_cache: RefCell::default() }
    }

    pub fn can_view(&self, entry: &ChangeEntry) -> Result<bool, Refusal> {
        let is_author = entry.user_id == self.context.user.id;
        let mut required =
            entry.permissions.iter().map(|permission| get_read_permission(*permission, is_author));
        let fallback = (entry.permissions.is_empty() && !is_author).then_some(Permission::DbSelect);
        required
            .by_ref()
            .chain(fallback)
            .try_fold(true, |is_granted, permission| Ok(is_granted && self.has_permission(permission)?))
    }

    fn has_permission(&self, permission: Permission) -> Result<bool, Refusal> {
        let mut permission_cache = self.permission_cache.borrow_mut();
        let is_granted = permission_cache
            .get(&permission)
            .map_or_else(|| self.context.has_permission(permission), |is_granted| Ok(*is_granted))?;
        permission_cache.insert(permission, is_granted);
        Ok(is_granted)
    }
}

/// Returns the permission needed to view a change. Notes, the repository and AI tools have row-level
/// permissions, so another user's change to them requires permission to read every table.
fn get_read_permission(write_permission: Permission, is_author: bool) -> Permission {
    match write_permission {
        Permission::DevWrite | Permission::DevCacheClear => Permission::DevRead,
        Permission::FilesAdd | Permission::FilesRemove => Permission::FilesLoad,
        Permission::DbUnlocks => Permission::DbLocks,
        Permission::MemorySave | Permission::MemoryRemove if is_author => Permission::MemoryLoad,
        Permission::RepoWrite if is_author => Permission::RepoRead,
        Permission::ToolRun if is_author => Permission::ToolRun,
        _ => Permission::DbSelect,
    }
}
