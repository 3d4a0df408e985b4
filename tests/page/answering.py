"""Answering what is asked."""
from __future__ import annotations

import json

from chromium import Page
from fakes import Fake
from scratch import Scratch, until

from .support import APPROVALS, Tunnel, ask, bash, fits, open_request, open_wall, tile

# Each button is clicked only as it appears. A click at some later change of the page would rightly approve.
CLICK_EACH_NEW_APPROVE = """clicked = new Set();
new MutationObserver(() => document.querySelectorAll('.approve').forEach(button => {
    if (!clicked.has(button)) button.click();
    clicked.add(button);
})).observe(document.body, {childList: true, subtree: true})"""


def decision(agent: Fake) -> dict[str, object]:
    return json.loads(agent.ask("decision")["stdout"])["hookSpecificOutput"]["decision"]


def asking(home: Scratch, page: Page, call: dict[str, object]) -> tuple[Fake, str]:
    home.configure(APPROVALS)
    agent = Fake(home, "status")
    open_wall(home, page)
    ask(page, agent, call)
    return agent, open_request(page, tile(agent))


def next_request(page: Page, agent: Fake, call: dict[str, object]) -> str:
    page.hides(".request")
    ask(page, agent, call)
    return open_request(page, tile(agent))


def questions(*asked: tuple[str, list[str], bool]) -> dict[str, object]:
    listed = [{"question": text, "multiSelect": several, "options": [{"label": label} for label in labels]}
              for text, labels, several in asked]
    return {"tool_name": "AskUserQuestion", "tool_input": {"questions": listed}}


def test_a_question_takes_one_tap_several_ticks_or_words(home: Scratch, page: Page) -> None:
    agent, form = asking(home, page, questions(("How many?", ["2", "1"], False)))
    page.click(f"{form} .option:nth-of-type(2)")
    assert decision(agent)["updatedInput"]["answers"] == {"How many?": "1"}

    form = next_request(page, agent, questions(("Extras?", ["Docs", "Lint", "Tests"], True), ("Name?", ["A", "B"], False)))
    for n in 1, 3:
        page.click(f"{form} .question:nth-of-type(1) label:nth-of-type({n})")
    page.click(f"{form} .send")
    page.shows(f"{form} .error", "no answer yet: Name?")
    page.click(f"{form} .question:nth-of-type(2) > input")
    page.type("名前, 2")
    fits(page)
    page.click(f"{form} .send")
    assert decision(agent)["updatedInput"]["answers"] == {"Extras?": "Docs, Tests", "Name?": "名前, 2"}


def test_a_plan_an_edit_and_a_command_each_show_as_what_they_are(home: Scratch, page: Page) -> None:
    plan = "# Rewrite it\n\n1. Drop `old.rs`\n2. <img src=x>\n\n**Bold**: 2**8 or 2**9, src/**/x and **/y or **/z\n\n```c++\nmake " + "x" * 200 + "\n```"
    agent, form = asking(home, page, {"tool_name": "ExitPlanMode", "tool_input": {"plan": plan}})
    assert (page.text(f"{form} h4"), page.text(f"{form} code")) == ("Rewrite it", "old.rs")
    assert page.text(f"{form} .markdown pre").startswith("make x")
    assert "Bold: 2**8 or 2**9, src/**/x and **/y or **/z" in page.text(form)
    assert "<img src=x>" in page.text(form) and page.text(f"{form} .deny") == "Send back"
    fits(page)
    page.click(f"{form} textarea")
    page.type("take a week")
    page.click(f"{form} .deny")
    assert "take a week" in decision(agent)["message"]

    edit = {"file_path": "a.rs", "old_string": "keep\nold\n", "new_string": "keep\nnew\n"}
    form = next_request(page, agent, {"tool_name": "Edit", "tool_input": edit})
    assert (page.text(f"{form} .removed"), page.text(f"{form} .added")) == ("-old", "+new")
    page.click(f"{form} .approve")
    assert decision(agent) == {"behavior": "allow"}

    rule = [{"type": "addRules", "behavior": "allow", "destination": "session", "rules": [{"toolName": "Bash", "ruleContent": "make:*"}]}]
    form = next_request(page, agent, bash("make deploy", permission_suggestions=rule))
    assert page.text(f"{form} .command") == "make deploy" and "Bash(make:*)" in page.text(f"{form} .always")
    other = {"action": "answer", "id": home.agent(agent.pane)["request"]["id"], "decision": "approve", "always": "less"}
    request = json.dumps({"act": {"serial": 1, "ticket": 2**32, "action": other, "dry_run": False}})
    assert "not what its client offers" in page.value(f"""new Promise(resolve => {{
        const socket = new WebSocket(new URL('socket', location.href).href.replace('http', 'ws'));
        socket.onopen = () => socket.send({json.dumps(request)});
        socket.onmessage = ({{ data }}) => JSON.parse(data).serial === 1 && (resolve(data), socket.close());
    }})""")
    page.click(f"{form} .always")
    assert decision(agent)["updatedPermissions"] == rule


