"""Check runs, commit statuses, and the checks that a branch requires."""

from bot.sandbox.github.messages import ApiError, Json
from bot.sandbox.github.model import Commit, Pull, RequiredCheck, latest
from bot.sandbox.github.routes.pulls import find_commit
from bot.sandbox.github.routing import Call, route


@route("GET", "{repo}/commits/{ref}/check-runs", "checks")
def check_runs(call: Call) -> Json:
    """List the check runs on a commit.

    `filter=latest`, the default, leaves out what was rerun in the same suite, and nothing else.
    """
    found, every = find_commit(call), call.request.query.get("filter") == "all"
    rows = [(suite, run) for suite in found.suites for run in (suite.runs if every else latest(suite.runs))]
    rows.sort(key=lambda row: -row[1].id)
    shown = [call.shapes.check_run(call.repo, found, suite, run) for suite, run in call.page(rows)]
    return {"total_count": len(rows), "check_runs": shown}


@route("GET", "{repo}/commits/{ref}/status", "statuses")
def combined_status(call: Call) -> Json:
    """Show the newest status of each name on a commit, and what they add up to."""
    found = find_commit(call)
    statuses, url = latest(found.statuses), f"{call.shapes.repo_url(call.repo)}/commits/{found.sha}"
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


@route("GET", "{repo}/branches/{branch}", "contents")
def branch(call: Call) -> Json:
    """Show a branch with what its protection requires, and nothing of rulesets."""
    repo, name, required = call.repo, call.params["branch"], _required(call, ruleset=False)
    pulls = [item for item in repo.items.values() if isinstance(item, Pull)]
    ruled = {rule.branch for rule in repo.required}
    bases = {repo.default_branch, *ruled, *(pull.base for pull in pulls)}
    heads = dict.fromkeys(bases, Commit("0" * 40, repo.owner, "Start", repo.created_at))
    heads |= {pull.branch: pull.head for pull in pulls}
    if repo.git:
        heads |= {real: repo.commits[sha] for real, sha in repo.git.list_branches().items() if sha in repo.commits}
    if name not in heads:
        raise ApiError(404, "Branch not found")
    url = f"{call.shapes.repo_url(repo)}/branches/{name}"
    checks = {
        "enforcement_level": "non_admins" if required else "off",
        "contexts": [rule.name for rule in required],
        "checks": [{"context": rule.name, "app_id": rule.app and rule.app.id} for rule in required],
    }
    return {
        "name": name,
        "commit": call.shapes.commit(repo, heads[name]),
        "_links": {"self": url, "html": f"{repo.url}/tree/{name}"},
        "protected": name in ruled,
        "protection": {"enabled": bool(required), "required_status_checks": checks},
        "protection_url": f"{url}/protection",
    }


@route("GET", "{repo}/rules/branches/{branch}", "metadata")
def rules(call: Call) -> list[Json]:
    """List what rulesets require of a branch, and nothing of its protection. The branch need not exist."""
    if call.repo.private and call.repo.free_plan:
        raise ApiError(403, "Upgrade to GitHub Pro or make this repository public to enable this feature.")
    checks = [
        {"context": rule.name, **({"integration_id": rule.app.id} if rule.app else {})}
        for rule in _required(call, ruleset=True)
    ]
    source = {"ruleset_source_type": "Repository", "ruleset_source": call.repo.full_name, "ruleset_id": call.repo.id}
    parameters = {"strict_required_status_checks_policy": False, "required_status_checks": checks}
    rows: list[Json] = (
        [{"type": "deletion"}, {"type": "required_status_checks", "parameters": parameters}] if checks else []
    )
    return [{**row, **source} for row in call.page(rows)]


def _required(call: Call, *, ruleset: bool) -> list[RequiredCheck]:
    return [rule for rule in call.repo.required if (rule.branch, rule.ruleset) == (call.params["branch"], ruleset)]
