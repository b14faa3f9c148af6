"""Audit records as the events of a timeline, in the manual's words, each with the one who acted."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from bot.domain.audit import texts
from bot.domain.roles import SERVICE

Record = Mapping[str, Any]

_STEPS = {
    "draft": "Drafted",
    "offer": "Offered",
    "confirm": "Confirmed",
    "queue": "Queued",
    "unqueue": "Made a draft again",
    "waive": "Dependencies waived",
    "deliver": "Sent",
    "doubt": "Delivery uncertain",
    "receipt": "Receipt seen",
    "accept": "Accepted",
    "reject": "Rejected",
    "heartbeat": "Lease renewed",
    "ask": "Question asked",
    "reply": "Reply given",
    "permission_request": "Permission requested",
    "allow": "Permission allowed",
    "deny": "Permission denied",
    "permission_lapsed": "Permission request lapsed",
    "capture": "Note saved",
    "wait": "Waiting",
    "wait_over": "No longer waiting",
    "park": "Parked",
    "continue": "Told to go on",
    "resume": "Told to go on",
    "reopen": "Told to go on in a new window",
    "nudge": "Asked for its report",
    "commit": "Asked to commit its work",
    "complete": "Completed",
    "evidence": "Completed",
    "amend": "Report amended",
    "revise": "Sent back for rework",
    "verify": "Verified",
    "fail": "Failed",
    "lose": "Failed",
    "drop_pull": "Failed",
    "cancel": "Cancelled",
    "expire": "Expired",
    "supersede": "Superseded",
    "dismiss": "Closed to late evidence",
    "retry": "Retried",
    "start_loop": "Loop started",
    "check": "Loop's check run",
    "start": "Agent started",
    "unconfined": "Agent not confined",
    "reset": "New session begun",
    "stop": "Agent stopped",
    "remove_worktree": "Worktree removed",
    "guard_refusal": "Refused at the guard",
    "boundary_violation": "Boundary violation",
    "unattributed": "Act under a login that an agent shares",
    "comment_edited": "Edit of Coordinator's comment noticed",
    "hold_write": "Write to GitHub asked for",
    "cancel_write": "Write to GitHub cancelled",
    "sign": "Signed with a passkey",
    "hold": "Passkey's signature asked for",
    "discard": "Unsigned act discarded",
    "erase": "Texts erased",
    "approve_anew": "Approved anew after the erase",
}
_VERDICTS = {
    "authorized": "Label `{}` added",
    "refused": "Label `{}` added, and refused",
    "lapsed": "Label `{}` added, and gone before it was read",
    "withdrawn": "Label `{}` removed",
    "held": "Hold label `{}` added",
    "released": "Hold label `{}` removed",
}
_WRITES = {
    "push": "Push",
    "upload": "Upload of large files",
    "open_pull": "New pull request",
    "edit_pull": "Edit of a pull request",
    "mark_pull": "Change of a pull request's draft mark",
    "comment": "Comment",
    "comment_edit": "Edit of a comment",
    "add_labels": "New label",
    "label_add": "New label",
    "remove_labels": "Removal of a label",
    "label_remove": "Removal of a label",
    "close": "Closing of an item",
    "merge": "Merge",
}
_TYPING = {"delivered": "typed", "agent_blocked": "not typed", "agent_not_found": "not typed"}
_GUARD_RESULTS = {"done": "passed the guard", "failed": "passed the guard, and failed"}


class Event(NamedTuple):
    """One thing that happened. `headline` and `detail` have names between backticks."""

    seq: int
    at: str
    headline: str
    actor: str
    detail: str = ""
    is_erased: bool = False  # it had words that are not kept


def list_events(records: Iterable[Record]) -> list[Event]:
    """Turn records into events, in the order of the acts. An attempt and its outcome are one event."""
    told = (record for record in _join_outcomes(records) if not _is_routine(record))
    return sorted(map(describe, told), key=lambda event: (event.at, event.seq))


def describe(record: Record) -> Event:
    """Put one record, or an attempt with its outcome, into words."""
    needs_no_detail = record.get("verdict") in ("withdrawn", "held", "released")
    detail = "" if needs_no_detail else _find_detail(record)
    at = min(record.get("time") or record["at"], record["at"])  # GitHub's clock may be ahead
    is_erased = not detail and not needs_no_detail and texts.lacks_texts(record)
    return Event(record["seq"], at, _write_headline(record), name_actor(record), detail, is_erased)


def name_actor(record: Record) -> str:
    """Name whoever acted: a GitHub user with an `@`, a token by its name, or Coordinator."""
    actor = record.get("actor")
    if record["phase"] == "label":
        return f"@{actor}" if actor else "a deleted account"
    return "Coordinator" if actor in (SERVICE, None) else str(actor)


def _join_outcomes(records: Iterable[Record]) -> list[Record]:
    """Put each outcome into the record of its attempt, whose actor and place stay."""
    joined: list[Record] = []
    unsettled: dict[object, int] = {}
    for record in records:
        stage = record.get("stage") or record["phase"]
        step = record.get("step")
        subject = record.get("attempt", record["audit_id"]) if step in (None, "guard_write") else step
        if stage == "outcome" and subject in unsettled:
            attempt = joined[place := unsettled.pop(subject)]
            joined[place] = {**attempt, **record, **{name: attempt.get(name) for name in ("actor", "seq", "at")}}
            continue
        if stage == "attempt":
            unsettled[subject] = len(joined)
        joined.append(record)
    return joined


def _is_routine(record: Record) -> bool:
    """Tell whether it is one of Coordinator's own comments or labels, which only repeat the other events."""
    return bool(record["phase"] == "gh" and record.get("actor") == SERVICE)


