"""Talking to real clients and answering their dialogs, without a visit to their panes."""
from __future__ import annotations

import json
import re
import subprocess

from scratch import until

from .claude import Claude, hook
from .client import Client
from .model import Call, Json, Speech

LABEL = "Another Claude session"


def enable_approvals(client: Client) -> None:
    client.configure("[approvals]\nenabled = true")


def attempt(client: Client, *words: str) -> subprocess.Popen[str]:
    return subprocess.Popen(["supervise", *words], env=client.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                            stderr=subprocess.PIPE, text=True)


def by_person(client: Client, words: str, typed: str = "") -> None:
    assert client.as_person(words, typed) == 0, client.read("said")


def open_request(client: Client, pane: str) -> str:
    until("it waits", lambda: client.agent(pane).get("request"), step=0.1)
    return client.agent(pane)["request"]["id"]


def question(text: str, *labels: str, several: bool = False) -> Json:
    options = [{"label": label, "description": "an option"} for label in labels]
    return {"question": text, "header": "Choice", "multiSelect": several, "options": options}


def ask_and_interrupt(client: Client) -> str:
    client.start()
    client.reaches("idle")
    client.write("project/notes.txt", "the words in the file")
    reply = "First line.\n\n" + "".join(f"word{n} " for n in range(80)) + "Last."
    for text in "npm i @angular/core", "/cost of @notes.txt", "!touch ran":
        cue = client.model.cue(Speech(reply))
        if client.conversation_is_read:
            assert client.run("supervise", "ask", client.pane, f"{text} {cue}", "--timeout", "60") == reply
        else:
            client.run("supervise", "send", "--as-user", "--wait", "60", "--to", client.pane, f"{text} {cue}")
        client.hears(cue)
    heard = client.model.conversations[-1]
    assert "!touch ran" in heard and "/cost of" in heard and "the words in the file" not in heard, heard
    assert "[sv:" not in heard and not (client.home / "project/ran").exists(), heard
    assert "npm i @angular/core" in heard, heard
    if client.conversation_is_read:
        assert client.run("supervise", "last", client.pane) == reply

    cue = client.model.cue(Speech("Musing.", held=True))
    client.run("supervise", "send", "--as-user", "--to", client.pane, cue)
    client.hears(cue)
    client.reaches("working")
    assert client.run("supervise", "interrupt", client.pane).startswith("interrupted")
    assert "nothing was done" in client.run("supervise", "interrupt", client.pane)
    assert client.agent(client.pane)["state"] in ("idle", "done")
    return ""


def renamed_in_the_client(client: Client) -> str:
    def is_called(name: str) -> None:
        until(f"it is called {name}", lambda: client.agent(client.pane).get("name") == name, step=0.1)

    client.start()
    client.prompt()
    client.reaches("done")
    if client.program == "codex":
        until("it has named the thread itself", lambda: client.read(".codex/session_index.jsonl"))
    is_called("work")
    client.submit("/rename billing")
    is_called("billing")
    return ""


def by_keys(client: Client) -> str:
    """No hook holds these clients' dialogs."""
    enable_approvals(client)
    client.start()
    client.reaches("idle")
    client.open_dialog()
    request = open_request(client, client.pane)
    assert attempt(client, "approve", request).wait() == 1, "a caller that is no person was obeyed"
    by_person(client, f"answer {client.pane} --text 'not that file {client.model.cue(Speech('Very well.'))}'")
    client.hears("not that file")
    assert not client.was_approved()
    client.reaches("done", "idle")
    client.open_dialog()
    by_person(client, f"answer {client.pane} yes")
    until("the command runs", client.was_approved)
    if call := client.question_call():
        client.reaches("done", "idle")
        client.prompt(call)
        client.shows("SQLite")
        open_request(client, client.pane)
        by_person(client, f"answer {client.pane} sqlite")
        until("the model is told", lambda: any("SQLite" in told and "Postgres" not in told for told in client.model.results))
    return ""


