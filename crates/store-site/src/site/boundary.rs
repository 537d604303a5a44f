//! The paths of a site that are denied regardless of permissions.

use melbis_wire::{Code, Refusal, StorePath};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

pub(super) fn check_access(path: &StorePath, access: Access) -> Result<(), Refusal> {
    let deny = |reason| Err(Refusal::new(Code::AccessDenied, format!("{} {reason}.", path.as_str())));
    match path.fold_first_component().as_str() {
        "MCP-ENGINE" => deny("is internal to the engine, and no permission grants access to it"),
        "CORE" if !path.iter_components().take(2).eq(["core", "log"]) => {
            deny("belongs to the vendor: in core/, only core/log/ is readable, regardless of permissions")
        }
        "CORE" if access == Access::Write => deny("is a log, and logs can only be read"),
        top if is_short_name(top) => deny("looks like a Windows short name. Use the full name"),
        _ if cfg!(windows)
            && path.iter_components().any(|name| name.contains(':') || name.ends_with(['.', ' '])) =>
        {
            deny("has a component that contains `:` or ends in `.` or a space, which Windows alters")
        }
        _ => Ok(()),
    }
}

/// Detects a Windows 8.3 short name, such as `CONFIG~1.JSO`.
fn is_short_name(name: &str) -> bool {
    name.len() <= 12 && name.split('~').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}
