"""Free text in an audit record is outside the chain, so that it can be erased while the chain still holds.

A line of format 2 has each text under its own name, its salt in `salts`, and the salted hash in `hashes`. The line's
hash is that of the record without the texts and the salts. A line that release 0.1.0 wrote is hashed whole.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from bot.domain.values import canonical, sha256

FORMAT = 2
# In a record about an item, these may hold what a person, an issue or an agent wrote.
FREE_TEXT = frozenset(
    {"text", "title", "summary", "evidence", "request", "tool", "reason", "message", "detail", "override"}
    | {"branch", "worktree", "kept"}
)
Record = Mapping[str, Any]


def salted(record: Record, new_salt: Callable[[], str]) -> dict[str, Any]:
    """Return the record in the present format. One about an item gets a salt and a salted hash for each free text."""
    names = sorted(name for name in FREE_TEXT if record.get(name)) if record.get("item") else []
    salts = {name: new_salt() for name in names}
    proof = (
        {"salts": salts, "hashes": {name: _hash_with_salt(salts[name], record[name]) for name in names}}
        if names
        else {}
    )
    return {**record, "format": FORMAT, **proof}


def hash_of(line: str, record: Record) -> str:
    """Return the hash that the chain holds for this line.

    If a text does not match its salted hash, it is none that the chain has.
    """
    if "salts" not in record:
        return sha256(line)
    with suppress(LookupError, TypeError, AttributeError):
        matches = all(
            _hash_with_salt(record["salts"][name], record[name]) == each for name, each in record["hashes"].items()
        )
        if matches and record["salts"].keys() == record["hashes"].keys() and canonical(record) == line:
            return sha256(canonical(erased(record)))
    return sha256(line)


def erased(record: Record) -> dict[str, Any]:
    """Return the record without its free texts. One of format 1 is marked, as its hash no longer follows from it."""
    if "format" in record:
        return {
            name: value for name, value in record.items() if name != "salts" and name not in record.get("hashes", ())
        }
    kept = {name: value for name, value in record.items() if name not in FREE_TEXT or not value}
    return kept | {"erased": True} if len(kept) < len(record) else kept


def is_erased(record: Record) -> bool:
    """Tell whether a record's texts have been erased. Such a line counts only if an erase record vouches for it."""
    return record.get("erased") is True or ("hashes" in record and "salts" not in record)


def _hash_with_salt(salt: str, text: object) -> str:
    return sha256(canonical([salt, text]))
