"""The one way in for the command line and MCP: who asks, whether they may, and which flow answers."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.handoffs.handoff import Handoff
from bot.domain.operations import (
    GUARD_CALLS,
    OPERATIONS,
    auditing,
    guarding,
    looking,
    passkeys,
    posting,
    results,
    sending,
    steps,
)
from bot.domain.operations.base import Change, Operation, route
from bot.domain.operations.results import Result
from bot.domain.posts.write import Write
from bot.domain.roles import Caller
from bot.domain.values import canonical, problems, sha256
from bot.flows.acts import table
from bot.flows.agents import lookup
from bot.flows.audit import erasing, seals
from bot.flows.audit import labels as audit_labels
from bot.flows.audit import report as audit_report
from bot.flows.doctor import running
from bot.flows.guard import judging
from bot.flows.passkeys import commands as passkey_commands
from bot.flows.policy import check as policy_check
from bot.flows.policy import loading, membership
from bot.flows.posting import requested
from bot.flows.queries import agent_context, agent_list, await_turn, history, views
from bot.flows.sending import drafts
from bot.flows.service import Service
from bot.flows.steps import agent_steps, owner_steps, permission_requests

Given = TypeVar("Given", bound=Operation)
Handler = Callable[[Service, Caller, Given], Result]
_KEY_LENGTH = 200


def authenticate(service: Service, secret: str | None) -> Caller:
    """Give the caller whose token this is, or refuse."""
    with service.store.read() as tx:
        caller = tx.tokens.caller(secret) if secret else None
    if not caller:
        message = "That token is unknown or revoked." if secret else "There is no token."
        raise Refusal(Kind.UNAUTHORIZED, message, "An owner issues one with `coordinator token create`.")
    return membership.current(service, caller)


def admit(service: Service, secret: str | None, as_agent: str | None, name: str) -> tuple[Caller, type[Operation]]:
    """Judged before the request's body is read."""
    caller = authenticate(service, secret)
    if not (operation := OPERATIONS.get(name) or GUARD_CALLS.get(name)):
        raise Refusal(
            Kind.NOT_FOUND, "There is no such operation.", "Use the same version of Coordinator as the service."
        )
    caller = _acting_as(service, caller, as_agent, operation)
    if caller.role not in operation.roles:
        message = f"The {caller.role} role may not use `{operation.command}`."
        raise Refusal(Kind.FORBIDDEN, message, f"Use a token of one of these roles: {', '.join(operation.roles)}.")
    return caller, operation


def _acting_as(service: Service, caller: Caller, as_agent: str | None, operation: type[Operation]) -> Caller:
    """Naming an agent only ever narrows what a token may do."""
    if not as_agent:
        return caller
    name = lookup.in_policy(service, as_agent)
    if caller.agent and caller.agent.casefold() == as_agent.casefold():
        return caller
    if not caller.is_owner and (caller.role == "agent" or not operation.read_only):
        next_step = (
            f"Use that agent's own token, from `coordinator token create --role agent --agent {name or 'NAME'}`."
        )
        raise Refusal(Kind.FORBIDDEN, "This token cannot act as that agent.", next_step)
    if not name:
        raise Refusal(
            Kind.AGENT_NOT_FOUND, "The policy has no agent of that name.", "Take one from `coordinator agents`."
        )
    return Caller(f"{name} (by {caller.name})", "agent", name, borrowed=True)


def parse(operation: type[Given], given: bytes | dict[str, str]) -> Given:
    """Check a request's body against the fields of its operation."""
    adapter = cast(TypeAdapter[Given], _adapter(route(operation)))
    try:
        return adapter.validate_json(given or b"{}") if isinstance(given, bytes) else adapter.validate_python(given)
    except ValidationError as error:
        raise invalid(f"{problems(error)}.", f"See `coordinator {operation.command} --help`.") from None


def perform(service: Service, caller: Caller, operation: type[Operation], body: bytes) -> Result:
    """Carry out an operation for a caller. With an idempotency key, that happens only once."""
    given = parse(operation, body)
    loading.catch_up(service)
    if isinstance(given, Change) and given.idempotency_key is not None:
        return _once(service, caller, given)
    return _handle(service, caller, given)


def _handle(service: Service, caller: Caller, given: Operation) -> Result:
    if type(given) in table.ACTS:
        return _show(service, caller, table.perform(service, caller, given))
    return HANDLERS[type(given)](service, caller, table.admit(service, caller, given))


def _show(service: Service, caller: Caller, done: table.Done, *, text: bool = False) -> Result:
    """Put what an act or a step has left behind into the fields of the API."""
    if isinstance(done, Handoff):
        with service.store.read() as tx:
            return views.detail(service, tx, caller, done, text=text)
    if isinstance(done, Write):
        return done.as_json() | {"audit_id": done.audit_id}
    return views.sent(*done) if isinstance(done, owner_steps.Sent) else done


