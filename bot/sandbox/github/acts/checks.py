"""What CI reports on a pull request's head, and which checks a branch requires."""

from bot.sandbox.github.acts.attachments import AttachmentActs
from bot.sandbox.github.model import Check, Pull, RequiredCheck, Suite, Workflow
from bot.sandbox.github.world import atomic

_ACTIONS = "github-actions"
_STATES = {"passed": "success", "failed": "failure"}
_RUN_RESULTS = "queued in_progress waiting success failure neutral cancelled skipped stale timed_out action_required"


class Acts(AttachmentActs):
    @atomic
    def set_check(
        self,
        pull: str,
        name: str,
        result: str,
        *,
        workflow: str = "CI",
        event: str = "pull_request",
        new_run: bool = False,
        app: str = _ACTIONS,
        log: str = "",
    ) -> None:
        """Report a check run on a pull request's head.

        `result` is passed, failed, pending, or any of GitHub's words.

        A name that the suite already has moves an unfinished run on, or else is a rerun. `new_run` triggers the
        workflow again, which makes another suite. Only the suites of GitHub Actions have a workflow, an event
        and a `log`.
        """
        item = self.pull(pull)
        sender = self._actor(item.repo, f"{app}[bot]")
        run = self._check(name, {**_STATES, "pending": "in_progress"}.get(result, result), _RUN_RESULTS)
        suite = self._suite(item, app, workflow, event, new_run)
        if begun := next((each for each in suite.runs if each.name == name and not each.done), None):
            begun.result, begun.updated_at = run.result, run.updated_at
            run = begun
        else:
            suite.runs.append(run)
        run.log += log
        if run.done or not begun:
            shown = self.shapes.check_run(item.repo, item.head, suite, run)
            self._emit("check_run", "completed" if run.done else "created", item.repo, sender, check_run=shown)
        if suite.conclusion:
            shown = self.shapes.check_suite(item.repo, item.head, suite)
            self._emit("check_suite", "completed", item.repo, sender, check_suite=shown)

    @atomic
    def set_status(self, pull: str, name: str, result: str) -> None:
        """Report a commit status on a pull request's head: passed, failed, pending, or any of GitHub's states."""
        item = self.pull(pull)
        repo, head = item.repo, item.head
        sender = self._actor(repo, f"{_ACTIONS}[bot]")
        status = self._check(name, _STATES.get(result, result), "success failure error pending")
        head.statuses.append(status)
        parts = self.shapes.status(repo, head, status) | {
            "sha": head.sha,
            "name": repo.full_name,
            "commit": self.shapes.commit(repo, head),
            "branches": [{"name": item.branch, "commit": {"sha": head.sha}, "protected": False}],
        }
        self._emit("status", None, repo, sender, **parts)

    @atomic
    def require_checks(
        self, repo: str, *names: str, branch: str | None = None, ruleset: bool = False, app: str | None = None
    ) -> None:
        """Make a branch require these checks.

        By branch protection or by a ruleset; from any source, or only from `app`. `merge` bypasses them.
        """
        place, source = self.repo(repo), self._app_named(app) if app else None
        place.required += [RequiredCheck(name, branch or place.default_branch, source, ruleset) for name in names]

    def _suite(self, pull: Pull, app: str, workflow_name: str, event: str, new: bool) -> Suite:
        workflow, workflows = None, pull.repo.workflows
        if app == _ACTIONS:
            workflow = workflows.setdefault(workflow_name, Workflow(next(self._small_ids), workflow_name))
        for suite in () if new else reversed(pull.head.suites):
            if (suite.app.slug, suite.workflow) == (app, workflow) and (not workflow or suite.event == event):
                return suite
        suite = Suite(next(self._ids), self._app_named(app), pull.branch, int(self.now()), workflow, event)
        if workflow:
            workflow.runs.append(suite)
        pull.head.suites.append(suite)
        return suite

    def _check(self, name: str, result: str, known: str) -> Check:
        if result not in known.split():
            raise ValueError(f"{result} is not passed, failed, pending or one of: {known}")
        return Check(next(self._ids), name, result, int(self.now()), int(self.now()))
