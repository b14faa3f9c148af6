"""The answers to a guard's calls. A write is on record before it is passed on, and its outcome after."""

from bot.domain.errors import Kind, Refusal
from bot.domain.guard import record, rules
from bot.domain.guard.record import PassedAct
from bot.domain.guard.rules import Grant
from bot.domain.handoffs.handoff import Handoff
from bot.domain.operations import guarding
from bot.domain.operations.guarding import Act
from bot.domain.operations.results import Result
from bot.domain.refs import item_ref, repo_of
from bot.domain.roles import Caller
from bot.domain.text.secrets import masked_start
from bot.flows.guard import facts
from bot.flows.handoffs import transitions
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job

_LONGEST_TEXT = 500
_MOST_UNDER_WAY = 50


def allow_read(service: Service, guard: Caller, given: guarding.AllowRead) -> Result:
    """Return the token with which the guard reads for its agent, and the branches that the agent's work starts from."""
    with service.store.read() as tx:
        handoff = facts.find_handoff(tx, guard)
    if obstacle := rules.find_obstacle(handoff, to_write=False):
        with service.store.write() as tx:
            refusal = _record_refusal(tx, guard, handoff, _build_grant(service, handoff), "a read", obstacle)
        raise refusal
    access = service.reads.for_guard.get_access(repo_of(handoff.task), refused=given.refused_token)
    bases = _build_grant(service, handoff, access.repository.default_branch).bases
    return {"token": access.token, "bases": sorted(bases)}


def begin_write(service: Service, guard: Caller, given: guarding.BeginWrite) -> Result:
    """Judge a write by the handoff as it stands, and put it on record. Raises a `forbidden` Refusal if it may not pass.

    GitHub is asked first. The judgement is then made in the transaction that records it, so no cancel comes between.
    """
    with service.store.read() as tx:
        handoff = facts.find_handoff(tx, guard)
    default_branch = service.reads.for_guard.get_access(repo_of(handoff.task)).repository.default_branch
    is_fork = facts.has_branch_in_fork(service, handoff)
    act = facts.resolve_act(service, handoff, given.act)
    known = facts.read_facts(service, handoff, _build_grant(service, handoff), act)
    with service.store.write() as tx:
        handoff = tx.handoffs.get(handoff.id)
        grant = _build_grant(service, handoff, default_branch, is_fork=is_fork)
        why = rules.judge_act(grant, act, known) or _check_rate(tx, handoff)
        if not why:
            audit_id = None if given.is_trial else _record_attempt(tx, guard, handoff, act)
            return {"audit_id": audit_id, "handoff_id": handoff.id, "reviewed_head": grant.reviewed_head}
        refusal = _record_refusal(tx, guard, handoff, grant, _describe_act(act), why)
    raise refusal


def end_write(service: Service, guard: Caller, given: guarding.EndWrite) -> Result:
    """Put a write's outcome on record. A repeat, as after a lost answer, changes nothing."""
    with service.store.write() as tx:
        handoff = facts.find_handoff(tx, guard)
        traffic = tx.meta.guard_traffic.of(handoff.task).get()
        if given.audit_id not in traffic.under_way:
            return {}
        action, target = traffic.under_way.pop(given.audit_id)
        tx.meta.guard_traffic.of(handoff.task).set(traffic)
        if target and action in record.TRACES:
            acts = tx.meta.guard_acts.of(target).get()
            acts.settle(given.audit_id, given.ending, tx.now)
            tx.meta.guard_acts.of(target).set(acts)
        if given.opened:
            target = item_ref(repo_of(handoff.task), given.opened)
            acts = tx.meta.guard_acts.of(handoff.task).get()
            acts.opened[target] = handoff.id
            tx.meta.guard_acts.of(handoff.task).set(acts)
            tx.jobs.add(Job("item", handoff.task))
        outcome = {"attempt": given.audit_id, "result": given.ending, "detail": _tidy(given.detail), "on": target}
        outcome["summary"] = f"{action}: {given.ending}"
        transitions.record(tx, handoff, "guard_write", guard.name, stage="outcome", action=action, **outcome)
    return {}


