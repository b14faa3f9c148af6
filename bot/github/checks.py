"""Reading a commit's checks, and which checks a branch requires."""

from collections.abc import Iterable
from typing import TypeVar

from bot.domain.items import CheckResult, CheckRun
from bot.domain.values import Value
from bot.github.answers import source
from bot.github.connection import Connection
from bot.github.errors import GitHubError, unless_missing
from bot.github.transport.endpoint import repo_path, segment

T = TypeVar("T")

# By GitHub's word for a run's conclusion or status, or a status's state. Any other, such as `cancelled`, has stopped.
_RESULTS: dict[str | None, CheckResult] = {
    **dict.fromkeys(("success", "neutral", "skipped"), "passed"),
    **dict.fromkeys(("failure", "error", "timed_out"), "failed"),
    **dict.fromkeys(("pending", "queued", "requested", "in_progress"), "pending"),
}
_AWAITS_APPROVAL = ("action_required", "waiting")


class _Run(Value):
    id: int
    name: str
    status: str
    conclusion: str | None
    app: int | None = source("app", "id", default=None)
    suite: int | None = source("check_suite", "id", default=None)


class _Status(Value):
    id: int
    context: str
    state: str


class _WorkflowRun(Value):
    check_suite_id: int | None = None
    workflow_id: int
    event: str


class _Branch(Value):
    enforcement: str = source("protection", "required_status_checks", "enforcement_level", default="")
    contexts: list[str] = source("protection", "required_status_checks", "contexts", default=[])


class _Required(Value):
    context: str


class _Rule(Value):
    type: str
    checks: list[_Required] = source("parameters", "required_status_checks", default=[])


def read_checks(conn: Connection, repo: str, sha: str) -> tuple[CheckRun, ...]:
    """A run replaces only an earlier one of the same workflow, event and name. A status never replaces a run."""
    commit = f"{repo_path(repo)}/commits/{segment(sha)}"
    runs = sorted(conn.rows(repo, f"{commit}/check-runs", _Run, "check_runs"), key=lambda run: run.id)
    workflows: dict[int | None, object] = {}
    if len({(run.app, run.name) for run in runs}) < len(runs):
        # Each time a workflow starts, it gets a new suite. Without the permission to ask which, all suites count.
        started = conn.rows(repo, f"{repo_path(repo)}/actions/runs", _WorkflowRun, "workflow_runs", head_sha=sha)
        workflows = {run.check_suite_id: (run.workflow_id, run.event) for run in _if_shown(started)}
    results: dict[tuple[object, str], str | None] = {}
    for run in runs:
        origin = run.app, workflows.get(run.suite, run.suite)
        results[origin, run.name] = run.conclusion if run.status == "completed" else run.status
    for status in sorted(conn.rows(repo, f"{commit}/status", _Status, "statuses"), key=lambda status: status.id):
        results["status", status.context] = status.state
    return tuple(
        CheckRun(name=name, result=_RESULTS.get(word, "stopped"), awaits_approval=word in _AWAITS_APPROVAL)
        for (_, name), word in results.items()
    )


def read_required(conn: Connection, repo: str, branch: str) -> tuple[list[str], bool]:
    """The names that a branch's protection and rulesets require, and whether they also require whole workflows."""
    rules = _if_shown(conn.rows(repo, f"{repo_path(repo)}/rules/branches/{segment(branch)}", _Rule))
    names = [check.context for rule in rules for check in rule.checks]
    with unless_missing():
        protection = conn.get(repo, f"{repo_path(repo)}/branches/{segment(branch)}", _Branch)
        names += protection.contexts if protection.enforcement != "off" else []
    return names, any(rule.type == "workflows" for rule in rules)


def _if_shown(rows: Iterable[T]) -> list[T]:
    """Nothing where the repository's plan, the server's release or the App's permissions leave the list out."""
    try:
        return list(rows)
    except GitHubError as error:
        if error.status not in (403, 404) or error.retry_after:
            raise
        return []
