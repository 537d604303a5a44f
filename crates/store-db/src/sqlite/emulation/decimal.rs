//! Exact decimal arithmetic with MySQL's rounding, for up to 38 digits.

use std::cmp::Ordering;
use std::fmt;

use melbis_sql::sqlite::DIVISION_SCALE_INCREMENT;

use super::arguments::{Failure, Result};

const MAX_DIGITS: u32 = 38;
/// MySQL computes a quotient in whole words of this many digits.
const DIGITS_PER_WORD: u32 = 9;

/// The number `units / 10^scale`.
#[derive(Clone, Copy, Default)]
pub(super) struct Decimal {
    pub units: i128,
    pub scale: u32,
}

fn check_overflow<T>(value: Option<T>) -> Result<T> {
    value.ok_or_else(|| {
        Failure::from_unsupported("a DECIMAL with over 38 digits, counting those of an unrounded quotient")
    })
}

fn get_power_of_ten(exponent: u32) -> Result<i128> {
    check_overflow(10_i128.checked_pow(exponent))
}

impl Decimal {
    fn new(units: Option<i128>, scale: u32) -> Result<Self> {
        check_overflow(units.filter(|_| scale <= MAX_DIGITS)).map(|units| Self { units, scale })
    }

    pub fn from_integer(integer: i64) -> Self {
        Self { units: integer.into(), scale: 0 }
    }

    /// Uses the shortest digits that identify `number`, as MySQL does.
    pub fn from_double(number: f64) -> Result<Self> {
        Self::from_text(&number.to_string())
    }

    /// Parses an optional sign, digits and an optional decimal point.
    pub fn from_text(text: &str) -> Result<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (integer_digits, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let mut units = 0_i128;
        for byte in integer_digits.bytes().chain(fraction.bytes()) {
            if !byte.is_ascii_digit() {
                return Err(Failure::Error(format!("'{text:.40}' is not a DECIMAL")));
            }
            units = check_overflow(
                units.checked_mul(10).and_then(|units| units.checked_add((byte - b'0').into())),
            )?;
        }
        Self::new(Some(if text.starts_with('-') { -units } else { units }), fraction.len() as u32)
    }

    pub fn to_double(self) -> f64 {
        self.to_string().parse().unwrap_or_default()
    }

    /// Keeps `digits` fractional digits, or zeroes integer digits if it is negative. Rounds half away from zero
    /// unless `is_truncated`. Never appends zeros.
    pub fn round_to(self, digits: i64, is_truncated: bool) -> Result<Self> {
        let Ok(dropped_count @ 1..) = u32::try_from(i64::from(self.scale) - digits.max(-100)) else {
            return Ok(self);
        };
        let Ok(divisor) = get_power_of_ten(dropped_count) else { return Ok(Self::default()) };
        let rounds_up = !is_truncated && (self.units % divisor).abs() >= divisor / 2;
        let units = self.units / divisor + if rounds_up { self.units.signum() } else { 0 };
        Self::new(units.checked_mul(get_power_of_ten((-digits).max(0) as u32)?), digits.max(0) as u32)
    }

    /// Rounds or appends zeros, so that the result has exactly `scale` fractional digits.
    pub fn to_scale(self, scale: u32) -> Result<Self> {
        let rounded = self.round_to(scale.into(), false)?;
        Self::new(rounded.units.checked_mul(get_power_of_ten(scale - rounded.scale)?), scale)
    }

    /// Applies `operation` to the units of both numbers at their greater scale.
    pub fn combine_aligned(self, other: Self, operation: fn(i128, i128) -> Option<i128>) -> Result<Self> {
        let scale = self.scale.max(other.scale);
        Self::new(operation(self.to_scale(scale)?.units, other.to_scale(scale)?.units), scale)
    }

    pub fn multiply_by(self, other: Self) -> Result<Self> {
        // MySQL's product with zero has no fractional digits.
        if self.units == 0 || other.units == 0 {
            return Ok(Self::default());
        }
        Self::new(self.units.checked_mul(other.units), self.scale + other.scale)
    }

    /// Returns the quotient with the digits that MySQL keeps internally. `divisor` must not be zero.
    pub fn divide_by(self, divisor: Self) -> Result<Self> {
        if self.units == 0 {
            return Ok(Self::default());
        }
        let pad = |scale: u32| scale.next_multiple_of(DIGITS_PER_WORD);
        let scale =
            pad((pad(self.scale) + pad(divisor.scale))
                .max(self.scale + divisor.scale + DIVISION_SCALE_INCREMENT));
        let (mut quotient, mut remainder) = (self.units / divisor.units, self.units % divisor.units);
        let mut digit_count = scale + divisor.scale - self.scale;
        while digit_count > 0 {
            let factor = get_power_of_ten(digit_count.min(DIGITS_PER_WORD))?;
            remainder = check_overflow(remainder.checked_mul(factor))?;
            quotient = check_overflow(
                quotient
                    .checked_mul(factor)
                    .and_then(|shifted| shifted.checked_add(remainder / divisor.units)),
            )?;
            remainder %= divisor.units;
            digit_count = digit_count.saturating_sub(DIGITS_PER_WORD);
        }
        Self::new(Some(quotient), scale)
    }

    /// Returns the integer part, and the fraction at the maximum scale.
    pub fn split_at_point(self) -> (i128, i128) {
        let unit = 10_i128.pow(self.scale);
        (self.units / unit, self.units % unit * 10_i128.pow(MAX_DIGITS - self.scale))
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (mut buffer, scale) = (itoa::Buffer::new(), self.scale as usize);
        let digits = buffer.format(self.units.unsigned_abs());
        let (integer_digits, fraction) = digits.split_at(digits.len().saturating_sub(scale));
        formatter.write_str(if self.units < 0 { "-" } else { "" })?;
        formatter.write_str(if integer_digits.is_empty() { "0" } else { integer_digits })?;
        if scale > 0 { write!(formatter, ".{fraction:0>scale$}") } else { Ok(()) }
    }
}

pub(super) fn compare_decimals(left: &str, right: &str) -> Ordering {
    let to_sort_key = |text| Decimal::from_text(text).ok().map(Decimal::split_at_point);
    to_sort_key(left).cmp(&to_sort_key(right))
}
