"""What waits for a passkey, as the signing page shows it, and why something that it showed waits no longer."""

from collections.abc import Sequence

from bot.domain.errors import Kind, Reason
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import ENDED
from bot.domain.owner_requests import OwnerRequest, RequestKind
from bot.domain.passkeys import acts, model
from bot.domain.passkeys.model import Signable
from bot.domain.policy.model import Rule
from bot.flows.handoffs import transitions
from bot.flows.passkeys import enrolment, unsigned_acts
from bot.flows.service import Service
from bot.store.database import Transaction


def waiting(service: Service, tx: Transaction) -> list[Signable]:
    """List all that waits for a passkey: the acts, and then the briefs in the order of their queue."""
    unsigned = unsigned_acts.unsigned(tx)
    ids = (request.handoff_id for request in tx.requests.open(RequestKind.SIGN) if not request.act)
    briefs = sorted((tx.handoffs.get(each) for each in ids if each), key=lambda each: each.rank)
    return [
        *(_show_act(tx, request, unsigned) for request in unsigned),
        *(model.of_brief(each, _rule_to_show(service, each)) for each in briefs),
    ]


def _show_act(tx: Transaction, request: OwnerRequest, unsigned: Sequence[OwnerRequest]) -> Signable:
    title = tx.items.get(request.item).title if request.item else ""
    name = acts.passkey_to_remove(request)
    going = {acts.passkey_to_remove(each) for each in unsigned} if name else set()
    return acts.signable(request, title, model.warn_of_removal(name, enrolment.standing(tx), going) if name else "")


def _rule_to_show(service: Service, handoff: Handoff) -> Rule:
    """Give the rule under which a brief is signed.

    An offer has none until it is confirmed, and names its one agent itself.
    """
    return (transitions.rule_of(service, handoff) if handoff.is_label_made or handoff.is_part else None) or Rule()


def why_gone(tx: Transaction, thing_id: str, *, has_changed: bool) -> Reason:
    """Say why a brief or an act cannot be signed as it was shown. `has_changed` says that it still waits."""
    if has_changed:
        return Reason(Kind.APPROVAL_STALE, "It has changed since it was shown.", "Read it as it is now.")
    request = tx.requests.find(thing_id)
    handoff = tx.handoffs.find(request.handoff_id or "" if request else thing_id)
    outcome = request.resolution.outcome if request and request.resolution else None
    if outcome in ("granted", "refused") or (not request and handoff and handoff.signature and handoff.live):
        done = "discarded" if outcome == "refused" else "signed already"
        return Reason(Kind.APPROVAL_STALE, f"It has been {done}.", "Nothing more is needed here.")
    if handoff and handoff.reason and (handoff.state in ENDED or not request):
        return handoff.reason
    if request and request.act and request.act.sources:
        message = "Its comment was edited or deleted, or what it was written for has changed."
    else:
        message = "What it was written for has changed or is over."
    return Reason(Kind.APPROVAL_STALE, message, "Write it again if it still applies.")
