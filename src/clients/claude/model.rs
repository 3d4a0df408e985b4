//! Which model a conversation last used. A `--model` that is given again would undo a person's `/model`.

use std::io::{BufRead, BufReader};
use std::path::Path;

use serde_json::Value;

use crate::clients::flags::CommandLine;
use crate::clients::json::{self, Fields};
use crate::sys::store;

const COMMAND: &str = r#""content":"<command-name>/model</command-name>"#;
const ACCEPTED: &str = "<local-command-stdout>Set model to";
const FAMILIES: [&str; 3] = ["opus", "sonnet", "haiku"];

/// The model to name, if the flags that it was started with would not give it the one that it last had.
///
/// A flag is kept where it can be, since a reply names neither the size of the context nor a gateway's alias.
pub fn changed(transcript: &Path, line: &CommandLine, hides_flags: bool) -> Option<String> {
    let tail = json::tail(transcript, 4 << 20)?;
    let last = choices(&tail).next()?.into_name();
    // A name that a person has given says more than the replies that have come of it.
    if tail.contains(ACCEPTED)
        && let Some(ModelChoice::Named(name)) =
            choices(&tail).find(|choice| matches!(choice, ModelChoice::Named(_)))
        && gives(&name, &last)
    {
        return Some(name);
    }
    let is_changed = match line.values("--model").last().map(|flag| flag.trim_end_matches("[1m]")) {
        Some(flag) if last.contains(flag) || flag.contains(&last) => false,
        // A key opens the same menu as the command, and leaves no line.
        Some(flag)
            if last.starts_with("claude-") && (FAMILIES.contains(&flag) || flag.starts_with("claude-")) =>
        {
            true
        }
        _ => hides_flags || has_command(transcript),
    };
    is_changed.then_some(last)
}

enum ModelChoice {
    Replied(String),
    Named(String),
}

impl ModelChoice {
    fn into_name(self) -> String {
        let (Self::Replied(name) | Self::Named(name)) = self;
        name
    }
}

fn gives(name: &str, model: &str) -> bool {
    match name.trim_end_matches("[1m]") {
        "opusplan" => model.contains("opus") || model.contains("sonnet"),
        plain => {
            model.trim_end_matches("[1m]") == plain || FAMILIES.contains(&plain) && model.contains(plain)
        }
    }
}

/// The models of the replies, and those that a person has set by name, newest first.
fn choices(transcript: &str) -> impl Iterator<Item = ModelChoice> {
    let mut was_set = false;
    json::newest_first(transcript).filter(|entry| entry["isSidechain"] != true).filter_map(
        move |entry: Value| {
            if entry["type"] == "assistant" {
                return entry
                    .owned("/message/model")
                    .filter(|model| model != "<synthetic>")
                    .map(ModelChoice::Replied);
            }
            // A command's result follows it, and names the model only as people know it.
            let text = entry.first(&["/message/content"])?;
            let is_accepted = std::mem::replace(&mut was_set, text.starts_with(ACCEPTED));
            let (name, _) = text.split_once("<command-args>")?.1.split_once('<')?;
            (is_accepted && !name.is_empty() && !name.starts_with('-'))
                .then(|| ModelChoice::Named(name.into()))
        },
    )
}

fn has_command(transcript: &Path) -> bool {
    let lines = store::open_plain(transcript).into_iter().flat_map(|file| BufReader::new(file).lines());
    lines.map_while(Result::ok).any(|line| line.contains(COMMAND))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::clients::flags::Grammar;

    fn model_after(flags: &str, entries: &[Value]) -> Option<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, entries.iter().map(|entry| format!("{entry}\n")).collect::<String>()).unwrap();
        let grammar = Grammar { nothing: "", one: "--model", optional: "", many: "" };
        changed(file.path(), &grammar.parse(&shlex::split(flags).unwrap()).unwrap(), flags == "hidden")
    }

    #[test]
    fn a_flag_gives_way_only_to_a_model_that_was_chosen_later() {
        let reply = |model: &str| json!({"type": "assistant", "message": {"model": model}});
        let user = |text: &str| json!({"type": "user", "message": {"content": text}});
        let named = |name: &str| {
            user(&format!("<command-name>/model</command-name> <command-args>{name}</command-args>"))
        };
        let command = named("glm");
        let [set, kept] =
            ["Set model to GLM", "Kept model"].map(|said| user(&format!("<local-command-stdout>{said}")));
        let opus = reply("claude-opus-5");
        for (flags, entries, model) in [
            ("--model opus[1m]", vec![opus.clone(), reply("<synthetic>")], None),
            ("--model arn:aws:profile", vec![opus.clone()], None),
            ("", vec![opus.clone()], None),
            ("hidden", vec![opus.clone()], Some("claude-opus-5")),
            ("--model haiku", vec![opus.clone()], Some("claude-opus-5")),
            ("--model opus", vec![opus.clone(), command.clone(), set.clone()], Some("glm")),
            ("--model opus", vec![opus.clone(), command.clone(), kept], None),
            ("", vec![named("opusplan"), set.clone(), reply("claude-sonnet-5")], Some("opusplan")),
            ("", vec![named("opus[1m]"), set.clone(), opus], Some("opus[1m]")),
            (
                "--model opus",
                vec![named("claude-opus-4"), set.clone(), reply("claude-opus-4")],
                Some("claude-opus-4"),
            ),
            ("--model opus", vec![command, set, reply("glm-5")], Some("glm-5")),
        ] {
            assert_eq!(model_after(flags, &entries).as_deref(), model, "{flags} {entries:?}");
        }
    }
}
