"""Messages reach the model once and intact, and never by way of a draft or a dialog."""
from __future__ import annotations

import json
import re
import statistics
import time

from scratch import until

from .claude import Claude
from .client import Client
from .model import Speech

AWKWARD_TEXTS = [
    "ビルドが終わりました。結果を確認してください。",
    "pairing 👩\N{ZERO WIDTH JOINER}💻 with 🧑\N{ZERO WIDTH JOINER}🚀",
    "first line\n  second, indented\n\nfourth",
    "!touch escaped",
    "/exit",
]


def usual_mode(client: Client) -> str:
    client.start(window="secretary")
    return deliver(client)


def bypass_mode(client: Claude) -> str:
    """Here the client would hold what comes through its inbox behind a dialog, so messages take another way."""
    client.start("--permission-mode bypassPermissions", window="secretary")
    figures = deliver(client)
    assert ways(client) == {"protocol" if client.has_mod else "paste"}, f"delivered by {ways(client)}"
    return figures


def deliver(client: Client) -> str:
    client.reaches("idle")
    figures = [one_at_a_time(client), burst(client), backlog(client)]
    for check in awkward_texts, draft_is_not_submitted, dialog_is_not_answered:
        check(client)
    # A repeat of any message would have come before this last one.
    send(client, "the last word", wait=60)
    client.hears("the last word")
    counts = {id: client.model.times_heard(id) for id in re.findall(r"message\.queued id=(\S+)", client.log())}
    assert set(counts.values()) == {1}, f"times that each message was heard: {counts}"
    return "\n".join([*figures, f"by way of: {', '.join(sorted(ways(client)))}"])


def one_at_a_time(client: Client) -> str:
    times = []
    for n in range(15):
        settle(client)
        start = time.perf_counter()
        send(client, f"single {n:02}", wait=60)
        times.append(1000 * (time.perf_counter() - start))
        arrive_once(client, [f"single {n:02}"])
    return (f"send to receipt, {len(times)} times at an idle client: median {statistics.median(times):.0f} ms "
            f"(target 250), worst {max(times):.0f} ms")


def burst(client: Client) -> str:
    settle(client)
    texts, start = [f"burst {n:02}" for n in range(20)], time.perf_counter()
    for text in texts:
        send(client, text)
    arrive_once(client, texts)
    return f"burst of {len(texts)}, from the first send to the last receipt: {time.perf_counter() - start:.1f} s"


def backlog(client: Client) -> str:
    settle(client)
    client.prompt(speech := Speech(held=True))
    client.reaches("working")
    texts = [f"backlog {n:02}" for n in range(20)]
    for text in texts:
        send(client, text)
    speech.release()
    start = time.perf_counter()
    arrive_once(client, texts)
    took = time.perf_counter() - start
    return f"backlog of {len(texts)}, from the turn's end to the last receipt: {took:.1f} s (target 5)"


def awkward_texts(client: Client) -> None:
    for text in AWKWARD_TEXTS:
        settle(client)  # so that each begins a prompt of its own
        send(client, text)
        arrive_once(client, [f"] {text} [end]"])
    assert not (client.home / "project/escaped").exists(), "a message ran as a shell command"


def draft_is_not_submitted(client: Client) -> None:
    settle(client)
    client.draft(draft := "an unfinished thought")
    offer(client, "past the draft")
    client.shows(draft)
    client.press("C-u")
    arrive_once(client, ["past the draft"])
    assert not client.model.times_heard(draft), "the draft was submitted"


def dialog_is_not_answered(client: Client) -> None:
    settle(client)
    client.open_dialog()
    # Gemini forgets a call that was refused, so without a new cue the model would make it again.
    offer(client, f"1 yes, go ahead {client.model.cue(Speech())}")
    client.shows(client.dialog_text)
    client.press("Escape")
    arrive_once(client, ["1 yes, go ahead"])
    assert not client.was_approved(), "the dialog was approved"


def send(client: Client, text: str, wait: int = 0) -> None:
    client.run("supervise", "send", *(["--wait", str(wait)] if wait else []), text)


def offer(client: Client, text: str) -> None:
    """Sends a message that may have to stay queued, and gives supervise time to do the wrong thing with it."""
    client.run("supervise", "send", "--wait", "2", text, check=False)


def arrive_once(client: Client, texts: list[str]) -> None:
    for text in texts:
        client.hears(text)
    until("every receipt has come", lambda: not queued(client), step=0.05)
    assert all(client.model.times_heard(text) == 1 for text in texts), f"not once each: {texts}"


def queued(client: Client) -> list[object]:
    return json.loads(client.run("supervise", "queue", "--json"))["messages"]


def settle(client: Client) -> None:
    client.reaches("idle", "done")


def ways(client: Client) -> set[str]:
    return set(re.findall(r"message\.sent .*\bway=(\w+)", client.log()))
