//! The `melbis-engine` process: reads one request from stdin and writes its reply to stdout.

use std::io::{self, BufWriter, Write};
use std::net::Ipv4Addr;
use std::process::ExitCode;

use melbis_store_db::{Db, MysqlSettings};
use melbis_store_site::{Config, Site};
use melbis_wire::health::VersionInfo;
use melbis_wire::{Refusal, SignedHeaders};

use super::environment::RequestEnvironment;
use super::{DIRECTORY, VERSION_LINE};
use crate::logging::init_logging;
use crate::php::StorePhp;
use crate::request::{Hosting, Request, handle_request};

/// Serves the request that the environment describes, on the site in the working directory.
pub fn run_gateway() -> ExitCode {
    let environment = RequestEnvironment::from_process();
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout());
    let result = match environment.get("REQUEST_METHOD") {
        "" => out.write_all(VERSION_LINE.as_bytes()),
        "POST" => serve_request(&environment, &mut out),
        _ => serde_json::to_writer(&mut out, &VersionInfo::new_current()).map_err(io::Error::from),
    };
    // Writing fails only if the caller has disconnected, so the error cannot be reported.
    if result.and_then(|()| out.flush()).is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn serve_request(environment: &RequestEnvironment, out: &mut (dyn Write + Send)) -> io::Result<()> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    use_built_in_name_services();
    init_logging(0);
    let request = Request {
        signed_headers: SignedHeaders {
            envelope: environment.get("HTTP_MELBIS_ENVELOPE").to_owned(),
            signature: environment.get("HTTP_MELBIS_SIGNATURE").to_owned(),
        },
        host_header: environment.get("HTTP_HOST"),
        address: environment.get_caller_address().unwrap_or(Ipv4Addr::UNSPECIFIED.into()),
        body: &mut io::stdin().lock(),
    };
    handle_request(request, environment, out)
}

impl Hosting for RequestEnvironment {
    fn open_site(&self) -> Result<Site, Refusal> {
        let root = std::env::current_dir().map_err(Refusal::from_internal_error)?;
        Ok(Site::open(&root)?.with_private_directory(root.join(DIRECTORY).join("private")))
    }

    fn connect_database(&self, config: &Config) -> Result<Db, Refusal> {
        let settings = &config.database;
        Db::connect_mysql(&MysqlSettings {
            host: settings.host.clone(),
            database: settings.name.clone(),
            user: settings.user.clone(),
            password: settings.password.clone(),
            prefix: settings.prefix.clone(),
            command: settings.command.clone().unwrap_or_default(),
            time_zone: Some(config.time_zone.clone()),
        })
    }

    fn get_php(&self) -> &dyn StorePhp {
        self
    }

    fn is_remote(&self) -> bool {
        true
    }
}

/// For any other service in `nsswitch.conf`, the statically linked glibc would load a system module,
/// which was built for a different C library and can crash the process.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "this setting is available only through a C function")]
fn use_built_in_name_services() {
    use std::ffi::{c_char, c_int};
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    // SAFETY: both are static C strings, and no other thread runs yet.
    unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
}
