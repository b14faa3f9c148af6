"""The agent's Git LFS. GitHub's answer to a batch holds credentials, so the agent gets tickets in their place."""

import secrets
from dataclasses import dataclass
from typing import Any

import httpx
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from bot.domain.guard.lfs import parse_batch
from bot.domain.guard.requests import NotAllowedError
from bot.domain.operations.guarding import Act
from bot.guard.bodies import read_body, stream_answer
from bot.guard.clients import Clients
from bot.guard.errors import explain_failure
from bot.guard.judge import Judge
from bot.guard.remotes.lookup import Remotes
from bot.guard.remotes.protocol import LfsServer

MEDIA_TYPE = "application/vnd.git-lfs+json"
_JSON_HEADERS = {"Accept": MEDIA_TYPE, "Content-Type": MEDIA_TYPE}
_METHODS = {"download": "GET", "upload": "PUT", "verify": "POST"}
_MOST_TICKETS = 5000


@dataclass(frozen=True)
class _Ticket:
    method: str
    url: str
    headers: dict[str, str]


class LfsRelay:
    def __init__(self, judge: Judge, remotes: Remotes, clients: Clients) -> None:
        self._judge, self._remotes, self._clients = judge, remotes, clients
        self._tickets: dict[str, _Ticket] = {}

    async def batch(self, request: Request) -> Response:
        """Ask GitHub where to upload or download some files. One batch of uploads is one write in the record."""
        batch = parse_batch(await read_body(request))
        if batch["operation"] == "download":
            await self._judge.allow_read()
            return await self._ask(request, batch)
        async with self._judge.passing(Act("upload")) as passage:
            response = await self._ask(request, batch)
            passage.ending = "done" if response.status_code == 200 else "failed"
            passage.detail = f"{len(batch['objects'])} LFS file(s) were offered."
        return response

    async def _ask(self, request: Request, batch: dict[str, Any]) -> Response:
        remote = await self._remotes.find(for_push=batch["operation"] == "upload")
        server = await remote.find_lfs_server(batch["operation"])
        client = await self._clients.get_for_git(server.url)
        try:
            url, headers = f"{server.url}/objects/batch", server.headers | _JSON_HEADERS
            answer = await client.post(url, json=batch, headers=headers)
            told = answer.json()
            if answer.status_code != 200:
                return JSONResponse({"message": f"GitHub answered: {told['message']}"}, 422, media_type=MEDIA_TYPE)
            objects = [self._issue_tickets(each, server, str(request.base_url)) for each in told["objects"]]
        except (httpx.HTTPError, ValueError, LookupError, TypeError) as error:
            raise explain_failure(error) from None
        return JSONResponse({"transfer": "basic", "objects": objects}, media_type=MEDIA_TYPE)

    def _issue_tickets(self, entry: dict[str, Any], server: LfsServer, own_url: str) -> dict[str, Any]:
        actions = {}
        for name, action in (entry.get("actions") or {}).items():
            headers = {header.title(): value for header, value in (action.get("header") or {}).items()}
            is_same_server = httpx.URL(action["href"]).join("/") == httpx.URL(server.url).join("/")
            if is_same_server and not entry.get("authenticated"):
                headers = {header.title(): value for header, value in server.headers.items()} | headers
            ticket = secrets.token_hex(16)
            self._tickets[ticket] = _Ticket(_METHODS[name], action["href"], headers)
            actions[name] = {"href": f"{own_url}lfs/transfers/{ticket}"}
        while len(self._tickets) > _MOST_TICKETS:
            del self._tickets[next(iter(self._tickets))]
        kept = {name: entry[name] for name in ("oid", "size", "error") if name in entry}
        return kept | {"authenticated": True} | ({"actions": actions} if actions else {})

    async def transfer(self, request: Request) -> Response:
        """Stream one file to or from the address that a ticket stands for."""
        ticket = self._tickets.get(request.scope["path"].rpartition("/")[2])
        if not ticket or ticket.method != request.method:
            raise NotAllowedError("no batch has asked for this LFS transfer")
        if request.method == "GET":
            await self._judge.allow_read()
        else:
            await self._judge.try_write(Act("upload"))
        described = {
            name: request.headers[name] for name in ("Content-Length", "Content-Type") if name in request.headers
        }
        content = None if request.method == "GET" else request.stream()
        headers = ({"Accept": MEDIA_TYPE} if request.method == "POST" else {}) | described | ticket.headers
        client = await self._clients.get_for_git(ticket.url)
        outgoing = client.build_request(request.method, ticket.url, headers=headers, content=content)
        try:
            answer = await client.send(outgoing, stream=True, follow_redirects=request.method == "GET")
        except httpx.HTTPError as error:
            raise explain_failure(error) from None
        return StreamingResponse(stream_answer(answer), answer.status_code)
