"""Reading pull requests: their state, checks, reviews and the issues that they close."""

import re
from collections.abc import Sequence
from itertools import cycle
from typing import Annotated

from pydantic import BeforeValidator, JsonValue

from bot.domain import refs
from bot.domain.errors import Kind
from bot.domain.evidence.closing_words import closed_by
from bot.domain.items import Actor, Merging, PullRequest
from bot.domain.values import Value, canonical
from bot.github import pull_events, queries
from bot.github.answers import Time, actor, source
from bot.github.checks import read_checks, read_required
from bot.github.connection import Connection
from bot.github.errors import GitHubError
from bot.github.queries import Visible, Who
from bot.github.reviews import ReviewNode, read_reviews
from bot.github.transport.endpoint import repo_path

_Ref = Annotated[str, BeforeValidator(lambda node: refs.item_ref(node["repository"]["nameWithOwner"], node["number"]))]
_HANDOFF_ID = re.compile(r"(?<![0-9a-f])[0-9a-f]{16}(?![0-9a-f])")


class _Link(Value):
    number: int
    repo: Annotated[str, BeforeValidator(str.lower)] = source("repository", "nameWithOwner")
    body: str
    base: str = source("baseRefName")
    default_branch: str = source("repository", "defaultBranchRef", "name", default="")

    @property
    def ref(self) -> str:
        return refs.item_ref(self.repo, self.number)

    @property
    def unlinked(self) -> tuple[str, ...]:
        """What it says it closes, where GitHub makes no link of that."""
        return closed_by(self.body, self.repo) if self.base != self.default_branch else ()


class _Mention(Value):
    pull: Annotated[_Link | None, BeforeValidator(lambda found: found or None)] = source("source")  # {} for an issue


class _Pull(_Link):
    url: str
    state: str
    author: Who
    created_at: Time = source("createdAt")
    head: str = source("headRefOid")
    branch: str = source("headRefName")
    is_draft: bool = source("isDraft")
    conflicts: Annotated[bool | None, BeforeValidator({"CONFLICTING": True, "MERGEABLE": False}.get)] = source(
        "mergeable"
    )
    merged_at: Time | None = source("mergedAt")
    merged_by: Who = source("mergedBy")
    closes: Visible[_Ref] = source("closingIssuesReferences")
    reviews: Visible[ReviewNode]
    closed_at: Time | None = source("closedAt")
    merge_commit: str = source("mergeCommit", "oid", default="")
    is_behind: Annotated[bool, BeforeValidator("BEHIND".__eq__)] = source("mergeStateStatus")
    has_merge_queue: bool = source("isMergeQueueEnabled")
    is_from_fork: bool = source("isCrossRepository")
    additions: int
    deletions: int
    changed_files: int = source("changedFiles")
    events: Visible[pull_events.PullEvent]


class _PullPage(Value):
    pull: _Pull = source("pullRequest")


class _ClosingPage(Value):
    type: str = source("issueOrPullRequest", "__typename")
    pulls: Visible[_Ref] = source("issueOrPullRequest", "closedByPullRequestsReferences", default=[])
    entries: list[object] | None = source("issueOrPullRequest", "closedByPullRequestsReferences", "nodes", default=[])
    mentions: Visible[_Mention] = source("issueOrPullRequest", "mentions", default=[])


class _Commit(Value):
    author: Annotated[Actor | None, BeforeValidator(lambda user: actor(user or None))]  # {} for an unknown address
    parents: tuple[object, ...] = ()


def read_pull(conn: Connection, ref: str) -> PullRequest:
    """Read a pull request with its commits, reviews and checks."""
    pages = conn.query(refs.repo_of(ref), queries.PULL, _PullPage, number=refs.number_of(ref))
    pull = pages[-1].pull
    reading_checks = conn.start(pull.repo, lambda: read_checks(conn, pull.repo, pull.head))
    reading_required = conn.start(pull.repo, lambda: read_required(conn, pull.repo, pull.base))
    commits = list(conn.rows(pull.repo, f"{repo_path(pull.repo)}/pulls/{pull.number}/commits", _Commit))
    checks, (required, requires_workflows) = reading_checks.result(), reading_required.result()
    if requires_workflows:  # their jobs have no names to go by, so any check may be one
        required += [check.name for check in checks]
    merging = pull_events.find_merging(pull.events, is_merged=pull.merged_at is not None)
    worked_out = {
        "reviews": read_reviews(conn, pull.ref, [node for page in pages for node in page.pull.reviews]),
        "closes": tuple(dict.fromkeys([*pull.closes, *pull.unlinked])),
        "merged_by": _find_merger(pull, merging),
    }
    closed_at = pull.closed_at if pull.state == "CLOSED" else None
    return PullRequest(
        **vars(pull) | worked_out,
        merging=merging,
        ready_at=pull_events.find_ready_time(pull.events, pull.created_at),
        lost_its_base=closed_at is not None and pull_events.was_closed_with_its_base(pull.events, closed_at),
        ref=pull.ref,
        names_handoffs=tuple(dict.fromkeys(_HANDOFF_ID.findall(f"{pull.branch} {pull.body}".lower())))[:20],
        is_open=pull.state == "OPEN",
        committers=tuple(dict.fromkeys(commit.author.login for commit in commits if commit.author)),
        has_merge_commits=any(len(commit.parents) > 1 for commit in commits),
        checks=checks,
        required=tuple(dict.fromkeys(required)),
    )


def _find_merger(pull: _Pull, merging: Merging | None) -> Actor | None:
    """A merge queue merges for whoever queued the pull request."""
    is_by_queue = pull.merged_by is not None and pull.merged_by.login == pull_events.QUEUE_BOT
    return merging.by if is_by_queue and merging and merging.by else pull.merged_by


def read_closing(conn: Connection, ref: str) -> list[PullRequest]:
    """Read the pull requests that close an item. A pull request counts as its own."""
    pages = conn.query(refs.repo_of(ref), queries.CLOSING_PULLS, _ClosingPage, number=refs.number_of(ref))
    if pages[0].type == "PullRequest":
        return [read_pull(conn, ref)]
    if any(None in (page.entries or ()) for page in pages):
        # An entry is hidden too if the App may read no pull request at all, and that must not pass for "none".
        conn.get(refs.repo_of(ref), f"{repo_path(refs.repo_of(ref))}/pulls", list[object], per_page=1)
    linked = [pull for page in pages for pull in page.pulls]
    unlinked = [mention.pull.ref for mention in pages[0].mentions if mention.pull and ref in mention.pull.unlinked]
    pulls = []
    for pull in dict.fromkeys([*linked, *unlinked]):
        try:
            pulls.append(read_pull(conn, pull))
        except GitHubError as error:
            # Anyone can write "Fixes" in a repository of their own, where the App is not installed.
            if error.kind != Kind.NOT_FOUND or refs.repo_of(pull) == refs.repo_of(ref):
                raise
    return pulls


def read_outlines(conn: Connection, pulls: Sequence[str]) -> dict[str, str]:
    """Read, in one query, a text for each pull request that changes whenever it does."""
    places = dict(zip((f"n{at}" for at in range(queries.OUTLINES_AT_ONCE)), cycle(pulls)))
    numbers = {name: refs.number_of(ref) for name, ref in places.items()}
    [answer] = conn.query(refs.repo_of(pulls[0]), queries.OUTLINES, dict[str, JsonValue], **numbers)
    return {ref: canonical(answer[name]) for name, ref in places.items()}
