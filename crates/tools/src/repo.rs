//! `repo_*`: the agents' shared archive of working material.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::Path;

use melbis_wire::repo::{self, Record, TopicFields};
use serde_json::Value;

use crate::arguments::normalize_optional_text;
use crate::local::InlineOrFile;
use crate::prelude::*;

pub const TOOLS: &[ToolEntry] =
    &[ToolEntry::new::<List>(), ToolEntry::new::<Read>(), ToolEntry::new::<Write>()];

/// Returns the key under which a session stores the digest of the newest record of `topic_id`.
pub(crate) fn get_digest_key(topic_id: u32) -> String {
    format!("topic {topic_id}")
}

fn require_argument<T>(name: &str, value: Option<T>) -> Result<T, Refusal> {
    value.ok_or_else(|| {
        Refusal::new(Code::BadArgument, format!("this action needs `{name}`. Add it to the call."))
    })
}

/// List the repository's sections: working material that agents keep and share.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {}

impl Tool for List {
    const NAME: &str = "repo_list";
    const ACCESS: Access = Access::from_command::<repo::ListSections>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let sections = call.send_command(&repo::ListSections {}).await?;
        let empty_message =
            if sections.is_empty() { "No section of the repository is accessible to this user." } else { "" };
        let columns = ["id", "skey", "path", "descr", "kind_key", "topics", "may"];
        Ok(ToolOutput::from_data(&json!({"repos": to_columnar_json(&columns, sections)}))
            .with_text(empty_message))
    }
}

/// Read the repository: a section's topics, a topic's history, or its newest record.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Read {
    action: ReadAction,
    repo: Option<NonZeroU32>,
    find: Option<String>,
    #[serde(default)]
    offset: u32,
    topic: Option<NonZeroU32>,
    #[serde(default)]
    topics: Vec<NonZeroU32>,
    record: Option<NonZeroU64>,
    #[serde(default)]
    appendix: bool,
    output: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ReadAction {
    TopicList,
    StoreList,
    StoreRead,
}

impl Tool for Read {
    const NAME: &str = "repo_read";
    const ACCESS: Access = Access::from_command::<repo::ReadRecords>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        match self.action {
            ReadAction::TopicList => self.list_topics(call).await,
            ReadAction::StoreList => self.list_records(call).await,
            ReadAction::StoreRead => self.read_records(call).await,
        }
    }
}

impl Read {
    async fn list_topics(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let command = repo::ListTopics {
            repo: require_argument("repo", self.repo)?.get(),
            find: self.find,
            offset: self.offset,
        };
        let page = call.send_command(&command).await?;
        let unmatched_filter = command.find.filter(|_| page.total == 0);
        let columns = ["id", "name", "descr", "params", "records", "last_time", "last_author", "last_user"];
        let data = json!({
            "repo": command.repo, "path": page.title, "topics": to_columnar_json(&columns, page.rows),
            "total": page.total, "offset": self.offset,
        });
        let empty_message = unmatched_filter
            .map_or(String::new(), |text| format!("No topic of the section matches \"{text}\"."));
        Ok(ToolOutput::from_data(&data).with_text(empty_message).with_truncation_hint("Specify `find`."))
    }

    async fn list_records(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let topic = require_argument("topic", self.topic)?.get();
        let page = call.send_command(&repo::ListRecords { topic, offset: self.offset }).await?;
        let records = to_columnar_json(&["id", "author", "user", "date_time", "comment", "size"], page.rows);
        Ok(ToolOutput::from_data(&json!({
            "topic": topic, "name": page.title, "records": records, "total": page.total, "offset": self.offset,
        })))
    }

    async fn read_records(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let topics: Vec<_> = self.topic.iter().chain(&self.topics).map(|topic| topic.get()).collect();
        if topics.is_empty() && self.record.is_none() {
            return Err(Refusal::new(Code::BadArgument, "store_read needs `topic`, `topics` or `record`."));
        }
        let record = self.record.map(NonZeroU64::get);
        let reply = call.send_command(&repo::ReadRecords { topics, record, appendix: self.appendix }).await?;
        let formatted = reply
            .records
            .iter()
            .map(|record| self.format_record(record, call))
            .collect::<Result<Vec<_>, _>>()?;
        let newest = reply
            .records
            .iter()
            .filter(|record| record.is_newest)
            .map(|record| (record.topic, record.summary.id));
        for (topic, record) in newest.chain(reply.empty.iter().map(|&topic| (topic, 0))) {
            call.get_session()
                .set_known_digest(&get_digest_key(topic), Some(repo::compute_topic_digest(record)));
        }
        let data = json!({"records": formatted, "empty": reply.empty, "missed": reply.missing});
        Ok(ToolOutput::from_data(&data).with_truncation_hint("Specify `output`, or fewer topics."))
    }

