"""Test a note's claims on a machine. The programs are fixed here; a note supplies only what they look for."""

import re
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import PurePath, PurePosixPath

from bot.domain.errors import Refusal, invalid
from bot.domain.handovers.claims import PATH_KINDS, Claim, Finding
from bot.domain.packets.fields import in_words
from bot.terminals import git
from bot.terminals.hosts.local import NOT_RUNNABLE, LocalHost
from bot.terminals.workspace import Workspace

Run = Callable[[Sequence[str], str], tuple[int, str]]

MOST_CLAIMS = 200
MOST_HOSTS = 10

_FLAGS = dict(zip(PATH_KINDS, ("-e", "-r", "-w", "-x"), strict=True))
_INTERPRETER = re.compile(r"(?:python|node|ruby|perl|java|php|bun|deno|(?:ba|da|z)?sh)[\d.]*", re.IGNORECASE)
_REACH = """import socket, sys
host, port = sys.argv[1:]
socket.create_connection((host, int(port)), 3).close() if port else socket.getaddrinfo(host, None)"""

run_here: Run = Workspace("local", LocalHost("this host")).run


class Checkout:
    """A folder, on whichever machine `run` reaches."""

    def __init__(self, folder: str, run: Run | None = None, note: PurePath | None = None) -> None:
        self._folder, self._note = folder, note
        self._run = run or run_here
        self._python = "python3" if run else sys.executable
        if self._run(["test", "-d", "."], folder)[0]:
            raise invalid(f"{folder} is not a folder that can be entered.", "Check the path.")

    def ask(self, *argv: str) -> str | None:
        """Run a program in the folder, and give what it prints, or None if it fails."""
        code, out = self._run(argv, self._folder)
        return None if code else out.removesuffix("\n")

    def git(self, subcommand: git.Subcommand, *arguments: str) -> str | None:
        """Run git in the folder, and give what it prints, or None if it fails."""
        return self.ask(*git.command(".", subcommand, *arguments))

    @cached_property
    def root(self) -> str | None:
        """The top folder of the git checkout, or None if there is none."""
        return self.git("rev-parse", "--show-toplevel")

    @cached_property
    def branch(self) -> str | None:
        """The branch that is checked out. It is empty for a detached head, and None if git fails."""
        return self.git("branch", "--show-current")

    @cached_property
    def head(self) -> str | None:
        """The commit that is checked out, or None if there is none."""
        return self.git("rev-parse", "--verify", "--quiet", "HEAD")

    @cached_property
    def changes(self) -> dict[str, str] | None:
        """Git's two status letters for each uncommitted path."""
        out = self.git("status", "--porcelain", "-z", "--untracked-files=normal")
        return None if out is None else {entry[3:]: entry[:2] for entry in out.split("\0") if entry}

    @cached_property
    def processes(self) -> list[list[str]] | None:
        """The pid and the arguments of each process on the machine, or None if `ps` fails."""
        out = self.ask("ps", "-A", "-ww", "-o", "pid=", "-o", "args=")
        return None if out is None else [words for line in out.split("\n") if len(words := line.split()) > 1]

    def test(self, claims: Sequence[Claim], *, network: bool) -> tuple[Finding, ...]:
        """Test each claim, and give a finding for each. Hosts are tried only with `network`."""
        probes = {
            "branch": self._test_branch,
            "commit": self._test_commit,
            "tree": self._test_tree,
            "process": self._test_process,
        }
        findings, hosts = [], 0
        for place, claim in enumerate(claims):
            hosts += claim.kind == "host"
            if place >= MOST_CLAIMS:
                finding = Finding(claim, "unchecked", f"only the first {MOST_CLAIMS} claims are tested")
            elif claim.kind in ("branch", "commit", "tree") and self.root is None:
                finding = Finding(claim, "contradicted", "git finds no checkout here")
            elif claim.kind != "host":
                finding = probes.get(claim.kind, self._test_path)(claim)
            elif not network:
                finding = Finding(claim, "unchecked", "hosts are tried only on request")
            elif hosts > MOST_HOSTS:
                finding = Finding(claim, "unchecked", f"only the first {MOST_HOSTS} hosts are tried")
            else:
                finding = self._test_host(claim)
            findings.append(finding)
        return tuple(findings)

    def _test_branch(self, claim: Claim) -> Finding:
        here = f"is on `{in_words(self.branch)}`" if self.branch else "is on no branch"
        return _make_finding(claim, self.branch == claim.value, f"this checkout {here}")

    def _test_commit(self, claim: Claim) -> Finding:
        if not self.head or self.head.startswith(claim.value.lower()):
            return _make_finding(claim, bool(self.head), "this checkout has no commit")
        if counts := self.git("rev-list", "--left-right", "--count", f"HEAD...{claim.value}^{{commit}}", "--"):
            relation = "{} ahead of it and {} behind".format(*counts.split())
        else:
            relation = "and does not have that commit"
        return Finding(claim, "contradicted", f"this checkout is at `{self.head[:12]}`, {relation}")

    def _test_tree(self, claim: Claim) -> Finding:
        if self.changes is None:
            return Finding(claim, "unchecked", "git status failed")
        here = "dirty" if self.changes else "clean"
        only_the_note = [PurePath(self.root or "", path) for path in self.changes] == [self._note]
        return _make_finding(claim, here == claim.value or only_the_note, f"it is {here} here")

    def _test_path(self, claim: Claim) -> Finding:
        if re.search(r"[*?${<]", claim.value):
            return Finding(claim, "unchecked", "it is a pattern, not one path")
        path = next(
            (path for path in self._list_possible_paths(claim.value) if self.ask("test", "-e", path) is not None), None
        )
        if path is None and "/" not in claim.value and self.root:  # a bare name may lie in any folder
            found = self.git("ls-files", "-z", "--cached", "--others", "--exclude-standard", f":/*/{claim.value}")
            path = next((f"./{name}" for name in (found or "").split("\0") if name), None)
            path = path if path and self.ask("test", "-e", path) is not None else None
        if path is None:
            return Finding(claim, "contradicted", "it is missing here")
        holds = claim.kind == "path" or self.ask("test", _FLAGS[claim.kind], path) is not None
        return _make_finding(claim, holds, f"it is not {claim.kind} here")

    def _list_possible_paths(self, path: str) -> list[str]:
        if path.startswith("~/"):
            return [f"{self.ask('printenv', 'HOME') or '~'}{path[1:]}"]
        if path.startswith("/"):
            return [path]
        return [f"./{path}", *([f"{self.root}/{path}"] if self.root else [])]

    def _test_process(self, claim: Claim) -> Finding:
        if self.processes is None:
            return Finding(claim, "unchecked", "ps failed")
        wanted = _base_names(claim.value.lower().removeprefix("pid ").split())
        running = any(wanted == [pid] or _runs_program(wanted, _base_names(argv)) for pid, *argv in self.processes)
        return _make_finding(claim, running, "it is not running here")

    def _test_host(self, claim: Claim) -> Finding:
        host, _, port = claim.value.rpartition(":") if claim.value[-1] != "]" else ("", "", "")
        host, port = (host, port) if host else (claim.value, "")
        try:
            code, _ = self._run([self._python, "-I", "-c", _REACH, host.strip("[]"), port], self._folder)
        except Refusal as refusal:
            return Finding(claim, "unchecked", in_words(refusal.reason.message))
        if code in NOT_RUNNABLE:
            return Finding(claim, "unchecked", "python3 is not installed there")
        return _make_finding(claim, code == 0, "it does not answer from here" if port else "its name is not known here")


def _base_names(words: Sequence[str]) -> list[str]:
    return [PurePosixPath(word).name.rstrip(":").lower() for word in words]


def _runs_program(wanted: Sequence[str], argv: Sequence[str]) -> bool:
    """Tell whether a process with these arguments runs the wanted program.

    An editor that has `worker.py` open does not run it; an interpreter does.
    """
    if not wanted:
        return False
    same = wanted[0].rstrip("0123456789.") == argv[0].rstrip("0123456789.") and not wanted[0].isdecimal()
    scripted = _INTERPRETER.fullmatch(argv[0]) and "-c" not in argv[1:2] and wanted[0] in argv[1:4]
    return bool(same or scripted) and set(wanted[1:]) <= set(argv)


def _make_finding(claim: Claim, holds: bool, otherwise: str) -> Finding:
    return Finding(claim, "confirmed") if holds else Finding(claim, "contradicted", otherwise)
