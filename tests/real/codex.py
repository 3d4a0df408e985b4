"""Codex as it starts by default, under its daemon, and with no hooks: supervise must manage on what it shows."""
from __future__ import annotations

import contextlib
import json
import re
from pathlib import Path

from scratch import until

from . import processes
from .client import GUARDED_COMMAND, KEY, Client
from .model import Call
from .npm import Package

CONFIG = """\
model = "{model}"
model_provider = "loopback"
check_for_update_on_startup = false

[model_providers.loopback]
name = "loopback"
wire_api = "responses"
base_url = "{url}/v1"
env_key = "LOOPBACK_KEY"

[projects."{project}"]
trust_level = "trusted"
"""


class Codex(Client):
    program = "codex"
    package = Package("@openai/codex")
    ready_text = "mock default"  # the footer names the model once the session is open
    model_name = "mock"
    new_conversation = "/new"
    more_config = ""
    resume_flag = "resume"
    dialog_text = "Would you like to run the following command?"

    def prepare(self) -> dict[str, str]:
        config = CONFIG.format(model=self.model_name.lower(), url=self.model.url, project=self.home / "project")
        self.write(".codex/config.toml", config + self.more_config)
        return {"LOOPBACK_KEY": KEY}

    def take_model(self, name: str) -> None:
        self.model_name, self.ready_text = name, f"{name} default"

    def add_prompt_hook(self, command: str) -> str:
        self.write(".codex/hooks.json", json.dumps({"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": command}]}]}}))
        self.run("supervise", "install", "codex")
        return "--dangerously-bypass-hook-trust"

    def question_call(self) -> Call:
        # Only plan mode has the tool, and the key is dropped while a turn is ending.
        until("it is in plan mode", lambda: f"{self.model_name} medium" in self.screen(self.pane) or self.press("BTab"), step=1)
        options = [{"label": label, "description": "a store"} for label in ("Postgres", "SQLite")]
        return Call("request_user_input", {"questions": [{"id": "q", "header": "Store", "question": "Which?", "options": options}]})

    def guarded_call(self) -> Call:
        escalation = {"sandbox_permissions": "require_escalated", "justification": "A test needs a dialog."}
        return Call("exec_command", {"cmd": GUARDED_COMMAND, **escalation})

    def is_listened_to(self, pane: str) -> bool:
        """Whether the pane's listener has stored anything. Until then, nothing can tell a crash from a quit."""
        server, first = map(int, self.tmux("display-message", "-p", "-t", pane, "#{pid} #{pane_pid}").split())
        in_pane = {first, *processes.under(first)}
        listeners = re.findall(r" tap (\w+) (\d+)$", "\n".join(processes.under(server).values()), re.MULTILINE)
        return any(int(pid) in in_pane and (self.home / ".claude/supervise/osc" / key).exists() for key, pid in listeners)

    def crash(self, pane: str = "") -> str:
        until("its pane is listened to", lambda: self.is_listened_to(pane or self.pane), step=0.05)
        return super().crash(pane)

    def started(self) -> set[int]:
        """With the daemon, which has left the pane and, but for Linux, our descendants too."""
        records = [file.read_text() for file in self.home.glob(".codex/app-server-daemon/*.pid")]
        return super().started() | {json.loads(record)["pid"] for record in records if record}

    def __exit__(self, failure: object, *details: object) -> None:
        # The daemon keeps its sockets in /tmp whatever TMPDIR says, and links to them from its home.
        sockets = [link.resolve() for link in self.home.glob(".codex/app-server-*/*.sock")]
        try:
            super().__exit__(failure, *details)
        finally:
            for socket in sockets:
                socket.unlink(missing_ok=True)
                Path(f"{socket}.lock").unlink(missing_ok=True)
                with contextlib.suppress(OSError):
                    socket.parent.rmdir()
