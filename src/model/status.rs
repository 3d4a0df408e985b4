//! The agents, as every face shows them. An `Entry` is a form in JSON: scripts depend on each of its fields.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::choice::AskedQuestion;
use super::counts::{Counts, Waiter};
use super::health::Concern;
use super::host::HostEntry;
use super::id::AgentId;
use super::message::MessageEntry;
use super::proposal::ProposalEntry;
use super::recovery::{EndedEntry, resume_command};
use super::request::Part;
use super::state::State;
use super::usage::{Quota, Used};
use crate::sys::text;
use crate::sys::tmux::PaneId;

#[derive(Serialize, Deserialize)]
pub struct Overview {
    /// Grouped by team; among teams and within each, whoever most needs a person comes first.
    pub agents: Vec<AgentView>,
    /// The latest first.
    pub lost: Vec<EndedEntry>,
    /// The other machines whose agents are among these.
    pub hosts: Vec<HostEntry>,
    pub queue_depth: usize,
    /// The undelivered messages, if they were asked for.
    pub messages: Option<Vec<MessageEntry>>,
    /// Those that wait for a person, oldest first.
    pub proposals: Vec<ProposalEntry>,
    pub notices: Vec<Notice>,
    pub problems: Vec<String>,
    pub quotas: Vec<Quota>,
    /// No agent has been heard from, and our hooks are not installed.
    pub lacks_hooks: bool,
    /// About the configuration.
    pub warnings: Vec<String>,
    /// The teams could not be read or kept current.
    pub has_fault: bool,
    /// One of the problems keeps things from happening automatically.
    pub is_halted: bool,
    pub approvals_enabled: bool,
}

impl Overview {
    /// The agents that count as being in `state`. One dialog counts once, though a lead shows its teammate's.
    pub fn in_state(&self, state: State) -> impl Iterator<Item = &AgentView> {
        let is_in_it =
            move |entry: &AgentEntry| [entry.state, entry.state.counted(entry.unread)].contains(&state);
        self.agents.iter().filter(move |agent| is_in_it(&agent.entry) && !agent.entry.only_relays)
    }

    pub fn counts(&self) -> Counts {
        let mut counts = Counts { lost: self.lost.len(), is_halted: self.is_halted, ..Counts::default() };
        for AgentView { entry, full_name, place_to_visit, .. } in &self.agents {
            counts.add(
                Some(entry.state.counted(entry.unread)).filter(|_| !entry.only_relays),
                &entry.concerns,
                || Waiter { since: entry.since, name: full_name.clone(), place: place_to_visit.clone() },
            );
        }
        counts
    }

    /// The lines below the list: who is lost, and which quota is nearly used up.
    pub fn footnotes(&self) -> impl Iterator<Item = String> {
        self.lost_line()
            .into_iter()
            .chain(self.quotas.iter().filter(|quota| quota.is_nearly_used()).map(Quota::describe))
    }

    /// One line on the agents that are lost, if any is.
    pub fn lost_line(&self) -> Option<String> {
        const MOST_NAMED: usize = 6;
        let name = |lost: &EndedEntry| text::line(&lost.full_name, 32);
        match &self.lost[..] {
            [] => None,
            [one @ EndedEntry { obstacle: Some(why), .. }] => Some(format!(
                "lost: {} {}, and cannot be resumed as it was: {why}",
                name(one),
                one.end.describe_loss()
            )),
            [one] => Some(format!(
                "lost: {} {}; `{}` brings it back",
                name(one),
                one.end.describe_loss(),
                resume_command(&one.id)
            )),
            all => {
                let mut names: Vec<String> = all.iter().take(MOST_NAMED).map(name).collect();
                names
                    .extend((all.len() > MOST_NAMED).then(|| format!("and {} more", all.len() - MOST_NAMED)));
                let far =
                    all.iter().any(|lost| lost.host.is_some()).then_some(", with --host for another host's");
                let remedy = match all.iter().filter(|lost| lost.obstacle.is_some()).count() {
                    0 => "`supervise resume --all` brings them back".into(),
                    stuck => format!(
                        "{stuck} cannot be resumed as they were, and `supervise resume --all --dry-run` says why"
                    ),
                };
                Some(format!("{} lost: {}; {remedy}{}", all.len(), names.join(", "), far.unwrap_or_default()))
            }
        }
    }

