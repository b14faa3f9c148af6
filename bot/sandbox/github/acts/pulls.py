"""What people do to pull requests and commits."""

from collections.abc import Iterable

from bot.sandbox.github.acts.branches import BranchActs
from bot.sandbox.github.model import Commit, Edit, Item, LineComment, Pull, Review, Text, User
from bot.sandbox.github.world import atomic


class PullActs(BranchActs):
    @atomic
    def open_pull(
        self,
        repo: str,
        title: str,
        body: str = "",
        *,
        by: str | None = None,
        branch: str | None = None,
        base: str | None = None,
        draft: bool = False,
    ) -> str:
        """Open a pull request from a real branch, or else with one made-up commit by its author.

        Closing keywords in `body` link it, if `base` is the default branch.
        """
        place, at = self.repo(repo), int(self.now())
        author, number = self._actor(place, by), place.next_number()
        pull = place.items[number] = Pull(
            id=next(self._ids),
            repo=place,
            number=number,
            title=title,
            body=body,
            author=author,
            created_at=at,
            updated_at=at,
            branch=branch or f"change-{number}",
            base=base or place.default_branch,
            draft=draft,
            commits=[],
        )
        if place.git and pull.branch in place.git.list_branches():
            self._compare_branches(pull, author)
        else:
            pull.commits.append(self._commit(place, author, title))
        self._link(pull, author)
        self._notify(pull, "opened", author)
        return pull.ref

    @atomic
    def set_draft(self, pull: str, draft: bool, *, by: str | None = None) -> None:
        """Turn a pull request into a draft, or mark it ready for review."""
        item = self.pull(pull)
        actor = self._actor(item.repo, by or item.by)
        if item.draft != draft:
            item.draft = draft
            self._record(item, "convert_to_draft" if draft else "ready_for_review", actor)
            self._notify(item, "converted_to_draft" if draft else "ready_for_review", actor)

    @atomic
    def change_base(self, pull: str, base: str, *, by: str | None = None) -> None:
        """Aim a pull request at another branch."""
        item = self.pull(pull)
        actor, changes = self._actor(item.repo, by or item.by), {"base": {"ref": {"from": item.base}}}
        if item.base != base:
            item.base, item.closes = base, []
            if item.base_sha:
                self._compare_branches(item, actor)
            self._link(item, actor)
            self._record(item, "base_ref_changed", actor)
            self._notify(item, "edited", actor, changes=changes)

    @atomic
    def add_commit(self, repo: str, message: str = "Change", *, by: str | None = None, sha: str | None = None) -> str:
        """Make up a commit that belongs to no pull request, and return its hash."""
        return self._commit(self.repo(repo), self._actor(self.repo(repo), by), message, sha).sha

    @atomic
    def push(self, pull: str, message: str = "Change", *, by: str | None = None, sha: str | None = None) -> str:
        """Give a pull request a made-up commit, and return its hash.

        A new head, with no checks yet. `by` defaults to the pull request's author. A conflict stays.
        """
        item = self.pull(pull)
        author, before = self._actor(item.repo, by or item.by), item.head.sha
        item.commits.append(self._commit(item.repo, author, message, sha))
        item.updated_at, item.merge_tried, item.is_behind = item.head.at, False, False
        self._notify(item, "synchronize", author, before=before, after=item.head.sha)
        return item.head.sha

    @atomic
    def set_conflict(self, pull: str, conflicts: bool = True) -> None:
        """Make a pull request conflict with its base, or end that.

        A push to its base makes or ends a conflict. The pull request gets no webhook and no new `updated_at`.
        """
        item = self.pull(pull)
        item.conflicts = conflicts
        self._move_base(item, self._commit(item.repo, self._actor(item.repo, None), "Change"))

    def _move_base(self, pull: Pull, commit: Commit) -> None:
        for other in pull.repo.items.values():
            if isinstance(other, Pull) and other.base == pull.base:
                other.merge_tried, other.is_behind = False, True
        self._emit("push", None, pull.repo, commit.author, ref=f"refs/heads/{pull.base}", after=commit.sha)

    @atomic
    def head(self, pull: str) -> str:
        """Return the hash of a pull request's newest commit."""
        return self.pull(pull).head.sha

    @atomic
    def review(
        self,
        pull: str,
        state: str,
        body: str = "",
        *,
        comments: Iterable[tuple[str, int | tuple[int, int] | None, str]] = (),
        by: str | None = None,
    ) -> Review:
        """Submit a review, and return it.

        `state` is approved, changes_requested or commented. Each comment is (path, line, text), where the line may be a
        first and a last one, or None for the whole file.
        """
        if (state := state.lower()) not in ("approved", "changes_requested", "commented"):
            raise ValueError(f"A review cannot be submitted as {state}")
        item = self.pull(pull)
        author, at = self._actor(item.repo, by), int(self.now())
        if author is item.author and state != "commented":
            act = "approve" if state == "approved" else "request changes on"
            raise ValueError(f"Can not {act} your own pull request")
        lines = []
        for path, place, text in comments:
            first, last = place if isinstance(place, tuple) else (None, place)
            written = Text(id=next(self._ids), author=author, body=text, created_at=at)
            lines.append(LineComment(**vars(written), path=path, line=last, start_line=first))
        review = Review(
            id=next(self._ids),
            author=author,
            body=body,
            created_at=at,
            state=state,
            commit=item.head.sha,
            comments=lines,
        )
        item.reviews.append(review)
        self._notify_review(item, review, "submitted", author)
        return review

    @atomic
    def edit_review(self, pull: str, text: Text, body: str, *, by: str | None = None) -> None:
        """Replace the text of a review, or of one of its `comments`."""
        item = self.pull(pull)
        editor, changes = self._actor(item.repo, by), {"body": {"from": text.body}}
        text.body = body
        text.edits.append(Edit(editor, int(self.now())))
        if isinstance(text, Review):
            self._notify_review(item, text, "edited", editor, changes=changes)

    @atomic
    def merge(self, pull: str, *, by: str | None = None, method: str = "merge") -> str:
        """Merge a pull request by merge, squash or rebase, and return the new head of its base.

        On the default branch, that closes the linked issues and those that its commits name. The pull requests into
        its branch stay as they are until that is deleted.
        """
        item = self.pull(pull)
        if item.closed_at is not None or item.draft:
            raise ValueError(f"{pull} is closed or a draft")
        actor = self._actor(item.repo, by)
        message = f"Merge pull request #{item.number}" if method == "merge" else f"{item.title} (#{item.number})"
        sha = self._write_merge(item, method, message, actor) if item.base_sha else None
        item.merge = self._commit(item.repo, actor, message, sha)
        self._record(item, "merged", actor, commit=item.merge.sha)
        self.close(pull, by=actor.login)
        if item.base_sha:
            self._move_branch(item.repo, item.base, item.base_sha, item.merge.sha, actor)
        else:
            self._move_base(item, item.merge)
        closed: list[tuple[Item | None, str | None]] = [(self.find(linked.ref), None) for linked in item.closes]
        for commit in item.commits if item.base == item.repo.default_branch else ():
            closed += [(issue, commit.sha) for issue in self._closed_by(item, commit.message, markdown=False)]
        for issue, sha in closed:
            if issue and not issue.repo.archived:
                self.close(issue.ref, by=actor.login, commit=sha)
        if item.base_sha and item.repo.deletes_merged_branches:
            self.delete_merged_branch(pull, by=actor.login)
        return item.merge.sha

    @atomic
    def delete_merged_branch(self, pull: str, *, by: str | None = None) -> None:
        """Press "Delete branch" on a merged pull request. Those into its branch then go to its base, and stay open."""
        item = self.pull(pull)
        if not item.merge:
            raise ValueError(f"{pull} is not merged")
        for other in item.repo.open_pulls:
            if other.base == item.branch:
                self.change_base(other.ref, item.base, by=by or item.merge.author.login)
        self.delete_branch(item.repo.full_name, item.branch, by=by)

    def pull(self, ref: str) -> Pull:
        """Return the pull request of that reference."""
        if not isinstance(item := self.item(ref), Pull):
            raise LookupError(f"{ref} is not a pull request")
        return item

    def _write_merge(self, pull: Pull, method: str, message: str, actor: User) -> str:
        """Write the commits that bring a real branch into its base, and return the last."""
        git = pull.repo.bare
        base = tip = pull.base_sha = git.list_branches()[pull.base]
        for commit in pull.commits if method == "rebase" else [pull.head]:
            if not (tree := git.merge_trees(base, commit.sha)):
                raise ValueError(f"{pull.ref} conflicts with {pull.base}")
            parents = [tip, commit.sha] if method == "merge" else [tip]
            tip = git.write_commit(tree, parents, commit.message if method == "rebase" else message, actor.login)
        return tip

    def _notify_review(self, pull: Pull, review: Review, action: str, actor: User, **parts: object) -> None:
        pull.updated_at = int(self.now())
        parts["review"] = self.shapes.review(pull, review) | {"state": review.state}  # lower case, unlike in REST
        self._emit("pull_request_review", action, pull.repo, actor, pull_request=self.shapes.pull(pull), **parts)
