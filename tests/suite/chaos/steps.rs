//! What goes wrong in a round, and what people do.

use std::path::Path;

use super::round::{DRAFT, Round, Solo};
use crate::support::*;

#[derive(Clone, Copy, Debug)]
enum Step {
    KillLead,
    DeleteTeam,
    FailToDeleteTeam,
    KillWatcher,
    KillRelay,
    Upgrade,
    SendToSecretary,
    SendToWorker,
    SendToBlocked,
    SuspendSecretary,
    SuspendWorker,
    TypeToWorker,
    TypeToMember,
    ShrinkPanes,
    RespawnMember,
    StopMember,
    CrashMember,
    CrashWorker,
    Nap,
    Cleanup,
    FreezeServer,
    KillServer,
    PowerCut,
}

use Step::*;

/// How often each is drawn.
const WEIGHTS: [(Step, usize); 23] = [
    (KillLead, 5),
    (DeleteTeam, 2),
    (FailToDeleteTeam, 1),
    (KillWatcher, 4),
    (KillRelay, 2),
    (Upgrade, 2),
    (SendToSecretary, 5),
    (SendToWorker, 2),
    (SendToBlocked, 3),
    (SuspendSecretary, 2),
    (SuspendWorker, 2),
    (TypeToWorker, 2),
    (TypeToMember, 2),
    (ShrinkPanes, 2),
    (RespawnMember, 4),
    (StopMember, 2),
    (CrashMember, 2),
    (CrashWorker, 1),
    (Nap, 6),
    (Cleanup, 2),
    (FreezeServer, 1),
    (KillServer, 1),
    (PowerCut, 1),
];

/// What an earlier release may be in the middle of when it is replaced.
const BEFORE_UPGRADE: [Step; 7] =
    [FailToDeleteTeam, KillWatcher, SendToSecretary, SendToWorker, SendToBlocked, RespawnMember, CrashMember];

fn send(w: &World, to: &[&str]) -> String {
    w.run(&[&["send"], to, &["y"]].concat()).ok().trim().into()
}

fn type_draft(w: &World, agent: &Fake) {
    w.tmux(&["send-keys", "-t", &agent.pane, "-l", DRAFT]);
    w.sees(&agent.pane, DRAFT);
}

impl Solo<'_> {
    fn suspend(&mut self) {
        signal(self.fake.pid, Signal::STOP);
        eventually("it stands still", || ps(self.fake.pid, "stat").starts_with('T'));
        self.is_suspended = true;
    }
}

