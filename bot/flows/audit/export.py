"""The exported log: each record with its `hash`, and on the last one the `signed_head`."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from bot.domain.audit import Head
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
    """Before each page, `stops` is given the number of the last record that was read."""
    after = 0
    while after < upto and not stops(after):
        with store.read() as tx:
            page = tx.audit.page(after, upto)
        yield from ((line, digest) for _, line, digest in page)
        after = page[-1][0] if page else upto


def lines(log: Stored) -> Iterator[str]:
    previous = None
    for line, digest in log:
        if previous:
            yield previous
        is_sound = sha256(line) == digest and line.startswith('{"') and line.isprintable()
        damaged = {"audit_id": None, "at": None, "phase": "damaged", "line": line, "hash": digest}
        previous = f'{line[:-1]}{_HASH}{digest}"}}' if is_sound else canonical(damaged)
    if previous:
        yield f'{previous[:-1]},"signed_head":{canonical(log.head and log.head.as_dict())}}}'


class Exported:
    """The records of an export. `head` is known once they have all been read."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = texts
        self.head: Head | None = None

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return map(self._row, filter(None, map(str.strip, self._texts)))

    def _row(self, text: str) -> tuple[str, str]:
        start, _, rest = text.rpartition(_HASH)
        if rest == f'{sha256(start + "}")}"}}':
            return start + "}", rest[:-2]
        try:  # the last line, a damaged one, or one that a JSON tool has laid out anew
            record = json.loads(text, object_pairs_hook=_unambiguous)
            digest, head = str(record.pop("hash")), record.pop("signed_head", None)
            self.head = Head.read(head) or self.head
            return str(record["line"]) if record.get("phase") == "damaged" else canonical(record), digest
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            return text, ""


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Readers differ on which of two equal keys counts."""
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return fields
