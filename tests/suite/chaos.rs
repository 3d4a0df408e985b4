//! Several teams among bystanders, while all goes wrong. After each round the six promises must hold.
//!
//! `CHAOS_ROUNDS=1000` runs long, and `CHAOS_SEED=N` begins at the round that a failure names.

use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;

use crate::support::*;

#[test]
fn the_promises_hold() {
    let number = |name, usual: u64| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (next, rounds) = (AtomicU64::new(number("CHAOS_SEED", 0)), number("CHAOS_ROUNDS", 12));
    let end = next.load(Ordering::Relaxed) + rounds;
    let work = || {
        let seeds =
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&seed| seed < end);
        seeds.filter(|&seed| std::thread::spawn(move || play(seed)).join().is_err()).collect::<Vec<_>>()
    };
    let failed = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(work)).map(|worker| worker.join().unwrap()).concat()
    });
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

struct Member<'a> {
    fake: Fake<'a>,
    child: Option<u32>,
    /// Its shell may count as the user's, and then so does whatever has lost its parent there.
    may_be_guest: bool,
    /// It was named in a `stop`.
    is_stopped: bool,
    has_crashed: bool,
    /// Its pane was respawned, or went with its server.
    is_displaced: bool,
}

struct Team<'a> {
    lead: Fake<'a>,
    members: Vec<Member<'a>>,
    is_over: bool,
}

struct Round<'a> {
    w: &'a World,
    rng: Rng,
    teams: Vec<Team<'a>>,
    secretary: Fake<'a>,
    /// It shows a dialog or holds a draft, so nothing may be typed into it.
    blocked: Fake<'a>,
    /// The user's own panes, which add every key to the bystander's file.
    bystanders: Vec<String>,
    messages: Vec<String>,
    has_restarted: bool,
    story: Vec<String>,
}

fn play(seed: u64) {
    let (w, mut rng) = (
        &World::with_config("[teams]\norphan_grace = '50ms'\n[alerts]\nsound = false\ndesktop = false"),
        Rng::with_seed(seed),
    );
    let (secretary, blocked) = (w.claude(["inbox", "status"][rng.usize(..2)]), w.claude("status"));
    secretary.show("ready", "idle");
    w.tmux(&["rename-window", "-t", &secretary.pane, "secretary"]);
    // With a status file that lags, only the screen protects it.
    blocked.ask("screen", ["dialog", "ready"][rng.usize(..2)]);
    blocked.ask("draft", "half typed");
    let story = vec![format!("seed {seed}")];
    let mut round = Round {
        w,
        rng,
        teams: Vec::new(),
        secretary,
        blocked,
        bystanders: Vec::new(),
        messages: Vec::new(),
        has_restarted: false,
        story,
    };
    (0..2).for_each(|_| round.add_team());
    (0..round.rng.usize(4..9)).for_each(|_| round.disturb());
    round.check();
}

impl<'a> Round<'a> {
    fn recorder(&self) -> String {
        format!("stty raw -echo; exec cat >>{}", self.w.path("bystander.input").display())
    }

    fn add_team(&mut self) {
        let lead = self.w.claude("");
        let members = (0..self.rng.usize(1..4)).map(|_| self.spawn(&lead)).collect();
        self.teams.push(Team { lead, members, is_over: false });
    }

    /// A spawn whose hooks are dropped, repeated and reordered, with a pane of the user's opened in its midst.
    fn spawn(&mut self, lead: &Fake<'a>) -> Member<'a> {
        let (name, kind) = (self.w.unique("m"), [Mate::Current, Mate::Legacy][self.rng.usize(..2)]);
        let traits =
            ["", "", "", "", "quiet", "quiet", "busy", "busy", "busy", "stubborn"][self.rng.usize(..10)];
        let is_announced = self.rng.usize(..2) == 1;
        is_announced.then(|| lead.before_spawn(&name));
        let fake = lead.open_mate(kind, &name, traits);
        if self.rng.bool() {
            self.bystanders.push(self.w.pane(&self.recorder()));
        }
        // Without flags, only the tool's response says which lead's it is.
        let mut late = vec![true; self.rng.usize(usize::from(matches!(kind, Mate::Legacy))..3)];
        late.extend(vec![false; self.rng.usize(..2)]);
        self.rng.shuffle(&mut late);
        late.iter().for_each(|&is_after| {
            if is_after { lead.after_spawn(&name, &fake.pane) } else { lead.before_spawn(&name) }
        });
        self.story.push(format!(
            "{name} in {} under {}, legacy {}, {traits:?}, {late:?}",
            fake.pane,
            lead.pane,
            matches!(kind, Mate::Legacy)
        ));
        if matches!(kind, Mate::Legacy) {
            // If a late hook has put its pane in the "before" snapshot, only its own word can admit it.
            fake.hook("TeammateIdle", json!({"team_name": "demo", "teammate_name": name}));
        }
        let child = self.rng.bool().then(|| fake.spawn("exec sleep 600"));
        Member {
            fake,
            child,
            may_be_guest: matches!(kind, Mate::Legacy) && !is_announced,
            is_stopped: false,
            has_crashed: false,
            is_displaced: false,
        }
    }

    fn disturb(&mut self) {
        let (w, recorder, choice) = (self.w, self.recorder(), self.rng.usize(..20));
        let which = self.rng.usize(..self.teams.len());
        let Team { lead, members, is_over } = &mut self.teams[which];
        let which = self.rng.usize(..members.len());
        let member = &mut members[which];
        self.story.push(format!("step {choice} on {} under {}", member.fake.pane, lead.pane));
        match choice {
            0..=2 => (*is_over, ()) = (true, w.kill_if_alive(lead.pid)),
            3..=5 => w.watcher().into_iter().for_each(|watcher| w.kill(watcher)),
            6..=8 => self.messages.push(w.run(&["send", "a message"]).ok().trim().into()),
            _ if self.has_restarted => drop(w.run(&["cleanup"])),
            9 | 10 => {
                self.messages.push(w.run(&["send", "--to", &self.blocked.pane, "y"]).ok().trim().into())
            }
            11 | 12 => {
                member.is_displaced = true;
                let pane = &member.fake.pane;
                let said =
                    w.tmux(&["respawn-pane", "-k", "-t", pane, &recorder, ";", "display", "-p", "done"]);
                self.bystanders.extend((said == "done").then(|| pane.clone()));
            }
            13 if is_alive(lead.pid) => (*is_over, ()) = (true, lead.delete_team("call", true)),
            14 if !member.is_displaced => member.is_stopped |= w.run(&["stop", &member.fake.pane]).code == 0,
            15 => {
                (member.has_crashed, member.child) = (true, member.child.filter(|_| !member.may_be_guest));
                w.kill_if_alive(member.fake.pid);
            }
            16 if is_alive(lead.pid) => {
                lead.delete_team("refused", false);
                lead.hook("SessionEnd", json!({"reason": "clear"}));
                for payload in [
                    "",
                    "{\"hook_event_name\": ",
                    "[]",
                    r#"{"hook_event_name": "PostToolUse", "tool_name": "Agent", "tool_response": 1}"#,
                ] {
                    let ran = lead.run("supervise hook --no-such-flag; supervise hook", payload);
                    assert!(
                        ran.code == 0 && ran.stdout.is_empty() && ran.stderr.is_empty(),
                        "promise 5: {ran:?}"
                    );
                }
            }
            17 if self.rng.bool() => self.freeze(),
            18 => self.restart(),
            _ => drop(w.run(&["cleanup"])),
        }
    }

    /// The members that nothing has given a reason to stop.
    fn living(&self) -> impl Iterator<Item = &Member<'a>> {
        let members = self.teams.iter().filter(|team| !team.is_over).flat_map(|team| &team.members);
        members.filter(|member| !member.is_stopped && !member.is_displaced && !member.has_crashed)
    }

