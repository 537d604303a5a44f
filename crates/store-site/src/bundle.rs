//! Bundles: a template group's static files, concatenated according to their descriptors.

mod descriptor;
mod report;

use std::collections::{BTreeMap, BTreeSet};

use melbis_wire::{Code, Hint, Refusal, StorePath};
use memchr::memchr_iter;

pub use self::descriptor::Descriptor;
pub use self::report::BundleReport;
use crate::text::strip_bom;
use crate::{Charsets, Site, get_group_path};

/// The values that `.psv` members define for `{KEY}` placeholders.
pub type BundleVariables = BTreeMap<String, String>;

/// One output file and its members.
pub struct Bundle {
    /// `templates/<group>/statics/bundle.<name>`
    pub path: StorePath,
    /// `templates/<group>/bundles/bundle.<name>.log`
    pub report_path: StorePath,
    /// Sorted by priority, then by path.
    members: Vec<(i32, StorePath)>,
}

impl Bundle {
    /// Returns every bundle of `group` that has at least one member.
    pub fn load_all(site: &Site, group: &StorePath, charsets: Charsets) -> Result<Vec<Self>, Refusal> {
        let mut members = BTreeMap::<String, BTreeSet<(i32, StorePath)>>::new();
        for (source, descriptor) in Descriptor::load_all(site, group, charsets)? {
            for (name, priority) in descriptor.bundles {
                members.entry(name).or_default().insert((priority, source.clone()));
            }
        }
        let build_bundle = |(name, members): (String, BTreeSet<_>)| {
            let path = group.join_name("statics")?.join_name(&format!("bundle.{name}"))?;
            let report_path = Self::get_report_path(&path).expect("`path` is a bundle path");
            Ok(Self { path, report_path, members: members.into_iter().collect() })
        };
        members.into_iter().map(build_bundle).collect()
    }

    /// Returns the report path if `path` has the form of a bundle path.
    pub fn get_report_path(path: &StorePath) -> Option<StorePath> {
        let group = get_group_path(path)?;
        let name = path.strip_directory(&group)?.strip_prefix("statics/bundle.")?;
        group.join_name("bundles").ok()?.join_name(&format!("bundle.{name}.log")).ok()
    }

    pub fn iter_sources(&self) -> impl Iterator<Item = &StorePath> {
        self.members.iter().map(|(_, source)| source)
    }

    /// Returns the members that PHP must execute to produce the [`BundleVariables`].
    pub fn list_variable_sources(&self) -> Vec<&StorePath> {
        self.iter_sources().filter(|source| defines_variables(source)).collect()
    }

    pub fn read_members(&self, site: &Site) -> Result<BundleMembers<'_>, Refusal> {
        let read_member = |source: &StorePath| {
            site.read_if_present(source)?.ok_or_else(|| {
                Refusal::new(
                    Code::NotFound,
                    format!(
                        "the member {} does not exist. Add it again, or remove its descriptor.",
                        source.as_str()
                    ),
                )
                .with_hint(Hint::RemoveDescriptor)
            })
        };
        Ok(BundleMembers {
            bundle: self,
            bodies: self.iter_sources().map(read_member).collect::<Result<_, _>>()?,
        })
    }
}

fn defines_variables(source: &StorePath) -> bool {
    source.get_extension() == "psv"
}

/// The contents of a bundle's members.
pub struct BundleMembers<'a> {
    bundle: &'a Bundle,
    bodies: Vec<Vec<u8>>,
}

impl BundleMembers<'_> {
    /// Concatenates the members and substitutes `variables`. Each undefined `{KEY}` is added to
    /// `unknown_keys` with its file name.
    pub fn build_content(
        &self,
        variables: Option<&BundleVariables>,
        unknown_keys: &mut BTreeSet<(String, String)>,
    ) -> Vec<u8> {
        let mut output = Vec::new();
        let members =
            self.bundle.iter_sources().zip(&self.bodies).filter(|(source, _)| !defines_variables(source));
        for (index, (source, body)) in members.enumerate() {
            if index > 0 {
                output.extend_from_slice(b"\n\n");
            }
            // A BOM in the middle of a style sheet would invalidate the next selector.
            let body = strip_bom(body);
            let mut copied_length = 0;
            for (variables, (offset, key)) in variables.iter().flat_map(|variables| {
                find_placeholders(body).map(move |placeholder| (variables, placeholder))
            }) {
                let Some(value) = variables.get(key) else {
                    unknown_keys.insert((key.to_owned(), source.get_file_name().to_owned()));
                    continue;
                };
                output.extend_from_slice(&body[copied_length..offset]);
                output.extend_from_slice(value.as_bytes());
                copied_length = offset + key.len() + 2;
            }
            output.extend_from_slice(&body[copied_length..]);
        }
        output
    }

    pub fn build_report(&self) -> BundleReport {
        let members = self.bundle.members.iter().zip(&self.bodies);
        BundleReport::new(
            &self.bundle.path,
            members.map(|((priority, source), body)| (*priority, source, &body[..])),
        )
    }
}

/// Returns the offset of the opening brace and the key of each `{KEY}` in `body`.
fn find_placeholders(body: &[u8]) -> impl Iterator<Item = (usize, &str)> {
    memchr_iter(b'{', body).filter_map(|offset| {
        let rest = &body[offset + 1..];
        let length = rest.iter().position(|byte| !matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))?;
        let key = str::from_utf8(&rest[..length]).ok()?;
        (length > 0 && rest[length] == b'}').then_some((offset, key))
    })
}
