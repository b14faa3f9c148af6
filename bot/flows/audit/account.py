"""The account of one item, from the audit log, which outlasts an erase, a rename and `retention_days`."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from bot.domain.audit import timeline
from bot.domain.audit.timeline import Event, Record
from bot.domain.authorization.item_record import ItemRecord
from bot.domain.errors import Kind, Reason
from bot.domain.handoffs.handoff import Handoff, is_origin_of_retry
from bot.domain.handoffs.observations import Check
from bot.domain.roles import SERVICE
from bot.flows.sending import delivery
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.wordless import START_AFRESH

_FIRST_STEPS = ("draft", "offer", "queue")


class Approval(NamedTuple):
    """The label that a handoff rests on, and who else let it go."""

    label: str
    item: str  # that has the label, which may be a tracker
    labeled_by: str | None
    labeled_at: str | None
    covered_by: str | None
    confirmed_by: str | None
    signed_by: str | None


class HandoffAccount(NamedTuple):
    """One handoff of an item, whether or not it is still stored."""

    id: str
    kind: str
    state: str
    approval: Approval | None
    events: Sequence[Event]  # whole only for the one that was asked about, and for one that is gone
    gone: Literal["erased", "deleted"] | None


class Account(NamedTuple):
    """All that has happened on an item, with its handoffs and the labels that sent nothing kept apart."""

    main: HandoffAccount | None  # the handoff that was asked about
    others: Sequence[HandoffAccount]  # newest first, without the rounds and reviews that are still stored
    refused_labels: Sequence[Event]
    refusal: Reason | None  # why a label that is on the item now has made no handoff
    refusal_checks: Sequence[Check]
    events: Sequence[Event]  # those of the item itself
    former_names: Sequence[str]


def read_account(service: Service, ref: str, main_id: str | None) -> Account:
    """Give the account of an item, with the whole timeline of one of its handoffs and of each that is gone."""
    with service.store.read() as tx:
        item = tx.items.get(ref)
        stored = {handoff.id: handoff for handoff in tx.handoffs.of_task(ref)}
        own_ids = dict.fromkeys([*tx.audit.handoffs_of(item.names), *stored])
        records = tx.audit.of_account(item.names, own_ids.keys(), in_short=stored.keys() - {main_id})
    grouped: dict[str | None, list[Record]] = {}
    for record in records:
        grouped.setdefault(record["handoff_id"] if record.get("handoff_id") in own_ids else None, []).append(record)
    of_item = grouped.pop(None, [])
    handoffs = {each: _account_for(each, ref, stored.get(each), grouped.get(each, []), records) for each in own_ids}
    others = [each for each in reversed(own_ids) if each != main_id and not (each in stored and stored[each].is_part)]
    refused = [record for record in of_item if record.get("verdict") in ("refused", "lapsed")]
    return Account(
        main=handoffs.get(main_id or ""),
        others=[handoffs[each] for each in others],
        refused_labels=timeline.list_events(refused),
        refusal=item.reason,
        refusal_checks=item.checks,
        events=timeline.list_events(record for record in of_item if not _is_told_by(record, refused)),
        former_names=[name for name in dict.fromkeys(item.former_refs) if name != ref],
    )


def _is_told_by(record: Record, refused_labels: Sequence[Record]) -> bool:
    """Tell whether a record is one of the refused labels, or Coordinator's refusal in the same pass."""
    is_own_refusal = record["phase"] == "refused" and record.get("actor") == SERVICE
    return any(record is label or (is_own_refusal and record["at"] == label["at"]) for label in refused_labels)


def _account_for(
    handoff_id: str, ref: str, stored: Handoff | None, own: Sequence[Record], of_item: Sequence[Record]
) -> HandoffAccount:
    steps = [record for record in own if record["phase"] == "lifecycle" and "state" in record]
    first: Record = steps[0] if steps and steps[0]["step"] in _FIRST_STEPS else {}
    origin = stored.draft.origin if stored else first.get("origin") or ""
    maker = _find_maker(first, origin, of_item)
    events = timeline.list_events({**record, "actor": maker} if record is first else record for record in own)
    kind = _name_kind(origin, is_offer=stored.shown if stored else any(each["step"] != "draft" for each in steps[:2]))
    if stored:
        return HandoffAccount(handoff_id, kind, stored.state, _approval_of_stored(stored), events, None)
    is_erased = any(record.get("step") == "erase" and record["seq"] > own[0]["seq"] for record in of_item)
    state = steps[-1]["state"] if steps else "unknown"
    approval = _approval_on_record(ref, origin, own, of_item)
    return HandoffAccount(handoff_id, kind, state, approval, events, "erased" if is_erased else "deleted")


