"""Signing with a passkey: what waits for one, the challenge for all that is ticked, and what the touch sets going."""

import json
from collections.abc import Sequence
from typing import Any

from bot.client import Answer, answered, refused
from bot.domain.errors import Kind, Refusal, require_within
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import State
from bot.domain.operations import OPERATIONS
from bot.domain.owner_requests import RequestKind
from bot.domain.passkeys import assertions, model
from bot.domain.passkeys.model import MOST_AT_ONCE, Challenge, Passkey, Signable
from bot.domain.policy.model import Rule
from bot.domain.refs import repo_of
from bot.domain.roles import Caller, Signature
from bot.domain.values import sha256
from bot.flows import api
from bot.flows.handoffs import transitions
from bot.flows.passkeys import enrolment, unsigned_acts
from bot.flows.policy import membership
from bot.flows.policy.approvers import Approvers
from bot.flows.service import Service
from bot.flows.steps import withdrawals
from bot.store.database import Transaction
from bot.store.tables.jobs import Job

Batch = Sequence[tuple[str, str]]


def waiting(service: Service, tx: Transaction) -> list[Signable]:
    """List all that waits for a passkey: the acts, and then the briefs in the order of their queue."""
    acts = [
        unsigned_acts.signable(request, tx.items.get(request.item).title if request.item else "")
        for request in unsigned_acts.unsigned(tx)
    ]
    ids = (request.handoff_id for request in tx.requests.open(RequestKind.SIGN) if not request.act)
    briefs = sorted((tx.handoffs.get(each) for each in ids if each), key=lambda each: each.rank)
    return [*acts, *(model.of_brief(each, _rule_to_show(service, each)) for each in briefs)]


def shown(service: Service) -> tuple[list[Signable], list[Passkey]]:
    """Give what the signing page shows: what waits, and the passkeys that there are."""
    with service.store.read() as tx:
        return waiting(service, tx), enrolment.standing(tx)


def _rule_to_show(service: Service, handoff: Handoff) -> Rule:
    """Give the rule under which a brief is signed.

    An offer has none until it is confirmed, and names its one agent itself.
    """
    return (transitions.rule_of(service, handoff) if handoff.is_label_made or handoff.is_part else None) or Rule()


def begin(service: Service, caller: Caller, origin: str, batch: Batch) -> dict[str, Any]:
    """Make the challenge with which a passkey signs a batch, and give the browser's options.

    `batch` has the id and the digest of each thing as the page showed it.
    """
    require_within("The number of things that one touch signs", len(batch), 1, MOST_AT_ONCE)
    _withdraw_changed(service, batch)
    with service.store.write() as tx:
        if not (usable := [each for each in enrolment.standing(tx) if each.host == assertions.host_of(origin)]):
            message = f"No passkey is enrolled for {assertions.host_of(origin)}."
            raise Refusal(Kind.NOT_FOUND, message, "Run `coordinator passkey add`.")
        _require_as_shown(service, tx, batch)
        challenge = enrolment.new_challenge(tx, list(dict(batch).items()))
    return {"nonce": challenge.nonce, "options": assertions.signing_options(origin, challenge, usable)}


def finish(service: Service, caller: Caller, origin: str, nonce: str, credential: dict[str, Any]) -> dict[str, Any]:
    """Check a passkey's answer, sign the challenge's batch, and carry out its acts.

    All of the batch is signed, or none of it. An act may then still be refused, as any request may.
    """
    with enrolment.ceremony(service.store, nonce, caller.name) as challenge:
        _withdraw_changed(service, challenge.batch)
        with service.store.read() as tx:
            passkey = _find_passkey(tx, credential)
            things = _require_as_shown(service, tx, challenge.batch)
        count = assertions.checked(credential, origin, challenge, passkey.public_key, passkey.sign_count)
        _require_approver(service, passkey.login, things)
        with service.store.write() as tx:
            counted = _find_passkey(tx, credential).model_copy(update={"sign_count": count})
            tx.meta.passkeys.set(tx.meta.passkeys.get() | {passkey.id: counted})
            proof = {"origin": origin, "assertion": assertions.for_the_record(credential)}
            requests = [
                _record_signature(service, tx, thing, passkey, challenge, proof)
                for thing in _require_as_shown(service, tx, challenge.batch)
            ]
    return {"signed": len(requests), "results": [_carry_out_act(service, *request) for request in requests if request]}


