"""`passkey add`, `passkey list` and `passkey remove`, as requests to the service."""

from bot.domain.errors import Kind, Refusal
from bot.domain.operations import passkeys, results
from bot.domain.operations.base import Operation
from bot.domain.roles import Caller
from bot.domain.values import iso
from bot.flows.passkeys import enrolment, unsigned_acts
from bot.flows.service import Service


def listed(service: Service, caller: Caller, given: Operation) -> results.Passkeys:
    """List the passkeys that are enrolled and not removed."""
    with service.store.read() as tx:
        found = enrolment.standing(tx)
    return {
        "passkeys": [
            {"name": it.name, "login": it.login, "host": it.host, "added_at": iso(it.added_at)} for it in found
        ]
    }


def add(service: Service, caller: Caller, given: passkeys.PasskeyAdd) -> results.Links:
    """Make a link to enrol another passkey, once an enrolled one has signed the request."""
    login = enrolment.approver_meant(service.policy, given.login or caller.belongs_to)
    _require_signature(service, caller, passkeys.PasskeyAdd(login=login))
    return enrolment.make_link(service.store, enrolment.origins(service.settings), login, caller.name, "signed")


def remove(service: Service, caller: Caller, given: passkeys.PasskeyRemove) -> results.Passkeys:
    """Remove a passkey once the request is signed, and list those that remain."""
    with service.store.read() as tx:
        name = enrolment.named(tx, given.name).name
    _require_signature(service, caller, passkeys.PasskeyRemove(name=name))
    with service.store.write() as tx:
        enrolment.remove(tx, service.policy, name, caller.name)
    return listed(service, caller, given)


def _require_signature(service: Service, caller: Caller, given: Operation) -> None:
    """Keep an unsigned request for a passkey to sign, and refuse it for now.

    This holds whatever the rules say: a token alone must not be able to prepare for the day on which one asks for a
    passkey.
    """
    if caller.signature:
        return
    with service.store.write() as tx:
        if not enrolment.standing(tx):
            message = "The first passkey is enrolled on the service's host, by the service's Unix user."
            raise Refusal(Kind.FORBIDDEN, message, "Run `coordinator passkey add` there.")
        request = unsigned_acts.keep(service, tx, caller, given)
    raise unsigned_acts.waits(service, request)
