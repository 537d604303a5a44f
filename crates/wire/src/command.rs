//! The `Command` trait and the response type.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Permission, Refusal};

/// A request to the engine. The tool and the engine both read its permission and its effect from here.
pub trait Command: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The name on the wire, such as `memory.save`.
    const NAME: &'static str;
    /// The required permission, if a single one applies.
    const PERMISSION: Option<Permission>;
    /// What the command does to the store.
    const EFFECT: Effect;
    /// The payload of a successful response.
    type Reply: Serialize + DeserializeOwned + Send + 'static;
}

/// Declares one command per line: its type, wire name, effect, required permission if any, and reply type.
macro_rules! commands {
    (@permission) => { None };
    (@permission $permission:ident) => { Some($crate::Permission::$permission) };
    ($($command:ident $name:literal $effect:ident $(needs $permission:ident)? -> $reply:ty;)*) => {$(
        impl $crate::Command for $command {
            const NAME: &str = $name;
            const PERMISSION: Option<$crate::Permission> = commands!(@permission $($permission)?);
            const EFFECT: $crate::Effect = $crate::Effect::$effect;
            type Reply = $reply;
        }
    )*};
}
pub(crate) use commands;

/// What a command does to the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Does not modify the store.
    Read,
    /// Writes, but does not replace or remove existing data.
    Add,
    /// May replace or remove existing data.
    Destroy,
}

impl Effect {
    /// Whether the command may modify the store.
    pub const fn is_write(self) -> bool {
        !matches!(self, Self::Read)
    }
}

/// The JSON document of a response.
#[derive(Debug, Serialize, Deserialize)]
pub struct Response<Reply> {
    /// The command's reply or its refusal.
    #[serde(
        with = "ResultDef",
        bound(serialize = "Reply: Serialize", deserialize = "Reply: Deserialize<'de>")
    )]
    pub result: Result<Reply, Refusal>,
    /// Warnings that accompany either result, such as an upcoming backup window.
    #[serde(rename = "notices", default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Result")]
enum ResultDef<T, E> {
    #[serde(rename = "reply")]
    Ok(T),
    #[serde(rename = "refusal")]
    Err(E),
}
