"""Real clients come back in the right conversation, with the limits that they had."""
from __future__ import annotations

import json
import re
import shutil
import time

from scratch import until

from . import processes
from .claude import Claude
from .client import Client
from .model import Call, Json, Speech


def turn(client: Client, reply: str = "Noted.") -> str:
    """Has the agent finish a turn, and returns the prompt."""
    cue = client.prompt(Speech(reply))
    client.shows(reply)
    client.reaches("done")
    until("the turn is on disk", lambda: client.has_saved(cue, reply))
    return cue


def conversation(client: Client) -> str:
    """All that the agent's next request holds of what it has been told."""
    cue = turn(client, "Once more.")
    return next(said for said in reversed(client.model.conversations) if cue in said)


def is_back(results: list[Json], outcome: str = "resumed") -> None:
    assert {result["outcome"] for result in results} == {outcome}, results


def after_a_crash(client: Client) -> str:
    client.start()
    client.reaches("idle")
    cleared = turn(client, "Before.")
    client.begin_conversation()
    kept = turn(client, "After.")
    interrupted = client.prompt(Speech("Musing.", held=True))
    client.shows("Musing.")
    client.reaches("working")
    agent = client.crash()
    client.run("supervise", "send", "--to", agent, "a queued note")
    for reply in client.model.replies[interrupted]:
        reply.release()

    is_back(results := client.resume("--all"))
    assert results[0]["id"] == agent and "interrupted" in " ".join(results[0]["notes"]), results
    client.hears("a queued note")
    client.reaches("done")
    said = conversation(client)
    assert kept in said and cleared not in said and said.count("a queued note") == 1, said
    history = client.run("supervise", "history", agent)
    assert all(words in history for words in (kept, "crashed", "was resumed")), history
    assert "After." in history or not client.tells_replies, history
    assert "failed" not in history, history
    return ""


def after_a_power_cut(client: Client) -> str:
    """Two agents in one folder, of which each must get its own conversation, and one that never had a prompt."""
    client.start()
    prompts = {}
    for name in "first", "second":
        client.reaches("idle")
        prompts[client.agent(client.pane)["id"]] = turn(client, f"The {name}.")
        client.start_another(window=name)
    client.reaches("idle")
    unused = client.agent(client.pane)["id"]
    processes.freeze_and_kill(client.started())
    client.start_server()

    assert client.lost() == {*prompts, unused}
    results = {result["id"]: result for result in client.resume("--all")}
    is_back([results.pop(unused)], "started_afresh")
    is_back(list(results.values()))
    for agent, prompt in prompts.items():
        client.pane = results[agent]["pane"]
        client.shows(prompt)
        said = conversation(client)
        assert [cue for cue in prompts.values() if cue in said] == [prompt], said
    return ""


def after_a_new_conversation(client: Client) -> str:
    """The conversation that it had left must not come back in place of the empty one."""
    client.start()
    client.reaches("idle")
    left = turn(client, "Before.")
    client.begin_conversation()
    client.crash()
    results = client.resume("--all")
    assert results[0]["outcome"] in ("resumed", "started_afresh") and left not in conversation(client), results
    return ""


def by_hand(client: Client) -> str:
    client.start()
    client.reaches("idle")
    cue = turn(client)
    agent = client.crash()
    session = json.loads(client.run("supervise", "status", "--json"))["lost"][0]["session"]
    client.start_another(f"{client.resume_flag} {session}")
    until("it is the same agent", lambda: client.agent(client.pane).get("id") == agent, step=0.1)
    is_back(client.resume(agent), "already_running")
    if client.quit_command:
        # Under a shell there is no exit status, so only a hook tells a quit from a crash.
        client.shows(cue)
        turn(client, "Once more.")
        client.submit(client.quit_command)
        until("its second end is seen", lambda: client.log().count("agent.ended") == 2, step=0.05)
    assert not client.lost()
    return ""


