"""All that waits for an owner becomes an owner request, and a stored reason becomes the fact that it stood for.

Each request keeps the key of the comment that showed it, so nobody is mentioned again and each stays answerable.
A live handoff is made due at once, and the service then works out the rest from its facts.
"""

import hashlib
import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

Doc = dict[str, Any]

_UNSENT = ("drafted", "queued")
_WITH_AGENT = ("sent", "uncertain", "accepted")
_DOUBTS = ("unknown_delivery", "agent_prompt_stalled")
_ASKED = ("question", "permission_request")
_LOOKS = {"agent_blocked": "blocked", "unobserved": None}
_OUTCOMES = {"allowed": "granted", "denied": "refused", "lapsed": "lapsed"}
_QUOTED_WORDS = re.compile(r"^(?:The owner replies|An approver asks for changes\..*):\n((?:>.*\n)+)", re.MULTILINE)
_CHECK_BOX = re.compile(r"^[ \t>]*[-*+] \[[ xX]\] ", re.MULTILINE)
_ADD_REQUEST = sa.text(
    "INSERT INTO requests (id, handoff_id, item, kind, is_open, at, doc) "
    "VALUES (:id, :handoff_id, :item, :kind, :is_open, :at, :doc)"
)
_ADD_JOB = sa.text("INSERT INTO jobs (kind, key, due_at, tries, backlog) VALUES (:kind, :key, 0, 0, true)")


