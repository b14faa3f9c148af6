"""What only `setup` and `doctor` ask GitHub."""

from bot.domain.errors import Kind
from bot.github import queries
from bot.github.connection import Connection
from bot.github.endpoint import segment
from bot.github.errors import GitHubError, expecting


@expecting("a user")
def account_type(conn: Connection, repo: str, login: str) -> str | None:
    """User, Organization or Bot. None if there is no such account."""
    try:
        return str(conn.get(repo, f"/users/{segment(login)}")["type"])
    except GitHubError as error:
        if error.status == 404:
            return None
        raise


def try_graphql(conn: Connection, repo: str) -> None:
    """Ask the gate's own query. An answer that there is no such issue shows that it works, too."""
    try:
        conn.query(repo, queries.ITEM, number=1)
    except GitHubError as error:
        if error.kind != Kind.NOT_FOUND:
            raise
