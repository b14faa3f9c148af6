"""Bringing a database to this release's schema."""

from pathlib import Path

from sqlalchemy import Connection, inspect

from bot.domain.errors import Refusal

MIGRATIONS = Path(__file__).with_name("migrations")


def upgrade(connection: Connection) -> None:
    known = sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
    current = None
    if inspect(connection).has_table("alembic_version"):
        current = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if current == known[-1]:
        return
    if current and current not in known:
        raise Refusal(
            "invalid_settings", f"The database is from a newer release (schema {current}).", "Upgrade Coordinator."
        )
    from alembic import command, config  # slow to load, and seldom needed

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(settings, "head")
