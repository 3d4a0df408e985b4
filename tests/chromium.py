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

KEY_CODES = {"Enter": 13, "Escape": 27, "ArrowRight": 39}


def find() -> str | None:
    return os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")


class Page:
    def __init__(self, home: Scratch, program: str) -> None:
        flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-sync",
                 "--disable-component-update", "--hide-scrollbars", "--remote-debugging-pipe", f"--user-data-dir={home.home}/browser"]
        flags += ["--no-sandbox"] * (os.geteuid() == 0)  # it will not start as root otherwise
        self.process = subprocess.Popen(["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program, *flags],
                                        env=home.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.count, self.unread = 0, b""
        self.session: dict[str, str] = {}
        self.complaints: list[str] = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in "Runtime", "Log", "Page":
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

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
        return self.call("Runtime.evaluate", expression=script, returnByValue=True)["result"].get("value")

    def text(self, selector: str) -> str:
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.innerText).join('\\n')") or ""

    def shows(self, selector: str, text: str) -> None:
        until(f"{selector} shows {text!r}", lambda: text in self.text(selector))

    def click(self, selector: str) -> None:
        element = f"document.querySelector({json.dumps(selector)})"
        until(f"{selector} can be seen", lambda: self.value(f"{element}?.checkVisibility()"))
        box = self.value(f"{element}.scrollIntoView({{block: 'center'}}); {element}.getBoundingClientRect().toJSON()")
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1,
                      x=box["x"] + box["width"] / 2, y=box["y"] + box["height"] / 2)

    def press(self, key: str) -> None:
        text = {"text": "\r" if key == "Enter" else key} if key == "Enter" or len(key) == 1 else {}
        for kind in "keyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=KEY_CODES.get(key, 0), **text)

    def type(self, text: str) -> None:
        self.call("Input.insertText", text=text)

    def view(self, width: int, height: int, scheme: str = "dark") -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=width < 600)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def photograph(self, file: Path) -> None:
        file.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
