//! The permissions of the store's "AI Assistant" branch.

use serde::{Deserialize, Serialize};

macro_rules! permissions {
    ($name:ident: $($variant:ident $key:literal)*) => {
        /// An operation that the owner grants to a user or a group.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $name {
            $(#[doc = concat!("`", $key, "`")] #[serde(rename = $key)] $variant,)*
        }

        impl $name {
            /// All permissions.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The permission's `oper.command`.
            pub const fn key(self) -> &'static str {
                match self { $(Self::$variant => $key,)* }
            }
        }
    };
}

permissions! { Permission:
    MemoryList "AGENT_MEMORY_LIST"
    MemoryLoad "AGENT_MEMORY_LOAD"
    MemorySave "AGENT_MEMORY_SAVE"
    MemoryRemove "AGENT_MEMORY_REMOVE"
    RepoList "AGENT_REPO_LIST"
    RepoRead "AGENT_REPO_READ"
    RepoWrite "AGENT_REPO_WRITE"
    ToolList "AGENT_TOOL_LIST"
    ToolRun "AGENT_TOOL_RUN"
    FilesLoad "AGENT_ENGINE_FILES_LOAD"
    FilesAdd "AGENT_ENGINE_FILES_ADD"
    FilesRemove "AGENT_ENGINE_FILES_REMOVE"
    DbTables "AGENT_ENGINE_DB_TABLES"
    DbSelect "AGENT_ENGINE_DB_SELECT"
    DbExecute "AGENT_ENGINE_DB_EXECUTE"
    DbLocks "AGENT_ENGINE_DB_LOCKS"
    DbUnlocks "AGENT_ENGINE_DB_UNLOCKS"
    DevRead "AGENT_ENGINE_DEV_READ"
    DevWrite "AGENT_ENGINE_DEV_WRITE"
    DevConfig "AGENT_ENGINE_DEV_CONFIG"
    DevCacheClear "AGENT_ENGINE_DEV_CACHE_CLEAR"
    ToolExport "AGENT_TOOL_EXPORT"
    ShopDownload "AGENT_SHOP_DOWNLOAD"
    ManageAgents "PUT_AGENT_OPTION"
}

impl Permission {
    /// Returns the permission whose `oper.command` is `key`.
    pub fn from_key(key: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|permission| permission.key() == key)
    }

    /// Whether this permission satisfies a check for `required`.
    pub fn implies_permission(self, required: Self) -> bool {
        self == required || (self, required) == (Self::DevWrite, Self::DevRead)
    }
}
