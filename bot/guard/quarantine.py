"""The objects that an agent pushes, which the guard reads before it passes them on.

They are kept in a folder of the guard's own, which borrows the objects of the owner's clone. git computes the name of
each from its content, so nothing rests on the agent's repository.
"""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bot.domain.guard.requests import NotAllowedError
from bot.guard.login import Login, end_process

LARGEST_PUSH = 2 << 30  # as on GitHub
WORKFLOWS = ".github/workflows"
_CHUNK = 256 << 10
_FETCH_SECONDS = 600
_SETTINGS = (
    "core.bigFileThreshold=1m",  # larger files are hashed as a stream
    "core.deltaBaseCacheLimit=8m",
    "core.packedGitWindowSize=8m",
    "core.packedGitLimit=32m",
    "core.fsync=none",
    "core.hooksPath=/dev/null",
    "gc.auto=0",
    "maintenance.auto=false",
    "fetch.writeCommitGraph=false",
)
_GIT = ("git", "--no-replace-objects", *(word for setting in _SETTINGS for word in ("-c", setting)))


class WorkflowChange(NamedTuple):
    identity: str  # the same for every push that leaves the workflows the same
    diff: str


class Quarantine:
    def __init__(self, login: Login, folder: Path) -> None:
        self._login, self._folder = login, folder
        self._variables: dict[str, str] = {}

    async def prepare(self) -> None:
        """Make the folder, if that is not done yet."""
        if not self._variables:
            objects = await self._login.run("git", "rev-parse", "--git-path", "objects") or ""
            for name in ("info", "pack"):
                (self._folder / name).mkdir(parents=True, exist_ok=True)
            (self._folder / "info" / "alternates").write_text(f"{Path(self._login.checkout, objects)}\n")
            self._variables = {"GIT_OBJECT_DIRECTORY": str(self._folder), "LC_ALL": "C"}

    async def receive_pack(self, chunks: AsyncIterable[bytes]) -> Path:
        """Check and store a pack, and return its file. It stays, as a later push builds on it."""
        await self.prepare()
        options = ("--stdin", "--fsck-objects", "--threads=1", f"--max-input-size={LARGEST_PUSH}")
        process = await self._login.start(*_GIT, "index-pack", *options, variables=self._variables, stderr=None)
        assert process.stdin and process.stdout
        try:
            async for chunk in chunks:
                if process.stdin.is_closing():
                    break
                process.stdin.write(chunk)
                with suppress(ConnectionError):
                    await process.stdin.drain()
            process.stdin.close()
            name = (await process.stdout.readline()).removeprefix(b"pack\t").strip().decode(errors="replace")
            await process.stdout.read()
            await process.wait()
        finally:
            end_process(process)
            if process.returncode != 0:
                for partial in self._folder.glob("pack/tmp_*"):
                    partial.unlink()
        if process.returncode:
            raise NotAllowedError("its objects are malformed (see `git fsck`) or larger than 2 GiB")
        return self._folder / "pack" / f"pack-{name}.pack"

    async def find_workflow_change(
        self, commit: str, before: str | None, base_tips: Mapping[str, str]
    ) -> WorkflowChange | None:
        """Return how a pushed commit changes the workflows, or None if it is proved not to.

        It does not if they are as on its branch `before`, as on a base branch, or as where it forks from one. GitHub
        has named those commits. They are fetched only if what the owner's clone last saw gives no proof.
        """
        bases = list(base_tips.values())
        tips = [before, *bases] if before else bases
        last_seen = [f"refs/remotes/{self._login.remote}/{name}" for name in base_tips]
        if await self._keeps_workflows(commit, tips, [*bases, *last_seen]):
            return None
        if tips:
            options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")
            await self._git("fetch", *options, "--", self._login.remote, *tips, seconds=_FETCH_SECONDS)
        if await self._keeps_workflows(commit, tips, bases):
            return None
        workflows = await self._list_workflows(commit)
        start = before or next(iter([*await self._find_forks(commit, bases), *bases]), None)
        diff = start and await self._git("diff-tree", "--patch-with-stat", "--text", start, commit, "--", WORKFLOWS)
        if workflows is None or not diff:
            raise NotAllowedError(f"the guard cannot tell whether it changes {WORKFLOWS}")
        return WorkflowChange(workflows, diff)

    async def _keeps_workflows(self, commit: str, tips: Sequence[str], bases: Sequence[str]) -> bool:
        pushed, *known = await asyncio.gather(*map(self._list_workflows, [commit, *tips]))
        if pushed is not None and pushed not in known:
            known += [await self._list_workflows(fork) for fork in await self._find_forks(commit, bases)]
        return pushed is not None and pushed in known

    async def _find_forks(self, commit: str, bases: Sequence[str]) -> list[str]:
        return [fork for base in bases if (fork := await self._git("merge-base", commit, base))]

    async def _list_workflows(self, commit: str) -> str | None:
        """Return the entry of the workflows' folder: "" if there is none, and None if it cannot be told."""
        return await self._git("ls-tree", "--full-tree", f"{commit}^{{commit}}", "--", WORKFLOWS)

    async def _git(self, *arguments: str, seconds: float = 60) -> str | None:
        return await self._login.run(*_GIT, *arguments, variables=self._variables, seconds=seconds)


async def read_pack(path: Path) -> AsyncIterator[bytes]:
    """Yield a stored pack in small pieces."""
    with path.open("rb") as pack:
        while chunk := pack.read(_CHUNK):
            yield chunk
