"""A handoff may have a window in a pool, a question may be open, and a token may belong to a person."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("handoffs", sa.Column("pool", sa.Text()))
    op.create_index("ix_handoffs_pool", "handoffs", ["pool"])
    op.add_column("tokens", sa.Column("login", sa.Text()))
    connection = op.get_bind()
    for row in connection.execute(sa.text("SELECT id, doc FROM handoffs WHERE reason_kind = 'question'")).all():
        doc = json.loads(row.doc)
        doc["messages"]["asking"] = True
        connection.execute(
            sa.text("UPDATE handoffs SET doc = :doc WHERE id = :id"), {"id": row.id, "doc": json.dumps(doc)}
        )
