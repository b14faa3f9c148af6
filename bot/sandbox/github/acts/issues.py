"""What people do to issues, pull requests as issues, and comments. `by` defaults to the repository's owner."""

from collections.abc import Iterable
from dataclasses import replace

from bot.sandbox.github.acts.mentions import mentions
from bot.sandbox.github.acts.repos import RepoActs
from bot.sandbox.github.model import Comment, CrossReference, Edit, Event, Item, Label, Pull, User
from bot.sandbox.github.world import atomic


class IssueActs(RepoActs):
    @atomic
    def open_issue(
        self,
        repo: str,
        title: str,
        body: str = "",
        *,
        by: str | None = None,
        labels: Iterable[str] = (),
        age: float = 0,
        label_events: bool = True,
        label_webhooks: bool = True,
    ) -> str:
        """Open an issue, and return its reference.

        Opened `age` seconds ago. `labels` come as a template's do: in the author's name, whoever that is.
        """
        place, at = self.repo(repo), int(self.now() - age)
        author = self._actor(place, by)
        item = Item(
            id=next(self._ids),
            repo=place,
            number=place.next_number(),
            title=title,
            body=body,
            author=author,
            created_at=at,
            updated_at=at,
            via_app=self._via(author),
        )
        place.items[item.number] = item
        item.labels = list(dict.fromkeys(self._label_in(item, name, author) for name in labels))
        self._link(item, author)
        self._notify(item, "opened", author)
        for label in item.labels:
            if label_events:
                self._record(item, "labeled", author, at=at, label=_named(label))
            if label_webhooks:
                self._notify(item, "labeled", author, label=self.shapes.label(place, label))
        return item.ref

    @atomic
    def label(self, ref: str, name: str, *, by: str | None = None, via_app: str | None = None) -> None:
        """Put a label on an item, creating it if need be. As on GitHub, one that is there already makes no event."""
        item, actor = self._item_and_actor(ref, by)
        if (label := self._label_in(item, name, actor)) not in item.labels:
            item.labels.append(label)
            self._record(item, "labeled", actor, via_app=via_app, label=_named(label))
            self._notify(item, "labeled", actor, label=self.shapes.label(item.repo, label))

    @atomic
    def unlabel(self, ref: str, name: str, *, by: str | None = None, via_app: str | None = None) -> None:
        """Take a label off an item, if it is there."""
        item, actor = self._item_and_actor(ref, by)
        if (label := item.repo.label(name)) and label in item.labels:
            item.labels.remove(label)
            self._record(item, "unlabeled", actor, via_app=via_app, label=_named(label))
            self._notify(item, "unlabeled", actor, label=self.shapes.label(item.repo, label))

    @atomic
    def edit(self, ref: str, *, title: str | None = None, body: str | None = None, by: str | None = None) -> None:
        """Change an item's title, its body, or both."""
        item, actor = self._item_and_actor(ref, by)
        changes = {}
        if title is not None and title != item.title:
            changes["title"] = {"from": item.title}
            self._record(item, "renamed", actor, rename={"from": item.title, "to": title})
            item.title = title
        if body is not None and body != item.body:
            changes["body"] = {"from": item.body}
            item.body, item.updated_at = body, int(self.now())
            item.edits.append(Edit(actor, item.updated_at))
            self._link(item, actor)
        if changes:
            self._notify(item, "edited", actor, changes=changes)

    @atomic
    def close(self, ref: str, *, by: str | None = None, commit: str | None = None, reason: str = "completed") -> None:
        """Close an item. `reason` is completed, not_planned or duplicate. A pull request has none."""
        item, actor = self._item_and_actor(ref, by)
        if item.closed_at is None:
            item.closed_at, item.state_reason = int(self.now()), None if isinstance(item, Pull) else reason
            self._record(item, "closed", actor, commit=commit)
            self._notify(item, "closed", actor)

    @atomic
    def reopen(self, ref: str, *, by: str | None = None) -> None:
        """Reopen a closed item."""
        item, actor = self._item_and_actor(ref, by)
        if item.closed_at is not None:
            item.closed_at, item.state_reason = None, None if isinstance(item, Pull) else "reopened"
            self._record(item, "reopened", actor)
            self._notify(item, "reopened", actor)

    @atomic
    def set_blockers(self, ref: str, *blockers: str) -> None:
        """Say which issues block this one.

        GitHub does not promise a new `updated_at` for such a link, and the App gets no webhook for one.
        """
        self.item(ref).blocked_by = [self.item(blocker) for blocker in blockers]

    @atomic
    def set_sub_issues(self, ref: str, *sub_issues: str) -> None:
        """Say which issues are parts of this one."""
        self.item(ref).sub_issues = [self.item(sub_issue) for sub_issue in sub_issues]

    @atomic
    def hide_comment(self, comment: Comment | int) -> None:
        """Hide a comment, as a maintainer can."""
        self._stored(comment).hidden = True

    @atomic
    def lock_issue(self, ref: str, *, by: str | None = None) -> None:
        """Lock an item's conversation."""
        item, actor = self._item_and_actor(ref, by)
        if not item.locked:
            item.locked = True
            self._record(item, "locked", actor, lock_reason=None)
            self._notify(item, "locked", actor)

    @atomic
    def unlock_issue(self, ref: str, *, by: str | None = None) -> None:
        """Unlock an item's conversation."""
        item, actor = self._item_and_actor(ref, by)
        if item.locked:
            item.locked = False
            self._record(item, "unlocked", actor)
            self._notify(item, "unlocked", actor)

    @atomic
    def transfer(self, ref: str, repo: str, *, by: str | None = None) -> str:
        """Move an issue to another repository, and return its new reference.

        The issue gets a new id and number, and keeps its history and the labels whose names `repo` has.
        """
        old, actor = self._item_and_actor(ref, by)
        target = self.repo(repo)
        labels = [kept for label in old.labels if (kept := target.label(label.name))]
        new = replace(old, id=next(self._ids), repo=target, number=target.next_number(), labels=labels)
        for comment in new.comments:
            comment.item = new
        target.items[new.number] = old.repo.gone[old.number] = new
        del old.repo.items[old.number]
        self._record(new, "transferred", actor)
        issue, place = self.shapes.issue, self.shapes.repo
        self._notify(old, "transferred", actor, changes={"new_issue": issue(new), "new_repository": place(target)})
        self._notify(new, "opened", actor, changes={"old_issue": issue(old), "old_repository": place(old.repo)})
        return new.ref

    @atomic
    def delete_issue(self, ref: str, *, by: str | None = None) -> None:
        """Delete an issue with its comments."""
        item, actor = self._item_and_actor(ref, by)
        del item.repo.items[item.number]
        item.repo.gone[item.number] = None
        for comment in item.comments:
            del self.comments_by_id[comment.id]
        self._notify(item, "deleted", actor)

    @atomic
    def comment(self, ref: str, body: str, *, by: str | None = None, via_app: str | None = None) -> Comment:
        """Comment on an item, and return the comment."""
        item, actor = self._item_and_actor(ref, by)
        at = item.updated_at = int(self.now())
        via = self._via(actor, via_app)
        comment = Comment(id=next(self._ids), item=item, author=actor, body=body, created_at=at, via_app=via)
        item.comments.append(comment)
        self.comments_by_id[comment.id] = comment
        self._cross_reference(item, body, actor)
        self._notify_comment(comment, "created", actor)
        return comment

    @atomic
    def edit_comment(self, comment: Comment | int, body: str, *, by: str | None = None) -> None:
        """Replace a comment's text.

        GitHub does not promise that this moves the item's `updated_at`, so here it does not.
        """
        stored = self._stored(comment)
        actor, changes = self._actor(stored.item.repo, by), {"body": {"from": stored.body}}
        if body != stored.body:
            stored.body = body
            stored.edits.append(Edit(actor, int(self.now())))
            self._cross_reference(stored.item, body, actor)
            self._notify_comment(stored, "edited", actor, changes=changes)

    @atomic
    def delete_comment(self, comment: Comment | int, *, by: str | None = None) -> None:
        """Delete a comment."""
        stored = self._stored(comment)
        actor = self._actor(stored.item.repo, by)
        del self.comments_by_id[stored.id]
        stored.item.comments.remove(stored)
        self._notify_comment(stored, "deleted", actor)

    def _stored(self, comment: Comment | int) -> Comment:
        return self.comments_by_id[comment if isinstance(comment, int) else comment.id]

    def _item_and_actor(self, ref: str, by: str | None) -> tuple[Item, User]:
        item = self.item(ref)
        return item, self._actor(item.repo, by)

    def _label_in(self, item: Item, name: str, actor: User) -> Label:
        return item.repo.label(name) or self.create_label(item.repo.full_name, name, by=actor.login)

    def _closed_by(self, item: Item, text: str, *, markdown: bool = True) -> list[Item]:
        named = (self.find(ref) for ref, closes in mentions(text, item.repo, markdown=markdown) if closes)
        return [issue for issue in dict.fromkeys(named) if issue and not isinstance(issue, Pull)]

    def _link(self, item: Item, actor: User) -> None:
        self._cross_reference(item, item.body, actor)
        if isinstance(item, Pull) and item.base == item.repo.default_branch and not item.merge:
            item.closes = self._closed_by(item, item.body)

    def _cross_reference(self, source: Item, text: str, actor: User) -> None:
        """Once for each source, and for good. The item named gets no webhook and no new `updated_at`."""
        for ref, _ in mentions(text, source.repo):
            target = self.find(ref)
            if target and target is not source and all(each.source is not source for each in target.references):
                target.references.append(CrossReference(next(self._ids), source, actor, int(self.now())))

    def _record(
        self,
        item: Item,
        action: str,
        actor: User,
        *,
        at: int | None = None,
        via_app: str | None = None,
        commit: str | None = None,
        **details: object,
    ) -> None:
        item.updated_at = at = int(self.now()) if at is None else at
        shows_at, via = self.now() + self.event_delay, self._via(actor, via_app)
        item.events.append(Event(next(self._ids), action, actor, at, shows_at, via, commit, details))

    def _notify(self, item: Item, action: str, actor: User, **parts: object) -> None:
        if isinstance(item, Pull):
            pull = self.shapes.pull(item)
            self._emit("pull_request", action, item.repo, actor, number=item.number, pull_request=pull, **parts)
        else:
            self._emit("issues", action, item.repo, actor, issue=self.shapes.issue(item), **parts)

    def _notify_comment(self, comment: Comment, action: str, actor: User, **parts: object) -> None:
        issue, shown = self.shapes.issue(comment.item), self.shapes.comment(comment)
        self._emit("issue_comment", action, comment.item.repo, actor, issue=issue, comment=shown, **parts)


def _named(label: Label) -> dict[str, str]:
    return {"name": label.name, "color": label.color}
