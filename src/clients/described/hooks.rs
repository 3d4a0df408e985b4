//! Hooks by a file's rules: where they are wired, and what each event means.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use toml::Spanned;

use super::pattern::{Flaw, Pattern};
use crate::clients::event::{Hook, HookEvent};
use crate::clients::json::Fields;
use crate::clients::transcript::text_of;
use crate::clients::wiring::{HookEntry, Wiring};
use crate::model::deed::Deed;
use crate::model::reason::{Dialog, Failure};
use crate::model::request::Call;
use crate::sys::store::document::Syntax;
use crate::sys::{paths, text};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HookRules {
    file: PathBuf,
    #[serde(default)]
    layout: HookLayout,
    section: Option<String>,
    new_file: Option<String>,
    #[serde(default)]
    is_own_file: bool,
    #[serde(default)]
    has_comments: bool,
    #[serde(default)]
    fields: FieldNames,
    events: Vec<EventRule>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum HookLayout {
    #[default]
    Groups,
    Handlers,
    Commands,
    Toml,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FieldNames {
    session: String,
    prompt: String,
    reply: String,
    subagent: String,
    /// What `subagent` holds for the agent itself.
    main_agent: String,
}

impl Default for FieldNames {
    fn default() -> Self {
        Self {
            session: "session_id".into(),
            prompt: "prompt".into(),
            reply: "last_assistant_message".into(),
            subagent: "agent_id".into(),
            main_agent: String::new(),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EventRule {
    name: Spanned<String>,
    means: EventMeaning,
    #[serde(default)]
    when: BTreeMap<String, Pattern>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum EventMeaning {
    Start,
    Prompt,
    Working,
    ToolStart,
    ToolEnd,
    MayAsk,
    Permission,
    Question,
    Done,
    Background,
    Interrupted,
    Error,
    Exit,
    Nothing,
}

impl HookRules {
    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.events.iter().flat_map(|rule| rule.when.values())
    }

    /// The name becomes a word of a shell command.
    pub fn check(&self) -> Result<(), Flaw> {
        let is_plain = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        let odd = self.events.iter().map(|rule| &rule.name).find(|name| !is_plain(name.get_ref()));
        odd.map_or(Ok(()), |name| {
            Err((name.span().start, "an event's name has only letters, digits, dots, - and _".into()))
        })
    }

    pub fn announces_exit(&self) -> bool {
        self.events.iter().any(|rule| rule.means == EventMeaning::Exit)
    }

    pub fn file(&self, home: &Path) -> PathBuf {
        let mut file = home.to_owned();
        for part in paths::expand_home(&self.file.to_string_lossy()).components() {
            match part {
                Component::ParentDir => _ = file.pop(),
                part => file.push(part),
            }
        }
        file
    }

    pub fn wiring(&self, client: &str, home: &Path, binary: &Path) -> Wiring {
        let mut names: Vec<&str> = Vec::new();
        for name in self.events.iter().map(|rule| rule.name.get_ref().as_str()) {
            names.extend((!names.contains(&name)).then_some(name));
        }
        let entry = |event: &str| {
            let shaped = |shape: fn(&str) -> Value| {
                HookEntry::new(event, binary, &[client, event], shape).ignoring_failure()
            };
            match self.layout {
                HookLayout::Groups => HookEntry::group(event, binary, &[client, event]).ignoring_failure(),
                HookLayout::Handlers => shaped(|command| json!({"type": "command", "command": command})),
                HookLayout::Commands => shaped(|command| json!({"command": command})).grouped(),
                HookLayout::Toml => shaped(|command| json!({"command": command})),
            }
        };
        let (file, entries) = (self.file(home), names.into_iter().map(entry).collect());
        match self.layout {
            HookLayout::Toml => Wiring::Tables { file, entries },
            _ if self.is_own_file => Wiring::own_json(file, json!({}), entries),
            _ => Wiring::Shared {
                file,
                section: self.section.clone().unwrap_or("hooks".into()),
                blank: self.new_file.clone().unwrap_or("{}\n".into()),
                syntax: if self.has_comments { Syntax::Commented } else { Syntax::Strict },
                entries,
            },
        }
    }

    pub fn read(&self, event: Option<&str>, payload: &Value) -> Hook {
        let field = |name: &str| match &payload[name] {
            value @ (Value::Bool(_) | Value::Number(_)) => value.to_string(),
            value => text_of(value),
        };
        let given = |name: &str| Some(text::line(&field(name), 1000)).filter(|text| !text.is_empty());
        let name = event.unwrap_or(payload.text("/hook_event_name"));
        let applies = |rule: &&EventRule| {
            rule.name.get_ref() == name
                && rule.when.iter().all(|(name, pattern)| pattern.is_match(&field(name)))
        };
        let call = || Call::new(payload.text("/tool_name"), &payload["tool_input"]);
        let source = payload.text("/source");
        let event = match self.events.iter().find(applies).map_or(EventMeaning::Nothing, |rule| rule.means) {
            EventMeaning::Start => HookEvent::Started { fresh: source != "clear" },
            EventMeaning::Prompt => HookEvent::Prompted(field(&self.fields.prompt)),
            EventMeaning::Working => HookEvent::Busy,
            EventMeaning::ToolStart => HookEvent::ToolStarted(call()),
            EventMeaning::ToolEnd => HookEvent::ToolEnded(call()),
            EventMeaning::MayAsk => HookEvent::MayAsk(call(), Dialog::Permission),
            EventMeaning::Permission => {
                HookEvent::Asking(Dialog::Permission.saying(payload.text("/message")))
            }
            EventMeaning::Question => HookEvent::Asking(Dialog::QUESTION.saying(payload.text("/message"))),
            EventMeaning::Done => HookEvent::Finished { background: false, teammates: false },
            EventMeaning::Background => HookEvent::Finished { background: true, teammates: false },
            EventMeaning::Interrupted => HookEvent::Interrupted,
            EventMeaning::Error => HookEvent::Failed(
                Failure::Other.saying(payload.first(&["/error", "/error_message"]).unwrap_or_default()),
            ),
            EventMeaning::Exit => HookEvent::Ending,
            EventMeaning::Nothing => HookEvent::Other,
        };
        let has_failed = name.to_lowercase().contains("fail");
        Hook {
            deed: matches!(event, HookEvent::ToolEnded(_))
                .then(|| Deed::new(payload.text("/tool_name"), &payload["tool_input"], has_failed)),
            call_id: payload.first(&["/tool_use_id", "/tool_call_id"]).map(|id| text::line(id, 200)),
            event,
            session: given(&self.fields.session),
            subagent: given(&self.fields.subagent).filter(|name| *name != self.fields.main_agent),
            reply: given(&self.fields.reply),
            cwd: payload.first(&["/cwd"]).map(str::to_owned),
            permission_mode: payload.owned("/permission_mode"),
            is_blank: matches!(source, "startup" | "clear"),
            ..Hook::default()
        }
    }
}
