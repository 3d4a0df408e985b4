//! An agent that is put to sleep and woken, while any of the processes that do it may be killed.

use std::process::{Child, Stdio};
use std::time::Duration;

use super::round::Round;
use crate::support::*;

impl Round<'_> {
    /// Starts the next change, and returns at some moment in the middle of it.
    pub fn stir_napper(&mut self) -> Child {
        let (w, id) = (self.w, &self.napper.id);
        let words = match w.by_id(id)["state"].as_str() {
            Some("asleep") if self.rng.bool() => {
                self.deliverable.push(w.run(&["send", "--to", id, "y"]).ok().trim().into());
                ["last", id]
            }
            Some("asleep") => ["resume", id],
            _ => ["sleep", id],
        };
        let command = w
            .command(w.path("bin/supervise"))
            .args(words)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let moment = self.rng.u64(..250);
        self.story.push(format!("  {} for {moment} ms", words[0]));
        std::thread::sleep(Duration::from_millis(moment));
        command.unwrap()
    }

    pub fn nap(&mut self) {
        for _ in 0..self.rng.usize(1..4) {
            let (w, mut command) = (self.w, self.stir_napper());
            let sleep = w.sh(&format!("cat ~/.claude/supervise/hosts/*/asleep/{}.json", self.napper.id));
            let sleep: Value = serde_json::from_str(&sleep.stdout).unwrap_or_default();
            let is_ours = |pid: &u32| ps(*pid, "args").contains(&self.napper.id);
            let victim = ["nobody", "watcher", "sleeper", "mover"][self.rng.usize(..4)];
            self.story.push(format!("  {victim} is killed"));
            let pid = sleep[victim]["pid"].as_u64().map(|pid| pid as u32).filter(is_ours);
            pid.or(w.watcher().filter(|_| victim == "watcher"))
                .into_iter()
                .for_each(|pid| signal(pid, Signal::KILL));
            command.wait().unwrap();
            self.check_napper();
        }
    }

    /// Promise 7: it is awake, asleep or lost, and never gone or there twice. One that is lost is brought back.
    pub fn check_napper(&self) {
        let (w, id) = (self.w, &self.napper.id);
        self.wake_watcher();
        eventually("promise 7: the napper is awake or asleep", || {
            let status = w.run(&["status", "--json"]).json();
            let is_it = |agent: &&Value| agent["id"] == *id || agent["session"] == self.napper.session;
            let listed: Vec<&Value> = status["agents"]
                .as_array()
                .unwrap()
                .iter()
                .filter(is_it)
                .filter(|agent| agent["state"] != "exited")
                .collect();
            assert!(listed.len() < 2, "promise 7: it is there twice: {listed:?}");
            if status["lost"].as_array().unwrap().iter().any(|lost| lost["id"] == *id) {
                w.run(&["resume", id]);
            }
            listed.first().is_some_and(|agent| {
                ["idle", "done", "asleep"].contains(&agent["state"].as_str().unwrap())
                    && w.format(agent["pane"].as_str().unwrap_or("%0"), "#{pane_input_off}") == "0"
            })
        });
    }
}