    /// What `status --json` prints.
    pub fn entry(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct StatusEntry<'a> {
            agents: Vec<&'a AgentEntry>,
            quotas: &'a [Quota],
            lost: &'a [EndedEntry],
            hosts: &'a [HostEntry],
            queue_depth: usize,
            proposals: &'a [ProposalEntry],
            problems: &'a [String],
            notices: &'a [Notice],
        }
        StatusEntry {
            agents: self.agents.iter().map(|agent| &agent.entry).collect(),
            quotas: &self.quotas,
            lost: &self.lost,
            hosts: &self.hosts,
            queue_depth: self.queue_depth,
            proposals: &self.proposals,
            problems: &self.problems,
            notices: &self.notices,
        }
    }
}

/// Something that the watcher did or found.
#[derive(Clone, Serialize, Deserialize)]
pub struct Notice {
    pub at: Timestamp,
    pub text: String,
    /// It is shown only while this lasts. One that tells of something done has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<NoticeCause>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoticeCause {
    /// The message with this id has not arrived.
    Undelivered(String),
    LockedOut,
    NoWatcher,
    PushesFail,
}

impl Notice {
    pub fn new(text: &str, cause: Option<NoticeCause>) -> Self {
        Self { at: crate::sys::clock::now(), text: text::line(text, 1000), cause }
    }
}

const LONGEST_HEADLINE: usize = 240;

/// `:3001 :5173`.
pub fn ports(ports: &BTreeSet<u16>) -> String {
    const MOST_NAMED: usize = 3;
    let named = ports.iter().take(MOST_NAMED).map(|port| format!(":{port}"));
    named
        .chain((ports.len() > MOST_NAMED).then(|| format!("+{}", ports.len() - MOST_NAMED)))
        .collect::<Vec<_>>()
        .join(" ")
}

/// An agent's entry, and what else it takes to show it to a person.
#[derive(Serialize, Deserialize)]
pub struct AgentView {
    pub entry: AgentEntry,
    /// `alpha@api` for a teammate of `api`, and any other agent's name.
    pub full_name: String,
    /// `@api`.
    pub team_label: Option<String>,
    /// What matters now: what it asks, what is wrong, what it does, or the end of its last reply.
    pub headline: String,
    /// That is a reply, of which a narrow row keeps the end.
    pub is_reply: bool,
    /// What it has changed, how much memory it holds if that is much, and its ports.
    pub holds: String,
    /// `2 of 5 tasks done`, if its team keeps a list.
    pub team_tasks: Option<String>,
    /// `%3 work:1.2`.
    pub whereabouts: String,
    /// `work:1.2`, of the pane in which a person deals with it.
    pub place_to_visit: Option<String>,
    /// It tells two teams of one name apart.
    pub lead_pid: Option<u32>,
    pub width: Option<u16>,
    /// Stands for its process in its pane, so that keys which are meant for this run reach no later one.
    pub run: Option<String>,
    /// What is worth knowing besides its state.
    pub marks: Vec<String>,
    /// The same in a word each, for a narrow row.
    #[serde(default)]
    pub short_marks: Vec<String>,
    /// A clean-up would close it.
    pub is_closable_orphan: bool,
    /// It is in a turn, and its client may take a message in the middle of one.
    pub takes_message_now: bool,
    pub request: Option<RequestView>,
    /// With its colours, if it was asked for and is the agent's own.
    pub screen: Option<String>,
}

impl AgentView {
    /// `team @api: 2 of 5 tasks done`, if it is in a team.
    pub fn team_heading(&self) -> Option<String> {
        let tasks = self.team_tasks.as_ref().map_or(String::new(), |tasks| format!(": {tasks}"));
        Some(format!("team {}{tasks}", text::line(self.team_label.as_ref()?, 70)))
    }

    /// Equal for the agents of one team, and `None` for those that have none.
    pub fn group(&self) -> Option<(Option<&str>, &str, Option<u32>)> {
        Some((self.entry.host.as_deref(), self.entry.team.as_deref()?, self.lead_pid))
    }

