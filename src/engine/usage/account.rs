//! What one agent has spent, read from its transcripts from where the last reading ended.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::clients::transcript::{self, LineFact, Transcript};
use crate::model::id::AgentId;
use crate::model::mod_report::ModReport;
use crate::model::usage::Used;
use crate::sys::store::{self, Format, Lifetime, Place, Plain, Writing};
use crate::sys::{clock, text};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    pub total: Used,
    files: BTreeMap<PathBuf, Bookmark>,
    /// The last cost that was reported, by the mod that was loaded at `cost_since` or else by a transcript.
    reported_cost: f64,
    cost_since: Option<i64>,
    /// What has been read and not yet stored.
    #[serde(skip)]
    pub unsaved: Vec<Spending>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Bookmark {
    offset: u64,
    /// The last request, and what has been counted of it.
    request: String,
    counted: Used,
}

/// One line of an agent's spendings.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spending {
    /// The same in a copy of the line that it comes from.
    pub key: String,
    pub at: Timestamp,
    pub used: Used,
}

/// Only the watcher writes these two.
pub const ACCOUNTS: Format<Account, AgentId> =
    Format::json("account", Place::Shared("accounts/*.json"), Writing::Replaced).kept(Lifetime::WithAgent);
pub const SPENDINGS: Format<Plain, AgentId> =
    Format::plain("spendings", Place::Shared("spendings/*"), Writing::InPlace).kept(Lifetime::WithAgent);

pub fn spendings(file: &Path) -> Vec<Spending> {
    let mut all = Vec::new();
    transcript::read_on(file, &mut 0, |lines| {
        all.extend(lines.lines().filter_map(|line| serde_json::from_str(line).ok()))
    });
    all
}

/// The keys of all that any agent has been charged. They are read only once a line may be a copy.
#[derive(Default)]
pub struct Charged(Option<HashSet<String>>);

impl Charged {
    fn has(&mut self, key: &str) -> bool {
        let all = || SPENDINGS.layout.files().into_iter().flat_map(|(_, file)| spendings(&file));
        self.0.get_or_insert_with(|| all().map(|spending| spending.key).collect()).contains(key)
    }

    fn add(&mut self, key: &str) {
        self.0.iter_mut().for_each(|keys| _ = keys.insert(key.into()));
    }
}

impl Account {
    pub fn load(id: &AgentId) -> Self {
        ACCOUNTS.at(id).load().unwrap_or_default()
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.files.keys().cloned().collect()
    }

    /// Counts what `file` has gained, and passes its other facts on. False if it has gained nothing.
    pub fn read_on(
        &mut self,
        client: &dyn Transcript,
        file: &Path,
        charged: &mut Charged,
        mut other: impl FnMut(LineFact, Timestamp),
    ) -> bool {
        let Ok(metadata) = file.metadata() else { return false };
        if self.files.get(file).is_some_and(|mark| mark.offset == metadata.len()) {
            return false;
        }
        let mut mark = self.files.remove(file).unwrap_or_default();
        // A fork begins with copies of lines that are older than its file. A file that has shrunk was written anew.
        let born = metadata.created().ok().and_then(|born| Timestamp::try_from(born).ok());
        let copies_until = if mark.offset > metadata.len() { None } else { born };
        let start = if mark.offset > metadata.len() { 0 } else { mark.offset };
        let mut offset = start;
        transcript::read_on(file, &mut offset, |lines| {
            let has_sign = |line: &&str| client.signs_of_facts().iter().any(|sign| line.contains(sign));
            for line in
                lines.lines().filter(has_sign).filter_map(|line| serde_json::from_str::<Value>(line).ok())
            {
                let at = line["timestamp"].as_str().and_then(|at| at.parse().ok()).unwrap_or_else(clock::now);
                for fact in client.facts(&line) {
                    match fact {
                        LineFact::Spent { request, used } => {
                            let (key, used) =
                                (text::digest(format!("{request} {at}")), mark.count(request, used));
                            let may_be_copy = copies_until.map_or(start == 0, |born| at < born);
                            if used.tokens() > 0 && !(may_be_copy && charged.has(&key)) {
                                charged.add(&key);
                                self.add(Spending { key, at, used });
                            }
                        }
                        LineFact::Cost(cost) if self.cost_since.is_none() => self.note_cost(cost, at),
                        fact => other(fact, at),
                    }
                }
            }
        });
        self.files.insert(file.into(), Bookmark { offset, ..mark });
        offset != start
    }

    pub fn note_report(&mut self, report: &ModReport, at: Timestamp) {
        let Some(cost) = report.cost_usd else { return };
        if self.cost_since.replace(report.cost_since) != Some(report.cost_since) {
            self.reported_cost = 0.0;
        }
        self.note_cost(cost, at);
    }

    fn note_cost(&mut self, cost: f64, at: Timestamp) {
        let more = cost - self.reported_cost;
        self.reported_cost = self.reported_cost.max(cost);
        if more > 0.0 {
            self.add(Spending {
                key: text::random(5),
                at,
                used: Used { cost_usd: Some(more), ..Used::default() },
            });
        }
    }

    fn add(&mut self, spending: Spending) {
        self.total += spending.used;
        self.unsaved.push(spending);
    }

    /// A crash between the two writes repeats some lines, whose keys then tell that.
    pub fn save(&mut self, id: &AgentId) -> Result<()> {
        let line = |spending: &Spending| serde_json::to_string(spending).map(|line| line + "\n");
        if !self.unsaved.is_empty() {
            store::append_lines(
                &SPENDINGS.at(id).path,
                &self.unsaved.iter().map(line).collect::<Result<String, _>>()?,
            )?;
            self.unsaved.clear();
        }
        ACCOUNTS.at(id).save(self)
    }
}

impl Bookmark {
    /// What is new in these figures. Each block of a reply repeats them, and the last may have more.
    fn count(&mut self, request: String, used: Used) -> Used {
        if request != self.request {
            (self.request, self.counted) = (request, Used::default());
        }
        let new = used.beyond(&self.counted);
        self.counted += new;
        new
    }
}
