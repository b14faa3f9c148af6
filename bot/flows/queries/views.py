"""Handoffs and items as the API shows them. These field names are public."""

from collections.abc import Sequence
from dataclasses import replace

from bot.domain import refs
from bot.domain.agents import Tokens
from bot.domain.authorization.item_record import ItemRecord
from bot.domain.briefs.brief import Loop
from bot.domain.errors import Kind, Reason, Refusal, invalid, require_within
from bot.domain.evidence import verdict
from bot.domain.handoffs import lifecycle, waiting
from bot.domain.handoffs.effort import sum_effort
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import State
from bot.domain.handoffs.messages import Attempt
from bot.domain.handoffs.observations import Check
from bot.domain.handoffs.window import Window
from bot.domain.handoffs.work import Evidence, Note
from bot.domain.items import PullRequest
from bot.domain.operations import looking, results
from bot.domain.posts.comments import Place
from bot.domain.posts.remarks import remarks
from bot.domain.roles import Caller
from bot.domain.values import iso
from bot.flows.agents import lookup, machines
from bot.flows.audit import account
from bot.flows.handoffs import naming
from bot.flows.policy import membership
from bot.flows.posting import refused_writes, requested, status_comment
from bot.flows.sending import delivery
from bot.flows.service import Service
from bot.flows.steps import agent_steps
from bot.store.database import Transaction
from bot.store.tables.handoffs import Filter

_PROOF = ("prev", "item_prev", "hashes", "salts", "text", "assertion", "batch", "nonce")
_NO_PANE = results.Pane(machine=None, host=None, agent_id=None, session_id=None, harness=None)


def summary(handoff: Handoff) -> results.Summary:
    """Show a handoff as a row of a list."""
    brief = handoff.brief
    return {
        "handoff_id": handoff.id,
        "kind": _kind(handoff),
        "state": handoff.state,
        "task_ref": handoff.task,
        "title": brief.headline,
        "scope": brief.scope,
        "priority": brief.priority,
        "allowed_actions": brief.allowed_actions,
        "agent": handoff.agent,
        **(handoff.session.as_json() if handoff.session else _NO_PANE),
        "sender": handoff.sender,
        "verifier": handoff.verifier,
        "parent": brief.parent,
        "previous": handoff.source.previous,
        "created_at": iso(handoff.created_at),
        "expires_at": iso(handoff.countdown.deadline) if handoff.countdown.deadline else None,
        "reason": reason(handoff.reason),
        "needs_owner": handoff.needs_owner,
        "parked": handoff.parked,
        "work_verdict": "verified" if handoff.state is State.VERIFIED else "unverified",
    }


def _kind(handoff: Handoff) -> str:
    kinds = {"round": handoff.is_round, "loop": handoff.is_loop, "review": handoff.brief.review is not None}
    return next((kind for kind, holds in kinds.items() if holds), "brief")


def detail(
    service: Service, tx: Transaction, caller: Caller, handoff: Handoff, *, text: bool = False
) -> results.Detail:
    """Show all of a handoff that this caller may see."""
    brief, approval, last = handoff.brief, handoff.approval, handoff.last_attempt
    place = status_comment.places(tx, [handoff]).get(handoff.id)
    messages, work = handoff.messages, handoff.work
    seconds, tokens = sum_effort([handoff], tx.now)
    brief_text: results.OnRequest = {"text": handoff.typed_text} if text else {}
    return {
        **summary(handoff),
        "url": tx.items.get(handoff.task).url or None,
        "expected_evidence": brief.expected_evidence,
        "acceptance": brief.acceptance,
        "depends_on": brief.depends_on,
        "artifacts": [artifact.model_dump() for artifact in brief.artifacts],
        "source_refs": brief.source_refs,
        "removed": brief.removed,
        "unread": brief.unread,
        "loop": _loop(brief.loop, messages.rounds) if brief.loop else None,
        "packet": handoff.source.packets.get(brief.packet.name) if brief.packet else None,
        "checks": checks(handoff.at_gate.checks),
        "queue": _queue(caller, handoff, place) if place else None,
        "authority": approval.item if approval else None,
        "authorized_by": delivery.authorized_by(approval, last.at if last else None, handoff.signature)
        if approval
        else None,
        "attempts": [attempt(each) for each in messages.attempts],
        "follow_ups": [
            {"id": each.id, "kind": each.kind, "by": each.by, "pending": each.pending, "dropped": reason(each.dropped)}
            for each in messages.follow_ups
        ],
        "questions": [
            *(brief.handover.questions if brief.handover else ()),
            *(each.text for each in handoff.questions),
        ],
        "open_questions": [{"id": each.id, "text": each.text, "at": iso(each.at)} for each in handoff.open_questions],
        "permission_requests": [
            {"id": each.id, "tool": each.hook.tool, "text": each.text, "at": iso(each.at)}
            for each in handoff.open_permission_requests
            if each.hook
        ],
        "branch": brief.work_branch,
        "window": _window(service, caller, handoff.window) if handoff.window else None,
        "stopped": handoff.target.stopped,
        "agent_seconds": seconds,
        "tokens": _tokens(tokens) if tokens else None,
        "notes": [note(each) for each in tx.notes.of_handoff(handoff.id) if may_read(caller, each)],
        "evidence": evidence(work.evidence) if work.evidence else None,
        "pulls": [_pull(pull) for pull in work.pulls],
        "merge_after": handoff.merge_after,
        "violations": [
            {"kind": v.kind, "action": v.action, "login": v.login, "at": iso(v.at)} for v in work.violations
        ],
        "verified_by": work.verified_by,
        "evidence_ref": verdict.evidence_ref(handoff) if handoff.state is State.VERIFIED else None,
        "missing": verdict.missing(handoff),
        "unchecked": work.unchecked,
        "remarks": remarks(handoff),
        "unwritten": _unwritten(tx, handoff.task),
        "allowed_next": [] if caller.role == "auditor" else lifecycle.possible(handoff.state, handoff.parties(caller)),
        "history": [event(record) for record in tx.audit.history(handoff.id) if record["phase"] != "gh"],
        **brief_text,
    }


