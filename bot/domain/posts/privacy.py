"""Keeping from a comment's readers what is not theirs to see: the owner's machines, and other private repositories."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

# Elsewhere, `/a/b` is as likely to be a route of the program that is being worked on.
_USUAL_ROOTS = ("home", "Users", "root", "tmp", "var", "run", "private", "opt", "srv", "mnt", "media", "Volumes")
_SYSTEM_ROOTS = ("etc", "usr", "nix", "work", "workspace", "workspaces")
_PATH = re.compile(r"(?:(?<![\w/.~…*-])|(?<=file://))(?P<root>~[\w-]*|/[\w.-]+)(?P<rest>(?:/[^\s\x03/`'\"<>():,;]+)+)")
_ENDS = r"(?![\w-]|\.\w)"
_TMUX_PANE = r"(?:[\w.-]{1,255}/){1,3}%\d{1,9}(?![\w%])"
_REPO = r"(?P<repo>[\w-]{1,100}/[\w.-]{0,99}[\w-])"
_NAMED = re.compile(
    rf"(?<![\w/.-])(?:(?:https?://)?(?P<host>[\w-]+(?:\.[\w-]+)+(?::\d+)?)/)?{_REPO}"
    r"(?P<within>(?:#\d+|@[0-9a-f]{7,64}|/(?:issues|pulls?|commits?|actions|blob|tree|compare)/)"
    r"(?:[^\s\x03`'\"<>()]*[\w/])?)?"
)


@dataclass(frozen=True)
class Places:
    """What Coordinator knows of the places where agents run."""

    panes: Mapping[str, str | None] = field(default_factory=dict)  # each way to name one, and its agent's policy name
    hosts: Collection[str] = ()
    sockets: Collection[str] = ()
    checkouts: Collection[str] = ()
    files: Collection[str] = ()


@dataclass(frozen=True)
class Readers:
    """Those who can read one item. To read one private repository is no right to know of another."""

    web_host: str
    visible: Collection[str]  # the item's repository, under each name that it has had, and public ones
    private: Collection[str] = ()  # those known to be. Of one in neither list, only its items are hidden


def for_readers(text: str, places: Places, readers: Readers) -> str:
    """Return the text without the panes, local paths, hosts and other repositories that its readers are not to see."""
    text = _without_paths(_without_panes(text, places), places)
    return _without_hosts(_NAMED.sub(lambda found: _hide_unless_visible(found, readers), text), places)


def repositories_named(text: str) -> Iterator[str]:
    """Yield all in a text that may be a repository's name."""
    return (_read_repository(found) for found in _NAMED.finditer(text))


def web_host(url: str) -> str:
    """Return the host of a URL in lower case, with its port if it has one."""
    return urlsplit(url).netloc.lower()


def _read_repository(found: re.Match[str]) -> str:
    return found["repo"].lower().removesuffix(".git")


def _hide_unless_visible(found: re.Match[str], readers: Readers) -> str:
    repo, within = _read_repository(found), found["within"]
    if repo in readers.visible or (found["host"] or readers.web_host).lower() != readers.web_host:
        return found[0]
    if within and (found["host"] or not within.startswith("/")):
        return "an item in another repository"
    return "another repository" if repo in readers.private else found[0]


def _without_panes(text: str, places: Places) -> str:
    def in_words(found: re.Match[str]) -> str:
        name = places.panes.get(found["pane"])
        if found["command"]:
            return f"{found['command']}{name or 'HOST/AGENT_ID'}"
        return f"the pane of {name}" if name else "an agent's pane"

    panes = "|".join([*_escape_longest_first(places.panes), _TMUX_PANE])
    return re.sub(rf"(?P<command>confirm (?:\w+ )?)?(?<![\w/.-])(?P<pane>{panes}){_ENDS}", in_words, text)


def _without_paths(text: str, places: Places) -> str:
    """Hide the local paths in a text.

    What lies in a checkout keeps its path from there, and any other file its name.
    """
    known = [path for path in (*places.sockets, *places.checkouts, *places.files) if path.startswith("/")]
    roots = {*_USUAL_ROOTS, *_SYSTEM_ROOTS, *(path.split("/")[1] for path in known)}
    for path in sorted(set(known) - {"/"}, key=len, reverse=True):
        start = rf"(?:(?<![\w/.~…-])|(?<=file://)){re.escape(path)}"
        if path in places.sockets:
            text = re.sub(start + _ENDS, "its socket", text)
        elif path in places.checkouts:
            text = re.sub(start + _ENDS, ".", text)
        else:
            text = re.sub(start + _ENDS, _shorten_path(path).replace("\\", r"\\"), text)

    def if_local(found: re.Match[str]) -> str:
        return _shorten_path(found[0]) if found["root"].startswith("~") or found["root"][1:] in roots else found[0]

    return _PATH.sub(if_local, text)


def _shorten_path(path: str) -> str:
    """Cut a path down to its last part at most, as the second part is often a user's name."""
    return f"…/{path.rpartition('/')[2]}" if path.count("/") > 2 or path.startswith("~") else "…"


def _without_hosts(text: str, places: Places) -> str:
    """Replace the names of the owner's hosts with "a host".

    A host that is called by a plain word, such as `build`, is known only by the words before it.
    """
    agents = {name.lower() for name in places.panes.values() if name}
    names = {name.lower() for host in places.hosts for name in (host, host.partition(".")[0])}
    for host in _escape_longest_first([name for name in names - agents if name and not name.isdigit()]):
        before = r"(\b(?:on|host|machine) `?)" if host.isalpha() else r"((?<![\w/.@-]))"
        text = re.sub(rf"[\w.-]{{1,64}}@{host}{_ENDS}", "a host", text, flags=re.IGNORECASE)
        text = re.sub(rf"{before}{host}(?:\.[\w-]+)*(?![\w/-])", r"\1a host", text, flags=re.IGNORECASE)
    return text


def _escape_longest_first(names: Collection[str]) -> list[str]:
    return [re.escape(name) for name in sorted(names, key=len, reverse=True)]
