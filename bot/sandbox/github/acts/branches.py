"""Real branches, for the repositories that `host_git` has given a bare repository."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from bot.sandbox.github.acts.issues import IssueActs
from bot.sandbox.github.bare import NO_COMMIT, BareRepository
from bot.sandbox.github.model import Commit, Pull, Push, Repo, User
from bot.sandbox.github.world import atomic

_BRANCHES = "refs/heads/"


class BranchActs(IssueActs):
    @atomic
    def host_git(self, repo: str, files: Mapping[str, str] | None = None) -> Path:
        """Give a repository real git data, with these files in its first commit. Returns the bare repository."""
        place = self.repo(repo)
        place.git = BareRepository(self.folder / f"{place.id}.git", place.default_branch)
        self.commit_files(repo, files or {"README.md": f"# {place.name}\n"}, "Start")
        return place.git.path

    def git_url(self, repo: str) -> str:
        """Return the address from which git clones the repository."""
        return f"{self.repo(repo).url}.git"

    def branches(self, repo: str) -> dict[str, str]:
        """Return the head of each real branch."""
        return self.repo(repo).bare.list_branches()

    @atomic
    def commit_files(
        self,
        repo: str,
        files: Mapping[str, str],
        message: str = "Change",
        *,
        branch: str | None = None,
        start: str | None = None,
        by: str | None = None,
    ) -> str:
        """Commit files as on GitHub's pages, and return the commit.

        A new branch starts from the default one. With the commit `start`, any branch is forced to start from that.
        """
        place, heads = self.repo(repo), self.branches(repo)
        actor, branch = self._actor(place, by), branch or place.default_branch
        parent = start or heads.get(branch) or heads.get(place.default_branch)
        tree = place.bare.write_tree(parent, files)
        sha = place.bare.write_commit(tree, [parent] if parent else [], message, actor.login)
        self._move_branch(place, branch, heads.get(branch, NO_COMMIT), sha, actor)
        return sha

    @atomic
    def delete_branch(self, repo: str, branch: str, *, by: str | None = None) -> None:
        """Delete a real branch as git or the API does, which closes the pull requests from it and into it."""
        place = self.repo(repo)
        self._move_branch(place, branch, self.branches(repo)[branch], NO_COMMIT, self._actor(place, by))

    @atomic
    def record_push(self, push: Push) -> None:
        """Take note of a ref that a client has moved in the bare repository, as every push over HTTP does."""
        self.pushes.append(push)
        self._follow_ref(self.repo(push.repo), push.ref, push.before, push.after, self.user(push.login))

    def _move_branch(self, repo: Repo, branch: str, before: str, after: str, actor: User) -> None:
        repo.bare.run("update-ref", _BRANCHES + branch, after, before)
        self._follow_ref(repo, _BRANCHES + branch, before, after, actor)

    def _follow_ref(self, repo: Repo, ref: str, before: str, after: str, actor: User) -> None:
        """Bring the open pull requests up to date with a ref that has moved, and send the webhooks."""
        self._emit("push", None, repo, actor, ref=ref, before=before, after=after)
        if after != NO_COMMIT and ref.startswith(_BRANCHES):
            self._read_commits(repo, after, None, actor)
        for pull in repo.open_pulls:
            if not pull.base_sha or ref not in (_BRANCHES + pull.branch, _BRANCHES + pull.base):
                continue
            if after == NO_COMMIT:
                if ref == _BRANCHES + pull.base:
                    self._record(pull, "base_ref_deleted", actor)
                self.close(pull.ref, by=actor.login)
                continue
            self._compare_branches(pull, actor)
            if ref == _BRANCHES + pull.branch:
                pull.updated_at = int(self.now())
                self._notify(pull, "synchronize", actor, before=before, after=after)

    def _compare_branches(self, pull: Pull, pusher: User) -> None:
        """Read a pull request's commits from its real branch, and whether they conflict with its base."""
        repo, heads = pull.repo, pull.repo.bare.list_branches()
        head, pull.base_sha = heads[pull.branch], heads[pull.base]
        ahead = self._read_commits(repo, head, pull.base_sha, pusher)
        pull.commits = ahead or self._read_commits(repo, head, None, pusher)
        pull.conflicts, pull.merge_tried = repo.bare.merge_trees(pull.base_sha, head) is None, False
        pull.is_behind = repo.bare.find_merge_base(pull.base_sha, head) != pull.base_sha
        repo.bare.run("update-ref", f"refs/pull/{pull.number}/head", head)

    def _read_commits(self, repo: Repo, head: str, since: str | None, pusher: User) -> list[Commit]:
        commits = []
        for sha, parents, message in repo.bare.list_commits(head, since=since):
            commits.append(repo.commits.get(sha) or self._commit(repo, pusher, message, sha))
            commits[-1].parents = parents
        return commits

    def _commit(self, repo: Repo, author: User, message: str, sha: str | None = None) -> Commit:
        sha = sha or hashlib.sha256(str(next(self._ids)).encode()).hexdigest()[:40]
        repo.commits[sha] = Commit(sha, author, message, int(self.now()))
        return repo.commits[sha]