def is_refused(client: Client) -> str:
    """Nothing says which conversation this client is in, so none may be guessed."""
    client.start()
    client.reaches("idle")
    turn(client)
    agent = client.agent(client.pane)
    processes.kill([agent["pid"]])
    until("its end is seen", lambda: "agent.ended" in client.log(), step=0.05)
    panes = client.panes().keys()
    is_back(results := client.resume(agent["id"]), "failed")
    assert client.panes().keys() == panes, results
    return results[0]["message"]


def limits_come_back(claude: Claude) -> str:
    claude.start("--permission-mode acceptEdits --disallowedTools Write")
    turn(claude)
    is_legacy = claude.is_legacy(claude.version)
    if not is_legacy:
        claude.press("BTab")
        claude.shows("plan mode on")
    claude.crash()
    is_back(results := claude.resume("--all"))
    claude.shows("accept edits on" if is_legacy else "plan mode on")
    turn(claude, "Once more.")
    assert "Write" not in claude.model.tools or is_legacy and "unknown" in " ".join(results[0]["notes"]), results
    return ""


def sandbox_comes_back(codex: Client) -> str:
    """The model is told its sandbox with each turn, so that shows which one is in force."""
    for flags in "--sandbox read-only", "--no-daemon -c sandbox_mode=read-only":
        codex.start_another(flags) if codex.pane else codex.start(flags)
        codex.reaches("idle")
        turn(codex)
        codex.crash()
        is_back(codex.resume("--all"))
        said = conversation(codex)
        assert set(re.findall(r"`sandbox_mode` is `([a-z-]+)`", said)) == {"read-only"}, said
    return ""


def crash_in_the_first_turn(codex: Client) -> str:
    """It reports that it is working before anything listens, and then reports nothing more."""
    cue = codex.model.cue(Speech("Musing.", held=True))
    codex.start(cue)
    codex.shows("Musing.")
    codex.reaches("working")
    agent = codex.crash()
    for reply in codex.model.replies[cue]:
        reply.release()
    is_back(results := codex.resume("--all"))
    assert results[0]["id"] == agent, results
    codex.shows(cue)
    return ""


def fork_and_worktree(claude: Claude) -> str:
    claude.run("sh", "-c", "git init -q && git -c user.name=t -c user.email=t@example.invalid commit -qm t --allow-empty")
    claude.start("--permission-mode default --worktree job")
    before = turn(claude, "Before.")
    claude.draft("/branch")
    claude.press("Enter")
    until("it is in the fork", lambda: len(list(claude.home.glob(".claude/projects/*/*.jsonl"))) > 1)
    after = turn(claude, "After.")
    claude.crash()
    is_back(claude.resume("--all"))
    said = conversation(claude)
    assert before in said and after in said, said
    claude.use(Call("Bash", {"command": "sleep 0"}))
    assert claude.agent(claude.pane)["cwd"].endswith("/worktrees/job"), claude.agent(claude.pane)
    return ""


def stop_and_close(claude: Claude) -> str:
    """Neither is a loss. A stop can be undone, though not without the transcript, and a dialog is no success."""
    claude.start()
    turn(claude)
    agent = claude.agent(claude.pane)["id"]
    assert f"supervise resume {agent}" in claude.run("supervise", "stop", agent)
    is_back(claude.resume(agent))
    claude.tmux("kill-pane", "-t", claude.pane)
    until("its end is seen", lambda: "end=closed" in claude.log())
    assert not claude.lost()

    settings = json.loads(claude.read(".claude.json"))
    claude.write(".claude.json", json.dumps({**settings, "projects": {}}))
    is_back(claude.resume(agent), "waiting")
    claude.press("Escape")
    until("it leaves", lambda: claude.agent(claude.pane).get("state") in ("exited", None), step=0.1)
    shutil.rmtree(claude.home / ".claude/projects")
    assert "transcript" in claude.resume(agent)[0]["message"]
    return ""


