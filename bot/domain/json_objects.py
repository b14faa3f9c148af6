"""Reading JSON objects that every parser reads alike. The guard loads this, so it imports no library."""

from typing import Any


def refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a JSON object, and raise if a key is repeated. Readers differ on which of two equal keys counts."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a key is repeated")
    return fields
