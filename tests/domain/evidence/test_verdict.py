"""What proves work, and what an agent did beyond its brief."""

from bot.domain.agents import Artifact
from bot.domain.evidence import verdict
from bot.domain.handoffs.lifecycle import State
from bot.domain.handoffs.work import Evidence, Violation
from tests.support.facts import (
    BUILDER,
    NOW,
    PULL,
    REPO,
    TASK,
    brief,
    event,
    item,
    merged,
    pull,
    sent,
    table,
)

SHA = "0badc0de" * 5
LOG = "https://example.com/log"


@table(
    "text, pulls, commits",
    {
        "a hash": (SHA, [], [(REPO, SHA)]),
        "a short hash in capitals": ("commit 0BADC0D", [], [(REPO, "0badc0d")]),
        "a hash in another repository": (f"acme/site@{SHA}", [], [("acme/site", SHA)]),
        "a commit's URL": (f"https://github.com/{REPO}/commit/{SHA}?diff=split", [], [(REPO, SHA)]),
        "a commit of a pull request": (f"https://github.com/{REPO}/pull/2/commits/{SHA}", [], [(REPO, SHA)]),
        "a number": ("#2", [PULL], []),
        "a pull request's URL": (f"https://github.com/{REPO}/pull/2/files", [PULL], []),
        "anything else": (LOG, [], []),
    },
)
def test_commits_and_pull_requests_are_found_however_they_are_cited(text, pulls, commits):
    assert verdict.citations([text], TASK) == verdict.Citations(pulls, commits)


@table(
    "cited, faults",
    {
        "merged and green": (merged(), []),
        "merged with no checks": (merged(checks=[]), []),
        "the item itself": (merged(ref=TASK, closes=[]), []),
        "unmerged": (pull(), [f"pull request {PULL} is not merged"]),
        "another issue's": (merged(closes=[f"{REPO}#9"]), [f"pull request {PULL} does not close {TASK}"]),
        "red": (merged(checks=[("lint", "passed"), ("tests", "failed")]), [f"checks of {PULL} failed: `tests`"]),
        "an optional one red": (merged(checks=[("docs", "failed"), ("tests", "passed")], required=["tests"]), []),
        "a required one not run": (merged(required=["lint"]), [f"checks of {PULL} have not finished: `lint`"]),
        "pending": (merged(checks=[("tests", "pending")]), [f"checks of {PULL} have not finished: `tests`"]),
    },
)
def test_a_pull_request_proves_the_work_only_if_it_is_the_items_merged_and_green(cited, faults):
    assert list(verdict.pull_faults(cited, TASK)) == faults


def artifact(kind="file", **fields):
    return Artifact(**{"path": "/out", "machine": "local", "size": 3, "sha256": "a" * 64} | fields, kind=kind)


@table(
    "before, now, words",
    {
        "the same": (artifact(), artifact(), None),
        "gone": (artifact(), artifact("missing"), "is missing"),
        "changed": (artifact(), artifact(size=7, sha256="b" * 64), "3 bytes (aaaaaaaaaaaa), now 7 (bbbbbbbbbbbb)"),
        "a folder in a file's place": (artifact(), artifact("folder"), "has changed"),
        "a folder at another commit": (artifact("folder", commit="1"), artifact("folder", commit="2"), "now at 2"),
        "the same file at another commit": (artifact(commit="1"), artifact(commit="2"), None),
    },
)
def test_a_changed_artifact_is_told_with_its_difference(before, now, words):
    difference = verdict.difference(before, now)
    assert words in difference if words else difference is None


@table(
    "events, pulls, allowed, acts",
    {
        "nothing": ([], [pull()], "comment", []),
        "its merge, which closes the item": ([event("closed", BUILDER, 501)], [merged(BUILDER)], "comment", ["merge"]),
        "an allowed merge": ([event("closed", BUILDER, 501)], [merged(BUILDER)], "merge", []),
        "the owner's merge": ([event("closed", after=500)], [merged()], "comment", []),
        "its close": ([event("closed", BUILDER, 500)], [], "comment", ["close"]),
        "an allowed close": ([event("closed", BUILDER, 500)], [], "close", []),
        "its close, long after the merge": ([event("closed", BUILDER, 600)], [merged(BUILDER)], "merge", ["close"]),
        "its labels": ([event(by=BUILDER, after=200), event("unlabeled", BUILDER, 201)], [], "close", ["label"] * 2),
        "its label before the send": ([event(by=BUILDER, after=99)], [], "comment", []),
        "a deleted account's close": ([event("closed", None, 500)], [], "comment", []),
    },
)
def test_an_act_of_the_agents_beyond_its_allowed_actions_is_a_violation(events, pulls, allowed, acts):
    work, read = sent(of=brief(allowed_actions=[allowed])), item(events=[event(), *events])
    for shared, kind in ((False, "boundary_violation"), (True, "unattributed")):
        found = verdict.violations(work, read, pulls, BUILDER.login, shared=shared)
        assert [(violation.kind, violation.action) for violation in found] == [(kind, act) for act in acts]


def completed(**fields):
    return sent(State.COMPLETED, **{"evidence": Evidence(source_refs=[LOG])} | fields)


def violation(kind):
    return Violation(kind=kind, action="merge", login=BUILDER.login, at=NOW)


@table(
    "work, gaps",
    {
        "sent": (sent(), ["evidence", "verification"]),
        "completed": (completed(), ["verification"]),
        "with faults": (completed(changed_artifacts=["changed"], missing=["red"]), ["changed", "red", "verification"]),
        "with a violation": (completed(violations=[violation("boundary_violation")]), ["an owner's", "verification"]),
        "with an unattributed act": (completed(violations=[violation("unattributed")]), ["verification"]),
        "verified": (sent(State.VERIFIED, verified_by="owner"), []),
    },
)
def test_completed_is_not_verified(work, gaps):
    assert all(said.startswith(gap) for said, gap in zip(verdict.missing(work), gaps, strict=True))


@table(
    "work, ref",
    {
        "nothing": (sent(), None),
        "a merged pull request first": (completed(pulls=[merged()]), merged().url),
        "not an open one": (completed(pulls=[pull()]), LOG),
        "an artifact": (completed(evidence=Evidence(artifacts=[artifact()])), "/out"),
    },
)
def test_the_verdict_points_at_its_best_evidence(work, ref):
    assert verdict.evidence_ref(work) == ref
