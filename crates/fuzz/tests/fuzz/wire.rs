//! The wire format: frames, the envelope, and commands with custom serialization.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use melbis_wire::frame::{Decoder, Encoder, Sink};
use melbis_wire::{Code, Key, Refusal, Response, SignedHeaders, change, db, session, source, tool};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_BODY_BYTES: usize = 200_000;

pub fn check_input(input: &[u8]) {
    assert_eq!(
        decode_body(input, input.len() + 1),
        decode_body(input, 1 + input.len() % 13),
        "the result depends on the read size"
    );
    match input {
        [b'{', ..] => check_json(input),
        [b'#', copy_count, content @ ..] => check_round_trip(content, (*copy_count).into()),
        _ => {}
    }
}

#[derive(Debug, Default, PartialEq)]
struct StreamBuffers(BTreeMap<u32, Vec<u8>>);

impl Sink for StreamBuffers {
    fn write(&mut self, stream_id: u32, bytes: &[u8]) -> Result<(), Refusal> {
        self.0.entry(stream_id).or_default().extend(bytes);
        Ok(())
    }
}

/// Returns the JSON, or `None` if `body` is incomplete, and the binary streams.
fn decode_body(body: &[u8], read_size: usize) -> Result<(Option<Vec<u8>>, StreamBuffers), Code> {
    let (mut decoder, mut received) = (Decoder::new(MAX_BODY_BYTES), StreamBuffers::default());
    let push_result = body.chunks(read_size).try_for_each(|chunk| decoder.push_chunk(chunk, &mut received));
    let json = decoder.into_json();
    assert!(received.0.values().chain(&json).map(Vec::len).sum::<usize>() <= MAX_BODY_BYTES);
    push_result.map(|()| (json, received)).map_err(|refusal| refusal.code)
}

/// Encodes `content` as the JSON. Also writes each line `copy_count + 1` times to the stream whose id is the
/// line's first byte.
fn check_round_trip(content: &[u8], copy_count: usize) {
    let (mut encoder, mut sent) =
        (Encoder::new(Vec::new(), copy_count.is_multiple_of(2)), StreamBuffers::default());
    for line in content.split_inclusive(|byte| *byte == b'\n') {
        let (stream_id, bytes) = (line[0].into(), line.repeat(copy_count + 1));
        encoder.write_part(stream_id, &bytes).unwrap();
        sent.write(stream_id, &bytes).unwrap();
    }
    let body = encoder.finish_body(content).unwrap();
    if content.len() * (copy_count + 2) > MAX_BODY_BYTES {
        return assert_eq!(decode_body(&body, body.len()), Err(Code::TooLarge));
    }
    assert_eq!(decode_body(&body, 1 + body.len() / 3), Ok((Some(content.into()), sent)));
    let truncated = &body[..body.len() * copy_count / 256];
    assert_eq!(decode_body(truncated, body.len()).unwrap().0, None, "a truncated body decoded as complete");
}

fn check_json(json: &[u8]) {
    check_envelope(json);
    check_serde_round_trip::<db::Execute>(json);
    check_serde_round_trip::<source::Save>(json);
    check_serde_round_trip::<source::Edit>(json);
    check_serde_round_trip::<change::Undo>(json);
    check_serde_round_trip::<session::Cancel>(json);
    check_serde_round_trip::<tool::Run>(json);
    check_serde_round_trip::<Response<db::Report>>(json);
}

fn check_envelope(json: &[u8]) {
    static KEY: LazyLock<Key> = LazyLock::new(Key::new_random);
    let unsigned = SignedHeaders { envelope: BASE64_STANDARD.encode(json), signature: String::new() };
    let Ok(envelope) = unsigned.decode_envelope() else { return };
    let signed = envelope.to_signed_headers(&KEY);
    assert_eq!(format!("{:?}", signed.decode_envelope().unwrap()), format!("{envelope:?}"));
    let reused_signature = SignedHeaders { signature: signed.signature, ..unsigned };
    assert_eq!(
        reused_signature.is_signed_by(&KEY.to_public_key()),
        reused_signature.envelope == signed.envelope
    );
}

/// Serializing, deserializing and serializing again gives the same JSON.
fn check_serde_round_trip<T: Serialize + DeserializeOwned>(json: &[u8]) {
    let Ok(parsed) = serde_json::from_slice::<T>(json) else { return };
    let serialized = serde_json::to_string(&parsed).unwrap();
    assert_eq!(serde_json::to_string(&serde_json::from_str::<T>(&serialized).unwrap()).unwrap(), serialized);
}
