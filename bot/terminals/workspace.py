"""Checkouts, artifacts and finish checks, probed on the machine where they lie.

Whatever is probed in a handoff's own repository is probed confined, as its agent is.
"""

import hashlib
import math
import os
import posixpath
import re
from collections.abc import Sequence

from bot.certificates import trusted_roots
from bot.domain import refs
from bot.domain.agents import Artifact
from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.policy.model import FinishCheck
from bot.terminals import git
from bot.terminals.confinement.confiner import Confiner
from bot.terminals.git import Subcommand
from bot.terminals.hosts.local import NOT_RUNNABLE, LocalHost, last_line
from bot.terminals.pools.inside import ChangedFile, Inside
from bot.terminals.pools.record import find_record_around
from bot.terminals.protocol import Host, Ran

_FINGERPRINT_SECONDS = 300
_GIT_SECONDS = 60
_NO_CHECKOUT = re.compile(r"not a git repository|cannot change to .*No such file|must be run in a work tree")
_MAKES_A_COMMIT = (
    r"(?:commit|revert|am)\b|cherry-pick: (?!fast-forward$)"
    r"|(?:rebase|pull)[^:\n]*\((?:pick|reword|squash|fixup|continue)\)|(?:merge|pull) ?[^\n]*: Merge made"
)

# It prints the kind, the size, and then a line for each file or link.
_FINGERPRINT = r"""
export LC_ALL=C
sum=sha256sum; command -v sha256sum >/dev/null || sum='shasum -a 256'
tree() { find . -name .git -prune -o "$@"; }
if [ -f "$1" ]; then
    echo file && wc -c <"$1" && $sum <"$1"
elif [ -d "$1" ]; then
    cd "$1" && echo folder &&
    tree -type f -exec wc -c {} + | awk '$2 ~ /^\.\// { size += $1 } END { printf "%.0f\n", size }' &&
    tree -type f -exec $sum {} + &&
    tree -type l -exec sh -c 'for link; do printf "link %s -> %s\n" "$link" "$(readlink "$link")"; done' sh {} +
elif [ -e "$1" ]; then
    echo "it is neither a file nor a folder" >&2; exit 1
else
    echo missing; echo 0
fi
"""

# Its output is dropped, as it may be endless. ssh keeps 255 for itself, and does not end a command when it is ended.
_CHECK = """
limit=$1; shift
if [ "$limit" ] && command -v timeout >/dev/null; then set -- timeout -s KILL "$limit" "$@"; fi
"$@" >/dev/null 2>&1
code=$?; [ $code = 255 ] && exit 1; exit $code
"""
_KILLED = range(129, 160)
_CURL_REFUSED = 7


