"""Keeping an act until a passkey has signed it. Requests by token and by comment both come through `admit`."""

import json
from dataclasses import asdict, replace
from typing import Any, TypeVar

from bot.domain import refs
from bot.domain.briefs.brief import clean
from bot.domain.errors import Kind, Refusal
from bot.domain.handoffs import lifecycle, questions
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import STEPS
from bot.domain.operations import steps
from bot.domain.operations.base import Operation
from bot.domain.owner_requests import Act, Outcome, OwnerRequest, RequestKind
from bot.domain.passkeys import acts
from bot.domain.roles import Caller
from bot.domain.text.quoting import for_pane
from bot.flows.handoffs import naming, transitions
from bot.flows.passkeys import addresses
from bot.flows.policy import logins
from bot.flows.service import Service
from bot.store.database import Transaction

Given = TypeVar("Given", bound=Operation)


def admit(service: Service, caller: Caller, given: Given) -> Given:
    """Gives what may be carried out now. What may not is kept for a passkey, and refused with where to sign it."""
    command = given.command
    fields = _fields_to_keep(given)
    is_stop_with_words = command in acts.STOPPING and bool(fields.get("summary"))
    is_agents_own = caller.role == "agent" and not caller.borrowed
    if caller.signature or is_agents_own or not (acts.waits_for_touch(command, fields) or is_stop_with_words):
        return given
    handoff, repo = _find_subject(service, given)
    if not is_needed(service, handoff, repo):
        return given
    if is_stop_with_words:
        if handoff:
            note = steps.Capture(id=handoff.id, summary=fields["summary"])
            with service.store.write() as tx:
                keep(service, tx, replace(caller, sources=()), note, tx.handoffs.get(handoff.id))
        return type(given)(**asdict(given) | {"summary": ""})
    if caller.borrowed:
        message = "Under a rule that asks for a passkey, no other token can speak for an agent."
        raise Refusal(Kind.FORBIDDEN, message, "Use that agent's own token, or leave out --agent.")
    if command == "revise":  # it is held once the reviews that it quotes have been read
        return given
    with service.store.write() as tx:
        if handoff and isinstance(given, steps.Allow | steps.Deny):  # by its whole id, which no later request can have
            given = replace(given, id=naming.open_permission_request(tx, given.id)[1].id)
        handoff = tx.handoffs.get(handoff.id) if handoff else None
        if handoff:
            _require_possible(handoff, caller, given)
        request = keep(service, tx, caller, given, handoff)
    raise waits(service, request)


def _require_possible(handoff: Handoff, caller: Caller, given: Operation) -> None:
    """Refuse at once what would be refused after the touch."""
    if isinstance(given, steps.Reply) and (question := handoff.request(given.id)):
        questions.require_answerable(handoff, question, is_correction=bool(caller.sources))
    elif step := next((name for name in STEPS if name == given.command), None):
        lifecycle.require(handoff.id, handoff.state, step, handoff.parties(caller))


def is_needed(service: Service, handoff: Handoff | None, repo: str | None = None) -> bool:
    """Tell whether acts on a handoff, or else in a repository, need a passkey.

    With neither, tell whether any rule asks for one. This is not for use within a transaction.
    """
    if handoff:
        return logins.needs_passkey(service, refs.repo_of(handoff.task), transitions.rule_of(service, handoff))
    asked = {rule.passkey for rule in service.policy.labels.values()}
    if not repo and (True in asked or None not in asked or not logins.of_agents(service)):
        return True in asked
    repos = [repo] if repo else [each.name for each in service.reads.repositories()]
    return any(logins.needs_passkey(service, each, None) for each in repos)


