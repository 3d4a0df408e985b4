"""A handle on one `fake_agent.py`, in a window of its own."""
from __future__ import annotations

import itertools
import json
import shutil
import socket
from typing import Any

from scratch import ROOT, Scratch, until


class Fake:
    numbers = itertools.count()

    def __init__(self, home: Scratch, traits: str = "", flags: str = "", program: str = "claude", window: str = "work",
                 after: str = "", launcher: str = "") -> None:
        """With `after`, a shell stays behind it, and runs that once it has exited."""
        self.home, self.id, script = home, f"f{next(Fake.numbers)}", home.home / "fake" / program
        self.socket = home.home / f"fake/{self.id}.sock"
        if not script.exists():
            shutil.copy(ROOT / "tests/fake_agent.py", script)
        command = f"FAKE_ID={self.id} FAKE_TRAITS='{traits}' {'' if after else 'exec'} {launcher} python3 -SE {script} {flags}"
        self.pane = home.window(f"set -m; {command}{after}" if after else command, name=window)
        until("the fake starts", self.socket.exists, step=0.005)

    def ask(self, op: str, argument: object = None) -> Any:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(self.socket))
            connection.sendall(json.dumps([op, argument]).encode() + b"\n")
            return json.load(connection.makefile())

    def teammate(self, name: str, team: str = "t", traits: str = "quiet") -> Fake:
        flags = f"--agent-id {name}@{team} --agent-name {name} --team-name {team} --parent-session-id session-of-{self.id}"
        return Fake(self.home, traits, flags)
