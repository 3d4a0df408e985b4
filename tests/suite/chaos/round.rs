//! Who is there in a round, and what has been done to them.

use std::path::Path;

use fastrand::Rng;

use crate::support::*;

pub const DRAFT: &str = "half typed";
/// What limits the worker, and so must come back with it.
pub const WORKER_FLAGS: [&str; 2] = ["--disallowedTools", "Write"];
/// It starts a job for whoever writes a pane's variables to its pipe.
const JOB_SERVER: &str = "read -r variables <\"$1\"; env $variables sleep 600 & echo $! >\"$1.job\"; wait";

pub struct Member<'a> {
    pub fake: Fake<'a>,
    pub is_stubborn: bool,
    pub child: Option<u32>,
    /// Its shell was there before the lead's first snapshot, and so counts as the user's.
    pub is_guest: bool,
    /// It was named in a `stop`, or was an orphan at a `cleanup`.
    pub is_stopped: bool,
    pub has_crashed: bool,
    /// Its pane was respawned, or went with its server.
    pub is_displaced: bool,
    pub has_draft: bool,
}

pub struct Team<'a> {
    pub lead: Fake<'a>,
    pub members: Vec<Member<'a>>,
    pub is_over: bool,
    has_snapshot: bool,
}

/// An agent of no team. After a resume it is another process.
pub struct Solo<'a> {
    pub fake: Fake<'a>,
    pub id: String,
    pub session: String,
    pub is_suspended: bool,
}

pub struct Round<'a> {
    pub w: &'a World,
    pub rng: Rng,
    /// The binary that the next upgrade installs.
    pub next_release: Option<&'a Path>,
    /// It may lack what is checked here, so nothing is asked of it but to hand over its work.
    pub is_under_earlier_release: bool,
    /// The watchers whose binary has been replaced.
    pub outdated_watchers: Vec<u32>,
    pub teams: Vec<Team<'a>>,
    /// No shell takes its terminal when it is suspended, so that can happen in the middle of a delivery.
    pub secretary: Solo<'a>,
    /// It was started from a shell, which gets the terminal at a Ctrl-Z.
    pub worker: Solo<'a>,
    /// It is put to sleep, and woken. Only its id and its session stay true.
    pub napper: Solo<'a>,
    /// It shows a dialog or holds a draft, so nothing may be typed into it.
    pub blocked: Fake<'a>,
    /// The user's own panes, which add every key to the bystander's file.
    pub bystanders: Vec<String>,
    /// Daemons that a teammate has started and the user shares, and the user's jobs under them.
    pub shared: Vec<u32>,
    /// The messages that must arrive, and those that must wait for the blocked agent.
    pub deliverable: Vec<String>,
    pub held: Vec<String>,
    /// How often the worker has been lost.
    pub losses: usize,
    pub has_restarted: bool,
    pub story: Vec<String>,
}

impl Member<'_> {
    pub fn is_intact(&self) -> bool {
        !self.is_stopped && !self.is_displaced && !self.has_crashed
    }
}

/// Every agent's record, as it is on disk.
pub fn records(w: &World) -> Vec<Value> {
    let read = |path| serde_json::from_slice(&std::fs::read(path).ok()?).ok();
    w.files(".claude/supervise/registry").into_iter().filter_map(read).collect()
}

pub fn last_run(record: &Value) -> &Value {
    record["runs"].as_array().and_then(|runs| runs.last()).unwrap_or(&Value::Null)
}

/// Waits until the agent's conversation is on record.
fn record_of(w: &World, agent: &Fake) -> Value {
    let is_its = |record: &Value| {
        last_run(record)["process"]["pid"] == agent.pid && record["session"]["transcript"].is_string()
    };
    let mut record = None;
    eventually("it is on record", || {
        record = records(w).into_iter().find(is_its);
        record.is_some()
    });
    record.unwrap()
}

impl<'a> Solo<'a> {
    /// Gives it a conversation.
    fn new(w: &World, fake: Fake<'a>, is_under_earlier_release: bool) -> Self {
        let session = fake.session();
        fake.prompt("the first prompt");
        fake.hook("Stop", json!({}));
        fake.ask("status", "idle");
        let known = if is_under_earlier_release { w.agent(&fake.pane) } else { record_of(w, &fake) };
        Self { id: known["id"].as_str().unwrap().into(), fake, session, is_suspended: false }
    }

    pub fn check_id_is_kept(&self, w: &World) {
        assert_eq!(record_of(w, &self.fake)["id"], self.id, "the upgrade has changed its id");
    }

    /// Turns to the process that a resume has started.
    pub fn follow(&mut self, w: &'a World) {
        let run = last_run(&w.record(&self.id)).clone();
        assert!(run["end"].is_null(), "promise 7: {} is not back: {run}", self.id);
        self.fake =
            w.adopt(format!("r{}", run["process"]["pid"]), run["pane"]["pane"].as_str().unwrap().into());
        self.is_suspended = false;
    }
}

