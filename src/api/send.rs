//! Queueing a message: for whom, and in whose voice.

use anyhow::{Context as _, Result, bail, ensure};

use super::context::Context;
use crate::clients::Client;
use crate::engine::channel::{self, Fallbacks};
use crate::engine::queue::receipts::Manner;
use crate::engine::queue::{self, Entering, Receiver, SECRETARY};
use crate::engine::sleep;
use crate::model::action::{Send, Target, Voice};
use crate::model::id::AgentId;
use crate::model::outcome::{Queued, Sent};
use crate::model::record::AgentRecord;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::target::{self, Among};
use crate::observe::{caller, ended, secretary};
use crate::sys::refusal::{Code, Refusal, refusal};

fn no_secretary() -> String {
    refusal!("there has never been a secretary, so this waits until there is one")
        .shell_hint("name one with `supervise secretary TARGET`, or send to an agent with --to")
        .to_string()
}

/// Why a message for the secretary will wait, if that is because none runs.
fn absence(snapshot: &Snapshot) -> Option<String> {
    match snapshot.agents.iter().any(|agent| agent.secretary && agent.is_running()) {
        true => None,
        false if secretary::has_ever_been(Some(&snapshot.servers)) => {
            Some("the secretary is not running, so this waits until it is".into())
        }
        false => Some(no_secretary()),
    }
}

pub enum Addressee<'a> {
    Secretary,
    Running(&'a Agent),
    Lost(Box<AgentRecord>),
}

impl<'a> Addressee<'a> {
    pub fn receiver(&self) -> Receiver<'_> {
        match self {
            Self::Secretary => Receiver::Secretary,
            Self::Running(agent) => Receiver::Running(agent),
            Self::Lost(record) => Receiver::Lost(record),
        }
    }

    fn id(&self) -> Option<&AgentId> {
        match self {
            Self::Secretary => None,
            Self::Running(agent) => Some(&agent.id),
            Self::Lost(record) => Some(&record.id),
        }
    }

    /// Every target is resolved before anything is queued, and an agent that is named twice gets one message.
    pub fn all(snapshot: &'a Snapshot, targets: &[Target]) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        for target in targets {
            for addressee in Self::meant_by(snapshot, target)? {
                if all.iter().all(|known| known.id() != addressee.id()) {
                    all.push(addressee);
                }
            }
        }
        Ok(all)
    }

    fn meant_by(snapshot: &'a Snapshot, target: &Target) -> Result<Vec<Self>> {
        let word = if let Target::Word(word) = target { word.as_str() } else { "" };
        if word == SECRETARY && !target::find_one(snapshot, target).is_ok_and(|agent| !agent.secretary) {
            return Ok(vec![Self::Secretary]);
        }
        let (ids, is_team) = match target::ids(snapshot, target, Among::ListedOrLost) {
            Err(_) if word.contains(',') => {
                let words: Vec<Target> =
                    word.split(',').map(|word| Target::Word(word.trim().into())).collect();
                return Self::all(snapshot, &words);
            }
            found => found?,
        };
        let running: Vec<Self> =
            ids.iter().filter_map(|id| snapshot.present(id)).map(Self::Running).collect();
        match (&ids[..], target) {
            _ if !running.is_empty() => Ok(running),
            (_, Target::Run(run)) => bail!("{} has exited", run.label),
            ([id], Target::Word(_))
                if !is_team
                    && snapshot.is_lost(id)
                    && let Some(record) = ended::load(snapshot, id)? =>
            {
                Ok(vec![Self::Lost(record.into())])
            }
            ([id], _) => {
                bail!("{} is not running", snapshot.by_id(id).context("that agent is gone")?.label())
            }
            _ => bail!("no teammate of {} is running", target.label()),
        }
    }
}

