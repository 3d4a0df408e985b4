//! Propose, decide, execute. Proposing stores an action with its dry run, and executing is a step of its own.

use anyhow::{Result, bail, ensure};

use super::context::{Context, refuse, require_tmux};
use super::{answer, cleanup, resume, send, stop, worktree};
use crate::engine::approvals::request::HeldRequest;
use crate::engine::config::Config;
use crate::engine::proposals::{self, Proposal, ProposalStage, rules};
use crate::engine::stop::plan;
use crate::engine::{alerts, queue};
use crate::model::action::{
    Actor, Answer, Cleanup, MergeWorktree, Proposable, Resume, Send, Stop, Target, Voice,
};
use crate::model::outcome::{Answered, StopResult};
use crate::model::proposal::{ProposalEntry, ProposalState};
use crate::model::recovery::ResumeEntry;
use crate::model::request::Decision;
use crate::observe::caller::Asker;
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::target::{self, Resolved};
use crate::sys::refusal::{Code, Refusal};
use crate::sys::store::log::{self, log};
use crate::sys::{process, text};

const MAX_PENDING: usize = 50;

pub fn list(cx: &Context, id: Option<&str>) -> Result<Vec<ProposalEntry>> {
    let found =
        id.map_or_else(|| Ok(proposals::all()), |id| Proposal::load(id).map(|proposal| vec![proposal]))?;
    let is_person = !found.is_empty() && cx.actor(&cx.snapshot(Query::default())) == Actor::Person;
    Ok(found.iter().map(|proposal| proposal.entry(is_person)).collect())
}

pub fn propose(cx: &mut Context, action: &Proposable) -> Result<ProposalEntry> {
    if let Proposable::Send(send) = action {
        queue::check(&send.text).map_err(refuse(Code::BadArguments))?;
    }
    require_tmux()?;
    let snapshot =
        if let Proposable::Cleanup(_) = action { cx.look_with(cleanup::query()) } else { cx.look() };
    let action = pin(&snapshot, action).map_err(refuse(Code::NotFound))?;
    let preview = run(&mut cx.nested(true, Some(Actor::Person)), &action).map_err(refuse(Code::Refused))?;
    if proposals::pending().len() >= MAX_PENDING {
        bail!(Refusal::new(Code::Refused, format!("{MAX_PENDING} proposals already wait for a person")));
    }
    let (asker, config) = (cx.asker(&snapshot), Config::load());
    let is_allowed = rules::allow(&action, &snapshot, &asker, &config, super::answer::find_project);
    let stage = if is_allowed { ProposalStage::Approved { person: None } } else { ProposalStage::Pending };
    let by = if let Asker::Agent(agent) = asker { agent.label() } else { "an MCP client".into() };
    let mut proposal = Proposal::new(by, action, preview, stage, config.approvals.proposal_expiry);
    proposal.proposer = if let Asker::Agent(agent) = asker { Some(agent.id.clone()) } else { None };
    // An agent may see the whole of a request that a rule lets it answer.
    proposal.brief = is_allowed.then(|| proposal.preview.clone());
    if cx.dry_run {
        return Ok(proposal.entry(false));
    }

    proposal.save()?;
    if proposal.state() == ProposalState::Pending {
        let text = format!("a proposal waits for you: supervise approve {} --dry-run shows it", proposal.id);
        alerts::send(
            vec![alerts::Alert::pushed_notice(text)],
            &config.alerts,
            snapshot.servers.live().cloned().collect(),
        );
        // This process may end before the push has gone out.
        cx.start_watcher();
    }
    Ok(proposal.entry(false))
}

