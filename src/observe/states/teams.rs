//! What a lead and its teammates mean for each other's states.

use jiff::Timestamp;

use crate::model::activity::Activity;
use crate::observe::agent::Agent;
use crate::observe::index::Index;
use crate::observe::merge::Verdict;
use crate::sys::clock;

pub fn relate(agents: &mut [Agent], verdicts: &mut [Option<Verdict>], index: &Index, time: Timestamp) {
    let activity =
        |verdict: &Option<Verdict>| verdict.as_ref().map(|verdict| verdict.reading.activity.clone());
    for lead in 0..agents.len() {
        if !agents[lead].sources.leads {
            continue;
        }
        let is_mate =
            |&n: &usize| n != lead && agents[n].team.is_some() && agents[n].team == agents[lead].team;
        let mates: Vec<usize> = (0..agents.len()).filter(is_mate).collect();
        let shows_dialog = activity(&verdicts[lead]).is_some_and(|activity| activity.is_waiting());
        for &mate in &mates {
            let is_relayed = shows_dialog && is_relayed(&agents[lead], &agents[mate], index, time);
            if let Some(verdict) = verdicts[mate].as_mut().filter(|_| is_relayed) {
                verdict.reading.activity = Activity::WaitingOnLead;
                verdict.why = "Its lead shows a dialog on its behalf.";
            }
            if activity(&verdicts[mate]) == Some(Activity::WaitingOnLead) {
                agents[mate].answer_in = agents[lead].pane.clone();
            }
        }
        let is_busy = |&n: &usize| activity(&verdicts[n]).is_some_and(|activity| activity.is_in_turn());
        let at_work = agents[lead].hooks().filter(|hooks| hooks.has_teammates).is_some_and(|hooks| {
            // A lead never notices that a teammate's pane has closed, so its own list is no guide.
            mates.iter().any(is_busy) || hooks.inside.values().any(|&busy| busy)
        });
        if let Some(verdict) = verdicts[lead]
            .as_mut()
            .filter(|verdict| at_work && verdict.reading.activity == Activity::Finished)
        {
            verdict.reading.activity = Activity::Background;
            verdict.why = "Its own turn is over, and its teammates are at work.";
        }
    }
}

/// Whether the lead's hook has told of a dialog of this teammate's, and nothing shows that it has closed since.
fn is_relayed(lead: &Agent, mate: &Agent, index: &Index, time: Timestamp) -> bool {
    let Some((relayed, told)) =
        lead.hooks().and_then(|hooks| Some((&hooks.relayed, *hooks.relayed.get(&mate.names.first_release)?)))
    else {
        return false;
    };
    let cleared = |agent: &Agent| index.agents.get(&agent.id).and_then(|tracked| tracked.history.cleared);
    let signs = [cleared(lead), cleared(mate), mate.record.as_ref().map(|record| record.heard)];
    // Requests stack, and are answered oldest first. Only its own screen can say that an earlier one is still open.
    let is_last = relayed.values().all(|&other| other <= told)
        && lead.hooks().is_some_and(|hooks| hooks.asks.is_empty());
    let fits_screen = mate.sources.screen.as_ref().is_none_or(|shown| is_last && *shown == Activity::Working);
    fits_screen && !signs.into_iter().any(|at| clock::is_after(at, Some(told), time))
}
