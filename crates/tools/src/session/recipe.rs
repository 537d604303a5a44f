//! A recipe as an argument.

use std::borrow::Cow;

use melbis_rules::RECIPES;
use schemars::{Schema, SchemaGenerator, json_schema};

use crate::prelude::*;

/// The text of the recipe that the argument names.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Recipe(pub String);

fn list_recipe_names() -> Vec<&'static str> {
    RECIPES.iter().map(|(name, _)| *name).collect()
}

impl TryFrom<String> for Recipe {
    type Error = String;

    fn try_from(requested: String) -> Result<Self, String> {
        let found = RECIPES.iter().find(|(name, _)| *name == requested);
        found
            .map(|(_, text)| Self(text.trim_end().into()))
            .ok_or_else(|| format!("expected one of {}", list_recipe_names().join(", ")))
    }
}

impl JsonSchema for Recipe {
    fn schema_name() -> Cow<'static, str> {
        "Recipe".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "enum": list_recipe_names()})
    }
}
