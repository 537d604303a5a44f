//! Windows-specific behaviour: Credential Manager, drive prefixes and case-insensitive paths.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use melbis_demo::Demo;
use melbis_wire::{Key, SignedHeaders, frame};

use crate::support::*;

const PASSWORD: &str = "пароль-7";

/// Serves the demo's engine on a loopback port, as Apache does for a real store. Returns the address.
fn start_engine_server(store: &Store) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, demo) = (listener.local_addr().unwrap().to_string(), Demo::new(&store.root()));
    let key = Key::derive("admin", &address, PASSWORD).to_public_key().0;
    store.run_sql(&format!("UPDATE {{DBNICK}}_user SET pass_key = '{key}' WHERE id = 1"));
    std::thread::spawn(move || listener.incoming().for_each(|stream| handle_request(stream.unwrap(), &demo)));
    address
}

fn handle_request(mut stream: TcpStream, demo: &Demo) {
    let mut input = BufReader::new(stream.try_clone().unwrap());
    let head: Vec<_> = (&mut input).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let header =
        |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap();
    let request = melbis_engine::Request {
        signed_headers: SignedHeaders {
            envelope: header(SignedHeaders::ENVELOPE_HEADER).into(),
            signature: header(SignedHeaders::SIGNATURE_HEADER).into(),
        },
        host_header: header("host"),
        address: [127, 0, 0, 1].into(),
        body: &mut input.take(header("content-length").parse().unwrap()),
    };
    write!(stream, "HTTP/1.1 200 OK\r\nContent-Type: {}\r\nConnection: close\r\n\r\n", frame::CONTENT_TYPE)
        .unwrap();
    melbis_engine::handle_request(request, demo, &mut stream).unwrap();
}

#[test]
fn store_in_a_cyrillic_directory_authenticates_through_credential_manager() {
    let store = Store::new_demo();
    let (address, before) = (start_engine_server(&store), store.snapshot_site());
    let directory = store.root().join("Чайная лавка").display().to_string();
    assert_eq!(&directory[1..3], ":\\");
    let login = ["login", &address, "--user", "admin", "--store", &directory];
    Console::spawn_command(store.build_command().args(login), &format!("{PASSWORD}\r\n")).expect_success();

    let mut command = store.build_command();
    command.args(["--store", &(directory.to_uppercase().replace('\\', "/") + "/")]);
    let mut agent = Agent::start_server(command);
    agent.connect_session("windows");
    let source = format!("{directory}\\новый.php");
    fs::write(&source, "<?php // чай\r\n").unwrap();
    let saved =
        agent.call_ok("engine_php_save", json!({"path": "units\\leaf_basket.php", "content_source": source}));
    assert_ne!(store.snapshot_site(), before);
    agent.undo_change(&saved);
    assert_eq!(store.snapshot_site(), before);
    for denied_path in
        [r"C:\Windows\win.ini", r"\Windows\win.ini", r"MCP\Connection.INI", r"mcp\connection.ini::$DATA"]
    {
        agent.call_refused("memory_save", json!({"name": "n", "body_source": denied_path}), "ACCESS_DENIED");
    }

    assert!(
        Console::spawn_command(store.build_command().arg("logout"), "")
            .expect_success()
            .contains("was removed")
    );
    agent.call_refused("session_connect", json!({"topic": "again"}), "NO_SETTINGS");
}
