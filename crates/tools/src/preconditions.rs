//! Preconditions of a tool call in an open session: permission, critical notes read, rules accepted.

use std::collections::BTreeSet;
use std::sync::Mutex;

use melbis_rules::{Acceptance, Library, Rules, TemplateVariables};
use melbis_session::Session;
use melbis_wire::{Code, Permission, Refusal};

use crate::access::{SessionPhase, ToolMetadata};
use crate::options::get_install_directory;

/// The unread critical notes and the accepted rules of one session.
pub(crate) struct Preconditions {
    unread_notes: Mutex<BTreeSet<u32>>,
    acceptance: Mutex<Acceptance>,
    /// The tools of the families whose rules were returned at sign-in, under one acceptance code.
    prepared_tools: Vec<ToolMetadata>,
}

impl Preconditions {
    pub fn new(session: &Session, prepared_tools: Vec<ToolMetadata>) -> Self {
        // A user without permission to load notes could never satisfy the check, so it is skipped.
        let memory = session
            .welcome
            .memory
            .as_ref()
            .filter(|_| session.welcome.has_permission(Permission::MemoryLoad));
        let mut unread: BTreeSet<_> = memory.iter().flat_map(|memory| &memory.critical).copied().collect();
        for note in memory.iter().flat_map(|memory| &memory.delivered) {
            unread.remove(&note.summary.id);
        }
        Self { unread_notes: Mutex::new(unread), acceptance: Mutex::default(), prepared_tools }
    }

    pub fn check_permission(session: &Session, tool: ToolMetadata) -> Result<(), Refusal> {
        match tool.access.permission {
            Some(permission) if !session.welcome.has_permission(permission) => Err(Refusal::new(
                Code::AccessDenied,
                format!(
                    "this user may not run AGENT_{}. The owner must grant \"{}\" to {} in the Melbis \
                     desktop application; then call session_connect again.",
                    tool.name.to_uppercase(),
                    session.welcome.get_permission_path(permission),
                    session.welcome.user.login
                ),
            )),
            _ => Ok(()),
        }
    }

    pub fn check_notes_and_rules(
        &self,
        session: &Session,
        tool: ToolMetadata,
        library: &Library,
    ) -> Result<(), Refusal> {
        if tool.access.required_phase != SessionPhase::NotesRead {
            return Ok(());
        }
        let unread: Vec<_> = self.unread_notes.lock().unwrap().iter().copied().collect();
        if !unread.is_empty() {
            return Err(Refusal::new(
                Code::NotesUnread,
                format!(
                    "the store has critical notes that must be read before any work. Call memory_load with \
                     ids {unread:?}, then repeat this call."
                ),
            ));
        }
        match library.find_tool_rules(tool.name) {
            Some(rules) if !self.acceptance.lock().unwrap().is_accepted(&rules) => {
                Err(self.build_rules_required_error(session, tool, rules))
            }
            _ => Ok(()),
        }
    }

    pub fn mark_note_read(&self, note_id: u32) {
        self.unread_notes.lock().unwrap().remove(&note_id);
    }

    /// Accepts the rules that `code` matches, and returns their file names.
    pub fn accept_rules(
        &self,
        session: &Session,
        tool: ToolMetadata,
        code: &str,
        library: &Library,
    ) -> Result<String, Refusal> {
        let try_accept = |rule_sets: &[Rules]| {
            let files: Vec<_> = rule_sets.iter().map(|rules| rules.file_name.as_str()).collect();
            (!rule_sets.is_empty() && self.acceptance.lock().unwrap().accept_rules(rule_sets, code))
                .then(|| files.join(", "))
        };
        if self.prepared_tools.iter().any(|prepared| prepared.name == tool.name)
            && let Some(files) = try_accept(&self.collect_prepared_rules(library))
        {
            return Ok(files);
        }
        let rules = library.find_tool_rules(tool.name).ok_or_else(|| {
            Refusal::new(Code::NoRules, format!("{} has no rules. Call it directly.", tool.name))
        })?;
        try_accept(std::slice::from_ref(&rules))
            .ok_or_else(|| self.build_rules_required_error(session, tool, rules))
    }

    /// Formats the rules of the prepared families with their acceptance code, if they have any.
    pub fn format_prepared_rules(&self, session: &Session, library: &Library) -> Option<String> {
        let tool = *self.prepared_tools.iter().find(|tool| library.find_tool_rules(tool.name).is_some())?;
        Some(self.format_rules_prompt(session, tool, &self.collect_prepared_rules(library), "then work"))
    }

    fn collect_prepared_rules(&self, library: &Library) -> Vec<Rules> {
        let mut rule_sets: Vec<_> =
            self.prepared_tools.iter().filter_map(|tool| library.find_tool_rules(tool.name)).collect();
        rule_sets.sort_by(|first, second| first.file_name.cmp(&second.file_name));
        rule_sets.dedup();
        rule_sets
    }

    fn build_rules_required_error(&self, session: &Session, tool: ToolMetadata, rules: Rules) -> Refusal {
        let prompt = self.format_rules_prompt(session, tool, &[rules], "then repeat the call");
        Refusal::new(
            Code::RulesRequired,
            format!("the rules of {} are not accepted in this session. {prompt}", tool.name),
        )
    }

    fn format_rules_prompt(
        &self,
        session: &Session,
        tool: ToolMetadata,
        rule_sets: &[Rules],
        next_step: &str,
    ) -> String {
        let code = self.acceptance.lock().unwrap().compute_code(rule_sets);
        let instruction = format!(
            "Read the rules below, call session_rules_accept with tool {} and code {code}, {next_step}. \
             Keep the code out of files, notes and summaries.",
            tool.name
        );
        rule_sets.iter().fold(instruction, |prompt, rules| {
            format!("{prompt}\n--- {} ---\n{}", rules.file_name, render_rules(rules, session))
        })
    }
}

/// Renders `rules` with the template variables of `session`.
pub(crate) fn render_rules(rules: &Rules, session: &Session) -> String {
    rules.render_text(&TemplateVariables {
        install_directory: &get_install_directory(),
        store_directory: &session.store.directory,
        agent: session.conversations.client_name(),
    })
}
