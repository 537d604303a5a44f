//! `units/<name>.json`: a module's inputs, libraries and cache settings.

use melbis_wire::source::Manifest as WireManifest;
use melbis_wire::{Code, Digest, Refusal, StorePath};
use serde_json::{Map, Value};

use crate::text::strip_bom;
use crate::{Charsets, Module, PathKind, Site, Text, php_json};

const MAX_LIST_ITEMS: usize = 1000;

#[derive(Clone, Copy)]
enum FieldType {
    Text,
    List,
    Flag,
    Number(&'static str),
}

impl FieldType {
    fn get_default(self) -> Value {
        match self {
            Self::Text => "".into(),
            Self::List => Value::Array(Vec::new()),
            Self::Flag => "0".into(),
            Self::Number(default) => default.into(),
        }
    }
}

const FIELDS: [(&str, FieldType); 17] = [
    ("description", FieldType::Text),
    ("parameters", FieldType::Text),
    ("tables", FieldType::List),
    ("includes", FieldType::List),
    ("cache_on", FieldType::Flag),
    ("cache_time", FieldType::Number("0")),
    ("lazy_load", FieldType::Flag),
    ("entry_point", FieldType::Flag),
    ("trick_on", FieldType::Flag),
    ("trick_load_idx", FieldType::Number("0")),
    ("trick_load_max", FieldType::Number("1")),
    ("trick_comp_max", FieldType::Number("2.5")),
    ("trick_time_max", FieldType::Number("0")),
    ("smart_on", FieldType::Flag),
    ("smart_load_idx", FieldType::Number("0")),
    ("smart_load_max", FieldType::Number("1")),
    ("smart_comp_max", FieldType::Number("1")),
];

/// A manifest in which every known key is present. Unknown keys are preserved.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest(Map<String, Value>);

impl Default for Manifest {
    /// The manifest of a new module: no cache and no entry point.
    fn default() -> Self {
        Self::with_defaults(Map::new())
    }
}

impl Manifest {
    pub fn load_for_module(site: &Site, module: Module, charsets: Charsets) -> Result<Self, Refusal> {
        let path = module.get_manifest_path()?;
        Self::parse(&site.read_file(&path)?, charsets).map_err(|error| {
            Refusal::new(Code::StoreBroken, format!("{} is not a JSON object ({error}).", path.as_str()))
        })
    }

    /// Returns whether `path` is a manifest whose contents `before` and `after` are equal, ignoring the
    /// tables that the storefront adds automatically.
    pub fn differs_only_in_detected_tables(path: &StorePath, before: &[u8], after: &[u8]) -> bool {
        let compute_digest =
            |bytes| Self::parse(bytes, Charsets::default()).ok().map(|manifest| manifest.compute_digest());
        matches!(PathKind::from_path(path), PathKind::Manifest(_))
            && compute_digest(before).is_some_and(|before| Some(before) == compute_digest(after))
    }

    fn parse(bytes: &[u8], charsets: Charsets) -> serde_json::Result<Self> {
        serde_json::from_str(&Text::new(strip_bom(bytes), charsets).to_utf8()).map(Self::with_defaults)
    }

    fn with_defaults(mut keys: Map<String, Value>) -> Self {
        for (key, field_type) in FIELDS {
            if !keys.contains_key(key) {
                keys.insert(key.to_owned(), field_type.get_default());
            }
        }
        Self(keys)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        php_json::to_vec(&self.0)
    }

    pub fn to_wire(&self) -> WireManifest {
        let convert_field = |key, field_type| match field_type {
            FieldType::Text => Value::from(self.get_text(key)),
            FieldType::List => Value::from(self.join_items(key)),
            FieldType::Flag | FieldType::Number(_) => {
                serde_json::from_str(&self.get_number(key).to_string()).expect("a finite number is JSON")
            }
        };
        FIELDS.iter().map(|&(key, field_type)| (key.to_owned(), convert_field(key, field_type))).collect()
    }

    /// Excludes the tables that the storefront adds automatically when the module runs.
    pub fn compute_digest(&self) -> Digest {
        let mut fields = self.to_wire();
        fields["tables"] = self.iter_items("tables").filter(|item| is_disabled(item)).collect();
        Digest::from_content(Value::Object(fields).to_string())
    }

    /// Applies the non-null values of `updates`, which has the format of [`Manifest::to_wire`].
    pub fn merge_fields(&mut self, updates: &WireManifest) -> Result<(), Refusal> {
        for (key, value) in updates.iter().filter(|(_, value)| !value.is_null()) {
            let Some(&(_, field_type)) = FIELDS.iter().find(|(name, _)| name == key) else {
                let known_keys = FIELDS.map(|(name, _)| name).join(", ");
                return Err(Refusal::new(
                    Code::BadArgument,
                    format!("a manifest has no key {key:?}. It has {known_keys}."),
                ));
            };
            let build_error = |expected| {
                Refusal::new(Code::BadArgument, format!("the manifest's {key} must be {expected}."))
            };
            let parse_number = |is_valid: fn(f64) -> bool| {
                php_json::to_number(value)
                    .filter(|&number| is_valid(number))
                    .map(|number| number.abs().to_string())
            };
            self.0[key] = match field_type {
                FieldType::Text => value.as_str().ok_or_else(|| build_error("text"))?.into(),
                FieldType::List if iter_list_items(value).nth(MAX_LIST_ITEMS).is_some() => {
                    return Err(Refusal::new(
                        Code::TooLarge,
                        format!("the manifest's {key} takes {MAX_LIST_ITEMS} names at most."),
                    ));
                }
                FieldType::List => normalize_list(key, value)
                    .ok_or_else(|| build_error("names joined by |, each =1 or =0"))?,
                FieldType::Flag => {
                    parse_number(|n| n == 0.0 || n == 1.0).ok_or_else(|| build_error("0 or 1"))?.into()
                }
                FieldType::Number(_) => {
                    parse_number(|n| n >= 0.0).ok_or_else(|| build_error("a number, 0 or more"))?.into()
                }
            };
        }
        Ok(())
    }

