"""States and delivery hold in panes of every size. The screens seen on the way are kept for the screen reader's test."""
from __future__ import annotations

import os
from pathlib import Path

from scratch import until

from . import delivery
from .claude import Claude
from .client import Client
from .model import Speech

GRID = [(40, 6), (80, 7), (60, 8), (40, 12), (111, 15), (80, 24), (240, 80)]
PARAGRAPH = " ".join(f"word{n}" for n in range(65))


def solo(client: Claude) -> str:
    """In bypass mode the current client's inbox is closed, so messages are pasted."""
    client.start("--permission-mode " + ("default" if client.is_legacy(client.version) else "bypassPermissions"))
    return walk_grid(client, dialogs_in=client.pane)


def teammate(client: Claude) -> str:
    """A teammate has neither a status file nor an inbox, and its dialogs open in its lead's pane."""
    client.start()
    lead = client.pane
    (client.pane,) = client.spawn({"alpha": "wait"})
    client.tmux("break-pane", "-d", "-s", client.pane)
    return walk_grid(client, dialogs_in=lead)


def small(client: Client) -> str:
    """With SUPERVISE_CAPTURES set, this gives the screens that are kept in tests/screens."""
    client.start()
    client.tmux("resize-window", "-t", client.pane, "-x", "64", "-y", "22")
    client.prompt(speech := Speech("Musing.", held=True))
    client.shows("Musing.")
    client.reaches("working")
    capture(client, "busy", "64x22")
    speech.release()
    client.run("supervise", "send", "--to", client.pane, "--wait", "60", "a message")
    client.run("supervise", "wait", client.pane, "--until", "done", "--timeout", "60")
    client.draft("a draft")
    capture(client, "draft", "64x22")
    client.press("C-u")
    until("the draft is cleared", lambda: "a draft" not in client.screen(client.pane))
    capture(client, "ready", "64x22")
    client.open_dialog()
    client.reaches("waiting")
    capture(client, "permission", "64x22")
    return ""


def walk_grid(client: Claude, dialogs_in: str) -> str:
    for width, height in GRID:
        size = f"{width}x{height}"
        client.tmux("resize-window", "-t", client.pane, "-x", str(width), "-y", str(height))
        messages_arrive(client, size)
        escape_ends_a_turn(client, size)
        dialog_shows(client, size, dialogs_in)
    return f"{len(GRID)} sizes, by way of: {', '.join(sorted(delivery.ways(client)))}"


def messages_arrive(client: Claude, size: str) -> None:
    for text in f"short at {size}", f"{PARAGRAPH} at {size}", "\n".join([PARAGRAPH] * 4) + f" folded at {size}":
        client.run("supervise", "send", "--to", client.pane, "--wait", "60", text)
        delivery.arrive_once(client, [f"{text} [end]"])
        client.reaches("done")


def escape_ends_a_turn(client: Claude, size: str) -> None:
    client.prompt(speech := Speech("Musing.", held=True))
    until("the reply streams", lambda: speech.repeats >= 3)
    client.reaches("working")
    capture(client, "busy", size)
    client.press("Escape")
    client.reaches("idle")
    speech.release()
    capture(client, "ready", size)
    client.draft("a draft")
    capture(client, "draft", size)
    client.press("C-u")
    until("the draft is cleared", lambda: "a draft" not in client.screen(client.pane))


def dialog_shows(client: Claude, size: str, dialogs_in: str) -> None:
    client.prompt(client.guarded_call())
    until("the dialog shows", lambda: "esc to cancel" in client.screen(dialogs_in).lower())
    client.reaches("waiting")
    assert client.agent(client.pane)["request"]["id"], "the request has no id"
    if dialogs_in == client.pane:
        capture(client, "permission", size)

    def is_dismissed() -> bool:
        # A dialog drops a key that comes in its first moments.
        if client.agent(dialogs_in)["state"] == "waiting":
            client.tmux("send-keys", "-t", dialogs_in, "Escape")
        return client.agent(client.pane)["state"] in ("idle", "done")

    until("the dialog is dismissed", is_dismissed, step=2)
    assert not client.was_approved(), "the dialog was approved"


def capture(client: Client, state: str, size: str) -> None:
    if captures := os.environ.get("SUPERVISE_CAPTURES"):
        folder = Path(captures).resolve() / client.program
        folder.mkdir(parents=True, exist_ok=True)
        name = f"{state}-{client.version}-pane{client.pane[1:]}-{size}.ansi"
        client.tmux("capture-pane", "-e", "-t", client.pane, ";", "save-buffer", str(folder / name))
