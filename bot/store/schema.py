"""Bringing a database to this release's schema."""

from pathlib import Path

from sqlalchemy import Connection, inspect

from bot.clock import SYSTEM_CLOCK, Clock
from bot.domain.errors import Kind, Refusal

MIGRATIONS = Path(__file__).with_name("migrations")
REVISIONS = sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def revision_of(connection: Connection) -> str | None:
    """Return the revision of a database's schema, or None if it has none. Refuse one from a newer release."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    current = str(connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar())
    require_known(current, "The database")
    return current


def upgrade(connection: Connection, clock: Clock = SYSTEM_CLOCK) -> None:
    """Bring a database to this release's schema, if it is older."""
    if revision_of(connection) != REVISIONS[-1]:
        migrate(connection, REVISIONS[-1], clock)


def require_current(connection: Connection) -> None:
    """Refuse a database that is empty, or is not of this release."""
    if not (current := revision_of(connection)):
        raise Refusal(Kind.NOT_FOUND, "The database is empty.", "Check COORDINATOR_DATABASE_URL, or restore a backup.")
    if current != REVISIONS[-1]:
        message = "The database is from an earlier release."
        raise Refusal(Kind.INVALID_STATE, message, "Start the service, which brings it up to date.")


def require_known(revision: str, what: str) -> None:
    """Refuse a revision that this release does not know. `what` names the database or backup that has it."""
    if revision not in REVISIONS:
        raise Refusal(
            Kind.INVALID_SETTINGS, f"{what} is from a newer release (schema {revision}).", "Upgrade Coordinator."
        )


def migrate(connection: Connection, revision: str, clock: Clock = SYSTEM_CLOCK) -> None:
    """Run the migrations up to a revision."""
    from alembic import command, config  # slow to load, and seldom needed

    settings = config.Config(attributes={"connection": connection, "now": clock.now()})
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(settings, revision)
