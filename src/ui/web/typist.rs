//! One page's keys, passed on in order. After one has failed none is, until the person switches typing on again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

use super::site::Site;
use super::ticket::Ticket;
use crate::api::Options;
use crate::model::action::{Keys, Keystroke, Target};
use crate::model::id::AgentId;

/// So many keys are passed on between two checks that they are not too late.
const BATCH: usize = 4;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PageInput {
    On(TypingMode),
    /// It is read apart, so that a key which cannot be passed on ends typing and not the connection.
    Keystroke(Value),
    Off,
}

/// Typing is on, for this run of this agent.
#[derive(Deserialize)]
pub struct TypingMode {
    /// It tells the page which time of switching typing on a failure belongs to.
    serial: u64,
    id: AgentId,
    run: String,
}

pub struct Typist {
    inputs: Sender<(Ticket, PageInput)>,
    is_connected: Arc<AtomicBool>,
}

impl Typist {
    pub fn start(site: Arc<Site>, replies: UnboundedSender<Value>) -> Self {
        let ((inputs, received), is_connected) = (mpsc::channel(), Arc::new(AtomicBool::new(true)));
        let worker = Worker { site, replies, is_connected: is_connected.clone(), mode: None };
        std::thread::spawn(move || worker.run(&received));
        Self { inputs, is_connected }
    }

    pub fn take(&self, ticket: Ticket, input: PageInput) {
        let _ = self.inputs.send((ticket, input));
    }
}

impl Drop for Typist {
    fn drop(&mut self) {
        self.is_connected.store(false, Ordering::Relaxed);
    }
}

struct Worker {
    site: Arc<Site>,
    replies: UnboundedSender<Value>,
    is_connected: Arc<AtomicBool>,
    mode: Option<TypingMode>,
}

impl Worker {
    fn run(mut self, inputs: &Receiver<(Ticket, PageInput)>) {
        let mut next = None;
        while let Some((ticket, input)) = next.take().or_else(|| inputs.recv().ok()) {
            let keystrokes = match input {
                PageInput::Off => {
                    self.switch_off();
                    continue;
                }
                PageInput::On(mode) => {
                    self.switch_off();
                    self.mode = Some(mode);
                    Vec::new()
                }
                // Those that have piled up go together, so that a fast typist is not left behind.
                PageInput::Keystroke(first) => {
                    let mut all = vec![first];
                    next = inputs.try_iter().find_map(|(ticket, input)| match input {
                        PageInput::Keystroke(keystroke) => {
                            all.push(keystroke);
                            None
                        }
                        other => Some((ticket, other)),
                    });
                    all
                }
            };
            if let (Err(error), Some(mode)) = (self.pass_on(ticket, keystrokes), &self.mode) {
                let _ =
                    self.replies.send(json!({"typing_ended": mode.serial, "error": format!("{error:#}")}));
                self.switch_off();
            }
        }
        self.switch_off();
    }

    fn pass_on(&self, ticket: Ticket, typed: Vec<Value>) -> Result<()> {
        let mut keystrokes = Vec::new();
        for keystroke in typed {
            match (keystrokes.last_mut(), Keystroke::deserialize(keystroke)?) {
                (Some(Keystroke::Text(before)), Keystroke::Text(text)) => *before += &text,
                (_, keystroke) => keystrokes.push(keystroke),
            }
        }
        // An empty batch only says that typing has begun.
        for batch in keystrokes.chunks(BATCH).chain(keystrokes.is_empty().then_some(&[][..])) {
            ticket.check()?;
            ensure!(self.is_connected.load(Ordering::Relaxed), "the page has gone");
            self.request(Some(batch.to_vec()))?;
        }
        Ok(())
    }

    fn switch_off(&mut self) {
        // If this fails, the hold on the agent's messages ends by itself.
        let _ = self.request(None);
        self.mode = None;
    }

    fn request(&self, keystrokes: Option<Vec<Keystroke>>) -> Result<()> {
        let Some(TypingMode { id, run, .. }) = &self.mode else { return Ok(()) };
        let keys = Keys { target: Target::Id { id: id.clone() }, run: run.clone(), keystrokes };
        Ok(self.site.host.request_with(keys, Options { actor: Some(self.site.actor), dry_run: false })?)
    }
}
