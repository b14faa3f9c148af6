"""The exported log: each record with its `hash`, and on the last one the `signed_head`."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from pydantic import ValidationError

from bot.domain.audit.chain import Head, damaged_log, first_fault, is_sound
from bot.domain.audit.proof import Contents
from bot.domain.errors import Kind, Refusal
from bot.domain.json_objects import refuse_repeated_keys
from bot.domain.values import canonical, sha256
from bot.store.database import Store

_HASH = ',"hash":"'


class Stored:
    """The store's log as it stood at one moment, read a page at a time so that no writer waits."""

    def __init__(self, store: Store) -> None:
        self._store = store
        with store.read() as tx:
            self.head, self.last = tx.audit.head(), tx.audit.last_seq()

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return paged(self._store, self.last)


def paged(store: Store, upto: int, stops: Callable[[int], bool] = lambda _: False) -> Iterator[tuple[str, str]]:
    """Yield the line and hash of each record up to `upto`, reading a page at a time.

    Before each page, `stops` is given the number of the last record that was read, and may end the reading.
    """
    after = 0
    while after < upto and not stops(after):
        with store.read() as tx:
            page = tx.audit.page(after, upto)
        yield from ((line, digest) for _, line, digest in page)
        after = page[-1][0] if page else upto


def lines(log: Stored) -> Iterator[str]:
    """Yield the lines of an export. The last one carries the signed head."""
    previous = None
    for line, digest in log:
        if previous:
            yield previous
        previous = _format_record(line, digest)
    if previous:
        yield f'{previous[:-1]},"signed_head":{canonical(log.head and log.head.as_dict())}}}'


def _format_record(line: str, digest: str) -> str:
    if is_sound(line, digest) and line.startswith('{"') and line.isprintable():
        return f'{line[:-1]}{_HASH}{digest}"}}'
    return canonical({"audit_id": None, "at": None, "phase": "damaged", "line": line, "hash": digest})


def proof_lines(store: Store, item: str) -> list[str]:
    """Give the lines of a proof of one item.

    The list of contents comes first. The whole log must be sound, as the list vouches for a part of it.
    """
    log = Stored(store)
    if fault := first_fault(log, log.head):
        raise Refusal.of(damaged_log(fault))
    with store.read() as tx:
        names = tx.items.get(ref := tx.items.present_ref(item)).names
        rows = tx.audit.of_items(names, log.last, with_keys=True)
        handoffs = tx.handoffs.of_task(ref)
    records = [json.loads(line) for _, line, _ in rows]
    if not log.head or not store.key.signed(log.head) or not any(record.get("item") for record in records):
        raise Refusal(
            Kind.NOT_FOUND, f"The log that this key signed has no record of {item}.", "Check the item's name."
        )
    typed = {
        attempt.audit_id: each.message(attempt.message_id) for each in handoffs for attempt in each.messages.attempts
    }
    old = [each for each in records if each["phase"] == "attempt" and "format" not in each]
    texts = {
        each["audit_id"]: each["text_hash"]
        for each in old
        if sha256(typed.get(each["audit_id"], "")) == each["text_hash"]
    }
    contents = Contents(
        item=ref, names=tuple(names), records={seq: digest for seq, _, digest in rows}, texts=texts, head=log.head
    )
    signature = store.key.signer.sign("proof", contents.signed_part)
    return [
        canonical({"phase": "proof", **contents.model_dump(mode="json"), "signature": signature}),
        *(_format_record(line, digest) for _, line, digest in rows),
        *(canonical({"phase": "text", "audit_id": audit_id, "text": typed[audit_id]}) for audit_id in texts),
    ]


class Exported:
    """The records of an export. `head` is known once they have all been read. A proof has `contents`."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts: Iterator[str] = filter(None, map(str.strip, texts))
        first = list(islice(self._texts, 1))
        try:
            self.contents: Contents | None = Contents.model_validate_json("".join(first))
        except ValidationError:
            self.contents, self._texts = None, itertools.chain(first, self._texts)
        self.head = self.contents.head if self.contents else None

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return map(self._parse_row, self._texts)

    def _parse_row(self, text: str) -> tuple[str, str]:
        start, _, rest = text.rpartition(_HASH)
        if rest == f'{sha256(start + "}")}"}}':
            return start + "}", rest[:-2]
        try:  # the last line, one with texts, a damaged one, or one that a JSON tool has laid out anew
            record = json.loads(text, object_pairs_hook=refuse_repeated_keys)
            digest, head = str(record.pop("hash")), record.pop("signed_head", None)
            self.head = self.head if self.contents else Head.read(head) or self.head
            return str(record["line"]) if record.get("phase") == "damaged" else canonical(record), digest
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            return text, ""
