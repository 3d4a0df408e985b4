//! Reaching a thread through the daemon that runs it. The daemon knows no panes, so the thread must be proved first.

use std::io;
use std::iter::repeat;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::asked::DaemonRequest;
use super::grammar::GRAMMAR;
use super::rpc::{self, ANSWERS_WITHIN, Rpc};
use super::{Codex, requests, rollout};
use crate::clients::inbox::PostError;
use crate::clients::instance::Instance;
use crate::clients::json::Fields;
use crate::clients::protocol::{Connection, Protocol, Submission};
use crate::model::mod_report::Fate;
use crate::model::request::{Call, Decision, NamedRequest, Permission, Response};
use crate::sys::process::{self, kind};

/// A thread's open requests come this close together.
const REPEATED_WITHIN: Duration = Duration::from_millis(20);

struct Thread {
    rpc: Rpc,
    id: String,
    is_asking: bool,
}

/// False if it runs its threads itself, or has them run elsewhere.
pub(super) fn may_run(agent: &Instance) -> bool {
    let is_of_a_thread = |path: &Path| {
        ["thread-writer-locks", "sessions"]
            .iter()
            .any(|folder| path.parent().is_some_and(|parent| parent.iter().any(|part| part == *folder)))
    };
    rpc::socket(agent.home).exists()
        && GRAMMAR
            .parse(kind::arguments(&process::argv(agent.process.pid)))
            .is_ok_and(|line| !line.has("--no-daemon --remote --cloud"))
        && !process::open_files(agent.process.pid).iter().any(|path| is_of_a_thread(path))
}

/// The threads that a pane can show. A subagent's is left to keys: its dialog would stay after the daemon had the answer.
fn loaded(rpc: &mut Rpc) -> Result<Vec<Value>> {
    let listed = rpc.call("thread/loaded/list", json!({}))?;
    let ids =
        listed["data"].as_array().filter(|_| listed["nextCursor"].is_null()).context("no whole list")?;
    let asked =
        ids.iter().map(|id| rpc.ask("thread/read", json!({"threadId": id}))).collect::<Result<Vec<_>>>()?;
    let mut threads = Vec::new();
    for id in asked {
        // One that has been unloaded since is refused.
        threads.extend(rpc.reply(id)?.map(|mut read| read["thread"].take()));
    }
    threads.retain(|thread| thread["ephemeral"] != true && thread["parentThreadId"].is_null());
    Ok(threads)
}

/// The client writes its thread's name into the title, and that of its folder or its repository. That thread is loaded.
/// So if one alone fits, and works in the pane's own `folder`, it is the one.
fn shown_by<'a>(title: &str, folder: &Path, threads: &'a [Value]) -> Option<&'a str> {
    let parts: Vec<&str> = title.split(" | ").collect();
    let (place, before) = parts.split_last()?;
    let may_fit = |thread: &&Value| {
        let cwd = Path::new(thread.text("/cwd"));
        cwd == folder || cwd.iter().any(|part| part == *place)
    };
    let rivals: Vec<&Value> = threads.iter().filter(may_fit).collect();
    let has_name =
        |thread: &&&Value| thread["name"].as_str().is_some_and(|name| before.last() == Some(&name));
    let thread = match (&rivals[..], &rivals.iter().filter(has_name).collect::<Vec<_>>()[..]) {
        (_, [named]) => named,
        // A title gets its name a moment after its thread, so one with no name proves nothing beside another thread.
        ([only], _)
            if only["name"].is_null() && before.iter().all(|part| part.ends_with("Action Required")) =>
        {
            only
        }
        _ => return None,
    };
    let is_here = Path::new(thread.text("/cwd")) == folder && folder.iter().any(|part| part == *place);
    thread["id"].as_str().filter(|_| is_here)
}

/// Where its threads work.
fn folder(agent: &Instance) -> Option<PathBuf> {
    let line = GRAMMAR.parse(kind::arguments(&process::argv(agent.process.pid))).ok()?;
    agent.cwd.join(line.values("-C --cd").last().unwrap_or_default()).canonicalize().ok()
}

impl Protocol for Codex {
    fn name(&self) -> &'static str {
        "its daemon"
    }

    fn connect(&self, agent: &Instance) -> Result<Box<dyn Connection>, &'static str> {
        if !may_run(agent) {
            return Err("it does not run under its client's daemon");
        }
        let mut rpc = Rpc::open(agent.home).or(Err("its client's daemon does not answer"))?;
        let threads = loaded(&mut rpc).or(Err("its client's daemon does not list its threads"))?;
        let id = folder(agent)
            .and_then(|folder| shown_by(rollout::title(agent), &folder, &threads))
            .ok_or("its title does not tell its thread from the daemon's others")?;
        let is_asking = threads.iter().any(|it| it["id"] == id && !it["status"]["activeFlags"][0].is_null());
        Ok(Box::new(Thread { rpc, id: id.into(), is_asking }))
    }

    /// A daemon that hangs may yet read the prompt.
    fn fate(&self, agent: &Instance, _order: &str) -> Option<Fate> {
        let has_none = |error: &anyhow::Error| {
            error.downcast_ref::<io::Error>().is_some_and(|error| {
                matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused)
            })
        };
        Rpc::open(agent.home).is_err_and(|error| !has_none(&error)).then_some(Fate::Held)
    }

    fn replaces_keys(&self) -> bool {
        true
    }

    fn takes_leading_slash(&self) -> bool {
        true
    }

    fn describe(&self, request: &NamedRequest, folder: &Path) -> Option<(Call, Permission)> {
        requests::describe(request, folder)
    }

    fn doing(&self, request: &NamedRequest, folder: &Path) -> Option<Call> {
        requests::guess_from_script(request).or_else(|| Some(requests::describe(request, folder)?.0))
    }
}

