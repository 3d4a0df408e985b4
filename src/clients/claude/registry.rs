//! Every hook that Claude Code would run in a project, and the entries that it would not.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{matcher, plugins, project_home, settings_files, version};
use crate::clients::registered::{self, Registered};
use crate::clients::settings::{BadEntry, HookRegistry, SettingsFault};
use crate::clients::version::Version;
use crate::sys::git::WorkTree;
use crate::sys::{paths, store, text};

pub(super) fn read(home: &Path, project: &Path, version: Option<Version>) -> HookRegistry {
    let mut reader = RegistryReader { registry: HookRegistry::default(), version };
    let mut seen = HashSet::new();
    let mut is_new = |file: &PathBuf| seen.insert(file.canonicalize().unwrap_or(file.clone()));
    let files = settings_files::files(home, project).into_iter().filter(&mut is_new);
    let documents: Vec<(PathBuf, Value)> =
        files.filter_map(|file| Some((file.clone(), reader.parse(&file)?))).collect();
    let in_force = |key: &str| -> BTreeMap<&String, &Value> {
        documents.iter().filter_map(|(_, document)| document[key].as_object()).flatten().collect()
    };
    let variables = in_force("env")
        .into_iter()
        .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())));
    let template = Registered { variables: variables.collect(), ..Registered::default() };
    for (file, document) in &documents {
        reader.add_document(document, &Registered { file: file.clone(), ..template.clone() }, true);
    }
    // Skills, agents and commands are also found from a subfolder.
    let top = WorkTree::around(project).map_or(project.into(), |tree| tree.root);
    let folders =
        project.ancestors().enumerate().take_while(|(n, folder)| *n == 0 || folder.starts_with(&top));
    reader.add_definitions(home, &template);
    folders.for_each(|(_, folder)| reader.add_definitions(&project_home(folder), &template));
    let enabled = in_force("enabledPlugins").into_iter().filter(|(_, on)| **on != false);
    for root in enabled.flat_map(|(id, _)| plugins::roots(home, id)) {
        let mut template = template.clone();
        template.variables.push(("CLAUDE_PLUGIN_ROOT".into(), root.to_string_lossy().into_owned()));
        for file in plugins::hook_files(&root).into_iter().filter(&mut is_new) {
            match store::load::<Value>(&file) {
                Some(document) => {
                    reader.add_document(&document, &Registered { file, ..template.clone() }, false)
                }
                None => reader.registry.hooks.extend(registered::read_loosely(&file)),
            }
        }
        reader.add_definitions(&root, &template);
    }
    reader.registry.hooks.extend(registered::read_loosely(&top.join(".mcp.json")));
    let managed = settings_files::managed_files();
    let others =
        reader.registry.hooks.iter().filter(|hook| hook.is_hook && !managed.contains(&hook.file)).count();
    if let Some(file) = settings_files::allows_only_managed_hooks().filter(|_| others > 0) {
        reader.registry.bad_entries.push(BadEntry {
            fault: SettingsFault::SwitchedOff,
            file,
            problem: format!(
                "its allowManagedHooksOnly keeps {} from running",
                text::count(others, "other hook")
            ),
            fix: "ask your administrator to register them there".into(),
        });
    }
    reader.registry
}

struct RegistryReader {
    registry: HookRegistry,
    /// The running agent's version, if there is one.
    version: Option<Version>,
}

impl RegistryReader {
    fn parse(&mut self, file: &Path) -> Option<Value> {
        let parse = |text: &str| match serde_json::from_str::<Value>(text) {
            Ok(document) if document.is_object() => Ok(document),
            Ok(_) => Err(format!("{} holds no JSON object", paths::shown(file))),
            Err(error) => Err(format!("{} is not valid JSON: {error}", paths::shown(file))),
        };
        let text = store::read_text(file).map_err(|error| format!("{error:#}")).transpose()?;
        let text = Some(text).filter(|text| !text.as_ref().is_ok_and(|text| text.trim().is_empty()))?;
        text.and_then(|text| parse(&text)).map_err(|why| self.registry.unreadable.push(why)).ok()
    }

    fn add_definitions(&mut self, root: &Path, template: &Registered) {
        for file in plugins::definitions(root) {
            let (text, folder) =
                (store::read_text(&file).ok().flatten().unwrap_or_default(), file.with_file_name(""));
            for (command, is_hook) in plugins::front_matter_commands(&text) {
                let mut hook = Registered {
                    file: file.clone(),
                    command,
                    is_hook,
                    other_base: Some(folder.clone()),
                    ..template.clone()
                };
                hook.variables.push(("CLAUDE_SKILL_DIR".into(), folder.to_string_lossy().into_owned()));
                self.registry.hooks.push(hook);
            }
        }
    }

