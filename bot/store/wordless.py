"""What the store keeps of an erased item's values. Each list names facts to keep, so a new field is left out."""

import re
from collections.abc import Callable

from bot.domain.authorization.item_record import ItemRecord
from bot.domain.errors import AnyKind, Kind, Reason, Refusal
from bot.domain.handoffs.observations import Check
from bot.domain.posts import summary
from bot.domain.posts.write import Write, status_key

ITEM_FACTS = (
    {"ref", "github_id", "former_refs", "url", "is_open", "is_private", "labelled", "others_holds", "approver"}
    | {"audited", "authorized", "started", "label_ids", "unexplained_since", "delegated", "unasked"}
    | {"holds", "lifted", "handled", "calls"}
)
WRITE_FACTS = (
    {"key", "kind", "item", "by", "handoff_id", "labels", "decision", "confirmed_by"}
    | {"order", "state", "audit_id", "posted", "seals", "comment_id", "url", "obstacle"}
)  # fmt: skip

START_AFRESH = "To start afresh, an approver removes the authorizing label if it is there, and adds it again."
_NOTICE = (
    "Coordinator gives no details here, as this item's texts were erased from its records.\n\n"
    f"**Next:** `coordinator status` says how any work stands. {START_AFRESH}"
)

# These comments cannot quote their item. The status is written from the stored record, and the rest are about the
# service, or about one of its own comments.
_QUOTING_NOTHING = (status_key(""), summary.KEY_PREFIX, "edited:", "outage:", "passkey:")
_TITLE_IN_SUMMARY = re.compile(r"^\| (\S+#\d+) [^|\n]*\|", re.MULTILINE)

_CAUSES: dict[AnyKind, tuple[str, str]] = {
    Kind.AUTHORIZATION_MISSING: ("The label does not count as an approver's.", START_AFRESH),
    Kind.APPROVAL_STALE: ("The label is older than an edit, a rule or the erase of the item.", START_AFRESH),
    Kind.INVALID_INPUT: ("No brief can be made of the item's text.", f"Correct the item. {START_AFRESH}"),
    Kind.SECRET_DETECTED: ("The item's text holds what looks like a secret.", f"Take it out. {START_AFRESH}"),
    Kind.AGENT_NOT_FOUND: ("None of the rule's agents is running.", "Start one. `coordinator agents` lists them."),
    Kind.GH_ERROR: ("GitHub did not answer as it should.", "Coordinator tries again. `coordinator doctor` checks it."),
}


def refuse_words(ref: str) -> Refusal:
    """Make the refusal of something that cannot be stored without its words."""
    return Refusal(Kind.INVALID_STATE, f"The texts of {ref} were erased, so no new one is stored.", START_AFRESH)


def reason_of_kind(kind: AnyKind) -> Reason:
    """Make a reason in fixed words, which depend on its kind alone."""
    message, next_step = _CAUSES.get(
        kind, (f"It was refused as `{kind}`.", "`coordinator doctor` looks for its cause.")
    )
    return Reason(kind, f"{message} The details are not kept, as the item's texts were erased.", next_step)


def item_facts(record: ItemRecord) -> ItemRecord:
    """Return the facts of an item's record. Of each reason that is its kind."""
    return ItemRecord(
        **record.model_dump(include=ITEM_FACTS),
        reason=record.reason and reason_of_kind(record.reason.kind),
        refused={event_id: reason_of_kind(reason.kind) for event_id, reason in record.refused.items()},
        checks=[
            Check(name=check.name, ok=check.ok, reason=check.reason and reason_of_kind(check.reason.kind))
            for check in record.checks
        ],
    )


def write_facts(write: Write) -> Write:
    """Return the facts of a write, with no text."""
    failure = write.failure and reason_of_kind(write.failure.kind)
    return Write(**write.model_dump(include=WRITE_FACTS), failure=failure)


def write_in_fixed_words(write: Write) -> Write:
    """Return a write that can still be made. A comment that could quote the item says that it is erased instead."""
    facts = write_facts(write)
    if write.key.startswith(_QUOTING_NOTHING):
        facts.text, facts.body = write.text, write.body
    elif write.text:
        facts.text = _NOTICE
    return facts


def summary_without_titles(write: Write, is_erased: Callable[[str], bool]) -> Write:
    """Return a daily summary in which the rows of erased items have no title."""

    def drop_titles(text: str) -> str:
        return _TITLE_IN_SUMMARY.sub(lambda row: f"| {row[1]} |" if is_erased(row[1]) else row[0], text)

    return write.model_copy(update={"text": drop_titles(write.text), "body": drop_titles(write.body)})
