//! What a team's task list says of each member.

use std::collections::HashMap;

use crate::clients::teams::Task;
use crate::model::health::TaskFacts;
use crate::observe::agent::Agent;

/// Each team's list is read once for all its members.
#[derive(Default)]
pub struct TaskLists<'a>(HashMap<(&'a std::path::Path, &'a str), Vec<Task>>);

impl<'a> TaskLists<'a> {
    /// `None` unless its team keeps a list.
    pub fn facts(&mut self, agent: &'a Agent) -> Option<TaskFacts> {
        let (client, team) = agent.client.teams().zip(agent.team_name())?;
        let tasks = self.0.entry((&agent.home, team)).or_insert_with(|| client.tasks(&agent.home, team));
        (!tasks.is_empty()).then(|| facts(tasks, agent.name_in_team()))
    }
}

fn facts(tasks: &[Task], name: Option<&str>) -> TaskFacts {
    let open = || tasks.iter().filter(|task| !task.is_done);
    let blockers = |task: &Task| -> Vec<String> {
        let with_owner = |other: &Task| match &other.owner {
            Some(owner) => format!("{} ({owner})", other.subject),
            None => other.subject.clone(),
        };
        open().filter(|other| task.blocked_by.contains(&other.id)).take(3).map(with_owner).collect()
    };
    let its = open().filter(|task| name.is_some() && task.owner.as_deref() == name);
    let own = its.min_by_key(|task| (!task.is_begun, !blockers(task).is_empty()));
    let (done, all) = (tasks.len() - open().count(), crate::sys::text::count(tasks.len(), "task"));
    TaskFacts {
        count: format!("{done} of {all} done"),
        own: own.map(|task| task.subject.clone()),
        waits_for: own.map(|task| blockers(task).join(", ")).filter(|words| !words.is_empty()),
    }
}