    fn format_record(&self, record: &Record, call: &Call) -> Result<Value, Refusal> {
        let Record { summary, topic, name, .. } = record;
        let mut formatted = json!({
            "id": summary.id, "topic": topic, "name": name, "author": summary.author, "user": summary.user,
            "date_time": summary.date_time, "comment": summary.comment,
            "size": summary.size, "appendix_size": record.appendix_size,
        });
        let texts = [
            (Some(&record.body), "body", "file", "txt"),
            (record.appendix.as_ref(), "appendix", "appendix_file", "appendix.txt"),
        ];
        for (text, field, file_field, extension) in texts {
            match (text, &self.output) {
                (Some(text), Some(directory)) => {
                    let file = Path::new(directory).join(format!("{topic}.{}.{extension}", summary.id));
                    formatted[file_field] = json!(LocalFiles::new(call).write_file(file, text.as_bytes())?);
                }
                (Some(text), None) => formatted[field] = json!(text),
                (None, _) => {}
            }
        }
        Ok(formatted)
    }
}

/// Create, change or remove a repository topic, or write its next record.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Write {
    action: WriteAction,
    repo: Option<NonZeroU32>,
    topic: Option<NonZeroU32>,
    name: Option<String>,
    descr: Option<String>,
    params: Option<String>,
    author: Option<String>,
    comment: Option<String>,
    body: Option<String>,
    body_source: Option<String>,
    appendix: Option<String>,
    appendix_source: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum WriteAction {
    TopicCreate,
    TopicUpdate,
    TopicRemove,
    StoreWrite,
}

impl Tool for Write {
    const NAME: &str = "repo_write";
    const ACCESS: Access = Access::from_command::<repo::RemoveTopic>();

    async fn handle_call(mut self, call: &Call) -> Result<ToolOutput, Refusal> {
        let topic = require_argument("topic", self.topic).map(NonZeroU32::get);
        let (reply, details) = match self.action {
            WriteAction::TopicCreate => {
                let command = repo::CreateTopic {
                    repo: require_argument("repo", self.repo)?.get(),
                    fields: self.take_fields(),
                };
                (call.send_command(&command).await?, vec![("saved", json!("created"))])
            }
            WriteAction::TopicUpdate => {
                let command = repo::UpdateTopic { topic: topic?, fields: self.take_fields() };
                (call.send_command(&command).await?, vec![("saved", json!("updated"))])
            }
            WriteAction::TopicRemove => {
                let (reply, records) = call.send_command(&repo::RemoveTopic { topic: topic? }).await?;
                (reply, vec![("records", json!(records))])
            }
            WriteAction::StoreWrite => {
                let command = self.into_append_command(topic?, call)?;
                let (reply, record) = call.send_command(&command).await?;
                call.get_session()
                    .set_known_digest(&get_digest_key(reply.topic), Some(repo::compute_topic_digest(record)));
                (reply, vec![("record", json!(record)), ("size", json!(command.body.len()))])
            }
        };
        let mut data = json!(reply);
        details.into_iter().for_each(|(field, value)| data[field] = value);
        Ok(ToolOutput::from_data(&data))
    }
}

impl Write {
    fn take_fields(&mut self) -> TopicFields {
        let [name, descr, params] = [&mut self.name, &mut self.descr, &mut self.params]
            .map(|field| normalize_optional_text(field.take()));
        TopicFields { name, descr, params }
    }

    fn into_append_command(self, topic: u32, call: &Call) -> Result<repo::AppendRecord, Refusal> {
        let load_text = |name, inline, source| {
            InlineOrFile::from_arguments(name, normalize_optional_text(inline), source)?
                .map(|text| text.into_text(&LocalFiles::new(call)))
                .transpose()
        };
        Ok(repo::AppendRecord {
            topic,
            seen: call.get_session().get_known_digest(&get_digest_key(topic)),
            author: require_argument("author", normalize_optional_text(self.author))?,
            comment: self.comment.unwrap_or_default(),
            body: require_argument("body", load_text("body", self.body, self.body_source)?)?,
            appendix: load_text("appendix", self.appendix, self.appendix_source)?.unwrap_or_default(),
        })
    }
}
