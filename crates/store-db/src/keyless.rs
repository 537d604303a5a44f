//! Deletes staged rows from a table without a key, where only its values identify a row.

use melbis_sql::{STAGING_TABLE, qualify_columns};

use crate::exact::format_exact_value;
use crate::staging_spec::{CopyIndexes, CopySpec, format_target, format_target_alias};
use crate::{Db, Dialect, Result, Table, quote_identifier, quote_identifiers};

const RETAINED_TABLE: &str = "_mcp_retained";

/// Returns the SQL that deletes one row of `table` for each staged row. `columns` are all its stored columns.
pub(crate) fn prepare_delete(db: &Db, table: &Table, columns: &[String]) -> Result<String> {
    let (name, target, alias) =
        (quote_identifier(&table.name), format_target(table), format_target_alias(table));
    let [digest, staged_digest] =
        [&alias, STAGING_TABLE].map(|alias| format_row_digest(db, table, alias, columns));
    let format_matches = |select_list: &str| {
        format!(
            "(SELECT {select_list}, ROW_NUMBER() OVER (PARTITION BY _mcp_digest) <= _mcp_count AS _mcp_is_deleted \
             FROM {target} JOIN (SELECT {staged_digest} AS _mcp_digest, COUNT(*) AS _mcp_count FROM {STAGING_TABLE} \
             GROUP BY 1) AS _mcp_counts ON _mcp_digest = {digest}) AS _mcp_matches"
        )
    };
    if db.dialect() == Dialect::Sqlite {
        let matches = format_matches(&format!("{alias}.rowid AS _mcp_id"));
        return Ok(format!(
            "DELETE FROM {name} WHERE rowid IN (SELECT _mcp_id FROM {matches} WHERE _mcp_is_deleted)"
        ));
    }
    // MySQL cannot address one of several identical rows. All are deleted, and the surplus is inserted again.
    let spec =
        CopySpec { name: RETAINED_TABLE, table, columns, indexes: CopyIndexes::None, generates_ids: false };
    db.backend().create_table_copy(&spec)?;
    let (names, matches) = (quote_identifiers(columns), format_matches(&qualify_columns(&alias, columns)));
    db.execute_untrusted(
        &format!(
            "INSERT INTO {RETAINED_TABLE} ({names}) SELECT {names} FROM {matches} WHERE NOT _mcp_is_deleted"
        ),
        &[],
    )?;
    Ok(format!(
        "DELETE {alias} FROM {target} WHERE {digest} IN (SELECT _mcp_digest FROM (SELECT DISTINCT {staged_digest} AS \
         _mcp_digest FROM {STAGING_TABLE}) AS _mcp_digests);INSERT INTO {name} ({names}) SELECT {names} FROM {RETAINED_TABLE}"
    ))
}

fn format_row_digest(db: &Db, table: &Table, alias: &str, columns: &[String]) -> String {
    let values = columns.iter().map(|name| format_exact_value(db, table, alias, name));
    match db.dialect() {
        Dialect::Mysql => {
            let digests = Vec::from_iter(values.map(|value| format!("IFNULL(SHA2({value}, 256), '')")));
            format!("UNHEX(SHA2(CONCAT_WS(',', {}), 256))", digests.join(", "))
        }
        Dialect::Sqlite => Vec::from_iter(values.map(|value| format!("quote({value})"))).join(" || ',' || "),
    }
}
