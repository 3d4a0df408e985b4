"""Typing into an enlarged tile."""
from __future__ import annotations

import json
import shutil
import subprocess
import time

from chromium import Page
from fakes import Fake
from scratch import Scratch, until

from .support import APPROVALS, LARGE, Tunnel, ask, bash, enlarge, fits, open_request, open_wall, sent, tile

PASTE = """{ const clipboardData = new DataTransfer(); clipboardData.setData('text/plain', 'a\\r\\nb\\x1b[201~c');
    document.activeElement.dispatchEvent(new ClipboardEvent('paste', {clipboardData, cancelable: true})); }"""
# Goes on typing at the very moment when an element has gone, at one key a second by the page's clock.
# As the page's own keys, these would open a dialog.
TYPE_ON = """pressed = false; new MutationObserver((_, observer) => {
    if (document.querySelector(%s)?.checkVisibility()) return;
    observer.disconnect();
    const began = performance.now();
    [...'wmn'].forEach((key, n) => {
        performance.now = () => began + 1000 * n;
        document.activeElement.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true, cancelable: true}));
    });
    delete performance.now;
    pressed = true; }).observe(document.body, {childList: true, subtree: true, attributes: true})"""
# Stands in for tmux. It ends the agent just before it passes on a request of this pattern, once a key is on its way.
LOSE_AGENT = """case "$*" in *source-file*) lines=$(cat);; *) exec {tmux} "$@";; esac
[ -n "$(find ~/.claude/supervise/typing -type f -newer "$0")" ] && case $lines in {pattern})
    kill -9 {pid} 2>/dev/null
    until [ "$({tmux} display -p -t {pane} '#{{pane_current_command}}')" = cat ]; do :; done
    trap 'echo yes >~/raced' EXIT
esac
printf '%s\\n' "$lines" | {tmux} "$@"
"""


def received(home: Scratch, agent: Fake) -> str:
    return (home.home / f"fake/{agent.id}.input").read_bytes().decode()


def receives(home: Scratch, agent: Fake, keys: str) -> None:
    until(f"{keys!r} arrives", lambda: len(received(home, agent)) >= len(keys))
    assert received(home, agent) == keys, repr(received(home, agent))


def begin(page: Page, agent: Fake) -> None:
    enlarge(page, agent)
    page.click(f"{LARGE} [data-action=type]")
    page.shows(f"{LARGE}.typing", "Stop typing")


