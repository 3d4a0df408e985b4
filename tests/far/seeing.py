"""One list and one stream of alerts."""
from __future__ import annotations

import json

from machines import Machine, listed
from scratch import Scratch, until

from .support import called, connected, fails, far_agents, host, lose, mcp, with_client


def test_every_list_has_far_agents_with_their_host_and_no_pane(near: Scratch, far: Machine) -> None:
    with_client(far)
    here, there, lost = called(near, "web"), called(far, "api"), lose(far, "old")
    there.ask("hook", {"hook_event_name": "UserPromptSubmit", "prompt": "paint the shed"})
    connected(near)
    status = near.status()
    agents = {agent["name"]: agent for agent in status["agents"]}
    assert [agents["api"][key] for key in ("host", "pane", "socket", "pid")] == ["far", None, None, None]
    assert (agents["web"]["host"], agents["web"]["pane"]) == (None, here.pane)
    assert [(entry["id"], entry["host"]) for entry in status["lost"]] == [(lost, "far")]
    assert "far/api" in near.run("supervise", "status")
    assert mcp(here, "status")["hosts"] == status["hosts"]

    found = json.loads(near.run("supervise", "find", "name:api", "--json"))
    assert [(hit["host"], hit["pane"], hit["socket"]) for hit in found["results"]] == [("far", None, None)]
    for target in [], ["api"], ["far/api"]:
        assert "paint the shed" in near.run("supervise", "history", *target)
    assert "far/old" in near.run("supervise", "history", "old")

    top = near.window("exec supervise top")
    until("top lists it", lambda: "far/api" in near.screen(top))
    there.ask("status", "waiting")
    until("top shows the change, and the screen", lambda: "1 waiting" in near.screen(top) and "? for shortcuts" in near.screen(top))
    assert len(far.cable.connections) == 1


def test_a_deep_state_folder_is_no_obstacle(near: Scratch, far: Machine) -> None:
    near.env["SUPERVISE_HOME"] = f"{near.home}/{'deep' * 30}"
    called(far, "api")
    until("it is listed", lambda: far_agents(near))


def test_without_hosts_ssh_is_never_run(near: Scratch, far: Machine) -> None:
    near.configure("")
    near.script("bin/ssh", "touch ~/ran")
    called(near, "api")
    for words in "status", "find name:api", "history", "doctor", "stop far/api", "stop api":
        near.attempt("supervise", *words.split())
    assert near.status()["hosts"] == [] and not (near.home / "ran").exists()
    fails(near.attempt("supervise", "log", "--host", "far"), "there is no host")


def test_a_far_agent_alerts_here_once_also_across_a_reconnection(near: Scratch, far: Machine) -> None:
    command = 'echo "$SUPERVISE_HOST $SUPERVISE_NAME $SUPERVISE_STATE [$SUPERVISE_PANE$SUPERVISE_SOCKET]" >>~/alerts'
    near.write(".config/supervise/config.toml", f"[alerts]\nsound = false\ndesktop = false\ncommand = '{command}'\n{listed(far)}")
    first, second, third = (called(far, name) for name in ("first", "second", "third"))
    connected(near)
    first.ask("status", "waiting")
    until("it alerts", lambda: near.read("alerts"))

    far.cable.cut()
    until("the host is gone", lambda: not host(near)["reachable"])
    second.ask("status", "waiting")
    until("it alerts there", lambda: far.read(".claude/team-panes.log").count(" alert ") == 2)
    far.cable.mend()
    until("the alert that was missed is given", lambda: "second" in near.read("alerts"))
    third.ask("status", "waiting")
    until("the next one is given", lambda: "third" in near.read("alerts"))
    assert near.read("alerts").splitlines() == [f"far {name} waiting []" for name in ("first", "second", "third")]
    assert near.read(".claude/team-panes.log").count(" alert ") == 3


def test_a_silent_host_is_unknown_and_holds_up_nothing_here(near: Scratch, far: Machine) -> None:
    here, _ = called(near, "web"), called(far, "api")
    connected(near)
    far.cable.freeze()
    near.run("supervise", "send", "--to", "web", "--wait", "30", "a note")
    near.run("supervise", "stop", "web")
    assert not near.agent(here.pane)
    entry, agent = host(near), far_agents(near)["api"]
    assert (entry["reachable"], entry["problem"], entry["reason"]) == (False, "unreachable", "far does not answer")
    assert agent["state"] == "unknown" and "last seen idle" in agent["reason"] and entry["last_seen"] == agent["since"]
    fails(near.attempt("supervise", "stop", "far/api"), "nothing was done there")
    for words in ["find", "name:api"], ["history"]:
        assert "far does not answer" in near.attempt("supervise", *words).stderr
    far.cable.mend()
    until("it is back", lambda: far_agents(near)["api"]["state"] == "idle")


def test_doctor_tells_the_troubles_apart_and_nothing_asks_for_a_password(near: Scratch, far: Machine) -> None:
    def diagnosis(problem: str | None, saying: str) -> None:
        said = near.attempt("supervise", "doctor").stdout
        assert saying in said and host(near)["problem"] == problem, said

    far.cable.cut()
    diagnosis("unreachable", "far cannot be reached")
    far.cable.mend()
    keys, known = far.read("authorized_keys"), near.read("known_hosts")
    far.write("authorized_keys", "")
    diagnosis("login_refused", "Permission denied")
    far.write("authorized_keys", keys)
    near.write("known_hosts", "")
    diagnosis("login_refused", "Host key verification failed")
    assert not near.read("known_hosts")
    near.write("known_hosts", known)

    greet = """echo; echo 'supervise-remote {"protocol": %d, "release": "9.9.9"}'; cat"""
    far.script("older", greet % 0)
    far.script("newer", greet % 999)
    far.script("first", """echo "error: unrecognized subcommand 'remote'" >&2; exit 2""")
    for command, problem, saying in (
        ("missing", "not_installed", "install supervise on far"),
        ("older", "wrong_version", "upgrade supervise there"),
        ("newer", "wrong_version", "upgrade supervise on this machine"),
        ("first", "wrong_version", "too old"),
        ("bin/supervise", None, "far answers"),
    ):
        near.configure(f"{listed(far)}command = '~/{command}'")
        diagnosis(problem, saying)
    far.configure("orphan_grace = 'soon'")
    fails(near.attempt("supervise", "doctor", "--host", "far"), "orphan_grace")
    assert "orphan_grace" not in near.attempt("supervise", "doctor").stdout
