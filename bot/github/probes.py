"""What only `setup` and `doctor` ask GitHub."""

from bot.github.connection import Connection
from bot.github.errors import GitHubError
from bot.github.transport.endpoint import segment


def account_type(conn: Connection, repo: str, login: str) -> str | None:
    """User, Organization or Bot. None if there is no such account."""
    try:
        return conn.get(repo, f"/users/{segment(login)}", str, "type")
    except GitHubError as error:
        if error.status == 404:
            return None
        raise
