"""A model on loopback for the real agents. What it was sent is the truth about what an agent took as a turn.

It streams Anthropic's Messages API and OpenAI's Responses API. Unless a test has queued an answer, it says "Done."
Each answer costs 70 tokens of new input, 30 from the cache and 5 of output.
"""

import json
import re
import secrets
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_PASTE = re.compile(r'\s*<pasted_content id="(\w+)">\n(.*)\n</pasted_content id="\1">\s*', re.DOTALL)
_AGENTS_OWN = ("<system-reminder>", "<environment_context>", "<local-command-", "<command-name>", "<turn_aborted>")


@dataclass
class Say:
    """`first` runs before the answer, in place of the work that a model would do."""

    text: str = "Done."
    first: object = None


@dataclass
class Hold:
    """The turn goes on until `release` is set."""

    release: threading.Event = field(default_factory=threading.Event)


@dataclass
class Run:
    """A shell command, for which the agent needs its user's permission."""

    command: str
    first: object = None

    def call(self, tools):
        if "exec_command" in tools:
            outside = {"sandbox_permissions": "require_escalated", "justification": "It writes a file."}
            return "exec_command", {"cmd": self.command, **outside}
        return "Bash" if "Bash" in tools else "bash", {"command": self.command, "description": "Run it"}


@dataclass
class Call:
    """One of Coordinator's MCP tools."""

    tool: str

    def call(self, tools):
        if "exec_command" in tools:
            return f"mcp__coordinator.{self.tool}", {}
        return f"mcp__coordinator__{self.tool}" if "Bash" in tools else f"coordinator_{self.tool}", {}


class Ask:
    """A multiple-choice question to the user."""

    def call(self, tools):
        options = [{"label": label, "description": f"Indent with {label}"} for label in ("tabs", "spaces")]
        question = {"question": "Tabs or spaces?", "header": "Indent", "options": options}
        if "message_user" in tools:
            return "message_user.request_user_input", {"questions": [question | {"id": "indent"}]}
        name = "AskUserQuestion" if "AskUserQuestion" in tools else "question"
        return name, {"questions": [question | {"multiSelect": False}]}


class Limit:
    """The account's usage limit, which resets in an hour."""


@dataclass
class Fail:
    """A fault of the model's service, by its name in `FAULTS`, or "dropped" for a connection that is cut.

    It answers every request until `ModelServer.forget`. `retry_after` is the wait that it asks for, in seconds.
    """

    name: str
    retry_after: float | None = None


