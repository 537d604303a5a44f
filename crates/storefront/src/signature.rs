//! Web module authentication, compatible with the Melbis desktop application.

use jiff::Timestamp;
use melbis_wire::{Key, Refusal};
use regex::bytes::{NoExpand, Regex};

use crate::Form;

const MASK: &[u8] = b"<sign>";

/// A signature made with the user's key. It is a secret: it grants access to every web module for 10 minutes.
pub struct Signature {
    login: String,
    formatted_time: String,
    value: String,
}

impl Signature {
    pub fn new(login: &str, key: &Key, timestamp: Timestamp) -> Self {
        let formatted_time = timestamp.strftime("%Y-%m-%d %H:%M:%S").to_string();
        Self {
            value: key.sign_text(&format!("{login}|{formatted_time}|WEB")),
            login: login.into(),
            formatted_time,
        }
    }

    /// Returns `form` with the authentication fields `login`, `stamp` and `sign`.
    pub fn sign_form(&self, form: &Form) -> Result<Form, Refusal> {
        form.with_reserved_fields([
            ("login", &self.login),
            ("stamp", &self.formatted_time),
            ("sign", &self.value),
        ])
    }

    /// Masks every occurrence of the signature in `bytes`: unescaped, or escaped for JSON, a URL or HTML.
    pub fn mask_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let to_variant_pattern = |character| match character {
            '+' => r"(?:\+| |%2[Bb]|&plus;|&#43;)".into(),
            '/' => r"(?:\\*/|%2[Ff]|&sol;|&#47;)".into(),
            '=' => "(?:=|%3[Dd]|&equals;|&#61;)?".into(),
            literal => String::from(literal),
        };
        let pattern =
            Regex::new(&String::from_iter(self.value.chars().map(to_variant_pattern))).expect("valid regex");
        pattern.replace_all(bytes, NoExpand(MASK)).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signature_matches_test_vector_and_is_masked_in_every_encoding() {
        let key = Key::derive("anna", "shop.test", "correct horse");
        let signature = Signature::new("anna", &key, "2027-01-15T08:30:00Z".parse().unwrap());
        let expected =
            "RF/ajF53e4j3CZJhaUOwTcSn7zjNtkDuvx0PMG5qG0i3HAtXGroITQYgosobghBojgJa+JI0uoPtQwkTMj2cBg==";
        assert_eq!(signature.value, expected);

        let form = signature.sign_form(&Form::default()).unwrap().to_urlencoded(encoding_rs::UTF_8);
        let echoes = format!("{expected} {} {form}", expected.replace('/', r"\/"));
        assert_eq!(
            signature.mask_bytes(echoes.as_bytes()),
            b"<sign> <sign> login=anna&stamp=2027-01-15+08%3A30%3A00&sign=<sign>"
        );
    }
}
