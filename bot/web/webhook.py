"""`POST /webhook`. It answers 2xx only once what matters of the delivery is on disk."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor

import structlog
from githubkit.webhooks import verify
from pydantic_core import from_json
from starlette.types import Receive, Scope, Send

from bot.client import answered, refused
from bot.domain.errors import Kind, Refusal, invalid
from bot.flows.background.floods import Floods
from bot.flows.background.webhook_filter import WebhookFilter
from bot.flows.service import Service
from bot.store.database import Store
from bot.store.tables.jobs import Job
from bot.web.bodies import TooLargeError, header, read_body

SIZE_LIMIT = 25 << 20
log = structlog.get_logger()

_STORED, _IGNORED = (json.dumps(answered({"stored": stored})).encode() for stored in (True, False))
_UNSIGNED = Refusal(
    Kind.UNAUTHORIZED,
    "X-Hub-Signature-256 is missing, or does not match the body.",
    "Give the App and COORDINATOR_WEBHOOK_SECRET the same secret.",
)
_TOO_LARGE = invalid("The body is larger than 25 MB.", "Nothing is lost: polling finds what it was about.")
_NOT_JSON = invalid("The body is not a JSON object.", "Set the webhook's content type to application/json.")


class GroupCommit:
    """The writer of deliveries' jobs to the store.

    Deliveries that arrive during one commit share the next, and its one fsync.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._floods = store, Floods()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="commit")
        self._jobs: list[Job] = []
        self._waiters: list[asyncio.Future[None]] = []
        self._task: asyncio.Task[None] | None = None

    def add(self, jobs: list[Job]) -> asyncio.Future[None]:
        """Add jobs to the next commit. The future is done once they are on disk."""
        loop = asyncio.get_running_loop()
        self._jobs += jobs
        self._waiters.append(waiter := loop.create_future())
        if not self._task or self._task.done():
            self._task = loop.create_task(self._commit_waiting_jobs())
        return waiter

    async def _commit_waiting_jobs(self) -> None:
        while self._waiters:
            jobs, waiters, self._jobs, self._waiters = self._jobs, self._waiters, [], []
            spread = self._floods.spread(jobs, len(waiters), time.monotonic())
            commit = asyncio.wrap_future(self._thread.submit(self._store.add_jobs, *spread))
            await asyncio.wait([commit])
            for waiter in (waiter for waiter in waiters if not waiter.done()):
                if error := commit.exception():
                    waiter.set_exception(error)
                else:
                    waiter.set_result(None)


class Webhook:
    """The ASGI application that checks a delivery's signature, and stores the jobs that it calls for."""

    def __init__(self, service: Service, secret: str) -> None:
        self._secrets = [secret, *filter(None, [service.settings.old_webhook_secret])]
        self._filter, self._commits = WebhookFilter(service), GroupCommit(service.store)
        self.answers = dict.fromkeys((200, 202, 400, 401, 413, 503), 0)  # how often each status was given

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status, answer = await self._take_delivery(scope, receive)
        self.answers[status] += 1
        if isinstance(answer, Refusal):
            log.warning("webhook_refused", status=status, problem=answer.reason.message)
            answer = json.dumps(refused(answer)).encode()
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": answer})

    async def _take_delivery(self, scope: Scope, receive: Receive) -> tuple[int, bytes | Refusal]:
        try:
            body = await read_body(scope, receive, SIZE_LIMIT)
        except TooLargeError:
            return 413, _TOO_LARGE
        signature = header(scope, b"x-hub-signature-256").decode("latin-1")
        # githubkit would take SHA-1 as well, and raises on what is not ASCII.
        is_plain = signature.startswith("sha256=") and signature.isascii()
        if not (is_plain and any(verify(secret, body, signature) for secret in self._secrets)):
            return 401, _UNSIGNED
        try:
            payload = from_json(body)
        except ValueError:
            payload = None
        if not isinstance(payload, dict):
            return 400, _NOT_JSON
        try:
            if self._filter.is_stale:
                await asyncio.to_thread(self._filter.refresh)
            if not (jobs := self._filter.jobs(header(scope, b"x-github-event").decode("latin-1"), payload)):
                return 200, _IGNORED
            await self._commits.add(jobs)
        except Refusal as refusal:
            return 503, refusal
        return 202, _STORED
