//! How it is run, hooked and read.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::{Opencode, dialog, resume, sidebar};
use crate::clients::client::Client;
use crate::clients::instance::Instance;
use crate::clients::json::Fields;
use crate::clients::screen::{last_words, lines};
use crate::clients::{Hook, HookEvent, Resumes, Wiring};
use crate::model::activity::Activity;
use crate::model::form::Form;
use crate::model::reason::{Dialog, Failure};
use crate::model::request::Call;
use crate::model::screen::{Input, Screen};
use crate::sys::process::Env;
use crate::sys::tmux::ansi::Row;

impl Client for Opencode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn runs_as(&self, argv: &[String]) -> bool {
        matches!(crate::sys::process::kind::script(argv), "opencode" | ".opencode")
    }

    fn pause_before_enter(&self, _agent: &Instance) -> Option<Duration> {
        Some(Duration::ZERO)
    }

    fn is_daemon(&self, argv: &[String]) -> bool {
        argv.get(1).is_some_and(|word| word == "serve")
    }

    fn home(&self, env: &Env) -> PathBuf {
        env.path("XDG_CONFIG_HOME").unwrap_or_else(|| env.home().join(".config")).join("opencode")
    }

    fn hook_files(&self, home: &Path, project: &Path) -> Vec<PathBuf> {
        [home, &project.join(".opencode")]
            .iter()
            .flat_map(|folder| ["plugins", "plugin", "opencode.json"].map(|name| folder.join(name)))
            .chain(["opencode.json", "opencode.jsonc"].map(|name| project.join(name)))
            .collect()
    }

    fn wiring(&self, home: &Path, binary: &Path) -> Option<Wiring> {
        let binary = Value::from(binary.to_string_lossy()).to_string();
        let text = include_str!("plugin.js").replace("\"@BINARY@\"", &binary);
        Some(Wiring::Own { file: home.join("plugins/supervise.js"), text, required: Some("export default") })
    }

    fn hook(&self, event: Option<&str>, payload: &Value) -> Hook {
        let name = event.unwrap_or_default();
        let event = match name {
            // A plugin from an earlier release sends neither of these.
            "loaded" => HookEvent::WillAnnounceExit,
            "disposed" => HookEvent::Ending,
            "chat.message" => HookEvent::Prompted(payload.text("/prompt").into()),
            "session.status" if payload.text("/status/type") == "busy" => HookEvent::Busy,
            "session.idle" if payload["rejected"] == true => HookEvent::Interrupted,
            "session.idle" => HookEvent::Finished { background: false, teammates: false },
            "session.error" if payload.text("/error/name") == "MessageAbortedError" => HookEvent::Interrupted,
            "session.error" => {
                let kind = Failure::of_status(payload["error"]["data"]["statusCode"].as_u64());
                HookEvent::Failed(kind.saying(payload.text("/error/data/message")))
            }
            "permission.asked" => {
                let call = Call::new(payload.text("/permission"), &payload["metadata"]);
                HookEvent::Asking(Dialog::Permission.saying(&call.summary()))
            }
            "question.asked" => {
                HookEvent::Asking(Dialog::QUESTION.saying(&Call::new("question", payload).summary()))
            }
            "permission.replied" | "question.replied" | "question.rejected" => HookEvent::Answered,
            _ => HookEvent::Other,
        };
        // A child session's dialog is shown in the agent's pane, so it counts as the agent's own.
        let is_childs =
            payload["child"] == true && !matches!(event, HookEvent::Asking(_) | HookEvent::Answered);
        // Other events also come from a session that has been left, and runs on.
        let session = match name {
            "chat.message" => payload.owned("/sessionID"),
            "loaded" => payload["pid"].as_u64().and_then(|pid| resume::opened_session(pid.try_into().ok()?)),
            _ => None,
        };
        let prompt = if name == "chat.message" { payload } else { &Value::Null };
        let model = prompt.owned("/model/providerID").zip(prompt.owned("/model/modelID"));
        Hook {
            event,
            session,
            permission_mode: prompt.owned("/agent").map(|agent| agent.to_lowercase()),
            model: model.map(|(provider, model)| format!("{provider}/{model}")),
            subagent: payload.owned("/sessionID").filter(|_| is_childs),
            ..Hook::default()
        }
    }

    /// Any plugin can, by throwing.
    fn may_block_prompts(&self, _agent: &Instance) -> bool {
        true
    }

    fn sends_osc(&self) -> bool {
        true
    }

    fn resume(&self) -> Option<&dyn Resumes> {
        Some(self)
    }

    fn is_headless(&self, arguments: &[String]) -> bool {
        resume::is_headless(arguments)
    }

    fn shows_mode(&self) -> bool {
        true
    }

    fn escapes_to_interrupt(&self) -> usize {
        2
    }

    fn form(&self, rows: &[Row]) -> Option<Form> {
        dialog::read(&sidebar::cut_off(rows))
    }

    fn screen(&self, rows: &[Row]) -> Screen {
        let lines = lines(&sidebar::cut_off(rows));
        let hints = last_words(&lines, 3);
        if ["enter confirm", "enter submit", "esc dismiss"].iter().any(|hint| hints.contains(hint)) {
            return Screen::dialog(Dialog::Other, "dialog");
        }
        let Some(edge) = lines.iter().rposition(|line| line.trim_start().starts_with("╹▀")) else {
            return Screen::default();
        };
        // From the bottom up: the line that names the mode and the model, then the text.
        let mut inside = lines[..edge].iter().rev().map_while(|line| line.trim_start().strip_prefix('┃'));
        let footer = last_words(&lines[edge..], usize::MAX);
        let mode = inside.next().map(str::trim_start).filter(|mode| !mode.starts_with("Shell"));
        let Some(mode) = mode.filter(|_| footer.contains("ctrl+p")) else { return Screen::default() };
        if rows[..edge].iter().any(heads_picker) {
            return Screen::dialog(Dialog::Other, "dialog");
        }
        let typed = inside.collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>().join("\n");
        let input =
            if typed.trim().starts_with("Ask anything") { Input::Empty } else { Input::holding(&typed) };
        let activity = if footer.contains("interrupt") { Activity::Working } else { ending(&lines) };
        let permission_mode = mode.split_once(" · ").map(|(mode, _)| mode.to_lowercase());
        Screen { permission_mode, ..Screen::prompt(Some(activity), input) }
    }
}

