//! Aggregate functions.

use std::collections::{BTreeMap, HashSet};
use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use melbis_wire::Cell;
use rusqlite::Connection;
use rusqlite::functions::{Aggregate, Context, FunctionFlags, WindowAggregate};
use rusqlite::types::Value;

use super::super::callback_state::CallbackState;
use super::super::values;
use super::arguments::{Arguments, Failure, Result, to_sqlite_result};
use super::collation::iter_weights;
use super::decimal::Decimal;
use super::json::{self, Json};
use super::numbers::Number;
use super::strings::concatenate_from;

/// MySQL's default `group_concat_max_len`.
const MAX_GROUP_CONCAT_BYTES: usize = 1024;

pub(super) fn register_aggregates(
    conn: &Connection,
    state: &Arc<CallbackState>,
    flags: FunctionFlags,
) -> rusqlite::Result<()> {
    conn.create_window_function("mysql_sum", 1, flags, Adapter::<Sum<false>>::new(state))?;
    conn.create_window_function("mysql_avg", 1, flags, Adapter::<Sum<true>>::new(state))?;
    conn.create_aggregate_function("mysql_group_concat", -1, flags, Adapter::<GroupConcat>::new(state))?;
    conn.create_aggregate_function("mysql_json_arrayagg", 1, flags, Adapter::<JsonArray>::new(state))?;
    conn.create_aggregate_function("mysql_json_objectagg", 2, flags, Adapter::<JsonObject>::new(state))?;
    conn.create_aggregate_function("mysql_single_row", 1, flags, Adapter::<SingleRow>::new(state))
}

trait Accumulator: Default + RefUnwindSafe + UnwindSafe {
    /// [`Failure::Null`] skips the row.
    fn add_row(&mut self, call: &Arguments) -> Result<()>;

    /// It is called only after `add_row`. The result for no rows is `NULL`.
    fn get_result(&self) -> Result<Cell>;
}

/// Implements rusqlite's traits for an [`Accumulator`].
struct Adapter<A>(Arc<CallbackState>, PhantomData<A>);

impl<A: Accumulator> Adapter<A> {
    fn new(state: &Arc<CallbackState>) -> Self {
        Self(state.clone(), PhantomData)
    }

    fn run_step(
        &self,
        context: &Context,
        step: impl FnOnce(&Arguments) -> Result<()>,
    ) -> rusqlite::Result<()> {
        to_sqlite_result(step(&Arguments { context, state: &self.0 }).map(|()| Cell::Null)).map(drop)
    }
}

impl<A: Accumulator> Aggregate<A, Value> for Adapter<A> {
    fn init(&self, _: &mut Context<'_>) -> rusqlite::Result<A> {
        Ok(A::default())
    }

    fn step(&self, context: &mut Context<'_>, accumulator: &mut A) -> rusqlite::Result<()> {
        self.run_step(context, |call| accumulator.add_row(call))
    }

    fn finalize(&self, _: &mut Context<'_>, accumulator: Option<A>) -> rusqlite::Result<Value> {
        to_sqlite_result(accumulator.map_or(Err(Failure::Null), |accumulator| accumulator.get_result()))
    }
}

impl<const IS_AVERAGE: bool> WindowAggregate<Sum<IS_AVERAGE>, Value> for Adapter<Sum<IS_AVERAGE>> {
    fn value(&self, sum: Option<&mut Sum<IS_AVERAGE>>) -> rusqlite::Result<Value> {
        to_sqlite_result(sum.map_or(Err(Failure::Null), |sum| sum.get_result()))
    }

    fn inverse(&self, context: &mut Context<'_>, sum: &mut Sum<IS_AVERAGE>) -> rusqlite::Result<()> {
        self.run_step(context, |call| match call.get_number(0)? {
            // Subtraction would not restore the earlier sum exactly.
            Number::Double(_) => {
                Err(Failure::from_unsupported("SUM or AVG of a DOUBLE over a sliding frame"))
            }
            number => sum.add_term(number.negate_number()?, -1),
        })
    }
}