class Workspace:
    def __init__(self, machine: str, host: Host, confiner: Confiner | None = None) -> None:
        self._machine = machine
        self._host = host
        self._confiner = confiner

    def remotes(self, cwd: str) -> list[str]:
        """Return the GitHub repositories that a checkout's remotes name, or the one that a handoff's was made for."""
        if found := find_record_around(self._host, cwd):
            _, record = found
            return [record.repo]  # its agent can rewrite its remotes
        return sorted({repo for _, url in self.remote_urls(cwd) if (repo := repo_at(url))})

    def remote_urls(self, cwd: str) -> list[tuple[str, str]]:
        """Return each remote's name and address: first as `insteadOf` rewrites it, and then as it is written."""
        written = self.git(cwd, "config", "--get-regexp", r"^remote\..*\.url$") or ""
        rewritten = re.findall(r"^(\S+)\t(.+?) \((?:fetch|push)\)", self.git(cwd, "remote", "-v") or "", re.MULTILINE)
        return [*rewritten, *re.findall(r"^remote\.(\S+)\.url (.+)$", written, re.MULTILINE)]

    def run(self, argv: Sequence[str], cwd: str) -> tuple[int, str]:
        """Run one of Coordinator's own probes, and return its exit code and output."""
        ran = self._run_for(cwd, argv, cwd=cwd, timeout=10)
        return ran.code, ran.out.decode(errors="replace")

    def is_dirty(self, cwd: str, *paths: str) -> bool:
        """Return whether the checkout, or one of these paths in it, has uncommitted changes."""
        literal = (f":(literal){path}" for path in paths)
        return bool(self.git(cwd, "status", "--porcelain", "--untracked-files=normal", "--", *literal))

    def list_changed_files(self, worktree: str) -> list[ChangedFile]:
        """List the files that have been changed in a handoff's repository."""
        if not (inside := self._find_confinement(worktree)):
            message = f"Coordinator did not make {worktree}, or it has been deleted."
            raise Refusal(Kind.INVALID_STATE, message, "Look at the work's branch.")
        return inside.list_changed_files()

    def has_commit(self, cwd: str, sha: str) -> bool:
        """Return whether the checkout has the commit with this hash."""
        if not re.fullmatch(r"[0-9a-fA-F]{7,64}", sha):
            return False
        found = self.git(cwd, "rev-parse", "--verify", "--quiet", f"{sha}^{{commit}}") or ""
        return found.startswith(sha.lower())  # a branch can be named like a commit

    def made_commit(self, cwd: str, sha: str) -> bool:
        """Return whether HEAD's reflog says that a commit was made here, rather than fetched or checked out."""
        if not self.has_commit(cwd, sha) or not self.git(cwd, "rev-parse", "--verify", "--quiet", "HEAD"):
            return False
        moves = self.git(cwd, "log", "--walk-reflogs", "-n", "1000", "--format=%H %gs", "HEAD", "--") or ""
        return bool(re.search(rf"^{sha.lower()}\w* (?:{_MAKES_A_COMMIT})", moves, re.MULTILINE))

    def fingerprint(self, path: str) -> Artifact:
        """Return the size, hash and commit of a file or folder."""
        if not posixpath.isabs(path):
            raise invalid(f"The artifact {path[:200]!r} is not an absolute path.", "Give its whole path.")
        ran = self._run_for(path, ["sh", "-c", _FINGERPRINT, "sh", path], cwd=None, timeout=_FINGERPRINT_SECONDS)
        if ran.code:
            message = f"{path[:200]} cannot be read on {self._host.name}: {last_line(ran)}"
            raise Refusal(Kind.COMMAND_FAILED, message, "Name a file or folder that the service's user can read.")
        kind, size, *entries = ran.out.split(b"\n")
        if kind == b"missing":
            return Artifact(path=path, machine=self._machine, kind="missing")
        is_file = kind == b"file"
        folder, name = posixpath.split(path) if is_file else (path, ".")
        commit = self.git(folder, "rev-parse", "--verify", "--quiet", "HEAD", needs_git=False)
        return Artifact(
            path=path,
            machine=self._machine,
            kind="file" if is_file else "folder",
            size=int(size),
            sha256=entries[0][:64].decode() if is_file else hashlib.sha256(b"\n".join(sorted(entries))).hexdigest(),
            commit=commit or None,
            dirty=self.is_dirty(folder, name) if commit else None,
        )

    def check(self, check: FinishCheck, cwd: str | None) -> bool:
        """Return whether the condition is met for an agent that works in `cwd`. A Refusal if that cannot be told."""
        seconds = check.timeout_seconds
        if check.url:
            status = self._status(check.url, seconds) if self._is_local else self._status_by_curl(check.url, seconds)
            return status == check.status
        assert check.run
        folder = posixpath.join(cwd or "", check.cwd) if check.cwd else cwd
        limit = "" if self._is_local else str(math.ceil(seconds) + 1)
        try:
            ran = self._run_for(cwd or "", ["sh", "-c", _CHECK, "sh", limit, *check.run], cwd=folder, timeout=seconds)
        except Refusal as refusal:
            raise (_too_slow(seconds) if refusal.kind == Kind.TIMEOUT else refusal) from None
        if ran.code in NOT_RUNNABLE or ran.code in _KILLED or ran.code < 0:
            raise self._cannot_run(f"`{check.run[0]}`: {last_line(ran)}")
        return ran.code == 0

    def _run_for(self, path: str, argv: Sequence[str], *, cwd: str | None, timeout: float) -> Ran:
        """Run a command about a path, confined if that lies in a handoff's repository."""
        if inside := self._find_confinement(path):
            return inside.try_run(argv, cwd=cwd, timeout=timeout)
        return self._host.run(argv, cwd=cwd, timeout=timeout)

    def _find_confinement(self, path: str) -> Inside | None:
        if self._confiner and (found := find_record_around(self._host, path)):
            return Inside(self._host, self._confiner, *found)
        return None

    @property
    def _is_local(self) -> bool:
        return isinstance(self._host, LocalHost)

    def _status(self, url: str, seconds: float) -> int | None:
        """None if nothing listens there, which is an answer: the work may be to bring that server up."""
        import httpx  # slow to import, and few policies have such a check

        try:
            with httpx.stream("GET", url, timeout=seconds, verify=trusted_roots()) as response:
                return response.status_code
        except httpx.TimeoutException:
            raise _too_slow(seconds) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            if isinstance(error, httpx.ConnectError) and "refused" in str(error):
                return None
            raise self._cannot_run(str(error)) from None

    def _status_by_curl(self, url: str, seconds: float) -> int | None:
        curl = ["curl", "-qgsS", "-o", "/dev/null", "-w", "%{http_code}", "-m", f"{seconds + 1:g}", "--url", url]
        ran = self._host.run(curl, timeout=seconds)
        if ran.code not in (0, _CURL_REFUSED):
            raise self._cannot_run(last_line(ran))
        return int(ran.out) or None

    def _cannot_run(self, why: str) -> Refusal:
        message = f"The check cannot run on {self._host.name}: {why}"
        return Refusal(
            Kind.COMMAND_FAILED, message, "Correct it under [checks] in the policy, or install what it needs."
        )

    def git(self, cwd: str, subcommand: Subcommand, *arguments: str, needs_git: bool = True) -> str | None:
        """Return what git prints, or None outside a checkout or where git finds nothing."""
        if inside := self._find_confinement(cwd):
            ran = inside.try_git(cwd, subcommand, arguments, _GIT_SECONDS)
        else:
            ran = self._host.run(git.command(cwd, subcommand, *arguments), timeout=_GIT_SECONDS)
        if ran.code == 0:
            return os.fsdecode(ran.out).strip()
        if ran.code == 1 or _NO_CHECKOUT.search(ran.err) or (ran.code == 127 and not needs_git):
            return None
        message = f"git failed in {cwd} on {self._host.name}: {last_line(ran)}"
        raise Refusal(Kind.COMMAND_FAILED, message, "Check that the service's user can run `git status` there.")


def repo_at(url: str) -> str | None:
    """Return the repository that a remote's address names, as `owner/name`."""
    return refs.find_repo(re.sub(r"^(?=[\w-]+:[^/])", "git@", url))  # an ssh alias needs no user


def _too_slow(seconds: float) -> Refusal:
    return Refusal(
        Kind.TIMEOUT, f"The check did not end in {seconds:g} s.", "Raise its `timeout_seconds` in the policy."
    )
