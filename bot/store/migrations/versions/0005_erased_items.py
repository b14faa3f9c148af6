"""The store itself knows which items are erased, and a packet knows the handoffs that have carried it."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

# An item that has been given a handoff since its erase is in use again.
_MARK_ERASED = """
INSERT INTO erased_items (ref, at)
SELECT ref, COALESCE((SELECT MAX(at) FROM audit WHERE item = items.ref AND kind = 'erase'), updated_at) FROM items
WHERE doc LIKE :erased AND ref NOT IN (SELECT task FROM handoffs)
"""


def upgrade() -> None:
    """Add the table of erased items and the packets' carriers, and fill both from what is stored."""
    op.create_table(
        "erased_items", sa.Column("ref", sa.Text(), primary_key=True), sa.Column("at", sa.Double(), nullable=False)
    )
    op.add_column("packets", sa.Column("carriers", sa.Text(), nullable=False, server_default="[]"))
    connection = op.get_bind()
    connection.execute(sa.text(_MARK_ERASED), {"erased": '%"erased":true%'})

    carriers: dict[tuple[str, str], list[str]] = {}
    with_packets = sa.text("SELECT id, repo, doc FROM handoffs WHERE doc LIKE :packets ORDER BY id")
    for row in connection.execute(with_packets, {"packets": '%"packets"%'}).all():
        for artifact_id in json.loads(row.doc)["source"].get("packets", ()):
            carriers.setdefault((row.repo, artifact_id), []).append(row.id)
    for (repo, artifact_id), ids in carriers.items():
        connection.execute(
            sa.text("UPDATE packets SET carriers = :ids WHERE repo = :repo AND artifact_id = :artifact_id"),
            {"ids": json.dumps(ids), "repo": repo, "artifact_id": artifact_id},
        )
