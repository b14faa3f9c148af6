"""The first line of every comment that passes the guard. GitHub shows such a comment under the owner's login."""

_MARK = "🤖 **Written by an agent**"


def mark_comment(body: str, handoff_id: str) -> str:
    """Return a comment with the mark in front, where nothing in its text can hide it."""
    return f"{_MARK} for handoff `{handoff_id}`, and not by the owner of this account.\n\n{body}"


def is_marked(body: str) -> bool:
    """Tell whether a comment passed the guard. Whoever forges the mark only disowns their own comment."""
    return body.startswith(_MARK)
