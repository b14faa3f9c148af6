"""Commits, and the checks on them."""

from collections import Counter

from bot.sandbox.github.graph.nodes import Node, actor, connection, find_refusal
from bot.sandbox.github.messages import Json
from bot.sandbox.github.model import Check, Commit, Pull, Suite, latest
from bot.sandbox.github.routing import Call
from bot.sandbox.github.shapes import stamp


def show_commit(call: Call, pull: Pull, commit: Commit) -> Node:
    """Return the node of one of a pull request's commits."""
    headline, _, body = commit.message.partition("\n")
    author = {"name": commit.author.login, "email": f"{commit.author.id}@example.com", "user": actor(commit.author)}
    return find_refusal(call, "contents", pull.repo) or {
        "oid": commit.sha,
        "messageHeadline": headline,
        "messageBody": body.strip(),
        "authoredDate": stamp(commit.at),
        "committedDate": stamp(commit.at),
        "authors": connection([author], dict),
        "statusCheckRollup": lambda _: show_rollup(call, pull, commit),
    }


def show_rollup(call: Call, pull: Pull, commit: Commit) -> Node | None:
    """Return the newest result of each check run and status on a commit, or None if it has none."""
    if refused := find_refusal(call, "checks", pull.repo):
        return refused
    runs = [(suite, run) for suite in commit.suites for run in latest(suite.runs)]
    statuses = latest(commit.statuses)
    nodes = [_show_check_run(call, pull, *row) for row in runs] + [_show_status(pull, row) for row in statuses]
    counts = {
        "checkRunCountsByState": _count_by_state([run for _, run in runs]),
        "statusContextCountsByState": _count_by_state(statuses),
    }
    return {"contexts": connection(nodes, dict, **counts)} if nodes else None


def _count_by_state(checks: list[Check]) -> list[Json]:
    return [{"state": state, "count": n} for state, n in Counter(each.result.upper() for each in checks).items()]


def _is_required(pull: Pull, check: Check) -> bool:
    return any((rule.name, rule.branch) == (check.name, pull.base) for rule in pull.repo.required)


def _show_check_run(call: Call, pull: Pull, suite: Suite, run: Check) -> Json:
    workflow_run = suite.workflow and {"event": suite.event, "workflow": {"name": suite.workflow.name}}
    return {
        "__typename": "CheckRun",
        "name": run.name,
        "status": "COMPLETED" if run.done else run.result.upper(),
        "conclusion": run.result.upper() if run.done else None,
        "startedAt": stamp(run.at),
        "completedAt": stamp(run.updated_at) if run.done else None,
        "detailsUrl": call.shapes.job_page(pull.repo, suite, run),
        "isRequired": _is_required(pull, run),
        "checkSuite": {"workflowRun": workflow_run and (find_refusal(call, "actions", pull.repo) or workflow_run)},
    }


def _show_status(pull: Pull, status: Check) -> Json:
    return {
        "__typename": "StatusContext",
        "context": status.name,
        "state": status.result.upper(),
        "createdAt": stamp(status.at),
        "isRequired": _is_required(pull, status),
    }
