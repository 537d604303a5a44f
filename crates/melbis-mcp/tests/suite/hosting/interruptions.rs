//! Calls that lose their response or are cancelled, on MySQL behind the gateway.

use std::io::{self, Read};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use melbis_engine_client::{Account, Address, Client, Http};
use melbis_store_db::cells;
use melbis_wire::frame::Parts;
use melbis_wire::memory::Save;

use crate::support::raw_request::RawRequest;
use crate::support::{Store, json};

/// Starts a proxy to `apache` that closes its first connection after `percent` of the response.
/// The returned receiver gets one message per connection.
fn start_truncating_proxy(apache: SocketAddr, percent: u64) -> (SocketAddr, Receiver<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (connection_sender, connections)) = (listener.local_addr().unwrap(), mpsc::channel());
    thread::spawn(move || {
        for (client, should_truncate) in listener.incoming().map(Result::unwrap).zip([true, false]) {
            connection_sender.send(()).unwrap();
            let server = TcpStream::connect(apache).unwrap();
            let (mut client_reader, mut server_writer) =
                (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut client_reader, &mut server_writer));
            let length = server.peek(&mut [0; 4096]).unwrap() as u64;
            let limit = if should_truncate { length * percent / 100 } else { u64::MAX };
            io::copy(&mut (&server).take(limit), &mut &client).ok();
            client.shutdown(Shutdown::Both).ok();
        }
    });
    (address, connections)
}

#[tokio::test]
#[ignore = "needs a hosted store"]
async fn write_with_truncated_response_is_applied_exactly_once() {
    let store = Store::new_hosted();
    // Truncate before the response, in its headers and in its body.
    for percent in [0, 20, 95] {
        let (proxy, connections) = start_truncating_proxy(store.hosting().web.get_apache_address(), percent);
        let address = Address::parse(&proxy.to_string()).unwrap();
        let client =
            Client::new(Account { address, ..store.hosting().build_account("admin") }, Http::new_network());
        let name = format!("cut-at-{percent}");
        let save = Save { name: Some(name.clone()), ..Save::default() };

        let response = client.exchange(&save, &[], &mut Parts::default()).await;

        assert_eq!(connections.try_iter().count(), 2, "truncated at {percent}%: {response:?}");
        assert!(response.warnings[0].contains("first reply was lost"), "{:?}", response.warnings);
        let ids: Vec<u32> = store
            .open_db()
            .query_rows("SELECT id FROM {DBNICK}_agent_memory WHERE name = ?", cells![name])
            .unwrap();
        assert_eq!(ids, [response.result.unwrap().id]);
    }
}

#[tokio::test]
#[ignore = "needs a hosted store"]
async fn concurrent_retries_write_once() {
    let store = Store::new_hosted();
    let (request, note_count) = (RawRequest::new(&store), store.dump_table("agent_memory").len());
    let send_attempt =
        async || request.post_body(&request.sign_envelope(|_| ()), &request.body).await.unwrap();

    let (first, second, third) = tokio::join!(send_attempt(), send_attempt(), send_attempt());

    assert!(first == second && second == third, "{first} {second} {third}");
    assert_eq!(store.dump_table("agent_memory").len(), note_count + 1);
}

#[test]
#[ignore = "needs a hosted store"]
fn cancelled_select_is_killed_in_mysql() {
    let store = Store::new_hosted();
    let mut agent = store.start_agent();
    let call_id =
        agent.start_call("engine_db_select", json!({"pool": [{"do": "select", "sql": "SELECT SLEEP(60)"}]}));
    store.hosting().wait_for_sleeping_statements(1);

    let cancel_time = Instant::now();
    agent.cancel_call(call_id);
    store.hosting().wait_for_sleeping_statements(0);

    // This bound only distinguishes cancellation from the statement timeout. The benchmark measures latency.
    assert!(cancel_time.elapsed() < Duration::from_secs(15));
    agent.call_ok("memory_list", json!({}));
}
