//! Lists the functions that a file declares, with their parameters.

use mago_syntax::cst::{Function, Node, Program};

use super::decode_lossy;

/// Returns each function's name and parenthesized parameter list. Methods and closures are excluded.
pub(super) fn list_declared_functions(program: &Program) -> Vec<(String, String)> {
    let (mut functions, mut pending) = (Vec::new(), vec![Node::Program(program)]);
    while let Some(node) = pending.pop() {
        match node {
            Node::Function(function) => {
                functions.push((
                    decode_lossy(function.name.value),
                    format_signature(function, program.source_text),
                ));
            }
            Node::Expression(_) | Node::ClassLikeMember(_) => {}
            _ => node.visit_children(|child| pending.push(child)),
        }
    }
    functions.reverse();
    functions
}

fn format_signature(function: &Function, code: &[u8]) -> String {
    let list = &function.parameter_list;
    let (start, end) =
        (list.left_parenthesis.end.offset as usize, list.right_parenthesis.start.offset as usize);
    let parameters = decode_lossy(code.get(start..end).unwrap_or_default());
    format!("({})", parameters.split_whitespace().collect::<Vec<_>>().join(" ").trim_end_matches(','))
}
