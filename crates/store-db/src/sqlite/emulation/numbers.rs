//! Arithmetic, numeric functions and conversions.

use std::hash::{BuildHasher, RandomState};

use melbis_wire::Cell;
use rusqlite::types::ValueRef;

use super::super::values::format_decimal;
use super::Function;
use super::arguments::{Arguments, Failure, Result};
use super::decimal::Decimal;

pub(super) const FUNCTIONS: &[Function] = &[
    ("add", |call| call.get_number(0)?.add_number(call.get_number(1)?)?.to_cell()),
    ("subtract", |call| call.get_number(0)?.add_number(call.get_number(1)?.negate_number()?)?.to_cell()),
    ("negate", |call| call.get_number(0)?.negate_number()?.to_cell()),
    ("multiply", |call| {
        let (left, right) = (call.get_number(0)?, call.get_number(1)?);
        left.combine_with(right, i64::checked_mul, Decimal::multiply_by, |left, right| left * right)?
            .to_cell()
    }),
    ("divide", |call| call.get_number(0)?.divide_by(get_divisor(call)?)?.to_cell()),
    ("div", |call| {
        let (dividend, divisor) = (call.get_number(0)?.to_decimal()?, get_divisor(call)?.to_decimal()?);
        to_integer(dividend.combine_aligned(divisor, i128::checked_div)?.units).map(Cell::from)
    }),
    ("mod", |call| {
        let (dividend, divisor) = (call.get_number(0)?, get_divisor(call)?);
        let on_decimals = |left: Decimal, right| left.combine_aligned(right, i128::checked_rem);
        dividend.combine_with(divisor, i64::checked_rem, on_decimals, |left, right| left % right)?.to_cell()
    }),
    ("bit_or", |call| combine_bits(call, |left, right| left | right)),
    ("bit_and", |call| combine_bits(call, |left, right| left & right)),
    ("bit_xor", |call| combine_bits(call, |left, right| left ^ right)),
    ("shift_left", |call| combine_bits(call, |left, right| left.unbounded_shl(right.min(64) as u32))),
    ("shift_right", |call| combine_bits(call, |left, right| left.unbounded_shr(right.min(64) as u32))),
    ("unsigned", |call| to_unsigned(call.get_integer(0)? as u64)),
    ("integer", |call| call.get_integer(0).map(Cell::from)),
    ("parse_integer", |call| {
        let text = call.get_text(0)?;
        let (integer, _) = Decimal::from_text(read_numeric_prefix(call, &text, false)?)?.split_at_point();
        to_integer(integer).map(Cell::from)
    }),
    ("double", |call| match call.get_value(0) {
        ValueRef::Text(_) => {
            Number::Double(read_numeric_prefix(call, &call.get_text(0)?, true)?.parse().unwrap_or(0.0))
                .to_cell()
        }
        _ => call.get_double(0).map(Cell::from),
    }),
    ("decimal", evaluate_decimal),
    ("abs", |call| {
        let number = call.get_number(0)?;
        if number.to_double() < 0.0 { number.negate_number()?.to_cell() } else { number.to_cell() }
    }),
    ("sign", |call| Ok((call.get_double(0)?.partial_cmp(&0.0).ok_or(Failure::Null)? as i64).into())),
    ("round", |call| evaluate_round(call, false)),
    ("truncate", |call| evaluate_round(call, true)),
    ("limit_scale", |call| call.get_number(0)?.round_to(call.get_integer(1)?, false)?.to_cell()),
    ("floor", |call| round_toward(call, -1, f64::floor)),
    ("ceil", |call| round_toward(call, 1, f64::ceil)),
    ("pow", |call| Number::Double(call.get_double(0)?.powf(call.get_double(1)?)).to_cell()),
    ("sqrt", |call| {
        Some(call.get_double(0)?.sqrt()).filter(|root| !root.is_nan()).map(Cell::from).ok_or(Failure::Null)
    }),
    ("exp", |call| Number::Double(call.get_double(0)?.exp()).to_cell()),
    ("ln", |call| evaluate_logarithm(call, f64::ln)),
    ("log10", |call| evaluate_logarithm(call, f64::log10)),
    ("rand", |_| Ok(((RandomState::new().hash_one(()) >> 11) as f64 / (1_u64 << 53) as f64).into())),
    ("isnull", |call| Ok(call.is_null(0).into())),
    ("format", evaluate_format),
];

const MAX_SCALE: i64 = 30;

#[derive(Clone, Copy)]
pub(super) enum Number {
    Integer(i64),
    Decimal(Decimal),
    Double(f64),
}

fn build_range_error(type_name: &str) -> Failure {
    Failure::Error(format!("a value is out of the range of {type_name}"))
}

