"""The agent's `gh`. A read goes out under a token for one repository, and a write under the owner's login."""

import asyncio
import json
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import httpx
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from bot.domain.guard import graphql, rest
from bot.domain.guard.marks import mark_comment
from bot.domain.guard.requests import ApiWrite, NotAllowedError, show
from bot.domain.guard.settings import GuardSettings
from bot.guard.bodies import read_body, stream_answer
from bot.guard.clients import Clients
from bot.guard.errors import UnavailableError, explain_failure
from bot.guard.judge import Judge, Passage
from bot.guard.login import Login

_REQUEST_HEADERS = ("accept", "graphql-features", "x-github-api-version", "time-zone", "user-agent")
_ANSWER_HEADERS = ("content-type", "link", "retry-after", "x-github-enterprise-version", "x-github-request-id")
_RESERVED_SHARE = 0.2  # of the App's rate limit, which the agents' reads leave for the service


class ApiRelay:
    def __init__(self, settings: GuardSettings, judge: Judge, login: Login, clients: Clients) -> None:
        self._api_url, self._judge, self._login, self._clients = settings.api_url, judge, login, clients
        self._hosts = {urlsplit(url).hostname for url in (settings.api_url, settings.web_url)}
        self._writing = asyncio.Lock()  # so that each write is judged with the outcome of the last one known
        self._paused_until: dict[bool, float] = {}  # for GraphQL and for REST

    async def answer(self, request: Request) -> Response:
        """Pass a request on to GitHub's API, or raise the reason for not doing so."""
        host = request.headers.get("host", "")
        if host.partition(":")[0].lower() not in self._hosts:
            raise NotAllowedError(f"{show(host)} is not the API of this repository's GitHub")
        target = b"?".join(filter(None, [request.scope["raw_path"], request.scope["query_string"]]))
        path, query = rest.split_target(target.decode("latin-1"))
        body = await read_body(request)
        given = request.headers.items()
        headers = {name: value for name, value in given if name in _REQUEST_HEADERS and value.isascii()}
        if path == graphql.PATH and request.method == "POST":
            write = graphql.parse_graphql(body)
        else:
            write, body = rest.parse_rest(request.method, path, query, body), b""
        if write:
            async with self._writing:
                return await self._write(write, headers)
        return await self._read(request.method, path, query, headers, body)

    def _locate(self, path: str) -> str:
        url = self._api_url + path
        return url.replace("/api/v3/graphql", "/api/graphql") if path == graphql.PATH else url

    async def _read(self, method: str, path: str, query: str, headers: dict[str, str], body: bytes) -> Response:
        """httpx follows a redirect, as to a log's storage, and drops the token on leaving GitHub's API."""
        is_graphql, token = path == graphql.PATH, (await self._judge.allow_read()).token
        if (wait := self._paused_until.get(is_graphql, 0) - time.time()) > 0:
            raise UnavailableError(f"GitHub's rate limit is nearly spent; try again in {wait // 60 + 1:.0f} minutes.")
        url = self._locate(path) + (f"?{query}" if query else "")
        answer = await self._send(method, url, headers, token, body, follow=not body)
        if answer.status_code == 401:
            await answer.aclose()
            token = (await self._judge.allow_read(refused_token=token)).token
            answer = await self._send(method, url, headers, token, body, follow=not body)
        self._note_rate_limit(answer, is_graphql=is_graphql)
        if is_graphql:
            whole = graphql.drop_project_errors(await _read_whole(answer))
            return Response(whole, answer.status_code, _keep_headers(answer))
        return StreamingResponse(stream_answer(answer), answer.status_code, _keep_headers(answer))

    def _note_rate_limit(self, answer: httpx.Response, *, is_graphql: bool) -> None:
        left, limit, reset = (answer.headers.get(f"x-ratelimit-{name}", "") for name in ("remaining", "limit", "reset"))
        is_shared = answer.headers.get("x-ratelimit-resource", "core") in ("core", "graphql")
        if is_shared and all(map(str.isdigit, (left, limit, reset))) and int(left) < int(limit) * _RESERVED_SHARE:
            self._paused_until[is_graphql] = int(reset)

    async def _write(self, write: ApiWrite, headers: dict[str, str]) -> Response:
        async with self._judge.passing(write.act) as passage:
            passage.ending, passage.detail = "failed", "There is no GitHub login on the machine."
            token = await self._login.find_api_token()
            passage.ending, passage.detail = "unknown", "GitHub gave no answer."
            body = json.dumps(write.build_body(_choose_changes(write, passage))).encode()
            answer = await self._send(write.method, self._locate(write.path), headers, token, body, follow=False)
            try:
                told = json.loads(await _read_whole(answer), object_hook=_drop_tokens)
            except ValueError:
                told = {"message": f"GitHub answered with HTTP {answer.status_code}."}
            _note_outcome(passage, write, answer, told)
        if answer.status_code == 401:
            self._login.forget_credentials()
            raise UnavailableError("GitHub refused the owner's login; ask the owner to run `gh auth login`.")
        if answer.is_redirect:
            raise NotAllowedError("GitHub redirects it to a place that was not judged")
        return JSONResponse(told, answer.status_code)

    async def _send(
        self, method: str, url: str, headers: Mapping[str, str], token: str, body: bytes, *, follow: bool
    ) -> httpx.Response:
        own = {"authorization": f"token {token}"} | ({"content-type": "application/json"} if body else {})
        client = self._clients.get_for_api()
        request = client.build_request(method, url, headers={**headers, **own}, content=body or None)
        try:
            return await client.send(request, stream=True, follow_redirects=follow)
        except httpx.HTTPError as error:
            raise explain_failure(error) from None


async def _read_whole(answer: httpx.Response) -> bytes:
    try:
        return await answer.aread()
    except httpx.HTTPError as error:
        raise explain_failure(error) from None


def _choose_changes(write: ApiWrite, passage: Passage) -> dict[str, str]:
    """Return what the guard adds to a write: a comment gets its mark, and a merge takes only the reviewed commit."""
    if write.act.action == "comment":
        return {"body": mark_comment(write.fields["body"], passage.handoff_id)}
    if write.act.action == "merge":
        return {"expectedHeadOid" if write.mutation else "sha": passage.reviewed_head}
    return {}


def _drop_tokens(fields: dict[str, Any]) -> dict[str, Any]:
    """GitHub's description of a private repository can hold a token for cloning it as the caller."""
    return {name: value for name, value in fields.items() if name != "temp_clone_token"}


def _note_outcome(passage: Passage, write: ApiWrite, answer: httpx.Response, told: Any) -> None:
    """Fill in how a write ended, and take the guard's own field out of the answer."""
    fields = told if isinstance(told, dict) else {}
    result = next(iter((fields.get("data") or {}).values()), None) if write.mutation else fields
    if answer.is_success and result is not None and not fields.get("errors"):
        passage.ending, passage.detail = "done", ""
        if write.act.action == "open_pull":
            passage.opened = ((result.pop(graphql.OPENED_ALIAS, None) or {}) if write.mutation else result).get(
                "number"
            )
        return
    # A mutation can take effect although GitHub then fails to finish its answer.
    is_refused = not answer.is_success or all(error.get("type") for error in fields.get("errors") or [{}])
    passage.ending = "failed" if is_refused and not answer.is_server_error else "unknown"
    passage.detail = f"HTTP {answer.status_code}: {fields.get('message') or json.dumps(fields.get('errors'))}"


def _keep_headers(answer: httpx.Response) -> dict[str, str]:
    return {name: answer.headers[name] for name in _ANSWER_HEADERS if name in answer.headers}
