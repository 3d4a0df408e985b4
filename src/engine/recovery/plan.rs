//! Whether an agent can come back as it was, and with what command. Nothing is changed here.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::entries::{entry, failure, placeholder};
use super::environment::{self, RestoredEnvironment, Roles};
use crate::clients::resume::ResumeRequest;
use crate::clients::{self, Resumes, addresses};
use crate::engine::registry;
use crate::engine::registry::vouchers;
use crate::engine::stop_orders::STOPS;
use crate::model::environment::Environment;
use crate::model::id::AgentId;
use crate::model::record::{AgentRecord, End, Invocation, LaunchRecord};
use crate::model::recovery::{ResumeEntry, ResumeOutcome, resume_command};
use crate::observe::agent::Agent;
use crate::observe::launch::obstacles;
use crate::observe::resuming::{CLAIMS, Start};
use crate::observe::sleep::{LAST_SCREEN, SLEEPER, SLEEPS, Sleep};
use crate::observe::snapshot::Snapshot;
use crate::observe::{ended, index, namespaces, secretary, worktrees};
use crate::sys::process::{self, Env, Life, kind};
use crate::sys::refusal::{Refusal, refusal};
use crate::sys::tmux::Pane;
use crate::sys::{paths, store, suggest, text};

pub const GOES_ON: &str = "its last turn was interrupted, and it is told to go on";

#[derive(Clone, Copy, PartialEq)]
pub enum PickedForResume {
    ByName,
    /// As one of all that are lost.
    AsLost,
}

/// What the caller of a resume asks for, and brings.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub picked: PickedForResume,
    pub env: &'a Env,
    pub force: bool,
    pub in_place: bool,
    pub go_on: bool,
}

impl<'a> Terms<'a> {
    /// Those of a plain `resume NAME`.
    pub fn by_name(env: &'a Env) -> Self {
        Self { picked: PickedForResume::ByName, env, force: false, in_place: false, go_on: false }
    }
}

pub struct ResumePlan {
    pub record: AgentRecord,
    pub start: Start,
    pub env: Env,
    /// How it would not be as it was. Only `--force` accepts these.
    differences: Vec<String>,
    /// The environment that `--force` would give it, in words.
    if_forced: String,
    /// False if it never had a prompt, and so starts afresh.
    pub has_conversation: bool,
    pub rejoins: bool,
    /// The pane in which it sleeps.
    pub bed: Option<Pane>,
    /// The script that starts the user's shell after it.
    pub shell: Option<String>,
    /// `start` is a sleeper's, since it slept when it was lost.
    pub stays_asleep: bool,
    pub last_screen: String,
    pub notes: Vec<String>,
}

pub enum Checked {
    Ready(Box<ResumePlan>),
    /// It has been started, and its client has yet to come up.
    UnderWay(Box<AgentRecord>),
    /// It is not to be started.
    Settled(ResumeEntry),
}

impl ResumePlan {
    pub fn rehearsed(&self) -> ResumeEntry {
        let verb = if self.stays_asleep {
            "be back asleep"
        } else if self.bed.is_some() {
            "wake"
        } else if self.has_conversation {
            "be resumed"
        } else {
            "start afresh"
        };
        let news = format!("would {verb} in {}", paths::shown(&self.start.folder));
        ResumeEntry { notes: self.notes.clone(), ..entry(&self.record, ResumeOutcome::WouldResume, &news) }
    }
}

pub fn check(snapshot: &Snapshot, id: &AgentId, terms: Terms) -> Checked {
    let record = match ended::load(snapshot, id).and_then(|record| record.context("its record is gone")) {
        Ok(record) => in_moved_worktree(record),
        Err(error) => return Checked::Settled(failure(&placeholder(snapshot, id), &error)),
    };
    // The claim is read after the record, which another command may have brought ahead of the snapshot.
    let is_claimed = || CLAIMS.at(id.as_str()).load().is_some_and(|claim| claim.running().is_some());
    let sleep = SLEEPS.at(id).load().filter(|_| record.lost == Some(End::Asleep));
    let is_starting = match snapshot.running(id) {
        Some(_) => snapshot.basis.tracked.get(id).is_some_and(|now| !now.run.has_started),
        None => {
            record.current_run().is_some() && is_claimed() || sleep.as_ref().is_some_and(Sleep::is_moving)
        }
    };
    if is_starting {
        return Checked::UnderWay(record.into());
    }
    if let Some(news) = where_it_runs(snapshot, &record) {
        return Checked::Settled(entry(&record, ResumeOutcome::AlreadyRunning, &news));
    }
    let held = sleep.as_ref().and_then(|sleep| Env::read(sleep.living_sleeper()?.pid));
    let env = held.as_ref().filter(|_| !terms.force).unwrap_or(terms.env);
    match plan(snapshot, &record, Terms { env, ..terms })
        .and_then(|plan| after_sleep(plan, sleep, snapshot, terms))
    {
        Ok(mut plan) if terms.force || plan.differences.is_empty() => {
            plan.notes.extend(plan.differences.iter().map(|difference| format!("accepted: {difference}")));
            Checked::Ready(plan.into())
        }
        Ok(plan) => Checked::Settled(for_differences(&plan, terms.picked)),
        Err(error) => Checked::Settled(failure(&record, &error)),
    }
}

