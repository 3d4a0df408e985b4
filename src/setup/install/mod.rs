//! Wiring our hook into clients' settings, and out again. Nothing but our own entries ever changes.

mod command;
pub mod mods;
mod tables;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::clients::{self, Client, HookEntry, Wiring};
use crate::model::setup_files::Overwritten;
use crate::sys::process::{self, Env};
use crate::sys::refusal::refusal;
use crate::sys::store;
use crate::sys::store::document::{Document, PathStep};
use command::{is_missing, is_ours, is_portable, program};

/// A file's text before and after an edit. `None` means that the file does not exist.
pub struct Edit {
    pub file: PathBuf,
    before: Option<String>,
    after: Option<String>,
    receipt: Option<Overwritten>,
    pub warning: Option<String>,
}

impl Edit {
    pub fn changes(&self) -> bool {
        self.before != self.after
    }

    pub fn apply(&self) -> Result<()> {
        if !self.changes() {
            return Ok(());
        }
        if let Some(receipt) = &self.receipt {
            Overwritten::file(&self.file).save(receipt)?;
        }
        // The client writes this file too, and takes no lock.
        ensure!(
            read(&self.file)? == self.before,
            refusal!("{} changed while it was being edited", self.file.display()).hint("try again")
        );
        match &self.after {
            Some(text) => store::replace_users_file(&self.file, text.as_bytes())?,
            None => store::remove(&self.file.canonicalize().unwrap_or(self.file.clone()))?,
        }
        if self.receipt.is_none() { Overwritten::file(&self.file).remove() } else { Ok(()) }
    }
}

fn read(file: &Path) -> Result<Option<String>> {
    let text = store::read(file)?.map(String::from_utf8).transpose();
    text.ok().with_context(|| {
        refusal!("{} is not UTF-8, and is left as it is", file.display()).hint("save it as UTF-8")
    })
}

/// The clients meant when none is named: the default one, and every other that is found on this machine.
pub fn usual_clients(env: &Env) -> Vec<&'static dyn Client> {
    let is_usual =
        |client: &&dyn Client| client.name() == clients::DEFAULT.name() || client.is_installed(env);
    clients::all().filter(is_usual).collect()
}

/// Whether any client has hooks of ours, for the user, for the project in this folder or as a plugin.
pub fn is_anywhere() -> bool {
    let (env, here) = (Env::own(), std::env::current_dir().unwrap_or_default());
    let is_in = |client: &dyn Client, home: &Path| {
        client
            .wiring(home, "supervise".as_ref())
            .is_some_and(|wiring| !matches!(inspect(&wiring), Ok(WiringStatus::Absent)))
    };
    clients::all().any(|client| is_in(client, &client.home(&env)))
        || clients::with_settings().any(|(client, settings)| {
            is_in(client, &settings.project_home(&here))
                || settings.our_plugin(&client.home(&env), &here).is_some()
        })
}

/// The path to put in hooks. A link is not resolved, since its target's path may change with each version.
pub fn stable_binary() -> Result<PathBuf> {
    let real =
        std::env::current_exe().and_then(|path| path.canonicalize()).context("cannot find our own binary")?;
    let called = std::env::args_os().next().map(PathBuf::from).filter(|path| path.components().count() > 1);
    let candidates = called
        .clone()
        .filter(|path| path.is_symlink())
        .into_iter()
        .chain(process::on_path("supervise"))
        .chain(called);
    let mut same = candidates.filter(|path| path.canonicalize().is_ok_and(|path| path == real));
    // A `..` would tie the hook to the folder that we were called from.
    let plain = |path: PathBuf| match path.components().any(|part| part == std::path::Component::ParentDir) {
        true => Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)),
        false => std::path::absolute(path).ok(),
    };
    let path = same.find_map(plain).unwrap_or(real);
    ensure!(
        path.to_str().is_some(),
        "the path {} is not UTF-8, so no settings file can hold it",
        path.display()
    );
    Ok(path)
}

