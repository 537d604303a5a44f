//! The tables that declare AI tools, and the permissions to run their commands.

use std::collections::{HashMap, HashSet};

use melbis_store_db::cells;
use melbis_store_site::Module;
use melbis_wire::tool::{AiCommand, AiTool, Node, Param};
use melbis_wire::{Code, Hint, Permission, Refusal};

use crate::context::ReadContext;
use crate::context::User;
use melbis_store_db::tree::NodePaths;

/// The registry, with the permissions of one caller.
pub(crate) struct Registry<'a> {
    context: &'a ReadContext<'a>,
    pub nodes: Vec<Node>,
    paths: NodePaths,
    /// Keyed by tool id.
    commands: HashMap<u32, Vec<DeclaredCommand>>,
    /// The user, then the principal of a dispatcher run.
    grantees: Vec<Grantee>,
}

/// A row of `agent_tool_command`.
pub(super) struct DeclaredCommand {
    id: u32,
    pub name: String,
    descr: String,
}

struct Grantee {
    user: User,
    /// The ids of the granted commands; `None` for all.
    granted_command_ids: Option<HashSet<u32>>,
}

impl<'a> Registry<'a> {
    pub fn load_for_caller(context: &'a ReadContext<'a>) -> Result<Self, Refusal> {
        let sql =
            "SELECT id, tindex, folder, name, descr, unit FROM {DBNICK}_agent_tool ORDER BY absindex, id";
        let parse_row =
            |(id, tindex, is_group, name, descr, unit)| Node { id, tindex, is_group, name, descr, unit };
        let nodes = Vec::from_iter(context.db.query_rows(sql, &[])?.into_iter().map(parse_row));
        let paths =
            nodes.iter().map(|node| (node.id.into(), node.tindex.into(), node.name.clone())).collect();
        let sql = "SELECT tool_id, id, name, descr FROM {DBNICK}_agent_tool_command WHERE tool_id IS NOT NULL ORDER BY pos, id";
        let mut commands = HashMap::<_, Vec<_>>::new();
        for (tool, id, name, descr) in context.db.query_rows(sql, &[])? {
            commands.entry(tool).or_default().push(DeclaredCommand { id, name, descr });
        }
        let users =
            [context.user.clone()].into_iter().chain(crate::handlers::event::find_principal(context)?);
        let grantees = users.map(|user| Grantee::load_for_user(context, user)).collect::<Result<_, _>>()?;
        Ok(Self { context, nodes, paths, commands, grantees })
    }

