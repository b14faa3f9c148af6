"""Repositories, issues and pull requests."""

import functools
from dataclasses import replace
from typing import Any

from bot.sandbox.github.bare import ChangedFile
from bot.sandbox.github.graph.commits import show_commit, show_rollup
from bot.sandbox.github.graph.nodes import Field, Node, actor, connection, find_refusal, forbidden, refusal, text_fields
from bot.sandbox.github.messages import Json
from bot.sandbox.github.model import (
    ROLES,
    Comment,
    CrossReference,
    Edit,
    Event,
    Item,
    Label,
    LineComment,
    Pull,
    Repo,
    Review,
    Text,
)
from bot.sandbox.github.routing import Call
from bot.sandbox.github.shapes import stamp

# gh asks for these, and nothing in the sandbox fills them.
_ALWAYS_EMPTY = dict.fromkeys(["assignees", "projectCards", "projectItems", "reviewRequests"], connection([], dict))
_EVENT_TYPES = {"renamed": "RENAMED_TITLE_EVENT"} | {
    action: f"{action.upper()}_EVENT"
    for action in (
        *("added_to_merge_queue", "removed_from_merge_queue", "auto_squash_enabled", "auto_merge_disabled"),
        *("base_ref_deleted", "ready_for_review"),
    )
}


