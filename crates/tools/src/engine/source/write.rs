//! Saving and adding text files.

use melbis_wire::frame::Parts;
use melbis_wire::source::{
    self as wire, Body, BundleSettings, Content, ExpectedDigests, Family, Manifest, WriteReply,
};
use melbis_wire::{Command, StorePath};

use super::{SourcePath, digests};
use crate::local::InlineOrFile;
use crate::prelude::*;

/// Defines the argument type of a family's save and add tools. Only the settings field differs by family.
macro_rules! content {
    ($name:ident $(, $(#[$description:meta])* $settings:ident: $kind:ty)?) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            path: SourcePath,
            content: Option<String>,
            /// Local file, instead of content
            content_source: Option<String>,
            $($(#[$description])* $settings: Option<$kind>,)?
            build: Option<bool>,
        }

        impl $name {
            pub async fn save_file(self, family: Family, call: &Call) -> Result<ToolOutput, Refusal> {
                self.into_request(family, call)?.send_save(call).await
            }

            pub async fn add_file(self, family: Family, call: &Call) -> Result<ToolOutput, Refusal> {
                self.into_request(family, call)?.send_add(call).await
            }

            fn into_request(self, family: Family, call: &Call) -> Result<WriteRequest, Refusal> {
                let content = Content {
                    $($settings: self.$settings.map(Into::into),)?
                    build: self.build.unwrap_or_default(),
                    ..Content::default()
                };
                let body = load_body(call, self.content, self.content_source)?;
                Ok(WriteRequest::new(family, self.path.0, content, body))
            }
        }
    };
}

content!(PhpContent,
    /// Only the keys to change
    manifest: Manifest);
content!(HtmlContent);
content!(StaticContent,
    /// Replaces both fields
    bundle: Bundle);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Bundle {
    /// "site.css: 20, print.css"
    parameters: Option<String>,
    description: Option<String>,
}

impl From<Bundle> for BundleSettings {
    fn from(Bundle { parameters, description }: Bundle) -> Self {
        Self { parameters: parameters.unwrap_or_default(), description: description.unwrap_or_default() }
    }
}

/// Returns the body from `content`, or from the local file `source`.
pub(super) fn load_body(
    call: &Call,
    content: Option<String>,
    source: Option<String>,
) -> Result<Option<(Body, Vec<u8>)>, Refusal> {
    // Some models pass "" for every unused argument, which must not truncate a file.
    let content = content.filter(|text| !text.is_empty());
    Ok(match InlineOrFile::from_arguments("content", content, source)? {
        None => None,
        Some(InlineOrFile::Inline(text)) => Some((Body::Text, text.into_bytes())),
        Some(InlineOrFile::File(file)) => Some((Body::Bytes, LocalFiles::new(call).read_bytes(file)?)),
    })
}

pub(super) fn build_missing_body_error() -> Refusal {
    Refusal::new(
        Code::BadArgument,
        "there is nothing to write. Specify `content`, where \"\" counts as absent, or a local file in \
         `content_source`.",
    )
}

struct WriteRequest {
    family: Family,
    path: StorePath,
    content: Content,
    body: Vec<u8>,
}

impl WriteRequest {
    fn new(family: Family, path: StorePath, mut content: Content, body: Option<(Body, Vec<u8>)>) -> Self {
        content.manifest.take_if(|keys| keys.is_empty());
        let (body_kind, body) = body.unzip();
        Self { family, path, content: Content { body: body_kind, ..content }, body: body.unwrap_or_default() }
    }

    async fn send_save(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let Self { family, path, content, body } = self;
        let Content { build, .. } = content;
        let (has_body, has_settings) =
            (content.body.is_some(), content.manifest.is_some() || content.bundle.is_some());
        if !has_body && !has_settings && !build {
            return Err(build_missing_body_error());
        }

        let _write_guard = digests::lock_writes().await;
        let seen = digests::get_known(call, &path);
        let reply =
            send_with_body(call, &wire::Save { family, path: path.clone(), content, seen }, &body).await?;
        for (path, state) in &reply.states {
            let body = has_body.then_some(state.body).or(seen.body);
            digests::set_known(
                call,
                path,
                ExpectedDigests { body, settings: has_settings.then_some(state.settings).or(seen.settings) },
            );
        }
        let WriteReply { warning, is_build_raised: build, .. } = &reply;
        let data = match family {
            Family::Php => {
                json!({"path": path, "manifest": has_settings, "build": build, "warning": warning})
            }
            Family::Static => {
                json!({"path": path, "bundle": has_settings, "build": build, "warning": warning})
            }
            _ => json!({"path": path, "build": build}),
        };
        check_bundles_built(&reply)?;
        Ok(build_output(call, data, reply))
    }

    async fn send_add(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let Self { family, path, content, body } = self;
        let _write_guard = digests::lock_writes().await;
        let reply = send_with_body(call, &wire::Add { family, path: path.clone(), content }, &body).await?;
        reply.states.iter().for_each(|(path, state)| digests::record_read(call, path, *state));
        let data = match family {
            Family::Php => {
                json!({"path": path, "module": path.get_parent().is_some(), "folders": reply.directories})
            }
            _ => json!({"path": path}),
        };
        Ok(build_output(call, data, reply))
    }
}

pub(super) async fn send_with_body<C: Command>(
    call: &Call,
    command: &C,
    body: &[u8],
) -> Result<C::Reply, Refusal> {
    call.exchange_streams(command, &[body], &mut Parts::default()).await
}

/// Fails if the bundle build failed, because visitors then do not get the saved file.
fn check_bundles_built(reply: &WriteReply) -> Result<(), Refusal> {
    let Some(refusal) = reply.unbuilt.clone() else { return Ok(()) };
    let change = reply.change.map_or(String::new(), |id| format!(" (change {id})"));
    Err(refusal.map_message(|message| format!("the file is saved{change}, but {message}")))
}

/// Builds the output of a write: `data`, any warning, the change id and the diff.
pub(super) fn build_output(call: &Call, mut data: serde_json::Value, reply: WriteReply) -> ToolOutput {
    if !reply.warning.is_empty() {
        data["warning"] = reply.warning.into();
    }
    data["change"] = json!(reply.change);
    if let Some(build_error) = reply.unbuilt {
        call.add_warning(format!("Done, but {}", build_error.message));
    }
    ToolOutput::from_data(&data).with_text(reply.diff)
}
