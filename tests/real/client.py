"""A scratch user with one real client, and what a person at its keyboard would do."""
from __future__ import annotations

import json
import os
import shutil
from abc import ABC, abstractmethod
from pathlib import Path

from scratch import Scratch, until

from . import processes
from .model import Block, Call, Json, Model
from .npm import Package

KEY = "made-up-key"
GUARDED_COMMAND = "touch approved"


class Client(Scratch, ABC):
    program: str
    package: Package
    ready_text: str
    dialog_text: str
    dialog_reason = GUARDED_COMMAND
    needs_second_escape = False
    usual_flags = ""
    new_conversation: str  # the command that begins one
    resume_flag: str
    conversation_is_read = True
    quit_command = ""  # if given, a test quits with it
    tells_replies = True  # so they are in `supervise history`

    def __init__(self, binary: Path, version: str) -> None:
        processes.adopt_orphans()
        self.version, self.model, self.pane = version, Model(), ""
        super().__init__(binary, [self.package.programs(version)])
        for folder in self.package.node_folders():
            (self.home / "bin/node").unlink()
            (self.home / "bin/node").symlink_to(folder / "node")

    @abstractmethod
    def prepare(self) -> dict[str, str]:
        """Writes the settings that let the client start without a question, and returns the variables it needs."""

    @abstractmethod
    def guarded_call(self) -> Call:
        """A call of GUARDED_COMMAND that opens a permission dialog."""

    def question_call(self) -> Call | None:
        """A call that asks for Postgres or SQLite, where keys can answer that. It readies the client for it."""
        return None

    def add_prompt_hook(self, command: str) -> str | None:
        """Gives each prompt to a command that may block it, and returns the flags to start with."""
        raise NotImplementedError

    def has_saved(self, prompt: str, reply: str) -> bool:
        """False while a client that writes its transcript late would still lose this turn in a crash."""
        return True

    def start(self, flags: str | None = None, window: str = "work") -> None:
        """Starts the client from a shell, as a person would, and waits for its input box."""
        # Clients name sockets after their pid. In a shared folder, ours could replace one from another namespace.
        (self.home / "tmp").mkdir(mode=0o700)
        private = dict.fromkeys(["TMPDIR", "XDG_RUNTIME_DIR", "CLAUDE_CODE_TMPDIR"], str(self.home / "tmp"))
        for name, value in {**private, **self.prepare()}.items():
            self.tmux("set-environment", "-g", name, value)
            self.env[name] = value
        self.start_another(flags, window)

    def start_another(self, flags: str | None = None, window: str = "work") -> None:
        self.pane = self.window(name=window)
        self.press(f"{self.program} {self.usual_flags if flags is None else flags}", "Enter")
        self.shows(self.ready_text)

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", "-t", self.pane, *keys)

    def shows(self, text: str) -> None:
        until(f"{self.pane} shows {text!r}", lambda: text in self.screen(self.pane), step=0.05)

    def draft(self, text: str) -> None:
        # Copilot records a dialog's end before it removes the dialog, which would swallow the paste.
        until("no dialog is on the screen", lambda: self.dialog_text not in self.screen(self.pane), step=0.05)
        # Pasted, because Codex takes an Enter that follows fast typing for a newline.
        self.tmux("set-buffer", "-b", "draft", text, ";", "paste-buffer", "-dp", "-b", "draft", "-t", self.pane)
        self.shows(text)

    def prompt(self, *reply: Block) -> str:
        """Submits a prompt, to which the model gives this reply, and returns its cue."""
        cue = self.model.cue(*reply)
        self.submit(cue)
        self.takes(cue)
        return cue

    def takes(self, prompt: str) -> None:
        """Waits until the model has a prompt that was just submitted."""
        self.hears(prompt)

    def submit(self, text: str) -> None:
        self.draft(text)
        self.press("Enter")

    def interrupt(self) -> None:
        self.press("Escape")
        if self.needs_second_escape:
            self.shows("again")
            self.press("Escape")

    def begin_conversation(self) -> None:
        self.submit(self.new_conversation)
        self.reaches("idle")

    def use(self, call: Call) -> None:
        cue = self.prompt(call)
        until(f"{call.tool} returns", lambda: cue in self.model.followed_up)

    def hears(self, text: str) -> None:
        until(f"the model hears {text!r}", lambda: self.model.times_heard(text))

    def open_dialog(self) -> None:
        self.prompt(self.guarded_call())
        self.shows(self.dialog_text)

    def was_approved(self) -> bool:
        return (self.home / "project/approved").exists()

    def reaches(self, *states: str) -> float:
        what = f"{self.pane} is {' or '.join(states)}"
        return until(what, lambda: self.agent(self.pane).get("state") in states, step=0.05)

    def panes(self) -> dict[str, int]:
        """Each pane's process, by pane id."""
        rows = self.tmux("list-panes", "-a", "-F#{pane_id} #{pane_pid}").splitlines()
        return {pane: int(pid) for pane, pid in map(str.split, rows)}

    def crash(self, pane: str = "") -> str:
        """Kills the agent in a pane, and returns its id once it is lost."""
        agent = self.agent(pane or self.pane)
        processes.kill([agent["pid"]])
        until("it is lost", lambda: agent["id"] in self.lost(), step=0.05)
        return agent["id"]

    def lost(self) -> set[str]:
        return {agent["id"] for agent in json.loads(self.run("supervise", "status", "--json"))["lost"]}

    def resume(self, *words: str) -> list[Json]:
        """Runs `supervise resume`, and turns to the pane of the last agent that it deals with."""
        results = json.loads(self.run("supervise", "resume", "--json", *words, check=False))["results"]
        self.pane = results[-1]["pane"] or self.pane
        return results

    def log(self) -> str:
        return self.read(".claude/team-panes.log")

    def started(self) -> set[int]:
        """Every process that this user has running."""
        return set(processes.under(os.getpid(), *self.panes().values()))

    def __exit__(self, failure: object, *details: object) -> None:
        started = self.started()
        try:
            if failure:
                for command in ["explain", self.pane], ["queue"]:
                    print(f"--- supervise {' '.join(command)}", self.run("supervise", *command, check=False), sep="\n")
            super().__exit__(failure, *details)
        finally:
            while started:
                processes.kill(started)
                started = set(processes.under(os.getpid()))
            shutil.rmtree(self.home, ignore_errors=True)  # again, for a closing client writes its last files
