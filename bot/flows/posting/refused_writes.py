"""Writes that GitHub refuses until a person acts. Reads, not further tries, find out when that has happened."""

from bot.domain.errors import Reason
from bot.domain.posts.write import Write
from bot.domain.refs import repo_of
from bot.domain.roles import SERVICE
from bot.flows.service import Service
from bot.github.errors import GitHubError
from bot.store.database import Transaction

MOST_TRIES = 3  # in a row, while nothing that can be read explains the refusal
SOONEST, LATEST = 5, 300  # seconds between two looks at the cause
GONE_SHOWN = 7 * 86400  # seconds for which a write to a deleted item is listed


def refused(tx: Transaction, ref: str | None = None) -> list[Reason]:
    """Give the cause and its fix for each item on which Coordinator's own writes are not getting through."""
    found: dict[str, Reason] = {}
    for write in tx.writes.of_item(ref) if ref else tx.writes.not_written():
        is_recent = write.state == "failed" and write.obstacle and tx.now - write.obstacle.since < GONE_SHOWN
        if write.by == SERVICE and write.failure and (is_recent or not write.is_over):
            what = "comment" if write.kind == "comment" else "label"
            message = f"Coordinator's {what} on {write.item} is not written. {write.failure.message}"
            found.setdefault(write.item, Reason(write.failure.kind, message, write.failure.next_step))
    return list(found.values())


def may_try(service: Service, write: Write, stands: dict[str, bool]) -> bool:
    """Tell whether a write is worth a try: it has no obstacle, or the cause is gone and it has tries left.

    `stands` keeps what has been read of each cause, for the item's other writes.
    """
    if not (obstacle := write.obstacle):
        return True
    if obstacle.cause not in stands:
        stands[obstacle.cause] = _cause_stands(service, write.item, obstacle.cause)
    if stands[obstacle.cause] and obstacle.tries:
        with service.store.write() as tx:
            if (stored := tx.writes.find(write.key)) and stored.obstacle:
                stored.obstacle.tries = 0
                tx.writes.save(stored)
    return not stands[obstacle.cause] and obstacle.tries < MOST_TRIES


def next_look(write: Write, now: float) -> float | None:
    """Give the seconds until the next look at a write's obstacle, which grow with the age of the refusal."""
    if write.is_over or not write.obstacle:
        return None
    return min(max((now - write.obstacle.since) / 4, SOONEST), LATEST)


def _cause_stands(service: Service, ref: str, cause: str) -> bool:
    try:
        repository = service.reads.repository(repo_of(ref))
        if cause == "archived":
            return repository.is_archived
        if cause == "permission":
            granted = {found.id: found.permissions for found in service.reads.installations()}
            needed = "pull_requests" if service.reads.item(ref).is_pull else "issues"
            return granted.get(repository.installation_id, {}).get(needed) != "write"
        return service.reads.item(ref).is_locked and cause == "locked"
    except GitHubError as error:
        if error.lasting == "deleted":
            return False  # the next try ends the write
        if error.lasting or error.status == 404:
            return True
        raise
