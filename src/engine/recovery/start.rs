//! Opens the pane of an agent that is resumed.

use anyhow::{Context, Result, bail};

use super::plan::ResumePlan;
use super::{placement, vacancy};
use crate::engine::stop::scrollback;
use crate::engine::{launch, teams};
use crate::model::id::AgentId;
use crate::observe::resuming::{CLAIMS, LaunchClaim};
use crate::observe::snapshot::Snapshot;
use crate::sys::paths;
use crate::sys::process::shell;
use crate::sys::store::{File, log};
use crate::sys::tmux::{self, Pane, PaneCommand, PaneRef, Placement, Server, Window};

/// A sleeper's is under no agent's id, so no snapshot takes it for a resume.
pub fn claim_file(id: &AgentId, is_for_sleeper: bool) -> File<LaunchClaim> {
    CLAIMS.at(&if is_for_sleeper { format!("sleep-{id}") } else { id.to_string() })
}

/// Returns the new pane once it has taken the claim, or `None` if another command has just started the agent.
pub(super) fn open(plan: &ResumePlan, snapshot: &Snapshot, in_place: bool) -> Result<Option<PaneRef>> {
    let (record, former) = (&plan.record, placement::former(plan));
    let file = claim_file(&record.id, plan.stays_asleep);
    let claim = LaunchClaim {
        session: record
            .profile
            .session
            .as_ref()
            .filter(|_| !plan.stays_asleep)
            .map(|session| session.id.clone()),
        window: former.map(|(pane, place)| placement::window_key(pane, place)),
        ..LaunchClaim::new(plan.start.clone())
    };
    launch::alone(|| {
        let claims = CLAIMS.entries().collect::<Vec<_>>();
        let has_session = |(id, other): &&(String, LaunchClaim)| {
            let id = &AgentId::new(id);
            let is_unseen = snapshot.running(id).is_none_or(|agent| agent.session.is_none());
            *id != record.id
                && other.session.is_some()
                && other.session == claim.session
                && other.running().is_some()
                && is_unseen
        };
        if let Some((id, _)) = claims.iter().find(has_session) {
            bail!("its conversation is being resumed as the agent {id}");
        }
        let keep_if_taken =
            |old: Option<LaunchClaim>| old.filter(|old| old.running().is_some()).unwrap_or(claim.clone());
        if file.update(keep_if_taken)?.token != claim.token {
            return Ok(None);
        }
        let server = former.and_then(|(pane, _)| tmux::list(&pane.socket).ok());
        let offer = launch::claim::Offer::new(&file.path, &claim.token, &plan.env)?;
        let window = Window {
            name: former.map_or(&record.profile.name, |(_, place)| &place.window),
            folder: &launch::claim::plain(&plan.start.folder)?,
            command: &shell::under(plan.shell.as_deref(), &offer.command()?),
        };
        let start_words = window.start_words();
        let opened = match &plan.bed {
            Some(bed) => launch::replace(bed, PaneCommand::StartMuted { start_words }),
            None => {
                let vacancy = if in_place { vacancy::find(plan) } else { None };
                match vacancy
                    .map(|(pane, shell)| launch::replace(&pane, PaneCommand::Replace { shell, start_words }))
                {
                    Some(Err(error)) if error.is::<tmux::Error>() => {
                        open_pane(plan, &window, server.as_ref(), &claims)
                    }
                    None => open_pane(plan, &window, server.as_ref(), &claims),
                    Some(replaced) => replaced,
                }
            }
        };
        let ended = || format!("{} ended as soon as it was started", paths::shown(&plan.start.program));
        let pane = opened?.with_context(ended)?;
        offer.await_taking(&pane);
        if plan.shell.is_some() && !plan.stays_asleep {
            // A shell leaves with the status of the user's last command.
            tmux::perform(&[(&pane, PaneCommand::CloseOnFailure)]);
        }
        leave_former_pane(plan, snapshot);
        Ok(Some(pane.at))
    })
}

fn open_pane(
    plan: &ResumePlan,
    window: &Window,
    server: Option<&Server>,
    claims: &[(String, LaunchClaim)],
) -> Result<Option<Pane>> {
    let former = placement::former(plan);
    let in_own_window = former.map_or(Placement::Here, |(pane, place)| Placement::Session {
        socket: &pane.socket,
        name: &place.session,
        index: place.index,
    });
    let neighbour = server
        .zip(former)
        .and_then(|(server, (pane, place))| placement::neighbour(server, pane, place, claims));
    let open_own = || {
        let pane = launch::open(window, &in_own_window)?;
        // The agent would otherwise be called after a window that no person has named.
        let was_unnamed = former.is_some_and(|(_, place)| place.is_renamed_automatically);
        tmux::perform(&Vec::from_iter(
            pane.iter().filter(|_| was_unnamed).map(|pane| (pane, PaneCommand::UnnameWindow)),
        ));
        Ok(pane)
    };
    match neighbour.map(|pane| launch::open(window, &Placement::Beside(pane))) {
        // tmux refuses a split for which there is no room.
        Some(Err(error)) if error.is::<tmux::Error>() => open_own(),
        None => open_own(),
        Some(opened) => opened,
    }
}

/// Closes its former pane if that is dead, and has its team let go of that pane either way.
fn leave_former_pane(plan: &ResumePlan, snapshot: &Snapshot) {
    let record = &plan.record;
    let Some(old) = record.runs.last().and_then(|run| run.pane.as_ref()) else { return };
    // It is listed anew, since the guard of a dead pane changes when tmux reaps its process.
    let server = tmux::list(&old.socket).ok();
    let dead = server
        .as_ref()
        .and_then(|server| server.panes.get(&old.id))
        .filter(|pane| pane.at.is(old) && pane.process.is_none());
    if let Some(pane) = dead.filter(|pane| !pane.in_mode)
        && log::failure("state.failed", scrollback::save_pane(pane, &record.profile.name, &record.id))
            .is_some()
    {
        tmux::perform(&[(pane, PaneCommand::Close)]);
    }
    if let Some(teammate) = snapshot.by_id(&record.id).and_then(|agent| agent.teammate()) {
        log::failure("state.failed", teams::records::forget(&[&teammate.member.pane]));
    }
}
