//! The random source of one case.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub struct Random(TestRng);

impl Random {
    /// A case depends only on `seed` and `case_index`, not on the earlier cases.
    pub fn new(seed: u64, case_index: usize) -> Self {
        let bytes = [seed, case_index as u64, 0, 0].map(u64::to_le_bytes);
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, bytes.as_flattened()))
    }

    /// Returns a number in `0..count`.
    pub fn pick_index(&mut self, count: usize) -> usize {
        self.0.next_u32() as usize % count
    }

    pub fn pick_item<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.pick_index(items.len())].clone()
    }

    /// Returns true with a probability of `percent` in 100.
    pub fn sample_chance(&mut self, percent: usize) -> bool {
        self.pick_index(100) < percent
    }
}

/// Replaces each `$NAME` in `template` with `expand(NAME)`.
pub fn expand_placeholders(template: &str, mut expand: impl FnMut(&str) -> String) -> String {
    let mut segments = template.split('$');
    let mut text = segments.next().unwrap().to_owned();
    for segment in segments {
        let suffix =
            segment.trim_start_matches(|character: char| character.is_ascii_uppercase() || character == '_');
        text += &expand(&segment[..segment.len() - suffix.len()]);
        text += suffix;
    }
    text
}
