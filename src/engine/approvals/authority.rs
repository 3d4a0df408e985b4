//! Who may answer a request. This gathers the facts from the disk, and `rules` decides.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::rules::{self, InspectedPath, RequestFacts};
use crate::clients::guarded;
use crate::engine::config::{Config, Rule};
use crate::model::request::Permission;
use crate::observe::agent::Agent;
use crate::observe::caller::Asker;
use crate::observe::secretary;
use crate::sys::refusal::refusal;
use crate::sys::{paths, store};

/// The project that an agent works in, and the scripts that its hooks run.
pub struct Project {
    pub folder: PathBuf,
    pub hook_scripts: Vec<PathBuf>,
}

/// Finding these is the audit's work, and the engine cannot import it.
pub type FindProject = fn(&Path, &Config) -> Project;

/// Returns the calling agent if it is a secretary that a person has named, and approvals are on.
pub fn named_secretary<'a>(asker: &Asker<'a>, config: &Config) -> Result<&'a Agent> {
    let Asker::Agent(agent) = asker else {
        bail!(
            refusal!("this command is run by neither a person nor a known agent")
                .hint("run it at a terminal of your own")
        )
    };
    ensure!(
        secretary::has_authority(agent),
        "an agent may answer only if a person has named it with `supervise secretary`"
    );
    ensure!(config.approvals.enabled, super::terms::OFF);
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
    let is_own_request = named_secretary(asker, config)?.process == agent.process;
    let cwd = agent.cwd.join(&request.cwd);
    let file = |path: &str| inspect(cwd.join(paths::expand_home(path)));
    let words = request.command.iter().flat_map(|command| rules::words(command));
    let facts = RequestFacts {
        is_own_request,
        tool: &request.tool,
        command: request.command.as_deref(),
        file: request.path.as_ref().map(|path| file(&path.to_string_lossy())),
        mentioned: words.map(|word| file(&word.replace("$HOME", "~"))).collect(),
        guarded_places: guarded_places(agent, find_project(&agent.cwd, config)),
        guarded_names: guarded::names(),
    };
    let rules: Vec<Rule> = config.approvals.rules.iter().map(Rule::resolved).collect();
    rules::allow(&rules, &facts).map_err(anyhow::Error::msg)
}

/// Our own files, and every client's settings and hook scripts.
fn guarded_places(agent: &Agent, project: Project) -> Vec<InspectedPath> {
    let mut places = guarded::places(&agent.home, &project.folder);
    places.extend(project.hook_scripts);
    places.extend(
        ["supervise", "spool", "team-panes.json", "orphan-gate-ignore.json"]
            .map(|name| store::home().join(name)),
    );
    places.extend(store::log::files().into_iter().chain([Config::path()]).chain(std::env::current_exe()));
    places.into_iter().map(inspect).collect()
}

fn inspect(given: PathBuf) -> InspectedPath {
    let real = paths::resolve(&given);
    let meta = real.as_ref().and_then(|real| real.metadata().ok());
    let shared_inode =
        meta.filter(|meta| !meta.is_dir() && meta.nlink() > 1).map(|meta| (meta.dev(), meta.ino()));
    InspectedPath { given, real, shared_inode }
}
