//! The checks of what is going on now.

use std::collections::BTreeMap;
use std::path::Path;

use super::setup::or_ok;
use crate::engine::config::Config;
use crate::engine::queue;
use crate::engine::told::Told;
use crate::model::message::MessageState;
use crate::model::setup::{Check, Finding, FindingKind};
use crate::model::team::LeadStatus;
use crate::observe::secretary;
use crate::observe::snapshot::Snapshot;
use crate::setup::audit::{self, Scope, ledger, repository};
use crate::sys::git::WorkTree;
use crate::sys::refusal::Refusal;
use crate::sys::{clock, paths, text};
use crate::watcher;

pub fn watcher(snapshot: &Snapshot) -> Vec<Check> {
    let started = || {
        watcher::ensure()?;
        let pid = clock::poll(std::time::Duration::from_secs(5), watcher::running);
        pid.ok_or_else(|| anyhow::anyhow!("it did not start"))
    };
    if let Some(stall) = watcher::stall() {
        return vec![Check::problem("watcher", format!("it {}", stall.problem), stall.fix)];
    }
    let check = match watcher::running() {
        Some(pid) => Check::ok("watcher", format!("it runs (pid {pid})")),
        None if !watcher::has_work(snapshot) => Check::ok("watcher", "none runs, and none is needed"),
        None => match started() {
            Ok(pid) => Check::note("watcher", format!("none was running, so one was started (pid {pid})")),
            Err(error) => Check::problem(
                "watcher",
                format!("one is needed, and {error:#}"),
                "run `supervise watch` to see why",
            ),
        },
    };
    vec![check]
}

pub fn queue(snapshot: &Snapshot, config: &Config) -> Vec<Check> {
    let (aside, waiting): (Vec<_>, Vec<_>) =
        queue::list(snapshot).into_iter().partition(|message| message.state == MessageState::SetAside);
    let mut checks = Vec::new();
    if Told::load().is_locked_out() {
        checks.push(Check::problem(
            "queue",
            queue::LOCKED_OUT,
            "`jobs` in the shell that ran it shows which",
        ));
    }
    if let Some(oldest) = waiting.iter().min_by_key(|message| message.queued_at) {
        let (age, count) = (clock::since(oldest.queued_at), text::count(waiting.len(), "message"));
        let text =
            format!("{count} queued; the oldest has waited {} for {}", text::age(age), oldest.waits_for);
        let is_stuck = age > config.queue.stuck_after;
        checks.push(if is_stuck {
            Check::problem("queue", text, "see `supervise queue`")
        } else {
            Check::ok("queue", text)
        });
    }
    if !aside.is_empty() {
        let text = format!("{} set aside", text::count(aside.len(), "message"));
        checks.push(Check::problem(
            "queue",
            text,
            "see `supervise queue`, then `queue retry ID` or `queue drop ID`",
        ));
    }
    let (fix, has_messages) = (
        "start it, or name one: supervise secretary TARGET",
        waiting.iter().any(|message| message.to == "secretary"),
    );
    let secretary = match snapshot.agents.iter().find(|agent| agent.secretary) {
        Some(agent) => Check::ok("secretary", agent.label()),
        None if has_messages => Check::problem("secretary", "messages wait for it, and none is running", fix),
        None if secretary::is_appointed(&snapshot.servers) => {
            Check::note("secretary", "it is not running").fix(fix)
        }
        None => Check::ok("secretary", "there is none"),
    };
    or_ok(checks, "queue", "it is empty").into_iter().chain([secretary]).collect()
}

pub fn orphans(snapshot: &Snapshot) -> Vec<Check> {
    let found = snapshot.agents.iter().filter_map(|agent| match &agent.teammate()?.lead_status {
        LeadStatus::Led(_) => None,
        LeadStatus::Orphan(why) if !agent.kept && !agent.secretary => {
            Some(Check::problem("orphans", format!("{}: {why}", agent.label()), "supervise cleanup"))
        }
        LeadStatus::Orphan(why) | LeadStatus::Suspect(why) => Some(
            Check::note("orphans", format!("{}: {why}", agent.label()))
                .fix(format!("supervise stop {}", agent.id)),
        ),
    });
    or_ok(found.collect(), "orphans", "there are none")
}

/// The audit of this project, and of each other repository that an agent works in.
pub fn audit(snapshot: &Snapshot, config: &Config, here: &Path) -> Vec<Check> {
    let scope = Scope::around(here, config);
    let problem = |finding: &Finding| Check::problem("audit", finding.line(), &finding.fix);
    let mut trees: BTreeMap<_, _> = snapshot
        .agents
        .iter()
        .filter_map(|agent| WorkTree::around(agent.workplace()))
        .map(|tree| (tree.root.clone(), tree))
        .collect();
    trees.extend(WorkTree::around(here).map(|tree| (tree.root.clone(), tree)));
    let ledger = ledger::load();
    let is_exempt = |finding: &Finding| ledger.iter().flatten().any(|entry| entry.silences(finding));
    let mut findings: Vec<Finding> =
        trees.values().flat_map(repository::check).filter(|finding| !is_exempt(finding)).collect();
    let missing = scope.missing_folders(config).into_iter();
    let mut checks: Vec<Check> =
        missing.map(|words| Check::note("audit", words).fix("correct `folders` under [audit]")).collect();
    match ledger.and_then(|ledger| audit::run(&scope, &ledger)) {
        Ok(audit) => findings.extend(audit.findings),
        Err(error) => checks.push(Check::problem("audit", Refusal::of(&error).what, "mend that file")),
    }
    findings.sort();
    findings.dedup_by(|a, b| a.kind == FindingKind::StaleLock && a.path == b.path || a == b);
    checks.extend(findings.iter().map(problem));
    or_ok(checks, "audit", "no unwired or broken hooks, stale git locks or piles of stashes")
}

pub fn shared_trees(snapshot: &Snapshot) -> Vec<Check> {
    let mut trees = BTreeMap::<_, Vec<String>>::new();
    for agent in snapshot.agents.iter().filter(|agent| !agent.tree.shared_with.is_empty()) {
        trees
            .entry(WorkTree::around(agent.workplace()).map(|tree| tree.root))
            .or_default()
            .push(agent.label());
    }
    let problem = |(root, agents): (Option<std::path::PathBuf>, Vec<String>)| {
        let text = format!("{} is shared by {}", paths::shown(&root.unwrap_or_default()), agents.join(", "));
        Check::problem("worktrees", text, "give each its own: supervise new --worktree")
    };
    or_ok(trees.into_iter().map(problem).collect(), "worktrees", "no two teams share one")
}
