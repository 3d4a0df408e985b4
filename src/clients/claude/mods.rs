//! Our mod, which runs inside the client. It takes orders from a pipe, and answers in its report.

use std::io;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::session::SessionFile;
use super::{Claude, permission};
use crate::clients::inbox::{self, PostError};
use crate::clients::instance::Instance;
use crate::clients::protocol::{Connection, Protocol, Submission};
use crate::clients::wiring::ModFiles;
use crate::model::form::{Form, FormKind, FormOption, Subject};
use crate::model::mod_report::{Fate, ModLook, ORDERS, Relayed};
use crate::model::request::{Call, NamedRequest, Permission};
use crate::sys::process::ProcessId;
use crate::sys::store::fifo;
use crate::sys::tmux::Key;
use crate::sys::{clock, text};

/// The name of its folder and of its plugin. Our other plugin is called `supervise`.
const NAME: &str = "supervise-mod";
const SOURCE: &str = include_str!("../../../hooks/mod.js");
/// The mod passes over an order that is older. The queue waits longer than this before it takes another way.
const ORDER_HOLDS_FOR: Duration = Duration::from_secs(2);
const LOOKS_WITHIN: Duration = Duration::from_secs(1);

/// The client loads a plugin from among the user's skills, with no change to its settings.
pub(super) fn files(home: &Path, binary: &Path) -> ModFiles {
    let description = "Tells supervise what this session is doing, and submits its prompts";
    let manifest = json!({"name": NAME, "version": "1.0.0", "description": description});
    let source = SOURCE.replacen("\"supervise\"", &json!(binary.to_string_lossy()).to_string(), 1);
    // Without the key `hooks`, versions that know no mods complain.
    let modules = json!({"hooks": {}, "modules": ["./mod.js"]});
    let files = vec![
        ("hooks/mod.js", source),
        ("hooks/hooks.json", format!("{modules:#}\n")),
        (".claude-plugin/plugin.json", format!("{manifest:#}\n")),
    ];
    ModFiles { folder: home.join("skills").join(NAME), files }
}

impl Protocol for Claude {
    fn name(&self) -> &'static str {
        "its mod"
    }

    fn connect(&self, agent: &Instance) -> Result<Box<dyn Connection>, &'static str> {
        let relayed = Relayed::of(agent.process).ok_or("our mod is not loaded in it")?;
        if relayed.is_silent {
            return Err("our mod in it has stopped answering");
        }
        if SessionFile::of(agent.process, agent.home).is_some_and(|session| session.parked_job().is_some()) {
            return Err("its conversation is moving under its client's daemon");
        }
        Ok(Box::new(relayed))
    }

    fn fate(&self, agent: &Instance, order: &str) -> Option<Fate> {
        Relayed::of(agent.process)?.report.prompts.get(order).copied()
    }

    fn takes_leading_slash(&self) -> bool {
        false
    }

    fn describe(&self, request: &NamedRequest, folder: &Path) -> Option<(Call, Permission)> {
        let permission = permission::describe(&request.tool, &request.input, folder);
        let is_cut = permission.is_cut || request.is_cut;
        Some((permission::call(&request.tool, &request.input), Permission { is_cut, ..permission }))
    }

    fn usual_form(&self, call: &Call) -> Option<Form> {
        let option = |label: &str, key| FormOption { label: label.into(), key, is_ticked: None };
        let (kind, text, options) = match &call.questions[..] {
            // The first option of a plan's dialog may also change the mode.
            [] if call.tool.contains("PlanMode") || call.title.is_some() => return None,
            [] => (
                FormKind::Permission { subject: Subject::Other, yes: 0, no: 1 },
                call.summary(),
                vec![option("Yes", Key::Digit(1)), option("No", Key::Escape)],
            ),
            [only] if !only.takes_several => (
                FormKind::Question { own_words: None, is_only_one: true },
                only.text.clone(),
                only.options.iter().zip(1..=9).map(|(each, n)| option(&each.label, Key::Digit(n))).collect(),
            ),
            _ => return None,
        };
        Some(Form { kind, text, is_whole: true, owner: None, options, selected: 0 })
    }

    fn has_draft(&self, agent: &ProcessId) -> Option<bool> {
        Some(Relayed::of(agent).filter(|relayed| !relayed.is_silent)?.look()?.has_draft)
    }
}

impl Connection for Relayed {
    fn refuses_prompts(&self) -> Option<&'static str> {
        self.report.is_dropping.then_some("its client drops the mod's prompts, as it does after Esc")
    }

    fn submit(&mut self, prompt: &Submission) -> Result<(), PostError> {
        let Submission { order, text, is_users, joins_turn } = prompt;
        self.order(
            json!({"id": order, "prompt": {"text": text, "is_users": is_users, "joins_turn": joins_turn}}),
        )
    }

    fn on_top(&mut self) -> Option<String> {
        self.look()?.on_top
    }
}

impl Relayed {
    fn order(&self, mut order: Value) -> Result<(), PostError> {
        let pipe = fifo::open_to_reader(&ORDERS.at(&self.agent.key()).path)
            .map_err(|error| PostError::NotSent(io::Error::other(error)))?;
        order["until"] = (clock::now() + ORDER_HOLDS_FOR).as_millisecond().into();
        // The first line break ends whatever a writer that was killed has left unfinished.
        inbox::write(pipe, format!("\n{order}\n").as_bytes())
    }

    fn look(&self) -> Option<ModLook> {
        let id = text::random(8);
        self.order(json!({"id": id})).ok()?;
        clock::poll(LOOKS_WITHIN, || Self::of(&self.agent)?.report.look.filter(|look| look.id == id))
    }
}
