//! What a tool requires of the session, and what it affects.

use melbis_protocol::ToolAnnotations;
use melbis_wire::{Command, Effect, Permission};

/// A tool's definition without its handler, for the code that handlers themselves call.
#[derive(Clone, Copy)]
pub(crate) struct ToolMetadata {
    pub name: &'static str,
    pub access: Access,
}

/// The preconditions that the router checks before a tool runs.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub permission: Option<Permission>,
    pub effect: Effect,
    pub required_phase: SessionPhase,
    is_open_world: bool,
    has_optional_write: bool,
}

/// The session state that a tool requires.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SessionPhase {
    Any,
    Connected,
    NotesRead,
}

impl Access {
    /// For a tool that sends the command `C`.
    pub const fn from_command<C: Command>() -> Self {
        Self { permission: C::PERMISSION, ..Self::from_effect(C::EFFECT) }
    }

    /// For a tool that requires no permission.
    pub const fn from_effect(effect: Effect) -> Self {
        Self {
            permission: None,
            effect,
            required_phase: SessionPhase::NotesRead,
            is_open_world: false,
            has_optional_write: false,
        }
    }

    /// Overrides the default, [`SessionPhase::NotesRead`], so that the tool can run earlier.
    pub const fn with_required_phase(self, phase: SessionPhase) -> Self {
        Self { required_phase: phase, ..self }
    }

    /// Marks a tool that runs the owner's code or a shell, and so can affect systems outside the store.
    pub const fn with_open_world(self) -> Self {
        Self { is_open_world: true, ..self }
    }

    /// Marks a read tool with an argument that writes, which it must reject under `--read-only`.
    /// MCP clients approve per tool, so it is not annotated as read-only.
    pub const fn with_optional_write(self) -> Self {
        Self { has_optional_write: true, ..self }
    }

    pub fn to_hints(self) -> ToolAnnotations {
        let is_read_only = !self.effect.is_write() && !self.has_optional_write;
        ToolAnnotations {
            read_only: is_read_only,
            destructive: self.effect == Effect::Destroy,
            idempotent: is_read_only,
            open_world: self.is_open_world,
        }
    }
}
