"""The wall, its tiles, and what their buttons do."""
from __future__ import annotations

import json
import os
import shutil
import signal

from cases import Skipped
from chromium import Page
from fakes import Fake
from scratch import ROOT, Scratch, is_alive, until

from .support import (
    APPROVALS,
    LARGE,
    Tunnel,
    ask,
    bash,
    clicking,
    enlarge,
    fits,
    is_off_after,
    open_wall,
    sent,
    server_pid,
    tile,
)

MARKUP = "<img src=x onerror=alert(1)>"


def install_client(home: Scratch) -> None:
    shutil.copy(ROOT / "tests/fake_agent.py", home.home / "fake/claude")
    home.write("bin/claude", f"#!/bin/sh\nFAKE_ID=new$$ FAKE_TRAITS='resumes inbox' exec python3 -SE {home.home}/fake/claude \"$@\"")
    (home.home / "bin/claude").chmod(0o755)


def write_message(page: Page, agent: Fake, text: str) -> None:
    page.click(f"{tile(agent)} [data-action=message]")
    page.type(text)


def test_a_blocked_agent_sounds_stands_out_and_is_reached_by_keyboard(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    first, second = Fake(home, "status"), Fake(home, "status")
    home.tmux("set", "-p", "-t", first.pane, "@supervise_name", MARKUP)
    first.ask("print", f"\r\n\x1b[38;2;1;2;3m{MARKUP}")
    open_wall(home, page)
    enlarge(page, first)
    page.shows(f"{LARGE} pre span", MARKUP)
    assert page.of(f"{LARGE} pre span", "style.color") == "rgb(1, 2, 3)"
    assert page.text(f"{LARGE} .name") == MARKUP and page.value("document.images.length") == 0
    page.press("Escape")
    page.shows("#sound", "Sound on")

    first.ask("hook", {"hook_event_name": "UserPromptSubmit", "prompt": "mend the build"})
    first.ask("hook", {"hook_event_name": "Stop", "last_assistant_message": "It builds."})
    page.shows(f"{tile(first)}.unseen .state", "done")
    assert "mend the build" in page.text(tile(first)) and "It builds." in page.text(tile(first))
    ask(page, second, bash("make deploy"))
    page.shows(f"{tile(second)}.unseen", "make deploy")
    assert page.value("tones") == [523, 784, 880, 880, 880]
    assert page.value("document.title").startswith("(1) waiting")

    page.press("w")
    assert page.value("document.querySelectorAll('.unseen').length") == 1, "only the tile that was visited is seen"
    page.press("a")
    page.click("#answer .approve")
    page.shows("#toast", "approved for")
    assert '"allow"' in second.ask("decision")["stdout"]
    assert page.box("main")["bottom"] <= page.box("#toast")["top"], "the toast covers the page"
    until("nobody waits", lambda: page.value("document.title") == "supervise")


def test_at_a_desk_no_tile_moves_and_on_a_phone_the_neediest_comes_first(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    agents = [Fake(home, "status", window=name) for name in ("m", "n", "o", "p" * 60)]
    open_wall(home, page)
    page.shows(tile(agents[3]), "idle")
    before = [page.box(tile(agent)) for agent in agents[1:]]
    new = Fake(home, "status", window="a")
    page.shows(tile(new), "idle")
    home.run("supervise", "stop", agents[0].pane)
    page.hides(tile(agents[0]))
    ask(page, agents[3], bash("cat /" + "long/" * 60))
    page.shows(tile(agents[3]), "long/long")
    if page.is_phone:
        page.shows(f"{tile(agents[3])} .approve", "Approve")
        assert page.box(tile(agents[3]))["top"] < page.box(tile(new))["top"] and not page.text("#wall .screen")
        fits(page)
    else:
        assert [page.box(tile(agent)) for agent in agents[1:]] == before
        page.click("#tidy")
        assert page.box(tile(new))["left"] < page.box(tile(agents[1]))["left"] and not page.can_see(".vacant")


def test_a_tall_and_wide_pane_can_be_read(home: Scratch, page: Page) -> None:
    agent = Fake(home, "status")
    home.tmux("resize-window", "-t", agent.pane, "-x", "400", "-y", "150")
    agent.ask("print", "\x1b[2J\x1b[1;380Hcorner\x1b[149;1H" + "─" * 400 + "\x1b[150;1H漢字|")
    open_wall(home, page)

    def can_read(place: str) -> None:
        page.shows(f"{place} .screen", "corner")
        word = page.value(f"""{{ const row = [...document.querySelectorAll('{place} .screen div')].find(e => e.innerText.includes('corner'));
            const range = new Range(); range.selectNodeContents(row); range.getBoundingClientRect().toJSON() }}""")
        screen = page.box(f"{place} .screen")
        assert screen["top"] <= word["top"] and word["right"] <= screen["right"], (word, screen)

    if not page.is_phone:
        can_read(tile(agent))
    enlarge(page, agent)
    can_read(LARGE)
    assert page.value(f"parseFloat(getComputedStyle(document.querySelector('{LARGE} pre')).fontSize)") >= 12
    until("the cursor is drawn", lambda: page.can_see(f"{LARGE} .c"))
    assert abs(page.box(f"{LARGE} .w")["width"] - 4 * page.box(f"{LARGE} .c")["width"]) < 1
    fits(page)


def test_a_message_is_followed_through_a_reload_and_past_a_stop(home: Scratch, page: Page) -> None:
    agent = Fake(home, "inbox")
    agent.ask("status", "busy")
    address = open_wall(home, page)
    write_message(page, agent, "状況は?")
    page.click("#message [value=send]")
    page.shows(tile(agent), "message: waits for the turn to end")
    agent.ask("status", "idle")
    page.shows(tile(agent), "message: delivered")
    assert "状況は?" in json.loads(home.read(f"fake/{agent.id}.prompts"))

    agent.ask("status", "busy")
    home.run("supervise", "send", "--to", agent.pane, "the second")
    page.go(address)
    page.shows(tile(agent), "message: waits for the turn to end")
    page.click("#counts [data-state=queued]")
    page.shows("#queue", "the second")
    page.press("Escape")

    pid = agent.ask("pid")
    page.click(f"{tile(agent)} [data-action=stop]")
    page.shows("#confirm pre", "would")
    page.press("Enter")
    page.click(f"{tile(agent)} [data-action=stop]")
    assert is_alive(pid) and not home.read(f"fake/{agent.id}.input"), "Enter alone must cancel"
    page.click("#confirm [value=Stop]")
    page.shows("#toast", "stopped")
    page.shows("#empty", "No agents")
    assert not is_alive(pid)
    page.shows("#counts", "undelivered")
    assert is_off_after(page, clicking("#counts [data-state=undelivered]"), "#queue .drop")
    page.shows("#queue", "was not delivered")
    fits(page)
    page.click("#queue .drop")
    page.shows("#queue", "No message is waiting")


def test_with_many_tabs_open_a_message_goes_at_once_and_a_cancelled_one_never(home: Scratch, page: Page) -> None:
    first, second = Fake(home, "inbox"), Fake(home, "inbox")
    with Tunnel(home.web()) as tunnel:
        for _ in range(7):
            page.new_tab()
            open_wall(home, page, tunnel.address)
        write_message(page, first, "cancelled")
        tunnel.flowing.clear()
        page.click("#message [value=send]")
        page.click("#message .cancel")
        write_message(page, second, "a draft")
        tunnel.flowing.set()
        page.shows("#toast", "nothing was sent")
        page.hides("#offline")
        page.click("#message [value=send]")
        until("the draft arrives", lambda: "a draft" in home.read(f"fake/{second.id}.prompts"))
        page.hides("#message")
        write_message(page, first, "")
        assert page.of("#message textarea", "value") == "cancelled"
        assert home.read(".claude/team-panes.log").count("message.queued") == 1


def test_an_agent_is_interrupted_and_renamed_and_a_team_is_stopped_as_one(home: Scratch, page: Page) -> None:
    lead = Fake(home, "status")
    pids = [agent.ask("pid") for agent in (lead, lead.teammate("alpha"), lead.teammate("beta"))]
    lead.ask("screen", "busy")
    lead.ask("status", "busy")
    open_wall(home, page)
    if not page.is_phone:
        page.click(f"{tile(lead)} [data-action=jump]")
        until("tmux shows the pane", lambda: home.tmux("display", "-p", "-t", lead.pane, "#{window_active}") == "1")
    page.click(f"{tile(lead)} [data-action=interrupt]")
    page.shows("#toast", "interrupted")
    assert home.read(f"fake/{lead.id}.input") == "\x1b"
    enlarge(page, lead)
    page.click(f"{LARGE} [data-action=rename]")
    page.type("shop")
    page.press("Enter")
    page.shows(f"{LARGE} .name", "shop")
    page.hides("#rename")
    page.click(f"{LARGE} [data-action=stop]")
    page.shows("#confirm pre", "beta@shop")
    fits(page)
    page.click("#confirm [value='Stop the lead too']")
    page.shows("#empty", "No agents")
    until("all three are gone", lambda: not any(map(is_alive, pids)))


def test_orphans_are_cleaned_up_and_an_agent_is_started_lost_and_resumed(home: Scratch, page: Page) -> None:
    home.configure("orphan_grace = 'never'")
    lead = Fake(home)
    mates = [lead.teammate(name, "demo").ask("pid") for name in ("alpha", "beta")]
    install_client(home)
    open_wall(home, page)
    page.shows("#wall", "beta@work")
    os.kill(lead.ask("pid"), signal.SIGKILL)
    page.shows("#cleanup", "Clean up 2 orphans")
    page.shows("#wall [data-state=lost]", "It crashed.")
    page.click("#cleanup")
    page.click("#confirm [value=Stop]")
    until("the orphans are gone", lambda: not any(map(is_alive, mates)))
    assert len(sent(page, "act")[-1]["action"]["ids"]) == 2
    page.hides("#confirm")
    page.click("#wall [data-state=lost] [data-action=forget]")
    page.click("#confirm [value=Forget]")
    page.shows("#empty", "No agents")
    page.hides("#confirm")

    page.click("#new")
    page.click("#launch [name=prompt]")
    page.type("begin")
    page.click("#launch [name=worktree]")
    page.click("#launch [value=start]")
    page.shows("#launch .error", "not in a git repository")
    assert "--" not in page.text("#launch .error")
    fits(page)
    page.click("#launch [name=worktree]")
    page.click("#launch [value=start]")
    page.shows("#wall [data-state=done]", "begin")
    (agent,) = home.agents()
    home.write(f".claude/projects/fake/{agent['session']}.jsonl", json.dumps({"type": "user", "message": {"content": "begin"}}) + "\n")
    os.kill(agent["pid"], signal.SIGKILL)
    page.click("#wall [data-state=lost] [data-action=resume]")
    page.shows("#toast", "is back")

    home.run("supervise", "stop", agent["id"])
    page.shows("#empty", "No agents")
    page.click("#resume")
    page.shows("#ended", agent["name"])
    assert not page.can_see("#ended :checked"), "only an agent that is lost is ticked at first"
    page.click(f"#ended [data-id='{agent['id']}']")
    page.click("#ended [value=resume]")
    until("it is back", lambda: page.can_see(f"#wall [data-id='{agent['id']}'][data-state=idle]"))


def test_the_page_says_when_the_server_has_stopped_seeing(home: Scratch, page: Page) -> None:
    if not shutil.which("strace"):
        raise Skipped("it needs strace")
    agent = Fake(home, "status")
    open_wall(home, page)
    page.shows(tile(agent), "idle")
    # The server's second thread is the one that polls. This holds it in its next call to the system.
    poller = sorted(map(int, os.listdir(f"/proc/{server_pid(home)}/task")))[1]
    tracer = home.window(f"strace -qq -o /dev/null -e inject=all:delay_enter=1s -p {poller} || touch ~/refused; cat")
    until("the page says so", lambda: "stopped seeing" in page.text("#offline") or (home.home / "refused").exists())
    if (home.home / "refused").exists():
        raise Skipped("this system lets strace attach to no running process")
    home.tmux("kill-pane", "-t", tracer)
    page.hides("#offline")


def test_a_diff_on_a_phone_takes_a_remark_and_is_merged(home: Scratch, page: Page) -> None:
    home.run("sh", "-c", "cd ~/project; git config --global user.name u; git config --global user.email u@localhost; git init -q; "
                         "git commit -q --allow-empty -m first; git worktree add -q ../job; cd ../job; "
                         f"printf '%s\\n' one '{MARKUP} {'long' * 60}' >cart.js; git add .; git commit -qm work")
    home.script("bin/in-job", 'cd ~/job; exec "$@"')
    agent = Fake(home, "inbox", launcher="in-job")
    page.view(390, 800)
    open_wall(home, page)
    enlarge(page, agent)
    page.click(f"{LARGE} [data-action=diff]")
    page.shows("#diff", MARKUP)
    fits(page)
    page.click("#diff .added:last-child")
    page.type("Shorter, please.")
    page.click("#diff .remark button")
    until("the agent has it", lambda: "cart.js:2" in (heard := home.read(f"fake/{agent.id}.prompts")) and "Shorter, please." in heard)
    until("it is at rest", lambda: home.agent(agent.pane)["state"] in ("idle", "done"))
    page.click("#merge")
    page.shows("#confirm", "would merge 1 commit")
    page.click("#confirm [value=Merge]")
    until("it is merged", lambda: (home.home / "project/cart.js").exists() and not (home.home / "job").exists())
