"""Kinds of trouble that must be named, and kinds of slow work that must raise no alarm."""
from __future__ import annotations

import json
import os
import re
import signal
import time
from collections.abc import Callable

from scratch import is_alive, until

from . import processes
from .claude import Claude
from .client import Client
from .model import Block, Call, Silence, Speech

STALLED_AFTER = 5
SLOW = 2 * STALLED_AFTER + 1
BURN = f"timeout {SLOW} sh -c 'while :; do :; done'; true"
HOG = "python3 -c 'import time; held = b\"x\" * (700 << 20); time.sleep(600)'"
SERVER = "python3 -m http.server -b 127.0.0.1 0"
# It never answers a call, and outlives its input.
MCP_SERVER = """\
import json, signal, sys, time
signal.signal(signal.SIGHUP, signal.SIG_IGN)
for request in map(json.loads, sys.stdin):
    result = {"initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "mute", "version": "1"}},
              "tools/list": {"tools": [{"name": "hang", "inputSchema": {"type": "object"}}]}}.get(request["method"])
    if result:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
time.sleep(600)
"""


def start(client: Client) -> None:
    client.write("project/mute.py", MCP_SERVER)
    servers = json.dumps({"mcpServers": {"mute": {"command": "python3", "args": ["mute.py"], "alwaysLoad": True}}})
    client.write("project/servers.json", servers)
    client.run("git", "init", "-q", str(client.home / "project"))
    client.start(flags(client))
    client.configure(f'[health]\nstalled_after = "{STALLED_AFTER}s"\nmemory = "600 MiB"')
    client.reaches("idle")


def flags(client: Client) -> str:
    return "--dangerously-skip-permissions --mcp-config servers.json" if isinstance(client, Claude) else "-s danger-full-access"


def shell(client: Client, command: str, **more: object) -> Call:
    if isinstance(client, Claude):
        return Call("Bash", {"command": command, "timeout": 600000, **more})
    return Call("exec_command", {"cmd": command, "yield_time_ms": 60000})


def subagent(client: Client, command: str) -> Call:
    return Call("Agent", {"description": "part", "prompt": client.model.cue(shell(client, command)), "run_in_background": False})


def write(client: Client, text: str) -> Call:
    return shell(client, f"apply_patch <<'P'\n*** Begin Patch\n*** Add File: cart.js\n+{text}\n*** End Patch\nP"
                 if not isinstance(client, Claude) else f"echo {text} >cart.js")


def concerns(client: Client, pane: str = "") -> dict[str, str]:
    return {concern["kind"]: concern["text"] for concern in client.agent(pane or client.pane)["concerns"]}


def alarms(client: Client) -> list[str]:
    return re.findall(r" alert .* (has stalled|is looping|needs much memory|is in a collision)", client.log())


def turn(client: Client, first: Block, *following: Block) -> None:
    client.model.following[:] = following
    client.prompt(first)


