"""opencode. Its window title names the session, and its own database holds the messages."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from bot.domain.agents import Mark, Tokens, Turn
from bot.terminals.harnesses import readings, turns
from bot.terminals.harnesses.records import Recent, count_in, field, is_program, life_of, names, parse, query, text_of
from bot.terminals.harnesses.turns import Event, Progress
from bot.terminals.programs.opencode.screen import classify, has_blanks_typed, is_home, names_its_model
from bot.terminals.programs.program import Program, folder_in
from bot.terminals.protocol import Host, Pane, Process, Reading, Screen

_SESSIONS = """
select id, title, directory, time_created from session where parent_id is null order by time_updated desc limit 500
"""
_NEWEST = """
select time_created, data, strftime('%s', 'now') - time_created / 1000 from message
where session_id = ? order by time_created desc, id desc limit 1
"""
_MESSAGES = """
select data, (
    select group_concat(json_extract(part.data, '$.text'), char(10)) from part
    where message_id = message.id and json_extract(part.data, '$.type') = 'text'
) from message where session_id = ? and time_created > ? order by time_created, id
"""
_TOKENS = """
select sum(json_extract(data, '$.tokens.input')), sum(json_extract(data, '$.tokens.cache.write')),
    sum(json_extract(data, '$.tokens.cache.read')), sum(json_extract(data, '$.tokens.output')),
    sum(json_extract(data, '$.tokens.reasoning'))
from message where session_id in (select id from session where ?1 in (id, parent_id))
"""
_LOG_LINE = re.compile(
    rb"^timestamp=(\d{4}-\d\d-\d\dT[\d:.]+Z) level=\w+ run=(\w+) "
    rb"message=(?:\"creating instance\"|loop session.id=(\w+))",
    re.MULTILINE,
)
_SLOWEST_START = 30  # seconds from a prompt's record to the first sign of work on the screen


class OpencodeHarness:
    """Reads opencode's screen and records."""

    reset = "/new"
    herdr_knows_conversation = False

    def __init__(self, program: Program) -> None:
        self.name = program.name
        self._program = program
        self._sessions: Recent[str | None] = Recent()

    def runs(self, process: Process) -> bool:
        """Say whether the process is opencode."""
        return is_program(process, "opencode", ".opencode")

    def classify(self, screen: Screen) -> Reading:
        """Read the state from the screen alone."""
        return classify(screen)

    def observe(self, host: Host, process: Process, pane: Pane) -> Reading:
        """Read the state from the screen and its session's newest message, and name the conversation."""
        reading, session = classify(pane.screen), self._current_session(host, process, pane)
        if reading.at_prompt and has_blanks_typed(pane.screen, pane.column):
            reading = readings.TYPING
        if reading.at_prompt and session:
            for created, data, age in query(host, _database(host, process), _NEWEST, session) or []:
                if created / 1000 > process.started_at:
                    recorded = replace(_read_newest_message(parse(data), age), limited_since=created / 1000)
                    reading = reading if recorded.state.ready else recorded
        return replace(reading, conversation=session, is_settled=names_its_model(pane.screen))

    def mark(self, host: Host, process: Process, pane: Pane) -> Mark:
        """Note where the conversation's records stand."""
        session = self._current_session(host, process, pane)
        newest = query(host, _database(host, process), _NEWEST, session) if session else None
        return turns.mark_of(host, self._folder(host, process), session) | {"after": newest[0][0] if newest else 0}

    def turn(self, host: Host, process: Process, pane: Pane, text: str, mark: Mark) -> Turn:
        """Look for the text in what was recorded since the mark."""
        session = turns.marked_conversation(mark) or self._current_session(host, process, pane)
        if not session:
            return Turn()
        messages = query(host, _database(host, process), _MESSAGES, session, turns.offset(mark, "after"))
        written = None if messages is None else Progress().after(_read_events(messages), text)
        return turns.conclude(host, self._folder(host, process), session, text, mark, written)

    def count_tokens(self, host: Host, env: Mapping[str, str], conversation: str) -> Tokens | None:
        """Add up the tokens of the session's messages, and of those of the sessions that it started."""
        if not (rows := query(host, f"{_data_folder(env)}/opencode.db", _TOKENS, conversation)):
            return None
        sent, written_to_cache, cached, output, reasoning = map(count_in, rows[0])
        return Tokens(input=sent + written_to_cache, cached=cached, output=output + reasoning)

    def _folder(self, host: Host, process: Process) -> str:
        return str(self._program.settings_folder(host.environ(process.pid)))

    def _current_session(self, host: Host, process: Process, pane: Pane) -> str | None:
        """The home screen has none. A name that is not yet in the database changes no conversation."""
        life = life_of(host, process)
        if is_home(pane.screen):
            return self._sessions.put(life, None)
        title = pane.screen.title
        label = title.removeprefix("OC | ") if title.startswith("OC | ") else "New session - …"
        sessions = query(host, _database(host, process), _SESSIONS) or []
        if title == "OpenCode":  # a session that has no name yet, or the home screen under a dialog
            sessions = [row for row in sessions if row[3] / 1000 > process.started_at]
        if title.startswith("OC | ") or title == "OpenCode":
            sessions = [row for row in sessions if names(label, row[1])]
        is_clear = len(sessions) < 2 and title.startswith("OC | ")
        worked_on, logged_until = ({}, 0.0) if is_clear else _list_sessions_worked_on(host, process)
        if not title.startswith("OC | "):
            sessions = [row for row in sessions if row[0] in worked_on]
        if not sessions:
            return self._sessions.get(life)

        def likelihood(row: Sequence[Any]) -> tuple[bool, int, bool, int]:
            here, too_new_for_the_log = row[2] == pane.cwd, row[3] / 1000 > max(logged_until, process.started_at)
            return here and too_new_for_the_log, worked_on.get(row[0], -1), here, row[3]

        best = max(sessions, key=likelihood)
        return self._sessions.put(life, str(best[0]))


