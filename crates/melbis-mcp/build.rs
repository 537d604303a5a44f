//! Linker arguments for Linux. `melbis-engine` is linked statically, so that it runs in any PHP image.
//!
//! `-C target-feature=+crt-static` would apply to every executable and recompile every dependency. Instead,
//! linker scripts redirect the library names that rustc passes to the static archives.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const GLIBC_ARCHIVES: [&str; 6] = ["libc.a", "libm.a", "libdl.a", "libpthread.a", "librt.a", "libutil.a"];

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let target = env::var("TARGET").expect("cargo sets TARGET");
    if !target.ends_with("linux-gnu") {
        return Ok(());
    }
    // Relocations cost an executable of this size 2 MiB of memory per process. The engine, which is
    // exposed to the network, stays position-independent.
    println!("cargo::rustc-link-arg-bin=melbis-mcp=-no-pie");
    // Without the archives the engine is linked dynamically, and `melbis-mcp install` reports what is missing.
    let Some(archives) = GLIBC_ARCHIVES.iter().map(|name| find_archive(name)).collect::<Option<Vec<_>>>()
    else {
        return Ok(());
    };
    let output_directory = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for (name, archive) in GLIBC_ARCHIVES.iter().zip(archives) {
        fs::write(output_directory.join(name), format!("GROUP(\"{}\" -lgcc -lgcc_eh)", archive.display()))?;
    }
    fs::write(output_directory.join("libgcc_s.a"), "GROUP(-lgcc -lgcc_eh)")?;
    println!("cargo::rustc-link-arg-bin=melbis-engine=-L{}", output_directory.display());
    println!("cargo::rustc-link-arg-bin=melbis-engine=-static-pie");
    Ok(())
}

fn find_archive(archive: &str) -> Option<PathBuf> {
    let linker = env::var_os("RUSTC_LINKER").unwrap_or("cc".into());
    let stdout = Command::new(linker).arg(format!("-print-file-name={archive}")).output().ok()?.stdout;
    let path = Path::new(str::from_utf8(&stdout).ok()?.trim());
    path.is_absolute().then(|| path.to_owned())
}
