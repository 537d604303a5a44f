//! Resolves `@name` (the id that an earlier step returned) and `:NAME` (a statement parameter).

use std::cell::LazyCell;
use std::collections::HashMap;

use melbis_store_db::{DbReader, FromCell, estimate_byte_size};
use melbis_wire::db::{StepResult, Values};
use melbis_wire::frame::{MAX_REQUEST_BYTES, build_too_large_error};
use melbis_wire::{Cell, Code, Refusal};

use melbis_import::{ValueType, format_cell, is_exact};
use melbis_sql::Statement;

/// From this magnitude on, an `f64` has no fraction and cannot represent every integer.
const MAX_EXACT_INTEGER: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// In a datetime column, `@now` resolves to the store's current time.
const NOW: &str = "now";

pub struct References {
    /// The id that each completed named step returned, if any.
    step_ids: HashMap<String, Option<u64>>,
    store_time: String,
}

impl References {
    pub fn new(store_time: String) -> Self {
        Self { step_ids: HashMap::new(), store_time }
    }

    pub fn check_name_unused(&self, name: Option<&str>) -> Result<(), Refusal> {
        match name.filter(|name| self.step_ids.contains_key(*name)) {
            Some(name) => {
                Err(Refusal::new(Code::BadArgument, format!("two steps are named {name}. Rename one.")))
            }
            None => Ok(()),
        }
    }

    pub fn register_step(&mut self, name: Option<String>, result: &StepResult) {
        let id = match *result {
            StepResult::AllocatedId { value: id } | StepResult::Written { insert_id: id, .. } => {
                Some(id).filter(|&id| id != 0)
            }
            _ => None,
        };
        self.step_ids.extend(name.map(|name| (name, id)));
    }

    /// Returns the id that `cell` references, or else `cell`. An unknown `@name` is text unless a number is
    /// expected.
    pub fn resolve_cell(
        &self,
        cell: &Cell,
        get_type: impl FnOnce() -> Result<ValueType, Refusal>,
    ) -> Result<Cell, Refusal> {
        let Cell::Text(text) = cell else { return Ok(cell.clone()) };
        let Some(name) = text.strip_prefix('@') else { return Ok(cell.clone()) };
        let message = match self.step_ids.get(name) {
            Some(Some(id)) => return Ok((*id).into()),
            Some(None) => {
                "references a step that returned no id. Reference a generate or tree_add step, or an insert \
                 that allocated one"
            }
            None => match get_type()? {
                ValueType::DateTime { .. } if name == NOW => return Ok(self.store_time.as_str().into()),
                expected if expected.is_number() => {
                    "is used where a number is expected, and no earlier step has that name"
                }
                _ => return Ok(cell.clone()),
            },
        };
        Err(Refusal::new(Code::BadArgument, format!("{} {message}.", format_cell(cell))))
    }

    /// Resolves `cell`, the value of the step's `field`, to an integer id.
    pub fn resolve_id(&self, field: &str, cell: &Cell) -> Result<u64, Refusal> {
        u64::from_cell(self.resolve_cell(cell, || Ok(ValueType::Integer { min: 0, max: u64::MAX.into() }))?)
            .ok_or_else(|| {
                Refusal::new(
                    Code::BadArgument,
                    format!("{field} must be an integer or an @name, and {} is neither.", format_cell(cell)),
                )
            })
    }

    /// Returns the values of the placeholders of `statement`, in order.
    pub fn bind_params(
        &self,
        db: &DbReader,
        statement: &Statement,
        Values(params): &Values,
    ) -> Result<Vec<Cell>, Refusal> {
        let by_name: HashMap<_, _> =
            params.iter().map(|(key, cell)| (key.trim_start_matches(':').to_uppercase(), cell)).collect();
        if by_name.len() < params.len() {
            return Err(Refusal::new(
                Code::BadArgument,
                "two keys of params differ only in case. Rename one.",
            ));
        }
        let column_types = LazyCell::new(|| list_column_types(db, statement));
        let get_type = |column: &str| match &*column_types {
            Ok(types) => Ok(types.get(&column.to_ascii_lowercase()).cloned().unwrap_or(ValueType::Other)),
            Err(refusal) => Err(refusal.clone()),
        };
        let resolve_param = |(name, column): (&str, Option<&str>)| match by_name.get(&name.to_uppercase()) {
            None => {
                Err(Refusal::new(Code::BadArgument, format!("params has no value for :{name}. Add one.")))
            }
            Some(Cell::Float(number)) if number.abs() >= MAX_EXACT_INTEGER && !is_exact(*number) => {
                Err(Refusal::new(
                    Code::BadArgument,
                    format!(":{name} has lost digits as a JSON number. Send it as a string."),
                ))
            }
            Some(cell) => self.resolve_cell(cell, || column.map_or(Ok(ValueType::Other), get_type)),
        };
        // One value may be bound to many placeholders, so the expanded size is limited too.
        let mut byte_count = 0;
        let mut count_bytes = |cell: Cell| {
            byte_count += estimate_byte_size(&cell);
            if byte_count > MAX_REQUEST_BYTES {
                Err(build_too_large_error(MAX_REQUEST_BYTES))
            } else {
                Ok(cell)
            }
        };
        statement.iter_placeholders().map(resolve_param).map(|cell| cell.and_then(&mut count_bytes)).collect()
    }
}

/// Maps the lowercase column names of the referenced tables to their types. For duplicate names a numeric
/// type takes precedence.
fn list_column_types(db: &DbReader, statement: &Statement) -> Result<HashMap<String, ValueType>, Refusal> {
    let mut types = HashMap::<_, ValueType>::new();
    for table in statement.filter_referenced_tables(db.list_table_names()?) {
        for column in &db.resolve_table(&table)?.columns {
            let name = column.name.to_ascii_lowercase();
            if !types.get(&name).is_some_and(ValueType::is_number) {
                types.insert(name, ValueType::from_column(column));
            }
        }
    }
    Ok(types)
}
