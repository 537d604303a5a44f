//! The client library, used as its documentation shows.

use melbis_engine_client::wire::{Code, Key, memory};
use melbis_engine_client::{Client, TokenFolder};

use crate::support::*;

#[tokio::test]
#[ignore = "needs a hosted store"]
async fn client_authenticates_with_password_and_lists_notes() {
    let store = Store::new_hosted();
    let (address, tokens) = (
        store.hosting().web.get_apache_address().to_string(),
        TokenFolder::new(store.hosting().get_token_directory()),
    );
    let key = Key::derive("clerk", &address, "tulip-42").to_public_key().0;
    store.run_sql(&format!("UPDATE {{DBNICK}}_user SET pass_key = '{key}' WHERE login = 'clerk'"));

    let wrong_password_result = Client::connect(&address, "clerk", "tulip-43", tokens.clone()).await;
    assert_eq!(wrong_password_result.err().unwrap().code, Code::WrongPassword);
    let client = Client::connect(&address, "clerk", "tulip-42", tokens).await.unwrap();
    assert_eq!(client.send(&memory::List::default()).await.unwrap()[0].name, "price-floor");
}
