//! Every kind of file that only we write. Expiry, `cleanup`, `doctor` and the test of the samples all go by this list.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::registry::{journal, vouchers};
use super::stop_orders::STOPS;
use super::{
    alerts, approvals, far_hosts, fired, launch, limits, proposals, queue, stop, told, usage, web_address,
    worktrees, writes,
};
use crate::model::{counts, health, mod_report, record, setup_files};
use crate::observe::{
    hook_record, index, kept, limit, names, namespaces, presence, processes, resuming, secretary, sleep, tap,
    teams, unread,
};
use crate::sys::store::{Format, Layout, Place, Writing};
use crate::sys::tmux;

pub const ALL: &[&Layout] = &[
    &record::RECORDS.layout,
    &index::INDEX.layout,
    &index::PENDING_IDS.layout,
    &journal::JOURNAL.layout,
    &journal::OLD_JOURNALS.layout,
    &vouchers::VOUCHERS.layout,
    &hook_record::HOOK_RECORDS.layout,
    &processes::descendants::DESCENDANTS.layout,
    &teams::spawns::SPAWNS.layout,
    &tap::HEARD.layout,
    &mod_report::RELAYED.layout,
    &mod_report::ORDERS.layout,
    &names::NAMES.layout,
    &kept::KEPT.layout,
    &unread::UNREAD.layout,
    &sleep::SLEEPS.layout,
    &limit::LIFTED.layout,
    &presence::TYPING.layout,
    &secretary::APPOINTMENT.layout,
    &secretary::HAD_SECRETARY.layout,
    &resuming::CLAIMS.layout,
    &super::channel::LOCKS.layout,
    &resuming::LAST_OWNERS.layout,
    &namespaces::HOLDERS.layout,
    &launch::claim::PIPES.layout,
    &STOPS.layout,
    &stop::scrollback::SCROLLBACK.layout,
    &queue::receipts::RECEIPTS.layout,
    &queue::PROGRESS.layout,
    &queue::TALLIES.layout,
    &approvals::request::REQUESTS.layout,
    &crate::observe::opened::OPENED.layout,
    &proposals::PROPOSALS.layout,
    &limits::HANDLED.layout,
    &told::TOLD.layout,
    &alerts::outbox::PUSHES.layout,
    &alerts::sound::SOUNDS.layout,
    &far_hosts::FAR_HOSTS.layout,
    &fired::FIRED.layout,
    &web_address::ADDRESSES.layout,
    &web_address::DOORWAYS.layout,
    &crate::observe::worktrees::WORKTREES.layout,
    &worktrees::kept_files::REMOVED.layout,
    &setup_files::INSTALLS.layout,
    &setup_files::AUDITS.layout,
    &tmux::SILENT_SERVERS.layout,
    &health::CHECKUP.layout,
    &counts::COUNTS.layout,
    &usage::account::ACCOUNTS.layout,
    &usage::account::SPENDINGS.layout,
    &writes::WRITES.layout,
    &LAST_EXPIRY.layout,
];

/// When old files were last looked for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastLook {
    pub at: Timestamp,
    /// When a gap was found, while nothing is removed because of it.
    pub paused_at: Option<Timestamp>,
}

pub const LAST_EXPIRY: Format<LastLook> =
    Format::json("expiry", Place::Local("expiry.json"), Writing::Replaced);

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::Value;

    use super::*;
    use crate::sys::store::{self, Stored};

    fn is_kept(old: &Value, new: &Value) -> bool {
        match (old, new) {
            (Value::Object(old), _) => old.iter().all(|(name, old)| is_kept(old, &new[name])),
            (Value::Array(old), Value::Array(new)) => {
                old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_kept(old, new))
            }
            _ => old == new,
        }
    }

    #[test]
    fn every_sample_opens_whole_and_is_refused_under_a_newer_version() {
        for layout in ALL.iter().filter(|layout| layout.reread("".as_ref()).is_some()) {
            let paths = ["2", "3"]
                .map(|format| Path::new("tests/formats").join(format).join(format!("{}.json", layout.name)));
            assert!(paths.iter().any(|path| path.exists()), "{} has no sample", layout.name);
            for path in paths.iter().filter(|path| path.exists()) {
                let mut sample = layout.upgraded(&std::fs::read(path).unwrap()).unwrap();
                let Some(Ok(Stored::Sound(written))) = layout.reread(path) else {
                    panic!("{path:?} cannot be read")
                };
                assert!(is_kept(&sample, &written), "{sample} became {written}");
                sample["version"] = (sample["version"].as_u64().unwrap() + 1).into();
                let newer = tempfile::NamedTempFile::new().unwrap();
                std::fs::write(&newer, sample.to_string()).unwrap();
                assert!(layout.reread(newer.path()).unwrap().is_err());
            }
        }
    }

    #[test]
    fn the_list_has_every_format_that_is_declared() {
        let sources = walkdir::WalkDir::new("src")
            .into_iter()
            .filter_map(|entry| store::read_text(entry.ok()?.path()).ok()?);
        let declared = |text: String| {
            ["json(", "plain("]
                .iter()
                .map(|kind| text.matches(&format!("Format::{kind}")).count())
                .sum::<usize>()
        };
        assert_eq!(sources.map(declared).sum::<usize>(), ALL.len());
    }
}
