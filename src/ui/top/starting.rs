//! The questions that `n` asks before it starts an agent.

use super::mode::{Field, NewStep, TopMode};
use super::requests::given;
use super::state::Top;
use crate::api;
use crate::model::action::{Launch, NewWorktree};
use crate::model::question::LaunchDefaults;

impl Top {
    /// The selected agent's folder and client are offered.
    pub(super) fn begin_new(&mut self) {
        let selected = self.agent().map(|agent| &agent.entry).filter(|entry| entry.host.is_none());
        let own = || Some(self.host.request(LaunchDefaults).ok()?.folder.short);
        let folder = selected.map(|entry| entry.cwd.clone()).or_else(own).unwrap_or_default();
        let client = selected.map_or(api::default_client(), |entry| &entry.client).into();
        let launch = Launch {
            client,
            folder: Default::default(),
            name: None,
            worktree: None,
            prompt: None,
            raw: false,
            flags: Vec::new(),
        };
        self.mode =
            TopMode::Typing { field: Field::New(NewStep::Folder, launch.into()), text: folder.into() };
    }

    pub(super) fn go_on_with_new(&mut self, step: NewStep, mut launch: Box<Launch>, text: String) {
        let word = text.trim().to_lowercase();
        let (next, offered) = match step {
            NewStep::Folder => {
                launch.folder = text.into();
                (NewStep::Name, String::new())
            }
            NewStep::Name => {
                launch.name = given(text);
                let installed =
                    self.host.request(LaunchDefaults).map(|form| form.clients).unwrap_or_default();
                match &installed[..] {
                    [_, _, ..] => (NewStep::Client(installed), launch.client.clone()),
                    only => {
                        launch.client = only.first().unwrap_or(&launch.client).clone();
                        (NewStep::Worktree, String::new())
                    }
                }
            }
            NewStep::Client(all) if !all.contains(&word) => (NewStep::Client(all), text),
            NewStep::Client(_) => {
                launch.client = word;
                (NewStep::Worktree, String::new())
            }
            NewStep::Worktree if !["", "n", "no", "y", "yes"].contains(&word.as_str()) => {
                (NewStep::Worktree, text)
            }
            NewStep::Worktree => {
                launch.worktree = word.starts_with('y').then(NewWorktree::default);
                (NewStep::Prompt, String::new())
            }
            NewStep::Prompt => {
                launch.prompt = given(text);
                return self
                    .in_background("starting…".into(), move |host| Ok(host.request(*launch)?.headline));
            }
        };
        self.mode = TopMode::Typing { field: Field::New(next, launch), text: offered.into() };
    }
}
