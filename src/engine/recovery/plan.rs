//! Whether an agent can come back as it was, and with what command. Nothing is changed here.

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{entry, failure, placeholder};
use crate::clients;
use crate::clients::resume::{Command, Request, Resume};
use crate::engine::registry;
use crate::model::record::AgentRecord;
use crate::model::recovery::{ResumeEntry, ResumeOutcome, resume_command};
use crate::observe::agent::Agent;
use crate::observe::resuming::Start;
use crate::observe::snapshot::Snapshot;
use crate::observe::{ended, hosts, index, secretary};
use crate::sys::process::{self, Env, Life, kind};
use crate::sys::{paths, text};

/// A client reads all of a transcript into memory before it shows anything.
const TRANSCRIPT_LIMIT: u64 = 256 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Picked {
    ByName,
    /// As one of all that are lost.
    AsLost,
}

pub struct Plan {
    pub record: AgentRecord,
    pub start: Start,
    /// False if it never had a prompt, and so starts afresh.
    pub has_conversation: bool,
    pub rejoins: bool,
    pub notes: Vec<String>,
}

pub enum Checked {
    Ready(Box<Plan>),
    /// It has been started, and its client has yet to come up.
    UnderWay(Box<AgentRecord>),
    /// It is not to be started.
    Settled(ResumeEntry),
}

impl Plan {
    pub fn rehearsed(&self) -> ResumeEntry {
        let verb = if self.has_conversation { "be resumed" } else { "start afresh" };
        let news = format!("would {verb} in {}", paths::shown(&self.start.folder));
        ResumeEntry { notes: self.notes.clone(), ..entry(&self.record, ResumeOutcome::WouldResume, &news) }
    }
}

pub fn check(snapshot: &Snapshot, id: &str, picked: Picked) -> Checked {
    let record = match ended::load(snapshot, id).and_then(|record| record.context("its record is gone")) {
        Ok(record) => record,
        Err(error) => return Checked::Settled(failure(&placeholder(snapshot, id), &error)),
    };
    if snapshot.running(id).is_some() && snapshot.basis.tracked.get(id).is_some_and(|now| !now.has_started) {
        return Checked::UnderWay(record.into());
    }
    if let Some(news) = where_it_runs(snapshot, &record) {
        return Checked::Settled(entry(&record, ResumeOutcome::AlreadyRunning, &news));
    }
    if let (Some(wrapper), Picked::AsLost) = (&record.launch.wrapper, picked) {
        let news = format!(
            "is skipped: it ran under {wrapper}, which may be a sandbox\nhint: resume it under that yourself, or \
             without it by `{}`",
            resume_command(id)
        );
        return Checked::Settled(entry(&record, ResumeOutcome::Skipped, &news));
    }
    match plan(snapshot, &record) {
        Ok(plan) => Checked::Ready(plan.into()),
        Err(error) => Checked::Settled(failure(&record, &error)),
    }
}

/// Says where its conversation is open, if it is.
fn where_it_runs(snapshot: &Snapshot, record: &AgentRecord) -> Option<String> {
    if let Some(agent) = snapshot.running(&record.id) {
        return Some(format!("is already running ({})", agent.whereabouts()));
    }
    let session = &record.session.as_ref()?.id;
    // One that a person has just started shows its session only on its command line.
    let was_given_it = |agent: &&Agent| {
        let is_starting = agent.is_running() && agent.hooks().is_none() && agent.session.is_none();
        agent
            .process
            .as_ref()
            .is_some_and(|process| is_starting && opens(&process::argv(process.pid), session))
    };
    let agent =
        snapshot.in_session(&record.client, session).or_else(|| snapshot.agents.iter().find(was_given_it));
    if let Some(agent) = agent {
        return Some(format!("has its conversation open in {}", agent.label()));
    }
    let mut sessions =
        clients::named(&record.client)?.teams()?.lead_sessions(&record.launch.config_folder).into_iter();
    let open = sessions.find(|open| open.id == *session && open.process.life() == Life::Alive)?;
    Some(format!("has its conversation open in process {}", open.process.pid))
}

/// A teammate's command line names its lead's session too, and does not open it.
fn opens(argv: &[String], session: &String) -> bool {
    let mut leads = clients::teams::all().filter_map(|teams| teams.introduction(argv)?.lead_session);
    argv.contains(session) && !leads.any(|lead| lead == *session)
}

