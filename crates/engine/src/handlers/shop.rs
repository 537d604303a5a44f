//! The handlers for storefront inspection and for downloading copies of the store.

mod assumptions;
mod file_stream;

use std::borrow::Cow;

use melbis_store_db::dump_store;
use melbis_wire::shop::{AgentKey, Contents, DebugCode, Download, FileArchive, IssueAgentKey, Mask};
use melbis_wire::{Code, Refusal, StorePath};
use serde::Serialize;

pub(crate) use self::assumptions::check_assumptions;
pub(crate) use self::file_stream::FileStreamWriter;
use crate::context::ReadContext;
use crate::handler::{ReadHandler, Route};
use crate::php::PhpTask;

pub(crate) const ROUTES: &[Route] = &[
    Route::from_read::<DebugCode>(),
    Route::from_read::<Mask>(),
    Route::from_read::<IssueAgentKey>(),
    Route::from_read::<Download>(),
];

impl ReadHandler for DebugCode {
    const REVEALS_SECRET: bool = true;

    fn handle_read(self, context: &ReadContext) -> Result<String, Refusal> {
        context.config.debug_code.clone().ok_or_else(|| {
            Refusal::new(
                Code::NotFound,
                "this store has no debug code. The owner must set \"Debugger password\" in the Installation \
                 window of the Melbis desktop application.",
            )
        })
    }
}

impl ReadHandler for Mask {
    fn handle_read(self, context: &ReadContext) -> Result<Vec<u32>, Refusal> {
        let mut masked_stream_ids = Vec::new();
        for stream_id in 0..self.parts.into() {
            if let Cow::Owned(masked) = context.secrets.mask_bytes(&context.take_upload(stream_id)) {
                context.send_bytes(stream_id, &masked)?;
                masked_stream_ids.push(stream_id);
            }
        }
        Ok(masked_stream_ids)
    }
}

impl ReadHandler for IssueAgentKey {
    fn handle_read(self, context: &ReadContext) -> Result<AgentKey, Refusal> {
        // agent.php strips all other characters, which would leave a Cyrillic login empty.
        let mut login = context
            .user
            .login
            .replace(|character: char| !character.is_ascii_alphanumeric() && character != '_', "");
        if login != context.user.login {
            login += &format!("_user{}", context.user.id);
        }
        Ok(AgentKey { secret: context.php.run_task(&StoreAgentKey { login: &login })?, login })
    }
}

#[derive(Serialize)]
struct StoreAgentKey<'a> {
    login: &'a str,
}

impl PhpTask for StoreAgentKey<'_> {
    const NAME: &'static str = "agent_key";
    const BOOTSTRAP: bool = false;
    type Output = String;
}

impl ReadHandler for Download {
    fn handle_read(self, context: &ReadContext) -> Result<FileArchive, Refusal> {
        let mut writer = FileStreamWriter::new(context);
        match self.contents {
            Contents::Modules => {
                writer.add_entries(context.site.list_directory(None)?)?;
                writer.add_entries(context.site.walk_directory(&StorePath::parse("units")?)?)?;
                writer.add_entries(context.site.walk_directory(&StorePath::parse("templates")?)?)?;
            }
            Contents::Profiles => {
                writer.add_entries(context.site.walk_directory(&StorePath::parse("profiles")?)?)?
            }
            Contents::Database => {
                return Ok(FileArchive {
                    files: vec![(
                        StorePath::parse("dump.sql")?,
                        dump_store(context.db, context.secrets, |chunk| context.send_bytes(0, chunk))?,
                    )],
                    ..FileArchive::default()
                });
            }
        }
        Ok(writer.into_index())
    }
}
