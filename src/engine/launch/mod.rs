//! Starting an agent in a window of its own. All is checked first, and a certain failure leaves nothing behind.

pub mod claim;
mod setup;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use claim::plain;

use super::queue::receipts::Manner;
use super::queue::{self, Receiver};
use super::rename;
use super::worktrees::Worktree;
use crate::clients::{self, Client};
use crate::engine::sync;
use crate::engine::until::until;
use crate::model::action::NewWorktree;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::resuming::{CLAIMS, LaunchClaim, Start};
use crate::observe::snapshot::{self, Query, Snapshot};
use crate::observe::worktrees;
use crate::sys::process::Env;
use crate::sys::refusal::refusal;
use crate::sys::store::Lock;
use crate::sys::store::log::log;
use crate::sys::text;
use crate::sys::tmux::{self, Found, Pane, PaneCommand, PaneId, Placement, Window};

/// A client that cannot start has exited within this time. A slow one is not waited for.
const STARTUP: Duration = Duration::from_millis(1500);

/// How long a server that was slow to open the window has to list it.
const LIST_TIMEOUT: Duration = Duration::from_secs(10);

/// tmux did not say what became of the window, so nothing may be undone.
#[derive(Debug)]
struct Unconfirmed(tmux::Error);

impl std::fmt::Display for Unconfirmed {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let what = refusal!("cannot tell whether the agent has started, so no prompt was queued: {}", self.0);
        what.shell_hint("once tmux answers, `supervise status` shows whether it runs").fmt(f)
    }
}

impl std::error::Error for Unconfirmed {}

pub struct LaunchRequest<'a> {
    pub client: &'static dyn Client,
    pub name: Option<&'a str>,
    pub worktree: Option<&'a NewWorktree>,
    pub flags: &'a [String],
    pub prompt: Option<&'a str>,
    pub manner: Manner,
    pub folder: &'a Path,
    /// The caller's, which the agent gets.
    pub env: &'a Env,
}

pub struct Started {
    pub name: String,
    pub pane: Pane,
    /// `None` while a slow launcher has yet to start the client.
    pub agent: Option<Agent>,
    pub worktree: Option<Worktree>,
    /// The id of the prompt in the queue.
    pub message: Option<String>,
    /// What its worktree's set-up has come to, unless that is over.
    pub note: Option<String>,
}

pub fn installed(env: &Env) -> impl Iterator<Item = &'static dyn Client> {
    clients::all().filter(|client| !env.programs(client.program()).is_empty())
}

/// Checks what does not depend on the other agents, and returns the client's program.
fn check(request: &LaunchRequest) -> Result<PathBuf> {
    tmux::require()?;
    let program = request.env.programs(request.client.program()).into_iter().next().with_context(|| {
        let found: Vec<&str> = installed(request.env).map(|client| client.name()).collect();
        let hint = if found.is_empty() {
            "install it".into()
        } else {
            format!("install it, or name one of: {}", found.join(", "))
        };
        refusal!("{} is not on PATH", request.client.program()).hint(hint)
    })?;
    ensure!(
        request.folder.is_dir(),
        refusal!("{} is not a folder", request.folder.display()).shell_hint("--folder names another")
    );
    request.prompt.map(queue::check).transpose().context("cannot use the prompt")?;
    Ok(std::path::absolute(program)?)
}

/// The name that the agent would get, and the worktree that would be made for it.
fn plan(request: &LaunchRequest, snapshot: &Snapshot) -> Result<(String, Option<Worktree>)> {
    let name = choose_name(request, snapshot)?;
    let worktree = request
        .worktree
        .map(|wanted| Worktree::plan(request.folder, wanted.branch.as_ref().unwrap_or(&name), wanted));
    let worktree = worktree.transpose()?;
    Ok((name, worktree))
}

/// Makes every check that `launch` makes, and changes nothing.
pub fn dry_run(request: &LaunchRequest) -> Result<(String, Option<Worktree>)> {
    check(request)?;
    plan(request, &snapshot::take(Query::default()))
}

pub fn launch(request: &LaunchRequest) -> Result<Started> {
    let program = check(request)?;
    let _server = tmux::start_server(&tmux::own_socket(), &Env::default());
    // Two at once could otherwise take one name.
    let launched = alone(|| {
        let (name, worktree) = plan(request, &sync::refresh(Query::default()))?;
        let folder = worktree.as_ref().map_or(Ok(request.folder.to_owned()), Worktree::add)?;
        match start(
            &name,
            request.env,
            Start {
                program: program.clone(),
                arguments: [
                    worktree.as_ref().map_or(&[][..], |tree| tree.flags_for(request.client.name())),
                    request.flags,
                ]
                .concat(),
                setup: worktree.as_ref().and_then(Worktree::setup),
                variables: request
                    .client
                    .variables()
                    .into_iter()
                    .map(|(name, value)| (name, Some(value)))
                    .chain(worktrees::port_variable(&folder))
                    .collect(),
                folder,
            },
        ) {
            Ok(started) => Ok(Started { worktree, ..started }),
            Err(error) => Err(match worktree {
                Some(worktree) if error.is::<Unconfirmed>() => {
                    worktree.keep(error, "the agent may be using them")
                }
                Some(worktree) => worktree.undo(error),
                None => error,
            }),
        }
    })?;
    log!(
        INFO,
        "agent.started",
        name = launched.name,
        client = request.client.name(),
        pane = launched.pane.at.id,
        id = launched.agent.as_ref().map_or("-", |agent| agent.id.as_str())
    );
    let queue =
        |prompt| queue::send(Receiver::Starting(&launched.pane, &launched.name), prompt, request.manner);
    let message = request.prompt.map(queue).transpose();
    let message = message.with_context(|| {
        format!("{} runs in {}, but without its prompt", launched.name, launched.pane.label())
    })?;
    Ok(Started { message, ..launched })
}

