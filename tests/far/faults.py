"""A link that freezes or drops in the middle of each kind of action."""
from __future__ import annotations

from collections.abc import Callable

from machines import Machine
from scratch import Scratch, until

from .support import APPROVALS, called, connected, hold, host, lose, prompts, through, with_client

# Keeps each action from supervise until ~/go exists. With "late" in that file, it also waits until the action has expired.
GATE = """
import datetime, json, os, subprocess, sys, threading, time
os.chdir(os.environ["HOME"])
remote, writing = subprocess.Popen(["supervise", "remote"], stdin=subprocess.PIPE, stdout=subprocess.PIPE), threading.Lock()
def note(name):
    with open(name, "a") as file:
        file.write(".")
def pass_on(line):
    with writing:
        remote.stdin.write(line); remote.stdin.flush()
def keep(line, call):
    note("arrived")
    expires = datetime.datetime.fromisoformat(call["expires"][:19] + "+00:00").timestamp() + 1
    while not os.path.exists("go") or "late" in open("go").read() and time.time() < expires:
        time.sleep(0.02)
    pass_on(line)
def answer():
    for line in remote.stdout:
        if b'"done":' in line and json.loads(line)["serial"] in kept:
            note("answered")
        try:
            os.write(1, line)
        except OSError:
            pass
kept = set()
threading.Thread(target=answer).start()
for line in sys.stdin.buffer:
    if b'"request":{"action"' in line:
        kept.add(json.loads(line)["serial"])
        threading.Thread(target=keep, args=[line, json.loads(line)["body"]["call"]]).start()
    else:
        pass_on(line)
while kept and os.path.getsize("arrived") > (os.path.exists("answered") and os.path.getsize("answered")):
    time.sleep(0.02)
remote.stdin.close()
"""


class Actions:
    """One of each kind, all begun by a person, and all kept at the far host's gate."""

    def __init__(self, near: Scratch, far: Machine) -> None:
        self.near, self.far = near, far
        far.configure(APPROVALS)
        with_client(far)
        lost = lose(far, "old")
        told, approved, questioned, busy, stopped, kept = (called(far, f"agent{n}") for n in range(6))
        asked = called(far, "asked", "status replies")
        busy.ask("screen", "busy")
        busy.ask("status", "busy")
        question = {"tool_name": "AskUserQuestion", "tool_input": {"questions": [{"question": "Which?", "options": [{"label": "A"}]}]}}

        def is_answered(agent_pane: str) -> bool:
            return far.agent(agent_pane)["request"] is None

        def starts(flag: str) -> int:
            return sum(flag in file.read_text() for file in far.home.glob("fake/r*.start"))

        # Each command, and how often it has been done.
        self.kinds: dict[str, Callable[[], int]] = {
            "send --to agent0 note": lambda: prompts(told).count("note"),
            "ask asked hello": lambda: prompts(asked).count("hello"),
            f"approve {hold(approved)}": lambda: is_answered(approved.pane),
            f"answer {hold(questioned, question)} A": lambda: is_answered(questioned.pane),
            "interrupt far/agent3": lambda: far.read(f"fake/{busy.id}.input").count("\x1b"),
            "stop far/agent4": lambda: not far.agent(stopped.pane),
            "keep agent5": lambda: far.agent(kept.pane)["kept"],
            f"rename {far.agent(approved.pane)['id']} renamed": lambda: far.agent(approved.pane)["name"] == "renamed",
            f"resume {lost}": lambda: starts("--resume"),
            "new --host far": lambda: starts("flags") - starts("--resume"),
        }
        through(near, far, GATE)
        connected(near)
        panes = [near.window(f"read go; supervise {words} >~/said{n} 2>&1; echo exit $? >>~/said{n}") for n, words in enumerate(self.kinds)]
        near.tmux(*(word for pane in panes for word in ("send-keys", "-t", pane, "Enter", ";")))
        self.all_have("arrived")

    def all_have(self, stage: str) -> None:
        until(f"all have {stage}", lambda: len(self.far.read(stage)) == len(self.kinds))

    def end_with(self, *texts: str) -> None:
        for n, words in enumerate(self.kinds):
            until(f"{words} ends", lambda n=n: "exit " in self.near.read(f"said{n}"))
            assert all(text in self.near.read(f"said{n}") for text in texts), (words, self.near.read(f"said{n}"))

    def were_done(self, times: int) -> None:
        self.all_have("answered")
        connected(self.near)
        until("the queue is empty", lambda: self.far.status()["queue_depth"] == 0)
        until("each has had its effect", lambda: all(done() >= times for done in self.kinds.values()))
        assert {words: done() for words, done in self.kinds.items()} == dict.fromkeys(self.kinds, times)
        assert len(self.far.read("arrived")) == len(self.kinds), "an action was sent again"


def test_actions_that_a_frozen_link_holds_up_are_refused_and_not_done_late(near: Scratch, far: Machine) -> None:
    actions = Actions(near, far)
    far.cable.freeze()
    # The gate must never see the file while it is still empty.
    far.write("go.new", "late")
    (far.home / "go.new").rename(far.home / "go")
    actions.all_have("answered")
    far.cable.mend()
    actions.end_with("exit 1", "was not carried out")
    actions.were_done(0)


def test_actions_that_arrive_after_a_drop_was_reported_are_not_done(near: Scratch, far: Machine) -> None:
    actions = Actions(near, far)
    far.cable.cut()
    actions.end_with("exit 1", "not known whether this was done")
    far.write("go", "")
    far.cable.mend()
    actions.were_done(0)


def test_actions_whose_answers_a_frozen_link_holds_up_succeed_once(near: Scratch, far: Machine) -> None:
    actions = Actions(near, far)
    far.cable.freeze()
    far.write("go", "")
    until("the host is silent", lambda: not host(near)["reachable"])
    far.cable.mend()
    actions.end_with("exit 0")
    actions.were_done(1)


def test_actions_whose_answers_are_lost_are_reported_as_unknown_and_done_once(near: Scratch, far: Machine) -> None:
    actions = Actions(near, far)
    far.cable.freeze()
    far.write("go", "")
    actions.all_have("answered")
    far.cable.cut()
    actions.end_with("exit 1", "not known whether this was done")
    far.cable.mend()
    actions.were_done(1)
