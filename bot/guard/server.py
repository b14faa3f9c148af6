"""The guard's HTTP server: who may speak to it, which relay answers, how a refusal is told, and when it ends."""

import asyncio
import hmac
import os
import shutil
import signal
import socket
import traceback
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import anyio
import psutil
import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from bot.domain.guard.requests import NotAllowedError, show
from bot.domain.guard.settings import GuardSettings
from bot.guard.api import ApiRelay
from bot.guard.clients import Clients
from bot.guard.errors import RefusedError, UnavailableError
from bot.guard.git import GitRelay
from bot.guard.judge import Judge
from bot.guard.lfs import LfsRelay
from bot.guard.login import Login
from bot.guard.quarantine import Quarantine
from bot.guard.remotes.lookup import Remotes

Handler = Callable[[Request], Awaitable[Response]]
_WATCH_SECONDS = 0.5
_CALLS_AT_ONCE = 32  # to the service, where a permission request waits
_WRONG_KEY = "Coordinator refused this because this guard is another handoff's; use your own `git` and `gh` as set up."


class Guard:
    """The ASGI application behind both the socket of `gh` and the port of git."""

    def __init__(self, settings: GuardSettings, objects: Path) -> None:
        self._key, self._login, self._judge = settings.key, Login(settings), Judge(settings)
        self._clients = Clients(self._login)
        self._remotes, self._quarantine = Remotes(self._login, self._clients), Quarantine(self._login, objects)
        self._api = ApiRelay(settings, self._judge, self._login, self._clients)
        self._lfs = LfsRelay(self._judge, self._remotes, self._clients)
        git = GitRelay(self._judge, self._remotes, self._quarantine)
        self._routes: dict[tuple[str, str], Handler] = {
            ("GET", "/git/info/refs"): git.advertise,
            ("POST", "/git/git-upload-pack"): git.fetch,
            ("POST", "/git/git-receive-pack"): git.push,
            ("POST", "/lfs/objects/batch"): self._lfs.batch,
        }

    async def warm_up(self) -> None:
        """Look up what the agent's first push and pull request need, while the agent is still starting."""
        with suppress(RefusedError, UnavailableError):  # a request that needs it meets the fault again, and tells it
            await self._quarantine.prepare()
            await self._remotes.find(for_push=True)
            await self._judge.allow_read()
            await self._login.find_api_token()
            self._clients.get_for_api()
            await anyio.sleep(0)  # which loads its back end, for httpx and Starlette

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(ClientDisconnect):
            response = await self._answer(Request(scope, receive))
            await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        path = request.scope["path"]
        described = f"{request.method} {path[:200]}"
        key = request.headers.get("authorization", "").rpartition(" ")[2]
        if not hmac.compare_digest(key.encode(), self._key.encode()):
            await self._judge.record_refusal(described, "it lacks this guard's key")
            return _tell(path, _WRONG_KEY, 403)
        try:
            return await self._choose_handler(request.method, path)(request)
        except NotAllowedError as why:
            return _tell(path, await self._judge.record_refusal(described, str(why)), 403)
        except RefusedError as refusal:
            return _tell(path, str(refusal), 403)
        except UnavailableError as failure:
            return _tell(path, str(failure), 503)

    def _choose_handler(self, method: str, path: str) -> Handler:
        if (method, path) in self._routes:
            return self._routes[method, path]
        if path.startswith("/lfs/transfers/"):
            return self._lfs.transfer
        if path.startswith(("/git/", "/lfs/")):
            raise NotAllowedError(f"no brief allows {show(f'{method} {path}')}")
        return self._api.answer


def _tell(path: str, sentence: str, status: int) -> Response:
    """Return a sentence in the form that the client shows to its user."""
    if path.startswith("/git/"):
        return PlainTextResponse(sentence + "\n", status)
    if path.endswith("/graphql"):  # at any other status, `gh` prints the raw body
        return JSONResponse({"errors": [{"message": sentence}]})
    return JSONResponse({"message": sentence}, status)


def serve(settings: GuardSettings, listeners: Sequence[socket.socket], folder: Path, launcher: int) -> NoReturn:
    """Serve until the launching process ends or a signal comes. Then end, with every command that was started."""
    objects = folder / f"objects-{os.getpid()}"
    signal.signal(signal.SIGTERM, lambda *_: _end(settings, objects))
    try:
        asyncio.run(_serve(settings, listeners, objects, launcher))
    except psutil.NoSuchProcess:
        pass
    except Exception:
        traceback.print_exc()
    finally:
        _end(settings, objects)


async def _serve(settings: GuardSettings, listeners: Sequence[socket.socket], objects: Path, launcher: int) -> None:
    window, guard = psutil.Process(launcher), Guard(settings, objects)
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_CALLS_AT_ONCE))
    config = uvicorn.Config(
        guard,
        interface="asgi3",
        http="h11",  # which limits the size of the headers
        lifespan="off",
        ws="none",
        log_level="warning",
        proxy_headers=False,
        timeout_keep_alive=120,
        timeout_graceful_shutdown=1,
    )
    serving = asyncio.create_task(uvicorn.Server(config).serve(list(listeners)))
    warming = asyncio.create_task(guard.warm_up())
    with suppress(psutil.NoSuchProcess):
        while not serving.done() and window.is_running() and window.status() != psutil.STATUS_ZOMBIE:
            await asyncio.wait([serving], timeout=_WATCH_SECONDS)
    warming.cancel()
    _end(settings, objects)  # here, as the loop's own end would wait for a call to the service


def _end(settings: GuardSettings, objects: Path) -> NoReturn:
    for folder in (objects, Path(settings.socket).parent):
        shutil.rmtree(folder, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)  # the guard leads a process group of its own
    raise SystemExit
