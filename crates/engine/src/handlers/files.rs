//! Commands on element files.

use std::collections::{HashMap, HashSet};

use melbis_data::{Entity, add_files, remove_files};
use melbis_journal::Transaction;
use melbis_wire::files::{Add, AddReply, DeliveryStatus, ElementFile, Load, Remove, RemoveReply};
use melbis_wire::{Code, Refusal};

use crate::context::ReadContext;
use crate::handler::{ReadHandler, Route, WriteHandler};

pub(crate) const ROUTES: &[Route] =
    &[Route::from_write::<Add>(), Route::from_read::<Load>(), Route::from_write::<Remove>()];

impl WriteHandler for Add {
    fn handle_write(self, context: &ReadContext, transaction: &mut Transaction) -> Result<AddReply, Refusal> {
        add_files(context, transaction, |stream_id| context.take_upload(stream_id), self)
    }
}

impl ReadHandler for Load {
    fn handle_read(self, context: &ReadContext) -> Result<Vec<(ElementFile, DeliveryStatus)>, Refusal> {
        let (mut entities, mut visited, mut selected) = (HashMap::new(), HashSet::new(), Vec::new());
        for requested in &self.files {
            if !entities.contains_key(&requested.entity) {
                entities.insert(&requested.entity, Entity::load_shared(context, &requested.entity)?);
            }
            let (column, id) = match (requested.id, requested.elem_id) {
                (Some(id), _) => ("id", id),
                (None, Some(owner)) => ("elem_id", owner),
                (None, None) => {
                    return Err(Refusal::new(
                        Code::BadArgument,
                        "each entry of files needs `id` or `elem_id`.",
                    ));
                }
            };
            let files = entities[&requested.entity].load_files(context, column, [id])?.into_iter();
            let files = files.filter(|file| requested.elem_id.is_none_or(|owner| owner == file.elem_id));
            selected.extend(files.filter(|file| visited.insert((&requested.entity, file.id))));
        }
        let mut sent_bytes = None;
        let deliver_file = |(stream_id, mut file): (u32, ElementFile)| {
            let entry = file.path.as_ref().map(|path| context.site.get_entry(path)).transpose()?.flatten();
            let Some((path, entry)) = file.path.as_ref().zip(entry) else {
                return Ok((file, DeliveryStatus::Missing));
            };
            file.size = entry.size;
            if sent_bytes.is_some_and(|sent_bytes: u64| sent_bytes + entry.size > self.budget) {
                return Ok((file, DeliveryStatus::Skipped));
            }
            *sent_bytes.get_or_insert(0) += entry.size;
            file.size = context.send_file(stream_id, path, context.site.open_file(path)?)?;
            Ok((file, DeliveryStatus::Ok))
        };
        (0..).zip(selected).map(deliver_file).collect()
    }
}

impl WriteHandler for Remove {
    fn handle_write(
        self,
        context: &ReadContext,
        transaction: &mut Transaction,
    ) -> Result<RemoveReply, Refusal> {
        remove_files(context, transaction, self)
    }
}