    fn is_recorded(&self, member: &Member) -> bool {
        self.w.members().iter().any(|entry| entry.ends_with(&format!(" {}", member.fake.pane)))
    }

    fn freeze(&self) {
        let (server, recorded): (_, Vec<_>) =
            (self.w.server_pid(), self.living().filter(|member| self.is_recorded(member)).collect());
        signal(server, Signal::STOP);
        self.w.run(&["cleanup"]).fails("does not answer");
        assert!(
            recorded.iter().all(|member| self.is_recorded(member)),
            "promise 6: silence dropped a record"
        );
        signal(server, Signal::CONT);
    }

    /// The new server hands out the old ids again, to panes of the user's.
    fn restart(&mut self) {
        self.check_untouched();
        let server = self.w.server_pid();
        self.w.tmux(&["kill-server"]);
        eventually("the server ends", || !is_alive(server));
        self.w.start_server("default");
        self.bystanders = (0..14).map(|_| self.w.pane(&self.recorder())).collect();
        self.has_restarted = true;
        for team in &mut self.teams {
            team.is_over = true;
            team.members.iter_mut().for_each(|member| member.is_displaced = true);
        }
    }

    fn check_untouched(&self) {
        let panes = self.w.tmux(&["list-panes", "-a", "-F#{pane_id} #{pane_dead}"]);
        let is_open = |pane: &String| panes.lines().any(|line| line == format!("{pane} 0"));
        assert!(
            self.bystanders.iter().all(is_open) && self.w.read("bystander.input").is_empty(),
            "promise 1: {panes}"
        );
        assert!(
            self.living().all(|member| member.fake.is_untouched()),
            "promise 1: a member of a living team"
        );
        let mut leads = self.teams.iter().map(|team| (&team.lead, team.is_over));
        assert!(
            leads.all(|(lead, is_over)| lead.input().is_empty() && (is_over || is_alive(lead.pid))),
            "promise 1: a lead"
        );
        assert_eq!(self.blocked.input(), "", "promise 4");
    }

    fn check(&self) {
        let w = self.w;
        let is_due =
            |team: &Team, member: &Member| !member.is_displaced && (team.is_over || member.is_stopped);
        let due: Vec<&Member> = self
            .teams
            .iter()
            .flat_map(|team| team.members.iter().filter(|member| is_due(team, member)))
            .collect();
        // Any command or hook starts a watcher again.
        eventually("promise 2: nothing of a finished team is left", || {
            w.run(&["status"]).code == 0
                && due.iter().all(|member| member.fake.is_gone() && !member.child.is_some_and(is_alive))
        });
        eventually("living teams are tracked", || self.living().all(|member| self.is_recorded(member)));
        eventually("promise 3: each message is queued, or heard once and confirmed", || {
            let listed = w.run(&["queue", "--json"]).json()["messages"].clone();
            let (log, heard) = (w.log(), self.secretary.prompts().concat());
            self.messages.iter().all(|id| {
                match listed.as_array().unwrap().iter().find(|message| message["id"] == *id) {
                    Some(message) => self.has_restarted || message["to"] != "secretary",
                    None => {
                        heard.matches(id).count() == 1 && log.contains(&format!("message.confirmed id={id}"))
                    }
                }
            })
        });
        self.check_untouched();
    }
}

impl Drop for Round<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- story\n{}", self.story.join("\n"));
        }
    }
}
