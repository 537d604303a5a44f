//! The latency of each engine command, through the client library.

use melbis_engine_client::Client;
use melbis_wire::frame::Parts;
use melbis_wire::{Command, change, db, files, memory, repo, session, shop, source, tool};
use tokio::runtime::{Builder, Runtime};

use crate::measure::{measure_time, to_milliseconds};
use crate::script::CallScript;
use crate::support::{Store, Value, json};
use crate::{inputs, latency};

const SCRIPT: CallScript = CallScript {
    source: include_str!("library.txt"),
    variables: &[("$id", "/id"), ("$change", "/change"), ("$version", "/0/id"), ("$file", "/files/0/id")],
};
/// The content for each command that takes a binary stream.
const UPLOAD: &[u8] = b"<?php echo 1;";

pub fn run_benchmarks() {
    let mut times = Vec::new();
    for (title, size) in [("Demo", 1), ("10×", 10), ("100×", 100)] {
        let store = inputs::scale_store(Store::new_demo(), size);
        times.push((title, measure_commands(&store.create_client("admin"))));
    }
    let store = Store::new_hosted();
    times.push(("Hosted", measure_commands(&store.create_client("admin"))));
    times.push(("50 ms RTT", measure_commands(&latency::create_delayed_client(&store))));
    SCRIPT.print_table("Through the library, in ms", &times);
}

fn measure_commands(client: &Client) -> Vec<f64> {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    SCRIPT.measure_calls(7, |name, json| {
        macro_rules! dispatch_by_name {
            ($($module:ident::{$($command:ident),*}),*) => {
                match name {
                    $($($module::$command::NAME => {
                        send_command::<$module::$command>(&runtime, client, json)
                    })*)*
                    _ => panic!("no command {name}"),
                }
            };
        }
        dispatch_by_name!(
            session::{SignIn},
            memory::{List, Load, Save, Remove},
            repo::{ListSections, ListRecords, ReadRecords, AppendRecord},
            tool::{List, Run, Export},
            source::{MapTree, MapFunctions, Search, Load, Download, ListVersions, LoadVersion},
            source::{Add, Upload, Save, Edit, Rename, Remove, ShowConfig, ClearCache},
            change::{List, Undo},
            db::{Tables, Describe, Read, Execute, Locks, Unlock},
            files::{Add, Load, Remove},
            shop::{IssueAgentKey, Download}
        )
    })
}

fn send_command<C: Command>(runtime: &Runtime, client: &Client, json: Value) -> (Value, f64) {
    let command: C = serde_json::from_value(json).unwrap_or_else(|error| panic!("{}: {error}", C::NAME));
    let mut response = None;
    let elapsed = measure_time(|| {
        response = Some(runtime.block_on(client.exchange(&command, &[UPLOAD], &mut Parts::default())))
    });
    let reply = json!(response.unwrap().result.unwrap_or_else(|refusal| panic!("{}: {refusal}", C::NAME)));
    // A pool that fails at a step still returns a reply.
    assert!(reply["error"].is_null() && reply["steps"][0]["Err"].is_null(), "{}: {reply}", C::NAME);
    (reply, to_milliseconds(elapsed))
}
