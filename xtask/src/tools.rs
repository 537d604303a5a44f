//! Finds or installs the tools that the tests need. Only Debian packages are installed outside the repository.

use std::net::TcpListener;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use melbis_test_support::Mysql;

use crate::cargo::build_cargo_command;
use crate::shell::{self, build_command, stdout_contains};

const PACKAGES: &[&str] = &[
    "apache2-bin",
    "dbus-bin",
    "dbus-daemon",
    "gnome-keyring",
    "libapache2-mod-php",
    "libnss-wrapper",
    "nginx",
    "openssh-client",
    "openssh-server",
    "php-apcu",
    "php-cli",
    "php-mbstring",
    "php-mysql",
    "php-sqlite3",
    "procps",
    "ripgrep",
    "tmux",
];
/// Debian starts these packages' services on public ports. The tests run their own, on loopback.
const SERVICES: &[(&str, &str)] = &[("nginx", "nginx"), ("openssh-server", "ssh")];
const MYSQL_VERSION: &str = "8.4";
const MAGO_VERSION: &str = "1.59.0";
const CARGO_DENY_VERSION: &str = "0.22.3";
const NODE_MAJOR: u32 = 26;
const CLIENTS_DIRECTORY: &str = "fixtures/clients";

/// The executables that may be outside the PATH.
pub struct Tools {
    pub mysqld: PathBuf,
    /// The PHP type checker.
    pub mago: PathBuf,
    /// Checks the dependencies' licences, duplicates and sources.
    pub cargo_deny: PathBuf,
}

impl Tools {
    /// Installs the missing tools, or fails with a list of everything that the user must install first.
    pub fn find_or_install() -> Result<Self> {
        ensure!(
            stdout_contains(&mut build_command("apt-get", "--version"), "apt"),
            "the full tests need Debian or Ubuntu, for these packages: {}",
            PACKAGES.join(" ")
        );
        let mut packages: Vec<_> = PACKAGES.iter().copied().filter(|name| !is_installed(name)).collect();
        if !stdout_contains(&mut build_command("python3", "-m ensurepip --version"), "pip") {
            packages.push("python3-venv");
        }
        let mysqld = find_executable("mysqld", "mysql", &format!("Ver {MYSQL_VERSION}."));
        let mut missing = Vec::new();
        if !packages.is_empty() && !stdout_contains(&mut build_command("id", ""), "uid=0(") {
            missing.push(format!("run: sudo apt-get install --no-install-recommends {}", packages.join(" ")));
        }
        if mysqld.is_none() && !stdout_contains(&mut build_command("micromamba", "--version"), ".") {
            missing.push(format!(
                "put the mysqld of MySQL {MYSQL_VERSION} on the PATH, or micromamba to fetch it"
            ));
        }
        if read_node_major().is_none_or(|major| major < NODE_MAJOR) {
            missing.push(format!("put Node.js {NODE_MAJOR} or later on the PATH, with npm"));
        }
        ensure!(
            missing.is_empty(),
            "the tests need executables that are missing. First\n- {}",
            missing.join("\n- ")
        );

        install_packages(&packages)?;
        install_clients()?;
        Ok(Self {
            mysqld: mysqld.map_or_else(install_mysql, Ok)?,
            mago: find_or_install_crate("mago", MAGO_VERSION)?,
            cargo_deny: find_or_install_crate("cargo-deny", CARGO_DENY_VERSION)?,
        })
    }

    /// Starts a MySQL server for the tests to share, on a free port.
    pub fn start_mysql(&self) -> Result<Mysql> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        Mysql::start_server(&self.mysqld, &get_tool_directory("mysql-data"), address)
    }
}

/// Returns the directory of the tool or service `name`.
pub fn get_tool_directory(name: &str) -> PathBuf {
    shell::get_workspace_root().join("target/test-tools").join(name)
}

fn find_executable(executable: &str, tool: &str, version: &str) -> Option<PathBuf> {
    let candidates = [PathBuf::from(executable), get_tool_directory(tool).join("bin").join(executable)];
    candidates.into_iter().find(|path| stdout_contains(&mut build_command(path, "--version"), version))
}

fn read_node_major() -> Option<u32> {
    let version = String::from_utf8(build_command("node", "--version").output().ok()?.stdout).ok()?;
    version.strip_prefix('v')?.split('.').next()?.parse().ok()
}

fn is_installed(package: &str) -> bool {
    stdout_contains(build_command("dpkg-query", "--show --showformat=${Status}").arg(package), "ok installed")
}

/// Installs each of the Debian `packages` that is missing.
pub fn install_packages(packages: &[&str]) -> Result<()> {
    let packages: Vec<_> = packages.iter().copied().filter(|name| !is_installed(name)).collect();
    if packages.is_empty() {
        return Ok(());
    }
    shell::run_command(&mut build_command("apt-get", "update -qq"))?;
    let mut install = build_command("apt-get", "install -qq --yes --no-install-recommends");
    shell::run_command(install.args(&packages).env("DEBIAN_FRONTEND", "noninteractive"))?;
    for (package, service) in SERVICES {
        if packages.contains(package) && Path::new("/run/systemd/system").exists() {
            shell::run_command(build_command("systemctl", "disable --now").arg(service))?;
        }
    }
    Ok(())
}

/// Debian has only MariaDB, and stores run MySQL.
fn install_mysql() -> Result<PathBuf> {
    Ok(install_from_conda_forge("mysql", &format!("mysql-server={MYSQL_VERSION}"))?.join("bin/mysqld"))
}

/// Returns the directory of the tool `name`, first installing `packages` into it if it does not exist.
pub fn install_from_conda_forge(name: &str, packages: &str) -> Result<PathBuf> {
    let directory = get_tool_directory(name);
    if !directory.join("conda-meta/history").exists() {
        let arguments = format!("create --quiet --yes --channel conda-forge {packages} --prefix");
        shell::run_command(build_command("micromamba", &arguments).arg(&directory))?;
    }
    Ok(directory)
}

/// Uses a debug build, which compiles much faster and still runs in seconds.
fn find_or_install_crate(name: &str, version: &str) -> Result<PathBuf> {
    if let Some(executable) = find_executable(name, name, version) {
        return Ok(executable);
    }
    let arguments = format!(
        "install {name} --quiet --locked --debug --config profile.dev.debug=false --version {version}"
    );
    shell::run_command(build_cargo_command(&arguments).arg("--root").arg(get_tool_directory(name)))?;
    Ok(get_tool_directory(name).join("bin").join(name))
}

/// Installs the official MCP clients. npm and pip do nothing if the pinned versions are installed.
fn install_clients() -> Result<()> {
    shell::run_command(
        build_command("npm", "install --no-audit --no-fund --ignore-scripts").current_dir(CLIENTS_DIRECTORY),
    )?;
    let python = shell::get_workspace_root().join(CLIENTS_DIRECTORY).join(".venv/bin/python");
    if !python.exists() {
        shell::run_command(build_command("python3", "-m venv .venv").current_dir(CLIENTS_DIRECTORY))?;
    }
    let mut pip =
        build_command(python, "-m pip install --quiet --disable-pip-version-check -r requirements.txt");
    shell::run_command(pip.current_dir(CLIENTS_DIRECTORY))
}
