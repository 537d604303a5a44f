//! Client errors for non-engine responses and network failures.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, mpsc};

use melbis_engine_client::{Account, Address, Client, GATEWAY_ENDPOINT, Http, TokenFolder};
use melbis_session::Connection;
use melbis_wire::frame::Parts;
use melbis_wire::{Code, Key, Outcome, Refusal, memory};

use crate::support::*;

fn start_mock_server(status: &str, headers: &str, body: &str) -> (String, mpsc::Receiver<String>) {
    start_cycling_mock_server(vec![format_response(status, headers, body)])
}

fn format_response(status: &str, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len())
}

/// Starts an HTTP server that cycles through `responses`. Returns its address and a receiver of each
/// request's head.
fn start_cycling_mock_server(responses: Vec<String>) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (sender, request_heads) = mpsc::channel();
    std::thread::spawn(move || {
        for (stream, response) in listener.incoming().zip(responses.iter().cycle()) {
            let mut stream = BufReader::new(stream.unwrap());
            let head: Vec<_> =
                (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            stream.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();
            sender.send(head.join("\n")).ok();
            stream.get_mut().write_all(response.as_bytes()).unwrap();
        }
    });
    (address, request_heads)
}

fn create_client(url: &str) -> Client {
    let (address, tokens) = (Address::parse(url).unwrap(), Arc::new(TokenFolder::new("")));
    Client::new(
        Account {
            address,
            endpoint: GATEWAY_ENDPOINT.into(),
            login: "clerk".into(),
            key: Key::new_random(),
            tokens,
        },
        Http::new_network(),
    )
}

async fn request_expecting_refusal(url: &str) -> Refusal {
    create_client(url).send(&memory::List::default()).await.unwrap_err()
}

#[tokio::test]
async fn non_engine_response_is_rejected_with_its_cause() {
    let challenge = "<html><head><TITLE>Just a\n moment...</TITLE>";
    for (status, headers, body, code, expected_text) in [
        ("413 Too Large", "Server: nginx\r\n", "", Code::TooLarge, "HTTP 413 (Server: nginx)"),
        ("504 Gateway Time-out", "", "<h1>504</h1>", Code::Timeout, "timed out waiting"),
        (
            "503 Busy",
            "Retry-After: 30\r\n",
            "<p>\n Down for repair\n</p>",
            Code::NotEngine,
            "(Retry-After: 30): \"Down for repair\"",
        ),
        (
            "403 Forbidden",
            "cf-mitigated: challenge\r\n",
            challenge,
            Code::NotEngine,
            "\"Just a moment...\". A CDN",
        ),
        ("404 Not Found", "", "<title>Tea House</title>", Code::NotEngine, "melbis-mcp install"),
        ("200 OK", "Content-Type: application/json\r\n", "{}", Code::NotEngine, "not installed"),
        (
            "200 OK",
            "Content-Type: application/x-melbis-frames\r\n",
            "Warning: in index.php",
            Code::BadRequest,
            "not a sequence of frames",
        ),
    ] {
        let refusal = request_expecting_refusal(&start_mock_server(status, headers, body).0).await;
        assert!(refusal.code == code && refusal.message.contains(expected_text), "{refusal}");
    }
}

#[tokio::test]
async fn redirect_is_reported_and_not_followed() {
    let (redirect_target, target_requests) = start_mock_server("200 OK", "", "");
    let (address, _) =
        start_mock_server("307 Moved", &format!("Location: http://{redirect_target}/\r\n"), "");
    assert!(
        request_expecting_refusal(&address)
            .await
            .message
            .contains(&format!("redirects to http://{redirect_target}/"))
    );
    assert!(target_requests.try_recv().is_err());
}

