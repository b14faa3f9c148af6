"""The audit log's table. A transaction that appends to it signs the new head before it commits."""

import json
import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, bindparam, func, select

from bot.domain.audit import texts
from bot.domain.audit.chain import GENESIS, Chain, Fault, Head, Signer, first_fault, is_sound, key_id
from bot.domain.errors import Kind, Refusal
from bot.domain.values import canonical, iso, sha256
from bot.store.keys import KeyFile
from bot.store.tables.columns import audit, handoffs
from bot.store.tables.erased_items import ItemRows
from bot.store.tables.handoffs import Filter
from bot.store.tables.meta import Meta

TAIL = 256  # the records that are checked before every send. A background scan checks them all
FOLLOW_UP = "follow_up_"  # before the kind of a follow-up's outcome
_PAGE = 2000
_LAST_OF_ITEM = select(func.max(audit.c.seq + 0)).where(audit.c.item == bindparam("item"))  # by the item's index
_IS_A_STEP = audit.c.phase + "" == "lifecycle"  # not by its index. A step is always recorded under its handoff's item


@dataclass
class Audit(ItemRows):
    """The audit log, within one transaction."""

    meta: Meta
    key: KeyFile
    _end: tuple[int, str] | None = None  # once something has been appended

    def append(self, phase: str, *, audit_id: str | None = None, **fields: Any) -> str:
        """Append a record, and return its audit id. An empty log first gets the record of its key."""
        self._end = self.end
        if self._end[0] == 0 and phase != "key":
            self.append("key", public_key=self.key.signer.public_key)
        return self._insert_record(phase, audit_id, fields)

    def _insert_record(self, phase: str, audit_id: str | None, fields: dict[str, Any]) -> str:
        seq, previous = self.end
        audit_id = audit_id or secrets.token_hex(10)
        fields = self.erased.admit_audit_fields(fields)
        if item := fields.get("item"):
            fields = fields | {"item_prev": self.connection.scalar(_LAST_OF_ITEM, {"item": item})}
        row = row_of(fields | {"seq": seq + 1, "prev": previous, "audit_id": audit_id, "phase": phase}, self.now)
        self.connection.execute(audit.insert(), row)
        self._end = row["seq"], row["hash"]
        return audit_id

    def _find_start(self) -> tuple[int, str]:
        """Return the number and hash that the first new record follows.

        Go on from the signed head, never from the last row: a new signature must not bless a changed log.
        """
        head, last = self.head(), self.last_seq()
        if head is None and last == 0:
            return 0, GENESIS
        if head and self.key.signed(head) and last <= head.seq:
            return head.seq, head.hash
        self.require_own_key()
        return last, "broken"

    def require_own_key(self) -> None:
        """Refuse to go on if the head is validly signed by a key that this service does not have."""
        if (head := self.head()) and not self.key.signed(head) and head.is_valid:
            raise Refusal(
                Kind.AUDIT_FAILED,
                f"The audit log is signed with the key {key_id(head.public_key)}, which is not in {self.key.path}.",
                "Copy that file from another replica or a backup. If it is lost, run `coordinator audit recover`.",
            )

    def rotate(self, successor: Signer, actor: str) -> None:
        """Hand the log over to a new signing key. The last act of the old key is to sign the new one."""
        if self.end[0] == 0:
            self.append("key", public_key=self.key.signer.public_key)
        handover = self.key.signer.sign("key", successor.public_key, self.end[1])
        self.append("key", public_key=successor.public_key, handover=handover, actor=actor)
        self.key.stage(successor)
        self.meta.head.set(Head.signed(successor, *self.end))
        self._end = None

    def recover(self, chain: Chain, **fields: Any) -> None:
        """Go on after damage. `chain` has followed every row."""
        head = self.head()
        self._end = max(self.last_seq(), head.seq if head and head.is_valid else 0), chain.digest
        self.meta.recovered_after.set(self._end[0])
        self.meta.audit_fault.delete()
        self._insert_record("lifecycle", None, fields | {"step": "recover"})
        if chain.keys[-1:] != [self.key.signer.public_key]:
            self.append("key", public_key=self.key.signer.public_key)

    def sign(self) -> None:
        """Sign and store the new head, if this transaction has appended anything."""
        if self._end:
            self.meta.head.set(self.key.sign_head(*self._end))

    @property
    def end(self) -> tuple[int, str]:
        """The number and hash that the next record follows."""
        return self._end or self._find_start()

    def head(self) -> Head | None:
        """Return the signed head, or None if it is missing or cannot be read."""
        try:
            return self.meta.head.get()
        except ValueError:
            return None

    def last_seq(self) -> int:
        """Return the number of the last record, or 0 if there is none."""
        return self.connection.scalar(select(func.max(audit.c.seq))) or 0

    def public_keys(self) -> list[str]:
        """List the signing keys that the log names, oldest first."""
        return [record["public_key"] for record in self.records(audit.c.phase == "key") if "public_key" in record]

    def retired_keys(self) -> list[str]:
        """List the keys that a later key has replaced, in this log or in one that a restore took the place of."""
        restores = self.records(audit.c.phase == "lifecycle", audit.c.kind == "restore")
        carried = [key for record in restores for key in record.get("retired_keys", ())]
        keys = self.public_keys()
        return sorted({*carried, *keys} - {*keys[-1:]})

    def rows(self, after: int = 0) -> Iterator[tuple[str, str]]:
        """Yield each line with its hash, read a page at a time."""
        last = self.last_seq()
        while page := self.page(after, last):
            yield from ((line, digest) for _, line, digest in page)
            after = page[-1][0]

    def page(self, after: int, upto: int) -> Sequence[tuple[int, str, str]]:
        """Return the number, line and hash of a page of the records after `after`, and no further than `upto`."""
        query = select(audit.c.seq, audit.c.line, audit.c.hash).where(audit.c.seq > after, audit.c.seq <= upto)
        return self.connection.execute(query.order_by(audit.c.seq).limit(_PAGE)).all()

    def fault(self, *, whole: bool) -> Fault | None:
        """Check the whole log, or only its tail, and return the first fault.

        Call it before appending, as the head is signed only at the commit.
        """
        head = self.head()
        after = 0 if whole or not head else max(head.seq - TAIL, self.meta.recovered_after.get())
        if head and not self.key.signed(head) and head.public_key not in self.key.held:
            return Fault(head.seq, "has a head that this service's key did not sign")
        return first_fault(self.rows(after), head, whole=after == 0)

    def records(self, *conditions: ColumnElement[bool], limit: int | None = None) -> list[dict[str, Any]]:
        """List the records that meet the conditions, oldest first."""
        query = select(audit.c.line).where(*conditions).order_by(audit.c.seq).limit(limit)
        return [parsed(line) for line in self.connection.scalars(query)]

    def of_items(self, names: Sequence[str], upto: int, *, with_keys: bool = False) -> Sequence[tuple[int, str, str]]:
        """Return the number, line and hash of each record of these items, up to the record `upto`.

        `with_keys` adds the records of signing keys and passkeys.
        """
        wanted: ColumnElement[bool] = audit.c.item.in_(names)
        if with_keys:
            wanted |= (audit.c.phase == "key") | ((audit.c.phase == "passkey") & audit.c.kind.in_(("add", "remove")))
        query = select(audit.c.seq, audit.c.line, audit.c.hash).where(wanted, audit.c.seq <= upto)
        return self.connection.execute(query.order_by(audit.c.seq)).all()

    def erase(self, condition: ColumnElement[bool]) -> dict[str, str]:
        """Erase all but the facts in the records that meet the condition.

        Return the hash of each changed line, by its number, for the erase record to vouch for.
        """
        changed = {}
        query = select(audit.c.seq, audit.c.line, audit.c.hash).where(condition)
        for seq, line, digest in self.connection.execute(query).all():
            if is_sound(line, digest) and (left := canonical(texts.erased(json.loads(line)))) != line:
                self.connection.execute(audit.update().where(audit.c.seq == seq), {"line": left})
                changed[str(seq)] = sha256(left)
        return changed

    def handoffs_of(self, names: Collection[str], after: int = 0) -> list[str]:
        """List the ids of the handoffs that these items have had, oldest first, whether or not they are still stored.

        With `after`, list only those that took a step after the record with that number.
        """
        steps = audit.c.item.in_(names), _IS_A_STEP, audit.c.seq + 0 > after
        query = select(audit.c.handoff_id).where(*steps).group_by(audit.c.handoff_id).order_by(func.min(audit.c.seq))
        return list(filter(None, self.connection.scalars(query)))

    def of_account(self, names: Collection[str], handoff_ids: Set[str], in_short: Set[str]) -> list[dict[str, Any]]:
        """List the records of these items and handoffs. Of the handoffs `in_short`, list only labels and retries."""
        about = audit.c.item.in_(names) | audit.c.handoff_id.in_(handoff_ids - in_short)
        wanted = func.coalesce(audit.c.handoff_id, "").not_in(in_short) | audit.c.kind.in_(("authorized", "retry"))
        return [record for record in self.records(about, wanted) if record["phase"] != "damaged"]

    def first_sent_on(self, names: Collection[str], event_id: int) -> str | None:
        """Return the id of the first of these items' handoffs that was sent on the authority of a label event."""
        attempts = self.records(audit.c.item.in_(names), audit.c.phase + "" == "attempt")
        sent = (each for each in attempts if each.get("authorized_by", {}).get("event_id") == event_id)
        return next((each["handoff_id"] for each in sent), None)

    def last_erase_of(self, names: Collection[str]) -> dict[str, Any] | None:
        """Return the record of the newest erase of these items, if there was one."""
        return next(reversed(self.records(audit.c.item.in_(names), _IS_A_STEP, audit.c.kind == "erase")), None)

    def erased_along_with(self, names: Collection[str]) -> set[str]:
        """Give the pull requests that were erased with these items, and not by themselves since."""
        newest = {record.get("item", ""): record for record in self.records(_IS_A_STEP, audit.c.kind == "erase")}
        return {item for item, record in newest.items() if record.get("along_with") in names}

    def renames(self) -> list[dict[str, Any]]:
        """List the records of the repositories' renames, oldest first."""
        return [each for each in self.records(audit.c.phase == "policy", audit.c.kind == "rename") if "old" in each]

    def items_of(self, handoff_ids: Collection[str]) -> set[str]:
        """Return the items of these handoffs, each under the name that its newest step has."""
        last = select(func.max(audit.c.seq)).where(audit.c.handoff_id.in_(handoff_ids), _IS_A_STEP)
        query = select(audit.c.item).where(audit.c.seq.in_(last.group_by(audit.c.handoff_id)))
        return set(self.connection.scalars(query))

    def items_mentioning(self, handoff_ids: Collection[str]) -> set[str]:
        """Return all items with a record that names one of these handoffs, as a command on a tracker does."""
        query = select(audit.c.item).where(audit.c.handoff_id.in_(handoff_ids)).distinct()
        return set(filter(None, self.connection.scalars(query)))

    def last_erase(self) -> int:
        """Return the number of the newest erase record, or 0 if there is none."""
        return (
            self.connection.scalar(
                select(func.max(audit.c.seq)).where(audit.c.phase == "lifecycle", audit.c.kind == "erase")
            )
            or 0
        )

    def history(self, handoff_id: str) -> list[dict[str, Any]]:
        """List a handoff's records, oldest first."""
        return self.records(audit.c.handoff_id == handoff_id)

    def events(self, after: int, upto: int, phases: Sequence[str], among: Filter, limit: int) -> list[dict[str, Any]]:
        """List the records of these phases after `after` and up to `upto`, for the handoffs that the filter admits."""
        conditions = [audit.c.seq > after, audit.c.seq <= upto, (audit.c.phase + "").in_(phases)]  # not by its index
        if narrowed := among.conditions():
            conditions.append(audit.c.handoff_id.in_(select(handoffs.c.id).where(*narrowed)))
        return self.records(*conditions, limit=limit)


