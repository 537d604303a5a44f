//! `engine_db_*` and `engine_files_*`: the store's tables, and the files of its elements.

mod files;
mod pool;
mod results;
mod step;

use melbis_wire::db;

use crate::prelude::*;

pub const TOOLS: &[ToolEntry] = &[
    ToolEntry::new::<Tables>(),
    ToolEntry::new::<pool::Select>(),
    ToolEntry::new::<pool::Execute>(),
    ToolEntry::new::<Locks>(),
    ToolEntry::new::<Unlocks>(),
    ToolEntry::new::<files::Add>(),
    ToolEntry::new::<files::Load>(),
    ToolEntry::new::<files::Remove>(),
];

/// List the tables, or with `name` the columns of one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Tables {
    name: Option<String>,
    // Accepted and ignored: the schema is always current.
    #[serde(rename = "reload")]
    _reload: Option<bool>,
}

impl Tool for Tables {
    const NAME: &str = "engine_db_tables";
    const ACCESS: Access = Access::from_command::<db::Tables>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let Some(name) = self.name.filter(|name| !name.is_empty()) else {
            return Ok(ToolOutput::from_data(&json!({"tables": call.send_command(&db::Tables {}).await?})));
        };
        let table = call.send_command(&db::Describe { name }).await?;
        Ok(ToolOutput::from_data(&json!({
            "name": table.name, "engine": table.engine, "gen": table.has_generator,
            "columns": {"columns": ["name", "type", "key"], "rows": table.columns},
        })))
    }
}

/// List the tables that are locked, and by whom.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Locks {}

impl Tool for Locks {
    const NAME: &str = "engine_db_locks";
    const ACCESS: Access = Access::from_command::<db::Locks>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let locks = call.send_command(&db::Locks {}).await?;
        Ok(ToolOutput::from_data(
            &json!({"locks": to_columnar_json(&["table", "user", "command", "operation", "since"], locks)}),
        ))
    }
}

/// Release this user's stale table locks. Ask the user first: they may have set one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Unlocks {
    tables: Option<Vec<String>>,
}

impl Tool for Unlocks {
    const NAME: &str = "engine_db_unlocks";
    const ACCESS: Access = Access::from_command::<db::Unlock>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let command = db::Unlock { tables: self.tables.filter(|tables| !tables.is_empty()) };
        let released = call.send_command(&command).await?;
        let empty_message = match command.tables {
            _ if !released.is_empty() => String::new(),
            Some(tables) => format!("You have no stale lock on {}.", tables.join(", ")),
            None => "You have no stale locks.".into(),
        };
        Ok(ToolOutput::from_data(&json!({"released": to_columnar_json(&["table", "since"], released)}))
            .with_text(empty_message))
    }
}
