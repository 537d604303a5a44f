//! Translates literals and operators.

use melbis_wire::{Cell, Code, Refusal};
use sqlparser::tokenizer::Token;

use super::allow_list::{INFIX_OPERATORS, Precedence};
use super::query::check_column_count;
use super::translator::{Operand, Translator};
use super::types::{DIVISION_SCALE_INCREMENT, MAX_SCALE, Type, Wrapper};
use super::{Result, build_unsupported_error};

/// Each operator becomes a nested call, and SQLite's parser has a limited stack.
const MAX_CHAIN_TERMS: usize = 500;
const DATE_UNITS: &str = "DAY WEEK MONTH QUARTER YEAR";
const TIME_UNITS: &str = "SECOND MINUTE HOUR";
/// The functions that may be called without parentheses.
const NILADIC_FUNCTIONS: &str = "CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP UTC_DATE UTC_TIMESTAMP";

/// Returns the type of the result of the arithmetic `function`, for operands of numeric types.
pub(super) fn infer_arithmetic_type(function: &str, left: Type, right: Type) -> Type {
    match (function, left.get_scale().zip(right.get_scale())) {
        ("div", _) => Type::Integer,
        (_, None) => Type::Double,
        ("divide", Some((scale, _))) => Type::Decimal((scale + DIVISION_SCALE_INCREMENT).min(MAX_SCALE)),
        ("multiply", Some((left, right))) if left + right > 0 => Type::Decimal((left + right).min(MAX_SCALE)),
        _ => left.merge_with(right),
    }
}

/// Returns the elements of a row constructor, or else the operand itself.
fn get_elements(operand: &Operand) -> &[Operand] {
    if operand.elements.is_empty() { std::slice::from_ref(operand) } else { &operand.elements }
}

fn build_parentheses() -> Wrapper {
    Wrapper::new("(", ")")
}

