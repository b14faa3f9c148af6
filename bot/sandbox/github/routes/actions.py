"""GitHub Actions: workflows, their runs and jobs, and the logs."""

import io
import zipfile
from typing import NamedTuple

from bot.sandbox.github.messages import ApiError, Json, Response
from bot.sandbox.github.model import Check, Commit, Repo, Suite, Workflow, latest
from bot.sandbox.github.routing import Call, route
from bot.sandbox.github.shapes import stamp


class _Run(NamedTuple):
    commit: Commit
    suite: Suite
    workflow: Workflow


@route("GET", "{repo}/actions/workflows", "actions")
def list_workflows(call: Call) -> Json:
    """List the workflows that have ever run."""
    rows = list(call.repo.workflows.values())
    return {"total_count": len(rows), "workflows": [call.shapes.workflow(call.repo, row) for row in call.page(rows)]}


@route("GET", "{repo}/actions/workflows/{id}", "actions")
def show_workflow(call: Call) -> Json:
    """Show one workflow."""
    for workflow in call.repo.workflows.values():
        if workflow.id == int(call.params["id"]):
            return call.shapes.workflow(call.repo, workflow)
    raise ApiError()


@route("GET", "{repo}/actions/runs", "actions")
def list_runs(call: Call) -> Json:
    """List the runs, newest first. `head_sha` must be a whole hash."""
    sha, branch = call.request.query.get("head_sha"), call.request.query.get("branch")
    rows = [run for run in _all_runs(call.repo) if sha in (None, run.commit.sha) and branch in (None, run.suite.branch)]
    rows.sort(key=lambda run: -run.suite.id)
    shown = [call.shapes.workflow_run(call.repo, *row) for row in call.page(rows)]
    return {"total_count": len(rows), "workflow_runs": shown}


@route("GET", "{repo}/actions/runs/{id}", "actions")
def show_run(call: Call) -> Json:
    """Show one run of a workflow."""
    return call.shapes.workflow_run(call.repo, *_find_run(call, call.repo))


@route("GET", "{repo}/actions/runs/{id}/jobs", "actions")
def list_jobs(call: Call) -> Json:
    """List the newest attempt of each of a run's jobs."""
    run = _find_run(call, call.repo)
    jobs = latest(run.suite.runs)
    shown = [call.shapes.job(call.repo, run.commit, run.suite, job) for job in call.page(jobs)]
    return {"total_count": len(jobs), "jobs": shown}


@route("GET", "{repo}/actions/jobs/{id}", "actions")
def show_job(call: Call) -> Json:
    """Show one job."""
    run, job = _find_job(call, call.repo)
    return call.shapes.job(call.repo, run.commit, run.suite, job)


@route("GET", "{repo}/actions/runs/{id}/artifacts", "actions")
def list_artifacts(call: Call) -> Json:
    """List a run's artifacts. The sandbox's runs leave none."""
    _find_run(call, call.repo)
    return {"total_count": 0, "artifacts": []}


@route("GET", "{repo}/check-runs/{id}/annotations", "checks")
def list_annotations(call: Call) -> list[Json]:
    """List a job's annotations. The sandbox's jobs leave none."""
    _find_job(call, call.repo)
    return []


@route("GET", "{repo}/actions/(?P<kind>runs|jobs)/{id}/logs", "actions")
def redirect_to_log(call: Call) -> Response:
    """Redirect to a signed address, as GitHub keeps logs with a storage service."""
    kind = call.params["kind"]
    is_done = _find_run(call, call.repo).suite.conclusion if kind == "runs" else _find_job(call, call.repo)[1].done
    if not is_done:
        raise ApiError()
    address = call.backend.auth.sign_url(f"/logs/repositories/{call.repo.id}/{kind}/{call.params['id']}")
    return Response(302, headers={"Location": address})


@route("GET", "/logs{repo}/jobs/{id}", "nothing")
def download_job_log(call: Call) -> Response:
    """Give a job's log as text."""
    call.backend.auth.check_signature(call.request)
    return Response(200, _render_log(_find_job(call, call.any_repo)[1]).encode(), {"Content-Type": "text/plain"})


@route("GET", "/logs{repo}/runs/{id}", "nothing")
def download_run_logs(call: Call) -> Response:
    """Give a ZIP archive with a file for each job, and one for each step."""
    call.backend.auth.check_signature(call.request)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for place, job in enumerate(latest(_find_run(call, call.any_repo).suite.runs)):
            archive.writestr(f"{place}_{job.name}.txt", _render_log(job))
            archive.writestr(f"{job.name}/1_{job.name}.txt", _render_log(job))
    return Response(200, content.getvalue(), {"Content-Type": "application/zip"})


def _render_log(job: Check) -> str:
    return "".join(f"{stamp(job.updated_at)} {line}\n" for line in job.log.splitlines())


def _all_runs(repo: Repo) -> list[_Run]:
    commits = repo.commits.values()
    return [_Run(commit, suite, suite.workflow) for commit in commits for suite in commit.suites if suite.workflow]


def _find_run(call: Call, repo: Repo) -> _Run:
    for run in _all_runs(repo):
        if run.suite.run_id == int(call.params["id"]):
            return run
    raise ApiError()


def _find_job(call: Call, repo: Repo) -> tuple[_Run, Check]:
    for run in _all_runs(repo):
        for job in run.suite.runs:
            if job.id == int(call.params["id"]):
                return run, job
    raise ApiError()
