"""Going on with a pool's work after its multiplexer, or its whole machine, has restarted."""

from contextlib import suppress

from bot.domain.errors import Refusal
from bot.domain.handoffs import completed_work
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT, State
from bot.domain.roles import SERVICE
from bot.flows.agents import machines
from bot.flows.pools import stops
from bot.flows.service import Service
from bot.flows.steps import follow_ups, permission_requests
from bot.store.database import Transaction

MOST_REOPENINGS = 5  # since the owner's last message, as an agent's own work may be what takes its machine down


def has_lost_window(service: Service, handoff: Handoff) -> bool:
    """Tell whether a pool's agent has gone together with its window. One that only exits leaves that open."""
    window = handoff.window
    if not window or window.stage != "open":
        return False
    return not service.machines.windows(window.machine).is_open(window.pool, window.name)


def can_reopen(handoff: Handoff) -> bool:
    """Tell whether it can go on in the same conversation, in a new window. A doubtful delivery is the owner's."""
    has_conversation = handoff.session is not None and handoff.session.conversation is not None
    if not _has_more_to_do(handoff) or handoff.unsettled or handoff.brief.loop or not has_conversation:
        return False
    may_be_told = handoff.terms.unattended and handoff.messages.count_since_owner("reopen") < MOST_REOPENINGS
    return may_be_told or _has_message_coming(handoff)


def _has_more_to_do(handoff: Handoff) -> bool:
    """A pull request completes a handoff as soon as it is open, although its agent may still be at work on it."""
    has_reported = handoff.work.evidence is not None and handoff.work.evidence.reported
    was_cut_off = handoff.state is State.COMPLETED and not has_reported and bool(completed_work.open_pulls(handoff))
    return handoff.state in WITH_AGENT or was_cut_off


def reopen(service: Service, tx: Transaction, handoff: Handoff) -> None:
    """Close what is left of its window. Its next message then opens another, as for any work that was parked."""
    for request in handoff.open_permission_requests:
        permission_requests.lapse(service, tx, handoff, request, "cut_off")
    if not _has_message_coming(handoff):
        follow_ups.queue_fixed_words(service, tx, handoff, "reopen")
    stops.begin_closing(service, tx, handoff)


def _has_message_coming(handoff: Handoff) -> bool:
    return bool(handoff.follow_up or handoff.open_questions)


def close_revived_windows(service: Service, machine: str) -> None:
    """End whatever a multiplexer has started by itself in the place of a pool's agents."""
    for name, pool in service.policy.pools.items():
        if service.dry_run or machines.root_machine(service, pool.machine) != machine:
            continue
        with suppress(Refusal):  # it is away, and is asked again at the next survey
            windows = service.machines.windows(pool.machine)
            for window in windows.list_revived(name):
                fields = {"step": "stop", "actor": SERVICE, "agent": f"{name}/{window}", "cause": "revived"}
                with service.store.write() as tx:
                    tx.audit.append("lifecycle", stage="attempt", **fields)
                windows.close_revived(name, window)
                with service.store.write() as tx:
                    tx.audit.append("lifecycle", stage="outcome", **fields)
