//! The user's permissions in each section of the repository.

use std::collections::HashMap;

use melbis_store_db::{cells, format_placeholders};
use melbis_wire::{Code, Hint, Permission, Refusal};

use super::build_topic_stats_join;
use crate::context::ReadContext;

/// A column of `agent_repo_right`.
#[derive(Clone, Copy)]
pub enum Flag {
    TopicList,
    TopicCreate,
    TopicUpdate,
    TopicRemove,
    StoreRead,
    StoreWrite,
}

const FLAG_COLUMNS: [&str; 6] =
    ["topic_list", "topic_create", "topic_update", "topic_remove", "store_read", "store_write"];

/// The name and flags of each section in which the user has any flag. Other sections are hidden.
pub struct SectionPermissions(HashMap<u32, (String, [bool; FLAG_COLUMNS.len()])>);

pub struct AccessibleTopic {
    pub id: u32,
    pub section_id: u32,
    pub name: String,
    /// `None` if the topic has no records.
    pub latest_record_id: Option<u64>,
}

impl SectionPermissions {
    pub fn load_for_user(context: &ReadContext) -> Result<Self, Refusal> {
        let has_all_flags = context.has_permission(Permission::ManageAgents)?;
        let sql = format!(
            "SELECT s.id, s.name, {} FROM {{DBNICK}}_agent_repo s LEFT JOIN {{DBNICK}}_agent_repo_right r \
             ON r.repo_id = s.id AND (r.user_id = ? OR r.group_id = ?) WHERE s.folder = 0 GROUP BY s.id, s.name",
            FLAG_COLUMNS.map(|flag| format!("COALESCE(MAX(r.{flag}), 0)")).join(", ")
        );
        let rows = context
            .db
            .query_rows(&sql, cells![context.user.id, context.user.group_id.filter(|&group| group != 0)])?;
        let parse_row = |(id, name, a, b, c, d, e, f)| {
            (id, (name, [a, b, c, d, e, f].map(|is_granted: bool| is_granted || has_all_flags)))
        };
        Ok(Self(rows.into_iter().map(parse_row).filter(|(_, (_, flags))| flags.contains(&true)).collect()))
    }

    /// Returns the names of the flags granted in `section_id`, or `None` if the section is hidden.
    pub fn list_granted_flags(&self, section_id: u32) -> Option<Vec<String>> {
        let granted =
            FLAG_COLUMNS.iter().zip(self.0.get(&section_id)?.1).filter(|(_, is_granted)| *is_granted);
        Some(granted.map(|(flag, _)| flag.to_string()).collect())
    }

    pub fn check_flag(&self, section_id: u32, flag: Flag) -> Result<(), Refusal> {
        match self.0.get(&section_id) {
            None => {
                Err(Refusal::new(Code::NotFound, format!("no section {section_id} is accessible to you."))
                    .with_hint(Hint::ListSections))
            }
            Some((_, granted)) if granted[flag as usize] => Ok(()),
            Some((name, _)) => Err(Refusal::new(
                Code::AccessDenied,
                format!(
                    "your permissions in section [{name}] lack {}. The owner must grant it in the Melbis \
                     desktop application.",
                    FLAG_COLUMNS[flag as usize]
                ),
            )),
        }
    }

    /// Returns the topics of `ids` that are in a visible section. Fails if any such section lacks `flag`.
    pub fn find_topics(
        &self,
        context: &ReadContext,
        ids: &[u32],
        flag: Flag,
    ) -> Result<HashMap<u32, AccessibleTopic>, Refusal> {
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        let id_placeholders = format_placeholders(ids.len());
        let sql = format!(
            "SELECT t.id, COALESCE(t.repo_id, 0), t.name, n.newest FROM {} WHERE t.id IN ({id_placeholders})",
            build_topic_stats_join(&id_placeholders)
        );
        let rows =
            context.db.query_rows(&sql, &Vec::from_iter(ids.iter().chain(ids).map(|&id| id.into())))?;
        let topics = rows.into_iter().map(|(id, section_id, name, latest_record_id)| AccessibleTopic {
            id,
            section_id,
            name,
            latest_record_id,
        });
        topics
            .filter(|topic| self.0.contains_key(&topic.section_id))
            .map(|topic| self.check_flag(topic.section_id, flag).map(|()| (topic.id, topic)))
            .collect()
    }
}

pub fn load_accessible_topic(context: &ReadContext, id: u32, flag: Flag) -> Result<AccessibleTopic, Refusal> {
    SectionPermissions::load_for_user(context)?.find_topics(context, &[id], flag)?.remove(&id).ok_or_else(
        || {
            Refusal::new(Code::NotFound, format!("no topic {id} is accessible to you."))
                .with_hint(Hint::ListTopics)
        },
    )
}
