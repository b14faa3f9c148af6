"""The handoff or the owner request that a caller means: by its id, by the start of its id, or by its item."""

import re

from bot.domain import refs
from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.handoffs.handoff import Handoff
from bot.domain.operations import OPERATIONS
from bot.domain.owner_requests import OwnerRequest, RequestKind
from bot.domain.posts.conversation import fitting
from bot.domain.roles import Caller
from bot.flows.service import Service
from bot.store.database import Transaction

SHORTEST = 6
_EXACT_TEXT = ("confirm", "send")  # these vouch for one text, and an item's draft may have been replaced unseen


def full_id(service: Service, caller: Caller, name: str, command: str) -> str:
    """Give the whole id of the handoff or the request that a name means. A name that fits neither is left as it is."""
    word = name.strip().lower()
    if word.isalnum():
        if not re.fullmatch(rf"[0-9a-f]{{{SHORTEST},}}", word) or command in ("allow", "deny"):
            return name
        with service.store.read() as tx:
            found = keep_visible(caller, tx.handoffs.starting_with(word))
            requests = [] if found or caller.role == "agent" else tx.requests.starting_with(word)
        if len(requests) == 1:
            return _id_meant_by(requests[0], command)
        return _require_single_id(found, f"start with {word}") if found else name
    if command in _EXACT_TEXT:
        raise invalid(f"`{command}` needs the id of the draft that you have read.", "`status ITEM` gives it.")
    item = refs.parse_item(name, service.written_policy.repos)
    with service.store.read() as tx:
        found = keep_visible(caller, tx.handoffs.of_task(item))
    if not found:
        message = f"No handoff on {item} is yours." if caller.role == "agent" else f"{item} has no handoff."
        raise Refusal(Kind.NOT_FOUND, message, "`list` shows those that there are.")
    # Where none fits, the newest says why not.
    return _require_single_id(fitting(command, found) or found[-1:], f"on {item} fit `{command}`")


def keep_visible(caller: Caller, handoffs: list[Handoff]) -> list[Handoff]:
    """Keep the handoffs that this caller may see. An agent sees only its own."""
    return [handoff for handoff in handoffs if caller.role != "agent" or handoff.parties(caller)]


def _require_single_id(handoffs: list[Handoff], how: str) -> str:
    if len(handoffs) > 1:
        listed = ", ".join(f"{handoff.id} ({handoff.state})" for handoff in handoffs[-10:])
        raise invalid(f"{len(handoffs)} handoffs {how}: {listed}.", "Give the id of the one that you mean.")
    return handoffs[0].id


def _id_meant_by(request: OwnerRequest, command: str) -> str:
    """Give the id that an act goes on with: that of the request if the act answers it, and else its handoff's."""
    if request.act or not request.handoff_id or (command == "reply" and request.kind is RequestKind.QUESTION):
        return request.id
    if not request.is_open and not OPERATIONS[command.replace(" ", "_")].read_only:
        message = "That request has been settled or replaced, so nothing was done."
        raise Refusal(Kind.INVALID_STATE, message, f"`coordinator status {request.handoff_id}` says how it stands now.")
    return request.handoff_id


def with_request(tx: Transaction, name: str) -> tuple[Handoff, OwnerRequest | None]:
    """Give the handoff with this id, or the request with this id and its handoff."""
    request = tx.requests.find(name)
    handoff = tx.handoffs.get(request.handoff_id if request and request.handoff_id and not request.act else name)
    return handoff, handoff.request(name)


def open_permission_request(tx: Transaction, name: str) -> tuple[Handoff, OwnerRequest]:
    """Find a request by its own id, or its start. A handoff's id could come to mean one that nobody has read."""
    name = name.strip().lower()
    named = tx.requests.starting_with(name) if re.fullmatch(rf"[0-9a-f]{{{SHORTEST},}}", name) else []
    found = [request for request in named if request.kind is RequestKind.PERMISSION and request.is_open]
    if len(found) != 1:
        message = "No open permission request has that id. It may have been answered, or have lapsed."
        raise Refusal(Kind.NOT_FOUND, message, "`coordinator status` gives the request that is open, with its id.")
    handoff, request = with_request(tx, found[0].id)
    assert request
    return handoff, request