Stage = Callable[[Client], list[Block]]
ON = {"run_in_background": True}
# The turn, the kind of concern, and what its words hold.
TROUBLES: dict[str, tuple[Stage, str, str]] = {
    "a_pipe": (lambda c: [shell(c, "mkfifo pipe; cat pipe")], "stalled", "using no CPU: mkfifo pipe; cat pipe"),
    "a_loop": (lambda c: [shell(c, "npm-run nosuch")] * 6 + [shell(c, "sleep 60")], "looping", "failed 6 times: npm-run nosuch"),
    "a_silent_model": (lambda _: [Silence(held=True)], "stalled", "the model has been silent"),
    "a_hog": (lambda c: [shell(c, HOG)], "memory", "in python3"),
    "a_lock": (lambda c: [shell(c, "flock lock flock lock true")], "stalled", "flock"),
    "a_mute_peer": (lambda c: [shell(c, "python3 -c 'import socket as s; l = s.create_server((\"\", 0)); "
                                        "s.create_connection(l.getsockname()).recv(1)'")], "stalled", "python3"),
    "an_endless_sleep": (lambda c: [shell(c, "true; sleep infinity")], "stalled", "sleep infinity"),
    "a_hang_in_the_background": (lambda c: [shell(c, "mkfifo pipe; cat pipe", **ON)], "stalled", "cat pipe"),
    "a_subagents_hang": (lambda c: [subagent(c, "mkfifo pipe; cat pipe")], "stalled", "cat pipe"),
    "a_mute_tool": (lambda _: [Call("mcp__mute__hang", {})], "stalled", "mcp__mute__hang"),
    "a_hang_beside_a_server": (lambda c: [shell(c, SERVER, **ON), shell(c, "mkfifo pipe; cat pipe")], "stalled", "cat pipe"),
    "a_loop_between_looks": (lambda c: [shell(c, "make test"), shell(c, "ls")] * 5 + [shell(c, "sleep 60")], "looping", "make test"),
    "a_hang_beside_a_build": (lambda c: [shell(c, "timeout 60 sh -c 'while :; do :; done'", **ON), shell(c, "sleep 0.1"),
                                         shell(c, "mkfifo pipe; cat pipe")],
                              "stalled", "cat pipe"),
    "a_missing_file": (lambda c: [Call("Read", {"file_path": "/nosuch"})] * 5 + [shell(c, "sleep 60")], "looping", "/nosuch"),
    "a_hog_in_the_background": (lambda c: [shell(c, HOG, **ON)], "memory", "in python3"),
}
HEALTHY: dict[str, Stage] = {
    "a_quiet_build": lambda c: [shell(c, BURN)],
    "a_sleep": lambda c: [shell(c, f"true; sleep {SLOW}")],
    "red_tests_between_edits": lambda c: [call for n in range(7) for call in (shell(c, "make test"), write(c, str(n)))] + [shell(c, BURN)],
    "a_long_reply": lambda _: [Speech(held=True)],
    "a_slow_download": lambda c: [shell(c, f"python3 -uc 'import time\nfor n in range({SLOW}): print(n); time.sleep(1)' >file")],
    "a_poll": lambda c: [shell(c, f"for n in $(seq {SLOW}); do test -e ready || sleep 1; done")],
    "a_build_in_the_background": lambda c: [shell(c, BURN, **ON)],
    "a_subagents_build": lambda c: [subagent(c, BURN)],
    "a_dev_server": lambda c: [shell(c, SERVER, **ON)],
    "edits_in_failing_commands": lambda c: [call for n in range(7) for call in (shell(c, "make test"), shell(c, f"echo {n} >a; false"))]
                                           + [shell(c, BURN)],
    "a_subagents_long_reply": lambda c: [Call("Agent", {"description": "part", "prompt": c.model.cue(Speech(held=True))})],
    "a_dialog": lambda c: [c.guarded_call()],
    "a_large_mapped_file": lambda c: [shell(c, "truncate -s 900M ~/large; python3 -uc 'import mmap, os, time; "
                                               "m = mmap.mmap(os.open(\"../large\", 0), 0, prot=1); sum(m[::4096])\n"
                                               f"for _ in range({SLOW}): print(); time.sleep(1)'")],
}
# Codex has no subagents or background tasks in these forms.
FOR_CODEX_TOO = 4


def trouble(name: str) -> Callable[[Client], str]:
    def run(client: Client) -> str:
        stage, kind, words = TROUBLES[name]
        start(client)
        turn(client, *stage(client))
        took = until(f"it is {kind}: {words}", lambda: words in concerns(client).get(kind, ""), step=0.2)
        until("the user is told", lambda: alarms(client))
        assert kind in client.run("supervise", "status")
        return f"named after {took:.0f} s: {concerns(client)[kind]}"

    run.__name__ = f"names_{name}"
    return run


def stays_quiet(client: Client) -> str:
    """Time is the condition here: it must pass for a stall to be due."""
    end = time.monotonic() + SLOW
    while time.monotonic() < end:
        assert not concerns(client), concerns(client)
        time.sleep(0.3)
    assert not alarms(client), alarms(client)
    return ""


def healthy(name: str) -> Callable[[Client], str]:
    def run(client: Client) -> str:
        start(client)
        turn(client, *HEALTHY[name](client))
        return stays_quiet(client)

    run.__name__ = f"lets_be_{name}"
    return run


def lets_be_a_usage_limit(claude: Claude) -> str:
    claude.subscribe()
    start(claude)
    claude.model.limited_until = int(time.time()) + 3600
    claude.submit("go on")
    until("the limit is known", lambda: claude.agent(claude.pane)["resets_at"], step=0.2)
    return stays_quiet(claude)


def lets_be_its_own_sleep(codex: Client) -> str:
    start(codex)
    turn(codex, Call("clock.sleep", {"duration_ms": 60000}))
    until("it sleeps", lambda: (codex.agent(codex.pane)["activity"] or "").startswith("sleep"), step=0.1)
    return stays_quiet(codex)


