"""What people do to accounts, repositories, their labels and the App's installations."""

from collections.abc import Iterable

from bot.sandbox.github.model import Installation, Label, Repo, User
from bot.sandbox.github.world import World, atomic


class RepoActs(World):
    @atomic
    def add_repo(
        self,
        name: str,
        labels: Iterable[str] = (),
        *,
        private: bool = True,
        installed: bool = True,
        default_branch: str = "main",
    ) -> str:
        """Create a repository with these labels, and return its full name."""
        owner, short_name = name.split("/")
        if (taken := self.repos.get(name.lower())) and taken.full_name.lower() == name.lower():
            raise ValueError(f"The sandbox already has {name}")
        if installed:
            self._check_installable(self.user(owner))
        repo = Repo(
            next(self._small_ids), self.user(owner), short_name, self.url, private, int(self.now()), default_branch
        )
        repo.roles[repo.owner] = "admin"
        repo.labels = [Label(next(self._ids), label) for label in labels]
        self.repos[name.lower()] = repo
        if installed:
            self.install(name)
        return repo.full_name

    @atomic
    def rename_repo(self, name: str, new_name: str, *, by: str | None = None) -> str:
        """Rename a repository, and return its full name.

        `new_name` is "name" or "owner/name", with the same owner. The old name redirects until it is used again.
        """
        repo = self.repo(name)
        owner, _, short_name = new_name.rpartition("/")
        if owner and self.user(owner) is not repo.owner:
            raise ValueError("A rename keeps the owner")
        actor, changes = self._actor(repo, by), {"repository": {"name": {"from": repo.name}}}
        repo.name = short_name
        self.repos[repo.full_name.lower()] = repo
        self._emit("repository", "renamed", repo, actor, changes=changes)
        return repo.full_name

    @atomic
    def archive(self, name: str, archived: bool = True) -> None:
        """Archive a repository, or undo that."""
        repo = self.repo(name)
        repo.archived = archived
        self._emit("repository", "archived" if archived else "unarchived", repo, repo.owner)

    @atomic
    def set_private(self, name: str, private: bool) -> None:
        """Make a repository private or public."""
        repo = self.repo(name)
        repo.private = private
        self._emit("repository", "privatized" if private else "publicized", repo, repo.owner)

    @atomic
    def install(self, target: str) -> int:
        """Install the App on a repository, or on all that an account has. Returns the installation's id."""
        account = self.user(target.partition("/")[0])
        self._check_installable(account)
        earlier = self.installation_on(account)
        installation = earlier or Installation(
            next(self._small_ids), account, int(self.now()), dict(self.app.permissions)
        )
        self.installations[installation.id] = installation
        added = [repo for repo in self._repos_of(target) if repo not in installation.repos]
        installation.repos += added
        if not earlier:
            self._notify_installation("created", installation)
        elif added:
            self._notify_selection("added", installation, added)
        return installation.id

    @atomic
    def uninstall(self, target: str) -> None:
        """Take a repository, or a whole account, from the App. An installation ends with its last repository."""
        if not (installation := self.installation_on(self.user(target.partition("/")[0]))):
            raise LookupError(f"The App is not installed on {target}")
        removed = self._repos_of(target)
        if kept := [repo for repo in installation.repos if repo not in removed]:
            installation.repos = kept
            self._notify_selection("removed", installation, removed)
        else:
            del self.installations[installation.id]
            self._notify_installation("deleted", installation)

    @atomic
    def create_label(self, repo: str, name: str, *, by: str | None = None) -> Label:
        """Create a label in a repository, and return it."""
        place = self.repo(repo)
        actor = self._actor(place, by)
        if place.label(name):
            raise ValueError(f"{repo} already has the label {name}")
        label = Label(next(self._ids), name)
        place.labels.append(label)
        self._emit("label", "created", place, actor, label=self.shapes.label(place, label))
        return label

    @atomic
    def rename_label(self, repo: str, name: str, new_name: str, *, by: str | None = None) -> None:
        """Rename a label. Items show the new name, while their past events keep the old one."""
        place, label = self._existing_label(repo, name)
        if place.label(new_name) not in (None, label):
            raise ValueError(f"{repo} already has the label {new_name}")
        actor, changes = self._actor(place, by), {"name": {"from": label.name}}
        label.name = new_name
        shown = self.shapes.label(place, label)
        self._emit("label", "edited", place, actor, label=shown, changes=changes)

    @atomic
    def delete_label(self, repo: str, name: str, *, by: str | None = None) -> None:
        """Delete a label. Takes it off every item and leaves no event there, which is the harder case for a reader."""
        place, label = self._existing_label(repo, name)
        actor = self._actor(place, by)
        place.labels.remove(label)
        for item in place.items.values():
            item.labels = [other for other in item.labels if other is not label]
        self._emit("label", "deleted", place, actor, label=self.shapes.label(place, label))

    @atomic
    def set_role(self, repo: str, login: str, role: str | None) -> None:
        """Give a user a role in a repository.

        `role` is admin, maintain, write, triage, read, the name of a custom role, or None for a stranger.
        """
        roles, user = self.repo(repo).roles, self.user(login)
        if role:
            roles[user] = role
        else:
            roles.pop(user, None)

    @atomic
    def add_org(self, login: str) -> None:
        """Make an account an organization."""
        self.user(login).type = "Organization"

    @atomic
    def add_to_team(self, team: str, login: str, *, state: str = "active") -> None:
        """Add a user to a team. `team` is "org/slug"; `state` is "active" or "pending"."""
        self.add_org(team.partition("/")[0])
        self.teams.setdefault(team.lower(), {})[self.user(login)] = state

    @atomic
    def remove_from_team(self, team: str, login: str) -> None:
        """Take a user out of a team."""
        del self.teams[team.lower()][self.user(login)]

    @atomic
    def rename_user(self, login: str, new_login: str) -> None:
        """Give an account another login. The account keeps its id. Whoever uses the old login next is someone else."""
        user = self.users[new_login.lower()] = self.users.pop(login.lower())
        user.login = new_login
        self.repos |= {repo.full_name.lower(): repo for repo in self._repos_of(new_login)}

    @atomic
    def delete_user(self, login: str) -> None:
        """Delete an account. What it wrote then shows as a ghost's."""
        self.users.pop(login.lower()).deleted = True

    def _check_installable(self, account: User) -> None:
        if not self.app.public and account is not self.app.owner:
            raise ValueError(f"The App is private to {self.app.owner.login}; set app.public to install it elsewhere")

    def _existing_label(self, repo: str, name: str) -> tuple[Repo, Label]:
        if not (label := self.repo(repo).label(name)):
            raise LookupError(f"{repo} has no label {name}")
        return self.repo(repo), label

    def _repos_of(self, target: str) -> list[Repo]:
        if "/" in target:
            return [self.repo(target)]
        return [repo for repo in dict.fromkeys(self.repos.values()) if repo.owner is self.user(target)]

    def _notify_installation(self, action: str, installation: Installation) -> None:
        repos = [self.shapes.repo_name(repo) for repo in installation.repos]
        shown = self.shapes.installation(installation, self.app)
        self._send("installation", action, installation.account, installation=shown, repositories=repos)

    def _notify_selection(self, action: str, installation: Installation, repos: list[Repo]) -> None:
        parts = {
            "installation": self.shapes.installation(installation, self.app),
            "repository_selection": "selected",
            "repositories_added": [],
            "repositories_removed": [],
        } | {f"repositories_{action}": [self.shapes.repo_name(repo) for repo in repos]}
        self._send("installation_repositories", action, installation.account, **parts)
