"""Codex. Its window title or status line names the thread, and its own database gives that thread's transcript."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from bot.domain.agents import Mark, Tokens, Turn
from bot.terminals.harnesses import readings, turns
from bot.terminals.harnesses.layout import Box, find_box, offers_choice
from bot.terminals.harnesses.records import Recent, count_in, field, is_program, life_of, names, query, text_of
from bot.terminals.harnesses.screen import Row, joined, rows_of
from bot.terminals.harnesses.turns import Event
from bot.terminals.programs.codex.wirer import TRUST_HOOKS
from bot.terminals.programs.program import Program
from bot.terminals.protocol import Host, Pane, Process, Reading, Screen

_SPINS = re.compile(r"[\u2801-\u28ff] ")
_WANTS_ACTION = re.compile(r"\[ . \] Action Required")
_ACTIVITY = re.compile(f"^(?:{_SPINS.pattern}|{_WANTS_ACTION.pattern})")
_STATUS = re.compile(r"\(\d[\dhms ]{0,12} • [^()]{1,20} to interrupt\)")
_USUAL_HINT = re.compile(r"← for agents|\? for shortcuts")
_THREAD_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f-]{8,17}")
_THREADS = """
select id, rollout_path, cwd, name, substr(title, 1, 300), created_at from threads
where source in ('cli', 'vscode') order by updated_at desc limit 500
"""
_TRANSCRIPTS = """
select rollout_path from threads where id = ?1
or (json_valid(source) and json_extract(source, '$.subagent.thread_spawn.parent_thread_id') = ?1) limit 200
"""
# Each thread, as it starts, connects to a tool server in the Codex that asked for it.
_CONNECTIONS = "select ts, process_uuid from logs where target like 'rmcp::transport::streamable_http_server::%'"


class Thread(NamedTuple):
    """A conversation, as Codex's database lists it."""

    id: str
    transcript: str | None = None
    cwd: str = ""
    name: str | None = None
    first_prompt: str = ""
    created_at: int = 0


