"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    """Create the tables."""
    op.create_table(
        "answers",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("request", sa.Text(), nullable=False),
        sa.Column("answer", sa.Text()),
        sa.Column("at", sa.Double(), nullable=False, index=True),
    )
    op.create_table(
        "attempts",
        sa.Column("audit_id", sa.Text(), primary_key=True),
        sa.Column("handoff_id", sa.Text(), nullable=False, index=True),
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.Column("ordinal", sa.Integer(), nullable=False),
        sa.UniqueConstraint("message_id", "ordinal", name="uq_attempts_once"),
    )
    op.create_table(
        "audit",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), autoincrement=False, primary_key=True),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("phase", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text()),
        sa.Column("item", sa.Text(), index=True),
        sa.Column("handoff_id", sa.Text(), index=True),
        sa.Column("actor", sa.Text()),
        sa.Column("line", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
    )
    op.create_index("ix_audit_report", "audit", ["phase", "kind", "at", "item", "actor", "handoff_id"])
    op.create_table(
        "handoffs",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("task", sa.Text(), nullable=False, index=True),
        sa.Column("repo", sa.Text(), nullable=False),
        sa.Column("authority", sa.Text(), index=True),
        sa.Column("state", sa.Text(), nullable=False, index=True),
        sa.Column("live", sa.Boolean(), nullable=False, index=True),
        sa.Column("needs_owner", sa.Boolean(), nullable=False, index=True),
        sa.Column("sender", sa.Text(), nullable=False),
        sa.Column("verifier", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), index=True),
        sa.Column("held_pane", sa.Text(), index=True),
        sa.Column("watched_on", sa.Text(), index=True),
        sa.Column("reason_kind", sa.Text(), index=True),
        sa.Column("due_at", sa.Double(), index=True),
        sa.Column("created_at", sa.Double(), nullable=False, index=True),
        sa.Column("updated_at", sa.Double(), nullable=False, index=True),
        sa.Column("words", sa.Text(), nullable=False),
        sa.Column("doc", sa.Text(), nullable=False),
    )
    op.create_table(
        "inbox",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False, index=True),
        sa.Column("due_at", sa.Double(), nullable=False, index=True),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("backlog", sa.Boolean(), nullable=False),
        sa.Column("host", sa.Text()),
        sa.Column("hint", sa.Text()),
    )
    op.create_table(
        "items",
        sa.Column("ref", sa.Text(), primary_key=True),
        sa.Column("github_id", sa.BigInteger(), index=True),
        sa.Column("reason_kind", sa.Text(), index=True),
        sa.Column("updated_at", sa.Double(), nullable=False, index=True),
        sa.Column("doc", sa.Text(), nullable=False),
    )
    op.create_table(
        "leases",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
    )
    op.create_table(
        "links",
        sa.Column("handoff_id", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True, index=True),
    )
    op.create_table(
        "meta", sa.Column("key", sa.Text(), primary_key=True), sa.Column("value", sa.Text(), nullable=False)
    )
    op.create_table(
        "notes",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("repo", sa.Text(), nullable=False, index=True),
        sa.Column("handoff_id", sa.Text(), index=True),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("words", sa.Text(), nullable=False),
        sa.Column("doc", sa.Text(), nullable=False),
    )
    op.create_table(
        "packets",
        sa.Column("repo", sa.Text(), primary_key=True),
        sa.Column("artifact_id", sa.Text(), primary_key=True),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.Column("doc", sa.Text(), nullable=False),
    )
    op.create_table(
        "queue",
        sa.Column("handoff_id", sa.Text(), primary_key=True),
        sa.Column("agent", sa.Text(), primary_key=True),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("urgency", sa.Integer(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("event_id", sa.BigInteger(), nullable=False),
    )
    op.create_index("ix_queue_order", "queue", ["agent", "urgency", "at", "event_id", "handoff_id"])
    op.create_table(
        "sightings", sa.Column("machine", sa.Text(), primary_key=True), sa.Column("doc", sa.Text(), nullable=False)
    )
    op.create_table(
        "tokens",
        sa.Column("hash", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("revoked_at", sa.Double()),
    )
    op.create_table(
        "writes",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("item", sa.Text(), nullable=False, index=True),
        sa.Column("state", sa.Text(), nullable=False, index=True),
        sa.Column("updated_at", sa.Double(), nullable=False, index=True),
        sa.Column("doc", sa.Text(), nullable=False),
    )
