"""Every action reaches the right agent, on the right machine."""
from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import time

import chromium
from cases import Skipped
from machines import Machine, listed
from scratch import Scratch, is_alive, until

from .support import APPROVALS, called, connected, fails, far_agents, hold, host, lose, prompts, with_client


def test_a_word_means_this_machine_first_and_an_ambiguous_one_nothing(near: Scratch, far: Machine) -> None:
    with Machine(near, "other") as other:
        near.configure(listed(far, other))
        here, there, only = called(near, "api"), called(far, "api"), called(far, "docs")
        twins = [called(far, "twin"), called(other, "twin")]
        connected(near)
        assert here.pane == there.pane
        texts = {"api": here, here.pane: here, "far/api": there, f"far/{there.pane}": there, "docs": only,
                 far.agent(only.pane)["id"][:6]: only, "other/twin": twins[1]}
        for target, agent in texts.items():
            near.run("supervise", "send", "--to", target, "--wait", "30", f"for {target}; $(touch ~/ran) 'x'")
            assert [other for other in (here, there, only, *twins) if f"for {target};" in prompts(other)] == [agent], target
        fails(near.attempt("supervise", "stop", "api", "twin"), "other/twin")
        fails(near.attempt("supervise", "stop", only.pane), only.pane)
        fails(near.attempt("supervise", "stop", "api", "far/typo"), "typo")
        assert len(near.agents()) == 5 and not (far.home / "ran").exists()
        near.run("supervise", "stop", "api")
        for words in "stop api", "interrupt api", "send --raw --to api /clear":
            fails(near.attempt("supervise", *words.split()), "say far/api")
        near.run("supervise", "stop", far.agent(only.pane)["id"][:6])
        assert sorted((agent["host"], agent["name"]) for agent in near.agents()) == [("far", "api"), ("far", "twin"), ("other", "twin")]


def test_a_name_is_not_taken_from_an_old_view(near: Scratch, far: Machine) -> None:
    with Machine(near, "other") as other:
        near.configure(listed(far, other))
        called(far, "twin")
        connected(near)
        for pid in map(int, re.findall(r"link.started .*pid=(\d+)", near.read(".claude/team-panes.log"))):
            os.kill(pid, signal.SIGKILL)
            until("the link ends", lambda pid=pid: not is_alive(pid))
        called(other, "twin")
        said = near.attempt("supervise", "stop", "twin", "--dry-run")
        # On a busy machine, a host may not have answered in time.
        assert "ambiguous" in said.stderr or "does not answer" in near.read(".claude/team-panes.log"), said
        other.cable.cut()
        fails(near.attempt("supervise", "stop", "unheard-of"), "it may be on another host, since other")


