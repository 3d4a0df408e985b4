"""A client that starts with every permission, and is narrowed by hand, comes back as narrow as it was left."""
from __future__ import annotations

from abc import abstractmethod

from .client import Client
from .recovery import is_back, turn


class Narrowable(Client):
    wide_flags: str  # with these it asks nothing
    narrow_text: str  # what it shows after `narrow`
    hidden_tool = ""  # one that `wide_flags` keep from the model

    @abstractmethod
    def narrow(self) -> None:
        """Does what a person would to make it ask again."""


def narrowed_then_lost(client: Narrowable) -> str:
    """No prompt follows the change, so no hook tells of it."""
    first = client.model.cue()
    client.start(f"{client.wide_flags} {first}")
    client.hears(first)
    client.reaches("done")
    client.narrow()
    client.shows(client.narrow_text)
    client.crash()

    is_back(client.resume("--all"))
    client.shows(first)
    client.shows(client.narrow_text)
    turn(client, "Once more.")
    assert client.model.times_heard(first) == 1 and client.hidden_tool not in client.model.tools, client.model.tools
    return ""
