//! Conversion of a row to a tuple, a single value or a `Vec<Cell>`.

use std::any::type_name;
use std::mem::replace;

use melbis_wire::{Cell, Code, Refusal};

use crate::Result;

/// A type that one cell can be read as.
pub trait FromCell: Sized {
    /// Converts `cell`, or returns `None` if it has an incompatible type.
    fn from_cell(cell: Cell) -> Option<Self>;
}

impl FromCell for Cell {
    fn from_cell(cell: Cell) -> Option<Self> {
        Some(cell)
    }
}

macro_rules! numbers_from_cell {
    ($($number:ty),*) => {
        $(impl FromCell for $number {
            fn from_cell(cell: Cell) -> Option<Self> {
                match cell {
                    Cell::Int(number) => number.try_into().ok(),
                    other => String::from_cell(other)?.parse().ok(),
                }
            }
        })*
    };
}

numbers_from_cell!(i32, u32, i64, u64, usize);

impl FromCell for f64 {
    fn from_cell(cell: Cell) -> Option<Self> {
        match cell {
            Cell::Float(number) => Some(number),
            other => String::from_cell(other)?.parse().ok(),
        }
    }
}

impl FromCell for bool {
    fn from_cell(cell: Cell) -> Option<Self> {
        i64::from_cell(cell).map(|number| number != 0)
    }
}

impl FromCell for String {
    fn from_cell(cell: Cell) -> Option<Self> {
        match cell {
            Cell::Null => None,
            Cell::Int(number) => Some(number.to_string()),
            Cell::Float(number) => Some(number.to_string()),
            Cell::Text(text) => Some(text),
            Cell::Bytes(bytes) => String::from_utf8(bytes).ok(),
        }
    }
}

impl FromCell for Vec<u8> {
    fn from_cell(cell: Cell) -> Option<Self> {
        match cell {
            Cell::Bytes(bytes) => Some(bytes),
            other => String::from_cell(other).map(String::into_bytes),
        }
    }
}

impl<T: FromCell> FromCell for Option<T> {
    fn from_cell(cell: Cell) -> Option<Self> {
        if cell == Cell::Null { Some(None) } else { T::from_cell(cell).map(Some) }
    }
}

/// A type that one row can be read as.
pub trait FromRow: Sized {
    /// Moves the value out of `row`.
    fn from_row(row: &mut [Cell]) -> Result<Self>;
}

fn take_cell<T: FromCell>(row: &mut [Cell], index: usize) -> Result<T> {
    row.get_mut(index).and_then(|cell| T::from_cell(replace(cell, Cell::Null))).ok_or_else(|| {
        Refusal::new(
            Code::StoreBroken,
            format!(
                "column {} of a query cannot be read as {}. The store's tables differ from those of Melbis \
                 Shop 6.5.1; the owner should check them.",
                index + 1,
                type_name::<T>()
            ),
        )
    })
}

impl<T: FromCell> FromRow for T {
    fn from_row(row: &mut [Cell]) -> Result<Self> {
        take_cell(row, 0)
    }
}

impl FromRow for Vec<Cell> {
    fn from_row(row: &mut [Cell]) -> Result<Self> {
        Ok(row.iter_mut().map(|cell| replace(cell, Cell::Null)).collect())
    }
}

macro_rules! tuples_from_row {
    ([$($done:tt)*]) => {};
    ([$($done:ident $done_index:tt)*] $next:ident $index:tt $($rest:tt)*) => {
        impl<$($done: FromCell,)* $next: FromCell> FromRow for ($($done,)* $next,) {
            fn from_row(row: &mut [Cell]) -> Result<Self> {
                Ok(($(take_cell(row, $done_index)?,)* take_cell(row, $index)?,))
            }
        }
        tuples_from_row!([$($done $done_index)* $next $index] $($rest)*);
    };
}

tuples_from_row!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11 M 12 N 13 O 14 P 15);
