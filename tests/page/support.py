"""What the tests of the page share."""
from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import socket
import socketserver
import threading
from typing import Any
from urllib.parse import urlsplit

from chromium import Page
from fakes import Fake
from scratch import Scratch, is_alive, until

APPROVALS = "orphan_grace = 'never'\n[approvals]\nenabled = true\n"
LARGE = "#large .tile"
# Notes the pitch of each tone that the page starts.
LISTEN = ("{ tones = []; const start = OscillatorNode.prototype.start; "
          "OscillatorNode.prototype.start = function (at) { tones.push(this.frequency.value); start.call(this, at); } }")
# Notes what the page sends and hears. With `hear`, a test speaks for the server at an exact moment.
TAP = """if (!window.sent) { sent = []; heard = []; const send = WebSocket.prototype.send, note = ({data}) => heard.push(JSON.parse(data));
    WebSocket.prototype.send = function (data) {
        this.addEventListener('message', note);
        hear = news => this.onmessage({data: JSON.stringify(news)});
        sent.push(JSON.parse(data));
        send.call(this, data); } }"""
# The elements whose text reaches past the side of the window, or of whatever holds them.
CUT_OFF = """[...document.querySelectorAll('body *')].filter(e => e.checkVisibility({visibilityProperty: true}) &&
    !e.matches('input, textarea, .w > span') && (e.getBoundingClientRect().right > innerWidth + 1 ||
    e.clientWidth && e.scrollWidth > e.clientWidth + 1)).map(e => e.outerHTML.slice(0, 80))"""


def tile(agent: Fake) -> str:
    return f'#wall .tile[aria-label*="({agent.pane} "]'


def open_wall(home: Scratch, page: Page, address: str = "") -> str:
    page.call("Page.addScriptToEvaluateOnNewDocument", source=LISTEN + TAP)
    address = address or home.web()
    page.go(address)
    until("the wall arrives", lambda: page.can_see("#wall .tile") or page.can_see("#empty"))
    return address


def sent(page: Page, kind: str) -> list[Any]:
    """Each action begins with a `ping`, and goes on to its `act` once that is answered. Keys are of the kind `type`."""
    return [message[kind] for message in page.value("sent") if kind in message]


def hearing(page: Page, agent: Fake, **changed: object) -> str:
    """A script that tells the page of a change in these facts of an agent."""
    name = page.of(tile(agent), "dataset.id")
    facts = page.value(f"heard.map(news => news.change?.tiles?.['{name}']?.facts).findLast(Boolean)")
    return f"hear({json.dumps({'change': {'tiles': {name: {'facts': {**facts, **changed}}}}})});"


def key_down(**fields: object) -> str:
    """A script that presses a key, in ways that `Page.press` cannot."""
    return f"document.activeElement.dispatchEvent(new KeyboardEvent('keydown', {json.dumps({'bubbles': True, 'cancelable': True, **fields})}));"


def clicking(selector: str) -> str:
    """A script that clicks, so that what follows it runs before any timer or message."""
    return f"document.querySelector({json.dumps(selector)}).click();"


def is_off_after(page: Page, script: str, button: str, milliseconds: int = 0) -> bool:
    """Timers fire in the order in which they are due, so the answer does not depend on the machine's speed."""
    look = f"document.querySelector({json.dumps(button)}).matches(':disabled')"
    return page.value(f"(async () => {{ {script}; await new Promise(done => setTimeout(done, {milliseconds})); return {look}; }})()") is True


def enlarge(page: Page, agent: Fake) -> None:
    page.click(f"{tile(agent)} .name")
    page.shows(LARGE, agent.pane)


def ask(page: Page, agent: Fake, call: dict[str, object]) -> None:
    """Returns once the page has the request from its hook. For an instant before that, only the screen tells of it."""
    agent.ask("request", call)
    until("its hook waits", lambda: (agent.home.agent(agent.pane).get("request") or {}).get("answerable"))
    request = agent.home.agent(agent.pane)["request"]["id"]
    until("the page has it", lambda: page.of(tile(agent), "dataset.request") == request)


def open_request(page: Page, asker: str) -> str:
    """Brings up what the tile `asker` asks, and returns the selector of that form."""
    if not page.is_phone:
        page.click(f"{asker} [data-action=answer]")
    form = f"{asker} .request" if page.is_phone else "#answer .request"
    until("the request is shown", lambda: page.can_see(form))
    return form


def bash(command: str, **more: object) -> dict[str, object]:
    return {"tool_name": "Bash", "tool_input": {"command": command}, **more}


def fits(page: Page) -> None:
    if page.is_phone:
        assert page.value(CUT_OFF) == [], page.value(CUT_OFF)


def server_pid(home: Scratch) -> int:
    return int(home.tmux("display", "-p", "-t", home.web_pane, "#{pane_pid}"))


def end_server(home: Scratch) -> None:
    pid = server_pid(home)
    os.kill(pid, signal.SIGTERM)
    until("the server ends", lambda: not is_alive(pid))


class Tunnel(socketserver.ThreadingTCPServer):
    """Forwards another port to the page's, as ssh would. While frozen it keeps its connections, and what is sent."""

    daemon_threads = True

    def __init__(self, address: str) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.port, self.is_up, self.flowing = urlsplit(address).port or 0, True, threading.Event()
        self.address = f"http://localhost:{self.server_address[1]}{urlsplit(address).path}"
        self.flowing.set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def finish_request(self, request: socket.socket, client_address: object) -> None:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as far:
            while self.is_up:
                for end in select.select([request, far], [], [], 0.05)[0]:
                    self.flowing.wait()
                    if not (data := end.recv(65536)):
                        return
                    (far if end is request else request).sendall(data)
