//! What keeps an agent from being started as it was, as far as its record and a look at a few files show.

use anyhow::{Context, Result, bail, ensure};

use super::wrapper;
use crate::clients::{self, Resumes};
use crate::model::record::{AgentRecord, LaunchRecord};
use crate::observe::worktrees;
use crate::sys::{paths, process, store, text};

/// A client reads all of a transcript into memory before it shows anything.
const TRANSCRIPT_LIMIT: u64 = 256 << 20;

/// Why no resume can bring it back, if that is so.
pub fn certain(record: &AgentRecord) -> Option<String> {
    let launch = &record.launch;
    if clients::named(&record.profile.client).is_none_or(|client| client.resume().is_none()) {
        Some(format!("supervise knows no way to resume {}", record.profile.client))
    } else if launch.command.is_none() {
        Some("how it was started is not known".into())
    } else {
        (!launch.folder.is_dir() && worktrees::moved(&launch.folder).is_none())
            .then(|| format!("its folder {} is gone", paths::shown(&launch.folder)))
    }
}

/// How its start would differ from the one that it had. Only `resume --force` accepts these.
pub fn differences(launch: &LaunchRecord) -> Vec<String> {
    let mut found = Vec::new();
    let wrapping = launch.invocation.as_ref().and_then(|invocation| invocation.wrapping.as_ref());
    if let (Some(wrapper), None) = (&launch.wrapper, wrapping) {
        found.push(format!(
            "it ran under {wrapper}, which may be a sandbox, and cannot be started through that again"
        ));
    }
    let Some(invocation) = &launch.invocation else { return found };
    match &invocation.program {
        None => found.push("which program it ran is not known".into()),
        Some(program) if !process::is_runnable(program) => {
            found.push(format!("its program {} is gone", paths::shown(program)));
        }
        Some(_) => {}
    }
    if let Some((script, digest)) = wrapping.and_then(|wrapping| wrapping.script.as_ref()) {
        match wrapper::digest_of(script) {
            None => found.push(format!("its wrapper {} is gone", paths::shown(script))),
            Some(now) if now != *digest => {
                found.push(format!("its wrapper {} has changed", paths::shown(script)))
            }
            Some(_) => {}
        }
    }
    if invocation.environment.is_none() {
        found.push("its environment could not be read".into());
    }
    found
}

/// Why a plain resume would be refused, whoever asks.
pub fn first(record: &AgentRecord) -> Option<String> {
    certain(record).or_else(|| differences(&record.launch).into_iter().next())
}

/// The same with a look at its transcript, which takes too long for every record that there is.
pub fn first_of_lost(record: &AgentRecord) -> Option<String> {
    let client = clients::named(&record.profile.client).and_then(|client| client.resume());
    first(record).or_else(|| Some(format!("{:#}", has_conversation(client?, record).err()?)))
}

/// False if it never had a prompt. It fails if it had one, and its conversation cannot be opened.
pub fn has_conversation(client: &dyn Resumes, record: &AgentRecord) -> Result<bool> {
    let (session, home) = (record.profile.session.as_ref(), &record.launch.config_folder);
    if session.is_some() && !client.has_transcripts() {
        return Ok(true);
    }
    let is_blank = session.and_then(|session| session.is_blank).unwrap_or(!record.profile.has_worked);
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
    let meta = store::open_plain(&transcript).and_then(|file| file.metadata());
    let length = meta.with_context(|| format!("cannot read its transcript {shown}"))?.len();
    ensure!(length > 0, "its transcript {shown} is empty");
    ensure!(
        length <= TRANSCRIPT_LIMIT,
        "its transcript {shown} is {}, and the limit is 256 MiB",
        text::size(length)
    );
    Ok(true)
}
