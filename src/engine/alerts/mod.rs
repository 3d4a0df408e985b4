//! Telling the user. Each channel has a thread and a time limit, so a slow one delays nothing else.

pub mod announcements;

mod ntfy;
pub mod outbox;
pub mod sound;

use std::path::Path;
use std::process::Command;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::config::{self, Change};
use crate::engine::told::Told;
use crate::model::host::Audience;
use crate::model::id::AgentId;
use crate::model::profile::full_name;
use crate::model::record::End;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::index::Tracked;
use crate::sys::store::log::{self, log};
use crate::sys::tmux::{self, PaneId, Server};
use crate::sys::{masking, paths, process, text};

const CHANNEL_TIMEOUT: Duration = Duration::from_secs(10);

/// One change, as the user's command reads it on standard input.
#[derive(Clone, Default, Serialize)]
pub struct Alert {
    /// `None` for a notice of ours, such as an automatic stop.
    state: Option<State>,
    id: AgentId,
    name: String,
    team: String,
    /// Empty on this machine.
    #[serde(skip_serializing_if = "String::is_empty")]
    host: String,
    pane: String,
    socket: String,
    reason: String,
    /// Who and where, in one line.
    title: String,
    /// Where its screen was saved, after a crash.
    #[serde(skip_serializing_if = "Option::is_none")]
    screen: Option<String>,
    /// A person is looking at the pane.
    viewed: bool,
    #[serde(skip)]
    audience: Audience,
}

impl Alert {
    /// `is_in_team` says that its finished turn is left for `of_team` to tell.
    pub fn of(agent: &Agent, is_in_team: bool) -> Self {
        let pane = agent.pane_to_visit();
        let elsewhere =
            agent.answer_in.as_ref().map_or(String::new(), |pane| format!("; answer in {}", pane.label()));
        let state = if agent.is_done_behind_old_tasks() { State::Done } else { agent.state };
        let news = if state == State::Error { "failed".into() } else { format!("is {}", state.name()) };
        // Such turns end all the time, and none of them needs a person.
        let is_routine = state == State::Done && (agent.secretary || is_in_team);
        Self {
            audience: if is_routine { Audience::Command } else { Audience::All },
            state: Some(state),
            id: agent.id.clone(),
            name: agent.profile.name.clone(),
            team: agent.team_name().unwrap_or_default().into(),
            host: String::new(),
            pane: pane.map(|pane| pane.at.id.to_string()).unwrap_or_default(),
            socket: pane.map(|pane| pane.at.socket.display().to_string()).unwrap_or_default(),
            reason: agent.reason.clone(),
            title: format!("{} {news}{elsewhere}", agent.label()),
            screen: None,
            viewed: pane.is_some_and(|pane| pane.viewed),
        }
    }

    /// For an agent that has ended when nobody meant it to. `screen` is where its screen was saved.
    pub fn of_end(id: &AgentId, tracked: &Tracked, end: End, remedy: String, screen: Option<&Path>) -> Self {
        let pane = tracked.run.at.as_ref();
        let name = full_name(&tracked.profile.name, tracked.profile.lead_name.as_deref());
        let place = pane.map_or(String::new(), |pane| format!(" ({})", pane.id));
        Self {
            state: Some(State::Exited),
            id: id.clone(),
            name: tracked.profile.name.clone(),
            team: tracked.profile.team.clone().unwrap_or_default(),
            host: String::new(),
            pane: pane.map(|pane| pane.id.to_string()).unwrap_or_default(),
            socket: pane.map(|pane| pane.socket.display().to_string()).unwrap_or_default(),
            reason: remedy,
            title: format!("{name}{place} {}", end.describe()),
            screen: screen.map(paths::shown),
            viewed: false,
            audience: Audience::All,
        }
    }

