//! The handlers that read the repository.

use indexmap::IndexSet;
use melbis_store_db::{Cell, cells};
use melbis_wire::repo::*;
use melbis_wire::{Code, Refusal};

use super::access::{AccessibleTopic, Flag, SectionPermissions, load_accessible_topic};
use super::build_topic_stats_join;
use crate::context::ReadContext;
use crate::handler::ReadHandler;
use crate::handlers::memory::build_search_condition;
use melbis_store_db::tree::NodePaths;

const MAX_TOPICS_PER_READ: usize = 1_000;

impl ReadHandler for ListSections {
    fn handle_read(self, context: &ReadContext) -> Result<Vec<Section>, Refusal> {
        let (access, paths) = (
            SectionPermissions::load_for_user(context)?,
            NodePaths::load_from_table(context.db, "agent_repo")?,
        );
        let rows = context.db.query_rows(
            "SELECT id, skey, descr, kind_key, (SELECT COUNT(*) FROM {DBNICK}_agent_repo_topic t WHERE t.repo_id = s.id) \
             FROM {DBNICK}_agent_repo s ORDER BY absindex, id",
            &[],
        )?;
        let parse_row = |(id, skey, descr, kind_key, topic_count): (u32, _, _, _, _)| {
            Some(Section {
                id,
                skey,
                descr,
                kind_key,
                topics: topic_count,
                permissions: access.list_granted_flags(id)?,
                path: paths.format_path(id.into()),
            })
        };
        Ok(rows.into_iter().filter_map(parse_row).collect())
    }
}

impl ReadHandler for ListTopics {
    fn handle_read(self, context: &ReadContext) -> Result<Page<Topic>, Refusal> {
        SectionPermissions::load_for_user(context)?.check_flag(self.repo, Flag::TopicList)?;
        let (search_condition, patterns) = build_search_condition(
            context,
            &["t.name", "t.descr", "t.params"],
            self.find.as_deref().unwrap_or_default(),
        );
        let from_clause =
            format!("FROM {{DBNICK}}_agent_repo_topic t WHERE t.repo_id = ? AND ({search_condition})");
        let params = [vec![self.repo.into()], patterns].concat();
        let sql = format!(
            "SELECT t.id, t.name, t.descr, t.params, COALESCE(p.records, 0), COALESCE(r.date_time, ''), \
             COALESCE(r.author, ''), COALESCE(u.name, '') FROM (SELECT t.id, n.records, n.newest FROM {} \
             WHERE t.repo_id = ? AND ({search_condition}) ORDER BY n.newest DESC, t.id LIMIT {MAX_PAGE_ROWS} OFFSET {}) p \
             JOIN {{DBNICK}}_agent_repo_topic t ON t.id = p.id LEFT JOIN {{DBNICK}}_agent_repo_store r ON r.id = p.newest \
             LEFT JOIN {{DBNICK}}_user u ON u.id = r.user_id ORDER BY p.newest DESC, p.id",
            build_topic_stats_join(&format!("SELECT t.id {from_clause}")),
            self.offset
        );
        let parse_row = |(id, name, descr, params, record_count, last_time, last_author, last_user)| Topic {
            id,
            name,
            descr,
            params,
            records: record_count,
            last_time,
            last_author,
            last_user,
        };
        Ok(Page {
            title: NodePaths::load_from_table(context.db, "agent_repo")?.format_path(self.repo.into()),
            rows: context
                .db
                .query_rows(&sql, &[&params[..], &params].concat())?
                .into_iter()
                .map(parse_row)
                .collect(),
            total: count_rows(context, &from_clause, &params)?,
        })
    }
}

fn count_rows(context: &ReadContext, from_clause: &str, params: &[Cell]) -> Result<u64, Refusal> {
    Ok(context.db.query_first(&format!("SELECT COUNT(*) {from_clause}"), params)?.unwrap_or(0))
}

