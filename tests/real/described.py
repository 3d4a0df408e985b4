"""Pi, Qwen Code and Kimi, which supervise knows only by their files. They need a recent Node."""
from __future__ import annotations

import json

from scratch import until

from .client import GUARDED_COMMAND, KEY, Client
from .model import Call, Speech
from .npm import Package
from .talking import enable_approvals, open_request

KIMI_CONFIG = """\
default_model = "mock"
telemetry = false

[providers.mock]
type = "openai"
base_url = "{url}/v1"
api_key = "{key}"

[models.mock]
provider = "mock"
model = "mock"
max_context_size = 200000
"""


class Pi(Client):
    program = "pi"
    package = Package("@earendil-works/pi-coding-agent", needs_scripts=False, needs_recent_node=True)
    ready_text = "mock"
    dialog_text = "it asks nothing"
    conversation_is_read = tells_replies = False

    def prepare(self) -> dict[str, str]:
        provider = {"baseUrl": f"{self.model.url}/v1", "api": "openai-completions", "apiKey": KEY, "models": [{"id": "mock"}]}
        self.write(".pi/agent/models.json", json.dumps({"providers": {"mock": provider}}))
        self.write(".pi/agent/settings.json", json.dumps({"defaultProvider": "mock", "defaultModel": "mock"}))
        return {"PI_OFFLINE": "1"}

    def guarded_call(self) -> Call:
        return Call("bash", {"command": GUARDED_COMMAND})


class Qwen(Client):
    program = "qwen"
    package = Package("@qwen-code/qwen-code", needs_scripts=False, needs_recent_node=True)
    ready_text = "Type your message"
    dialog_text = "Allow execution"
    conversation_is_read = False

    def prepare(self) -> dict[str, str]:
        self.write(".qwen/settings.json", json.dumps({
            "security": {"auth": {"selectedType": "openai"}},
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "tools": {"approvalMode": "default"},
        }))
        self.run("supervise", "install", "qwen")
        return {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{self.model.url}/v1", "OPENAI_MODEL": "mock"}

    def guarded_call(self) -> Call:
        return Call("run_shell_command", {"command": GUARDED_COMMAND, "is_background": False})


class Kimi(Client):
    program = "kimi"
    package = Package("@moonshot-ai/kimi-code", needs_scripts=False, needs_recent_node=True)
    ready_text = "│ >"
    dialog_text = "Run this command?"
    conversation_is_read = False

    def prepare(self) -> dict[str, str]:
        self.write(".kimi-code/config.toml", KIMI_CONFIG.format(url=self.model.url, key=KEY))
        self.run("supervise", "install", "kimi")
        return {}

    def shows(self, text: str) -> None:
        if text == self.ready_text:
            # Its box may show before that question does, and its footer only afterwards.
            until("it has started", lambda: any(words in self.screen(self.pane) for words in ("mock  ~", "Trust and continue")))
            if "Trust and continue" in self.screen(self.pane):
                self.reaches("waiting")
                self.press("Enter")
            super().shows("mock  ~")
        super().shows(text)

    def guarded_call(self) -> Call:
        return Call("Bash", {"command": GUARDED_COMMAND})


def states_and_messages(client: Client) -> str:
    enable_approvals(client)
    client.start()
    client.reaches("idle")
    assert f"{client.program}.toml" in client.run("supervise", "explain", client.pane)
    client.prompt(speech := Speech(held=True))
    client.reaches("working")
    client.run("supervise", "send", "--to", client.pane, "after the turn")
    assert client.attempt("supervise", "send", "--now", "--to", client.pane, "into the turn").returncode == 1
    speech.release()
    client.hears("after the turn")
    texts = ["one line\n> and another", "!touch escaped", "/quit now", "a long paste\n" * 30 + "its end"]
    for text in texts:
        client.run("supervise", "send", "--as-user", "--wait", "60", "--to", client.pane, text)
        client.hears(text.splitlines()[-1])
    client.reaches("done")

    client.draft("half a thought")
    client.run("supervise", "send", "--wait", "2", "--to", client.pane, "past the draft", check=False)
    client.press("C-u")
    client.hears("past the draft")
    client.reaches("done")
    if not isinstance(client, Pi):
        client.open_dialog()
        request = open_request(client, client.pane)
        client.run("supervise", "send", "--wait", "2", "--to", client.pane, f"1 yes {client.model.cue()}", check=False)
        assert client.as_person(f"approve {request}") == 1, "a file had us press a key in a dialog"
        client.shows(client.dialog_text)
        client.press("Escape")
        client.hears("1 yes")
        client.reaches("done")

    client.prompt(Speech(held=True))
    client.reaches("working")
    assert client.run("supervise", "interrupt", client.pane).startswith("interrupted")
    heard = {text: client.model.times_heard(text) for text in ("after the turn", "and another", "its end", "past the draft")}
    assert set(heard.values()) == {1}, heard
    assert not any(map(client.model.times_heard, ["half a thought", "into the turn"])) and not client.was_approved()
    assert not (client.home / "project/escaped").exists()
    return ""


def started_and_resumed(client: Client) -> str:
    client.start()
    client.run("supervise", "stop", client.pane)
    cue = client.model.cue(Speech("The first reply."))
    client.pane = json.loads(client.run("supervise", "new", client.program, "--json", "--prompt", cue))["pane"]
    client.hears(cue)
    client.reaches("done")
    if isinstance(client, Pi):
        assert "OSC 7501" in json.loads(client.run("supervise", "explain", "--json", client.pane))["why"]
        return "it cannot be resumed"
    until("its turn is on disk", lambda: any(b"The first reply." in file.read_bytes() for file in client.home.glob(".*/**/*.jsonl")
                                             if ".claude" not in file.parts))
    id = client.crash()
    (result,) = client.resume(id)
    assert result["outcome"] == "resumed", result
    client.run("supervise", "send", "--wait", "60", "--to", id, "once more")
    client.hears("once more")
    assert cue in client.model.conversations[-1] and client.agent(client.pane)["id"] == id
    return ""