pub fn install(wiring: &Wiring) -> Result<Edit> {
    let (file, before) = (wiring.file().to_owned(), read(wiring.file())?);
    let (section, blank, syntax, entries) = match wiring {
        Wiring::Shared { section, blank, syntax, entries, .. } => {
            (section.as_str(), blank.as_str(), *syntax, entries)
        }
        Wiring::Tables { entries, .. } => {
            let after = tables::with_ours(before.as_deref().unwrap_or_default(), entries, &file)?;
            let created =
                before.is_none() || Overwritten::file(&file).load().is_some_and(|receipt| receipt.created);
            let receipt = Some(Overwritten { created, ..Overwritten::default() });
            return Ok(Edit { file, before, after: Some(after), receipt, warning: None });
        }
        Wiring::Own { text, .. } => {
            ensure_ours(&file, &before)?;
            return Ok(Edit { file, before, after: Some(text.clone()), receipt: None, warning: None });
        }
    };
    let written = before.as_deref().filter(|text| !text.trim_start_matches('\u{feff}').trim().is_empty());
    let mut document = Document::parse(written.unwrap_or(blank), &file, syntax)?;
    let is_installed = !own_hooks(&document.value(), section).is_empty();
    let mut receipt =
        Overwritten::file(&file).load().filter(|_| is_installed).unwrap_or_else(|| Overwritten {
            created: before.is_none(),
            blank: before.clone().filter(|_| written.is_none()),
            empty: BTreeMap::new(),
        });
    for entry in entries {
        add(&mut document, section, entry, &mut receipt)
            .with_context(|| format!("cannot edit {}", file.display()))?;
    }
    let warning = written.filter(|text| text.starts_with('\u{feff}'));
    let warning = warning.map(|_| {
        format!(
            "{} begins with a byte order mark, which some clients cannot read; it was kept",
            file.display()
        )
    });
    let warning = warning.or_else(|| {
        let settings = document.value();
        let mut commands = own_hooks(&settings, section).into_iter().filter_map(|hook| settings.pointer(&PathStep::join(&hook))?["command"].as_str());
        let can_block = entries.iter().all(HookEntry::needs_guard) && commands.any(|command| !command.contains("||") && !command.starts_with("if "));
        can_block.then(|| format!("your own form of our hook in {} is kept; end it with `|| true`, or it can block a client where supervise is missing", file.display()))
    });
    Ok(Edit { file, before, after: Some(document.into_text()), receipt: Some(receipt), warning })
}

fn ensure_ours(file: &Path, text: &Option<String>) -> Result<()> {
    let is_foreign = text.as_ref().is_some_and(|text| !(text.contains("supervise") && text.contains("hook")));
    ensure!(!is_foreign, "{} was not written by supervise, and is left as it is", file.display());
    Ok(())
}

fn add(document: &mut Document, section: &str, entry: &HookEntry, receipt: &mut Overwritten) -> Result<()> {
    let value = document.value();
    let mut ours =
        own_hooks(&value, section).into_iter().filter(|hook| hook[1] == PathStep::key(&entry.event));
    if let Some(first) = ours.next() {
        for extra in ours.rev() {
            remove_hook(document, &extra, receipt);
        }
        let command = [&first[..], &[PathStep::key("command")]].concat();
        let written = value.pointer(&PathStep::join(&command)).and_then(Value::as_str);
        if written != entry.tolerated.as_deref() && !written.is_some_and(is_portable) {
            document.set(&command, &json!(entry.command));
        }
        return Ok(());
    }
    let (events, list) = ([PathStep::key(section)], [PathStep::key(section), PathStep::key(&entry.event)]);
    let (path, key, item): (&[PathStep], _, _) =
        match value.get(section).map(|events| (events, events.get(&entry.event))) {
            None => (&[], Some(section), json!({&entry.event: [entry.value]})),
            Some((Value::Object(_), None)) => (&events, Some(entry.event.as_str()), json!([entry.value])),
            Some((_, Some(Value::Array(_)))) => (&list, None, entry.value.clone()),
            Some((Value::Object(_), _)) => bail!("\"{section}\".\"{}\" is not a list", entry.event),
            Some(_) => bail!("\"{section}\" is not an object"),
        };
    receipt.empty.extend(document.empty_text(path).map(|text| (PathStep::join(path), text)));
    document.append(path, key, &item);
    Ok(())
}

/// The paths of our hooks, in order: entries of an event's list, or of a matcher group in it.
fn own_hooks(root: &Value, section: &str) -> Vec<Vec<PathStep>> {
    let is_own = |hook: &Value| hook["command"].as_str().is_some_and(is_ours);
    let mut paths = Vec::new();
    for (event, list) in root[section].as_object().into_iter().flatten() {
        for (n, item) in list.as_array().into_iter().flatten().enumerate() {
            let path = vec![PathStep::key(section), PathStep::key(event), PathStep::Index(n)];
            let inner =
                item["hooks"].as_array().into_iter().flatten().enumerate().filter(|(_, hook)| is_own(hook));
            paths.extend(
                inner.map(|(m, _)| [&path[..], &[PathStep::key("hooks"), PathStep::Index(m)]].concat()),
            );
            paths.extend(is_own(item).then_some(path));
        }
    }
    paths
}