@cache
def _adapter(name: str) -> TypeAdapter[Operation]:
    return TypeAdapter((OPERATIONS | GUARD_CALLS)[name])


def _once(service: Service, caller: Caller, given: Change) -> Result:
    """A key is spent before its request is carried out, so a crash in between cannot lead to a second run."""
    if not 0 < len(given.idempotency_key or "") <= _KEY_LENGTH:
        raise invalid(f"An idempotency key has 1 to {_KEY_LENGTH} characters.")
    key = sha256(canonical([caller.identity, given.idempotency_key]))
    request = sha256(canonical([given.command, asdict(given)]))
    with service.store.leases.hold(f"key:{key[:16]}", wait=120):
        with service.store.write() as tx:
            if not (earlier := tx.answers.find(key)):
                tx.answers.save(key, request)
        if earlier and earlier[0] != request:
            raise invalid("That idempotency key was used for another request.", "Use a new key.")
        if earlier and earlier[1] is None:
            next_step = "See with `status` whether it took effect. If not, use a new key."
            raise Refusal(Kind.DUPLICATE, "The first request with that key was cut short.", next_step)
        if earlier and earlier[1] is not None:
            return earlier[1]
        try:
            answer = _handle(service, caller, given)
        except Refusal:
            with service.store.write() as tx:
                tx.answers.delete(key)
            raise
        with service.store.write() as tx:
            tx.answers.save(key, request, json.loads(json.dumps(answer)))
        return answer


def _step(flow: Callable[[Service, Caller, Given], table.Done], *, text: bool = False) -> Handler[Given]:
    return lambda service, caller, given: _show(service, caller, flow(service, caller, given), text=text)


def _whoami(service: Service, caller: Caller, given: looking.Whoami) -> results.Identity:
    who: results.Identity = {
        "name": caller.name,
        "role": caller.role,
        "agent": caller.agent,
        "dry_run": service.dry_run,
    }
    if given.running:
        who["running"] = lookup.running(service, caller.agent or "")
    if given.checks:
        who["checks"] = [cast(results.Finding, asdict(finding)) for finding in running.examine(service, caller)]
    return who


def _handles(operation: type[Given], handler: Handler[Given]) -> dict[type[Operation], Handler[Any]]:
    """An entry of the table, made here so that mypy checks that the handler takes this operation."""
    return {operation: handler}


# An owner's acts are in `acts/table.py`.
HANDLERS = {
    **_handles(looking.Whoami, _whoami),
    **_handles(looking.Agents, agent_list.agents),
    **_handles(looking.Inspect, agent_list.inspect),
    **_handles(looking.Status, views.status),
    **_handles(looking.List, views.listing),
    **_handles(looking.Await, await_turn.await_turn),
    **_handles(looking.Search, history.search),
    **_handles(looking.Events, history.events),
    **_handles(looking.Context, agent_context.context),
    **_handles(looking.Inbox, agent_context.inbox),
    **_handles(sending.Draft, _step(drafts.draft, text=True)),
    **_handles(sending.Offer, _step(drafts.draft, text=True)),
    **_handles(sending.Send, _step(owner_steps.send)),
    **_handles(steps.Accept, _step(agent_steps.accept)),
    **_handles(steps.Reject, _step(agent_steps.give_up)),
    **_handles(steps.Heartbeat, _step(agent_steps.heartbeat)),
    **_handles(steps.Complete, _step(agent_steps.complete)),
    **_handles(steps.Fail, _step(agent_steps.give_up)),
    **_handles(steps.Ask, _step(agent_steps.ask)),
    **_handles(steps.Permission, permission_requests.ask),
    **_handles(steps.Capture, history.capture),
    **_handles(auditing.Report, audit_report.answer),
    **_handles(auditing.AuditLabels, audit_labels.answer),
    **_handles(auditing.PolicyCheck, lambda service, _, given: policy_check.answer(service, given.file)),
    **_handles(auditing.AuditErase, erasing.erase),
    **_handles(auditing.AuditComment, seals.answer),
    **_handles(passkeys.PasskeyAdd, passkey_commands.add),
    **_handles(passkeys.PasskeyList, passkey_commands.listed),
    **_handles(passkeys.PasskeyRemove, passkey_commands.remove),
    **_handles(posting.Label, _step(requested.label)),
    **_handles(posting.Comment, _step(requested.comment)),
    **_handles(posting.Issue, _step(requested.issue)),
    **_handles(guarding.AllowRead, judging.allow_read),
    **_handles(guarding.BeginWrite, judging.begin_write),
    **_handles(guarding.EndWrite, judging.end_write),
    **_handles(guarding.RecordRefusal, judging.record_refusal),
}
