//! A stop in progress, on disk: whoever owns it drives it, and the next watcher finishes an abandoned one.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Order, Step};
use crate::model::process::NamedProcess;
use crate::sys::process::ProcessId;
use crate::sys::store;

#[derive(Clone, Serialize, Deserialize)]
pub struct StopProgress {
    pub order: Order,
    pub owner: Option<ProcessId>,
    /// `None` until the first look has found that the stop may go ahead.
    #[serde(rename = "rung")]
    pub step: Option<Step>,
    pub processes: Vec<NamedProcess>,
    pub spared: Vec<NamedProcess>,
    pub scrollback: Option<PathBuf>,
}

impl store::Format for StopProgress {}

#[test]
fn the_sample_opens_whole() {
    store::check_sample::<StopProgress>("stop.json");
}

impl StopProgress {
    fn path(id: &str) -> PathBuf {
        store::private(format!("stops/{id}.json"))
    }

    pub(super) fn new(order: Order) -> Self {
        Self { order, owner: None, step: None, processes: Vec::new(), spared: Vec::new(), scrollback: None }
    }

    pub fn all() -> Vec<Self> {
        let all = store::list(&store::private("stops")).filter_map(|path| store::read_slot::<Self>(&path));
        all.filter(|progress| {
            progress.owner.as_ref().is_none_or(|owner| owner.life() != crate::sys::process::Life::Unknown)
        })
        .collect()
    }

    pub fn is_abandoned(&self) -> bool {
        self.owner.as_ref().is_none_or(ProcessId::is_gone)
    }

    /// Takes the stop over, where it left off. `None` while another process has it, unless `insist`.
    pub(super) fn claim(order: &Order, me: &Option<ProcessId>, insist: bool) -> Result<Option<Self>> {
        let mut is_ours = false;
        let progress = store::update_slot(&Self::path(&order.id), |old: Option<Self>| {
            let old = old.unwrap_or_else(|| Self::new(order.clone()));
            is_ours = insist || old.is_abandoned();
            // What an earlier run has left still goes, but that stop says nothing of this run.
            let old = match old.order.is_for(&order.id, order.process()) || !is_ours {
                true => old,
                false => Self { processes: old.processes, ..Self::new(order.clone()) },
            };
            // A new order outranks a `keep` that came after the old one.
            let order =
                Order { kept_since: order.kept_since, automatic: order.automatic, ..old.order.clone() };
            if is_ours { Self { owner: me.clone(), order, ..old } } else { old }
        })?;
        Ok(is_ours.then_some(progress))
    }

    /// For a stop that goes ahead without a claim. What an earlier one recorded may still be readable.
    pub(super) fn unclaimed(order: Order) -> Self {
        match store::read_slot::<Self>(&Self::path(&order.id)) {
            Some(old) if old.order.is_for(&order.id, order.process()) => Self { order, ..old },
            Some(old) => Self { processes: old.processes, ..Self::new(order) },
            None => Self::new(order),
        }
    }

    /// Ends an abandoned stop where it is.
    pub fn withdraw(&self, why: &str) {
        self.order.log("INFO", "stop.withdrawn", &[("reason", &why)]);
        store::log::failure("state.failed", self.discard());
    }

    pub(super) fn save(&self) -> Result<()> {
        store::update_slot(&Self::path(&self.order.id), |_| self.clone()).map(drop)
    }

    pub(super) fn discard(&self) -> Result<()> {
        store::remove(&Self::path(&self.order.id))
    }
}
