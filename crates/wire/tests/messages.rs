//! Compatibility of every message. Each sample of `messages.json` must deserialize and serialize unchanged,
//! so a renamed key or variant fails here. A new field must be optional and omitted by default.

use std::collections::{BTreeMap, BTreeSet};

use melbis_wire::frame::Encoder;
use melbis_wire::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The samples that have not been checked yet, by message name.
struct Samples(BTreeMap<String, Vec<Value>>);

impl Samples {
    fn load_all() -> Self {
        Self(serde_json::from_str(include_str!("messages.json")).unwrap())
    }

    fn check_message<T: Serialize + DeserializeOwned>(&mut self, name: &str) {
        for sample in self.0.remove(name).unwrap_or_else(|| panic!("{name} has no sample")) {
            let message: T =
                serde_json::from_value(sample.clone()).unwrap_or_else(|error| panic!("{name}: {error}"));
            assert_eq!(serde_json::to_value(message).unwrap(), sample, "{name}");
        }
    }

    fn check_command<C: Command>(&mut self) {
        self.check_message::<C>(C::NAME);
        self.check_message::<C::Reply>(&format!("{} reply", C::NAME));
    }
}

#[test]
fn every_sample_round_trips() {
    let mut samples = Samples::load_all();
    samples.check_command::<change::List>();
    samples.check_command::<change::Undo>();
    samples.check_command::<db::Tables>();
    samples.check_command::<db::Describe>();
    samples.check_command::<db::Read>();
    samples.check_command::<db::Execute>();
    samples.check_command::<db::Locks>();
    samples.check_command::<db::Unlock>();
    samples.check_command::<files::Add>();
    samples.check_command::<files::Load>();
    samples.check_command::<files::Remove>();
    samples.check_command::<health::Examine>();
    samples.check_command::<memory::List>();
    samples.check_command::<memory::Load>();
    samples.check_command::<memory::Save>();
    samples.check_command::<memory::Remove>();
    samples.check_command::<repo::ListSections>();
    samples.check_command::<repo::ListTopics>();
    samples.check_command::<repo::ListRecords>();
    samples.check_command::<repo::ReadRecords>();
    samples.check_command::<repo::CreateTopic>();
    samples.check_command::<repo::UpdateTopic>();
    samples.check_command::<repo::RemoveTopic>();
    samples.check_command::<repo::AppendRecord>();
    samples.check_command::<session::SignIn>();
    samples.check_command::<session::Cancel>();
    samples.check_command::<shop::DebugCode>();
    samples.check_command::<shop::Mask>();
    samples.check_command::<shop::IssueAgentKey>();
    samples.check_command::<shop::Download>();
    samples.check_command::<source::MapTree>();
    samples.check_command::<source::MapFunctions>();
    samples.check_command::<source::Search>();
    samples.check_command::<source::Load>();
    samples.check_command::<source::Download>();
    samples.check_command::<source::ListVersions>();
    samples.check_command::<source::LoadVersion>();
    samples.check_command::<source::Add>();
    samples.check_command::<source::Upload>();
    samples.check_command::<source::Save>();
    samples.check_command::<source::Edit>();
    samples.check_command::<source::Rename>();
    samples.check_command::<source::Remove>();
    samples.check_command::<source::ShowConfig>();
    samples.check_command::<source::ClearCache>();
    samples.check_command::<tool::List>();
    samples.check_command::<tool::Run>();
    samples.check_command::<tool::Export>();
    samples.check_message::<Envelope>("envelope");
    samples.check_message::<Response<u32>>("outcome");
    samples.check_message::<health::VersionInfo>("greeting");
    samples.check_message::<Vec<Code>>("codes");
    samples.check_message::<Vec<Permission>>("rights");
    assert!(samples.0.is_empty(), "unchecked samples: {:?}", samples.0.keys());
}

#[test]
fn every_declared_command_has_a_sample() {
    let mut declared = BTreeSet::new();
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap() {
        let source = std::fs::read_to_string(entry.unwrap().path()).unwrap_or_default();
        let Some((_, rest)) = source.split_once("\ncommands! {") else { continue };
        declared.extend(rest.split_once('}').unwrap().0.split('"').skip(1).step_by(2).map(str::to_owned));
    }
    let sampled =
        Samples::load_all().0.into_keys().filter_map(|name| Some(name.strip_suffix(" reply")?.to_owned()));
    assert_eq!(declared, sampled.collect());
}

#[test]
fn frame_bytes_are_unchanged() {
    let mut encoder = Encoder::new(Vec::new(), false);
    encoder.write_part(2, b"abc").unwrap();
    assert_eq!(
        encoder.finish_body(b"{}").unwrap(),
        b"P\0\0\0\0\x02\0\0\0\x03abcJ\0\0\0\0\0\0\0\0\x02{}E\0\0\0\0\0\0\0\0\0"
    );
}

#[test]
fn key_derivation_and_signature_are_unchanged() {
    let key = Key::derive("clerk", "Shop.example:8443", "tulip-42 пароль");
    assert_eq!(key.to_secret_hex(), "73c87dcffe429c4eef1dd84fa68cec2193ff715a91c04b39686879504e1aeedd");
    let envelope: Envelope = serde_json::from_value(Samples::load_all().0["envelope"][0].clone()).unwrap();
    assert_eq!(
        envelope.to_signed_headers(&key).signature,
        "ZHH2AteVw2POrAYpEiWoXtCpsTUtPlx4Vb9PhwamhKEnjqXL7NVyFiSqq1UCVKjGxq1N/9IQYXsbQJOkOMXHCA=="
    );
}