/// The action as it is stored: each target is the very run that it means now.
fn pin(snapshot: &Snapshot, action: &Proposable) -> Result<Proposable> {
    match action {
        Proposable::Send(Send { to, text, .. }) if !to.is_empty() => {
            let to = target::find_all(snapshot, to)?.into_iter().map(target::pin).collect();
            Ok(Proposable::Send(Send { to, text: text.clone(), voice: Voice::Framed, now: false }))
        }
        Proposable::Stop(Stop { targets, force: false, .. }) if let [target] = &targets[..] => {
            let resolved = target::find(snapshot, target)?;
            let targets = resolved.agents().into_iter().map(target::pin).collect();
            let as_team = matches!(resolved, Resolved::Team(_));
            Ok(Proposable::Stop(Stop { targets, as_team, force: false, reason: String::new() }))
        }
        Proposable::Cleanup(Cleanup { targets: None, .. }) => {
            let orphans = snapshot.agents.iter().filter(|agent| plan::is_closable_orphan(snapshot, agent));
            let targets: Vec<Target> = orphans.map(target::pin).collect();
            ensure!(!targets.is_empty(), "there are no orphans to clean up");
            Ok(Proposable::Cleanup(Cleanup { targets: Some(targets), processes: false }))
        }
        Proposable::Resume(Resume { targets: Some(targets), .. }) => {
            let targets =
                resume::ids(snapshot, Some(targets))?.into_iter().map(|id| Target::Id { id }).collect();
            Ok(Proposable::Resume(Resume::of(Some(targets))))
        }
        Proposable::Answer(Answer { id, always: None, .. }) => {
            let is_request = snapshot.asking(id).is_some() || HeldRequest::load(id).is_some();
            ensure!(is_request, "no request {:?} is open", text::line(id, 100));
            Ok(action.clone())
        }
        Proposable::Merge(merge) => {
            let record = worktree::find(snapshot, &merge.name, &merge.folder)?;
            let commit = record.tree().and_then(|tree| tree.commit("HEAD"));
            Ok(Proposable::Merge(MergeWorktree {
                name: record.path.to_string_lossy().into_owned(),
                folder: record.path,
                commit,
                ..*merge
            }))
        }
        Proposable::Send(_)
        | Proposable::Stop(_)
        | Proposable::Cleanup(_)
        | Proposable::Resume(_)
        | Proposable::Answer(_) => bail!("that action cannot be proposed in this form"),
    }
}

/// The id of an answer is a request's or a proposal's.
pub fn answer_or_decide(cx: &Context, action: &Answer) -> Result<Answered> {
    if proposals::is_id(&action.id) { decide(cx, action) } else { answer::run(cx, action) }
}

/// A person's yes or no. It executes nothing: that is the proposer's next step.
fn decide(cx: &Context, Answer { id, decision, reason, choices, .. }: &Answer) -> Result<Answered> {
    let snapshot = cx.look();
    let asker = cx.asker(&snapshot);
    if !matches!(asker, Asker::Person) {
        if !cx.dry_run {
            log!(WARN, "proposal.refused", id = id, by = asker.name());
        }
        bail!(
            Refusal::new(Code::Refused, "only a person decides on a proposal")
                .hint("run this at a terminal of your own")
        );
    }
    ensure!(choices.is_empty(), "a proposal takes `supervise approve` or `supervise deny`");
    let stage = match decision {
        Decision::Approve => ProposalStage::Approved { person: Some(asker.name()) },
        Decision::Deny => ProposalStage::Denied { by: asker.name(), reason: text::line(reason, 4000) },
    };
    let (proposal, verb) = match cx.dry_run {
        true => (Proposal::load_in(id, ProposalState::Pending)?, "would be"),
        false => (Proposal::advance(id, ProposalState::Pending, |_| Ok(stage))?, "is"),
    };
    if !cx.dry_run {
        log::failure("state.failed", tell_proposer(&snapshot, &proposal, *decision, reason));
        cx.start_watcher();
    }
    let message =
        format!("proposal {id} of {} {verb} {}: {}", proposal.by, decision.past(), proposal.preview);
    Ok(Answered { message, text: None })
}

fn tell_proposer(snapshot: &Snapshot, proposal: &Proposal, decision: Decision, reason: &str) -> Result<()> {
    let Some(agent) = proposal.proposer.as_ref().and_then(|id| snapshot.running(id)) else { return Ok(()) };
    let (id, reason) = (&proposal.id, text::line(reason, 4000));
    let text = match decision {
        Decision::Approve => format!(
            "The user has approved your proposal {id}. Call the tool execute with that id to carry it out."
        ),
        Decision::Deny if reason.is_empty() => format!("The user has said no to your proposal {id}."),
        Decision::Deny => format!("The user has said no to your proposal {id}: {reason}"),
    };
    queue::send_once(agent, &format!("proposal {id}"), &text).map(drop)
}

