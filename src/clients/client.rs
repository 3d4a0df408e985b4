//! What every client says of itself.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

use super::event::Hook;
use super::instance::{AfterLimit, ClientReport, Instance};
use super::protocol::Protocol;
use super::resume::{ResumeCommand, ResumeRequest};
use super::teams::{Introduction, LeadSession, TeamFile};
use super::wiring::{ModFiles, Wiring};
use super::{answers, daemon, greeting, inbox, registered, settings, transcript};
use crate::model::activity::Activity;
use crate::model::form::Form;
use crate::model::limit::Limit;
use crate::model::mod_report::ModState;
use crate::model::profile::Session;
use crate::model::screen::Screen;
use crate::sys::process::{Env, ProcessId, kind};
use crate::sys::tmux::ansi::Row;

/// An agent CLI. Each default says that the client has no such signal.
pub trait Client: Sync {
    fn name(&self) -> &str;

    /// The command that starts it.
    fn program(&self) -> &str {
        self.name()
    }

    fn runs_as(&self, argv: &[String]) -> bool {
        kind::script(argv) == self.program()
    }

    /// Whether this command line of the client's serves many agents and is none itself.
    fn is_daemon(&self, _argv: &[String]) -> bool {
        false
    }

    /// Where an agent with this environment keeps its files.
    fn home(&self, env: &Env) -> PathBuf;

    fn is_installed(&self, env: &Env) -> bool {
        self.home(env).is_dir() || !crate::sys::process::on_path(self.program()).is_empty()
    }

    /// Whether a file of the user's describes it.
    fn is_users(&self) -> bool {
        false
    }

    /// What its file gives, if a file describes it.
    fn summary(&self) -> Option<String> {
        None
    }

    /// Which patterns of that file match, in words.
    fn matches(&self, _title: &str, _rows: &[Row]) -> Vec<String> {
        Vec::new()
    }

