"""Reaching Claude Code by our mod and Codex by its daemon, and what happens when those fail."""
from __future__ import annotations

import functools
import json
import os
import signal
import statistics
import time
from collections.abc import Callable
from typing import Any

from scratch import until

from . import processes
from .claude import Claude
from .client import Client
from .codex import Codex
from .delivery import arrive_once, ways
from .model import Call, Json, Speech
from .resuming import last_turn_context
from .talking import LABEL, attempt, by_person, enable_approvals, open_request, question

MOD = ".claude/skills/supervise-mod/hooks/mod.js"
Scenario = Callable[..., str]


def variant(suffix: str, prepare: Callable[[Any], object], check: Callable[[Any], bool] = bool) -> Callable[[Scenario], Scenario]:
    """Makes a scenario run with its client prepared in another way. `check` must hold afterwards."""
    def vary(scenario: Scenario) -> Scenario:
        @functools.wraps(scenario)
        def run(client: Client) -> str:
            prepare(client)
            figures = scenario(client)
            assert check(client)
            return figures

        run.__name__ += suffix
        return run

    return vary


without_the_mod = variant("_without_the_mod", lambda claude: setattr(claude, "wants_mod", False))
without_the_daemon = variant("_without_the_daemon", lambda codex: setattr(codex, "usual_flags", "--no-daemon"),
                             lambda codex: "way=protocol" not in codex.log())
with_scripts = variant("_with_scripts", lambda codex: codex.take_model("GPT-6.2-Sol"))


def is_reached(client: Client, pane: str = "") -> bool:
    return "with no key" in json.loads(client.run("supervise", "explain", "--json", pane or client.pane))["reach"][0]


def start(client: Client, flags: str | None = None) -> None:
    client.start(flags)
    client.reaches("idle")
    until("its protocol is open", lambda: is_reached(client), step=0.1)


def say(client: Client, text: str, *flags: str) -> None:
    client.run("supervise", "send", "--as-user", *flags, "--to", client.pane, text)


def report(claude: Claude) -> Json:
    return json.loads(next(claude.home.glob(".claude/supervise/mods/*.json")).read_text())


def in_a_tool(client: Client) -> None:
    """Its tool runs until the file `go` is there."""
    (client.home / "project/go").unlink(missing_ok=True)
    (client.home / "project/begun").unlink(missing_ok=True)
    client.script("bin/hold", "touch begun; until [ -e go ]; do sleep 0.05; done")
    client.prompt(Call("Bash", {"command": "hold"}) if isinstance(client, Claude) else
                  Call("exec_command", {"cmd": "hold", "yield_time_ms": 60000}))
    until("the tool runs", (client.home / "project/begun").exists)


def prompts(client: Client) -> str:
    """The user's words pass a draft and a tiny pane unchanged, and enter a turn ahead of what waits for its end."""
    start(client, "--permission-mode default --allowedTools 'Bash(hold)'" if isinstance(client, Claude) else "-s danger-full-access")
    times = []
    for n in range(15):
        client.reaches("idle", "done")
        began = time.perf_counter()
        say(client, f"single {n:02}")
        until("the model hears it", lambda n=n: client.model.times_heard(f"single {n:02}"), step=0.002)
        times.append(1000 * (time.perf_counter() - began))
        arrive_once(client, [f"single {n:02}"])

    client.write("project/notes.txt", "the words in the file")
    client.draft("half a thought")
    client.tmux("resize-window", "-t", client.pane, "-x", "12", "-y", "4")
    for text in "npm i @types/node @notes.txt", "!touch ran", "exit", "a final backslash \\":
        assert client.run("supervise", "ask", client.pane, "--timeout", "60", text) == "Noted."
        assert f"\n{text}\n" in f"\n{client.model.conversations[-1]}\n", client.model.conversations[-1][-300:]
    assert "made harmless" in attempt(client, "ask", client.pane, "/review").communicate(timeout=60)[1]
    client.tmux("resize-window", "-t", client.pane, "-x", "120", "-y", "40")
    client.shows("half a thought")
    client.press("C-u")

    in_a_tool(client)
    say(client, "after the turn")
    say(client, "into the turn", "--now")
    until("it is on its way", lambda: "in_flight" in client.run("supervise", "queue", "--json"))
    client.write("project/go", "")
    arrive_once(client, ["into the turn", "after the turn"])
    assert "after the turn" not in next(heard for heard in client.model.conversations if "into the turn" in heard)
    assert ways(client) == {"protocol"}, ways(client)
    assert not any(map(client.model.times_heard, [LABEL, "half a thought", "the words in the file"]))
    assert not (client.home / "project/ran").exists()
    return f"from `send --as-user` to the model's request, 15 times: median {statistics.median(times):.0f} ms"


