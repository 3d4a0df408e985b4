//! What agents cost. Each of these is a form in JSON, on which scripts depend.

use std::ops::AddAssign;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::id::AgentId;
use super::state::State;
use crate::sys::{clock, text};

/// No token is in two of the counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Used {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    /// Only if the client says.
    pub cost_usd: Option<f64>,
}

impl Used {
    pub fn counts(&self) -> [u64; 4] {
        [self.input_tokens, self.output_tokens, self.cache_read_tokens, self.cache_write_tokens]
    }

    pub fn of([input_tokens, output_tokens, cache_read_tokens, cache_write_tokens]: [u64; 4]) -> Self {
        Self { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd: None }
    }

    pub fn tokens(&self) -> u64 {
        self.counts().into_iter().fold(0, u64::saturating_add)
    }

    /// The tokens that it has more than `earlier`.
    pub fn beyond(&self, earlier: &Self) -> Self {
        Self::of(std::array::from_fn(|n| self.counts()[n].saturating_sub(earlier.counts()[n])))
    }

    pub fn cost(&self) -> String {
        self.cost_usd.map_or(String::new(), |cost| format!("${cost:.2}"))
    }

    /// `1.2M tokens $3.10`.
    pub fn summary(&self) -> String {
        format!("{} tokens {}", text::amount(self.tokens()), self.cost()).trim_end().into()
    }
}

impl AddAssign for Used {
    fn add_assign(&mut self, more: Self) {
        let cost_usd = self.cost_usd.into_iter().chain(more.cost_usd).reduce(|a, b| a + b);
        let counts = std::array::from_fn(|n| self.counts()[n].saturating_add(more.counts()[n]));
        *self = Self { cost_usd, ..Self::of(counts) };
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    pub client: String,
    /// `five_hour`, `seven_day`, or another name of the client's.
    pub window: String,
    pub used_percent: f64,
    pub resets_at: Option<Timestamp>,
    /// `None` on this machine.
    #[serde(default)]
    pub host: Option<String>,
}

impl Quota {
    /// A person is told from here on.
    const NEARLY_ALL: f64 = 90.0;

    pub fn is_nearly_used(&self) -> bool {
        self.used_percent >= Self::NEARLY_ALL
    }

    pub fn holds_at(&self, now: Timestamp) -> bool {
        self.resets_at.is_none_or(|at| at > now)
    }

    /// When its window opened, as far as its name tells.
    pub fn began(&self) -> Timestamp {
        let minutes = self.window.strip_suffix("_minute").and_then(|minutes| minutes.parse::<u32>().ok());
        let length = Duration::from_secs(60)
            * minutes.unwrap_or(60 * if self.window.starts_with("seven_day") { 7 * 24 } else { 5 });
        self.resets_at.and_then(|at| at.checked_sub(length).ok()).unwrap_or(clock::ago(length))
    }

    pub fn describe(&self) -> String {
        let host = self.host.as_ref().map_or(String::new(), |host| format!(" on {host}"));
        let reset = self.resets_at.map_or(String::new(), |at| format!(", until {}", clock::local(at)));
        let (client, window) = (&self.client, self.window.replace('_', "-"));
        text::line(
            &format!("{client}{host} has used {:.0}% of its {window} quota{reset}", self.used_percent),
            200,
        )
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct UsageReport {
    /// The one with the most tokens first.
    pub agents: Vec<UsageEntry>,
    pub quotas: Vec<Quota>,
}

#[derive(Serialize, Deserialize)]
pub struct UsageEntry {
    pub id: AgentId,
    pub name: String,
    pub full_name: String,
    pub team: Option<String>,
    /// `@api`.
    pub team_label: Option<String>,
    pub client: String,
    /// `None` on this machine.
    pub host: Option<String>,
    /// `None` once it has ended.
    pub state: Option<State>,
    pub usage: Used,
}

impl UsageReport {
    pub fn sort(&mut self) {
        self.agents.sort_by_key(|agent| std::cmp::Reverse(agent.usage.tokens()));
    }

    /// Each team's label, and the sum of its members.
    pub fn teams(&self) -> Vec<(&str, Used)> {
        let mut teams = std::collections::BTreeMap::<&str, Used>::new();
        for (label, agent) in self.agents.iter().filter_map(|agent| Some((agent.team_label.as_ref()?, agent)))
        {
            *teams.entry(label).or_default() += agent.usage;
        }
        teams.into_iter().collect()
    }

    pub fn total(&self) -> Used {
        let mut total = Used::default();
        self.agents.iter().for_each(|agent| total += agent.usage);
        total
    }

    /// What `usage --json` prints.
    pub fn entry(&self) -> serde_json::Value {
        let team = |(team, usage)| serde_json::json!({"team": team, "usage": usage});
        let teams: Vec<_> = self.teams().into_iter().map(team).collect();
        serde_json::json!({"agents": self.agents, "teams": teams, "total": self.total(), "quotas": self.quotas})
    }
}
