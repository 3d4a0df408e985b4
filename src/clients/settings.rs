//! A client whose settings we understand in full, both the user's and a project's.
//!
//! Only such a client's hooks are audited, or installed for one project.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::registered::Registered;
use crate::sys::process::ProcessId;

pub trait Settings: Sync {
    /// Where a project keeps its own settings, laid out like the client's home.
    fn project_home(&self, project: &Path) -> PathBuf;

    /// The folders in which hook scripts are usually kept.
    fn script_folders(&self, home: &Path, project: &Path) -> Vec<PathBuf>;

    /// Events are checked against the version that `agent` runs, or else the one on PATH.
    fn hook_registry(&self, home: &Path, project: &Path, agent: Option<&ProcessId>) -> HookRegistry;

    fn hooks_are_off(&self, home: &Path, project: &Path) -> bool;

    /// Whether a conversation has been begun since `time`.
    fn has_had_session_since(&self, home: &Path, time: SystemTime) -> bool;

    /// Our plugin, if it is enabled. It registers the same hooks as an install does.
    fn our_plugin(&self, home: &Path, project: &Path) -> Option<Plugin>;

    fn hook_keywords(&self) -> &'static HookKeywords;

    /// The files on which `audit --selftest` runs.
    fn sample_tree(&self) -> &'static [SampleFile];

    fn guarded_names(&self) -> GuardedNames;
}

/// Every hook that a client would run in a project, and the entries that it would not.
#[derive(Default)]
pub struct HookRegistry {
    pub hooks: Vec<Registered>,
    pub bad_entries: Vec<BadEntry>,
    /// Why each settings file that exists could not be read.
    pub unreadable: Vec<String>,
}

pub struct BadEntry {
    pub fault: SettingsFault,
    pub file: PathBuf,
    pub problem: String,
    pub fix: String,
}

pub enum SettingsFault {
    BadMatcher,
    Malformed,
    UnknownEvent,
    SwitchedOff,
}

pub struct Plugin {
    pub uninstall_command: &'static str,
}

/// The words by which a script can be recognised as one of this client's hooks.
pub struct HookKeywords {
    /// Fields that only an event has. A script that reads its input and names one is a hook.
    pub event_fields: &'static [&'static str],
    /// Fields of an event that other JSON has too.
    pub common_fields: &'static [&'static str],
    /// These count only in a folder of hooks.
    pub commonest_fields: &'static [&'static str],
    /// Variables in which many hooks expect their event. These too count only there.
    pub event_variables: &'static [&'static str],
    /// The names of events. Those that are also ordinary words count only next to the word "hook".
    pub events: &'static [&'static str],
    pub plain_events: &'static [&'static str],

    pub response_fields: &'static [&'static str],
    /// The key of a response's older form, which counts only together with one of its values.
    pub decision_field: &'static str,
    pub decision_values: &'static [&'static str],
    /// A status line reads much the same input as a hook, and these fields tell them apart.
    pub status_line_fields: &'static [&'static str],
    /// A script that writes one of these files is an installer.
    pub settings_files: &'static [&'static str],
}

pub struct SampleFile {
    /// What the file stands for. One with `None` only supports the others.
    pub case: Option<&'static str>,
    pub should_report: bool,
    pub path: &'static str,
    pub text: &'static str,
}

/// The files and folders that hold settings, or can register or be a hook.
pub struct GuardedNames {
    /// These lie in the client's home, or in a project's.
    pub in_home: &'static [&'static str],
    pub anywhere: &'static [&'static str],
}
