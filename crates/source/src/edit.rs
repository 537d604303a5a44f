//! Replaces literal text in source files.

use indexmap::IndexMap;
use indexmap::map::Entry;
use melbis_journal::{Store, Transaction};
use melbis_store_site::text::format_short_diff;
use melbis_store_site::{PathKind, Text};
use melbis_wire::source::{Edit, Replacement, WriteReply};
use melbis_wire::{Code, Digest, Refusal, StorePath};

use crate::php::SourcePhp;
use crate::write::{BundleFailurePolicy, PendingWrite, SourceWrite};
use crate::{file, guards};

const MAX_EDITS: usize = 200;
/// The total for one call, divided equally among its files.
const MAX_DIFF_LINES: usize = 60;

/// The original and the edited content of each file.
type Bodies = IndexMap<StorePath, (Vec<u8>, Vec<u8>)>;

/// Applies all edits of `command`, or none.
pub fn edit_files(
    store: &Store,
    transaction: &mut Transaction,
    php: &dyn SourcePhp,
    command: Edit,
) -> Result<WriteReply, Refusal> {
    match command.edits.len() {
        0 => {
            return Err(Refusal::new(
                Code::BadArgument,
                "`edits` is empty. Pass at least one {path, old, new}.",
            ));
        }
        1..=MAX_EDITS => {}
        edit_count => {
            return Err(Refusal::new(
                Code::TooLarge,
                format!(
                    "`edits` has {edit_count} items; the maximum is {MAX_EDITS}. Split them into several \
                     calls."
                ),
            ));
        }
    }
    let mut bodies = Bodies::new();
    for (edit_number, edit) in (1..).zip(&command.edits) {
        let (before, body) = get_or_load_body(store, &mut bodies, edit)?;
        let Replacement { path, old, new, all, .. } = edit;
        let text = Text::from_file(path, body, store.config.charsets)?
            .with_encoding_of(before, store.config.charsets);
        *body = text.replace_literal(old, new, *all, store.secrets).map_err(|refusal: Refusal| {
            refusal.map_message(|message| {
                format!("nothing was written, as in edit {edit_number}, of {}, {message}", path.as_str())
            })
        })?;
    }

    let diff = format_diff(store, &bodies);
    let summary = format!("edit {}", bodies.keys().map(StorePath::as_str).collect::<Vec<_>>().join(", "));
    let pending_writes =
        bodies.into_iter().map(|(path, (before, body))| PendingWrite::new(store, path, Some(before), body));
    let source_write = SourceWrite::write_files(transaction, php, pending_writes.collect::<Result<_, _>>()?)?;
    Ok(WriteReply {
        diff,
        ..source_write.finish_write(
            store,
            transaction,
            &summary,
            command.build,
            BundleFailurePolicy::RollBack,
        )?
    })
}

fn get_or_load_body<'a>(
    store: &Store,
    bodies: &'a mut Bodies,
    edit: &Replacement,
) -> Result<&'a mut (Vec<u8>, Vec<u8>), Refusal> {
    let path = &edit.path;
    let vacant = match bodies.entry(path.clone()) {
        Entry::Occupied(occupied) => return Ok(occupied.into_mut()),
        Entry::Vacant(vacant) => vacant,
    };
    store.site.check_path_allowed(path)?;
    let path_kind = PathKind::from_path(path);
    if path_kind.get_family().is_none() {
        let message = format!("{} is not a source file.", path.as_str());
        return Err(Refusal::new(Code::BadArgument, message).with_hint(path_kind.get_hint()));
    }
    guards::check_writable(store, path)?;
    let before = file::read_text(store, path)?;
    guards::check_unchanged(path.as_str(), edit.seen, || Digest::from_content(&before))?;
    Ok(vacant.insert((before.clone(), before)))
}

fn format_diff(store: &Store, bodies: &Bodies) -> String {
    let decode_and_mask =
        |bytes| store.secrets.mask_text(Text::new(bytes, store.config.charsets).to_utf8().into_owned());
    let format_file_diff = |(path, (before, body)): (&StorePath, _)| {
        let hunks = format_short_diff(
            &decode_and_mask(before),
            &decode_and_mask(body),
            MAX_DIFF_LINES / bodies.len(),
        );
        if bodies.len() > 1 { format!("--- {}\n{hunks}", path.as_str()) } else { hunks }
    };
    bodies
        .iter()
        .map(|(path, (before, body))| format_file_diff((path, (before.as_slice(), body.as_slice()))))
        .collect()
}
