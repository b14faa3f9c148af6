"""`draft` and `offer`: a brief from a caller's fields, for an agent as it is running now."""

from typing import Any

from bot.domain import refs
from bot.domain.agents import Sighting
from bot.domain.authorization import agent_checks
from bot.domain.authorization.agent_checks import Candidate
from bot.domain.briefs.brief import Brief, clean, clean_criteria, dependencies_of, loop_of, make_brief
from bot.domain.errors import Kind, Reason, Refusal, invalid
from bot.domain.handoffs.handoff import Draft, Handoff, Source
from bot.domain.handoffs.lifecycle import State
from bot.domain.operations import sending
from bot.domain.roles import Caller
from bot.domain.text.quoting import inline
from bot.flows.agents import artifacts, lookup
from bot.flows.documents import attachments
from bot.flows.handoffs import dependencies, transitions
from bot.flows.policy import loading
from bot.flows.sending import gate_inputs
from bot.flows.sending.dispatch import dispatch, item_lease
from bot.flows.service import Service
from bot.store.tables.jobs import Job


def draft(service: Service, caller: Caller, given: sending.Draft) -> Handoff:
    """Store a draft or an offer, and give its handoff. Nothing is sent."""
    offered = isinstance(given, sending.Offer)
    artifacts.require_within_reach(service, caller, given.artifacts)
    task = _task(service, given.task_ref)
    packet = attachments.read_packet(service, caller, given, refs.repo_of(task))
    fields = _fields(service, caller, given, task, packet.defaults if packet else {})
    make_brief(**fields)  # faults of the input come before those of the target
    name, sighting = _target(service, given, packet)
    if name == caller.agent:
        raise invalid("The sender and the receiver are the same agent.", "Name another agent.")
    if name == fields["verifier"]:
        raise invalid("The implementer cannot be the verifier.", "Name another verifier.")
    note = attachments.read_note(service, given.handover, sighting)
    brief = make_brief(**fields, packet=packet and packet.attachment, handover=note)
    if "merge" in brief.allowed_actions:
        _refuse_author_merge(service, brief, name, sighting)
    with service.store.write() as tx:
        packets = {each.artifact_id: each.to_yaml() for each in packet.packets} if packet else {}
        leads = caller.role == "coordinator"
        source = Source(sender=caller.identity, by_coordinator=leads, packets=packets)
        handoff = Handoff.of(Draft.of(brief, "", name, sighting.session), source, tx.now)
        if brief.parent:
            tx.handoffs.get(brief.parent)
        for entry in brief.depends_on:
            if "#" not in entry:
                tx.handoffs.get(entry)
        if cycle := dependencies.cycle(tx, handoff, brief.depends_on):
            raise Refusal.of(cycle)
        if not (known := tx.handoffs.find(handoff.id)):
            handoff.shown = offered
            transitions.create(service, tx, handoff, given.command)
        elif offered and not (handoff := known).shown and known.state is State.DRAFTED:
            known.shown = True
            transitions.record(tx, known, "offer", caller.name)
            transitions.save(service, tx, known)
        if offered:
            attachments.publish_packets(service, tx, handoff)
            tx.jobs.add(Job("item", task))
    return _judged(service, handoff) if offered else known or handoff


def _judged(service: Service, handoff: Handoff) -> Handoff:
    """An offer answers with where it stands. If that cannot be told now, the cue still takes it through the gate."""
    try:
        with item_lease(service, handoff.task):
            with service.store.read() as tx:
                handoff = tx.handoffs.get(handoff.id)
            return dispatch(service, handoff).handoff if handoff.wants_sending else handoff
    except Refusal:
        return handoff


def _task(service: Service, text: str) -> str:
    if not text.strip():
        raise invalid("task_ref is required.", "Give it as OWNER/REPO#N, or the item's URL.")
    return loading.covered_item(service, text)


def _fields(
    service: Service, caller: Caller, given: sending.Draft, task: str, defaults: dict[str, str]
) -> dict[str, Any]:
    removed: list[str] = []
    texts = {
        name: clean(name, getattr(given, name) or defaults.get(name, ""), removed=removed)
        for name in ("scope", "expected_evidence", "owner_input")
    }
    verifier = given.verifier and lookup.in_policy(service, given.verifier)
    if given.verifier and not verifier:
        raise invalid("The verifier is not an agent in the policy.")
    return texts | {
        "task_ref": task,
        "acceptance": clean_criteria(given.acceptance or defaults.get("acceptance", ""), removed),
        "allowed_actions": given.allowed_actions,
        "removed": removed,
        "priority": given.priority,
        "depends_on": dependencies_of(given.depends_on, refs.repo_of(task)),
        "parent": given.parent and given.parent.strip().lower(),
        "verifier": verifier or None,
        "artifacts": artifacts.fingerprints(service, artifacts.machine_of(service, caller), sorted(given.artifacts)),
        "source_refs": artifacts.cleaned_refs(given.source_refs),
        "loop": None if given.loop is None else _loop(service, given.loop),
    }


def _loop(service: Service, loop: dict[str, Any]) -> dict[str, object]:
    if not isinstance(loop.get("until"), str) or set(loop) - {"until", "limit"}:
        raise invalid("A loop has `until`, the name of a check in the policy, and may have `limit`.")
    return loop_of(loop["until"], loop.get("limit"), service.policy.conditions)


def _target(service: Service, given: sending.Draft, packet: attachments.OfferedPacket | None) -> tuple[str, Sighting]:
    if given.agent:
        name = lookup.named(service, given.agent)
    elif given.agent_id:
        name = lookup.in_pane(service, given.machine, given.agent_id)
    elif packet and packet.agents:
        name = packet.agents[0]
    elif packet:
        next_step = "Add it to an agent's `roles` in the policy, or name the target with --to."
        raise invalid(f"No agent takes the role {inline(packet.packets[-1].next_role or '')}.", next_step)
    else:
        raise invalid(
            "The brief has no target.", "Give `agent` (--to), or `machine`, `agent_id` and `session_id` from `agents`."
        )
    if packet and packet.agents and name not in packet.agents:
        raise invalid(
            f"The packet's next role is taken by `{packet.agents[0]}`, not `{name}`.", "Leave the target out."
        )
    sighting = lookup.agent_named(service, name).look()
    if isinstance(sighting, Reason):
        raise Refusal.of(sighting)
    session = sighting.session
    if given.session_id and given.session_id not in (session.session_id, session.process):
        kind = Kind.AGENT_CHANGED if given.session_id.endswith(f"@{session.process}") else Kind.AGENT_RESTARTED
        raise Refusal(
            kind, f"The agent in {session.address} is not in that session.", "Take its present session from `agents`."
        )
    if reason := agent_checks.unfit_target(name, sighting):
        raise Refusal.of(reason)
    return name, sighting


def _refuse_author_merge(service: Service, brief: Brief, name: str, sighting: Sighting) -> None:
    pulls = service.reads.pulls_closing(brief.task_ref)
    agent = service.policy.agents.get(name)
    with service.store.read() as tx:
        implemented = name in gate_inputs.implementers(tx, brief.task_ref, pulls)
    if reason := agent_checks.author_merge(
        Candidate(name, sighting, login=agent.github if agent else None, implemented=implemented), pulls
    ):
        raise Refusal.of(reason)