/// An agent that sleeps wakes in its pane. One that was lost while it slept comes back asleep, unless it is named.
fn after_sleep(
    mut plan: ResumePlan,
    sleep: Option<Sleep>,
    snapshot: &Snapshot,
    terms: Terms,
) -> Result<ResumePlan> {
    let id = &plan.record.id;
    if let Some(agent) = snapshot.asleep(id) {
        ensure!(!STOPS.at(id).exists(), "it is being stopped");
        plan.bed = Some(agent.pane.clone().context("its pane cannot be reached")?);
    } else if plan.record.lost == Some(End::Asleep) && terms.picked == PickedForResume::AsLost && !terms.force
    {
        (plan.start, plan.stays_asleep) = (sleeper_start(id, &plan.record.launch.folder)?, true);
    }
    Ok(ResumePlan { shell: sleep.and_then(|sleep| sleep.shell), ..plan })
}

/// It has the agent's environment, and our own files.
pub fn sleeper_start(id: &AgentId, folder: &Path) -> Result<Start> {
    let ours = [("SUPERVISE_HOME", store::home()), ("SUPERVISE_CONFIG", &paths::config_file())];
    Ok(Start {
        program: process::own_binary()?,
        arguments: vec![SLEEPER.into(), id.to_string()],
        variables: ours.map(|(name, path)| (name.into(), Some(path.to_string_lossy().into_owned()))).into(),
        folder: folder.into(),
        setup: None,
    })
}

/// Fails unless this running agent would come back just as it is, with the secrets that one of `envs` has.
/// Returns that one.
pub fn check_exact(snapshot: &Snapshot, id: &AgentId, envs: Vec<Env>) -> Result<Env> {
    let mut record = ended::load(snapshot, id)?.context("it has no record yet")?;
    let tracked = snapshot.basis.tracked.get(id).context("it is not listed")?;
    let run = record.runs.last_mut().filter(|run| run.has_started && run.process == tracked.run.process);
    let run = run.context("it has not finished starting")?;
    (run.end, run.was_mode_watched) = (Some(End::Asleep), Some(vouchers::exists(tracked)));
    ensure!(record.profile == tracked.profile, "its record is out of date");

    let stored = record.launch.invocation.as_ref().and_then(|invocation| invocation.environment.as_ref());
    let env = envs.into_iter().find(|env| stored.is_some_and(|stored| stored.has_secrets_in(env)));
    let env = env.context("its environment cannot be read")?;
    let plan = plan(snapshot, &record, Terms::by_name(&env))?;
    match plan.differences.iter().chain(&plan.notes).next() {
        Some(difference) => bail!("{difference}"),
        None => Ok(env),
    }
}

fn in_moved_worktree(mut record: AgentRecord) -> AgentRecord {
    let launch = &mut record.launch;
    let wrapping = launch.invocation.iter_mut().flat_map(|invocation| &mut invocation.wrapping);
    for folder in wrapping.map(|wrapping| &mut wrapping.folder).chain([&mut launch.folder]) {
        *folder = worktrees::moved(folder).unwrap_or(folder.clone());
    }
    for folder in record.profile.session.iter_mut().flat_map(|session| &mut session.folder) {
        *folder = worktrees::moved(folder.as_ref())
            .map_or(folder.clone(), |now| now.to_string_lossy().into_owned());
    }
    record
}

fn for_differences(plan: &ResumePlan, picked: PickedForResume) -> ResumeEntry {
    let (record, launch) = (&plan.record, &plan.record.launch);
    let is_wrapped = launch.invocation.as_ref().is_some_and(|invocation| invocation.wrapping.is_some());
    let lacks_wrapper = launch.wrapper.is_some() && !is_wrapped;
    let remedy = match obstacles::differences(launch).is_empty() {
        true => "run this where those variables are as it had them",
        false => "resume its conversation yourself, as you started it",
    };
    let forced = suggest::for_target("resume --force", &record.id);
    let why = refusal!("{}", plan.differences.join("; "))
        .shell_hint(format!("{remedy}; or accept that, and give it {}, by `{forced}`", plan.if_forced));
    if lacks_wrapper && picked == PickedForResume::AsLost {
        return super::entries::refused(record, ResumeOutcome::Skipped, "is skipped", why);
    }
    failure(record, &why.into())
}

