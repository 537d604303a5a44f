//! File names derived from text that the store or a URL supplies.

const MAX_NAME_BYTES: usize = 64;

/// Converts `text` to a name without dots that is valid for a regular file on every OS.
pub(crate) fn sanitize_file_name(text: &str) -> String {
    let name = text[..text.floor_char_boundary(MAX_NAME_BYTES)]
        .replace(|character: char| !character.is_alphanumeric() && character != '-', "_");
    if name.is_empty() || melbis_session::is_device_name(&name) { name + "_" } else { name }
}
