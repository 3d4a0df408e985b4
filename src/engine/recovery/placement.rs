//! Where a resumed agent opens.

use super::plan::ResumePlan;
use crate::clients;
use crate::model::record::WindowPlace;
use crate::observe::resuming::LaunchClaim;
use crate::sys::tmux::{Pane, PaneRef, Server};

/// The pane and the place that it had. `None` if it had none, or had them on a server that was its lead's own.
pub fn former(plan: &ResumePlan) -> Option<(&PaneRef, &WindowPlace)> {
    let mut runs = plan.record.runs.iter().rev().filter(|run| run.has_started);
    let (pane, place) = runs.find_map(|run| run.pane.as_ref().zip(run.place.as_ref()))?;
    (plan.rejoins || clients::lead_of_server(&pane.socket).is_none()).then_some((pane, place))
}

/// Stands for one window of one server, for all time.
pub fn window_key(pane: &PaneRef, place: &WindowPlace) -> String {
    format!("{}{}", pane.server.key(), place.window_id)
}

/// The pane to split, if the agent's window is still there or has been opened again.
pub fn neighbour<'a>(
    server: &'a Server,
    old: &PaneRef,
    place: &WindowPlace,
    claims: &[(String, LaunchClaim)],
) -> Option<&'a Pane> {
    let panes = || server.panes.values();
    let claim_in = |pane: &Pane| claims.iter().map(|(_, claim)| claim).find(|claim| claim.is_in(&pane.at));
    let is_same_server = server.process.as_ref() == Some(&old.server);
    let itself = panes().find(|pane| is_same_server && pane.window_id == place.window_id);
    let key = Some(window_key(old, place));
    let reopened = || panes().find(|pane| claim_in(pane).is_some_and(|claim| claim.window == key));
    // A tool that restores layouts has left shells in it, and no agent of another window.
    let restored = || {
        let is_alike = |pane: &&Pane| {
            pane.sessions.contains(&place.session)
                && pane.window_index == place.index
                && pane.window == place.window
        };
        let alike = || panes().filter(is_alike);
        alike().next().filter(|_| !is_same_server && alike().all(|pane| claim_in(pane).is_none()))
    };
    let window = &itself.or_else(reopened).or_else(restored)?.window_id;
    // Its own dead pane is closed afterwards, which leaves the new one in that very spot.
    let rank = |pane: &&Pane| {
        (pane.at.is(old) && pane.process.is_none(), u32::from(pane.width) * u32::from(pane.height))
    };
    panes().filter(|pane| pane.window_id == *window).max_by_key(rank)
}
