//! A MySQL connection that shares no code or session setting with the product, for reference results.

use mysql::Conn;
use mysql::prelude::Queryable;

pub struct BareConnection(pub(super) Conn);

#[derive(Debug)]
pub struct SqlError {
    /// MySQL's error number, or 0 if the connection failed.
    pub code: u16,
    pub message: String,
}

impl From<mysql::Error> for SqlError {
    fn from(error: mysql::Error) -> Self {
        match error {
            mysql::Error::MySqlError(error) => Self { code: error.code, message: error.message },
            other => Self { code: 0, message: other.to_string() },
        }
    }
}

impl BareConnection {
    /// Returns the number of rows that `sql` affected.
    pub fn try_sql(&mut self, sql: &str) -> Result<u64, SqlError> {
        let mut result = self.0.query_iter(sql)?;
        let affected_row_count = result.affected_rows();
        // A query can fail after its column definitions have been sent.
        result.try_for_each(|row| row.map(drop))?;
        Ok(affected_row_count)
    }

    /// Like [`BareConnection::try_sql`], but panics on an error.
    #[track_caller]
    pub fn run_sql(&mut self, sql: &str) -> u64 {
        self.try_sql(sql).unwrap_or_else(|error| panic!("{sql:.2000} failed: {error:?}"))
    }

    /// Returns the values of the query `sql`, which selects one text column that is never `NULL`.
    #[track_caller]
    pub fn query_column(&mut self, sql: &str) -> Vec<String> {
        self.0.query(sql).unwrap_or_else(|error| panic!("{sql:.2000} failed: {error}"))
    }
}
