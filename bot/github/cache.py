"""Earlier replies, kept only so that GitHub can answer "not modified", which costs no quota."""

import threading
import zlib
from collections import OrderedDict
from dataclasses import dataclass

_ENTRY_OVERHEAD = 500


@dataclass(frozen=True, slots=True)
class Entry:
    etag: str
    next_page: str | None
    packed: bytes  # GitHub's JSON repeats itself so much that it packs about tenfold

    @property
    def content(self) -> bytes:
        return zlib.decompress(self.packed)

    @property
    def size(self) -> int:
        return len(self.packed) + _ENTRY_OVERHEAD


class Cache:
    """Drops the least recently used replies beyond `max_bytes`."""

    def __init__(self, max_bytes: int = 16 * 2**20) -> None:
        self._room = max_bytes
        self._entries: OrderedDict[str, Entry] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: str) -> Entry | None:
        with self._lock:
            if entry := self._entries.get(key):
                self._entries.move_to_end(key)
            return entry

    def put(self, key: str, etag: str, next_page: str | None, content: bytes) -> None:
        entry = Entry(etag, next_page, zlib.compress(content, 1))
        with self._lock:
            if old := self._entries.pop(key, None):
                self._room += old.size
            self._entries[key] = entry
            self._room -= entry.size
            while self._room < 0:
                self._room += self._entries.popitem(last=False)[1].size