def _unwritten(tx: Transaction, ref: str) -> list[results.Reason]:
    return [shown for each in refused_writes.refused(tx, ref) if (shown := reason(each))]


def _queue(caller: Caller, handoff: Handoff, place: Place) -> results.Queue:
    """An agent is not told of items in other repositories."""
    repo = refs.repo_of(handoff.task)
    ahead = [item for item in place.ahead if caller.role != "agent" or refs.repo_of(item) == repo]
    return {"agent": place.agent, "place": place.number, "ahead": ahead}


def _loop(loop: Loop, rounds: int) -> results.Loop:
    return {"until": loop.until, "how": loop.how, "limit": loop.limit, "round": loop.round, "rounds": rounds}


def _window(service: Service, caller: Caller, window: Window) -> results.Window:
    attach = machines.attach(service, window.machine, window.pool, window.name) if window.is_active else None
    return results.Window(
        pool=window.pool,
        name=window.name,
        stage=window.stage,
        worktree=window.worktree,
        kept=window.kept,
        attach=attach,
        screen=None if caller.role == "auditor" else window.screen,
    )


def _tokens(tokens: Tokens) -> results.Tokens:
    return {"input": tokens.input, "cached": tokens.cached, "output": tokens.output, "total": tokens.total}


def _pull(pull: PullRequest) -> results.Pull:
    return {
        "ref": pull.ref,
        "url": pull.url,
        "head": pull.head,
        "merged": pull.merged_at is not None,
        "checks_failed": pull.checks_that("failed"),
        "checks_stopped": pull.checks_that("stopped"),
        "checks_pending": pull.checks_that("pending"),
    }


def evidence(made: Evidence) -> results.Evidence:
    """Show what an agent gave as evidence of its work."""
    files: list[results.Record] = [artifact.model_dump() for artifact in made.artifacts]
    return {"summary": made.summary, "artifacts": files, "source_refs": made.source_refs, "reported": made.reported}


def reason(given: Reason | None) -> results.Reason | None:
    """Show a reason in the fields of the API."""
    return {"kind": given.kind, "message": given.message, "next_step": given.next_step} if given else None


def checks(rows: Sequence[Check]) -> list[results.Check]:
    """Show the rows of the gate's last decision."""
    return [{"name": row.name, "ok": row.ok, "reason": reason(row.reason)} for row in rows]


def attempt(made: Attempt) -> results.Record:
    """Show one attempt to type a message."""
    fields = made.model_dump(include={"audit_id", "message_id", "outcome", "receipt", "settled", "turn_observed"})
    return fields | {"at": iso(made.at), "target": made.session.address}


def note(made: Note) -> results.Note:
    """Show a note that was left on a handoff."""
    return {"kind": made.kind, "text": made.text, "by": made.by, "at": iso(made.at)}


def event(record: results.Record) -> results.Record:
    """An audit record, without what only serves to prove it."""
    return {name: value for name, value in record.items() if name not in _PROOF}


def sent(handoff: Handoff, made: Attempt | None) -> results.Sent:
    """The answer to a send. A loop starts with no attempt of its own."""
    assert handoff.approval
    authority = delivery.authorized_by(handoff.approval, made.at if made else handoff.created_at, handoff.signature)
    tried: results.Tried = _tried(handoff, made) if made else {}
    return {**summary(handoff), "authorized_by": authority, **tried}


