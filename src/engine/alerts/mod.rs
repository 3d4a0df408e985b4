//! Telling the user. Each channel has a thread and a time limit, so a slow one delays nothing else.

mod alert;
pub mod announcements;
mod program;

mod ntfy;
pub mod outbox;
pub mod sound;

use std::process::Command;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;

pub use alert::Alert;

use super::config::{self, ConfigChange};
use crate::model::host::Audience;
use crate::model::state::State;
use crate::sys::store::log::{self, log};
use crate::sys::tmux::{self, Server};
use crate::sys::{masking, process, text};
use alert::opening_words;
use program::run;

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

type Outlet = (&'static str, Box<dyn FnOnce() -> Result<()> + Send>);

/// The channels on this machine that are switched on and have something to say about these alerts.
fn channels(alerts: &[Alert], config: &config::Alerts, servers: Vec<Server>) -> Vec<Outlet> {
    let mut channels: Vec<Outlet> = Vec::new();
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
    let is_pushed = |alert: &&Alert| !config.ntfy_url.is_empty() && alert.is_pushed(config);
    Batch::of(alerts.iter().filter(is_pushed).cloned())
}

fn push_once(batch: Batch, config: &config::Alerts) -> Outlet {
    let config = config.clone();
    ("ntfy", Box::new(move || Ok(outbox::push(&config, &batch.content())?)))
}

fn push_due(config: &config::Alerts) -> Outlet {
    let config = config.clone();
    // A leaving watcher waits for this, so no further push is begun after the first second.
    ("ntfy", Box::new(move || outbox::send_due(&config, Duration::from_secs(1))))
}

/// Sends the pushes in the outbox whose time has come.
pub fn retry_pushes(config: &config::Alerts) -> JoinHandle<()> {
    start(push_due(config))
}

fn start((name, send): Outlet) -> JoinHandle<()> {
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
        log!(
            INFO,
            "alert",
            team = or_dash(&alert.team),
            pane = or_dash(&alert.pane),
            text = alert.title,
            id = or_dash(alert.id.as_str())
        );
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
    let (alerts, config) =
        ([test], &config::Alerts { on: vec![ConfigChange::Waiting], ntfy_on: None, ..config.clone() });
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
        ("CONCERN", first.concern.map_or("", |kind| kind.name())),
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