def awkward_words(claude: Claude) -> str:
    claude.start()
    for text in "exit", "a final backslash \\", "a long paste\n" * 200, "yes", "yes":
        assert claude.run("supervise", "ask", claude.pane, "--timeout", "60", "--", text) == "Noted.", text
    assert claude.model.times_heard("yes") >= 2 and claude.model.times_heard("a long paste") == 200
    claude.run("supervise", "send", "--raw", "--wait", "30", "--to", claude.pane, "!echo once >>ran")
    until("the command runs", lambda: claude.read("project/ran") == "once\n")
    claude.run("supervise", "wait", claude.pane, "--until", "done,idle", "--timeout", "30")
    claude.run("supervise", "send", "--raw", "--wait", "30", "--to", claude.pane, "/clear")
    until("the conversation is new", lambda: "Noted." not in claude.screen(claude.pane))

    waiting = attempt(claude, "ask", claude.pane, claude.model.cue(claude.guarded_call()))
    claude.shows(claude.dialog_text)
    assert waiting.stderr and "dialog" in waiting.stderr.readline()
    until("Esc is taken", lambda: claude.dialog_text not in claude.screen(claude.pane) or claude.press("Escape"), step=1)
    printed, complaint = waiting.communicate(timeout=60)
    assert waiting.returncode == 1 and not printed and "interrupted" in complaint, complaint
    if not claude.is_legacy(claude.version):
        # Esc at a dialog does not keep the mod's prompts out.
        claude.draft("half a thought")
        printed, complaint = attempt(claude, "ask", claude.pane, claude.model.cue(Speech("Past it."))).communicate(timeout=60)
        assert printed == "Past it.\n", complaint
        assert ("labelled" in complaint) == bool(claude.model.times_heard(LABEL)) == (not claude.has_mod), complaint
        claude.shows("half a thought")
    return ""


def by_hook(claude: Claude) -> str:
    enable_approvals(claude)
    claude.start()
    questions = [question("Which database?", "Postgres", "SQLite"), question("Which extras?", "Docs", "Tests", several=True),
                 question("Which name?", "One", "Two")]
    claude.prompt(Call("AskUserQuestion", {"questions": questions}))
    open_request(claude, claude.pane)
    assert claude.as_person(f"answer {claude.pane} 2") == 1 and "Which extras?" in claude.read("said")
    by_person(claude, f"answer {claude.pane} 2 tests,1 --text 'my own'")
    wanted = '"Which database?"="SQLite"', '"Which extras?"="Docs, Tests"', '"Which name?"="my own"'
    until("the model is told", lambda: any(all(part in told for part in wanted) for told in claude.model.results))

    claude.reaches("done")
    claude.prompt(Call("Bash", {"command": "npm --version --silent run"}))
    open_request(claude, claude.pane)
    by_person(claude, f"approve --always {claude.pane}", typed="y")
    assert "would allow Bash(npm" in claude.read("said")
    until("the rule is saved", lambda: "Bash(npm" in claude.read("project/.claude/settings.local.json"))
    return ""


def plan_is_sent_back(claude: Claude) -> str:
    enable_approvals(claude)
    claude.start("--permission-mode plan")
    claude.prompt()
    claude.reaches("done")
    path = re.findall(r"/\S+/plans/\S+\.md", claude.model.conversations[-1])[0]
    claude.use(Call("Write", {"file_path": path, "content": "# Ship on Monday\n\nThen rest.\n"}))
    claude.reaches("done")
    claude.prompt(Call("ExitPlanMode", {}))
    open_request(claude, claude.pane)
    assert "Plan: Ship on Monday" in claude.run("supervise", "status")
    by_person(claude, f"answer {claude.pane} --text 'add a way back'")
    until("the model is told", lambda: any("add a way back" in told for told in claude.model.results))
    claude.reaches("done")
    claude.shows("plan mode on")
    return ""


def teammates_dialogs(lead: Claude) -> str:
    enable_approvals(lead)
    lead.start()
    lead_pane = lead.pane
    lead.tmux("resize-window", "-t", lead_pane, "-x", "240", "-y", "70")
    lead.spawn({name: lead.model.cue(Speech("Ready.")) for name in ("alpha", "beta")})
    panes = {agent["name"]: agent["pane"] for agent in lead.agents()}
    assert set(panes) == {"work", "alpha", "beta"}, panes

    def asks(name: str, call: Call) -> str:
        # The client has failed to pass a request on while another teammate wrote to the lead that its turn was over.
        until("no teammate is in a turn", lambda: all(lead.agent(panes[mate])["state"] != "working" for mate in ("alpha", "beta")), step=0.1)
        lead.run("supervise", "send", "--as-user", "--to", f"{name}@work", lead.model.cue(call))
        return open_request(lead, panes[name])

    first = asks("alpha", Call("Bash", {"command": "touch first"}))
    lead.shows("touch first")
    second = asks("beta", Call("Bash", {"command": "touch second"}))
    lead.shows("1 of 2")
    lead.tmux("resize-pane", "-t", lead_pane, "-x", "34")
    until("the dialog's header wraps", lambda: "alpha agent" not in lead.screen(lead_pane))
    assert lead.as_person(f"approve {second}") == 1 and "another request" in lead.read("said")
    by_person(lead, f"approve {first}")
    assert lead.as_person(f"approve {first}") == 1
    until("the command runs", (lead.home / "project/first").exists)
    by_person(lead, f"deny {second} --reason 'not now'")
    lead.hears("not now")
    assert not (lead.home / "project/second").exists()
    lead.tmux("resize-pane", "-t", lead_pane, "-x", "72")

    questions = [question("Which database?", "Postgres", "SQLite"), question("Which extras?", "Docs", "Tests", several=True),
                 question("Which name?", "One", "Two")]
    asks("alpha", Call("AskUserQuestion", {"questions": questions}))
    lead.shows("Which database?")
    by_person(lead, "answer work 2 1,2 --text 'my own'")
    wanted = '"Which database?"="SQLite"', '"Which extras?"="Docs, Tests"', '"Which name?"="my own"'
    until("the model is told", lambda: any(all(part in result for part in wanted) for result in lead.model.results))

    lead.tmux("resize-window", "-t", lead_pane, "-x", "160", "-y", "24")
    request = asks("alpha", Call("Bash", {"command": "touch hidden\n" + "true\n" * 40}))
    lead.shows(lead.dialog_text)
    if lead.has_mod:
        by_person(lead, f"approve {request}")
        until("the command runs", (lead.home / "project/hidden").exists)
        return ""
    assert lead.as_person(f"approve {request}") == 1 and lead_pane in lead.read("said").splitlines()[-1]
    assert not (lead.home / "project/hidden").exists()
    return ""


