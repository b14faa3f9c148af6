"""The JSON of REST replies and webhook payloads."""

import time
from urllib.parse import quote

from bot.sandbox.github.messages import Json
from bot.sandbox.github.model import (
    App,
    Check,
    Comment,
    Commit,
    Event,
    Installation,
    Item,
    Label,
    Pull,
    Repo,
    Review,
    User,
)

_USER_LINKS = "events followers following gists organizations received_events repos starred subscriptions"
_REPO_LINKS = (
    "archive assignees blobs branches collaborators comments commits compare contents contributors deployments "
    "downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels "
    "languages merges milestones notifications pulls releases stargazers statuses subscribers subscription tags "
    "teams trees"
)
_REPO_COUNTS = "forks forks_count network_count size stargazers_count subscribers_count watchers watchers_count"
_REPO_FLAGS = "archived disabled fork has_discussions has_downloads has_pages has_projects has_wiki"
_LONG_AGO = "2020-01-01T00:00:00Z"


def stamp(at: float | None) -> str | None:
    return None if at is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


def _identity(kind: str, number: int, url: str) -> Json:
    return {"id": number, "node_id": f"{kind}_{number}", "url": url}


def _links(url: str, names: str) -> Json:
    return {f"{name}_url": f"{url}/{name}" for name in names.split()}


def _association(repo: Repo, user: User) -> str:
    return "OWNER" if user is repo.owner else "COLLABORATOR" if user in repo.roles else "NONE"


