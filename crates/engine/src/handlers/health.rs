//! The store-side checks of `melbis-mcp doctor`.

use melbis_store_db::Dialect;
use melbis_store_site::EntryKind;
use melbis_wire::health::{CheckResult, Examine};
use melbis_wire::{Code, Refusal, StorePath, frame};
use serde::{Deserialize, Serialize};

use crate::context::ReadContext;
use crate::handler::{ReadHandler, Route};
use crate::php::PhpTask;

pub(crate) const ROUTES: &[Route] = &[Route::from_read::<Examine>()];

/// A read-only check. It returns a description of the result, or a refusal with a hint.
type Check = fn(&ReadContext) -> Result<String, Refusal>;

const CHECKS: &[(&str, Check)] =
    &[("database", check_database), ("files", check_directories), ("PHP", check_php)];

impl ReadHandler for Examine {
    fn handle_read(self, context: &ReadContext) -> Result<Vec<CheckResult>, Refusal> {
        Ok(CHECKS
            .iter()
            .map(|(subject, check)| CheckResult::from_result(subject, check(context)))
            .chain(crate::handlers::shop::check_assumptions(context))
            .collect())
    }
}

/// Authentication has already read the users and written a nonce, so the account and those tables work.
fn check_database(context: &ReadContext) -> Result<String, Refusal> {
    context.db.check_temporary_tables().map_err(|Refusal { message, .. }| {
        let message = format!(
            "the journal needs temporary tables ({message}). The owner must grant the store's account all \
             privileges on its database."
        );
        Refusal::new(Code::StoreBroken, message)
    })
}

/// A save replaces its file by renaming, so the directories must be writable rather than the files.
fn check_directories(context: &ReadContext) -> Result<String, Refusal> {
    let mut directories = vec![String::new(), "files".into()];
    for root in ["units", "templates"] {
        let entries = context.site.walk_directory(&StorePath::parse(root)?)?.into_iter();
        let entries = entries.filter(|(_, entry)| entry.kind == EntryKind::Directory);
        directories.push(root.into());
        directories.extend(entries.map(|(path, _)| path.as_str().to_owned()));
    }
    let read_only: Vec<_> =
        directories.iter().filter(|directory| is_read_only(&context.site.root().join(directory))).collect();
    match read_only.first() {
        None => Ok(format!("the engine can write to all {} directories that it edits", directories.len())),
        Some(first) => Err(Refusal::new(
            Code::StoreBroken,
            format!(
                "the web user cannot write to {} of the site's directories, such as ./{first}. On a default \
                 installation the owner must run `chown -R 33:33 /var/melbis/www && chmod -R u+w \
                 /var/melbis/www`.",
                read_only.len()
            ),
        )),
    }
}

#[cfg(unix)]
fn is_read_only(directory: &std::path::Path) -> bool {
    directory.exists() && rustix::fs::access(directory, rustix::fs::Access::WRITE_OK).is_err()
}

#[cfg(not(unix))]
fn is_read_only(directory: &std::path::Path) -> bool {
    directory.metadata().is_ok_and(|metadata| metadata.permissions().readonly())
}

#[derive(Serialize)]
struct DescribePhp;

#[derive(Deserialize)]
struct PhpInfo {
    version: String,
    apcu: bool,
    /// Zero means no limit.
    post_max_size: usize,
}

impl PhpTask for DescribePhp {
    const NAME: &'static str = "describe_php";
    const BOOTSTRAP: bool = false;
    type Output = PhpInfo;
}

fn check_php(context: &ReadContext) -> Result<String, Refusal> {
    let PhpInfo { version, apcu: has_apcu, post_max_size } = context.php.run_task(&DescribePhp)?;
    if !has_apcu {
        return Err(Refusal::new(
            Code::PhpError,
            "the web server's PHP has no working APCu, which the storefront needs for cache invalidation. \
             The owner must enable it.",
        ));
    }
    let is_behind_php = context.db.dialect() == Dialect::Mysql;
    let limit_note = if is_behind_php && (1..frame::MAX_REQUEST_BYTES).contains(&post_max_size) {
        format!("; post_max_size limits a request to {} MiB", post_max_size >> 20)
    } else {
        String::new()
    };
    Ok(format!("{version} with APCu runs the engine's tasks{limit_note}"))
}
