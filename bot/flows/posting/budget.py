"""What is left of the hour's writes to GitHub. It is counted in the audit log, so restarts and replicas agree."""

from bot.domain.posts.budget import HOUR, WRITES_AN_HOUR
from bot.flows.service import Service
from bot.store.tables.audit_search import Scope, Search


def writes_left(service: Service) -> int | None:
    """Count the writes that are left of this hour's limit.

    Gives None where writes are not spaced, which says that the server has no limit on them.
    """
    if not service.settings.write_spacing_seconds:
        return None
    with service.store.read() as tx:
        made = Search(tx.connection, Scope(tx.now - HOUR, tx.now + 1)).counts([("gh", "written"), ("gh", "found")])
    return max(WRITES_AN_HOUR - made.total(), 0)


def left_of_limits(service: Service) -> dict[str, int]:
    """Give what is left of each limit: of `writes` and, by GitHub's latest word, of `rest` and `graphql`."""
    writes = writes_left(service)
    return ({} if writes is None else {"writes": writes}) | service.connection.requests_left()
