use mago_syntax::cst::{Expression, Node, Use, UseItem, UseItems};

use super::decode_lossy;

/// The declarations, imports and calls of a PHP file.
#[derive(Debug, Default)]
pub struct Outline {
    /// The names of the declared functions.
    pub(super) functions: Vec<String>,
    /// Each name in a `use` statement, and its optional alias.
    pub(super) imports: Vec<(String, Option<String>)>,
    /// The names of called functions, as written.
    pub(super) calls: Vec<String>,
}

impl Outline {
    pub(super) fn record_node(&mut self, node: Node) {
        match node {
            Node::Function(function) => self.functions.push(decode_lossy(function.name.value)),
            Node::Use(use_statement) => self.record_use(use_statement),
            Node::FunctionCall(call) => self.record_call(call.function),
            Node::FunctionPartialApplication(callable) => self.record_call(callable.function),
            _ => {}
        }
    }

    fn record_call(&mut self, callee: &Expression) {
        if let Expression::Identifier(name) = callee {
            self.calls.push(decode_lossy(name.value()));
        }
    }

    fn record_use(&mut self, use_statement: &Use) {
        let (prefix, items): (&[u8], Vec<&UseItem>) = match &use_statement.items {
            UseItems::Sequence(list) => (b"", list.items.iter().collect()),
            UseItems::TypedSequence(list) => (b"", list.items.iter().collect()),
            UseItems::TypedList(list) => (list.namespace.value(), list.items.iter().collect()),
            UseItems::MixedList(list) => {
                (list.namespace.value(), list.items.iter().map(|typed_item| &typed_item.item).collect())
            }
        };
        for item in items {
            let name = format!("{}\\{}", decode_lossy(prefix), decode_lossy(item.name.value()));
            let alias = item.alias.as_ref().map(|alias| decode_lossy(alias.identifier.value));
            self.imports.push((name.trim_start_matches('\\').to_owned(), alias));
        }
    }

    /// Resolves `called_name` through the file's `use` statements.
    pub(super) fn resolve_name(&self, called_name: &str) -> String {
        if let Some(absolute) = called_name.strip_prefix('\\') {
            return absolute.to_owned();
        }
        let (first_segment, rest) = called_name.split_at(called_name.find('\\').unwrap_or(called_name.len()));
        let matches_first_segment = |(name, alias): &&(String, Option<String>)| {
            alias
                .as_deref()
                .or(name.rsplit('\\').next())
                .is_some_and(|local_name| local_name.eq_ignore_ascii_case(first_segment))
        };
        self.imports
            .iter()
            .find(matches_first_segment)
            .map_or_else(|| called_name.to_owned(), |(name, _)| [name, rest].concat())
    }
}