def record_refusal(service: Service, guard: Caller, given: guarding.RecordRefusal) -> Result:
    """Put on record what the guard refused by itself, and return the sentence that tells the agent what it may do."""
    with service.store.write() as tx:
        handoff = facts.find_handoff(tx, guard)
        refusal = _record_refusal(tx, guard, handoff, _build_grant(service, handoff), given.request, given.why)
    return {"sentence": refusal.reason.message}


def _build_grant(service: Service, handoff: Handoff, default_branch: str = "", *, is_fork: bool = False) -> Grant:
    return rules.build_grant(handoff, service.policy.labels, default_branch, is_fork=is_fork)


def _check_rate(tx: Transaction, handoff: Handoff) -> str:
    traffic = tx.meta.guard_traffic.of(handoff.task).get()
    traffic.turn_hour(tx.now)
    if traffic.writes < record.WRITES_PER_HOUR:
        return ""
    return f"you have made {record.WRITES_PER_HOUR} writes within an hour, and must wait for the next"


def _record_attempt(tx: Transaction, guard: Caller, handoff: Handoff, act: Act) -> str:
    target = item_ref(act.repo, act.number) if act.number else None
    what = {
        "on": target,
        "branch": act.ref.removeprefix("refs/heads/"),
        "commit": act.commit,
        "text": ", ".join(act.labels),
    }
    audit_id = tx.audit.append(
        "lifecycle",
        step="guard_write",
        stage="attempt",
        actor=guard.name,
        handoff_id=handoff.id,
        item=handoff.task,
        state=handoff.state,
        agent=handoff.agent,
        action=act.action,
        summary=act.action,  # other agents read summaries, so it has none of this one's words
        **{name: _tidy(value) for name, value in what.items() if value},
    )
    traffic = tx.meta.guard_traffic.of(handoff.task).get()
    traffic.turn_hour(tx.now)
    traffic.writes += 1
    traffic.under_way = dict([*traffic.under_way.items(), (audit_id, (act.action, target))][-_MOST_UNDER_WAY:])
    tx.meta.guard_traffic.of(handoff.task).set(traffic)
    if target and act.action in record.TRACES:
        acts = tx.meta.guard_acts.of(target).get()
        acts.add(PassedAct(audit_id=audit_id, action=act.action, labels=act.labels, began_at=tx.now))
        tx.meta.guard_acts.of(target).set(acts)
    return audit_id


def _record_refusal(tx: Transaction, guard: Caller, handoff: Handoff, grant: Grant, request: str, why: str) -> Refusal:
    """Audit a refusal, and return it. An agent in a loop cannot fill the log: past a limit, one record says so."""
    traffic = tx.meta.guard_traffic.of(handoff.task).get()
    traffic.turn_hour(tx.now)
    traffic.refusals += 1
    if traffic.refusals <= record.AUDITED_REFUSALS_PER_HOUR:
        transitions.record(tx, handoff, "guard_refusal", guard.name, request=_tidy(request), message=_tidy(why))
    elif traffic.refusals == record.AUDITED_REFUSALS_PER_HOUR + 1:
        message = "further refusals within this hour are not recorded"
        transitions.record(tx, handoff, "guard_refusal", guard.name, request=_tidy(request), message=message)
    tx.meta.guard_traffic.of(handoff.task).set(traffic)
    return Refusal(Kind.FORBIDDEN, rules.explain_refusal(grant, why), "Keep to what the brief allows.")


def _describe_act(act: Act) -> str:
    target = f"{act.repo}#{act.number}" if act.number else act.ref or act.node
    return " ".join(filter(None, [act.action, target, ", ".join(act.labels)]))


def _tidy(text: str) -> str:
    return masked_start(text, _LONGEST_TEXT)
