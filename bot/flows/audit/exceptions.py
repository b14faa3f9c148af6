"""The audit records that a report lists one by one, and a sentence for each."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from bot.store.tables.audit import kind_of
from bot.store.tables.audit_search import Sort

_UNKNOWN = "Whether the message reached `{agent}` was not known when it was typed."

# For each phase and kind: its name in a report, and its words, with the record's fields in braces.
_TOLD = {
    ("label", "refused"): ("refused_label", "{reason}"),
    ("lifecycle", "boundary_violation"): ("violation", "`{login}` did `{action}`, which the brief does not allow."),
    ("lifecycle", "unattributed"): ("violation", "`{login}`, a login that an agent shares, did `{action}`."),
    ("outcome", "unknown_delivery"): ("unknown_delivery", _UNKNOWN),
    ("outcome", "agent_prompt_stalled"): ("unknown_delivery", _UNKNOWN),
    ("attempt", "resend"): ("resend", "The attempt {resend_of} was sent to `{agent}` again."),
    ("lifecycle", "accept_override"): ("override", "Accepted in spite of: {override}"),
    ("lifecycle", "verify_override"): ("override", "Verified in spite of: {override}"),
    ("lifecycle", "waive_override"): ("override", "These dependencies were waived: {override}"),
    ("lifecycle", "downtime"): ("downtime", "The service was down or asleep for {seconds} s from {since}."),
    ("lifecycle", "comment_edited"): ("edited_comment", "Someone edited Coordinator's comment {url}"),
    ("lifecycle", "recover"): ("recovery", "The audit log was recovered. Found: {problem} Reason: {reason}"),
    ("lifecycle", "restore"): ("restore", "The backup of {backup_at} was restored."),
    ("policy", "refuse"): ("broken_policy", "{problem}"),
}

SORTS = tuple(_TOLD)
GROUPS: dict[str, list[Sort]] = {name: [sort for sort in _TOLD if _TOLD[sort][0] == name] for name, _ in _TOLD.values()}


def describe(record: Mapping[str, Any]) -> dict[str, Any]:
    sort = str(record.get("phase")), kind_of(record) or ""
    name, words = _TOLD.get(sort, ("damaged", "This record is damaged: run `coordinator audit verify`."))
    fields = defaultdict(lambda: "none", {key: _in_words(value) for key, value in record.items() if value is not None})
    told = {key: record.get(key) for key in ("at", "item", "handoff_id", "actor", "seq", "audit_id")}
    return {"kind": name, "message": words.format_map(fields)} | told


def _in_words(value: Any) -> str:
    return "; ".join(map(str, value)) if isinstance(value, list) else str(value)