def the_mod_fails(claude: Claude) -> str:
    start(claude, "--permission-mode default --allowedTools 'Bash(hold)'")

    def held(text: str) -> None:
        in_a_tool(claude)
        say(claude, text, "--now")
        until("the mod holds it", lambda: "held" in report(claude)["report"]["prompts"].values())

    held("dropped at Esc")
    claude.press("Escape")
    arrive_once(claude, ["dropped at Esc"])
    claude.reaches("done")

    # A turn that the inbox begins does not end the dropping, and only trying tells.
    in_a_tool(claude)
    claude.press("Escape")
    claude.reaches("idle")
    (claude.home / "project/begun").unlink()
    claude.run("supervise", "send", "--to", claude.pane, claude.model.cue(Call("Bash", {"command": "hold"})))
    until("the tool runs", (claude.home / "project/begun").exists)
    claude.reaches("working")
    assert "nothing was queued" in attempt(claude, "send", "--to", claude.pane, "--now", "never to come").communicate(timeout=60)[1]
    assert "never to come" not in claude.run("supervise", "queue")
    claude.write("project/go", "")
    claude.reaches("done")

    held("past a relay that is killed")
    processes.kill([report(claude)["relay"]["pid"]])
    claude.write("project/go", "")
    arrive_once(claude, ["past a relay that is killed"])
    until("the relay is back", lambda: is_reached(claude), step=0.1)

    # The client puts a reload off until the turn is over.
    held("past a reload")
    relay = report(claude)["relay"]["pid"]
    claude.write(MOD, claude.read(MOD) + "\n")
    claude.write("project/go", "")
    arrive_once(claude, ["past a reload"])
    until("the mod is reloaded", lambda: report(claude)["relay"]["pid"] != relay)
    claude.reaches("done")

    # The order stays in the pipe, and reaches the mod only after the message has gone another way.
    relay = report(claude)["relay"]["pid"]
    os.kill(relay, signal.SIGSTOP)
    say(claude, "past a silent mod")
    claude.hears("past a silent mod")
    os.kill(relay, signal.SIGCONT)
    orders = next(claude.home.glob(".claude/supervise/mod-orders/*"))
    assert orders.stat().st_mode & 0o077 == 0
    orders.write_text('\nnonsense\n{"id": "x", "until": 1e99, "prompt": 7}\nnull\n{"id": "half')
    say(claude, "past bad orders")
    arrive_once(claude, ["past bad orders", "past a silent mod", "past a reload", "past a relay that is killed", "dropped at Esc"])
    assert "way=protocol" in [line for line in claude.log().splitlines() if "message.sent" in line][-1]

    claude.reaches("done")
    claude.run("supervise", "install", "claude", "--no-mod")
    claude.submit("/reload-plugins")
    until("the mod is unloaded", lambda: not is_reached(claude), step=0.1)
    say(claude, "with no mod")
    arrive_once(claude, ["with no mod"])
    return ""


def small_window(lead: Claude) -> str:
    """With two teammates, the lead's pane is one column wide."""
    enable_approvals(lead)
    start(lead)
    lead.spawn({name: lead.model.cue(Speech("Ready.")) for name in ("alpha", "beta")})
    panes = {agent["name"]: agent["pane"] for agent in lead.agents()}
    lead.tmux("resize-window", "-t", lead.pane, "-x", "80", "-y", "24")
    assert lead.run("supervise", "ask", lead.pane, "--timeout", "60", "to the lead") == "Noted."
    assert "typing" not in lead.log() and ways(lead) == {"protocol"}

    def asks(name: str, call: Call) -> str:
        lead.run("supervise", "send", "--as-user", "--to", panes[name], lead.model.cue(call))
        return open_request(lead, panes[name])

    def write(name: str) -> Call:
        return Call("Write", {"file_path": str(lead.home / "project" / name), "content": "".join(f"line {n}\n" for n in range(60))})

    first = asks("alpha", write("first"))
    by_person(lead, f"approve --dry-run {first}")
    assert "line 59" in lead.read("said") and "its mod" in lead.run("supervise", "explain", panes["alpha"])
    second = asks("beta", write("second"))
    assert lead.as_person(f"approve {second}") == 1 and "another request" in lead.read("said")
    lead.press("C-o")
    until("the dialog is covered", lambda: lead.as_person(f"approve --dry-run {first}") == 0 and "❯" not in lead.screen(lead.pane))
    assert lead.as_person(f"approve {first}") == 1, "a key was sent to the transcript's viewer"
    lead.press("C-o")
    by_person(lead, f"approve {first}")
    until("the file is written", (lead.home / "project/first").exists)
    by_person(lead, f"deny {second}")

    asks("alpha", Call("AskUserQuestion", {"questions": [question("Which database?", "Postgres", "SQLite")]}))
    by_person(lead, f"answer {panes['alpha']} sqlite")
    until("the model is told", lambda: any('"Which database?"="SQLite"' in told for told in lead.model.results))

    lead.run("supervise", "send", "--as-user", "--to", lead.pane,
             lead.model.cue(Call("Agent", {"description": "helper", "prompt": lead.model.cue(write("third"))})))
    by_person(lead, f"approve {open_request(lead, lead.pane)}")
    until("the subagent's file is written", (lead.home / "project/third").exists)
    assert not (lead.home / "project/second").exists()
    return ""