# Each fault as Anthropic's API and OpenAI's give it: the status, the error's type or code, and its message.
FAULTS = {
    "overloaded": (
        (529, "overloaded_error", "Overloaded"),
        (503, "server_is_overloaded", "The engine is currently overloaded, please try again later."),
    ),
    "server-error": (
        (500, "api_error", "Internal server error"),
        (500, "server_error", "The server had an error while processing your request."),
    ),
    "rate-limit": (
        (429, "rate_limit_error", "This request would exceed the rate limit for your organization."),
        (429, "rate_limit_exceeded", "Rate limit reached for requests."),
    ),
    "full-context": (
        (400, "invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum"),
        (200, "context_length_exceeded", "Your input exceeds the context window of this model."),
    ),
    "logged-out": (
        (401, "authentication_error", "invalid x-api-key"),
        (401, "invalid_api_key", "Incorrect API key provided."),
    ),
    "no-credit": (
        (400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
        (429, "insufficient_quota", "You exceeded your current quota, please check your plan and billing details."),
    ),
}


@dataclass
class Request:
    body: dict

    @property
    def tools(self):
        return [tool.get("name") for tool in self.body.get("tools") or []]

    @property
    def is_conversation(self):
        """Not a side call, such as for a title."""
        return bool(self.tools) and not (self.body.get("text") or {}).get("format")

    @property
    def prompts(self):
        """All that the user has said in this context."""
        return [text for kind, text in self._entries() if kind == "user"]

    @property
    def prompt(self):
        """What this request answers: None if that is a tool's result."""
        kind, text = list(self._entries())[-1]
        return text if kind == "user" else None

    def mentions(self, text):
        return bool(self.count(text))

    def count(self, text):
        return json.dumps(self.body, ensure_ascii=False).count(text)

    def _entries(self):
        for item in self.body.get("messages") or self.body["input"]:
            content = item.get("content")
            if item.get("type", "").endswith("_output"):
                yield "result", ""
            elif item.get("role") == "user":
                for block in [{"text": content}] if isinstance(content, str) else content:
                    if block.get("type") == "tool_result":
                        yield "result", ""
                    elif not (text := block.get("text", "")).startswith(_AGENTS_OWN):
                        yield "user", pasted[2] if (pasted := _PASTE.fullmatch(text)) else text.strip()


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answers = deque()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def will(self, *answers):
        self.answers.extend(answers)

    def choose_answer(self, request):
        return self.answers.popleft() if self.answers else Say()

    def turns(self):
        """The prompt of each turn that has begun."""
        return [request.prompt for request in self.requests if request.prompt is not None]

    def forget(self):
        self.requests.clear()
        self.answers.clear()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        """`requests` is the log."""

    def do_POST(self):
        request = Request(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        with suppress(ConnectionError):  # the agent was interrupted or killed
            if "count_tokens" in self.path:
                self._send(200, {"input_tokens": 1})
            elif self.server.answers and isinstance(fault := self.server.answers[0], Fail):
                self.server.requests += [request] * request.is_conversation
                self._fail(fault)
            elif request.is_conversation:
                answer = self.server.choose_answer(request)
                self.server.requests.append(request)
                self._answer(request, answer)
            elif request.mentions("risk_level"):  # Codex's own reviewer
                self._answer(request, Say('{"outcome": "allow"}'))
            else:
                self._answer(request, Say('{"title": "A task"}' if request.mentions("json_schema") else "A task"))

    def _answer(self, request, answer):
        anthropic = "/messages" in self.path
        match answer:
            case Limit():
                return self._refuse(anthropic)
            case Hold(release):
                release.wait(120)
                answer = Say()
            case Say(first=first) | Run(first=first) if first:
                first()
        call = None if isinstance(answer, Say) else answer.call(request.tools)
        events = (_messages if anthropic else _responses)(request, None if call else answer.text, call)
        lines = (f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n" for kind, data in events)
        return self._send(200, "".join(lines), {"content-type": "text/event-stream"})

    def _fail(self, fault):
        if fault.name == "dropped":
            return self.connection.shutdown(socket.SHUT_RDWR)
        status, kind, message = FAULTS[fault.name]["/messages" not in self.path]
        error = {"type": kind, "code": kind, "message": message}
        if status == 200:  # OpenAI reports it inside the stream
            failed = json.dumps({"type": "response.failed", "response": {"status": "failed", "error": error}})
            return self._send(200, f"event: response.failed\ndata: {failed}\n\n", {"content-type": "text/event-stream"})
        wait = fault.retry_after and {"retry-after": fault.retry_after, "retry-after-ms": int(fault.retry_after * 1000)}
        return self._send(status, {"type": "error", "error": error}, wait)

    def _refuse(self, anthropic):
        resets_at = int(time.time()) + 3600
        kind = "rate_limit_error" if anthropic else "usage_limit_reached"
        error = {"type": kind, "message": "The usage limit has been reached", "resets_at": resets_at}
        headers = {"x-should-retry": "false", "anthropic-ratelimit-unified-status": "rejected"}
        self._send(429, {"type": "error", "error": error}, headers | {"anthropic-ratelimit-unified-reset": resets_at})

    def _send(self, status, body, headers=None):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in (
            {"content-type": "application/json", "content-length": len(data)} | (headers or {})
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)


def _messages(request, text, call):
    key, usage = secrets.token_hex(12), {"input_tokens": 70, "cache_read_input_tokens": 30, "output_tokens": 5}
    message = {"id": f"msg_{key}", "type": "message", "role": "assistant", "model": request.body["model"]}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{key}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    yield "message_start", {"message": message | {"content": [], "usage": usage}}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage}
    yield "message_stop", {}


def _responses(request, text, call):
    key = secrets.token_hex(12)
    if call:
        namespace, _, name = call[0].rpartition(".")
        item = {"type": "function_call", "call_id": f"call_{key}", "name": name, "arguments": json.dumps(call[1])}
        item |= {"namespace": namespace} if namespace else {}
    else:
        content = [{"type": "output_text", "text": text}]
        item = {"type": "message", "id": f"msg_{key}", "role": "assistant", "content": content}
    yield "response.created", {"response": {"id": f"resp_{key}"}}
    yield "response.output_item.done", {"output_index": 0, "item": item}
    usage = {
        "input_tokens": 100,
        "input_tokens_details": {"cached_tokens": 30},
        "output_tokens": 5,
        "total_tokens": 105,
    }
    yield "response.completed", {"response": {"id": f"resp_{key}", "usage": usage}}