fn to_integer(number: i128) -> Result<i64> {
    number
        .try_into()
        .map_err(|_| Failure::from_unsupported("an integer outside the range of a signed BIGINT"))
}

fn to_unsigned(number: u64) -> Result<Cell> {
    to_integer(number.into()).map(Cell::from)
}

impl Number {
    pub fn to_cell(self) -> Result<Cell> {
        match self {
            Self::Integer(number) => Ok(number.into()),
            Self::Decimal(number) => Ok(number.to_string().into()),
            Self::Double(number) if number.is_finite() => Ok(number.into()),
            Self::Double(_) => Err(build_range_error("DOUBLE")),
        }
    }

    pub fn to_double(self) -> f64 {
        match self {
            Self::Integer(number) => number as f64,
            Self::Decimal(number) => number.to_double(),
            Self::Double(number) => number,
        }
    }

    pub fn to_decimal(self) -> Result<Decimal> {
        match self {
            Self::Integer(number) => Ok(Decimal::from_integer(number)),
            Self::Decimal(number) => Ok(number),
            Self::Double(number) => Decimal::from_double(number),
        }
    }

    pub fn to_integer(self) -> Result<i64> {
        match self {
            Self::Integer(number) => Ok(number),
            Self::Decimal(number) => to_integer(number.to_scale(0)?.units),
            Self::Double(number) => to_integer(number.round_ties_even() as i128),
        }
    }

    /// Applies the operation for the wider of the two types.
    fn combine_with(
        self,
        other: Self,
        on_integers: fn(i64, i64) -> Option<i64>,
        on_decimals: fn(Decimal, Decimal) -> Result<Decimal>,
        on_doubles: fn(f64, f64) -> f64,
    ) -> Result<Self> {
        match (self, other) {
            (Self::Integer(left), Self::Integer(right)) => {
                on_integers(left, right).map(Self::Integer).ok_or_else(|| build_range_error("BIGINT"))
            }
            (Self::Double(_), _) | (_, Self::Double(_)) => {
                Ok(Self::Double(on_doubles(self.to_double(), other.to_double())))
            }
            _ => on_decimals(self.to_decimal()?, other.to_decimal()?).map(Self::Decimal),
        }
    }

    pub fn add_number(self, other: Self) -> Result<Self> {
        let on_decimals = |left: Decimal, right| match left.combine_aligned(right, i128::checked_add)? {
            // MySQL's difference of equal numbers has no fractional digits.
            Decimal { units: 0, .. } if left.units != 0 => Ok(Decimal::default()),
            sum => Ok(sum),
        };
        self.combine_with(other, i64::checked_add, on_decimals, |left, right| left + right)
    }

    pub fn negate_number(self) -> Result<Self> {
        self.combine_with(Self::Integer(-1), i64::checked_mul, Decimal::multiply_by, |left, right| {
            left * right
        })
    }

    /// `divisor` must not be zero.
    pub fn divide_by(self, divisor: Self) -> Result<Self> {
        let dividend = if let Self::Integer(_) = self { Self::Decimal(self.to_decimal()?) } else { self };
        dividend.combine_with(divisor, i64::checked_div, Decimal::divide_by, |left, right| left / right)
    }

    /// An exact number rounds half away from zero, and a `DOUBLE` half to even.
    fn round_to(self, digits: i64, is_truncated: bool) -> Result<Self> {
        Ok(match self {
            Self::Integer(_) => {
                Self::Integer(to_integer(self.to_decimal()?.round_to(digits, is_truncated)?.units)?)
            }
            Self::Decimal(number) => Self::Decimal(number.round_to(digits, is_truncated)?),
            Self::Double(number) => {
                let round = if is_truncated { f64::trunc } else { f64::round_ties_even };
                let factor: f64 = format!("1e{}", digits.unsigned_abs().min(308)).parse().unwrap_or(1.0);
                let rounded = if digits < 0 {
                    round(number / factor) * factor
                } else {
                    round(number * factor) / factor
                };
                Self::Double(if rounded.is_finite() { rounded } else { number })
            }
        })
    }
}

/// Formats `number` as MySQL converts a `DOUBLE` to text.
pub(super) fn format_double(number: f64) -> String {
    let is_large_integer = number.abs() >= 1e15 && number.fract() == 0.0;
    if is_large_integer || (number != 0.0 && number.abs() < 1e-15) {
        format!("{number:e}")
    } else {
        number.to_string()
    }
}

