"""The client of the service's API, for the command line and MCP. Every agent-side command loads it: keep it light."""

import json
import os
import re
import socket
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.operations.base import SCHEMA_VERSION, Operation, route
from bot.domain.refs import find_repo
from bot.environment import SOCKET_SCHEME, ClientSettings, agent_token_path, env_file, setup_step
from bot.files import MissingFile, read_text
from bot.terminals import git

Answer = dict[str, Any]

CONNECT_SECONDS = 5
ANSWER_SECONDS = 120
SLOW_SECONDS = 3600

# These type into a pane, or fingerprint artifacts of any size.
_SLOW = frozenset({"send", "resend", "draft", "offer", "accept", "complete", "verify"})
_WAITS = {"await": "timeout", "events": "wait"}
_HEADER_VALUE = re.compile(r"[!-~]{1,512}")


def answered(fields: Mapping[str, Any]) -> Answer:
    """Make an answer from these fields, with the schema's version and no error unless they hold one."""
    return {"schema_version": SCHEMA_VERSION, "error": None, **fields}


def refused(refusal: Refusal) -> Answer:
    """Make the answer that reports a refusal, with its details."""
    return answered({**refusal.details, "error": refusal.reason.as_error()})


def answer_or_refuse(answer: Answer) -> Answer:
    """Give the answer back, or raise its error as a `Refusal`."""
    if error := answer["error"]:
        raise Refusal(error["kind"], error["message"], error["next_step"])
    return answer


@dataclass(frozen=True)
class Client:
    """A caller of the service's API.

    It speaks straight to `settings.url`: a token never goes to a proxy, and no redirect is followed.
    """

    settings: ClientSettings
    agent: str | None = None

    def call(self, operation: type[Operation], fields: Mapping[str, Any], *, seconds: float | None = None) -> Answer:
        """Send an operation, and give the service's answer, which may hold an error.

        Getting no answer raises a `Refusal`.
        """
        headers = self._credential_headers() | {"Content-Type": "application/json"}
        body = json.dumps(_resolve_local_paths(fields)).encode()
        seconds = seconds or time_limit(operation, fields)
        with closing(self._connect(min(seconds, CONNECT_SECONDS))) as connection:
            connection.sock.settimeout(seconds)
            try:
                prefix = "" if self._socket_path else urlsplit(self.settings.url).path
                connection.request("POST", f"{prefix}/api/{route(operation)}", body, headers)
                response = connection.getresponse()
                return self._parse_answer(response.status, response.read())
            except (OSError, HTTPException, UnicodeError) as error:
                raise self._explain_missing_answer(operation, error, seconds) from None

    def _credential_headers(self) -> dict[str, str]:
        if self.agent is not None and not _HEADER_VALUE.fullmatch(self.agent):
            raise invalid(f"{self.agent[:80]!r} is not an agent's name.", "Give --agent a name from the policy.")
        token = self._saved_token() or self.settings.token
        if not token:
            raise self._explain_missing_token()
        if not _HEADER_VALUE.fullmatch(token):
            raise Refusal(Kind.UNAUTHORIZED, "The token has characters that no token has.", "Copy it again, whole.")
        return {"Authorization": f"Bearer {token}"} | ({"X-Coordinator-Agent": self.agent} if self.agent else {})

    def _explain_missing_token(self) -> Refusal:
        missing = f"There is no token for the agent {self.agent}." if self.agent else "There is no token."
        issue = "On the service's host, the owner runs `coordinator token create --role {}`."
        if self.agent:
            next_step = (
                f"{issue.format(f'agent --agent {self.agent}')} On another host, export it as COORDINATOR_TOKEN."
            )
        elif self.settings.withheld:
            next_step = "Add --agent with your name in the policy. What only an owner may do, leave to the owner."
        elif env_file().exists():
            next_step = f"{issue.format('owner')} Save it in {env_file()} as COORDINATOR_TOKEN."
        else:
            next_step = f"Set COORDINATOR_TOKEN, if you have one. {setup_step()}"
        return Refusal(Kind.UNAUTHORIZED, f"{missing} {self.settings.withheld}".strip(), next_step)

    def _saved_token(self) -> str | None:
        if not self.agent:
            return None
        path = agent_token_path(self.settings.state_dir, self.agent)
        fix = "Check its owner, or COORDINATOR_STATE_DIR."
        try:
            return read_text(path, errors="replace", kind=Kind.UNAUTHORIZED, fix=fix).strip()
        except MissingFile:
            return None

    @property
    def _socket_path(self) -> str | None:
        return self.settings.url.removeprefix(SOCKET_SCHEME) if self.settings.url.startswith(SOCKET_SCHEME) else None

    def _connect(self, seconds: float) -> HTTPConnection:
        if self._socket_path:
            return _connect_to_tunnel(self._socket_path, seconds)
        url = urlsplit(self.settings.url)
        kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
        connection = kind(url.hostname or "", url.port or kind.default_port, timeout=seconds)
        try:
            connection.connect()
        except OSError as error:
            message = f"The service at {self.settings.url} cannot be reached: {error.strerror or error}."
            next_step = "Run `coordinator setup --service` or `coordinator serve`, or set COORDINATOR_URL to it."
            raise Refusal(Kind.SERVICE_UNAVAILABLE, message, next_step) from None
        return connection

    def _parse_answer(self, status: int, body: bytes) -> Answer:
        try:
            answer = json.loads(body)
        except (ValueError, RecursionError):
            answer = None
        if isinstance(answer, dict) and {"schema_version", "error"} <= answer.keys():
            return answer
        message = f"What answered at {self.settings.url}, with HTTP {status}, is not Coordinator's API."
        next_step = "Check COORDINATOR_URL, and that the service runs behind any proxy there."
        raise Refusal(Kind.SERVICE_UNAVAILABLE, message, next_step)

    def _explain_missing_answer(self, operation: type[Operation], error: Exception, seconds: float) -> Refusal:
        unsure = "It may have been done all the same. Look at `coordinator status` before you try again."
        next_step = "Check the service's log, and try again." if operation.idempotent else unsure
        if isinstance(error, TimeoutError):
            return Refusal(
                Kind.TIMEOUT, f"The service at {self.settings.url} gave no answer in {seconds:g} s.", next_step
            )
        message = f"The connection to {self.settings.url} ended without an answer."
        return Refusal(Kind.SERVICE_UNAVAILABLE, message, next_step)


