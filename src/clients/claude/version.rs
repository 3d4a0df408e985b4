//! Which version of Claude Code runs, and which hook events each version knows.

use super::session::SessionFile;
use crate::clients::json::Fields;
use crate::clients::version::Version;
use crate::sys::process::ProcessId;

/// The versions that we have tested, each with the events that it added.
const EVENTS: [(Version, &str); 4] = [
    (
        Version([2, 1, 90]),
        "PreToolUse PostToolUse PostToolUseFailure Notification UserPromptSubmit SessionStart SessionEnd Stop \
         StopFailure SubagentStart SubagentStop PreCompact PostCompact PermissionRequest PermissionDenied Setup \
         TeammateIdle TaskCreated TaskCompleted Elicitation ElicitationResult ConfigChange WorktreeCreate \
         WorktreeRemove InstructionsLoaded CwdChanged FileChanged",
    ),
    (Version([2, 1, 112]), ""),
    (Version([2, 1, 177]), "PostToolBatch UserPromptExpansion MessageDisplay"),
    (Version([2, 1, 358]), "Interrupt PreModelSwitch PostModelSwitch DirectoryAdded PreSkillShellCommand"),
];

pub fn of(agent: &ProcessId, home: &std::path::Path) -> Option<Version> {
    Version::parse(SessionFile::of(agent, home)?.0.text("/version"))
}

/// The version of the client on PATH. Its path usually tells, which is far quicker than running it.
fn installed() -> Option<Version> {
    let program = crate::sys::process::on_path("claude").first()?.canonicalize().ok()?;
    let by_package = || {
        let package =
            program.ancestors().find(|folder| folder.ends_with("claude-code"))?.join("package.json");
        Version::parse(crate::sys::store::load::<serde_json::Value>(&package)?.text("/version"))
    };
    let by_name = Version::parse(&program.file_name()?.to_string_lossy());
    by_name.or_else(by_package).or_else(|| Version::parse(&crate::clients::version(&super::Claude)?))
}

pub(super) fn is_event(name: &str) -> bool {
    EVENTS.iter().any(|(_, events)| events.split_whitespace().any(|known| known == name))
}

/// The problem and its fix, if `event` is certainly unknown to the client in use.
pub(super) fn unknown_event(event: &str, running: Option<Version>) -> Option<(String, String)> {
    let since = EVENTS.iter().position(|(_, events)| events.split(' ').any(|known| known == event));
    let version = (since != Some(0)).then(|| running.or_else(installed)).flatten();
    let all = EVENTS.iter().flat_map(|(_, events)| events.split_whitespace());
    let distance =
        |known: &&str| strsim::levenshtein(&known.to_lowercase(), &event.to_lowercase().replace('_', ""));
    let meant = all.min_by_key(distance).filter(|known| since.is_none() && distance(known) <= 2);
    let is_unknown = match since {
        Some(0) => false,
        Some(n) => version.is_some_and(|version| version <= EVENTS[n - 1].0),
        // A client newer than any that we have run may well know it.
        None => meant.is_some() || version.is_none_or(|version| version <= EVENTS[EVENTS.len() - 1].0),
    };
    let client = version.map_or("Claude Code".into(), |version| format!("Claude Code {version}"));
    let consequence = match version {
        Some(version) if version <= EVENTS[0].0 => ", and then ignores this whole file",
        _ => "",
    };
    let fix = meant.map_or("remove it, or upgrade the client".into(), |meant| format!("write {meant}"));
    is_unknown.then(|| (format!("{client} knows no event {event:?}{consequence}"), fix))
}
