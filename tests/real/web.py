"""The page, in a real browser, in front of a real client."""
from __future__ import annotations

import os
from pathlib import Path

import chromium
from chromium import Page
from page.support import LARGE, fits, open_request
from scratch import until

from . import protocols
from .claude import Claude
from .client import Client
from .model import Call, Speech
from .talking import enable_approvals, question

DESK, PHONE = (1280, 800), (390, 844)


def open_page(client: Client, size: tuple[int, int]) -> Page:
    program = chromium.find()
    assert program, "install chromium first, or set CHROMIUM"
    page = Page(client, program)
    page.view(*size)
    page.go(client.web())
    return page


def photograph(page: Page, name: str) -> None:
    fits(page)
    if folder := os.environ.get("SUPERVISE_PICTURES"):
        page.photograph(Path(folder) / f"{name}.png")


def sent_into_a_turn(claude: Claude) -> str:
    """From the page, and then from top."""
    def joins(text: str) -> None:
        until("it is on its way", lambda: "in_flight" in claude.run("supervise", "queue", "--json"))
        before = len(claude.model.conversations)
        claude.write("project/go", "")
        claude.hears(text)
        assert text in claude.model.conversations[before], "it came only after the turn"
        claude.reaches("done", "idle")
        until("it is confirmed", lambda: claude.status()["queue_depth"] == 0)

    protocols.start(claude, "--permission-mode default --allowedTools 'Bash(hold)'")
    protocols.in_a_tool(claude)
    with open_page(claude, DESK) as page:
        page.click("#wall .name")
        page.click(f"{LARGE} [data-action=message]")
        page.type("from the page")
        page.click("#message [value=now]")
        joins("from the page")
    protocols.in_a_tool(claude)
    top = claude.window("exec supervise top")
    until("top shows the turn", lambda: "working" in claude.screen(top), step=0.05)
    claude.tmux("send-keys", "-t", top, "M", "from top", "Enter")
    joins("from top")
    return ""


def typed_into(client: Client) -> str:
    enable_approvals(client)
    client.start()
    client.reaches("idle")
    with open_page(client, DESK) as page:
        page.click("#wall .name")
        page.click(f"{LARGE} [data-action=type]")
        cue = client.model.cue(Speech("\n\n".join(f"Paragraph {n}." for n in range(60))))
        page.press(*"wrong", "Ctrl+u")
        page.type("状況は? ")
        page.press(*cue, "Enter")
        client.hears(f"状況は? {cue}")
        assert not client.model.times_heard("wrong")
        client.reaches("done", "idle")
        page.press(*"half a thought")
        page.shows(f"{LARGE} .screen", "half a thought")
        photograph(page, f"{client.program}-desk-typing")
        page.view(*PHONE)
        page.click(f"{LARGE} [data-key=Left]")
        photograph(page, f"{client.program}-phone-typing")
        page.view(*DESK)
        page.click(f"{LARGE} [data-action=scrollback]")
        page.shows("#scrollback pre", "Paragraph 0.")
        page.press("Escape")

        # A person who goes on typing as the client exits.
        page.press("Ctrl+e", "Ctrl+u", *"/exit", "Enter", *"touch spilt", "Enter")
        page.hides(f"{LARGE}.typing")
        until("it has exited", lambda: client.agent(client.pane).get("state") in (None, "exited"), step=0.1)
        client.press("touch mine", "Enter")
        until("the shell runs the user's own line", (client.home / "project/mine").exists)
        assert sorted(file.name for file in (client.home / "project").glob("[!.]*")) == ["mine"], client.screen(client.pane)
    return ""


def answered_on_a_phone(lead: Claude) -> str:
    enable_approvals(lead)
    lead.write("project/cart.py", "def total(items):\n    return sum(items)\n")
    lead.start()
    file = str(lead.home / "project/cart.py")
    with open_page(lead, PHONE) as page:
        def form() -> str:
            return open_request(page, "#wall [data-state=waiting]")

        lead.prompt(Call("AskUserQuestion", {"questions": [question("Which database?", "Postgres", "SQLite")]}))
        page.middle(f"{form()} .option")
        photograph(page, "phone-question")
        page.click(f"{form()} .option:nth-of-type(2)")
        until("the model is told", lambda: any('"Which database?"="SQLite"' in told for told in lead.model.results))
        lead.reaches("done")

        lead.use(Call("Read", {"file_path": file}))
        lead.reaches("done")
        lead.prompt(Call("Edit", {"file_path": file, "old_string": "    return sum(items)", "new_string": "    return round(sum(items), 2)"}))
        page.shows(f"{form()} .added", "round(sum")
        page.middle(f"{form()} .approve")
        photograph(page, "phone-edit")
        page.click(f"{form()} .approve")
        until("the file changes", lambda: "round" in lead.read("project/cart.py"))
        lead.reaches("done")

        lead.spawn({"alpha": lead.model.cue(Speech("Ready."))})
        lead.run("supervise", "send", "--as-user", "--to", "alpha@work", lead.model.cue(Call("Bash", {"command": "touch first"})))
        page.shows(form(), "touch first")
        page.middle(f"{form()} .option")
        photograph(page, "phone-teammate")
        page.click(f"{form()} .option")
        until("the command runs", (lead.home / "project/first").exists)
    return ""