class CodexHarness:
    """Reads Codex's screen and records."""

    reset = "/clear"
    herdr_knows_conversation = False

    def __init__(self, program: Program) -> None:
        self.name = program.name
        self._program = program
        self._threads: Recent[Thread | None] = Recent()
        self._counts: Recent[tuple[int, Tokens]] = Recent()  # each up to a position in its transcript

    def runs(self, process: Process) -> bool:
        """Say whether the process is Codex."""
        return is_program(process, "codex")

    def classify(self, screen: Screen) -> Reading:
        """Read the state from the screen alone."""
        rows = rows_of(screen.text)
        box = find_box(rows, "›!")
        if not box:
            return _read_dialog(rows) or (readings.DIALOG if _WANTS_ACTION.match(screen.title) else readings.NO_PROMPT)
        if _WANTS_ACTION.match(screen.title):
            return readings.DIALOG
        hint, last = box.footer[-1].words, _last_entry(box.above)
        if _SPINS.match(screen.title) or " to interrupt" in hint or _is_status(last):
            return readings.WORKING
        empty = box.shows_placeholder or (len(box.lines) == 1 and box.content.words == "Ask Codex to do anything")
        if box.sign == "!" or not empty:
            return readings.TYPING
        if any("↓ Back to bottom" in row.text for row in box.above[-1:]):
            return readings.SCROLLED
        if not _USUAL_HINT.match(hint) or box.lines[0].styles[0].dim:
            return readings.OTHER_VIEW
        notice = joined(list(takewhile(lambda row: row.words, last)))
        if notice.startswith("■") and not notice.startswith("■ Conversation interrupted"):
            return readings.after_error(notice)
        return readings.IDLE

    def observe(self, host: Host, process: Process, pane: Pane) -> Reading:
        """Read the state from the screen and its thread's transcript, and name the conversation."""
        reading, thread = self.classify(pane.screen), self._current_thread(host, process, pane)
        if reading.at_prompt and thread and (event := _last_turn_event(host, thread.transcript)):
            if _is_under_way(event, process):
                reading = readings.WORKING
            elif reading.fault and not field(event, "error"):  # the error is that of a command, say
                reading = readings.OTHER_ERROR
        if reading.limited_until and thread:
            reading = replace(reading, limited_since=turns.last_end(host, thread.transcript, _read_events))
        # Unless it trusts all hooks, it may yet ask about them, seconds after it has drawn its prompt.
        is_settled = thread is not None and TRUST_HOOKS in process.argv
        return replace(reading, conversation=thread.id if thread else None, is_settled=is_settled)

    def mark(self, host: Host, process: Process, pane: Pane) -> Mark:
        """Note where the conversation's records stand."""
        thread = self._current_thread(host, process, pane)
        conversation, transcript = (thread.id, thread.transcript) if thread else (None, None)
        return turns.mark_of(host, self._folder(host, process), conversation, transcript) | {"path": transcript}

    def turn(self, host: Host, process: Process, pane: Pane, text: str, mark: Mark) -> Turn:
        """Look for the text in what was recorded since the mark."""
        conversation, path = turns.marked_conversation(mark), mark.get("path")
        if not path and (thread := self._current_thread(host, process, pane)) and conversation in (None, thread.id):
            conversation, path = thread.id, thread.transcript
        if not conversation:
            return Turn()
        written = turns.follow(host, str(path), turns.offset(mark, "transcript"), text, _read_events) if path else None
        return turns.conclude(host, self._folder(host, process), conversation, text, mark, written)

    def count_tokens(self, host: Host, env: Mapping[str, str], conversation: str) -> Tokens | None:
        """Add up the running totals in the transcripts of the thread, and of the threads that it started."""
        folder = str(self._program.settings_folder(env))
        rows = _query_database(host, folder, "state", _TRANSCRIPTS, conversation)
        return sum((self._count_in_transcript(host, str(path)) for [path] in rows), Tokens()) if rows else None

    def _count_in_transcript(self, host: Host, path: str) -> Tokens:
        position, tokens = self._counts.get((host.name, path)) or (0, Tokens())
        for records, end in turns.read_records(host, path, position):
            position = end
            for record in records:
                if usage := field(record, "payload", "info", "total_token_usage"):
                    sent, cached = count_in(usage, "input_tokens"), count_in(usage, "cached_input_tokens")
                    tokens = Tokens(input=max(0, sent - cached), cached=cached, output=count_in(usage, "output_tokens"))
        self._counts.put((host.name, path), (position, tokens))
        return tokens

    def _folder(self, host: Host, process: Process) -> str:
        return str(self._program.settings_folder(host.environ(process.pid)))

    def _current_thread(self, host: Host, process: Process, pane: Pane) -> Thread | None:
        """A view that hides the name, or a name that is not yet in the database, changes no conversation."""
        box, life = find_box(rows_of(pane.screen.text), "›!"), life_of(host, process)
        labels = _find_labels(pane, box)
        if box and not labels:
            return self._threads.put(life, None)
        found = _find_thread(host, self._folder(host, process), pane, labels) if labels else None
        return self._threads.put(life, found) if found else self._threads.get(life)


def _read_dialog(rows: Sequence[Row]) -> Reading | None:
    if not re.search(r"\b(?:enter|esc)\b", joined(rows[-2:])) or not offers_choice(rows[-20:]):
        return None
    for row in reversed(rows):
        if row.words.startswith(("Would you like to ", "Allow ", "Do you want to ")):
            return readings.PERMISSION
        if row.words.startswith(("Hooks need review", "Do you trust", "Trust this folder")):
            return readings.TRUST
        if re.match(r"Question \d", row.words):
            return readings.QUESTION
    return readings.DIALOG


