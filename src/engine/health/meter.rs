//! Follows one agent's transcripts, for what it spends and for what no hook tells.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use crate::clients::transcript::LineFact;
use crate::engine::usage::account::{Account, Charged};
use crate::engine::writes;
use crate::model::deed::Failures;
use crate::model::event::Excerpt;
use crate::model::health::Health;
use crate::model::id::AgentId;
use crate::model::state::State;
use crate::model::usage::{Quota, Used};
use crate::observe::agent::Agent;
use crate::sys::clock;
use crate::sys::store::log;

/// A rewind may move a conversation to another file, this soon after the next turn has begun.
const FILE_MOVES_WITHIN: Duration = Duration::from_secs(10);

pub struct Meter {
    account: Account,
    /// Its session's id and file. Finding that can take a walk through many folders.
    main: Option<(String, PathBuf)>,
    subagents: Vec<PathBuf>,
    /// When a hook had last fired, as its subagents were listed.
    listed_for: Option<Timestamp>,
    /// The prompt since which `failures` have been counted.
    asked: Option<Timestamp>,
    pub failures: Failures,
    /// How often its transcripts were found to have grown.
    pub gains: u64,
    has_failed: bool,
}

impl Meter {
    pub fn load(id: &AgentId) -> Self {
        let (main, subagents, listed_for, asked, failures) = Default::default();
        Self {
            account: Account::load(id),
            main,
            subagents,
            listed_for,
            asked,
            failures,
            gains: 0,
            has_failed: false,
        }
    }

    /// Returns the quotas that it has reported.
    pub fn read(&mut self, agent: &Agent, health: &mut Health, charged: &mut Charged) -> Vec<Quota> {
        let asked = agent.last_said(false).map(|prompt| prompt.at);
        if std::mem::replace(&mut self.asked, asked) != asked {
            self.failures = Failures::default();
        }
        let (mut quotas, facts) = (Vec::new(), self.read_transcripts(agent, charged));
        let has_gained = facts.is_some();
        let is_of_this_run = |at| agent.process.as_ref().is_some_and(|process| at >= process.start.wall());
        for (fact, at) in facts.into_iter().flatten() {
            match fact {
                LineFact::Quota(quota) => quotas.push(quota),
                LineFact::Did(deed)
                    if is_of_this_run(at)
                        && let Some(process) = &agent.process =>
                {
                    if Some(at) >= asked {
                        self.failures.note(&deed, None, None);
                    }
                    log::failure("state.failed", writes::note(process, &deed, at));
                }
                LineFact::Assigned(words) if agent.teammate().is_some() => {
                    health.assignment = Excerpt::new(at, false, &words).or(health.assignment.take());
                }
                _ => {}
            }
        }
        if let Some(report) = &agent.by_mod {
            self.account.note_report(report, clock::now());
            quotas.extend(report.quotas.iter().map(|quota| Quota {
                client: agent.client.name().into(),
                window: crate::sys::text::line(&quota.kind, 40),
                used_percent: quota.percent_used,
                resets_at: quota.resets_at,
                host: None,
            }));
        }
        if has_gained || !self.account.unsaved.is_empty() {
            let saved = self.account.save(&agent.id);
            log::first_failure("state.failed", &mut self.has_failed, saved);
        }
        self.gains += u64::from(has_gained);
        health.usage = Some(self.account.total).filter(|total| *total != Used::default());
        quotas
    }

    /// `None` if they have gained nothing.
    fn read_transcripts(
        &mut self,
        agent: &Agent,
        charged: &mut Charged,
    ) -> Option<Vec<(LineFact, Timestamp)>> {
        let (client, session) = (agent.client.conversation()?, agent.session_id()?);
        let mut files = Vec::new();

        let is_young = agent.state == State::Working && clock::since(agent.since) < FILE_MOVES_WITHIN;
        if is_young || self.main.as_ref().is_none_or(|(known, _)| known != session) {
            let found = agent.transcript().map(|(_, file)| (session.to_owned(), file));
            files.extend(std::mem::replace(&mut self.main, found).map(|(_, former)| former));
        }
        files.extend(self.main.iter().map(|(_, file)| file.clone()));
        let mut facts = Vec::new();
        let mut read = |files: &[PathBuf]| {
            let gains = |file: &&PathBuf| {
                self.account.read_on(client, file, charged, |fact, at| facts.push((fact, at)))
            };
            files.iter().filter(gains).count() > 0
        };
        let mut has_gained = read(&files);
        let heard = agent.record.as_ref().map(|record| record.heard);
        let has_news = has_gained || std::mem::replace(&mut self.listed_for, heard) != heard;
        if let Some((_, main)) = self.main.as_ref().filter(|_| has_news) {
            self.subagents = client.subagent_files(main, &agent.home);
        }
        if has_news || agent.state.is_busy() {
            has_gained |= read(&self.subagents);
        }
        has_gained.then_some(facts)
    }
}
