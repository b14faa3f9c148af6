"""Signing with a passkey: what waits for one, the challenge for all that is ticked, and what the touch sets going."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypedDict

from bot.client import Answer, answered, refused
from bot.domain.errors import Kind, Refusal, require_within
from bot.domain.handoffs.lifecycle import State
from bot.domain.operations import OPERATIONS
from bot.domain.passkeys import acts, assertions
from bot.domain.passkeys.model import MOST_AT_ONCE, Challenge, Passkey, Signable
from bot.domain.refs import repo_of
from bot.domain.roles import Caller, Signature
from bot.domain.values import sha256
from bot.flows import api
from bot.flows.background.sync_item import sync_item
from bot.flows.handoffs import transitions
from bot.flows.passkeys import addresses, enrolment, signables, unsigned_acts
from bot.flows.policy import loading, membership
from bot.flows.policy.approvers import Approvers
from bot.flows.sending.dispatch import item_lease
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job

Batch = Sequence[tuple[str, str]]
_READS_AT_ONCE = 8  # items


class Outcome(TypedDict):
    """What came of one thing that was signed, in words for the page."""

    is_done: bool  # or it was signed, and still will not happen
    message: str
    link: str | None  # at which to enrol a passkey


def shown(service: Service) -> tuple[list[Signable], list[Passkey]]:
    """Give what the signing page shows: what waits, and the passkeys that there are."""
    with service.store.read() as tx:
        return signables.waiting(service, tx), enrolment.standing(tx)


def begin(service: Service, caller: Caller, origin: str, batch: Batch) -> dict[str, Any]:
    """Make the challenge with which a passkey signs a batch, and give the browser's options.

    `batch` has the id and the digest of each thing as the page showed it.
    """
    require_within("The number of things that one touch signs", len(batch), 1, MOST_AT_ONCE)
    with service.store.read() as tx:
        usable = addresses.usable_at(tx, service.settings, origin)
    _catch_up_with_github(service, batch)
    with service.store.write() as tx:
        _require_as_shown(service, tx, batch)
        challenge = enrolment.new_challenge(tx, list(dict(batch).items()))
    return {"nonce": challenge.nonce, "options": assertions.signing_options(origin, challenge, usable)}


def finish(service: Service, caller: Caller, origin: str, nonce: str, credential: dict[str, Any]) -> dict[str, Any]:
    """Check a passkey's answer, sign the challenge's batch, and carry out its acts.

    All of the batch is signed, or none of it. An act may then still be refused, as any request may. `results` has the
    answer to each act, and `outcomes` says by id what came of each thing.
    """
    with enrolment.ceremony(service.store, nonce, caller.name) as challenge:
        if not challenge.batch:
            raise Refusal(Kind.NOT_GENUINE, "That challenge was not made for signing.", "Sign once more.")
        with service.store.read() as tx:
            passkey = _find_passkey(tx, credential)
            addresses.usable_at(tx, service.settings, origin)
        count = assertions.check_signature(credential, origin, challenge, passkey.public_key, passkey.sign_count)
        _catch_up_with_github(service, challenge.batch)
        with service.store.read() as tx:
            things = _require_as_shown(service, tx, challenge.batch)
        _require_approver(service, passkey.login, things)
        _require_signer_stays(service, passkey, things)
        with service.store.write() as tx:
            used = _find_passkey(tx, credential).model_copy(update={"sign_count": count, "used_at": tx.now})
            tx.meta.passkeys.set(tx.meta.passkeys.get() | {passkey.id: used})
            proof = {"origin": origin, "assertion": assertions.for_the_record(credential)}
            requests = {
                thing.id: _record_signature(service, tx, thing, passkey, challenge, proof)
                for thing in _require_as_shown(service, tx, challenge.batch)
            }
    acts_to_do = ((thing, request) for thing in things if (request := requests[thing.id]))
    answers = {thing.id: _carry_out_act(service, thing.item, *request) for thing, request in acts_to_do}
    outcomes = {thing.id: _describe_outcome(thing, answers.get(thing.id, {})) for thing in things}
    return {"signed": len(requests), "results": list(answers.values()), "outcomes": outcomes}


def _catch_up_with_github(service: Service, batch: Batch) -> None:
    """Make the next poll's pass over the items of a batch now, as the page may be ahead of that poll.

    What an edit, a removed label or a comment has ended meanwhile then waits no longer, and so is not signed.
    """
    loading.catch_up(service)
    ids = {name for name, _ in batch}
    with service.store.read() as tx:
        ticked = [thing for thing in signables.waiting(service, tx) if thing.id in ids]
    tasks = {thing.item for thing in ticked if thing.item and thing.handoff_id}

    def catch_up(task: str) -> None:
        with item_lease(service, task):
            sync_item(service, task)

    with ThreadPoolExecutor(_READS_AT_ONCE) as threads:
        list(threads.map(catch_up, sorted(tasks)))


def _find_passkey(tx: Transaction, credential: dict[str, Any]) -> Passkey:
    if passkey := next((each for each in enrolment.standing(tx) if each.id == credential.get("id")), None):
        return passkey
    raise Refusal(Kind.NOT_GENUINE, "That passkey was removed, or never enrolled.", "Sign with another.")


def _require_as_shown(service: Service, tx: Transaction, batch: Batch) -> list[Signable]:
    """Give the things of a batch, or refuse if any has changed or waits no longer. `gone` says why, by digest."""
    now = {thing.id: thing for thing in signables.waiting(service, tx)}
    gone = {
        digest: signables.why_gone(tx, name, has_changed=name in now)
        for name, digest in batch
        if name not in now or now[name].digest != digest
    }
    if gone:
        first = next(iter(gone.values()))
        details = {digest: f"{reason.message} {reason.next_step}" for digest, reason in gone.items()}
        raise Refusal(Kind.APPROVAL_STALE, f"Nothing was signed. {first.message}", first.next_step, gone=details)
    return [now[name] for name, _ in batch]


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


def _require_signer_stays(service: Service, passkey: Passkey, things: Sequence[Signable]) -> None:
    """Refuse a touch that removes its own passkey and signs other things too, as those would be void at once."""
    with service.store.read() as tx:
        removals = {request.id: acts.passkey_to_remove(request) for request in unsigned_acts.unsigned(tx)}
    names = [removals.get(thing.id) for thing in things]
    if passkey.name in names and None in names:
        message = "Nothing was signed. What a passkey signs ends with it, and this one would remove itself."
        raise Refusal(Kind.INVALID_INPUT, message, "Sign the removal by itself, once the rest is done.")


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
    if handoff.is_round and handoff.brief.parent:  # its loop's signature stands no longer, and later rounds take that
        loop = tx.handoffs.get(handoff.brief.parent)
        loop.signature = signature
        transitions.save(service, tx, loop)
    tx.jobs.add(Job("item", handoff.task, backlog=len(challenge.batch) > 1))
    is_draft = handoff.state is State.DRAFTED
    return (
        (Caller.signing(signature), "confirm", {"id": handoff.id, "target": handoff.confirm_target})
        if is_draft
        else None
    )


def _carry_out_act(service: Service, item: str | None, signer: Caller, command: str, fields: dict[str, Any]) -> Answer:
    operation = OPERATIONS[command.replace(" ", "_")]
    try:
        return answered(api.perform(service, signer, operation, json.dumps(fields).encode()))
    except Refusal as refusal:
        enrolment.record_refusal(service.store, signer.name, refusal, item)
        return refused(refusal)


def _describe_outcome(thing: Signable, answer: Answer) -> Outcome:
    """Say what came of a thing that was signed, by the answer to the request that it set going, if it had one."""
    if error := answer.get("error"):
        message = f"It was signed, and then refused. {error['message']} {error['next_step']}"
        return {"is_done": False, "message": message, "link": None}
    if links := answer.get("links"):
        message = "Signed. Open this link within 15 minutes, on the device that is to get the passkey:"
        return {"is_done": True, "message": message, "link": links[0]}
    if answer.get("passkeys") == []:
        message = "Removed. No passkey is left: on the service's host, run `coordinator passkey add`."
    else:
        message = "Signed, and queued." if thing.what in ("brief", "reply", "revise") else "Signed, and done."
    return {"is_done": True, "message": message, "link": None}
