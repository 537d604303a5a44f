//! The handlers that read source files and logs.

use std::io::{Read, Seek, SeekFrom};

use melbis_source::file::{self, Settings};
use melbis_source::history;
use melbis_store_site::text::{self, PAGE_BYTES};
use melbis_store_site::{MAX_TEXT_BYTES, PathKind, Text, map_io_error};
use melbis_wire::source::{
    BODY_PART, Download, DownloadReply, Family, ListVersions, Load, LoadReply, LoadVersion, LoadedVersion,
    Page, Version, Window,
};
use melbis_wire::{Code, Digest, Refusal, StorePath};

use crate::context::ReadContext;
use crate::handler::ReadHandler;

impl ReadHandler for Load {
    fn handle_read(self, context: &ReadContext) -> Result<LoadReply, Refusal> {
        let Self { family, path, window } = self;
        context.site.check_path_allowed(&path)?;
        if (family, PathKind::from_path(&path)) == (Family::Static, PathKind::Log) {
            return load_log(context, &path, window);
        }
        PathKind::require_family(family, &path)?;
        if let Some(report) = file::find_bundle_report(context, &path)?
            && let Some(report) = context.site.read_if_present(&report)?
        {
            file::require_file(context, &path)?;
            let page = send_page(context, Text::new(&report, context.config.charsets), window)?;
            return Ok(LoadReply { page, ..LoadReply::default() });
        }

        let bytes = file::read_text(context, &path)?;
        let text = Text::from_file(&path, &bytes, context.config.charsets)?;
        let (settings, warning) = match Settings::load_for_path(context, &path) {
            Ok(settings) => (settings, None),
            Err(refusal) => (Settings::None, Some(refusal.message)),
        };
        let reply = LoadReply {
            state: Some(settings.compute_state(&bytes)),
            encoding: text.get_legacy_encoding().map(str::to_owned),
            page: send_page(context, text, window)?,
            warning,
            ..LoadReply::default()
        };
        Ok(match settings {
            Settings::Manifest(manifest) => LoadReply { manifest: Some(manifest.to_wire()), ..reply },
            Settings::Bundling(bundling) => LoadReply { bundle: Some(bundling), ..reply },
            Settings::None => reply,
        })
    }
}

/// Masks secrets before paging; otherwise a page boundary could expose a fragment of one.
fn send_page(context: &ReadContext, text: Text, window: Window) -> Result<Option<Page>, Refusal> {
    let masked = context.secrets.mask_text(text.to_utf8().into_owned());
    let (page_text, page) = text::get_page(&masked, window)?;
    context.send_bytes(BODY_PART, page_text.as_bytes()).map(|()| page)
}

fn load_log(context: &ReadContext, path: &StorePath, window: Window) -> Result<LoadReply, Refusal> {
    let mut log = open_log(context, path)?;
    if window.line.is_some() {
        let page =
            send_page(context, Text::new(&file::read_text(context, path)?, context.config.charsets), window)?;
        return Ok(LoadReply { page, ..LoadReply::default() });
    }

    let mut tail_bytes = Vec::new();
    let mut read_tail = || {
        let (size, max_bytes) = (log.metadata()?.len(), 4 * PAGE_BYTES as u64);
        log.seek(SeekFrom::Start(size.saturating_sub(max_bytes)))?;
        log.by_ref().take(max_bytes).read_to_end(&mut tail_bytes).map(|_| size)
    };
    let size = read_tail().map_err(map_io_error("read", path))?;
    let masked =
        context.secrets.mask_text(Text::new(&tail_bytes, context.config.charsets).to_utf8().into_owned());
    let tail_text = text::get_tail(&masked, window.lines);
    if tail_text.len() < masked.len() || (tail_bytes.len() as u64) < size {
        let (tail_kib, size_kib) = (tail_text.len().div_ceil(1024), size.div_ceil(1024));
        let header = format!(
            "=== TRUNCATED: showing the last {tail_kib} KB of {size_kib} KB; download the whole file for \
             the rest ===\n"
        );
        context.send_bytes(BODY_PART, header.as_bytes())?;
    }
    context.send_bytes(BODY_PART, tail_text.as_bytes()).map(|()| LoadReply::default())
}

/// A web server log contains the debug and access codes, which cannot be masked in a compressed file.
fn open_log(context: &ReadContext, path: &StorePath) -> Result<std::fs::File, Refusal> {
    let log = context.site.open_file(path)?;
    match path.get_extension().as_str() {
        "gz" => Err(Refusal::new(
            Code::AccessDenied,
            format!(
                "{} is compressed, so the secrets in it cannot be masked. The owner must read it on the \
                 server.",
                path.as_str()
            ),
        )),
        _ => Ok(log),
    }
}

impl ReadHandler for Download {
    fn handle_read(self, context: &ReadContext) -> Result<DownloadReply, Refusal> {
        let Self { family, path } = self;
        context.site.check_path_allowed(&path)?;
        let path_kind = family
            .map_or(Ok(PathKind::from_path(&path)), |family| PathKind::require_family(family, &path))?;
        file::require_file(context, &path)?;
        if path_kind.has_versions()
            && let Some(bytes) = context.site.read_up_to(&path, MAX_TEXT_BYTES)?
        {
            return Ok(DownloadReply {
                bytes: context.send_file(BODY_PART, &path, &bytes[..])?,
                body: Some(Digest::from_content(&bytes)),
            });
        }

        let file = if path_kind == PathKind::Log {
            open_log(context, &path)
        } else {
            context.site.open_file(&path)
        }?;
        // Limit the read to the current size, because a log grows while it is read.
        let size = file.metadata().map_err(map_io_error("read", &path))?.len();
        Ok(DownloadReply { bytes: context.send_file(BODY_PART, &path, file.take(size))?, body: None })
    }
}

impl ReadHandler for ListVersions {
    fn handle_read(self, context: &ReadContext) -> Result<Vec<Version>, Refusal> {
        context.site.check_path_allowed(&self.path)?;
        let versions = history::list_versions(context, &self.path)?;
        if versions.is_empty() {
            file::require_file(context, &self.path)?;
            context.add_warning(match PathKind::from_path(&self.path).has_versions() {
                true => "The file exists, but has no saved versions yet.".into(),
                false => "Only PHP files, templates and statics have a version history.".into(),
            });
        }
        Ok(versions)
    }
}

impl ReadHandler for LoadVersion {
    fn handle_read(self, context: &ReadContext) -> Result<LoadedVersion, Refusal> {
        let (version, path, content) = history::load_version(context, self.id)?;
        let page = send_page(context, Text::new(content.as_bytes(), context.config.charsets), self.window)?;
        Ok(LoadedVersion { path, version, page })
    }
}