impl Thread {
    /// Has the daemon repeat its open requests, and returns them with the items of the turn, if those are wanted.
    /// A subscriber keeps a thread loaded after its pane has gone, so this subscription ends with the connection.
    fn subscribe(&mut self, wants_items: bool) -> Option<(Vec<DaemonRequest>, Value)> {
        let last_turn = wants_items.then(|| json!({"limit": 1, "itemsView": "full"}));
        let params = json!({"threadId": self.id, "excludeTurns": true, "initialTurnsPage": last_turn});
        let thread = self.is_asking.then(|| self.rpc.call("thread/resume", params))?.ok()?;
        let limits = [ANSWERS_WITHIN].into_iter().chain(repeat(REPEATED_WITHIN));
        let asked =
            limits.map_while(|limit| self.rpc.take(limit, DaemonRequest::is_one).ok()).map(DaemonRequest);
        Some((asked.collect(), thread["initialTurnsPage"]["data"][0]["items"].clone()))
    }
}

impl Connection for Thread {
    /// The turn gets the policy that the pane last set, since none is named. A turn that runs takes the prompt in.
    fn submit(&mut self, prompt: &Submission) -> Result<(), PostError> {
        let params = json!({"threadId": self.id, "input": [{"type": "text", "text": prompt.text}]});
        match self.rpc.ask("turn/start", params).and_then(|id| self.rpc.reply(id)) {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(refusal)) => Err(PostError::NotSent(io::Error::other(refusal))),
            Err(error) => Err(PostError::Interrupted(io::Error::other(error))),
        }
    }

    fn interrupt(&mut self) -> Result<bool> {
        let turns = self.rpc.call("thread/turns/list", json!({"threadId": self.id, "limit": 1}))?;
        let turn = &turns["data"][0];
        if turn["status"] != "inProgress" {
            return Ok(false);
        }
        self.rpc.call("turn/interrupt", json!({"threadId": self.id, "turnId": turn["id"]})).map(|_| true)
    }

    fn is_asking(&self) -> bool {
        self.is_asking
    }

    fn pending(&mut self, known: Option<&NamedRequest>) -> Vec<NamedRequest> {
        let (all, items) = self.subscribe(true).unwrap_or_default();
        let named = |asked: &DaemonRequest| {
            known.filter(|known| asked.is_for(known)).cloned().or_else(|| asked.named(&items))
        };
        all.iter().filter_map(named).collect()
    }

    fn answer(&mut self, request: &NamedRequest, response: &Response) -> Result<bool> {
        let (all, _) = self.subscribe(false).unwrap_or_default();
        // A no cannot allow too much, so any request of that call will do.
        let is_no = response.decision == Decision::Deny;
        let is_it = |asked: &&DaemonRequest| asked.is_for(request) || is_no && asked.is_of_call(request);
        let Some(asked) = all.iter().find(is_it) else { return Ok(false) };
        // A question has no "no". Like Esc in the pane, a denial ends the turn.
        if is_no && asked.is_question() {
            return self.interrupt();
        }
        self.rpc.send(&json!({"id": asked.0["id"], "result": asked.result(response)}))?;
        let is_over = |message: &Value| {
            message["method"] == "serverRequest/resolved" && message["params"]["requestId"] == asked.0["id"]
        };
        self.rpc
            .take(4 * ANSWERS_WITHIN, is_over)
            .context("the answer was sent, and not seen to be taken")
            .map(|_| true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_taken_only_if_no_other_fits_the_title() {
        let thread = |id: &str, name: Option<&str>, cwd: &str| json!({"id": id, "name": name, "cwd": cwd});
        let (named, blank) = (thread("a", Some("Fix it"), "/p/shop"), thread("b", None, "/p/shop"));
        let both = [named.clone(), blank.clone()];
        let below = [blank.clone(), thread("c", None, "/p/shop/sub")];
        assert_eq!(shown_by("shop", "/p/shop/sub".as_ref(), &below), None);
        assert_eq!(shown_by("shop", "/p/shop/sub".as_ref(), &below[..1]), None);
        assert_eq!(shown_by("shop", "/p/shop/sub".as_ref(), &below[1..]), Some("c"));
        let shown_by =
            |title, threads: &[Value]| shown_by(title, "/p/shop".as_ref(), threads).map(str::to_owned);
        assert_eq!(shown_by("Fix it | shop", &both), Some("a".into()));
        assert_eq!(shown_by("[ ! ] Action Required | Fix it | shop", &both), Some("a".into()));
        assert_eq!(shown_by("shop", &both), None);
        assert_eq!(shown_by("shop", &[blank.clone(), thread("c", None, "/p/api")]), Some("b".into()));
        assert_eq!(shown_by("shop", &[blank.clone(), thread("c", None, "/q/shop")]), None);
        assert_eq!(shown_by("Fix it | shop", &[named.clone(), thread("c", Some("Fix it"), "/p/shop")]), None);
        assert_eq!(shown_by("Other | shop", &[blank]), None);
        assert_eq!(shown_by("Fix it | api", &[named]), None);
    }
}
