"""What a handover note says that a machine can test. A claim is data: none is ever run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from bot.domain.handovers.entries import CODE_SPAN, MARKS, Entry, key, unbold, without_code
from bot.domain.packets.fields import is_nothing

PATH_KINDS = ("path", "readable", "writable", "executable")

_LABELS = {
    label: kind
    for kind, labels in {
        "branch": "branch, git branch, current branch",
        "commit": "commit, git commit, head, head commit, last commit, latest commit, current commit",
        "tree": "working tree, git status, tree",
        "checkout": "checkout, working directory, repository, repo, project root",
        "path": "path, paths, file, files, key files, changed files, modified files, uncommitted, folder, directory",
        "readable": "readable",
        "writable": "writable, writeable",
        "executable": "executable",
        "process": "process, processes, running, running process, running processes",
        "host": "host, hosts, port, ports, endpoint, endpoints",
    }.items()
    for label in labels.split(", ")
}
_LONGEST = 300
_HASH = r"(?<![\w-])([0-9a-fA-F]{7,64})(?![\w-])"
_NOT_NOW = re.compile(
    r"\b(?:no|not|never|remov\w+|delet\w+|renam\w+|moved|dropped|missing|stopped|will|should|todo)\b|n['’]t\b|\[ \]",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.;]) ")
_PROSE_PATH = re.compile(r"(?![\w-]+\.(?:com|org|net|io|dev)/)[\w.~/-]*/(?:[\w.-]*\.[A-Za-z]\w{0,7})?")
_FILE_NAME = re.compile(r"[\w.-]+\.(?:py|md|ts|tsx|js|go|rs|java|rb|sh|sql|toml|ya?ml|json|txt|csv|ini|cfg)")
_PERMISSION = re.compile(r"(?:\bis |\bare |\band |\()(readable|writable|executable)\b")
_ADDRESS = re.compile(
    r"(?<![\w./:-])(?:(?P<scheme>[a-z]{2,12})://(?:[^\s/@]{1,80}@)?)?"
    r"(?P<host>\w[\w.-]{0,252}|\[[0-9a-f:]{2,45}\])(?::(?P<port>[0-9]{1,5})\b)?",
    re.IGNORECASE,
)
_IN_PROSE = (
    ("branch", re.compile(r"\b[oO]n (?:the )?(?:branch `([^` ]+)`|`([^` ]+)` branch|branch ([\w.-]+/[\w./-]*\w))")),
    ("commit", re.compile(rf"\b(?:at(?: commit)?|head is(?: at)?|commit is) `?(?=\w*[a-f]){_HASH}", re.IGNORECASE)),
    ("process", re.compile(r"`([^`:]+)` (?:process )?is (?:still )?running")),
    ("host", re.compile(r"\bon port `?([0-9]{2,5})\b")),
)


@dataclass(frozen=True)
class Claim:
    """One statement of a note that can be tested, such as a branch or a path."""

    kind: str  # branch, commit, tree, process, host, or one of PATH_KINDS
    value: str
    line: int = field(default=0, compare=False)

    def __str__(self) -> str:
        words = {"tree": "working tree"} | {kind: f"{kind} path" for kind in PATH_KINDS[1:]}
        return f"{words.get(self.kind, self.kind)} `{self.value}`"


@dataclass(frozen=True)
class Finding:
    """The result of testing one claim."""

    claim: Claim
    result: Literal["confirmed", "contradicted", "unchecked"]
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.claim}: {self.result}" + (f" ({self.detail})" if self.detail else "")


def read_claims(state: Sequence[Entry], completed: Sequence[Entry], environment: str) -> tuple[Claim, ...]:
    """Collect a note's claims.

    They are the labelled lines and plain statements in the current state, and the paths that the completed work names.
    """
    labelled = (statement for statement in _read_statements(state) if statement[1] and not is_nothing(statement[2]))
    stated = [Claim(kind, value, line) for line, kind, text in labelled for value in _read_values(kind, text)]
    kinds = {claim.kind for claim in stated}
    roots = [claim.value for claim in stated if claim.kind == "checkout"]
    roots += re.findall(r"(?<![\w/])(?<!:(?=//))~?/[\w./-]+", environment)
    claims = [claim for claim in stated if claim.kind != "checkout"]
    for claim in _find_claims_in_prose(state):
        if claim.kind not in kinds or claim.kind not in ("branch", "commit"):
            kinds.add(claim.kind)
            claims.append(claim)
    claims += (claim for claim in _find_claims_in_prose(completed) if claim.kind in PATH_KINDS)
    rebased = (_rebase_path(claim, roots[:5]) for claim in claims if 0 < len(claim.value) <= _LONGEST)
    return tuple(dict.fromkeys(rebased))


def _rebase_path(claim: Claim, roots: Sequence[str]) -> Claim:
    """Make a claim's path relative to the sender's checkout, as it means the same path in the receiver's."""
    if claim.kind not in PATH_KINDS:
        return claim
    for root in (root.rstrip("/.") + "/" for root in roots if root.startswith(("/", "~/"))):
        if root != "/" and f"{claim.value}/".startswith(root):
            return replace(claim, value=claim.value[len(root) :] or ".")
    return replace(claim, value=claim.value.removeprefix("./") or ".")


