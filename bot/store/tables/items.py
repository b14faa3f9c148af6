"""What is remembered of each issue and pull request."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Column, select

from bot.domain.authorization.item_record import ItemRecord
from bot.domain.errors import AnyKind
from bot.store.tables.columns import items
from bot.store.tables.erased_items import ItemRows


class Items(ItemRows):
    """The stored records of items."""

    def get(self, ref: str) -> ItemRecord:
        """Return an item's record, or a new, empty one if none is stored."""
        return self._find_by_column(items.c.ref, ref) or ItemRecord(ref=ref)

    def present_ref(self, ref: str) -> str:
        """Return the name that an item has now.

        Its repository may have been renamed, or it may have been transferred.
        """
        if self.known([ref]):
            return ref
        docs = self.connection.scalars(select(items.c.doc).where(items.c.doc.contains(f'"{ref}"', autoescape=True)))
        return next(
            (each.ref for each in map(ItemRecord.model_validate_json, docs.all()) if ref in each.former_refs), ref
        )

    def numbered(self, number: int) -> list[str]:
        """List the known items that have this number, in any repository."""
        return sorted(self.connection.scalars(select(items.c.ref).where(items.c.ref.endswith(f"#{number}"))))

    def by_github_id(self, github_id: int) -> ItemRecord | None:
        """Find an item's record by the id that GitHub gives the item."""
        return self._find_by_column(items.c.github_id, github_id)

    def _find_by_column(self, column: Column[Any], value: object) -> ItemRecord | None:
        return next(map(ItemRecord.model_validate_json, self._values(items.c.doc, column, value)), None)

    def known(self, refs: Collection[str]) -> set[str]:
        """Return those of these items that have a record."""
        return set(self.connection.scalars(select(items.c.ref).where(items.c.ref.in_(refs)))) if refs else set()

    def in_repo(self, repo: str) -> list[str]:
        """List the known items of a repository."""
        query = select(items.c.ref).where(items.c.ref.startswith(f"{repo}#", autoescape=True))
        return list(self.connection.scalars(query))

    def refused(self, *kinds: AnyKind) -> list[ItemRecord]:
        """List the records of the items whose label has made no handoff, for one of these reasons or for any."""
        condition = items.c.reason_kind.in_(kinds) if kinds else items.c.reason_kind.is_not(None)
        docs = self.connection.scalars(select(items.c.doc).where(condition))
        return list(map(ItemRecord.model_validate_json, docs))

    def save(self, record: ItemRecord) -> None:
        """Store an item's record, in place of any earlier one."""
        record = self.erased.admit_item(record)
        kind = record.reason and record.reason.kind
        doc = record.model_dump_json(exclude_defaults=True)
        self._put(items, ref=record.ref, github_id=record.github_id, reason_kind=kind, updated_at=self.now, doc=doc)

    def delete(self, ref: str) -> None:
        """Delete an item's record."""
        self.connection.execute(items.delete().where(items.c.ref == ref))
