//! A store's address.

use melbis_wire::{Code, Refusal};
use url::{Host, Position, Url};

/// The base URL of a store's site. It ends in `/`, so paths are appended to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address(Url);

impl Address {
    /// Parses user input. The default scheme is `https`, or `http` for a loopback host.
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let build_invalid_address_error = |cause: &dyn std::fmt::Display| {
            Refusal::new(
                Code::BadArgument,
                format!("the store's address is invalid: {cause}. Write it as shop.example."),
            )
        };
        let text = text.trim();
        let lacks_scheme = !text.contains("://");
        let parse_url = |text: &str| Url::parse(text).map_err(|error| build_invalid_address_error(&error));
        let mut url = if lacks_scheme { parse_url(&format!("https://{text}"))? } else { parse_url(text)? };
        if lacks_scheme && is_loopback(&url) {
            url = parse_url(&format!("http://{text}"))?;
        }
        if !matches!(url.scheme(), "http" | "https") {
            return Err(build_invalid_address_error(&format_args!(
                "the scheme {} is neither http nor https",
                url.scheme()
            )));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(build_invalid_address_error(&"it contains credentials"));
        }
        url.set_query(None);
        url.set_fragment(None);
        url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
        Ok(Self(url))
    }

    /// The full URL.
    pub fn as_url(&self) -> &Url {
        &self.0
    }

    /// The hostname, without a port.
    pub fn get_hostname(&self) -> &str {
        &self.0[Position::BeforeHost..Position::AfterHost]
    }

    /// The hostname, and the port unless it is the default. It is part of the password key's salt.
    pub fn get_authority(&self) -> &str {
        &self.0[Position::BeforeHost..Position::AfterPort]
    }

    /// Whether the host is a loopback address or `localhost`.
    pub fn is_loopback(&self) -> bool {
        is_loopback(&self.0)
    }

    /// Appends `path` to the base URL. No value of `path` can change the host.
    pub fn join_path(&self, path: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!("{}{}", self.0.path(), path.trim_start_matches('/')));
        url
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.rsplit('.').next() == Some("localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_normalizes_scheme_host_and_path() {
        for (input, expected_url, expected_authority) in [
            (" Tea.Example ", "https://tea.example", "tea.example"),
            ("tea.example:8443/shop/?a=1", "https://tea.example:8443/shop", "tea.example:8443"),
            ("http://tea.example:80/", "http://tea.example", "tea.example"),
            ("localhost:8080", "http://localhost:8080", "localhost:8080"),
            ("[::1]:8080", "http://[::1]:8080", "[::1]:8080"),
        ] {
            let address = Address::parse(input).unwrap();
            assert_eq!(
                (address.to_string().as_str(), address.get_authority()),
                (expected_url, expected_authority)
            );
        }
    }

    #[test]
    fn invalid_address_is_rejected_without_echoing_credentials() {
        for input in ["", "ftp://tea.example", "https://admin:tulip-42@tea.example"] {
            assert!(!Address::parse(input).unwrap_err().message.contains("tulip"));
        }
    }

    #[test]
    fn join_path_preserves_the_host() {
        let address = Address::parse("tea.example/shop").unwrap();
        assert_eq!(address.join_path("/mcp-engine/").as_str(), "https://tea.example/shop/mcp-engine/");
        assert_eq!(address.join_path("https://other.example/").host_str(), Some("tea.example"));
    }
}
