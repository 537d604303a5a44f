//! TOML.

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;
use toml_edit::ser::ValueSerializer;
use toml_edit::{DocumentMut, Item, Table};

use super::document::Syntax;

pub struct Toml;

impl Syntax for Toml {
    fn parse_text(&self, text: &str) -> Result<Value> {
        Ok(toml_edit::de::from_str(text)?)
    }

    fn set_value(&self, text: &str, path: &[&str], value: &Value) -> Result<String> {
        edit_item(text, path, |node| {
            let mut new = value.serialize(ValueSerializer::new())?;
            if let Some(old) = node.as_value() {
                *new.decor_mut() = old.decor().clone();
            }
            *node = Item::Value(new);
            format_one_table_per_line(node);
            Ok(())
        })
    }

    fn extend_list(
        &self,
        text: &str,
        path: &[&str],
        list: &[Value],
        existing_count: usize,
    ) -> Result<String> {
        edit_item(text, path, |node| {
            let array = node.as_array_mut().context("not a list")?;
            for item in &list[existing_count..] {
                array.push(item.serialize(ValueSerializer::new())?);
            }
            format_one_table_per_line(node);
            Ok(())
        })
    }
}

fn format_one_table_per_line(list: &mut Item) {
    let items = list.as_array_mut().into_iter().flat_map(|array| array.iter_mut());
    let is_unformatted =
        |item: &toml_edit::Value| item.decor().prefix().is_none_or(|text| text.as_str() == Some(" "));
    for table in items.filter(|item| item.is_inline_table() && is_unformatted(item)) {
        table.decor_mut().set_prefix("\n  ");
    }
}

fn edit_item(text: &str, path: &[&str], change: impl FnOnce(&mut Item) -> Result<()>) -> Result<String> {
    let mut document: DocumentMut = text.parse()?;
    let mut node = document.as_item_mut();
    let mut is_inline = false;
    for key in path {
        // Within an inline table, indexing makes the missing ones inline too.
        is_inline |= node.is_inline_table();
        if node.is_none() && !is_inline {
            let mut table = Table::new();
            table.set_implicit(true);
            *node = Item::Table(table);
        }
        node = &mut node[key];
    }
    change(node)?;
    Ok(document.to_string())
}
