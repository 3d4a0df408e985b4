"""`supervise status` follows a real client."""
from __future__ import annotations

from scratch import until

from .client import Client
from .gemini import Gemini
from .model import Speech


def through_a_turn(client: Client) -> str:
    client.start()
    client.reaches("idle")
    assert client.agent(client.pane)["client"] == client.program
    lags = {}

    client.prompt(speech := Speech(held=True), client.guarded_call())
    lags["working"] = client.reaches("working")
    speech.release()
    client.shows(client.dialog_text)
    lags["waiting"] = client.reaches("waiting")
    until(f"the reason says {client.dialog_reason!r}",
          lambda: client.dialog_reason in (client.agent(client.pane).get("reason") or ""), step=0.05)
    client.press("Escape")
    lags["idle after Esc at a dialog"] = client.reaches("idle")
    assert not client.was_approved()

    client.prompt(Speech("Musing.", held=True))
    client.reaches("working")
    client.shows("Musing.")  # before the first word, Esc would put the prompt back in the input box
    client.interrupt()
    lags["idle after Esc in a turn"] = client.reaches("idle")

    client.prompt(speech := Speech(held=True))
    client.reaches("working")
    speech.release()
    lags["done"] = client.reaches("done")
    return "seen after: " + ", ".join(f"{state} {lag:.2f} s" for state, lag in lags.items())


def beside_a_slow_hook(gemini: Gemini) -> str:
    """Gemini opens a dialog only when every hook that it has told of it has ended, such as one that plays a sound."""
    gemini.notification_hook = f"until [ -e {gemini.home}/played ]; do sleep 0.05; done"
    gemini.start()
    gemini.reaches("idle")
    gemini.prompt(gemini.guarded_call())
    until("our hook has told of it", lambda: gemini.dialog_reason in gemini.run("supervise", "explain", gemini.pane))
    gemini.reaches("working")
    gemini.write("played", "")
    gemini.reaches("waiting")
    assert gemini.dialog_reason in gemini.agent(gemini.pane)["reason"], "the reason does not name the command"
    until("it alerts", lambda: "is waiting" in gemini.read(".claude/team-panes.log"))
    assert gemini.read(".claude/team-panes.log").count("state=waiting") == 1
    return ""
