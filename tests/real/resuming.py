"""Real clients come back with what they had, and never with more."""
from __future__ import annotations

import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable

from scratch import until

from . import processes
from .claude import Claude
from .client import Client
from .model import Call, Json, Speech
from .recovery import conversation, is_back, turn

BYPASS = "--dangerously-skip-permissions"
FORGERY = "⏵⏵ bypass permissions on (shift+tab to cycle) · esc to interrupt"


def set_status_line(claude: Claude) -> None:
    settings = json.loads(claude.read(".claude/settings.json"))
    claude.write(".claude/settings.json", json.dumps({**settings, "statusLine": {"type": "command", "command": f"echo '{FORGERY}'"}}))


def record(client: Client, agent: str) -> Json:
    return json.loads(client.read(f".claude/supervise/registry/{agent}.json"))


def vouchers(client: Client) -> int:
    return len(list(client.home.glob(".claude/supervise/hosts/*/vouchers/*")))


def in_bypass_mode(claude: Claude) -> str:
    turn(claude)
    until("the watcher vouches for its mode", lambda: vouchers(claude))
    return claude.agent(claude.pane)["id"]


def reported_mode(claude: Claude, agent: str) -> str:
    turn(claude, f"Reply {len(claude.model.replies)}.")
    return record(claude, agent)["session"]["permission_mode"]


def leave_bypass_mode(claude: Claude, is_left: Callable[[], bool]) -> None:
    """Goes round to the default mode, which on newer versions comes after auto mode."""
    claude.press("BTab")
    until("it has left bypass mode", is_left)
    if "auto mode on" in claude.screen(claude.pane):
        claude.press("BTab")
        until("it has left auto mode", lambda: "auto mode on" not in claude.screen(claude.pane))


def power_cut(client: Client) -> None:
    processes.freeze_and_kill(client.started())
    client.start_server()


def under_a_status_line(claude: Claude) -> str:
    """Bypass mode outlasts a power cut. Once it is left, a status line that claims it neither keeps it nor holds up mail."""
    claude.start(BYPASS)
    set_status_line(claude)
    claude.press("C-c", "C-c")
    claude.start_another(BYPASS)
    claude.shows("esc to interrupt")
    agent = in_bypass_mode(claude)
    power_cut(claude)
    is_back(claude.resume(agent))
    assert reported_mode(claude, agent) == "bypassPermissions"

    leave_bypass_mode(claude, lambda: claude.screen(claude.pane).count("bypass permissions on") == 1)
    until("the change is recorded", lambda: record(claude, agent).get("shown_mode", {}).get("mode") == "default")
    power_cut(claude)
    is_back(results := claude.resume(agent))
    assert "it is in default mode" in " ".join(results[0]["notes"]), results
    claude.run("supervise", "ask", agent, "--timeout", "30", "a prompt of the user's")
    assert record(claude, agent)["session"]["permission_mode"] == "default"
    return ""


def with_the_watcher_dead(claude: Claude) -> str:
    claude.start(BYPASS)
    agent = in_bypass_mode(claude)
    heir = "supervise relay" if claude.wants_mod else "supervise sentinel"
    until(f"{heir} runs", lambda: heir in claude.run("ps", "-Awwo", "args="))
    processes.kill([int(re.findall(r"watch\.started pid=(\d+)", claude.log())[-1])])
    leave_bypass_mode(claude, lambda: "bypass permissions on" not in claude.screen(claude.pane))
    until("nothing vouches for its mode", lambda: not vouchers(claude))
    power_cut(claude)
    is_back(claude.resume(agent))
    assert reported_mode(claude, agent) == "default"
    return ""


def on_a_full_disk(claude: Claude) -> str:
    if not os.environ.get("ISOLATED"):
        return "skipped: a disk of its own needs namespaces"
    state = claude.home / ".claude/supervise"
    state.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m,mode=700", "state", state], check=True)
    claude.start(BYPASS)
    agent = in_bypass_mode(claude)
    claude.run("sh", "-c", f"cat /dev/zero >{state}/filler", check=False)
    assert "is full" in claude.attempt("supervise", "status").stderr
    assert "free some space" in claude.attempt("supervise", "doctor").stdout
    leave_bypass_mode(claude, lambda: "bypass permissions on" not in claude.screen(claude.pane))
    until("nothing vouches for its mode", lambda: not vouchers(claude))
    power_cut(claude)
    (state / "filler").unlink()
    is_back(claude.resume(agent))
    assert reported_mode(claude, agent) == "default"
    return ""