    /// For a teammate that has ended before it got going. It leads to the lead, which has not been told.
    pub fn of_failed_start(lead: &Agent, name: &str, pane: PaneId) -> Self {
        Self {
            state: Some(State::Error),
            title: format!("{} ({pane}) ended as it started", text::line(name, 200)),
            reason: "its lead takes it for running".into(),
            audience: Audience::All,
            ..Self::of(lead, false)
        }
    }

    /// For a team that is done as a whole. `head` is its lead, if that runs.
    pub fn of_team(head: &Agent) -> Self {
        let title =
            format!("team {} ({}) is done", head.team_label().unwrap_or_default(), head.whereabouts());
        Self {
            state: Some(State::Done),
            title,
            reason: String::new(),
            audience: Audience::People,
            ..Self::of(head, false)
        }
    }

    /// For an agent that needs a person for another reason than a change of its state.
    pub fn about(agent: &Agent, reason: &str) -> Self {
        Self {
            state: Some(State::Waiting),
            title: agent.label(),
            reason: reason.into(),
            ..Self::of(agent, false)
        }
    }

    pub fn notice(text: String) -> Self {
        Self { title: text::line(&text, 1000), ..Self::default() }
    }

    /// Once for each error, however many watchers come and go meanwhile.
    pub fn of_configuration(config: &config::Config) -> Option<Self> {
        if Told::load().config_error == config.error {
            return None;
        }
        Told::edit(|told| told.config_error = config.error.clone());
        // Unrecorded, as on a full disk, it would be told at every pass.
        let error = Told::load().config_error.filter(|error| Some(error) == config.error.as_ref())?;
        let notice = Self::notice(format!("nothing is stopped or approved automatically: {error}"));
        Some(Self { audience: Audience::AllAndPhone, ..notice })
    }

    fn line(&self) -> String {
        if self.reason.is_empty() { self.title.clone() } else { format!("{}: {}", self.title, self.reason) }
    }

    fn is_for_people(&self, config: &config::Alerts) -> bool {
        let change = match self.state {
            Some(State::Waiting) => Some(Change::Waiting),
            Some(State::Error) => Some(Change::Error),
            Some(State::Done) => Some(Change::Done),
            _ => None,
        };
        self.audience != Audience::Command && change.is_none_or(|change| config.on.contains(&change))
    }

    fn is_urgent(&self) -> bool {
        matches!(self.state, Some(State::Waiting | State::Error | State::Exited))
            || self.audience == Audience::AllAndPhone
    }
}

/// The alerts of one burst, most urgent first. Never empty.
#[derive(Clone)]
struct Batch(Vec<Alert>);

impl Batch {
    fn of(alerts: impl Iterator<Item = Alert>) -> Option<Self> {
        let mut alerts: Vec<Alert> = alerts.collect();
        alerts.sort_by_key(|alert| (!alert.is_urgent(), alert.state.unwrap_or(State::Unknown)));
        (!alerts.is_empty()).then_some(Self(alerts))
    }

    fn title(&self) -> String {
        let more = if self.0.len() > 1 { format!(" (and {} more)", self.0.len() - 1) } else { String::new() };
        text::line(&self.0[0].title, 200) + &more
    }

    /// The push for them, which leads to the most urgent one's tile if the page has a public address.
    fn content(&self) -> ntfy::Content {
        let link = config::Config::load().web.public_url.map(|url| url.link(self.0[0].id.as_str()));
        ntfy::Content { title: self.title(), body: self.with_reasons(masking::mask).body(), link }
    }

    /// The same, with a change to those reasons that are an agent's words or its client's.
    fn with_reasons(&self, change: fn(&str) -> String) -> Self {
        let changed = |alert: &Alert| match alert.state {
            Some(State::Exited) | None => alert.clone(),
            Some(_) => Alert { reason: change(&alert.reason), ..alert.clone() },
        };
        Self(self.0.iter().map(changed).collect())
    }

