//! Prints a store's notes: `notes URL LOGIN TOKEN_DIRECTORY`, with the password on standard input.
#![allow(clippy::print_stdout, reason = "the notes are the output")]

use melbis_engine_client::wire::memory;
use melbis_engine_client::{Client, TokenFolder};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [url, login, token_directory] = &arguments[..] else {
        return Err("usage: notes URL LOGIN TOKEN_DIRECTORY".into());
    };
    let password = std::io::stdin().lines().next().ok_or("no password on standard input")??;

    let client = Client::connect(url, login, &password, TokenFolder::new(token_directory)).await?;
    for note in client.send(&memory::List::default()).await? {
        println!("{}: {}", note.name, note.info);
    }
    Ok(())
}
