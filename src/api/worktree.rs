//! Worktrees: listing them, their changes, merging one, and removing one.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};

use super::context::Context;
use crate::engine::config::Config;
use crate::engine::stop::Report;
use crate::engine::stop::plan::{self, PickedForStop};
use crate::engine::worktrees::{self, Removal, merge};
use crate::model::action::{MergeWorktree, RemoveWorktree};
use crate::model::outcome::StopResult;
use crate::model::question::{Diff, Worktrees};
use crate::model::state::State;
use crate::model::worktree::{DiffView, Merged, RemovedWorktree, WorktreeEntry};
use crate::observe::agent::Agent;
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::target::{self, Among};
use crate::observe::worktrees::WorktreeRecord;
use crate::observe::{ended, worktrees as records};
use crate::sys::git::WorkTree;
use crate::sys::refusal::{Code, Refusal, refusal};
use crate::sys::store::Lock;
use crate::sys::{parallel, paths, text};

fn all(snapshot: &Snapshot, folder: &Path) -> Vec<WorktreeRecord> {
    worktrees::all(snapshot.agents.iter().filter_map(|agent| agent.tree.root.as_deref()).chain([folder]))
}

fn names_in(record: &WorktreeRecord, snapshot: &Snapshot) -> Vec<String> {
    worktrees::agents_in(record, snapshot).into_iter().map(Agent::full_name).collect()
}

fn describe(record: &WorktreeRecord, snapshot: &Snapshot) -> WorktreeEntry {
    worktrees::describe(record, names_in(record, snapshot), &Config::load(), true)
}

pub fn list(cx: &Context, question: &Worktrees) -> Vec<WorktreeEntry> {
    let (snapshot, config) = (cx.look(), Config::load());
    let all: Vec<_> = all(&snapshot, &question.folder)
        .into_iter()
        .map(|record| (names_in(&record, &snapshot), record))
        .collect();
    parallel::map(&all, |(agents, record)| {
        worktrees::describe(record, agents.clone(), &config, question.is_thorough)
    })
}

pub fn names(cx: &Context, folder: &Path) -> Vec<String> {
    let name = |record: &WorktreeRecord| {
        record.tree()?.branch().or_else(|| Some(record.path.file_name()?.to_str()?.into()))
    };
    all(&cx.look(), folder).iter().filter_map(name).collect()
}

/// By its folder, that one's name or its branch; failing those, by an agent in it or the branch that it was made with.
pub fn find(snapshot: &Snapshot, name: &str, folder: &Path) -> Result<WorktreeRecord> {
    let path = paths::resolve(&folder.join(paths::expand_home(name)));
    let mut records = all(snapshot, folder);
    // A merge that was killed may have only its branch left to delete.
    records.extend(
        WorktreeRecord::all().into_iter().filter(|record| record.merged.is_some() && record.tree().is_none()),
    );
    let (mut found, others): (Vec<_>, Vec<_>) = records.into_iter().partition(|record| {
        let branch =
            record.tree().map_or(record.merged.clone().map(|(branch, _)| branch), |tree| tree.branch());
        record.path.file_name() == Some(name.as_ref())
            || branch.as_deref() == Some(name)
            || path.as_ref() == Some(&record.path)
    });
    if found.is_empty() {
        let is_meant = |record: &WorktreeRecord| {
            record.new_branch.as_deref() == Some(name)
                || names_in(record, snapshot).iter().any(|agent| agent == name)
        };
        found.extend(others.into_iter().filter(is_meant));
    }
    let (name, paths) =
        (text::line(name, 200), found.iter().map(|record| format!("\n  {}", paths::shown(&record.path))));
    ensure!(
        found.len() <= 1,
        refusal!("{name:?} is ambiguous; it could mean:{}", paths.collect::<String>())
            .hint("give the path")
            .code(Code::BadArguments)
    );
    found.pop().with_context(|| {
        refusal!("no worktree is called {name:?}").shell_hint("`supervise worktree` lists them")
    })
}

/// A snapshot that shows every agent which may be in a worktree.
fn look_at_all(cx: &Context, force: bool) -> Result<Snapshot> {
    let snapshot = cx.look_or_fail(Query::default())?;
    if let Some(why) = snapshot.unreachable().first().filter(|_| !force) {
        bail!("it is not known whether an agent runs there: {why}");
    }
    Ok(snapshot)
}

pub fn remove(
    cx: &Context,
    RemoveWorktree { name, folder, force }: &RemoveWorktree,
) -> Result<RemovedWorktree> {
    let snapshot = look_at_all(cx, *force)?;
    let (record, how) =
        (find(&snapshot, name, folder)?, if *force { Removal::Forced } else { Removal::Plain });
    worktrees::remove(&record, describe(&record, &snapshot), &snapshot, how, cx.dry_run)
}

pub fn diff(cx: &Context, question: &Diff) -> Result<DiffView> {
    let (snapshot, word) = (cx.look(), question.target.label());
    let running = target::find_one(&snapshot, &question.target).map(|agent| agent.workplace().to_owned());
    let of_ended = || -> Option<PathBuf> {
        let (ids, _) = target::ids(&snapshot, &question.target, Among::All).ok()?;
        Some(ended::load(&snapshot, ids.first()?).ok()??.launch.folder)
    };
    let folder = running.or_else(|error| {
        match find(&snapshot, word, &std::env::current_dir().unwrap_or_default()) {
            Ok(record) => Ok(record.path),
            Err(ambiguity) if Refusal::of(&ambiguity).code == Code::BadArguments => {
                Err(Refusal::of(&ambiguity))
            }
            Err(_) => of_ended().ok_or(Refusal::of(&error).code(Code::NotFound)),
        }
    })?;
    let folder = records::moved(&folder).unwrap_or(folder);
    let tree = WorkTree::around(&folder)
        .with_context(|| format!("{} is not in a git repository", paths::shown(&folder)))?;
    worktrees::diff::of(&tree, question.most_bytes)
}