impl ReadHandler for ListRecords {
    fn handle_read(self, context: &ReadContext) -> Result<Page<RecordSummary>, Refusal> {
        let topic = load_accessible_topic(context, self.topic, Flag::StoreRead)?;
        let page_condition =
            format!("r.topic_id = ? ORDER BY r.id DESC LIMIT {MAX_PAGE_ROWS} OFFSET {}", self.offset);
        let rows = load_record_summaries(context, &page_condition, topic.id.into())?;
        let total =
            count_rows(context, "FROM {DBNICK}_agent_repo_store WHERE topic_id = ?", cells![topic.id])?;
        Ok(Page { title: topic.name, rows, total })
    }
}

fn load_record_summaries(
    context: &ReadContext,
    condition: &str,
    id: u64,
) -> Result<Vec<RecordSummary>, Refusal> {
    let sql = format!(
        "SELECT r.id, r.author, COALESCE(u.name, ''), r.date_time, r.comment, OCTET_LENGTH(r.body) \
         FROM {{DBNICK}}_agent_repo_store r LEFT JOIN {{DBNICK}}_user u ON u.id = r.user_id WHERE {condition}"
    );
    let parse_row = |(id, author, user, date_time, comment, size)| RecordSummary {
        id,
        author,
        user,
        date_time,
        comment,
        size,
    };
    Ok(context.db.query_rows(&sql, cells![id])?.into_iter().map(parse_row).collect())
}

impl ReadHandler for ReadRecords {
    fn handle_read(self, context: &ReadContext) -> Result<Records, Refusal> {
        let access = SectionPermissions::load_for_user(context)?;
        let mut reply = Records::default();
        if let Some(id) = self.record {
            let sql = "SELECT COALESCE(topic_id, 0) FROM {DBNICK}_agent_repo_store WHERE id = ?";
            let topic = context.db.query_first(sql, cells![id])?.unwrap_or(0);
            let topic = access.find_topics(context, &[topic], Flag::StoreRead)?.remove(&topic);
            reply.records.push(load_record(
                context,
                topic.ok_or_else(|| build_record_not_found_error(id))?,
                id,
                self.appendix,
            )?);
            return Ok(reply);
        }
        if self.topics.len() > MAX_TOPICS_PER_READ {
            return Err(Refusal::new(
                Code::TooLarge,
                format!(
                    "`topics` has {} ids; the maximum is {MAX_TOPICS_PER_READ}. Request fewer.",
                    self.topics.len()
                ),
            ));
        }
        let mut accessible_topics = access.find_topics(context, &self.topics, Flag::StoreRead)?;
        for id in IndexSet::<_>::from_iter(self.topics) {
            match accessible_topics.remove(&id) {
                Some(topic @ AccessibleTopic { latest_record_id: Some(latest_record_id), .. }) => {
                    reply.records.push(load_record(context, topic, latest_record_id, self.appendix)?)
                }
                Some(_) => reply.empty.push(id),
                None => reply.missing.push(id),
            }
        }
        Ok(reply)
    }
}

fn load_record(
    context: &ReadContext,
    topic: AccessibleTopic,
    id: u64,
    with_appendix: bool,
) -> Result<Record, Refusal> {
    let appendix = if with_appendix { "appendix" } else { "NULL" };
    let sql = format!(
        "SELECT body, OCTET_LENGTH(appendix), {appendix} FROM {{DBNICK}}_agent_repo_store WHERE id = ?"
    );
    let row =
        load_record_summaries(context, "r.id = ?", id)?.pop().zip(context.db.query_first(&sql, cells![id])?);
    let (summary, (body, appendix_size, appendix)) = row.ok_or_else(|| build_record_not_found_error(id))?;
    let is_newest = topic.latest_record_id == Some(id);
    Ok(Record { summary, topic: topic.id, name: topic.name, is_newest, body, appendix_size, appendix })
}

fn build_record_not_found_error(id: u64) -> Refusal {
    Refusal::new(
        Code::NotFound,
        format!("no record {id} is accessible to you. store_list shows the records of a topic."),
    )
}
