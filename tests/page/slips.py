"""Clicks and keys that come twice, come late, or were meant for something else."""
from __future__ import annotations

from chromium import Page
from fakes import Fake
from scratch import Scratch, until

from .answering import asking, decision, next_request, questions
from .support import (
    APPROVALS,
    LARGE,
    Tunnel,
    ask,
    bash,
    clicking,
    enlarge,
    hearing,
    is_off_after,
    key_down,
    open_wall,
    sent,
    tile,
)

APPROVE = f"{LARGE} .approve"
STOP = "#confirm [value=Stop]"
UNTIL_PREVIEW = "await new Promise(done => new MutationObserver(done).observe(document.querySelector('#confirm pre'), {childList: true}));"
UNTIL_BACK = "await new Promise(done => addEventListener('popstate', done));"


def refusing(last: int) -> str:
    """A script that fails the last action, or the one before it."""
    return f"hear({{serial: sent.filter(message => message.ping).at(-{last}).ping.serial, error: 'it is refused'}});"


def enlarged_request(home: Scratch, page: Page, address: str = "") -> Fake:
    agent = Fake(home, "status")
    open_wall(home, page, address)
    ask(page, agent, bash("make"))
    enlarge(page, agent)
    return agent


def test_buttons_take_no_click_just_after_they_have_moved_or_been_uncovered(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    agent = enlarged_request(home, page)
    page.middle(APPROVE)
    down, up = hearing(page, agent, prompt="a line above the request"), hearing(page, agent)
    assert is_off_after(page, f"{down} await new Promise(done => setTimeout(done, 400)); {up}", APPROVE, 500), "each move counts"

    if page.is_phone:
        stop = f"{tile(agent)} [data-action=stop]"
        until("the wall has settled", lambda: page.of(stop, "disabled") is False)
        assert is_off_after(page, clicking(f"{LARGE} .back") + UNTIL_BACK, stop)
        page.middle(stop)
        assert is_off_after(page, clicking(f"{tile(agent)} [data-action=enlarge]"), stop)
        # A push opens the enlarged tile with no wall to go back to.
        link = page.value("location.href")
        page.new_tab()
        page.go(link)
        page.middle(APPROVE)
        until("the wall has settled", lambda: page.of(stop, "disabled") is False)
        assert is_off_after(page, clicking(f"{LARGE} .back"), stop)
    else:
        assert is_off_after(page, key_down(key="a"), "#answer .approve")
        page.value(hearing(page, agent, request={"id": "the next", "text": "halt"}))
        assert not page.can_see("#answer")
        page.value(hearing(page, agent, request={"id": "a third", "hint": "answer it in its pane"}))
        assert not page.can_see(APPROVE)


def test_a_second_tap_on_cancel_does_not_land_on_the_approve_beneath(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    enlarged_request(home, page)
    page.click(f"{LARGE} [data-action=message]")
    until("the request has settled", lambda: page.of(APPROVE, "disabled") is False)
    closed = "await new Promise(done => document.querySelector('#message').addEventListener('close', done));"
    assert is_off_after(page, clicking("#message .cancel") + closed, APPROVE)


def test_the_error_of_a_late_answer_outlasts_its_form_and_a_reason_follows_its_request(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    agent = enlarged_request(home, page)
    page.click(f"{LARGE} textarea")
    page.type("the newer reason")
    assert set(page.value("[...document.querySelectorAll('.request textarea')].map(box => box.value)")) == {"the newer reason"}
    page.middle(APPROVE)
    page.value(clicking(f"{LARGE} .deny") + refusing(1))
    page.shows(f"{LARGE} .error", "it is refused")
    page.value(hearing(page, agent, request=None))
    page.shows("#toast", "it is refused")


def test_a_new_tile_does_not_at_once_take_the_place_of_one_that_has_left(home: Scratch, page: Page) -> None:
    agent, _ = Fake(home, "status"), Fake(home, "status")
    open_wall(home, page)
    page.shows(tile(agent), "idle")
    name = page.of(tile(agent), "dataset.id")
    assert page.value(f"""new Promise(done => {{
        hear({{change: {{tiles: {{'{name}': null}}}}}});
        setTimeout(() => {{ {hearing(page, agent).replace(name, 'another')} done(document.querySelectorAll('.vacant').length); }}, 500); }})""") == 1


def test_a_tile_does_only_what_it_offers_and_only_at_a_plain_key_or_a_first_click(home: Scratch, page: Page) -> None:
    agent = Fake(home, "status")
    open_wall(home, page)
    enlarge(page, agent)
    page.shows(f"{LARGE} [data-action=scrollback]", "Scrollback")

    def offered(state: str) -> str:
        buttons = f"[...document.querySelectorAll('{LARGE} [data-action]:not(.absent)')]"
        return page.value(f"{hearing(page, agent, state=state)} {buttons}.map(button => button.dataset.action).join(' ')")

    assert offered("lost") == "enlarge forget resume"
    assert offered("exited") == "enlarge jump scrollback stop"
    assert offered("idle") == "enlarge type message jump scrollback rename sleep stop"
    page.value("sent = []")  # It has asked what is left of the agent that had ended.
    page.press("i")

    agent.ask("screen", "busy")
    agent.ask("status", "busy")
    page.click_at(*page.middle(f"{LARGE} [data-action=interrupt]"), count=2)
    for held in "ctrlKey", "metaKey", "altKey":
        page.value(key_down(key="i", **{held: True}))
    page.click(f"{LARGE} [data-action=message]")
    page.of("#message .cancel", "focus()")
    page.press("i")
    assert not sent(page, "ping")

    page.click("#message .cancel")
    page.press("i")
    page.shows("#toast", "interrupted")


def test_a_stop_is_offered_only_after_its_own_dry_run_has_been_shown(home: Scratch, page: Page) -> None:
    agent = Fake(home, "status")
    open_wall(home, page)
    enlarge(page, agent)
    stop, cancel = clicking(f"{LARGE} [data-action=stop]"), clicking("#confirm .cancel")
    assert is_off_after(page, stop + refusing(1), STOP, 1000) and not sent(page, "act")
    assert is_off_after(page, cancel + stop + UNTIL_PREVIEW, STOP, 500)
    assert "would" in page.text("#confirm pre") and home.agent(agent.pane)

    error = "document.querySelector('#confirm .error').textContent"
    assert page.value(f"{(cancel + stop) * 2} {refusing(2)} new Promise(done => setTimeout(() => done({error})))") == ""


def test_a_teams_stop_names_its_own_teammates_and_leaves_out_the_secretary(home: Scratch, page: Page) -> None:
    lead, loner = Fake(home, "status"), Fake(home, "status")
    mate, secretary = lead.teammate("alpha"), lead.teammate("beta")
    assert home.as_person(f"secretary {secretary.pane}") == 0
    open_wall(home, page)
    page.shows(tile(secretary), "secretary")
    page.shows(tile(loner), "idle")
    page.shows(tile(lead), "lead")
    page.click(f"{tile(lead)} [data-action=stop]")
    until("its dry run is sent", lambda: sent(page, "act"))
    assert sent(page, "act")[0]["action"] == {"action": "stop_team", "ids": [home.agent(mate.pane)["id"]], "lead": home.agent(lead.pane)["id"]}


def test_only_the_agents_that_are_ticked_are_resumed(home: Scratch, page: Page) -> None:
    open_wall(home, page)
    ended = [{"id": name, "full_name": name, "cwd": "~", "end": "stopped", "ended_at": "2026-01-01T00:00:00Z"} for name in ("one", "two")]
    page.value(f"""(async () => {{ {clicking("#resume")}
        hear({{serial: 1, ticket: 0}});
        await Promise.resolve();
        hear({{serial: 2, agents: {ended}}}); }})()""")
    page.click("#ended [data-id=two]")
    page.click("#ended [value=resume]")
    until("it is sent", lambda: len(sent(page, "act")) == 2)
    assert sent(page, "act")[1]["action"] == {"action": "resume", "ids": ["two"]}


def test_an_answer_or_a_message_goes_once_and_not_after_its_form_has_been_left(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    with Tunnel(home.web()) as tunnel:
        agent = enlarged_request(home, page, tunnel.address)
        page.middle(APPROVE)
        tunnel.flowing.clear()
        until("a click is taken", lambda: page.value(f"{clicking(APPROVE) * 2} sent.some(message => message.ping)"))
        assert len(sent(page, "ping")) == 1
        page.click(f"{LARGE} .back")
        page.hides(LARGE)
        tunnel.flowing.set()
        until("it has an outcome", lambda: page.text("#toast"))
        assert "nothing was sent" in page.text("#toast")

        page.hides("#offline")
        page.click(f"{tile(agent)} [data-action=message]")
        page.type("a note")
        page.value(clicking("#message [value=send]") * 2)
        assert len(sent(page, "ping")) == 2


def test_nothing_is_sent_into_a_link_that_has_fallen_silent(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    with Tunnel(home.web()) as tunnel:
        enlarged_request(home, page, tunnel.address)
        page.middle(APPROVE)
        tunnel.flowing.clear()
        page.click(APPROVE)
        page.shows("#offline", "out of date")
        assert "was not done" in page.text(f"{LARGE} .error")
        before = sent(page, "ping")
        page.click(APPROVE)
        page.click(f"{LARGE} [data-action=type]")
        assert sent(page, "ping") == before and not page.can_see(f"{LARGE}.typing")
        assert [message["input"] for message in sent(page, "type")] == ["off"]
        tunnel.flowing.set()


def test_an_answer_to_questions_is_sent_only_when_asked_and_as_it_shows(home: Scratch, page: Page) -> None:
    agent, form = asking(home, page, questions(("Extras?", ["Docs", "Lint"], True)))
    words = f"{form} .question > input"
    page.middle(f"{form} .send")
    assert is_off_after(page, clicking(f"{form} .send"), f"{form} .deny") and not sent(page, "ping"), "the error has moved the buttons"
    page.click(f"{form} .option")
    assert not sent(page, "ping")
    page.click(words)
    page.type("none")
    assert not page.can_see(f"{form} :checked")

    page.middle(f"{form} .send")
    page.press("j")
    page.value(key_down(key="Enter", isComposing=True) + key_down(key="Enter", keyCode=229))
    page.of(f"{form} .deny", "focus()")
    page.value(key_down(key="Enter"))
    page.click(f"{form} .option")
    assert not sent(page, "ping") and page.of(words, "value") == ""
    page.click(f"{form} .send")
    assert decision(agent)["updatedInput"]["answers"] == {"Extras?": "Docs"}

    form = next_request(page, agent, questions(("Name?", ["A", "B"], False), ("Size?", ["S", "L"], False)))
    page.click(f"{form} .option")
    assert len(sent(page, "ping")) == 1
