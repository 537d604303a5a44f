//! `utf8mb4_0900_ai_ci`, the default collation of a store's tables: it ignores case and accents.

use std::cmp::Ordering;
use std::sync::LazyLock;

/// MySQL's `WEIGHT_STRING` of Latin, Greek, Cyrillic, punctuation and currency characters: the primary weights
/// of the Unicode Collation Algorithm 9.0.0. A line is a code point, then the weights of the 16 characters from
/// it on. `-` is an ignorable character.
pub(crate) const WEIGHT_TABLE: &str = include_str!("weights.txt");

/// Up to four 16-bit weights, the first in the highest bits.
pub(crate) type Weights = u64;

static WEIGHTS: LazyLock<Vec<Option<Weights>>> = LazyLock::new(|| {
    let mut table = Vec::new();
    for line in WEIGHT_TABLE.lines() {
        let mut fields = line.split(' ');
        table
            .resize(fields.next().and_then(|start| usize::from_str_radix(start, 16).ok()).unwrap_or(0), None);
        table.extend(fields.map(|field| {
            Some(u64::from_str_radix(field, 16).map_or(0, |weights| weights << (64 - 4 * field.len())))
        }));
    }
    table
});

/// A character outside the table sorts after those in it, by the code point of its lowercase form.
pub(crate) fn get_weights(character: char) -> Weights {
    WEIGHTS.get(character as usize).copied().flatten().unwrap_or_else(|| {
        let code_point = u64::from(character.to_lowercase().next().unwrap_or(character));
        (0xFF00 | code_point >> 15) << 48 | (0x8000 | code_point & 0x7FFF) << 32
    })
}

/// Yields the sort key of `text`.
pub(super) fn iter_weights(text: &str) -> impl Iterator<Item = u16> {
    let (mut characters, mut pending) = (text.chars(), 0);
    std::iter::from_fn(move || {
        while pending == 0 {
            pending = get_weights(characters.next()?);
        }
        let weight = (pending >> 48) as u16;
        pending <<= 16;
        Some(weight)
    })
}

pub(super) fn compare_text(left: &str, right: &str) -> Ordering {
    iter_weights(left).cmp(iter_weights(right))
}