def _data_folder(env: Mapping[str, str]) -> str:
    return str(folder_in(env, "XDG_DATA_HOME", ".local/share") / "opencode")


def _database(host: Host, process: Process) -> str:
    return f"{_data_folder(host.environ(process.pid))}/opencode.db"


def _list_sessions_worked_on(host: Host, process: Process) -> tuple[dict[str, int], float]:
    """The sessions that this process has run turns in, numbered in order, and the time up to which the log tells.

    Its lines carry no pid, only a run's id: that of the first run to start after the process did.
    """
    lines = _LOG_LINE.findall(
        host.read(f"{_data_folder(host.environ(process.pid))}/log/opencode.log", -(4 << 20)) or b""
    )
    starts: dict[bytes, float] = {}
    for at, run, session in lines:
        if not session:
            starts.setdefault(run, datetime.fromisoformat(at.decode()).timestamp())
    own = next((run for run, at in starts.items() if 0 <= at - process.started_at < 120), None)
    sessions = {session.decode(): order for order, (_, run, session) in enumerate(lines) if session and run == own}
    return sessions, datetime.fromisoformat(lines[-1][0].decode()).timestamp() if lines else 0


def _read_newest_message(message: Any, age: int) -> Reading:
    """What the newest message adds to an idle screen, which may be scrolled up or not yet redrawn."""
    error = field(message, "error")
    if error and field(error, "name") != "MessageAbortedError":
        words = field(error, "name"), field(error, "data", "statusCode"), field(error, "data", "message")
        return readings.after_error(" ".join(map(str, words)))
    unfinished = not error and not field(message, "time", "completed")
    return readings.WORKING if unfinished and age < _SLOWEST_START else readings.IDLE


def _read_events(messages: Sequence[Sequence[Any]]) -> Iterable[Event]:
    for data, text in messages:
        message = parse(data)
        if field(message, "role") == "user":
            yield Event("prompt", text_of(text))
        elif field(message, "error"):
            yield Event("end", "" if field(message, "summary") else text_of(text))
        elif not field(message, "summary"):
            # One that overflowed the context has no `finish`, and the turn goes on with a summary.
            goes_on = field(message, "finish") in ("tool-calls", "unknown", None)
            yield Event("end" if field(message, "time", "completed") and not goes_on else "reply", text_of(text))
