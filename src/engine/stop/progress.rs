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
            if !is_ours {
                return old;
            }
            let old = old.carried_over_to(order);
            // A new order outranks a `keep` that came after the old one.
            let order =
                Order { kept_since: order.kept_since, automatic: order.automatic, ..old.order.clone() };
            Self { owner: me.clone(), order, ..old }
        })?;
        Ok(is_ours.then_some(progress))
    }

    /// For a stop that goes ahead without a claim. What an earlier one recorded may still be readable.
    pub(super) fn unclaimed(order: Order) -> Self {
        match store::read_slot::<Self>(&Self::path(&order.id)) {
            Some(old) => {
                let old = old.carried_over_to(&order);
                Self { order, ..old }
            }
            None => Self::new(order),
        }
    }

    /// What an earlier run of the agent has left still goes, but its stop says nothing else of this run.
    fn carried_over_to(self, order: &Order) -> Self {
        match self.order.is_for(&order.id, order.process()) {
            true => self,
            false => Self { processes: self.processes, ..Self::new(order.clone()) },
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
