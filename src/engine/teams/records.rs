//! Writes `team-panes.json`, and what each lead's hooks have said about its spawns.

use anyhow::{Context, Result};

use crate::model::team::{Member, Team};
use crate::observe::discover::identity;
use crate::observe::index::Index;
use crate::observe::snapshot::CurrentTeams;
use crate::observe::teams::file::{StoredTeams, TeamsFile, VERSION, path, read};
use crate::observe::teams::membership::{MemberChange, names};
use crate::observe::teams::spawns::{SPAWNS, SpawnClaim, Spawns};
use crate::sys::clock;
use crate::sys::store::log::{self, log};
use crate::sys::store::{self, Durability};
use crate::sys::tmux::PaneRef;

/// Changes the teams under their lock, which also covers every lead's `Spawns`.
pub fn update<T>(change: impl FnOnce(&mut Vec<Team>) -> Result<T>) -> Result<T> {
    store::locked("teams", || {
        let before = match read()? {
            StoredTeams::Sound(teams) => Some(teams),
            StoredTeams::Damaged(error) => {
                let aside =
                    store::home().join(format!("team-panes.json.damaged-{}", clock::now().as_millisecond()));
                std::fs::rename(path(), &aside)
                    .with_context(|| format!("cannot set {} aside", path().display()))?;
                log!(ERROR, "state.damaged", error = error, kept_as = aside.display());
                None
            }
        };
        let mut teams = before.clone().unwrap_or_default();
        let answer = change(&mut teams)?;
        for team in teams.extract_if(.., |team| team.members.is_empty()) {
            log!(INFO, "team.ended", team = team.name, lead = team.lead.process.pid);
        }
        if Some(&teams) != before.as_ref() {
            store::save(&path(), &TeamsFile { version: VERSION, teams }, Durability::Synced)?;
        }
        Ok(answer)
    })
}

/// Stores the teams as a snapshot has found them. False if another process has changed them meanwhile.
pub fn store_current(current: &CurrentTeams) -> Result<bool> {
    let spent =
        |all: &[Spawns]| all.iter().flat_map(|spawns| &spawns.claims).filter(|claim| claim.spent).count();
    // Nearly always nothing has changed, and then no lock is taken.
    let is_unchanged = current.stored.as_ref() == Some(&current.now) && current.changes.is_empty();
    let is_stored = is_unchanged
        || update(|teams| {
            if *teams != current.stored.as_deref().unwrap_or_default()
                || spent(&SPAWNS.all()) > spent(&current.spawns)
            {
                return Ok(false);
            }
            // A team stays until it is seen to have no member, so that its end is logged.
            teams.retain(|old| {
                current.now.iter().all(|new| {
                    (&new.lead, &new.name, new.generation) != (&old.lead, &old.name, old.generation)
                })
            });
            teams.iter_mut().for_each(|ended| ended.members.clear());
            teams.extend(current.now.iter().cloned());
            log_changes(&current.changes);
            let lost = current
                .changes
                .iter()
                .filter(|change| matches!(change.event, "member.retired" | "member.released"));
            spend_claims(&current.spawns, &lost.map(|change| &change.member.pane).collect::<Vec<_>>())
                .map(|()| true)
        })?;
    for key in current.finished.iter().filter(|_| is_stored) {
        log::failure("state.failed", SPAWNS.at(key).remove());
    }
    Ok(is_stored)
}

pub fn log_changes(changes: &[MemberChange]) {
    let index = std::cell::LazyCell::new(|| Index::load().unwrap_or_default());
    for MemberChange { event, team, member, why, .. } in changes {
        let Member { name, pane, .. } = member;
        log!(
            INFO,
            event,
            team = team,
            name = name,
            pane = pane.id,
            socket = pane.socket.display(),
            reason = why,
            id = identity::of_member(member, &index)
        );
    }
}

/// Changes a lead's record under the record's own lock, so parallel spawns never overwrite each other.
/// `new` is what the record begins as.
pub fn update_spawns(new: Spawns, mut change: impl FnMut(&mut Spawns)) -> Result<Spawns> {
    SPAWNS.at(&new.key).update(|old| {
        let mut spawns = old.unwrap_or_else(|| new.clone());
        change(&mut spawns);
        spawns
    })
}

pub fn change_spawns(spawns: &Spawns, change: impl FnMut(&mut Spawns)) -> Result<()> {
    SPAWNS.at(&spawns.key).change(change)
}

/// Drops the members in these panes, which a stop has dealt with.
pub fn forget(panes: &[&PaneRef]) -> Result<()> {
    update(|teams| {
        teams.iter_mut().for_each(|team| team.members.retain(|member| !panes.contains(&&member.pane)));
        spend_claims(&SPAWNS.all(), panes)
    })
}

fn spend_claims(all: &[Spawns], panes: &[&PaneRef]) -> Result<()> {
    let is_for = |claim: &SpawnClaim| panes.iter().any(|pane| names(claim, pane));
    for spawns in all.iter().filter(|spawns| spawns.claims.iter().any(is_for)) {
        change_spawns(spawns, |spawns| {
            spawns.claims.iter_mut().for_each(|claim| claim.spent |= is_for(claim))
        })?;
    }
    Ok(())
}
