"""Noting what cannot be reached, and running work whose approver has left, so that the owner hears of them."""

from functools import cache, partial

from bot.domain.errors import Kind, Reason
from bot.domain.handoffs import calls
from bot.domain.handoffs.lifecycle import WITH_AGENT
from bot.domain.posts import comments
from bot.domain.posts.write import Write, own_comment
from bot.domain.refs import repo_of
from bot.domain.text.quoting import inline
from bot.domain.values import iso
from bot.flows.agents import lookup, machines
from bot.flows.audit.needs import OUTAGE_SECONDS
from bot.flows.policy import membership
from bot.flows.policy.approvers import Approvers
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.handoffs import Filter
from bot.store.tables.meta import Outage


def note_outages(service: Service) -> None:
    """Store whether GitHub and each machine can be reached, and post a notice of a machine's long outage."""
    trouble = service.connection.outage()
    with service.store.read() as tx:
        before = tx.meta.github_outage.get(), tx.meta.machine_outages.get()
        faults = {
            machine: fault
            for machine in _machines_in_use(service)
            if (fault := _find_machine_fault(service, tx, machine))
        }
        absent = {name: before[1].get(name) or Outage(since=tx.now, reason=fault) for name, fault in faults.items()}
        untold = [write for name in absent if (write := _make_outage_notice(service, tx, name, absent[name]))]
    github = None
    if trouble:
        since = before[0].since if before[0] else tx.now
        github = Outage(since=since, reason=trouble.reason, is_refusal=trouble.kind == "unauthorized")
    if (github, absent) != before or untold:
        with service.store.write() as tx:
            tx.meta.github_outage.set(github)
            tx.meta.machine_outages.set(absent)
            for write in untold:
                tx.writes.add_once(write, tx.jobs)


def _machines_in_use(service: Service) -> set[str]:
    agents = (lookup.agent_named(service, name) for name in (*service.policy.agents, *service.policy.pools))
    return {machines.root_machine(service, agent.machine) for agent in agents if not agent.fetches_its_work}


def _find_machine_fault(service: Service, tx: Transaction, machine: str) -> Reason | None:
    seen = tx.sightings.get(machine)
    if (host := machines.served_elsewhere(service, machine)) and (not seen or tx.now - seen.at > machines.SURVEY_LIFE):
        return Reason(
            Kind.TIMEOUT, f"No replica on `{host}` has looked at `{machine}` lately.", "Start the service there."
        )
    return seen.fault if seen else None


def _make_outage_notice(service: Service, tx: Transaction, machine: str, outage: Outage) -> Write | None:
    key, where = f"outage:{machine}:{outage.since:.0f}", service.policy.summary
    if not where or tx.now - outage.since < OUTAGE_SECONDS or tx.writes.find(key):
        return None
    approver = calls.whom_to_mention(None, [], [service.policy.approvers])
    words = f"the machine {inline(machine)} has been out of reach since {iso(outage.since)}, so its agents get no work."
    text = f"{comments.addressed(approver, words)}\n\n**Next:** Wake it, or check its connection."
    return own_comment(key, where.issue, text, reason="A machine cannot be reached.")


def note_departed(service: Service) -> None:
    """Store which running handoffs rest on someone who is no longer an approver.

    For a team or a role this asks GitHub, so it goes with the poll.
    """
    with service.store.read() as tx:
        before = tx.meta.departed.get()
        token_logins = tx.tokens.logins()
        running = [each for state in WITH_AGENT for each in tx.handoffs.newest(Filter(state=state), None)]
    approvers = cache(partial(Approvers, service))
    is_approver = cache(partial(membership.is_approver, service))
    found = {}
    for handoff in running:
        if not (approval := handoff.approval) or handoff.is_part:
            continue
        left = [login for login in sorted(membership.people_behind(handoff, token_logins)) if not is_approver(login)]
        if not approval.delegated and not approvers(repo_of(approval.item)).basis(approval.label, approval.labeled_by):
            left.insert(0, approval.labeled_by.login)
        if left:
            found[handoff.id] = left[0]
    if found != before:
        with service.store.write() as tx:
            tx.meta.departed.set(found)
