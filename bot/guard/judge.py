"""The guard's calls to the service. No write passes without an answer from there."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tenacity import AsyncRetrying, retry_if_exception, stop_after_delay, wait_exponential

from bot.client import Answer, Client, answer_or_refuse
from bot.domain.errors import Kind, Refusal
from bot.domain.guard.settings import GuardSettings
from bot.domain.operations import guarding
from bot.domain.operations.base import Operation
from bot.domain.operations.guarding import Act, Ending
from bot.domain.operations.steps import Permission
from bot.environment import ClientSettings
from bot.guard.errors import RefusedError, UnavailableError

PATIENCE = 45  # seconds for which a write waits for the service, as over a restart
_LONG_PATIENCE = 24 * 3600  # for what goes on in the background
_MOST_UNREPORTED = 30  # beyond this, refusals are not kept for a service that is away
_POLL_SECONDS = 20
_AWAY = (Kind.SERVICE_UNAVAILABLE, Kind.TIMEOUT, Kind.AUDIT_FAILED)
_ENDED = "Coordinator refused this because your handoff has ended, so stop and change nothing on GitHub."


@dataclass(frozen=True)
class ReadAccess:
    token: str
    bases: tuple[str, ...]  # the branches that the agent's work starts from


@dataclass
class Passage:
    """A write that may pass. Whoever passes it on fills in how it ended."""

    handoff_id: str
    reviewed_head: str
    ending: Ending = "unknown"
    detail: str = ""
    opened: int | None = None


class Judge:
    def __init__(self, settings: GuardSettings) -> None:
        self._client = Client(ClientSettings(settings.service_url, Path("/"), settings.token))
        self._access: ReadAccess | None = None
        self._background: set[asyncio.Task[Any]] = set()
        self._questions: dict[str, asyncio.Task[Answer]] = {}

    async def allow_read(self, refused_token: str = "") -> ReadAccess:
        """Return what a read needs. While the service is away, its last answer stands."""
        fields, known = {"refused_token": refused_token}, None if refused_token else self._access
        try:
            answer = await self._call(guarding.AllowRead, fields, 0 if known else PATIENCE)
        except UnavailableError:
            if known:
                return known
            raise
        except RefusedError:
            self._access = None
            raise
        self._access = ReadAccess(answer["token"], tuple(answer["bases"]))
        return self._access

    async def try_write(self, act: Act) -> None:
        """Raise RefusedError if this write would be refused now."""
        await self._call(guarding.BeginWrite, {"act": asdict(act), "is_trial": True}, PATIENCE)

    @asynccontextmanager
    async def passing(self, act: Act) -> AsyncIterator[Passage]:
        """Enter once the write is allowed and on record, and report its outcome on leaving."""
        answer = await self._call(guarding.BeginWrite, {"act": asdict(act)}, PATIENCE)
        passage = Passage(answer["handoff_id"], answer["reviewed_head"])
        try:
            yield passage
        finally:
            outcome = {"ending": passage.ending, "detail": passage.detail, "opened": passage.opened}
            reporting = self._report_later(guarding.EndWrite, {"audit_id": answer["audit_id"], **outcome})
            await asyncio.wait([reporting], timeout=2)  # if the service is away, the agent need not wait for it

    def _report_later(self, operation: type[Operation], fields: Mapping[str, object]) -> asyncio.Task[None]:
        """Return a task that tries until the service has heard it."""

        async def report() -> None:
            with suppress(RefusedError, UnavailableError):
                await self._call(operation, fields, _LONG_PATIENCE)

        task = asyncio.create_task(report())
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return task

    async def record_refusal(self, request: str, why: str) -> str:
        """Have a refusal put on record, and return the sentence for the agent."""
        fields = {"request": request, "why": why}
        try:
            answer = await self._call(guarding.RecordRefusal, fields, 0)
        except RefusedError as refusal:
            return str(refusal)
        except UnavailableError:
            if len(self._background) < _MOST_UNREPORTED:
                self._report_later(guarding.RecordRefusal, fields)
            return f"Coordinator refused this because {why}; you may do on GitHub only what your brief allows."
        return str(answer["sentence"])

    def ask_owner(self, subject: str, tool: str, text: str) -> asyncio.Task[Answer]:
        """Return the task that waits for the owner's decision on a subject, which is asked about only once.

        The request stays open when the agent's command gives up, so a later try finds the decision.
        """
        earlier = self._questions.get(subject)
        if not earlier or (earlier.done() and not earlier.result()["decision"]):
            request = {"key": secrets.token_hex(8), "tool": tool, "text": text, "wait": _POLL_SECONDS}
            self._questions[subject] = asyncio.create_task(self._await_decision(request))
        return self._questions[subject]

    async def _await_decision(self, request: Mapping[str, object]) -> Answer:
        try:
            while (answer := await self._call(Permission, request, _LONG_PATIENCE))["waiting"]:
                await asyncio.sleep(0.2)  # a service that is stopping answers at once
        except (RefusedError, UnavailableError):
            return {"decision": None}
        return answer

    async def _call(self, operation: type[Operation], fields: Mapping[str, object], patience: float) -> Answer:
        retrying = AsyncRetrying(
            retry=retry_if_exception(lambda error: isinstance(error, Refusal) and error.kind in _AWAY),
            stop=stop_after_delay(patience),
            wait=wait_exponential(multiplier=0.1, max=2),
            reraise=True,
        )
        try:
            return await retrying(
                asyncio.to_thread, lambda: answer_or_refuse(self._client.call(operation, fields, seconds=PATIENCE))
            )
        except Refusal as refusal:
            if refusal.kind in (Kind.FORBIDDEN, Kind.UNAUTHORIZED):
                raise RefusedError(str(refusal) if refusal.kind == Kind.FORBIDDEN else _ENDED) from None
            cause = str(refusal).rstrip(".")
            message = f"Coordinator could not judge this, so nothing was sent ({cause}); try again in a minute."
            raise UnavailableError(message) from None
