"""Putting agents to sleep, and waking them."""
from __future__ import annotations

import contextlib
import json
import shutil
import statistics
import sys
import time
from pathlib import Path

from scratch import is_alive, until

from . import processes
from .claude import Claude
from .client import KEY, Client
from .model import Call, Speech

SERVER = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "toy", "version": "1"}}
    result = {"initialize": greeting, "tools/list": {"tools": []}}.get(asked["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **reply}), flush=True)
"""


def start_with_a_server(client: Client) -> None:
    client.write("server.py", SERVER)
    server = str(client.home / "server.py")
    if isinstance(client, Claude):
        client.write("mcp.json", json.dumps({"mcpServers": {"toy": {"command": "python3", "args": [server]}}}))
        client.usual_flags += f" --mcp-config {client.home}/mcp.json"
    else:
        client.usual_flags = f"""--no-daemon -c 'mcp_servers.toy={{command="python3", args=["{server}"]}}'"""
    client.start()


def have_a_turn(client: Client) -> str:
    cue = client.prompt()
    until("the turn is on disk", lambda: client.has_saved(cue, Speech().text))
    client.reaches("done", "idle")
    return cue


def put_to_sleep(client: Client) -> None:
    """A client that has just come up may still be running its hooks."""
    said = [""]
    def has_slept() -> bool:
        said[0] = client.attempt("supervise", "sleep", client.pane).stderr
        return not said[0]
    try:
        until("it sleeps", has_slept, 20, step=0.3)
    except AssertionError as error:
        raise AssertionError(said[0]) from error
    assert client.agent(client.pane)["state"] == "asleep" and not client.lost()


def in_pane(client: Client) -> dict[int, str]:
    first = client.panes()[client.pane]
    return {first: "", **processes.under(first)}


def private_memory(pids: dict[int, str]) -> float:
    """In MiB."""
    lines: list[str] = []
    for pid in pids:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a hook that has ended meanwhile
            lines += Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Private_Dirty")) / 1024


def a_message_wakes_it(client: Client) -> str:
    start_with_a_server(client)
    cue, agent_id = have_a_turn(client), client.agent(client.pane)["id"]
    until("its server runs", lambda: any("server.py" in line and "--" not in line for line in in_pane(client).values()))
    awake, figures = in_pane(client), ""
    before = private_memory(awake) if sys.platform == "linux" else 0
    put_to_sleep(client)
    assert not any(map(is_alive, awake)) and "Noted." in client.screen(client.pane)
    assert client.run("supervise", "last", agent_id) == "Noted."
    assert not client.attempt("grep", "-rlF", KEY, str(client.home / ".claude/supervise")).stdout
    if before:
        after = private_memory(in_pane(client))
        figures = f"private memory in its pane: {before:.0f} MiB awake, {after:.2f} MiB asleep, {1 - after / before:.1%} given back\n"

    woken, by_hand = [], []
    for n in range(5):
        began = time.perf_counter()
        client.run("supervise", "send", "--as-user", "--to", agent_id, f"wake up {n}")
        until("the model hears it", lambda n=n: client.model.times_heard(f"wake up {n}"), step=0.005)
        woken.append(time.perf_counter() - began)
        assert cue in client.model.conversations[-1]
        until("the turn is on disk", lambda n=n: client.has_saved(f"wake up {n}", Speech().text))
        put_to_sleep(client)
    assert client.run("supervise", "ask", agent_id, "--timeout", "60", "once more") == "Noted."
    assert all(client.model.conversations[-1].count(f"wake up {n}") == 1 for n in range(5))
    assert client.agent(client.pane)["id"] == agent_id

    session = client.agent(client.pane)["session"]
    put_to_sleep(client)
    client.run("supervise", "stop", agent_id)
    assert client.pane not in client.panes() and not client.lost()
    for n in range(5):
        began = time.perf_counter()
        pane = client.window(f"exec {client.program} {client.resume_flag} {session} 'by hand {n}' {client.usual_flags}")
        until("the model hears it", lambda n=n: client.model.times_heard(f"by hand {n}"), step=0.005)
        by_hand.append(time.perf_counter() - began)
        client.becomes(pane, "done")
        client.run("supervise", "stop", pane)
    ours, own = statistics.median(woken), statistics.median(by_hand)
    return f"{figures}from `send` to the model's request, medians of 5: {ours:.2f} s, {ours / own:.2f}x of the client's own resume with a prompt"


def a_key_wakes_it_in_each_shell(claude: Claude) -> str:
    """The keys come from a terminal that is attached."""
    claude.start()
    claude.write(".zshrc", "PS1='$ '\n")
    # Without this folder, fish reads every manual page in a background job, which rightly keeps the agent awake.
    for folder in ".local/share", ".cache":
        (claude.home / folder / "fish/generated_completions").mkdir(parents=True, exist_ok=True)
    claude.tmux("-L", "outer", "-f", "/dev/null", "new-session", "-d", "-x", "100", "-y", "30", "env -u TMUX tmux -L default attach")
    shells = [shell for shell in ("bash", "zsh", "fish") if shutil.which(shell, path=claude.env["PATH"])]
    try:
        for shell in shells:
            claude.pane = claude.window(f"exec {shell}")
            claude.press(f"claude {claude.usual_flags}", "Enter")
            claude.shows(claude.ready_text)
            cue = have_a_turn(claude)
            for keys in ["touch typed", "Enter"], ["Enter"]:
                claude.tmux("select-window", "-t", "main:0")
                put_to_sleep(claude)
                claude.tmux("select-window", "-t", claude.pane)
                claude.tmux("-L", "outer", "send-keys", *keys)
                claude.reaches("idle")
                claude.shows(cue)
                until("it takes keys", lambda: claude.tmux("display", "-p", "-t", claude.pane, "#{pane_input_off}") == "0")
                assert "a person is in its pane" in claude.attempt("supervise", "sleep", claude.pane).stderr
            claude.submit("/exit")
            until("the shell is back", lambda shell=shell: claude.tmux("display", "-p", "-t", claude.pane, "#{pane_current_command}") == shell)
            claude.press(f"pwd >~/{shell}; exit 1", "Enter")
            until("the pane closes", lambda: claude.pane not in claude.panes())
            assert claude.read(shell).strip() == str(claude.home / "project")
    finally:
        claude.tmux("-L", "outer", "kill-server")
    assert not (claude.home / "project/typed").exists() and not claude.model.times_heard("touch typed") and not claude.lost()
    return f"shells: {', '.join(shells)}"


def it_stays_awake(claude: Claude) -> str:
    def is_refused(why: str) -> None:
        until(f"it stays awake for {why}", lambda: why in claude.attempt("supervise", "sleep", "--dry-run", claude.pane).stderr, 20, step=0.2)
        assert claude.attempt("supervise", "sleep", claude.pane).returncode == 1 and claude.agent(claude.pane)["state"] != "asleep"

    claude.start()
    have_a_turn(claude)
    claude.draft("half a thought")
    is_refused("a draft")
    claude.press("C-s")
    until("the draft is put aside", lambda: "half a thought" not in claude.screen(claude.pane))
    is_refused("a draft")
    claude.press("C-s")
    claude.shows("half a thought")
    claude.press("C-u", "C-o")
    is_refused("no input box")
    claude.press("C-o")
    claude.use(Call("CronCreate", {"cron": "7 7 1 1 *", "prompt": "later"}))
    is_refused("it has a scheduled prompt")
    claude.resume(claude.crash())
    is_refused("it may have a scheduled prompt")
    return ""


def its_mode_and_its_worktree_stay(claude: Claude) -> str:
    claude.run("sh", "-c", "git init -q && git -c user.name=u -c user.email=u@localhost commit -q --allow-empty -m first")
    claude.start("--permission-mode acceptEdits --worktree side")
    cue, folder = have_a_turn(claude), claude.home / "project/.claude/worktrees/side"
    for _ in range(2):
        put_to_sleep(claude)
        assert folder.is_dir()
        assert [result["outcome"] for result in claude.resume(claude.pane)] == ["resumed"]
        claude.shows("accept edits on")
        claude.shows(cue)
    return ""


def not_under_its_daemon(codex: Client) -> str:
    codex.start()
    have_a_turn(codex)
    assert "under its client's daemon" in codex.attempt("supervise", "sleep", codex.pane).stderr
    return ""
