//! Raw requests, built as the wire documentation specifies: forged, tampered and replayed.

use jiff::{SignedDuration, Timestamp};
use melbis_wire::{Code, Digest, Envelope, Key, Nonce, Refusal, SignedHeaders};

use crate::support::raw_request::{RawRequest, encode_body};
use crate::support::*;

fn count_signed_notes(store: &Store) -> u32 {
    store
        .open_db()
        .query_first("SELECT COUNT(*) FROM {DBNICK}_agent_memory WHERE name = 'signed'", &[])
        .unwrap()
        .unwrap()
}

#[tokio::test]
async fn replayed_request_is_rejected_and_retried_call_is_idempotent() {
    let store = Store::new();
    let raw_request = RawRequest::new(&store);
    let headers = raw_request.sign_envelope(|_| ());
    let first_response = raw_request.post_body(&headers, &raw_request.body).await.unwrap();
    assert_eq!(raw_request.expect_refusal(&headers).await.code, Code::Replayed);
    assert_eq!(
        raw_request.post_body(&raw_request.sign_envelope(|_| ()), &raw_request.body).await.unwrap(),
        first_response
    );
    assert_eq!(count_signed_notes(&store), 1);
}

#[tokio::test]
async fn tampered_or_expired_request_is_rejected() {
    let store = Store::new();
    let raw_request = RawRequest::new(&store);
    let offset_now = |minute_count| Timestamp::now() + SignedDuration::from_mins(minute_count);
    let mismatched_signature = SignedHeaders {
        signature: raw_request.sign_envelope(|_| ()).signature,
        ..raw_request.sign_envelope(|_| ())
    };
    for (headers, code) in [
        (mismatched_signature, Code::WrongPassword),
        (raw_request.sign_envelope(|envelope| envelope.login = "admin".into()), Code::WrongPassword),
        (SignedHeaders { envelope: "?".into(), signature: "?".into() }, Code::BadRequest),
        (raw_request.sign_envelope(|envelope| envelope.host = "other.example".into()), Code::BadRequest),
        (
            raw_request.sign_envelope(|envelope| envelope.body = Digest::from_content("another body")),
            Code::BadRequest,
        ),
        (raw_request.sign_envelope(|envelope| envelope.time = offset_now(-20)), Code::LicenceDate),
        (raw_request.sign_envelope(|envelope| envelope.time = offset_now(20)), Code::LicenceDate),
        (raw_request.sign_envelope(|envelope| envelope.version += 1), Code::VersionServer),
        (raw_request.sign_envelope(|envelope| envelope.version -= 1), Code::VersionClient),
        (raw_request.sign_envelope(|envelope| envelope.command = "memory.burn".into()), Code::VersionServer),
    ] {
        assert_eq!(raw_request.expect_refusal(&headers).await.code, code);
    }
    for malformed in [
        b"not frames at all".to_vec(),
        encode_body(&b"[".repeat(100_000)),
        encode_body(br#"{"id": "seven"}"#),
    ] {
        let headers = raw_request.sign_envelope(|envelope| envelope.body = Digest::from_content(&malformed));
        assert_eq!(raw_request.post_body(&headers, &malformed).await.unwrap_err().code, Code::BadRequest);
    }
    let truncation_error =
        raw_request.post_body(&raw_request.sign_envelope(|_| ()), &raw_request.body[..20]).await.unwrap_err();
    assert!(truncation_error.message.contains("body is truncated"), "{truncation_error}");
    assert_eq!(count_signed_notes(&store), 0);
    raw_request.post_body(&raw_request.sign_envelope(|_| ()), &raw_request.body).await.unwrap();
}

#[tokio::test]
async fn unknown_login_is_reported_as_wrong_password_and_attempts_are_rate_limited() {
    let store = Store::new();
    let raw_request = RawRequest::new(&store);
    let sign_with_random_key = |login: &str| {
        Envelope { login: login.into(), ..raw_request.envelope.clone() }.to_signed_headers(&Key::new_random())
    };
    let wrong_password = raw_request.expect_refusal(&sign_with_random_key("clerk")).await;
    assert_eq!(wrong_password.code, Code::WrongPassword);
    assert_eq!(raw_request.expect_refusal(&sign_with_random_key("nobody")).await, wrong_password);
    for login in ["CLERK", "clerk ", "Clerk"].repeat(3) {
        assert_eq!(raw_request.expect_refusal(&sign_with_random_key(login)).await, wrong_password);
    }
    assert_eq!(
        raw_request.expect_refusal(&raw_request.sign_envelope(|_| ())).await.code,
        Code::TooManyAttempts
    );
    store.start_agent().call_ok("memory_list", json!({}));

    store.run_sql("UPDATE {DBNICK}_mcp_attempt SET at = at - 601");
    raw_request.post_body(&raw_request.sign_envelope(|_| ()), &raw_request.body).await.unwrap();
}

#[tokio::test]
async fn distributed_failed_attempts_do_not_lock_out_a_known_address() {
    let store = Store::new();
    let raw_request = RawRequest::new(&store);
    let insert_failed_attempts = |timestamp| {
        let rows: Vec<_> =
            (0..50).map(|octet| format!("('clerk', '192.0.2.{octet}', {timestamp})")).collect();
        store.run_sql(&format!(
            "INSERT INTO {{DBNICK}}_mcp_attempt (login, address, at) VALUES {}",
            rows.join(",")
        ));
    };
    insert_failed_attempts(Timestamp::now().as_second());
    assert_eq!(
        raw_request.expect_refusal(&raw_request.sign_envelope(|_| ())).await.code,
        Code::TooManyAttempts
    );

    store.run_sql("DELETE FROM {DBNICK}_mcp_attempt");
    store.start_agent_as("clerk");
    insert_failed_attempts(Timestamp::now().as_second());
    raw_request.post_body(&raw_request.sign_envelope(|_| ()), &raw_request.body).await.unwrap();
}

/// Wraps the demo, and panics in every `StorePhp` method.
struct PanickingHosting(melbis_demo::Demo);

impl melbis_engine::Hosting for PanickingHosting {
    fn open_site(&self) -> Result<melbis_store_site::Site, Refusal> {
        self.0.open_site()
    }

    fn connect_database(&self, config: &melbis_store_site::Config) -> Result<melbis_store_db::Db, Refusal> {
        self.0.connect_database(config)
    }

    fn get_php(&self) -> &dyn melbis_engine::StorePhp {
        self
    }
}

impl melbis_engine::StorePhp for PanickingHosting {
    fn get_server(&self) -> Result<melbis_engine::PhpServer, Refusal> {
        panic!("on purpose")
    }

    fn is_running(&self) -> bool {
        panic!("on purpose")
    }
}

#[tokio::test]
async fn handler_panic_fails_only_its_request() {
    let store = Store::new_demo();
    store.run_sql("INSERT INTO {DBNICK}_oper_right (id, oper_id, user_id) VALUES (900, 384, 2)");
    let raw_request = RawRequest::new(&store);
    let clear_cache_body = encode_body(br#"{"cache": "static"}"#);
    let headers = raw_request.sign_envelope(|envelope| {
        (envelope.command, envelope.body, envelope.call) =
            ("source.clear_cache".into(), Digest::from_content(&clear_cache_body), Nonce::new_random());
    });
    let request = melbis_engine::Request {
        signed_headers: headers,
        host_header: &raw_request.envelope.host,
        address: [127, 0, 0, 1].into(),
        body: &mut &clear_cache_body[..],
    };
    let mut reply = Vec::new();
    melbis_engine::handle_request(
        request,
        &PanickingHosting(melbis_demo::Demo::new(&store.root())),
        &mut reply,
    )
    .unwrap();
    let reply = String::from_utf8_lossy(&reply);
    assert!(reply.contains(r#""code":"ERROR""#) && reply.contains("on purpose"), "{reply}");
    raw_request.post_body(&raw_request.sign_envelope(|_| ()), &raw_request.body).await.unwrap();
}
