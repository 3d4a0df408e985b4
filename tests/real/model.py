"""A mock model on loopback. It speaks the APIs of Anthropic, OpenAI (Responses, Chat) and Google, and remembers what it read.

A test registers a reply with `cue`, and has the client send the word that it gets back. All else is answered "Noted."
"""
from __future__ import annotations

import contextlib
import json
import re
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Iterator, NamedTuple, Union

Json = dict[str, Any]
Events = Iterator[tuple[str, Json]]


class Call(NamedTuple):
    tool: str
    arguments: Json | str  # text for a free-form tool


class Speech:
    """Text. If held, it streams until the test releases it, so a turn lasts as long on a slow machine as is needed."""

    def __init__(self, text: str = "Noted.", held: bool = False) -> None:
        self.text, self.released, self.repeats = text, threading.Event(), 0
        if not held:
            self.release()

    def release(self) -> None:
        self.released.set()

    def pieces(self) -> Iterator[str]:
        yield self.text
        while not self.released.wait(0.5):
            yield f"\n\n{self.text}"
            self.repeats += 1


class Silence(Speech):
    """The reply begins, and nothing of it comes until the test releases it."""

    def pieces(self) -> Iterator[str]:
        self.released.wait()
        yield self.text


Block = Union[Call, Speech]


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def anthropic_events(request: Json, reply: tuple[Block, ...]) -> Events:
    yield "message_start", {"message": {"id": new_id("msg"), "type": "message", "role": "assistant", "content": [],
                                        "model": request["model"], "usage": {"input_tokens": 1, "output_tokens": 1}}}
    for index, block in enumerate(reply):
        if isinstance(block, Call):
            opening = {"type": "tool_use", "id": new_id("toolu"), "name": block.tool, "input": {}}
            deltas = iter([{"type": "input_json_delta", "partial_json": json.dumps(block.arguments)}])
        else:
            opening = {"type": "text", "text": ""}
            deltas = ({"type": "text_delta", "text": piece} for piece in block.pieces())
        yield "content_block_start", {"index": index, "content_block": opening}
        yield from (("content_block_delta", {"index": index, "delta": delta}) for delta in deltas)
        yield "content_block_stop", {"index": index}
    ending = "tool_use" if isinstance(reply[-1], Call) else "end_turn"
    yield "message_delta", {"delta": {"stop_reason": ending}, "usage": {"output_tokens": 1}}
    yield "message_stop", {}


def script(*calls: Call) -> Call:
    """OpenAI's own models run commands and patches only from JavaScript."""
    lines = (f"text(await tools.{call.tool}({json.dumps(call.arguments)}));" for call in calls)
    return Call("exec", '// @exec: {"yield_time_ms": 60000}\n' + "\n".join(lines))


def openai_events(request: Json, reply: tuple[Block, ...]) -> Events:
    if "tools" not in request:
        reply = tuple(script(block) if isinstance(block, Call) and block.tool == "exec_command" else block for block in reply)
    response = {"id": new_id("resp")}
    yield "response.created", {"response": response}
    for block in reply:
        item: Json = {"id": new_id("item")}
        if isinstance(block, Call) and isinstance(block.arguments, str):
            item.update(type="custom_tool_call", call_id=new_id("call"), name=block.tool, input=block.arguments)
        elif isinstance(block, Call):
            namespace, _, name = block.tool.rpartition(".")
            item.update(type="function_call", call_id=new_id("call"), namespace=namespace or None, name=name,
                        arguments=json.dumps(block.arguments))
        else:
            item.update(type="message", role="assistant", content=[])
            yield "response.output_item.added", {"item": item}
            whole = ""
            for piece in block.pieces():
                whole += piece
                yield "response.output_text.delta", {"item_id": item["id"], "delta": piece}
            item["content"] = [{"type": "output_text", "text": whole}]
        yield "response.output_item.done", {"item": item}
    yield "response.completed", {"response": {**response, "usage": {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}}}


def google_events(_request: Json, reply: tuple[Block, ...]) -> Events:
    def chunk(part: Json, **ending: str) -> tuple[str, Json]:
        return "", {"candidates": [{"content": {"role": "model", "parts": [part]}, **ending}]}

    for block in reply:
        if isinstance(block, Call):
            yield chunk({"functionCall": {"name": block.tool, "args": block.arguments}})
        else:
            yield from (chunk({"text": piece}) for piece in block.pieces())
    yield chunk({"text": ""}, finishReason="STOP")


def chat_events(_request: Json, reply: tuple[Block, ...]) -> Events:
    name = new_id("chat")

    def chunk(delta: Json, ending: str | None = None) -> tuple[str, Json]:
        return "", {"id": name, "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": ending}]}

    for index, block in enumerate(reply):
        if isinstance(block, Call):
            function = {"name": block.tool, "arguments": json.dumps(block.arguments)}
            yield chunk({"role": "assistant", "tool_calls": [{"index": index, "id": new_id("call"), "type": "function", "function": function}]})
        else:
            yield from (chunk({"role": "assistant", "content": piece}) for piece in block.pieces())
    yield chunk({}, "tool_calls" if isinstance(reply[-1], Call) else "stop")


