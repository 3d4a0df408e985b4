//! Which permission requests the secretary may answer. There are no default rules, and no rule can
//! cover a guarded file.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::clients::guarded;
use crate::engine::config::{Config, Glob, Rule};
use crate::model::request::Permission;
use crate::observe::agent::Agent;
use crate::observe::caller::Asker;
use crate::observe::secretary;
use crate::sys::{store, text};

/// The project that an agent works in, and the scripts that its hooks run.
pub struct Project {
    pub folder: PathBuf,
    pub hook_scripts: Vec<PathBuf>,
}

/// Finding these is the audit's work, and the engine cannot import it.
pub type FindProject = fn(&Path, &Config) -> Project;

/// Returns the calling agent if it is a secretary that a person has named, and approvals are on.
pub fn deputy<'a>(asker: &Asker<'a>, config: &Config) -> Result<&'a Agent> {
    let Asker::Agent(agent) = asker else {
        bail!(
            "this command is run by neither a person nor a known agent\nhint: run it at a terminal of your own"
        )
    };
    ensure!(
        secretary::has_authority(agent),
        "an agent may answer only if a person has named it with `supervise secretary`"
    );
    ensure!(config.approvals.enabled, "approvals are off");
    Ok(agent)
}

/// Fails unless `asker` may answer this request of `agent`'s.
pub fn authorise(
    asker: &Asker,
    agent: &Agent,
    request: &Permission,
    config: &Config,
    find_project: FindProject,
) -> Result<()> {
    if matches!(asker, Asker::Person) {
        return Ok(());
    }
    ensure!(deputy(asker, config)?.process != agent.process, "an agent may not answer its own request");
    let cwd = agent.cwd.join(&request.cwd);
    let path = request.path.as_ref().map(|path| cwd.join(store::expand_home(&path.to_string_lossy())));
    let real_path = path.as_deref().and_then(store::resolve);
    let covers = |rule: &Rule| {
        covers(rule, request, |glob| real_path.as_ref().is_some_and(|path| glob.matches_resolved(path)))
    };
    ensure!(config.approvals.rules.iter().any(covers), "no rule lets the secretary answer this request");
    // Nothing tells where a file's other names are, and a write changes them all.
    if let Some(path) = path.as_ref().filter(|path| hard_linked(path).is_some()) {
        bail!(
            "no rule can cover {}, which has other names through hard links",
            text::line(&path.to_string_lossy(), 500)
        );
    }
    let words = request
        .command
        .iter()
        .flat_map(|command| command.split(|c: char| c.is_whitespace() || "'\"<>=;&|()".contains(c)));
    let named = words
        .filter(|word| !word.is_empty())
        .map(|word| cwd.join(store::expand_home(&word.replace("$HOME", "~"))));
    let guarded = guarded_places(agent, find_project(&agent.cwd, config));
    match path.into_iter().chain(named).find(|path| is_guarded(path, &guarded)) {
        Some(path) => bail!("no rule can cover {}", text::line(&path.to_string_lossy(), 500)),
        None => Ok(()),
    }
}

/// `matches_path` says whether a pattern fits the request's path, once the links in both are resolved.
fn covers(rule: &Rule, request: &Permission, matches_path: impl Fn(&Glob) -> bool) -> bool {
    match rule {
        Rule::Path { tool, path } => *tool == request.tool && matches_path(path),
        Rule::Command { tool, command } => {
            *tool == request.tool && request.command.as_deref().map(str::trim) == Some(command)
        }
        Rule::Action { .. } => false,
    }
}

/// Our own files, and every client's settings and hook scripts, wherever links have put them.
fn guarded_places(agent: &Agent, project: Project) -> Vec<PathBuf> {
    let mut places = guarded::places(&agent.home, &project.folder);
    places.extend(project.hook_scripts);
    places.extend(
        ["supervise", "spool", "team-panes.json", "orphan-gate-ignore.json"]
            .map(|name| store::home().join(name)),
    );
    places.extend(store::log::files().into_iter().chain([Config::path()]).chain(std::env::current_exe()));
    places.iter().filter_map(|place| store::resolve(place)).collect()
}

/// The device and inode of a file that has more than one name.
fn hard_linked(path: &Path) -> Option<(u64, u64)> {
    let meta = store::resolve(path)?.metadata().ok()?;
    (!meta.is_dir() && meta.nlink() > 1).then(|| (meta.dev(), meta.ino()))
}

/// Paths are compared in lower case, because most Macs take `.GIT` for `.git`.
fn lowercase(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

fn is_guarded(path: &Path, places: &[PathBuf]) -> bool {
    let Some(real) = store::resolve(path) else { return true };
    let mut names = guarded::names();
    names.push(".git".into());
    let has_guarded_name =
        |path: &PathBuf| path.ancestors().any(|part| names.iter().any(|name| part.ends_with(name)));
    let forms = [lowercase(path), lowercase(&real)];
    let inode = hard_linked(&real);
    let is_within = |place: &PathBuf| {
        forms[1].starts_with(lowercase(place)) || inode.is_some() && hard_linked(place) == inode
    };
    forms.iter().any(has_guarded_name) || places.iter().any(is_within)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn request(tool: &str, command: &str) -> Permission {
        Permission {
            tool: tool.into(),
            path: None,
            command: Some(command.into()),
            cwd: "/".into(),
            text: String::new(),
            is_question: false,
        }
    }

    #[test]
    fn a_rule_for_a_path_needs_both_its_tool_and_its_pattern() {
        let rule = Rule::Path { tool: "Edit".into(), path: "/project/**".to_owned().try_into().unwrap() };
        assert!(covers(&rule, &request("Edit", ""), |_| true));
        assert!(!covers(&rule, &request("Edit", ""), |_| false));
        assert!(!covers(&rule, &request("Write", ""), |_| true));
    }

    proptest! {
        #[test]
        fn a_rule_for_a_command_covers_nothing_added_to_it(command in "[a-z]+( [a-z]+)*", more in "\\PC*[!-~]\\PC*") {
            let rule = Rule::Command { tool: "Bash".into(), command: command.clone() };
            let is_covered = |tool, command: String| covers(&rule, &request(tool, &command), |_| true);
            prop_assert!(is_covered("Bash", command.clone() + "\n"));
            prop_assert!(!is_covered("Other", command.clone()));
            prop_assert!(!is_covered("Bash", command.clone() + &more));
            prop_assert!(!is_covered("Bash", more + &command));
        }

        #[test]
        fn all_in_a_git_folder_is_guarded_in_any_case_of_letters(
            above in "(/[a-z]{1,6}){0,3}", git in "\\.[gG][iI][tT]", below in "(/[a-z]{1,6}){0,3}",
        ) {
            let path = |middle: &str| PathBuf::from(format!("/nowhere{above}/{middle}{below}"));
            prop_assert!(is_guarded(&path(&git), &[]));
            prop_assert!(!is_guarded(&path("source"), &[]));
        }
    }
}
