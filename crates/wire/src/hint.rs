//! The operation that helps after a refusal, independent of any interface's names for it.

use serde::{Deserialize, Serialize};

/// The operation that helps after a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hint {
    /// Check the path in the file tree.
    ListFiles,
    /// List the directories of the file tree.
    ListDirectories,
    /// List the modules.
    ListModules,
    /// Check the name of the module, or create it.
    CreateModule,
    /// Read the settings that are not secret.
    ShowConfig,
    /// Replace a part of the file, instead of saving all of it.
    EditFile,
    /// Replace only the text around a masked secret.
    EditAroundSecret,
    /// Transfer the file as bytes.
    DownloadFile,
    /// Address the file as one of the PHP family.
    UsePhpFamily,
    /// Address the file as one of the template family.
    UseHtmlFamily,
    /// Address the file as one of the static family.
    UseStaticFamily,
    /// Address the file as one of the image family.
    UseImageFamily,
    /// Change the manifest together with its module.
    EditManifest,
    /// Load the log as a static file.
    ReadLog,
    /// Load the storefront's error log.
    ReadErrorLog,
    /// Load the bundle, which lists its members.
    ListBundleMembers,
    /// Remove the bundle descriptor as a static file.
    RemoveDescriptor,
    /// List the versions of the file.
    ListVersions,
    /// List the tables.
    ListTables,
    /// Describe the table.
    ListColumns,
    /// Send the step in a pool that may write.
    UseWritePool,
    /// List the table locks.
    ListLocks,
    /// Release a stale table lock.
    ReleaseLocks,
    /// List the changes in the journal.
    ListChanges,
    /// List the sections of the repository.
    ListSections,
    /// List the topics of a repository section.
    ListTopics,
    /// List the store's AI tools.
    ListAiTools,
    /// Open a session in the store that is now open.
    OpenSession,
    /// A hint of a newer engine.
    #[serde(other)]
    Unknown,
}
