//! Writes to the storefront's source files, and their side effects: bundles, versions, the `.htaccess` probe
//! and page caches. All writes go through a journal transaction.
//!
//! It does not depend on the request or check permissions, and runs PHP only through [`SourcePhp`].

mod add;
mod bundles;
pub mod caches;
mod edit;
pub mod file;
mod guards;
pub mod history;
mod php;
mod probe;
mod rename_remove;
mod save;
mod write;

pub use add::{add_entry, upload_image};
pub use edit::edit_files;
pub use php::{HttpResponse, SourcePhp};
pub use rename_remove::{remove_entry, rename_entry};
pub use save::save_file;
pub use write::finish_undo;
