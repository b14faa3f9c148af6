"""The tables. A `doc` is a domain value as JSON; the columns beside it are copies to search by."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, MetaData, Table, Text, UniqueConstraint
from sqlalchemy.schema import SchemaItem
from sqlalchemy.types import TypeEngine

metadata = MetaData()
_SERIAL = BigInteger().with_variant(Integer, "sqlite")


def _required_column(name: str, kind: type[TypeEngine[Any]] = Text, *, index: bool = False) -> Column[Any]:
    return Column(name, kind, nullable=False, index=index)


def _key_column(name: str) -> Column[str]:
    return Column(name, Text, primary_key=True)


def _define_table(name: str, *parts: SchemaItem) -> Table:
    return Table(name, metadata, *parts)


meta = _define_table("meta", _key_column("key"), _required_column("value"))

jobs = _define_table(
    "jobs",
    Column("id", _SERIAL, primary_key=True),
    _required_column("kind"),
    _required_column("key", index=True),
    _required_column("due_at", Double, index=True),
    _required_column("tries", Integer),
    _required_column("backlog", Boolean),
    Column("host", Text),
    Column("notice", Text),
)

items = _define_table(
    "items",
    _key_column("ref"),
    Column("github_id", BigInteger, index=True),
    Column("reason_kind", Text, index=True),
    _required_column("updated_at", Double, index=True),
    _required_column("doc"),
)

erased_items = _define_table("erased_items", _key_column("ref"), _required_column("at", Double))

handoffs = _define_table(
    "handoffs",
    _key_column("id"),
    _required_column("revision", Integer),
    _required_column("task", index=True),
    _required_column("repo"),
    Column("authority", Text, index=True),
    _required_column("state", index=True),
    _required_column("live", Boolean, index=True),
    _required_column("needs_owner", Boolean, index=True),
    _required_column("sender"),
    _required_column("verifier"),
    Column("agent", Text, index=True),
    Column("pool", Text, index=True),  # while it has a window there
    Column("held_pane", Text, index=True),
    Column("watched_on", Text, index=True),
    Column("reason_kind", Text, index=True),
    Column("due_at", Double, index=True),
    _required_column("created_at", Double, index=True),
    _required_column("updated_at", Double, index=True),
    _required_column("words"),
    _required_column("doc"),
)

queue = _define_table(
    "queue",
    _key_column("handoff_id"),
    _key_column("agent"),
    _required_column("task"),
    _required_column("urgency", Integer),
    _required_column("at", Double),
    _required_column("event_id", BigInteger),
    Index("ix_queue_order", "agent", "urgency", "at", "event_id", "handoff_id"),
)

# The pull requests and head commits of live handoffs, by which an event on one finds its task.
links = _define_table("links", _key_column("handoff_id"), Column("name", Text, primary_key=True, index=True))

# The last guard against typing twice: a second row for the same try of a message cannot be committed.
attempts = _define_table(
    "attempts",
    _key_column("audit_id"),
    _required_column("handoff_id", index=True),
    _required_column("message_id"),
    _required_column("ordinal", Integer),
    UniqueConstraint("message_id", "ordinal", name="uq_attempts_once"),
)

requests = _define_table(
    "requests",
    _key_column("id"),
    Column("handoff_id", Text, index=True),
    Column("item", Text, index=True),
    _required_column("kind", index=True),
    _required_column("is_open", Boolean, index=True),
    _required_column("at", Double),
    Column("doc", Text),  # of one that belongs to no handoff
)

writes = _define_table(
    "writes",
    _key_column("key"),
    _required_column("item", index=True),
    _required_column("state", index=True),
    _required_column("updated_at", Double, index=True),
    _required_column("doc"),
)

notes = _define_table(
    "notes",
    Column("id", _SERIAL, primary_key=True),
    Column("repo", Text, index=True),
    Column("handoff_id", Text, index=True),
    _required_column("at", Double),
    _required_column("words"),
    _required_column("doc"),
)

packets = _define_table(
    "packets",
    _key_column("repo"),
    _key_column("artifact_id"),
    _required_column("updated_at", Double),
    _required_column("doc"),
    Column("carriers", Text, nullable=False, server_default="[]"),  # the ids of the handoffs that offered it, as JSON
)

sightings = _define_table("sightings", _key_column("machine"), _required_column("doc"))

tokens = _define_table(
    "tokens",
    _key_column("hash"),
    _required_column("name"),
    _required_column("role"),
    Column("agent", Text),
    _required_column("created_at", Double),
    Column("revoked_at", Double),
    Column("login", Text),  # of the approver whom it belongs to
)

# Who is signed in to the dashboard: the hashes of a cookie and of the token that was given for it.
sessions = _define_table("sessions", _key_column("hash"), _required_column("token"), _required_column("until", Double))

answers = _define_table(
    "answers",
    _key_column("key"),
    _required_column("request"),
    Column("answer", Text),
    _required_column("at", Double, index=True),
)

leases = _define_table("leases", _key_column("name"), _required_column("holder"), _required_column("until", Double))

audit = _define_table(
    "audit",
    Column("seq", _SERIAL, primary_key=True, autoincrement=False),
    _required_column("at", Double),  # of the act, which may be before it was recorded
    _required_column("phase"),
    Column("kind", Text),
    Column("item", Text, index=True),
    Column("handoff_id", Text, index=True),
    Column("actor", Text),
    _required_column("line"),
    _required_column("hash"),
    Index("ix_audit_report", "phase", "kind", "at", "item", "actor", "handoff_id"),  # all that a report counts by
)
