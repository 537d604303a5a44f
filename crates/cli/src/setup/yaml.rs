//! Block-style YAML, edited through a lossless syntax tree. Values are written as JSON, which is valid YAML.

use anyhow::{Context, Result};
use serde_json::Value;
use yaml_edit::{Document, Mapping, YamlFile, YamlNode};

use super::document::Syntax;

pub struct Yaml;

impl Syntax for Yaml {
    fn parse_text(&self, text: &str) -> Result<Value> {
        Ok(serde_norway::from_str(text)?)
    }

    fn set_value(&self, text: &str, path: &[&str], value: &Value) -> Result<String> {
        let (key, parent_keys) = path.split_last().context("the key path is empty")?;
        // Without an empty root mapping, new keys are written in block style.
        let file: YamlFile =
            String::from_iter(text.split_inclusive('\n').filter(|line| line.trim_end() != "{}")).parse()?;
        let document = file.ensure_document();
        if document.is_empty() {
            // Creates the root mapping, which a document that is only `---` lacks.
            document.set(path[0], Mapping::new_pending_block());
        }
        let mut mapping = document.as_mapping().context("the root is not a table")?;
        for key in parent_keys {
            // Drops `{}` or `null`. If it drops any other value, the verification of the edit fails.
            if mapping.get_mapping(key).is_none_or(|child| child.is_flow_style()) {
                mapping.set(key, Mapping::new_pending_block());
            }
            mapping = mapping.get_mapping(key).with_context(|| format!("`{key}` is not a table"))?;
        }
        let has_comments =
            mapping.find_entry_by_key(key).is_some_and(|entry| entry.to_string().contains('#'));
        // Replacing the whole value would drop the comments before it and between its items.
        match (mapping.get(key).filter(|_| has_comments), value) {
            (Some(YamlNode::Scalar(scalar)), _) if !scalar.value().is_empty() => {
                scalar.set_value(&value.to_string())
            }
            (Some(YamlNode::Sequence(list)), Value::Array(items)) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    if !list.set(index, to_yaml_node(item)?) {
                        list.push(to_yaml_node(item)?);
                    }
                }
                while list.remove(items.len()).is_some() {}
            }
            _ => mapping.set(key, to_yaml_node(value)?),
        }
        Ok(file.to_string())
    }
}

fn to_yaml_node(value: &Value) -> Result<Document> {
    Ok(value.to_string().parse()?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn edit_preserves_comments_and_other_values() {
        for text in [
            "",
            "{}\n",
            "---\n",
            "# 1\n",
            "# 1\n---\n# 2\nz: 1",
            "a: # 1\n# 2\nz: 1\n",
            "a: null # 1\nz: 1\n",
            "a: {} # 1\nz: 1\n",
            "'a':\n    other:  # 1\n    - x\n\n# 2\nz: |\n  text\n",
            "a:\n  b: old # 1\n  # 2\n  c: &anchor 1\nz: *anchor\n",
            "a:\n  b: # 1\n  c: 1\n",
            "a:\n  b:\n    # 1\n    old\n",
            "a:\n  b: |\n    old\n  # 1\n  c: 1\n",
            "a:\n  b: [] # 1\n  c: 1\n",
            "a:\n  b: [x, y, z] # 1\n  c: 1\n",
            "a:\n  b:\n  - x\n  c: 1\n",
            "a:\n  b:\n  # 1\n  - x",
            "a:\n  b: # 1\n  # 2\n  - x\n  # 3\n  c: 1\n",
            "a:\n  b:\n    - x # 1\n    # 2\n    - y\n    # 3\n    - z\n  # 4\n  c: 1\n",
        ] {
            for value in [json!(["--demo", "C:\\д \"x\" #: y"]), json!(["x"]), json!("true"), json!(30)] {
                let edited = Yaml.set_value(text, &["a", "b"], &value).expect(text);
                let mut expected = Yaml.parse_text(text).unwrap();
                let is_list_replaced = expected["a"]["b"].is_array() && !value.is_array();
                expected["a"]["b"] = value;
                assert_eq!(Yaml.parse_text(&edited).ok(), Some(expected), "{text}\n{edited}");
                let count_comments = |text: &str| text.matches("# ").count();
                assert!(
                    is_list_replaced || count_comments(&edited) == count_comments(text),
                    "{text}\n{edited}"
                );
            }
        }
    }
}
