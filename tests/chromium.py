"""Headless Chromium, driven over its debugging pipe."""
from __future__ import annotations

import base64
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from scratch import Scratch, until

KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "ArrowUp": 38, "ArrowRight": 39}
MODIFIERS = {"Alt": 1, "Ctrl": 2, "Shift": 8}
# The tests' own TLS proxy goes by this name, with a certificate that it has signed itself.
PUBLIC_NAME = "desk.example.net"


def find() -> str | None:
    return os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")


class Page:
    def __init__(self, home: Scratch, program: str) -> None:
        flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-sync",
                 "--disable-component-update", "--hide-scrollbars", "--remote-debugging-pipe", f"--user-data-dir={home.home}/browser"]
        flags += [f"--host-resolver-rules=MAP {PUBLIC_NAME} 127.0.0.1", "--ignore-certificate-errors", "--no-proxy-server"]
        # A start page and the address bar's own pages took more than half of each start's time.
        flags += ["--no-startup-window", "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,SpareRendererForSitePerProcess"]
        flags += ["--no-sandbox"] * (os.geteuid() == 0)  # it will not start as root otherwise
        self.process = subprocess.Popen(["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program, *flags],
                                        env={**home.env, "TMPDIR": str(home.home)}, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.count, self.unread = 0, b""
        self.session: dict[str, str] = {}
        self.complaints: list[str] = []
        self.size = 1280, 800
        self.new_tab()

    def new_tab(self, **context: str) -> None:
        """Opens a tab, and turns to it."""
        self.session = {}
        target = self.call("Target.createTarget", url="about:blank", **context)
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in "Runtime", "Log", "Page":
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.view(*self.size)

    def become_another_browser(self) -> None:
        self.session = {}
        self.new_tab(**self.call("Target.createBrowserContext"))

    @property
    def is_phone(self) -> bool:
        return self.size[0] < 600

    def go(self, url: str) -> None:
        self.value("window.isLeft = true")
        self.call("Page.navigate", url=url)
        until("the page loads", lambda: self.value("!window.isLeft && document.readyState == 'complete'"))

    def __enter__(self) -> Page:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def call(self, method: str, **params: Any) -> dict[str, Any]:
        assert self.process.stdin and self.process.stdout
        self.count += 1
        self.process.stdin.write(json.dumps({"id": self.count, "method": method, "params": params, **self.session}).encode() + b"\0")
        self.process.stdin.flush()
        while True:
            while b"\0" not in self.unread:
                more = os.read(self.process.stdout.fileno(), 1 << 20)
                assert more, "the browser has ended"
                self.unread += more
            raw, self.unread = self.unread.split(b"\0", 1)
            message = json.loads(raw)
            if message.get("method") == "Runtime.exceptionThrown" or b'"source":"security"' in raw:
                self.complaints.append(raw.decode())
            if message.get("id") == self.count:
                assert "error" not in message, message
                return message["result"]

    def value(self, script: str) -> Any:
        return self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)["result"].get("value")

    def text(self, selector: str) -> str:
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})].filter(e => e.checkVisibility({{visibilityProperty: true}}))"
                          ".map(e => e.innerText).join('\\n')") or ""

    def shows(self, selector: str, text: str) -> None:
        until(f"{selector} shows {text!r}", lambda: text in self.text(selector))

    def of(self, selector: str, script: str) -> Any:
        return self.value(f"document.querySelector({json.dumps(selector)})?.{script}")

    def can_see(self, selector: str) -> bool:
        return bool(self.of(selector, "checkVisibility({visibilityProperty: true})"))

    def hides(self, selector: str) -> None:
        until(f"{selector} is gone", lambda: not self.can_see(selector))

    def box(self, selector: str) -> dict[str, float]:
        return self.of(selector, "getBoundingClientRect().toJSON()")

    def middle(self, selector: str) -> tuple[float, float]:
        until(f"{selector} can be used", lambda: self.can_see(selector) and self.of(selector, "matches(':disabled')") is False)
        self.of(selector, "scrollIntoView({block: 'nearest'})")
        box = self.box(selector)
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def click_at(self, x: float, y: float, count: int = 1) -> None:
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=count, x=x, y=y)

    def click(self, selector: str) -> None:
        """Clicks again if the element has moved or was switched off just then. A miss is kept from the page."""
        def lands() -> bool:
            place = self.middle(selector)
            self.value(f"""hit = false; addEventListener('click', event => {{
                hit = Boolean(event.target.closest({json.dumps(selector)}));
                if (!hit) {{ event.preventDefault(); event.stopImmediatePropagation(); }}
            }}, {{capture: true, once: true}})""")
            self.click_at(*place)
            return self.value("window.hit") is not False

        until(f"a click lands on {selector}", lands)

    def press(self, *chords: str) -> None:
        for chord in chords:
            *held, key = chord.split("+")
            text = {"text": "\r" if key == "Enter" else key} if (key == "Enter" or len(key) == 1) and not held else {}
            for kind in "keyDown", "keyUp":
                self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=KEY_CODES.get(key, 0),
                          modifiers=sum(MODIFIERS[name] for name in held), **text)

    def type(self, text: str) -> None:
        self.call("Input.insertText", text=text)

    def view(self, width: int, height: int, scheme: str = "dark") -> None:
        self.size = width, height
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=width < 600)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def photograph(self, file: Path) -> None:
        file.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