# The end of each API's path, the field that holds its conversation, and its stream.
APIS = {"/v1/messages": ("messages", anthropic_events), "/v1/responses": ("input", openai_events),
        "/chat/completions": ("messages", chat_events), ":streamGenerateContent": ("contents", google_events)}


def said_to_model(entry: Json) -> str | None:
    """The text of one entry of a conversation, without tool results; None if the model itself wrote the entry."""
    if entry.get("role") in (None, "assistant", "model"):
        return None
    if entry["role"] == "tool" or "tools" in entry:
        return ""
    content = entry["parts"] if "parts" in entry else entry["content"]
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


class Model(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies: dict[str, tuple[Block, ...]] = {}
        self.following: list[Block] = []  # one for each request that has no cue, before the turn is let end
        self.conversations: list[str] = []
        self.results: list[str] = []  # what tools have returned, as JSON without its backslashes
        self.tools: list[str] = []  # of the last request
        self.last_model = ""  # of the last request that had tools
        self.limited_until = 0  # until this second, a usage limit refuses every request
        self.quota = 0, 0  # the percent that is used, and the second of its reset, if replies are to tell of one
        self.followed_up: set[str] = set()  # the cues whose reply has come back in a later request
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def cue(self, *reply: Block) -> str:
        word = f"cue{len(self.replies):03}"
        self.replies[word] = reply or (Speech(),)
        return word

    def times_heard(self, text: str) -> int:
        """Every request repeats its whole conversation, so this is the most that any one of them held."""
        return max((conversation.count(text) for conversation in self.conversations), default=0)

    def answer(self, conversation: list[Json]) -> tuple[Block, ...]:
        said = [said_to_model(entry) for entry in conversation]
        self.conversations.append("\n".join(filter(None, said)))
        parts = (part for entry in conversation for part in [entry, *entry.get("parts", []), *(entry.get("content") or [])])
        is_result = re.compile("tool_result|function_call_output|functionResponse").search
        self.results += (json.dumps(part).replace("\\", "") for part in parts
                         if isinstance(part, dict) and is_result(str([part.get("type"), *part])))
        open_cues: list[str] = []
        for text in said:
            if text is None:
                self.followed_up.update(open_cues)
                open_cues.clear()
            else:
                open_cues += re.findall(r"cue\d{3}", text)
        return self.replies[open_cues[-1]] if open_cues else (self.following.pop(0) if self.following else Speech(),)


class Exchange(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        with contextlib.suppress(ConnectionError):  # an interrupted client hangs up
            length = int(self.headers.get("Content-Length", 0))
            body, path = self.rfile.read(length), self.path.partition("?")[0]
            api = next((api for end, api in APIS.items() if path.endswith(end)), None)
            if not api or len(body) < length:
                return self.send_error(404)
            (field, events), request = api, json.loads(body)
            if time.time() < self.server.limited_until:
                return self.refuse(self.server.limited_until)
            # OpenAI's own models get their tools in the conversation's first entry.
            tools = request.get("tools") or request[field][0].get("tools", []) * ("format" not in request.get("text", {}))
            self.server.tools = [tool.get("name") for tool in tools] or self.server.tools
            self.server.last_model = request.get("model", "") if tools else self.server.last_model
            # A request without tools is the client's own errand, such as naming the session.
            reply = self.server.answer(request[field]) if tools else (Speech(),)
            self.send_response(200)
            if self.server.quota[1]:
                self.send_quota(*self.server.quota)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for name, data in events(request, reply):
                heading, data = (f"event: {name}\n", {"type": name, **data}) if name else ("", data)
                self.wfile.write(f"{heading}data: {json.dumps(data)}\n\n".encode())

    def send_quota(self, percent: int, reset: int) -> None:
        status = "allowed" if percent < 100 else "rejected"
        anthropic = {"status": status, "reset": reset, "representative-claim": "five_hour",
                     "5h-status": status, "5h-reset": reset, "5h-utilization": percent / 100}
        openai = {"used-percent": percent, "window-minutes": 300, "reset-at": reset}
        for prefix, fields in ("anthropic-ratelimit-unified-", anthropic), ("x-codex-primary-", openai):
            for name, value in fields.items():
                self.send_header(prefix + name, str(value))

    def refuse(self, reset: int) -> None:
        """Answers as both vendors do at a subscription's usage limit."""
        self.send_response(429)
        self.send_quota(100, reset)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        kind = "usage_limit_reached" if "responses" in self.path else "rate_limit_error"
        error = {"type": kind, "message": "A limit is reached.", "resets_at": reset}
        self.wfile.write(json.dumps({"type": "error", "error": error}).encode())

    def log_message(self, *_: Any) -> None:
        pass
