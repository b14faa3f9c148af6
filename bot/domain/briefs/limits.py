"""How much a brief may hold. Each limit is checked before the text is parsed."""

from bot.domain.errors import invalid

FIELD_LIMIT = 4000
LIST_LIMIT = 100
TEXT_LIMIT = 100 * 1024


def check_length(name: str, length: int, limit: int) -> None:
    """Refuse a text that has more characters than its limit. `name` is what the message calls it."""
    if length > limit:
        raise invalid(f"{name} has {length:,} characters; the limit is {limit:,}.", "Shorten it, and link the rest.")
