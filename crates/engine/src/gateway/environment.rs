//! Request metadata from the gateway: a subset of PHP's `$_SERVER`, passed as environment variables.

use std::net::{IpAddr, SocketAddr};

use melbis_wire::{Code, Refusal};

use super::{DIRECTORY, sockets};
use crate::php::{PhpServer, StorePhp};

/// The environment variables of one request.
pub(super) struct RequestEnvironment(std::collections::HashMap<String, String>);

impl RequestEnvironment {
    pub fn from_process() -> Self {
        let to_string = |value: std::ffi::OsString| value.to_string_lossy().into_owned();
        Self(std::env::vars_os().map(|(name, value)| (to_string(name), to_string(value))).collect())
    }

    /// Returns the variable `name`, or an empty string if it is unset.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// `X-Real-IP` can be spoofed, so it is trusted only from a loopback or private address.
    pub fn get_caller_address(&self) -> Option<IpAddr> {
        let peer = self.get("REMOTE_ADDR").parse::<IpAddr>().ok()?.to_canonical();
        let is_proxy = match peer {
            IpAddr::V4(peer) => peer.is_loopback() || peer.is_private(),
            IpAddr::V6(peer) => peer.is_loopback() || peer.is_unique_local(),
        };
        let forwarded = self.get("HTTP_X_REAL_IP").parse::<IpAddr>().ok().filter(|_| is_proxy);
        Some(forwarded.unwrap_or(peer).to_canonical())
    }

    /// Returns the address on which the web server accepts unencrypted HTTP.
    fn get_server_address(&self) -> Option<SocketAddr> {
        let reported = self.parse_socket_address("SERVER_ADDR", "SERVER_PORT")?;
        if self.get("REQUEST_SCHEME") == "https" {
            return Some(SocketAddr::new(reported.ip(), 80));
        }
        // Apache reports the port from the Host header, which may be a proxy's or Docker's port.
        let is_host_header_port = self.get("HTTP_HOST").ends_with(&format!(":{}", reported.port()));
        let peer = self.parse_socket_address("REMOTE_ADDR", "REMOTE_PORT").filter(|_| is_host_header_port);
        Some(peer.and_then(sockets::find_local_address).unwrap_or(reported))
    }

    fn parse_socket_address(&self, address_variable: &str, port_variable: &str) -> Option<SocketAddr> {
        let address = self.get(address_variable).parse::<IpAddr>().ok()?.to_canonical();
        Some(SocketAddr::new(address, self.get(port_variable).parse().ok()?))
    }
}

impl StorePhp for RequestEnvironment {
    fn get_server(&self) -> Result<PhpServer, Refusal> {
        let address = self.get_server_address().ok_or_else(|| {
            Refusal::new(
                Code::PhpError,
                "the web server does not pass SERVER_ADDR and SERVER_PORT to PHP, so the engine cannot \
                 connect to the store's PHP. The owner must configure it to pass them.",
            )
        })?;
        let path = self.get("REQUEST_URI").split('?').next().unwrap_or_default();
        let site_path = path.rsplit_once(&format!("/{DIRECTORY}/")).map_or("", |(site_path, _)| site_path);
        let forwarded_headers = [
            ("Host", "HTTP_HOST"),
            ("User-Agent", "HTTP_USER_AGENT"),
            ("X-Forwarded-Proto", "HTTP_X_FORWARDED_PROTO"),
        ];
        let headers = forwarded_headers.into_iter().map(|(header, name)| (header, self.get(name).to_owned()));
        let real_ip_header = self.get_caller_address().map(|ip| ("X-Real-IP", ip.to_string()));
        let headers = headers.filter(|(_, value)| !value.is_empty()).chain(real_ip_header).collect();
        Ok(PhpServer {
            address,
            root: format!("{site_path}/"),
            headers,
            temp_directory: std::env::temp_dir(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_environment(pairs: &[(&str, &str)]) -> RequestEnvironment {
        RequestEnvironment(pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect())
    }

    #[test]
    fn real_ip_header_is_trusted_only_from_private_addresses() {
        for (peer, real_ip, expected) in [
            ("172.18.0.4", "203.0.113.9", "203.0.113.9"),
            ("::ffff:127.0.0.1", "203.0.113.9", "203.0.113.9"),
            ("198.51.100.7", "203.0.113.9", "198.51.100.7"),
            ("172.18.0.4", "", "172.18.0.4"),
        ] {
            let actual =
                build_environment(&[("REMOTE_ADDR", peer), ("HTTP_X_REAL_IP", real_ip)]).get_caller_address();
            assert_eq!(actual, expected.parse().ok());
        }
    }

    #[test]
    fn server_url_includes_site_subdirectory() {
        let request =
            [("SERVER_ADDR", "172.18.0.3"), ("SERVER_PORT", "80"), ("REQUEST_URI", "/shop/mcp-engine/?a")];
        assert_eq!(build_environment(&request).get_server().unwrap().to_url(), "http://172.18.0.3:80/shop/");
    }
}
