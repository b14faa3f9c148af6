"""The proof of one item: its records, and a signed list of them. Of all other records it has only hashes.

The list shows a record that is changed, left out or put in. Each record of format 2 also names the item's record
before it, so the list cannot leave one out either, unless the log itself was written anew.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from bot.domain.audit.chain import Chain, Fault, Head, is_signed
from bot.domain.values import Value, sha256

Record = Mapping[str, Any]


class Contents(Value):
    """The signed list of what the proof of one item holds."""

    item: str
    names: tuple[str, ...]  # all that the item has had
    records: dict[int, str]  # each one's hash, by its number
    texts: dict[str, str]  # the hash of each text that release 0.1.0 typed, by its attempt's audit id
    head: Head
    signature: str = ""

    @property
    def signed_part(self) -> object:
        """All of it but the signature, in the form in which it is signed."""
        return self.model_dump(mode="json", exclude={"signature"})


def is_about_the_service(record: Record) -> bool:
    """Tell whether a record is about a signing key, or adds or removes a passkey.

    Every proof needs those to be checked.
    """
    return record.get("phase") == "key" or (
        record.get("phase") == "passkey" and record.get("step") in ("add", "remove")
    )


class Proof:
    """Follows the lines of a proof, as `Chain` does those of a whole log."""

    def __init__(self, contents: Contents) -> None:
        self.contents, self.chain = contents, Chain(whole=False)
        self._fault: Fault | None = None
        self._left = dict(sorted(contents.records.items()))
        self._texts_left = dict(contents.texts)

    def add(self, line: str, digest: str) -> Record:
        """Check the next line against the list of contents, and return its record.

        A line of typed text gives an empty one.
        """
        told = _parse_line(line)
        if told.get("phase") == "text":
            if self._texts_left.pop(told.get("audit_id", ""), None) != sha256(str(told.get("text"))):
                self._fault = self._fault or Fault(self.chain.seq or 0, "has another text than was typed")
            return {}
        seq = told["seq"] if isinstance(told.get("seq"), int) else min(self._left, default=0)
        self._fault = self._fault or self._check_against_contents(seq, digest, told)
        self._left.pop(seq, None)
        self.chain.skip_to(seq)
        return self.chain.add(line, digest)

    def _check_against_contents(self, seq: int, digest: str, told: Record) -> Fault | None:
        contents = self.contents
        if seq not in self._left or (
            told and told.get("item") not in contents.names and not is_about_the_service(told)
        ):
            is_repeat = seq in contents.records and seq not in self._left
            return Fault(seq, "is there twice" if is_repeat else f"is not a record of {contents.item}")
        if seq != (first := next(iter(self._left))):
            return Fault(first, "is missing or out of order")
        if (before := told.get("item_prev")) and before not in contents.records:
            return Fault(before, "is missing")
        return None if self._left[seq] == digest else Fault(seq, "was changed")

    def end(self) -> Fault | None:
        """Return the first fault, now that the last line has been added."""
        contents, head = self.contents, self.contents.head
        if not head.is_valid or not is_signed(head.public_key, contents.signature, "proof", contents.signed_part):
            return Fault(head.seq, "ends a list of contents whose signature is wrong")
        faults = [self._fault, self.chain.fault, Fault(min(self._left), "is missing") if self._left else None]
        if fault := min(filter(None, faults), key=lambda each: each.seq, default=None) or self.chain.unvouched:
            return fault
        return Fault(head.seq, f"lacks the text of the attempt {min(self._texts_left)}") if self._texts_left else None


def _parse_line(line: str) -> Record:
    with suppress(ValueError, TypeError, RecursionError):
        return dict(json.loads(line))
    return {}