/// Returns the second argument. A division by zero is `NULL`.
fn get_divisor(call: &Arguments) -> Result<Number> {
    match call.get_number(1)? {
        Number::Integer(0) | Number::Decimal(Decimal { units: 0, .. }) | Number::Double(0.0) => {
            call.report_warning(|| "division by 0".into()).and(Err(Failure::Null))
        }
        divisor => Ok(divisor),
    }
}

fn combine_bits(call: &Arguments, operation: fn(u64, u64) -> u64) -> Result<Cell> {
    to_unsigned(operation(call.get_integer(0)? as u64, call.get_integer(1)? as u64))
}

/// Returns the number at the start of `text`, which may be empty. MySQL ignores the rest, with a warning.
fn read_numeric_prefix<'a>(call: &Arguments, text: &'a str, allows_fraction: bool) -> Result<&'a str> {
    let skip_digits = |text: &'a str| text.trim_start_matches(|character: char| character.is_ascii_digit());
    let skip_sign = |text: &'a str| text.strip_prefix(['-', '+']).unwrap_or(text);
    let number = text.trim_start_matches([' ', '\t']);
    let mut rest = skip_digits(skip_sign(number));
    if allows_fraction {
        rest = rest.strip_prefix('.').map_or(rest, skip_digits);
        let exponent = rest.strip_prefix(['e', 'E']).map(skip_sign);
        rest = exponent.filter(|digits| skip_digits(digits).len() < digits.len()).map_or(rest, skip_digits);
    }
    if !rest.trim_ascii().is_empty() {
        call.report_warning(|| format!("'{text:.40}' is not a valid number"))?;
    }
    Ok(&number[..number.len() - rest.len()])
}

/// Evaluates `mysql_decimal(value, scale)`, or `mysql_decimal(value, scale, precision)` for a `CAST`.
fn evaluate_decimal(call: &Arguments) -> Result<Cell> {
    let scale = call.get_integer(1)?.clamp(0, MAX_SCALE) as u32;
    let number = match call.get_value(0) {
        ValueRef::Real(stored) if call.len() == 2 => return Ok(format_decimal(stored, scale as usize).into()),
        ValueRef::Text(_) if call.len() > 2 => match read_numeric_prefix(call, &call.get_text(0)?, true)? {
            digits if digits.contains(['e', 'E']) => Decimal::from_double(digits.parse().unwrap_or(0.0))?,
            digits => Decimal::from_text(digits)?,
        },
        _ => call.get_number(0)?.to_decimal()?,
    };
    let mut number = number.to_scale(scale)?;
    if let Some(limit) = 10_i128.checked_pow(call.get_integer_or(2, u32::MAX.into())? as u32)
        && number.units.abs() >= limit
    {
        call.report_warning(|| format!("{number} is out of the range of the DECIMAL type"))?;
        number.units = (limit - 1) * number.units.signum();
    }
    Number::Decimal(number).to_cell()
}

fn evaluate_round(call: &Arguments, is_truncated: bool) -> Result<Cell> {
    let digits = call.get_integer_or(1, 0)?;
    match call.get_number(0)?.round_to(digits, is_truncated)? {
        Number::Decimal(number) => {
            Number::Decimal(number.to_scale(digits.clamp(0, MAX_SCALE) as u32)?).to_cell()
        }
        other => other.to_cell(),
    }
}

/// Rounds to the next integer in `direction`, which is 1 or -1.
fn round_toward(call: &Arguments, direction: i128, on_double: fn(f64) -> f64) -> Result<Cell> {
    match call.get_number(0)? {
        Number::Double(number) => Ok(on_double(number).into()),
        exact => {
            let (integer, fraction) = exact.to_decimal()?.split_at_point();
            to_integer(integer + if fraction.signum() == direction { direction } else { 0 }).map(Cell::from)
        }
    }
}

fn evaluate_logarithm(call: &Arguments, logarithm: fn(f64) -> f64) -> Result<Cell> {
    match call.get_double(0)? {
        ..=0.0 => call
            .report_warning(|| "the argument of a logarithm must be positive".into())
            .and(Err(Failure::Null)),
        number => Ok(logarithm(number).into()),
    }
}

fn evaluate_format(call: &Arguments) -> Result<Cell> {
    let scale = call.get_integer(1)?.clamp(0, MAX_SCALE);
    let mut text = match call.get_number(0)?.round_to(scale, false)? {
        Number::Double(number) => format!("{number:.*}", scale as usize),
        exact => exact.to_decimal()?.to_scale(scale as u32)?.to_string(),
    };
    let (first_digit, point) = (usize::from(text.starts_with('-')), text.find('.').unwrap_or(text.len()));
    (first_digit + 1..point).rev().skip(2).step_by(3).for_each(|offset| text.insert(offset, ','));
    Ok(text.into())
}
