//! One visitor's cookie jar. The caller passes it from call to call.

use cookie::Cookie;
use cookie::time::OffsetDateTime;
use indexmap::IndexMap;
use melbis_wire::{Code, Refusal};
use serde::Serialize;

use crate::{Object, format_scalar};

/// Cookie values by name, without domain, path or flags.
#[derive(Clone, Default, Serialize)]
pub struct Cookies(IndexMap<String, String>);

impl Cookies {
    /// Parses a tool's `cookies` argument.
    pub fn from_json(object: &Object) -> Result<Self, Refusal> {
        let parse_cookie = |(name, value): (&String, _)| match format_scalar(value) {
            Some(value) if is_valid_cookie(name, &value) => Ok((name.clone(), value)),
            _ => Err(Refusal::new(
                Code::BadArgument,
                format!(
                    "the cookie [{name}] cannot be sent: the name must not contain a space, `=`, `;` or \
                     `,`, and the value must be one line without `;`. Pass the cookies of a tool result \
                     unchanged."
                ),
            )),
        };
        object.iter().map(parse_cookie).collect::<Result<_, _>>().map(Self)
    }

    /// Returns the value of the `Cookie` header, or `None` if there are no cookies.
    pub(crate) fn to_header_value(&self) -> Option<String> {
        let pairs: Vec<_> = self.0.iter().map(|(name, value)| format!("{name}={value}")).collect();
        (!pairs.is_empty()).then(|| pairs.join("; "))
    }

    /// Applies one `Set-Cookie` header.
    pub(crate) fn apply_set_cookie(&mut self, header: &str) {
        let Ok(cookie) = Cookie::parse(header) else { return };
        let (name, value) = cookie.name_value();
        if !is_valid_cookie(name, value) {
            return;
        }
        if has_expired(&cookie) {
            self.0.shift_remove(name);
        } else {
            self.0.insert(name.into(), value.into());
        }
    }
}

fn is_valid_cookie(name: &str, value: &str) -> bool {
    !name.is_empty()
        && !name.contains(|character: char| character.is_control() || "=;, ".contains(character))
        && !value.contains(|character: char| character.is_control() || character == ';')
}

/// `Max-Age` takes precedence over `Expires`.
fn has_expired(cookie: &Cookie) -> bool {
    match cookie.max_age() {
        Some(max_age) => !max_age.is_positive(),
        None => cookie.expires_datetime().is_some_and(|expiry| expiry <= OffsetDateTime::now_utc()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expired_cookie_is_removed() {
        for (attributes, is_retained) in [
            ("path=/; secure", true),
            ("Max-Age=0", false),
            ("Max-Age=-1", false),
            ("expires=Mon, 01 Jan 1970 00:00:01 GMT", false),
            ("expires=Thursday, 01-Jan-70 00:00:01 GMT", false),
            ("expires=Thu, 01 Jan 1970 00:00:01 GMT", false),
            ("Expires=Thu, 01-Jan-1970 00:00:01 GMT", false),
            ("expires=Fri, 01 Jan 2100 00:00:00 GMT", true),
            ("expires=Thu, 01 Jan 1970 00:00:01 GMT; Max-Age=60", true),
        ] {
            let mut cookies = Cookies::default();
            cookies.apply_set_cookie("cart=1");
            cookies.apply_set_cookie(&format!("cart=a=b; {attributes}"));
            assert_eq!(cookies.to_header_value(), is_retained.then(|| "cart=a=b".into()), "{attributes}");
        }
    }
}
