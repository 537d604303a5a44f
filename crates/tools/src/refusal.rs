//! Formats a refusal for a model, with its hint as tool names.

use melbis_wire::{Hint, Refusal};

/// Returns `CODE: message`, followed by the hint.
pub(crate) fn format_refusal(refusal: &Refusal) -> String {
    match refusal.hint.and_then(format_hint) {
        Some(hint) => format!("{refusal} {hint}"),
        None => refusal.to_string(),
    }
}

fn format_hint(hint: Hint) -> Option<&'static str> {
    Some(match hint {
        Hint::ListFiles => "Check the path with engine_map_tree.",
        Hint::ListDirectories => "engine_map_tree lists directories under dirs.",
        Hint::ListModules => "engine_map_tree lists modules under units.",
        Hint::CreateModule => "Check engine_map_units, or create it with engine_php_add.",
        Hint::ShowConfig => "engine_dev_config shows its other keys.",
        Hint::EditFile => "Use engine_source_edit on this file.",
        Hint::EditAroundSecret => "Use engine_source_edit, or REPLACE in SQL.",
        Hint::DownloadFile => "Fetch it with engine_whole_load, and save it with content_source.",
        Hint::UsePhpFamily => "It is for engine_php_*.",
        Hint::UseHtmlFamily => "It is for engine_html_*.",
        Hint::UseStaticFamily => "It is for engine_static_*.",
        Hint::UseImageFamily => "It is for engine_image_*.",
        Hint::EditManifest => "A manifest is the `manifest` of engine_php_load and engine_php_save.",
        Hint::ReadLog => "A log can only be read, with engine_static_load.",
        Hint::ReadErrorLog => {
            "While the site root has error.save, engine_static_load shows more in core/log/melbis/front.log."
        }
        Hint::ListBundleMembers => "engine_static_load lists the members.",
        Hint::RemoveDescriptor => "engine_static_remove removes the descriptor.",
        Hint::ListVersions => "Choose one from engine_history_list.",
        Hint::ListTables => "engine_db_tables lists the tables.",
        Hint::ListColumns => "engine_db_tables lists its columns.",
        Hint::UseWritePool => "To write, use engine_db_execute, with a modify step for SQL.",
        Hint::ListLocks => "engine_db_locks lists the lock's owner.",
        Hint::ReleaseLocks => "engine_db_unlocks releases a stale lock.",
        Hint::ListChanges => "engine_change_list lists the changes and their topics.",
        Hint::ListSections => "repo_list shows the accessible sections.",
        Hint::ListTopics => "repo_read lists the topics of a section.",
        Hint::ListAiTools => "tool_list lists the store's tools.",
        Hint::OpenSession => "session_connect moves to the second.",
        Hint::Unknown => return None,
    })
}
