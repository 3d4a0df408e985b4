"""Claude Code, with the hooks installed. Its legacy generation makes and deletes teams with tools of their own."""
from __future__ import annotations

import contextlib
import json
import re
from pathlib import Path

from scratch import until

from . import processes
from .client import GUARDED_COMMAND, KEY, Client
from .model import Call, Json
from .npm import Package

FIRST_WITHOUT_TEAM_TOOLS = [2, 1, 178]
TEAM = "crew"


def hook(command: str, **filters: str) -> list[Json]:
    return [{**filters, "hooks": [{"type": "command", "command": command}]}]


class Claude(Client):
    program = "claude"
    package = Package("@anthropic-ai/claude-code")
    ready_text = "❯\N{NO-BREAK SPACE}"
    dialog_text = "Do you want to proceed?"
    usual_flags = "--permission-mode default"
    new_conversation = "/clear"
    resume_flag = "--resume"
    is_subscriber = False
    wants_mod = True

    @staticmethod
    def is_legacy(version: str) -> bool:
        return [int(number) for number in re.findall(r"\d+", version)] < FIRST_WITHOUT_TEAM_TOOLS

    @property
    def has_mod(self) -> bool:
        return self.wants_mod and not self.is_legacy(self.version)

    def prepare(self) -> dict[str, str]:
        self.write(".claude.json", json.dumps({
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY]},
            "projects": {str(self.home / "project"): {"hasTrustDialogAccepted": True}},
            "teammateMode": "tmux",  # where the legacy generation looks for it
        }))
        self.write(".claude/settings.json", json.dumps({
            "teammateMode": "tmux",
            "skipDangerousModePermissionPrompt": True,
            # An `ask` rule opens a dialog even in bypass mode.
            "permissions": {"allow": ["Bash(sleep:*)"], "ask": [f"Bash({GUARDED_COMMAND})"]},
            # These tell us what the client did, without relying on the program under test.
            "hooks": {"TeammateIdle": hook('echo "$TMUX_PANE" >>~/resting'),
                      "PostToolUse": hook("cat >~/deletion", matcher="TeamDelete")},
        }))
        self.run("supervise", "install", "claude", *["--no-mod"] * (not self.wants_mod))
        return {
            "ANTHROPIC_BASE_URL": self.model.url,
            **({} if self.is_subscriber else {"ANTHROPIC_API_KEY": KEY}),
            "CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "IS_SANDBOX": "1",  # else bypass mode refuses root, which we are in a user namespace
        }

    def subscribe(self) -> None:
        """Makes the user a subscriber, with a made-up token: only then does the client know of usage limits."""
        self.is_subscriber = True
        token = {"accessToken": KEY, "refreshToken": KEY, "expiresAt": 4102444800000,
                 "scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}
        self.write(".claude/.credentials.json", json.dumps({"claudeAiOauth": token}))

    def draft(self, text: str) -> None:
        # Typed, because in a short pane the legacy generation folds every paste.
        self.press("-l", text)
        self.shows(text)

    def has_saved(self, prompt: str, reply: str) -> bool:
        def is_in(file: Path) -> bool:
            later = file.read_bytes().partition(prompt.encode())[2].splitlines()
            return any(b'"role":"assistant"' in line and f'"text":"{reply}"'.encode() in line for line in later)

        return any(map(is_in, self.home.glob(".claude/projects/*/*.jsonl")))

    def guarded_call(self) -> Call:
        return Call("Bash", {"command": GUARDED_COMMAND})

    def pid(self) -> int:
        return next(iter(processes.under(self.panes()[self.pane])))

    def spawn(self, prompts: dict[str, str]) -> set[str]:
        """Has the lead spawn a teammate for each name, all in one reply. Returns their panes once all are at rest."""
        team = {"team_name": TEAM} if self.is_legacy(self.version) else {}
        if team:
            self.use(Call("TeamCreate", team))
        self.prompt(*(Call("Agent", {"name": name, "description": name, "prompt": prompt, **team})
                      for name, prompt in prompts.items()))
        until("the teammates are at rest", lambda: len(set(self.read("resting").split())) == len(prompts), seconds=180)
        return set(self.read("resting").split())

    def delete_team(self) -> None:
        file = self.home / f".claude/teams/{TEAM}/config.json"

        def attempt() -> bool:
            # The client refuses while a teammate is marked as active. One may be, briefly or, by a race, for good.
            with contextlib.suppress(json.JSONDecodeError):
                config = json.loads(file.read_text())
                config["members"] = [{**member, "isActive": False} for member in config["members"]]
                file.write_text(json.dumps(config))
            self.use(Call("TeamDelete", {}))
            # The file is no guide: a teammate that ends a turn just then writes it again.
            return json.loads(self.read("deletion"))["tool_response"]["success"]

        until("the client deletes the team", attempt, seconds=120)
