"""Whether the work is proven, and whether the agent kept to its allowed actions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.domain import refs
from bot.domain.agents import Artifact
from bot.domain.authorization.labels import CLOCK_SLACK
from bot.domain.handoffs.completed_work import name_checks
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.work import Violation
from bot.domain.items import Item, PullRequest
from bot.domain.text.quoting import inline

_COMMIT = re.compile(
    r"(?:commit[: ]|(?P<repo>\S+?)(?:(?:/pull/\d+)?/commits?/|@))?(?P<sha>[0-9a-f]{7,64})/?(?:[?#]\S*)?", re.IGNORECASE
)
_ACTS = {"closed": "close", "labeled": "label", "unlabeled": "label"}


@dataclass(frozen=True)
class Citations:
    """The pull requests and commits that an agent cites as evidence."""

    pulls: list[str]
    commits: list[tuple[str, str]]  # repository and hash


def citations(source_refs: Sequence[str], task: str) -> Citations:
    """Pick out the source references that can be checked. Any other is left to the verifier."""
    found, home = Citations([], []), refs.repo_of(task)
    for text in source_refs:
        if match := _COMMIT.fullmatch(text):
            if repo := refs.find_repo(match["repo"]) if match["repo"] else home:
                found.commits.append((repo, match["sha"].lower()))
        elif ref := refs.find_item(text, [home]):
            found.pulls.append(ref)
    return found


def difference(before: Artifact, now: Artifact) -> str | None:
    """Say how an artifact has changed since it was reported, or return None if it has not."""
    path = inline(before.path)
    if now.kind == "missing":
        return f"{path} is missing"
    if (before.kind, before.sha256) != (now.kind, now.sha256):
        return f"{path} has changed: {before.size:,} bytes ({before.sha256[:12]}), now {now.size:,} ({now.sha256[:12]})"
    if before.kind == "folder" and before.commit != now.commit:
        return f"{path} was at commit {(before.commit or 'none')[:12]}, and is now at {(now.commit or 'none')[:12]}"
    return None


def pull_faults(pull: PullRequest, task: str) -> Iterator[str]:
    """Yield each thing that keeps a pull request from proving the task done."""
    if task != pull.ref and task not in pull.closes:
        yield f"pull request {pull.ref} does not close {task}"
    if pull.merged_at is None:
        yield f"pull request {pull.ref} is not merged"
    yield from check_faults(pull)


def check_faults(pull: PullRequest) -> Iterator[str]:
    """Yield a pull request's failed, stopped and unfinished checks, in words. An owner can verify past them."""
    for result, words in (("failed", "failed"), ("stopped", "were stopped"), ("pending", "have not finished")):
        if names := pull.deciding_checks(result):
            yield f"checks of {pull.ref} {words}: {name_checks(names)}"


def violations(
    handoff: Handoff, item: Item, pulls: Sequence[PullRequest], login: str, *, shared: bool
) -> list[Violation]:
    """List what `login` did on the task since the brief reached it, beyond the allowed actions."""
    acts = [("merge", pull.merged_by, pull.merged_at) for pull in pulls if pull.merged_at]
    merged = [at for _, _, at in acts]
    for event in item.events:
        by_merge = event.action == "closed" and any(abs(event.at - at) <= CLOCK_SLACK for at in merged)
        if event.action in _ACTS and not by_merge and (not handoff.approval or event.id > handoff.approval.event_id):
            acts.append((_ACTS[event.action], event.actor, event.at))
    sent = int(handoff.written[0].at)
    allowed = handoff.brief.allowed_actions
    return [
        Violation(kind="unattributed" if shared else "boundary_violation", action=action, login=login, at=at)
        for action, actor, at in acts
        if actor and actor.login.lower() == login and at >= sent and action not in allowed
    ]


def evidence_ref(handoff: Handoff) -> str | None:
    """Return one reference to a handoff's evidence: a merged pull request, or else the first thing that was cited."""
    evidence = handoff.work.evidence
    cited = [*evidence.source_refs, *(artifact.path for artifact in evidence.artifacts)] if evidence else []
    return next(iter([*(pull.url for pull in handoff.work.pulls if pull.merged_at), *cited]), None)


def missing(handoff: Handoff) -> list[str]:
    """List all that stands between the handoff and `verified`, as last seen."""
    if handoff.work.verified_by:
        return []
    work = handoff.work
    no_evidence = "evidence: an artifact, pull request, commit or source reference"
    gaps = [*work.changed_artifacts, *work.missing] if work.evidence else [no_evidence]
    gaps += [
        f"an owner's judgement of `{violation.action}` by `{violation.login}`, which was not allowed"
        for violation in handoff.work.violations
        if violation.kind == "boundary_violation"
    ]
    return [*gaps, "verification of each criterion by the verifier or an owner"]
