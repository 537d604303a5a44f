//! Redaction of a byte stream, where a secret may span two chunks.

use super::password_hash::MAX_HASH_BYTES;
use super::{Secrets, replace_ranges};

/// The bytes on each side of a match that decide whether it is a token.
const CONTEXT_BYTES: usize = 2;
/// A shorter prefix of a secret ends a stream by chance.
const MIN_PREFIX_BYTES: usize = 4;

/// Masks a stream as [`Secrets::mask_bytes`] masks a buffer, in bounded memory.
pub struct StreamMasker<'a> {
    secrets: &'a Secrets,
    lookahead_bytes: usize,
    buffer: Vec<u8>,
    /// The length of the buffer's prefix that has been returned already, and remains as context.
    context_length: usize,
}

impl<'a> StreamMasker<'a> {
    /// Starts a stream.
    pub fn new(secrets: &'a Secrets) -> Self {
        let max_length =
            secrets.0.iter().map(|pattern| pattern.finder.needle().len()).fold(MAX_HASH_BYTES, usize::max);
        Self { secrets, lookahead_bytes: max_length + CONTEXT_BYTES, buffer: Vec::new(), context_length: 0 }
    }

    /// Appends `chunk`, and returns the masked bytes that later input cannot affect.
    pub fn push_chunk(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.buffer.extend_from_slice(chunk);
        self.drain_masked(self.buffer.len().saturating_sub(self.lookahead_bytes))
    }

    /// Returns the remaining bytes.
    pub fn finish_stream(mut self) -> Vec<u8> {
        self.drain_masked(self.buffer.len())
    }

    /// Like [`Self::finish_stream`], but also masks a trailing prefix of a secret, for a truncated stream.
    pub fn finish_truncated(mut self) -> Vec<u8> {
        let mut masked = self.drain_masked(self.buffer.len());
        let prefixes = self
            .secrets
            .iter()
            .flat_map(|secret| (MIN_PREFIX_BYTES..secret.len()).map(|length| &secret[..length]));
        if let Some(length) = prefixes.filter(|prefix| masked.ends_with(prefix)).map(<[u8]>::len).max() {
            masked.splice(masked.len() - length.., Secrets::MASK.bytes());
        }
        masked
    }

    fn drain_masked(&mut self, end: usize) -> Vec<u8> {
        let start = self.context_length;
        if end <= start {
            return Vec::new();
        }
        let mut ranges = self.secrets.find_ranges_from(&self.buffer, start);
        ranges.retain(|range| range.start < end);
        let end = ranges.last().map_or(end, |last| last.end.max(end));
        let ranges = Vec::from_iter(ranges.iter().map(|range| range.start - start..range.end - start));
        let masked = replace_ranges(&self.buffer[start..end], &ranges).into_owned();
        self.context_length = end.min(CONTEXT_BYTES);
        self.buffer.drain(..end - self.context_length);
        masked
    }
}
