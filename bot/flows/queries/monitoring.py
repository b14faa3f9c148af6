"""What `/healthz` and `/metrics` report. It is read from the store, so replicas agree."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from bot.domain.errors import Refusal
from bot.domain.handoffs.lifecycle import State
from bot.flows.audit.needs import needs_owner, outages
from bot.flows.posting.budget import left_of_limits
from bot.flows.queries import agent_list
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.audit import FOLLOW_UP
from bot.store.tables.audit_search import Scope, Search


class Figure(NamedTuple):
    """One metric, with its meaning and its value."""

    name: str
    meaning: str
    value: float | Mapping[str, int]  # one number, or one for each value of `label`
    label: str = ""


def is_healthy(service: Service) -> bool:
    """Tell whether the store can be written."""
    try:
        service.store.require_writable()
    except Refusal:
        return False
    return True


def gauges_and_counters(service: Service) -> tuple[list[Figure], list[Figure]]:
    """Read the service's metrics: first the gauges, and then the counters."""
    left = left_of_limits(service)
    with service.store.read() as tx:
        log = Search(tx.connection, Scope(0, tx.now + 1))
        agents = agent_list.as_last_seen(service, tx)
        gauges = [
            Figure("handoffs", "Stored handoffs", dict.fromkeys(State, 0) | tx.handoffs.counts(), "state"),
            Figure("queue_length", "Messages that wait", {agent.name: agent.queued for agent in agents}, "agent"),
            Figure("agents", "Agents, as last seen", Counter(agent.state for agent in agents), "state"),
            Figure("needs_owner", "Things that need the owner", sum(1 for _ in needs_owner(tx))),
            Figure("outage_seconds", "For how long something has been out of reach", _measure_outages(tx), "of"),
            Figure("github_left", "What is left of GitHub's hourly limits", left, "limit"),
            Figure("inbox_due", "Events that are due and not yet handled", tx.jobs.count(due=True)),
            Figure("audit_sound", "0 while a damaged audit log stops sends", not tx.meta.audit_fault.get()),
            Figure("policy_sound", "0 while a policy file is refused", not tx.meta.policy_problem.get()),
        ]
        return gauges, [
            Figure("audit_records", "Records in the audit log", tx.audit.last_seq()),
            Figure("label_events", "Events on authorizing and hold labels", log.kinds_in("label"), "verdict"),
            Figure("attempts", "Attempts to type a message", _count_outcomes(log), "outcome"),
            Figure("refusals", "Changes of the reason for not sending", log.kinds_in("refused"), "kind"),
        ]


def _measure_outages(tx: Transaction) -> dict[str, int]:
    return {name: round(tx.now - outage.since) for name, outage in outages(tx).items()}


def _count_outcomes(log: Search) -> Counter[str]:
    """Count delivery outcomes, for briefs and follow-ups together."""
    outcomes: Counter[str] = Counter()
    for kind, count in log.kinds_in("outcome").items():
        outcomes[kind.removeprefix(FOLLOW_UP)] += count
    return outcomes