def _write_headline(record: Record) -> str:
    match record["phase"]:
        case "label":
            return _VERDICTS.get(record["verdict"], "Label `{}`").format(record["label"])
        case "attempt" | "outcome":
            is_brief = record.get("message_id") == record.get("handoff_id")
            typing = _TYPING.get(record.get("outcome", ""), "may have been typed")
            return f"{'Brief' if is_brief else 'Follow-up'} {typing}{' again' if record.get('resend_of') else ''}"
        case "refused":
            return "Not sent" if record.get("actor") == SERVICE else "Asked for something that was refused"
        case "gh":
            is_written = record.get("outcome") in ("written", "found")
            is_unknown = "outcome" not in record or record.get("may_have_written")
            result = "written" if is_written else "may have been written" if is_unknown else "not written"
            return f"{_WRITES.get(record['write'], 'Issue')} {result}"
    return _name_step(record)


def _name_step(record: Record) -> str:
    step = str(record.get("step"))
    if step == "guard_write":
        result = _GUARD_RESULTS.get(record.get("result", ""), "passed the guard, with no known result")
        return f"{_WRITES.get(record['action'], 'Write')} {result}"
    words = _STEPS.get(step, step.replace("_", " ").capitalize())
    if record.get("stage") == "attempt":
        return {"start": "Starting the agent", "stop": "Stopping the agent"}.get(step, f"{words}, with no known result")
    had = {*record.get("hashes", ()), *(name for name, value in record.items() if value)}  # also once they are erased
    exceptions = {
        "Agent did not start": step == "start" and "reason" in had,
        "Agent not stopped": record.get("stopped") == "not_stopped",
        "Agent told to stop at its next tool call": record.get("stopped") == "at_next_tool",
        "Worktree kept": "kept" in had,
        "No new session begun": "outcome_kind" in had,
        f"{words}, with an override": step != "waive" and "override" in had,
    }
    return next((headline for headline, holds in exceptions.items() if holds), words)


def _find_detail(record: Record) -> str:
    if "login" in record and "action" in record:
        return f"`{record['login']}` did `{record['action']}`."
    if record.get("step") == "guard_write":
        return " ".join(filter(None, [record.get("on"), record.get("branch"), record.get("detail")]))
    if record.get("step") == "check":
        return f"`{record['check']}` {'holds' if record.get('met') else 'does not hold'}."
    reason, evidence = record.get("reason"), record.get("evidence") or {}
    why = reason.get("message") if isinstance(reason, dict) else reason
    asked = record.get("request") if record.get("step") in ("permission_request", "guard_refusal") else None
    said = [record.get(name) for name in ("summary", "message", "why", "kept")]
    return ": ".join(filter(None, [asked, next(filter(None, [*said, why, evidence.get("summary")]), None)]))
