"""`passkey add`, `passkey list` and `passkey remove`, as requests to the service."""

from typing import NoReturn

from bot.domain.errors import Kind, Refusal
from bot.domain.operations import passkeys, results
from bot.domain.operations.base import Operation
from bot.domain.passkeys import model
from bot.domain.roles import Caller
from bot.flows.passkeys import addresses, enrolment, unsigned_acts
from bot.flows.service import Service


def listed(service: Service, caller: Caller, given: Operation) -> results.Passkeys:
    """List the passkeys that are enrolled and not removed."""
    with service.store.read() as tx:
        return {"passkeys": [enrolment.as_result(passkey) for passkey in enrolment.standing(tx)]}


def add(service: Service, caller: Caller, given: passkeys.PasskeyAdd) -> results.Links:
    """Make a link to enrol another passkey, once an enrolled one has signed the request."""
    login = enrolment.approver_meant(service.policy, given.login or caller.belongs_to)
    if not caller.signature:
        about = f"Signing gives a link. Whoever opens it can enrol a passkey that signs for {login}."
        _keep_for_signing(service, caller, passkeys.PasskeyAdd(login=login), about)
    with service.store.write() as tx:
        at = enrolment.origins(service.settings)
        return enrolment.add_link(tx, at, login, caller.name, "signed", caller.signature.passkey)


def remove(service: Service, caller: Caller, given: passkeys.PasskeyRemove) -> results.Passkeys:
    """Remove a passkey once the request is signed, and list those that remain."""
    with service.store.read() as tx:
        passkey = enrolment.named(tx, given.name)
        warning = model.warn_of_removal(passkey.name, enrolment.standing(tx))
    if not caller.signature:
        about = f"The passkey to remove:\n{passkey.description}"
        _keep_for_signing(service, caller, passkeys.PasskeyRemove(name=passkey.name), about, warning)
    with service.store.write() as tx:
        enrolment.remove(tx, service.policy, passkey.name, caller.name)
    return listed(service, caller, given)


def _keep_for_signing(service: Service, caller: Caller, given: Operation, about: str, warning: str = "") -> NoReturn:
    """Keep an unsigned request for a passkey to sign, and refuse it for now.

    This holds whatever the rules say: a token alone must not be able to prepare for the day on which one asks for a
    passkey.
    """
    with service.store.write() as tx:
        if not (standing := enrolment.standing(tx)):
            message = "The first passkey is enrolled on the service's host, by the service's Unix user."
            raise Refusal(Kind.FORBIDDEN, message, "Run `coordinator passkey add` there.")
        if reason := addresses.why_none_can_sign(service.settings, standing):
            raise Refusal.of(reason)
        request = unsigned_acts.keep(service, tx, caller, given, about=about)
    raise unsigned_acts.waits(service, request, warning)
