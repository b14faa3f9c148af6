"""The audit records that a report lists one by one, and a sentence for each."""

from collections import defaultdict
from typing import Any

from bot.domain.audit import texts
from bot.domain.operations import results
from bot.store.tables.audit import FOLLOW_UP, kind_of, time_of_act

_UNKNOWN = "Whether the message reached `{agent}` was not known when it was typed."

# For each phase and kind: its name in a report, and its words, with the record's fields in braces.
_WORDS = {
    ("label", "refused"): ("refused_label", "{reason}"),
    ("lifecycle", "boundary_violation"): ("violation", "`{login}` did `{action}`, which the brief does not allow."),
    ("lifecycle", "unattributed"): ("violation", "`{login}`, a login that an agent shares, did `{action}`."),
    ("outcome", "unknown_delivery"): ("unknown_delivery", _UNKNOWN),
    ("outcome", "agent_prompt_stalled"): ("unknown_delivery", _UNKNOWN),
    ("outcome", f"{FOLLOW_UP}unknown_delivery"): ("unknown_delivery", _UNKNOWN),
    ("outcome", f"{FOLLOW_UP}agent_prompt_stalled"): ("unknown_delivery", _UNKNOWN),
    ("attempt", "resend"): ("resend", "The attempt {resend_of} was sent to `{agent}` again."),
    ("lifecycle", "accept_override"): ("override", "Accepted in spite of: {override}"),
    ("lifecycle", "verify_override"): ("override", "Verified in spite of: {override}"),
    ("lifecycle", "waive_override"): ("override", "These dependencies were waived: {override}"),
    ("lifecycle", "unconfined"): ("unconfined", "An agent of `{pool}` was started with `confine = false`."),
    ("lifecycle", "downtime"): ("downtime", "The service was down or asleep for {seconds} s from {since}."),
    ("lifecycle", "comment_edited"): ("edited_comment", "Someone edited Coordinator's comment {url}"),
    ("lifecycle", "recover"): ("recovery", "The audit log was recovered. Found: {problem} Reason: {reason}"),
    ("lifecycle", "restore"): ("restore", "The backup of {backup_at} was restored."),
    ("lifecycle", "erase"): ("erasure", "The item's texts were erased. Reason: {why}"),
    ("passkey", "add"): ("passkey", "The passkey {passkey} of `{login}` was enrolled ({how})."),
    ("passkey", "remove"): ("passkey", "The passkey {passkey} of `{login}` was removed."),
    ("passkey", "refuse"): ("passkey", "A passkey's answer was refused. {message}"),
    ("policy", "refuse"): ("broken_policy", "{problem}"),
}

TYPES = tuple(_WORDS)
GROUPS = {name: [type_ for type_ in _WORDS if _WORDS[type_][0] == name] for name, _ in _WORDS.values()}


def describe(record: results.Record, title: str) -> results.Record:
    """Put an exceptional audit record into the words of a report."""
    type_ = str(record.get("phase")), kind_of(record) or ""
    name, words = _WORDS.get(type_, ("damaged", "This record is damaged: run `coordinator audit verify`."))
    missing = "(erased)" if texts.lacks_texts(record) else "none"
    fields = defaultdict(lambda: missing, {key: _in_words(value) for key, value in record.items() if value is not None})
    copied = {key: record.get(key) for key in ("item", "handoff_id", "actor", "seq", "audit_id")}
    times = {"at": time_of_act(record) or record.get("at"), "recorded_at": record.get("at")}
    return {"kind": name, "message": words.format_map(fields), "title": title} | times | copied


def _in_words(value: Any) -> str:
    return "; ".join(map(str, value)) if isinstance(value, list) else str(value)