def _connect_to_tunnel(path: str, seconds: float) -> HTTPConnection:
    connection = HTTPConnection("localhost")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.settimeout(seconds)
    try:
        connection.sock.connect(path)
    except OSError as error:
        connection.close()
        message = f"The service's ssh connection to this machine is down ({path}: {error.strerror or error})."
        next_step = "Try again in a minute. The service connects again by itself, and its log says why if it cannot."
        raise Refusal(Kind.SERVICE_UNAVAILABLE, message, next_step) from None
    return connection


def time_limit(operation: type[Operation], fields: Mapping[str, Any]) -> float:
    """Give the seconds for which to wait for the answer to an operation."""
    if name := _WAITS.get(operation.command):
        wait = fields.get(name, getattr(operation, name))
        return ANSWER_SECONDS + (wait if isinstance(wait, int | float) and 0 <= wait <= SLOW_SECONDS else SLOW_SECONDS)
    return SLOW_SECONDS if operation.command in _SLOW else ANSWER_SECONDS


def _resolve_local_paths(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Make the artifacts' paths absolute, and turn a project's folder into its repository.

    The service knows nothing of the caller's working folder. What has the wrong type is left for it to refuse.
    """
    fields = dict(fields)
    if isinstance(paths := fields.get("artifacts"), list | tuple):
        fields["artifacts"] = [_make_absolute(path) if path and isinstance(path, str) else path for path in paths]
    if (project := fields.get("project")) and isinstance(project, str):
        fields["project"] = _resolve_project(project)
    return fields


def _make_absolute(path: str) -> str:
    # Path.expanduser raises on a name such as "~draft".
    return str(Path(os.path.expanduser(path)).absolute())  # noqa: PTH111


def _resolve_project(project: str) -> str:
    if not os.path.isdir(folder := _make_absolute(project)):  # noqa: PTH112
        return project
    remotes = _read_remotes(folder)
    # In a fork, the issues are upstream's.
    for name in ("upstream", "origin", *remotes):
        if repo := find_repo(remotes.get(name, "")):
            return repo
    if repo := find_repo(project):
        return repo
    raise invalid(f"{folder} has no git remote that names a repository.", "Give the project as OWNER/REPO.")


def _read_remotes(folder: str) -> dict[str, str]:
    import subprocess

    command = git.command(folder, "config", "--get-regexp", r"^remote\..*\.url$")
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return {}
    return dict(re.findall(r"^remote\.(\S+)\.url (.+)$", done.stdout, re.MULTILINE))
