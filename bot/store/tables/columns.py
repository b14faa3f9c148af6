"""The tables. A `doc` is a domain value as JSON; the columns beside it are copies to search by."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, MetaData, Table, Text, UniqueConstraint
from sqlalchemy.schema import SchemaItem
from sqlalchemy.types import TypeEngine

metadata = MetaData()
_SERIAL = BigInteger().with_variant(Integer, "sqlite")


def _required(name: str, kind: type[TypeEngine[Any]] = Text, *, index: bool = False) -> Column[Any]:
    return Column(name, kind, nullable=False, index=index)


def _key(name: str) -> Column[str]:
    return Column(name, Text, primary_key=True)


def _table(name: str, *parts: SchemaItem) -> Table:
    return Table(name, metadata, *parts)


meta = _table("meta", _key("key"), _required("value"))

jobs = _table(
    "jobs",
    Column("id", _SERIAL, primary_key=True),
    _required("kind"),
    _required("key", index=True),
    _required("due_at", Double, index=True),
    _required("tries", Integer),
    _required("backlog", Boolean),
    Column("host", Text),
    Column("notice", Text),
)

items = _table(
    "items",
    _key("ref"),
    Column("github_id", BigInteger, index=True),
    Column("reason_kind", Text, index=True),
    _required("updated_at", Double, index=True),
    _required("doc"),
)

handoffs = _table(
    "handoffs",
    _key("id"),
    _required("revision", Integer),
    _required("task", index=True),
    _required("repo"),
    Column("authority", Text, index=True),
    _required("state", index=True),
    _required("live", Boolean, index=True),
    _required("needs_owner", Boolean, index=True),
    _required("sender"),
    _required("verifier"),
    Column("agent", Text, index=True),
    Column("pool", Text, index=True),  # while it has a window there
    Column("held_pane", Text, index=True),
    Column("watched_on", Text, index=True),
    Column("reason_kind", Text, index=True),
    Column("due_at", Double, index=True),
    _required("created_at", Double, index=True),
    _required("updated_at", Double, index=True),
    _required("words"),
    _required("doc"),
)

queue = _table(
    "queue",
    _key("handoff_id"),
    _key("agent"),
    _required("task"),
    _required("urgency", Integer),
    _required("at", Double),
    _required("event_id", BigInteger),
    Index("ix_queue_order", "agent", "urgency", "at", "event_id", "handoff_id"),
)

# The pull requests and head commits of live handoffs, by which an event on one finds its task.
links = _table("links", _key("handoff_id"), Column("name", Text, primary_key=True, index=True))

# The last guard against typing twice: a second row for the same try of a message cannot be committed.
attempts = _table(
    "attempts",
    _key("audit_id"),
    _required("handoff_id", index=True),
    _required("message_id"),
    _required("ordinal", Integer),
    UniqueConstraint("message_id", "ordinal", name="uq_attempts_once"),
)

requests = _table(
    "requests",
    _key("id"),
    Column("handoff_id", Text, index=True),
    Column("item", Text, index=True),
    _required("kind", index=True),
    _required("is_open", Boolean, index=True),
    _required("at", Double),
    Column("doc", Text),  # of one that belongs to no handoff
)

writes = _table(
    "writes",
    _key("key"),
    _required("item", index=True),
    _required("state", index=True),
    _required("updated_at", Double, index=True),
    _required("doc"),
)

notes = _table(
    "notes",
    Column("id", _SERIAL, primary_key=True),
    Column("repo", Text, index=True),
    Column("handoff_id", Text, index=True),
    _required("at", Double),
    _required("words"),
    _required("doc"),
)

packets = _table("packets", _key("repo"), _key("artifact_id"), _required("updated_at", Double), _required("doc"))

sightings = _table("sightings", _key("machine"), _required("doc"))

tokens = _table(
    "tokens",
    _key("hash"),
    _required("name"),
    _required("role"),
    Column("agent", Text),
    _required("created_at", Double),
    Column("revoked_at", Double),
    Column("login", Text),  # of the approver whom it belongs to
)

# Who is signed in to the dashboard: the hashes of a cookie and of the token that was given for it.
sessions = _table("sessions", _key("hash"), _required("token"), _required("until", Double))

answers = _table(
    "answers", _key("key"), _required("request"), Column("answer", Text), _required("at", Double, index=True)
)

leases = _table("leases", _key("name"), _required("holder"), _required("until", Double))

audit = _table(
    "audit",
    Column("seq", _SERIAL, primary_key=True, autoincrement=False),
    _required("at", Double),  # of the act, which may be before it was recorded
    _required("phase"),
    Column("kind", Text),
    Column("item", Text, index=True),
    Column("handoff_id", Text, index=True),
    Column("actor", Text),
    _required("line"),
    _required("hash"),
    Index("ix_audit_report", "phase", "kind", "at", "item", "actor", "handoff_id"),  # all that a report counts by
)
