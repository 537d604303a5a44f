//! The writes of the soak test. None is idempotent, and each stores a unique marker in what it modifies.

use std::collections::BTreeMap;
use std::fs;

use melbis_store_db::cells;

use super::{AGENT_COUNT, stock};
use crate::support::*;

/// The number of `soak_counter` rows that one write increments.
pub const COUNTERS_PER_OWNER: usize = 20;
/// The owner of the counters and the files that all agents write to.
pub const SHARED_OWNER: usize = AGENT_COUNT;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteKind {
    Insert,
    /// Increments counters between two inserts, with a table locked.
    Pool {
        owner: usize,
    },
    /// `Pool` with an additional step that fails.
    FailingPool {
        owner: usize,
    },
    /// Increments other counters than `Pool`, and inserts its marker, with upserts.
    Upsert {
        owner: usize,
    },
    /// Adds to the stock of thousands of products, which a shopper is ordering.
    Delivery {
        is_upsert: bool,
    },
    /// Appends a line to two files.
    Edit {
        owner: usize,
    },
    Note,
    Record {
        owner: usize,
    },
}

/// The number of occurrences of each marker, by location.
pub type MarkerCounts = BTreeMap<String, BTreeMap<&'static str, usize>>;

impl WriteKind {
    /// Returns the tool name and its arguments.
    pub fn build_call(self, marker: &str) -> (&'static str, Value) {
        match self {
            Self::Insert => ("engine_db_execute", json!({"pool": [build_insert_step("brand", marker)]})),
            Self::Pool { owner } => ("engine_db_execute", json!({"pool": build_pool_steps(owner, marker)})),
            Self::FailingPool { owner } => {
                let failing_step = build_modify_step("UPDATE ms_soak_counter SET nothing = 1".into());
                (
                    "engine_db_execute",
                    json!({"pool": ([build_pool_steps(owner, marker), vec![failing_step]].concat())}),
                )
            }
            Self::Upsert { owner } => {
                let statements = [
                    format!(
                        "INSERT INTO ms_soak_mark (name) VALUES ('{marker}') ON DUPLICATE KEY UPDATE name = ''"
                    ),
                    format!(
                        "INSERT INTO ms_soak_counter (id, owner) SELECT * FROM (SELECT id, owner FROM ms_soak_counter \
                         WHERE owner = {owner}) AS owned ON DUPLICATE KEY UPDATE upsert_count = upsert_count + 1"
                    ),
                ];
                ("engine_db_execute", json!({"pool": statements.map(build_modify_step)}))
            }
            Self::Delivery { is_upsert } => {
                let delivery_step = build_modify_step(stock::format_delivery(is_upsert));
                (
                    "engine_db_execute",
                    json!({"pool": [delivery_step, build_insert_step("soak_mark", marker)]}),
                )
            }
            Self::Edit { owner } => {
                let append = |path| json!({"path": path, "old": "END", "new": format!("{marker}\nEND")});
                (
                    "engine_source_edit",
                    json!({"edits": get_edited_files(owner).map(|(_, path)| append(path))}),
                )
            }
            Self::Note => ("memory_save", json!({"name": marker})),
            Self::Record { owner } => (
                "repo_write",
                json!({"action": "store_write", "topic": get_topic_id(owner), "author": "soak", "body": marker}),
            ),
        }
    }

    /// Returns the calls that must precede the write, so that it is based on the latest state.
    pub fn build_prerequisite_reads(self) -> Vec<(&'static str, Value)> {
        match self {
            Self::Edit { owner } => {
                let loads = get_edited_files(owner).map(|(_, path)| json!({"path": path, "lines": 1}));
                ["engine_php_load", "engine_static_load"].into_iter().zip(loads).collect()
            }
            Self::Record { owner } => {
                vec![("repo_read", json!({"action": "store_read", "topic": get_topic_id(owner)}))]
            }
            _ => Vec::new(),
        }
    }

