"""What a handoff waits for: other handoffs, or items, to be verified."""

from bot.domain.briefs.brief import is_handoff_id
from bot.domain.errors import Kind, Reason
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT, State
from bot.flows.service import Service
from bot.store.database import Transaction


def _named(tx: Transaction, dependency: str) -> list[Handoff]:
    """An item stands for its handoffs, and a handoff for itself and its retries."""
    if not is_handoff_id(dependency):
        repo, _, number = dependency.partition("#")
        names = [repo, *(new for new, old in tx.meta.renames.get().items() if old == repo)]
        return [each for name in names for each in tx.handoffs.of_task(f"{name}#{number}") if not each.is_part]
    line = [first] if (first := tx.handoffs.find(dependency)) else []
    for other in tx.handoffs.of_task(first.task) if first else ():
        if other.source.previous == line[-1].id:
            line.append(other)
    return line


def pending(tx: Transaction, handoff: Handoff) -> list[str]:
    wanted = handoff.brief.depends_on
    return [name for name in wanted if not any(other.state is State.VERIFIED for other in _named(tx, name))]


def waiting(service: Service, handoff: Handoff) -> list[str]:
    with service.store.read() as tx:
        return pending(tx, handoff)


def can_be_verified(tx: Transaction, handoff: Handoff) -> bool:
    """Whether something that it waits for is completed, and so waits only for its verification."""
    return any(other.state is State.COMPLETED for name in pending(tx, handoff) for other in _named(tx, name))


def is_among(tx: Transaction, dependency: Handoff, of: Handoff) -> bool:
    return any(other.id == dependency.id for name in of.brief.depends_on for other in _named(tx, name))


def cycle(tx: Transaction, handoff: Handoff) -> Reason | None:
    paths = [[dependency] for dependency in handoff.brief.depends_on]
    seen = set()
    while paths:
        path = paths.pop()
        if path[-1] in (handoff.id, handoff.task):
            message = f"Its dependencies form a cycle: {' -> '.join([handoff.task, *path])}."
            return Reason(Kind.INVALID_INPUT, message, "Take one of them out, then approve it again.")
        if path[-1] not in seen:
            seen.add(path[-1])
            waiting = (other for other in _named(tx, path[-1]) if other.state in UNSENT and not other.waived_by)
            paths += ([*path, dependency] for other in waiting for dependency in other.brief.depends_on)
    return None
