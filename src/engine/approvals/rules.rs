//! Which permission requests the secretary may answer. There are no default rules, and no rule can
//! cover a guarded file.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::clients::claude::{self, permission};
use crate::clients::{self};
use crate::engine::config::{Config, Rule};
use crate::model::request::Permission;
use crate::observe::agent::Agent;
use crate::observe::caller::Asker;
use crate::observe::secretary;
use crate::sys::process::Env;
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
    let covers = |rule: &Rule| match rule {
        Rule::Path { tool, path: glob } => {
            *tool == request.tool
                && path.as_deref().and_then(store::resolve).is_some_and(|path| glob.matches_resolved(&path))
        }
        Rule::Command { tool, command } => {
            *tool == request.tool && request.command.as_deref().map(str::trim) == Some(command)
        }
        Rule::Action { .. } => false,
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

/// Our own files, and every client's settings and hook scripts, wherever links have put them.
fn guarded_places(agent: &Agent, project: Project) -> Vec<PathBuf> {
    let env = Env::own();
    let homes = [agent.home.clone(), clients::DEFAULT.home(&env), claude::project_home(&project.folder)];
    let mut places: Vec<PathBuf> =
        homes.iter().flat_map(|home| permission::GUARDED.map(|name| home.join(name))).collect();
    places.extend(
        clients::ALL.iter().flat_map(|client| client.hook_files(&client.home(&env), &project.folder)),
    );
    places.extend(
        [env.home(), project.folder.clone()]
            .iter()
            .flat_map(|folder| permission::GUARDED_ANYWHERE.map(|name| folder.join(name))),
    );
    places.extend(clients::ALL.iter().skip(1).map(|client| client.home(&env)));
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
    // The same names are guarded in every other project too.
    let others = || clients::ALL.iter().skip(1);
    let own_files = others().flat_map(|client| client.hook_files("/dev/null".as_ref(), "".as_ref()));
    let elsewhere: Vec<PathBuf> =
        own_files.chain(others().map(|client| format!(".{}", client.name()).into())).collect();
    let has_guarded_name = |path: &PathBuf| {
        path.ancestors().any(|part| {
            let in_project_home = |name: &&str| part.ends_with(claude::project_home("".as_ref()).join(name));
            [".git"].iter().chain(&permission::GUARDED_ANYWHERE).any(|name| part.ends_with(name))
                || permission::GUARDED.iter().any(in_project_home)
                || elsewhere.iter().any(|name| part.ends_with(name))
        })
    };
    let forms = [lowercase(path), lowercase(&real)];
    let inode = hard_linked(&real);
    let is_within = |place: &PathBuf| {
        forms[1].starts_with(lowercase(place)) || inode.is_some() && hard_linked(place) == inode
    };
    forms.iter().any(has_guarded_name) || places.iter().any(is_within)
}
