"""Pull requests, commits, check runs and commit statuses."""

from bot.sandbox.github.messages import ApiError, Json
from bot.sandbox.github.model import Check, Commit, Pull
from bot.sandbox.github.routing import Call, route

_MAX_COMMITS = 250


@route("GET", "{repo}/pulls", "pull_requests")
def pulls(call: Call) -> list[Json]:
    state = call.request.query.get("state", "open")
    rows = [row for row in reversed(call.repo.items.values()) if isinstance(row, Pull) and state in ("all", row.state)]
    return [call.shapes.pull(row) for row in call.page(rows)]


@route("GET", "{repo}/pulls/{number}", "pull_requests")
def pull(call: Call) -> Json:
    return call.shapes.pull(_pull(call))


@route("GET", "{repo}/pulls/{number}/commits", "pull_requests")
def commits(call: Call) -> list[Json]:
    return [call.shapes.commit(call.repo, row) for row in call.page(_pull(call).commits[:_MAX_COMMITS])]


@route("GET", "{repo}/pulls/{number}/reviews", "pull_requests")
def reviews(call: Call) -> list[Json]:
    return [call.shapes.review(_pull(call), row) for row in call.page(_pull(call).reviews)]


@route("GET", "{repo}/commits/{ref}", "contents")
def commit(call: Call) -> Json:
    return call.shapes.commit(call.repo, _commit(call))


@route("GET", "{repo}/commits/{ref}/check-runs", "checks")
def check_runs(call: Call) -> Json:
    found = _commit(call)
    runs = (found.runs if call.request.query.get("filter") == "all" else _latest(found.runs))[::-1]
    shown = [call.shapes.check_run(call.repo, found, run) for run in call.page(runs)]
    return {"total_count": len(runs), "check_runs": shown}


@route("GET", "{repo}/commits/{ref}/status", "statuses")
def combined_status(call: Call) -> Json:
    found = _commit(call)
    statuses, url = _latest(found.statuses), f"{call.shapes.repo_url(call.repo)}/commits/{found.sha}"
    results = {status.result for status in statuses}
    return {
        "state": "failure" if results & {"failure", "error"} else "success" if results == {"success"} else "pending",
        "sha": found.sha,
        "total_count": len(statuses),
        "statuses": [call.shapes.status(call.repo, found, status) for status in call.page(statuses)],
        "repository": call.shapes.repo(call.repo),
        "commit_url": url,
        "url": f"{url}/status",
    }


def _pull(call: Call) -> Pull:
    if not isinstance(call.item, Pull):
        raise ApiError()
    return call.item


def _commit(call: Call) -> Commit:
    """By its hash, the start of it, or the name of a pull request's branch."""
    ref, repo = call.params["ref"], call.repo
    found = [commit for sha, commit in repo.commits.items() if len(ref) >= 7 and sha.startswith(ref.lower())]
    found += [item.head for item in repo.items.values() if isinstance(item, Pull) and item.branch == ref]
    if not found:
        raise ApiError(422, f"No commit found for SHA: {ref}")
    return found[0]


def _latest(checks: list[Check]) -> list[Check]:
    return list({check.name: check for check in checks}.values())
