"""What a handoff waits for: other handoffs or items, which its brief names or GitHub links to its item."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from bot.domain.briefs.brief import is_handoff_id
from bot.domain.errors import Kind, Reason
from bot.domain.handoffs import completed_work, order, stack_choice
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT
from bot.domain.handoffs.stack_choice import Plan
from bot.domain.items import Blockers
from bot.flows.service import Service
from bot.github.errors import GitHubError
from bot.store.database import Transaction
from bot.store.tables.handoffs import Filter

_UNREADABLE = (Kind.NOT_FOUND, Kind.FORBIDDEN)


@dataclass(frozen=True)
class OnGitHub:
    """What GitHub says of a handoff's dependencies."""

    linked: Blockers = field(default_factory=Blockers)
    states: Mapping[str, str] = field(default_factory=dict)  # of the items that its brief names, or "unreadable"


def read(service: Service, handoff: Handoff, *, has_links: bool = True) -> OnGitHub:
    """Read from GitHub how a handoff's dependencies stand.

    Only a brief waits for its dependencies. This is not for use within a transaction.
    """
    if handoff.state not in UNSENT or handoff.is_part:
        return OnGitHub()
    with service.store.read() as tx:
        named = [
            name for name in handoff.brief.depends_on if not is_handoff_id(name) and not find_named_handoffs(tx, name)
        ]
    linked = service.reads.blockers(handoff.task) if has_links else Blockers()
    return OnGitHub(linked, {name: _read_item_state(service, name) for name in named})


def _read_item_state(service: Service, ref: str) -> str:
    try:
        return service.reads.blocker(ref).state
    except GitHubError as error:
        if error.kind in _UNREADABLE or error.lasting:
            return "unreadable"
        raise


def find_named_handoffs(tx: Transaction, dependency: str) -> list[Handoff]:
    """Find the handoffs that a dependency names.

    An item stands for its handoffs, and a handoff for itself and its retries.
    """
    if not is_handoff_id(dependency):
        repo, _, number = dependency.partition("#")
        names = [repo, *(new for new, old in tx.meta.renames.get().items() if old == repo)]
        found = (each for name in names for each in tx.handoffs.of_task(f"{name}#{number}"))
        return [each for each in found if each.shown and not each.is_part]
    line = [first] if (first := tx.handoffs.find(dependency)) else []
    for other in tx.handoffs.of_task(first.task) if first else ():
        if other.source.previous == line[-1].id:
            line.append(other)
    return line


def pending(tx: Transaction, handoff: Handoff, told: OnGitHub) -> dict[str, str]:
    """Give each dependency that is not done, with how it stands."""
    if handoff.state not in UNSENT:
        return {}
    states = {**{blocker.ref: blocker.state for blocker in told.linked.shown}, **told.states}
    found = {
        name: waits
        for name in (*handoff.brief.depends_on, *states)
        if (waits := order.standing(find_named_handoffs(tx, name), states.get(name)))
    }
    return found | ({f"{told.linked.unseen} more": "which the App cannot read"} if told.linked.unseen else {})


def plan_start(tx: Transaction, handoff: Handoff, told: OnGitHub, *, may_stack: bool) -> Plan:
    """Work out what a brief still waits for, and how it is stacked if its rule lets it be."""
    waits = pending(tx, handoff, told)
    if handoff.state not in UNSENT or not stack_choice.can_be_stacked(handoff):
        return Plan(handoff.stack, waits)
    plan = Plan(None, waits)
    if may_stack and waits:
        newest = {name: found[-1] for name in waits if (found := find_named_handoffs(tx, name))}
        named = {*handoff.brief.depends_on, *(blocker.ref for blocker in told.linked.shown)}
        plan = stack_choice.choose_plan(handoff, waits, newest, len(named))
    earlier = reversed(tx.handoffs.of_task(handoff.task)) if handoff.source.previous else ()
    begun = (each.stack for each in earlier if each.stack and each.brief.work_branch == handoff.brief.work_branch)
    return plan._replace(stack=stack_choice.carry_over(plan.stack, handoff.stack or next(begun, None)))


def waiting(service: Service, handoff: Handoff) -> list[str]:
    """Ask GitHub and the store what a handoff still waits for, and describe each in a few words."""
    told = read(service, handoff)
    with service.store.read() as tx:
        return [" ".join(pair) for pair in pending(tx, handoff, told).items()]


def needs_owner(tx: Transaction, handoff: Handoff) -> bool:
    """Tell whether only an owner can end its wait: by verifying work, or by mending a cycle or a dead end."""
    for name in handoff.at_gate.blocked_by or handoff.brief.depends_on:
        others = find_named_handoffs(tx, name)
        if not any(other.live for other in others) or any(_awaits_verification_silently(other) for other in others):
            return True
    return _speaks_for_cycle(tx, handoff)


def _speaks_for_cycle(tx: Transaction, handoff: Handoff) -> bool:
    """Tell whether it is in a cycle about which no other handoff in it has called the owner."""
    names = _find_cycle(tx, handoff, handoff.at_gate.blocked_by)
    others = (other for name in names for other in find_named_handoffs(tx, name) if other.id != handoff.id)
    return bool(names) and not any(other.live and other.patience.is_spent for other in others)


def _awaits_verification_silently(handoff: Handoff) -> bool:
    """Tell whether it waits to be verified, and has not called the owner about that itself."""
    return completed_work.awaits_verification(handoff) and not handoff.reason


def cycle(tx: Transaction, handoff: Handoff, names: Iterable[str]) -> Reason | None:
    """Give the reason to refuse a handoff if these dependencies lead back to it."""
    if not (path := _find_cycle(tx, handoff, names)):
        return None
    message = f"Its dependencies form a cycle: {' -> '.join([handoff.task, *path])}."
    return Reason(Kind.INVALID_INPUT, message, "Take one of them out, then approve it again.")


def _find_cycle(tx: Transaction, handoff: Handoff, names: Iterable[str]) -> list[str]:
    """Give the dependencies through which these lead back to the handoff, or none."""
    paths = [[name] for name in names]
    seen = set()
    while paths:
        path = paths.pop()
        if path[-1] in (handoff.id, handoff.task):
            return path
        if path[-1] not in seen:
            seen.add(path[-1])
            waiting = (
                other for other in find_named_handoffs(tx, path[-1]) if other.state in UNSENT and not other.waived_by
            )
            paths += (
                [*path, name] for other in waiting for name in {*other.brief.depends_on, *other.at_gate.blocked_by}
            )
    return []


def needed(tx: Transaction) -> set[str]:
    """Give the handoffs and items that work under way builds on."""
    live = tx.handoffs.newest(Filter(live=True), None)
    named = (name for each in live for name in (*each.brief.depends_on, *each.at_gate.blocked_by, each.brief.parent))
    return {*filter(None, named), *(name for each in live if each.stack for name in each.stack.handoff_ids)}
