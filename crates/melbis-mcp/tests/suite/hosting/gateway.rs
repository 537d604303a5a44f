use std::fs;
use std::process::Command;

use melbis_engine::{StorePhp, gateway};
use melbis_engine_client::{Account, Address, Client, Http};
use melbis_wire::frame::Parts;
use melbis_wire::health::VersionInfo;
use melbis_wire::session::SignIn;
use melbis_wire::{Code, Key};

use super::expect_success;
use crate::support::hosted::Apache;
use crate::support::raw_request::{RawRequest, decode_response};
use crate::support::{Store, json};

#[test]
#[ignore = "needs a hosted store"]
fn gateway_serves_only_entry_point_under_catch_all_rewrite() {
    let store = Store::new_hosted();
    let apache = store.hosting().web.get_server().unwrap();
    fs::write(store.get_site_root().join(".htaccess"), "RewriteEngine On\nRewriteRule ^ index.php [L]\n")
        .unwrap();

    let version_info: VersionInfo =
        serde_json::from_slice(&apache.fetch_page("mcp-engine/").unwrap().body).unwrap();
    assert_eq!(version_info, VersionInfo::new_current());
    let private_paths = gateway::list_files().map(|(path, _)| path).filter(|path| path != "index.php");
    for path in private_paths.chain([gateway::EXECUTABLE_PATH.into(), "private/".into()]) {
        assert_eq!(apache.fetch_page(&format!("mcp-engine/{path}")).unwrap().status, 403, "{path}");
    }
    store.start_agent().call_ok("memory_list", json!({}));
}

#[tokio::test]
#[ignore = "needs a hosted store"]
async fn maximum_size_body_gets_response_whether_or_not_engine_reads_it() {
    let store = Store::new_hosted();
    let (upload, account) = (vec![7; 63 << 20], store.hosting().build_account("admin"));
    let wrong_key_account = Account { key: Key::new_random(), ..account.clone() };
    for (account, expected) in [(account, None), (wrong_key_account, Some(Code::WrongPassword))] {
        let client = Client::new(account, Http::new_network());
        let response = client.exchange(&SignIn::default(), &[&upload], &mut Parts::default()).await;
        assert_eq!(response.result.err().map(|refusal| refusal.code), expected);
    }
}

#[test]
#[ignore = "needs a hosted store"]
fn non_executable_engine_is_reported() {
    let store = Store::new_hosted();
    let mut agent = store.start_agent();
    let executable = store.get_site_root().join("mcp-engine").join(gateway::EXECUTABLE_PATH);
    fs::remove_file(&executable).unwrap();
    fs::write(&executable, "restored from an archive, without its mode").unwrap();
    let refusal = agent.call_refused("memory_list", json!({}), "NOT_ENGINE");
    assert!(refusal.contains("melbis-engine cannot run") && refusal.contains("install again"), "{refusal}");
}

#[tokio::test]
#[ignore = "needs a hosted store"]
async fn nonce_replay_is_refused_across_gateways() {
    let store = Store::new_hosted();
    let (second_apache, first_request) =
        (Apache::start_server(&store.get_site_root()), RawRequest::new(&store));
    let address = Address::parse(&second_apache.get_address().to_string()).unwrap();
    let client =
        Client::new(Account { address, ..first_request.client.account().clone() }, Http::new_network());
    let second_request = RawRequest { client, ..RawRequest::new(&store) };
    for (first, second) in [(&first_request, &second_request), (&second_request, &first_request)] {
        let signed_headers = first.sign_envelope(|_| ());
        first.post_body(&signed_headers, &first.body).await.unwrap();
        assert_eq!(second.expect_refusal(&signed_headers).await.code, Code::Replayed);
    }
}

#[test]
#[ignore = "needs a hosted store"]
fn engine_resolves_database_hostname_without_libc() {
    let store = Store::new_hosted();
    let server = std::env::var("MELBIS_TEST_MYSQL").unwrap();
    let (address, port) = server.rsplit_once(':').unwrap();
    store.set_config("MELBIS_DB_HOST_NAME", format!("db:{port}"));
    let root = store.root();
    fs::create_dir(root.join("etc")).unwrap();
    fs::write(root.join("etc/hosts"), format!("{address} db\n")).unwrap();
    fs::write(root.join("etc/nsswitch.conf"), "hosts: myhostname [UNAVAIL=return] files\n").unwrap();
    expect_success(Command::new("cp").arg(env!("CARGO_BIN_EXE_melbis-engine")).arg(&root));
    let request = RawRequest::new(&store);
    let signed_headers = request.sign_envelope(|_| ());
    fs::write(root.join("body"), &request.body).unwrap();

    let mut engine = Command::new("unshare");
    engine.args(["--map-root-user", "--wd=/site", "--root"]).arg(&root).arg("/melbis-engine").envs([
        ("REQUEST_METHOD", "POST"),
        ("HTTP_HOST", "127.0.0.1"),
        ("HTTP_MELBIS_ENVELOPE", &signed_headers.envelope),
        ("HTTP_MELBIS_SIGNATURE", &signed_headers.signature),
    ]);
    let output = engine.stdin(fs::File::open(root.join("body")).unwrap()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(decode_response(&output.stdout).unwrap()["name"], "signed");
}
