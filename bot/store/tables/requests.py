"""Owner requests. A handoff keeps its own in its document, and their rows here only find it."""

from collections.abc import Iterator

from sqlalchemy import ColumnElement, Row, exists, select

from bot.domain.handoffs.handoff import Handoff
from bot.domain.owner_requests import OwnerRequest, RequestKind
from bot.store.tables.columns import handoffs, items, requests
from bot.store.tables.erased_items import ItemRows

_c = requests.c


class Requests(ItemRows):
    """The owner requests of the whole service."""

    def find(self, request_id: str) -> OwnerRequest | None:
        """Find one by its whole id, open or not."""
        return next(self._load_where(_c.id == request_id), None)

    def starting_with(self, prefix: str) -> list[OwnerRequest]:
        """List those whose id starts with these hexadecimal digits."""
        return list(self._load_where(_c.id >= prefix, _c.id < prefix + "g"))

    def open(self, kind: RequestKind | None = None) -> Iterator[OwnerRequest]:
        """Give those that are open, of one kind or of all. They come newest first, and are read as they are needed."""
        return self._load_where(_c.is_open, *([_c.kind == kind] if kind else []))

    def open_unless_given_up(self) -> Iterator[OwnerRequest]:
        """Give those that are open, without the stalls of ended handoffs whose item is closed or has lost its label.

        These stay open in case the item comes back, so a year leaves hundreds, which would be slow to read one by one.
        """
        has_lost_label = ~items.c.doc.contains('"labelled":true') & handoffs.c.doc.contains('"origin":"label:')
        is_given_up = exists().where(
            handoffs.c.id == _c.handoff_id,
            items.c.ref == _c.item,
            ~handoffs.c.live,
            items.c.doc.contains('"is_open":false') | has_lost_label,
        )
        return self._load_where(_c.is_open, (_c.kind != RequestKind.STALL) | ~is_given_up)

    def of_item(self, item: str) -> list[OwnerRequest]:
        """List all that are about an item."""
        return list(self._load_where(_c.item == item))

    def items_with_questions(self, since: float) -> set[str]:
        """Give the items on which a question is open, or was asked after that time."""
        query = select(_c.item).where(_c.kind == RequestKind.QUESTION, _c.is_open | (_c.at > since))
        return set(self.connection.scalars(query))

    def save(self, request: OwnerRequest) -> None:
        """Store one that belongs to no handoff."""
        assert not request.handoff_id
        self.erased.refuse_words(request.item)
        self._put_row(request, request.model_dump_json(exclude_defaults=True))

    def index(self, handoff: Handoff) -> None:
        """Bring the rows of a handoff's requests up to date."""
        query = select(_c.id, _c.item, _c.is_open, _c.at).where(_c.handoff_id == handoff.id)
        stored = {row.id: tuple(row[1:]) for row in self.connection.execute(query)}
        for request in handoff.requests:
            if stored.pop(request.id, None) != (request.item, request.is_open, request.at):
                self._put_row(request, None)
        if stored:
            self.connection.execute(requests.delete().where(_c.id.in_(stored)))

    def _put_row(self, request: OwnerRequest, doc: str | None) -> None:
        fields = request.model_dump(include={"id", "handoff_id", "item", "kind", "at"})
        self._put(requests, **fields, is_open=request.is_open, doc=doc)

    def _load_where(self, *conditions: ColumnElement[bool]) -> Iterator[OwnerRequest]:
        rows = self.connection.execute(select(_c.at, _c.id, _c.handoff_id, _c.doc).where(*conditions)).all()
        return map(self._load, sorted(rows, key=lambda row: (row.at, row.id), reverse=True))

    def _load(self, row: Row[float, str, str | None, str | None]) -> OwnerRequest:
        if row.doc:
            return OwnerRequest.model_validate_json(row.doc)
        [doc] = self._values(handoffs.c.doc, handoffs.c.id, row.handoff_id)
        request = Handoff.model_validate_json(doc).request(row.id)
        assert request
        return request
