//! The storefront's source. Most of these tools apply one operation to one family of files.

mod browse;
mod digests;
mod edit;
mod history;
mod image;
mod load;
mod settings;
mod tree;
mod write;

use std::borrow::Cow;

use melbis_wire::StorePath;
use melbis_wire::source::{self as wire, Family};
use schemars::{Schema, SchemaGenerator};

pub(super) use self::digests::invalidate_path;
pub(crate) use self::digests::record_body;
use self::load::Load;
use self::tree::{Group, GroupRename, Path, Rename};
use self::write::{HtmlContent, PhpContent, StaticContent};
use crate::prelude::*;

/// Defines one tool per line: its argument type, the method that runs it, the family and the wire command.
macro_rules! tools {
    (
        others: [$($other:ty),* $(,)?]
        $($(#[$description:meta])* $tool:ident $name:literal: $arguments:ident.$act:ident($family:ident) -> $command:ident;)*
    ) => {
        $(
            $(#[$description])*
            #[derive(Deserialize, JsonSchema)]
            struct $tool($arguments);

            impl Tool for $tool {
                const NAME: &str = $name;
                const ACCESS: Access = Access::from_command::<wire::$command>();

                async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
                    self.0.$act(Family::$family, call).await
                }
            }
        )*

        pub const TOOLS: &[ToolEntry] = &[$(ToolEntry::new::<$other>(),)* $(ToolEntry::new::<$tool>(),)*];
    };
}

tools! {
    others: [
        browse::MapTree, browse::MapUnits, browse::Search, edit::SourceEdit, load::WholeLoad,
        image::ImageLoad, image::ImageAdd, history::List, history::Content,
        settings::Config, settings::CacheClear,
    ]

    /// Read a module (units/<name>.php) with its manifest, or a root script.
    PhpLoad "engine_php_load": Load.load_text(Php) -> Load;
    /// Replace a PHP file's whole body, or merge keys into its manifest. Prefer engine_source_edit.
    PhpSave "engine_php_save": PhpContent.save_file(Php) -> Save;
    /// Create a module, with its manifest and main.htm, or a root script.
    PhpAdd "engine_php_add": PhpContent.add_file(Php) -> Add;
    /// Rename a module, with its manifest and templates, or a root script.
    PhpRename "engine_php_rename": Rename.rename_path(Php) -> Rename;
    /// Delete a module, with its manifest and templates, or a root script.
    PhpRemove "engine_php_remove": Path.remove_path(Php) -> Remove;

    /// Read a template: templates/<group>/units/<module>/<name>.htm.
    HtmlLoad "engine_html_load": Load.load_text(Html) -> Load;
    /// Replace a template's whole body.
    HtmlSave "engine_html_save": HtmlContent.save_file(Html) -> Save;
    /// Create a template.
    HtmlAdd "engine_html_add": HtmlContent.add_file(Html) -> Add;
    /// Rename a template in its directory.
    HtmlRename "engine_html_rename": Rename.rename_path(Html) -> Rename;
    /// Delete a template.
    HtmlRemove "engine_html_remove": Path.remove_path(Html) -> Remove;

    /// Create a template group.
    GroupAdd "engine_template_add": Group.add_group(Group) -> Add;
    /// Rename a template group.
    GroupRenamed "engine_template_rename": GroupRename.rename_group(Group) -> Rename;
    /// Delete a template group with all its files.
    GroupRemove "engine_template_remove": Group.remove_group(Group) -> Remove;

    /// Read a static (css, js, psv, a root file) with its bundles, or the end of a log.
    StaticLoad "engine_static_load": Load.load_text(Static) -> Load;
    /// Replace a static's whole body, or set its bundles. Rebuilds them.
    StaticSave "engine_static_save": StaticContent.save_file(Static) -> Save;
    /// Create a static in an existing directory.
    StaticAdd "engine_static_add": StaticContent.add_file(Static) -> Add;
    /// Rename or move a static.
    StaticRename "engine_static_rename": Rename.rename_path(Static) -> Rename;
    /// Delete a static.
    StaticRemove "engine_static_remove": Path.remove_path(Static) -> Remove;
    /// Create a directory under statics/.
    StaticDirectoryAdd "engine_static_dir_add": Path.add_directory(StaticDirectory) -> Add;
    /// Rename or move a directory under statics/.
    StaticDirectoryRename "engine_static_dir_rename": Rename.rename_path(StaticDirectory) -> Rename;
    /// Recursively delete a directory under statics/.
    StaticDirectoryRemove "engine_static_dir_remove": Path.remove_path(StaticDirectory) -> Remove;

    /// Rename or move a file under images/.
    ImageRename "engine_image_rename": Rename.rename_path(Image) -> Rename;
    /// Delete a file under images/.
    ImageRemove "engine_image_remove": Path.remove_path(Image) -> Remove;
    /// Create a directory under images/.
    ImageDirectoryAdd "engine_image_dir_add": Path.add_directory(ImageDirectory) -> Add;
    /// Rename or move a directory under images/.
    ImageDirectoryRename "engine_image_dir_rename": Rename.rename_path(ImageDirectory) -> Rename;
    /// Recursively delete a directory under images/.
    ImageDirectoryRemove "engine_image_dir_remove": Path.remove_path(ImageDirectory) -> Remove;
}

/// A store path as an argument.
#[derive(Deserialize)]
struct SourcePath(StorePath);

impl JsonSchema for SourcePath {
    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}