    /// Returns the locations in which a complete write stores its marker, once each.
    pub fn get_marker_locations(self) -> &'static [&'static str] {
        match self {
            Self::Insert => &["brand"],
            Self::Pool { .. } | Self::FailingPool { .. } => &["brand", "soak_mark"],
            Self::Upsert { .. } | Self::Delivery { .. } => &["soak_mark"],
            Self::Edit { .. } => &["module", "style"],
            Self::Note => &["agent_memory"],
            Self::Record { .. } => &["agent_repo_store"],
        }
    }

    /// Whether others write to the same cells or files, so that an undo would conflict.
    pub fn is_shared(self) -> bool {
        matches!(
            self,
            Self::Pool { owner: SHARED_OWNER } | Self::Edit { owner: SHARED_OWNER } | Self::Delivery { .. }
        )
    }
}

fn build_modify_step(sql: String) -> Value {
    json!({"do": "modify", "sql": sql})
}

fn build_insert_step(table: &str, marker: &str) -> Value {
    json!({"do": "insert", "table": table, "rows": [{"name": marker}]})
}

fn build_pool_steps(owner: usize, marker: &str) -> Vec<Value> {
    vec![
        json!({"do": "lock", "tables": ["soak_counter"]}),
        build_insert_step("soak_mark", marker),
        build_modify_step(format!("UPDATE ms_soak_counter SET n = n + 1 WHERE owner = {owner}")),
        build_insert_step("brand", marker),
    ]
}

/// Returns the location name and the path of the two files that an edit modifies.
fn get_edited_files(owner: usize) -> [(&'static str, String); 2] {
    [
        ("module", format!("units/soak_{owner}.php")),
        ("style", format!("templates/default/statics/soak_{owner}.css")),
    ]
}

fn get_topic_id(owner: usize) -> usize {
    100 + owner
}

pub fn prepare_store(store: &Store) {
    let db = store.open_db();
    for table in [
        "soak_mark (id INT AUTO_INCREMENT PRIMARY KEY, name CHAR(32) NOT NULL)",
        "soak_counter (id INT AUTO_INCREMENT PRIMARY KEY, owner INT NOT NULL, n INT NOT NULL DEFAULT 0, \
         upsert_count INT NOT NULL DEFAULT 0)",
    ] {
        db.create_table(&format!("CREATE TABLE ms_{table} ENGINE=MyISAM")).unwrap();
    }
    for owner in 0..=SHARED_OWNER {
        db.insert_rows("soak_counter", &["owner"], vec![[owner.into()]; COUNTERS_PER_OWNER]).unwrap();
        let topic_row = cells![get_topic_id(owner), 2, format!("Soak {owner}")];
        db.insert_rows("agent_repo_topic", &["id", "repo_id", "name"], [topic_row]).unwrap();
        for ((_, path), prefix) in get_edited_files(owner).into_iter().zip(["<?php /*", "/*"]) {
            fs::write(store.get_site_root().join(path), format!("{prefix}\nEND\n*/\n")).unwrap();
        }
    }
}

pub fn format_marker(agent_index: usize, write_index: usize) -> String {
    format!("soak-{agent_index}-{write_index}")
}

/// Counts every marker by reading the database and the files directly, bypassing the engine.
pub fn count_markers(store: &Store) -> MarkerCounts {
    let db = store.open_db();
    let columns =
        [("brand", "name"), ("soak_mark", "name"), ("agent_memory", "name"), ("agent_repo_store", "body")];
    let table_texts = columns.into_iter().map(|(table, column)| {
        (table, db.query_rows::<String>(&format!("SELECT {column} FROM ms_{table}"), &[]).unwrap().join("\n"))
    });
    let file_texts = (0..=SHARED_OWNER)
        .flat_map(get_edited_files)
        .map(|(location, path)| (location, fs::read_to_string(store.get_site_root().join(path)).unwrap()));
    let mut counts = MarkerCounts::new();
    for (location, text) in table_texts.chain(file_texts) {
        for marker in text.lines().filter(|line| line.starts_with("soak-")) {
            *counts.entry(marker.into()).or_default().entry(location).or_default() += 1;
        }
    }
    counts
}
