"""Pull requests and commits."""

from bot.sandbox.github.messages import ApiError, Json
from bot.sandbox.github.model import Commit, Pull
from bot.sandbox.github.routing import Call, route

_MAX_COMMITS = 250


@route("GET", "{repo}/pulls", "pull_requests")
def pulls(call: Call) -> list[Json]:
    state = call.request.query.get("state", "open")
    rows = [row for row in reversed(call.repo.items.values()) if isinstance(row, Pull) and state in ("all", row.state)]
    return [call.shapes.pull(row) for row in call.page(rows)]


@route("GET", "{repo}/pulls/{number}", "pull_requests")
def pull(call: Call) -> Json:
    return call.shapes.pull(_pull(call)) | {"mergeable": _pull(call).mergeable()}


@route("GET", "{repo}/pulls/{number}/commits", "pull_requests")
def commits(call: Call) -> list[Json]:
    return [call.shapes.commit(call.repo, row) for row in call.page(_pull(call).commits[:_MAX_COMMITS])]


@route("GET", "{repo}/pulls/{number}/reviews", "pull_requests")
def reviews(call: Call) -> list[Json]:
    return [call.shapes.review(_pull(call), row) for row in call.page(_pull(call).reviews)]


@route("GET", "{repo}/commits/{ref}", "contents")
def commit(call: Call) -> Json:
    return call.shapes.commit(call.repo, find_commit(call))


def _pull(call: Call) -> Pull:
    if not isinstance(call.item, Pull):
        raise ApiError()
    return call.item


def find_commit(call: Call) -> Commit:
    """By its hash, the start of it, or the name of a pull request's branch."""
    ref, repo = call.params["ref"], call.repo
    found = [commit for sha, commit in repo.commits.items() if len(ref) >= 7 and sha.startswith(ref.lower())]
    found += [item.head for item in repo.items.values() if isinstance(item, Pull) and item.branch == ref]
    if not found:
        raise ApiError(422, f"No commit found for SHA: {ref}")
    return found[0]