pub fn run(cx: &Context, send: &Send) -> Result<Sent> {
    queue::check(&send.text)?;
    if send.to.is_empty() && send.voice == Voice::Framed && !send.now {
        return to_secretary(cx, &send.text);
    }
    let snapshot = cx.snapshot(Query::default());
    let mut addressees = Addressee::all(&snapshot, &send.to)?;
    addressees.extend(send.to.is_empty().then_some(Addressee::Secretary));
    let mut sent = Sent { messages: Vec::new(), notes: Vec::new() };
    let voice = allowed_voice(cx, &snapshot, send.voice)?;
    ensure!(!send.now || voice != Voice::Raw, "raw text is typed, and no key goes into a running turn");
    // Every receiver is checked before any is sent to.
    let mut manners = Vec::new();
    for addressee in &addressees {
        queue::check_receiver(addressee.receiver())?;
        let agent = match addressee {
            Addressee::Running(agent) => Some(*agent),
            Addressee::Secretary => snapshot.agents.iter().find(|agent| agent.secretary),
            Addressee::Lost(_) => None,
        };
        ensure!(
            voice != Voice::Raw || agent.is_some(),
            "--raw is typed once, so its receiver must be running"
        );
        if let Addressee::Running(agent) = addressee {
            check_client(agent.client)?;
        }
        if let Some(agent) = agent.filter(|_| voice == Voice::Raw) {
            check_raw(agent, &snapshot)?;
        }
        if send.now {
            check_now(agent.with_context(|| {
                format!("{} is not running, so nothing was queued", addressee.receiver().label())
            })?)?;
        }
        let (manner, note) = manner(voice, agent, &snapshot);
        sent.notes.extend(note);
        if matches!(addressee, Addressee::Secretary) {
            sent.notes.extend(absence(&snapshot));
        }
        manners.push((manner, agent.filter(|_| send.now)));
    }
    sent.notes.extend(slash_note(&send.text, voice));
    let accepted = addressees.iter().zip(manners).try_for_each(|(addressee, (manner, in_turn))| {
        let queued = match in_turn.filter(|_| !cx.dry_run) {
            Some(agent) => send_now(cx, agent, &send.text, manner, &mut sent.notes)?,
            None => accept(cx, addressee.receiver(), &send.text, manner)?,
        };
        sent.messages.push(queued);
        anyhow::Ok(())
    });
    addressees.iter().filter_map(Addressee::id).filter(|_| !cx.dry_run).for_each(sleep::nudge);
    cx.start_watcher();
    let queued: Vec<&str> = sent.messages.iter().map(|message| message.to.as_str()).collect();
    match accepted {
        Err(error) if !queued.is_empty() => {
            Err(error.context(format!("it is queued only for {}", queued.join(", "))))
        }
        accepted => accepted.map(|()| sent),
    }
}

/// Fails if a message would wait for ever.
pub fn check_client(client: &dyn Client) -> Result<()> {
    ensure!(
        client.takes_messages(),
        refusal!("{} takes no messages, since its file has no [input]; nothing was queued", client.name())
            .shell_hint("`supervise man clients` tells how to add that")
    );
    Ok(())
}

/// Fails unless this agent is between turns, or can be given a prompt in the middle of one.
fn check_now(agent: &Agent) -> Result<()> {
    let why = match agent.state {
        _ if agent.is_suspended() => Some("it is suspended"),
        State::Working | State::Waiting | State::Unknown => channel::why_no_protocol(agent),
        State::Idle | State::Done | State::Error | State::Background | State::Asleep | State::Exited => None,
    };
    why.map_or(Ok(()), |why| Err(cannot_enter(agent, why)))
}

fn cannot_enter(agent: &Agent, why: &str) -> anyhow::Error {
    let what =
        format!("no message can enter the turn of {}, since {why}; nothing was queued", agent.full_name());
    Refusal::new(Code::Refused, what)
        .hint("send it to arrive after the turn, or interrupt the turn first")
        .into()
}