def _read_statements(entries: Sequence[Entry]) -> Iterator[tuple[int, str, str]]:
    """Yield the line number, kind and text of each statement. A list takes its kind from the label above it."""
    above, indent = "", 0
    for each in (each for each in entries if each.words):
        if each.level or (each.label and not each.value):
            above = _LABELS.get(key(each.words) if each.level else each.label, "")
            indent = each.indent if each.listed else -1
        elif each.label in _LABELS:
            yield each.line, _LABELS[each.label], re.sub(f"^{MARKS}", "", each.value)
        else:
            above = above if each.listed and each.indent > indent else ""
            yield each.line, above, unbold(each.words if above else each.text)


def _read_values(kind: str, text: str) -> list[str]:
    spans: list[str] = CODE_SPAN.findall(text)
    bare = re.sub(r"\([^()]*\)", "", re.split(r" [-–—] |: ", text)[0])
    words = spans or [part.strip().rstrip(".") for part in bare.split(",")]
    if kind == "commit":
        return [found.lower() for found in re.findall(_HASH, text)[:1]]
    if kind == "tree":
        if re.search(r"(?<!not )\bclean\b|\bno (?:uncommitted )?changes", text, re.IGNORECASE):
            return ["clean"]
        return ["dirty"] * bool(re.search("dirty|uncommitted|modified|not clean", text, re.IGNORECASE))
    if kind == "host":
        return [address for word in words for address in _find_addresses(word, labelled=True)]
    if kind in ("branch", "checkout"):
        return words[0].split()[:1]
    if _NOT_NOW.search(re.sub(r"(?<!\S)\S*[/.]\w\S*", "", without_code(text))):
        return []
    return [word for word in words if spans or kind == "process" or " " not in word]


def _find_addresses(text: str, *, labelled: bool) -> Iterator[str]:
    """Yield each address in a text, as `host` or `host:port`.

    Prose must give a port, and a host that is no file's name.
    """
    for match in _ADDRESS.finditer(text):
        host = match["host"].rstrip(".")
        port = match["port"] or {"http": "80", "https": "443"}.get(match["scheme"] if labelled else "")
        if host.isdecimal():
            yield from [f"localhost:{host}"] * (labelled and not port)
        elif port and (labelled or match["scheme"] or host == "localhost" or host.count(".") == 3):
            yield f"{host}:{port}"
        elif labelled and ("." in host or host == text.strip()):
            yield host


def _find_claims_in_prose(entries: Sequence[Entry]) -> Iterator[Claim]:
    for number, kind, text in _read_statements(entries):
        if kind in ("checkout", *PATH_KINDS):
            continue
        for sentence in _SENTENCE_END.split(text):
            if _NOT_NOW.search(re.sub(r"(?<!\S)\S*/\S*", "", without_code(sentence[:2000]))):
                continue
            paths = [] if kind else list(_find_paths(sentence))
            permissions = _PERMISSION.findall(sentence) if len(paths) == 1 else []
            yield from (Claim(sort, path, number) for path in paths for sort in permissions or ["path"])
            yield from (Claim("host", address, number) for address in _find_addresses(sentence, labelled=False))
            for sort, pattern in _IN_PROSE:
                for match in pattern.finditer(sentence):
                    value = match[match.lastindex or 0]
                    yield Claim(sort, f"localhost:{value}" if sort == "host" else value, number)


def _find_paths(sentence: str) -> Iterator[str]:
    """Yield only what is surely a path: `owner/repo`, `/api/users` and `os.path` are not."""
    spans = CODE_SPAN.findall(sentence)
    words = [word.strip("()[],;:\"'").rstrip(".") for word in without_code(sentence).split()]
    for place, word in enumerate([*spans, *words]):
        word = re.sub(r"(?::[0-9]+(?:-[0-9]+)?|::\w+)$", "", word) if len(word) <= _LONGEST else ""
        if word.strip("/") and (_PROSE_PATH.fullmatch(word) or (place < len(spans) and _FILE_NAME.fullmatch(word))):
            yield word
