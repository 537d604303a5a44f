//! Adds directories and template groups; renames and removes any source path.

use melbis_wire::StorePath;
use melbis_wire::source::{self as wire, Content, Family, WriteReply};
use serde_json::Value;

use super::{SourcePath, digests, write};
use crate::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Path {
    path: SourcePath,
}

impl Path {
    pub async fn add_directory(self, family: Family, call: &Call) -> Result<ToolOutput, Refusal> {
        send_add(call, family, self.path.0.clone(), json!({"path": self.path.0})).await
    }

    pub async fn remove_path(self, family: Family, call: &Call) -> Result<ToolOutput, Refusal> {
        send_remove(call, family, self.path.0.clone(), json!({"path": self.path.0})).await
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rename {
    path: SourcePath,
    new_path: SourcePath,
}

impl Rename {
    pub async fn rename_path(self, family: Family, call: &Call) -> Result<ToolOutput, Refusal> {
        let (path, new_path) = (self.path.0, self.new_path.0);
        let data = json!({"path": path, "new_path": new_path});
        send_rename(call, wire::Rename { family, path, new_path }, data).await
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Group {
    template: String,
}

impl Group {
    pub async fn add_group(self, family: Family, call: &Call) -> Result<ToolOutput, Refusal> {
        let path = get_group_path("template", &self.template)?;
        send_add(call, family, path.clone(), json!({"template": self.template, "path": path})).await
    }

    pub async fn remove_group(self, family: Family, call: &Call) -> Result<ToolOutput, Refusal> {
        send_remove(
            call,
            family,
            get_group_path("template", &self.template)?,
            json!({"template": self.template}),
        )
        .await
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GroupRename {
    template: String,
    new_template: String,
}

impl GroupRename {
    pub async fn rename_group(self, family: Family, call: &Call) -> Result<ToolOutput, Refusal> {
        let (path, new_path) = (
            get_group_path("template", &self.template)?,
            get_group_path("new_template", &self.new_template)?,
        );
        let data = json!({"template": self.template, "new_template": self.new_template});
        send_rename(call, wire::Rename { family, path, new_path }, data).await
    }
}

fn get_group_path(argument: &str, name: &str) -> Result<StorePath, Refusal> {
    let directory = StorePath::parse("templates")?.join_name(name).ok().filter(|_| !name.contains(".."));
    directory.ok_or_else(|| {
        Refusal::new(
            Code::BadArgument,
            format!("`{argument}` must be a group name: one directory under templates/."),
        )
    })
}

async fn send_add(call: &Call, family: Family, path: StorePath, data: Value) -> Result<ToolOutput, Refusal> {
    let reply = call.send_command(&wire::Add { family, path, content: Content::default() }).await?;
    Ok(write::build_output(call, data, reply))
}

async fn send_rename(call: &Call, command: wire::Rename, data: Value) -> Result<ToolOutput, Refusal> {
    let _write_guard = digests::lock_writes().await;
    let reply = call.send_command(&command).await?;
    digests::invalidate_path(call, &command.path);
    digests::invalidate_path(call, &command.new_path);
    Ok(build_output(call, command.family, data, reply))
}

async fn send_remove(
    call: &Call,
    family: Family,
    path: StorePath,
    data: Value,
) -> Result<ToolOutput, Refusal> {
    let _write_guard = digests::lock_writes().await;
    let command = wire::Remove { family, path };
    let reply = call.send_command(&command).await?;
    digests::invalidate_path(call, &command.path);
    Ok(build_output(call, family, data, reply))
}

fn build_output(call: &Call, family: Family, mut data: Value, reply: WriteReply) -> ToolOutput {
    if !matches!(family, Family::Php | Family::Html | Family::Group) {
        data["bundled"] = reply.bundled.into();
    }
    write::build_output(call, data, reply)
}