def _withdraw_changed(service: Service, batch: Batch) -> None:
    """Read again the comments that these acts were written in, as the page may be ahead of the next poll."""
    with service.store.read() as tx:
        ticked = (request for request in unsigned_acts.unsigned(tx) if request.id in dict(batch))
        tasks = {request.item for request in ticked if request.item and request.act and request.act.sources}
    for task in tasks:
        withdrawals.withdraw_changed(service, task)


def _find_passkey(tx: Transaction, credential: dict[str, Any]) -> Passkey:
    if passkey := next((each for each in enrolment.standing(tx) if each.id == credential.get("id")), None):
        return passkey
    raise Refusal(Kind.NOT_GENUINE, "That passkey was removed, or never enrolled.", "Sign with another.")


def _require_as_shown(service: Service, tx: Transaction, batch: Batch) -> list[Signable]:
    now = {(thing.id, thing.digest): thing for thing in waiting(service, tx)}
    if not batch or not now.keys() >= set(batch):
        message = "Something that was ticked has changed since it was shown, or waits no longer. Nothing was signed."
        raise Refusal(Kind.APPROVAL_STALE, message, "Read the page again.")
    return [now[entry] for entry in batch]


def _require_approver(service: Service, login: str, things: Sequence[Signable]) -> None:
    with service.store.read() as tx:
        handoffs = [tx.handoffs.get(thing.handoff_id) for thing in things if thing.handoff_id]
    may_sign = membership.is_approver(service, login)
    for repo, label in {(repo_of(each.task), each.approval.label if each.approval else None) for each in handoffs}:
        approvers = Approvers(service, repo)
        person = service.reads.user(repo, login)
        may_sign = may_sign and bool(approvers.basis(label, person) if label else approvers.general(person))
    if not may_sign:
        raise Refusal(Kind.FORBIDDEN, f"`{login}` is not an approver of all that was ticked.", "Ask one who is.")


def _record_signature(
    service: Service, tx: Transaction, thing: Signable, passkey: Passkey, challenge: Challenge, proof: dict[str, Any]
) -> tuple[Caller, str, dict[str, Any]] | None:
    """Record the signing of one thing. Gives the request that is now to be carried out, if there is one."""
    audit_id = tx.audit.append(
        "passkey",
        step="sign",
        actor=f"@{passkey.login}",
        login=passkey.login,
        passkey=passkey.name,
        nonce=challenge.nonce,
        batch=challenge.batch,
        **thing.model_dump(include={"item", "handoff_id", "what", "text", "agents", "actions"}),
        **{"signed": thing.id, "text_hash": sha256(thing.text), **proof},
    )
    signature = Signature(passkey.name, passkey.login, audit_id, thing.agents)
    if thing.what != "brief":
        request = tx.requests.find(thing.id)
        assert request and request.act
        unsigned_acts.resolve(tx, request, "granted", f"@{passkey.login}")
        return Caller.signing(signature, *request.act.sources), request.act.command, request.act.fields
    handoff = tx.handoffs.get(thing.id)
    handoff.signature, handoff.at_gate.checks = signature, []
    if handoff.state is State.QUEUED:
        handoff.at_gate.refusal = None
    transitions.save(service, tx, handoff)
    tx.jobs.add(Job("item", handoff.task, backlog=len(challenge.batch) > 1))
    is_draft = handoff.state is State.DRAFTED
    return (
        (Caller.signing(signature), "confirm", {"id": handoff.id, "target": handoff.confirm_target})
        if is_draft
        else None
    )


def _carry_out_act(service: Service, signer: Caller, command: str, fields: dict[str, Any]) -> Answer:
    operation = OPERATIONS[command.replace(" ", "_")]
    try:
        return answered(api.perform(service, signer, operation, json.dumps(fields).encode()))
    except Refusal as refusal:
        enrolment.record_refusal(service.store, signer.name, refusal)
        return refused(refusal)
