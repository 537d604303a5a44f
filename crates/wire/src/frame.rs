//! The body of a request or a reply: one JSON document and any number of raw parts, split into frames.
//!
//! A frame is its kind (1 byte), a deflate flag (1), its part id (4, big-endian), its length (4) and that
//! many bytes. A body without the end frame is truncated.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder};

use crate::{Code, Refusal};

/// The content type of a framed body. A response without it is not from the engine.
pub const CONTENT_TYPE: &str = "application/x-melbis-frames";
/// The maximum inflated size of a request. A store's default proxy has the same limit.
pub const MAX_REQUEST_BYTES: usize = 64 << 20;

/// Limits the memory overhead of many small parts.
const MAX_PARTS: usize = 100_000;
const HEADER_BYTES: usize = 10;
const MAX_FRAME_BYTES: usize = 128 << 10;
/// Deflating a smaller payload saves no packet.
const MIN_DEFLATE_BYTES: usize = 4 << 10;
const JSON_FRAME: u8 = b'J';
const PART_FRAME: u8 = b'P';
const END_FRAME: u8 = b'E';

/// Writes a body. Small writes to one part are buffered into full frames.
pub struct Encoder<W> {
    writer: W,
    should_deflate: bool,
    part_id: u32,
    pending: Vec<u8>,
}

impl<W: Write> Encoder<W> {
    /// Starts a body. `should_deflate` is beneficial over a network, and only overhead on loopback.
    pub fn new(writer: W, should_deflate: bool) -> Self {
        Self { writer, should_deflate, part_id: 0, pending: Vec::new() }
    }

    /// Appends `bytes` to the part `part_id`. A part that is never written is empty.
    pub fn write_part(&mut self, part_id: u32, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            if part_id != self.part_id || self.pending.len() == MAX_FRAME_BYTES {
                self.flush_part()?;
                self.part_id = part_id;
            }
            let (chunk, rest) = bytes.split_at(bytes.len().min(MAX_FRAME_BYTES - self.pending.len()));
            self.pending.extend_from_slice(chunk);
            bytes = rest;
        }
        Ok(())
    }

    /// Sends empty frames as a heartbeat. A buffering proxy would delay a few, so they total the size of a
    /// full frame.
    pub fn send_heartbeat(&mut self) -> io::Result<()> {
        (0..MAX_FRAME_BYTES / HEADER_BYTES)
            .try_for_each(|_| write_frame(&mut self.writer, JSON_FRAME, 0, &[], false))?;
        self.writer.flush()
    }

    /// Writes `json` and the end frame.
    pub fn finish_body(mut self, json: &[u8]) -> io::Result<W> {
        self.flush_part()?;
        for chunk in json.chunks(MAX_FRAME_BYTES) {
            write_frame(&mut self.writer, JSON_FRAME, 0, chunk, self.should_deflate)?;
        }
        write_frame(&mut self.writer, END_FRAME, 0, &[], false)?;
        self.writer.flush()?;
        Ok(self.writer)
    }

    fn flush_part(&mut self) -> io::Result<()> {
        if !self.pending.is_empty() {
            write_frame(&mut self.writer, PART_FRAME, self.part_id, &self.pending, self.should_deflate)?;
            self.pending.clear();
        }
        Ok(())
    }
}

fn write_frame(
    writer: &mut impl Write,
    kind: u8,
    part_id: u32,
    uncompressed: &[u8],
    should_deflate: bool,
) -> io::Result<()> {
    let mut compressed = Vec::new();
    if should_deflate && uncompressed.len() >= MIN_DEFLATE_BYTES {
        DeflateEncoder::new(uncompressed, Compression::fast()).read_to_end(&mut compressed)?;
    }
    let is_deflated = !compressed.is_empty() && compressed.len() < uncompressed.len();
    let payload = if is_deflated { &compressed } else { uncompressed };
    let length = payload.len() as u32;
    writer.write_all(
        &[&[kind, is_deflated.into()][..], &part_id.to_be_bytes(), &length.to_be_bytes()].concat(),
    )?;
    writer.write_all(payload)
}

/// Receives the raw parts of a body as they arrive.
pub trait Sink: Send {
    /// Receives the next `bytes` of the part `part_id`.
    fn write(&mut self, part_id: u32, bytes: &[u8]) -> Result<(), Refusal>;
}

/// The raw parts of a body, buffered in memory.
#[derive(Debug, Default)]
pub struct Parts(std::collections::BTreeMap<u32, Vec<u8>>);

impl Parts {
    /// Removes and returns the part `part_id`. A part that was never written is empty.
    pub fn take_part(&mut self, part_id: u32) -> Vec<u8> {
        self.0.remove(&part_id).unwrap_or_default()
    }

    /// The bytes of each part.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.0.values().map(Vec::as_slice)
    }
}

impl Sink for Parts {
    fn write(&mut self, part_id: u32, bytes: &[u8]) -> Result<(), Refusal> {
        self.0.entry(part_id).or_default().extend_from_slice(bytes);
        if self.0.len() > MAX_PARTS {
            return Err(Refusal::new(
                Code::TooLarge,
                format!("the body has more than {MAX_PARTS} parts. Split the request."),
            ));
        }
        Ok(())
    }
}

/// Decodes a body from chunks of any size.
pub struct Decoder {
    buffer: Vec<u8>,
    json: Vec<u8>,
    is_complete: bool,
    max_bytes: usize,
    decoded_bytes: usize,
}

impl Decoder {
    /// Creates a decoder for a body of at most `max_bytes` after inflation.
    pub fn new(max_bytes: usize) -> Self {
        Self { buffer: Vec::new(), json: Vec::new(), is_complete: false, max_bytes, decoded_bytes: 0 }
    }

