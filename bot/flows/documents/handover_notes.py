"""Start a handover note, and check one as its receiver. Neither needs a service."""

import socket
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from string import Template
from typing import Any

from bot import resources
from bot.domain.handovers.check import Checked, parse_note
from bot.domain.packets.fields import in_words
from bot.domain.text.secrets import mask_secrets
from bot.domain.values import iso
from bot.flows.documents.handover_probes import Checkout, Run

_MOST_FILES = 50
_STATUSES = {"completed": "completed", "verified": "completed", "failed": "failed"}


def check_note(
    text: str,
    source: str,
    folder: Path | str,
    run: Run | None = None,
    *,
    network: bool = False,
    file: Path | None = None,
) -> Checked:
    """Test the note against `folder`. `run(argv, cwd)` gives an exit code and output, here or on another machine."""
    note = parse_note(text, source)
    return Checked(note, Checkout(str(folder), run, file).test(note.claims, network=network))


def new_note(
    folder: Path | str,
    *,
    now: float,
    task: str | None = None,
    record: Mapping[str, Any] | None = None,
    target: str | None = None,
) -> str:
    """Fill in the note's template with what git and a handoff's record can tell.

    The record is as `status --json` prints it.
    """
    checkout, record = Checkout(str(folder)), record or {}
    evidence = record.get("evidence") or {}
    noted: dict[str, list[str]] = {}
    for note in record.get("notes") or ():
        noted.setdefault(note["kind"], []).append(note["text"])
    scope = record.get("scope") or ""
    status = _STATUSES.get(record.get("state") or "", "in progress")
    background: dict[str, list[Any]] = {
        "Handoff": [record.get("handoff_id")],
        "Agent": [record.get("agent")],
        "Scope": [scope],
        "Decision": noted.get("decision", []),
        "Correction": noted.get("correction", []),
    }
    sources = (f"Evidence: {ref}" for ref in evidence.get("source_refs") or ())
    text = Template(resources.read("handover-template.md")).substitute(
        task=in_words(task or [*filter(None, [record.get("task_ref"), scope.partition("\n")[0][:200]])]),
        status=status,
        time=iso(now),
        source=in_words(f"{socket.gethostname()}:{checkout.root or Path(folder).resolve()}"),
        target=in_words(target),
        completed=_format_bullets([*noted.get("progress", []), evidence.get("summary"), *sources]),
        state=_format_bullets(_describe_git_state(checkout)),
        steps=_format_steps(record.get("acceptance") or (), "Verify" if status == "completed" else "Meet"),
        background=_format_bullets(f"{label}: {text}" for label, texts in background.items() for text in texts if text),
        pitfalls=_format_bullets(noted.get("blocker", [])),
    )
    return "\n\n".join(block.strip("\n") for block in mask_secrets(text).text.split("\n\n") if block.strip()) + "\n"


def _format_bullets(entries: Iterable[str | None]) -> str:
    return "\n".join(f"- {in_words(entry)}" for entry in entries if entry)


def _format_steps(acceptance: str | Iterable[str], verb: str) -> str:
    criteria = [acceptance] if isinstance(acceptance, str) else acceptance
    return "\n".join(
        f"{number}. {verb} acceptance criterion {number}.\n    - Priority: normal\n    - Expected: {in_words(text)}"
        for number, text in enumerate(criteria, 1)
    )


def _describe_git_state(checkout: Checkout) -> Iterator[str]:
    if checkout.branch:
        yield f"Branch: `{checkout.branch}`"
    if checkout.head:
        yield f"Commit: `{checkout.head[:12]}`"
        if (unpushed := checkout.git("rev-list", "--count", "HEAD", "--not", "--remotes", "--")) not in (None, "0"):
            yield f"Commits on no remote: {unpushed}"
    if checkout.changes is None:
        return
    yield f"Working tree: {'dirty' if checkout.changes else 'clean'}"
    # A name that a line of Markdown cannot hold would come back as another, missing, path.
    named = [path for path in checkout.changes if in_words(path) == path and not set(path) & set("`\ufffd")]
    for path in named[:_MOST_FILES]:
        yield f"{'Deleted' if 'D' in checkout.changes[path] else 'Uncommitted'}: `{path}`"
    if more := len(checkout.changes) - len(named[:_MOST_FILES]):
        yield f"Further uncommitted paths: {more}"
