"""A real bare repository, which holds the branches of one of the sandbox's repositories."""

import os
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

NO_COMMIT = "0" * 40

_CONFIG = """
[receive]
    hideRefs = refs/pull
    fsckObjects = true
    maxInputSize = 2g
    autogc = false
    unpackLimit = 1
[uploadpack]
    allowFilter = true
    allowReachableSHA1InWant = true
"""
_REFUSE_LARGE_FILES = """#!/bin/sh
grep -v ' 00000000000000000000' | cut -d' ' -f2 | git rev-list --objects --stdin --not --all |
git cat-file --batch-check='%(objectsize) %(rest)' | awk '$1 > 104857600 {
    print "error: GH001: Large files detected. " $2 " exceeds the file size limit of 100.00 MB"; exit 1
}'
"""


class LoggedCommit(NamedTuple):
    sha: str
    parents: tuple[str, ...]
    message: str


class ChangedFile(NamedTuple):
    path: str
    status: str  # "added", "removed" or "modified"
    additions: int
    deletions: int


class BareRepository:
    """Runs git in one bare repository, with none of the user's configuration."""

    def __init__(self, path: Path, default_branch: str) -> None:
        self.path = path
        # Both are given commits, which never change, and are asked at every reading of a pull request.
        self.list_changes, self.find_merge_base = cache(self._list_changes), cache(self._find_merge_base)
        self.environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "GIT_DIR": str(path),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_COMMITTER_NAME": "GitHub",
            "GIT_COMMITTER_EMAIL": "noreply@example.com",
        }
        (path / "hooks").mkdir(parents=True)
        self.run("init", "--bare", "--template=", f"--initial-branch={default_branch}")
        with (path / "config").open("a", encoding="utf-8") as config:
            config.write(_CONFIG)
        (path / "hooks/pre-receive").write_text(_REFUSE_LARGE_FILES, encoding="utf-8")
        (path / "hooks/pre-receive").chmod(0o755)

    def run(self, *arguments: str, text: str = "", **variables: str) -> str:
        """Run git with `text` as its input, and return what it printed."""
        return subprocess.run(
            ["git", *arguments],
            input=text.encode(),
            env=self.environment | variables,
            cwd=self.path,
            capture_output=True,
            check=True,
        ).stdout.decode(errors="replace")

    def list_refs(self, prefix: str = "") -> dict[str, str]:
        """Return the object that each ref under `prefix` points at, by the rest of its name."""
        rows = (line.split(" ") for line in self.run("for-each-ref", "--format=%(refname) %(objectname)").splitlines())
        return {name.removeprefix(prefix): sha for name, sha in rows if name.startswith(prefix)}

    def list_branches(self) -> dict[str, str]:
        """Return the head of each branch."""
        return self.list_refs("refs/heads/")

    def list_commits(self, head: str, *, since: str | None = None) -> list[LoggedCommit]:
        """Return the commits that `head` has and `since` lacks, oldest first. Without `since`, only `head` itself."""
        log = self.run(
            "log", "-z", "--reverse", "--topo-order", "--format=%H %P%n%B", f"^{since}" if since else "-1", head
        )
        entries = (entry.partition("\n") for entry in log.split("\0") if entry)
        return [LoggedCommit(names[:40], tuple(names.split()[1:]), message.strip()) for names, _, message in entries]

    def _list_changes(self, base: str, head: str) -> list[ChangedFile]:
        """Return the files that `head` has changed since it left `base`."""
        diff = ["diff", "-z", "--no-renames", f"{base}...{head}"]
        letters = self.run(*diff, "--name-status").split("\0")[:-1:2]
        changes = []
        for letter, row in zip(letters, self.run(*diff, "--numstat").split("\0")[:-1], strict=True):
            added, deleted, path = row.split("\t", 2)
            status = {"A": "added", "D": "removed"}.get(letter, "modified")
            changes.append(ChangedFile(path, status, int(added.replace("-", "0")), int(deleted.replace("-", "0"))))
        return changes

    def _find_merge_base(self, base: str, head: str) -> str | None:
        """Return the newest commit that both have, or None if their histories are unrelated."""
        try:
            return self.run("merge-base", base, head).strip()
        except subprocess.CalledProcessError:
            return None

    def merge_trees(self, base: str, head: str) -> str | None:
        """Return the tree that a merge would have, or None if they conflict."""
        if self.find_merge_base(base, head) == base:
            return f"{head}^{{tree}}"
        try:
            return self.run("merge-tree", "--write-tree", base, head).strip()
        except subprocess.CalledProcessError:
            return None

    def write_tree(self, parent: str | None, files: Mapping[str, str]) -> str:
        """Return a tree that is the parent's, with these files written into it."""
        index = str(self.path / "sandbox-index")
        self.run("read-tree", parent or "--empty", GIT_INDEX_FILE=index)
        blobs = {path: self.run("hash-object", "-w", "--stdin", text=text).strip() for path, text in files.items()}
        entries = "".join(f"100644 {blob}\t{path}\n" for path, blob in blobs.items())
        self.run("update-index", "--index-info", text=entries, GIT_INDEX_FILE=index)
        return self.run("write-tree", GIT_INDEX_FILE=index).strip()

    def write_commit(self, tree: str, parents: list[str], message: str, login: str) -> str:
        """Make a commit that no branch points at yet, and return its hash."""
        author = {"GIT_AUTHOR_NAME": login, "GIT_AUTHOR_EMAIL": f"{login}@example.com"}
        options = [word for parent in parents for word in ("-p", parent)]
        return self.run("commit-tree", *options, tree, text=f"{message}\n", **author).strip()

    def find_lfs_object(self, oid: str) -> Path:
        """Return where the LFS object of that SHA-256 is kept, whether or not it is there."""
        return self.path / "lfs/objects" / oid[:2] / oid[2:4] / oid