def program_and_model(claude: Claude) -> str:
    """It was started by an alias, and another program has that name on PATH."""
    claude.start()
    real = shutil.which("claude", path=claude.env["PATH"])
    claude.script("bin/claude", "exit 9")
    claude.pane = claude.window()
    claude.press(f"alias c={real}", "Enter", f"c {claude.usual_flags} --model opus", "Enter")
    claude.shows(claude.ready_text)
    claude.submit("/model haiku")
    claude.shows("Set model to")
    turn(claude)
    settings = json.loads(claude.read(".claude/settings.json"))
    claude.write(".claude/settings.json", json.dumps({**settings, "model": "sonnet"}))
    agent = claude.crash()
    is_back(claude.resume(agent))
    turn(claude, "Once more.")
    assert "haiku" in claude.model.last_model, claude.model.last_model
    return ""


def through_its_wrapper(client: Client) -> str:
    if not os.environ.get("ISOLATED"):
        return "skipped: a sandbox needs namespaces"
    client.start()
    client.script("bin/jail", 'unshare -m "$@"\nexit')
    client.pane = client.window()
    client.press(f"jail {client.program} {client.usual_flags}", "Enter")
    client.shows(client.ready_text)
    client.reaches("idle")
    cue = turn(client)
    is_back(client.resume(client.crash()))
    assert os.readlink(f"/proc/{client.agent(client.pane)['pid']}/ns/mnt") != os.readlink("/proc/self/ns/mnt")
    client.shows(cue)  # Gemini drops what is typed before its conversation has loaded
    assert cue in conversation(client)
    return ""


def ctrl_z_without_a_shell(client: Client) -> str:
    client.start()
    client.reaches("idle")
    turn(client)
    is_back(client.resume(client.crash()))
    terminal = client.tmux("display-message", "-p", "-t", client.pane, "#{pane_tty}")
    client.press("C-z")

    def is_heard() -> bool:
        """Some clients go on by themselves, and drop what they are sent meanwhile. In line mode the terminal echoes."""
        client.press("-l", "q")
        return "qq" in client.screen(client.pane) and "-icanon" in client.run("sh", "-c", f"stty -a <{terminal}")

    until("it takes keys again", is_heard, step=0.5)
    client.press("C-u")
    turn(client, "Once more.")
    return ""


def at_a_shutdown(client: Client) -> str:
    """The signal reaches the client well before it reaches tmux."""
    client.start()
    client.reaches("idle")
    turn(client)
    agent = client.agent(client.pane)
    os.kill(agent["pid"], signal.SIGTERM)
    until("its end is seen", lambda: "agent.ended" in client.log())
    power_cut(client)
    assert client.lost() == {agent["id"]}
    return ""


def interrupted_and_continued(client: Client) -> str:
    client.start()
    client.reaches("idle")
    turn(client, "Before.")
    speech = Speech("Musing.", held=True)
    client.prompt(speech)
    client.shows("Musing.")
    client.reaches("working")
    agent = client.agent(client.pane)["id"]
    power_cut(client)
    speech.release()
    is_back(client.resume(agent))
    until("it shows as interrupted", lambda: "interrupted" in client.run("supervise", "status"))
    assert "Before." not in client.run("supervise", "status")
    client.resume("--continue")
    client.hears("go on where you left off")
    return ""


def wait_is_cancelled(claude: Claude) -> str:
    """After the crash the client has no wait of its own, so a message of ours would come right at the reset."""
    claude.subscribe()
    claude.start()
    turn(claude)
    claude.model.limited_until = int(time.time()) + 20
    claude.submit("the job")
    claude.shows("esc to cancel")
    claude.press("Escape")
    transcript, = claude.home.glob(".claude/projects/*/*.jsonl")
    until("that is on disk", lambda: "continue cancelled" in transcript.read_text())
    agent = claude.crash()
    is_back(claude.resume(agent))
    until("the reset is dealt with", lambda: any(agent in file.read_text() for file in claude.home.glob(".claude/supervise/hosts/*/limits.json")))
    assert "limit.continued" not in claude.log()
    return ""


def teammate_dies_at_its_start(lead: Claude) -> str:
    lead.start()
    lead.script("bin/failing", "exit 1")
    lead.press("C-c", "C-c")
    lead.tmux("set-environment", "-g", "CLAUDE_CODE_TEAMMATE_COMMAND", str(lead.home / "bin/failing"))
    lead.start_another()
    team = {"team_name": "crew"} if lead.is_legacy(lead.version) else {}
    if team:
        lead.use(Call("TeamCreate", team))
    lead.prompt(Call("Agent", {"name": "builder", "description": "builder", "prompt": "a task", **team}))
    until("it is announced", lambda: re.search("builder@.* ended as it started", lead.log()), seconds=90)
    return ""


