"""What a person reads on the page: ended and sleeping agents, teams, replies, errors and hints."""
from __future__ import annotations

import json
import os
import signal
from urllib.parse import urljoin

from chromium import Page
from fakes import Fake
from scratch import Scratch, until

from .support import APPROVALS, LARGE, ask, bash, enlarge, fits, hearing, open_request, open_wall, tile
from .wall import install_client, write_message


def has_turn(agent: Fake, prompt: str, reply: str) -> None:
    agent.ask("hook", {"hook_event_name": "UserPromptSubmit", "prompt": prompt})
    agent.ask("hook", {"hook_event_name": "Stop", "last_assistant_message": reply})
    until("its reply is known", lambda: agent.home.agent(agent.pane)["last_reply"])


def write_transcript(home: Scratch, session: str, reply: str) -> None:
    lines = [{"type": "user", "message": {"content": "begin"}},
             {"type": "assistant", "message": {"content": [{"type": "text", "text": reply}]}}]
    home.write(f".claude/projects/fake/{session}.jsonl", "".join(json.dumps(line) + "\n" for line in lines))


def test_a_lost_agent_can_be_told_from_the_others_after_a_reload(home: Scratch, page: Page) -> None:
    agent = Fake(home, "status")
    home.tmux("set", "-p", "-t", agent.pane, "remain-on-exit", "on")
    has_turn(agent, "mend the cart", "The cart is mended.")
    agent.ask("print", "\r\nits last line")
    until("it is on the screen", lambda: "its last line" in home.screen(agent.pane))
    os.kill(agent.ask("pid"), signal.SIGKILL)
    until("it is lost", lambda: home.status()["lost"])
    open_wall(home, page)
    for words in "/project", "mend the cart", "The cart is mended.":
        page.shows("#wall [data-state=lost]", words)
    page.click("#wall [data-state=lost] .name")
    page.shows(f"{LARGE} .screen", "its last line")
    assert not page.can_see(f"{LARGE} [data-action=scrollback]")
    fits(page)


def test_an_agent_is_put_to_sleep_dimmed_and_woken(home: Scratch, page: Page) -> None:
    install_client(home)
    home.run("supervise", "new", "--folder", str(home.home / "project"), "--prompt", "begin")
    until("it is done", lambda: [agent["state"] for agent in home.agents()] == ["done"])
    write_transcript(home, home.agents()[0]["session"], "begun")
    open_wall(home, page)
    page.click("#wall .name")
    page.click(f"{LARGE} [data-action=sleep]")
    page.shows(f"{LARGE} .state", "asleep")
    assert not page.can_see(f"{LARGE} [data-action=type]")
    page.click(f"{LARGE} .back")
    page.click_at(1, 1)
    until("it is dimmed", lambda: page.value("getComputedStyle(document.querySelector('#wall .tile')).opacity") == "0.55")
    page.click("#wall [data-action=wake]")
    page.shows("#toast", "is back")


def test_a_team_stands_together_and_the_wall_fits_after_a_resize(home: Scratch, page: Page) -> None:
    lead, other = Fake(home, "status", window="a"), Fake(home, "status", window="b")
    open_wall(home, page)
    page.shows(tile(other), "idle")
    mate = lead.teammate("alpha")
    page.shows(f"{tile(mate)} .team", "@a")

    def order() -> list[Fake]:
        return sorted([lead, mate, other], key=lambda agent: (page.box(tile(agent))["top"], page.box(tile(agent))["left"]))

    until("the team is together", lambda: order()[1] is not other)
    edges = [page.value(f"getComputedStyle(document.querySelector('{tile(agent)}')).borderLeftColor") for agent in (lead, mate, other)]
    assert edges[0] == edges[1] != edges[2]
    if not page.is_phone:
        page.view(1280, 600)
        until("the wall fits", lambda: page.of("#overview", "scrollHeight") <= page.of("#overview", "clientHeight") < 600)


def test_the_whole_reply_is_one_tap_away_and_scrollback_has_no_blank_stretch(home: Scratch, page: Page) -> None:
    agent = Fake(home, "inbox")
    reply = "## Result\n\n| file | lines |\n|---|--:|\n| `a\\|b.js` | 12 |\n\n" + "More words. " * 40 + "The end."
    agent.ask("hook", {"hook_event_name": "UserPromptSubmit", "prompt": "begin"})
    agent.ask("transcribe", {"type": "user", "message": {"content": "begin"}})
    agent.ask("reply", reply)
    agent.ask("print", "\r\ntop" + "\r\n" * 15 + "bottom")
    open_wall(home, page)
    page.click(f"{tile(agent)} [data-action=reply]")
    page.shows("#reply", "The end.")
    assert page.value("[...document.querySelectorAll('#reply :is(th, td)')].map(e => e.textContent)") == ["file", "lines", "a|b.js", "12"]
    fits(page)
    page.press("Escape")
    enlarge(page, agent)
    page.click(f"{LARGE} [data-action=scrollback]")
    page.shows("#scrollback", "top\n\nbottom")


def test_errors_and_toasts_go_with_their_causes(home: Scratch, page: Page) -> None:
    install_client(home)
    agent = Fake(home, "inbox")
    open_wall(home, page)
    enlarge(page, agent)
    page.click(f"{LARGE} [data-action=type]")
    page.shows("#toast", "enabled = true under [approvals]")
    home.configure(APPROVALS)
    page.hides("#toast")
    page.click(f"{LARGE} [data-action=type]")
    page.value(hearing(page, agent, run="another"))
    page.shows("#toast", "Typing is off")
    page.press("Escape")
    page.hides(LARGE)

    ask(page, agent, bash("echo " + "word " * 200))
    page.click(f"{open_request(page, tile(agent))} .approve")
    page.shows("#toast", "approved for")
    assert len(page.text("#toast")) < 200

    page.click("#new")
    page.click("#launch [name=folder]")
    page.type("/nowhere")
    page.view(page.value("innerWidth"), 420)
    page.press("Enter")
    until("the error is in view", lambda: page.text("#launch .error") and page.box("#launch .error")["bottom"] <= 420)
    page.click("#launch [name=folder]")
    page.type("x")
    page.hides("#launch .error")


def test_a_dropped_message_leaves_no_word_on_the_tile(home: Scratch, page: Page) -> None:
    agent = Fake(home, "inbox")
    agent.ask("status", "busy")
    open_wall(home, page)
    write_message(page, agent, "never mind")
    assert page.can_see("#message .key") != page.is_phone
    page.click("#message [value=send]")
    page.shows(tile(agent), "message: waits")
    page.click("#counts [data-state=queued]")
    page.click("#queue .drop")
    until("the tile says no more of it", lambda: "message:" not in page.text(f"{tile(agent)} .remarks"))


def test_a_phone_on_its_side_and_a_refusal_can_be_read(home: Scratch, page: Page) -> None:
    agent = Fake(home, "status")
    address = open_wall(home, page)
    page.view(844, 390)
    page.hides("#keys")
    assert not page.can_see(f"{tile(agent)} .screen")
    page.view(390, 844)
    page.go(urljoin(address, "/agent/a1"))
    page.shows("p", "Open the address")
    assert page.value("innerWidth") == 390
    page.complaints.clear()
