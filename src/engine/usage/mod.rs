//! What the agents have spent, those that have ended too.

pub mod account;

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;

use crate::clients;
use crate::model::record::AgentRecord;
use crate::model::usage::{UsageEntry, UsageReport, Used};
use crate::observe::agent::Agent;
use crate::observe::ended;
use crate::observe::snapshot::Snapshot;
use crate::sys::{clock, parallel};
use account::{Account, Charged, SPENDINGS, Spending};

/// It includes what no watcher has counted yet, and writes nothing.
pub fn report(snapshot: &Snapshot, from: Timestamp) -> UsageReport {
    let (mut records, mut charged) = (ended::all(snapshot), Charged::default());
    // What a fork has copied is its parent's.
    records.sort_by_key(|record| record.runs.first().map(|run| run.began));
    let mut report = UsageReport { agents: Vec::new(), quotas: snapshot.quotas.clone() };
    let stored = parallel::map(&records, |record| {
        // In this order, what the watcher saves in between is seen twice, which the keys tell, and is never missed.
        let (account, file) = (Account::load(&record.id), SPENDINGS.at(&record.id));
        (account, if file.written() >= Some(from) { account::spendings(&file.path) } else { Vec::new() })
    });
    let mut seen = HashSet::with_capacity(stored.iter().map(|(_, spendings)| spendings.len()).sum());
    for (record, (mut account, spendings)) in records.iter().zip(stored) {
        let running = snapshot.running(&record.id);
        read_rest(&mut account, record, from, &mut charged);
        let mut usage = Used::default();
        for Spending { key, at, used } in spendings.into_iter().chain(account.unsaved) {
            if at >= from && seen.insert(key) {
                usage += used;
            }
        }
        let profile = &record.profile;
        report.agents.extend((usage != Used::default()).then(|| UsageEntry {
            id: record.id.clone(),
            name: profile.name.clone(),
            full_name: record.full_name(),
            team: profile.team.clone(),
            team_label: profile.team.is_some().then(|| profile.team_label()),
            client: profile.client.clone(),
            host: None,
            state: running.map(|agent| agent.state),
            usage,
        }));
    }
    report.sort();
    report
}

fn read_rest(account: &mut Account, record: &AgentRecord, from: Timestamp, charged: &mut Charged) {
    let Some(client) = clients::stored(&record.profile.client).conversation() else { return };
    let home = &record.launch.config_folder;
    let main = record.profile.session.as_ref().and_then(|session| client.file(session, home));
    let subagents = main.iter().flat_map(|main| client.subagent_files(main, home)).collect::<Vec<_>>();
    for file in account.files().into_iter().chain(main).chain(subagents) {
        if file
            .metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|at| Timestamp::try_from(at).is_ok_and(|at| at >= from))
        {
            account.read_on(client, &file, charged, |_, _| ());
        }
    }
}

/// The watcher's figure for an agent, or a newer one just after a turn, when a script is likely to ask.
pub fn current(agent: &Agent) -> Option<Used> {
    const COUNTED_WITHIN: Duration = Duration::from_secs(3);
    let has_just_ended = agent.state.is_at_rest() && clock::since(agent.since) < COUNTED_WITHIN;
    let Some((client, file)) =
        has_just_ended.then(|| agent.transcript()).flatten().filter(|_| agent.has_been_prompted())
    else {
        return agent.health.usage;
    };
    let (mut account, mut charged) = (Account::load(&agent.id), Charged::default());
    for file in client.subagent_files(&file, &agent.home).iter().chain([&file]) {
        account.read_on(client, file, &mut charged, |_, _| ());
    }
    agent.by_mod.iter().for_each(|report| account.note_report(report, agent.since));
    Some(account.total).filter(|total| *total != Used::default())
}
