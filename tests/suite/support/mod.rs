//! A scratch user: a cleared environment, a home and tmux servers that belong to one test.

mod fake;
mod product;
mod recovery;
mod tmux;

use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

pub use fake::{Fake, Mate};
pub use rustix::process::Signal;
pub use serde_json::{Value, json};
pub use tmux::once;

const DEADLINE: Duration = Duration::from_secs(30);

pub struct World {
    folder: tempfile::TempDir,
    pub home: PathBuf,
    /// A pane of the user's, which records any key that reaches it. Every test ends by checking it.
    pub bystander: String,
    counter: AtomicUsize,
    /// Processes that may outlive their server, to be ended with the test.
    started: Mutex<Vec<(u32, String)>>,
}

#[derive(Debug, serde::Deserialize)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn fails(self, saying: &str) -> Self {
        assert!(
            self.code == 1 && format!("{}{}", self.stdout, self.stderr).contains(saying),
            "expected {saying:?}: {self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:#?}"))
    }
}

/// `SUPERVISE_UNDER_TEST` names a copy, for a user who cannot reach the build.
pub fn binary() -> PathBuf {
    std::env::var_os("SUPERVISE_UNDER_TEST").unwrap_or(env!("CARGO_BIN_EXE_supervise").into()).into()
}

pub fn feed(command: &mut Command, input: &[u8]) -> Ran {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran {
        code: output.status.code().unwrap_or(-1),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

pub fn find_program(name: &str) -> PathBuf {
    let found = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("the tests need {name}: run tests/run, which installs it or says how"))
}

/// Says that the current test checks nothing here. `eprintln` would be swallowed with the output of a passing test.
///
/// Where `SUPERVISE_MAY_SKIP` is set, as in CI, a test that it does not name fails instead.
pub fn skip(why: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    let excused = std::env::var("SUPERVISE_MAY_SKIP");
    assert!(
        excused.is_err() || excused.is_ok_and(|tests| tests.split(' ').any(|name| name == test)),
        "it would be skipped: {why}"
    );
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: {why}");
}

/// One field of `ps`, or nothing if the process is gone.
pub fn ps(pid: u32, field: &str) -> String {
    let read = |file: &str| std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let stat = |n| read("stat").rsplit(") ").next().and_then(|rest| rest.split(' ').nth(n)).map(String::from);
    // Linux's `ps` reads every process, which for the fields that are polled took a tenth of the suite's time.
    let answer = match (cfg!(target_os = "linux"), field) {
        (true, "stat") => stat(0).unwrap_or_default(),
        (true, "lstart") => stat(19).unwrap_or_default(),
        (true, "args") => read("cmdline").replace('\0', " "),
        _ => {
            feed(Command::new("ps").args(["-wwo", &format!("{field}="), "-p", &pid.to_string()]), b"").stdout
        }
    };
    answer.trim().into()
}

pub fn is_alive(pid: u32) -> bool {
    ps(pid, "stat").starts_with(|state| state != 'Z')
}

pub fn signal(pid: u32, signal: Signal) {
    let _ = rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal);
}

#[track_caller]
pub fn eventually(what: &str, mut test: impl FnMut() -> bool) {
    let start = Instant::now();
    while !test() {
        assert!(start.elapsed() < DEADLINE, "never happened: {what}");
        // A look often runs the product, and so takes the time that it waits for from the others.
        std::thread::sleep(
            (start.elapsed() / 6).clamp(Duration::from_millis(20), Duration::from_millis(200)),
        );
    }
}