fn send_now(
    cx: &Context,
    agent: &Agent,
    text: &str,
    manner: Manner,
    notes: &mut Vec<String>,
) -> Result<Queued> {
    let id = queue::send_now(agent, text, manner)?;
    cx.start_watcher();
    match (agent.state == State::Working).then(|| queue::see_entering(agent, &id)) {
        Some(Entering::Refused) => {
            queue::drop_message(&id)?;
            return Err(cannot_enter(agent, "its client has dropped it, as it does after Esc"));
        }
        Some(Entering::Behind) => {
            notes.push(format!("it follows a message that {} has yet to take", agent.full_name()))
        }
        Some(Entering::OnItsWay) | None => {}
    }
    Ok(Queued { id: Some(id), to: agent.label() })
}

/// What the user should know of words of theirs that look like a command.
pub fn slash_note(text: &str, voice: Voice) -> Option<String> {
    let name = text.trim_start().strip_prefix('/')?.split(char::is_whitespace).next()?;
    let is_command = !name.is_empty() && !name.contains('/');
    (is_command && matches!(voice, Voice::User | Voice::UserIfAllowed)).then(|| {
        "the leading / was made harmless, so this arrives as text; with --raw it runs as a command".into()
    })
}

/// Fails for a receiver that would keep raw text waiting for hours, and every later message behind it.
pub fn check_raw(agent: &Agent, snapshot: &Snapshot) -> Result<()> {
    ensure!(
        !channel::has_helpers(agent, snapshot),
        "--raw cannot be typed to {}: a dialog of a teammate or a subagent could open there",
        agent.full_name()
    );
    Ok(())
}

/// This needs no look at tmux, so it works from a sandbox.
fn to_secretary(cx: &Context, text: &str) -> Result<Sent> {
    let message = accept(cx, Receiver::Secretary, text, Manner::Framed)?;
    cx.start_watcher();
    let note = match caller::is_sandboxed() {
        true => (!secretary::has_ever_been(None)).then(no_secretary),
        false => absence(&cx.snapshot(Query::default())),
    };
    Ok(Sent { messages: vec![message], notes: Vec::from_iter(note) })
}

fn accept(cx: &Context, to: Receiver, text: &str, manner: Manner) -> Result<Queued> {
    Ok(Queued { id: (!cx.dry_run).then(|| queue::send(to, text, manner)).transpose()?, to: to.label() })
}

/// Only a person, or a script of theirs, may speak as the user.
pub fn allowed_voice(cx: &Context, snapshot: &Snapshot, voice: Voice) -> Result<Voice> {
    match voice {
        Voice::Framed => Ok(voice),
        _ if !cx.asker(snapshot).may_be_agent() => Ok(voice),
        Voice::UserIfAllowed => Ok(Voice::Framed),
        Voice::User | Voice::Raw => {
            let why = "no agent, and nothing in a sandbox, may speak as the user";
            bail!(Refusal::new(Code::Refused, why).shell_hint("leave out --as-user and --raw"))
        }
    }
}

/// How the message is to arrive, and what its sender should know of that.
pub fn manner(voice: Voice, agent: Option<&Agent>, snapshot: &Snapshot) -> (Manner, Option<String>) {
    let is_typed = |agent: &&Agent| match voice {
        Voice::Framed => false,
        Voice::User | Voice::UserIfAllowed => channel::why_no_protocol(agent).is_some(),
        Voice::Raw => true,
    };
    let (mut is_warned, mut note) = (false, None);
    if let Some(agent) = agent.filter(|agent| !agent.is_asleep()).filter(is_typed)
        && let Fallbacks { why_not_typed: Some(why), has_inbox } = channel::fallbacks(agent, snapshot)
    {
        is_warned = has_inbox && voice != Voice::Raw;
        let outcome = if is_warned { "will be labelled as another session's" } else { "waits" };
        note =
            Some(format!("the message {outcome}: typing to {} is not safe, since {why}", agent.full_name()));
    }
    (Manner::of(voice, is_warned), note)
}
