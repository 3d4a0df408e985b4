//! A description as a client.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::description::Description;
use super::hooks::HookRules;
use super::screen;
use crate::clients::client::{Client, Resumes};
use crate::clients::event::Hook;
use crate::clients::instance::{ClientReport, Instance};
use crate::clients::resume::{self, ResumeCommand, ResumeRequest};
use crate::clients::screen::lines;
use crate::clients::wiring::Wiring;
use crate::model::activity::Activity;
use crate::model::profile::Session;
use crate::model::screen::Screen;
use crate::sys::process::Env;
use crate::sys::tmux::ansi::Row;
use crate::sys::{paths, text};

impl Client for Description {
    fn name(&self) -> &str {
        &self.name
    }

    fn program(&self) -> &str {
        self.program.get_ref()
    }

    fn runs_as(&self, argv: &[String]) -> bool {
        self.is_run_by(argv)
    }

    fn home(&self, env: &Env) -> PathBuf {
        self.home_in(env)
    }

    fn is_users(&self) -> bool {
        self.path.is_some()
    }

    fn takes_messages(&self) -> bool {
        self.input.is_some()
    }

    fn summary(&self) -> Option<String> {
        let file = self.path.as_deref().map_or("our file".into(), paths::shown);
        let mut gives = vec![format!("states by {}", self.sources().join(", "))];
        gives.push(if self.input.is_some() { "messages by keys" } else { "no messages" }.into());
        gives.push(if self.resume.is_some() { "resume" } else { "no resume" }.into());
        Some(format!("{file} gives {}", gives.join("; ")))
    }

    fn matches(&self, title: &str, rows: &[Row]) -> Vec<String> {
        let tail = screen::tail(&lines(rows));
        let used = [("title", &self.title, title), ("screen", &self.screen, &tail)].into_iter();
        used.filter(|(_, rules, _)| rules.patterns().next().is_some())
            .map(|(source, rules, text)| match rules.matching(text) {
                Some((key, pattern)) => {
                    let written = text::line(pattern.text.get_ref(), 100);
                    format!("Its {source} matches `{key} = '{written}'` ({}).", self.place_of(pattern))
                }
                None => format!("Its {source} matches no pattern of {}.toml.", self.name),
            })
            .collect()
    }

    fn variables(&self) -> Vec<(String, String)> {
        self.variables.iter().map(|(name, value)| (name.get_ref().clone(), value.clone())).collect()
    }

    fn wiring(&self, home: &Path, binary: &Path) -> Option<Wiring> {
        Some(self.hooks.as_ref()?.wiring(&self.name, home, binary))
    }

    fn hook_files(&self, home: &Path, project: &Path) -> Vec<PathBuf> {
        let own = self
            .settings
            .iter()
            .map(|file| home.join(file))
            .chain(self.hooks.iter().map(|hooks| hooks.file(home)));
        own.chain(self.project_settings.iter().map(|file| project.join(file))).collect()
    }

    fn advice(&self, _home: &Path) -> Vec<String> {
        self.advice.iter().map(|advice| text::line(advice, 500)).collect()
    }

    fn hook(&self, event: Option<&str>, payload: &Value) -> Hook {
        self.hooks.as_ref().map(|hooks| hooks.read(event, payload)).unwrap_or_default()
    }

    fn report(&self, agent: &Instance) -> ClientReport {
        ClientReport {
            session: self.session.as_ref().and_then(|rule| rule.find(agent)),
            ..ClientReport::default()
        }
    }

    fn resume(&self) -> Option<&dyn Resumes> {
        self.resume.is_some().then_some(self)
    }

    fn announces_exit(&self) -> bool {
        self.hooks.as_ref().is_some_and(HookRules::announces_exit)
    }

    fn sends_osc(&self) -> bool {
        self.osc
    }

    fn title(&self, agent: &Instance) -> Option<Activity> {
        self.title.read(agent.title)
    }

    fn screen(&self, rows: &[Row]) -> Screen {
        screen::read(&self.screen, self.input.as_ref(), &lines(rows))
    }
}

impl Resumes for Description {
    fn config_variable(&self, home: &Path) -> Option<(&str, PathBuf)> {
        let name =
            self.home.iter().find_map(|home| home.strip_prefix('$').filter(|name| !name.contains('/')))?;
        Some((name, home.into()))
    }

    fn provider_variables(&self, env: &Env, _home: &Path, _folder: &Path) -> Vec<String> {
        let prefixes: Vec<&str> =
            self.resume.iter().flat_map(|rules| &rules.provider_variables).map(String::as_str).collect();
        resume::starting_with(env, &prefixes)
    }

    fn has_transcripts(&self) -> bool {
        false
    }

    fn transcript(&self, _session: &Session, _home: &Path) -> Option<PathBuf> {
        None
    }

    fn command(&self, request: &ResumeRequest) -> Result<ResumeCommand> {
        self.resume.as_ref().context("its client's file does not say how to resume it")?.command(request)
    }
}