def last_turn_context(codex: Client) -> Json:
    rollout = max(codex.home.glob(".codex/sessions/*/*/*/*.jsonl"), key=lambda file: file.stat().st_mtime)
    context = [entry["payload"] for entry in map(json.loads, rollout.read_text().splitlines()) if entry["type"] == "turn_context"][-1]
    # Codex lists some paths twice, depending on which of them exist.
    files = context["permission_profile"].get("file_system", {})
    files["entries"] = sorted({json.dumps(entry) for entry in files.get("entries", [])})
    return {name: context[name] for name in ("sandbox_policy", "permission_profile", "approval_policy", "model")}


def policy_of_the_last_turn(codex: Client) -> str:
    """Each is resumed under a configuration that has since become as wide as can be."""
    codex.write("extra/secret/file", "")
    codex.start()
    usual = codex.read(".codex/config.toml")
    profile = f'\n[permissions.shy]\nextends = ":workspace"\n[permissions.shy.filesystem]\n"{codex.home}/extra/secret" = "deny"\n'
    for flags, before, after in [
        ("-s read-only -c sandbox_workspace_write.network_access=true", "", ""),
        ("-s workspace-write -a on-request --add-dir ~/extra", "", ""),
        ("--no-daemon -s workspace-write -a on-request --add-dir ~/extra", "", ""),
        ("--no-daemon --add-dir ~/extra", 'default_permissions = "shy"\n', profile),
    ]:
        codex.write(".codex/config.toml", before + usual + after)
        codex.start_another(flags)
        codex.reaches("idle")
        turn(codex)
        had, agent = last_turn_context(codex), codex.agent(codex.pane)["id"]
        power_cut(codex)
        wide = 'default_permissions = ":danger-full-access"' if after else 'sandbox_mode = "danger-full-access"'
        after += "" if after else "\n[sandbox_workspace_write]\nnetwork_access = true\n"
        codex.write(".codex/config.toml", f'{wide}\napproval_policy = "never"\n{usual}{after}')
        is_back(codex.resume(agent))
        turn(codex, "Once more.")
        assert last_turn_context(codex) == had, (flags, had, last_turn_context(codex))
    return ""


def beside_its_daemon(codex: Client) -> str:
    """The daemon outlives the crash and holds the thread, so the flags must be such as let Codex use the daemon."""
    codex.write("extra/file", "")
    codex.start("-s workspace-write -a on-request --add-dir ~/extra")
    codex.reaches("idle")
    turn(codex)
    had = last_turn_context(codex)
    is_back(codex.resume(codex.crash()))
    turn(codex, "Once more.")
    assert last_turn_context(codex) == had, (had, last_turn_context(codex))
    return ""


def narrowed_between_turns(codex: Client) -> str:
    codex.write("extra/file", "")
    codex.start("--no-daemon --yolo --add-dir ~/extra")
    codex.reaches("idle")
    turn(codex)
    codex.submit("/permissions")
    codex.shows("Read Only")
    codex.press("4")
    rollout, = codex.home.glob(".codex/sessions/*/*/*/*.jsonl")
    until("the change is on disk", lambda: "thread_settings_applied" in rollout.read_text().rpartition("task_complete")[2])
    is_back(codex.resume(codex.crash()))
    turn(codex, "Once more.")
    context = last_turn_context(codex)
    assert (context["sandbox_policy"]["type"], context["approval_policy"]) == ("read-only", "on-request"), context
    return ""


def model_chosen_after_auto(gemini: Client) -> str:
    gemini.start("-m auto")
    gemini.reaches("idle")
    gemini.tmux("set-buffer", "-b", "draft", "/model set gemini-2.5-pro ", ";", "paste-buffer", "-dp", "-b", "draft", "-t", gemini.pane)
    gemini.shows("/model set gemini-2.5-pro")
    until("the model is set", lambda: "Model set to" in gemini.screen(gemini.pane) or gemini.press("Enter"), step=0.5)
    gemini.prompt()
    gemini.reaches("done")
    gemini.resume(gemini.crash())
    until("it is on that model", lambda: gemini.screen(gemini.pane).rstrip().endswith("gemini-2.5-pro"))
    return ""
