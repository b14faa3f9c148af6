"""Polling: it finds what no webhook reported. An idle repository costs one request, which GitHub answers with 304."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import structlog

from bot.domain.errors import Kind, Refusal
from bot.domain.items import Change, Repository
from bot.domain.policy.model import HOLD_LABELS
from bot.domain.refs import repo_of
from bot.flows.items import renames
from bot.flows.items.reading import pin_labels
from bot.flows.policy import loading
from bot.flows.policy.approvers import pin
from bot.flows.service import Service
from bot.store.tables.jobs import Job
from bot.store.tables.meta import PollState

OVERLAP = 120  # seconds that are read again, as GitHub's lists can trail its clock
LABELS_SECONDS = 300  # how often the ids of a quiet repository's labels are compared with their pins
log = structlog.get_logger()


@dataclass(frozen=True)
class _News:
    changes: Sequence[Change]
    due: Sequence[str]  # what carries a label that is new to the policy, or has a new command
    state: PollState  # to go on from


class Poller:
    """The reader of each repository's recent changes, which turns them into jobs."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self._labels_read_at: dict[str, float] = {}
        self._installed: dict[int, str] = {}
        self._pinned: set[str] = set()

    def poll(self) -> None:
        """Read what has changed in each repository of the policy, and add a job for each item that it concerns."""
        service = self.service
        with service.store.read() as tx:
            loading.require_current(service, tx)
        repositories = self._follow_installed(service.reads.repositories())
        names = [repository.name for repository in repositories if service.policy.covers(repository.name)]
        if names:
            self._pin_approvers(names[0])
        # What was seen is in the store, so that neither a restart nor another replica finds it new.
        with service.store.read() as tx:
            first = PollState(cursor=tx.meta.epoch.get() or tx.now, labels=[], seen={})
            states = [tx.meta.poll.of(repo).get() or first for repo in names]
        with ThreadPoolExecutor(4) as pool:
            found = zip(names, pool.map(self._read_news, names, states), strict=True)
        self._store_news({repo: news for repo, news in found if news})

    def _follow_installed(self, repositories: list[Repository]) -> list[Repository]:
        installed = {repository.id: repository.name for repository in repositories}
        for repo_id, name in installed.items() - self._installed.items():
            renames.follow_repository(self.service, repo_id, name)
        changed = {name for repo_id, name in installed.items() ^ self._installed.items()} if self._installed else set()
        if changed:  # so that their items say at once that they cannot be read, or go on
            with self.service.store.read() as tx:
                live = tx.handoffs.live_items()
            self.service.store.add_jobs(*(Job("item", ref) for ref in live if repo_of(ref) in changed))
        self._installed = installed
        return repositories

    def _pin_approvers(self, repo: str) -> None:
        """Pin each approver's login to its id.

        This comes before their first label, so that a login that changes hands in between gains nothing.
        """
        for login in set(self.service.policy.approver_logins) - self._pinned:
            with self.service.store.read() as tx:
                is_pinned = login in tx.meta.user_ids.get()
            if not is_pinned and (user := self.service.reads.user(repo, login)):
                pin(self.service, login, user.id)
            self._pinned.add(login)

    def _read_news(self, repo: str, before: PollState) -> _News | None:
        service = self.service
        labels = [label for label in service.policy.labels if service.policy.rule(label, repo)]
        try:
            recent = service.reads.changes(repo, before.cursor - OVERLAP)
            changes = [change for change in recent if before.seen.get(change.ref) != change.fingerprint]
            new = set(labels) - set(before.labels)
            if new or changes or service.now() - self._labels_read_at.get(repo, 0) > LABELS_SECONDS:
                pin_labels(service, repo, existing := service.reads.labels(repo))
                self._labels_read_at[repo] = service.now()
                new &= {label.name.casefold() for label in existing}  # each costs a request
            due = [ref for label in sorted(new) for ref in service.reads.labelled(repo, label)]
            due += self._find_commanded_items(repo, changes, before.cursor - OVERLAP) if changes else []
        except Refusal as refusal:
            log.warning("poll_failed", repo=repo, kind=refusal.kind, problem=refusal.reason.message)
            return None
        cursor = max([before.cursor, *(change.updated_at for change in recent)])
        seen = {change.ref: change.fingerprint for change in recent if change.updated_at >= (cursor - OVERLAP) // 1}
        state = PollState(cursor=cursor, labels=labels, seen=seen)
        return _News(changes, due, state) if changes or state != before else None

    def _find_commanded_items(self, repo: str, changes: Sequence[Change], since: float) -> list[str]:
        """List the changed items that the store does not know and that have a new command.

        A command can stand on an item that nothing else would bring up, such as the agent's pull request. There, a
        plain comment counts too.
        """
        changed = {change.ref for change in changes}
        with self.service.store.read() as tx:
            unknown = changed - tx.items.known(changed)
            agents_pulls = {ref for ref in unknown if tx.handoffs.linked_tasks([ref])}
        comments = self.service.reads.recent_comments(repo, since) if unknown else []
        by_people = (each for each in comments if each.item in unknown and each.author and not each.author.is_bot)
        return [each.item for each in by_people if each.item in agents_pulls or "/handoff" in each.body.lower()]

    def _store_news(self, found: Mapping[str, _News]) -> None:
        """Store the jobs and the cursors together, so that a crash loses neither."""
        if not found:
            return
        changes = [change for news in found.values() for change in news.changes]
        watched = {*self.service.policy.labels, *HOLD_LABELS}
        tasks = {ref for news in found.values() for ref in news.due}
        tasks |= {change.ref for change in changes if watched & {name.casefold() for name in change.labels}}
        pulls = [change.ref for change in changes if change.is_pull]
        with self.service.store.write() as tx:
            tasks |= tx.items.known([change.ref for change in changes])
            at_work = tx.handoffs.repos_at_work() if pulls else set()
            tx.jobs.add(*(Job("item", ref, backlog=len(tasks) > 1) for ref in sorted(tasks)))
            tx.jobs.add(*(Job("pull", ref) for ref in pulls if repo_of(ref) in at_work))
            for repo, news in found.items():
                tx.meta.poll.of(repo).set(news.state)


def refresh_repository(service: Service, repo: str) -> None:
    """Read a repository's name and labels again, and add a job for each of its live items.

    It follows a webhook about the repository itself, its labels or its installation.
    """
    try:
        repository = service.reads.repository(repo)
        renames.follow_repository(service, repository.id, repository.name)
        if service.policy.covers(repo := repository.name):
            pin_labels(service, repo, service.reads.labels(repo))
    except Refusal as refusal:
        if refusal.kind != Kind.NOT_FOUND:
            raise
    with service.store.read() as tx:
        live = tx.handoffs.live_items()
    service.store.add_jobs(*(Job("item", ref) for ref in live if repo_of(ref) == repo))