class Graph:
    """Makes the nodes that one caller may see."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._world = call.world

    def show_repo(self, repo: Repo) -> Json:
        """Return a repository's node."""

        def finder(what: str, *kinds: type[Item]) -> Field:
            def find(_: object, number: int) -> Node:
                if not (item := repo.items.get(number)) or type(item) not in kinds:
                    raise refusal("NOT_FOUND", f"Could not resolve to {what} with the number of {number}.")
                return self.show_item(item)

            return find

        user = self._call.user
        return {
            "__typename": "Repository",
            "id": f"R_{repo.id}",
            "databaseId": repo.id,
            "name": repo.name,
            "nameWithOwner": repo.full_name,
            "owner": actor(repo.owner),
            "url": repo.url,
            "sshUrl": f"{repo.url}.git",
            "isArchived": repo.archived,
            "isPrivate": repo.private,
            "hasIssuesEnabled": True,
            "hasWikiEnabled": False,
            **dict.fromkeys(["mergeCommitAllowed", "rebaseMergeAllowed", "squashMergeAllowed"], True),
            # GitHub gives an App null here.
            "viewerPermission": user and next(role.upper() for role in reversed(ROLES) if repo.has_role(user, role)),
            "defaultBranchRef": find_refusal(self._call, "contents", repo) or {"name": repo.default_branch},
            "label": lambda _, name: (label := repo.label(name)) and self.show_label(repo, label),
            "labels": connection(repo.labels, functools.partial(self.show_label, repo)),
            "issue": finder("an Issue", Item),
            "pullRequest": finder("a PullRequest", Pull),
            "issueOrPullRequest": finder("an issue or pull request", Item, Pull),
            "issues": functools.partial(self._list_items, repo, Item),
            "pullRequests": functools.partial(self._list_items, repo, Pull),
        }

    def show_label(self, repo: Repo, label: Label) -> Json:
        """Return a label's node."""
        return {
            "__typename": "Label",
            "id": f"LA_{label.id}",
            "name": label.name,
            "color": label.color,
            "repository": lambda _: self.show_repo(repo),
        }

    def show_item(self, item: Item) -> Node:
        """Return the node of an issue or a pull request."""
        return find_refusal(self._call, item.permission, item.repo) or {
            **text_fields(item, item.repo),
            **_ALWAYS_EMPTY,
            "id": f"I_{item.id}",
            "bodyHTML": lambda _: self._world.render_pictures(item.body),
            "number": item.number,
            "title": item.title,
            "url": item.url,
            "locked": item.locked,
            "state": _name_state(item),
            "closed": item.closed_at is not None,
            "closedAt": stamp(item.closed_at),
            "updatedAt": stamp(item.updated_at),
            "repository": lambda _: self.show_repo(item.repo),
            "labels": connection(item.labels, functools.partial(self.show_label, item.repo)),
            "comments": connection(item.comments, self.show_comment),
            "userContentEdits": _edits(item),
            "timelineItems": functools.partial(self._timeline, item),
            **(self._pull_fields(item) if isinstance(item, Pull) else self._issue_fields(item)),
        }

    def show_comment(self, comment: Comment) -> Node:
        """Return a comment's node."""
        return find_refusal(self._call, comment.item.permission, comment.item.repo) or {
            **text_fields(comment, comment.item.repo),
            "__typename": "IssueComment",
            "id": f"IC_{comment.id}",
            "url": comment.url,
            "bodyHTML": lambda _: self._world.render_pictures(comment.body),
            "isMinimized": comment.hidden,
            "includesCreatedEdit": bool(comment.edits),
            "viewerDidAuthor": comment.by == self._call.login,
            "userContentEdits": _edits(comment),
        }

    def show_review(self, pull: Pull, review: Review) -> Json:
        """Return a review's node."""
        return {
            **text_fields(review, pull.repo),
            "id": f"PRR_{review.id}",
            "state": review.state.upper(),
            "submittedAt": stamp(review.created_at),
            "commit": {"oid": review.commit},
            "comments": connection(review.comments, functools.partial(_line_comment, pull.repo)),
        }

    def _list_items(self, repo: Repo, kind: type[Item], info: object, **arguments: Any) -> Node:
        rows = [item for item in repo.items.values() if type(item) is kind and _matches(item, arguments)]
        if (arguments.get("orderBy") or {}).get("direction") == "DESC":
            rows.reverse()
        return connection(rows, self.show_item)(info, **arguments)

    def _issue_fields(self, issue: Item) -> Json:
        def link(items: list[Item]) -> Field:
            return connection([item for item in items if self._call.can_see(item.repo)], self.show_item)

        def list_blocked(info: object, **window: Any) -> Node:
            return link([other for other in issue.repo.items.values() if issue in other.blocked_by])(info, **window)

        total, done = len(issue.sub_issues), sum(each.state == "closed" for each in issue.sub_issues)
        return {
            "__typename": "Issue",
            "stateReason": issue.state_reason and issue.state_reason.upper(),
            "closedByPullRequestsReferences": functools.partial(self._closing_pulls, issue),
            "blockedBy": link(issue.blocked_by),
            "blocking": list_blocked,
            "subIssues": link(issue.sub_issues),
            "subIssuesSummary": {"total": total, "completed": done, "percentCompleted": 100 * done // max(total, 1)},
        }

    def _pull_fields(self, pull: Pull) -> Json:
        merge, list_changes = pull.merge, functools.cache(pull.list_changes)
        show_review = functools.partial(self.show_review, pull)
        return {
            "__typename": "PullRequest",
            "id": f"PR_{pull.id}",
            "isDraft": pull.draft,
            "mergeable": lambda _: {True: "MERGEABLE", False: "CONFLICTING", None: "UNKNOWN"}[pull.mergeable()],
            "mergeStateStatus": pull.merge_state,
            "baseRefName": pull.base,
            "headRefName": pull.branch,
            "headRefOid": pull.head.sha,
            "headRepository": lambda _: self.show_repo(pull.repo),
            "headRepositoryOwner": actor(pull.repo.owner),
            **dict.fromkeys(["isCrossRepository", "maintainerCanModify"], False),
            "isInMergeQueue": pull.queued_by is not None,
            "isMergeQueueEnabled": pull.base in pull.repo.queue_branches,
            "reviewThreads": connection(
                [comment for review in pull.reviews for comment in review.comments],
                functools.partial(_thread, pull.repo),
            ),
            "mergedAt": merge and stamp(merge.at),
            "mergedBy": merge and actor(merge.author),
            "mergeCommit": merge and show_commit(self._call, pull, merge),
            "commits": connection(pull.commits, lambda commit: {"commit": show_commit(self._call, pull, commit)}),
            "files": lambda info, **window: connection(list_changes(), _changed_file)(info, **window),
            "additions": lambda _: sum(file.additions for file in list_changes()),
            "deletions": lambda _: sum(file.deletions for file in list_changes()),
            "changedFiles": lambda _: len(list_changes()),
            "closingIssuesReferences": connection(self._closes(pull), self.show_item),
            "reviews": connection(pull.reviews, show_review),
            "latestReviews": connection(list({review.author: review for review in pull.reviews}.values()), show_review),
            "statusCheckRollup": lambda _: show_rollup(self._call, pull, pull.head),
        }

    def _timeline(self, item: Item, info: object, itemTypes: list[str] | None = None, **window: Any) -> Node:
        wanted = [action for action, kind in _EVENT_TYPES.items() if itemTypes is None or kind in itemTypes]
        rows: list[Event | CrossReference] = [each for each in self._world.shown_events(item) if each.action in wanted]
        if itemTypes is None or "CROSS_REFERENCED_EVENT" in itemTypes:
            rows += self._references(item)
        rows.sort(key=lambda row: row.id)
        page = connection(rows, lambda row: _event(row) if isinstance(row, Event) else self._reference(item, row))
        return page(info, **window)

    def _references(self, item: Item) -> list[CrossReference]:
        """Those whose source still exists, in a repository that the caller can see."""
        found = ((each, self._world.find(each.source.ref)) for each in item.references)
        lists_all = self._call.backend.refuses_hidden_links
        shown = ((each, source) for each, source in found if source and (lists_all or self._call.can_see(source.repo)))
        return [replace(each, source=source) for each, source in shown]

    def _reference(self, target: Item, reference: CrossReference) -> Json:
        source = reference.source
        return {
            "__typename": "CrossReferencedEvent",
            "actor": actor(reference.actor),
            "createdAt": stamp(reference.at),
            "isCrossRepository": source.repo is not target.repo,
            "source": lambda _: self.show_item(source) if self._call.can_see(source.repo) else forbidden(),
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
        return connection(shown, self.show_item)(info, **window)


def _name_state(item: Item) -> str:
    return "MERGED" if isinstance(item, Pull) and item.merge else item.state.upper()


def _matches(item: Item, arguments: Json) -> bool:
    """Say whether an item passes the filters of `issues` or `pullRequests`."""
    if arguments.get("states") and _name_state(item) not in arguments["states"]:
        return False
    if isinstance(item, Pull):
        return arguments.get("headRefName") in (None, item.branch) and arguments.get("baseRefName") in (None, item.base)
    filters = arguments.get("filterBy") or {}
    is_named = filters.get("mentioned") is None or f"@{filters['mentioned']}" in item.body
    return is_named and filters.get("assignee") is None and filters.get("createdBy") in (None, item.by)


def _changed_file(file: ChangedFile) -> Json:
    kind = "DELETED" if file.status == "removed" else file.status.upper()
    return {"path": file.path, "additions": file.additions, "deletions": file.deletions, "changeType": kind}


def _edits(text: Text) -> Field:
    """Once there is an edit, GitHub lists the creation as one too. The newest comes first."""
    edits = [*reversed(text.edits), Edit(text.author, text.created_at)] if text.edits else []
    return connection(edits, lambda edit: {"editedAt": stamp(edit.at), "editor": actor(edit.editor)})


def _event(event: Event) -> Json:
    titles, reason = event.details.get("rename", {}), event.details.get("reason")
    return {
        "__typename": _EVENT_TYPES[event.action].title().replace("_", ""),
        "actor": actor(event.actor),
        "createdAt": stamp(event.at),
        "previousTitle": titles.get("from"),
        "currentTitle": titles.get("to"),
        "reason": reason,
        "reasonCode": reason,
    }


def _thread(repo: Repo, comment: LineComment) -> Json:
    comments = connection([comment], functools.partial(_line_comment, repo))
    return {"isResolved": comment.is_resolved, "diffSide": comment.side, "comments": comments}


def _line_comment(repo: Repo, comment: LineComment) -> Json:
    now = {} if comment.is_outdated else {"line": comment.line, "startLine": comment.start_line}
    original = {"originalLine": comment.line, "originalStartLine": comment.start_line}
    return {**text_fields(comment, repo), "path": comment.path, **now, **original}
