"""Putting together the git folders of a new repository's submodules, so that checking them out needs no network.

Their addresses come only from the owner's clone and from the default branch. An agent can write `.gitmodules` on its
own branch, and must not have Coordinator fetch another private repository for it with the owner's login.
"""

import os
import posixpath
import re
from typing import NamedTuple

import structlog

from bot.domain.errors import Refusal
from bot.terminals.pools import git_settings, layout
from bot.terminals.pools.clone import Clone
from bot.terminals.pools.commands import exists, run_script
from bot.terminals.pools.git_settings import Setting
from bot.terminals.pools.lending import Contents, build_git_folder

MOST_LEVELS = 8
_MAKE_CACHE = 'git init --quiet --bare --template= "$cache"; git -C "$cache" config remote.origin.url "$url"'
_SAFE_URL = re.compile(r"(https?|ssh|git|file)://\w|/|\w[\w.@-]*:(?!:)")

log = structlog.get_logger()


class Submodule(NamedTuple):
    name: str
    path: str
    url: str
    wanted: str  # the commit that the handoff's branch records
    trusted: str  # the commit that the default branch records


class Place(NamedTuple):
    """Where a repository or one of its submodules is put together."""

    worktree: str
    git_folder: str
    lent: str
    level: int = 0

    def descend(self, name: str) -> "Place":
        """Return the place of the submodule with this name."""
        return Place(self.worktree, f"{self.git_folder}/modules/{name}", f"{self.lent}/modules/{name}", self.level + 1)


def build_submodules(parent: Clone, place: Place, *, wanted: str, trusted: str) -> list[Setting]:
    """Build the git folder of each submodule, and return the settings that make the parent check them out.

    One that the owner's clone lacks and that cannot be fetched is left empty, as it is there.
    """
    settings: list[Setting] = []
    for submodule in _list_submodules(parent, wanted, trusted) if place.level < MOST_LEVELS else ():
        owners = _find_owners_clone(parent, submodule)
        try:
            clone = owners or _make_cache(parent, place, submodule.url)
            is_built = _build_submodule(clone, place.descend(submodule.name), submodule)
        except Refusal as refusal:
            if owners:
                raise
            log.warning("submodule_left_empty", path=submodule.path, problem=str(refusal))
            continue
        if is_built:
            settings += [(f"submodule.{submodule.name}.url", clone.url), (f"submodule.{submodule.name}.active", "true")]
    return settings


def resolve_url(url: str, parents_url: str) -> str:
    """Return a submodule's address. One that begins with `./` or `../` is relative to that of its parent."""
    if not url.startswith(("./", "../")):
        return url
    path = re.sub(r"^(\w+://[^/]*|[^/:]+:)", "", parents_url)
    return parents_url.removesuffix(path) + posixpath.normpath(posixpath.join(path, url))


def _build_submodule(clone: Clone, place: Place, submodule: Submodule) -> bool:
    """Return whether it was built. It is not if an earlier attempt recorded a commit that it never pushed."""
    view = clone.fetch_branches()
    if not clone.fetch_commit(submodule.wanted):
        log.warning("submodule_left_empty", path=submodule.path, problem=f"Its remote lacks {submodule.wanted}.")
        return False
    clone.fetch_commit(submodule.trusted)
    clone.fetch_contents(submodule.wanted)
    inner = build_submodules(clone, place, wanted=submodule.wanted, trusted=submodule.trusted)
    recorded = {"refs/remotes/recorded": submodule.wanted}  # it may be on no branch, and is not the agent's work
    build_git_folder(clone, place.git_folder, place.lent, Contents(submodule.wanted, {}, view, inner, recorded))
    return True


def _list_submodules(parent: Clone, wanted: str, trusted: str) -> list[Submodule]:
    listing = parent.try_git("config", "--no-includes", "--blob", f"{trusted}:.gitmodules", "--list", "-z")
    declared = dict(git_settings.parse_settings(os.fsdecode(listing.out)))
    paths = {match[1]: path for key, path in declared.items() if (match := re.fullmatch(r"submodule\.(.+)\.path", key))}
    paths = {name: path for name, path in paths.items() if _stays_inside(name) and _stays_inside(path)}
    if not paths:
        return []
    at_wanted = _find_recorded_commits(parent, wanted, list(paths.values()))
    at_trusted = _find_recorded_commits(parent, trusted, list(paths.values()))
    settings = declared | dict(parent.settings)
    submodules = []
    for name, path in paths.items():
        url = resolve_url(settings.get(f"submodule.{name}.url", ""), parent.url)
        is_off = (
            settings.get(f"submodule.{name}.update") == "none" or parent.setting(f"submodule.{name}.active") == "false"
        )
        if path in at_wanted and path in at_trusted and _SAFE_URL.match(url) and not is_off:
            submodules.append(Submodule(name, path, url, at_wanted[path], at_trusted[path]))
    return submodules


def _stays_inside(name: str) -> bool:
    return not {"", ".", ".."} & set(name.split("/")) and name.isprintable()


def _find_recorded_commits(parent: Clone, commit: str, paths: list[str]) -> dict[str, str]:
    entries = parent.git("ls-tree", "-z", commit, "--", *paths).split("\0")
    matches = (re.fullmatch(r"160000 commit (\w+)\t(.+)", entry) for entry in entries)
    return {match[2]: match[1] for match in matches if match}


def _find_owners_clone(parent: Clone, submodule: Submodule) -> Clone | None:
    folder = f"{parent.path}/{submodule.path}"
    return Clone(parent.host, folder) if exists(parent.host, f"{folder}/.git") else None


def _make_cache(parent: Clone, place: Place, url: str) -> Clone:
    cache = layout.submodule_cache(place.worktree, url)
    run_script(parent.host, _MAKE_CACHE, f"{cache} could not be made", cache=cache, url=url)
    return Clone(parent.host, cache)
