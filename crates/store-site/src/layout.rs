//! The site's directory layout, and the classification of paths.

use melbis_wire::source::{Branch, Family};
use melbis_wire::{Code, Hint, Refusal, StorePath};

/// The subdirectories of a new template group.
pub const GROUP_DIRECTORIES: [&str; 4] = ["units", "statics", "images", "bundles"];

/// The kind of a path, determined without file system access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathKind<'a> {
    RootScript,
    RootStatic,
    Module(Module<'a>),
    Manifest(Module<'a>),
    /// `templates/<group>`
    Group,
    /// `templates/<group>/units/<module>`
    ModuleDirectory(Module<'a>),
    Template(Module<'a>),
    ModuleStatic(Module<'a>),
    /// A group's `statics` or `images` directory itself.
    TreeRoot(AssetTree),
    InTree(AssetTree),
    /// Anything else in a group, such as `bundles/`.
    InGroup,
    Log,
    Other,
}

/// The two directories of a group that may contain arbitrary files and subdirectories.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AssetTree {
    Statics,
    Images,
}

impl<'a> PathKind<'a> {
    pub fn from_path(path: &'a StorePath) -> Self {
        // No pattern below needs more than six components.
        let mut names = [""; 6];
        let depth =
            names.iter_mut().zip(path.iter_components()).map(|(component, name)| *component = name).count();
        match names[..depth] {
            [name] if name.ends_with(".php") => Self::RootScript,
            ["units" | "templates" | "files" | "profiles" | "core" | "vendor"] => Self::Other,
            [_] => Self::RootStatic,
            ["units", name] => match name.rsplit_once('.') {
                Some(("", _)) => Self::Other,
                Some((module, "php")) => Self::Module(Module(module)),
                Some((module, "json")) => Self::Manifest(Module(module)),
                _ => Self::Other,
            },
            ["templates", _] => Self::Group,
            ["templates", _, "units", module] => Self::ModuleDirectory(Module(module)),
            ["templates", _, "units", module, name] if name.ends_with(".htm") => {
                Self::Template(Module(module))
            }
            ["templates", _, "units", module, ..] => Self::ModuleStatic(Module(module)),
            ["templates", _, "statics"] => Self::TreeRoot(AssetTree::Statics),
            ["templates", _, "images"] => Self::TreeRoot(AssetTree::Images),
            ["templates", _, "statics", ..] => Self::InTree(AssetTree::Statics),
            ["templates", _, "images", ..] => Self::InTree(AssetTree::Images),
            ["templates", ..] => Self::InGroup,
            ["core", "log", _, ..] => Self::Log,
            _ => Self::Other,
        }
    }

    /// Returns the tool family that writes files of this kind.
    pub fn get_family(self) -> Option<Family> {
        match self {
            Self::RootScript | Self::Module(_) => Some(Family::Php),
            Self::Template(_) => Some(Family::Html),
            Self::RootStatic | Self::ModuleStatic(_) | Self::InTree(AssetTree::Statics) => {
                Some(Family::Static)
            }
            Self::InTree(AssetTree::Images) => Some(Family::Image),
            _ => None,
        }
    }

    /// Returns whether the version history covers files of this kind.
    pub fn has_versions(self) -> bool {
        self.get_family().is_some_and(|family| family != Family::Image)
    }

    /// Returns whether a file of this kind can be a bundle member.
    pub fn can_be_bundled(self) -> bool {
        matches!(self, Self::ModuleStatic(_) | Self::InTree(_))
    }

    /// Returns the module that the path belongs to.
    pub fn get_module(self) -> Option<Module<'a>> {
        match self {
            Self::Module(module)
            | Self::Manifest(module)
            | Self::ModuleDirectory(module)
            | Self::Template(module)
            | Self::ModuleStatic(module) => Some(module),
            _ => None,
        }
    }

    pub(crate) fn get_branch(self) -> Branch {
        match self {
            Self::Module(_) | Self::Manifest(_) => Branch::Unit,
            Self::ModuleDirectory(_) | Self::Template(_) | Self::ModuleStatic(_) => Branch::Html,
            Self::TreeRoot(AssetTree::Statics) | Self::InTree(AssetTree::Statics) => Branch::Static,
            Self::TreeRoot(AssetTree::Images) | Self::InTree(AssetTree::Images) => Branch::Image,
            Self::Group | Self::InGroup => Branch::Template,
            Self::RootScript | Self::RootStatic | Self::Log | Self::Other => Branch::Root,
        }
    }

    /// Returns the kind of `path`, or a refusal if it does not belong to `family`.
    pub fn require_family(family: Family, path: &'a StorePath) -> Result<Self, Refusal> {
        let kind = Self::from_path(path);
        let is_match = match (family, kind) {
            (Family::Group, Self::Group) => true,
            (Family::StaticDirectory, Self::TreeRoot(tree) | Self::InTree(tree)) => {
                tree == AssetTree::Statics
            }
            (Family::ImageDirectory, Self::TreeRoot(tree) | Self::InTree(tree)) => tree == AssetTree::Images,
            _ => kind.get_family() == Some(family),
        };
        if is_match {
            return Ok(kind);
        }
        let expected = match family {
            Family::Php => "a module (units/<name>.php) or a root script (<name>.php)",
            Family::Html => "a template (templates/<group>/units/<module>/<name>.htm)",
            Family::Static => {
                "a static file (in templates/<group>/statics/, a module's directory or the site root)"
            }
            Family::Image => "a file of the images tree (templates/<group>/images/…)",
            Family::StaticDirectory => "a directory of the statics tree (templates/<group>/statics/…)",
            Family::ImageDirectory => "a directory of the images tree (templates/<group>/images/…)",
            Family::Group => "a template group (templates/<group>)",
        };
        Err(Refusal::new(Code::BadArgument, format!("{} is not {expected}.", path.as_str()))
            .with_hint(kind.get_hint()))
    }

    /// Returns the hint for a file of this kind that a command of another family has named.
    pub fn get_hint(self) -> Hint {
        match (self, self.get_family()) {
            (_, Some(Family::Php)) => Hint::UsePhpFamily,
            (_, Some(Family::Html)) => Hint::UseHtmlFamily,
            (_, Some(Family::Static)) => Hint::UseStaticFamily,
            (_, Some(_)) => Hint::UseImageFamily,
            (Self::Manifest(_), _) => Hint::EditManifest,
            (Self::Log, _) => Hint::ReadLog,
            _ => Hint::ListFiles,
        }
    }
}

/// The name of a module or library, without directory or extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Module<'a>(pub &'a str);

impl<'a> Module<'a> {
    /// The module that every root script loads.
    pub const BOOTSTRAP: Module<'static> = Module("melbis");

    /// Parses `name`, `name.php` or `units/name.php`.
    pub fn from_name(text: &'a str) -> Self {
        let name = text.trim().rsplit(['/', '\\']).next().unwrap_or_default();
        Self(name.strip_suffix(".php").unwrap_or(name))
    }

    pub fn is_library(self) -> bool {
        matches!(self.0.split('_').nth(1), None | Some("inc" | "include"))
    }

    pub fn get_code_path(self) -> Result<StorePath, Refusal> {
        get_units_path().join_name(&format!("{}.php", self.0))
    }

    pub fn get_manifest_path(self) -> Result<StorePath, Refusal> {
        get_units_path().join_name(&format!("{}.json", self.0))
    }

    pub fn get_template_directory(self, group: &StorePath) -> Result<StorePath, Refusal> {
        group.join_name("units")?.join_name(self.0)
    }
}

/// Returns the template group directory that equals or contains `path`.
pub fn get_group_path(path: &StorePath) -> Option<StorePath> {
    let mut names = path.iter_components();
    names.next().filter(|&top| top == "templates")?;
    get_templates_path().join_name(names.next()?).ok()
}

pub(crate) fn get_units_path() -> StorePath {
    parse_static_path("units")
}

pub(crate) fn get_templates_path() -> StorePath {
    parse_static_path("templates")
}

pub(crate) fn parse_static_path(path: &'static str) -> StorePath {
    StorePath::parse(path).expect("the literal is a valid store path")
}

/// A case-insensitive substring filter for paths.
pub(crate) struct PathFilter(String);

impl PathFilter {
    pub(crate) fn new(text: Option<&str>) -> Self {
        Self(text.unwrap_or_default().replace('\\', "/").to_lowercase())
    }

    pub(crate) fn matches_path(&self, path: &StorePath) -> bool {
        self.0.is_empty() || path.to_string().to_lowercase().contains(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn path_determines_family() {
        for (path, family) in [
            ("index.php", Some(Family::Php)),
            ("units/shop_cart.php", Some(Family::Php)),
            ("units/shop_cart.json", None),
            ("units/deep/shop_cart.php", None),
            (".htaccess", Some(Family::Static)),
            ("templates/a/units/shop_cart/main.htm", Some(Family::Html)),
            ("templates/a/units/shop_cart/main.css", Some(Family::Static)),
            ("templates/a/statics/x/main.htm", Some(Family::Static)),
            ("templates/a/images/main.css", Some(Family::Image)),
            ("templates/a/bundles/bundle.a.css.log", None),
            ("core/log/a.log", None),
        ] {
            assert_eq!(PathKind::from_path(&parse_static_path(path)).get_family(), family, "{path}");
        }
    }

    #[test]
    fn library_is_detected_by_name() {
        let names = ["melbis", "shop_inc_db", "shop_include_db", "shop_income", "inc_cart"];
        assert_eq!(names.map(|name| Module(name).is_library()), [true, true, true, false, false]);
    }
}