def _tried(handoff: Handoff, made: Attempt) -> results.Tried:
    assert made.outcome
    tried: results.Tried = {"audit_id": made.audit_id, "outcome": made.outcome, "receipt": made.receipt}
    if made.outcome == "delivered":
        return tried
    kind = Kind(made.outcome)
    not_ready = Reason(kind, "At the last look the agent was not ready. Nothing was typed.", "Send it again.")
    problem = waiting.doubt_about(handoff, made) if made.may_have_written else not_ready
    return tried | {"error": problem.as_error()}


def status(
    service: Service, caller: Caller, given: looking.Status
) -> results.Detail | results.NoHandoff | results.Write:
    """Give the status of a handoff, or of an item."""
    with service.store.read() as tx:
        if not (name := given.ref.strip().lower()).isalnum():
            ref = tx.items.present_ref(refs.parse_item(given.ref, service.written_policy.repos))
            return _item(tx, caller, ref, service, given)
        if caller.role != "agent" and (write := requested.find(tx, name)):
            return write.as_json()
        return detail(service, tx, caller, agent_steps.load(tx, caller, name), text=given.text)


def _item(
    tx: Transaction, caller: Caller, ref: str, service: Service, given: looking.Status
) -> results.Detail | results.NoHandoff:
    record = tx.items.get(ref)
    handoffs = [handoff for handoff in tx.handoffs.of_task(ref) if caller.role != "agent" or handoff.parties(caller)]
    if caller.role == "agent" and not handoffs:
        raise Refusal(Kind.FORBIDDEN, f"No handoff on {ref} is yours.", "`inbox` lists what waits for you.")
    listed = [summary(handoff) for handoff in reversed(handoffs)]
    main = max(reversed(handoffs), key=_rank_for_item, default=None)
    if main:
        answer: results.Detail = {**detail(service, tx, caller, main, text=given.text), "handoffs": listed}
        return {**answer, "reason": reason(record.reason), "checks": checks(record.checks)} if record.reason else answer
    return results.NoHandoff(
        handoff_id=None,
        state=None,
        work_verdict="unverified",
        missing=["a handoff"],
        task_ref=ref,
        title=record.title,
        url=record.url or None,
        checks=checks(record.checks),
        handoffs=listed,
        reason=reason(record.reason or account.explain_used_label(tx, record) or _never_drafted(service, record)),
        unwritten=_unwritten(tx, ref),
    )


def _rank_for_item(handoff: Handoff) -> tuple[bool, ...]:
    """A whole comes before its rounds and reviews, and a bare draft last. An offer hides no approved work under way."""
    return not handoff.is_part, handoff.shown, handoff.live, handoff.approval is not None


def _never_drafted(service: Service, record: ItemRecord) -> Reason | None:
    """The causes that are no refusal, and so are neither audited nor posted on the item."""
    if not service.policy.covers(repo := refs.repo_of(record.ref)):
        return Reason(Kind.AUTHORIZATION_MISSING, f"{repo} is not in the policy.", "Add it to `repos` in the policy.")
    if record.labelled and record.is_open:
        return Reason(
            Kind.AGENT_NOT_FOUND,
            "Its label's rule named no agent, so the label only backs confirmations.",
            "To send the item itself, name one in the rule's `agents`, then remove the label and add it again.",
        )
    return None


def listing(service: Service, caller: Caller, given: looking.List) -> results.Listing:
    """List the handoffs that match the filters and that this caller may see."""
    state = given.state and given.state.strip().lower()
    if state and state not in tuple(State):
        raise invalid("There is no such state.", f"Use one of: {', '.join(State)}.")
    agent = given.to and (lookup.in_policy(service, given.to) or given.to)
    among = Filter(
        party=party(caller),
        agent=agent,
        repo=given.repo and refs.parse_repo(given.repo),
        state=state,
        before=given.before and given.before.replace("\0", ""),
    )
    require_within("limit", given.limit, 1, 10_000)
    with service.store.read() as tx:
        if given.approver is None:
            found = tx.handoffs.newest(among, given.limit + 1)
        else:
            found = membership.resting_on(tx, given.approver, tx.handoffs.newest(replace(among, live=not state), None))
        held = [] if caller.role == "agent" else requested.waiting(tx)
    return {
        "handoffs": [summary(handoff) for handoff in naming.keep_visible(caller, found[: given.limit])],
        "more": len(found) > given.limit,
        "held_writes": [write.as_json() for write in held],
    }


def may_read(caller: Caller, made: Note) -> bool:
    """Tell whether a caller may read a note. One that is for an agent is hidden from the other agents."""
    return caller.role != "agent" or made.only_for in (None, caller.agent)


def party(caller: Caller) -> str | None:
    """The agent to whose own handoffs the caller is confined."""
    return caller.agent if caller.role == "agent" else None
