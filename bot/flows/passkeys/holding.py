"""Holding an act until a passkey has signed it. Requests by token and by comment both come through `admit`."""

import json
from dataclasses import asdict, replace
from typing import Any, TypeVar

from bot.domain import refs
from bot.domain.briefs.brief import clean
from bot.domain.errors import Kind, Refusal
from bot.domain.handoffs import lifecycle
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import STEPS
from bot.domain.operations import steps
from bot.domain.operations.base import Operation
from bot.domain.passkeys import acts
from bot.domain.passkeys.acts import HeldAct
from bot.domain.passkeys.model import Signable
from bot.domain.roles import Caller
from bot.domain.text.quoting import for_pane
from bot.flows.handoffs import transitions
from bot.flows.handoffs.naming import open_request
from bot.flows.policy import logins
from bot.flows.service import Service
from bot.store.database import Transaction

Given = TypeVar("Given", bound=Operation)


def admit(service: Service, caller: Caller, given: Given) -> Given:
    """Gives what may be carried out now. What may not is kept for a passkey, and refused with where to sign it."""
    command, fields = given.command, _fields(given)
    is_stop_with_words = command in acts.STOPPING and bool(fields.get("summary"))
    is_agents_own = caller.role == "agent" and not caller.borrowed
    if caller.signature or is_agents_own or not (acts.waits_for_touch(command, fields) or is_stop_with_words):
        return given
    handoff, repo = _subject(service, given)
    if not is_needed(service, handoff, repo):
        return given
    if is_stop_with_words:
        if handoff:
            note = steps.Capture(id=handoff.id, summary=fields["summary"])
            with service.store.write() as tx:
                hold(service, tx, caller.name, note, handoff)
        return type(given)(**asdict(given) | {"summary": ""})
    if caller.borrowed:
        message = "Under a rule that asks for a passkey, no other token can speak for an agent."
        raise Refusal(Kind.FORBIDDEN, message, "Use that agent's own token, or leave out --agent.")
    if command == "revise":  # it is held once the reviews that it quotes have been read
        return given
    if handoff and isinstance(given, steps.Allow | steps.Deny):  # by its whole id, which no later request can have
        with service.store.read() as tx:
            given = replace(given, id=open_request(tx, given.id)[1].id)
    if handoff and (step := next((name for name in STEPS if name == command), None)):
        lifecycle.require(handoff.id, handoff.state, step, handoff.parties(caller))
    with service.store.write() as tx:
        act = hold(service, tx, caller.name, given, handoff)
    raise waits(service, act)


def is_needed(service: Service, handoff: Handoff | None, repo: str | None = None) -> bool:
    """Not for use within a transaction. With no handoff and no repository, whether any rule asks for a passkey."""
    if handoff:
        return logins.needs_passkey(service, refs.repo_of(handoff.task), transitions.rule_of(service, handoff))
    asked = {rule.passkey for rule in service.policy.labels.values()}
    if not repo and (True in asked or None not in asked or not logins.of_agents(service)):
        return True in asked
    repos = [repo] if repo else [each.name for each in service.reads.repositories()]
    return any(logins.needs_passkey(service, each, None) for each in repos)


def hold(service: Service, tx: Transaction, by: str, given: Operation, handoff: Handoff | None = None) -> HeldAct:
    fields = _fields(given)
    if given.command != "revise":  # whose text is clean already, and may be longer
        fields |= {name: clean(name, fields[name]) for name in ("text", "summary", "reason") if fields.get(name)}
    about = _about(handoff, given) if handoff else ""
    act = HeldAct(
        command=given.command,
        fields=fields,
        by=by,
        at=tx.now,
        handoff_id=handoff.id if handoff else None,
        item=handoff.task if handoff else None,
        about=about,
        situation=acts.situation(given.command, handoff),
    )
    waiting = held(tx)
    if act.id not in {other.id for other in waiting}:
        if len(waiting) >= acts.MOST_HELD:
            message = f"{acts.MOST_HELD} acts wait for a passkey already."
            raise Refusal(Kind.FORBIDDEN, message, f"Sign or discard them at {service.settings.signing_url}")
        tx.meta.held_acts.set([*waiting, act])
        _record(tx, "hold", by, act)
    return act


def waits(service: Service, act: HeldAct) -> Refusal:
    message, url = f"The `{act.command}` is kept, and waits for an approver's passkey.", service.settings.signing_url
    return Refusal(Kind.NOT_CONFIRMED, message, f"Read and sign it at {url}", held=[act.id, signable(act).digest])


def held(tx: Transaction) -> list[HeldAct]:
    """Those that still fit their handoffs."""
    kept = tx.meta.held_acts.get()
    return [act for act in kept if acts.still_fits(act, tx.handoffs.find(act.handoff_id) if act.handoff_id else None)]


def signable(act: HeldAct, title: str = "") -> Signable:
    where = {"item": act.item, "handoff_id": act.handoff_id}
    return Signable(id=act.id, what=act.command, text=act.text, title=title, by=act.by, **where)


def discard(service: Service, caller: Caller, act_id: str) -> bool:
    """Gives whether there was such an act."""
    with service.store.read() as tx:
        if not caller.is_owner or act_id not in {act.id for act in tx.meta.held_acts.get()}:
            return False
    with service.store.write() as tx:
        kept = tx.meta.held_acts.get()
        tx.meta.held_acts.set([act for act in kept if act.id != act_id])
        for act in kept:
            if act.id == act_id:
                _record(tx, "discard", caller.name, act)
    return True


def _record(tx: Transaction, step: str, by: str, act: HeldAct) -> None:
    """Without its words and its handoff, as an agent can read the records of its handoff."""
    tx.audit.append("passkey", step=step, actor=by, item=act.item, act=act.id, command=act.command)


def _fields(given: Operation) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(json.dumps(asdict(given)))
    return {name: value for name, value in fields.items() if name != "idempotency_key"}


def _subject(service: Service, given: Operation) -> tuple[Handoff | None, str | None]:
    """The handoff that a request is about, or else its repository. A held write or act has neither."""
    name, project = str(getattr(given, "id", "") or "").strip().lower(), getattr(given, "project", None)
    with service.store.read() as tx:
        if isinstance(given, steps.Allow | steps.Deny):
            return open_request(tx, name)[0], None
        if name and not (found := tx.handoffs.find(name) or tx.handoffs.by_attempt(name)):
            return None if given.command in acts.STOPPING else tx.handoffs.get(name), None
    return (found, None) if name else (None, project and refs.parse_repo(project))


def _about(handoff: Handoff, given: Operation) -> str:
    if isinstance(given, steps.Allow | steps.Deny):
        request = next(each for each in handoff.messages.open_requests if each.id.startswith(given.id))
        return f"The agent asks to use {request.tool}:\n{request.text}"
    if isinstance(given, steps.Reply) and handoff.messages.asking:
        return f"The agent asked:\n{for_pane(handoff.messages.questions[-1])}"
    if isinstance(given, steps.Verify):
        return "\n".join(
            [*(f"- {each}" for each in handoff.brief.acceptance), *(pull.url for pull in handoff.work.pulls)]
        )
    return ""
