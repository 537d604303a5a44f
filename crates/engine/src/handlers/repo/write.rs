//! The handlers that write to the repository.

use melbis_journal::Transaction;
use melbis_store_db::{Cell, cells};
use melbis_wire::repo::{self, AppendRecord, CreateTopic, RemoveTopic, TopicFields, UpdateTopic, WriteReply};
use melbis_wire::{Code, Refusal};

use super::access::{Flag, SectionPermissions, load_accessible_topic};
use crate::context::ReadContext;
use crate::handler::WriteHandler;
use melbis_data::validate_row;

const TOPIC_TABLE: &str = "agent_repo_topic";
const RECORD_TABLE: &str = "agent_repo_store";

fn build_write_result(transaction: &mut Transaction, verb: &str, topic_id: u32, name: String) -> WriteReply {
    WriteReply {
        topic: topic_id,
        change: transaction.set_summary(format!("{verb} repository topic {topic_id}")),
        name,
    }
}

fn validate_single_line<'a>(field: &str, text: &'a str) -> Result<&'a str, Refusal> {
    if text.trim().contains(['\n', '\r']) {
        return Err(Refusal::new(
            Code::BadArgument,
            format!("`{field}` must be one line. Remove its line breaks."),
        ));
    }
    Ok(text.trim())
}

fn validate_required_line<'a>(field: &str, text: &'a str) -> Result<&'a str, Refusal> {
    Some(validate_single_line(field, text)?).filter(|text| !text.is_empty()).ok_or_else(|| {
        Refusal::new(Code::BadArgument, format!("`{field}` is required, and cannot be empty."))
    })
}

/// Topic names are unique in a section, case-insensitively. No index enforces this.
fn check_name_is_unique(
    context: &ReadContext,
    section_id: u32,
    name: &str,
    renamed_topic_id: Option<u32>,
) -> Result<(), Refusal> {
    let topics: Vec<(u32, String)> = context
        .db
        .query_rows("SELECT id, name FROM {DBNICK}_agent_repo_topic WHERE repo_id = ?", cells![section_id])?;
    let lowercase_name = name.to_lowercase();
    let Some((id, name)) = topics
        .iter()
        .find(|(id, name)| Some(*id) != renamed_topic_id && name.to_lowercase() == lowercase_name)
    else {
        return Ok(());
    };
    let hint = if renamed_topic_id.is_some() { "Choose another name" } else { "Write to that topic" };
    Err(Refusal::new(Code::AlreadyExists, format!("the section has a topic [{name}], id {id}. {hint}.")))
}

impl WriteHandler for CreateTopic {
    fn handle_write(
        self,
        context: &ReadContext,
        transaction: &mut Transaction,
    ) -> Result<WriteReply, Refusal> {
        SectionPermissions::load_for_user(context)?.check_flag(self.repo, Flag::TopicCreate)?;
        let TopicFields { name, descr, params } = self.fields;
        let [name, descr, params] = [name, descr, params].map(Option::unwrap_or_default);
        let name = validate_required_line("name", &name)?;
        check_name_is_unique(context, self.repo, name, None)?;
        let columns = ["repo_id", "name", "descr", "params"];
        let row = validate_row(
            context.db,
            TOPIC_TABLE,
            &columns,
            cells![self.repo, name, descr, validate_single_line("params", &params)?],
        )?;
        let id = transaction.insert_rows(TOPIC_TABLE, &columns, [row])?.insert_id;
        Ok(build_write_result(
            transaction,
            "created",
            id.try_into().map_err(Refusal::from_internal_error)?,
            name.into(),
        ))
    }
}

impl WriteHandler for UpdateTopic {
    fn handle_write(
        self,
        context: &ReadContext,
        transaction: &mut Transaction,
    ) -> Result<WriteReply, Refusal> {
        let topic = load_accessible_topic(context, self.topic, Flag::TopicUpdate)?;
        let name =
            self.fields.name.as_deref().map(|name| validate_required_line("name", name)).transpose()?;
        let params =
            self.fields.params.as_deref().map(|params| validate_single_line("params", params)).transpose()?;
        let provided = [("name", name), ("descr", self.fields.descr.as_deref()), ("params", params)];
        let provided = provided.into_iter().filter_map(|(column, text)| Some((column, Cell::from(text?))));
        let (columns, row): (Vec<_>, Vec<_>) = [("id", topic.id.into())].into_iter().chain(provided).unzip();
        if columns.len() == 1 {
            return Err(Refusal::new(
                Code::BadArgument,
                "there is nothing to change. Pass `name`, `descr` or `params`.",
            ));
        }
        name.map_or(Ok(()), |name| check_name_is_unique(context, topic.section_id, name, Some(topic.id)))?;
        transaction.update_rows(
            TOPIC_TABLE,
            &columns,
            [validate_row(context.db, TOPIC_TABLE, &columns, &row)?],
        )?;
        Ok(build_write_result(transaction, "changed", topic.id, name.map_or(topic.name, Into::into)))
    }
}

impl WriteHandler for RemoveTopic {
    fn handle_write(
        self,
        context: &ReadContext,
        transaction: &mut Transaction,
    ) -> Result<(WriteReply, u64), Refusal> {
        let topic = load_accessible_topic(context, self.topic, Flag::TopicRemove)?;
        let records: Vec<Vec<Cell>> = context
            .db
            .query_rows("SELECT id FROM {DBNICK}_agent_repo_store WHERE topic_id = ?", cells![topic.id])?;
        transaction.delete_rows(TOPIC_TABLE, [cells![topic.id]])?;
        let deleted_count = transaction.delete_rows(RECORD_TABLE, records)?.affected_rows;
        Ok((build_write_result(transaction, "removed", topic.id, topic.name), deleted_count))
    }
}

impl WriteHandler for AppendRecord {
    fn handle_write(
        self,
        context: &ReadContext,
        transaction: &mut Transaction,
    ) -> Result<(WriteReply, u64), Refusal> {
        let topic = load_accessible_topic(context, self.topic, Flag::StoreWrite)?;
        if self.seen.is_some_and(|expected_digest| {
            expected_digest != repo::compute_topic_digest(topic.latest_record_id.unwrap_or(0))
        }) {
            return Err(Refusal::new(
                Code::Conflict,
                format!(
                    "topic {} has changed since you read it. Read it again, and write a record that keeps \
                     what is new.",
                    topic.id
                ),
            ));
        }
        let (author, comment) = (
            validate_required_line("author", &self.author)?,
            validate_single_line("comment", &self.comment)?,
        );
        let columns = ["topic_id", "user_id", "author", "comment", "body", "appendix", "date_time"];
        let row = cells![
            topic.id,
            context.user.id,
            author,
            comment,
            self.body,
            self.appendix,
            context.format_store_time()
        ];
        let record_id = transaction
            .insert_rows(RECORD_TABLE, &columns, [validate_row(context.db, RECORD_TABLE, &columns, row)?])?
            .insert_id;
        Ok((build_write_result(transaction, "added a record to", topic.id, topic.name), record_id))
    }
}