def test_an_ask_ends_with_its_caller_and_a_wait_outlasts_a_drop_but_not_its_limit(near: Scratch, far: Machine) -> None:
    def begin(words: str) -> subprocess.Popen[str]:
        return subprocess.Popen(["supervise", *words.split()], env=near.env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    agent = called(far, "api", "status replies")
    agent.ask("screen", "dialog")
    agent.ask("status", "waiting")
    connected(near)
    with begin("wait api --until idle") as waiting, begin("ask api hello") as asking:
        until("the prompt is queued", lambda: far.status()["queue_depth"] == 1)
        assert "supervise jump far/api" in asking.stderr.readline() + asking.stderr.readline()
        asking.terminate()
        until("it is withdrawn", lambda: far.status()["queue_depth"] == 0)
        with begin("wait api --until idle --timeout 3") as limited:
            far.cable.freeze()
            assert limited.wait(60) == 1
        far.cable.cut()
        until("the connection ends", lambda: "does not answer" not in host(near)["reason"])
        far.cable.mend()
        agent.ask("screen", "ready")
        agent.ask("status", "idle")
        assert waiting.wait(60) == 0, waiting.stderr.read()


def test_asking_waiting_naming_and_the_queue(near: Scratch, far: Machine) -> None:
    agent, here = called(far, "api", "status replies"), called(near, "web")
    connected(near)
    assert near.run("supervise", "ask", "api", "hello") == near.run("supervise", "last", "api") == "HELLO"
    near.run("supervise", "rename", "api", "backend")
    near.run("supervise", "keep", "backend")
    assert far_agents(near)["backend"]["kept"]
    assert "far/backend" in near.run("supervise", "explain", "backend")

    for busy in agent, here:
        busy.ask("screen", "busy")
        busy.ask("status", "busy")
    fails(near.attempt("supervise", "wait", "backend", "web", "--until", "idle", "--timeout", "1"), "working")
    near.window("supervise wait --any backend web --until idle,done >~/waited; echo $? >>~/waited")
    near.run("supervise", "interrupt", "far/backend")
    until("the wait ends", lambda: near.read("waited").endswith("0\n"))

    agent.ask("draft", "half a thought")
    message = near.run("supervise", "send", "--to", "backend", "later")
    assert message in near.run("supervise", "queue")
    fails(near.attempt("supervise", "queue", "retry", message, "--to", here.pane), "on the machine that holds it")
    near.run("supervise", "queue", "drop", message)
    assert far.status()["queue_depth"] == 0
    near.run("supervise", "stop", "far/backend")
    assert near.run("supervise", "last", "backend") == "HELLO"


def test_host_points_a_command_at_one_machine_and_without_it_they_stay_here(near: Scratch, far: Machine) -> None:
    with_client(far)
    lost = lose(far, "old")
    connected(near)
    near.attempt("supervise", "resume", "--all")
    assert [entry["id"] for entry in far.status()["lost"]] == [lost]
    near.run("supervise", "resume", "--all", "--host", "far")
    assert far_agents(near)["old"]["id"] == lost

    assert "jump far/fresh" in near.run("supervise", "new", "--host", "far", "--name", "fresh")
    until("it runs there", lambda: far_agents(near).get("fresh", {}).get("cwd") == f"{far.home}/project")
    resumed = f"agent.resume name=old id={lost}"
    assert resumed in near.run("supervise", "log", "--host", "far") and "agent.resume" not in near.run("supervise", "log")

    far.configure("orphan_grace = 'never'")
    lead = called(far, "lead")
    mate = lead.teammate("mate")
    until("it is a member", lambda: far.agent(mate.pane).get("role") == "teammate")
    far.run("sh", "-c", f"kill -9 {lead.ask('pid')}")
    until("it is an orphan", lambda: far.agent(mate.pane)["orphan"])
    near.run("supervise", "cleanup")
    assert far.agent(mate.pane)
    near.run("supervise", "cleanup", "--host", "far")
    assert not far.agent(mate.pane)


def test_a_far_worktree_is_made_listed_shown_merged_and_removed(near: Scratch, far: Machine) -> None:
    def there(line: str) -> str:
        return far.run("sh", "-c", f"cd ~/project; {line}")

    with_client(far)
    there("git init -q; git config user.name u; git config user.email u@localhost; git commit -qm first --allow-empty")
    connected(near)
    for name in "cart", "spare":
        near.run("supervise", "new", "--host", "far", "--worktree", name, "--name", name)
        until(f"{name} is idle", lambda name=name: far_agents(near).get(name, {}).get("state") == "idle")
    there("cd ../project-cart; echo coupons >file; git add .; git commit -qm work")
    listing = json.loads(near.run("supervise", "worktree", "list", "--json", "--host", "far"))
    assert {entry["branch"]: entry["unmerged_commits"] for entry in listing["worktrees"]} == {"cart": 1, "spare": 0}
    assert "+coupons" in near.run("supervise", "diff", "far/cart")
    fails(near.attempt("supervise", "worktree", "remove", "spare", "--host", "far"), "an agent runs in it")
    assert near.as_person("worktree merge cart") == 1
    assert near.as_person("worktree merge cart --host far") == 0, near.read("said")
    assert far.read("project/file") == "coupons\n"
    near.run("supervise", "stop", "far/spare")
    near.run("supervise", "worktree", "remove", "--merged", "--host", "far")
    assert not list(far.home.glob("project-*"))


def test_jump_opens_one_window_that_is_attached_there(near: Scratch, far: Machine) -> None:
    def shows(name: str) -> None:
        until(f"{name} is shown", lambda: f"the pane of {name}" in near.tmux("-L", "terminal", "capture-pane", "-p"))

    agents = {name: called(far, name) for name in ("api", "docs")}
    near.tmux("-L", "terminal", "-f", "/dev/null", "new-session", "-d", "-x200", "-y60", "env -u TMUX tmux -L default attach")
    try:
        until("a terminal attaches", lambda: near.tmux("list-clients"))
        connected(near)
        for name, agent in agents.items():
            agent.ask("print", f"\r\nthe pane of {name}")
            assert near.as_person(f"jump {name}") == 0
            shows(name)
        assert near.tmux("list-windows", "-F#W").split().count("far") == 1

        near.tmux("select-window", "-t", "%0")
        until("no key has come for a while", lambda: time.time() - int(far.tmux("list-clients", "-F#{client_activity}")) > 4)
        agents["docs"].ask("hook", {"hook_event_name": "UserPromptSubmit", "prompt": "go"})
        agents["docs"].ask("hook", {"hook_event_name": "Stop"})
        until("a turn that ends in the hidden window is news", lambda: far_agents(near)["docs"]["state"] == "done")

        agents["web"] = called(near, "web")
        agents["web"].ask("print", "\r\nthe pane of web")
        for name in "api", "web", "docs":
            agents[name].ask("status", "waiting")
            agents[name].home.becomes(agents[name].pane, "waiting")
        for name in "api", "web", "docs", "api":
            near.tmux("run-shell", "supervise jump")
            shows(name)
    finally:
        near.tmux("-L", "terminal", "kill-server")


def test_the_page_shows_answers_and_types(near: Scratch, far: Machine) -> None:
    if not (program := chromium.find()):
        raise Skipped("it needs chromium")
    far.configure(APPROVALS)
    agent = called(far, "api", "status")
    request = hold(agent)
    with chromium.Page(near, program) as page:
        page.go(f"{near.web()}#{far.agent(agent.pane)['id']}")
        until("the request is shown", lambda: page.can_see(f"#large [data-request={request}]"))
        page.shows("#large .name", "far/api")
        page.click("#large .approve")
        assert json.loads(agent.ask("decision")["stdout"])["hookSpecificOutput"]["decision"] == {"behavior": "allow"}
        page.hides("#large .request")
        page.click("#large [data-action=type]")
        page.press(*"xyzzy")
        page.shows("#large .screen", "xyzzy")

        far.cable.freeze()
        page.press(*"late")
        page.hides("#large .typing")
        page.shows("#large .state", "unknown")
        far.cable.mend()
        page.click("#large [data-action=type]")
        page.press("1")
        page.shows("#large .screen", "1")
        assert far.read(f"fake/{agent.id}.input") == "xyzzy1"