def users_own_hooks(claude: Claude) -> str:
    """A Stop hook that sends a reply back, and a prompt hook that blocks."""
    claude.script("gate", "grep -q Rejected || exit 0\nsleep 2; echo red >&2; exit 2")
    claude.script("block", "case $(cat) in *forbidden*) sleep 1; exit 2;; *unwanted*) echo '{\"continue\": false}';; esac")
    claude.write("project/.claude/settings.json", json.dumps({"hooks": {"Stop": hook("~/gate"), "UserPromptSubmit": hook("~/block")}}))
    claude.start()
    claude.reaches("idle")
    claude.run("supervise", "send", "--wait", "60", "--to", claude.pane, "an allowed thing")
    claude.hears("an allowed thing")
    for word in "forbidden", "unwanted":
        blocked = attempt(claude, "send", "--wait", "60", "--to", claude.pane, word)
        assert "set aside" in blocked.communicate()[1] and not claude.model.times_heard(word)

    def is_mended(pane: str) -> None:
        until("it is at rest", lambda: claude.agent(pane)["state"] in ("idle", "done"))
        reply = claude.run("supervise", "ask", pane, claude.model.cue(Speech("Rejected.")), "--timeout", "60")
        assert reply == Speech().text, reply

    is_mended(claude.pane)
    is_mended(*claude.spawn({"alpha": claude.model.cue()}))
    # The legacy generation has no inbox, and a lead with teammates cannot be typed to.
    if not claude.is_legacy(claude.version):
        is_mended(claude.pane)
    return ""


def blocked_by_a_prompt_hook(client: Client) -> str:
    client.script("block", """case $(cat) in *forbidden*) sleep 1; echo '{"decision": "block", "reason": "no"}';;
                                            *unwanted*) echo '{"decision": "block", "reason": "no", "continue": false}';; esac""")
    client.start(client.add_prompt_hook(str(client.home / "block")))
    client.reaches("idle")
    for word in "forbidden", "unwanted":
        blocked = attempt(client, "send", "--wait", "60", "--to", client.pane, word)
        assert "set aside" in blocked.communicate()[1] and not client.model.times_heard(word)
    client.run("supervise", "send", "--wait", "60", "--to", client.pane, "an allowed thing")
    client.hears("an allowed thing")
    return ""


def lines_pasted_in_front_of_a_plain_shell(client: Client) -> str:
    """There they end in carriage returns."""
    client.start()
    client.pane = client.tmux("new-window", "-P", "-F", "#{pane_id}", "-c", str(client.home / "project"), "exec sh -i")
    client.press(f"{client.program} {client.usual_flags}", "Enter")
    client.shows(client.ready_text)
    client.reaches("idle")
    client.run("supervise", "send", "--as-user", "--wait", "60", "--to", client.pane, "one line\nand another")
    client.hears("and another")
    assert re.search(r"one line(\n|\\n)and another", client.model.conversations[-1]), client.model.conversations[-1][-300:]
    return ""


def ask_after_a_rewind(codex: Client) -> str:
    codex.start()
    codex.reaches("idle")
    for _ in range(2):
        last = codex.model.cue()
        codex.run("supervise", "ask", codex.pane, last, "--timeout", "60")
    for key, sign in ("Escape", "esc again"), ("Escape", "rewind"), ("Enter", "reverted"), ("C-u", "Ask Codex"):
        codex.press(key)
        codex.shows(sign)
    cue = codex.model.cue(Speech("After the rewind."))
    assert codex.run("supervise", "ask", codex.pane, cue, "--timeout", "60") == "After the rewind."
    assert codex.model.times_heard(cue) == 1 and last not in codex.model.conversations[-1]
    return ""