def row_of(record: dict[str, Any], now: float) -> dict[str, Any]:
    """Make the table's row for a new record, with its time, its salts and its hash."""
    record = texts.salted(record | {"at": iso(now)}, lambda: secrets.token_hex(16))
    line, time = canonical(record), time_of_act(record)
    at = min(datetime.fromisoformat(time).timestamp(), now) if time else now  # GitHub's clock may be ahead
    return search_columns(record) | {"at": at, "line": line, "hash": sha256(canonical(texts.chained(record)))}


def time_of_act(record: Mapping[str, Any]) -> str | None:
    """Return when the act happened, for a record of something that Coordinator learnt of later.

    The record's `at` is when it was written.
    """
    return record.get("since" if record.get("step") == "downtime" else "time")


def search_columns(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return the copies of a record's fields by which it is searched for.

    `actor` is the person behind a record: for a send, the approver.
    """
    actor = record["authorized_by"]["labeled_by"] if record.get("authorized_by") else record.get("actor")
    return {
        "seq": record["seq"],
        "phase": record["phase"],
        "kind": kind_of(record),
        "item": record.get("item"),
        "handoff_id": record.get("handoff_id"),
        "actor": actor and actor.removeprefix("@").lower(),
    }


def kind_of(record: Mapping[str, Any]) -> str | None:
    """Return the kind under which a record is counted within its phase, such as its step or its outcome."""
    if record.get("phase") == "attempt":
        return "resend" if record.get("resend_of") else "follow_up" if record.get("follow_up") else "brief"
    kind = next((record[name] for name in ("verdict", "outcome", "step", "kind") if name in record), None)
    if record.get("phase") == "outcome" and record.get("message_id") != record.get("handoff_id"):
        return f"{FOLLOW_UP}{kind}"
    return f"{kind}_override" if record.get("override") else kind


def parsed(line: str) -> dict[str, Any]:
    """Read a line as a record, which has only the phase `damaged` if it cannot be read.

    A damaged line must not keep `status` from saying that the log is damaged.
    """
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError):
        return {"phase": "damaged"}
