"""A conversation that moves under Claude Code's daemon stays one agent."""
from __future__ import annotations

import json
import os
import re

from scratch import until

from . import processes
from .approvals import request
from .claude import Claude
from .delivery import arrive_once, send, settle, ways
from .model import Call, Speech

CHILD = "sleep 6001"


def left_arrow(client: Claude) -> str:
    return moves_by_left_arrow(client, "default")


def left_arrow_in_bypass_mode(client: Claude) -> str:
    return moves_by_left_arrow(client, "bypassPermissions")


def moves_by_left_arrow(client: Claude, mode: str) -> str:
    agent = begin(client, mode)
    client.press("Left")
    client.shows("enter to return")
    until("the daemon has it", lambda: jobs(client), step=0.1)
    assert listed(client) == [(agent, client.pane)], listed(client)
    until("its new process has started", lambda: client.log().count("state=idle") >= 2, step=0.1)
    client.press("Enter")
    client.shows("permissions on" if mode == "bypassPermissions" else "mode on")
    return carries_on(client, agent)


def moves_by_bg(client: Claude) -> str:
    agent = begin(client, "default")
    client.draft("/bg")
    client.press("Enter")
    until("it is listed with no pane", lambda: jobs(client) and listed(client) == [(agent, None)], step=0.1)
    return agent


def background_and_attach(client: Claude) -> str:
    agent = moves_by_bg(client)
    send(client, "while it has no pane")
    arrive_once(client, ["while it has no pane"])
    client.press(f"clear; claude attach {next(iter(jobs(client)))}", "Enter")
    client.shows(client.ready_text)
    return carries_on(client, agent)


def stopped_without_a_pane(client: Claude) -> str:
    client.run("supervise", "stop", moves_by_bg(client))
    assert not jobs(client) and client.pane in client.panes()
    return "its old shell stays"


def begin(client: Claude, mode: str) -> str:
    client.configure("[approvals]\nenabled = true")
    client.start(f"--permission-mode {mode}", window="secretary")
    client.prompt()
    settle(client)
    client.run("supervise", "secretary", client.pane)
    return client.agent(client.pane)["id"]


def carries_on(client: Claude, agent: str) -> str:
    until("it is listed once, in its pane", lambda: listed(client) == [(agent, client.pane)], step=0.1)
    client.prompt(speech := Speech(held=True))
    client.reaches("working")
    speech.release()
    client.reaches("done")

    earlier = len(client.log())
    client.open_dialog()
    client.reaches("waiting")
    until("it raises an alert", lambda: "is waiting" in client.log()[earlier:])
    assert client.as_person(f"approve {request(client, client.pane)}") == 0
    until("the command has run", client.was_approved)
    settle(client)
    send(client, "after the move")
    arrive_once(client, ["after the move"])
    settle(client)

    client.use(Call("Bash", {"command": CHILD, "run_in_background": True}))
    until("its command runs", lambda: CHILD in running(client), step=0.1)
    (own,) = jobs(client)
    other = client.window(f"claude --bg '{client.model.cue()}'; sh", name="other")
    until("the daemon has another conversation", lambda: len(jobs(client)) == len(listed(client)) == 2, step=0.1)
    others = {job: pid for job, pid in jobs(client).items() if job != own}

    client.run("supervise", "stop", agent)
    assert CHILD not in running(client), "its command outlived the stop"
    assert jobs(client) == others, "the daemon's other conversation was disturbed"
    assert client.pane not in client.panes() and other in client.panes()
    record = json.loads(client.read(f".claude/supervise/registry/{agent}.json"))
    assert [run["end"] for run in record["runs"]] == ["moved", "stopped"], record["runs"]
    assert len(re.findall(rf"agent\.state .*id={agent} state=waiting", client.log()[earlier:])) == 1
    return f"messages by way of: {', '.join(sorted(ways(client)))}"


def listed(client: Claude) -> list[tuple[str, str | None]]:
    return [(agent["id"], agent["pane"]) for agent in client.agents() if agent["state"] != "exited"]


def running(client: Claude) -> list[str]:
    return list(processes.under(os.getpid(), *client.panes().values()).values())


def jobs(client: Claude) -> dict[str, int]:
    """The daemon's conversations and their pids, by the client's own status files."""
    sessions = [json.loads(client.read(f".claude/sessions/{pid}.json") or "{}") for pid in client.started()]
    return {each["jobId"]: each["pid"] for each in sessions if each.get("jobId") and not each.get("spare")}
