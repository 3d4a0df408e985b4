"""A scripted stand-in for an agent CLI. It runs in a real pane and records every byte that it is sent.

FAKE_ID names its files in ~/fake: ID.sock takes one JSON request per connection (see `Agent.op_*`),
ID.input gets the raw bytes, and ID.prompts one JSON string per submitted prompt.
One that is resumed has the variables of its first start, so it takes its pid for its name, and adds ~/traits.
FAKE_TRAITS lists its habits:

    quiet        fires no hook of its own accord     status       keeps a status file
    stubborn     ignores every key and signal        inbox        also listens on an inbox socket
    busy         needs a third Ctrl-C                detaches     leaves a copy behind when it exits
    slow-enter   takes a quick Enter for a newline   drops-enter  swallows the first Enter
    cooked       leaves the terminal in line mode    deaf         loses the first prompt
    trap         opens a dialog when pasted into     slow-turn    stays busy after a prompt
    resumes      shows an input box, takes its session from its flags, and notes how it was started in ID.start
    gives-up     quotes its flags and exits           asks-first   opens a dialog before any hook
    stone-deaf   loses every prompt                  holds        queues inbox messages without running them
    lingers      takes half a second to leave        breaks-line  takes the first Enter for a newline
    wakes        leaves line mode when it is continued
    blocks       puts each prompt back into its input box, as after a hook that has blocked it
    starts-late  with blocks, reports its start only after the prompt
    replies      keeps a transcript, and answers each prompt with that prompt in capitals
    mod          runs `supervise relay` and takes its orders, as hooks/mod.js does
"""
from __future__ import annotations

import json
import os
import queue
import select
import signal
import socket
import subprocess
import sys
import threading
import time
import tty
from typing import Any, Callable

HOME = os.environ["HOME"]
ID = os.environ.get("FAKE_ID", "")
TRAITS = os.environ.get("FAKE_TRAITS", "")
if not ID or os.path.exists(f"{HOME}/fake/{ID}.input") and ("resumes" in TRAITS or {"--resume", "--session-id"} & set(sys.argv)):
    ID = f"r{os.getpid()}"
    TRAITS += " resumes inbox " + (open(f"{HOME}/traits").read() if os.path.exists(f"{HOME}/traits") else "")
BASE = f"{HOME}/fake/{ID}"
RULE = "─" * 30
PASTE_START, PASTE_END = b"\x1b[200~", b"\x1b[201~"
DIALOG = [RULE, " Do you want to proceed?", " ❯ 1. Yes", "   2. No", " tab to amend · esc to cancel"]


def append(suffix: str, data: bytes) -> None:
    with open(BASE + suffix, "ab") as file:
        file.write(data)