    /// What `new` adds to its environment.
    fn variables(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// How to hook it, given the path of our binary. `None` if it has no hooks.
    fn wiring(&self, home: &Path, binary: &Path) -> Option<Wiring>;

    /// The files, and folders of files, that hold its settings and hooks, for the user and in a project.
    fn hook_files(&self, home: &Path, project: &Path) -> Vec<PathBuf>;

    /// Where its history says that a hook has kept a recorded prompt from the model, and how that text begins.
    fn stopped_by_hook(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    /// The files in which its plugins, and other clients' settings that it reads, add hooks.
    fn added_hook_files(&self, _agent: &Instance) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether a hook of the user's sees each prompt, and so may block one that ours has heard.
    fn may_block_prompts(&self, agent: &Instance) -> bool {
        registered::has_prompt_hook(
            [self.hook_files(agent.home, agent.cwd), self.added_hook_files(agent)].concat(),
        )
    }

    /// False if its input box is not known, so that no message could ever be typed.
    fn takes_messages(&self) -> bool {
        true
    }

    /// Its tool for waiting a set time, where others run `sleep`.
    fn sleep_tool(&self) -> Option<&'static str> {
        None
    }

    /// What the user should know after installing.
    fn advice(&self, _home: &Path) -> Vec<String> {
        Vec::new()
    }

    fn settings(&self) -> Option<&dyn settings::Settings> {
        None
    }

    fn greeting(&self) -> Option<&dyn greeting::Greeting> {
        None
    }

    /// Reads a hook call. `event` is the name on our command line, if the payload lacks one.
    fn hook(&self, event: Option<&str>, payload: &Value) -> Hook;

    /// How long after it has drawn a paste it may take Enter for a line break, if that is known.
    fn pause_before_enter(&self, _agent: &Instance) -> Option<Duration> {
        None
    }

    /// Whether the client itself says that this process is one of its agents.
    fn vouches_for(&self, _process: &ProcessId, _home: &Path) -> bool {
        false
    }

    /// What it has written down about this agent.
    fn report(&self, _agent: &Instance) -> ClientReport {
        ClientReport::default()
    }

    fn protocol(&self) -> Option<&dyn Protocol> {
        None
    }

    /// The files of the mod that it can load, given the path of our binary.
    fn mod_files(&self, _home: &Path, _binary: &Path) -> Option<ModFiles> {
        None
    }

    /// What that mod's state comes to.
    fn mod_state(&self, _state: &ModState) -> Option<Activity> {
        None
    }

    fn inbox(&self) -> Option<&dyn inbox::Inbox> {
        None
    }

    fn answers(&self) -> Option<&dyn answers::Answers> {
        None
    }

    fn daemon(&self) -> Option<&dyn daemon::Daemon> {
        None
    }

    fn teams(&self) -> Option<&dyn Teams> {
        None
    }

    fn resume(&self) -> Option<&dyn Resumes> {
        None
    }

    fn conversation(&self) -> Option<&dyn transcript::Transcript> {
        None
    }

    /// Whether a search of its own would find something for a typed `@`, which `rest` follows.
    fn would_find(&self, _rest: &str, _is_in_word: bool, _folders: &[&Path]) -> bool {
        false
    }

    /// How many presses of Esc end a running turn.
    fn escapes_to_interrupt(&self) -> usize {
        1
    }

    /// Whether these arguments have it answer one prompt and leave.
    fn is_headless(&self, _arguments: &[String]) -> bool {
        false
    }

    /// When the usage limit is reset that failed a turn at `hit_at`, for a client whose report does not say.
    fn limit_reset(&self, _hit_at: Timestamp, _words: &str, _transcript: Option<&Path>) -> Option<Timestamp> {
        None
    }

    /// What it does once a usage limit is reset that this very process has hit.
    fn after_limit(&self, _agent: &Instance, _limit: Limit) -> AfterLimit {
        AfterLimit::Stays
    }

    /// Whether this environment has the mark that it gives to all that it starts.
    fn has_marked(&self, _env: &Env) -> bool {
        false
    }

    /// The pid that it has put in the environment of something that it started.
    fn pid_in(&self, _env: &Env) -> Option<u32> {
        None
    }

    /// Whether a child of its with this command line may be the shell in which its tools run.
    fn may_run_tools(&self, argv: &[String]) -> bool {
        kind::is_shell(argv)
    }

    /// The session for which a command with this environment was run, where its parent serves several.
    fn session_in(&self, _env: &Env) -> Option<String> {
        None
    }

    /// Whether leaving by Ctrl-C could make it delete its worktree. `folders` are where it is known to work.
    fn may_delete_worktree(&self, _argv: &[String], _folders: &[PathBuf]) -> bool {
        false
    }

    /// Patterns for the files that it and its hooks write for themselves.
    fn generated_files(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether a hook tells of every exit but a crash.
    fn announces_exit(&self) -> bool {
        false
    }

    /// Whether that hook tells a person's quitting from a signal.
    fn announces_quit(&self) -> bool {
        false
    }

    /// The folder in which its status files change.
    fn status_folder(&self, _home: &Path) -> Option<PathBuf> {
        None
    }

    /// Whether it may print OSC 7501 without being asked.
    fn sends_osc(&self) -> bool {
        false
    }

    /// Whether it clears its OSC 7501 report at every exit but a crash.
    fn clears_osc_at_exit(&self) -> bool {
        false
    }

    /// Whether the release that began this session sends OSC 7501. An older one leaves without a report.
    fn session_has_osc(&self, _home: &Path, _session: &str) -> bool {
        false
    }

    fn title(&self, _agent: &Instance) -> Option<Activity> {
        None
    }

    fn screen(&self, _rows: &[Row]) -> Screen {
        Screen::default()
    }

    /// The same for a known agent, whose settings may say which lines are a script's.
    fn screen_of(&self, _agent: &Instance, rows: &[Row]) -> Screen {
        self.screen(rows)
    }

    /// The dialog on a screen that shows one, if keys can answer it.
    fn form(&self, _rows: &[Row]) -> Option<Form> {
        None
    }

    /// Whether its screen names its permission mode, which a person can change between turns.
    fn shows_mode(&self) -> bool {
        false
    }

    /// Whether it opens a dialog only once every hook that it told of it has ended, the user's own included.
    fn tells_of_dialogs_early(&self) -> bool {
        false
    }

    /// The files in which it may be recording this agent's prompts.
    fn histories(&self, _agent: &Instance) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether this transcript shows that it has scheduled a prompt at some time.
    fn may_have_scheduled(&self, _transcript: &Path) -> bool {
        false
    }

    /// Whether its process only shows a conversation that a daemon runs, where that is not told by `daemon`.
    fn leaves_work_to_daemon(&self, _agent: &Instance) -> bool {
        false
    }

    /// Whether this line of such a file is a prompt that it took.
    fn is_prompt(&self, line: &Value) -> bool {
        line["type"] == "user"
    }

    /// Whether this line of such a file is a prompt that it has queued, to take later.
    fn is_held_prompt(&self, _line: &Value) -> bool {
        false
    }
}

pub trait Resumes: Client {
    /// The variable that names its config folder, and the value that makes that `home`.
    fn config_variable(&self, home: &Path) -> Option<(&str, PathBuf)>;

    /// The names of those variables in `env` that choose its provider and its account.
    fn provider_variables(&self, env: &Env, home: &Path, folder: &Path) -> Vec<String>;

    /// The variables that set its limits. It needs each that it had, and gets none that it did not have.
    fn limit_variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// True if a variable of this name may limit it, so that no other value will do.
    fn is_limit(&self, name: &str) -> bool {
        self.limit_variables().contains(&name)
    }

    /// The settings files that can say where its requests go, within its home or any folder above the agent.
    fn address_files(&self) -> &'static [&'static str] {
        &[]
    }

    /// False if its conversations share a database. It must then refuse to start on an id that is not there.
    fn has_transcripts(&self) -> bool {
        true
    }

    /// The file that holds this conversation, if there is one.
    fn transcript(&self, session: &Session, home: &Path) -> Option<PathBuf>;

    /// Whether a transcript has been begun, and holds nothing yet that the client would resume.
    fn has_only_header(&self, _transcript: &Path) -> bool {
        false
    }

    /// How to start it. It fails if the agent would come back with fewer limits than it had.
    fn command(&self, request: &ResumeRequest) -> Result<ResumeCommand>;

    /// True if an agent in this mode does things unasked.
    fn is_wide(&self, _mode: &str) -> bool {
        false
    }

    /// Whether it takes prompts before it has loaded its conversation, and then forgets them. Its first hook comes after.
    fn loads_late(&self) -> bool {
        false
    }

    /// Whether a teammate that was started with these arguments can rejoin its lead.
    fn can_rejoin(&self, _arguments: &[String]) -> bool {
        false
    }
}

pub trait Teams: Client {
    /// Who a teammate's command line says that it is.
    fn introduction(&self, argv: &[String]) -> Option<Introduction>;

    fn files(&self, home: &Path) -> Vec<TeamFile>;

    /// The sessions of leads and solo agents. One that was killed is still listed.
    fn lead_sessions(&self, home: &Path) -> Vec<LeadSession>;

    /// Whether the client's files show that this process is no teammate.
    fn may_lead(&self, process: &ProcessId, home: &Path) -> bool;

    /// The socket of the tmux server that a lead outside tmux starts for its teammates.
    fn own_server(&self, lead_pid: u32) -> PathBuf;

    /// The pid of the lead that such a server belongs to.
    fn server_owner(&self, socket: &Path) -> Option<u32>;

    /// A team's task list, in the order of its making.
    fn tasks(&self, home: &Path, team: &str) -> Vec<super::teams::Task>;
}
