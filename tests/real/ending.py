"""A real client is stopped for certain, and works on when our binary has gone."""
from __future__ import annotations

from scratch import is_alive, until

from . import processes
from .client import Client
from .model import Speech


def stop_in_a_turn(client: Client) -> str:
    client.start()
    client.reaches("idle")
    client.prompt(Speech("Musing.", held=True))
    client.reaches("working")
    stop(client)
    return ""


def stop_at_a_dialog(client: Client) -> str:
    client.start()
    client.reaches("idle")
    client.open_dialog()
    client.reaches("waiting")
    stop(client)
    assert not client.was_approved(), "a key of the stop approved the command"
    return ""


def stop(client: Client) -> None:
    pid, shell = client.agent(client.pane)["pid"], client.panes()[client.pane]
    assert pid in processes.under(shell), "the agent is not the client in this pane"
    client.run("supervise", "stop", client.pane)
    assert client.pane not in client.panes() and not is_alive(pid) and not is_alive(shell), "something is left"
    assert not client.lost(), "a stop counts as a loss"


def without_the_binary(client: Client) -> str:
    """The hooks stay installed, as after `cargo uninstall`."""
    client.start()
    client.reaches("idle")
    binary, hidden = client.home / "bin/supervise", client.home / "hidden"
    binary.rename(hidden)
    try:
        client.start_another()
        client.prompt(Speech("Carried on."))
        client.shows("Carried on.")
        client.open_dialog()
        # Claude Code takes no key in a dialog's first moments.
        until("the command runs", lambda: client.press("Enter") or client.was_approved(), step=0.5)
    finally:
        hidden.rename(binary)
    return ""