def upgrade() -> None:
    """Make the table, and rewrite each handoff, held write and act that waits for a passkey."""
    op.create_table(
        "requests",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("handoff_id", sa.Text, index=True),
        sa.Column("item", sa.Text, index=True),
        sa.Column("kind", sa.Text, nullable=False, index=True),
        sa.Column("is_open", sa.Boolean, nullable=False, index=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("doc", sa.Text),
    )
    connection = op.get_bind()
    acts = json.loads(connection.scalar(sa.text("SELECT value FROM meta WHERE key = 'held_acts'")) or "[]")
    connection.execute(sa.text("DELETE FROM meta WHERE key = 'held_acts'"))
    for handoff_id in connection.scalars(sa.text("SELECT id FROM handoffs")).all():
        _rewrite_handoff(connection, handoff_id, [act for act in acts if act.get("handoff_id") == handoff_id])
    for act in acts:
        if not act.get("handoff_id"):
            _add_row(connection, _request_to_sign(act, act["fields"], ""))
    _move_held_writes(connection)
    _clear_check_boxes(connection)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _reason(kind: str, message: str, next_step: str) -> Doc:
    return {"kind": kind, "message": message, "next_step": next_step}


def _add_row(connection: sa.Connection, request: Doc) -> None:
    row = {name: request.get(name) for name in ("id", "handoff_id", "item", "kind", "at")}
    doc = None if request.get("handoff_id") else json.dumps(request)
    connection.execute(_ADD_REQUEST, row | {"is_open": "resolution" not in request, "doc": doc})


def _rewrite_handoff(connection: sa.Connection, handoff_id: str, acts: list[Doc]) -> None:
    key = {"id": handoff_id}
    row = connection.execute(
        sa.text("SELECT doc, live, needs_owner, held_pane FROM handoffs WHERE id = :id"), key
    ).one()
    doc, is_live = json.loads(row.doc), bool(row.live)
    doc.setdefault("state", "drafted")
    wait, messages = doc.pop("wait", {}), doc.setdefault("messages", {})
    if doc["source"].pop("rehearsal", False):
        is_live = False
        _end_rehearsal(connection, doc, wait)
    calls = _calls_about(connection, doc) if is_live else []
    requests = [*_convert_questions(doc, wait, calls), *_convert_permission_requests(doc, calls)]
    requests += [request for act in acts if (request := _convert_unsigned_act(act, doc, requests, is_live=is_live))]
    if row.needs_owner and not is_live and doc["state"] != "cancelled":
        requests.append(_make_stall_request(doc, wait))
    for name in ("questions", "asking", "requests"):
        messages.pop(name, None)
    _keep_facts(doc, wait)
    _keep_quoted_words(doc)
    doc["requests"] = [request | {"handoff_id": handoff_id, "item": doc["task"]} for request in requests]
    for request in doc["requests"]:
        _add_row(connection, request)
    session = doc.get("target", {}).get("session")
    pane = f"{session['machine']}/{session['agent_id']}" if row.held_pane else None
    connection.execute(
        sa.text("UPDATE handoffs SET doc = :doc, held_pane = :pane, due_at = :due WHERE id = :id"),
        key | {"doc": json.dumps(doc, separators=(",", ":")), "pane": pane, "due": 0 if is_live else None},
    )
    if is_live and doc.get("shown", True):
        connection.execute(_ADD_JOB, {"kind": "item", "key": doc["task"]})


def _end_rehearsal(connection: sa.Connection, doc: Doc, wait: Doc) -> None:
    """Cancel what a dry run of release 0.1.0 stored, and take away its approval so that no retry sends it."""
    doc["approval"] = None
    if doc["state"] in _UNSENT:
        doc["state"], doc["target"] = "cancelled", {}
        next_step = "An approver must remove the label and add it again."
        wait["reason"] = _reason("authorization_missing", "This was drafted during a dry run.", next_step)
        ended = "state = 'cancelled', live = false, needs_owner = false, watched_on = NULL"
        connection.execute(sa.text(f"UPDATE handoffs SET {ended} WHERE id = :id"), {"id": doc["id"]})
        connection.execute(sa.text("DELETE FROM queue WHERE handoff_id = :id"), {"id": doc["id"]})
        connection.execute(_ADD_JOB, {"kind": "post", "key": doc["task"]})


def _calls_about(connection: sa.Connection, doc: Doc) -> list[str]:
    """List the keys of the comments that called the owner about a handoff, oldest first."""
    query = sa.text("SELECT key FROM writes WHERE item = :item AND key LIKE :start ORDER BY updated_at")
    return list(connection.scalars(query, {"item": doc["task"], "start": f"call:{doc['id']}:%"}))


def _convert_questions(doc: Doc, wait: Doc, calls: list[str]) -> list[Doc]:
    """Turn a handoff's questions into owner requests. Only the last question could be open."""
    texts, agent = doc["messages"].get("questions", []), doc.get("target", {}).get("agent")
    at, found = wait.get("since") or doc["created_at"], []
    for number, text in enumerate(texts):
        own_id = _digest([doc["id"], "question", number])[:16]
        reason = _reason("question", f"`{agent}` has a question.", f"Answer with `/handoff reply {own_id[:8]} TEXT`.")
        found.append({"id": own_id, "kind": "question", "reason": reason, "at": at, "text": text})
        if doc["messages"].get("asking") and number == len(texts) - 1:
            posted = [key for key in calls if ":question:" in key and key.endswith(f":{len(texts)}")]
            found[-1]["call"] = posted[0] if posted else f"call:{doc['id']}:question:{own_id}"
        else:
            found[-1]["resolution"] = {"outcome": "lapsed", "at": at}
    return found


def _convert_permission_requests(doc: Doc, calls: list[str]) -> list[Doc]:
    agent, found = doc.get("target", {}).get("agent"), []
    for old in doc["messages"].get("requests", []):
        choice = f"Read it, then use `coordinator allow {old['id']}` or `coordinator deny {old['id']}`."
        posted = [key for key in calls if ":permission_request:" in key and key.endswith(old["id"])]
        request = {
            **{name: old[name] for name in ("id", "at", "text")},
            "kind": "permission",
            "reason": _reason("permission_request", f"`{agent}` asks for permission.", choice),
            "call": posted[-1] if posted else f"call:{doc['id']}:permission_request:{old['id']}",
            "hook": {"tool": old["tool"], "polled_at": old["polled_at"], "on_screen": old.get("on_screen", False)},
        }
        if outcome := _OUTCOMES.get(old.get("state", "open")):
            ended = {"at": old.get("closed_at") or old["at"], "by": old.get("by") or "service"}
            request["resolution"] = {"outcome": outcome, "words": old.get("reason", ""), **ended}
        found.append(request)
    return found


def _convert_unsigned_act(act: Doc, doc: Doc, requests: list[Doc], *, is_live: bool) -> Doc | None:
    """Give the request to sign an act of a handoff, unless the act had lapsed already."""
    command, fields, situation = act["command"], act["fields"], act.get("situation", "")
    still_open = {request["id"]: request["kind"] for request in requests if "resolution" not in request}
    if command in ("allow", "deny"):
        return _request_to_sign(act, fields, situation) if fields["id"] in still_open else None
    if command in ("capture", "verify", "resend"):  # what these rest on is digested as before
        return _request_to_sign(act, fields, situation)
    if situation != _digest([is_live, len(doc["messages"].get("questions", []))]):
        return None
    question = next((each for each, kind in still_open.items() if kind == "question"), None)
    if command == "reply" and question and act.get("about"):
        fields = fields | {"id": question}
    return _request_to_sign(act, fields, _digest([is_live, None]))


def _request_to_sign(act: Doc, fields: Doc, situation: str) -> Doc:
    def plain(value: object) -> str:
        return ", ".join(map(str, value)) if isinstance(value, list) else "yes" if value is True else str(value)

    given = {name: value for name, value in fields.items() if value and name != "id"}
    words = [given.pop(name) for name in ("text", "summary", "reason") if name in given]
    heading = "\n".join([act["command"], *(f"{name}: {plain(value)}" for name, value in given.items())])
    message = f"A `{act['command']}` by `{act['by']}` waits for a passkey."
    return {
        "id": _digest([act["command"], act["fields"], act.get("situation", "")])[:16],
        "kind": "sign",
        "reason": _reason("not_confirmed", message, "Sign it, or discard it."),
        "at": act["at"],
        "text": "\n\n".join(filter(None, [heading, act.get("about"), *words])),
        "act": {"command": act["command"], "fields": fields, "by": act["by"], "situation": situation},
    }


def _list_written_attempts(doc: Doc) -> list[Doc]:
    attempts = doc["messages"].get("attempts", [])
    return [each for each in attempts if each.get("outcome") not in ("agent_blocked", "agent_not_found")]


def _make_stall_request(doc: Doc, wait: Doc) -> Doc:
    """Give the request of a handoff that has ended and called its owner."""
    messages, reason = doc["messages"], wait["reason"]
    commits = {each["id"] for each in messages.get("follow_ups", []) if each["kind"] == "commit"}
    turns = sum(each["message_id"] not in commits for each in _list_written_attempts(doc))
    call = f"call:{doc['id']}:{reason['kind']}:{turns}:{len(messages.get('questions', []))}"
    return {"id": _digest([call])[:16], "kind": "stall", "reason": reason, "at": wait.get("since", 0), "call": call}


def _keep_facts(doc: Doc, wait: Doc) -> None:
    """Put each field that has moved in its new place, and the fact behind the stored reason in its own."""
    doc["countdown"], doc["dismissed"] = doc.pop("clock", {}), wait.get("dismissed", False)
    doc["terms"] = {"unattended": doc.pop("unattended", False)}
    doc["at_gate"] = {name: wait[name] for name in ("checks", "blocked_by") if name in wait}
    turns = [each["turn_ended_at"] - each["at"] for each in _list_written_attempts(doc) if each.get("turn_ended_at")]
    doc["turn_time"] = {"earlier": sum(turns)}
    attempt = next(reversed(_list_written_attempts(doc)), {})
    attempt["freed_agent"] = doc.get("target", {}).pop("released", False)
    if not (reason := wait.get("reason")) or reason["kind"] in _ASKED:
        return
    state, kind = doc["state"], reason["kind"]
    pending = [each["id"] for each in doc["messages"].get("follow_ups", []) if each.get("pending", True)]
    if state == "completed":
        doc.setdefault("work", {})["outlook"] = _derive_outlook(reason)
    elif state not in (*_UNSENT, *_WITH_AGENT):
        doc["ending"] = reason
        doc["retry_was_refused"] = kind == "session_lost" and not doc["terms"]["unattended"]
    elif kind in _DOUBTS:
        if all(each.get("settled") for each in _list_written_attempts(doc)):
            doc["messages"]["restored"] = reason
    elif state in _UNSENT or pending:
        doc["at_gate"]["refusal"] = {"message_id": doc["id"] if state in _UNSENT else pending[0], "reason": reason}
    elif kind in _LOOKS:
        doc["look"] = {"state": _LOOKS[kind], "obstacle": reason}
    else:
        attempt["hit_limit"], attempt["is_silent"] = kind == "worker_unavailable", kind == "no_report"


def _derive_outlook(reason: Doc) -> Doc:
    is_reviewers = reason["kind"] == "review_failed" or "has passed commit" in reason["message"]
    return {
        "merge_verifies": "then verify" not in reason["next_step"],
        "unverified": reason if reason["kind"] == "unverified" else None,
        "review_result": reason if is_reviewers else None,
    }


def _keep_quoted_words(doc: Doc) -> None:
    """Take an owner's words out of each message that waits, so that a retry can carry them."""
    for message in doc["messages"].get("follow_ups", []):
        message.pop("source", None)
        if message.get("pending", True) and (quoted := _QUOTED_WORDS.search(message["text"])):
            message["said"] = re.sub(r"^> ?", "", quoted[1], flags=re.MULTILINE).strip()


def _move_held_writes(connection: sa.Connection) -> None:
    for text in connection.scalars(sa.text("SELECT doc FROM writes WHERE state = 'held'")).all():
        write = json.loads(text)
        how = f"Read it with `coordinator status {write['key']}`, then `confirm` or `cancel` it."
        request = {
            "id": write["key"],
            "kind": "write",
            "reason": _reason("not_confirmed", f"`{write['by']}` asks for a write: {write['kind']}.", how),
            "at": write["order"],
            "text": write.get("text") or ", ".join(write.get("labels", ())),
            "item": write["item"],
            "act": {"command": write["kind"], "fields": write, "by": write["by"]},
        }
        _add_row(connection, request)
    connection.execute(sa.text("DELETE FROM writes WHERE state = 'held'"))


def _clear_check_boxes(connection: sa.Connection) -> None:
    """Have each status comment of release 0.1.0 written afresh. To tick one of its boxes would be to tamper with it."""
    for text in connection.scalars(sa.text("SELECT doc FROM writes WHERE key LIKE 'status:%'")).all():
        write = json.loads(text)
        if _CHECK_BOX.search(write.get("body", "")):
            doc = json.dumps(write | {"text": ""})
            connection.execute(
                sa.text("UPDATE writes SET doc = :doc WHERE key = :key"), {"doc": doc, "key": write["key"]}
            )
            connection.execute(_ADD_JOB, {"kind": "post", "key": write["item"]})
