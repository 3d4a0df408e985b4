"""opencode, with our plugin installed: only that says which session it is in."""
from __future__ import annotations

import json

from .client import GUARDED_COMMAND, KEY
from .model import Call
from .modes import Narrowable
from .npm import Package


class Opencode(Narrowable):
    program = "opencode"
    package = Package("opencode-ai", needs_scripts=False, program_folder="node_modules/opencode-*-*/bin")
    ready_text = "ctrl+p commands"
    dialog_text = "Permission required"
    new_conversation = "/new"
    resume_flag = "--session"
    tells_replies = False
    needs_second_escape = True
    conversation_is_read = False
    wide_flags = "--auto --prompt"
    narrow_text = "Plan · mock"
    quit_command = "/exit"

    def prepare(self) -> dict[str, str]:
        options = {"baseURL": f"{self.model.url}/v1", "apiKey": KEY}
        self.write(".config/opencode/opencode.json", json.dumps({
            "model": "loopback/mock",
            "enabled_providers": ["loopback"],
            "provider": {"loopback": {"npm": "@ai-sdk/anthropic", "options": options, "models": {"mock": {}}}},
            "permission": {"bash": "ask"},
        }))
        # Before it loads a plugin it fetches this package, unless that seems to be there. Ours does not use it.
        (self.home / ".config/opencode/node_modules").mkdir()
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        self.write(".config/opencode/package-lock.json", json.dumps(lock))
        self.run("supervise", "install", "opencode")
        unwanted = "AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"
        return {f"OPENCODE_DISABLE_{name}": "1" for name in unwanted}

    def add_prompt_hook(self, command: str) -> None:
        self.write(".config/opencode/plugins/users.js", f"""import {{ execFileSync }} from "node:child_process"
            export const Own = async () => ({{ "chat.message": async (_, {{ parts }}) => {{
              if (execFileSync({json.dumps(command)}, {{ input: JSON.stringify(parts) }}).length) throw new Error("no")
            }} }})""")

    def question_call(self) -> Call:
        options = [{"label": label, "description": "a store"} for label in ("Postgres", "SQLite")]
        return Call("question", {"questions": [{"header": "Store", "question": "Which?", "options": options}]})

    def guarded_call(self) -> Call:
        return Call("bash", {"command": GUARDED_COMMAND, "description": "A test needs a dialog."})

    def begin_conversation(self) -> None:
        self.press("C-x", "n")
        self.shows("Ask anything")

    def narrow(self) -> None:
        self.press("C-p")
        self.shows("Commands")
        self.press("-l", "auto-approve")
        self.shows("Disable auto-approve")
        self.press("Enter")
        self.shows("Build · mock")
        self.press("Tab")


class Opencode2(Opencode):
    """Our plugin loads and says nothing, so supervise has only OSC 7501 and the screen, and knows of no session."""

    package = Package("@opencode/cli", needs_scripts=False, program_folder="node_modules/@opencode/cli-*/bin")
    # Its input box is there before the model is, and drops an Enter until then.
    ready_text = "Build · mock"
    dialog_reason = "Permission needs input"
