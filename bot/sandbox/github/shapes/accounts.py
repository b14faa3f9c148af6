"""Users, the App, installations, repositories and labels."""

import time
from urllib.parse import quote

from bot.sandbox.github.messages import Json
from bot.sandbox.github.model import App, Installation, Label, Repo, User

_USER_LINKS = "events followers following gists organizations received_events repos starred subscriptions"
_REPO_LINKS = (
    "archive assignees blobs branches collaborators comments commits compare contents contributors deployments "
    "downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels "
    "languages merges milestones notifications pulls releases stargazers statuses subscribers subscription tags "
    "teams trees"
)
_REPO_COUNTS = "forks forks_count network_count size stargazers_count subscribers_count watchers watchers_count"
_REPO_FLAGS = "disabled fork has_discussions has_downloads has_pages has_projects has_wiki"
_LONG_AGO = "2020-01-01T00:00:00Z"


def stamp(at: float | None) -> str | None:
    """Return a time in GitHub's form."""
    return None if at is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


def identity(kind: str, number: int, url: str) -> Json:
    """Return the ids and the address that most objects have."""
    return {"id": number, "node_id": f"{kind}_{number}", "url": url}


def links(url: str, names: str) -> Json:
    """Return a NAME_url field for each of the names."""
    return {f"{name}_url": f"{url}/{name}" for name in names.split()}


def association(repo: Repo, user: User) -> str:
    """Return what a user is to a repository."""
    return "OWNER" if user is repo.owner else "COLLABORATOR" if user in repo.roles else "NONE"


class AccountShapes:
    def __init__(self, site: str, prefix: str = "") -> None:
        self.site = site
        self.api = site + prefix

    def user(self, user: User) -> Json:
        """Return an account as other objects include it."""
        if user.deleted:
            user = User(10137, "ghost", "User")
        url = f"{self.api}/users/{quote(user.login)}"
        return {
            "login": user.login,
            **identity("U", user.id, url),
            **links(url, _USER_LINKS),
            "avatar_url": f"{self.site}/avatars/{user.id}",
            "gravatar_id": "",
            "html_url": f"{self.site}/{quote(user.login)}",
            "type": user.type,
            "site_admin": False,
        }

    def profile(self, user: User) -> Json:
        """Return an account's whole profile."""
        return {
            **self.user(user),
            **dict.fromkeys(["bio", "blog", "company", "email", "hireable", "location", "name"]),
            **dict.fromkeys(["followers", "following", "public_gists", "public_repos"], 0),
            **dict.fromkeys(["created_at", "updated_at"], _LONG_AGO),
        }

    def app(self, app: App) -> Json:
        """Return an App."""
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
        """Return an installation."""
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
            "permissions": installation.permissions,
            "events": app.events,
            **dict.fromkeys(["created_at", "updated_at"], stamp(installation.at)),
            **dict.fromkeys(["single_file_name", "suspended_at", "suspended_by"]),
        }

    def repo_url(self, repo: Repo) -> str:
        """Return a repository's address in the API."""
        return f"{self.api}/repos/{repo.full_name}"

    def repo_name(self, repo: Repo) -> Json:
        """Return a repository in the short form of installations' events."""
        names = {"name": repo.name, "full_name": repo.full_name, "private": repo.private}
        return {"id": repo.id, "node_id": f"R_{repo.id}", **names}

    def repo(self, repo: Repo) -> Json:
        """Return a repository."""
        open_items = sum(item.closed_at is None for item in repo.items.values())
        return {
            **self.repo_name(repo),
            "owner": self.user(repo.owner),
            "url": self.repo_url(repo),
            **links(self.repo_url(repo), _REPO_LINKS),
            **dict.fromkeys(["html_url", "svn_url"], repo.url),
            **dict.fromkeys(["clone_url", "git_url", "ssh_url"], f"{repo.url}.git"),
            **dict.fromkeys(_REPO_COUNTS.split(), 0),
            **dict.fromkeys(_REPO_FLAGS.split(), False),
            **dict.fromkeys(["description", "homepage", "language", "license", "mirror_url"]),
            **dict.fromkeys(["created_at", "pushed_at", "updated_at"], stamp(repo.created_at)),
            **dict.fromkeys(["open_issues", "open_issues_count"], open_items),
            "has_issues": True,
            "archived": repo.archived,
            "visibility": "private" if repo.private else "public",
            "default_branch": repo.default_branch,
        }

    def label(self, repo: Repo, label: Label) -> Json:
        """Return a label."""
        return {
            **identity("LA", label.id, f"{self.repo_url(repo)}/labels/{quote(label.name, safe='')}"),
            "name": label.name,
            "color": label.color,
            "default": False,
            "description": "",
            **dict.fromkeys(["archived_at", "archived_by"]),
        }
