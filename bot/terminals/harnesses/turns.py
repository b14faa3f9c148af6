"""Following one message through an agent's transcript and hook log."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from bot.domain.agents import Mark, Turn
from bot.terminals.harnesses.records import Recent, field, parse, text_of
from bot.terminals.protocol import Host

HOOK_LOGS = "coordinator/hooks"  # in the agent's settings folder: a file for each conversation
_CHUNK, _LONGEST_RECORD, _MOST_AT_ONCE = 4 << 20, 64 << 20, 128 << 20


class Event(NamedTuple):
    """A step of a conversation, in the form that all programs' records are read into."""

    kind: Literal["prompt", "reply", "end"]
    text: str = ""


Reader = Callable[[Any], Iterable[Event]]


@dataclass(frozen=True)
class Progress:
    """How far one message has got."""

    received: bool = False
    ended: bool = False
    reply: str | None = None

    def after(self, events: Iterable[Event], text: str) -> "Progress":
        """Return how far the message `text` has got once these events have happened too."""
        received, ended, reply = self.received, self.ended, self.reply
        wanted = _letters(text)
        for event in events:
            if ended:
                break
            if not received:
                received = event.kind == "prompt" and bool(wanted) and wanted in _letters(event.text)
            elif event.kind != "prompt":
                ended, reply = event.kind == "end", event.text or reply
        return Progress(received, ended, reply)


def _letters(text: str) -> str:
    """Agents wrap a paste, trim it, turn its tabs into spaces and drop its invisible characters."""
    return re.sub(r"\W+", "", unicodedata.normalize("NFC", text))


_followed: Recent[tuple[int, Progress]] = Recent(128)


def follow(host: Host, path: str, start: int, text: str, reader: Reader) -> Progress:
    """Follow a message through a JSON Lines file, from the offset `start`.

    A long turn is asked about often, so each byte is read only once.
    """
    key = (host.name, path, start, text)
    position, progress = _followed.get(key) or (start, Progress())
    for records, end in () if progress.ended else read_records(host, path, position):
        position, progress = end, progress.after((event for record in records for event in reader(record)), text)
        if progress.ended:
            break
    _followed.put(key, (position, progress))
    return progress


def read_records(host: Host, path: str, position: int) -> Iterator[tuple[Iterable[Any], int]]:
    """Yield the whole records of a JSON Lines file from an offset on, in batches, each with the offset after it.

    An agent can make its transcript endless, so one call reads a bounded amount, and the next goes on from there.
    """
    limit, end = _CHUNK, position + _MOST_AT_ONCE
    while position < end and (data := host.read(path, position, limit)):
        lines, newline, _ = data.rpartition(b"\n")
        position += len(lines + newline)
        is_last = len(data) < limit
        if not newline and not is_last:
            position += limit if limit >= _LONGEST_RECORD else 0
            limit = min(limit * 2, _LONGEST_RECORD)
        yield map(parse, filter(None, lines.split(b"\n"))), position
        if is_last:
            break


def newest_records(host: Host, transcript: str) -> Iterable[Any]:
    """Yield the records at the end of a transcript, newest first."""
    return map(parse, reversed((host.read(transcript, -(1 << 16)) or b"").split(b"\n")))


def last_end(host: Host, transcript: str | None, reader: Reader) -> float | None:
    """Return when the latest turn in a transcript ended."""
    for record in newest_records(host, transcript) if transcript else ():
        if any(event.kind == "end" for event in reader(record)):
            with suppress(TypeError, ValueError):
                return datetime.fromisoformat(field(record, "timestamp")).timestamp()
            break
    return None


def hook_log(folder: str, conversation: str) -> str:
    """Return the path at which the hooks record a conversation."""
    return f"{folder}/{HOOK_LOGS}/{conversation}.jsonl"


def mark_of(host: Host, folder: str, conversation: str | None, transcript: str | None = None) -> Mark:
    """Note how long a conversation's hook log and transcript are now."""
    return {
        "conversation": conversation,
        "folder": folder,
        "hooks": host.size(hook_log(folder, conversation)) if conversation else None,
        "transcript": host.size(transcript) if transcript else None,
    }


def marked_conversation(mark: Mark) -> str | None:
    """Return the conversation that the agent was in at the mark."""
    return str(mark.get("conversation") or "") or None


def offset(mark: Mark, name: str) -> int:
    """Return where one of the records stood at the mark."""
    return int(mark.get(name) or 0)


def conclude(host: Host, folder: str, conversation: str, text: str, mark: Mark, written: Progress | None) -> Turn:
    """Join what the hooks say to what the transcript says, if there is one.

    Another hook can refuse a prompt that ours has seen, or make a stopped turn go on. So a transcript has the last
    word, and without one a prompt counts only once its turn has ended.
    """
    hooked = follow(host, hook_log(folder, conversation), offset(mark, "hooks"), text, _hook_events)
    progress = written or (hooked if hooked.ended else Progress())
    if not progress.received:
        return Turn()
    return Turn(receipt="hook" if hooked.received else "transcript", ended=progress.ended, reply=progress.reply)


def _hook_events(record: Any) -> Iterable[Event]:
    match field(record, "hook_event_name"):
        case "UserPromptSubmit":
            yield Event("prompt", text_of(field(record, "prompt")))
        case "Stop" | "StopFailure" | "Interrupt":
            yield Event("end", text_of(field(record, "last_assistant_message")))
