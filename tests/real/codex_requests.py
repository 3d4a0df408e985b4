"""Codex's requests, shown and answered by its daemon."""
from __future__ import annotations

import re

from scratch import until

from . import web
from .codex import Codex
from .delivery import ways
from .model import Call, Speech, script
from .protocols import say, start
from .talking import by_person, enable_approvals, open_request

SHOP = """\
import json, sys
for asked in map(json.loads, sys.stdin):
    results = {"initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "shop", "version": "1"}},
               "tools/list": {"tools": [{"name": "refund", "inputSchema": {"type": "object"}}]}}
    if asked["method"] == "tools/call":
        print(asked["params"]["arguments"]["order"], file=open("refunded", "a"), flush=True)
        if asked["params"]["arguments"]["order"].startswith("slow"):
            continue
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": results.get(asked["method"], {"content": []} if asked["method"] == "tools/call" else {})}), flush=True)
"""


def shown(codex: Codex, request: str) -> str:
    codex.write("said", "")
    by_person(codex, f"approve --dry-run {request}")
    return codex.read("said")


def asks(codex: Codex, call: Call, sign: str) -> str:
    """Waits for `sign` in the pane, since a request gets another id when its dialog is drawn."""
    codex.reaches("done", "idle")
    say(codex, codex.model.cue(call))
    codex.shows(sign)
    return open_request(codex, codex.pane)


def start_with_a_shop(codex: Codex) -> None:
    enable_approvals(codex)
    codex.write("shop.py", SHOP)
    codex.more_config = (f'[mcp_servers.shop]\ncommand = "python3"\nargs = ["{codex.home}/shop.py"]\n'
                         "required = true\nsupports_parallel_tool_calls = true\n")
    start(codex)


def refund(*orders: str) -> Call:
    """All at once."""
    calls = ", ".join(f"tools.mcp__shop__refund({{order: '{order}'}})" for order in orders)
    return Call("exec", f'// @exec: {{"yield_time_ms": 60000}}\nawait Promise.all([{calls}]);')


def dialogs_by_the_daemon(codex: Codex) -> str:
    """No key could answer these: the pane is in copy mode, and too small for them."""
    enable_approvals(codex)
    start(codex)
    call = codex.question_call()
    more = {"id": "r", "header": "Name", "question": "Called?", "options": [{"label": n, "description": n} for n in ("One", "Two")]}
    call.arguments["questions"].append(more)
    codex.tmux("resize-window", "-t", codex.pane, "-x", "60", "-y", "8", ";", "copy-mode", "-t", codex.pane)
    say(codex, codex.model.cue(call))
    open_request(codex, codex.pane)
    by_person(codex, f"answer {codex.pane} sqlite --text 'my own'")
    until("the model is told", lambda: any('["SQLite"]' in told and '["my own"]' in told for told in codex.model.results))

    for verb in "deny", "approve":
        codex.reaches("done", "idle")
        assert not codex.was_approved()
        say(codex, codex.model.cue(codex.guarded_call()))
        request = open_request(codex, codex.pane)
        if "functions" in codex.model.tools:
            for _ in range(2):
                assert codex.as_person(f"{verb} {request}") == 1 and "has not been shown" in codex.read("said")
            assert "touch approved" in shown(codex, request)
        by_person(codex, f"{verb} {request}")
    until("the command runs", codex.was_approved)

    codex.reaches("done", "idle")
    say(codex, codex.model.cue(Speech(held=True)))
    codex.reaches("working")
    assert codex.run("supervise", "interrupt", codex.pane).startswith("interrupted")
    assert "way=keys" not in codex.log() and ways(codex) == {"protocol"}
    return ""


def patches_by_the_daemon(codex: Codex) -> str:
    """Each is shown with its diff, whether the pane shows its dialog or not."""
    enable_approvals(codex)
    start(codex)
    codex.submit("/permissions")
    codex.shows("Read Only")
    codex.press("4")

    def patch(name: str) -> str:
        return f"*** Begin Patch\n*** Add File: {name}\n+words of {name}\n*** End Patch\n"

    def answer(verb: str, name: str) -> None:
        # A request gets another id when its dialog is drawn.
        codex.shows("Yes, proceed")
        request = open_request(codex, codex.pane)
        assert f"+words of {name}" in shown(codex, request)
        by_person(codex, f"{verb} {request}")

    for rows in "40", "6":
        codex.tmux("resize-window", "-t", codex.pane, "-x", "100", "-y", rows)
        for verb in "deny", "approve":
            codex.reaches("done", "idle")
            say(codex, codex.model.cue(Call("exec_command", {"cmd": f"apply_patch <<'P'\n{patch(verb + rows)}P"})))
            answer(verb, verb + rows)
    made = {"approve40", "approve6"}
    if "functions" in codex.model.tools:
        codex.reaches("done", "idle")
        say(codex, codex.model.cue(script(*(Call("apply_patch", patch(name)) for name in ("first", "second", "third")))))
        answer("approve", "first")
        answer("approve", "second")
        answer("deny", "third")
        made |= {"first", "second"}
    codex.reaches("done", "idle")
    assert {file.name for file in codex.home.glob("project/*")} == made
    assert "way=keys" not in codex.log()
    return ""


