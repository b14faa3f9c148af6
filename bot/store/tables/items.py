"""What is remembered of each issue and pull request."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Column, select

from bot.domain.authorization.item_record import ItemRecord
from bot.domain.errors import AnyKind
from bot.store.tables.columns import items
from bot.store.tables.rows import Rows


class Items(Rows):
    def get(self, ref: str) -> ItemRecord:
        return self._one(items.c.ref, ref) or ItemRecord(ref=ref)

    def present_ref(self, ref: str) -> str:
        """Where an item is now, whose repository may have been renamed or which may have been transferred."""
        if self.known([ref]):
            return ref
        docs = self.connection.scalars(select(items.c.doc).where(items.c.doc.contains(f'"{ref}"', autoescape=True)))
        return next(
            (each.ref for each in map(ItemRecord.model_validate_json, docs.all()) if ref in each.former_refs), ref
        )

    def numbered(self, number: int) -> list[str]:
        return sorted(self.connection.scalars(select(items.c.ref).where(items.c.ref.endswith(f"#{number}"))))

    def by_github_id(self, github_id: int) -> ItemRecord | None:
        return self._one(items.c.github_id, github_id)

    def _one(self, column: Column[Any], value: object) -> ItemRecord | None:
        return next(map(ItemRecord.model_validate_json, self._values(items.c.doc, column, value)), None)

    def known(self, refs: Collection[str]) -> set[str]:
        return set(self.connection.scalars(select(items.c.ref).where(items.c.ref.in_(refs)))) if refs else set()

    def in_repo(self, repo: str) -> list[str]:
        query = select(items.c.ref).where(items.c.ref.startswith(f"{repo}#", autoescape=True))
        return list(self.connection.scalars(query))

    def refused(self, *kinds: AnyKind) -> list[ItemRecord]:
        """Those whose label has made no handoff, for one of these reasons or for any."""
        condition = items.c.reason_kind.in_(kinds) if kinds else items.c.reason_kind.is_not(None)
        docs = self.connection.scalars(select(items.c.doc).where(condition))
        return list(map(ItemRecord.model_validate_json, docs))

    def save(self, record: ItemRecord) -> None:
        kind, doc = record.reason and record.reason.kind, record.model_dump_json(exclude_defaults=True)
        self._put(items, ref=record.ref, github_id=record.github_id, reason_kind=kind, updated_at=self.now, doc=doc)

    def delete(self, ref: str) -> None:
        self.connection.execute(items.delete().where(items.c.ref == ref))
