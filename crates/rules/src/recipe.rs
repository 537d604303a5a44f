//! Procedures for common tasks. An agent requests one by name and needs no file tool to read it.

macro_rules! recipes {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../texts/recipes/", $name, ".md")))),*]
    };
}

/// Each recipe's name and text.
pub const RECIPES: &[(&str, &str)] =
    recipes!["change_page", "sales", "reprice", "add_product", "slow_query", "undo"];
