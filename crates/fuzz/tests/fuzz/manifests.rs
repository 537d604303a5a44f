//! The store's JSON files: a module's manifest, a static's bundle descriptor, and `config.json`.

use std::fs;
use std::net::Ipv4Addr;

use melbis_store_site::{Charsets, Config, Descriptor, Manifest, Module, Site, SiteWriter};
use melbis_wire::StorePath;
use melbis_wire::source::BundleSettings;
use serde_json::{Map, Value};
use tempfile::TempDir;

struct Store {
    site: SiteWriter,
    stylesheet: StorePath,
    directory: TempDir,
}

thread_local!(static STORE: Store = Store::new());

/// The first line of `input` is the caller's argument; the rest is the file's content.
pub fn check_input(input: &[u8]) {
    let (argument, file) = input.split_at(input.iter().position(|byte| *byte == b'\n').unwrap_or(0));
    STORE.with(|store| {
        store.check_manifest(argument, file);
        store.check_descriptor(argument, file);
        store.check_config(file);
    });
}

fn parse_object(json: &[u8]) -> Option<Map<String, Value>> {
    serde_json::from_slice(json).ok()
}

impl Store {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        for subdirectory in ["units", "templates/a/bundles"] {
            fs::create_dir_all(directory.path().join(subdirectory)).unwrap();
        }
        let stylesheet = StorePath::parse("templates/a/statics/a.css").unwrap();
        Self {
            site: SiteWriter::new(Site::open(directory.path()).unwrap().with_sync_disabled()),
            stylesheet,
            directory,
        }
    }

    fn write_file(&self, path: &str, bytes: &[u8]) {
        fs::write(self.directory.path().join(path), bytes).unwrap();
    }

    fn load_manifest(&self, file: &[u8]) -> Option<Manifest> {
        self.write_file("units/a.json", file);
        Manifest::load_for_module(&self.site, Module("a"), Charsets::default()).ok()
    }

    fn load_descriptor(&self, file: &[u8]) -> Option<Descriptor> {
        self.write_file(Descriptor::get_path(&self.stylesheet).unwrap().as_str(), file);
        Descriptor::load_for_source(&self.site, &self.stylesheet, Charsets::default()).ok().flatten()
    }

    /// A merge is idempotent, and preserves every key that is not in `argument`, including unknown keys.
    fn check_manifest(&self, argument: &[u8], file: &[u8]) {
        let Some(mut manifest) = self.load_manifest(file) else { return };
        manifest.compute_digest();
        let argument = parse_object(argument).unwrap_or_default();
        if manifest.merge_fields(&argument).is_err() {
            return;
        }
        let serialized = manifest.to_bytes();
        let merged = parse_object(&serialized).unwrap();
        for (key, value) in
            parse_object(file).iter().flatten().filter(|(key, _)| !argument.contains_key(*key))
        {
            assert_eq!(&merged[key], value);
        }
        assert_eq!(self.load_manifest(&serialized).as_ref(), Some(&manifest));
        manifest.merge_fields(&argument).unwrap();
        assert_eq!(manifest.to_bytes(), serialized);
    }

    fn check_descriptor(&self, argument: &[u8], file: &[u8]) {
        let parameters = String::from_utf8_lossy(argument).into_owned();
        let parsed = Descriptor::parse(&BundleSettings { description: parameters.clone(), parameters }).ok();
        if let Some(parsed) = &parsed {
            assert_eq!(Descriptor::parse(&parsed.to_bundling()).as_ref(), Ok(parsed));
        }
        for descriptor in [parsed, self.load_descriptor(file)].into_iter().flatten() {
            assert_eq!(self.load_descriptor(&descriptor.to_bytes(&self.stylesheet)), Some(descriptor));
        }
    }

    /// The password is always masked, and incrementing `MELBIS_BUILD` preserves every other key.
    fn check_config(&self, file: &[u8]) {
        let Ok(config) = Config::parse(file) else { return };
        let password = &config.database.password;
        let is_flag = password.len() < 2 || ["true", "false"].contains(&password.to_lowercase().as_str());
        assert!(is_flag || config.list_secrets().contains(password));
        assert!(
            config.iter_redacted().all(|(key, value)| key != "MELBIS_DB_USER_PASS" || value == "<hidden>")
        );
        assert!(config.root.starts_with('/') && config.root.ends_with('/'));
        let address = Ipv4Addr::new(10, 0, 0, 7);
        assert_eq!(
            config.ip_list.allows_address(address.into()),
            config.ip_list.allows_address(address.to_ipv6_mapped().into())
        );

        self.write_file("config.json", file);
        if let (Some(mut before), Ok(())) = (parse_object(file), self.site.increment_build_number()) {
            let mut after =
                parse_object(&fs::read(self.directory.path().join("config.json")).unwrap()).unwrap();
            assert_ne!(before.remove("MELBIS_BUILD"), after.remove("MELBIS_BUILD"));
            assert_eq!(before, after);
        }
    }
}