pub fn execute(cx: &mut Context, id: &str) -> Result<ProposalEntry> {
    require_tmux()?;
    let approved = claim(cx, id)?;
    // It runs with the authority of whoever approved it: a person, or the rules for this caller.
    let actor =
        matches!(approved.stage, ProposalStage::Approved { person: Some(_) }).then_some(Actor::Person);
    let outcome = run(&mut cx.nested(false, actor), &approved.action).map_err(refuse(Code::Failed));
    if cx.dry_run {
        return outcome.map(|_| approved.entry(false));
    }
    let ended = approved.at(match &outcome {
        Ok(outcome) => ProposalStage::Done { outcome: outcome.clone() },
        Err(error) => ProposalStage::Failed { outcome: format!("{error:#}") },
    });
    log::failure("state.failed", ended.save());
    outcome.map(|_| ended.entry(false))
}

/// Marks an approved proposal as running, so that nobody else runs it.
fn claim(cx: &Context, id: &str) -> Result<Proposal> {
    let snapshot = cx.look();
    let asker = cx.asker(&snapshot);
    let running = |proposal: &Proposal| {
        let is_by_rule = matches!(proposal.stage, ProposalStage::Approved { person: None });
        if is_by_rule
            && !rules::allow(
                &proposal.action,
                &snapshot,
                &asker,
                &Config::load(),
                super::answer::find_project,
            )
        {
            let why = format!("no rule covers proposal {id} any more, or its target has changed");
            bail!(Refusal::new(Code::NotApproved, why));
        }
        Ok(ProposalStage::Running { process: process::own_lineage().next().map(|me| me.id()) })
    };
    if cx.dry_run {
        let proposal = Proposal::load_in(id, ProposalState::Approved)?;
        return running(&proposal).map(|_| proposal);
    }
    Proposal::advance(id, ProposalState::Approved, running)
}

/// Runs a stored action as any other is run, and puts its outcome in words.
fn run(cx: &mut Context, action: &Proposable) -> Result<String> {
    match action {
        Proposable::Send(action) => {
            let sent = send::run(cx, action)?;
            let receivers: Vec<&str> = sent.messages.iter().map(|message| message.to.as_str()).collect();
            Ok(match cx.dry_run {
                true => format!("would queue for {}:\n{}", receivers.join(", "), text::lines(&action.text)),
                false => sent.summary(),
            })
        }
        Proposable::Stop(stop) => {
            let stop = Stop { reason: "an approved proposal".into(), ..stop.clone() };
            Ok(StopResult::summarize(&stop::run(cx, &stop)?)?)
        }
        Proposable::Cleanup(cleanup) => {
            let results = cleanup::run(cx, cleanup)?.results;
            ensure!(!results.is_empty(), "none of those orphans is left");
            Ok(StopResult::summarize(&results)?)
        }
        Proposable::Merge(action) => Ok(worktree::merge(cx, action)?.message),
        Proposable::Resume(action) => Ok(ResumeEntry::summarize(&resume::run(cx, action)?)?),
        Proposable::Answer(answer) => {
            ensure!(!proposals::is_id(&answer.id), "the decision on a proposal cannot be proposed");
            // Keys are a person's own answer, and never one that an agent has put forward.
            let rehearsed = answer::run(&cx.nested(true, None), answer)?;
            ensure!(
                HeldRequest::waiting(&answer.id).is_some(),
                "only a person can answer this request, since that takes a key"
            );
            let answered = if cx.dry_run { rehearsed } else { answer::run(cx, answer)? };
            let mut lines = vec![answered.message];
            if cx.dry_run && !answer.reason.is_empty() {
                lines.push(format!("with the reason: {}", text::line(&answer.reason, 4000)));
            }
            lines.extend(answered.text);
            Ok(lines.join("\n"))
        }
    }
}
