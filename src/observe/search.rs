//! Searching panes and agents. A search only reads, so its matches may be looser than a target's.

use std::path::PathBuf;

use clap::ValueEnum;

use super::agent::Agent;
use super::snapshot::Snapshot;
use crate::clients;
use crate::model::state::State;
use crate::sys::tmux::{self, Capture, Pane, ansi};
use crate::sys::{paths, process};

const KINDS: &str = "name, team, state, client, title, cwd and text";
const DEFAULT_LIMIT: usize = 25;
const MAX_LIMIT: usize = 200;

#[derive(Clone, Debug, PartialEq)]
enum Term {
    Name(String),
    Team(String),
    State(State),
    Client(&'static str),
    Title(String),
    Cwd(String),
    Text(String),
}

#[derive(Clone, Debug)]
pub struct Selector {
    terms: Vec<Term>,
    limit: usize,
}

impl std::str::FromStr for Selector {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let wrong = |why: String| {
            format!(
                "{why}; a selector is KIND:VALUE terms joined by ';', with the kinds {KINDS}, and max_results=N"
            )
        };
        let mut selector = Self { terms: Vec::new(), limit: DEFAULT_LIMIT };
        let parts = written.replace("\\;", "\0");
        let parts: Vec<String> = parts
            .split(';')
            .map(|part| part.trim().replace('\0', ";"))
            .filter(|part| !part.is_empty())
            .collect();
        for part in &parts {
            match part.strip_prefix("max_results=").map(|number| number.trim().parse::<usize>()) {
                Some(Ok(limit @ 1..)) => selector.limit = limit.min(MAX_LIMIT),
                Some(_) => return Err(wrong(format!("{part:?} needs a number from 1 to {MAX_LIMIT}"))),
                None => selector.terms.push(Term::parse(part).map_err(wrong)?),
            }
        }
        if parts.is_empty() { Err(wrong("the selector is empty".into())) } else { Ok(selector) }
    }
}

impl Term {
    fn parse(part: &str) -> Result<Self, String> {
        let pair = part.split_once(':').map(|(kind, value)| (kind.trim(), value.trim()));
        let (kind, value) =
            pair.filter(|(_, value)| !value.is_empty()).ok_or(format!("{part:?} is not KIND:VALUE"))?;
        let unknown =
            |valid: Vec<&str>| format!("{value:?} is no {kind}, which is one of {}", valid.join(", "));
        Ok(match kind {
            "name" => Self::Name(value.into()),
            "team" => Self::Team(value.into()),
            "title" => Self::Title(value.to_lowercase()),
            "text" => Self::Text(value.to_lowercase()),
            "cwd" => Self::Cwd(paths::expand_home(value).to_string_lossy().trim_end_matches('/').into()),
            "state" => {
                Self::State(State::from_str(value, true).map_err(|_| {
                    unknown(State::value_variants().iter().map(|state| state.name()).collect())
                })?)
            }
            "client" => {
                Self::Client(clients::named(value).ok_or_else(|| unknown(clients::names().collect()))?.name())
            }
            _ => return Err(format!("{kind:?} is no kind")),
        })
    }

    /// A `text` term only needs a pane here. Its words are looked for later, since that costs a capture.
    fn matches(&self, hit: &SearchHit) -> bool {
        let is_like = |pattern: &str, name: &str| match pattern.split_once('*') {
            Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
            None => pattern == name,
        };
        match (self, hit.agent) {
            (Self::Title(part), _) => hit.pane.is_some_and(|pane| pane.title.to_lowercase().contains(part)),
            (Self::Cwd(part), _) => hit.cwd().to_string_lossy().contains(part),
            (Self::Text(_), _) => hit.pane.is_some(),
            (_, None) => false,
            (Self::Name(name), Some(agent)) => {
                let in_team = agent.team_name().map(|team| format!("{}@{team}", agent.profile.name));
                let words = [agent.profile.name.clone(), agent.full_name()].into_iter().chain(in_team);
                words.chain(agent.name_in_team().map(String::from)).any(|word| is_like(name, &word))
            }
            (Self::Team(team), Some(agent)) => {
                let label = agent.team_label();
                let names =
                    label.iter().flat_map(|label| [label.as_str(), &label[1..]]).chain(agent.team_name());
                names.into_iter().any(|name| is_like(team, name))
            }
            (Self::State(state), Some(agent)) => agent.state == *state,
            (Self::Client(client), Some(agent)) => agent.client.name() == *client,
        }
    }
}

/// An agent, a pane, or an agent in its pane.
pub struct SearchHit<'a> {
    pub agent: Option<&'a Agent>,
    pub pane: Option<&'a Pane>,
}

impl SearchHit<'_> {
    pub fn cwd(&self) -> PathBuf {
        let of_pane = || {
            let first = self.pane?.process.as_ref()?;
            first.foreground.and_then(process::cwd).or_else(|| process::cwd(first.pid))
        };
        self.agent.map(|agent| agent.workplace().to_owned()).or_else(of_pane).unwrap_or_default()
    }
}

pub struct SearchResult<'a> {
    pub hits: Vec<SearchHit<'a>>,
    /// How many there were before the limit.
    pub count: usize,
}

/// Whose screens a `text` term may read.
#[derive(PartialEq)]
pub enum SearchedScreens {
    All,
    AgentsOnly,
}

impl Selector {
    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn search<'a>(&self, snapshot: &'a Snapshot, screens: SearchedScreens) -> SearchResult<'a> {
        let agents =
            snapshot.agents.iter().map(|agent| SearchHit { agent: Some(agent), pane: agent.pane.as_ref() });
        let is_bare = |pane: &&Pane| {
            snapshot.agents.iter().all(|agent| agent.pane.as_ref().is_none_or(|own| own.at != pane.at))
        };
        let panes =
            snapshot.servers.panes().filter(is_bare).map(|pane| SearchHit { agent: None, pane: Some(pane) });
        let mut hits: Vec<SearchHit> =
            agents.chain(panes).filter(|hit| self.terms.iter().all(|term| term.matches(hit))).collect();
        let wanted: Vec<&String> = self
            .terms
            .iter()
            .filter_map(|term| if let Term::Text(text) = term { Some(text) } else { None })
            .collect();
        if !wanted.is_empty() {
            hits.retain(|hit| {
                screens == SearchedScreens::All || hit.agent.is_some_and(|agent| agent.is_in_front())
            });
            let mut captures =
                tmux::capture(&hits.iter().filter_map(|hit| hit.pane).collect::<Vec<_>>(), Capture::Lines)
                    .into_iter();
            hits.retain(|_| {
                let rows = ansi::parse(&captures.next().flatten().unwrap_or_default());
                let screen = rows.iter().map(ansi::Row::text).collect::<Vec<_>>().join("\n").to_lowercase();
                // The pane in which this search was typed shows its words too.
                wanted.iter().all(|text| screen.replace(&format!("text:{text}"), "").contains(*text))
            });
        }
        let count = hits.len();
        hits.truncate(self.limit);
        SearchResult { hits, count }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_value_comes_back_whole_and_an_error_lists_the_kinds(value in "[a-z;:=秘]{1,9}", limit in 1..999usize, junk in "[a-z;:=]{0,9}") {
            let selector: Selector = format!("name:{} ; max_results={limit}", value.replace(';', "\\;")).parse().unwrap();
            assert_eq!((selector.terms, selector.limit), (vec![Term::Name(value)], limit.min(200)));
            assert!(format!("x{junk}").parse::<Selector>().unwrap_err().contains(KINDS));
        }
    }
}
