//! The overview behind `status`, `top` and the page.

use std::sync::{Mutex, PoisonError};

use super::agent;
use super::context::Context;
use crate::engine::config::Config;
use crate::engine::told::Told;
use crate::engine::{proposals, queue};
use crate::model::action::Target;
use crate::model::counts::Counts;
use crate::model::id::AgentId;
use crate::model::message::MessageEnd;
use crate::model::question::{Screens, Status};
use crate::model::status::{AgentView, Notice, NoticeCause, Overview};
use crate::observe::caller::Asker;
use crate::observe::preview;
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::target::{self, Among};
use crate::setup::install;
use crate::sys::process::{StatCache, Table};
use crate::sys::store;
use crate::sys::tmux::{self, Pane};
use crate::{clients, watcher};

/// The agents' panes as last listed. Their screens can come with the next listing, in one call to tmux.
static SHOWN: Mutex<Vec<Pane>> = Mutex::new(Vec::new());

pub fn overview(cx: &Context, question: &Status) -> Overview {
    let shown = &SHOWN;
    // Whether a screen is still its agent's must be read afresh after the capture.
    let _cache = matches!(question.screens, Screens::None).then(StatCache::begin);
    let wants_all = matches!(question.screens, Screens::All);
    let mut shown = wants_all.then(|| shown.lock().unwrap_or_else(PoisonError::into_inner));
    let screens = shown.as_ref().map_or(&[][..], |panes| panes);
    let snapshot = cx.look_with(Query { screens, all_servers: question.all_servers, ..Query::default() });
    if let Some(shown) = &mut shown {
        **shown = snapshot.agents.iter().filter_map(preview::pane).cloned().collect();
    }

    let (table, config) = (question.memory.then(Table::default), Config::load());
    let mut agents: Vec<AgentView> =
        snapshot.agents.iter().map(|agent| agent::view(&snapshot, agent, table.as_ref(), &config)).collect();
    add_screens(&mut agents, &snapshot, &question.screens);
    let stall = watcher::stall();
    let told = Told::load();
    let is_locked_out = told.is_locked_out();
    let pending = proposals::pending();
    let is_for_person = !pending.is_empty() && matches!(cx.asker(&snapshot), Asker::Person);
    Overview {
        agents,
        lost: super::resume::lost(&snapshot),
        hosts: Vec::new(),
        queue_depth: queue::depth(),
        messages: question.messages.then(|| queue::list(&snapshot)),
        proposals: pending.iter().map(|proposal| proposal.entry(is_for_person)).collect(),
        notices: notices(&told),
        quotas: snapshot.quotas.clone(),
        lacks_hooks: snapshot.basis.records.is_empty() && !install::is_anywhere(),
        has_fault: snapshot.fault.is_some(),
        is_halted: config.error.is_some() || snapshot.fault.is_some() || stall.is_some(),
        problems: problems(&snapshot, &config, stall, is_locked_out),
        approvals_enabled: config.approvals.enabled,
        warnings: config.warnings,
    }
}

pub fn counts(cx: &Context) -> Counts {
    let watchers = watcher::counts::current().filter(|_| Config::load().error.is_none());
    watchers.unwrap_or_else(|| overview(cx, &Status::default()).counts())
}

pub fn meant(cx: &Context, targets: &[Target]) -> anyhow::Result<Vec<AgentId>> {
    let (snapshot, mut all) = (cx.look(), Vec::new());
    for target in targets {
        let (ids, is_team) = target::ids(&snapshot, target, Among::ListedOrLost)?;
        let teammates = ids.iter().filter(|_| is_team).filter_map(|id| snapshot.by_id(id));
        all.extend(teammates.filter_map(|teammate| Some(snapshot.running_lead(teammate)?.id.clone())));
        all.extend(ids);
    }
    Ok(all)
}

/// Those whose causes have not gone.
fn notices(told: &Told) -> Vec<Notice> {
    let lasts = |cause: NoticeCause| match cause {
        NoticeCause::Undelivered(id) => {
            matches!(queue::receipts::end(&id), None | Some(MessageEnd::SetAside))
        }
        NoticeCause::LockedOut => told.is_locked_out(),
        NoticeCause::NoWatcher => watcher::running().is_none(),
        NoticeCause::PushesFail => told.push_failure.is_some(),
    };
    let mut notices = told.notices();
    notices.retain_mut(|notice| notice.cause.take().is_none_or(lasts));
    notices
}

fn add_screens(views: &mut [AgentView], snapshot: &Snapshot, screens: &Screens) {
    match screens {
        Screens::None => {}
        Screens::Selected(id) => {
            let n = snapshot.agents.iter().position(|agent| Some(&agent.id) == id.as_ref()).unwrap_or(0);
            if let Some((view, agent)) = views.get_mut(n).zip(snapshot.agents.get(n)) {
                view.screen = preview::capture(preview::dialog_owner(snapshot, agent));
            }
        }
        Screens::All => {
            for (view, agent) in views.iter_mut().zip(&snapshot.agents) {
                let screen = preview::pane(agent).and_then(|pane| snapshot.servers.screen(pane));
                view.screen = screen.map(str::to_owned);
            }
        }
    }
}

fn problems(
    snapshot: &Snapshot,
    config: &Config,
    stall: Option<watcher::Stall>,
    is_locked_out: bool,
) -> Vec<String> {
    let errors = config.error.iter().chain(&snapshot.fault);
    let mut problems: Vec<String> =
        errors.map(|error| format!("nothing is stopped or approved automatically: {error}")).collect();
    problems.extend(
        clients::file_errors().into_iter().map(|(_, error)| format!("a client's file is not used: {error}")),
    );
    match tmux::require() {
        Ok(()) => problems.extend(snapshot.unreachable()),
        Err(error) => problems.push(error.to_string()),
    }
    if let Some(watcher::Stall { problem, fix }) = stall {
        problems.push(format!(
            "the watcher {problem}, so nothing is stopped, delivered or announced; run: {fix}"
        ));
    }
    if let Some(why) = snapshot.write_error.clone().or_else(store::lack_of_room) {
        problems.push(format!("what the agents do is not recorded, so a crash would lose it: {why}"));
    }
    if is_locked_out {
        problems.push(queue::LOCKED_OUT.into());
    }
    problems
}
