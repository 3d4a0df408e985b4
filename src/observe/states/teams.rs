//! What a lead and its teammates mean for each other's states.

use jiff::Timestamp;

use super::verdict::InTeam;
use crate::model::activity::Activity;
use crate::observe::index::Index;
use crate::observe::sighting::Sighting;
use crate::sys::clock;
use crate::sys::tmux::Pane;

/// Where a teammate's dialogs are shown.
#[derive(Clone, Default)]
pub struct LeadsPane {
    pub pane: Option<Pane>,
    /// The id of the call whose dialog the lead's mod last saw on top.
    pub on_top: Option<String>,
}

/// For each agent what its team means for its state, and the pane of its lead.
pub fn relate(agents: &[Sighting], index: &Index, time: Timestamp) -> Vec<(InTeam, LeadsPane)> {
    let says = |agent: &Sighting, test: fn(&Activity) -> bool| {
        agent.weighed.as_ref().is_some_and(|weighed| test(&weighed.reading.activity))
    };
    let mut relations = vec![(InTeam::default(), LeadsPane::default()); agents.len()];
    for (n, lead) in agents.iter().enumerate().filter(|(_, agent)| agent.sources.leads) {
        let mut has_busy_mate = false;
        for (m, mate) in agents.iter().enumerate() {
            if m != n && mate.team.is_some() && mate.team == lead.team {
                // Its own mod knows better than its lead's hooks.
                relations[m].0.is_relayed |= !mate.sources.is_by_mod
                    && says(lead, Activity::is_waiting)
                    && is_relayed(lead, mate, index, time);
                relations[m].1 =
                    LeadsPane { pane: lead.pane.clone(), on_top: lead.on_top().map(|top| top.id.clone()) };
                has_busy_mate |= says(mate, Activity::is_in_turn);
            }
        }
        // A lead never notices that a teammate's pane has closed, so its own list is no guide.
        relations[n].0.has_teammates_at_work = lead.hooks().is_some_and(|hooks| {
            hooks.has_teammates && (has_busy_mate || hooks.inside.values().any(|&is_busy| is_busy))
        });
    }
    relations
}

/// Whether the lead's hook has told of a dialog of this teammate's, and nothing shows that it has closed since.
fn is_relayed(lead: &Sighting, mate: &Sighting, index: &Index, time: Timestamp) -> bool {
    let Some((relayed, told)) =
        lead.hooks().and_then(|hooks| Some((&hooks.relayed, *hooks.relayed.get(mate.name_in_team()?)?)))
    else {
        return false;
    };
    let cleared = |agent: &Sighting| index.agents.get(&agent.id).and_then(|tracked| tracked.history.cleared);
    let signs = [cleared(lead), cleared(mate), mate.record.as_ref().map(|record| record.heard)];
    // Requests stack, and are answered oldest first. Only its own screen can say that an earlier one is still open.
    let is_last = relayed.values().all(|&other| other <= told)
        && lead.hooks().is_some_and(|hooks| hooks.asks.is_empty());
    let fits_screen = mate.sources.screen.as_ref().is_none_or(|shown| is_last && *shown == Activity::Working);
    fits_screen && !signs.into_iter().any(|at| clock::is_after(at, Some(told), time))
}
