//! SSH addresses of the form `[USER@]HOST[:PORT]`.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

const DEFAULT_PORT: u16 = 22;

/// An account on an SSH server. `user` defaults to `root`, as in a default store installation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub user: String,
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Returns the host pattern that identifies the server in a `known_hosts` file.
    pub(crate) fn to_known_hosts_name(&self) -> String {
        match self.port {
            DEFAULT_PORT => self.host.clone(),
            port => format!("[{}]:{port}", self.host),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the address must be [USER@]HOST[:PORT], such as shop.example or root@192.0.2.7:2222")]
pub struct ParseAddressError;

impl FromStr for Address {
    type Err = ParseAddressError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let text = text.strip_prefix("ssh://").unwrap_or(text);
        let (user, authority) = text.rsplit_once('@').unwrap_or(("root", text));
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') && authority.parse::<Ipv6Addr>().is_err() => {
                (host, port.parse().ok().filter(|port| *port != 0))
            }
            _ => (authority, Some(DEFAULT_PORT)),
        };
        let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
        let is_valid_name = |name: &str| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|character| character.is_ascii_alphanumeric() || "-._".contains(character))
        };
        match port {
            Some(port)
                if is_valid_name(user) && (is_valid_name(host) || host.parse::<Ipv6Addr>().is_ok()) =>
            {
                Ok(Self { user: user.into(), host: host.to_lowercase(), port })
            }
            _ => Err(ParseAddressError),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.port, self.host.contains(':')) {
            (DEFAULT_PORT, _) => write!(f, "{}@{}", self.user, self.host),
            (port, true) => write!(f, "{}@[{}]:{port}", self.user, self.host),
            (port, false) => write!(f, "{}@{}:{port}", self.user, self.host),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_address_formats_are_parsed() {
        for (input, expected) in [
            (" Shop.Test ", "root@shop.test"),
            ("ssh://deploy@shop.test:2222", "deploy@shop.test:2222"),
            ("127.0.0.1:22", "root@127.0.0.1"),
            ("::1", "root@::1"),
            ("[::1]", "root@::1"),
            ("me@[::1]:2222", "me@[::1]:2222"),
        ] {
            assert_eq!(input.parse::<Address>().unwrap().to_string(), expected);
        }
        for input in [
            "",
            "@shop.test",
            "shop.test:",
            "shop.test:70000",
            "https://shop.test",
            "a b",
            "root:pw@shop.test",
        ] {
            assert!(input.parse::<Address>().is_err(), "{input}");
        }
    }
}
