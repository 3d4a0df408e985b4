//! The checks of how things are set up.

use std::path::Path;
use std::time::Duration;

use crate::clients::{self, Client};
use crate::engine::config::{Config, Rule};
use crate::engine::told::Told;
use crate::engine::{alerts, fired, formats};
use crate::model::setup::Check;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::caller;
use crate::observe::snapshot::Snapshot;
use crate::observe::teams::file;
use crate::setup::install;
use crate::setup::install::mods::{self, ModStatus};
use crate::sys::process::{self, Env};
use crate::sys::refusal::Refusal;
use crate::sys::{clock, paths, store, text, tmux};

pub fn tmux(snapshot: &Snapshot) -> Vec<Check> {
    let fix = "install tmux 3.2a or later, and put it on PATH";
    let version = match tmux::version() {
        Ok(version) if tmux::is_supported(&version) => version,
        Ok(version) => return vec![Check::problem("tmux", format!("{version} is too old"), fix)],
        Err(error) => return vec![Check::problem("tmux", error.to_string(), fix)],
    };
    let fix = "resume the server, or use the tmux that started it; nothing on it is stopped meanwhile";
    let unreachable =
        snapshot.unreachable().into_iter().map(|why| Check::problem("tmux", why, fix)).collect();
    or_ok(
        unreachable,
        "tmux",
        format!("{version}, {} reached", text::count(snapshot.servers.live().count(), "server")),
    )
}

pub fn sandbox() -> Vec<Check> {
    let problem = |sign| {
        let text = format!("no watcher is started from here, since this is an agent's sandbox: {sign}");
        Check::problem("sandbox", text, "run this from your own shell; if this is one, unset that variable")
    };
    caller::blindness().map(problem).into_iter().collect()
}

pub fn clients_to_check() -> Vec<&'static dyn Client> {
    let env = Env::own();
    let mut found = install::usual_clients(&env);
    found.extend(clients::all().filter(|client| client.is_users() && !client.is_installed(&env)));
    found
}

