"""Alembic's entry point. The caller's transaction holds the whole upgrade, so a crash leaves the old schema."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
