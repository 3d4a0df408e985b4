//! `sessions/<pid>.json`, which a lead or solo agent keeps current, and leaves stale when killed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use crate::clients::instance::ClientReport;
use crate::clients::json::Fields;
use crate::clients::teams::RecordedProcess;
use crate::model::activity::{Activity, Stamped};
use crate::model::reason::Dialog;
use crate::sys::process::{self, ProcessId, sandbox};
use crate::sys::{clock, store};

pub struct SessionFile(pub(super) Value);

/// A session's transcript is under the project that it began in, which its hooks do not always name.
pub fn transcripts(home: &Path, session: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let name = format!("{session}.jsonl");
    store::list(&home.join("projects")).map(move |project| project.join(&name)).filter(|file| file.exists())
}

impl SessionFile {
    /// The file of this very process, and not of an earlier owner of its pid.
    pub fn of(process: &ProcessId, home: &Path) -> Option<Self> {
        let own = Self::read(&home.join(format!("sessions/{}.json", process.pid)));
        own.filter(|session| session.owner().is_some_and(|owner| owner.may_be(process)))
            .or_else(|| Self::in_sandbox(process, home))
    }

    /// Sandboxes that share a home may share a pid too, so the file must name this one's namespace.
    fn in_sandbox(process: &ProcessId, home: &Path) -> Option<Self> {
        let namespace = sandbox::namespace(process.pid)?;
        let file = home.join(format!("sessions/{}.json", sandbox::inner_pid(process.pid)?));
        let session = Self::read(&sandbox::path(process.pid, &file))?;
        (session.0.text("/pidDomain").ends_with(&namespace) && session.owner()?.start == Some(process.start))
            .then_some(session)
    }

    fn read(path: &Path) -> Option<Self> {
        // It is rewritten in place, so a fresh file that does not parse is worth a second look.
        let is_fresh = || store::age(path).is_some_and(|age| age < Duration::from_millis(50));
        let read = || store::load(path).map(Some).or_else(|| (!is_fresh()).then_some(None));
        clock::poll(Duration::from_millis(20), read)?.map(Self)
    }

    pub fn all(home: &Path) -> Vec<Self> {
        let is_json = |path: &PathBuf| path.extension().is_some_and(|ext| ext == "json");
        store::list(&home.join("sessions"))
            .filter(is_json)
            .filter_map(|path| store::load(&path).map(Self))
            .collect()
    }

    pub fn owner(&self) -> Option<RecordedProcess> {
        recorded_process(&self.0, "/pidDomain", "/startedAt")
    }

    pub fn id(&self) -> &str {
        self.0.text("/sessionId")
    }

    /// The daemon's name for this conversation, if it runs under the daemon. A spare holds none yet.
    pub fn job(&self) -> Option<&str> {
        self.0.first(&["/jobId"]).filter(|_| self.0["kind"] == "bg" && self.0["spare"] != true)
    }

    /// The job that this process has handed its conversation to. Its own file is no longer kept current then.
    pub fn parked_job(&self) -> Option<&str> {
        self.0.first(&["/parkedJobId"])
    }

    pub fn status(&self) -> Option<Stamped> {
        let activity = activity(self.0.text("/status"), self.0.first(&["/waitingFor"]))?;
        let at = ["/statusUpdatedAt", "/updatedAt"].iter().find_map(|field| self.0.time(field));
        Some(Stamped { activity, at: at? })
    }

    pub(super) fn report(&self) -> ClientReport {
        // A name that the client made up changes with the topic, which makes it a poor target.
        let source = self.0.text("/nameSource");
        let made_up = matches!(source, "auto" | "derived") || source.is_empty() && self.job().is_some();
        ClientReport {
            status: self.status().filter(|_| self.parked_job().is_none()),
            session: self.0.owned("/sessionId"),
            name: self.0.owned("/name").filter(|_| !made_up),
            ..ClientReport::default()
        }
    }
}

/// Reads the words that the status file and a mod's `session.state` share.
pub(super) fn activity(status: &str, waiting_for: Option<&str>) -> Option<Activity> {
    let words = waiting_for.unwrap_or("dialog");
    Some(match (status, words) {
        ("idle", _) => Activity::Ready,
        ("busy", _) => Activity::Working,
        ("shell", _) => Activity::Background,
        ("waiting", "worker request") => Activity::WaitingOnLead,
        ("waiting", "dialog open") => Activity::Waiting(Dialog::Menu { options: Vec::new() }.saying(words)),
        ("waiting", "permission prompt") => Activity::Waiting(Dialog::Permission.saying(words)),
        ("waiting", "input needed") => Activity::Waiting(Dialog::QUESTION.saying(words)),
        ("waiting", _) => Activity::Waiting(Dialog::Other.saying(words)),
        _ => return None,
    })
}

/// `space` and `by` point to the fields that hold its pid namespace, and a time at which it ran.
pub fn recorded_process(value: &Value, space: &str, by: &str) -> Option<RecordedProcess> {
    Some(RecordedProcess {
        pid: value["pid"].as_u64()?.try_into().ok()?,
        start: process::started_as(value.text("/procStart")),
        running_by: value.time(by),
        is_elsewhere: is_elsewhere(value.text(space)),
    })
}

/// Reads `HOST#pid:[N]` and `linux:MACHINE:pid:[N]`.
pub fn is_elsewhere(space: &str) -> bool {
    let Some(at) = space.find("pid:[") else { return false };
    let own_host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let other_host = space[..at].strip_suffix('#').is_some_and(|host| host != own_host);
    other_host
        || std::fs::read_link("/proc/self/ns/pid").ok().is_none_or(|own| own != Path::new(&space[at..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_status_of_a_process_that_has_handed_its_conversation_over_does_not_count() {
        let mut file = serde_json::json!({"status": "idle", "updatedAt": 1_800_000_000_000_u64});
        assert!(SessionFile(file.clone()).report().status.is_some());
        file["parkedJobId"] = "job".into();
        assert!(SessionFile(file).report().status.is_none());
    }
}
