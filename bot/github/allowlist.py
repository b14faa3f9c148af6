"""The one place that decides what may leave for GitHub. It lies beneath githubkit, so nothing goes around it."""

import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from urllib.parse import unquote

import httpx

from bot.domain.json_objects import refuse_repeated_keys
from bot.domain.policy.model import HOLD_LABELS, ISSUE_LABELS
from bot.github import queries
from bot.github.errors import forbidden
from bot.github.transport.endpoint import Endpoint

_ISSUES = r"/repos/[\w-]+/(?!\.+/)[\w.-]+/issues"
_MINT = re.compile(r"POST /app/installations/\d+/access_tokens")
_ADD_LABELS = re.compile(rf"POST {_ISSUES}/\d+/labels")
_REMOVE_LABEL = re.compile(rf"DELETE {_ISSUES}/\d+/labels/([^/?]+)")
_COMMENT = re.compile(rf"POST {_ISSUES}/\d+/comments|PATCH {_ISSUES}/comments/\d+")
_NEW_ISSUE = re.compile(rf"POST {_ISSUES}")


@dataclass
class AllowList(httpx.BaseTransport):
    inner: httpx.BaseTransport
    endpoint: Endpoint
    read_only: bool
    delegated_labels: Callable[[], Collection[str]]
    closed: bool = False

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        """Pass a request on if it goes to this GitHub, and is a read or an allowed write."""
        if not self.endpoint.holds(request.url):
            raise forbidden(f"{request.url.host} is not the GitHub that Coordinator is set up for.")
        if any("method" in name for name in request.headers):  # X-HTTP-Method-Override and its kin
            raise forbidden("A request may not override its method.")
        if request.method != "GET":
            self._check(request)
        return self.inner.handle_request(request)

    def close(self) -> None:
        """Refuse all further requests."""
        self.closed = True
        self.inner.close()

    def _check(self, request: httpx.Request) -> None:
        body = _fields(request.read())
        # The query string stays on the path, so that nothing matches: GitHub reads fields from there too.
        path = request.url.raw_path.decode()
        prefix = self.endpoint.prefix
        line = f"{request.method} {path.removeprefix(prefix)}" if path.startswith(prefix) else ""
        is_graphql = request.method == "POST" and request.url == self.endpoint.graphql
        if _MINT.fullmatch(line) or (is_graphql and body and body.get("query") in queries.ALL):
            return
        if self.read_only:
            raise forbidden("This is a dry run, which writes nothing to GitHub.", "Run without --dry-run.")
        if body is None or not self._allows(line, body):
            raise forbidden(
                f"Coordinator may not send this {request.method} {request.url.path}. It only comments, opens issues "
                f"(with no labels but {', '.join(ISSUE_LABELS)}), sets hold labels and adds delegated labels."
            )

    def _allows(self, line: str, body: dict[str, object]) -> bool:
        if _ADD_LABELS.fullmatch(line):
            return body.keys() == {"labels"} and _among(body["labels"], {*HOLD_LABELS, *self.delegated_labels()})
        if match := _REMOVE_LABEL.fullmatch(line):
            return not body and _among([unquote(match[1])], HOLD_LABELS)
        if _COMMENT.fullmatch(line):
            return body.keys() == {"body"}
        if _NEW_ISSUE.fullmatch(line):
            return body.keys() <= {"title", "body", "labels"} and _among(body.get("labels", []), ISSUE_LABELS)
        return False


def _fields(content: bytes) -> dict[str, object] | None:
    """The body's fields, or None unless it is a JSON object that every parser reads alike."""
    try:
        body = json.loads(content.decode() or "{}", object_pairs_hook=refuse_repeated_keys)
    except (ValueError, RecursionError):
        return None
    return body if isinstance(body, dict) else None


def _among(names: object, allowed: Collection[str]) -> bool:
    folded = {name.casefold() for name in allowed}
    return isinstance(names, list) and all(isinstance(name, str) and name.casefold() in folded for name in names)
