//! The files of `mcp-engine/`, for both local and remote installation.

use std::borrow::Cow;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use elf::abi::{EI_NIDENT, PT_INTERP};
use elf::endian::LittleEndian;
use elf::file::{Class, FileHeader, parse_ident};
use elf::segment::SegmentTable;
use melbis_engine::gateway::{self, EXECUTABLE_PATH, VERSION_LINE};

/// The permission bits of every directory.
#[cfg(unix)]
pub const DIRECTORY_MODE: u32 = 0o755;

/// One file of `mcp-engine/`.
pub struct BundleFile {
    /// The path relative to `mcp-engine/`, with `/` as the separator.
    pub path: String,
    pub content: Cow<'static, [u8]>,
    pub mode: u32,
}

/// Returns the gateway's files and the Linux engine from the directory of the current executable.
pub fn load_bundle() -> Result<Vec<BundleFile>> {
    let current_executable = std::env::current_exe().and_then(fs::canonicalize)?;
    let engine = read_engine(&current_executable.with_file_name("melbis-engine"))?;
    let files = gateway::list_files().map(|(path, content)| BundleFile {
        path,
        content: content.into(),
        mode: 0o644,
    });
    Ok(files
        .chain([BundleFile { path: EXECUTABLE_PATH.into(), content: engine.into(), mode: 0o755 }])
        .collect())
}

fn read_engine(path: &Path) -> Result<Vec<u8>> {
    let (display_path, version) = (path.display(), VERSION_LINE.trim());
    let hint = "Copy melbis-engine there from this version's archive, or build it on Linux with `cargo \
                  build --release`";
    let engine =
        fs::read(path).with_context(|| format!("the Linux engine is not at {display_path}. {hint}"))?;
    let is_static = is_statically_linked(&engine)
        .with_context(|| format!("{display_path} is not a Linux executable. {hint}"))?;
    ensure!(
        is_static,
        "{display_path} needs this computer's C library. Install the static one (glibc-static or libc6-dev), run \
         `cargo clean --release -p melbis-mcp`, and build again"
    );
    let has_expected_version = memchr::memmem::find(&engine, VERSION_LINE.as_bytes()).is_some();
    ensure!(has_expected_version, "{display_path} is not {version}. {hint}");
    Ok(engine)
}

/// Whether a 64-bit little-endian ELF executable has no `PT_INTERP` header. `None` for any other file.
fn is_statically_linked(executable: &[u8]) -> Option<bool> {
    // `ElfBytes` also parses the section headers, and so would not recognize a truncated engine as ELF.
    let (ident, tail) = executable.split_at_checked(EI_NIDENT)?;
    let header = FileHeader::<LittleEndian>::parse_tail(parse_ident(ident).ok()?, tail).ok()?;
    let table = executable.get(usize::try_from(header.e_phoff).ok()?..)?;
    let mut segments =
        SegmentTable::new(header.endianness, header.class, table).iter().take(header.e_phnum.into());
    (header.class == Class::ELF64).then(|| segments.all(|segment| segment.p_type != PT_INTERP))
}
