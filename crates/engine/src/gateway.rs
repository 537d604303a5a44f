//! The engine on a hosted store: the directory `mcp-engine/`, and the process that its `index.php` starts.

mod environment;
mod process;
mod sockets;

pub use process::run_gateway;

/// The name of the engine's directory in the site root.
pub const DIRECTORY: &str = "mcp-engine";
/// The path of the engine's executable, relative to [`DIRECTORY`].
pub const EXECUTABLE_PATH: &str = "private/melbis-engine";
/// The executable's output for `--version`.
pub const VERSION_LINE: &str = concat!("melbis-engine ", env!("CARGO_PKG_VERSION"), "\n");

/// Returns the relative path and content of every file in [`DIRECTORY`] except the executable.
pub fn list_files() -> impl Iterator<Item = (String, &'static [u8])> {
    let gateway_files: [(&str, &[u8]); 3] = [
        (".htaccess", include_bytes!("../php/gateway/entry.htaccess")),
        ("index.php", include_bytes!("../php/gateway/index.php")),
        ("private/.htaccess", include_bytes!("../php/gateway/private.htaccess")),
    ];
    let tasks = crate::php::list_php_files().map(|(path, content)| (format!("private/{path}"), content));
    gateway_files.into_iter().map(|(path, content)| (path.to_owned(), content)).chain(tasks)
}
