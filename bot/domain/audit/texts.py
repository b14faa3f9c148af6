"""Free text in an audit record is outside the chain, so that it can be erased while the chain still holds.

A line of format 2 has each text under its own name, its salt in `salts`, and the salted hash in `hashes`. The line's
hash is that of the record without the texts and the salts. A line that release 0.1.0 wrote is hashed whole.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from bot.domain.values import canonical, sha256

FORMAT = 2
# In a record about an item, these fields hold names, ids, hashes, times and words of Coordinator's own vocabulary.
# Any other that is not a number may hold what a person, an issue or an agent wrote, and so counts as free text.
FACTS = frozenset(
    # The record's place in the log
    {"prev", "audit_id", "at", "phase", "item", "salts", "hashes", "lines"}
    # What happened, and who did it. `why` is the reason of an erase, and is meant to stay
    | {"step", "stage", "kind", "verdict", "outcome", "outcome_kind", "result", "action", "state", "stopped", "note"}
    | {"actor", "login", "time", "why", "along_with"}
    # The authority
    | {"label", "labels", "authority", "authorized_by", "allowed_actions", "confirmed_by", "decision", "policy_hash"}
    # The handoff and its messages
    | {"handoff_id", "origin", "previous", "message_id", "follow_up", "follow_up_kind", "request_id", "check"}
    | {"attempt", "resend_of", "receipt", "text_hash"}
    # The agent
    | {"agent", "pool", "machine", "host", "agent_id", "session_id", "harness", "target"}
    # GitHub
    | {"write", "write_id", "url", "body_hash", "on", "commit", "without_checks"}
    # A passkey's signature, which can still be checked
    | {"passkey", "nonce", "batch", "assertion", "signed", "what", "agents", "actions", "act", "command"}
)
Record = Mapping[str, Any]


def salted(record: Record, new_salt: Callable[[], str]) -> dict[str, Any]:
    """Return the record in the present format. One about an item gets a salt and a salted hash for each free text."""
    names = _list_texts(record) if record.get("item") else []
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
            return sha256(canonical(chained(record)))
    return sha256(line)


def chained(record: Record) -> dict[str, Any]:
    """Return the part of a record that its hash is made over, which is all but the salts and the salted texts."""
    return {name: value for name, value in record.items() if name != "salts" and name not in record.get("hashes", ())}


def erased(record: Record) -> dict[str, Any]:
    """Return the record without its free texts.

    If an earlier release put one inside the chain, the record is marked, as its hash no longer follows from it.
    """
    left = chained(record)
    inside = _list_texts(left)
    return {name: value for name, value in left.items() if name not in inside} | ({"erased": True} if inside else {})


def withheld(fields: Record) -> dict[str, Any]:
    """Return the fields of a new record about an erased item: its facts, and a mark if any text was left out."""
    names = _list_texts(fields)
    return {name: value for name, value in fields.items() if name not in names} | ({"withheld": True} if names else {})


def lacks_texts(record: Record) -> bool:
    """Tell whether a record's texts were erased, or were never stored because its item had been."""
    return is_erased(record) or record.get("withheld") is True


def is_erased(record: Record) -> bool:
    """Tell whether a record's texts have been erased. Such a line counts only if an erase record vouches for it."""
    return record.get("erased") is True or ("hashes" in record and "salts" not in record)


def _list_texts(record: Record) -> list[str]:
    return sorted(
        name for name, value in record.items() if value and name not in FACTS and not isinstance(value, int | float)
    )


def _hash_with_salt(salt: str, text: object) -> str:
    return sha256(canonical([salt, text]))