    pub fn is_enabled(&self, key: &str) -> bool {
        self.get_number(key) != 0.0
    }

    /// Returns the libraries that the module loads.
    pub fn iter_includes(&self) -> impl Iterator<Item = Module<'_>> {
        self.iter_items("includes")
            .filter(|item| !is_disabled(item))
            .map(|item| Module::from_name(split_item(item).0))
    }

    /// Returns whether `includes` contained `from`.
    pub fn rename_include(&mut self, from: Module, to: Module) -> bool {
        let rename_item = |item: &str| match split_item(item) {
            (name, state) if Module::from_name(name) == from => format!("{}.php={state}", to.0),
            _ => item.to_owned(),
        };
        let is_listed = self.iter_items("includes").any(|item| Module::from_name(split_item(item).0) == from);
        self.0["includes"] = self.iter_items("includes").map(rename_item).collect();
        is_listed
    }

    pub(crate) fn get_text(&self, key: &str) -> String {
        php_json::to_text(&self.0[key])
    }

    pub(crate) fn join_items(&self, key: &str) -> String {
        self.iter_items(key).collect::<Vec<_>>().join("|")
    }

    fn get_number(&self, key: &str) -> f64 {
        php_json::to_number(&self.0[key]).unwrap_or_default()
    }

    fn iter_items(&self, key: &str) -> impl Iterator<Item = &str> {
        iter_list_items(&self.0[key])
    }
}

/// `list` may be an array, a string, or an object, which is how PHP encodes an array with gaps in its keys.
fn iter_list_items(list: &Value) -> impl Iterator<Item = &str> {
    let members: Vec<&Value> = match list {
        Value::Array(items) => items.iter().collect(),
        Value::Object(items) => items.values().collect(),
        scalar => vec![scalar],
    };
    let items = members.into_iter().filter_map(Value::as_str).flat_map(|text| text.split('|'));
    items.map(str::trim).filter(|item| !item.is_empty())
}

fn split_item(item: &str) -> (&str, &str) {
    item.rsplit_once('=').map_or((item, "1"), |(name, state)| (name.trim(), state.trim()))
}

fn is_disabled(item: &str) -> bool {
    split_item(item).1 == "0"
}

/// Omits `=1` tables, which the storefront detects again, and `=0` libraries, which are not loaded.
fn normalize_list(key: &str, value: &Value) -> Option<Value> {
    if !value.is_string() && !value.as_array()?.iter().all(Value::is_string) {
        return None;
    }
    let mut stored = Vec::new();
    for (name, state) in iter_list_items(value).map(split_item) {
        let item = match (key, state) {
            ("tables", "0") => format!("{name}=0"),
            ("includes", "1") => format!("{}.php=1", Module::from_name(name).0),
            (_, "0" | "1") => continue,
            _ => return None,
        };
        if !stored.contains(&item) {
            stored.push(item);
        }
    }
    Some(stored.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn merge_into_default(updates: Value) -> Result<Manifest, Refusal> {
        let mut manifest = Manifest::default();
        manifest.merge_fields(updates.as_object().unwrap()).map(|()| manifest)
    }

    #[test]
    fn serialization_matches_php_format() {
        let updates = json!({"description": "Я/😀", "tables": "store=1|log=0", "includes": "a|b.php=0", "cache_time": 1.5});
        let serialized = String::from_utf8(merge_into_default(updates).unwrap().to_bytes()).unwrap();
        let expected_prefix = r#"{
    "description": "\u042f\/\ud83d\ude00",
    "parameters": "",
    "tables": [
        "log=0"
    ],
    "includes": [
        "a.php=1"
    ],
    "cache_on": "0",
    "cache_time": "1.5","#;
        assert!(serialized.starts_with(expected_prefix) && serialized.ends_with("\"1\"\n}"), "{serialized}");
    }

    #[test]
    fn invalid_keys_and_values_are_rejected() {
        for updates in
            [json!({"cache": 1}), json!({"cache_on": 2}), json!({"cache_time": "soon"}), json!({"tables": 1})]
        {
            assert_eq!(merge_into_default(updates).unwrap_err().code, Code::BadArgument);
        }
        assert_eq!(
            merge_into_default(json!({"tables": "a=0|".repeat(MAX_LIST_ITEMS + 1)})).unwrap_err().code,
            Code::TooLarge
        );
    }
}