def teammate_rejoins(lead: Claude) -> str:
    lead.start()
    task = lead.model.cue(Speech("Built."))
    (pane,), lead_pane = lead.spawn({"builder": task}), lead.pane
    until("its turn is on disk", lambda: lead.has_saved(task, "Built."))
    mate = lead.crash(pane)
    is_back(lead.resume("--all"))
    pane, lead.pane = lead.pane, lead_pane
    assert lead.agent(pane)["id"] == mate and lead.agent(pane)["role"] == "teammate"
    lead.use(Call("SendMessage", {"to": "builder", "summary": "more", "message": "a further task"}))
    lead.hears("a further task")

    lead.crash()
    until("the teammate goes with its lead", lambda: pane not in lead.panes(), step=0.1)
    is_back(results := lead.resume("--all"))
    assert len(results) == 1, results
    lead.hears("builder was stopped. It last said:")
    return ""


def teammate_is_replaced(lead: Claude) -> str:
    def members() -> str:
        return "".join(file.read_text() for file in lead.home.glob(".claude/teams/*/config.json"))

    lead.start()
    (pane,) = lead.spawn({"builder": lead.model.cue(Speech("Built."))})
    # A teammate that dies while it has its team's file locked makes the lead's next tools fail.
    lead.hears("idle_notification")
    until("no file is locked", lambda: not any(lead.home.glob(".claude/teams/**/*.lock")))
    lead.reaches("done")
    old = lead.crash(pane)
    lead.use(Call("TaskStop", {"task_id": "builder"}))
    until("its name is free", lambda: "team-lead" in members() and "builder" not in members())
    lead.reaches("done")
    lead.write("resting", "")
    lead.spawn({"builder": lead.model.cue(Speech("Built again."))})
    assert not lead.lost()
    is_back(lead.resume(old))
    assert sorted(agent["role"] for agent in lead.agents()) == ["lead", "solo", "teammate"], lead.agents()
    return ""


def goes_on_after_a_limit(client: Client) -> str:
    if isinstance(client, Claude):
        client.subscribe()
    client.start()
    client.reaches("idle")
    turn(client)
    reset = client.model.limited_until = int(time.time()) + 20
    client.draft("the job")
    client.press("Enter")
    until("the reset time is known", lambda: client.agent(client.pane).get("resets_at"), step=0.1)
    assert "limit resets at" in client.agent(client.pane)["reason"]
    if isinstance(client, Claude):
        # A new process does not wait for the reset by itself, and shows no menu.
        client.crash()
        is_back(client.resume("--all"))
    until("it is told to go on", lambda: client.model.times_heard("Please go on"), seconds=120)
    return f"went on {time.time() - reset:.0f} s after the reset"


def twelve_at_once(claude: Claude) -> str:
    """The same twelve conversations are started by hand all at once, and then by `resume --all`."""
    def ready() -> list[Json]:
        return [agent for agent in claude.agents() if agent["state"] in ("idle", "done")]

    def kill_all() -> list[Json]:
        agents = ready()
        # It can show as idle before its first hook, and until that hook nothing tells a crash from an exit.
        for agent in agents:
            until("a hook has fired", lambda id=agent["id"]: "none has fired" not in claude.run("supervise", "explain", id), step=0.2)
        processes.kill([agent["pid"] for agent in agents])
        until("all are lost", lambda: len(claude.lost()) == 12, step=0.2)
        return json.loads(claude.run("supervise", "status", "--json"))["lost"]

    claude.start()
    for n in range(12):
        turn(claude)
        if n < 11:
            claude.start_another()
    sessions = [agent["session"] for agent in kill_all()]
    began = time.perf_counter()
    for pane in [claude.window(f"claude --resume {session}") for session in sessions]:
        until(f"{pane} is ready", lambda: claude.ready_text in claude.screen(pane), step=0.1)  # noqa: B023
    by_hand = time.perf_counter() - began
    until("all are listed", lambda: len(ready()) == 12, step=0.2)
    kill_all()
    began = time.perf_counter()
    is_back(claude.resume("--all"))
    resumed = time.perf_counter() - began
    return f"{resumed:.1f} s, against {by_hand:.1f} s by hand: {resumed / by_hand:.2f}x"