#[derive(Default)]
struct Sum<const IS_AVERAGE: bool> {
    total: Option<Number>,
    row_count: i64,
}

impl<const IS_AVERAGE: bool> Sum<IS_AVERAGE> {
    fn add_term(&mut self, term: Number, row_count: i64) -> Result<()> {
        self.total = Some(self.total.unwrap_or(Number::Decimal(Decimal::default())).add_number(term)?);
        self.row_count += row_count;
        Ok(())
    }
}

impl<const IS_AVERAGE: bool> Accumulator for Sum<IS_AVERAGE> {
    fn add_row(&mut self, call: &Arguments) -> Result<()> {
        self.add_term(call.get_number(0)?, 1)
    }

    fn get_result(&self) -> Result<Cell> {
        let total = self.total.filter(|_| self.row_count > 0).ok_or(Failure::Null)?;
        if IS_AVERAGE { total.divide_by(Number::Integer(self.row_count))?.to_cell() } else { total.to_cell() }
    }
}

/// The arguments are `is_distinct, separator, values…`.
#[derive(Default)]
struct GroupConcat {
    text: Option<String>,
    sort_keys: HashSet<Vec<Vec<u16>>>,
}

impl Accumulator for GroupConcat {
    fn add_row(&mut self, call: &Arguments) -> Result<()> {
        const FIRST_VALUE_INDEX: usize = 2;
        if self.text.as_ref().is_some_and(|text| text.len() > MAX_GROUP_CONCAT_BYTES) {
            return Ok(());
        }
        let value = concatenate_from(call, FIRST_VALUE_INDEX)?;
        let sort_key =
            (FIRST_VALUE_INDEX..call.len()).map(|index| Ok(iter_weights(&call.get_text(index)?).collect()));
        if call.get_integer(0)? == 1 && !self.sort_keys.insert(sort_key.collect::<Result<_>>()?) {
            return Ok(());
        }
        let text = match self.text.take() {
            Some(text) => text + &call.get_text(1)? + &value,
            None => value,
        };
        if self.text.insert(text).len() > MAX_GROUP_CONCAT_BYTES {
            call.report_warning(|| {
                format!("the result of GROUP_CONCAT is over {MAX_GROUP_CONCAT_BYTES} bytes")
            })?;
        }
        Ok(())
    }

    fn get_result(&self) -> Result<Cell> {
        let text = self.text.as_ref().ok_or(Failure::Null)?;
        Ok(text[..text.floor_char_boundary(MAX_GROUP_CONCAT_BYTES)].into())
    }
}

#[derive(Default)]
struct JsonArray(Vec<Json>);

impl Accumulator for JsonArray {
    fn add_row(&mut self, call: &Arguments) -> Result<()> {
        json::get_element(call, 0).map(|element| self.0.push(element))
    }

    fn get_result(&self) -> Result<Cell> {
        Json::Array(self.0.clone()).to_cell()
    }
}

#[derive(Default)]
struct JsonObject(BTreeMap<json::Key, Json>);

impl Accumulator for JsonObject {
    fn add_row(&mut self, call: &Arguments) -> Result<()> {
        json::get_member(call, 0).map(|member| self.0.extend([member]))
    }

    fn get_result(&self) -> Result<Cell> {
        Json::Object(self.0.clone()).to_cell()
    }
}

/// The value of a scalar subquery.
#[derive(Default)]
struct SingleRow(Option<Cell>);

impl Accumulator for SingleRow {
    fn add_row(&mut self, call: &Arguments) -> Result<()> {
        match self.0.replace(values::to_cell(call.get_value(0), None)) {
            Some(_) => Err(Failure::Error("a subquery returns more than 1 row".into())),
            None => Ok(()),
        }
    }

    fn get_result(&self) -> Result<Cell> {
        self.0.clone().ok_or(Failure::Null)
    }
}
