//! Starting an agent.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};

use super::context::{Context, callers_environment};
use super::send;
use crate::clients;
use crate::engine::launch::{self, LaunchRequest, Started};
use crate::engine::queue::receipts::Manner;
use crate::engine::worktrees::Worktree;
use crate::model::action::{Launch, Voice};
use crate::model::outcome::{LaunchEntry, Launched};
use crate::model::report::{LaunchForm, PathText};
use crate::observe::caller;
use crate::observe::snapshot::Query;
use crate::sys::paths;
use crate::sys::refusal::refusal;

pub fn default_client() -> &'static str {
    clients::DEFAULT.name()
}

pub fn client_names() -> impl Iterator<Item = &'static str> {
    clients::names()
}

pub fn defaults() -> LaunchForm {
    LaunchForm {
        clients: launch::installed(&callers_environment()).map(|client| client.name().into()).collect(),
        folder: PathText::of(&std::env::current_dir().unwrap_or_default()),
    }
}

pub fn run(cx: &Context, action: &Launch) -> Result<Launched> {
    let wanted = if action.raw { Voice::Raw } else { Voice::UserIfAllowed };
    let voice = match action.prompt {
        Some(_) => send::allowed_voice(cx, &cx.snapshot(Query::default()), wanted)?,
        None => Voice::Framed,
    };
    let slash_note = action.prompt.as_ref().and_then(|prompt| send::slash_note(prompt, voice));
    let request = LaunchRequest {
        client: clients::require(&action.client)?,
        name: action.name.as_deref(),
        worktree: action.worktree.as_ref(),
        flags: &action.flags,
        prompt: action.prompt.as_deref(),
        manner: Manner::of(voice, false),
        folder: &absolute(&action.folder)?,
        env: &callers_environment(),
    };
    request.prompt.map_or(Ok(()), |_| send::check_client(request.client))?;
    ensure!(
        !caller::is_sandboxed(),
        refusal!("no agent can be started from inside another's sandbox")
            .hint("run this from your own shell")
    );
    if cx.dry_run {
        let (name, worktree) = launch::dry_run(&request)?;
        let prompt = if request.prompt.is_some() { "; its prompt would be queued" } else { "" };
        let headline = format!("would start {name}{}{prompt}", location(worktree.as_ref()));
        let notes = worktree.iter().flat_map(Worktree::notes).chain(slash_note).collect();
        return Ok(Launched { entry: planned(name, worktree), headline, notes });
    }
    let Started { name, pane, agent, worktree, message, note } = launch::launch(&request)?;
    cx.start_watcher();
    let prompt = message.as_ref().map_or(String::new(), |id| format!("; its prompt is queued as {id}"));
    let headline = format!("started {name} ({}){}{prompt}", pane.label(), location(worktree.as_ref()));
    let notes = worktree.iter().flat_map(Worktree::notes).chain(slash_note).chain(note).collect();
    let entry = LaunchEntry {
        id: agent.map(|agent| agent.id.clone()),
        pane: Some(pane.at.id),
        socket: Some(pane.at.socket.to_string_lossy().into_owned()),
        message_id: message,
        ..planned(name, worktree)
    };
    Ok(Launched { entry, headline, notes })
}

fn absolute(folder: &Path) -> Result<PathBuf> {
    let expanded = folder.to_str().map_or_else(|| folder.to_owned(), paths::expand_home);
    std::path::absolute(expanded).context("the folder is empty")
}

fn location(worktree: Option<&Worktree>) -> String {
    worktree.map_or(String::new(), |tree| {
        format!(", in {} on the branch {}", paths::shown(&tree.path), tree.branch)
    })
}

/// What is known before anything has been started.
fn planned(name: String, worktree: Option<Worktree>) -> LaunchEntry {
    let (worktree, branch) =
        worktree.map(|tree| (tree.path.to_string_lossy().into_owned(), tree.branch)).unzip();
    LaunchEntry { id: None, name, pane: None, socket: None, worktree, branch, message_id: None }
}
