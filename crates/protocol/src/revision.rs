//! The supported MCP revisions.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Revision {
    November2024,
    June2025,
    November2025,
}

impl Revision {
    /// Returns the `requested` revision if it is supported, otherwise the newest.
    pub fn negotiate_revision(requested: &str) -> Self {
        [Self::November2024, Self::June2025]
            .into_iter()
            .find(|revision| revision.as_str() == requested)
            .unwrap_or(Self::November2025)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::November2024 => "2024-11-05",
            Self::June2025 => "2025-06-18",
            Self::November2025 => "2025-11-25",
        }
    }

    /// No revision allows `"id": null`, and MCP clients disconnect when they receive it.
    pub fn allows_error_without_id(self) -> bool {
        self == Self::November2025
    }
}