/// For what must not happen, and is no business of the watcher's. No event marks that, so it is watched for a while.
#[track_caller]
pub fn stays_unwatched(what: &str, millis: u64, mut test: impl FnMut() -> bool) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(millis) {
        assert!(test(), "did not stay so: {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

impl World {
    /// Automatic stops are off, so that a test sees only what it asks for.
    pub fn new() -> Self {
        Self::with_config("[teams]\norphan_grace = \"never\"\n")
    }

    pub fn with_config(config: &str) -> Self {
        static PYTHON: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
            feed(Command::new(find_program("python3")).args(["-c", "import sys; print(sys.executable)"]), b"")
                .ok()
        });
        // Short, because a socket's path is limited to about a hundred bytes.
        let folder = tempfile::Builder::new().prefix("sv").tempdir_in("/tmp").unwrap();
        let home = folder.path().canonicalize().unwrap();
        let mut world =
            Self { folder, home, bystander: String::new(), counter: 0.into(), started: Mutex::default() };
        for folder in ["bin", "fake", "project"] {
            std::fs::create_dir(world.path(folder)).unwrap();
        }
        symlink(binary(), world.path("bin/supervise")).unwrap();
        symlink(find_program("tmux"), world.path("bin/tmux")).unwrap();
        symlink(PYTHON.trim(), world.path("bin/python3")).unwrap();
        // The tests make no noise on the machine that runs them.
        for program in ["afplay", "notify-send", "osascript"] {
            world.script(&format!("bin/{program}"), &format!("echo \"$@\" >>~/{program}.calls"));
        }
        for name in
            ["claude", "codex", "copilot", "gemini", "cursor-agent", "agy", "grok", "muse", "unknown-agent"]
        {
            world.write(&format!("fake/{name}"), include_str!("../../fake_agent.py"));
        }
        world.configure(config);
        world.bystander = world.start_server("default");
        world
    }

    /// The command of a pane of the user's, which adds every key to the bystander's file.
    pub fn recorder(&self) -> String {
        format!("stty raw -echo; exec cat >>{}", self.path("bystander.input").display())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn script(&self, name: &str, body: &str) {
        // Written by another process: a file that one of our threads holds open cannot be run.
        feed(
            self.command("sh").args(["-c", "mkdir -p \"${0%/*}\" && cat >\"$0\""]).arg(self.path(name)),
            format!("#!/bin/sh\n{body}\n").as_bytes(),
        )
        .ok();
        std::fs::set_permissions(self.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        std::fs::read_dir(self.path(folder))
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path())
            .filter(|path| !path.is_dir())
            .collect()
    }

    pub fn configure(&self, config: &str) {
        self.write("config.new", config);
        std::fs::create_dir_all(self.path(".config/supervise")).unwrap();
        std::fs::rename(self.path("config.new"), self.path(".config/supervise/config.toml")).unwrap();
    }

    /// Makes the project a git repository with one committed file.
    pub fn make_repository(&self) {
        self.write(".gitconfig", "[user]\nname = test\nemail = test@example.invalid\n");
        self.sh("git init -q && echo text >file && git add file && git commit -qm first").ok();
    }

    pub fn unique(&self, stem: &str) -> String {
        format!("{stem}{}", self.counter.fetch_add(1, Ordering::Relaxed))
    }

    /// No locale is set, which is when tmux mangles its output.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        // Whoever runs the tests at a terminal must not pass for a person in them.
        // SAFETY: `setsid` is safe between fork and exec, and std has no stable way to ask for it.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        command
            .env_clear()
            .current_dir(self.path("project"))
            .env("HOME", &self.home)
            .env("TMUX_TMPDIR", &self.home);
        command
            .env("PATH", format!("{}:/usr/bin:/bin", self.path("bin").display()))
            .env("SHELL", "/bin/sh")
            .env("TERM", "xterm");
        command
    }

    pub fn sh(&self, line: &str) -> Ran {
        feed(self.command("sh").args(["-c", line]), b"")
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        feed(self.command(self.path("bin/supervise")).args(args), b"")
    }

    /// Runs `supervise` with these words in a pane of the user's own.
    pub fn as_person(&self, words: &str) -> Ran {
        let name = self.unique("person");
        self.pane(&format!("supervise {words} >~/{name}.out 2>~/{name}.err; echo $? >~/{name}.code"));
        let read = |part: &str| self.read(&format!("{name}.{part}"));
        eventually("the command ends", || read("code").ends_with('\n'));
        Ran { code: read("code").trim().parse().unwrap(), stdout: read("out"), stderr: read("err") }
    }

    pub fn kill(&self, pid: u32) {
        self.end(pid, Signal::KILL);
    }

    fn end(&self, pid: u32, by: Signal) {
        signal(pid, by);
        eventually("the process ends", || !is_alive(pid));
    }

    /// For a process that may have gone long ago, and whose pid may have passed on.
    pub fn kill_if_alive(&self, pid: u32) {
        if self.is_own(pid) {
            self.kill(pid);
        }
    }

    pub fn is_own(&self, pid: u32) -> bool {
        self.started.lock().unwrap().contains(&(pid, ps(pid, "lstart")))
    }

    /// Notes a process that this test started, so that it ends with the test.
    pub fn own(&self, pid: u32) -> u32 {
        self.started.lock().unwrap().push((pid, ps(pid, "lstart")));
        pid
    }

    /// Waits for a process that this test started to be named in `file`, and owns it.
    #[track_caller]
    pub fn pid_in(&self, file: &str) -> u32 {
        eventually(&format!("{file} is written"), || self.read(file).ends_with('\n'));
        self.own(self.read(file).trim().parse().unwrap())
    }

    /// A command that runs `sleep` under another name.
    pub fn program_called(&self, name: &str) -> String {
        format!("exec bash -c 'exec -a {name} sleep 600'")
    }

    fn dump(&self) {
        for pane in self.tmux(&["list-panes", "-a", "-F#{pane_id}"]).lines() {
            eprintln!("--- {pane}\n{}", self.screen(pane));
        }
        let log = self.run(&["log", "-n", "100"]).stdout;
        eprintln!("--- status\n{}--- log\n{log}", self.run(&["status"]).stdout);
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let started = std::mem::take(&mut *self.started.lock().unwrap());
        let ours: Vec<u32> = started
            .into_iter()
            .filter(|(pid, start)| !start.is_empty() && ps(*pid, "lstart") == *start)
            .map(|(pid, _)| pid)
            .collect();
        ours.iter().for_each(|&pid| signal(pid, Signal::CONT));
        let untouched = self.has_pane(&self.bystander) && self.read("bystander.input").is_empty();
        if std::thread::panicking() {
            self.dump();
        }
        for socket in self.files(self.socket("").strip_prefix(&self.home).map(Path::to_str).unwrap().unwrap())
        {
            feed(self.command("tmux").arg("-S").arg(socket).arg("kill-server"), b"");
        }
        ours.into_iter().chain(self.watcher()).for_each(|pid| signal(pid, Signal::KILL));
        let _ = std::fs::remove_dir_all(self.folder.path());
        assert!(untouched || std::thread::panicking(), "the user's own pane was closed or typed into");
    }
}
