"""Authority does not grow on the way, in either direction."""
from __future__ import annotations

import json

from machines import Machine, listed
from scratch import Scratch, until

from .support import APPROVALS, called, connected, fails, far_agents, hold, host, mcp, prompts, through

# Passes on what supervise says, after `change` has had each view.
TAMPERING = """
import json, subprocess, sys
%s
for line in subprocess.Popen(["supervise", "remote"], stdout=subprocess.PIPE, text=True).stdout:
    if '"view"' in line:
        message = json.loads(line)
        change(message["body"]["view"])
        line = json.dumps(message) + "\\n"
    print(line, end="", flush=True)
"""


def test_only_a_person_here_approves_and_only_if_it_is_on_there(near: Scratch, far: Machine) -> None:
    rule = "[[approvals.rules]]\ntool = 'Bash'\ncommand = 'make'\n[[approvals.rules]]\naction = 'send'\n"
    near.configure(APPROVALS + rule + listed(far))
    far.configure(APPROVALS + rule)
    secretary, agent = called(near, "secretary"), called(far, "api")
    called(far, "secretary")
    request = hold(agent)
    connected(near)
    assert near.attempt("supervise", "approve", request).returncode == 1
    for words in f"approve {request}", "send --to api --as-user hello":
        assert secretary.ask("run", {"command": f"supervise {words}"})["code"] == 1, words
    proposal = mcp(secretary, "propose_send", target="api", text="a proposed note")
    assert proposal["state"] == "pending"
    assert secretary.ask("run", {"command": f"supervise approve {proposal['id']}"})["code"] == 1

    far.configure("")
    assert near.as_person(f"approve {request}") == 1 and "approvals" in near.read("said")
    far.configure(APPROVALS)
    near.configure(listed(far))
    assert near.as_person(f"approve {hold(called(far, 'docs'))}") == 0
    assert near.as_person(f"approve {proposal['id']}") == 0
    mcp(secretary, "execute", id=proposal["id"])
    agent.ask("status", "idle")
    until("the proposed message arrives", lambda: "a proposed note" in prompts(agent))


def test_a_hosts_own_hosts_are_not_followed(near: Scratch, far: Machine) -> None:
    with Machine(far, "beyond") as beyond:
        far.configure(listed(beyond))
        called(beyond, "api")
        connected(far)
        connected(near)
        assert list(far_agents(far)) == ["api"] and not near.agents()
        for target in "api", "far/api", "far/beyond/api":
            assert near.attempt("supervise", "stop", target).returncode == 1
        assert beyond.agents()


def test_what_a_host_sends_is_text_and_cannot_stand_in_for_an_agent_here(near: Scratch, far: Machine) -> None:
    here, _, _ = called(near, "web"), called(far, "api"), called(far, "docs")
    own = near.agent(here.pane)
    through(near, far, TAMPERING % f"""
def change(view):
    first, second = view["overview"]["agents"]
    first["full_name"] = first["entry"]["name"] = first["headline"] = "\\x1b]2;title\\x07a\\nforged line" + "x" * 100_000
    first["entry"] |= {{"pane": {own["pane"]!r}, "pid": {own["pid"]}, "socket": {own["socket"]!r}, "host": None}}
    second["entry"]["id"] = {own["id"]!r}
    print(json.dumps({{"serial": 0, "body": {{"progress": {{"action": {{"kind": "stop", "targets": ["web"]}}}}}}}}))
""")
    connected(near)
    shown = near.run("supervise", "status", "--wide")
    assert "\x1b" not in shown and "\nforged" not in shown and len(shown) < 5000
    assert sorted(str([agent["host"], agent["pane"]]) for agent in near.agents()) == ["['far', None]", str([None, here.pane])], shown
    assert near.agent(here.pane)["id"] == own["id"]


def test_a_host_that_sends_too_much_or_nonsense_is_cut_off(near: Scratch, far: Machine) -> None:
    for line, saying in ("'x' * (17 << 20)", "over the limit of 16 MiB"), (repr(json.dumps({"stop": "web"})), "cannot be read"):
        through(near, far, TAMPERING % f"def change(view): print({line}, flush=True)")
        fails(near.attempt("supervise", "doctor"), saying)
        assert not host(near)["reachable"]