def _last_entry(rows: Sequence[Row]) -> Sequence[Row]:
    """An error wraps to the margin, so an entry is known by its sign. Warnings do not end what went before them."""
    starts = [index for index, row in enumerate(rows) if row.text.startswith(("› ", "• ", "◦ ", "■ ", "✗ ", "✔ "))]
    return rows[starts[-1] :] if starts else []


def _is_status(entry: Sequence[Row]) -> bool:
    finished = any(row.text.startswith("  Worked for ") for row in entry)
    return bool(entry) and entry[0].text[0] in "•◦" and not finished and bool(_STATUS.search(joined(entry[:2])))


def _find_labels(pane: Pane, box: Box | None) -> list[str]:
    """What may be the thread's name or id. By default that stands before the project in the title, and after the
    folder in the status line. There is none before the first prompt."""
    title = _ACTIVITY.sub("", pane.screen.title).removeprefix(" | ")
    status = joined(box.footer[:-1]) if box else ""
    parts = title.split(" | ")
    after_folder = re.search(r" · [~/][^·]*· (.+)", status)
    shown = [*_THREAD_ID.findall(f"{status} {title}"), " | ".join(parts[:-1]), *parts[:-1]]
    return [label for label in [*shown, after_folder and after_folder[1]] if label]


def _find_thread(host: Host, folder: str, pane: Pane, labels: Sequence[str]) -> Thread | None:
    threads = [Thread(*row) for row in _query_database(host, folder, "state", _THREADS)]
    if _THREAD_ID.fullmatch(labels[0]):
        known = [*threads, *map(Thread, _list_open_threads(host, folder))]
        return next((thread for thread in known if thread.id.startswith(labels[0])), None)
    named = [t for t in threads if any(names(label, t.name) or names(label, t.first_prompt) for label in labels)]
    if len(named) < 2:
        return named[0] if named else None
    loaded, own = _list_open_threads(host, folder), tuple(f"pid:{process.pid}:" for process in pane.processes)
    connections = _query_database(host, folder, "logs", _CONNECTIONS)

    def likelihood(thread: Thread) -> tuple[bool, bool, bool, str]:
        starters = [str(who) for at, who in connections if 0 <= at - thread.created_at <= 2]
        foreign = bool(starters) and not any(who.startswith(own) for who in starters)
        return thread.id in loaded, thread.cwd == pane.cwd, not foreign, thread.id  # ids sort by time

    return max(named, key=likelihood)


def _list_open_threads(host: Host, folder: str) -> list[str]:
    return [PurePosixPath(lock).stem for lock in host.glob(f"{folder}/thread-writer-locks", "*.lock")]


def _query_database(host: Host, folder: str, database: str, sql: str, *values: str) -> list[list[Any]]:
    paths = sorted(host.glob(folder, f"{database}_*.sqlite"), key=lambda path: (len(path), path))
    return (query(host, paths[-1], sql, *values) if paths else None) or []


def _last_turn_event(host: Host, transcript: str | None) -> Any:
    """Return the transcript's latest record of a turn's start or end."""
    for record in turns.newest_records(host, transcript) if transcript else ():
        if field(record, "payload", "type") in ("task_started", "task_complete", "turn_aborted"):
            return field(record, "payload")
    return None


def _is_under_way(event: Any, process: Process) -> bool:
    """Say whether the event starts a turn of this process. One that an earlier one left unfinished does not count."""
    started = field(event, "started_at")
    return field(event, "type") == "task_started" and isinstance(started, int) and started > process.started_at


def _read_events(record: Any) -> Iterable[Event]:
    payload = field(record, "payload") if field(record, "type") == "event_msg" else None
    match field(payload, "item", "type") or field(payload, "type"):
        case "UserMessage" | "user_message":
            yield Event("prompt", text_of(field(payload, "item", "content") or field(payload, "message")))
        case "AgentMessage" | "agent_message":
            yield Event("reply", text_of(field(payload, "item", "content") or field(payload, "message")))
        case "task_complete" | "turn_aborted":
            yield Event("end", text_of(field(payload, "last_agent_message")))
