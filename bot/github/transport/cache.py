"""Earlier replies, kept only so that GitHub can answer "not modified", which costs no quota."""

import threading
import zlib
from collections import OrderedDict

_ENTRY_OVERHEAD = 500


class Cache:
    """Drops the least recently used replies beyond `max_bytes`."""

    def __init__(self, max_bytes: int = 16 * 2**20) -> None:
        self._room = max_bytes
        self._entries: OrderedDict[str, bytes] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: str) -> list[str] | None:
        """The reply's ETag, the address of its next page (or an empty one) and its text."""
        with self._lock:
            if packed := self._entries.get(key):
                self._entries.move_to_end(key)
        return zlib.decompress(packed).decode().split("\n", 2) if packed else None

    def put(self, key: str, etag: str, next_page: str, text: str) -> None:
        """Keep an answer with its ETag, and drop the oldest ones if room runs out."""
        packed = zlib.compress(f"{etag}\n{next_page}\n{text}".encode(), 1)  # GitHub's JSON packs about tenfold
        with self._lock:
            if old := self._entries.pop(key, None):
                self._room += len(old) + _ENTRY_OVERHEAD
            self._entries[key] = packed
            self._room -= len(packed) + _ENTRY_OVERHEAD
            while self._room < 0:
                self._room += len(self._entries.popitem(last=False)[1]) + _ENTRY_OVERHEAD