    fn body(&self) -> String {
        let whole = |alert: &Alert| {
            alert.line()
                + &alert.screen.as_ref().map_or(String::new(), |path| format!("; its screen is in {path}"))
        };
        self.0.iter().map(whole).collect::<Vec<_>>().join("\n")
    }
}

type Channel = (&'static str, Box<dyn FnOnce() -> Result<()> + Send>);

/// The channels on this machine that are switched on and have something to say about these alerts.
fn channels(alerts: &[Alert], config: &config::Alerts, servers: Vec<Server>) -> Vec<Channel> {
    let mut channels: Vec<Channel> = Vec::new();
    let only = |on: bool, test: fn(&Alert) -> bool| {
        Batch::of(alerts.iter().filter(|alert| on && alert.is_for_people(config) && test(alert)).cloned())
    };
    if let Some(batch) = only(config.sound, |alert| alert.state.is_some() && !alert.viewed) {
        let servers = servers.clone();
        channels.push(("sound", Box::new(move || sound::play(batch.0[0].is_urgent(), &servers))));
    }
    if let Some(batch) = only(config.tmux, |_| true) {
        let message =
            format!("supervise: {}", batch.0.iter().map(Alert::line).collect::<Vec<_>>().join(" | "));
        channels.push((
            "tmux",
            Box::new(move || {
                Ok(servers.iter().map(|server| tmux::announce(server, &message)).fold(Ok(()), Result::and)?)
            }),
        ));
    }
    if let Some(batch) = only(config.desktop, |_| true) {
        channels.push(("desktop", Box::new(move || desktop(&batch))));
    }
    let changes =
        alerts.iter().filter(|alert| !config.command.is_empty() && alert.audience != Audience::People);
    if let Some(batch) = Batch::of(changes.cloned()) {
        let command = config.command.clone();
        channels.push(("command", Box::new(move || user_command(&command, &batch))));
    }
    channels
}

/// Those of these alerts that are pushed.
fn to_push(alerts: &[Alert], config: &config::Alerts) -> Option<Batch> {
    let is_pushed =
        |alert: &&Alert| !config.ntfy_url.is_empty() && alert.is_urgent() && alert.is_for_people(config);
    Batch::of(alerts.iter().filter(is_pushed).cloned())
}

fn push_once(batch: Batch, config: &config::Alerts) -> Channel {
    let config = config.clone();
    ("ntfy", Box::new(move || Ok(outbox::push(&config, &batch.content())?)))
}

fn push_due(config: &config::Alerts) -> Channel {
    let config = config.clone();
    // A leaving watcher waits for this, so no further push is begun after the first second.
    ("ntfy", Box::new(move || outbox::send_due(&config, Duration::from_secs(1))))
}

/// Sends the pushes in the outbox whose time has come.
pub fn retry_pushes(config: &config::Alerts) -> JoinHandle<()> {
    start(push_due(config))
}

fn start((name, send): Channel) -> JoinHandle<()> {
    std::thread::spawn(move || {
        send().unwrap_or_else(|error| {
            log!(WARN, "alert.failed", channel = name, error = format_args!("{error:#}"))
        })
    })
}

/// Sends one alert, made of all of these, on every channel at once.
pub fn send(alerts: Vec<Alert>, config: &config::Alerts, servers: Vec<Server>) -> Vec<JoinHandle<()>> {
    for alert in &alerts {
        let or_dash = |text: &str| if text.is_empty() { "-".to_owned() } else { text.to_owned() };
        log!(INFO, "alert", team = or_dash(&alert.team), pane = or_dash(&alert.pane), text = alert.title);
    }
    announcements::add(&alerts);
    let push = to_push(&alerts, config).map(|batch| {
        match log::failure("state.failed", outbox::add(batch.content())) {
            Some(()) => push_due(config),
            None => push_once(batch, config),
        }
    });
    channels(&alerts, config, servers).into_iter().chain(push).map(start).collect()
}

/// The channels that are switched on, and with `send` how a test alert fared on each.
pub fn try_out(
    config: &config::Alerts,
    servers: Vec<Server>,
    send: bool,
) -> Vec<(&'static str, Option<Result<()>>)> {
    let test =
        Alert { state: Some(State::Waiting), ..Alert::notice("a test alert from supervise doctor".into()) };
    let (alerts, config) = ([test], &config::Alerts { on: vec![Change::Waiting], ..config.clone() });
    let push = to_push(&alerts, config).map(|batch| push_once(batch, config));
    let all = channels(&alerts, config, servers).into_iter().chain(push);
    all.map(|(name, channel)| (name, send.then(channel))).collect()
}

/// What this machine lacks for a channel, and what would mend that.
pub fn lack(channel: &str) -> Option<(&'static str, &'static str)> {
    let has_none = |programs: &[&str]| programs.iter().all(|program| process::on_path(program).is_empty());
    match channel {
        "sound" if has_none(&sound::PLAYERS) => {
            Some(("there is no player, so the terminal's bell rings", "install pw-play, paplay or aplay"))
        }
        "desktop" if cfg!(target_os = "macos") => Some((
            "macOS may block these notifications, and does not say so",
            "allow them for Script Editor in System Settings, and try `supervise doctor --test-alerts`",
        )),
        "desktop" if has_none(&["osascript", "notify-send"]) => {
            Some(("nothing here can show a notification", "install notify-send"))
        }
        _ => None,
    }
}

fn run(command: &mut Command, input: &[u8]) -> Result<()> {
    let name = command.get_program().display().to_string();
    let ran =
        process::run(command, input, CHANNEL_TIMEOUT).with_context(|| format!("{name} did not finish"))?;
    ensure!(ran.success, "{name} failed: {}", text::line(&ran.stderr, 200));
    Ok(())
}

/// A reason up to its first flag, quotation or address, since any of those may be followed by a key.
fn opening_words(reason: &str) -> String {
    let masked = masking::mask(reason);
    let is_plain = |word: &&str| {
        !word.starts_with('-')
            && !word.contains(['=', '"', '@', '•', '<', '|'])
            && !word.starts_with('\'')
            && !word.contains("://")
    };
    let opening = masked.split(' ').take_while(is_plain).collect::<Vec<_>>().join(" ");
    if opening == reason { opening } else { opening + " …" }
}

/// The text goes in as arguments, so it is never part of a script or of markup. Every user can read those.
fn desktop(batch: &Batch) -> Result<()> {
    let batch = batch.with_reasons(opening_words);
    if cfg!(target_os = "macos") {
        let script =
            ["on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run"];
        let lines = script.into_iter().flat_map(|line| ["-e", line]);
        return run(Command::new("osascript").args(lines).args(["--", &batch.title(), &batch.body()]), b"");
    }
    let Some(program) = process::on_path("notify-send").into_iter().next() else { return Ok(()) };
    let body =
        batch.body().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\\', r"\\");
    run(Command::new(program).args(["--app-name=supervise", "--", &batch.title(), &body]), b"")
}

fn user_command(command: &str, batch: &Batch) -> Result<()> {
    let first = &batch.0[0];
    let data = [
        ("STATE", first.state.map_or("notice", State::name)),
        ("ID", first.id.as_str()),
        ("NAME", &first.name),
        ("TEAM", &first.team),
        ("HOST", &first.host),
        ("PANE", &first.pane),
        ("SOCKET", &first.socket),
        ("REASON", &first.reason),
        ("TITLE", &batch.title()),
        ("MESSAGE", &batch.body()),
    ];
    let input = format!("{}\n", serde_json::json!({"version": 1, "alerts": batch.0}));
    let variables = data.map(|(name, value)| (format!("SUPERVISE_{name}"), value));
    run(Command::new("/bin/sh").args(["-c", command]).envs(variables), input.as_bytes())
}
