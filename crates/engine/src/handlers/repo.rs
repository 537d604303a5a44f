//! The repository: `agent_repo` sections, their topics, and each topic's records.

mod access;
mod read;
mod write;

use melbis_wire::repo::*;

use crate::handler::Route;

pub(crate) const ROUTES: &[Route] = &[
    Route::from_read::<ListSections>(),
    Route::from_read::<ListTopics>(),
    Route::from_read::<ListRecords>(),
    Route::from_read::<ReadRecords>(),
    Route::from_write::<CreateTopic>(),
    Route::from_write::<UpdateTopic>(),
    Route::from_write::<RemoveTopic>(),
    Route::from_write::<AppendRecord>(),
];

/// Returns a join of the topics `t` with `n`, which has the record count `records` and the latest record id
/// `newest` of each topic in `id_list`, an SQL list or subquery.
///
/// `topic_id` may be unindexed. The join scans the records once; a correlated subquery would per topic.
fn build_topic_stats_join(id_list: &str) -> String {
    format!(
        "{{DBNICK}}_agent_repo_topic t LEFT JOIN (SELECT topic_id, COUNT(*) AS records, MAX(id) AS newest \
         FROM {{DBNICK}}_agent_repo_store WHERE topic_id IN ({id_list}) GROUP BY topic_id) n ON n.topic_id \
         = t.id"
    )
}
