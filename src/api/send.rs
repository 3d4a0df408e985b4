//! Queueing a message: for whom, and in whose voice.

use anyhow::{Context as _, Result, bail, ensure};

use super::context::Context;
use crate::engine::channel;
use crate::engine::queue::receipts::Manner;
use crate::engine::queue::{self, Receiver, SECRETARY};
use crate::model::action::{Send, Target, Voice};
use crate::model::id::AgentId;
use crate::model::outcome::{Queued, Sent};
use crate::model::record::AgentRecord;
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
            ids.iter().filter_map(|id| snapshot.running(id)).map(Self::Running).collect();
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
    if send.to.is_empty() && send.voice == Voice::Framed {
        return to_secretary(cx, &send.text);
    }
    let snapshot = cx.snapshot(Query::default());
    let mut addressees = Addressee::all(&snapshot, &send.to)?;
    addressees.extend(send.to.is_empty().then_some(Addressee::Secretary));
    let mut sent = Sent { messages: Vec::new(), notes: Vec::new() };
    let voice = allowed_voice(cx, &snapshot, send.voice)?;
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
        // That may last for hours, and every later message would wait behind this one.
        if let Some(agent) =
            agent.filter(|agent| voice == Voice::Raw && channel::has_helpers(agent, &snapshot))
        {
            bail!(
                "--raw cannot be typed to {}: a dialog of a teammate or a subagent could open there",
                agent.full_name()
            );
        }
        let (manner, note) = manner(voice, agent, &snapshot);
        sent.notes.extend(note);
        if matches!(addressee, Addressee::Secretary) && !secretary::has_ever_been(Some(&snapshot.servers)) {
            sent.notes.push(no_secretary());
        }
        manners.push(manner);
    }
    let accepted = addressees.iter().zip(manners).try_for_each(|(addressee, manner)| {
        accept(cx, addressee.receiver(), &send.text, manner).map(|queued| sent.messages.push(queued))
    });
    cx.start_watcher();
    let queued: Vec<&str> = sent.messages.iter().map(|message| message.to.as_str()).collect();
    match accepted {
        Err(error) if !queued.is_empty() => {
            Err(error.context(format!("it is queued only for {}", queued.join(", "))))
        }
        accepted => accepted.map(|()| sent),
    }
}

/// This needs no look at tmux, so it works from a sandbox.
fn to_secretary(cx: &Context, text: &str) -> Result<Sent> {
    let message = accept(cx, Receiver::Secretary, text, Manner::Framed)?;
    let has_been = secretary::has_ever_been(None)
        || !caller::is_sandboxed() && secretary::has_ever_been(Some(&cx.snapshot(Query::default()).servers));
    cx.start_watcher();
    Ok(Sent { messages: vec![message], notes: Vec::from_iter((!has_been).then(no_secretary)) })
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
    let obstacle = agent
        .filter(|_| voice != Voice::Framed)
        .and_then(|agent| Some((agent, channel::why_not_typed(agent, snapshot)?)));
    let is_warned = voice != Voice::Raw && obstacle.is_some_and(|(_, (_, has_inbox))| has_inbox);
    let note = obstacle.map(|(agent, (why, _))| match is_warned {
        true => format!(
            "the message will be labelled as another session's: typing to {} is not safe, since {why}",
            agent.full_name()
        ),
        false => format!("the message waits: typing to {} is not safe, since {why}", agent.full_name()),
    });
    let manner = match voice {
        Voice::Framed => Manner::Framed,
        Voice::User | Voice::UserIfAllowed => Manner::AsUser { is_warned },
        Voice::Raw => Manner::Raw,
    };
    (manner, note)
}
