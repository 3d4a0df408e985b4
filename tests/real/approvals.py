"""Requests are answered through the hook: by a person, and by a secretary that has only the MCP server."""
from __future__ import annotations

import json
import re

from scratch import until

from .claude import Claude
from .client import GUARDED_COMMAND
from .model import Call


def request(client: Claude, pane: str) -> str:
    until("a hook waits on the dialog", lambda: (client.agent(pane).get("request") or {}).get("answerable"), step=0.1)
    return client.agent(pane)["request"]["id"]


def by_a_person(client: Claude) -> str:
    client.configure("[approvals]\nenabled = true")
    client.write(".claude/hooks/forgotten.sh", "jq .tool_input")
    client.start()
    client.shows("forgotten.sh")

    client.open_dialog()
    denied = request(client, client.pane)
    assert client.as_person(f"deny {denied} --reason 'not today'") == 0
    client.shows("not today")
    client.reaches("done")

    client.open_dialog()
    escaped = request(client, client.pane)
    client.press("Escape")
    client.reaches("idle")
    assert client.as_person(f"approve {escaped}") == client.as_person(f"approve {denied}") == 1
    assert not client.was_approved()

    # A refusal with a comment fires no hook, so only the transcript tells it from a yes.
    client.open_dialog()
    raced = request(client, client.pane)
    client.press("Up")
    until("No is chosen", lambda: re.search(r"❯ \d\. No", client.screen(client.pane)))
    client.press("Tab")
    client.shows("tell Claude")
    client.press("-l", "rather not")
    client.shows("rather not")
    client.write("bin/race", f"tmux send-keys -t {client.pane} Enter; supervise approve {raced}; echo $? >~/raced")
    client.window("sh ~/bin/race")
    until("the race is over", lambda: client.read("raced"))
    client.reaches("done")
    assert (client.read("raced") == "0\n") == client.was_approved(), "approve must report what happened"
    (client.home / "project/approved").unlink(missing_ok=True)

    options = [{"label": label, "description": label} for label in ("Red", "Blue")]
    client.prompt(Call("AskUserQuestion", {"questions": [{"question": "Which?", "header": "Hue", "options": options}]}))
    question = request(client, client.pane)
    assert client.as_person(f"approve {question}") == 1
    assert client.as_person(f"deny {question} --reason 'make it green'") == 0
    client.reaches("done")

    client.open_dialog()
    assert client.as_person(f"approve {request(client, client.pane)}") == 0
    until("the command runs", client.was_approved)
    return f"denied, escaped and approved `{GUARDED_COMMAND}`; the audit showed at the start"


def by_the_secretary(client: Claude) -> str:
    client.configure("[approvals]\nenabled = true\nrules = [{tool = 'Write', path = '~/project/src/**'}]")
    client.write("mcp.json", json.dumps({"mcpServers": {"supervise": {"command": "supervise", "args": ["mcp"]}}}))
    client.start("--permission-mode default --mcp-config ~/mcp.json --allowedTools mcp__supervise")
    assert client.as_person(f"secretary {client.pane}") == 0

    target = client.home / "project/src/new.txt"
    cue = client.model.cue(Call("Write", {"file_path": str(target), "content": "hello\n"}))
    client.write("project/.claude/settings.json", json.dumps({"permissions": {"defaultMode": "default"}}))
    shell = client.window()
    client.tmux("send-keys", "-t", shell, f"supervise new --name writer --prompt {cue} --json >~/started", "Enter")
    until("the second agent starts", lambda: client.read("started").endswith("}\n"))
    asked = request(client, json.loads(client.read("started"))["pane"])
    client.hears(f"supervise approve {asked}")
    client.reaches("done")

    client.use(Call("mcp__supervise__status", {}))
    client.reaches("done")
    client.use(Call("mcp__supervise__propose_answer", {"request": asked, "decision": "approve"}))
    client.reaches("done")
    assert not target.exists()
    proposal = next(client.home.glob(".claude/supervise/proposals/p*.json")).stem
    client.use(Call("mcp__supervise__execute", {"id": proposal}))
    until("the file is written", target.exists)
    assert "proposal.done" in client.log()
    client.run("supervise", "stop", "writer")
    return "an agent from `new` got its prompt, and a rule let the secretary approve its edit over MCP"
