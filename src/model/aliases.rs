//! What a word means. Matches are exact: a near miss must never pick an agent.

use super::id::AgentId;
use super::profile::without_suffix;
use super::record::AgentRecord;
use super::recovery::EndedEntry;
use super::status::{AgentView, RoleName};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Standing {
    #[default]
    Running,
    Lost,
    Ended,
}

/// Every word that one agent answers to, on this machine or another.
#[derive(Clone, Debug, Default)]
pub struct Aliases {
    pub id: AgentId,
    pub standing: Standing,
    /// Its full name, its pane, and what its team calls it.
    pub names: Vec<String>,
    /// These count only if no agent or team has the word as a name.
    pub other_words: Vec<String>,
    /// For a teammate: `@lead`, and the client's name for its team.
    pub team_names: Vec<String>,
    /// It tells two teams of one name apart.
    pub lead_pid: Option<u32>,
}

#[derive(Debug, PartialEq)]
pub enum Meaning {
    Nothing,
    Agent(AgentId),
    /// A team's teammates, without their lead.
    Team(Vec<AgentId>),
    Ambiguous(Vec<AgentId>),
}

impl Aliases {
    /// `lead` and `team` are the names of its lead and its team, if it is a teammate.
    pub fn new(id: &AgentId, standing: Standing, name: &str, lead: Option<&str>, team: Option<&str>) -> Self {
        let mut aliases = Self { id: id.clone(), standing, ..Self::default() };
        let Some(lead) = lead else {
            aliases.names.push(name.into());
            return aliases;
        };
        aliases.names.push(format!("{name}@{lead}"));
        aliases.other_words.push(name.into());
        aliases.other_words.extend(team.map(|team| format!("{name}@{team}")));
        aliases.team_names.push(format!("@{lead}"));
        aliases.team_names.extend(team.map(String::from));
        aliases
    }

    pub fn of_record(record: &AgentRecord, standing: Standing) -> Self {
        let profile = &record.profile;
        let mut aliases = Self::new(
            &record.id,
            standing,
            &profile.name,
            profile.lead_name.as_deref(),
            profile.team.as_deref(),
        );
        aliases.other_words.push(without_suffix(&profile.name, &record.id).into());
        Self { lead_pid: profile.lead.as_ref().map(|lead| lead.pid), ..aliases }
    }

    pub fn of_ended(entry: &EndedEntry, standing: Standing) -> Self {
        let (names, other_words) = (vec![entry.full_name.clone()], vec![entry.name.clone()]);
        Self { id: entry.id.clone(), standing, names, other_words, ..Self::default() }
    }

    /// For an agent of another machine.
    pub fn of_view(view: &AgentView) -> Self {
        let entry = &view.entry;
        let label = view.team_label.as_deref().filter(|_| matches!(entry.role, RoleName::Teammate));
        let lead = label.map(|label| label.trim_start_matches('@'));
        Self::new(&entry.id, Standing::Running, &entry.name, lead, entry.team.as_deref())
    }

    /// Lets any other agent of its name come first.
    pub fn yield_name(&mut self) {
        let name = self.names.remove(0);
        self.other_words.push(name);
    }

    /// True if the word could mean this agent or its team.
    pub fn fits(&self, word: &str) -> bool {
        has(&self.names, word) || has(&self.team_names, word) || self.has_other_word(word)
    }

    fn is_in_team_of(&self, other: &Self) -> bool {
        let has_same_lead = self.lead_pid.is_some() || self.team_names == other.team_names;
        has_same_lead && (self.lead_pid, self.team_names.last()) == (other.lead_pid, other.team_names.last())
    }

    fn has_other_word(&self, word: &str) -> bool {
        has(&self.other_words, word) || self.id.begins_with(word)
    }
}

fn has(words: &[String], word: &str) -> bool {
    words.iter().any(|known| known == word)
}