impl Round<'_> {
    pub fn disturb(&mut self) {
        let steps: Vec<Step> = match self.is_under_earlier_release {
            // Version 0.1.0 would end a shared daemon with its team.
            true if !self.shared.is_empty() => BEFORE_UPGRADE.into(),
            true => [&BEFORE_UPGRADE[..], &[KillLead, DeleteTeam]].concat(),
            false => WEIGHTS.iter().flat_map(|&(step, weight)| vec![step; weight]).collect(),
        };
        let (w, recorder, step) = (self.w, self.w.recorder(), steps[self.rng.usize(..steps.len())]);
        let team = &mut self.teams[self.rng.usize(..2)];
        let which = self.rng.usize(..team.members.len());
        let (lead, member) = (&team.lead, &mut team.members[which]);
        self.story.push(format!("{step:?}, with {} under {}", member.fake.pane, lead.pane));
        match step {
            KillLead => {
                team.is_over = true;
                w.kill_if_alive(lead.pid);
            }
            DeleteTeam if !team.is_over => {
                team.is_over = true;
                lead.delete_team("call", true);
            }
            FailToDeleteTeam if !team.is_over => {
                lead.delete_team("refused", false);
                lead.hook("SessionEnd", json!({"reason": "clear"}));
            }
            KillWatcher => w.watcher().into_iter().for_each(|watcher| w.kill(watcher)),
            KillRelay if !self.secretary.is_suspended => {
                self.deliverable.push(send(w, &[]));
                std::thread::sleep(std::time::Duration::from_millis(self.rng.u64(..40)));
                self.secretary.fake.ask("kill_relay", Value::Null);
            }
            Upgrade if let Some(release) = self.next_release.take() => self.upgrade(release),
            SendToSecretary => self.deliverable.push(send(w, &[])),
            SendToWorker => self.deliverable.push(send(w, &["--to", &self.worker.id])),
            SendToBlocked if !self.has_restarted => self.held.push(send(w, &["--to", &self.blocked.pane])),
            SuspendSecretary if !self.has_restarted => {
                self.deliverable.push(send(w, &[]));
                self.secretary.suspend();
            }
            TypeToMember
                if !team.is_over && member.is_intact() && !member.is_stubborn && !member.has_draft =>
            {
                type_draft(w, &member.fake);
                member.has_draft = true;
            }
            ShrinkPanes => {
                let [width, height] =
                    [self.rng.usize(40..70), self.rng.usize(6..12)].map(|size| size.to_string());
                for agent in [&self.secretary.fake, &self.worker.fake, &self.blocked, &member.fake] {
                    w.tmux(&["resize-window", "-t", &agent.pane, "-x", &width, "-y", &height]);
                }
            }
            RespawnMember if !self.has_restarted => {
                member.is_displaced = true;
                let pane = &member.fake.pane;
                let said =
                    w.tmux(&["respawn-pane", "-k", "-t", pane, &recorder, ";", "display", "-p", "done"]);
                self.bystanders.extend((said == "done").then(|| pane.clone()));
            }
            StopMember if !member.is_displaced => {
                member.is_stopped |= w.run(&["stop", &member.fake.pane]).code == 0
            }
            // The remains of a draft on a dead agent's screen are no part of this test.
            CrashMember if !member.has_draft => {
                member.has_crashed = true;
                w.kill_if_alive(member.fake.pid);
            }
            SuspendWorker if self.losses == 0 && self.worker_is_at_rest() => {
                self.worker.suspend();
                w.sees(&self.worker.fake.pane, "Stopped");
                self.deliverable.push(send(w, &["--to", &self.worker.id]));
            }
            TypeToWorker if self.worker_is_at_rest() => {
                type_draft(w, &self.worker.fake);
                self.deliverable.push(send(w, &["--to", &self.worker.id]));
            }
            CrashWorker if self.worker_is_at_rest() => {
                w.kill(self.worker.fake.pid);
                self.resume();
            }
            Cleanup => {
                w.run(&["cleanup"]);
                let orphans =
                    self.teams.iter_mut().filter(|team| team.is_over).flat_map(|team| &mut team.members);
                orphans.for_each(|orphan| orphan.is_stopped |= orphan.fake.is_gone());
            }
            Nap => self.nap(),
            FreezeServer => self.check_silence(),
            KillServer | PowerCut => self.restart(matches!(step, PowerCut)),
            _ => self.story.push("  which does not apply".into()),
        }
    }

    pub fn upgrade(&mut self, release: &Path) {
        self.outdated_watchers.extend(self.w.watcher());
        super::install(self.w, release);
        self.story.push(format!("{} is installed", release.display()));
    }

    /// A paste that is on its way goes to whoever reads next, as the manual says. So nothing is pending when the worker
    /// gives way to its shell, or when a person begins to type.
    fn worker_is_at_rest(&self) -> bool {
        let (w, worker) = (self.w, &self.worker);
        if worker.is_suspended || w.screen(&worker.fake.pane).contains(DRAFT) {
            return false;
        }
        self.wake_watcher();
        let queue = format!(".claude/spool/agent-{}", worker.id);
        let is_message =
            |file: &std::path::PathBuf| !file.file_name().unwrap().to_string_lossy().starts_with('.');
        // A message moves either way between the two, so the first is read twice.
        let folders = [queue.clone(), format!("{queue}/.inflight"), queue];
        eventually("promise 3: the worker has had its messages", || {
            !folders.iter().flat_map(|folder| w.files(folder)).any(|file| is_message(&file))
        });
        worker.fake.ask("pid", Value::Null);
        true
    }

    /// The new server hands out the old ids again, to panes of the user's.
    fn restart(&mut self, is_power_cut: bool) {
        let w = self.w;
        self.check_untouched();
        self.check_unsaid();
        let (server, solos) = (w.server_pid(), [self.secretary.fake.pid, self.worker.fake.pid]);
        let mut stirring = self.rng.bool().then(|| self.stir_napper());
        if is_power_cut {
            let panes = w.tmux(&["list-panes", "-aF", "#{?pane_dead,,#{pane_pid}}"]);
            let panes = panes.split_whitespace().map(|pid| pid.parse().unwrap());
            let teams = self
                .teams
                .iter()
                .flat_map(|team| team.members.iter().map(|member| &member.fake).chain([&team.lead]));
            let agents = teams.chain([&self.blocked]).map(|agent| agent.pid).filter(|&pid| w.is_own(pid));
            let all: Vec<u32> =
                w.watcher().into_iter().chain([server]).chain(solos).chain(panes).chain(agents).collect();
            // None of them may see another go.
            all.iter().for_each(|&pid| signal(pid, Signal::STOP));
            all.iter().for_each(|&pid| signal(pid, Signal::KILL));
        } else {
            w.tmux(&["kill-server"]);
        }
        eventually("all is down", || !is_alive(server) && !solos.into_iter().any(is_alive));
        stirring.iter_mut().for_each(|command| _ = command.wait());
        w.start_server("default");
        self.bystanders = (0..14).map(|_| w.pane(&w.recorder())).collect();
        self.has_restarted = true;
        for team in &mut self.teams {
            team.is_over = true;
            team.members.iter_mut().for_each(|member| member.is_displaced = true);
        }
        self.resume();
        self.secretary.follow(w);
    }

    fn resume(&mut self) {
        let w = self.w;
        let is_lost = || w.run_without_watcher(&["resume", "--json"]).stdout.contains(&self.worker.id);
        eventually("promise 7: the worker is said to be lost", is_lost);
        let ran = w.run(&["resume", "--all", "--json"]);
        let was_killed = |pid: &Value| {
            let mut members = self.teams.iter().flat_map(|team| &team.members);
            let mut leads = self.teams.iter().filter(|team| team.is_over).map(|team| &team.lead);
            members.any(|member| *pid == member.fake.pid) || leads.any(|lead| *pid == lead.pid)
        };
        for result in ran.json()["results"].as_array().unwrap() {
            // One that died before the first look is known only from its hooks, and that must be said.
            let record = w.record(result["id"].as_str().unwrap());
            let is_unseen = was_killed(&record["runs"][0]["process"]["pid"])
                && record["launch"]["command"].is_null()
                && result["message"].as_str().unwrap().contains("how it was started is not known");
            let is_back =
                ["resumed", "started_afresh", "asleep"].contains(&result["outcome"].as_str().unwrap());
            assert!(is_back || is_unseen, "promise 7: {ran:#?}");
        }
        self.losses += 1;
        self.worker.follow(w);
    }
}
