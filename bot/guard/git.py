"""The agent's `git fetch` and `git push`, in the smart HTTP protocol. They can reach only one repository."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from bot.domain.guard import pktline
from bot.domain.guard.pktline import PushRequest
from bot.domain.guard.requests import BODY_LIMIT, NotAllowedError, show
from bot.domain.operations.guarding import Act
from bot.guard.bodies import prepend, read_body
from bot.guard.errors import RefusedError, UnavailableError
from bot.guard.judge import Judge
from bot.guard.quarantine import WORKFLOWS, Quarantine, WorkflowChange, read_pack
from bot.guard.remotes.lookup import Remotes
from bot.guard.remotes.protocol import Program

_LARGEST_FETCH_REQUEST = 10 << 20  # as in git's own server
_LONGEST_DIFF = 50_000  # bytes, within the limit of a permission request
_KEEP_ALIVE_SECONDS = 5
_PUSH_RESULT = "application/x-git-receive-pack-result"


class GitRelay:
    def __init__(self, judge: Judge, remotes: Remotes, quarantine: Quarantine) -> None:
        self._judge, self._remotes, self._quarantine = judge, remotes, quarantine
        self._refs: dict[str, str] = {}  # as GitHub last listed them for a push
        self._bases: dict[str, str] = {}  # the commit of each base branch among them
        self._receiving = asyncio.Lock()

    async def advertise(self, request: Request) -> Response:
        """Answer the request with which a fetch or a push begins."""
        service = request.query_params.get("service")
        if service == "git-receive-pack":
            program: Program = "git-receive-pack"
            body = pktline.narrow_advertisement(await self._list_push_refs())
        elif service == "git-upload-pack" and "version=2" in request.headers.get("git-protocol", ""):
            program = "git-upload-pack"
            await self._judge.allow_read()
            packets = await (await self._remotes.find(for_push=False)).advertise(program)
            if not packets or packets[0].strip() != b"version 2":
                raise UnavailableError("The git server does not speak version 2 of git's protocol; ask the owner.")
            body = b"".join(map(pktline.encode_packet, packets)) + pktline.FLUSH
        else:
            raise NotAllowedError("it is neither a push nor a fetch in version 2 of git's protocol")
        heading = pktline.encode_packet(f"# service={program}\n".encode()) + pktline.FLUSH
        return Response(heading + body, media_type=f"application/x-{program}-advertisement")

    async def _list_push_refs(self) -> list[bytes]:
        access = await self._judge.allow_read()
        packets = await (await self._remotes.find(for_push=True)).advertise("git-receive-pack")
        self._refs = pktline.list_refs(packets)
        self._bases = {base: tip for base in access.bases if (tip := self._refs.get(f"refs/heads/{base}"))}
        return packets

    async def fetch(self, request: Request) -> Response:
        """Pass on one request of a fetch, and stream its answer."""
        body, media_type = await read_body(request, _LARGEST_FETCH_REQUEST), "application/x-git-upload-pack-result"
        if body == pktline.FLUSH:  # before a large request, git tries whether it may
            return Response(media_type=media_type)
        if not body.endswith(pktline.FLUSH):
            raise NotAllowedError("it is not in git's format")
        await self._judge.allow_read()
        answer = (await self._remotes.find(for_push=False)).exchange("git-upload-pack", prepend(body))
        return StreamingResponse(prepend(await anext(answer, b""), answer), media_type=media_type)

    async def push(self, request: Request) -> Response:
        """Take in a push. A refusal goes into its report, which git shows beside the ref."""
        chunks = request.stream()
        packets, rest = await _read_commands(chunks)
        if not packets:  # before a large request, git tries whether it may
            return Response(media_type=_PUSH_RESULT)
        commands = pktline.parse_push(packets)
        try:
            await self._judge.try_write(_name_act(commands))
            async with self._receiving:
                pack = await self._quarantine.receive_pack(prepend(rest, chunks))
        except (NotAllowedError, RefusedError, UnavailableError) as error:
            async for _ in chunks:  # git reads no answer until it has sent everything
                pass
            return Response(await self._reject(commands, error), media_type=_PUSH_RESULT)
        return StreamingResponse(self._pass_on(commands, pack), media_type=_PUSH_RESULT)

    async def _pass_on(self, commands: PushRequest, pack: Path) -> AsyncIterator[bytes]:
        push = commands.require_one_update()
        try:
            if change := await self._quarantine.find_workflow_change(push.new, self._refs.get(push.ref), self._bases):
                async for waiting in self._await_permission(push.ref, change):
                    yield waiting
            # Once a push is on record it runs to its outcome, even if the agent's git has gone.
            yield await asyncio.shield(self._send(commands, pack))
        except (NotAllowedError, RefusedError, UnavailableError) as error:
            yield await self._reject(commands, error)

    async def _await_permission(self, ref: str, change: WorkflowChange) -> AsyncIterator[bytes]:
        """Keep git waiting until the owner allows the change. Raises if they do not."""
        diff = change.diff.encode()
        if len(diff) > _LONGEST_DIFF:
            raise NotAllowedError(f"its change to {WORKFLOWS} is too long to show to the owner")
        text = f"Push to {ref.removeprefix('refs/heads/')}, which changes {WORKFLOWS}:\n\n{change.diff}"
        question = self._judge.ask_owner(change.identity, "git push", text)
        if not question.done():
            yield pktline.encode_message(
                f"Coordinator is asking the owner, as this push changes {WORKFLOWS}. It goes on once they allow it."
            )
        while (await asyncio.wait([question], timeout=_KEEP_ALIVE_SECONDS))[1]:
            yield pktline.KEEP_ALIVE
        answer = question.result()
        if answer["decision"] != "allow":
            reason = f" ({show(answer['reason'])})" if answer.get("reason") else ""
            raise NotAllowedError(f"the owner has not allowed its change to {WORKFLOWS}{reason}")

    async def _send(self, commands: PushRequest, pack: Path) -> bytes:
        remote = await self._remotes.find(for_push=True)
        async with self._judge.passing(_name_act(commands)) as passage:
            request = prepend(commands.encode(), read_pack(pack))
            answer = b"".join([chunk async for chunk in remote.exchange("git-receive-pack", request)])
            passage.ending, passage.detail = pktline.read_report(answer)
        return answer

    async def _reject(self, commands: PushRequest, error: Exception) -> bytes:
        sentence = str(error)
        if isinstance(error, NotAllowedError):
            refs = " ".join(push.ref for push in commands.pushes[:10])
            sentence = await self._judge.record_refusal(f"push {refs}", str(error))
        return pktline.encode_rejection(commands, sentence)


def _name_act(commands: PushRequest) -> Act:
    push = commands.require_one_update()
    return Act("push", ref=push.ref, commit=push.new)


async def _read_commands(chunks: AsyncIterator[bytes]) -> tuple[list[bytes], bytes]:
    """Return the packets before a push's pack, and as much of the pack as has come with them."""
    received = b""
    async for chunk in chunks:
        received += chunk
        if split := pktline.split_packets(received):
            return split
        if len(received) > BODY_LIMIT:
            raise NotAllowedError("it pushes several refs at once")
    raise NotAllowedError("it is not in git's format")