pub fn merge(cx: &mut Context, action: &MergeWorktree) -> Result<Merged> {
    let _alone = (!cx.dry_run)
        .then(|| {
            Lock::open("merge")?
                .keep(std::time::Duration::from_secs(60))?
                .context("another merge is still at work")
        })
        .transpose()?;
    let snapshot = look_at_all(cx, false)?;
    if cx.asker(&snapshot).may_be_agent() {
        bail!(
            Refusal::new(Code::Refused, "an agent may only propose a merge")
                .hint("the MCP tool propose_merge does that")
        );
    }
    let mut record = find(&snapshot, &action.name, &action.folder)?;
    if let Some((branch, _)) = record.merged.as_ref().filter(|_| record.tree().is_none()) {
        (!cx.dry_run).then(|| merge::finish(&record)).transpose()?;
        return Ok(Merged {
            message: format!("{branch} was merged already; its branch goes now"),
            stopped: Vec::new(),
            removed: None,
        });
    }
    let entry = describe(&record, &snapshot);
    let refuse = |error: anyhow::Error| {
        let refusal = Refusal::of(&error);
        Refusal { what: format!("{} is not merged: {}", entry.name, refusal.what), ..refusal }
    };
    let plan = check_merge(&record, &entry, &snapshot, action).map_err(refuse)?;
    let what = match plan.messages.len() {
        0 => format!("nothing of {} into {}, which has all of it", plan.branch, plan.target),
        n => format!(
            "{} of {} into {}{}",
            text::count(n, "commit"),
            plan.branch,
            plan.target,
            if action.squash { ", as one" } else { "" }
        ),
    };
    if cx.dry_run {
        let stops = if entry.agents.is_empty() {
            String::new()
        } else {
            format!(", stop {},", entry.agents.join(", "))
        };
        let subjects: String = plan
            .messages
            .iter()
            .take(20)
            .map(|message| format!("\n  {}", text::line(message.lines().next().unwrap_or_default(), 100)))
            .collect();
        let message = format!(
            "would merge {what}{stops} and remove {}{}{subjects}",
            paths::shown(&record.path),
            if plan.is_own_branch { " with its branch" } else { "" }
        );
        return Ok(Merged { message, stopped: entry.agents, removed: None });
    }
    record.merged_as = plan.carry_out(action.squash).map_err(refuse)?;
    record.merged = Some((plan.branch.clone(), plan.commit.clone()));
    let cleared = record.file().save(&record).and_then(|()| clear_away(cx, &record));
    let (stopped, removed) = cleared.with_context(|| {
        format!("merged {what}, and the same command clears the rest away once this is mended")
    })?;
    let stops = if stopped.is_empty() { String::new() } else { format!(", stopped {},", stopped.join(", ")) };
    Ok(Merged {
        message: format!("merged {what}{stops} and removed {}", paths::shown(&record.path)),
        stopped,
        removed: Some(removed),
    })
}

fn check_merge(
    record: &WorktreeRecord,
    entry: &WorktreeEntry,
    snapshot: &Snapshot,
    action: &MergeWorktree,
) -> Result<merge::MergePlan> {
    agents_at_rest(record, snapshot)?;
    Config::load().spare()?;
    let plan = merge::plan(record, entry, action)?;
    ensure!(
        action.commit.as_ref().is_none_or(|shown| *shown == plan.commit),
        "it has other commits than were shown"
    );
    worktrees::check_removal(record, entry, snapshot).map(|()| plan)
}

/// Its agents, unless one of them cannot be stopped now.
fn agents_at_rest<'a>(record: &WorktreeRecord, snapshot: &'a Snapshot) -> Result<Vec<&'a Agent>> {
    let agents = worktrees::agents_in(record, snapshot);
    for agent in &agents {
        let name = agent.full_name();
        let is_at_rest = agent.state.is_at_rest() || agent.is_asleep() || agent.is_done_behind_old_tasks();
        ensure!(is_at_rest, refusal!("{name} is {}", agent.state.phrase()).hint("wait for it, or stop it"));
        ensure!(
            worktrees::belongs_in(record, agent),
            refusal!("{name} runs elsewhere, and has gone into it").hint("have it leave, or stop it")
        );
        let is_elsewhere = |mate: &Agent| {
            mate.state != State::Exited
                && mate.profile.lead.is_some()
                && mate.profile.lead == agent.process
                && agents.iter().all(|here| here.id != mate.id)
        };
        ensure!(!snapshot.agents.iter().any(is_elsewhere), "{name} leads teammates that work elsewhere");
    }
    Ok(agents)
}

/// The repository's hooks may have taken long, so all is looked at anew.
fn clear_away(cx: &mut Context, record: &WorktreeRecord) -> Result<(Vec<String>, RemovedWorktree)> {
    let snapshot = look_at_all(cx, false)?;
    let agents = agents_at_rest(record, &snapshot)?;
    let plans = agents.iter().map(|agent| {
        plan::plan(&snapshot, agent, PickedForStop::Itself { force: true }, "its work is merged")
    });
    let results: Vec<StopResult> =
        super::stop::carry_out(cx, plans.collect())?.iter().map(Report::result).collect();
    if !results.is_empty() {
        StopResult::summarize(&results)?;
    }
    let now = look_at_all(cx, false)?;
    let removed = worktrees::remove(record, describe(record, &now), &now, Removal::AfterMerge, false)?;
    Ok((agents.into_iter().map(Agent::full_name).collect(), removed))
}