def _find_maker(first: Record, origin: str, of_item: Sequence[Record]) -> object:
    """Find who made a handoff. Release 0.2.0 recorded a retry, a round or a review under the first sender's name."""
    if is_origin_of_retry(origin):
        retries = (each for each in of_item if each.get("step") == "retry")
        return next((each["actor"] for each in retries if each["handoff_id"] == first.get("previous")), SERVICE)
    return first.get("actor") if not origin or origin.startswith("label:") else SERVICE


def _name_kind(origin: str, *, is_offer: bool) -> str:
    if is_origin_of_retry(origin):
        return "Retry"
    if not origin:
        return "Offer" if is_offer else "Draft"
    return {"label": "Work from a label", "round": "Round", "review": "Review"}.get(origin.partition(":")[0], "Handoff")


def _approval_of_stored(handoff: Handoff) -> Approval | None:
    if not handoff.approval:
        return None
    return _read_authority(handoff.approval.item, delivery.authorized_by(handoff.approval, None, handoff.signature))


def _approval_on_record(ref: str, origin: str, own: Sequence[Record], of_item: Sequence[Record]) -> Approval | None:
    """Find the approval of a handoff that is gone. One that was never sent has no record that names all of it."""
    confirmed: Record = next((each for each in reversed(own) if each.get("step") == "confirm"), {})
    item = confirmed.get("authority", ref)
    if authority := next((each["authorized_by"] for each in own if each.get("authorized_by")), None):
        return _read_authority(item, authority)
    labels = (each for each in of_item if each["phase"] == "label")
    label: Record = next((each for each in labels if origin.partition(" ")[0] == f"label:{each['event_id']}"), {})
    if not (name := label.get("label") or confirmed.get("label")):
        return None
    signer = next((each["login"] for each in own if each.get("step") == "sign" and each["what"] == "brief"), None)
    was_queued = any(each.get("state") == "queued" for each in own)
    cover = "passkey" if signer else "confirmation" if confirmed else "label" if was_queued else None
    return Approval(name, item, label.get("actor"), label.get("time"), cover, confirmed.get("actor"), signer)


def _read_authority(item: str, by: Mapping[str, Any]) -> Approval:
    facts = (by.get(name) for name in ("labeled_by", "labeled_at", "covered_by", "confirmed_by", "signed_by"))
    return Approval(by["label"], item, *facts)


def find_item_of_gone(service: Service, handoff_id: str) -> str | None:
    """Find the item of a handoff that only the audit log still knows."""
    with service.store.read() as tx:
        if not handoff_id.isalnum() or tx.handoffs.find(handoff_id):
            return None
        return next(map(tx.items.present_ref, tx.audit.items_of([handoff_id])), None)


def explain_used_label(tx: Transaction, item: ItemRecord) -> Reason | None:
    """Say what became of the work of an item that has no handoff now, if it was erased or has been deleted."""
    erase = tx.audit.last_erase_of(item.names)
    if erase and tx.erased.has(item.ref):
        when = f"{erase['at'][:10]} at {erase['at'][11:16]} UTC"
        along = f", along with those of {erase['along_with']}" if "along_with" in erase else ""
        message = f"Its texts were erased by `{erase['actor']}` on {when}{along}. Reason: {erase['why']}"
        return Reason(Kind.AUTHORIZATION_MISSING, message, START_AFRESH)
    if item.labelled and item.is_open and tx.audit.handoffs_of(item.names, after=erase["seq"] if erase else 0):
        message = "Its label has been used. That handoff ended, and was deleted after the policy's `retention_days`."
        return Reason(Kind.AUTHORIZATION_MISSING, message, "To start again, remove the label and add it again.")
    return None