pub fn clients(
    versions: Vec<(&'static dyn Client, Option<String>)>,
    snapshot: &Snapshot,
    here: &Path,
) -> Vec<Check> {
    let (env, mut checks) = (Env::own(), Vec::new());
    let fix = "correct it; `supervise man clients` has each key";
    checks.extend(clients::file_errors().into_iter().map(|(name, error)| Check::problem(name, error, fix)));
    for (client, version) in versions {
        let (name, home) = (client.name(), client.home(&env));
        checks.extend(client.summary().map(|summary| Check::ok(name, summary)));
        checks.push(match version {
            Some(version) => Check::ok(name, format!("version {version}")),
            None if process::on_path(client.program()).is_empty() => Check::note(name, "it is not on PATH"),
            None if client.is_users() => Check::ok(name, "it is on PATH"),
            None => Check::note(name, "it did not say its version"),
        });
        if client.wiring(&home, Path::new("supervise")).is_none() {
            continue;
        }
        checks.extend(match wiring(client, &home, here) {
            Ok(_) if let Some(problem) = never_fire(client, &home, snapshot) => vec![problem],
            Ok(place) => {
                [Check::ok(name, format!("our hooks are in {place}")), last_fired(client, snapshot)].into()
            }
            Err(check) => vec![check],
        });
        checks.extend(our_mod(client, &home, snapshot));
        checks.extend(other_homes(client, &home, snapshot));
        if let Some(settings) = client.settings() {
            // Only this advice comes from the settings in force. Any other is said once, by `install`.
            checks.extend(client.advice(&home).into_iter().map(|advice| Check::note(name, advice)));
            let is_off = settings.hooks_are_off(&home, here);
            checks
                .extend(is_off.then(|| {
                    Check::problem(name, "its hooks are switched off", "undo that in its settings")
                }));
        }
    }
    checks
}

/// The running agents that keep their settings in another folder than `home`, which lacks our hooks.
fn other_homes(client: &'static dyn Client, home: &Path, snapshot: &Snapshot) -> Vec<Check> {
    let is_elsewhere = |agent: &&Agent| {
        agent.client.name() == client.name()
            && agent.is_running()
            && agent.home != home
            && agent.hooks().is_none()
    };
    let lacks_hooks = |agent: &Agent| {
        let check = wiring(client, &agent.home, &agent.cwd).err()?;
        let text = format!(
            "{} has its settings in {}, where {}",
            agent.full_name(),
            paths::shown(&agent.home),
            check.text
        );
        Some(Check {
            text,
            ..check.fix(format!(
                "run `supervise install {}` with the variable that gives it that folder",
                client.name()
            ))
        })
    };
    snapshot.agents.iter().filter(is_elsewhere).filter_map(lacks_hooks).collect()
}

fn our_mod(client: &dyn Client, home: &Path, snapshot: &Snapshot) -> Option<Check> {
    /// A client has loaded its mods by then.
    const LOADED_WITHIN: Duration = Duration::from_secs(5);
    let files = client.mod_files(home, &install::stable_binary().ok()?)?;
    let (name, folder) = (client.name(), paths::shown(&files.folder));
    let fix = format!("supervise install {name}");
    let lacks_it = |agent: &&Agent| {
        let is_up = agent.process.as_ref().is_some_and(|process| process.start.elapsed() > LOADED_WITHIN);
        agent.client.name() == name
            && agent.home == home
            && agent.is_running()
            && is_up
            && agent.inside.is_none()
            && agent.by_mod.is_none()
    };
    let without: Vec<String> = snapshot.agents.iter().filter(lacks_it).map(Agent::full_name).collect();
    Some(match mods::inspect(&files) {
        ModStatus::Absent => Check::note(name, "our mod is not installed, so prompts are typed or go to its inbox").fix(fix),
        ModStatus::Outdated => Check::problem(name, format!("our mod in {folder} is not this binary's"), fix),
        ModStatus::Current if without.is_empty() => Check::ok(name, format!("our mod is in {folder}")),
        ModStatus::Current => Check::note(name, format!("our mod is in {folder}, and does not run in {}", text::line(&without.join(", "), 200)))
            .fix("type /reload-plugins there; an old version, --safe-mode or an organisation's policy also keeps mods out"),
    })
}

/// Where our hooks are wired, or what is wrong with them.
fn wiring(client: &'static dyn Client, home: &Path, project: &Path) -> Result<String, Check> {
    let (name, fix) = (client.name(), format!("supervise install {}", client.name()));
    let settings = client.settings();
    let plugin = settings.and_then(|settings| settings.our_plugin(home, project));
    let mut place = plugin.map(|_| "the plugin".to_owned());
    let homes = [(home.to_owned(), fix.clone())].into_iter();
    let in_project =
        settings.map(|settings| (settings.project_home(project), "supervise install --project".into()));
    for (home, fix) in homes.chain(in_project) {
        let Some(wiring) = client.wiring(&home, Path::new("supervise")) else { continue };
        let file = paths::shown(wiring.file());
        let problem = match install::inspect(&wiring) {
            Ok(install::WiringStatus::Absent) => continue,
            Ok(install::WiringStatus::Complete) => {
                place.get_or_insert(file);
                continue;
            }
            Ok(install::WiringStatus::Outdated) => format!(
                "our hooks in {file} are in an old form, which can block the client once our binary is \
                 missing, or fail in its newer versions"
            ),
            // The remaining cases are gaps, which do no harm if our hooks are complete elsewhere.
            _ if place.is_some() => continue,
            Ok(install::WiringStatus::MissingProgram(program)) => {
                format!("our hooks in {file} call {program}, which cannot be run")
            }
            Ok(install::WiringStatus::MissingEvents(events)) => {
                format!("{file} lacks our hook for {}", events.join(", "))
            }
            Err(error) => {
                return Err(Check::problem(name, Refusal::of(&error).what, format!("mend it, then: {fix}")));
            }
        };
        return Err(Check::problem(name, problem, fix));
    }
    if let Some(place) = place {
        return Ok(place);
    }
    // The audit and teams depend on hooks. The other clients only show their states less exactly without them.
    let check = if settings.is_some() { Check::problem(name, "", "") } else { Check::note(name, "") };
    Err(Check { text: "our hooks are not installed".into(), ..check.fix(fix) })
}

/// A client drops a whole settings file, and says nothing, if any key that it knows has the wrong type.
fn never_fire(client: &dyn Client, home: &Path, snapshot: &Snapshot) -> Option<Check> {
    /// A client has fired its first hook by then.
    const STARTED_WITHIN: Duration = Duration::from_secs(5);
    let (settings, wiring) = (client.settings()?, client.wiring(home, Path::new("supervise"))?);
    matches!(install::inspect(&wiring), Ok(install::WiringStatus::Complete)).then_some(())?;
    let changed = wiring.file().metadata().ok()?.modified().ok()?;
    let has_started_since = |agent: &Agent| {
        let age = agent.process.as_ref().map(|process| process.start.elapsed());
        agent.client.name() == client.name()
            && agent.home == home
            && agent.sources.status.is_some()
            && agent.state != State::Waiting
            && age.is_some_and(|age| age > STARTED_WITHIN && changed.elapsed().is_ok_and(|since| age < since))
    };
    let has_run =
        settings.has_had_session_since(home, changed) || snapshot.agents.iter().any(has_started_since);
    let has_fired =
        fired::all(client).values().any(|&at| changed.elapsed().is_ok_and(|since| clock::since(at) <= since));
    let file = paths::shown(wiring.file());
    (has_run && !has_fired).then(|| {
        Check::problem(
            client.name(),
            format!("it has run since {file} was last changed, and none of our hooks there has fired"),
            "look for a value of the wrong type, such as \"30\" for 30, which makes it ignore the whole file",
        )
    })
}

fn last_fired(client: &dyn Client, snapshot: &Snapshot) -> Check {
    let fired = fired::all(client);
    let mut times: Vec<_> = fired.iter().collect();
    times.sort_by_key(|(_, at)| std::cmp::Reverse(**at));
    let times: Vec<String> =
        times.iter().map(|(event, at)| format!("{event} {} ago", text::age(clock::since(**at)))).collect();
    let is_running = snapshot.agents.iter().any(|agent| agent.client.name() == client.name());
    match times.is_empty() {
        false => Check::ok(client.name(), format!("last fired: {}", times.join(", "))),
        true if is_running => {
            Check::note(client.name(), "none has fired yet").fix("give it a prompt, or start it again")
        }
        true => Check::note(client.name(), "none has fired yet"),
    }
}

pub fn state_files() -> Vec<Check> {
    let (home, mut checks) = (store::home(), Vec::new());
    let probe = store::private("doctor");
    // A full disk still takes an empty file, and on some file systems a small one.
    if let Err(error) =
        store::replace(&probe, &[b' '; 8192], store::Durability::Synced).and_then(|()| store::remove(&probe))
    {
        checks.push(Check::problem(
            "state",
            Refusal::of(&error).what,
            "make it writable, free some space, or set SUPERVISE_HOME",
        ));
    }
    match file::damage() {
        Ok(None) => {}
        Ok(Some(why)) => checks.push(Check::problem(
            "state",
            why,
            "it has now been set aside and rebuilt; check `supervise status`",
        )),
        Err(error) => checks.push(Check::problem(
            "state",
            Refusal::of(&error).what,
            "upgrade supervise, or make the file readable",
        )),
    }
    for layout in formats::ALL {
        // A damaged one is rebuilt or passed over, but one of a newer version stays in the way.
        let unusable = layout.files().into_iter().find_map(|(_, path)| layout.reread(&path)?.err());
        let fix = "upgrade supervise, or make the file readable";
        checks.extend(unusable.map(|error| Check::problem("state", Refusal::of(&error).what, fix)));
    }
    for aside in store::list(home).filter(|path| path.to_string_lossy().contains("team-panes.json.damaged")) {
        let fix = format!("rm {}", text::word(&aside.to_string_lossy()));
        checks.push(
            Check::note("state", format!("a damaged file was set aside: {}", paths::shown(&aside))).fix(fix),
        );
    }
    or_ok(checks, "state", format!("{} is sound and writable", paths::shown(home)))
}

pub fn configuration(config: &Config) -> Vec<Check> {
    let fix = "correct it; until then nothing is stopped or approved automatically";
    let errors = config.error.iter().map(|error| Check::problem("config", error, fix));
    let warnings = config
        .warnings
        .iter()
        .map(|warning| Check::note("config", warning).fix("see `supervise man config`"));
    let stars = config.approvals.rules.iter().filter_map(Rule::literal_star).map(|word| {
        Check::note(
            "config",
            format!("the * in the rule for {word:?} is taken to the letter, and stands for no other text"),
        )
        .fix("write a rule for each whole command; only `path` is a pattern")
    });
    let path = paths::shown(&Config::path());
    let text = if Config::path().exists() {
        format!("{path} is sound")
    } else {
        format!("no {path}, so the defaults apply")
    };
    or_ok(errors.chain(warnings).chain(stars).collect(), "config", text)
}

pub fn alerts(snapshot: &Snapshot, config: &Config, test: bool) -> Vec<Check> {
    let channel = |(name, outcome): (&str, Option<anyhow::Result<()>>)| match (outcome, alerts::lack(name)) {
        (Some(Err(error)), _) => {
            Check::problem("alerts", format!("{name}: {error:#}"), "mend it, or switch it off under [alerts]")
        }
        (_, Some((lack, fix))) => Check::note("alerts", format!("{name}: {lack}")).fix(fix),
        (Some(Ok(())), _) => Check::ok("alerts", format!("{name}: a test was sent")),
        (None, _) if let Some(why) = Told::load().push_failure.filter(|_| name == "ntfy") => Check::problem(
            "alerts",
            format!("ntfy is on, but its last push failed: {why}"),
            "check ntfy_url and ntfy_token, then: supervise doctor --test-alerts",
        ),
        (None, _) => Check::ok("alerts", format!("{name} is on")),
    };
    let servers = snapshot.servers.live().cloned().collect();
    let mut checks: Vec<Check> =
        alerts::try_out(&config.alerts, servers, test).into_iter().map(channel).collect();
    if let waiting @ 1.. = alerts::outbox::count() {
        let text = format!("ntfy: {} not yet sent", text::count(waiting, "alert"));
        checks.push(Check::note("alerts", text).fix("`supervise log` says why"));
    }
    or_ok(checks, "alerts", "every channel is off")
}

/// Returns `found`, or one passing check if nothing was found.
pub fn or_ok(found: Vec<Check>, topic: &str, text: impl AsRef<str>) -> Vec<Check> {
    if found.is_empty() { vec![Check::ok(topic, text)] } else { found }
}