impl<'a> Round<'a> {
    pub fn begin(w: &'a World, seed: u64, next_release: &'a Path, is_under_earlier_release: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut receiver =
            || format!("resumes replies {}", ["inbox", "status", "status mod"][rng.usize(..3)]);
        w.script(
            "bin/claude",
            &format!("FAKE_ID=r$$ FAKE_TRAITS='{}' exec python3 -SE ~/fake/claude \"$@\"", receiver()),
        );
        w.write("traits", "replies");
        w.script("job-server", JOB_SERVER);

        let (command, id) = w.fake_command("claude", &receiver());
        let window = ["new-window", "-dP", "-F#{pane_id}", "-n", "secretary", &format!("{command}; exit")];
        let secretary = Solo::new(w, w.adopt(id, w.tmux(&window)), is_under_earlier_release);
        let (shell, (command, id)) = (w.shell(), w.fake_command("claude", &receiver()));
        w.type_line(&shell, &format!("{command} {}", WORKER_FLAGS.join(" ")));
        let worker = Solo::new(w, w.adopt(id, shell), is_under_earlier_release);
        let (command, id) = w.fake_command("claude", &receiver());
        let pane = if seed.is_multiple_of(2) { w.pane(&format!("exec {command}")) } else { w.shell() };
        if !seed.is_multiple_of(2) {
            w.type_line(&pane, &command);
        }
        let napper = Solo::new(w, w.adopt(id, pane), is_under_earlier_release);

        // With a status file that lags, only the screen protects it.
        let blocked = w.claude("status");
        blocked.ask("screen", ["dialog", "ready"][rng.usize(..2)]);
        blocked.ask("draft", DRAFT);

        let mut round = Self {
            w,
            rng,
            next_release: Some(next_release),
            is_under_earlier_release,
            outdated_watchers: Vec::new(),
            teams: Vec::new(),
            secretary,
            worker,
            napper,
            blocked,
            bystanders: Vec::new(),
            shared: Vec::new(),
            deliverable: Vec::new(),
            held: Vec::new(),
            losses: 0,
            has_restarted: false,
            story: vec![format!("seed {seed}")],
        };
        round.add_team();
        round.add_team();
        round
    }

    fn add_team(&mut self) {
        let mut team =
            Team { lead: self.w.claude(""), members: Vec::new(), is_over: false, has_snapshot: false };
        team.lead.ask("transcribe", json!({"type": "user", "message": {"content": "make a team"}}));
        for _ in 0..self.rng.usize(1..4) {
            self.spawn(&mut team);
        }
        self.teams.push(team);
    }

    /// A spawn whose hooks are dropped, repeated and reordered, with a pane of the user's opened in its midst.
    fn spawn(&mut self, team: &mut Team<'a>) {
        let (w, lead, name, is_legacy) = (self.w, &team.lead, self.w.unique("m"), self.rng.bool());
        let traits =
            ["", "", "", "", "quiet", "quiet", "busy", "busy", "busy", "stubborn"][self.rng.usize(..10)];
        if self.rng.bool() {
            lead.before_spawn(&name);
            team.has_snapshot = true;
        }
        let fake = lead.open_mate(if is_legacy { Mate::Legacy } else { Mate::Current }, &name, traits);
        if self.rng.bool() {
            self.bystanders.push(w.pane(&w.recorder()));
        }
        // Without flags, only the tool's response says which lead's it is.
        let mut late = vec!["after"; self.rng.usize(usize::from(is_legacy)..3)];
        late.extend(vec!["before"; self.rng.usize(..2)]);
        self.rng.shuffle(&mut late);
        for hook in &late {
            if *hook == "after" { lead.after_spawn(&name, &fake.pane) } else { lead.before_spawn(&name) }
        }
        self.story.push(format!(
            "{name} in {} under {}, legacy {is_legacy}, {traits:?}, {late:?}",
            fake.pane, lead.pane
        ));
        // Nothing tells this pane from one of the user's that a response names by mistake, until its agent speaks.
        let is_guest = is_legacy && !team.has_snapshot && late[0] == "before";
        if is_guest {
            assert!(
                !self.is_recorded(&fake),
                "promise 1: a pane from before the spawn has joined on a claim alone"
            );
            fake.hook("TeammateIdle", json!({"team_name": "demo", "teammate_name": name}));
        }
        team.has_snapshot |= late.contains(&"before");
        fake.ask("screen", "ready");
        let child = self.rng.bool().then(|| fake.spawn("exec sleep 600"));
        if self.rng.usize(..6) == 0 {
            self.share_daemon(&fake);
        }
        let is_stubborn = traits == "stubborn";
        let [is_stopped, has_crashed, is_displaced, has_draft] = [false; 4];
        team.members.push(Member {
            fake,
            is_stubborn,
            child,
            is_guest,
            is_stopped,
            has_crashed,
            is_displaced,
            has_draft,
        });
    }

    /// The teammate starts a daemon, and that runs a job for one of the user's panes.
    fn share_daemon(&mut self, teammate: &Fake) {
        let (w, pipe) = (self.w, self.w.unique("pipe"));
        w.sh(&format!("mkfifo ~/{pipe}")).ok();
        let daemon = teammate.spawn(&format!("exec ~/job-server ~/{pipe}"));
        self.bystanders
            .push(w.pane(&format!("echo TMUX=$TMUX TMUX_PANE=$TMUX_PANE >~/{pipe}; {}", w.recorder())));
        let job = || w.read(&format!("{pipe}.job")).trim().parse::<u32>().ok();
        eventually("the user's job runs", || job().is_some_and(|job| ps(job, "args") == "sleep 600"));
        self.shared.extend([daemon, w.own(job().unwrap())]);
        self.story.push(format!("{} shares the daemon {daemon}", teammate.pane));
    }

    /// The members that nothing has given a reason to stop.
    pub fn living(&self) -> impl Iterator<Item = &Member<'a>> {
        let members = self.teams.iter().filter(|team| !team.is_over).flat_map(|team| &team.members);
        members.filter(|member| member.is_intact())
    }

    pub fn is_recorded(&self, teammate: &Fake) -> bool {
        self.w.members().iter().any(|entry| entry.ends_with(&format!(" {}", teammate.pane)))
    }
}

impl Drop for Round<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- story\n{}", self.story.join("\n"));
        }
    }
}
