"""Taking an item's words out of every table. `tables/erased_items.py` then keeps them out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bot.domain.handoffs.handoff import Handoff
from bot.domain.posts import summary
from bot.domain.refs import number_of, repo_of
from bot.store import retention, wordless
from bot.store.database import Transaction
from bot.store.tables.columns import answers, audit, notes, requests, writes
from bot.store.tables.handoffs import Filter


@dataclass(frozen=True)
class Erased:
    """What an erase took out of the store, and which packets it had to leave."""

    handoff_ids: Collection[str]  # also of those that only the audit log still knew
    lines: dict[str, str]  # the hash of each changed audit line, by its number, for the erase record to vouch for
    shared_packets: dict[str, set[str]]  # by a packet's id, the other items that have carried it


def erase_item(tx: Transaction, ref: str) -> Erased:
    """Remove all of an item's words, under each name that it has had, and keep any more from being stored."""
    record, handoffs = tx.items.get(ref), tx.handoffs.of_task(ref)
    names = record.names
    ids = {*(handoff.id for handoff in handoffs), *tx.audit.handoffs_of(names)}
    opening_records, opening_keys = _find_opening(tx, names)

    tx.erased.add(ref, tx.now)
    record.started |= record.audited  # so no label that it has now can bring its words back
    record.reason, record.checks = None, []
    tx.items.save(record)
    lines = tx.audit.erase(audit.c.item.in_(names) | audit.c.seq.in_(opening_records))
    shared = _erase_packets(tx, repo_of(ref), ids, handoffs)
    retention.delete_handoffs(tx.connection, ids)
    tx.connection.execute(notes.delete().where(notes.c.handoff_id.in_(ids)))
    tx.connection.execute(requests.delete().where(requests.c.item.in_(names) | requests.c.id.in_(opening_keys)))
    _erase_writes(tx, ref, names, opening_keys)
    _erase_sightings(tx, handoffs)
    for name in (*ids, *names, *opening_keys):  # its key stays spent, so that no request is carried out twice
        mentions = answers.c.answer.contains(f'"{name}"', autoescape=True)
        tx.connection.execute(answers.update().where(mentions), {"answer": None})
    return Erased(ids, lines, shared)


def _find_opening(tx: Transaction, names: Sequence[str]) -> tuple[list[int], list[str]]:
    """Find the audit records and the writes with which Coordinator opened this issue, if it did.

    They are stored under its repository, as it had no number then. A try that failed has only the title in common.
    """
    repos = {repo_of(name) for name in names}
    addresses = tuple(f"/{repo_of(name)}/issues/{number_of(name)}" for name in names)

    def is_its(url: str | None) -> bool:
        return (url or "").lower().endswith(addresses)

    records = [each for each in tx.audit.records(audit.c.item.in_(repos), audit.c.phase == "gh") if each.get("title")]
    titles = {each["title"] for each in records if is_its(each.get("url"))}
    if not titles:
        return [], []
    of_others = {each["audit_id"] for each in records if each.get("url") and not is_its(each["url"])}
    made = [write for repo in repos for write in tx.writes.of_item(repo) if write.is_over]
    held = (request for repo in repos for request in tx.requests.of_item(repo) if not request.is_open)
    keys = {write.key for write in made if write.title in titles}
    keys |= {request.id for request in held if request.act and request.act.fields.get("title") in titles}
    keys -= {write.key for write in made if write.url and not is_its(write.url)}
    return [each["seq"] for each in records if each["title"] in titles and each["audit_id"] not in of_others], [*keys]


def _erase_packets(tx: Transaction, repo: str, ids: set[str], handoffs: Sequence[Handoff]) -> dict[str, set[str]]:
    """Delete the packets that only these handoffs have carried, upstream ones too, and return the shared ones."""
    own = {*tx.packets.drop_carriers(repo, ids), *(name for each in handoffs for name in each.source.packets)}
    if not own:
        return {}
    carriers = tx.packets.carriers(repo)
    shared = {name: tx.audit.items_of(carriers[name]) for name in own if carriers.get(name)}
    tx.packets.delete(repo, own - shared.keys())
    for other in tx.handoffs.newest(Filter(repo=repo, with_packet=True), None):  # a bare draft has a copy of its own
        for name in own & other.source.packets.keys() if other.id not in ids else ():
            shared.setdefault(name, set()).add(other.task)
    return shared


def _erase_writes(tx: Transaction, ref: str, names: Sequence[str], opening_keys: Sequence[str]) -> None:
    for write in tx.writes.of_item(ref):
        write.state = write.state if write.is_over else "cancelled"
        tx.writes.save(wordless.write_facts(write))
    for write in tx.writes.with_prefix(summary.KEY_PREFIX):
        if (left := wordless.summary_without_titles(write, lambda name: name in names)) != write:
            tx.writes.save(left)
    tx.connection.execute(writes.delete().where(writes.c.key.in_(opening_keys)))


def _erase_sightings(tx: Transaction, handoffs: Sequence[Handoff]) -> None:
    """Forget the last look at the agents that pools started, as their folders are named after the item's title."""
    for window in (handoff.window for handoff in handoffs if handoff.window):
        if (last := tx.sightings.get(window.machine)) and last.agents.pop(window.agent, None):
            tx.sightings.save(window.machine, last)
