//! Files attached to a command. They are stored before it runs, and removed unless it accepts them.

use indexmap::IndexMap;
use melbis_journal::Transaction;
use melbis_wire::files::ElementFile;
use melbis_wire::tool::{Attachment, Fields, Param};
use melbis_wire::{Code, Refusal, StorePath};
use serde_json::{Value, json};

use crate::context::ReadContext;
use crate::context::User;
use crate::handler::TransactionRunner;
use melbis_data::{Entity, MAX_FILES_PER_REQUEST, attach_files};

/// Fails if `command` accepts no files but has some, requires files but has none, or has too many.
/// Returns whether `command` accepts files.
pub(super) fn validate_attachments(
    command: &str,
    declared: &[Param],
    file_count: usize,
) -> Result<bool, Refusal> {
    match declared.iter().find(|param| param.is_files()) {
        None if file_count > 0 => Err(Refusal::new(
            Code::BadArgument,
            format!("the command [{command}] takes no files. Omit `files`."),
        )),
        Some(param) if param.required && file_count == 0 => Err(Refusal::new(
            Code::BadArgument,
            format!("the command [{command}] needs `files`: {}", param.descr),
        )),
        _ if file_count > MAX_FILES_PER_REQUEST => Err(Refusal::new(
            Code::TooLarge,
            format!("`files` has {file_count} items; the maximum is {MAX_FILES_PER_REQUEST}. Split them."),
        )),
        param => Ok(param.is_some()),
    }
}

/// The attachments of one call, stored as rows and files.
#[derive(Default)]
pub(super) struct StoredAttachments {
    groups: Vec<(Entity, Vec<ElementFile>)>,
    /// The module's `$mParam['files']`, in the caller's order.
    pub descriptions: Vec<Value>,
}

impl StoredAttachments {
    /// Stores `files`. Files of a personal draft entity are stored for `user`.
    pub fn store_files(
        context: &ReadContext,
        transaction: &mut Transaction,
        user: &User,
        files: &[(Attachment, Vec<u8>)],
    ) -> Result<Self, Refusal> {
        let mut indexes = IndexMap::<_, Vec<_>>::new();
        for (index, (attachment, _)) in files.iter().enumerate() {
            indexes.entry(attachment.file.entity.as_str()).or_default().push(index);
        }
        let mut descriptions = vec![Value::Null; files.len()];
        let store_group = |(name, indexes): (&str, Vec<usize>)| {
            let entity = Entity::load_shared_or_draft(context, name, user.id)?;
            lock_entity_table(context, transaction, &entity)?;
            let attached = attach_files(
                context,
                transaction,
                &entity,
                &Vec::from_iter(indexes.iter().map(|&index| (&files[index].0.file, &files[index].1[..]))),
            )?;
            for (index, file) in indexes.into_iter().zip(&attached) {
                descriptions[index] = describe_file(context, file, &files[index].0.extra);
            }
            Ok((entity, attached))
        };
        let groups = indexes.into_iter().map(store_group).collect::<Result<_, Refusal>>()?;
        Ok(Self { groups, descriptions })
    }

    /// Returns the sentence that lists the files retained after a crash, since the command may have used them.
    pub fn format_retained_files(&self) -> String {
        let files = self
            .groups
            .iter()
            .flat_map(|(entity, files)| files.iter().map(|file| format!("{} {}", entity.table, file.id)));
        let files = Vec::from_iter(files).join(", ");
        if files.is_empty() { files } else { format!(" The files sent stay attached: {files}.") }
    }

    /// Removes the rows and the files, and returns a sentence that reports the result.
    pub fn discard_files(
        &self,
        context: &ReadContext,
        runner: &mut dyn TransactionRunner,
        command: &str,
    ) -> String {
        if self.groups.is_empty() {
            return String::new();
        }
        let mut file_count = 0;
        let result = runner.run_transaction(&mut |transaction| {
            self.remove_files(context, transaction).map(|count| file_count = count)
        });
        match result {
            Ok(()) if file_count == 0 => String::new(),
            Ok(()) => format!(
                " The {file_count} file(s) sent with this call were removed: [{command}] did not accept them."
            ),
            Err(refusal) => {
                format!("{} They could not be removed: {}", self.format_retained_files(), refusal.message)
            }
        }
    }

    /// Returns the number of rows removed. The command may already have deleted some of them.
    fn remove_files(&self, context: &ReadContext, transaction: &mut Transaction) -> Result<u64, Refusal> {
        let mut removed_count = 0;
        for (entity, files) in &self.groups {
            lock_entity_table(context, transaction, entity)?;
            removed_count += entity.delete_files(context, transaction, files.iter().map(|file| file.id))?;
            for path in files.iter().flat_map(|file| &file.path) {
                if context.site.get_entry(path)?.is_some() {
                    transaction.remove_file(path)?;
                }
            }
            transaction.set_summary(format!("removed {removed_count} file(s) that an AI tool did not take"));
        }
        Ok(removed_count)
    }
}

/// Locks the entity's table, or reuses the lock on the user's drafts that an AI tool keeps between calls.
fn lock_entity_table(
    context: &ReadContext,
    transaction: &mut Transaction,
    entity: &Entity,
) -> Result<(), Refusal> {
    let owner = entity.draft_user_id.map(u64::from);
    let locks = context.db.list_oper_blocks()?;
    if owner.is_some()
        && locks
            .iter()
            .any(|lock| lock.table == entity.table && lock.user_id == owner && lock.oper_id.is_none())
    {
        transaction.use_existing_lock(&entity.table);
        return Ok(());
    }
    transaction.lock_tables(&[&entity.table])
}

/// `extra` is inserted first so that it cannot override a reserved key: modules delete the path in `disk`.
fn describe_file(context: &ReadContext, file: &ElementFile, extra: &Fields) -> Value {
    let path = file.path.as_ref();
    let directory = path.and_then(StorePath::get_parent).map(|directory| format!("{}/", directory.as_str()));
    let reserved_fields = [
        ("entity", json!(file.entity)),
        ("elem_id", json!(file.elem_id)),
        ("kind_key", json!(file.kind_key)),
        ("real_name", json!(file.real_name)),
        ("id", json!(file.id)),
        ("pos", json!(file.pos)),
        ("file_name", json!(path.map(StorePath::get_file_name))),
        ("path", json!(directory)),
        ("size", json!(file.size)),
        (
            "disk",
            json!(path.map(|path| context.site.root().join(path.as_str()).to_string_lossy().into_owned())),
        ),
    ];
    extra.clone().into_iter().chain(reserved_fields.map(|(key, value)| (key.into(), value))).collect()
}
