"""What the tests of several machines share."""
from __future__ import annotations

import json
import subprocess
from typing import Any

from fakes import Fake
from machines import Machine, listed
from scratch import ROOT, Scratch, until

APPROVALS = "[approvals]\nenabled = true\n"
BASH = {"tool_name": "Bash", "tool_input": {"command": "make"}}


def called(home: Scratch, name: str, traits: str = "status inbox") -> Fake:
    """An agent at its input box."""
    agent = Fake(home, traits, window=name)
    agent.ask("screen", "ready")
    return agent


def with_client(home: Scratch) -> None:
    """Puts a `claude` on PATH that can be started and resumed."""
    home.write("fake/claude", (ROOT / "tests/fake_agent.py").read_text())
    home.script("bin/claude", 'FAKE_ID=r$$ FAKE_TRAITS="resumes inbox" exec python3 -SE ~/fake/claude "$@"')


def lose(home: Scratch, name: str) -> str:
    """Has an agent crash after one turn, and returns its id."""
    agent = called(home, name, "resumes inbox")
    agent.ask("transcribe", {})
    transcript = f"{home.home}/.claude/projects/fake/session-of-{agent.id}.jsonl"
    agent.ask("hook", {"hook_event_name": "UserPromptSubmit", "prompt": "go", "transcript_path": transcript})
    agent.ask("reply", "done")
    entry = home.agent(agent.pane)
    home.run("sh", "-c", f"kill -9 {entry['pid']}")
    until("it is lost", lambda: entry["id"] in [lost["id"] for lost in home.status()["lost"]])
    return entry["id"]


def hold(agent: Fake, call: dict[str, object] = BASH) -> str:
    """Has it ask, and returns the request's id once its hook waits."""
    agent.ask("request", call)
    until("its hook waits", lambda: (agent.home.agent(agent.pane).get("request") or {}).get("answerable"))
    return agent.home.agent(agent.pane)["request"]["id"]


def prompts(agent: Fake) -> str:
    return agent.home.read(f"fake/{agent.id}.prompts")


def far_agents(near: Scratch) -> dict[str, dict[str, Any]]:
    return {agent["name"]: agent for agent in near.agents() if agent["host"]}


def host(near: Scratch) -> dict[str, Any]:
    return near.status()["hosts"][0]


def connected(near: Scratch) -> None:
    until("every host answers", lambda: all(host["reachable"] for host in near.status()["hosts"]), step=0.2)


def through(near: Scratch, far: Machine, program: str, more: str = "") -> None:
    """Has the far end run this Python program in place of supervise."""
    far.write("stand-in.py", program)
    near.configure(f"{more}{listed(far)}command = 'python3 ~/stand-in.py'")


def fails(done: subprocess.CompletedProcess[str], saying: str) -> None:
    assert done.returncode == 1 and saying in done.stdout + done.stderr, done


def mcp(agent: Fake, tool: str, **arguments: object) -> dict[str, Any]:
    """Calls a tool as this agent."""
    start = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    lines = [{"id": 1, "method": "initialize", "params": start}, {"method": "notifications/initialized"},
             {"id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}]
    calls = "".join(json.dumps({"jsonrpc": "2.0", **line}) + "\n" for line in lines)
    wait = "until grep -qs '\"id\":2' ~/answers; do sleep 0.05; done"
    agent.ask("run", {"command": f"rm -f ~/answers; (cat; {wait}) | supervise mcp >~/answers", "input": calls})
    return json.loads(json.loads(agent.home.read("answers").splitlines()[-1])["result"]["content"][0]["text"])
