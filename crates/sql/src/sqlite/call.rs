//! Translates function calls by the rules of the allow-list.

use sqlparser::tokenizer::Token;

use super::allow_list::{AGGREGATE_FUNCTIONS, Function, Precedence, Rule, SCALAR_FUNCTIONS};
use super::expression::infer_arithmetic_type;
use super::translator::{Operand, Translator};
use super::types::{MAX_SCALE, Type, Wrapper};
use super::{Result, build_unsupported_error};

/// Returns the type code of the parameter for each of `argument_count` arguments, if `params` accepts that many.
fn match_params(params: &str, argument_count: usize) -> Option<Vec<char>> {
    let mut groups = params.split('|');
    let [required, optional, repeated] = [(); 3].map(|()| groups.next().unwrap_or_default());
    let excess_count = argument_count.checked_sub(required.len())?.saturating_sub(optional.len());
    let param_codes = required.chars().chain(optional.chars()).chain(repeated.chars().cycle());
    excess_count.is_multiple_of(repeated.len()).then(|| param_codes.take(argument_count).collect())
}

impl Translator<'_> {
    pub fn parse_call(&mut self) -> Result<Operand> {
        let start = self.index;
        let find_function = |functions: &'static [Function]| {
            functions.iter().find(|(names, ..)| self.matches_at(start, names))
        };
        let aggregate = find_function(AGGREGATE_FUNCTIONS);
        let function = aggregate.or_else(|| find_function(SCALAR_FUNCTIONS));
        let name = self.expect_identifier()?.to_uppercase();
        let &(names, params, rule) =
            function.ok_or_else(|| build_unsupported_error(&format!("the function {name}")))?;
        let emulation = format!("mysql_{}", names.split(' ').next().unwrap_or(names).to_lowercase());
        match rule {
            Rule::Native(_) | Rule::NullIf | Rule::InsertedValue => {}
            Rule::Choice(native) | Rule::Extremum(native) => self.replace_previous(native),
            Rule::Cast => self.replace_previous(""),
            _ => self.replace_previous(emulation),
        }
        if !self.accept_any("(") {
            let Rule::Emulated(value_type) = rule else { return Err(self.build_syntax_error()) };
            return Ok(self.finish_operand(start, Wrapper::new("", "()"), value_type));
        }
        // In an aggregate's arguments, a select item never hides a column.
        let grouping = self.get_scope().grouping.take_if(|_| aggregate.is_some());
        let value_type = match rule {
            Rule::Cast => self.parse_cast()?,
            Rule::Trim => self.parse_trim()?,
            Rule::GroupConcat => self.parse_group_concat()?,
            Rule::InsertedValue => self.parse_column()?,
            Rule::DateShift => {
                let date = self.parse_expression()?;
                self.expect_any(",")?;
                self.parse_interval(&date)?
            }
            _ if name == "COUNT" && self.accept_any("*") => Type::Integer,
            _ => self.parse_arguments(&name, params, rule, aggregate.is_some())?,
        };
        self.expect_any(")")?;
        if grouping.is_some() {
            self.get_scope().grouping = grouping;
        }
        if aggregate.is_some() && self.accept_any("OVER") {
            if self.is_next("(") {
                self.parse_window_definition()?
            } else {
                self.expect_identifier().map(drop)?
            }
        }
        let result_type = if name == "IF" { value_type.to_branch_result() } else { value_type.to_computed() };
        Ok(self.finish_operand(start, value_type.convert_to(value_type.to_computed())?, result_type))
    }

    fn parse_arguments(&mut self, name: &str, params: &str, rule: Rule, is_aggregate: bool) -> Result<Type> {
        let is_distinct = is_aggregate && self.accept_any("DISTINCT");
        let (separators, min_precedence) = match name {
            "SUBSTRING" | "SUBSTR" | "EXTRACT" => (", FROM FOR", Precedence::Lowest),
            "POSITION" => ("IN", Precedence::Predicate),
            _ => (",", Precedence::Lowest),
        };
        let mut arguments = Vec::new();
        if params.starts_with('u') {
            self.parse_unit("")?;
            arguments.push(Operand::new(self.index - 1..self.index, Type::Text));
        } else if !self.is_next(")") {
            arguments.push(self.parse_operators_above(min_precedence)?);
        }
        while self.accept_as(separators, ",") {
            arguments.push(self.parse_expression()?);
        }
        let param_codes = match_params(params, arguments.len())
            .ok_or_else(|| build_unsupported_error(&format!("{name} with {} arguments", arguments.len())))?;
        for (argument, param_code) in arguments.iter_mut().zip(&param_codes) {
            self.convert_argument(name, argument, *param_code)?;
        }
        if is_distinct {
            arguments.iter().try_for_each(|argument| self.convert_to_key(argument))?;
        }
        self.infer_result_type(name, rule, &arguments, &param_codes)
    }

    fn convert_argument(&mut self, name: &str, argument: &mut Operand, param_code: char) -> Result<()> {
        let source = argument.value_type;
        let target = match (param_code, source) {
            ('c', Type::CaseSensitiveText | Type::Json) => {
                return Err(build_unsupported_error(&format!("{name} of case-sensitive text")));
            }
            ('b' | 'h', Type::Binary) | ('t', Type::Time) => source,
            ('s' | 'b', Type::CaseSensitiveText | Type::Json) => Type::CaseSensitiveText,
            ('h', _) if source.is_number() => Type::Integer,
            ('s' | 'c' | 'b' | 'h', _) => Type::Text,
            ('n', _) => source.to_numeric(),
            ('i', _) => Type::Integer,
            ('f', _) => Type::Double,
            ('j', _) => Type::Json,
            ('d' | 't', _) => return source.convert_to(Type::DateTime).map(drop),
            ('v', _) => return self.convert_to_json_value(argument),
            _ => source,
        };
        self.convert_operand(argument, target)?;
        argument.value_type = target;
        Ok(())
    }

    fn convert_to_json_value(&mut self, argument: &Operand) -> Result<()> {
        let range = &argument.range;
        // MySQL stores the result of a predicate as a JSON boolean, and the types here do not distinguish it.
        let is_predicate = |index| {
            self.matches_at(
                index,
                "= <=> <> != < <= > >= IS IN BETWEEN LIKE REGEXP RLIKE NOT ! AND OR XOR EXISTS TRUE FALSE",
            )
        };
        let wrapper = match argument.value_type {
            Type::Integer if range.len() == 1 && self.matches_at(range.start, "TRUE FALSE") => {
                Wrapper::new("iif(", ", 'true', 'false')")
            }
            Type::Integer
                if !self.matches_at(range.start + 1, "SELECT") && range.clone().any(is_predicate) =>
            {
                return Err(build_unsupported_error("a condition as a JSON value"));
            }
            Type::Double => Wrapper::from_function("json_double"),
            Type::DateTime | Type::Time => Wrapper::new("mysql_json_string(", " || '.000000')"),
            source if source.is_number() || source == Type::Json => {
                source.convert_to(source.to_computed())?
            }
            source => source.convert_to(Type::Text)?.chain(Wrapper::from_function("json_string")),
        };
        self.rewrites.wrap_range(range, wrapper);
        Ok(())
    }

    fn is_text_literal(&self, operand: &Operand) -> bool {
        matches!(&self.fragments[operand.range.clone()], [only] if matches!(only.token, Token::SingleQuotedString(_) | Token::Placeholder(_)))
    }

    fn infer_result_type(
        &mut self,
        name: &str,
        rule: Rule,
        arguments: &[Operand],
        param_codes: &[char],
    ) -> Result<Type> {
        let types = Vec::from_iter(arguments.iter().map(|argument| argument.value_type));
        let first_type = types.first().copied().unwrap_or(Type::Null);
        Ok(match rule {
            Rule::Emulated(Type::Text)
                if types.contains(&Type::CaseSensitiveText) && !matches!(name, "MD5" | "HEX") =>
            {
                Type::CaseSensitiveText
            }
            _ if name == "FROM_UNIXTIME" && !matches!(first_type, Type::Integer | Type::Null) => {
                return Err(build_unsupported_error("FROM_UNIXTIME of a value that is not an integer"));
            }
            // MySQL then returns a `DECIMAL`, because the text could have a fraction of a second.
            _ if name == "UNIX_TIMESTAMP" && first_type.is_text() && !self.is_text_literal(&arguments[0]) => {
                return Err(build_unsupported_error("UNIX_TIMESTAMP of computed text (use CAST)"));
            }
            Rule::Emulated(value_type) | Rule::Native(value_type) => value_type,
            Rule::Choice(_) => {
                let choices = arguments.iter().zip(param_codes).filter(|(_, param_code)| **param_code == 'm');
                self.merge_operands(&Vec::from_iter(choices.map(|(argument, _)| argument.clone())))?
            }
            // An aggregate of a `DECIMAL` column is converted once, after the comparisons.
            Rule::Extremum(_) if arguments.len() == 1 => {
                self.convert_to_key(&arguments[0]).map(|()| first_type)?
            }
            Rule::Extremum(_) => {
                if types.iter().any(|value_type| value_type.is_text())
                    && types.iter().any(|value_type| !value_type.is_text() && *value_type != Type::Null)
                {
                    return Err(build_unsupported_error(&format!(
                        "{name} of both text and other types (use CAST)"
                    )));
                }
                self.find_comparison_type(&arguments[0], arguments[1..].iter())?;
                let merged = self.merge_operands(arguments)?;
                self.rewrites.wrap_range(&arguments[0].range, merged.get_collation()?);
                merged
            }
            Rule::Arithmetic(operation) => {
                infer_arithmetic_type(operation, first_type, types[types.len() - 1])
            }
            Rule::Rounding if let Type::Decimal(scale) = first_type => {
                let digits = arguments.get(1).map_or(Some(0), |digits| digits.constant);
                let digits = digits.ok_or_else(|| {
                    build_unsupported_error(&format!("{name} of a DECIMAL to a computed scale"))
                })?;
                // MySQL never keeps more digits than the argument displays.
                if digits > scale.into() {
                    self.rewrites
                        .wrap_range(&arguments[1].range, Wrapper::new("min(", format!(", {scale})")));
                }
                Type::Decimal(digits.clamp(0, scale.into()) as u32)
            }
            Rule::Integral if first_type != Type::Double => Type::Integer,
            Rule::Sum => first_type.merge_with(Type::Decimal(0)),
            Rule::Average => infer_arithmetic_type("divide", first_type, Type::Integer),
            Rule::NullIf => {
                let common = self.find_comparison_type(&arguments[0], arguments[1..].iter())?;
                if !first_type.convert_for_comparison(common)?.is_empty() {
                    return Err(build_unsupported_error("NULLIF of values of different types (use CAST)"));
                }
                self.prepare_comparison(&arguments[0], &arguments[1..]).map(|()| first_type)?
            }
            Rule::Field => {
                let is_all =
                    |expected: Type| types.iter().all(|actual| *actual == expected || *actual == Type::Null);
                let common = if is_all(Type::Text) { Type::Text } else { Type::Double };
                if common == Type::Double && !types.iter().any(|value_type| value_type.is_number()) {
                    return Err(build_unsupported_error(
                        "FIELD of values other than numbers or case-insensitive text",
                    ));
                }
                arguments.iter().try_for_each(|argument| self.convert_operand(argument, common))?;
                Type::Integer
            }
            Rule::TimestampAdd => {
                self.prepare_date_shift(&arguments[2], &arguments[1], arguments[0].range.start)?
            }
            _ => first_type,
        })
    }

    /// Parses the arguments of `CAST(value AS type)`, `CONVERT(value, type)` or `CONVERT(value USING utf8mb4)`.
    fn parse_cast(&mut self) -> Result<Type> {
        let operand = self.parse_expression()?;
        let (type_start, source) = (self.index, operand.value_type);
        self.expect_any("AS , USING")?;
        let type_name = self.expect_identifier()?.to_uppercase();
        let mut sizes = Vec::new();
        if self.accept_any("(") {
            sizes = self.parse_list(|translator| {
                let size = translator.parse_expression()?.constant.and_then(|size| u32::try_from(size).ok());
                size.ok_or_else(|| translator.build_syntax_error())
            })?;
            self.expect_any(")")?;
        }
        let convert_to = |target| source.convert_to(target).map(|wrapper| (wrapper, target));
        let convert_to_text = || match source {
            Type::Binary => Ok(Wrapper::from_function("concat")),
            _ => source.convert_to(Type::Text),
        };
        let (wrapper, target) = match (type_name.as_str(), sizes.as_slice()) {
            ("SIGNED", []) => convert_to(Type::Integer)?,
            ("UNSIGNED", []) => {
                (source.convert_to(Type::Integer)?.chain(Wrapper::from_function("unsigned")), Type::Integer)
            }
            ("DECIMAL", [] | [_] | [_, 0..=MAX_SCALE]) => {
                let (precision, scale) = (sizes.first().unwrap_or(&10), sizes.get(1).copied().unwrap_or(0));
                let number = if source.is_text() {
                    Wrapper::default()
                } else {
                    source.convert_to(source.to_numeric())?
                };
                (number.chain(Wrapper::from_cast(*precision, scale)), Type::Decimal(scale))
            }
            ("CHAR" | "UTF8MB4", []) => (convert_to_text()?, Type::Text),
            ("CHAR", [length]) => {
                (convert_to_text()?.chain(Wrapper::new("mysql_left(", format!(", {length})"))), Type::Text)
            }
            ("BINARY", []) => convert_to(Type::Binary)?,
            ("DOUBLE" | "DATE" | "DATETIME" | "TIME" | "JSON", []) => {
                convert_to(Type::from_sql_type(&type_name.to_lowercase()))?
            }
            _ => return Err(build_unsupported_error(&format!("this conversion to {type_name}"))),
        };
        if target == Type::Integer {
            self.accept_any("INTEGER INT");
        }
        self.rewrites.erase_range(type_start..self.index);
        self.rewrites.wrap_range(&operand.range, wrapper);
        Ok(target)
    }

    /// Translates `[side] [padding] FROM text` to `'side', padding, text`.
    fn parse_trim(&mut self) -> Result<Type> {
        let side = ["LEADING", "TRAILING", "BOTH"].into_iter().find(|side| self.is_next(side));
        self.replace_previous(format!("('{}', ", side.unwrap_or("BOTH")));
        self.accept_as("LEADING TRAILING BOTH", "");
        let mut operands =
            if self.accept_as("FROM", "") { Vec::new() } else { vec![self.parse_expression()?] };
        if operands.is_empty() || self.accept_as("FROM", ",") {
            operands.push(self.parse_expression()?);
        }
        self.convert_to_text(&mut operands, "TRIM", 's')
    }

    /// Converts `operands` for parameters of the text kind `param_code`, and returns their common type.
    fn convert_to_text(&mut self, operands: &mut [Operand], name: &str, param_code: char) -> Result<Type> {
        operands.iter_mut().try_for_each(|operand| self.convert_argument(name, operand, param_code))?;
        Ok(operands.iter().map(|operand| operand.value_type).fold(Type::Text, Type::merge_with))
    }

    /// Translates the arguments to `is_distinct, separator, values… ORDER BY …`.
    fn parse_group_concat(&mut self) -> Result<Type> {
        let open_index = self.index - 1;
        let is_distinct = self.accept_as("DISTINCT", "");
        let mut values = self.parse_list(Self::parse_expression)?;
        let value_type =
            self.convert_to_text(&mut values, "GROUP_CONCAT(DISTINCT)", if is_distinct { 'c' } else { 's' })?;
        self.parse_order_clause(|translator| match translator.peek_token() {
            Token::Number(..) => Err(build_unsupported_error("ORDER BY a position in GROUP_CONCAT")),
            _ => translator.parse_key(),
        })?;
        let mut separator = "','";
        if self.accept_as("SEPARATOR", "") {
            let Token::SingleQuotedString(_) = self.peek_token() else {
                return Err(self.build_syntax_error());
            };
            separator = &self.fragments[self.index].sql;
            self.index += 1;
            self.replace_previous("");
        }
        self.rewrites.replace_fragment(open_index, format!("({}, {separator}, ", u8::from(is_distinct)));
        Ok(value_type)
    }

    pub fn parse_window_definition(&mut self) -> Result<()> {
        self.expect_any("(")?;
        if !self.is_next("PARTITION ORDER ROWS RANGE )") {
            self.expect_identifier()?;
        }
        if self.accept_any("PARTITION") {
            self.expect_any("BY")?;
            self.parse_list(Self::parse_key)?;
        }
        self.parse_order_clause(Self::parse_key)?;
        let allows_offsets = self.is_next("ROWS");
        if self.accept_any("ROWS RANGE") {
            while !self.is_next(")") {
                match self.peek_token() {
                    Token::Number(..) | Token::Placeholder(_) if allows_offsets => self.index += 1,
                    _ if self.accept_any("BETWEEN AND UNBOUNDED PRECEDING FOLLOWING CURRENT ROW") => {}
                    _ => return Err(build_unsupported_error("a RANGE frame with an offset")),
                }
            }
        }
        self.expect_any(")")
    }
}
