"""A handoff's fields are grouped, its notes join all others, and the table `inbox` becomes `jobs`.

Dashboard sessions are stored. Audit records are filed by the time of their act, and a follow-up's outcome apart from
a brief's; their lines and hashes do not change.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_GROUPS = {
    "source": ("sender", "by_coordinator", "rehearsal", "previous", "packets"),
    "target": ("agent", "session", "waiting_for", "released"),
    "wait": ("reason", "since", "checks", "last_refusal", "overdue", "dismissed"),
    "clock": ("expires_at", "paused_at"),
    "messages": ("attempts", "follow_ups", "questions", "rounds"),
    "work": ("evidence", "pulls", "reworked_heads", "missing", "changed_artifacts", "violations", "verified_by"),
}
_WAIVERS = sa.text("SELECT line FROM audit WHERE handoff_id = :id AND kind IN ('waive', 'waive_override')")
_ADD_NOTE = sa.text("INSERT INTO notes (handoff_id, at, words, doc) VALUES (:id, :at, :words, :doc)")


def upgrade() -> None:
    """Turn the inbox into jobs, and group the fields of each stored handoff."""
    op.rename_table("inbox", "jobs")
    op.alter_column("jobs", "lane", new_column_name="kind")
    op.alter_column("jobs", "hint", new_column_name="notice")
    op.execute("UPDATE jobs SET kind = 'post' WHERE kind = 'announce'")
    for column in ("key", "due_at"):
        op.drop_index(f"ix_inbox_{column}")
        op.create_index(f"ix_jobs_{column}", "jobs", [column])
    with op.batch_alter_table("notes") as notes:
        notes.alter_column("repo", nullable=True)
    op.create_table(
        "sessions",
        sa.Column("hash", sa.Text, primary_key=True),
        sa.Column("token", sa.Text, nullable=False),
        sa.Column("until", sa.Double, nullable=False),
    )

    op.execute(  # what a dry run stopped is in no queue, so nothing else would bring it up again
        "INSERT INTO jobs (kind, key, due_at, tries, backlog) "
        "SELECT 'item', task, updated_at, 0, false FROM handoffs WHERE reason_kind = 'dry_run'"
    )

    connection = op.get_bind()
    _refile_audit(connection)
    for handoff_id in connection.scalars(sa.text("SELECT id FROM handoffs")).all():
        row = {"id": handoff_id}
        doc = json.loads(connection.scalars(sa.text("SELECT doc FROM handoffs WHERE id = :id"), row).one())
        if doc.pop("waived", False):
            doc["waived_by"] = next(
                (json.loads(line)["actor"] for line in connection.scalars(_WAIVERS, row).all()), "service"
            )
        for note in doc.pop("notes", ()):
            connection.execute(
                _ADD_NOTE, row | {"at": note["at"], "words": note["text"].casefold(), "doc": json.dumps(note)}
            )
        connection.execute(sa.text("UPDATE handoffs SET doc = :doc WHERE id = :id"), row | {"doc": _grouped(doc)})


def _refile_audit(connection: sa.Connection) -> None:
    wanted = "phase IN ('label', 'outcome') OR kind = 'downtime'"
    page = sa.text(f"SELECT seq, at, kind, line FROM audit WHERE seq > :after AND ({wanted}) ORDER BY seq LIMIT 2000")
    after = 0
    while rows := connection.execute(page, {"after": after}).all():
        if changed := [new for row in rows for new in _refiled(*row)]:
            connection.execute(sa.text("UPDATE audit SET at = :at, kind = :kind WHERE seq = :seq"), changed)
        after = rows[-1].seq


def _refiled(seq: int, at: float, kind: str, line: str) -> Iterator[dict[str, Any]]:
    with suppress(ValueError, KeyError, TypeError):  # a damaged record stays where it is
        record = json.loads(line)
        if record["phase"] != "outcome":
            time = datetime.fromisoformat(record["since" if kind == "downtime" else "time"])
            yield {"seq": seq, "at": min(time.timestamp(), at), "kind": kind}
        elif record["message_id"] != record["handoff_id"]:
            yield {"seq": seq, "at": at, "kind": f"follow_up_{kind}"}


def _grouped(doc: dict[str, Any]) -> str:
    doc["since"] = doc.pop("reason_since", 0)
    groups = {group: {name: doc.pop(name) for name in names if name in doc} for group, names in _GROUPS.items()}
    return json.dumps(doc | groups)
