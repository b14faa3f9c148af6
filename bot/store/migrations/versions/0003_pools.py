"""A handoff may have a window in a pool, a question may be open, and a token may belong to a person.

From here on a plain comment can be an answer, and a plain review can be rework. What was written before is neither.
"""

import json

import sqlalchemy as sa
from alembic import context, op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    """Add the columns for pools and tokens' logins, note from when plain words count, and mark the open questions."""
    op.add_column("handoffs", sa.Column("pool", sa.Text()))
    op.create_index("ix_handoffs_pool", "handoffs", ["pool"])
    op.add_column("tokens", sa.Column("login", sa.Text()))
    connection = op.get_bind()
    connection.execute(
        sa.text("INSERT INTO meta (key, value) SELECT 'plain_words_since', :now FROM meta WHERE key = 'epoch'"),
        {"now": json.dumps(context.config.attributes["now"])},
    )
    for row in connection.execute(sa.text("SELECT id, doc FROM handoffs WHERE reason_kind = 'question'")).all():
        doc = json.loads(row.doc)
        doc["messages"]["asking"] = True
        connection.execute(
            sa.text("UPDATE handoffs SET doc = :doc WHERE id = :id"), {"id": row.id, "doc": json.dumps(doc)}
        )
