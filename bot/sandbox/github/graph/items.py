"""Repositories, issues and pull requests."""

import functools
from collections import Counter
from dataclasses import replace
from typing import Any

from bot.sandbox.github.graph.nodes import Field, Node, actor, connection, forbidden, refusal, text_fields
from bot.sandbox.github.messages import Json
from bot.sandbox.github.model import (
    Check,
    Comment,
    Commit,
    CrossReference,
    Edit,
    Event,
    Item,
    LineComment,
    Pull,
    Repo,
    Review,
    Text,
    latest,
)
from bot.sandbox.github.routing import Call
from bot.sandbox.github.shapes import stamp


class Graph:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._world = call.world

    def find_repo(self, _: object, owner: str, name: str) -> Json:
        repo = self._world.repos.get(f"{owner}/{name}".lower())
        if not repo or not self._call.can_see(repo):
            raise refusal("NOT_FOUND", f"Could not resolve to a Repository with the name '{owner}/{name}'.")
        return self._repo(repo)

    def _needing(self, permission: str, repo: Repo) -> Node | None:
        """The refusal, if the token lacks the permission. Reading a public repository takes none."""
        return forbidden() if repo.private and permission not in self._call.token.permissions else None

    def _repo(self, repo: Repo) -> Json:
        def finder(what: str, *kinds: type[Item]) -> Field:
            def find(_: object, number: int) -> Node:
                if not (item := repo.items.get(number)) or type(item) not in kinds:
                    raise refusal("NOT_FOUND", f"Could not resolve to {what} with the number of {number}.")
                return self._item(item)

            return find

        return {
            "databaseId": repo.id,
            "nameWithOwner": repo.full_name,
            "isArchived": repo.archived,
            "isPrivate": repo.private,
            "defaultBranchRef": self._needing("contents", repo) or {"name": repo.default_branch},
            "issue": finder("an Issue", Item),
            "pullRequest": finder("a PullRequest", Pull),
            "issueOrPullRequest": finder("an issue or pull request", Item, Pull),
        }

    def _item(self, item: Item) -> Node:
        if refused := self._needing(item.permission, item.repo):
            return refused
        return {
            **text_fields(item),
            "__typename": "Issue",
            "number": item.number,
            "title": item.title,
            "url": item.url,
            "locked": item.locked,
            "state": item.state.upper(),
            "repository": lambda _: self._repo(item.repo),
            "comments": connection(item.comments, _comment),
            "userContentEdits": _edits(item),
            "timelineItems": functools.partial(self._timeline, item),
            "closedByPullRequestsReferences": functools.partial(self._closing_pulls, item),
            **(self._pull(item) if isinstance(item, Pull) else {}),
        }

    def _pull(self, pull: Pull) -> Json:
        merge = pull.merge
        return {
            "__typename": "PullRequest",
            "state": "MERGED" if merge else pull.state.upper(),
            "isDraft": pull.draft,
            "mergeable": lambda _: {True: "MERGEABLE", False: "CONFLICTING", None: "UNKNOWN"}[pull.mergeable()],
            "baseRefName": pull.base,
            "headRefName": pull.branch,
            "headRefOid": pull.head.sha,
            "mergedAt": merge and stamp(merge.at),
            "mergedBy": merge and actor(merge.author),
            "mergeCommit": merge and {"oid": merge.sha},
            "closingIssuesReferences": connection(self._closes(pull), self._item),
            "reviews": connection(pull.reviews, _review),
            "statusCheckRollup": lambda _: self._needing("checks", pull.repo) or _rollup(pull.head),
        }

    def _timeline(self, item: Item, info: object, itemTypes: list[str] | None = None, **window: Any) -> Node:
        rows: list[Event | CrossReference] = []
        if itemTypes is None or "RENAMED_TITLE_EVENT" in itemTypes:
            rows += [event for event in self._world.shown_events(item) if event.action == "renamed"]
        if itemTypes is None or "CROSS_REFERENCED_EVENT" in itemTypes:
            rows += self._references(item)
        rows.sort(key=lambda row: row.id)
        page = connection(rows, lambda row: _rename(row) if isinstance(row, Event) else self._reference(item, row))
        return page(info, **window)

    def _references(self, item: Item) -> list[CrossReference]:
        """Those whose source still exists, in a repository that the caller can see."""
        found = ((each, self._world.find(each.source.ref)) for each in item.references)
        return [replace(each, source=source) for each, source in found if source and self._call.can_see(source.repo)]

    def _reference(self, target: Item, reference: CrossReference) -> Json:
        source = reference.source
        return {
            "__typename": "CrossReferencedEvent",
            "actor": actor(reference.actor),
            "createdAt": stamp(reference.at),
            "isCrossRepository": source.repo is not target.repo,
            "source": lambda _: self._item(source),
            "willCloseTarget": isinstance(source, Pull) and source.state == "open" and target in self._closes(source),
        }

    def _closes(self, pull: Pull) -> list[Item]:
        issues = (self._world.find(linked.ref) for linked in pull.closes)
        return [issue for issue in issues if issue and self._call.can_see(issue.repo)]

    def _closing_pulls(self, issue: Item, info: object, includeClosedPrs: bool, **window: Any) -> Node:
        pulls = [
            pull
            for repo in dict.fromkeys(self._world.repos.values())
            for pull in repo.items.values()
            if isinstance(pull, Pull) and issue in self._closes(pull) and self._call.can_see(repo)
        ]
        shown = [pull for pull in pulls if includeClosedPrs or pull.closed_at is None]
        return connection(shown, self._item)(info, **window)


def _rollup(commit: Commit) -> Json | None:
    def counts(checks: list[Check]) -> list[Json]:
        return [{"state": state, "count": n} for state, n in Counter(each.result.upper() for each in checks).items()]

    runs, statuses = [run for suite in commit.suites for run in latest(suite.runs)], latest(commit.statuses)
    contexts = {"checkRunCountsByState": counts(runs), "statusContextCountsByState": counts(statuses)}
    return {"contexts": contexts} if runs or statuses else None


def _edits(text: Text) -> Field:
    """Once there is an edit, GitHub lists the creation as one too. The newest comes first."""
    edits = [*reversed(text.edits), Edit(text.author, text.created_at)] if text.edits else []
    return connection(edits, lambda edit: {"editedAt": stamp(edit.at), "editor": actor(edit.editor)})


def _comment(comment: Comment) -> Json:
    return {**text_fields(comment), "isMinimized": comment.hidden, "userContentEdits": _edits(comment)}


def _rename(event: Event) -> Json:
    titles = {"previousTitle": event.details["rename"]["from"], "currentTitle": event.details["rename"]["to"]}
    return {"__typename": "RenamedTitleEvent", "actor": actor(event.actor), "createdAt": stamp(event.at), **titles}


def _review(review: Review) -> Json:
    return {
        **text_fields(review),
        "state": review.state.upper(),
        "submittedAt": stamp(review.created_at),
        "commit": {"oid": review.commit},
        "comments": connection(review.comments, _line_comment),
    }


def _line_comment(comment: LineComment) -> Json:
    return {**text_fields(comment), "path": comment.path, "line": comment.line, "originalLine": comment.line}