fn choose_name(request: &LaunchRequest, snapshot: &Snapshot) -> Result<String> {
    let Some(name) = request.name else {
        let branch = request.worktree.and_then(|wanted| wanted.branch.as_deref());
        ensure!(
            branch.is_some() || !request.worktree.is_some_and(|wanted| wanted.reopen),
            refusal!("there is no branch to reopen: give one, or a name")
                .shell_hint("the branch goes after --worktree")
        );
        let stem = branch.unwrap_or(request.client.name());
        let has_branch = |name: &str| {
            request.worktree.is_some() && branch.is_none() && Worktree::is_taken(request.folder, name)
        };
        let mut names = (1..)
            .map(|n| if n == 1 { text::line(stem, 60) } else { format!("{}-{n}", text::line(stem, 60)) });
        return names
            .find(|name| !rename::is_taken(snapshot, name, None) && !has_branch(name))
            .context("no name is free");
    };
    rename::check(snapshot, name, None)?;
    Ok(name.into())
}

fn start(name: &str, env: &Env, start: Start) -> Result<Started> {
    let Start { program, folder, setup, .. } = start.clone();
    let claim = LaunchClaim::new(start);
    // Its name is no agent's id, so no snapshot takes it for a resume.
    let file = CLAIMS.at(&format!("new-{}", claim.token));
    file.save(&claim)?;
    let offer = claim::Offer::new(&file.path, &claim.token, env)?;
    let window = Window { name, folder: &plain(&folder)?, command: &offer.command()? };
    let ended = || {
        refusal!("{} ended as soon as it was started", program.display()).hint("run it yourself to see why")
    };
    let pane = open(&window, &Placement::Here)?.with_context(ended)?;
    tmux::perform(&[(&pane, PaneCommand::Set { option: "@supervise_name", value: Some(name.into()) })]);
    offer.await_taking(&pane);
    let (began, failure) = (Instant::now(), || file.load()?.failure);
    let startup = until(STARTUP * 2, |snapshot| {
        failure().map(|_| Startup::Running(None)).or_else(|| startup_result(snapshot, &pane, began))
    });
    let failure = failure();
    file.remove()?;
    let agent = match startup {
        Some(Startup::Exited) => bail!(ended()),
        Some(Startup::Running(agent)) => agent.map(|agent| *agent),
        None => None,
    };
    let note = failure.or_else(|| {
        setup.filter(|_| agent.is_none()).map(|_| "its set-up is still running in its pane".into())
    });
    Ok(Started { name: name.into(), pane, agent, worktree: None, message: None, note })
}

/// Opens an agent's pane, which stays if the agent crashes. `None` only if it is known to have closed at once.
pub(super) fn open(window: &Window, placement: &Placement) -> Result<Option<Pane>> {
    let (socket, id) = match tmux::open(window, placement) {
        Err(error @ tmux::Error::TimedOut) => bail!(Unconfirmed(error)),
        opened => opened?,
    };
    keep_on_failure(&socket, id)
}

/// Puts an agent in this pane by `command`. It fails with `tmux::Error::Refused` if the pane has changed.
pub(super) fn replace(pane: &Pane, command: PaneCommand) -> Result<Option<Pane>> {
    match tmux::perform(&[(pane, command)]).pop() {
        Some(Ok(true)) => keep_on_failure(&pane.at.socket, pane.at.id),
        Some(Err(error)) => bail!(Unconfirmed(error)),
        Some(Ok(false)) | None => bail!(tmux::Error::Refused),
    }
}

fn keep_on_failure(socket: &Path, id: PaneId) -> Result<Option<Pane>> {
    let pane = find_pane(socket, id)?;
    tmux::perform(&Vec::from_iter(pane.iter().map(|pane| (pane, PaneCommand::RemainOnFailure))));
    Ok(pane)
}

/// Runs `work` while no other agent is being started or resumed.
pub(super) fn alone<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let done = Lock::open("launch")?.hold(Duration::from_secs(60), work)?;
    done.with_context(|| {
        refusal!("another `supervise new` or `supervise resume` is still at work").hint("try again")
    })?
}

enum Startup {
    /// With no agent while a slow launcher has yet to start the client.
    Running(Option<Box<Agent>>),
    Exited,
}

/// `None` while it is too early to say.
fn startup_result(snapshot: &Snapshot, pane: &Pane, began: Instant) -> Option<Startup> {
    if pane.at.process().is_none() {
        // With remain-on-exit, it would stay as a dead pane.
        if let Found::Same(dead) = snapshot.servers.find(&pane.at) {
            tmux::perform(&[(dead, PaneCommand::Close)]);
        }
        return Some(Startup::Exited);
    }
    let agent = snapshot.agents.iter().find(|agent| agent.at.as_ref().is_some_and(|at| at.is(&pane.at)));
    let is_up = agent.is_some_and(|agent| agent.state != State::Unknown) || began.elapsed() > STARTUP;
    is_up.then(|| Startup::Running(agent.cloned().map(Box::new)))
}

/// The pane that was just opened; `None` only if it is known to be gone.
fn find_pane(socket: &Path, id: PaneId) -> Result<Option<Pane>, Unconfirmed> {
    let began = Instant::now();
    loop {
        match tmux::list(socket) {
            Ok(mut server) => return Ok(server.panes.remove(&id)),
            // A server that was started for this pane has ended with it.
            Err(tmux::Error::NoServer) => return Ok(None),
            Err(error) if began.elapsed() > LIST_TIMEOUT => return Err(Unconfirmed(error)),
            Err(_) => std::thread::sleep(Duration::from_millis(100)),
        }
    }
}
