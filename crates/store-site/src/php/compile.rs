//! Detects code that PHP 8.3 rejects but the parser, which is lenient and supports later versions, accepts.

use std::collections::HashSet;
use std::mem::discriminant;

use mago_span::{HasSpan, Span};
use mago_syntax::cst::{
    Access, Call, ClassLikeMember, Expression, FunctionLikeReturnTypeHint, Hint, InlineKind, Literal,
    Modifier, Node, Program, Statement, UnaryPrefixOperator, UseItems, Variable,
};

use super::Outline;
use crate::syntax_error::SyntaxError;

type CompileError = (Span, &'static str);

/// The syntactic context of a node.
#[derive(Clone, Copy, Default)]
struct NodeContext {
    /// The number of enclosing loops and switches that `break` can exit.
    loop_depth: u64,
    /// Whether the node is an assignment target, where `[, $b]` is valid.
    is_assignment_target: bool,
    /// Whether the function is declared `void`.
    is_void: bool,
}

impl NodeContext {
    fn enter_node(self, node: Node) -> Self {
        let enter_function = |return_type: &Option<FunctionLikeReturnTypeHint>| Self {
            is_void: return_type
                .as_ref()
                .is_some_and(|return_type| matches!(return_type.hint, Hint::Void(_))),
            ..Self::default()
        };
        match node {
            Node::For(_) | Node::Foreach(_) | Node::While(_) | Node::DoWhile(_) | Node::Switch(_) => {
                Self { loop_depth: self.loop_depth + 1, ..self }
            }
            Node::ForeachTarget(_) => Self { is_assignment_target: true, ..self },
            Node::Function(function) => enter_function(&function.return_type_hint),
            Node::Closure(closure) => enter_function(&closure.return_type_hint),
            Node::Method(method) => enter_function(&method.return_type_hint),
            Node::PropertyHookList(_) => Self::default(),
            _ => self,
        }
    }
}

/// Traverses the tree once, iteratively, because the depth of an operator chain equals its length.
pub(super) fn inspect_program(program: &Program) -> (Outline, Option<SyntaxError>) {
    let mut outline = Outline::default();
    let mut first_error =
        find_misplaced_header(program).or_else(|| find_redeclaration(program.statements.as_slice()));
    let mut pending = vec![(Node::Program(program), NodeContext::default())];
    while let Some((node, context)) = pending.pop() {
        outline.record_node(node);
        first_error = first_error
            .or_else(|| find_unsupported_syntax(node))
            .or_else(|| find_compile_error(node, context));
        let child_context = context.enter_node(node);
        let first_child_index = pending.len();
        node.visit_children(|child| {
            if !is_skippable(child) {
                pending.push((child, child_context));
            }
        });
        if let Node::Assignment(_) = node {
            pending[first_child_index].1.is_assignment_target = true;
        }
        pending[first_child_index..].reverse();
    }
    let syntax_error = first_error.map(|(span, message)| {
        SyntaxError::from_offset(program.source_text, span.start.offset as usize, message)
    });
    (outline, syntax_error)
}

/// Returns whether `node` can contain neither a compile error nor an outline item.
fn is_skippable(node: Node) -> bool {
    matches!(
        node,
        Node::Keyword(_)
            | Node::Terminator(_)
            | Node::Hint(_)
            | Node::Literal(_)
            | Node::Identifier(_)
            | Node::LocalIdentifier(_)
            | Node::DirectVariable(_)
            | Node::Variable(Variable::Direct(_))
            | Node::BinaryOperator(_)
            | Node::AssignmentOperator(_)
    )
}

fn find_compile_error(
    node: Node,
    NodeContext { loop_depth, is_assignment_target, is_void }: NodeContext,
) -> Option<CompileError> {
    let check_jump = |keyword: Span, level: Option<&Expression>| {
        let level = match level {
            Some(Expression::Literal(Literal::Integer(level))) => level.value.unwrap_or(1),
            _ => 1,
        };
        (level > loop_depth).then_some((keyword, "There is no loop or switch to leave here"))
    };
    let require = |is_valid: bool, span: Span, message| (!is_valid).then_some((span, message));
    match node {
        Node::Break(jump) => check_jump(jump.r#break.span, jump.level),
        Node::Continue(jump) => check_jump(jump.r#continue.span, jump.level),
        Node::Assignment(assignment) => require(
            is_writable(assignment.lhs),
            assignment.operator.span(),
            "Only a variable can be assigned to",
        ),
        Node::UnaryPostfix(postfix) => {
            require(is_writable(postfix.operand), postfix.operator.span(), "Only a variable can be counted")
        }
        Node::Conditional(outer) => {
            let is_chained = matches!(outer.condition, Expression::Conditional(inner) if inner.then.or(outer.then).is_some());
            require(!is_chained, outer.question_mark, "A nested `? :` needs parentheses")
        }
        Node::Try(try_statement) => {
            let is_handled =
                !try_statement.catch_clauses.is_empty() || try_statement.finally_clause.is_some();
            require(is_handled, try_statement.r#try.span, "`try` needs a `catch` or a `finally`")
        }
        Node::MissingArrayElement(element) => {
            require(is_assignment_target, element.comma, "An array cannot have an empty element")
        }
        Node::Return(statement) => require(
            !is_void || statement.value.is_none(),
            statement.r#return.span,
            "A void function returns no value",
        ),
        Node::Method(method) => find_conflicting_modifier(method.modifiers.as_slice()),
        Node::PlainProperty(property) => {
            let is_declared = property.var.is_some() || !property.modifiers.is_empty();
            let undeclared =
                require(is_declared, property.span(), "A class contains only members, and no statements");
            undeclared.or_else(|| find_conflicting_modifier(property.modifiers.as_slice()))
        }
        Node::FunctionLikeParameterList(list) if list.parameters.len() > 1 => {
            let names = list
                .parameters
                .iter()
                .map(|parameter| (parameter.variable.name.to_vec(), parameter.variable.span));
            find_duplicate(names).map(|span| (span, "The parameter is declared twice"))
        }
        Node::Namespace(namespace) => find_redeclaration(namespace.statements().as_slice()),
        Node::Class(class) => {
            let methods = class.members.iter().filter_map(|member| match member {
                ClassLikeMember::Method(method) => {
                    Some((method.name.value.to_ascii_lowercase(), method.name.span))
                }
                _ => None,
            });
            find_duplicate(methods).map(|span| (span, "The method is declared twice"))
        }
        _ => None,
    }
}

fn find_unsupported_syntax(node: Node) -> Option<CompileError> {
    let check_unparenthesized_new = |object: &Expression, span: Span| {
        matches!(object, Expression::Instantiation(_) | Expression::AnonymousClass(_))
            .then_some((span, "Before PHP 8.4, `new` needs parentheses around it here"))
    };
    match node {
        Node::PropertyHookList(hooks) => Some((hooks.left_brace, "Property hooks need PHP 8.4")),
        Node::Modifier(
            Modifier::PublicSet(keyword) | Modifier::ProtectedSet(keyword) | Modifier::PrivateSet(keyword),
        ) => Some((keyword.span, "`(set)` visibility needs PHP 8.4")),
        Node::Pipe(pipe) => Some((pipe.operator, "The `|>` operator needs PHP 8.5")),
        Node::UnaryPrefixOperator(
            UnaryPrefixOperator::VoidCast(span, _)
            | UnaryPrefixOperator::UnsetCast(span, _)
            | UnaryPrefixOperator::RealCast(span, _),
        ) => Some((*span, "PHP 8.3 has no such cast")),
        Node::Call(Call::Method(call)) => check_unparenthesized_new(call.object, call.arrow),
        Node::Access(Access::Property(access)) => check_unparenthesized_new(access.object, access.arrow),
        _ => None,
    }
}

/// Includes `Clone`, because the parser treats `clone $a = $b` as an assignment to the clone expression.
fn is_writable(target: &Expression) -> bool {
    matches!(
        target,
        Expression::Clone(_)
            | Expression::Variable(_)
            | Expression::ArrayAccess(_)
            | Expression::ArrayAppend(_)
            | Expression::Array(_)
            | Expression::List(_)
            | Expression::Access(Access::Property(_) | Access::StaticProperty(_))
    )
}

/// Only `declare` may precede the first `namespace`; a BOM or a blank line may not.
fn find_misplaced_header(program: &Program) -> Option<CompileError> {
    let mut is_first = true;
    for statement in program.statements.iter() {
        match statement {
            Statement::Namespace(namespace) => {
                let message = "Nothing but `declare` may come before `namespace`, not even a BOM or a blank line before `<?php`";
                return (!is_first).then_some((namespace.namespace.span, message));
            }
            Statement::Declare(declare) if !is_first => {
                if declare.items.iter().any(|item| item.name.value.eq_ignore_ascii_case(b"strict_types")) {
                    return Some((declare.declare.span, "`strict_types` must be the very first statement"));
                }
            }
            Statement::OpeningTag(_)
            | Statement::ClosingTag(_)
            | Statement::Declare(_)
            | Statement::Noop(_) => {}
            Statement::Inline(inline) if inline.kind == InlineKind::Shebang => {}
            _ => is_first = false,
        }
    }
    None
}

fn find_redeclaration(statements: &[Statement]) -> Option<CompileError> {
    let functions = statements.iter().filter_map(|statement| match statement {
        Statement::Function(function) => Some((function.name.value.to_ascii_lowercase(), function.name.span)),
        _ => None,
    });
    let imports = statements.iter().filter_map(|statement| match statement {
        Statement::Use(use_statement) => match &use_statement.items {
            UseItems::Sequence(list) => Some(list.items.iter()),
            _ => None,
        },
        _ => None,
    });
    let aliases = imports.flatten().map(|item| {
        let alias = item.alias.as_ref().map_or(item.name.last_segment(), |alias| alias.identifier.value);
        (alias.to_ascii_lowercase(), item.name.span())
    });
    let duplicate_function = find_duplicate(functions).map(|span| (span, "The function is declared twice"));
    duplicate_function.or_else(|| {
        find_duplicate(aliases).map(|span| (span, "Another `use` line already imports this name"))
    })
}

fn find_conflicting_modifier(modifiers: &[Modifier]) -> Option<CompileError> {
    let is_visibility = |modifier: &Modifier| {
        matches!(modifier, Modifier::Public(_) | Modifier::Protected(_) | Modifier::Private(_))
    };
    let conflict = modifiers.iter().enumerate().find(|&(index, modifier)| {
        let is_conflicting = |earlier| {
            discriminant(earlier) == discriminant(modifier)
                || (is_visibility(earlier) && is_visibility(modifier))
        };
        modifiers[..index].iter().any(is_conflicting)
    });
    conflict.map(|(_, modifier)| (modifier.span(), "The modifier repeats or contradicts an earlier one"))
}

fn find_duplicate(mut names: impl Iterator<Item = (Vec<u8>, Span)>) -> Option<Span> {
    let mut unique_names = HashSet::new();
    names.find_map(|(name, span)| (!unique_names.insert(name)).then_some(span))
}
