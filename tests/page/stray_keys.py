"""Keys that must not reach an agent though typing is on, and what switches typing off."""
from __future__ import annotations

import json

from chromium import Page
from fakes import Fake
from scratch import Scratch

from .keys import begin, receives
from .support import APPROVALS, LARGE, ask, bash, clicking, hearing, key_down, open_wall, sent

KEYBOARD = f"{LARGE} .keyboard"
NOT_THE_AGENTS = [
    {"key": "Enter", "repeat": True},
    {"key": "Escape", "repeat": True},
    {"key": "Enter", "isComposing": True},
    {"key": "Enter", "keyCode": 229},
    {"key": "ArrowLeft", "metaKey": True},
    {"key": "q", "ctrlKey": True, "altKey": True},
    {"key": "v", "ctrlKey": True},
    {"key": "C", "ctrlKey": True, "shiftKey": True},
]
WAKE_FROM_SLEEP = "{ const now = Date.now; Date.now = () => now() + 60000; document.dispatchEvent(new Event('visibilitychange')); }"


def typing_to_an_agent(home: Scratch, page: Page) -> Fake:
    home.configure(APPROVALS)
    agent = Fake(home, "stubborn status")
    open_wall(home, page)
    begin(page, agent)
    return agent


def test_a_held_key_a_composition_and_the_browsers_own_keys_stay_on_the_page(home: Scratch, page: Page) -> None:
    agent = typing_to_an_agent(home, page)
    for key in NOT_THE_AGENTS:
        page.value(key_down(**key))
    page.value(f"getSelection().selectAllChildren(document.querySelector('{LARGE} .name'));" + key_down(key="c", ctrlKey=True))
    page.click(KEYBOARD)
    page.call("Input.imeSetComposition", text="にほん", selectionStart=3, selectionEnd=3)
    page.of(KEYBOARD, "dispatchEvent(new InputEvent('beforeinput', {inputType: 'deleteContentBackward'}))")
    page.type("日本")
    # This is how dropped or dictated text comes.
    page.of(KEYBOARD, "setRangeText('one\\ntwo')")
    page.of(KEYBOARD, "dispatchEvent(new InputEvent('input'))")
    assert [message["input"].get("keystroke") for message in sent(page, "type")[1:]] == [{"text": "日本"}, {"paste": "one\ntwo"}]
    receives(home, agent, "日本\x1b[200~one\ntwo\x1b[201~")


def test_keys_for_a_reason_or_a_dialog_stay_there_and_leaving_the_tile_ends_typing(home: Scratch, page: Page) -> None:
    agent = typing_to_an_agent(home, page)
    # A phone has no room for a request or for buttons beside its keyboard.
    if not page.is_phone:
        ask(page, agent, bash("make"))
        page.click(f"{LARGE} .request textarea")
        page.press("n", "o", "Enter")
        page.click(f"{LARGE} [data-action=message]")
        page.press("Escape")
        assert len(sent(page, "type")) == 1
        page.hides("#message")

    page.value("history.back()")
    page.hides(LARGE)
    page.value("history.forward()")
    page.shows(LARGE, agent.pane)
    assert sent(page, "type")[-1]["input"] == "off" and page.of(KEYBOARD, "readOnly")
    page.click(f"{LARGE} .back")
    page.hides(LARGE)
    assert len(sent(page, "type")) == 2


def test_typing_ends_once_the_tile_may_no_longer_show_where_keys_go(home: Scratch, page: Page) -> None:
    agent = typing_to_an_agent(home, page)
    page.value("hear({enlarged: 'another', frame: {length: 1, rows: {0: ['the screen of another agent']}}})")
    assert "another agent" not in page.text(LARGE)

    general = page.value("heard.find(news => news.change).change.general")
    address = page.value("location.href.split('#')[0]")
    for news in [
        "hear({typing_ended: 1, error: 'a key has failed'})",
        hearing(page, agent, run="a later one"),
        hearing(page, agent, state="exited"),
        f"hear({json.dumps({'change': {'general': {**general, 'why_no_typing': 'approvals are off'}}})})",
        "hear({wall_age: 60000})",
        WAKE_FROM_SLEEP,
    ]:
        page.of(LARGE, "focus()")
        assert page.value(f"{news}; {key_down(key='n')} sent.findLast(message => message.type).type.input") == "off", news
        assert "Typing is off" in page.text("#toast") and not page.can_see("dialog[open]"), news
        page.value(clicking(f"{LARGE} [data-key=Enter]"))
        assert len(sent(page, "type")) == 2
        open_wall(home, page, address)
        begin(page, agent)