impl Translator<'_> {
    pub fn parse_expression(&mut self) -> Result<Operand> {
        self.parse_operators_above(Precedence::Lowest)
    }

    /// Parses an expression whose operators bind more tightly than `min_precedence`.
    pub fn parse_operators_above(&mut self, min_precedence: Precedence) -> Result<Operand> {
        self.parse_nested(|translator| {
            let (mut left, mut term_count) = (translator.parse_prefixed()?, 1);
            while let Some(&(operator, precedence, function)) = translator.peek_operator()
                && precedence > min_precedence
            {
                term_count += usize::from(precedence > Precedence::And);
                if term_count > MAX_CHAIN_TERMS {
                    let message = format!("an expression has over {MAX_CHAIN_TERMS} terms, the maximum on the demo. Split it up.");
                    return Err(Refusal::new(Code::SqlError, message));
                }
                left = translator.parse_infix(left, operator, precedence, function)?;
            }
            Ok(left)
        })
    }

    fn peek_operator(&self) -> Option<&'static (&'static str, Precedence, &'static str)> {
        let sql = &self.fragments.get(self.index + usize::from(self.is_next("NOT")))?.sql;
        INFIX_OPERATORS.iter().find(|(operator, ..)| operator.eq_ignore_ascii_case(sql))
    }

    fn parse_infix(
        &mut self,
        left: Operand,
        operator: &str,
        precedence: Precedence,
        function: &str,
    ) -> Result<Operand> {
        let start = left.range.start;
        let is_negated = precedence == Precedence::Predicate && self.accept_as("NOT", "");
        let operator_index = self.index;
        self.expect_any(operator)?;
        let (wrapper, value_type) = match (precedence, operator) {
            (Precedence::Or | Precedence::And, _) => {
                self.replace_previous(if operator == function {
                    function.to_owned()
                } else {
                    format!("{function} ")
                });
                self.parse_operators_above(precedence)?;
                (Wrapper::default(), Type::Integer)
            }
            (Precedence::Xor, _) => {
                self.replace_previous(")) <> (NOT (");
                self.parse_operators_above(precedence)?;
                (Wrapper::new("((NOT (", ")))"), Type::Integer)
            }
            (_, "IS") => {
                self.accept_any("NOT");
                if !self.accept_as("UNKNOWN", "NULL") {
                    self.expect_any("NULL TRUE FALSE")?;
                }
                (build_parentheses(), Type::Integer)
            }
            (Precedence::Comparison, _) => {
                self.replace_previous(function);
                let right = self.parse_operators_above(precedence)?;
                self.prepare_comparison(&left, &[right])?;
                (build_parentheses(), Type::Integer)
            }
            (Precedence::Predicate, _) => (self.parse_predicate(&left, operator, function)?, Type::Integer),
            (_, "COLLATE") => (Wrapper::default(), self.parse_collation(&left)?),
            (_, "->" | "->>") => {
                self.replace_previous(",");
                self.convert_operand(&left, Type::Json)?;
                self.parse_operators_above(precedence)?;
                let extraction = Wrapper::from_function(function);
                match operator {
                    "->" => (extraction, Type::Json),
                    _ => (extraction.chain(Wrapper::from_function("json_unquote")), Type::CaseSensitiveText),
                }
            }
            (Precedence::Sum, _) if self.is_next("INTERVAL") => {
                self.replace_previous(",");
                let function = if operator == "+" { "date_add" } else { "date_sub" };
                (Wrapper::from_function(function), self.parse_interval(&left)?)
            }
            _ => {
                self.rewrites.replace_fragment(operator_index, ",");
                let right = self.parse_operators_above(precedence)?;
                let value_type = if matches!(precedence, Precedence::Sum | Precedence::Product) {
                    infer_arithmetic_type(
                        function,
                        self.convert_to_number(&left)?,
                        self.convert_to_number(&right)?,
                    )
                } else {
                    self.convert_operand(&left, Type::Integer)?;
                    self.convert_operand(&right, Type::Integer).map(|()| Type::Integer)?
                };
                (Wrapper::from_function(function), value_type)
            }
        };
        let wrapper = if is_negated { wrapper.chain(Wrapper::new("(NOT ", ")")) } else { wrapper };
        Ok(self.finish_operand(start, wrapper, value_type))
    }

    /// Parses what follows `IN`, `BETWEEN`, `LIKE` or `REGEXP`, and returns the wrapper of the predicate.
    fn parse_predicate(&mut self, left: &Operand, operator: &str, function: &str) -> Result<Wrapper> {
        match operator {
            "IN" if self.is_query_in_parentheses() => {
                let query = self.parse_subquery()?;
                check_column_count(query.columns.len(), get_elements(left).len())?;
                let mut wrappers = Vec::new();
                for (element, column) in get_elements(left).iter().zip(&query.columns) {
                    let common = element.value_type.get_comparison_type(column.value_type)?;
                    let wrapper = element.value_type.convert_for_comparison(common)?;
                    self.rewrites.wrap_range(&element.range, wrapper.chain(common.get_collation()?));
                    wrappers.push(column.value_type.convert_for_comparison(common)?);
                }
                self.convert_query(&query, &wrappers)?;
            }
            "IN" => {
                self.expect_any("(")?;
                let items = self.parse_list(Self::parse_expression)?;
                self.expect_any(")")?;
                self.prepare_comparison(left, &items)?;
            }
            "BETWEEN" => {
                let lower_bound = self.parse_operators_above(Precedence::Predicate)?;
                self.expect_any("AND")?;
                let upper_bound = self.parse_operators_above(Precedence::Comparison)?;
                self.prepare_comparison(left, &[lower_bound, upper_bound])?;
            }
            _ => {
                self.replace_previous(",");
                let mut operands = vec![left.clone(), self.parse_operators_above(Precedence::Predicate)?];
                if operator == "LIKE" && self.accept_as("ESCAPE", ",") {
                    operands.push(self.parse_operators_above(Precedence::Predicate)?);
                }
                let common =
                    operands.iter().map(|operand| operand.value_type).fold(Type::Text, Type::merge_with);
                // MySQL rejects a regular expression on a binary string.
                let common = if common == Type::Binary && operator != "LIKE" { Type::Text } else { common };
                operands.iter().try_for_each(|operand| self.convert_operand(operand, common))?;
                let variant = if common == Type::Text { "" } else { "_case_sensitive" };
                return Ok(Wrapper::from_function(&format!("{function}{variant}")));
            }
        }
        Ok(build_parentheses())
    }

    /// Converts `left` and `others` so that SQLite compares them as MySQL does.
    pub fn prepare_comparison(&mut self, left: &Operand, others: &[Operand]) -> Result<()> {
        let elements = get_elements(left);
        others.iter().try_for_each(|other| check_column_count(get_elements(other).len(), elements.len()))?;
        for (index, element) in elements.iter().enumerate() {
            let others = others.iter().map(|other| &get_elements(other)[index]);
            let common = self.find_comparison_type(element, others.clone())?;
            for operand in others.chain([element]) {
                self.rewrites.wrap_range(&operand.range, operand.value_type.convert_for_comparison(common)?);
            }
            self.rewrites.wrap_range(&element.range, common.get_collation()?);
        }
        Ok(())
    }

    pub fn find_comparison_type<'b>(
        &self,
        left: &Operand,
        others: impl Iterator<Item = &'b Operand>,
    ) -> Result<Type> {
        let mut common = Type::Null;
        for other in others.filter(|other| other.value_type != Type::Null) {
            let is_short_literal = matches!(&self.fragments[other.range.clone()], [literal]
                if matches!(&literal.token, Token::Number(digits, _) if digits.len() <= f64::DIGITS as usize));
            let pair_type = match left.value_type {
                // Both are exact as floats, and the column's index stays usable.
                Type::StoredDecimal(_) if is_short_literal => Type::Double,
                left_type => left_type.get_comparison_type(other.value_type)?,
            };
            if common != Type::Null && common.is_text() != pair_type.is_text() {
                return Err(build_unsupported_error(
                    "comparing text with a list of both text and other types",
                ));
            }
            common = common.get_comparison_type(pair_type)?;
        }
        Ok(if common == Type::Null { left.value_type } else { common })
    }

    fn parse_collation(&mut self, left: &Operand) -> Result<Type> {
        self.replace_previous("");
        let value_type = match self.expect_identifier()?.to_lowercase().as_str() {
            "utf8mb4_bin" => Type::CaseSensitiveText,
            "utf8mb4_0900_ai_ci" if left.value_type == Type::Text => Type::Text,
            name => return Err(build_unsupported_error(&format!("COLLATE {name} here"))),
        };
        self.replace_previous("");
        self.convert_operand(left, value_type).map(|()| value_type)
    }

    /// Translates `INTERVAL 3 DAY` to `3, 'DAY'`, and returns the type of `date` shifted by it.
    pub fn parse_interval(&mut self, date: &Operand) -> Result<Type> {
        self.expect_any("INTERVAL")?;
        self.replace_previous("");
        let amount = self.parse_expression()?;
        let unit_index = self.index;
        self.parse_unit(", ")?;
        self.prepare_date_shift(date, &amount, unit_index)
    }

    /// Parses the name of a time unit, and replaces it with `separator` and a string.
    pub fn parse_unit(&mut self, separator: &str) -> Result<()> {
        let unit = self.expect_identifier()?.to_uppercase();
        if !self.matches_at(self.index - 1, DATE_UNITS) && !self.matches_at(self.index - 1, TIME_UNITS) {
            return Err(build_unsupported_error(&format!("the time unit {unit}")));
        }
        self.replace_previous(format!("{separator}'{unit}'"));
        Ok(())
    }

    /// Converts `amount`, and returns the type of `date` shifted by that many of the unit at `unit_index`.
    pub fn prepare_date_shift(
        &mut self,
        date: &Operand,
        amount: &Operand,
        unit_index: usize,
    ) -> Result<Type> {
        if self.matches_at(unit_index, "SECOND") && !matches!(amount.value_type, Type::Integer | Type::Null) {
            return Err(build_unsupported_error("an interval of seconds that is not an integer"));
        }
        self.convert_operand(amount, Type::Integer)?;
        date.value_type.convert_to(Type::DateTime)?;
        let adds_time = date.value_type == Type::Date && self.matches_at(unit_index, TIME_UNITS);
        Ok(if adds_time { Type::DateTime } else { date.value_type })
    }

    fn parse_prefixed(&mut self) -> Result<Operand> {
        let start = self.index;
        if self.accept_any("NOT") {
            self.parse_operators_above(Precedence::And)?;
        } else if self.accept_as("!", "NOT ") {
            self.parse_operators_above(Precedence::BitXor)?;
        } else if self.accept_any("EXISTS") {
            self.parse_subquery()?;
        } else if self.is_next("- + BINARY") {
            return self.parse_unary_operator();
        } else {
            return self.parse_primary();
        }
        Ok(self.finish_operand(start, build_parentheses(), Type::Integer))
    }

    fn parse_unary_operator(&mut self) -> Result<Operand> {
        let start = self.index;
        self.index += 1;
        self.replace_previous("");
        let operand = self.parse_operators_above(Precedence::BitXor)?;
        if self.matches_at(start, "+") {
            return Ok(Operand { range: start..self.index, ..operand });
        }
        if self.matches_at(start, "BINARY") {
            return Ok(self.finish_operand(
                start,
                operand.value_type.convert_to(Type::Binary)?,
                Type::Binary,
            ));
        }
        let value_type = self.convert_to_number(&operand)?;
        let constant = operand.constant.and_then(i64::checked_neg);
        let wrapper =
            if constant.is_some() { Wrapper::new("(- ", ")") } else { Wrapper::from_function("negate") };
        Ok(Operand { constant, ..self.finish_operand(start, wrapper, value_type) })
    }

    fn parse_primary(&mut self) -> Result<Operand> {
        let start = self.index;
        let precedes_string = matches!(
            self.fragments.get(start + 1).map(|fragment| &fragment.token),
            Some(Token::SingleQuotedString(_))
        );
        let value_type = match self.peek_token() {
            Token::LParen if self.is_query_in_parentheses() => self.parse_scalar_subquery()?,
            Token::LParen => return self.parse_parenthesized(),
            Token::Word(_) if self.accept_any("NULL DEFAULT") => Type::Null,
            Token::Word(_) if self.accept_any("TRUE FALSE") => Type::Integer,
            Token::Word(_) if self.accept_any("CASE") => self.parse_case()?,
            Token::Word(_) if self.matches_at(start + 1, "(") || self.is_next(NILADIC_FUNCTIONS) => {
                return self.parse_call();
            }
            Token::Word(word) if precedes_string && self.accept_as("DATE TIME TIMESTAMP", "") => {
                let value_type = Type::from_sql_type(&word.value.to_lowercase());
                self.index += 1;
                return Ok(self.finish_operand(start, Type::Text.convert_to(value_type)?, value_type));
            }
            Token::Word(_) if self.is_next("INTERVAL SELECT FROM WHERE") => {
                return Err(self.build_syntax_error());
            }
            Token::Word(_) => self.parse_column()?,
            _ => return self.parse_literal(),
        };
        Ok(Operand::new(start..self.index, value_type))
    }

    fn parse_literal(&mut self) -> Result<Operand> {
        let index = self.index;
        let (value_type, constant) = match self.peek_token() {
            Token::Number(digits, _) if let Ok(integer) = digits.parse() => (Type::Integer, Some(integer)),
            Token::Number(digits, _) if digits.contains(['e', 'E']) => (Type::Double, None),
            Token::Number(digits, _) => {
                self.rewrites.replace_fragment(index, format!("'{digits}'"));
                (Type::Decimal(digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as u32)), None)
            }
            Token::SingleQuotedString(_) => (Type::Text, None),
            Token::HexStringLiteral(digits) if digits.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                self.rewrites.replace_fragment(index, format!("X'{}{digits}'", "0".repeat(digits.len() % 2)));
                (Type::Binary, None)
            }
            Token::Placeholder(_) => match self.find_param(index) {
                // Any integer passes the checks that are repeated once the value is known.
                None => (Type::Null, Some(0)),
                Some(Cell::Null) => (Type::Null, None),
                Some(Cell::Int(integer)) => (Type::Integer, Some(*integer)),
                Some(Cell::Float(_)) => (Type::Double, None),
                Some(Cell::Text(_)) => (Type::Text, None),
                Some(Cell::Bytes(_)) => (Type::Binary, None),
            },
            _ => return Err(self.build_syntax_error()),
        };
        self.index += 1;
        Ok(Operand { constant, ..Operand::new(index..self.index, value_type) })
    }

    fn parse_parenthesized(&mut self) -> Result<Operand> {
        let start = self.index;
        self.expect_any("(")?;
        let mut elements = self.parse_list(Self::parse_expression)?;
        self.expect_any(")")?;
        Ok(match elements.len() {
            1 => Operand { range: start..self.index, ..elements.remove(0) },
            _ => Operand { elements, ..Operand::new(start..self.index, Type::Unknown) },
        })
    }

    fn parse_case(&mut self) -> Result<Type> {
        let subject = if self.is_next("WHEN") { None } else { Some(self.parse_expression()?) };
        let (mut conditions, mut results) = (Vec::new(), Vec::new());
        while self.accept_any("WHEN") {
            conditions.push(self.parse_expression()?);
            self.expect_any("THEN")?;
            results.push(self.parse_expression()?);
        }
        if self.accept_any("ELSE") {
            results.push(self.parse_expression()?);
        }
        self.expect_any("END")?;
        if let Some(subject) = subject {
            self.prepare_comparison(&subject, &conditions)?;
        }
        self.merge_operands(&results).map(Type::to_branch_result)
    }
}
