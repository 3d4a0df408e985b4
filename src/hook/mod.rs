//! `supervise hook`: records a fact and leaves. Whatever happens, it exits 0 and its errors go to the log.

mod approval;
mod backstop;
mod greeting;
mod input;
pub mod relay;

use std::io::Write;

use anyhow::{Context, Result};

use crate::clients::{self, Client, Hook, HookEvent, Payload, TeamEvent};
use crate::engine::queue::receipts;
use crate::engine::teams::hooks::{self, Sender};
use crate::engine::told::{self, Told};
use crate::engine::{fired, hook_records, writes};
use crate::model::status::{Notice, NoticeCause};
use crate::model::team::Lead;
use crate::observe::caller::{self, Caller};
use crate::observe::hook_record::HOOK_RECORDS;
use crate::observe::teams::evidence::HookEvidence;
use crate::sys::clock;
use crate::sys::process::{self, Env, Info};
use crate::sys::store::log::{self, log};
use crate::sys::tmux::Inherited;
use crate::watcher;

/// Only a person gets help: on a hook's output it would go to the model.
pub fn wants_help(args: &[String]) -> bool {
    args.iter().any(|arg| arg == "--help" || arg == "-h")
        && std::io::IsTerminal::is_terminal(&std::io::stdin())
}

pub fn run(args: &[String]) {
    backstop::arm();
    std::panic::set_hook(Box::new(|panic| log!(ERROR, "hook.panicked", error = panic)));
    let _ = std::panic::catch_unwind(|| log::failure("hook.failed", handle(args)));
}

fn handle(args: &[String]) -> Result<()> {
    let Payload { value: payload, is_whole } = input::read()?;
    let client = match args.first() {
        Some(name) => clients::require(name)?,
        None => clients::DEFAULT,
    };
    let argument = args.get(1).map(String::as_str);
    let (hook, event) = (client.hook(argument, &payload), clients::event_name(argument, &payload));
    let caller = caller::identify(client, hook.session.as_deref());
    let is_news = note(&caller, client, &event, &hook);
    // After the commit: a watcher that is just leaving then either sees our work or has let go of its lock.
    if log::failure("hook.failed", is_news) != Some(false) {
        log::failure("hook.failed", watcher::ensure());
        if matches!(hook.event, HookEvent::Started { .. } | HookEvent::Prompted(_)) {
            report_sandbox();
        }
    }
    let agent = if let Caller::Agent(agent) = &caller { Some(agent) } else { None };
    let response = match &hook.event {
        HookEvent::Started { fresh: true } => greeting::compose(client, &payload, agent),
        // Nobody may approve a request that they cannot be shown whole.
        HookEvent::MayAsk(call, _) if is_whole && let Some(agent) = agent => {
            approval::await_answer(&agent.id(), call, &payload)?
        }
        _ => None,
    };
    response.map_or(Ok(()), |response| {
        writeln!(std::io::stdout(), "{response}").context("cannot answer the agent")
    })
}

/// Tells the user, in `status` and the log, if a sandbox is why no watcher runs.
fn report_sandbox() {
    if watcher::running().is_none()
        && let Some(sign) = caller::blindness()
    {
        let notice = format!("an agent's hook started no watcher, since it runs in a sandbox: {sign}");
        if Told::load().notices().iter().all(|known| known.text != notice) {
            log!(WARN, "watch.withheld", reason = sign, action = "run `supervise watch --detach` outside it");
            told::add_notice(&Notice::new(&notice, Some(NoticeCause::NoWatcher)));
        }
    }
}

/// Stores what the call says. False if that is nothing for a watcher.
fn note(caller: &Caller, client: &'static dyn Client, event: &str, hook: &Hook) -> Result<bool> {
    match caller {
        Caller::Agent(agent) => {
            let introduction =
                introduces_teammate(client, hook, agent).then_some(&TeamEvent::TeammateIntroduced);
            log::failure("hook.failed", hook_records::note(agent, client, event, hook));
            if let Some(deed) = &hook.deed {
                log::failure("hook.failed", writes::note(&agent.id(), deed, clock::now()));
            }
            if let Some(event) = introduction.or(hook.team.as_ref()) {
                log::failure("hook.failed", track(client, event, hook, agent, true));
            }
            give_receipts(hook, agent.id().key().as_str())?;
        }
        Caller::Unidentified(guess) if let Some(event) = &hook.team => {
            log!(
                WARN,
                "lead.unidentified",
                pid = guess.pid,
                program = guess.name,
                action = "no automatic stop"
            );
            track(client, event, hook, guess, false)?;
        }
        // It cannot say for which pane, but a message's id was typed into only one.
        Caller::Daemon => {
            give_receipts(hook, client.name())?;
            fired::keep(client.name(), &[(event.into(), clock::now())].into())?;
        }
        Caller::Unidentified(_) | Caller::Other => return Ok(false),
    }
    Ok(true)
}

fn give_receipts(hook: &Hook, listener: &str) -> Result<()> {
    match &hook.event {
        HookEvent::Prompted(prompt) if hook.subagent.is_none() => receipts::note(prompt, listener),
        _ => Ok(()),
    }
}

/// Whether this hook shows `agent` to be a teammate. Call it before the hook is recorded.
fn introduces_teammate(client: &'static dyn Client, hook: &Hook, agent: &Info) -> bool {
    match (&hook.team, &hook.event) {
        (Some(TeamEvent::Idle { .. }), _) => {
            HOOK_RECORDS.at(&agent.id().key()).load().is_none_or(|record| record.state.introduced.is_none())
        }
        // The payload of a teammate's start looks like a lead's.
        (None, HookEvent::Started { .. }) => {
            client.teams().is_some_and(|teams| teams.introduction(&process::argv(agent.pid)).is_some())
        }
        _ => false,
    }
}

fn track(
    client: &'static dyn Client,
    event: &TeamEvent,
    hook: &Hook,
    sender: &Info,
    identified: bool,
) -> Result<()> {
    let Some(client) = client.teams() else { return Ok(()) };
    crate::sys::tmux::use_short_timeout();
    let sender = Sender {
        client,
        who: Lead { process: sender.id(), identified },
        session: hook.session.as_deref(),
        socket: Inherited::from(&Env::own()).map(|inherited| inherited.socket),
        hook_evidence: &|| HOOK_RECORDS.all().iter().map(HookEvidence::of).collect(),
    };
    hooks::note(event, &sender)
}
