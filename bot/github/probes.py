"""What only `setup` and `doctor` ask GitHub."""

from bot.github.connection import Connection
from bot.github.errors import unless_missing
from bot.github.transport.endpoint import segment


def account_type(conn: Connection, repo: str, login: str) -> str | None:
    """User, Organization or Bot. None if there is no such account."""
    with unless_missing():
        return conn.get(repo, f"/users/{segment(login)}", str, "type")
    return None
