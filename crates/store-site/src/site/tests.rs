use std::fs;

use super::*;

fn parse_path(text: &str) -> StorePath {
    StorePath::parse(text).unwrap()
}

fn create_site() -> (tempfile::TempDir, SiteWriter) {
    let directory = tempfile::tempdir().unwrap();
    for relative_path in ["units", "core/log", "mcp-engine"] {
        fs::create_dir_all(directory.path().join(relative_path)).unwrap();
    }
    for relative_path in ["config.json", "units/a.php", "units/b.php", "core/x.php", "core/log/x.log"] {
        fs::write(directory.path().join(relative_path), relative_path).unwrap();
    }
    let site = SiteWriter::new(Site::open(directory.path()).unwrap());
    (directory, site)
}

#[test]
fn rename_and_create_do_not_overwrite() {
    let (_directory, site) = create_site();
    let (a, b) = (parse_path("units/a.php"), parse_path("units/b.php"));
    assert_eq!(site.rename_entry(&a, &b).unwrap_err().code, Code::AlreadyExists);
    assert_eq!(site.create_file(&b, &b""[..], None).unwrap_err().code, Code::AlreadyExists);
    assert_eq!(site.read_file(&b).unwrap(), b"units/b.php");
    assert_eq!(fs::read_dir(site.root().join("units")).unwrap().count(), 2);
}

#[test]
fn interrupted_write_preserves_file_and_removes_temp_file() {
    struct FailingReader;
    impl Read for FailingReader {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(ErrorKind::UnexpectedEof.into())
        }
    }
    let (_directory, site) = create_site();
    site.replace_file(&parse_path("units/a.php"), b"half".chain(FailingReader)).unwrap_err();
    assert_eq!(site.read_file(&parse_path("units/a.php")).unwrap(), b"units/a.php");
    assert_eq!(fs::read_dir(site.root().join("units")).unwrap().count(), 2);
}

#[test]
fn stale_temp_file_is_unlisted_and_does_not_block_directory_removal() {
    let (_directory, site) = create_site();
    let subdirectory = parse_path("units/made");
    site.create_directory(&subdirectory, None).unwrap();
    fs::write(site.root().join("units/made/.ht-mcp-00.log"), "").unwrap();
    assert!(site.list_directory(Some(&subdirectory)).unwrap().is_empty());
    site.remove_directory(&subdirectory).unwrap();
}

#[test]
fn only_logs_are_readable_in_restricted_directories() {
    let (_directory, site) = create_site();
    for denied in ["core/x.php", "CORE/x.php", "core./log/x.log", "Mcp-Engine/x", "MCP-EN~1/x"] {
        assert_eq!(site.read_file(&parse_path(denied)).unwrap_err().code, Code::AccessDenied, "{denied}");
    }
    let log = parse_path("core/log/x.log");
    assert_eq!(site.read_file(&log).unwrap(), b"core/log/x.log");
    assert_eq!(site.remove_file(&log).unwrap_err().code, Code::AccessDenied);
}

#[cfg(unix)]
#[test]
fn replace_preserves_mode() {
    use std::os::unix::fs::PermissionsExt;
    let (_directory, site) = create_site();
    let file = parse_path("units/a.php");
    fs::set_permissions(site.root().join(file.as_str()), fs::Permissions::from_mode(0o751)).unwrap();
    // Only root can change the owner; other users run the test with their own.
    std::os::unix::fs::chown(site.root().join(file.as_str()), Some(33), Some(34)).ok();
    let before = site.get_entry(&file).unwrap().unwrap().mode;
    site.replace_file(&file, &b"new"[..]).unwrap();
    assert_eq!(site.get_entry(&file).unwrap().unwrap().mode, before);
    assert_eq!(site.read_file(&file).unwrap(), b"new");
}