    /// `reports_faults` is false for a plugin, which is somebody else's and is written for many versions.
    fn add_document(&mut self, document: &Value, template: &Registered, reports_faults: bool) {
        // The script of a status line or of a broken entry is in use too, and must not be reported as unwired.
        let is_in_force = |key: &str| {
            key == "hooks"
                || ["Line", "Suggestion", "Helper", "Refresh", "Export"].iter().any(|end| key.ends_with(end))
        };
        let keys = document.as_object().into_iter().flatten();
        let all = registered::commands_in(
            &keys
                .clone()
                .filter(|(key, _)| is_in_force(key))
                .map(|(key, value)| (key, value.clone()))
                .collect(),
        )
        .into_iter();
        self.registry.hooks.extend(all.map(|command| Registered { command, ..template.clone() }));
        let (mut bad_shapes, shape) =
            (Vec::new(), r#"write [{"hooks": [{"type": "command", "command": "..."}]}]"#);
        let mut malformed = |place: String, what: &str| {
            bad_shapes.push((SettingsFault::Malformed, format!("{place} {what}"), shape.to_owned()))
        };
        let mut others = Vec::new();
        for (event, _) in keys.filter(|(key, _)| version::is_event(key)) {
            others.push((
                SettingsFault::Malformed,
                format!("{event} stands outside \"hooks\", where it is ignored"),
                "move it in".into(),
            ));
        }
        if !document["hooks"].is_object() && !document["hooks"].is_null() {
            malformed("hooks".into(), "is not an object of events");
        }
        for (event, groups) in document["hooks"].as_object().into_iter().flatten() {
            let unknown = reports_faults.then(|| version::unknown_event(event, self.version)).flatten();
            if !groups.is_array() && unknown.is_none() {
                malformed(format!("hooks.{event}"), "is not a list");
                self.registry.hooks.extend(
                    groups.as_str().map(|command| Registered { command: command.into(), ..template.clone() }),
                );
            }
            others.extend(unknown.map(|(problem, fix)| (SettingsFault::UnknownEvent, problem, fix)));
            for (n, group) in groups.as_array().into_iter().flatten().enumerate() {
                let place = format!("hooks.{event}[{n}]");
                match group.get("matcher") {
                    Some(Value::String(text)) => {
                        others.extend(matcher::never_matches(event, text).map(|fix| {
                            (
                                SettingsFault::BadMatcher,
                                format!("the matcher {text:?} of {place} can never match"),
                                fix,
                            )
                        }))
                    }
                    Some(_) => malformed(place.clone(), "has a matcher that is not a string"),
                    None => {}
                }
                if !group["hooks"].is_array() {
                    malformed(place.clone(), "has no \"hooks\" list");
                }
                for (m, hook) in group["hooks"].as_array().into_iter().flatten().enumerate() {
                    if hook.get("if").is_some() && version::is_event(event) && !matcher::is_about_tool(event)
                    {
                        let problem = format!(
                            "{place}.hooks[{m}] has an \"if\", so it never runs: {event} is about no tool"
                        );
                        others.push((
                            SettingsFault::BadMatcher,
                            problem,
                            "take the \"if\" out, and test in the script".into(),
                        ));
                    }
                    match command_of(hook) {
                        Ok(command) => self.registry.hooks.extend(command.map(|command| Registered {
                            command,
                            is_hook: true,
                            ..template.clone()
                        })),
                        Err(what) => malformed(format!("{place}.hooks[{m}]"), &what),
                    }
                }
            }
        }
        let entry = |(fault, problem, fix)| BadEntry { fault, file: template.file.clone(), problem, fix };
        self.registry
            .bad_entries
            .extend(bad_shapes.into_iter().chain(others).filter(|_| reports_faults).map(entry));
    }
}

/// The command of one hook, if it is of the type that has one; or what is wrong with it.
fn command_of(hook: &Value) -> Result<Option<String>, String> {
    let needed = match hook["type"].as_str() {
        Some("command") => "command",
        Some("prompt" | "agent") => "prompt",
        Some("http") => "url",
        Some(other) if hook.get("command").is_some() => {
            return Err(format!("has a command, but the type {other:?}"));
        }
        Some(_) => return Ok(None),
        None => return Err("has no \"type\"".into()),
    };
    let text = hook[needed]
        .as_str()
        .filter(|text| !text.trim().is_empty())
        .ok_or(format!("has no {needed:?} text"))?;
    if hook.get("timeout").is_some_and(|seconds| seconds.as_f64().is_none_or(|seconds| seconds <= 0.0)) {
        return Err("has a timeout that is not a positive number".into());
    }
    Ok(match hook["args"].as_array() {
        _ if needed != "command" || hook["shell"] == "powershell" => None,
        Some(arguments) => Some(registered::join([&hook["command"]].into_iter().chain(arguments))),
        None => Some(text.into()),
    })
}