def overflows(text: str) -> bool:
    """A real client never lets its input box outgrow the pane."""
    if not text or not os.isatty(1):
        return False
    width, height = os.get_terminal_size(1)
    return sum((len(line) + 2) // width + 1 for line in text.split("\n")) > max(height - 3, 1)


def listen(path: str, handle: Callable[[Any], Any], ready: Callable[[], object] = lambda: None) -> None:
    def answer(connection: socket.socket) -> None:
        ready()
        with connection:
            if line := connection.makefile("rb").readline():
                reply = json.dumps(handle(json.loads(line))).encode()
                try:
                    connection.sendall(reply)
                except OSError:
                    pass

    def accept() -> None:
        while True:
            threading.Thread(target=answer, args=[server.accept()[0]], daemon=True).start()

    server = socket.socket(socket.AF_UNIX)
    server.bind(path + ".new")
    server.listen(64)
    os.rename(path + ".new", path)
    threading.Thread(target=accept, daemon=True).start()


class Mod:
    def __init__(self, agent: Agent) -> None:
        self.agent, self.relay, self.lock = agent, None, threading.Lock()
        self.report: dict[str, Any] = {"state": {"status": "idle", "at": agent.started}, "prompts": {}, "is_dropping": False}

    def tell(self, **news: Any) -> bool:
        with self.lock:
            self.report.update(news)
            try:
                return bool(self.relay and self.relay.stdin.write(json.dumps(self.report).encode() + b"\n"))
            except OSError:
                return False

    def obey(self, id: str, until: int, prompt: dict[str, Any] | None = None) -> None:
        if time.time() * 1000 >= until or id in self.report["prompts"]:
            self.tell()
        elif prompt is None:
            self.tell(look={"id": id, "has_draft": bool(self.agent.box)})
        else:
            has_entered = self.tell(prompts={**self.report["prompts"], id: "held"})
            if has_entered:
                self.agent.take(prompt["text"])
            self.tell(prompts={**self.report["prompts"], id: "entered" if has_entered else "dropped"})

    def serve(self) -> None:
        while True:
            self.relay = subprocess.Popen(["supervise", "relay"], bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                          stderr=subprocess.DEVNULL)
            self.tell()
            for line in self.relay.stdout:
                if line.endswith(b"}\n"):
                    self.obey(**json.loads(line))
            self.relay.wait()
            time.sleep(0.5)


class Agent:
    def __init__(self) -> None:
        self.traits = set(TRAITS.split())
        self.session = f"session-of-{ID}"
        self.session_fields: dict[str, Any] = {}
        self.screen = "blank"
        self.box = b""
        self.interrupts = 0
        self.decisions: queue.Queue[dict[str, Any]] = queue.Queue()
        self.typed_at = 0.0
        self.pastes = 0
        self.forms: list[str] = []
        self.reading = threading.Event()
        self.reading.set()
        self.turn = threading.Lock()
        self.started = int(time.time() * 1000)
        self.mod = Mod(self)

    def has_once(self, trait: str) -> bool:
        had = trait in self.traits
        self.traits.discard(trait)
        return had

    def own_hook(self, event: str, **fields: Any) -> None:
        if "quiet" not in self.traits:
            self.op_hook({"hook_event_name": event, **fields})

    def draw(self) -> None:
        def boxed(above: str, text: str, footer: str) -> list[str]:
            return [above, RULE, *("❯\xa0" + text).replace("\n", "\n  ").split("\n"), RULE, "  " + footer]

        text = self.box.decode(errors="replace")
        if len(text) > 400 or text.count("\n") > 8 or overflows(text):
            text = f"[Pasted text #{self.pastes} +{text.count(chr(10))} lines]"
        lines = {
            "blank": [f"fake agent {ID}"],
            "ready": boxed("● ok", text, "⏸ manual mode on" if text else "? for shortcuts"),
            "ghost": boxed("● ok", text or "\x1b[7mr\x1b[0;2mun the tests\x1b[0m", "? for shortcuts"),
            "bypass": boxed("● ok", text, "⏵⏵ bypass permissions on"),
            "plan": boxed("● ok", text, "⏸ plan mode on"),
            "no-footer": boxed("● ok", text, ""),
            "short": boxed("● ok", text, "")[:3],
            "shorter": ["● ok", RULE],
            "busy": boxed("✻ Thinking…", text, "esc to interrupt"),
            "retrying": boxed("✻ 529 Overloaded · retrying in 9s · attempt 5/10", text, "esc to interrupt"),
            "relayed": ['│ Permission request sent to team "demo" leader │', *boxed("╰──╯", text, "esc to interrupt")],
            "dialog": DIALOG,
        }[self.screen] if not self.forms else self.forms[0].split("\n")
        # A real client draws its rules to fit, so they never wrap in a narrow pane.
        width = os.get_terminal_size(1).columns if os.isatty(1) else len(RULE)
        lines = [line[:width] if line == RULE else line for line in lines]
        self.op_print("\x1b[H\x1b[2J" + "\r\n".join(lines) + "\r" * text.endswith("\n"))

    def op_print(self, text: str) -> None:
        try:
            os.write(1, text.encode())
        except OSError:
            pass  # a stubborn agent outlives its terminal

    def op_screen(self, screen: str) -> None:
        self.screen = screen
        self.draw()

    def op_forms(self, forms: list[str]) -> None:
        """Shows the first of a stack of dialogs. Each key answers one."""
        self.forms = forms
        self.draw()

    def op_status(self, status: str) -> None:
        fields = {"pid": os.getpid(), "sessionId": self.session, "startedAt": self.started, "status": status,
                  "cwd": os.getcwd(), "statusUpdatedAt": int(time.time() * 1000), "waitingFor": "permission prompt",
                  **self.session_fields}
        self.mod.tell(state={"status": status, "at": fields["statusUpdatedAt"]})
        if "inbox" in self.traits:
            fields["messagingSocketPath"] = BASE + ".inbox"
        os.makedirs(f"{HOME}/.claude/sessions", exist_ok=True)
        # In place, and never seen empty or torn, like the real client's.
        with open(os.open(f"{HOME}/.claude/sessions/{os.getpid()}.json", os.O_WRONLY | os.O_CREAT, 0o644), "w") as file:
            file.write(json.dumps(fields).ljust(512))
            file.truncate()

    def op_session_fields(self, fields: dict[str, Any]) -> None:
        self.session_fields = fields
        self.op_status("idle")

    def op_session(self, session: str) -> None:
        self.session = session

    def op_current_session(self, _: None) -> str:
        return self.session

    def op_reading(self, is_reading: bool) -> None:
        """A client that is waiting for a child reads neither its inbox nor its terminal."""
        self.reading.set() if is_reading else self.reading.clear()

    def op_kill_relay(self, _: None) -> None:
        if self.mod.relay:
            self.mod.relay.kill()

    def op_raw(self, _: None) -> None:
        tty.setraw(0)

    def op_pid(self, _: None) -> int:
        return os.getpid()

    def op_run(self, request: dict[str, Any]) -> dict[str, Any]:
        done = subprocess.run(request["command"], shell=True, input=request.get("input", ""), text=True, capture_output=True)
        return {"code": done.returncode, "stdout": done.stdout, "stderr": done.stderr}

    def op_hook(self, payload: dict[str, Any]) -> dict[str, Any]:
        payload = {"session_id": self.session, "cwd": os.getcwd(), **payload}
        return self.op_run({"command": "supervise hook", "input": json.dumps(payload)})

    def op_request(self, call: dict[str, Any]) -> None:
        """Shows a dialog while its hook still runs, and closes it if the hook decides."""
        def wait() -> None:
            ran = self.op_hook({"hook_event_name": "PermissionRequest", **call})
            if ran["stdout"] and "stubborn" not in self.traits:
                self.op_screen("busy")
                self.op_status("busy")
            if '"allow"' in ran["stdout"] and "stubborn" not in self.traits:
                self.own_hook("PostToolUse", **call)
            elif ran["stdout"] and "stubborn" not in self.traits:
                self.own_hook("Stop")
            self.decisions.put(ran)

        self.own_hook("PreToolUse", **call)
        threading.Thread(target=wait, daemon=True).start()
        self.op_screen("dialog")
        self.op_status("waiting")

    def op_spawn_hook(self, payload: dict[str, Any]) -> None:
        threading.Thread(target=self.op_hook, args=[payload], daemon=True).start()

    def op_decision(self, _: None) -> dict[str, Any]:
        return self.decisions.get(timeout=30)

    def op_draft(self, text: str) -> None:
        self.box = text.encode()
        self.draw()

    def op_spawn(self, request: dict[str, Any]) -> int:
        stdin = None if request.get("terminal") else subprocess.DEVNULL
        return subprocess.Popen(request["command"], shell=True, start_new_session=not request.get("terminal"),
                                stdin=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid

    def op_serve(self, command: list[str]) -> int:
        """Starts a child to which it keeps both pipes open, as for an MCP server."""
        child = subprocess.Popen(command, start_new_session=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.servers = [*getattr(self, "servers", []), child]
        return child.pid

    def op_put_in_front(self, awaited: str) -> int:
        """Once the file `awaited` exists, a `cat` takes the terminal, and writes what it reads to ~/other."""
        self.reading.clear()
        script = ("import os, signal; signal.signal(signal.SIGTTOU, signal.SIG_IGN); "
                  "os.setpgid(0, 0); os.tcsetpgrp(0, os.getpid()); os.execlp('cat', 'cat')")
        command = f'until [ -e {awaited} ]; do sleep 0.02; done; exec python3 -c "{script}" >~/other'
        return self.op_spawn({"command": command, "terminal": True})

    def op_fork(self, _: None) -> None:
        if os.fork() == 0:
            os.closerange(0, 256)
            time.sleep(1.5)
            os._exit(0)

    def op_exit(self, code: int) -> None:
        time.sleep(0.5 * ("lingers" in self.traits))
        if code == 0:
            self.own_hook("SessionEnd", reason="prompt_input_exit")
        if "detaches" in self.traits:
            append(".copy", str(self.op_spawn({"command": "exec sleep 600"})).encode())
        if os.getsid(0) != os.getpid():
            os.system("stty sane 2>/dev/null")  # for the shell that takes over
        os._exit(code)

    def op_transcribe(self, line: dict[str, Any]) -> None:
        os.makedirs(f"{HOME}/.claude/projects/fake", exist_ok=True)
        with open(f"{HOME}/.claude/projects/fake/{self.session}.jsonl", "a") as file:
            print(json.dumps(line), file=file)

    def op_reply(self, text: str) -> None:
        self.op_transcribe({"type": "assistant", "message": {"id": text, "content": [{"text": text}], "stop_reason": "end_turn"}})
        self.op_screen("ready")
        self.own_hook("Stop", last_assistant_message=text)
        self.op_transcribe({"type": "system", "subtype": "stop_hook_summary"})

    def take(self, prompt: str) -> None:
        if self.has_once("deaf") or "stone-deaf" in self.traits:
            return
        if "holds" in self.traits:
            self.op_transcribe({"type": "queue-operation", "operation": "enqueue", "content": prompt})
            return
        with self.turn:
            self.run_turn(prompt)

    def obey(self, request: list[Any]) -> Any:
        # A test sees a prompt before that turn's hooks have run, and its next step must not overtake them.
        with self.turn:
            pass
        return getattr(self, "op_" + request[0])(request[1])

    def run_turn(self, prompt: str) -> None:
        append(".prompts", json.dumps(prompt).encode() + b"\n")
        if "blocks" in self.traits:
            self.own_hook("UserPromptSubmit", prompt=prompt)
            if "starts-late" in self.traits:
                self.own_hook("SessionStart", source="startup")
            self.box = prompt.encode()
            self.op_status("idle")
            return
        if "replies" in self.traits:
            self.op_transcribe({"type": "user", "message": {"content": prompt}})
        self.own_hook("UserPromptSubmit", prompt=prompt)
        if "slow-turn" in self.traits:
            self.op_screen("busy")
        elif "replies" in self.traits:
            self.op_reply(prompt.upper())
        else:
            self.own_hook("Stop")

    def press(self, key: bytes) -> None:
        if key == b"\x03":
            self.interrupts += 1
            if self.interrupts >= (3 if "busy" in self.traits else 2):
                self.op_exit(0)
        elif self.forms:
            append(".answered", key)
            self.forms = self.forms[1:]
        elif key == b"\x1b" and self.screen == "busy":
            self.screen = "ready"
            self.op_status("idle")
        elif self.screen == "dialog":
            append(".answered", key)
        elif key == b"\x15":
            self.box = b""
        elif key != b"\r":
            self.box += key
        elif self.has_once("breaks-line") or "slow-enter" in self.traits and time.monotonic() - self.typed_at < 0.12:
            self.box += b"\n"
        elif not self.has_once("drops-enter"):
            prompt, self.box = self.box.decode().removesuffix(" "), b""
            self.draw()
            self.take(prompt)

    def read_keys(self) -> None:
        pending = b""
        while select.select([0], [], []) and self.reading.wait() and (data := os.read(0, 65536)):
            append(".input", data)
            pending += b"" if "stubborn" in self.traits else data
            while pending == b"\x1b" or pending and not PASTE_START.startswith(pending):
                if not pending.startswith(PASTE_START):
                    key, pending = pending[:1], pending[1:]
                    self.press(key)
                elif PASTE_END in pending:
                    pasted, pending = pending[len(PASTE_START):].split(PASTE_END, 1)
                    self.box += pasted.replace(b"\r", b"\n")
                    self.pastes += 1
                    self.typed_at = time.monotonic()
                    self.screen = "dialog" if self.has_once("trap") else self.screen
                else:
                    break
            self.draw()

    def resume(self) -> str:
        """Returns the source that its SessionStart has."""
        start = {"flags": sys.argv[1:], "folder": os.getcwd(), "variables": dict(os.environ)}
        append(".start", json.dumps(start).encode())
        if "gives-up" in self.traits:
            time.sleep(0.5)
            sys.exit(f"No conversation found with {sys.argv[1:]}")
        self.screen = "dialog" if "asks-first" in self.traits else "ready"
        flags = dict(zip(sys.argv, sys.argv[1:]))
        self.session = flags.get("--resume") or flags.get("--session-id") or self.session
        return "resume" if "--resume" in flags else "startup"

    def run(self) -> None:
        if "stubborn" in self.traits:
            for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGQUIT:
                signal.signal(number, signal.SIG_IGN)
        if os.isatty(0) and "cooked" not in self.traits:
            tty.setraw(0)
        if "wakes" in self.traits:
            signal.signal(signal.SIGCONT, lambda *_: tty.setraw(0))
        append(".input", b"")
        source = self.resume() if "resumes" in self.traits else "startup"
        self.op_print("\x1b[?2004h")
        self.draw()
        if "inbox" in self.traits:
            listen(BASE + ".inbox", lambda line: self.take(line["message"]["content"]), self.reading.wait)
        if self.traits & {"status", "inbox"} and "asks-first" not in self.traits:
            self.op_status("idle")
        if "asks-first" not in self.traits:
            self.own_hook("SessionStart", source=source)
        if "mod" in self.traits:
            threading.Thread(target=self.mod.serve, daemon=True).start()
        listen(BASE + ".sock", self.obey)
        try:
            self.read_keys()
        except OSError:
            pass
        # Bounded, so that a test run that is killed leaves nothing for long.
        time.sleep(300 if "stubborn" in self.traits else 0)


Agent().run()