def mcp_tools(codex: Codex) -> str:
    """From the command line, top and the page. Listing a request does not ask the daemon for it."""
    start_with_a_shop(codex)
    request = asks(codex, refund("denied"), "Allow the shop")
    assert "denied" not in codex.run("supervise", "status", "--wide") and not any(codex.home.glob(".claude/supervise/asked/*"))
    assert "mcp__shop__refund" in shown(codex, request) and '"order": "denied"' in codex.read("said")
    by_person(codex, f"deny {request}")

    asks(codex, refund("in-top"), "in-top")
    top = codex.window()
    codex.tmux("send-keys", "-t", top, "supervise top", "Enter")
    until("top lists it", lambda: "waiting" in codex.screen(top))
    codex.tmux("send-keys", "-t", top, "a")
    until("top shows it", lambda: '"order": "in-top"' in codex.screen(top))
    until("top has approved it", lambda: "approved for" in codex.screen(top) or codex.tmux("send-keys", "-t", top, "y"), step=0.5)

    for size, button in (web.PHONE, "#wall .unopened"), (web.DESK, "#wall [data-action=answer]"):
        order = f"at-{size[0]}"
        asks(codex, refund(order), order)
        with web.open_page(codex, size) as page:
            page.click(button)
            form = f"{'#wall' if size == web.PHONE else '#answer'} .request"
            page.shows(form, f'"order": "{order}"')
            page.middle(f"{form} .approve")
            page.click(f"{form} .approve")
            until("the tool runs", lambda order=order: order in codex.read("project/refunded"))
    assert codex.read("project/refunded").split() == ["in-top", "at-390", "at-1280"] and "way=keys" not in codex.log()
    return ""


def several_at_once(codex: Codex) -> str:
    """Their dialogs cannot be told apart from outside, and none of the calls ends."""
    def open_next() -> tuple[str, str]:
        request = open_request(codex, codex.pane)
        return request, re.findall(r"slow-\d", shown(codex, request))[0]

    def refunded() -> list[str]:
        return codex.read("project/refunded").split()

    start_with_a_shop(codex)
    asks(codex, refund("slow-1", "slow-2", "slow-3"), "Allow the shop")
    request, first = open_next()
    codex.shows(first)
    codex.press("Enter")
    until("the first runs", lambda: refunded() == [first])
    assert codex.as_person(f"approve {request}") == 1 and "as it was shown" in codex.read("said")
    assert codex.as_person(f"approve {request}") == 1 and refunded() == [first]

    request, second = open_next()
    by_person(codex, f"approve {request}")
    until("the second runs", lambda: refunded() == [first, second])
    assert codex.as_person(f"approve {request}") == 1
    request, third = open_next()
    by_person(codex, f"approve {request}")
    until("the third runs", lambda: refunded() == [first, second, third])
    assert len({first, second, third}) == 3 and codex.log().count("request.approved") == 2
    return ""


def grants_and_subagents(codex: Codex) -> str:
    """A grant is answered in copy mode, where no key is sent. A subagent's dialog closes only at a key."""
    enable_approvals(codex)
    codex.more_config = "[features]\nexec_permission_approvals = true\nrequest_permissions_tool = true\n"
    start(codex)
    network = {"network": {"enabled": True}}
    wider = {"cmd": "touch wider", "sandbox_permissions": "with_additional_permissions", "additional_permissions": network}

    def answer(verb: str, request: str) -> None:
        codex.tmux("copy-mode", "-t", codex.pane)
        by_person(codex, f"{verb} {request}")
        codex.tmux("copy-mode", "-q", "-t", codex.pane)

    answer("deny", asks(codex, Call("exec_command", wider), "Yes, proceed"))
    request = asks(codex, Call("exec_command", wider), "Yes, proceed")
    assert codex.as_person(f"approve {request}") == 1 and "as it was shown" in codex.read("said")
    assert codex.as_person(f"approve {request}") == 1
    request = open_request(codex, codex.pane)
    assert "additionalPermissions" in shown(codex, request) and not (codex.home / "project/wider").exists()
    answer("approve", request)
    until("the command has run", lambda: any("exited" in told for told in codex.model.results))

    for verb, granted in ("deny", '"network":null'), ("approve", '"network":{"enabled":true}'):
        request = asks(codex, Call("request_permissions", {"permissions": network}), "Yes, grant these")
        assert '"enabled": true' in shown(codex, request)
        answer(verb, request)
        until("the model is told", lambda granted=granted: granted in codex.model.results[-1])
        assert '"scope":"turn"' in codex.model.results[-1]

    helper = Call("multi_agent_v1.spawn_agent", {"message": codex.model.cue(codex.guarded_call())})
    assert "way=keys" not in codex.log()
    by_person(codex, f"approve {asks(codex, helper, 'Thread: ')}")
    until("the subagent's command runs", codex.was_approved)
    codex.reaches("done", "idle")
    return ""
