"""The names that a repository has had. Each audit record stays under the name of its own time."""

from collections.abc import Callable

from bot.store.database import Transaction


def list_names(tx: Transaction, is_asked_for: Callable[[str], bool]) -> dict[str, int | None]:
    """List all names of each renamed repository that has, or had, a name that is asked for.

    A name that another repository has taken since leads only to that one. It comes with the number of the record
    after which it is no longer this repository's. Any other comes with None, as work that was under way at a rename
    may go on under the old name for a moment.
    """
    histories: dict[str, dict[str, int]] = {}  # by present name: each former one, and the record that ended it
    for record in tx.audit.renames():
        histories[record["new"]] = histories.pop(record["old"], {}) | {record["old"]: record["seq"]}
    in_use = {*tx.meta.repository_names(), *histories} if histories else set()
    names: dict[str, int | None] = {}
    for present, former in histories.items():
        if any(map(is_asked_for, [present, *former.keys() - in_use])):
            names = {name: seq if name in in_use else None for name, seq in former.items()} | names | {present: None}
    return names