def test_every_kind_of_key_arrives_in_order_and_only_while_typing_is_on(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    agent, neighbour = Fake(home, "stubborn status"), home.window("stty raw; exec cat >~/neighbour")
    home.tmux("join-pane", "-s", neighbour, "-t", agent.pane, ";", "set", "-w", "-t", agent.pane, "synchronize-panes", "on")
    open_wall(home, page)
    enlarge(page, agent)
    page.press("x")
    page.click(f"{LARGE} [data-action=type]")
    home.tmux("copy-mode", "-t", agent.pane)
    page.press(*"sam; -l", "ArrowUp", "Escape", "Tab", "Shift+Tab", "Ctrl+r", "Backspace", "Enter")
    page.call("Input.imeSetComposition", text="にほん", selectionStart=3, selectionEnd=3)
    page.type("日本")
    page.value(PASTE)
    keys = "sam; -l\x1b[A\x1b\t\x1b[Z\x12\x7f\r日本\x1b[200~a\nb[201~c\x1b[201~"
    if page.is_phone:
        for key in "Escape", "Left", "BTab", "Ctrl":
            page.click(f"{LARGE} [data-key={key}]")
        page.type("a")
        page.type("b")
        keys += "\x1b\x1b[D\x1b[Z\x01b"
    receives(home, agent, keys)
    fits(page)

    page.press("Ctrl+]")
    page.hides(f"{LARGE}.typing")
    page.press("x", "t", "z")
    receives(home, agent, keys + "z")
    assert not home.read("neighbour") and not page.can_see("dialog[open]")


def test_messages_wait_while_a_person_types(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    agent = Fake(home, "inbox")
    open_wall(home, page)
    begin(page, agent)
    page.press("ArrowUp")
    receives(home, agent, "\x1b[A")
    home.run("supervise", "send", "--to", agent.pane, "a note")
    until("it waits", lambda: "to stop typing" in home.run("supervise", "queue", "--json"))
    assert not home.read(f"fake/{agent.id}.prompts")
    page.click(f"{LARGE} [data-action=type]")
    until("it is delivered", lambda: "a note" in home.read(f"fake/{agent.id}.prompts"), seconds=30)


def test_an_orphan_stays_while_a_person_types_to_it(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS.replace("never", "100ms"))
    lead = Fake(home)
    mate = lead.teammate("alpha", traits="status")
    until("it has joined", lambda: home.agent(mate.pane).get("team") and "member.joined" in home.read(".claude/team-panes.log"))
    open_wall(home, page)
    begin(page, mate)
    page.press("Tab")
    receives(home, mate, "\t")
    home.tmux("kill-pane", "-t", lead.pane)
    until("the stop is put off", lambda: "its pane is in use" in home.read(".claude/team-panes.log"), seconds=30)
    assert received(home, mate) == "\t"
    page.click(f"{LARGE} [data-action=type]")
    until("it goes once they have stopped", lambda: not home.screen(mate.pane))


def test_an_agent_gets_time_to_leave_after_each_key_that_may_end_it(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    agent = Fake(home, "stubborn status", after="; exec cat")
    open_wall(home, page)
    begin(page, agent)
    began = time.monotonic()
    page.press(*["Ctrl+d"] * 5, "Tab")
    receives(home, agent, "\x04" * 5 + "\t")
    assert time.monotonic() - began >= 5 * 0.4


def test_no_key_reaches_the_shell_that_an_agent_has_left(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    agent = Fake(home, "status", after="; stty raw; echo left; exec cat >~/shell")
    open_wall(home, page)
    begin(page, agent)
    page.press("Ctrl+c", "Ctrl+c", *"sam", "Enter")
    until("it has left", lambda: "left" in home.screen(agent.pane))
    page.hides(f"{LARGE}.typing")
    home.tmux("send-keys", "-t", agent.pane, "-l", "mine")
    until("the shell reads the user's own keys", lambda: home.read("shell"))
    assert home.read("shell") == "mine"


def test_no_key_reaches_a_program_that_took_over_after_the_last_look(home: Scratch, page: Page) -> None:
    lose_agent_at("*Tab*", home, page)


def test_no_key_reaches_a_program_that_took_over_just_before_the_last_look(home: Scratch, page: Page) -> None:
    lose_agent_at("*cursor_flag*", home, page)


def lose_agent_at(pattern: str, home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    agent = Fake(home, "status", after="; stty raw; exec cat >~/shell")
    open_wall(home, page)
    begin(page, agent)
    home.script("wrapper", LOSE_AGENT.format(tmux=shutil.which("tmux"), pid=agent.ask("pid"), pane=agent.pane, pattern=pattern))
    (home.home / "wrapper").rename(home.home / "bin/tmux")
    page.press("Tab")
    page.hides(f"{LARGE}.typing")
    until("the key has been dealt with", lambda: home.read("raced"))
    home.tmux("send-keys", "-t", agent.pane, "-l", "mine")
    until("the shell reads the user's own keys", lambda: home.read("shell").endswith("mine"))
    assert home.read("shell") == "mine"


def test_no_key_reaches_a_program_that_the_agent_has_put_in_front(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    agent = Fake(home, "status")
    open_wall(home, page)
    begin(page, agent)
    agent.ask("put_in_front", "~")
    until("it is in front", lambda: home.tmux("display", "-p", "-t", agent.pane, "#{pane_current_command}") == "cat")
    page.press("Tab")
    page.hides(f"{LARGE}.typing")
    home.tmux("send-keys", "-t", agent.pane, "-l", "mine")
    until("it reads the user's own keys", lambda: home.read("other").endswith("mine"))
    assert home.read("other") == "mine"


def test_typing_ends_and_says_why_if_the_pane_takes_no_input(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    agent = Fake(home, "status")
    open_wall(home, page)
    begin(page, agent)
    home.tmux("select-pane", "-d", "-t", agent.pane)
    page.press("Tab")
    page.shows("body", "has its input switched off")
    assert received(home, agent) == ""


def test_no_key_is_sent_while_the_pane_reads_whole_lines(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    agent = Fake(home, "status")
    open_wall(home, page)
    begin(page, agent)
    agent.ask("run", {"command": "stty sane </dev/tty"})
    page.press("Tab")
    page.hides(f"{LARGE}.typing")
    home.tmux("send-keys", "-t", agent.pane, "mine", "Enter")
    receives(home, agent, "mine\n")


def test_no_key_follows_one_that_the_agent_has_not_read(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    agent = Fake(home, "status")
    open_wall(home, page)
    begin(page, agent)
    agent.ask("reading", False)
    page.press("Tab", "Tab")
    page.hides(f"{LARGE}.typing")
    agent.ask("reading", True)
    receives(home, agent, "\t")


def test_the_rest_of_a_sentence_does_nothing_once_its_tile_or_form_has_gone(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    leaving, asking = Fake(home, "status"), Fake(home, "status")
    open_wall(home, page)
    ask(page, asking, bash("make"))
    begin(page, leaving)
    page.value(TYPE_ON % json.dumps(LARGE))
    home.run("supervise", "stop", leaving.pane)
    until("the keys are pressed", lambda: page.value("pressed"))
    assert not page.can_see("dialog[open]") and "Typing is off" in page.text("#toast")

    page.click(f"{open_request(page, tile(asking))} textarea")
    page.value(TYPE_ON % json.dumps(".request"))
    assert home.as_person(f"deny {home.agent(asking.pane)['request']['id']}") == 0
    until("the keys are pressed", lambda: page.value("pressed"))
    assert not page.can_see("dialog[open]")


def test_keys_that_a_frozen_link_has_held_are_never_passed_on(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    agent = Fake(home, "stubborn status")
    with Tunnel(home.web()) as tunnel:
        open_wall(home, page, tunnel.address)
        begin(page, agent)
        page.press("1")
        receives(home, agent, "1")
        tunnel.flowing.clear()
        page.press(*"late")
        page.shows("#offline", "out of date")
        assert not page.can_see(f"{LARGE}.typing") and page.value("getComputedStyle(document.querySelector('main')).opacity") != "1"
        page.press(*"sam")
        tunnel.flowing.set()
        page.hides("#offline")
        page.click(f"{LARGE} [data-action=type]")
        page.press("2")
        receives(home, agent, "12")


def test_keys_that_still_wait_when_the_page_is_closed_are_dropped(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    agent = Fake(home, "stubborn status", after="; exec cat")
    open_wall(home, page)
    begin(page, agent)
    page.press("Tab")
    receives(home, agent, "\t")
    # Each of these is followed by a pause.
    page.press(*["Ctrl+d"] * 12)
    page.call("Page.navigate", url="about:blank")
    before = len(received(home, agent))
    until("typing ends", lambda: not any((home.home / ".claude/supervise/typing").iterdir()), seconds=30)
    assert len(received(home, agent)) <= before + 8, "only the four in hand, and four while the news travels"


def test_the_server_refuses_a_key_or_an_action_whose_ticket_has_grown_old(home: Scratch, page: Page) -> None:
    agent = Fake(home, "status")
    open_wall(home, page)
    stop = {"kind": "stop", "targets": [agent.pane], "as_team": False, "reason": "a test"}
    late = [{"type": {"ticket": 0, "input": {"on": {"serial": 1, "id": "any", "run": "any"}}}},
            {"act": {"serial": 2, "ticket": 0, "action": stop, "dry_run": False}}]
    page.value(f"""{{ replies = []; let late = {json.dumps(late)};
        const socket = new WebSocket(location.href.replace('http', 'ws') + 'socket');
        socket.onmessage = ({{data}}) => {{
            const message = JSON.parse(data);
            if (message.ticket > 5000) late.splice(0).forEach(request => socket.send(JSON.stringify(request)));
            if (message.typing_ended || message.serial) replies.push(data); }}; }}""")
    until("both are answered", lambda: page.value("replies.length") == 2, seconds=30)
    assert all("held up on the way" in reply for reply in page.value("replies")) and received(home, agent) == ""


def test_typing_needs_approvals_and_scrollback_can_be_copied(home: Scratch, page: Page) -> None:
    agent = Fake(home, "status")
    agent.ask("print", "".join(f"\r\nline {n}" for n in range(300)))
    address = open_wall(home, page)
    page.call("Browser.grantPermissions", origin=address.rsplit("/", 2)[0], permissions=["clipboardReadWrite", "clipboardSanitizedWrite"])
    page.shows(tile(agent), "idle")
    enlarge(page, agent)
    page.click(f"{LARGE} [data-action=type]")
    page.shows("#toast", "needs approvals")
    assert not page.can_see(f"{LARGE}.typing") and not sent(page, "type")
    page.click(f"{LARGE} [data-action=scrollback]")
    page.shows("#scrollback pre", "line 1\n")
    fits(page)
    page.click("#copy")
    page.shows("#copy", "Copied")
    assert page.value("navigator.clipboard.readText()").splitlines()[1:] == [f"line {n}" for n in range(300)]


def test_the_server_refuses_keys_that_the_page_would_not_offer(home: Scratch, page: Page) -> None:
    agent = Fake(home, "stubborn status")

    def refusal(run: str) -> str:
        inputs = [{"on": {"serial": 1, "id": home.agent(agent.pane)["id"], "run": run}}, {"keystroke": {"text": "x"}}]
        return page.value(f"""new Promise(resolve => {{
            const socket = new WebSocket(location.href.replace('http', 'ws') + 'socket');
            socket.onopen = () => {json.dumps(inputs)}.forEach(input => socket.send(JSON.stringify({{type: {{ticket: 0, input}}}})));
            socket.onmessage = ({{data}}) => data.includes('typing_ended') && resolve(data);
            setTimeout(resolve, 30000, ''); }})""")

    open_wall(home, page)
    assert "needs approvals" in refusal("any")
    home.configure(APPROVALS)
    assert "started again" in refusal("an earlier one")
    with subprocess.Popen(["supervise", "web"], env=home.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, text=True, start_new_session=True) as server:
        try:
            open_wall(home, page, server.stdout.readline().strip())
            assert "only a person" in refusal("any")
        finally:
            server.terminate()
    assert received(home, agent) == ""