#[tokio::test]
async fn dns_connection_and_tls_failures_have_distinct_messages() {
    // A label of over 63 characters cannot be encoded in a DNS query, so no query is sent.
    let hostname = format!("{}.invalid", "x".repeat(70));
    let refusal = request_expecting_refusal(&format!("http://{hostname}")).await;
    assert!(refusal.message.starts_with(&format!("DNS lookup of {hostname} failed")), "{refusal}");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let plaintext_server = std::thread::spawn(move || {
        listener.accept().unwrap().0.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")
    });
    assert!(
        request_expecting_refusal(&format!("https://{address}"))
            .await
            .message
            .starts_with("TLS with 127.0.0.1 failed")
    );
    plaintext_server.join().unwrap().unwrap();
    assert!(request_expecting_refusal(&address.to_string()).await.message.contains("accepts no connection"));
}

#[tokio::test]
async fn write_with_an_incomplete_response_is_retried_and_reported_as_indeterminate() {
    let (address, request_heads) =
        start_mock_server("200 OK", "Content-Type: application/x-melbis-frames\r\n", "");
    let refusal = create_client(&address).send(&memory::Remove { id: 1 }).await.unwrap_err();
    assert!(refusal.code == Code::Unreachable && refusal.outcome == Outcome::Unknown, "{refusal}");
    assert_eq!(request_heads.try_iter().count(), 4);
}

#[tokio::test]
async fn call_is_retried_after_http_502() {
    let (address, request_heads) = start_mock_server("502 Bad Gateway", "Server: nginx\r\n", "");
    let refusal = request_expecting_refusal(&address).await;
    assert!(refusal.code == Code::Unreachable && refusal.message.contains("HTTP 502"), "{refusal}");
    assert_eq!(request_heads.try_iter().count(), 4);
}

#[tokio::test]
async fn refused_retry_reports_that_the_first_attempt_may_have_been_applied() {
    let busy = melbis_wire::Response::<()> {
        result: Err(Refusal::new(Code::TableBusy, "wait.")),
        warnings: Vec::new(),
    };
    let busy = String::from_utf8(raw_request::encode_body(&serde_json::to_vec(&busy).unwrap())).unwrap();
    let format_frames_response =
        |body| format_response("200 OK", "Content-Type: application/x-melbis-frames\r\n", body);
    let (address, _request_heads) =
        start_cycling_mock_server(vec![format_frames_response(""), format_frames_response(&busy)]);
    let refusal = create_client(&address).send(&memory::Remove { id: 1 }).await.unwrap_err();
    assert!(refusal.code == Code::TableBusy && refusal.outcome == Outcome::Unknown, "{refusal}");
}

#[tokio::test]
async fn oversized_request_is_not_sent() {
    let (address, request_heads) = start_mock_server("200 OK", "", "");
    let response = create_client(&address)
        .exchange(&memory::List::default(), &[&vec![0; 65 << 20]], &mut Parts::default())
        .await;
    assert_eq!(response.result.unwrap_err().code, Code::TooLarge);
    assert!(request_heads.try_recv().is_err());
}

#[tokio::test]
async fn access_code_is_reloaded_and_sent_only_with_the_current_token() {
    let (url, request_heads) = start_mock_server("404 Not Found", "", "");
    let directory = tempfile::tempdir().unwrap();
    let set_access_code = |code| {
        std::fs::write(
            directory.path().join("Shop.ini"),
            format!("[Connection]\nUrl={url}\nAccessCode={code}\n"),
        )
    };
    set_access_code("first-code").unwrap();
    let account = Connection::load_settings(directory.path()).unwrap().create_account(
        directory.path(),
        "clerk".into(),
        Key::new_random(),
    );
    let client = Client::new(account, Http::new_network());
    let capture_user_agent = async || {
        client.send(&memory::List::default()).await.unwrap_err();
        let head = request_heads.recv_timeout(TEST_TIMEOUT).unwrap();
        head.lines().find_map(|line| line.strip_prefix("user-agent: ")).unwrap().to_owned()
    };
    assert_eq!(capture_user_agent().await, "MelbisShop-MCP");

    std::fs::create_dir(directory.path().join("tokens")).unwrap();
    let token = format!("tokens/clerk-{}.lic", jiff::Timestamp::now().strftime("%Y%m%d"));
    std::fs::write(directory.path().join(token), "placeholder").unwrap();
    set_access_code("second-code").unwrap();
    assert_eq!(capture_user_agent().await, "MelbisShop-MCP second-code");
}
