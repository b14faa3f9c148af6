"""Pull requests, reviews, commits and checks, which complete the shapes."""

from collections import Counter

from bot.sandbox.github.bare import NO_COMMIT, ChangedFile
from bot.sandbox.github.messages import Json
from bot.sandbox.github.model import Check, Commit, Pull, Repo, Review, Suite, Workflow
from bot.sandbox.github.shapes.accounts import association, identity, links, stamp
from bot.sandbox.github.shapes.issues import IssueShapes


class Shapes(IssueShapes):
    def pull(self, pull: Pull) -> Json:
        """Return a pull request."""
        url, repo = self.item_url(pull, "pulls"), pull.repo
        side = {"repo": self.repo(repo), "user": self.user(repo.owner)}
        base_sha = pull.base_sha or NO_COMMIT
        relations = "comments commits html issue review_comment review_comments self statuses"
        return {
            **identity("PR", pull.id, url),
            **self._item(pull),
            **self._changes(pull),
            **links(url, "commits review_comment review_comments statuses"),
            "_links": {name: {"href": f"{url}/{name}"} for name in relations.split()},
            "issue_url": self.item_url(pull),
            "head": {"label": f"{repo.owner.login}:{pull.branch}", "ref": pull.branch, "sha": pull.head.sha, **side},
            "base": {"label": f"{repo.owner.login}:{pull.base}", "ref": pull.base, "sha": base_sha, **side},
            "draft": pull.draft,
            "merged": pull.merge is not None,
            "merged_by": self.user(pull.merge.author) if pull.merge else None,
            "merge_commit_sha": pull.merge.sha if pull.merge else None,
            "mergeable_state": "unknown",
            "maintainer_can_modify": False,
            "commits": len(pull.commits),
            "review_comments": sum(len(review.comments) for review in pull.reviews),
            **dict.fromkeys(["auto_merge", "mergeable"]),
            **dict.fromkeys(["additions", "changed_files", "deletions"], 1),
        }

    def changed_file(self, pull: Pull, file: ChangedFile) -> Json:
        """Return one of the files that a pull request changes."""
        place = f"{pull.head.sha}/{file.path}"
        return {
            "sha": None,
            "filename": file.path,
            "status": file.status,
            "additions": file.additions,
            "deletions": file.deletions,
            "changes": file.additions + file.deletions,
            "blob_url": f"{pull.repo.url}/blob/{place}",
            "raw_url": f"{pull.repo.url}/raw/{place}",
            "contents_url": f"{self.repo_url(pull.repo)}/contents/{file.path}?ref={pull.head.sha}",
        }

    def review(self, pull: Pull, review: Review) -> Json:
        """Return a review."""
        page, url = f"{pull.url}#pullrequestreview-{review.id}", self.item_url(pull, "pulls")
        return {
            "id": review.id,
            "node_id": f"PRR_{review.id}",
            "user": self.user(review.author),
            "author_association": association(pull.repo, review.author),
            "body": review.body,
            "state": review.state.upper(),
            "commit_id": review.commit,
            "submitted_at": stamp(review.created_at),
            "html_url": page,
            "pull_request_url": url,
            "_links": {"html": {"href": page}, "pull_request": {"href": url}},
        }

    def commit(self, repo: Repo, commit: Commit) -> Json:
        """Return a commit."""
        url = f"{self.repo_url(repo)}/commits/{commit.sha}"
        person = {"name": commit.author.login, "email": f"{commit.author.id}@example.com", "date": stamp(commit.at)}
        git = {"url": url, "message": commit.message, "comment_count": 0, "tree": {"sha": commit.sha, "url": url}}
        return {
            "sha": commit.sha,
            "node_id": f"C_{commit.sha}",
            "url": url,
            "html_url": f"{repo.url}/commit/{commit.sha}",
            "comments_url": f"{url}/comments",
            "commit": {**git, "author": person, "committer": person},
            **dict.fromkeys(["author", "committer"], None if commit.author.deleted else self.user(commit.author)),
            "parents": [{"sha": sha, "url": f"{self.repo_url(repo)}/commits/{sha}"} for sha in commit.parents],
        }

    def pulls_at(self, repo: Repo, commit: Commit) -> list[Json]:
        """Return the open pull requests whose head is this commit, in short form."""
        place = {"repo": {"id": repo.id, "url": self.repo_url(repo), "name": repo.name}}
        return [
            {
                "id": pull.id,
                "number": pull.number,
                "url": self.item_url(pull, "pulls"),
                "head": {"ref": pull.branch, "sha": commit.sha, **place},
                "base": {"ref": pull.base, "sha": pull.base_sha or NO_COMMIT, **place},
            }
            for pull in repo.items.values()
            if isinstance(pull, Pull) and pull.head is commit and pull.closed_at is None
        ]

    def _progress(self, repo: Repo, commit: Commit, suite: Suite) -> Json:
        return {
            "head_branch": suite.branch,
            "head_sha": commit.sha,
            "status": "completed" if suite.conclusion else "in_progress",
            "conclusion": suite.conclusion,
            "pull_requests": self.pulls_at(repo, commit),
            "created_at": stamp(suite.at),
            "updated_at": stamp(max(run.updated_at for run in suite.runs)),
        }

    def check_suite(self, repo: Repo, commit: Commit, suite: Suite) -> Json:
        """Return a check suite."""
        url = f"{self.repo_url(repo)}/check-suites/{suite.id}"
        return {**identity("CS", suite.id, url), **self._progress(repo, commit, suite), "app": self.app(suite.app)}

    def workflow_run(self, repo: Repo, commit: Commit, suite: Suite, workflow: Workflow) -> Json:
        """Return a run of a workflow."""
        number = suite.run_id
        url = f"{self.repo_url(repo)}/actions/runs/{number}"
        return {
            **identity("WFR", number, url),
            **self._progress(repo, commit, suite),
            **links(url, "artifacts cancel check_suite jobs logs rerun workflow"),
            "html_url": f"{repo.url}/actions/runs/{number}",
            "name": workflow.name,
            "display_title": commit.message,
            "path": f".github/workflows/{workflow.id}.yml",
            "workflow_id": workflow.id,
            "check_suite_id": suite.id,
            "event": suite.event,
            "run_number": workflow.runs.index(suite) + 1,
            "run_attempt": max(Counter(run.name for run in suite.runs).values()),
            "head_commit": None,
            **dict.fromkeys(["head_repository", "repository"], self.repo(repo)),
        }

    def check_run(self, repo: Repo, commit: Commit, suite: Suite, run: Check) -> Json:
        """Return a check run, which names neither the workflow nor the event."""
        url, done = f"{self.repo_url(repo)}/check-runs/{run.id}", run.done
        output = {"annotations_count": 0, "annotations_url": f"{url}/annotations"}
        return {
            **identity("CR", run.id, url),
            "name": run.name,
            "head_sha": commit.sha,
            "status": "completed" if done else run.result,
            "conclusion": run.result if done else None,
            "started_at": stamp(run.at),
            "completed_at": stamp(run.updated_at) if done else None,
            "html_url": f"{repo.url}/runs/{run.id}",
            "check_suite": {"id": suite.id},
            "app": self.app(suite.app),
            "output": {**output, **dict.fromkeys(["summary", "text", "title"])},
            "pull_requests": self.pulls_at(repo, commit),
            "details_url": self.job_page(repo, suite, run),
            "external_id": None,
        }

    def job_page(self, repo: Repo, suite: Suite, run: Check) -> str | None:
        """Return the page of a job of GitHub Actions. Other Apps' check runs have none."""
        return f"{repo.url}/actions/runs/{suite.run_id}/job/{run.id}" if suite.workflow else None

    def job(self, repo: Repo, commit: Commit, suite: Suite, run: Check) -> Json:
        """Return a check run as the job of a workflow, with one step of the same name."""
        check = self.check_run(repo, commit, suite, run)
        step = {name: check[name] for name in ("name", "status", "conclusion", "started_at", "completed_at")}
        return {
            **identity("CR", run.id, f"{self.repo_url(repo)}/actions/jobs/{run.id}"),
            **step,
            "steps": [{**step, "number": 1}],
            "run_id": suite.run_id,
            "run_url": f"{self.repo_url(repo)}/actions/runs/{suite.run_id}",
            "check_run_url": check["url"],
            "html_url": check["details_url"],
            "head_sha": commit.sha,
            "head_branch": suite.branch,
            "workflow_name": suite.workflow and suite.workflow.name,
            "created_at": stamp(run.at),
            "labels": [],
            **dict.fromkeys(["runner_id", "runner_name", "runner_group_id", "runner_group_name"]),
        }

    def workflow(self, repo: Repo, workflow: Workflow) -> Json:
        """Return a workflow, whose file is named after its id."""
        page = f"{repo.url}/actions/workflows/{workflow.id}.yml"
        return {
            **identity("W", workflow.id, f"{self.repo_url(repo)}/actions/workflows/{workflow.id}"),
            "name": workflow.name,
            "path": f".github/workflows/{workflow.id}.yml",
            "state": "active",
            "html_url": page,
            "badge_url": f"{page}/badge.svg",
            **dict.fromkeys(["created_at", "updated_at"], stamp(repo.created_at)),
        }

    def status(self, repo: Repo, commit: Commit, status: Check) -> Json:
        """Return a commit status."""
        return {
            **identity("SC", status.id, f"{self.repo_url(repo)}/statuses/{commit.sha}"),
            "context": status.name,
            "state": status.result,
            **dict.fromkeys(["created_at", "updated_at"], stamp(status.at)),
            **dict.fromkeys(["avatar_url", "description", "target_url"]),
        }
