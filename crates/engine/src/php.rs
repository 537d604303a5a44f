//! Engine tasks that run in the PHP of the store's web server.
//!
//! The storefront keeps its caches and table dirty flags in APCu, which only that PHP can access, so the
//! engine sends requests to its own web server. Each task is a separate request, which isolates crashes.

mod job;
mod server;
mod tasks;

use std::time::Duration;

use include_dir::{Dir, include_dir};
use melbis_wire::db::Relation;
use melbis_wire::{Refusal, Secrets};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use server::PhpServer;

/// Access to the PHP of the store's web server.
pub trait StorePhp: Send + Sync {
    /// Returns the web server. The demo starts one on demand, or fails with `NO_PHP`.
    fn get_server(&self) -> Result<PhpServer, Refusal>;

    /// Whether PHP is running; if not, it has no cache to invalidate. This does not start it.
    fn is_running(&self) -> bool {
        true
    }

    /// Returns the hard relations between tables, if they are known without querying the store's runtime.
    fn list_builtin_relations(&self) -> Option<Vec<Relation>> {
        None
    }

    /// Like [`Self::list_builtin_relations`], for the relations whose rows outlive their parent.
    fn list_builtin_soft_relations(&self) -> Vec<Relation> {
        Vec::new()
    }
}

/// The input of one task. Its PHP is `php/tasks/<NAME>.php`, which returns a function of that input.
pub trait PhpTask: Serialize {
    /// The task's file name, without `.php`.
    const NAME: &'static str;
    /// Whether the storefront's runtime is loaded first. A task without it works on a broken storefront.
    const BOOTSTRAP: bool;
    /// The read timeout. PHP's `max_execution_time` does not count time spent blocked.
    const TIMEOUT: Duration = server::DEFAULT_TIMEOUT;
    /// The return type of the PHP function.
    type Output: DeserializeOwned;
}

/// The store's PHP, for one request. `secrets` are masked in the output of a failed task.
#[derive(Clone, Copy)]
pub struct Php<'a> {
    pub(crate) host: &'a dyn StorePhp,
    secrets: &'a Secrets,
}

impl<'a> Php<'a> {
    pub fn new(host: &'a dyn StorePhp, secrets: &'a Secrets) -> Self {
        Self { host, secrets }
    }

    /// Runs `task` with the site root as its working directory. Any failure of PHP becomes a refusal.
    pub fn run_task<Task: PhpTask>(&self, task: &Task) -> Result<Task::Output, Refusal> {
        job::run_job(self, task)
    }

    /// Removes the job directories that killed engine processes left in PHP's temporary directory.
    pub(crate) fn remove_stale_jobs(&self) {
        if let Some(Ok(server)) = self.host.is_running().then(|| self.host.get_server()) {
            job::remove_stale_jobs(&server.temp_directory);
        }
    }
}

/// Returns the relative path and content of the runner and task files. The entry point is `runner/main.php`.
pub fn list_php_files() -> impl Iterator<Item = (String, &'static [u8])> {
    static RUNNER: Dir = include_dir!("$CARGO_MANIFEST_DIR/php/runner");
    static TASKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/php/tasks");
    [("runner", &RUNNER), ("tasks", &TASKS)].into_iter().flat_map(|(name, directory)| {
        directory.files().map(move |file| (format!("{name}/{}", file.path().display()), file.contents()))
    })
}
