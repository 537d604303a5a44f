//! nginx with TLS, as a reverse proxy for a site's Apache instances.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use melbis_engine::{PhpServer, StorePhp};
use melbis_wire::Refusal;
use tempfile::TempDir;

use super::Apache;
use super::service::{Port, Service, wait_for_start, write_config};

/// The web servers of one site. They stop on drop.
pub struct WebStack {
    _nginx: Service,
    /// nginx balances requests across them round-robin.
    pub apaches: Vec<Apache>,
    port: Port,
    runtime_directory: TempDir,
}

impl WebStack {
    pub(super) fn start_servers(site: &Path, apache_count: usize) -> Self {
        let apaches = Vec::from_iter((0..apache_count).map(|_| Apache::start_server(site)));
        let (runtime_directory, port) = (TempDir::new().unwrap(), Port::reserve_loopback());
        let get_path = |name| runtime_directory.path().join(name);
        let servers = apaches.iter().map(|apache| format!("server {} max_fails=0;", apache.get_address()));
        let substitutions = [("@ADDRESS@", port.get_address().to_string()), ("@APACHES@", servers.collect())];
        write_config("nginx.conf", runtime_directory.path(), &substitutions);
        let identity = rcgen::generate_simple_self_signed(["localhost".into(), "127.0.0.1".into()]).unwrap();
        fs::write(get_path("certificate.pem"), identity.cert.pem()).unwrap();
        fs::write(get_path("key.pem"), identity.signing_key.serialize_pem()).unwrap();

        let mut command = Service::build_web_server_command("/usr/sbin/nginx");
        let nginx = Service::spawn_command(
            command.args(["-e", "stderr", "-c"]).arg(get_path("nginx.conf")),
            &get_path("nginx.log"),
        );
        wait_for_start(&get_path("nginx.log"), || port.is_listening());
        Self { _nginx: nginx, apaches, port, runtime_directory }
    }

    /// Returns the site's public URL.
    pub fn get_url(&self) -> String {
        format!("https://{}", self.port.get_address())
    }

    /// Returns the plain HTTP address of the first Apache instance.
    pub fn get_apache_address(&self) -> SocketAddr {
        self.apaches[0].get_address()
    }

    /// Returns the path of the certificate that a client must trust through `SSL_CERT_FILE`.
    pub fn get_certificate_path(&self) -> PathBuf {
        self.runtime_directory.path().join("certificate.pem")
    }
}

/// Connects to the first Apache instance as the engine does.
impl StorePhp for WebStack {
    fn get_server(&self) -> Result<PhpServer, Refusal> {
        let (headers, temp) = (vec![("Host", "127.0.0.1".into())], self.apaches[0].get_temp_directory());
        Ok(PhpServer { address: self.get_apache_address(), root: "/".into(), headers, temp_directory: temp })
    }
}
