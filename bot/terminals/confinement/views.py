"""Working out a view from all that is asked for. It is a pure function of where the paths lead."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields

from bot.domain.errors import Kind, Refusal
from bot.terminals.confinement.model import Access, PathRule, View, lies_within
from bot.terminals.confinement.on_host.survey import Resolved


@dataclass(frozen=True)
class Wishes:
    """Absolute paths, by who asks for them. Of two that are the same, the one further down here decides."""

    system: Sequence[str] = ()
    found: Sequence[str] = ()  # installations: readable, unless they lie in what is private or hold the whole home
    home: Sequence[str] = ()  # the owner's
    private: Sequence[str] = ()  # credentials, and what a program's needs cut out
    clones: Sequence[str] = ()  # the owner's, and the folders of their handoffs
    readable: Sequence[str] = ()  # this and the next are the pool's keys
    writable: Sequence[str] = ()
    needed_readable: Sequence[str] = ()  # this and the next are what Coordinator itself gives
    needed_writable: Sequence[str] = ()
    own: Sequence[str] = ()  # Coordinator's settings, keys, policy and store
    sockets: Sequence[str] = ()

    def list_paths(self) -> list[str]:
        """Give each path once."""
        return list(dict.fromkeys(path for field in fields(self) for path in getattr(self, field.name)))


def plan_view(wishes: Wishes, resolved: Mapping[str, Resolved]) -> View:
    """Give the fewest rules that grant what is wished for, or refuse a path of the pool that would undo the rest."""

    def real(*groups: Sequence[str]) -> list[str]:
        return [resolved[path]["path"] for group in groups for path in group if path in resolved]

    _refuse_exposing_paths(wishes, resolved)
    changeable = real(wishes.writable, wishes.needed_writable)
    off_limits = real(wishes.private, wishes.clones, wishes.own, wishes.sockets)
    too_wide = [*real(wishes.home), "/tmp", "/private/tmp", "/run"]
    found = [
        path
        for path in wishes.found
        for place in real([path])
        if not any(lies_within(place, folder) for folder in (*off_limits, *changeable))
        and not any(lies_within(folder, place) for folder in too_wide)
    ]
    groups: list[tuple[Sequence[str], Access]] = [
        ([*wishes.system, *found], "readable"),
        ([*wishes.home, *wishes.private, *wishes.clones], "hidden"),
        ([*wishes.readable, *wishes.needed_readable], "readable"),
        ([*wishes.writable, *wishes.needed_writable], "writable"),
        ([*wishes.own, *wishes.sockets], "hidden"),
    ]
    rules: dict[str, PathRule] = {}
    links: dict[str, str] = {}
    for paths, access in groups:
        for end in (resolved[path] for path in paths if path in resolved):
            # An agent could have made that link, to be given what it points at the next time.
            is_planted = any(lies_within(link, folder) for link in end["links"] for folder in changeable)
            if access == "hidden" or not is_planted:
                rules[end["path"]] = PathRule(end["path"], access, end["is_folder"])
                links |= end["links"] if access != "hidden" else {}
    return View(tuple(_drop_redundant(sorted(rules.values()))), links)


def _drop_redundant(parents_first: Sequence[PathRule]) -> list[PathRule]:
    kept: list[PathRule] = []
    for rule in parents_first:
        if View(tuple(kept)).access_to(rule.path) != rule.access:
            kept.append(rule)
    return kept


def _refuse_exposing_paths(wishes: Wishes, resolved: Mapping[str, Resolved]) -> None:
    for key, paths in (("readable", wishes.readable), ("writable", wishes.writable)):
        for path in paths:
            if exposed := next(_list_exposed(key, path, wishes, resolved), None):
                message = f"The pool's `{key}` names {path}, which would expose {exposed}."
                raise Refusal(Kind.NOT_CONFINED, message, "Take that path out, or name a narrower one.")


def _list_exposed(key: str, path: str, wishes: Wishes, resolved: Mapping[str, Resolved]) -> Iterator[str]:
    def forms(given: str) -> set[str]:
        return {given, resolved[given]["path"]} if given in resolved else {given}

    def is_within(inner: str, outer: str) -> bool:
        return any(lies_within(one, other) for one in forms(inner) for other in forms(outer))

    for own in wishes.own:
        if is_within(own, path) or is_within(path, own):
            yield f"Coordinator's own {own}"
    for socket in wishes.sockets:
        if socket in resolved and (is_within(socket, path) or is_within(path, socket)):
            yield f"{socket}, through which an agent could act outside"
    for clone in wishes.clones if key == "writable" else ():
        if is_within(clone, path) or is_within(path, clone):
            yield f"{clone} to changes"
