//! The checks. They look from outside, at tmux, the processes and the files: `status` would do the watcher's work.

use super::round::{DRAFT, Member, Round, WORKER_FLAGS, last_run, records};
use crate::support::*;

impl Round<'_> {
    pub fn check(&mut self) {
        self.check_hooks();
        self.check_upgrades();
        self.check_drafts();
        self.check_unsaid();
        self.let_people_finish();
        self.check_nothing_is_left();
        self.check_napper();
        self.check_messages();
        self.check_silence();
        self.check_conversations();
        self.check_untouched();
    }

    /// An agent that runs and is not suspended.
    fn hook_runner(&self) -> &Fake<'_> {
        if self.has_restarted { &self.worker.fake } else { &self.blocked }
    }

    fn drafting(&self) -> impl Iterator<Item = &Member<'_>> {
        let members = self.teams.iter().flat_map(|team| &team.members);
        members.filter(|member| member.has_draft && member.is_intact())
    }

    /// Any hook starts a watcher again, and this one says nothing else.
    pub fn wake_watcher(&self) {
        let agent = self.hook_runner();
        eventually("a hook starts a watcher", || {
            self.w.watcher().is_some() || !agent.hook_output("Notification", json!({})).is_empty()
        });
    }

    fn check_upgrades(&self) {
        eventually("each watcher of a replaced binary has left", || {
            self.w.watcher().is_none_or(|watcher| !self.outdated_watchers.contains(&watcher))
        });
    }

    /// Promises 1 and 4.
    pub fn check_untouched(&self) {
        let panes = self.w.tmux(&["list-panes", "-a", "-F#{pane_id} #{pane_dead}"]);
        let is_open = |pane: &String| panes.lines().any(|line| line == format!("{pane} 0"));
        assert!(self.bystanders.iter().all(is_open), "promise 1: {:?} in {panes}", self.bystanders);
        assert_eq!(self.w.read("bystander.input"), "", "promise 1");
        for member in self.living() {
            let is_untouched = member.fake.input().replace(DRAFT, "").trim_matches('\x15').is_empty();
            assert!(is_alive(member.fake.pid) && is_untouched, "promise 1: {}", member.fake.pane);
        }
        for team in &self.teams {
            let lead = &team.lead;
            assert!(
                lead.input().is_empty() && (team.is_over || is_alive(lead.pid)),
                "promise 1: {}",
                lead.pane
            );
        }
        let solos = [self.secretary.fake.pid, self.worker.fake.pid];
        assert!(solos.into_iter().all(is_alive), "promise 1: a solo agent");
        // After a restart, the user's pane that a job came from is gone.
        let is_spared = self.has_restarted || self.shared.iter().copied().all(is_alive);
        assert!(is_spared, "promise 1: the shared daemons and their jobs {:?}", self.shared);
        assert_eq!(self.blocked.input(), "", "promise 4");
    }

    /// Promise 1: no automatic stop takes a draft.
    fn check_drafts(&self) {
        self.wake_watcher();
        self.w.await_pass();
        for member in self.drafting() {
            assert!(
                is_alive(member.fake.pid) && member.fake.input() == DRAFT,
                "promise 1: {}",
                member.fake.pane
            );
        }
    }

    /// Promise 4: nothing has reached the worker's shell, or joined its draft.
    pub fn check_unsaid(&self) {
        let (worker, screen) = (&self.worker, self.w.screen(&self.worker.fake.pane));
        if worker.is_suspended {
            assert!(screen.ends_with("ready>") && !screen.contains("not found"), "promise 4: {screen}");
        }
        assert!(worker.fake.input().split_once(DRAFT).is_none_or(|(_, after)| after.is_empty()), "promise 4");
    }

    /// They clear their drafts, and resume what they had suspended.
    fn let_people_finish(&self) {
        let (w, worker) = (self.w, &self.worker.fake);
        for member in self.drafting() {
            w.tmux(&["send-keys", "-t", &member.fake.pane, "C-u"]);
        }
        if worker.input().ends_with(DRAFT) {
            w.tmux(&["send-keys", "-t", &worker.pane, "C-u"]);
        }
        if self.worker.is_suspended {
            w.type_line(&worker.pane, "fg");
            worker.ask("raw", Value::Null);
            worker.ask("screen", "ready");
        }
        signal(self.secretary.fake.pid, Signal::CONT);
    }

    /// Promise 2.
    fn check_nothing_is_left(&self) {
        // In a shell of the user's, a child that has lost its parent before it was seen is only a suspect.
        let is_named = |member: &Member, child: u32| {
            member.is_guest && member.has_crashed && self.w.log().contains(&format!("{child}"))
        };
        for team in &self.teams {
            let is_due = |member: &&Member| !member.is_displaced && (team.is_over || member.is_stopped);
            for member in team.members.iter().filter(is_due) {
                eventually(&format!("promise 2: nothing of {} is left", member.fake.pane), || {
                    member.fake.is_gone()
                        && member.child.is_none_or(|child| !is_alive(child) || is_named(member, child))
                });
            }
        }
        eventually("living teams are tracked", || self.living().all(|member| self.is_recorded(&member.fake)));
    }

    /// Promise 3. A message has arrived if it is a prompt in some conversation.
    fn check_messages(&self) {
        let w = self.w;
        let times_heard = |id: &str| {
            let transcripts = w.files(".claude/projects/fake").into_iter();
            transcripts.map(|path| std::fs::read_to_string(path).unwrap().matches(id).count()).sum::<usize>()
        };
        let is_confirmed = |id: &str| w.log().contains(&format!("message.confirmed id={id}"));
        // A resumed agent is blocked no longer.
        let (released, held) =
            if self.has_restarted { (&self.held[..], &[][..]) } else { (&[][..], &self.held[..]) };
        for id in self.deliverable.iter().chain(released) {
            eventually(&format!("promise 3: {id} is confirmed"), || is_confirmed(id));
        }
        w.await_pass();
        for id in self.deliverable.iter().chain(released) {
            assert_eq!(times_heard(id), 1, "promise 3: how often {id} was heard");
        }
        for id in held {
            let is_queued = w.sh(&format!("ls ~/.claude/spool/*/ | grep -q {id}")).code == 0;
            assert!(is_queued && !is_confirmed(id), "promise 3: {id} waits");
        }
        assert!(!self.worker.fake.prompts().concat().contains(DRAFT), "promise 4: the draft was submitted");
    }

    /// Promise 5.
    fn check_hooks(&self) {
        let agent = self.hook_runner();
        let wrong_shape = r#"{"hook_event_name": "PostToolUse", "tool_name": "Agent", "tool_response": 1}"#;
        for payload in ["", "{\"hook_event_name\": ", "[]", wrong_shape] {
            let ran = agent.run("supervise hook && supervise hook --no-such-flag", payload);
            assert!(ran.code == 0 && ran.stdout.is_empty() && ran.stderr.is_empty(), "promise 5: {ran:?}");
        }
    }

    /// Promise 6: a server that does not answer costs no record, with the watcher or with a command.
    pub fn check_silence(&self) {
        let (w, server) = (self.w, self.w.server_pid());
        self.wake_watcher();
        let recorded: Vec<_> = self.living().filter(|member| self.is_recorded(&member.fake)).collect();
        signal(server, Signal::STOP);
        eventually("it stands still", || ps(server, "stat").starts_with('T'));
        w.await_pass();
        w.run(&["cleanup"]).fails("does not answer");
        assert!(
            recorded.iter().all(|member| self.is_recorded(&member.fake)),
            "promise 6: a record was dropped"
        );
        signal(server, Signal::CONT);
    }

    /// Promise 7: each end is on record, and what was lost is back as it was, once.
    fn check_conversations(&self) {
        let (w, worker) = (self.w, &self.worker);
        let runs = w.record(&worker.id)["runs"].take();
        let ends: Vec<_> = runs.as_array().unwrap().iter().map(|run| run["end"].as_str()).collect();
        let is_loss = |end: &Option<&str>| matches!(end, Some("crashed" | "server_lost"));
        assert!(
            ends.len() == self.losses + 1 && ends[..self.losses].iter().all(is_loss),
            "promise 7: {runs}"
        );
        assert!(ends[self.losses].is_none(), "promise 7: it runs, and is said to have ended: {runs}");
        for solo in [worker, &self.secretary] {
            assert_eq!(solo.fake.session(), solo.session, "promise 7");
        }
        let flags = worker.fake.start()["flags"].take();
        assert!(flags.as_array().unwrap().windows(2).any(|pair| pair == WORKER_FLAGS), "promise 7: {flags}");
        let is_true =
            |run: &Value| !run["end"].is_null() || is_alive(run["process"]["pid"].as_u64().unwrap() as u32);
        for id in records(w).iter().filter_map(|record| record["id"].as_str()) {
            eventually(&format!("promise 7: the end of {id} is noticed"), || {
                let record = w.record(id);
                record.is_null() || is_true(last_run(&record))
            });
        }
    }
}