class Shapes:
    def __init__(self, site: str, prefix: str = "") -> None:
        self.site = site
        self.api = site + prefix

    def user(self, user: User) -> Json:
        if user.deleted:
            user = User(10137, "ghost", "User")
        url = f"{self.api}/users/{quote(user.login)}"
        return {
            "login": user.login,
            **_identity("U", user.id, url),
            **_links(url, _USER_LINKS),
            "avatar_url": f"{self.site}/avatars/{user.id}",
            "gravatar_id": "",
            "html_url": f"{self.site}/{quote(user.login)}",
            "type": user.type,
            "site_admin": False,
        }

    def profile(self, user: User) -> Json:
        return {
            **self.user(user),
            **dict.fromkeys(["bio", "blog", "company", "email", "hireable", "location", "name"]),
            **dict.fromkeys(["followers", "following", "public_gists", "public_repos"], 0),
            **dict.fromkeys(["created_at", "updated_at"], _LONG_AGO),
        }

    def app(self, app: App) -> Json:
        return {
            "id": app.id,
            "node_id": f"A_{app.id}",
            "client_id": app.client_id,
            "slug": app.slug,
            "name": app.name,
            "description": None,
            "owner": self.user(app.owner),
            "external_url": self.site,
            "html_url": f"{self.site}/apps/{app.slug}",
            "permissions": app.permissions,
            "events": app.events,
            **dict.fromkeys(["created_at", "updated_at"], _LONG_AGO),
        }

    def installation(self, installation: Installation, app: App) -> Json:
        return {
            "id": installation.id,
            "account": self.user(installation.account),
            "app_id": app.id,
            "app_slug": app.slug,
            "target_id": installation.account.id,
            "target_type": installation.account.type,
            "repository_selection": "selected",
            "access_tokens_url": f"{self.api}/app/installations/{installation.id}/access_tokens",
            "repositories_url": f"{self.api}/installation/repositories",
            "html_url": f"{self.site}/settings/installations/{installation.id}",
            "permissions": app.permissions,
            "events": app.events,
            **dict.fromkeys(["created_at", "updated_at"], stamp(installation.at)),
            **dict.fromkeys(["single_file_name", "suspended_at", "suspended_by"]),
        }

    def repo_url(self, repo: Repo) -> str:
        return f"{self.api}/repos/{repo.full_name}"

    def repo_name(self, repo: Repo) -> Json:
        names = {"name": repo.name, "full_name": repo.full_name, "private": repo.private}
        return {"id": repo.id, "node_id": f"R_{repo.id}", **names}

    def repo(self, repo: Repo) -> Json:
        open_items = sum(item.closed_at is None for item in repo.items.values())
        return {
            **self.repo_name(repo),
            "owner": self.user(repo.owner),
            "url": self.repo_url(repo),
            **_links(self.repo_url(repo), _REPO_LINKS),
            **dict.fromkeys(["html_url", "svn_url"], repo.url),
            **dict.fromkeys(["clone_url", "git_url", "ssh_url"], f"{repo.url}.git"),
            **dict.fromkeys(_REPO_COUNTS.split(), 0),
            **dict.fromkeys(_REPO_FLAGS.split(), False),
            **dict.fromkeys(["description", "homepage", "language", "license", "mirror_url"]),
            **dict.fromkeys(["created_at", "pushed_at", "updated_at"], stamp(repo.created_at)),
            **dict.fromkeys(["open_issues", "open_issues_count"], open_items),
            "has_issues": True,
            "default_branch": "main",
        }

    def label(self, repo: Repo, label: Label) -> Json:
        return {
            **_identity("LA", label.id, f"{self.repo_url(repo)}/labels/{quote(label.name, safe='')}"),
            "name": label.name,
            "color": label.color,
            "default": False,
            "description": "",
            **dict.fromkeys(["archived_at", "archived_by"]),
        }

    def item_url(self, item: Item, kind: str = "issues") -> str:
        return f"{self.repo_url(item.repo)}/{kind}/{item.number}"

    def _item(self, item: Item) -> Json:
        return {
            "html_url": item.url,
            "number": item.number,
            "title": item.title,
            "body": item.body or None,
            "user": self.user(item.author),
            "author_association": _association(item.repo, item.author),
            "labels": [self.label(item.repo, label) for label in item.labels],
            "state": item.state,
            "locked": False,
            "assignee": None,
            "assignees": [],
            "milestone": None,
            "comments": len(item.comments),
            "comments_url": f"{self.item_url(item)}/comments",
            "created_at": stamp(item.created_at),
            "updated_at": stamp(item.updated_at),
            "closed_at": stamp(item.closed_at),
        }

    def issue(self, item: Item) -> Json:
        issue = {
            **_identity("I", item.id, self.item_url(item)),
            **self._item(item),
            **_links(self.item_url(item), "events labels timeline"),
            "repository_url": self.repo_url(item.repo),
            "performed_via_github_app": item.via_app and self.app(item.via_app),
        }
        if isinstance(item, Pull):
            issue["draft"] = item.draft
            issue["pull_request"] = {"url": self.item_url(item, "pulls"), "html_url": item.url, **self._changes(item)}
        return issue

    def _changes(self, pull: Pull) -> Json:
        merged_at = stamp(pull.merge.at) if pull.merge else None
        return {"diff_url": f"{pull.url}.diff", "patch_url": f"{pull.url}.patch", "merged_at": merged_at}

    def pull(self, pull: Pull) -> Json:
        url, repo = self.item_url(pull, "pulls"), pull.repo
        side = {"repo": self.repo(repo), "user": self.user(repo.owner)}
        links = "comments commits html issue review_comment review_comments self statuses"
        return {
            **_identity("PR", pull.id, url),
            **self._item(pull),
            **self._changes(pull),
            **_links(url, "commits review_comment review_comments statuses"),
            "_links": {name: {"href": f"{url}/{name}"} for name in links.split()},
            "issue_url": self.item_url(pull),
            "head": {"label": f"{repo.owner.login}:{pull.branch}", "ref": pull.branch, "sha": pull.head.sha, **side},
            "base": {"label": f"{repo.owner.login}:{pull.base}", "ref": pull.base, "sha": "0" * 40, **side},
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

    def comment(self, comment: Comment) -> Json:
        return {
            **_identity("IC", comment.id, f"{self.repo_url(comment.item.repo)}/issues/comments/{comment.id}"),
            "html_url": comment.url,
            "issue_url": self.item_url(comment.item),
            "user": self.user(comment.author),
            "author_association": _association(comment.item.repo, comment.author),
            "body": comment.body,
            "created_at": stamp(comment.created_at),
            "updated_at": stamp(comment.updated_at),
            "performed_via_github_app": comment.via_app and self.app(comment.via_app),
        }

    def event(self, repo: Repo, event: Event) -> Json:
        return {
            **_identity("E", event.id, f"{self.repo_url(repo)}/issues/events/{event.id}"),
            "actor": None if event.actor.deleted else self.user(event.actor),
            "event": event.action,
            "commit_id": event.commit,
            "commit_url": event.commit and f"{self.repo_url(repo)}/commits/{event.commit}",
            "created_at": stamp(event.at),
            "performed_via_github_app": event.via_app and self.app(event.via_app),
            **event.details,
        }

    def review(self, pull: Pull, review: Review) -> Json:
        page, url = f"{pull.url}#pullrequestreview-{review.id}", self.item_url(pull, "pulls")
        return {
            "id": review.id,
            "node_id": f"PRR_{review.id}",
            "user": self.user(review.author),
            "author_association": _association(pull.repo, review.author),
            "body": review.body,
            "state": review.state.upper(),
            "commit_id": review.commit,
            "submitted_at": stamp(review.created_at),
            "html_url": page,
            "pull_request_url": url,
            "_links": {"html": {"href": page}, "pull_request": {"href": url}},
        }

    def commit(self, repo: Repo, commit: Commit) -> Json:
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
            "parents": [],
        }

    def pulls_at(self, repo: Repo, commit: Commit) -> list[Json]:
        place = {"repo": {"id": repo.id, "url": self.repo_url(repo), "name": repo.name}}
        return [
            {
                "id": pull.id,
                "number": pull.number,
                "url": self.item_url(pull, "pulls"),
                "head": {"ref": pull.branch, "sha": commit.sha, **place},
                "base": {"ref": pull.base, "sha": "0" * 40, **place},
            }
            for pull in repo.items.values()
            if isinstance(pull, Pull) and pull.head is commit and pull.closed_at is None
        ]

    def check_run(self, repo: Repo, commit: Commit, run: Check) -> Json:
        url, done = f"{self.repo_url(repo)}/check-runs/{run.id}", run.result not in ("queued", "in_progress")
        output = {"annotations_count": 0, "annotations_url": f"{url}/annotations"}
        return {
            **_identity("CR", run.id, url),
            "name": run.name,
            "head_sha": commit.sha,
            "status": "completed" if done else run.result,
            "conclusion": run.result if done else None,
            "started_at": stamp(run.at),
            "completed_at": stamp(run.at) if done else None,
            "html_url": f"{repo.url}/runs/{run.id}",
            "check_suite": {"id": commit.runs[0].id},
            "output": {**output, **dict.fromkeys(["summary", "text", "title"])},
            "pull_requests": self.pulls_at(repo, commit),
            **dict.fromkeys(["app", "details_url", "external_id"]),
        }

    def status(self, repo: Repo, commit: Commit, status: Check) -> Json:
        return {
            **_identity("SC", status.id, f"{self.repo_url(repo)}/statuses/{commit.sha}"),
            "context": status.name,
            "state": status.result,
            **dict.fromkeys(["created_at", "updated_at"], stamp(status.at)),
            **dict.fromkeys(["avatar_url", "description", "target_url"]),
        }