/// What to tell a person of an agent that has just been lost. It offers no command that would be refused.
pub fn remedy(snapshot: &Snapshot, id: &AgentId) -> String {
    let planned = ended::load(snapshot, id).and_then(|record| {
        let record = record.context("its record is gone")?;
        if let Some(obstacle) = obstacles::first(&record) {
            bail!(obstacle);
        }
        plan(snapshot, &record, Terms::by_name(&Env::own()))
    });
    let launch = match planned {
        Ok(plan) => plan.record.launch,
        Err(error) => return format!("it cannot be resumed as it was: {}", Refusal::of(&error).what),
    };
    // Whether the person's shell has its keys cannot be seen from here.
    let stored = launch.invocation.and_then(|invocation| invocation.environment).unwrap_or_default();
    let mut keys = launch.provider_variables;
    keys.retain(|name| stored.secrets.contains_key(name));
    let condition = if keys.is_empty() {
        String::new()
    } else {
        format!(", from a shell that has {}", keys.join(" and "))
    };
    format!("`{}` brings it back{condition}", resume_command(id))
}

/// Says where its conversation is open, if it is.
fn where_it_runs(snapshot: &Snapshot, record: &AgentRecord) -> Option<String> {
    if let Some(agent) = snapshot.running(&record.id) {
        return Some(format!("is already running ({})", agent.whereabouts()));
    }
    let session = &record.profile.session.as_ref()?.id;
    // One that a person has just started shows its session only on its command line.
    let was_given_it = |agent: &&Agent| {
        let is_starting = agent.is_running() && agent.hooks().is_none() && agent.session.is_none();
        agent
            .process
            .as_ref()
            .is_some_and(|process| is_starting && opens(&process::argv(process.pid), session))
    };
    let agent = snapshot
        .in_session(&record.profile.client, session)
        .or_else(|| snapshot.agents.iter().find(was_given_it));
    if let Some(agent) = agent {
        return Some(format!("has its conversation open in {}", agent.label()));
    }
    let mut sessions = clients::named(&record.profile.client)?
        .teams()?
        .lead_sessions(&record.launch.config_folder)
        .into_iter();
    let open = sessions.find(|open| open.id == *session && open.process.life() == Life::Alive)?;
    Some(format!("has its conversation open in process {}", open.process.pid))
}

/// A teammate's command line names its lead's session too, and does not open it.
fn opens(argv: &[String], session: &String) -> bool {
    let mut leads = clients::with_teams().filter_map(|teams| teams.introduction(argv)?.lead_session);
    argv.contains(session) && !leads.any(|lead| lead == *session)
}

fn plan(snapshot: &Snapshot, record: &AgentRecord, terms: Terms) -> Result<ResumePlan> {
    let launch = &record.launch;
    let client = clients::named(&record.profile.client).and_then(|client| client.resume());
    let client =
        client.with_context(|| format!("supervise knows no way to resume {}", record.profile.client))?;
    check_ended(record)?;
    let by_hand = |error: anyhow::Error| {
        let session = record
            .profile
            .session
            .as_ref()
            .map_or(String::new(), |session| format!(" the session {}", text::line(&session.id, 80)));
        anyhow!(Refusal::of(&error).hint(format!(
            "if you resume{session} with {} yourself, it is this agent again",
            client.program()
        )))
    };
    if let Some(obstacle) = obstacles::certain(record) {
        return Err(by_hand(anyhow!(obstacle)));
    }
    let mut start = program(client, launch, terms.env)?;
    let has_conversation = obstacles::has_conversation(client, record)?;
    // Two teammates of one name would share an inbox, and each would get only some of its messages.
    let replacement =
        snapshot.teammate_named(record.profile.lead.as_ref(), index::name_in_team(record).as_deref());
    let rejoins = registry::can_rejoin(record) && replacement.is_none();
    let request = ResumeRequest {
        arguments: launch.command.as_deref().filter(|_| !launch.hides_flags).map_or(&[], kind::arguments),
        hides_flags: launch.hides_flags,
        mode: record.last_mode(),
        folder: &launch.folder,
        home: &launch.config_folder,
        session: record.profile.session.as_ref(),
        has_conversation,
        rejoins,
    };
    let command = client.command(&request).map_err(by_hand)?;
    start.arguments.extend(command.arguments);
    start.variables = command.variables;
    start.variables.extend(worktrees::port_variable(&launch.folder));
    let stored = launch.invocation.as_ref().and_then(|invocation| invocation.environment.as_ref());
    let (mut restored, forced) = restore_environment(client, &request, launch, stored, terms.env);
    let if_forced = forced.notes.concat();
    if terms.force {
        (restored.env, restored.notes) = (forced.env, vec![format!("it has {if_forced}")]);
    }
    // Its conversation is in its own config folder, whoever's environment it gets.
    if (terms.force || stored.is_none())
        && let Some((name, value)) = client.config_variable(&launch.config_folder)
    {
        let is_needed = launch.has_config_variable
            || client.home(&Env::with_home(&terms.env.home())) != launch.config_folder;
        start.variables.push((name.into(), is_needed.then(|| value.to_string_lossy().into_owned())));
    }
    Ok(ResumePlan {
        start,
        env: restored.env,
        differences: [obstacles::differences(launch), restored.differences].concat(),
        notes: [notes(record, rejoins, terms), command.notes, restored.notes].concat(),
        record: record.clone(),
        if_forced,
        has_conversation,
        rejoins,
        bed: None,
        shell: None,
        stays_asleep: false,
        last_screen: terms.env.get(LAST_SCREEN).unwrap_or_default().into(),
    })
}

