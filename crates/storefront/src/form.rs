//! The fields of a posted form.

use encoding_rs::Encoding;
use melbis_wire::{Code, Refusal, Secrets};
use url::form_urlencoded::Serializer;

use crate::{Object, charset, format_scalar};

/// Field names and values, in the order in which they are sent.
#[derive(Clone, Default)]
pub struct Form(Vec<(String, String)>);

impl Form {
    /// Parses `fields`, the value of the tool argument `argument`. An array becomes one `name[]` per item.
    pub fn from_json(argument: &str, fields: &Object) -> Result<Self, Refusal> {
        let mut form = Vec::new();
        for (name, value) in fields {
            let (field_name, values) = match value.as_array() {
                Some(items) => (format!("{}[]", name.trim_end_matches("[]")), items.as_slice()),
                None => (name.clone(), std::slice::from_ref(value)),
            };
            for value in values {
                let text = format_scalar(value).ok_or_else(|| {
                    Refusal::new(
                        Code::BadArgument,
                        format!(
                            "the field [{name}] of {argument} takes a value or a list of values. Write a \
                             nested field as \"{name}[key]\"."
                        ),
                    )
                })?;
                Secrets::check_no_mask(&text)?;
                form.push((field_name.clone(), text));
            }
        }
        Ok(Self(form))
    }

    /// Returns this form with the `reserved` fields appended. Fails if it already has one of their names.
    pub(crate) fn with_reserved_fields(&self, reserved: [(&str, &str); 3]) -> Result<Self, Refusal> {
        match reserved.iter().find(|(name, _)| self.0.iter().any(|(existing_name, _)| existing_name == name))
        {
            Some((name, _)) => Err(Refusal::new(
                Code::BadArgument,
                format!("the field [{name}] is reserved and is added automatically. Omit it."),
            )),
            None => {
                Ok(Self([&self.0[..], &reserved.map(|(name, value)| (name.into(), value.into()))].concat()))
            }
        }
    }

    pub(crate) fn to_urlencoded(&self, encoding: &'static Encoding) -> String {
        let encoder = charset::create_encoder(encoding);
        Serializer::new(String::new()).encoding_override(Some(&encoder)).extend_pairs(&self.0).finish()
    }
}