fn plan(snapshot: &Snapshot, record: &AgentRecord) -> Result<Plan> {
    let launch = &record.launch;
    let client = clients::named(&record.client).and_then(|client| client.resume());
    let client = client.with_context(|| format!("supervise knows no way to resume {}", record.client))?;
    check_ended(record)?;
    let by_hand = |error: anyhow::Error| {
        let session = record
            .session
            .as_ref()
            .map_or(String::new(), |session| format!(" the session {}", text::line(&session.id, 80)));
        anyhow!(
            "{error:#}\nhint: if you resume{session} with {} yourself, it is this agent again",
            client.program()
        )
    };
    let command = launch.command.as_deref().context("how it was started is not known").map_err(by_hand)?;
    ensure!(launch.folder.is_dir(), "its folder {} is gone", paths::shown(&launch.folder));
    let program = process::on_path(client.program()).into_iter().next();
    let program = program.with_context(|| format!("{} is not on PATH", client.program()))?;
    let env = Env::own();
    let missing: Vec<&str> =
        launch.provider_variables.iter().map(String::as_str).filter(|name| env.get(name).is_none()).collect();
    ensure!(
        missing.is_empty(),
        "it had {} set, and would now use another provider or account\nhint: run this where that is set",
        missing.join(", ")
    );
    let has_conversation = has_conversation(client, record)?;
    // Two teammates of one name would share an inbox, and each would get only some of its messages.
    let replacement = snapshot.teammate_named(record.lead.as_ref(), index::name_in_team(record).as_deref());
    let rejoins = registry::can_rejoin(record) && replacement.is_none();
    let request = Request {
        arguments: if launch.hides_flags { &[] } else { kind::arguments(command) },
        folder: &launch.folder,
        home: &launch.config_folder,
        session: record.session.as_ref(),
        has_conversation,
        rejoins,
    };
    let Command { arguments, mut variables } = client.command(&request).map_err(by_hand)?;
    let (name, value) = client.config_variable(&launch.config_folder);
    let needs_variable =
        launch.has_config_variable || client.home(&Env::with_home(&env.home())) != launch.config_folder;
    variables.push((name.into(), needs_variable.then(|| value.to_string_lossy().into_owned())));
    let had = |name: &str| launch.provider_variables.iter().any(|had| had == name);
    variables
        .extend(client.limit_variables().iter().filter(|name| !had(name)).map(|&name| (name.into(), None)));
    Ok(Plan {
        start: Start {
            program: std::path::absolute(program)?,
            arguments,
            variables,
            folder: launch.folder.clone(),
        },
        notes: [notes(record, rejoins), client.notes(&request)].concat(),
        record: record.clone(),
        has_conversation,
        rejoins,
    })
}

fn check_ended(record: &AgentRecord) -> Result<()> {
    let run = record.runs.last().context("it never ran")?;
    if run.host != process::space() {
        ensure!(run.end.is_some() && !hosts::is_active(&run.host), "it belongs to another host or container");
    }
    ensure!(run.end.is_some(), "its end has not been seen\nhint: `supervise status` says what is in the way");
    Ok(())
}

/// False if it never had a prompt. It fails if it had one, and its conversation cannot be opened.
fn has_conversation(client: &dyn Resume, record: &AgentRecord) -> Result<bool> {
    let (session, home) = (record.session.as_ref(), &record.launch.config_folder);
    if session.is_some() && !client.has_transcripts() {
        return Ok(true);
    }
    let is_blank = session.and_then(|session| session.is_blank).unwrap_or(!record.has_worked);
    let Some(transcript) = session.and_then(|session| client.transcript(session, home)) else {
        return match session {
            _ if is_blank => Ok(false),
            Some(session) => bail!(
                "the transcript of its session {} is gone from {}",
                text::line(&session.id, 80),
                paths::shown(home)
            ),
            None => bail!("its client never showed which conversation it was in"),
        };
    };
    if is_blank && client.has_only_header(&transcript) {
        return Ok(false);
    }
    let shown = paths::shown(&transcript);
    let meta = crate::sys::store::open_plain(&transcript).and_then(|file| file.metadata());
    let length = meta.with_context(|| format!("cannot read its transcript {shown}"))?.len();
    ensure!(length > 0, "its transcript {shown} is empty");
    ensure!(
        length <= TRANSCRIPT_LIMIT,
        "its transcript {shown} is {}, and the limit is 256 MiB",
        text::size(length)
    );
    Ok(true)
}

fn notes(record: &AgentRecord, rejoins: bool) -> Vec<String> {
    let mode = record.session.as_ref().and_then(|session| session.permission_mode.as_deref());
    let was_secretary = secretary::appointment().is_some_and(|named| named.id() == record.id);
    let notes =
        [
            record
                .last_real_run()
                .is_some_and(|run| run.was_interrupted)
                .then(|| "its last turn was interrupted, and is not sent again".into()),
            record.launch.hides_flags.then(|| match mode {
                Some(mode) => format!(
                    "it gets the permission mode that it last had, {}; its other flags are unknown",
                    text::line(mode, 40)
                ),
                None => "its flags and its permission mode are unknown".into(),
            }),
            record.launch.wrapper.as_ref().map(|wrapper| {
                format!("it ran under {wrapper}, which may be a sandbox, and now runs without")
            }),
            (record.lead.is_some() && !rejoins)
                .then(|| "it cannot rejoin its lead, and so is a solo agent".into()),
            was_secretary
                .then(|| format!("it approves nothing until you run: supervise secretary {}", record.id)),
        ];
    notes.into_iter().flatten().collect()
}