    /// The word for its state. A dialog counts once, so a lead that shows a teammate's is not called waiting.
    pub fn state_word(&self) -> &'static str {
        match self.shown_concern() {
            _ if self.entry.only_relays => "relaying",
            Some(concern) => concern.kind.name(),
            None => self.entry.state.name(),
        }
    }

    /// The concern that says more than its state does.
    pub fn shown_concern(&self) -> Option<&Concern> {
        self.entry.concerns.first().filter(|_| self.entry.state > State::Done)
    }

    /// The state whose colour it has.
    pub fn tone(&self) -> State {
        if self.shown_concern().is_some() { State::Error } else { self.entry.state }
    }

    /// Its headline and what it holds, cut to fit.
    pub fn headline_within(&self, columns: usize) -> String {
        self.headline_before(&self.holds, columns)
    }

    pub fn headline_before(&self, holds: &str, columns: usize) -> String {
        let holds = if holds.is_empty() { String::new() } else { format!("  {holds}") };
        let room = columns.saturating_sub(holds.chars().count());
        let headline = match self.is_reply {
            true => text::ending(&self.headline, room.min(LONGEST_HEADLINE)),
            false => text::fit(&text::line(&self.headline, LONGEST_HEADLINE), room.min(2 * LONGEST_HEADLINE)),
        };
        (headline.trim_end().to_owned() + &holds).trim_start().into()
    }

    /// `alpha@api (%3 work:1.2)`.
    pub fn label(&self) -> String {
        format!("{} ({})", self.full_name, self.whereabouts)
    }
}

/// The request that an agent waits on.
#[derive(Clone, Serialize, Deserialize)]
pub struct RequestView {
    pub id: String,
    /// The label of the agent that asks.
    pub asker: String,
    pub questions: Vec<AskedQuestion>,
    /// What "do not ask again" would allow, if that can be given.
    pub always: Option<String>,
    pub is_plan: bool,
    /// It is too long to be shown whole, and so takes only a no.
    #[serde(default)]
    pub is_cut: bool,
    /// All of it, if it can be answered from here.
    pub text: Option<String>,
    /// The same, for a face that can show each kind in its own way. It may be empty.
    pub parts: Vec<Part>,
    /// The labels of the dialog's own options, if it is answered by keys.
    pub options: Vec<String>,
    /// It takes an answer, for which a yes will not do.
    pub is_question: bool,
    /// It has no `text` until a person opens it, since its client tells only a subscriber.
    #[serde(default)]
    pub is_unopened: bool,
    /// Where else a person can answer it, after why they cannot from here, if so.
    pub hint: String,
    /// The command that goes there.
    #[serde(default)]
    pub command: Option<String>,
}

impl RequestView {
    pub fn hint_with_command(&self) -> String {
        self.command.as_ref().map_or(self.hint.clone(), |command| format!("{}: {command}", self.hint))
    }
}

#[derive(Serialize, Deserialize)]
pub struct AgentEntry {
    pub id: AgentId,
    pub pane: Option<PaneId>,
    pub socket: Option<String>,
    pub client: String,
    pub name: String,
    pub team: Option<String>,
    pub role: RoleName,
    pub state: State,
    pub reason: String,
    pub since: Timestamp,
    /// When the usage limit that has stopped it is reset.
    pub resets_at: Option<Timestamp>,
    pub orphan: bool,
    pub pid: Option<u32>,
    pub place: Option<String>,
    pub cwd: String,
    pub memory_bytes: Option<u64>,
    pub kept: bool,
    /// Nobody has looked at its last reply, though it may sleep by now.
    #[serde(default)]
    pub unread: bool,
    pub secretary: bool,
    pub shares_tree_with: Vec<AgentId>,
    pub request: Option<RequestEntry>,
    pub answer_in: Option<PaneEntry>,
    /// It waits only because a teammate's dialog is shown in its pane.
    pub only_relays: bool,
    pub session: Option<String>,
    /// The beginnings of its last prompt and of its last reply.
    pub last_prompt: Option<String>,
    pub last_reply: Option<String>,
    pub branch: Option<String>,
    pub context_tokens: Option<u64>,
    /// The tool that it is using, and for how long.
    pub activity: Option<String>,
    /// A teammate's task on its team's list, or else what its lead last asked of it.
    pub task: Option<String>,
    pub concerns: Vec<Concern>,
    pub ports: BTreeSet<u16>,
    pub usage: Option<Used>,
    pub changes: Option<super::worktree::Changes>,
    /// `None` on this machine.
    pub host: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RoleName {
    Solo,
    Lead,
    Teammate,
}

#[derive(Serialize, Deserialize)]
pub struct RequestEntry {
    pub id: String,
    pub tool: Option<String>,
    pub file: Option<String>,
    /// Only `status` says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answerable: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub struct PaneEntry {
    pub pane: PaneId,
    pub socket: String,
}
