//! The repository: sections contain topics, and a topic contains records, the newest of which is its state.

use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::change::ChangeId;
use crate::command::commands;

/// The maximum number of rows in one page of topics or records.
pub const MAX_PAGE_ROWS: u64 = 100;

/// Computes a topic's digest from `newest_record_id`, which is 0 if the topic has no record.
pub fn compute_topic_digest(newest_record_id: u64) -> Digest {
    Digest::from_content(newest_record_id.to_be_bytes())
}

commands! {
    ListSections "repo.sections" Read needs RepoList -> Vec<Section>;
    ListTopics "repo.topics" Read needs RepoRead -> Page<Topic>;
    ListRecords "repo.records" Read needs RepoRead -> Page<RecordSummary>;
    ReadRecords "repo.read" Read needs RepoRead -> Records;
    CreateTopic "repo.create_topic" Add needs RepoWrite -> WriteReply;
    UpdateTopic "repo.update_topic" Destroy needs RepoWrite -> WriteReply;
    RemoveTopic "repo.remove_topic" Destroy needs RepoWrite -> (WriteReply, u64);
    AppendRecord "repo.append" Add needs RepoWrite -> (WriteReply, u64);
}

/// Lists the sections that the user can access, in tree order.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListSections {}

/// A section.
#[derive(Debug, Serialize, Deserialize)]
pub struct Section {
    /// The section id.
    pub id: u32,
    /// Its symbolic name.
    pub skey: String,
    /// The section names from the root of the tree to this section.
    pub path: String,
    /// The description.
    pub descr: String,
    /// A label.
    pub kind_key: String,
    /// How many topics it has.
    pub topics: u64,
    /// The user's permission flags for the section.
    #[serde(rename = "may")]
    pub permissions: Vec<String>,
}

/// One page of a list.
#[derive(Debug, Serialize, Deserialize)]
pub struct Page<Row> {
    /// The path of the section, or the name of the topic.
    pub title: String,
    /// At most [`MAX_PAGE_ROWS`] rows.
    pub rows: Vec<Row>,
    /// The row count over all pages.
    pub total: u64,
}

/// Lists the topics of a section, most recently written first.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListTopics {
    /// The section.
    pub repo: u32,
    /// Only the topics whose name, description or keywords contain this text, case-insensitively.
    pub find: Option<String>,
    /// The rows to skip.
    pub offset: u32,
}

/// A topic.
#[derive(Debug, Serialize, Deserialize)]
pub struct Topic {
    /// The topic id.
    pub id: u32,
    /// Its name, unique in the section.
    pub name: String,
    /// The description.
    pub descr: String,
    /// Search keywords.
    pub params: String,
    /// How many records it has.
    pub records: u64,
    /// The time of the newest record, or empty.
    pub last_time: String,
    /// The author of the newest record.
    pub last_author: String,
    /// The user of the newest record.
    pub last_user: String,
}

/// Lists the records of a topic, the newest first.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListRecords {
    /// The topic.
    pub topic: u32,
    /// The rows to skip.
    pub offset: u32,
}

/// A record without its body and appendix.
#[derive(Debug, Serialize, Deserialize)]
pub struct RecordSummary {
    /// The record id.
    pub id: u64,
    /// The self-reported name of the agent that wrote it.
    pub author: String,
    /// The name of the user that the agent worked for.
    pub user: String,
    /// The creation time, by the store's clock.
    pub date_time: String,
    /// What changed.
    pub comment: String,
    /// The size of the body in bytes.
    pub size: u64,
}

/// Reads the newest record of each topic, or one record.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReadRecords {
    /// The topics.
    pub topics: Vec<u32>,
    /// This record instead.
    pub record: Option<u64>,
    /// Sends the appendices too.
    pub appendix: bool,
}

/// The result of [`ReadRecords`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Records {
    /// The records.
    pub records: Vec<Record>,
    /// Topics with no record.
    pub empty: Vec<u32>,
    /// Topic ids that do not exist.
    #[serde(rename = "missed")]
    pub missing: Vec<u32>,
}

/// A record with its body.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    /// All fields except the body and the appendix.
    #[serde(rename = "heading")]
    pub summary: RecordSummary,
    /// Its topic.
    pub topic: u32,
    /// The topic's name.
    pub name: String,
    /// Whether no record came after it.
    pub is_newest: bool,
    /// The topic's complete state.
    pub body: String,
    /// The size of the appendix in bytes.
    pub appendix_size: u64,
    /// Extra data, if requested.
    pub appendix: Option<String>,
}

/// The fields of a topic that are to be written.
#[derive(Debug, Serialize, Deserialize)]
pub struct TopicFields {
    /// Required for a new topic.
    pub name: Option<String>,
    /// The description.
    pub descr: Option<String>,
    /// Search keywords.
    pub params: Option<String>,
}

/// Creates a topic with no records.
#[derive(Debug, Serialize, Deserialize)]
pub struct CreateTopic {
    /// The section.
    pub repo: u32,
    /// Its fields.
    pub fields: TopicFields,
}

/// Changes the given fields of a topic.
#[derive(Debug, Serialize, Deserialize)]
pub struct UpdateTopic {
    /// The topic.
    pub topic: u32,
    /// The fields.
    pub fields: TopicFields,
}

/// Deletes a topic and its records. The reply includes the record count.
#[derive(Debug, Serialize, Deserialize)]
pub struct RemoveTopic {
    /// The topic.
    pub topic: u32,
}

/// Adds a record, which becomes the topic's state. The reply includes the record id.
#[derive(Debug, Serialize, Deserialize)]
pub struct AppendRecord {
    /// The topic.
    pub topic: u32,
    /// The expected [`compute_topic_digest`] value, for optimistic locking. A mismatch is refused.
    pub seen: Option<Digest>,
    /// The agent's self-reported name.
    pub author: String,
    /// What changed.
    pub comment: String,
    /// The topic's complete state.
    pub body: String,
    /// Extra data.
    pub appendix: String,
}

/// The topic that was written to.
#[derive(Debug, Serialize, Deserialize)]
pub struct WriteReply {
    /// The topic id.
    pub topic: u32,
    /// Its name.
    pub name: String,
    /// The id of the change. `None` if nothing changed.
    pub change: Option<ChangeId>,
}