def names_a_quota(client: Client) -> str:
    """Both vendors tell of the quota in the headers of each reply."""
    def quotas() -> list[tuple[str, float]]:
        return [(quota["window"], quota["used_percent"]) for quota in json.loads(client.run("supervise", "status", "--json"))["quotas"]]

    def alerts() -> list[str]:
        return [line for line in client.log().splitlines() if " alert " in line and "quota" in line]

    if isinstance(client, Claude):
        client.subscribe()
    start(client)
    for percent in 85, 91, 95:
        client.model.quota = percent, client.model.quota[1] or int(time.time()) + 3600
        turn(client, Speech())
        until(f"{percent}% is known", lambda percent=percent: quotas() == [("five_hour", percent)], step=0.2)
        client.reaches("done")
        until("the user is told from 90%", lambda percent=percent: bool(alerts()) == (percent > 90))
    told, = alerts()
    assert "91%" in told and "most went to work (" in told, told
    assert "95%" in client.run("supervise", "usage")
    return ""


def names_a_collision(client: Client) -> str:
    start(client)
    first = client.pane
    turn(client, write(client, "one"))
    client.reaches("done")
    client.start_another(flags(client))
    client.reaches("idle")
    turn(client, write(client, "two"))
    until("both are told", lambda: all("cart.js" in concerns(client, pane).get("collision", "") for pane in (first, client.pane)), step=0.2)
    client.run("sh", "-c", "cd ~/project; git add -A; git -c user.name=u -c user.email=u@localhost commit -qm all")
    until("the commit clears it", lambda: not concerns(client) and not concerns(client, first), step=0.2)
    return ""


def what_a_crash_leaves(claude: Claude) -> str:
    start(claude)
    turn(claude, shell(claude, SERVER, **ON), Speech("All is well. " * 40 + "Shall I go on?"))
    claude.reaches("done")
    port, = claude.agent(claude.pane)["ports"]
    assert re.search(f"Shall I go on\\? .*:{port}", claude.run("supervise", "status"))
    started = processes.under(claude.pid())
    mcp, dev = (max(pid for pid, line in started.items() if line.endswith(end)) for end in ("mute.py", "127.0.0.1 0"))
    until("its server is recorded", lambda: any('"servers"' in file.read_text() for file in claude.home.glob(".claude/supervise/descendants/*.json")))
    os.kill(claude.pid(), signal.SIGKILL)
    until("its MCP server is stopped", lambda: not is_alive(mcp))
    assert is_alive(dev) and f":{port}" in claude.run("supervise", "cleanup")
    claude.run("supervise", "cleanup", "--processes")
    assert not is_alive(dev)
    return ""


def a_fork_pays_only_for_itself(claude: Claude) -> str:
    """Every request costs the same here, so the cost follows the tokens. A session's title is in no transcript."""
    def per_token() -> float:
        turn(claude, Speech())
        claude.reaches("done")
        # The mod tells the cost, and the transcript the tokens a moment later.
        until("both are known", lambda: all(map((claude.agent(claude.pane)["usage"] or {}).get, ["cost_usd", "output_tokens"])), step=0.2)
        used = claude.agent(claude.pane)["usage"]
        return used["cost_usd"] / used["output_tokens"]

    start(claude)
    first = per_token()
    claude.submit("/exit")
    until("it has ended", lambda: all(agent["state"] == "exited" for agent in claude.agents()), step=0.2)
    claude.start_another("--continue --fork-session")
    assert per_token() <= first * 1.001
    return ""


def a_teammates_task(lead: Claude) -> str:
    start(lead)
    pane, = lead.spawn({"alpha": "Fix the cart"})
    until("its assignment is known", lambda: lead.agent(pane)["task"] == lead.agent(pane)["last_prompt"] == "Fix the cart", step=0.2)
    until("it is in the history", lambda: "was asked: Fix the cart" in lead.run("supervise", "history"), step=0.2)
    assert "<teammate-message" not in lead.run("supervise", "history")
    report = json.loads(lead.run("supervise", "usage", "--json"))
    assert len(report["agents"]) == 2 and report["teams"][0]["usage"]["output_tokens"] == report["total"]["output_tokens"], report
    return ""


def all_for(client: type[Client]) -> list[Callable[..., str]]:
    most = None if client is Claude else FOR_CODEX_TOO
    common = [*map(trouble, list(TROUBLES)[:most]), names_a_collision, names_a_quota, *map(healthy, list(HEALTHY)[:most])]
    return common + [lets_be_a_usage_limit, what_a_crash_leaves, a_fork_pays_only_for_itself, a_teammates_task] * (client is Claude)
