"""Gemini CLI, with the hooks installed: only they say which session it is in."""
from __future__ import annotations

import json

from scratch import until

from .client import GUARDED_COMMAND, KEY
from .model import Call
from .modes import Narrowable
from .npm import Package


class Gemini(Narrowable):
    program = "gemini"
    package = Package("@google/gemini-cli", needs_scripts=False)
    ready_text = "Type your message"
    dialog_text = "Allow execution"
    new_conversation = "/clear"
    resume_flag = "--resume"
    wide_flags = "--yolo --prompt-interactive"
    narrow_text = "auto-accept edits"
    quit_command = "/quit"
    notification_hook = ""  # a command of the user's own

    def prepare(self) -> dict[str, str]:
        self.write(".gemini/trustedFolders.json", json.dumps({str(self.home / "project"): "TRUST_FOLDER"}))
        hooks = {"Notification": [{"hooks": [{"type": "command", "command": self.notification_hook}]}]}
        self.write(".gemini/settings.json", json.dumps({
            "hooks": hooks if self.notification_hook else {},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-flash"},  # else it first asks one model to choose another
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
        }))
        self.run("supervise", "install", "gemini")
        return {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": self.model.url}

    def add_prompt_hook(self, command: str) -> None:
        self.write("project/.gemini/settings.json", json.dumps({"hooks": {"BeforeAgent": [{"hooks": [{"type": "command", "command": command}]}]}}))

    def question_call(self) -> Call:
        options = [{"label": label, "description": "a store"} for label in ("Postgres", "SQLite")]
        return Call("ask_user", {"questions": [{"type": "choice", "header": "Store", "question": "Which?", "options": options}]})

    def guarded_call(self) -> Call:
        return Call("run_shell_command", {"command": GUARDED_COMMAND})

    def draft(self, text: str) -> None:
        self.shows(self.ready_text)  # it has no input box while it loads a conversation
        self.press("-l", text)
        self.shows(text)

    def submit(self, text: str) -> None:
        """It drops an Enter while it redraws, and takes one that closely follows text for a newline."""
        def is_taken() -> bool:
            screen = self.screen(self.pane)
            if any(sign in screen for sign in (self.ready_text, self.dialog_text, "Answer Questions", "Goodbye")):
                return True
            self.press("Enter")
            return False

        self.draft(text)
        until(f"it takes {text!r}", is_taken, step=0.2)

    def begin_conversation(self) -> None:
        super().begin_conversation()
        # It wipes the screen last, and with it whatever has been typed by then.
        until("the screen is wiped", lambda: "cue" not in self.screen(self.pane), step=0.05)

    def narrow(self) -> None:
        self.press("BTab")
