"""Order things so that each comes after what it needs. Packets and the steps of a plan share it."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)

_LONGEST_CYCLE = 12


def needs_first(starts: Iterable[Key], needs: Callable[[Key], Iterable[Key]]) -> tuple[list[Key], dict[Key, str]]:
    """Return all that `starts` reach, in order, and each cycle in words, under the key that closes it.

    Not recursive, as a chain may be thousands long.
    """
    order: dict[Key, None] = {}
    cycles: dict[Key, str] = {}
    path: list[Key] = []
    depth: dict[Key, int] = {}
    pending = [iter(starts)]
    while pending:
        key = next(pending[-1], None)
        if key is None:
            pending.pop()
            if path:
                del depth[path[-1]]
                order[path.pop()] = None
        elif key in depth:
            members: list[object] = [*path[depth[key] : depth[key] + _LONGEST_CYCLE]]
            if len(path) - depth[key] > _LONGEST_CYCLE:
                members.append("...")
            cycles.setdefault(path[-1], " -> ".join(map(str, [*members, key])))
        elif key not in order:
            depth[key] = len(path)
            path.append(key)
            pending.append(iter(needs(key)))
    return list(order), cycles
