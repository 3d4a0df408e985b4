//! A stop in progress, on disk: whoever owns it drives it, and the next watcher finishes an abandoned one.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::order::Order;
use super::step::Step;
use crate::model::id::AgentId;
use crate::model::process::NamedProcess;
use crate::sys::process::ProcessId;
use crate::sys::store::{self, Format, Lifetime, Place, Writing};

#[derive(Clone, Serialize, Deserialize)]
pub struct StopProgress {
    pub order: Order,
    pub owner: Option<ProcessId>,
    /// `None` until the first look has found that the stop may go ahead.
    pub step: Option<Step>,
    pub processes: Vec<NamedProcess>,
    pub spared: Vec<NamedProcess>,
    pub scrollback: Option<PathBuf>,
}

pub const STOPS: Format<StopProgress, AgentId> =
    Format::json("stop", Place::Shared("stops/*.json"), Writing::InPlace)
        .kept(Lifetime::WithProcess)
        .version(2, |_, stop| {
            store::rename_field(stop, "rung", "step");
            stop.get_mut("order")
                .into_iter()
                .for_each(|order| store::rename_field(order, "tenant", "occupant"));
        });

impl StopProgress {
    pub fn new(order: Order) -> Self {
        Self { order, owner: None, step: None, processes: Vec::new(), spared: Vec::new(), scrollback: None }
    }

    pub fn all() -> Vec<Self> {
        let all = STOPS.all().into_iter();
        all.filter(|progress| {
            progress.owner.as_ref().is_none_or(|owner| owner.life() != crate::sys::process::Life::Unknown)
        })
        .collect()
    }

    pub fn is_abandoned(&self) -> bool {
        self.owner.as_ref().is_none_or(ProcessId::is_gone)
    }

    /// Takes the stop over, where it left off. `None` while another process has it, unless `insist`.
    pub fn claim(order: &Order, me: &Option<ProcessId>, insist: bool) -> Result<Option<Self>> {
        let mut is_ours = false;
        let progress = STOPS.at(&order.id).update(|old| {
            let old = old.unwrap_or_else(|| Self::new(order.clone()));
            is_ours = insist || old.is_abandoned();
            if !is_ours {
                return old;
            }
            let old = old.carried_over_to(order);
            // A new order outranks a `keep` that came after the old one.
            let order = Order {
                kept_since: order.kept_since,
                automatic: order.automatic,
                successor: order.successor.clone(),
                ..old.order.clone()
            };
            Self { owner: me.clone(), order, ..old }
        })?;
        Ok(is_ours.then_some(progress))
    }

    /// For a stop that goes ahead without a claim. What an earlier one recorded may still be readable.
    pub fn unclaimed(order: Order) -> Self {
        match STOPS.at(&order.id).load() {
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

    pub fn save(&self) -> Result<()> {
        STOPS.at(&self.order.id).save(self)
    }

    pub fn discard(&self) -> Result<()> {
        STOPS.at(&self.order.id).remove()
    }
}
