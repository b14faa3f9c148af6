"""Reading a REST request: a read, or one write from a table."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote

from bot.domain.guard.requests import ApiWrite, NotAllowedError, check_fields, name_head, read_object, show
from bot.domain.operations.guarding import Act, Action

LONGEST_TARGET = 8192
_REPO = r"/repos/(?P<repo>[\w-]+/[\w.-]+)"
_NUMBER = r"(?P<number>[1-9]\d{0,8})"
_TARGET = re.compile(r"(/[!-\"$->@-~]*)(?:\?([!-\"$-~]*))?")  # printable ASCII, with no fragment


class _Route(NamedTuple):
    method: str
    path: str  # after the repository's
    action: Action
    required: Mapping[str, type] = {}
    optional: Mapping[str, type] = {}


_ROUTES = (
    _Route(
        "POST",
        "/pulls",
        "open_pull",
        {"head": str, "base": str, "title": str},
        {"body": str, "draft": bool, "maintainer_can_modify": bool},
    ),
    _Route("PATCH", f"/pulls/{_NUMBER}", "edit_pull", {}, {"title": str, "body": str, "base": str}),
    _Route("POST", f"/issues/{_NUMBER}/comments", "comment", {"body": str}),
    _Route("POST", f"/issues/{_NUMBER}/labels", "add_labels", {"labels": list}),
    _Route("DELETE", f"/issues/{_NUMBER}/labels/(?P<label>[^/]+)", "remove_labels"),
    _Route("PATCH", f"/issues/{_NUMBER}", "close", {"state": str}, {"state_reason": str}),
    _Route(
        "PUT",
        f"/pulls/{_NUMBER}/merge",
        "merge",
        {},
        {"merge_method": str, "commit_title": str, "commit_message": str, "sha": str},
    ),
)


def split_target(target: str) -> tuple[str, str]:
    """Return a request's path, without an Enterprise Server's prefix, and its query. Both stay encoded."""
    match = _TARGET.fullmatch(target) if len(target) <= LONGEST_TARGET else None
    if not match:
        raise NotAllowedError("its address is too long, or has characters that need encoding")
    path = "/graphql" if match[1] == "/api/graphql" else re.sub(r"^/api/v3(/|$)", "/", match[1])
    decoded = unquote(path)
    if "//" in path or "\\" in decoded or {".", ".."} & set(decoded.split("/")):
        raise NotAllowedError("its path is not a plain one")
    return path, match[2] or ""


def parse_rest(method: str, path: str, query: str, body: bytes) -> ApiWrite | None:
    """Return the write that a request makes, or None if it only reads. Raises NotAllowedError for any other."""
    if method in ("GET", "HEAD"):
        return None
    for route in _ROUTES:
        match = re.fullmatch(_REPO + route.path, path, re.ASCII)
        if match and method == route.method:
            if query:  # GitHub reads fields from there too
                raise NotAllowedError("a write must have its fields in its body, and none in its address")
            return _build_write(route, match, body)
    raise NotAllowedError(f"no brief allows {show(f'{method} {path}')}")


def _build_write(route: _Route, match: re.Match[str], body: bytes) -> ApiWrite:
    fields = check_fields(read_object(body), route.required, route.optional)
    if fields.get("state", "closed") != "closed":
        raise NotAllowedError("no brief allows reopening an item")
    repo, named, path = match["repo"].lower(), match.groupdict(), match[0]
    labels = tuple(fields.get("labels", ()))
    if "label" in named:
        labels = (unquote(named["label"]),)
        path = path[: match.start("label")] + quote(labels[0], safe="")
    ref = ""
    if "head" in fields:
        owner, colon, branch = fields["head"].partition(":")
        is_own_owner = colon and owner.lower() == repo.partition("/")[0]
        fields["head"] = branch if is_own_owner else fields["head"]
        ref = name_head(fields["head"])
    act = Act(
        route.action,
        repo=repo,
        number=int(named["number"]) if "number" in named else None,
        ref=ref,
        base=fields.get("base", ""),
        commit=fields.get("sha", ""),
        labels=labels,
    )
    return ApiWrite(act, route.method, path, fields)
