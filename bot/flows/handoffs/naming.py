"""The handoff that a caller means: by its id, by the start of its id, or by its item."""

import re

from bot.domain import refs
from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.messages import PermissionRequest
from bot.domain.posts.conversation import fitting
from bot.domain.roles import Caller
from bot.flows.service import Service
from bot.store.database import Transaction

SHORTEST = 6
_EXACT_TEXT = ("confirm", "send")  # these vouch for one text, and an item's draft may have been replaced unseen


def full_id(service: Service, caller: Caller, name: str, command: str) -> str:
    """A name that fits no handoff is left as it is: it may be that of an attempt or a held write."""
    word = name.strip().lower()
    if word.isalnum():
        if not re.fullmatch(rf"[0-9a-f]{{{SHORTEST},}}", word):
            return name
        with service.store.read() as tx:
            found = _known_to(caller, tx.handoffs.starting_with(word))
        return _only(found, f"start with {word}") if found else name
    if command in _EXACT_TEXT:
        raise invalid(f"`{command}` needs the id of the draft that you have read.", "`status ITEM` gives it.")
    item = refs.parse_item(name, service.written_policy.repos)
    with service.store.read() as tx:
        found = _known_to(caller, tx.handoffs.of_task(item))
    if not found:
        message = f"No handoff on {item} is yours." if caller.role == "agent" else f"{item} has no handoff."
        raise Refusal(Kind.NOT_FOUND, message, "`list` shows those that there are.")
    # Where none fits, the newest says why not.
    return _only(fitting(command, found) or found[-1:], f"on {item} fit `{command}`")


def _known_to(caller: Caller, handoffs: list[Handoff]) -> list[Handoff]:
    return [handoff for handoff in handoffs if caller.role != "agent" or handoff.parties(caller)]


def _only(handoffs: list[Handoff], how: str) -> str:
    if len(handoffs) > 1:
        listed = ", ".join(f"{handoff.id} ({handoff.state})" for handoff in handoffs[-10:])
        raise invalid(f"{len(handoffs)} handoffs {how}: {listed}.", "Give the id of the one that you mean.")
    return handoffs[0].id


def open_request(tx: Transaction, name: str) -> tuple[Handoff, PermissionRequest]:
    """By the request's own id, or the start of it. A handoff's id could come to mean a request that nobody has read."""
    name = name.strip().lower()
    found = [
        (handoff, request)
        for handoff in tx.handoffs.with_reason(Kind.PERMISSION_REQUEST)
        for request in handoff.messages.open_requests
        if len(name) >= 6 and request.id.startswith(name)
    ]
    if len(found) != 1:
        message = "No open permission request has that id. It may have been answered, or have lapsed."
        raise Refusal(Kind.NOT_FOUND, message, "`coordinator status` gives the request that is open, with its id.")
    return found[0]
