"""GitHub Copilot CLI, offline and with the hooks installed."""
from __future__ import annotations

import json
import time

from scratch import until

from .client import GUARDED_COMMAND, KEY
from .model import Call
from .modes import Narrowable
from .npm import Package


class Copilot(Narrowable):
    program = "copilot"
    package = Package("@github/copilot", needs_scripts=False)
    ready_text = "/ commands"
    dialog_text = "Do you want to run this command?"
    new_conversation = "/new"
    resume_flag = "--resume"
    tells_replies = False
    wide_flags = "--excluded-tools grep --allow-all --interactive"
    narrow_text = "Plan · Manual Approval"
    hidden_tool = "grep"
    quit_command = "/exit"
    needs_second_escape = True

    def prepare(self) -> dict[str, str]:
        self.write(".copilot/config.json", json.dumps({"trustedFolders": [str(self.home / "project")]}))
        self.run("supervise", "install", "copilot")
        return {
            "COPILOT_OFFLINE": "true",
            "COPILOT_MODEL": "mock",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": self.model.url,
            "COPILOT_PROVIDER_API_KEY": KEY,
        }

    def add_prompt_hook(self, command: str) -> None:
        self.write(".copilot/hooks/own.json", json.dumps({"version": 1, "hooks": {"userPromptSubmitted": [{"type": "command", "bash": command}]}}))

    def guarded_call(self) -> Call:
        return Call("bash", {"command": GUARDED_COMMAND, "description": "A test needs a dialog."})

    def takes(self, prompt: str) -> None:
        """Just after a dialog was refused, Copilot can drop an Enter. A person would press it again."""
        overdue = time.perf_counter() + 10
        until("it is heard or overdue", lambda: self.model.times_heard(prompt) or time.perf_counter() > overdue)
        if not self.model.times_heard(prompt):
            self.press("Enter")
        self.hears(prompt)

    def begin_conversation(self) -> None:
        self.submit(self.new_conversation)
        until("the old conversation leaves the screen", lambda: "cue" not in self.screen(self.pane), step=0.05)
        self.shows(self.ready_text)

    def narrow(self) -> None:
        self.submit("/allow-all off")
        self.shows("Interactive · Manual Approval")
        # A crash before this is written leaves an agent that `resume` refuses.
        record, = self.home.glob(".copilot/session-state/*/events.jsonl")
        until("its record has the change", lambda: '"allowAllPermissions":false' in record.read_text())
        self.press("BTab")
