use md5::{Digest, Md5};
use melbis_wire::source::BundleSettings;
use melbis_wire::{Code, Refusal, StorePath};
use serde_json::{Value, json};

use crate::text::strip_bom;
use crate::{Charsets, PathKind, Site, Text, get_group_path, php_json};

const MAX_BUNDLES: usize = 100;

/// `templates/<group>/bundles/<md5>`: a static file's description and the bundles that include it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Descriptor {
    description: String,
    /// Each bundle's name, and this member's priority in it.
    pub(super) bundles: Vec<(String, i32)>,
}

impl Descriptor {
    /// Returns the descriptor path for `source`, or `None` if `source` cannot be bundled.
    pub fn get_path(source: &StorePath) -> Option<StorePath> {
        let group = get_group_path(source).filter(|_| PathKind::from_path(source).can_be_bundled())?;
        group
            .join_name("bundles")
            .ok()?
            .join_name(&hex::encode(Md5::digest(source.strip_directory(&group)?)))
            .ok()
    }

    /// Returns whether the file `name` in `bundles/` is a descriptor rather than a report.
    pub fn is_descriptor_name(name: &str) -> bool {
        name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    pub fn load_for_source(
        site: &Site,
        source: &StorePath,
        charsets: Charsets,
    ) -> Result<Option<Self>, Refusal> {
        let Some(path) = Self::get_path(source) else { return Ok(None) };
        let Some(bytes) = site.read_if_present(&path)? else { return Ok(None) };
        Ok(Some(Self::decode_json(&path, &bytes, charsets)?.1))
    }

    /// Returns the descriptors of `group`, each with its source path.
    pub(super) fn load_all(
        site: &Site,
        group: &StorePath,
        charsets: Charsets,
    ) -> Result<Vec<(StorePath, Self)>, Refusal> {
        let read_descriptor = |path: StorePath| {
            let (source, descriptor) = Self::decode_json(&path, &site.read_file(&path)?, charsets)?;
            Ok((StorePath::parse(&format!("{}/{source}", group.as_str()))?, descriptor))
        };
        site.list_files(&group.join_name("bundles")?, Self::is_descriptor_name)?
            .into_iter()
            .map(read_descriptor)
            .collect()
    }

    fn decode_json(path: &StorePath, bytes: &[u8], charsets: Charsets) -> Result<(String, Self), Refusal> {
        let build_error = |cause: &dyn std::fmt::Display| {
            Refusal::new(
                Code::StoreBroken,
                format!(
                    "the bundle descriptor {} is invalid ({cause}). Save its source with `bundle` again.",
                    path.as_str()
                ),
            )
        };
        let json: Value = serde_json::from_str(&Text::new(strip_bom(bytes), charsets).to_utf8())
            .map_err(|error| build_error(&error))?;
        let source = json["source"].as_str().ok_or_else(|| build_error(&"it has no `source`"))?;
        let parse_entry = |item: &Value| {
            let name = sanitize_bundle_name(item["name"].as_str()?);
            (!name.is_empty()).then(|| (name, php_json::to_number(&item["prior"]).unwrap_or_default() as i32))
        };
        let bundles = json["bundle"].as_array().into_iter().flatten().filter_map(parse_entry).collect();
        Ok((source.to_owned(), Self { description: php_json::to_text(&json["info"]), bundles }))
    }

    pub fn parse(bundling: &BundleSettings) -> Result<Self, Refusal> {
        let mut bundles: Vec<(String, i32)> = Vec::new();
        for item in bundling.parameters.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let (name, priority) = item.split_once(':').unwrap_or((item, ""));
            let priority = if priority.trim().is_empty() { Ok(0) } else { priority.trim().parse() };
            let (name, Ok(priority)) = (sanitize_bundle_name(name), priority) else {
                return Err(build_invalid_item_error(item));
            };
            if name.is_empty() || bundles.iter().any(|(existing_name, _)| *existing_name == name) {
                return Err(build_invalid_item_error(item));
            }
            if bundles.len() == MAX_BUNDLES {
                return Err(Refusal::new(
                    Code::TooLarge,
                    format!("bundle.parameters may list {MAX_BUNDLES} bundles at most."),
                ));
            }
            bundles.push((name, priority));
        }
        Ok(Self { description: bundling.description.clone(), bundles })
    }

    pub fn has_bundles(&self) -> bool {
        !self.bundles.is_empty()
    }

    /// An empty descriptor needs no file.
    pub fn is_empty(&self) -> bool {
        self.description.is_empty() && self.bundles.is_empty()
    }

    pub fn to_bundling(&self) -> BundleSettings {
        let items: Vec<_> =
            self.bundles.iter().map(|(name, priority)| format!("{name}: {priority}")).collect();
        BundleSettings { parameters: items.join(", "), description: self.description.clone() }
    }

    pub fn to_bytes(&self, source: &StorePath) -> Vec<u8> {
        let bundles: Vec<_> =
            self.bundles.iter().map(|(name, priority)| json!({"name": name, "prior": priority})).collect();
        let source = get_group_path(source).and_then(|group| source.strip_directory(&group));
        php_json::to_vec(&json!({"info": self.description, "source": source, "bundle": bundles}))
    }
}

fn sanitize_bundle_name(text: &str) -> String {
    text.replace(
        |character: char| !character.is_ascii_alphanumeric() && !matches!(character, '.' | '_' | '-'),
        "",
    )
}

fn build_invalid_item_error(item: &str) -> Refusal {
    Refusal::new(
        Code::BadArgument,
        format!(
            "{:?} in bundle.parameters must be a unique ASCII bundle name with an optional integer \
             priority. Use the format \"site.css: 20, print.css\".",
            &item[..item.floor_char_boundary(100)]
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptor_path_and_format_match_the_store() {
        let source = StorePath::parse("templates/default/statics/site/app.css").unwrap();
        let path = Descriptor::get_path(&source).unwrap();
        assert_eq!(path.as_str(), "templates/default/bundles/3871c00b3ecf4320cc8020fa0d52e5a3");

        let bundling =
            BundleSettings { parameters: "si te.css:20, print.css,".into(), description: "Colours".into() };
        let descriptor = Descriptor::parse(&bundling).unwrap();
        assert_eq!(descriptor.to_bundling().parameters, "site.css: 20, print.css: 0");
        let json = String::from_utf8(descriptor.to_bytes(&source)).unwrap();
        assert!(json.contains(r#""source": "statics\/site\/app.css""#), "{json}");
    }

    #[test]
    fn more_than_max_bundles_is_rejected() {
        let parameters = (0..=MAX_BUNDLES).map(|number| format!("{number}.css,")).collect();
        let bundling = BundleSettings { parameters, ..BundleSettings::default() };
        assert_eq!(Descriptor::parse(&bundling).unwrap_err().code, Code::TooLarge);
    }
}