def keep(
    service: Service, tx: Transaction, by: Caller, given: Operation, handoff: Handoff | None = None, about: str = ""
) -> OwnerRequest:
    """Keep an act, as a request to sign it.

    `handoff` must have been read in this transaction. For an act on no handoff, `about` says what it concerns.
    """
    fields = _fields_to_keep(given)
    if given.command != "revise":  # whose text is clean already, and may be longer
        fields |= {name: clean(name, fields[name]) for name in ("text", "summary", "reason") if fields.get(name)}
    situation = acts.situation(given.command, handoff)
    act = Act(command=given.command, fields=fields, by=by.name, situation=situation, sources=by.sources)
    request = acts.request_to_sign(act, _describe_subject(handoff, given) if handoff else about, tx.now)
    waiting = {each.id: each for each in unsigned(tx)}
    if request.id in waiting:
        return waiting[request.id]
    if len(waiting) >= acts.MOST_UNSIGNED:
        message = f"{acts.MOST_UNSIGNED} acts wait for a passkey already."
        raise Refusal(
            Kind.FORBIDDEN, message, f"Cancel some, or sign them at {addresses.signing_url(tx, service.settings)}"
        )
    if handoff:
        handoff.add_request(request)
        transitions.save(service, tx, handoff)
    else:
        tx.requests.save(request)
    _audit_act(tx, "hold", by.name, request)
    return request


def waits(service: Service, request: OwnerRequest, warning: str = "", *, is_unread: bool = False) -> Refusal:
    """Make the answer to an act that is kept: where to sign it. It `is_unread` if it has words that were not given."""
    thing = acts.signable(request)
    with service.store.read() as tx:
        url = addresses.signing_url(tx, service.settings)
    message = f"The `{thing.what}` is kept, and waits for an approver's passkey. {warning}".rstrip()
    details = {"held": [thing.id, thing.digest], "is_unread": is_unread}
    return Refusal(Kind.NOT_CONFIRMED, message, f"Read and sign it at {url}", **details)


def unsigned(tx: Transaction) -> list[OwnerRequest]:
    """List the requests to sign an act, oldest first."""
    return [request for request in tx.requests.open(RequestKind.SIGN) if request.act][::-1]


def resolve(tx: Transaction, request: OwnerRequest, outcome: Outcome, by: str) -> None:
    """End the request to sign an act."""
    if not request.handoff_id:
        request.resolve(outcome, tx.now, by)
        return tx.requests.save(request)
    handoff = tx.handoffs.get(request.handoff_id)
    if (own := handoff.request(request.id)) and own.is_open:
        own.resolve(outcome, tx.now, by)
    return transitions.save_with_consequences(tx, handoff)


def discard(service: Service, caller: Caller, request_id: str) -> bool:
    """Give up an act that waits to be signed. Gives whether there was such an act."""
    with service.store.read() as tx:
        if not caller.is_owner or request_id not in {request.id for request in unsigned(tx)}:
            return False
    with service.store.write() as tx:
        for request in unsigned(tx):
            if request.id == request_id:
                resolve(tx, request, "refused", caller.name)
                _audit_act(tx, "discard", caller.name, request)
    return True


def _audit_act(tx: Transaction, step: str, by: str, request: OwnerRequest) -> None:
    """Audit an act without its words and its handoff, as an agent can read the records of its handoff."""
    assert request.act
    tx.audit.append("passkey", step=step, actor=by, item=request.item, act=request.id, command=request.act.command)


def _fields_to_keep(given: Operation) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(json.dumps(asdict(given)))
    return {name: value for name, value in fields.items() if name != "idempotency_key"}


def _find_subject(service: Service, given: Operation) -> tuple[Handoff | None, str | None]:
    """Find the handoff that a request is about, or else its repository. A held write or act has neither."""
    name = str(getattr(given, "id", "") or "").strip().lower()
    project = getattr(given, "project", None)
    with service.store.read() as tx:
        if isinstance(given, steps.Allow | steps.Deny):
            return naming.open_permission_request(tx, name)[0], None
        if isinstance(given, steps.Reply):
            return naming.with_request(tx, name)[0], None
        if name and not (found := tx.handoffs.find(name) or tx.handoffs.by_attempt(name)):
            return None if given.command in acts.STOPPING else tx.handoffs.get(name), None
    return (found, None) if name else (None, project and refs.parse_repo(project))


def _describe_subject(handoff: Handoff, given: Operation) -> str:
    answered = handoff.request(getattr(given, "id", None))
    if answered and answered.hook:
        return f"The agent asks to use {answered.hook.tool}:\n{answered.text}"
    if answered:
        return f"The agent asked:\n{for_pane(answered.text)}"
    if isinstance(given, steps.Verify):
        criteria = (f"- {each}" for each in handoff.brief.acceptance)
        return "\n".join([*criteria, *(pull.url for pull in handoff.work.pulls)])
    return ""