/// A picker floats over the middle of the screen and takes the keys. Unlike a reply, it has a ground of its own.
fn heads_picker(row: &Row) -> bool {
    let text = format!("{}  ", row.text());
    let Some((before, _)) = text.split_once("   esc  ") else { return false };
    let ground = |column: usize| row.cells().nth(column).and_then(|(style, _)| style.background);
    let of_conversation = ground(before.chars().position(|c| c == '┃').map_or(0, |bar| bar + 1));
    of_conversation.is_none() || ground(before.chars().count() + 3) != of_conversation
}

/// A turn is signed `▣ Build · model · 5.7s`. One that did not finish has no time.
fn ending(lines: &[String]) -> Activity {
    let Some(at) = lines.iter().rposition(|line| line.trim_start().starts_with('▣')) else {
        // opencode 2 has no mark there. Its signature is the last line above the input box.
        let above_edge = lines.iter().rev().map(|line| line.trim()).skip_while(|line| !line.starts_with('╹'));
        let signature = above_edge.skip(1).find(|line| !line.is_empty() && !line.starts_with('┃'));
        let is_interrupted = signature.is_some_and(|line| line.ends_with(" · interrupted"));
        return if is_interrupted { Activity::Interrupted } else { Activity::Ready };
    };
    let last_part = lines[at].rsplit(" · ").next().unwrap_or_default();
    let before = lines[..at].iter().rev().map(|line| line.trim()).find(|line| !matches!(*line, "" | "┃"));
    // An error has a box like a prompt's. A turn that a crash has cut short may have nothing but its prompt.
    let above = lines[..at].iter().rev().map(|line| line.trim()).skip_while(|line| line.is_empty());
    let mut above_box = above.skip_while(|line| line.starts_with('┃')).filter(|line| !line.is_empty());
    let is_prompt = above_box.next().is_none_or(|line| line.starts_with('▣'));
    match before.and_then(|line| line.strip_prefix('┃')).filter(|_| !is_prompt) {
        _ if lines[at].matches(" · ").count() > 1 && last_part.starts_with(|c: char| c.is_ascii_digit()) => {
            Activity::Ready
        }
        Some(error) if last_part != "interrupted" => Activity::Failed(Failure::Other.saying(error)),
        _ => Activity::Interrupted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_says_how_a_turn_ended() {
        let after = |text: &str| ending(&text.lines().map(String::from).collect::<Vec<_>>());
        assert_eq!(after("  Answer.\n  ▣  Build · m · 5.7s"), Activity::Ready);
        assert_eq!(after("  ▣  Build · m · 1s\n\n  ┃\n  ┃  prompt\n\n  ▣  Build · m"), Activity::Interrupted);
        let second = |end| {
            after(&format!("  Build · m · 1s · interrupted\n  Build · m · 3s{end}\n\n  ┃  Build\n  ╹▀▀"))
        };
        assert_eq!([second(" · interrupted"), second("")], [Activity::Interrupted, Activity::Ready]);
        assert_eq!(after("  ┃  prompt\n  ▣  Build · m · interrupted"), Activity::Interrupted);
        assert_eq!(
            after("  ┃  prompt\n\n  ┃  no luck\n  ┃\n\n  ▣  Build · m"),
            Activity::Failed(Failure::Other.saying("no luck"))
        );
    }
}