/// Of several agents that a word means equally, it means the one whose standing is `preferred`.
pub fn resolve(word: &str, all: &[Aliases], preferred: Option<Standing>) -> Meaning {
    let those =
        |test: &dyn Fn(&Aliases) -> bool| -> Vec<&Aliases> { all.iter().filter(|each| test(each)).collect() };
    let ids = |found: &[&Aliases]| found.iter().map(|each| each.id.clone()).collect();
    if let Some(agent) = all.iter().find(|each| each.id.as_str() == word) {
        return Meaning::Agent(agent.id.clone());
    }
    let teammates = those(&|each| has(&each.team_names, word));
    let mut agents = those(&|each| has(&each.names, word));
    if agents.is_empty() && teammates.is_empty() {
        agents = those(&|each| each.has_other_word(word));
    }
    if agents.iter().any(|each| Some(each.standing) == preferred) {
        agents.retain(|each| Some(each.standing) == preferred);
    }
    match (&agents[..], &teammates[..]) {
        ([], []) => Meaning::Nothing,
        ([agent], []) => Meaning::Agent(agent.id.clone()),
        ([], [first, rest @ ..]) if rest.iter().all(|mate| mate.is_in_team_of(first)) => {
            Meaning::Team(ids(&teammates))
        }
        _ => Meaning::Ambiguous(ids(&[agents, teammates].concat())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(word: &str) -> AgentId {
        AgentId::new(word)
    }

    #[test]
    fn a_name_comes_before_another_word_and_a_doubt_is_never_settled_by_a_guess() {
        let solo = |own, standing, name| Aliases::new(&id(own), standing, name, None, None);
        let mate = |own, lead| Aliases::new(&id(own), Standing::Running, "alpha", Some(lead), Some("demo"));
        let all = [
            solo("aaaaaa01", Standing::Running, "api"),
            solo("aaaaaa02", Standing::Lost, "api"),
            solo("bbbbbb01", Standing::Running, "docs-bbbb"),
            solo("cccccc01", Standing::Running, "bbbbbb"),
            mate("dddddd01", "api"),
            mate("dddddd02", "web"),
        ];
        let means = |word| resolve(word, &all, None);
        assert_eq!(means("alpha@web"), Meaning::Agent(id("dddddd02")));
        assert_eq!(means("@api"), Meaning::Team(vec![id("dddddd01")]));
        assert_eq!(
            [means("bbbbbb"), means("bbbbbb0")],
            ["cccccc01", "bbbbbb01"].map(|own| Meaning::Agent(id(own)))
        );
        assert!(
            ["api", "aaaaaa", "alpha", "demo"]
                .iter()
                .all(|word| matches!(means(word), Meaning::Ambiguous(_)))
        );
        assert!(["docs", "ddddd", "Api"].iter().all(|word| means(word) == Meaning::Nothing));
        assert_eq!(resolve("api", &all, Some(Standing::Lost)), Meaning::Agent(id("aaaaaa02")));
    }

    #[test]
    fn teammates_are_one_team_if_they_have_one_lead_whatever_it_is_called() {
        let mate = |own, lead, lead_pid| Aliases {
            lead_pid,
            ..Aliases::new(&id(own), Standing::Running, own, Some(lead), Some("demo"))
        };
        let is_team =
            |all: [Aliases; 2]| resolve("demo", &all, None) == Meaning::Team(vec![id("a"), id("b")]);
        assert!(is_team([mate("a", "api", None), mate("b", "api", None)]));
        assert!(is_team([mate("a", "api", Some(7)), mate("b", "renamed", Some(7))]));
        assert!(!is_team([mate("a", "api", Some(7)), mate("b", "api", Some(8))]));
    }

    #[test]
    fn a_record_answers_to_its_names_and_yields_them_to_a_running_agent() {
        let mut record = AgentRecord { id: id("aaaaaa01"), ..AgentRecord::default() };
        record.profile.name = "api-aaaa".into();
        let mut ended = Aliases::of_record(&record, Standing::Ended);
        assert!(["api-aaaa", "api", "aaaaaa"].iter().all(|word| ended.fits(word)) && !ended.fits("ap"));
        ended.yield_name();
        let all = [ended, Aliases::new(&id("bbbbbb01"), Standing::Running, "api-aaaa", None, None)];
        assert_eq!(resolve("api-aaaa", &all, None), Meaning::Agent(id("bbbbbb01")));
        assert_eq!(resolve("api-aaaa", &all[..1], None), Meaning::Agent(id("aaaaaa01")));

        record.profile.lead_name = Some("web".into());
        record.profile.lead = Some(crate::sys::process::own_id().unwrap());
        let mate = Aliases::of_record(&record, Standing::Lost);
        assert!(mate.fits("@web") && mate.lead_pid == Some(std::process::id()));
    }

    #[test]
    fn a_lost_teammate_answers_to_its_id_and_both_its_names() {
        let entry = serde_json::json!({
            "id": "aaaaaa01", "name": "alpha", "full_name": "alpha@api", "client": "claude", "cwd": "/",
            "end": "crashed", "ended_at": "2027-01-01T00:00:00Z",
        });
        let lost = Aliases::of_ended(&serde_json::from_value(entry).unwrap(), Standing::Lost);
        assert!(["aaaaaa01", "alpha", "alpha@api"].iter().all(|word| lost.fits(word)));
        assert_eq!(lost.standing, Standing::Lost);
    }
}