/// Removes one hook, and whatever was there only to hold it.
fn remove_hook(document: &mut Document, hook: &[PathStep], receipt: &Overwritten) {
    let is_alone_in_group = hook.len() == 5 && document.count(&hook[..4]) == 1;
    let mut path = if is_alone_in_group { &hook[..3] } else { hook };
    while let [parent @ .., _] = path {
        if document.count(parent) > 1 {
            return document.remove(path);
        }
        match receipt.empty.get(&PathStep::join(parent)) {
            Some(original) => return document.set_text(parent, original),
            None if parent.is_empty() => return document.set_text(parent, "{}"),
            None => path = parent,
        }
    }
}

/// How much of a wiring is in its file.
pub enum WiringStatus {
    Absent,
    Complete,
    MissingEvents(Vec<String>),
    /// Its hooks call this program, which is not there.
    MissingProgram(String),
    /// Its hooks are in an older form, which can harm the client.
    Outdated,
}

pub fn inspect(wiring: &Wiring) -> Result<WiringStatus> {
    let text = store::read_text(wiring.file())?.filter(|text| !text.trim().is_empty());
    let Some(text) = text else { return Ok(WiringStatus::Absent) };
    match wiring {
        Wiring::Own { file, required, .. } => {
            let status = inspect_own(&text, *required);
            ensure_ours(file, &Some(text)).map(|()| status)
        }
        Wiring::Tables { file, entries } => {
            Ok(inspect_shared(&tables::as_json(&text, file)?, "hooks", entries))
        }
        Wiring::Shared { file, section, syntax, entries, .. } => {
            Ok(inspect_shared(&Document::parse(&text, file, *syntax)?.value(), section, entries))
        }
    }
}

fn inspect_own(text: &str, required: Option<&str>) -> WiringStatus {
    // In JSON and in the plugin alike, the binary is named by the last string of a line.
    let strings = text.lines().filter_map(|line| {
        let (_, value) = line.split_once("\": ").or_else(|| line.split_once(" = "))?;
        serde_json::from_str::<String>(value.trim_end_matches(',')).ok()
    });
    let mut programs = strings.filter_map(|string| match is_ours(&string) {
        true => program(&string),
        false => string.starts_with('/').then_some(string),
    });
    match programs.find(|program| is_missing(program)) {
        Some(program) => WiringStatus::MissingProgram(program),
        None if required.is_some_and(|required| !text.contains(required)) => WiringStatus::Outdated,
        None => WiringStatus::Complete,
    }
}

fn inspect_shared(settings: &Value, section: &str, entries: &[HookEntry]) -> WiringStatus {
    let ours = own_hooks(settings, section);
    let command = |hook: &Vec<PathStep>| settings.pointer(&PathStep::join(hook))?["command"].as_str();
    let events = entries.iter().map(|entry| entry.event.clone());
    let missing: Vec<_> =
        events.filter(|event| ours.iter().all(|hook| hook[1] != PathStep::key(event))).collect();
    let is_outdated = |entry: &HookEntry| {
        let mut commands =
            ours.iter().filter(|hook| hook[1] == PathStep::key(&entry.event)).filter_map(command);
        commands.any(|command| entry.outdates(command) && !is_portable(command))
    };
    match ours.iter().filter_map(command).filter_map(program).find(|program| is_missing(program)) {
        _ if ours.is_empty() => WiringStatus::Absent,
        _ if entries.iter().any(is_outdated) => WiringStatus::Outdated,
        Some(program) => WiringStatus::MissingProgram(program),
        None if missing.is_empty() => WiringStatus::Complete,
        None => WiringStatus::MissingEvents(missing),
    }
}

pub fn uninstall(wiring: &Wiring) -> Result<Edit> {
    let (file, before) = (wiring.file().to_owned(), read(wiring.file())?);
    let after = match (wiring, &before) {
        (Wiring::Shared { section, blank, syntax, .. }, Some(text))
            if !text.trim_start_matches('\u{feff}').trim().is_empty() =>
        {
            let (mut document, receipt) =
                (Document::parse(text, &file, *syntax)?, Overwritten::file(&file).load().unwrap_or_default());
            for hook in own_hooks(&document.value(), section).iter().rev() {
                remove_hook(&mut document, hook, &receipt);
            }
            match document.into_text() {
                text if text == *blank && (receipt.created || receipt.blank.is_some()) => receipt.blank,
                text => Some(text),
            }
        }
        (Wiring::Tables { .. }, Some(text)) => {
            let was_created = Overwritten::file(&file).load().is_some_and(|receipt| receipt.created);
            Some(tables::without_ours(text, &file)?).filter(|rest| !(rest.is_empty() && was_created))
        }
        (Wiring::Shared { .. } | Wiring::Tables { .. }, _) => before.clone(),
        (Wiring::Own { .. }, _) => ensure_ours(&file, &before).map_or(before.clone(), |()| None),
    };
    Ok(Edit { file, before, after, receipt: None, warning: None })
}
