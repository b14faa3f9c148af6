"""Pull requests, commits and branches."""

from bot.sandbox.github import writes
from bot.sandbox.github.messages import ApiError, Json, Response
from bot.sandbox.github.model import Commit, Pull
from bot.sandbox.github.routing import Call, route

_MAX_COMMITS = 250


@route("GET", "{repo}/pulls", "pull_requests")
def pulls(call: Call) -> list[Json]:
    """List a repository's pull requests, newest first."""
    state = call.request.query.get("state", "open")
    rows = [row for row in reversed(call.repo.items.values()) if isinstance(row, Pull) and state in ("all", row.state)]
    if ":" in (head := call.request.query.get("head", "")):  # GitHub ignores a branch that comes without its owner
        rows = [row for row in rows if head == f"{call.repo.owner.login}:{row.branch}"]
    rows = [row for row in rows if call.request.query.get("base", row.base) == row.base]
    return [call.shapes.pull(row) for row in call.page(rows)]


@route("POST", "{repo}/pulls", "pull_requests")
def create_pull(call: Call) -> Response:
    """Open a pull request."""
    return Response.json(call.shapes.pull(writes.create_pull(call, call.repo, call.request.fields())), 201)


@route("GET", "{repo}/pulls/{number}", "pull_requests")
def pull(call: Call) -> Json | Response:
    """Show a pull request, or its diff if that is what the client accepts."""
    found = _pull(call)
    if found.base_sha and call.request.headers.get("accept", "").endswith(".diff"):
        diff = call.repo.bare.run("diff", f"{found.base_sha}...{found.head.sha}")
        return Response(200, diff.encode(), {"Content-Type": "text/plain; charset=utf-8"})
    return call.shapes.pull(found) | {"mergeable_state": found.merge_state.lower(), "mergeable": found.mergeable()}


@route("PATCH", "{repo}/pulls/{number}", "pull_requests")
def update_pull(call: Call) -> Json:
    """Edit, close, reopen or retarget a pull request."""
    writes.update_pull(call, _pull(call), call.request.fields())
    return call.shapes.pull(_pull(call))


@route("PUT", "{repo}/pulls/{number}/merge", "contents")
def merge_pull(call: Call) -> Json:
    """Merge a pull request."""
    found, fields = _pull(call), call.request.fields()
    writes.merge_pull(call, found, fields.get("merge_method", "merge"), fields.get("sha"))
    return {"sha": found.merge and found.merge.sha, "merged": True, "message": "Pull Request successfully merged"}


@route("GET", "{repo}/pulls/{number}/files", "pull_requests")
def files(call: Call) -> list[Json]:
    """List the files that a pull request changes."""
    found = _pull(call)
    return [call.shapes.changed_file(found, row) for row in call.page(found.list_changes())]


@route("POST", "{repo}/pulls/{number}/reviews", "pull_requests")
def create_review(call: Call) -> Json:
    """Submit a review."""
    return call.shapes.review(_pull(call), writes.add_review(call, _pull(call), call.request.fields()))


@route("DELETE", "{repo}/git/refs/heads/{branch}", "contents")
def delete_branch(call: Call) -> Response:
    """Delete a real branch other than the default one."""
    repo, branch = call.repo, call.params["branch"]
    call.authorize_write(repo, "contents", "write")
    if not repo.git or branch not in repo.git.list_branches():
        raise ApiError(422, "Reference does not exist")
    if branch == repo.default_branch:
        raise ApiError(422, "Cannot delete the default branch")
    call.world.delete_branch(repo.full_name, branch, by=call.login)
    return Response(204)


@route("GET", "{repo}/pulls/{number}/commits", "pull_requests")
def commits(call: Call) -> list[Json]:
    """List a pull request's first 250 commits."""
    return [call.shapes.commit(call.repo, row) for row in call.page(_pull(call).commits[:_MAX_COMMITS])]


@route("GET", "{repo}/pulls/{number}/reviews", "pull_requests")
def reviews(call: Call) -> list[Json]:
    """List a pull request's reviews."""
    return [call.shapes.review(_pull(call), row) for row in call.page(_pull(call).reviews)]


@route("GET", "{repo}/commits/{ref}", "contents")
def commit(call: Call) -> Json:
    """Show a commit."""
    return call.shapes.commit(call.repo, find_commit(call))


@route("GET", r"{repo}/compare/(?P<base>[0-9a-f]+)\.\.\.(?P<head>[0-9a-f]+)", "contents")
def compare(call: Call) -> Json:
    """Say how one real commit stands to another."""
    base, head = call.params["base"], call.params["head"]
    if not call.repo.git or not (shared := call.repo.git.find_merge_base(base, head)):
        raise ApiError()
    by_shared = {(True, True): "identical", (True, False): "ahead", (False, True): "behind", (False, False): "diverged"}
    return {"status": by_shared[shared == base, shared == head], "merge_base_commit": {"sha": shared}}


def _pull(call: Call) -> Pull:
    if not isinstance(call.item, Pull):
        raise ApiError()
    return call.item


def find_commit(call: Call) -> Commit:
    """Find the commit of the path by its hash, the start of that, or the name of a branch."""
    ref, repo = call.params["ref"], call.repo
    found = [commit for sha, commit in repo.commits.items() if len(ref) >= 7 and sha.startswith(ref.lower())]
    found += [item.head for item in repo.items.values() if isinstance(item, Pull) and item.branch == ref]
    if not found and repo.git and (sha := repo.git.list_branches().get(ref)) in repo.commits:
        return repo.commits[sha]
    if not found:
        raise ApiError(422, f"No commit found for SHA: {ref}")
    return found[0]
