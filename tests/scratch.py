"""A scratch user for the tests in Python: a cleared environment, a home, a tmux server."""
from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

ROOT = Path(__file__).resolve().parent.parent


def until(what: str, test: Callable[[], object], seconds: float = 60, step: float = 0.02) -> float:
    """Waits for `test` to hold, and returns how long that took."""
    start = time.perf_counter()
    while not test():
        assert time.perf_counter() - start < seconds, f"never happened: {what}"
        time.sleep(step)
    return time.perf_counter() - start


def is_alive(pid: int) -> bool:
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def namespaces() -> list[str] | None:
    """What goes before a command to run it in namespaces of its own, if Linux allows it. All that it starts ends with it."""
    unshare = ["unshare", *(["-r"] if os.geteuid() else []), "-npf", "--mount-proc", "--kill-child"]
    if not (shutil.which("unshare") and shutil.which("ip")) or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        return None
    # The shell stays as process 1, to reap orphans.
    return [*unshare, "env", "ISOLATED=1", "sh", "-c", 'ip link set lo up && "$@"; exit $?', "init"]


def isolate() -> None:
    """Starts this script again in namespaces of its own, where it can."""
    if not os.environ.get("ISOLATED") and (before := namespaces()):
        os.execvp(before[0], [*before, sys.executable, "-B", *sys.argv])


class Scratch:
    def __init__(self, binary: Path, folders: list[Path] | None = None, **variables: str) -> None:
        self.home = Path(tempfile.mkdtemp(prefix="sv", dir="/tmp")).resolve()
        for folder in "bin", "project", "fake":
            (self.home / folder).mkdir()
        programs = {"supervise": binary.resolve(), "python3": sys.executable, **{n: shutil.which(n) for n in ("tmux", "node")}}
        for name, target in programs.items():
            if target:
                (self.home / "bin" / name).symlink_to(target)
        path = ":".join(map(str, [self.home / "bin", *(folders or []), "/usr/bin", "/bin"]))
        self.env = {"HOME": str(self.home), "TMUX_TMPDIR": str(self.home), "PATH": path, "SHELL": "/bin/bash",
                    "TERM": "xterm-256color", "LANG": "C.UTF-8", **variables}
        self.write(".bash_profile", f"export PATH={path} PS1='$ '\n")
        self.configure("")
        self.start_server()

    def start_server(self) -> None:
        self.tmux("-f", "/dev/null", "new-session", "-d", "-s", "main", "-x", "200", "-y", "60", "stty raw; exec cat >~/bystander")

    def __enter__(self) -> Scratch:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            for pane in self.tmux("list-panes", "-a", "-F#{pane_id}").split()[:8]:
                print(f"--- {pane}", *self.screen(pane).strip().splitlines()[-12:], sep="\n")
            print(*self.read(".claude/team-panes.log").splitlines()[-20:], self.read("said"), sep="\n")
        untouched = self.tmux("list-panes", "-t", "%0") and not self.read("bystander")
        self.tmux("kill-server")
        # A watcher leaves when its state folder has gone.
        shutil.rmtree(self.home, ignore_errors=True)
        assert untouched or failure, "the user's own pane was closed or typed into"

    def write(self, name: str, text: str) -> None:
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def script(self, name: str, body: str, interpreter: str = "/bin/sh") -> None:
        # Written by another process: a file that one of our threads holds open cannot be run.
        subprocess.run(["sh", "-c", 'cat >"$0" && chmod +x "$0"', self.home / name], input=f"#!{interpreter}\n{body}\n", text=True, check=True)

    def read(self, name: str) -> str:
        return (self.home / name).read_text() if (self.home / name).exists() else ""

    def configure(self, teams: str) -> None:
        self.write(".config/supervise/config.toml", f"[alerts]\nsound = false\ndesktop = false\n[teams]\n{teams}\n")

    def launcher(self) -> list[str]:
        """What goes before each command."""
        return []

    def attempt(self, *command: str) -> subprocess.CompletedProcess[str]:
        """It has no terminal, so whoever runs the tests does not pass for a person in them."""
        return subprocess.run([*self.launcher(), *command], env=self.env, cwd=self.home / "project", capture_output=True, text=True,
                              stdin=subprocess.DEVNULL, start_new_session=True)

    def run(self, *command: str, check: bool = True) -> str:
        done = self.attempt(*command)
        assert done.returncode == 0 or not check, f"{command[:2]} exited {done.returncode}: {done.stderr}"
        return done.stdout.strip()

    def tmux(self, *args: str) -> str:
        return self.run("tmux", "-u", *args, check=False)

    def window(self, *command: str, name: str = "work") -> str:
        return self.tmux("new-window", "-dP", "-F#{pane_id}", "-n", name, "-t", "main:", *command)

    def screen(self, pane: str) -> str:
        return self.tmux("capture-pane", "-p", "-t", pane)

    def as_person(self, words: str, typed: str = "") -> int:
        """Runs supervise in a pane of the user's own, types a line there if given one, and returns its exit status."""
        self.write("status", "")
        pane = self.window(f"supervise {words} >>~/said 2>&1; echo $? >~/status")
        if typed:
            self.tmux("send-keys", "-t", pane, typed, "Enter")
        until(f"supervise {words} ends", lambda: self.read("status").endswith("\n"))
        return int(self.read("status"))

    def web(self, flags: str = "") -> str:
        """Starts `supervise web` as a person would, and returns its address."""
        self.write("address", "")
        self.web_pane = self.window(f"exec supervise web {flags} >~/address", name="web")
        until("it prints its address", lambda: self.read("address").endswith("\n"))
        return self.read("address").split()[0]

    def status(self) -> dict[str, Any]:
        return json.loads(self.run("supervise", "status", "--json"))

    def agents(self) -> list[dict[str, Any]]:
        return self.status()["agents"]

    def agent(self, pane: str) -> dict[str, Any]:
        return next((agent for agent in self.agents() if agent["pane"] == pane), {})

    def becomes(self, pane: str, state: str) -> None:
        until(f"{pane} is {state}", lambda: self.agent(pane).get("state") == state, step=0.1)
