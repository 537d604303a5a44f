//! Password hashes: the columns that store them, and the `crypt` formats that identify them in any text.

use std::ops::Range;

/// The columns whose values allow offline password guessing.
pub const PASSWORD_COLUMNS: [&str; 3] = ["pass", "pass_code", "pass_key"];

/// bcrypt, Argon2, Apache's MD5, MD5-crypt, SHA-crypt and yescrypt.
const CRYPT_PREFIXES: [&[u8]; 10] =
    [b"$2y$", b"$2a$", b"$2b$", b"$argon2i$", b"$argon2id$", b"$apr1$", b"$1$", b"$5$", b"$6$", b"$y$"];
/// The shortest encoded digest, that of MD5-crypt.
const MIN_DIGEST_BYTES: usize = 22;
pub(super) const MAX_HASH_BYTES: usize = 256;

/// Whether `name` is one of [`PASSWORD_COLUMNS`], case-insensitively.
pub fn is_password_column(name: &str) -> bool {
    PASSWORD_COLUMNS.iter().any(|column| column.eq_ignore_ascii_case(name))
}

pub(super) fn find_hashes(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    memchr::memchr_iter(b'$', bytes).filter_map(|start| {
        let rest = &bytes[start..bytes.len().min(start + MAX_HASH_BYTES)];
        rest.get(1).filter(|byte| matches!(byte, b'1'..=b'6' | b'a' | b'y'))?;
        CRYPT_PREFIXES.iter().find(|prefix| rest.starts_with(prefix))?;
        let is_hash_byte = |index: &usize| match rest[*index..] {
            // PHP's `json_encode` escapes slashes.
            [b'\\', b'/', ..] | [b',', b't' | b'p', b'=', ..] => true,
            [byte, ..] => byte.is_ascii_alphanumeric() || b"./+$=".contains(&byte),
            [] => false,
        };
        let length = (0..rest.len()).take_while(is_hash_byte).count();
        let has_digest =
            rest[..length].split(|&byte| byte == b'$').any(|field| field.len() >= MIN_DIGEST_BYTES);
        has_digest.then_some(start..start + length)
    })
}
