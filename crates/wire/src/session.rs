//! Sign-in and call cancellation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::command::commands;
use crate::event::{Event, Principal};
use crate::memory::Note;
use crate::{Nonce, Permission};

commands! {
    SignIn "session.sign_in" Read -> SignInReply;
    Cancel "session.cancel" Read -> ();
}

/// Returns the user's identity and permissions. The engine has no session state: every request is signed.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SignIn {
    /// Includes the instruction notes, if the user may load notes.
    pub with_notes: bool,
}

/// The result of [`SignIn`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignInReply {
    /// The user.
    pub user: User,
    /// The user's group.
    pub group: Option<Group>,
    /// Whether the store has `admin.here`, and therefore requires no licence.
    pub demo: bool,
    /// The charset and the language of the storefront.
    pub site: crate::shop::Locale,
    /// The site's directory, on the engine's file system.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site_root: Option<String>,
    /// The engine's version.
    pub build: String,
    /// Every permission that the store defines.
    #[serde(rename = "rights")]
    pub permissions: Vec<Grant>,
    /// The notes visible to the user, if they may list or load any.
    pub memory: Option<Memory>,
    /// How many AI tools the store has, if the user may list them.
    pub tools: Option<u64>,
    /// The user's open tasks.
    pub tasks: Tasks,
    /// Whether the user lacks the scheduler permission, in which case `tasks` is empty.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub are_tasks_hidden: bool,
    /// The event that the request names, if the store has it.
    pub event: Option<Event>,
    /// The principal of that event, if it is addressed to this user or their group.
    pub principal: Option<Principal>,
}

impl SignInReply {
    /// Whether the user has `required`, or a permission that implies it.
    pub fn has_permission(&self, required: Permission) -> bool {
        self.permissions.iter().any(|grant| grant.is_granted && grant.permission.implies_permission(required))
    }

    /// Returns the path of `permission` in the permission tree, in the store's language.
    pub fn get_permission_path(&self, permission: Permission) -> &str {
        self.permissions
            .iter()
            .find(|grant| grant.permission == permission)
            .map_or(permission.key(), |grant| &grant.path)
    }
}

/// The values of the options that the owner has defined, by their keys.
pub type Options = BTreeMap<String, String>;

/// A store account.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct User {
    /// The user id. The owner's is 1.
    pub id: u32,
    /// The login.
    pub login: String,
    /// The display name.
    pub name: String,
    /// The account's options.
    pub options: Options,
}

/// A group of users.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    /// The group id. The administrators' is 1.
    pub id: u32,
    /// Its symbolic name.
    pub skey: String,
    /// The display name.
    pub name: String,
    /// The group's options.
    pub options: Options,
}

/// One permission, and whether it is granted to the user.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    #[serde(rename = "right")]
    pub permission: Permission,
    /// Its path in the store's permission tree.
    pub path: String,
    /// Whether it is granted to the user.
    #[serde(rename = "held")]
    pub is_granted: bool,
}

/// The notes visible to a user.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Memory {
    /// The note count.
    pub notes: usize,
    /// The ids of the critical notes.
    pub critical: Vec<u32>,
    /// The number of non-critical instruction notes.
    #[serde(rename = "instructing")]
    pub instruction_count: usize,
    /// If [`SignIn::with_notes`] is set: the critical notes unless they are too long, and then the instruction
    /// notes under the same condition.
    pub delivered: Vec<Note>,
}

/// Open tasks in the store's scheduler.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tasks {
    /// The tasks that await this user's action.
    pub waiting: Vec<TaskCount>,
    /// The tasks that this user assigned to others.
    #[serde(rename = "given")]
    pub assigned: Vec<TaskCount>,
}

/// How many tasks are in one state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskCount {
    /// The state's key.
    pub state: String,
    /// Its caption.
    pub name: String,
    /// The number of tasks.
    pub count: u64,
}

/// Cancels one of this user's calls: a read statement immediately, and a pool after its current step.
#[derive(Debug, Serialize, Deserialize)]
pub struct Cancel {
    /// The id of the call.
    pub call: Nonce,
}
