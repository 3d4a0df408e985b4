//! Showing a request, and answering it.

use anyhow::{Context as _, Result};

use super::context::{Context, refuse};
use super::send;
use crate::engine::approvals::authority::Project;
use crate::engine::approvals::{self, Given};
use crate::engine::config::Config;
use crate::model::action::{Answer, Send, Target, Voice};
use crate::model::outcome::Answered;
use crate::model::status::RequestView;
use crate::observe::agent::Agent;
use crate::observe::caller::Asker;
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::target;
use crate::setup::audit::Scope;
use crate::sys::refusal::Code;

pub fn run(cx: &Context, answer: &Answer) -> Result<Answered> {
    let snapshot = approvals::settled(
        cx.look(),
        |snapshot| snapshot.asking(&answer.id),
        || cx.snapshot(Query::default()),
    );
    let Given { mut message, text, untold } =
        approvals::answer(&snapshot, &cx.asker(&snapshot), answer, cx.dry_run, find_project)?;
    if let Some((id, reason)) = untold {
        let (to, text) = (vec![Target::Id { id }], format!("I said no to your last request: {reason}"));
        let sent = send::run(cx, &Send { to, text, voice: Voice::User, now: false })
            .context("it was denied, but could not be told why")?;
        message += &format!("; the reason is {}", sent.summary());
    }
    Ok(Answered { message, text })
}

/// Only a person is shown more than its id.
pub fn open_request(cx: &Context, target: &Target) -> Result<RequestView> {
    let snapshot = approvals::settled(
        cx.look(),
        |snapshot| asker(snapshot, target).ok(),
        || cx.snapshot(Query::default()),
    );
    let agent = asker(&snapshot, target).map_err(refuse(Code::NotFound))?;
    let (asker, config) = (cx.asker(&snapshot), Config::load());
    let view = match asker {
        Asker::Person => approvals::opened(&snapshot, agent, &config)?,
        _ => approvals::view(&snapshot, agent, &config),
    };
    let view =
        view.with_context(|| format!("{} is {}, and asks nothing", agent.label(), agent.state.phrase()))?;
    Ok(match asker {
        Asker::Person => view,
        _ => RequestView {
            text: None,
            parts: Vec::new(),
            options: Vec::new(),
            questions: Vec::new(),
            always: None,
            ..view
        },
    })
}

/// A lead that only shows dialogs stands for the teammate whose dialog is in front.
fn asker<'a>(snapshot: &'a Snapshot, target: &Target) -> Result<&'a Agent> {
    let agent = snapshot.asking(target.label()).map_or_else(|| target::find_one(snapshot, target), Ok)?;
    let (config, relayed) =
        (Config::load(), snapshot.relayed_by(agent).filter(|_| snapshot.only_relays(agent)));
    let is_hidden =
        |mate: &Agent| approvals::view(snapshot, mate, &config).is_none_or(|view| view.text.is_none());
    Ok(relayed.min_by_key(|mate| (is_hidden(mate), mate.since)).unwrap_or(agent))
}

pub(super) fn find_project(folder: &std::path::Path, config: &Config) -> Project {
    let scope = Scope::around(folder, config);
    Project { hook_scripts: scope.hook_scripts(), folder: scope.project }
}