/// The program that it ran, with the words before its client's flags. Failing that, the client on the caller's PATH.
fn program(client: &dyn Resumes, launch: &LaunchRecord, caller: &Env) -> Result<Start> {
    let start =
        |program, arguments, folder| Start { program, arguments, variables: Vec::new(), folder, setup: None };
    if let Some(Invocation { program: Some(program), words, wrapping, .. }) = launch.invocation.clone()
        && process::is_runnable(&program)
        && wrapping.iter().flat_map(|wrapping| &wrapping.script).all(|(script, _)| script.exists())
    {
        return Ok(start(program, words, wrapping.map_or(launch.folder.clone(), |wrapping| wrapping.folder)));
    }
    let found = caller.programs(client.program()).into_iter().next().with_context(|| {
        let not_found = format!("{} is not on PATH", client.program());
        [obstacles::differences(launch), vec![not_found]].concat().join("; ")
    })?;
    Ok(start(std::path::absolute(found)?, Vec::new(), launch.folder.clone()))
}

/// What it gets without `--force`, and with it.
fn restore_environment(
    client: &dyn Resumes,
    request: &ResumeRequest,
    launch: &LaunchRecord,
    stored: Option<&Environment>,
    caller: &Env,
) -> (RestoredEnvironment, RestoredEnvironment) {
    let (home, folder) = (&launch.config_folder, &launch.folder);
    let callers = addresses::configured(
        client,
        &client.home(caller),
        &std::env::current_dir().unwrap_or_default(),
        &[],
    );
    let wrapping = launch.invocation.as_ref().and_then(|invocation| invocation.wrapping.as_ref());
    let roles = Roles {
        provider: &launch.provider_variables,
        callers_provider: &client.provider_variables(caller, home, folder),
        // Format 2 knew of fewer limits, and the caller's are then the best guess that can only narrow.
        is_limit: &|name| {
            if stored.is_some() { client.is_limit(name) } else { client.limit_variables().contains(&name) }
        },
        has_callers_settings: !wrapping.is_some_and(|wrapping| wrapping.chooses_provider)
            && addresses::configured(client, home, folder, request.arguments) == callers,
    };
    let restored = match stored {
        Some(stored) => environment::restore(stored, caller, &roles),
        None => environment::without_record(caller, &roles),
    };
    (restored, environment::forced(stored, caller, &roles))
}

fn check_ended(record: &AgentRecord) -> Result<()> {
    let run = record.runs.last().context("it never ran")?;
    if run.host != process::namespace() {
        ensure!(
            run.end.is_some() && !namespaces::is_active(&run.host),
            "it belongs to another host or container"
        );
    }
    ensure!(
        run.end.is_some(),
        refusal!("its end has not been seen").shell_hint("`supervise status` says what is in the way")
    );
    Ok(())
}

fn notes(record: &AgentRecord, rejoins: bool, terms: Terms) -> Vec<String> {
    let mut notes = Vec::new();
    if record.last_real_run().is_some_and(|run| run.was_interrupted) {
        notes.push(match terms.go_on {
            true => GOES_ON.into(),
            false => format!(
                "its last turn was interrupted, and is not sent again; `{}` has it go on",
                suggest::for_target("resume --continue", &record.id)
            ),
        });
    }
    if record.launch.hides_flags {
        notes.push("the flags that it was started with are unknown".into());
    }
    if record.profile.lead.is_some() && !rejoins {
        notes.push("it cannot rejoin its lead, and so is a solo agent".into());
    }
    if secretary::appointment().is_some_and(|named| named.id() == record.id) {
        notes.push(format!("it approves nothing until you run: supervise secretary {}", record.id));
    }
    notes
}
