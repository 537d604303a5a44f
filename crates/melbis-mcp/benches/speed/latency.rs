//! A TCP proxy that adds a round-trip latency of 50 ms to a store.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use melbis_engine_client::{Account, Address, Client, Http};
use melbis_session::Connection;
use melbis_store_db::cells;
use melbis_wire::Key;

use crate::support::Store;
use crate::support::hosted::PASSWORD;

const ROUND_TRIP: Duration = Duration::from_millis(50);

/// Routes the owner's MCP servers to the hosted `store` through the proxy. Its other clients stop working.
pub fn add_latency(store: &Store) {
    let connection = Connection::load_settings(&store.get_store_directory()).unwrap();
    let proxy_address = start_delay_proxy(connection.address.get_authority().parse().unwrap());
    let address = Address::parse(&format!("https://{proxy_address}")).unwrap();
    // The address is the salt of the key.
    let key = Key::derive("admin", address.get_authority(), PASSWORD).to_public_key().0;
    store
        .open_db()
        .execute_sql("UPDATE {DBNICK}_user SET pass_key = ? WHERE login = 'admin'", cells![key])
        .unwrap();
    Connection { address, ..connection }.save_settings(&store.get_store_directory()).unwrap();
}

/// Creates the owner's client of the hosted `store`, connected through the proxy.
pub fn create_delayed_client(store: &Store) -> Client {
    let address =
        Address::parse(&start_delay_proxy(store.hosting().web.get_apache_address()).to_string()).unwrap();
    Client::new(Account { address, ..store.hosting().build_account("admin") }, Http::new_network())
}

fn start_delay_proxy(server: SocketAddr) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            // Simulates the TCP handshake, which is instant on loopback.
            thread::sleep(ROUND_TRIP);
            let server = TcpStream::connect(server).unwrap();
            forward_with_delay(client.try_clone().unwrap(), server.try_clone().unwrap());
            forward_with_delay(server, client);
        }
    });
    address
}

fn forward_with_delay(mut source: TcpStream, mut destination: TcpStream) {
    destination.set_nodelay(true).unwrap();
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut chunk = vec![0; 1 << 16];
        while let Ok(length @ 1..) = source.read(&mut chunk) {
            sender.send((Instant::now() + ROUND_TRIP / 2, chunk[..length].to_vec())).ok();
        }
    });
    thread::spawn(move || {
        for (delivery_time, chunk) in receiver {
            thread::sleep(delivery_time - Instant::now());
            destination.write_all(&chunk).ok();
        }
        destination.shutdown(Shutdown::Write).ok();
    });
}