def mode_before_a_crash(claude: Claude) -> str:
    """The pane is too short to show a mode."""
    start(claude)
    cue = claude.prompt()
    until("the turn is on disk", lambda: claude.has_saved(cue, Speech().text))
    claude.tmux("resize-window", "-t", claude.pane, "-x", "40", "-y", "3")
    claude.press("BTab")
    until("the mode is vouched for", lambda: any(claude.home.glob(".claude/supervise/hosts/*/vouchers/*")))
    claude.resume(claude.crash())
    claude.tmux("resize-window", "-t", claude.pane, "-x", "120", "-y", "40")
    claude.shows("accept edits on")
    return ""


def the_mod_goes_unnoticed(claude: Claude) -> str:
    start(claude)

    def seconds_to_start() -> float:
        began = time.perf_counter()
        claude.start_another()
        took = time.perf_counter() - began
        claude.tmux("kill-pane", "-t", claude.pane)
        return took

    first, times = claude.pane, {True: [], False: []}
    for has_mod in [False, True] * 5:
        claude.run("supervise", "install", "claude", *["--no-mod"] * (not has_mod))
        times[has_mod].append(seconds_to_start())
    claude.pane = first
    assert claude.run("timeout", "20", "claude", "-p", "hello") == "Noted."

    claude.write(MOD, claude.read(MOD).replace("bin/supervise", "bin/missing"))
    claude.start_another()
    claude.prompt()
    claude.reaches("done")
    assert not is_reached(claude) and "supervise-mod" not in claude.screen(claude.pane)
    with_mod, without = (1000 * statistics.median(times[has_mod]) for has_mod in (True, False))
    return f"from its command to its input box, medians of 5: {with_mod:.0f} ms with the mod, {without:.0f} ms without"


def raw_first_prompt(claude: Claude) -> str:
    claude.write("project/.claude/commands/check.md", "---\ndescription: Checks\n---\nthe command's own words")
    claude.start()
    started = claude.attempt("supervise", "new", "--json", "--prompt", "/check")
    assert "made harmless" in started.stderr, started.stderr
    claude.hears("/check")
    assert not claude.model.times_heard("the command's own words")
    assert claude.run("supervise", "ask", "--raw", "--timeout", "60", claude.pane, "/check") == "Noted."
    for command in "/compact", "/clear":
        claude.run("supervise", "ask", "--raw", "--timeout", "60", claude.pane, command)
    claude.model.conversations.clear()
    claude.run("supervise", "new", "--raw", "--prompt", "/check")
    claude.hears("the command's own words")
    return ""


def each_pane_gets_its_own(codex: Codex) -> str:
    """Three share a folder and a daemon. One runs its thread itself, and one has been narrowed."""
    codex.start("--no-daemon")
    panes = [codex.pane]
    for _ in range(2):
        codex.start_another()
        panes.append(codex.pane)
    codex.submit("/permissions")
    codex.shows("Read Only")
    codex.press("4")
    for turn in "first", "second":
        for n, codex.pane in enumerate(panes):
            codex.reaches("idle", "done")
            say(codex, f"{turn} for pane {n}", "--wait", "60")
            codex.shows(f"{turn} for pane {n}")
        until("the threads are named", lambda: is_reached(codex, panes[1]) and is_reached(codex, panes[2]), step=0.1)
    assert not is_reached(codex, panes[0]) and ways(codex) == {"paste", "protocol"}
    for rollout in codex.home.glob(".codex/sessions/*/*/*/*.jsonl"):
        if "second for pane 2" not in rollout.read_text():
            rollout.unlink()
    assert last_turn_context(codex)["sandbox_policy"]["type"] == "read-only"
    return ""


def below_a_repository(codex: Codex) -> str:
    """Both titles have the repository's name."""
    codex.run("git", "init", "-q", str(codex.home / "project"))
    codex.write("project/sub/file", "")
    codex.start()
    above = codex.pane
    codex.reaches("idle")
    codex.start_another("-C sub")
    for turn in "first", "second":
        codex.reaches("idle", "done")
        say(codex, f"{turn} for the pane below", "--wait", "60")
        codex.shows(f"{turn} for the pane below")
        until("its thread is named", lambda: is_reached(codex), step=0.1)
    assert "for the pane below" not in codex.screen(above)
    return ""


def in_a_sandbox(claude: Claude) -> str:
    """It has a pid namespace and a session of its own."""
    enable_approvals(claude)
    claude.start()
    outside = claude.pane
    claude.reaches("idle")
    claude.pane = claude.window()
    claude.press("bwrap --bind / / --dev-bind /dev /dev --proc /proc --unshare-pid --new-session claude --permission-mode default", "Enter")
    claude.shows(claude.ready_text)
    claude.reaches("idle")
    assert claude.run("supervise", "ask", claude.pane, "--timeout", "60", "hello") == "Noted."
    claude.open_dialog()
    request = open_request(claude, claude.pane)
    assert claude.agent(claude.pane)["reason"] == f"Bash: {claude.dialog_reason}"
    by_person(claude, f"approve {request}")
    until("the command runs", claude.was_approved)
    claude.run("supervise", "stop", claude.pane)
    assert [agent["pane"] for agent in claude.agents() if agent["state"] != "exited"] == [outside] and not claude.lost()
    return ""
