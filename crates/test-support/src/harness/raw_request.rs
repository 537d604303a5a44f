//! Engine requests that are signed and sent without the client library's request logic.

use http_body_util::{BodyExt, Full};
use hyper::Request;
use jiff::Timestamp;
use melbis_engine_client::Client;
use melbis_wire::frame::{self, Decoder, Encoder, Parts};
use melbis_wire::{Digest, Envelope, Nonce, Refusal, Response, SignedHeaders, VERSION};

use super::{Store, Value};

/// A `memory.save` request from the user `clerk` that creates a note.
pub struct RawRequest {
    pub client: Client,
    pub envelope: Envelope,
    pub body: Vec<u8>,
}

impl RawRequest {
    pub fn new(store: &Store) -> Self {
        let client = store.create_client("clerk");
        let account = client.account();
        let body = encode_body(br#"{"name": "signed"}"#);
        let envelope = Envelope {
            action: None,
            version: VERSION,
            host: account.address.get_hostname().into(),
            login: account.login.clone(),
            time: Timestamp::now(),
            nonce: Nonce::new_random(),
            call: Nonce::new_random(),
            command: "memory.save".into(),
            body: Digest::from_content(&body),
            token: account.tokens.today(&account.login),
            topic: "by-hand".into(),
            event: None,
            deflate: false,
        };
        Self { client, envelope, body }
    }

    /// Copies the envelope with a new nonce, applies `modify_envelope` and signs it with the client's key.
    pub fn sign_envelope(&self, modify_envelope: impl FnOnce(&mut Envelope)) -> SignedHeaders {
        let mut envelope = Envelope { nonce: Nonce::new_random(), ..self.envelope.clone() };
        modify_envelope(&mut envelope);
        envelope.to_signed_headers(&self.client.account().key)
    }

    pub async fn post_body(&self, signed_headers: &SignedHeaders, body: &[u8]) -> Result<Value, Refusal> {
        let account = self.client.account();
        let request = Request::post(account.address.join_path(&account.endpoint).as_str())
            .header("content-type", frame::CONTENT_TYPE)
            .header(SignedHeaders::ENVELOPE_HEADER, &signed_headers.envelope)
            .header(SignedHeaders::SIGNATURE_HEADER, &signed_headers.signature)
            .body(Full::from(body.to_vec()));
        let response = self
            .client
            .http()
            .send_request(request.unwrap())
            .await
            .unwrap()
            .collect()
            .await
            .unwrap()
            .to_bytes();
        decode_response(&response)
    }

    pub async fn expect_refusal(&self, signed_headers: &SignedHeaders) -> Refusal {
        self.post_body(signed_headers, &self.body).await.unwrap_err()
    }
}

pub fn encode_body(json: &[u8]) -> Vec<u8> {
    Encoder::new(Vec::new(), false).finish_body(json).unwrap()
}

/// Decodes the frames of `response` into the command's result.
pub fn decode_response(response: &[u8]) -> Result<Value, Refusal> {
    let mut decoder = Decoder::new(usize::MAX);
    decoder.push_chunk(response, &mut Parts::default()).unwrap();
    serde_json::from_slice::<Response<Value>>(&decoder.into_json().unwrap()).unwrap().result
}