def test_a_dialog_that_no_hook_holds_has_its_own_options_as_buttons(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    agent, dashes = Fake(home, "status"), "╌" * 40
    open_wall(home, page)
    options = " ❯ 1. Yes\n   2. Yes, and switch to auto mode\n   3. No"
    agent.ask("forms", [f"{'─' * 40}\n Bash command\n{dashes}\n make\n{dashes}\n Do you want to proceed?\n{options}\n\n esc to cancel"])
    agent.ask("status", "waiting")
    form = open_request(page, tile(agent))
    assert page.text(f"{form} .option").splitlines() == ["Yes", "Yes, and switch to auto mode", "No"]
    page.click(f"{form} .option:nth-of-type(2)")
    until("its key arrives", lambda: home.read(f"fake/{agent.id}.input"))
    agent.ask("status", "busy")
    page.shows("#toast", "approved for")
    assert home.read(f"fake/{agent.id}.input") == "2"


def test_a_double_click_approves_nothing_and_a_request_opens_at_its_start(home: Scratch, page: Page) -> None:
    agent, form = asking(home, page, bash("echo first\n" + "true\n" * 200))
    page.shows(f"{form} .more", "scroll")
    page.click_at(*page.middle(f"{form} .approve"), count=2)
    page.of(f"{form} .body", "scrollTo(0, 9999)")
    page.click(f"{form} .deny")
    assert decision(agent)["behavior"] == "deny"

    # A click that comes with the form, as the second of two quick taps would.
    page.hides(".request")
    page.value(CLICK_EACH_NEW_APPROVE)
    ask(page, agent, bash("echo second\n" + "true\n" * 200))
    form = open_request(page, tile(agent))
    assert page.of(f"{form} .body", "scrollTop") == 0
    assert page.value("clicked.size") > 0
    page.go(page.value("location.href"))
    page.click(f"{open_request(page, tile(agent))} .deny")
    assert decision(agent)["behavior"] == "deny"


def test_a_reason_outlasts_a_failure_and_a_request_closes_when_answered_elsewhere(home: Scratch, page: Page) -> None:
    home.configure(APPROVALS)
    agent = Fake(home, "status")
    with Tunnel(home.web()) as tunnel:
        open_wall(home, page, tunnel.address)
        ask(page, agent, bash("make"))
        form = open_request(page, tile(agent))
        page.click(f"{form} textarea")
        page.type("not today")
        tunnel.is_up = False
        page.shows("#offline", "connection is lost")
        page.click(f"{form} .deny")
        page.shows(f"{form} .error", "was not done")
        tunnel.is_up = True
        page.hides("#offline")
        page.click(f"{form} .deny")
        assert "not today" in decision(agent)["message"]

        next_request(page, agent, bash("make again"))
        assert home.as_person(f"deny {home.agent(agent.pane)['request']['id']}") == 0
        page.hides(".request")
        assert not page.can_see("dialog[open]")


def test_a_proposal_is_counted_and_answered(home: Scratch, page: Page) -> None:
    agent = Fake(home, "inbox")
    open_wall(home, page)
    start = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    call = {"name": "propose_stop", "arguments": {"target": agent.pane}}
    lines = [{"id": 1, "method": "initialize", "params": start}, {"method": "notifications/initialized"},
             {"id": 2, "method": "tools/call", "params": call}]
    home.write("calls", "".join(json.dumps({"jsonrpc": "2.0", **line}) + "\n" for line in lines))
    home.window("(cat ~/calls; cat) | supervise mcp")
    page.shows("#counts", "1 proposed")
    assert page.value("document.title").startswith("(1) waiting")
    page.click(f"{open_request(page, '#wall [data-state=proposed]')} .deny")
    page.shows("#toast", "denied")
    page.hides("#counts [data-state=proposed]")
