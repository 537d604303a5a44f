//! AI tools: PHP modules that the owner registers, each of whose commands is one function.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Refusal;
use crate::change::ChangeId;
use crate::command::commands;
use crate::files::NewFile;
use crate::shop::FileArchive;

commands! {
    List "tool.list" Read needs ToolList -> Vec<AiTool>;
    Run "tool.run" Destroy needs ToolRun -> RunReply;
    Export "tool.export" Read needs ToolExport -> ExportReply;
}

/// A JSON object.
pub type Fields = Map<String, Value>;

/// Lists the tools, or describes one.
#[derive(Debug, Serialize, Deserialize)]
pub struct List {
    /// The address of one tool. Only then does the reply include the commands' fields.
    pub unit: Option<String>,
}

/// A registered tool.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AiTool {
    /// Its address: the module's name in upper case.
    pub unit: String,
    /// Its path in the tool tree.
    pub path: String,
    /// The description.
    pub descr: String,
    /// Its commands, in order.
    pub commands: Vec<AiCommand>,
}

/// A command of a tool.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AiCommand {
    /// The PHP function.
    pub name: String,
    /// The description.
    pub descr: String,
    /// Whether it is granted to the user, or to the principal of a dispatcher run.
    #[serde(rename = "may")]
    pub is_granted: bool,
    /// Its fields, in order.
    pub params: Vec<Param>,
}

/// A declared field of a command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Param {
    /// Its name.
    pub name: String,
    /// Its type, such as `int`, `date` or `int/json`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Whether it is required.
    pub required: bool,
    /// The text of its default; empty for none.
    pub default: String,
    /// The description.
    pub descr: String,
}

impl Param {
    /// Whether this entry declares that the command accepts attachments, instead of declaring a field.
    pub fn is_files(&self) -> bool {
        self.kind == "files"
    }
}

/// Runs commands in order, until one fails. The bytes of the attachments are parts 0, 1, ….
///
/// The engine also stops when its time budget is exhausted. The reply is then shorter than `steps` although
/// its last step succeeded, and the caller sends the remaining steps.
#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    /// The commands.
    pub steps: Vec<Step>,
    /// The `detail` of named steps that ran in earlier requests, by lower-case name.
    pub earlier: Fields,
}

/// One call of a command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    /// The name by which later steps refer to its `detail`, as `@name.path`.
    pub name: Option<String>,
    /// The tool's address, case-insensitive.
    pub unit: String,
    /// The command, case-insensitive.
    pub command: String,
    /// Its fields.
    pub params: Fields,
    /// Its attachments.
    pub files: Vec<Attachment>,
    /// Whether to count its queries.
    pub debug: bool,
}

/// A file that is stored before the command runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attachment {
    /// The file's owner and name.
    pub file: NewFile,
    /// Keys that are passed through to the module.
    pub extra: Fields,
}

/// The results of the steps that were started.
#[derive(Debug, Serialize, Deserialize)]
pub struct RunReply {
    /// A refusal represents a step without a result: an unknown tool, an invalid reference, a crash.
    pub steps: Vec<Result<Report, Refusal>>,
    /// An entry in the list of changes for each step whose PHP ran. None can be undone.
    pub changes: Vec<ChangeId>,
}

/// A command's result, or the reason why the engine did not start it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// The tool's address, as registered.
    pub unit: String,
    /// The command, as registered.
    pub command: String,
    /// Whether it succeeded.
    pub result: bool,
    /// The outcome, and what to do next.
    pub message: String,
    /// The values that it returned.
    pub detail: Fields,
    /// The rows that it returned.
    pub tables: Vec<Table>,
    /// The attachments that it retained.
    pub files: Vec<Value>,
    /// Any other keys that it returned.
    pub extra: Fields,
    /// The principal's login, if that user's grant was used.
    pub run_as: Option<String>,
    /// The durations and the query count.
    pub time: Timing,
}

/// Rows that a command returned.
#[derive(Debug, Serialize, Deserialize)]
pub struct Table {
    /// The name that the module gave them.
    pub name: String,
    /// The row count.
    pub rows: u64,
    /// The id of the part that contains the rows, as JSON Lines.
    pub part: u32,
}

/// Durations in milliseconds, and a query count.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Timing {
    /// The total time in the engine and in PHP.
    pub server: u64,
    /// The time in the module, if it started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<u64>,
    /// The module's query count, if counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sql: Option<u64>,
    /// The total time of those queries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sql_ms: Option<u64>,
}

/// Sends the registry without its grants, and the tools' modules with their manifests and libraries.
#[derive(Debug, Serialize, Deserialize)]
pub struct Export {}

/// The data needed to install the same tools in another store.
#[derive(Debug, Serialize, Deserialize)]
pub struct ExportReply {
    /// Groups and tools, in tree order.
    pub tree: Vec<Node>,
    /// The tools with their commands and fields.
    pub tools: Vec<AiTool>,
    /// The files.
    #[serde(rename = "packed")]
    pub archive: FileArchive,
}

/// A node of the tool tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    /// Its id.
    pub id: u32,
    /// Its parent's id, or 0 at the top level.
    pub tindex: u32,
    /// Whether it is a group of other nodes.
    #[serde(rename = "folder")]
    pub is_group: bool,
    /// Its name.
    pub name: String,
    /// Its description.
    pub descr: String,
    /// The module's file name; empty for a group.
    pub unit: String,
}
