//! `install --root`: installs into a site directory on this machine.
//!
//! The new directory is built and tested in a private staging directory, then renamed. A failed upgrade
//! therefore keeps the old engine, and root never writes through a symlink that the web user created.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use melbis_engine::gateway::{DIRECTORY, EXECUTABLE_PATH, VERSION_LINE};
use tempfile::TempDir;

use super::bundle::{BundleFile, DIRECTORY_MODE, load_bundle};

/// Installs or upgrades the engine in `site`. Returns whether it was already installed.
pub fn install_engine(site: &Path) -> Result<bool> {
    let is_upgrade = is_installed(site)?;
    let files = load_bundle()?;
    let staging_directory = create_staging_directory(site)?;
    let (new, old, live) =
        (staging_directory.path().join("new"), staging_directory.path().join("old"), site.join(DIRECTORY));
    write_bundle(&new, &files, &fs::metadata(site)?).with_context(|| format_write_error(site))?;
    check_engine_runs(&new.join(EXECUTABLE_PATH))?;
    if is_upgrade {
        fs::rename(&live, &old).with_context(|| format_write_error(site))?;
    }
    fs::rename(&new, &live)
        .inspect_err(|_| drop(fs::rename(&old, &live)))
        .with_context(|| format_write_error(site))?;
    Ok(is_upgrade)
}

/// Removes the engine's directory from `site`. Returns whether it existed.
pub fn uninstall_engine(site: &Path) -> Result<bool> {
    let was_installed = is_installed(site)?;
    if was_installed {
        let staging_directory = create_staging_directory(site)?;
        fs::rename(site.join(DIRECTORY), staging_directory.path().join("old"))
            .with_context(|| format_write_error(site))?;
        staging_directory.close().with_context(|| format_write_error(site))?;
    }
    Ok(was_installed)
}

fn is_installed(site: &Path) -> Result<bool> {
    ensure!(
        site.join("config.json").is_file() && site.join("units").is_dir(),
        "{} is not the root of a Melbis site: it lacks config.json or units/. The default root is \
         /var/melbis/www",
        site.display()
    );
    let live = site.join(DIRECTORY);
    match live.symlink_metadata() {
        Err(_) => Ok(false),
        Ok(metadata) if metadata.is_dir() && live.join("private/runner").is_dir() => Ok(true),
        Ok(metadata) if metadata.is_dir() && fs::read_dir(&live)?.next().is_none() => Ok(true),
        Ok(_) => bail!(
            "{} was not created by melbis-mcp, so it is not modified. Move it elsewhere",
            live.display()
        ),
    }
}

fn create_staging_directory(site: &Path) -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    let staging_directory =
        builder.prefix(".mcp-engine-").permissions(Permissions::from_mode(0o700)).tempdir_in(site);
    staging_directory.with_context(|| format_write_error(site))
}

fn format_write_error(site: &Path) -> String {
    format!(
        "cannot write to {}. Run this as root or as the site's owner, with free disk space",
        site.display()
    )
}

fn write_bundle(directory: &Path, files: &[BundleFile], site_metadata: &fs::Metadata) -> io::Result<()> {
    let set_mode_and_owner = |path: &Path, mode| {
        fs::set_permissions(path, Permissions::from_mode(mode))?;
        match chown(path, Some(site_metadata.uid()), Some(site_metadata.gid())) {
            // Only root can change a file's owner, and the web user needs only read access.
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Ok(()),
            result => result,
        }
    };
    for BundleFile { path, content, mode } in files {
        let path = directory.join(path);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = fs::File::create_new(&path)?;
        file.write_all(content)?;
        file.sync_all()?;
        set_mode_and_owner(&path, *mode)?;
        let mut parents = path.ancestors().skip(1).take_while(|parent| parent.starts_with(directory));
        parents.try_for_each(|parent| set_mode_and_owner(parent, DIRECTORY_MODE))?;
    }
    Ok(())
}

fn check_engine_runs(executable: &Path) -> Result<()> {
    let hint = "the engine does not run here. It needs Linux on the processor that it was built for, and a \
                  site on a file system without `noexec`";
    let output = Command::new(executable).arg("--version").output().context(hint)?;
    ensure!(output.stdout == VERSION_LINE.as_bytes(), "{hint} ({})", output.status);
    Ok(())
}