    /// Skips directories, and tools without a module, which cannot be called.
    pub fn iter_tools(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| !node.is_group && !get_module(node).0.is_empty())
    }

    pub(super) fn find_tool(&self, unit: &str) -> Result<&Node, Refusal> {
        self.iter_tools()
            .find(|tool| get_module(tool).0.eq_ignore_ascii_case(Module::from_name(unit).0))
            .ok_or_else(|| {
                Refusal::new(Code::AccessDenied, format!("no such tool: {unit:.100}."))
                    .with_hint(Hint::ListAiTools)
            })
    }

    pub(super) fn find_command(&self, tool: &Node, name: &str) -> Result<&DeclaredCommand, Refusal> {
        self.iter_commands(tool).find(|command| command.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names = Vec::from_iter(self.iter_commands(tool).map(|command| command.name.as_str()));
            Refusal::new(
                Code::NotFound,
                format!("unknown command [{name:.100}]. The tool has: {}.", names.join(", ")),
            )
        })
    }

    /// Returns the user whose grant authorizes `command`.
    pub(super) fn authorize_command(&self, tool: &Node, command: &DeclaredCommand) -> Result<&User, Refusal> {
        self.find_grantee(command).ok_or_else(|| {
            Refusal::new(
                Code::AccessDenied,
                format!(
                    "the command [{}] of the tool [{}] is not granted to you. The owner must grant it in the \
                     AI Components window of the Melbis desktop application.",
                    command.name,
                    self.paths.format_path(tool.id.into())
                ),
            )
        })
    }

    pub(super) fn get_principal(&self) -> Option<&User> {
        self.grantees.get(1).map(|grantee| &grantee.user)
    }

    /// Loads the parameters of `commands`, keyed by command id, in one query because `command_id` is unindexed.
    fn load_params_by_command<'c>(
        &self,
        commands: impl Iterator<Item = &'c DeclaredCommand>,
    ) -> Result<HashMap<u32, Vec<Param>>, Refusal> {
        let ids = String::from_iter(commands.map(|command| format!(", {}", command.id)));
        let sql = format!(
            "SELECT command_id, name, LOWER(TRIM(value_type)), value_req, value_def, descr \
             FROM {{DBNICK}}_agent_tool_param WHERE command_id IN (NULL{ids}) ORDER BY pos, id"
        );
        let mut params = HashMap::<_, Vec<_>>::new();
        for (command, name, kind, required, default, descr) in self.context.db.query_rows(&sql, &[])? {
            params.entry(command).or_default().push(Param { name, kind, required, default, descr });
        }
        Ok(params)
    }

    pub(super) fn load_params(&self, command: &DeclaredCommand) -> Result<Vec<Param>, Refusal> {
        Ok(self.load_params_by_command([command].into_iter())?.remove(&command.id).unwrap_or_default())
    }

    pub(super) fn describe_tools(&self, tools: &[&Node], with_params: bool) -> Result<Vec<AiTool>, Refusal> {
        let commands = tools.iter().flat_map(|tool| self.iter_commands(tool));
        let params = if with_params { self.load_params_by_command(commands)? } else { HashMap::new() };
        let describe_command = |command: &DeclaredCommand| AiCommand {
            name: command.name.clone(),
            descr: command.descr.clone(),
            is_granted: self.find_grantee(command).is_some(),
            params: params.get(&command.id).cloned().unwrap_or_default(),
        };
        let describe_tool = |tool: &&Node| AiTool {
            unit: get_unit_name(tool),
            path: self.paths.format_path(tool.id.into()),
            descr: tool.descr.clone(),
            commands: self.iter_commands(tool).map(describe_command).collect(),
        };
        Ok(tools.iter().map(describe_tool).collect())
    }

    fn iter_commands(&self, tool: &Node) -> impl Iterator<Item = &DeclaredCommand> + use<'_> {
        self.commands.get(&tool.id).into_iter().flatten()
    }

    /// The caller's grant takes precedence over the principal's.
    fn find_grantee(&self, command: &DeclaredCommand) -> Option<&User> {
        let is_granted = |grantee: &&Grantee| {
            grantee.granted_command_ids.as_ref().is_none_or(|ids| ids.contains(&command.id))
        };
        self.grantees.iter().find(is_granted).map(|grantee| &grantee.user)
    }
}

impl Grantee {
    fn load_for_user(context: &ReadContext, user: User) -> Result<Self, Refusal> {
        let sql = "SELECT command_id FROM {DBNICK}_agent_tool_right WHERE command_id > 0 AND (user_id = ? OR group_id = ?)";
        let granted_command_ids = if user.has_permission(context.db, Permission::ManageAgents)? {
            None
        } else {
            // Both a grant row and a user may store "no group" as 0, which must not match.
            Some(
                context
                    .db
                    .query_rows(sql, cells![user.id, user.group_id.filter(|&group| group != 0)])?
                    .into_iter()
                    .collect(),
            )
        };
        Ok(Self { user, granted_command_ids })
    }
}

/// The module name comes from the registry, never from the request.
pub(crate) fn get_module(tool: &Node) -> Module<'_> {
    Module::from_name(tool.unit.trim())
}

/// Returns the tool's name in calls, which is also its PHP namespace.
pub(super) fn get_unit_name(tool: &Node) -> String {
    get_module(tool).0.to_ascii_uppercase()
}
