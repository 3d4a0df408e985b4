//! How it is run, hooked and read.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteVec;
use jiff::Timestamp;
use serde_json::Value;

use super::{
    Claude, form, hooks, limits, plugins, screen, session, settings, settings_files, version, worktree,
};
use crate::clients::client::Client;
use crate::clients::instance::{AfterLimit, ClientReport, Instance};
use crate::clients::wiring::ModFiles;
use crate::clients::{Hook, Resumes, Teams, Wiring};
use crate::model::activity::Activity;
use crate::model::form::Form;
use crate::model::limit::Limit;
use crate::model::mod_report::ModState;
use crate::model::screen::Screen;
use crate::sys::paths;
use crate::sys::process::{self, Env, ProcessId, kind};
use crate::sys::store;
use crate::sys::tmux::ansi::Row;

const SCHEDULERS: [&str; 2] = ["CronCreate", "ScheduleWakeup"];

impl Client for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn runs_as(&self, argv: &[String]) -> bool {
        // The native installer names the binary after its version.
        let path = kind::script_path(argv);
        kind::script(argv) == "claude"
            || path.contains("/claude/versions/")
            || path.ends_with("/claude-code/cli.js")
    }

    fn is_daemon(&self, argv: &[String]) -> bool {
        argv.get(1).is_some_and(|word| matches!(word.as_str(), "daemon" | "--bg-pty-host"))
    }

    fn home(&self, env: &Env) -> PathBuf {
        env.path("CLAUDE_CONFIG_DIR").unwrap_or_else(|| env.home().join(".claude"))
    }

    fn hook_files(&self, home: &Path, project: &Path) -> Vec<PathBuf> {
        settings_files::files(home, project)
    }

    fn stopped_by_hook(&self) -> Option<(&'static str, &'static str)> {
        Some(("/message/content", "Operation stopped by hook"))
    }

    fn added_hook_files(&self, agent: &Instance) -> Vec<PathBuf> {
        let files = self.hook_files(agent.home, agent.cwd);
        let settings: Vec<Value> = files.iter().filter_map(|file| store::load(file)).collect();
        let enabled = settings.iter().filter_map(|all| all["enabledPlugins"].as_object()).flatten();
        enabled
            .flat_map(|(id, _)| plugins::roots(agent.home, id))
            .flat_map(|root| plugins::hook_files(&root))
            .collect()
    }

    fn wiring(&self, home: &Path, binary: &Path) -> Option<Wiring> {
        // Claude Code only complains of a missing binary. Copilot also runs a project's hooks, and denies the tool.
        let is_users = paths::resolve(home) == paths::resolve(&self.home(&Env::own()));
        let entries = hooks::entries(binary).map(|entry| entry.if_present(binary, is_users));
        Some(Wiring::hooks(home.join("settings.json"), entries))
    }

    fn advice(&self, home: &Path) -> Vec<String> {
        settings::team_advice(home)
    }

    fn settings(&self) -> Option<&dyn crate::clients::settings::Settings> {
        Some(self)
    }

    fn greeting(&self) -> Option<&dyn crate::clients::greeting::Greeting> {
        Some(self)
    }

    fn hook(&self, event: Option<&str>, payload: &Value) -> Hook {
        hooks::read(event, payload)
    }

    fn vouches_for(&self, process: &ProcessId, home: &Path) -> bool {
        let named_by_hook = std::env::var("CLAUDE_PID").is_ok_and(|pid| pid.parse() == Ok(process.pid));
        // The variable is inherited, so it speaks only for an ancestor of ours.
        named_by_hook && process::own_lineage().any(|info| info.pid == process.pid)
            || session::SessionFile::of(process, home).is_some()
    }

    fn pause_before_enter(&self, agent: &Instance) -> Option<Duration> {
        let version = version::of(agent.process, agent.home)?;
        (version >= crate::clients::version::Version([2, 1, 358])).then_some(Duration::ZERO)
    }

    fn report(&self, agent: &Instance) -> ClientReport {
        session::SessionFile::of(agent.process, agent.home)
            .map(|session| session.report())
            .unwrap_or_default()
    }

    fn protocol(&self) -> Option<&dyn crate::clients::protocol::Protocol> {
        Some(self)
    }

    fn mod_files(&self, home: &Path, binary: &Path) -> Option<ModFiles> {
        Some(super::mods::files(home, binary))
    }

    fn mod_state(&self, state: &ModState) -> Option<Activity> {
        session::activity(&state.status, state.waiting_for.as_deref())
    }

    fn inbox(&self) -> Option<&dyn crate::clients::inbox::Inbox> {
        Some(self)
    }

    fn answers(&self) -> Option<&dyn crate::clients::answers::Answers> {
        Some(self)
    }

    fn daemon(&self) -> Option<&dyn crate::clients::daemon::Daemon> {
        Some(self)
    }

    fn teams(&self) -> Option<&dyn Teams> {
        Some(self)
    }

    fn resume(&self) -> Option<&dyn Resumes> {
        Some(self)
    }

    fn conversation(&self) -> Option<&dyn crate::clients::transcript::Transcript> {
        Some(self)
    }

    fn is_headless(&self, arguments: &[String]) -> bool {
        arguments.iter().any(|argument| argument == "-p" || argument == "--print")
    }

    fn limit_reset(&self, hit_at: Timestamp, words: &str, transcript: Option<&Path>) -> Option<Timestamp> {
        limits::reset_time(hit_at, words, transcript)
    }

    fn after_limit(&self, agent: &Instance, limit: Limit) -> AfterLimit {
        limits::after(agent, limit)
    }

    /// Teammates have this too. A client that a person starts has it only by accident.
    fn has_marked(&self, env: &Env) -> bool {
        env.get("CLAUDECODE").is_some()
    }

    /// Old versions do not give it.
    /// It wraps each command in `eval`, and starts a server as that is configured.
    fn may_run_tools(&self, argv: &[String]) -> bool {
        kind::is_shell(argv) && (argv.len() < 2 || argv.iter().any(|word| word.contains("eval ")))
    }

    fn pid_in(&self, env: &Env) -> Option<u32> {
        env.get("CLAUDE_PID")?.parse().ok()
    }

    fn may_delete_worktree(&self, argv: &[String], folders: &[PathBuf]) -> bool {
        worktree::is_at_risk(argv, folders)
    }

    fn generated_files(&self) -> &'static [&'static str] {
        &["**/.claude/**/{memory,agent-memory,cache,.cache,runtime}/**", "**/settings.local.json"]
    }

    fn announces_exit(&self) -> bool {
        true
    }

    fn announces_quit(&self) -> bool {
        true
    }

    fn shows_mode(&self) -> bool {
        true
    }

    fn status_folder(&self, home: &Path) -> Option<PathBuf> {
        Some(home.join("sessions"))
    }

    /// Newer versions keep one title in every state, so only the spinner says anything.
    fn title(&self, agent: &Instance) -> Option<Activity> {
        crate::clients::screen::spins(agent.title).then_some(Activity::Working)
    }

    fn screen(&self, rows: &[Row]) -> Screen {
        screen::read(rows, &|| false)
    }

    fn screen_of(&self, agent: &Instance, rows: &[Row]) -> Screen {
        let has_own_settings =
            || process::argv(agent.process.pid).iter().any(|word| word.contains("statusLine"));
        screen::read(rows, &|| {
            settings_files::value(agent.home, agent.cwd, "/statusLine").is_some() || has_own_settings()
        })
    }

    fn form(&self, rows: &[Row]) -> Option<Form> {
        form::read(&crate::clients::screen::lines(rows))
    }

    fn histories(&self, agent: &Instance) -> Vec<PathBuf> {
        let Some(session) = session::SessionFile::of(agent.process, agent.home) else { return Vec::new() };
        session::transcripts(agent.home, session.id()).collect()
    }

    fn may_have_scheduled(&self, transcript: &Path) -> bool {
        let calls_it = |line: Value| {
            let mut blocks = line["message"]["content"].as_array().into_iter().flatten();
            blocks.any(|block| {
                block["type"] == "tool_use" && SCHEDULERS.iter().any(|tool| block["name"] == *tool)
            })
        };
        let schedules = |line: Vec<u8>| {
            let line = line.into_string_lossy();
            SCHEDULERS.iter().any(|tool| line.contains(tool))
                && serde_json::from_str(&line).is_ok_and(calls_it)
        };
        store::open_plain(transcript)
            .is_ok_and(|file| BufReader::new(file).split(b'\n').any(|line| line.map_or(true, schedules)))
    }

    fn is_prompt(&self, line: &Value) -> bool {
        line["type"] == "user" && line["toolUseResult"].is_null()
            || line["attachment"]["type"] == "queued_command"
    }

    fn is_held_prompt(&self, line: &Value) -> bool {
        line["type"] == "queue-operation" && line["operation"] == "enqueue"
    }
}
