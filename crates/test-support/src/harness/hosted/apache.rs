//! Apache with PHP for one site. Each instance has a separate APCu cache and temporary directory.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::TempDir;

use super::service::{Port, Service, wait_for_start, write_config};
use crate::{Process, wait_until};

/// An Apache server that stops on drop.
pub struct Apache {
    service: Mutex<Option<Service>>,
    port: Port,
    runtime_directory: TempDir,
}

impl Apache {
    pub fn start_server(site: &Path) -> Self {
        let apache = Self {
            service: Mutex::default(),
            port: Port::reserve_loopback(),
            runtime_directory: TempDir::new().unwrap(),
        };
        let substitutions = [
            ("@SITE@", site.display().to_string()),
            ("@MOD_PHP@", find_php_module().display().to_string()),
            ("@ADDRESS@", apache.get_address().to_string()),
        ];
        for name in ["apache.conf", "php.ini"] {
            write_config(name, apache.runtime_directory.path(), &substitutions);
        }
        fs::create_dir(apache.get_temp_directory()).unwrap();
        apache.spawn_service();
        apache
    }

    /// Returns the plain HTTP address.
    pub fn get_address(&self) -> SocketAddr {
        self.port.get_address()
    }

    /// Returns the error log, which includes the engine's standard error.
    pub fn read_error_log(&self) -> String {
        fs::read_to_string(self.runtime_directory.path().join("apache.log")).unwrap()
    }

    /// Returns PHP's temporary directory.
    pub(super) fn get_temp_directory(&self) -> PathBuf {
        self.runtime_directory.path().join("temp")
    }

    /// Lists the entries of PHP's temporary directory.
    pub fn list_temp_files(&self) -> Vec<PathBuf> {
        fs::read_dir(self.get_temp_directory()).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    /// Returns the server process and its workers.
    pub fn find_processes(&self) -> Vec<Process> {
        Process::find_by_path(self.runtime_directory.path())
    }

    /// Sends SIGKILL to the server and its workers, and to their engine processes if `should_kill_engines`
    /// is set. Then restarts the server.
    pub fn kill_and_restart(&self, should_kill_engines: bool) {
        // Dropping a service kills its process group, unless its wrapper shell has been killed first.
        let _retained_service = self.service.lock().unwrap().take().filter(|_| !should_kill_engines);
        wait_until("Apache exits", || {
            let killed_count =
                self.find_processes().into_iter().filter(|process| process.send_signal("KILL")).count();
            killed_count == 0 && !self.port.is_listening()
        });
        // The killed server may still be a zombie, so its PID file would indicate a running instance.
        fs::remove_file(self.runtime_directory.path().join("apache.pid")).ok();
        self.spawn_service();
    }

    fn spawn_service(&self) {
        let mut command = Service::build_web_server_command("/usr/sbin/apache2");
        command.arg("-DFOREGROUND").arg("-f").arg(self.runtime_directory.path().join("apache.conf"));
        *self.service.lock().unwrap() =
            Some(Service::spawn_command(command.env("PHP_INI_SCAN_DIR", ""), &self.get_log_path()));
        wait_for_start(&self.get_log_path(), || self.port.is_listening());
    }

    fn get_log_path(&self) -> PathBuf {
        self.runtime_directory.path().join("apache.log")
    }
}

impl Drop for Apache {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", fs::read_to_string(self.get_log_path()).unwrap_or_default());
        }
    }
}

fn find_php_module() -> PathBuf {
    let modules = fs::read_dir("/usr/lib/apache2/modules").into_iter().flatten().flatten();
    let php_modules = modules.filter(|module| module.file_name().to_string_lossy().starts_with("libphp"));
    php_modules
        .map(|module| module.path())
        .max()
        .expect("Apache has no PHP module: run `cargo xtask prepare`")
}
