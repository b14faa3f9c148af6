"""The one place that decides whether an item's words may be stored.

Every table that holds anything of an item asks here before it writes. No flow has to know that an item is erased,
and one that read its words before the erase cannot store them after it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bot.domain.audit import texts
from bot.domain.authorization.item_record import ItemRecord
from bot.domain.posts import summary
from bot.domain.posts.write import Write
from bot.domain.roles import SERVICE
from bot.store import wordless
from bot.store.tables.columns import erased_items
from bot.store.tables.rows import Rows


@dataclass
class ErasedItems(Rows):
    """The items whose texts were erased, and that have not been approved anew since."""

    _since: dict[str, float | None] = field(default_factory=dict)  # as read in this transaction

    def since(self, ref: str) -> float | None:
        """Return when an item was erased, or None if its words may be stored."""
        if ref not in self._since:
            self._since[ref] = next(iter(self._values(erased_items.c.at, erased_items.c.ref, ref)), None)
        return self._since[ref]

    def has(self, ref: str | None) -> bool:
        """Tell whether this is the name of an erased item."""
        return ref is not None and self.since(ref) is not None

    def add(self, ref: str, at: float) -> None:
        """Store none of an item's words from here on."""
        self._put(erased_items, ref=ref, at=at)
        self._since[ref] = at

    def remove(self, ref: str) -> None:
        """Let an item's words be stored again."""
        self.connection.execute(erased_items.delete().where(erased_items.c.ref == ref))
        self._since[ref] = None

    def move(self, old: str, new: str) -> None:
        """Keep an item erased under its new name."""
        if (at := self.since(old)) is not None:
            self.remove(old)
            self.add(new, at)

    def refuse_words(self, ref: str | None) -> None:
        """Refuse, if the item is erased, to store what is nothing without its words: a handoff or an owner request."""
        if ref and self.has(ref):
            raise wordless.refuse_words(ref)

    def admit_item(self, record: ItemRecord) -> ItemRecord:
        """Return as much of an item's record as may be stored."""
        return wordless.item_facts(record) if self.has(record.ref) else record

    def admit_audit_fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Return as much of a new audit record as may be stored."""
        return texts.withheld(fields) if self.has(fields.get("item")) else fields

    def admit_write(self, write: Write) -> Write:
        """Return as much of a write as may be stored. A caller's comment is refused, as it goes whole or not at all."""
        if write.key.startswith(summary.KEY_PREFIX):
            write = wordless.summary_without_titles(write, self.has)
        if write.by != SERVICE and write.text:
            self.refuse_words(write.item)
        return wordless.write_in_fixed_words(write) if self.has(write.item) else write

    def admit_answer(self, answer: Mapping[str, Any]) -> Mapping[str, Any] | None:
        """Return an answer that is to be kept for its idempotency key, or None if it is about an erased item."""
        about = answer.get("task_ref"), answer.get("item"), (answer.get("write") or {}).get("item")
        return None if any(map(self.has, about)) else answer


@dataclass
class ItemRows(Rows):
    """A table that can hold an item's words."""

    erased: ErasedItems