    /// Decodes the next `chunk`, and passes the part frames that it completes to `sink`.
    pub fn push_chunk(&mut self, chunk: &[u8], sink: &mut (impl Sink + ?Sized)) -> Result<(), Refusal> {
        let mut buffer = std::mem::take(&mut self.buffer);
        let bytes = if buffer.is_empty() {
            chunk
        } else {
            buffer.extend_from_slice(chunk);
            &buffer
        };
        let consumed_bytes = self.read_frames(bytes, sink)?;
        if buffer.is_empty() {
            buffer.extend_from_slice(&chunk[consumed_bytes..]);
        } else {
            buffer.drain(..consumed_bytes);
        }
        self.buffer = buffer;
        Ok(())
    }

    /// Returns the JSON, or `None` if the body is truncated.
    pub fn into_json(self) -> Option<Vec<u8>> {
        self.is_complete.then_some(self.json)
    }

    fn read_frames(&mut self, bytes: &[u8], sink: &mut (impl Sink + ?Sized)) -> Result<usize, Refusal> {
        let mut rest = bytes;
        while let Some((header, remainder)) = rest.split_first_chunk::<HEADER_BYTES>() {
            let [kind, deflate_flag, p0, p1, p2, p3, length @ ..] = *header;
            let length = u32::from_be_bytes(length) as usize;
            if self.is_complete
                || !matches!(kind, JSON_FRAME | PART_FRAME | END_FRAME)
                || deflate_flag > 1
                || length > MAX_FRAME_BYTES
            {
                return Err(build_invalid_frame_error());
            }
            let Some((payload, remainder)) = remainder.split_at_checked(length) else { break };
            let inflated = if deflate_flag == 1 { Some(inflate_payload(payload)?) } else { None };
            let payload = inflated.as_deref().unwrap_or(payload);
            self.count_bytes(payload.len())?;
            match kind {
                JSON_FRAME => self.json.extend_from_slice(payload),
                PART_FRAME => sink.write(u32::from_be_bytes([p0, p1, p2, p3]), payload)?,
                _ => self.is_complete = true,
            }
            rest = remainder;
        }
        Ok(bytes.len() - rest.len())
    }

    fn count_bytes(&mut self, byte_count: usize) -> Result<(), Refusal> {
        self.decoded_bytes = self.decoded_bytes.saturating_add(byte_count);
        if self.decoded_bytes > self.max_bytes { Err(build_too_large_error(self.max_bytes)) } else { Ok(()) }
    }
}

fn inflate_payload(compressed: &[u8]) -> Result<Vec<u8>, Refusal> {
    let mut uncompressed = Vec::new();
    match DeflateDecoder::new(compressed).take(MAX_FRAME_BYTES as u64 + 1).read_to_end(&mut uncompressed) {
        Ok(length) if length <= MAX_FRAME_BYTES => Ok(uncompressed),
        _ => Err(build_invalid_frame_error()),
    }
}

fn build_invalid_frame_error() -> Refusal {
    Refusal::new(Code::BadRequest, "the body is not a sequence of frames. Check that no proxy rewrites it.")
}

/// Returns the refusal for a body that exceeds `max_bytes`.
pub fn build_too_large_error(max_bytes: usize) -> Refusal {
    Refusal::new(
        Code::TooLarge,
        format!("the request exceeds {} MiB. Split it into several calls.", max_bytes >> 20),
    )
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn encode_body(parts: &[Vec<u8>], json: &[u8], deflate: bool) -> Vec<u8> {
        let mut encoder = Encoder::new(Vec::new(), deflate);
        for (part_id, part) in (0..).zip(parts) {
            encoder.write_part(part_id, part).unwrap();
        }
        encoder.finish_body(json).unwrap()
    }

    fn generate_repeated_bytes() -> impl Strategy<Value = Vec<u8>> {
        (vec(any::<u8>(), 0..40), 0..9000usize).prop_map(|(bytes, repeat_count)| bytes.repeat(repeat_count))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn body_round_trips_for_any_chunk_size(
            parts in vec(generate_repeated_bytes(), 0..4), json in generate_repeated_bytes(), deflate: bool, chunk_size in 1..200_000usize,
        ) {
            let (mut decoder, mut received) = (Decoder::new(usize::MAX), Parts::default());
            for chunk in encode_body(&parts, &json, deflate).chunks(chunk_size) {
                decoder.push_chunk(chunk, &mut received).unwrap();
            }
            prop_assert_eq!(decoder.into_json(), Some(json));
            for (part_id, part) in (0..).zip(parts) {
                prop_assert_eq!(received.take_part(part_id), part);
            }
        }
    }

    #[test]
    fn truncated_body_is_incomplete() {
        let body = encode_body(&[], b"{}", false);
        let mut decoder = Decoder::new(usize::MAX);
        decoder.push_chunk(&body[..body.len() - 1], &mut Parts::default()).unwrap();
        assert_eq!(decoder.into_json(), None);
    }

    #[test]
    fn body_with_too_many_parts_is_rejected() {
        let body = encode_body(&vec![vec![0]; MAX_PARTS + 1], b"{}", false);
        let refusal = Decoder::new(MAX_REQUEST_BYTES).push_chunk(&body, &mut Parts::default()).unwrap_err();
        assert_eq!(refusal.code, Code::TooLarge);
    }

    #[test]
    fn size_limit_applies_to_inflated_bytes() {
        let body = encode_body(&[vec![0; 3 << 20]], b"{}", true);
        assert!(body.len() < 100_000);
        let refusal = Decoder::new(1 << 20).push_chunk(&body, &mut Parts::default()).unwrap_err();
        assert_eq!(refusal.code, Code::TooLarge);
    }
}
