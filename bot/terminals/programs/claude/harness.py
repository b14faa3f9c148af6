"""Claude Code. It publishes its conversation and state in a file named after its process."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

from bot.domain.agents import AgentState, Mark, Tokens, Turn
from bot.terminals.harnesses import readings, turns
from bot.terminals.harnesses.layout import Box, entries, find_box, offers_choice
from bot.terminals.harnesses.records import Recent, count_in, field, is_program, life_of, parse, text_of
from bot.terminals.harnesses.screen import Row, joined, rows_of
from bot.terminals.harnesses.turns import Event
from bot.terminals.programs.program import Program
from bot.terminals.protocol import Host, Pane, Process, Reading, Screen

_SPINNER = "·✢✳✶✻✽*"
_FINISHED = re.compile(r". \w+ for \d")
_USUAL_FOOTER = re.compile(r"(?:-- INSERT -- )?(?:(?:⏸|⏵⏵) \w|\? for shortcuts)")
_OTHER_FOOTER = re.compile(r"\benter to |again to |-- (?:NORMAL|VISUAL)", re.IGNORECASE)
_ERROR = re.compile(r"API Error|Credit balance|You['’](?:ve (?:hit|reached) your|re out of)|[\w -]{1,30} limit reached")
_LOGIN = re.compile(r"(?:Not logged in|Invalid API key|Login expired|OAuth token|Prompt is too long)")
_AT_REST = ("idle", "shell")  # "shell": a command runs in the background
_WAITING_FOR = {"permission prompt": readings.PERMISSION, "input needed": readings.QUESTION}
_INNERMOST_PID = re.compile(rb"^NSpid:.*\b(\d+)$", re.MULTILINE)


class _Count(NamedTuple):
    """The tokens in a transcript up to a position."""

    position: int = 0
    earlier: Tokens = Tokens()
    last_reply_id: object = None
    last_reply: Tokens = Tokens()


class ClaudeHarness:
    """Reads Claude Code's screen and records."""

    reset = "/clear"
    herdr_knows_conversation = True

    def __init__(self, program: Program) -> None:
        self.name = program.name
        self._program = program
        self._conversations: Recent[str] = Recent()
        self._transcripts: Recent[str] = Recent()
        self._own_pids: Recent[int] = Recent()
        self._counts: Recent[_Count] = Recent()

    def runs(self, process: Process) -> bool:
        """Say whether the process is Claude Code."""
        native = bool(process.argv) and "/claude/versions/" in process.argv[0]
        return native or is_program(process, "claude", "claude-code/cli")

    def classify(self, screen: Screen) -> Reading:
        """Read the state from the screen alone."""
        return _read_screen(screen, turn_is_over=False)

    def observe(self, host: Host, process: Process, pane: Pane) -> Reading:
        """Read the state from the screen and its state file, and name the conversation."""
        published = self._read_state_file(host, process)
        status = field(published, "status")
        reading = _read_screen(pane.screen, turn_is_over=status in _AT_REST)
        if status == "waiting":
            shown = reading if reading.state is AgentState.BLOCKED else readings.DIALOG
            reading = _WAITING_FOR.get(str(field(published, "waitingFor")), shown)
        elif status == "busy" and reading.state is not AgentState.BLOCKED:
            reading = readings.WORKING
        elif status not in (None, *_AT_REST) and reading.at_prompt:
            reading = Reading(AgentState.UNKNOWN, "it reports a state that Coordinator does not know")
        conversation = self._find_conversation(host, process, published)
        if reading.limited_until and conversation:
            transcript = self._find_transcript(host, self._folder(host, process), conversation)
            reading = replace(reading, limited_since=turns.last_end(host, transcript, _read_events))
        return replace(reading, conversation=conversation, is_settled=status in _AT_REST)

    def mark(self, host: Host, process: Process, pane: Pane) -> Mark:
        """Note where the conversation's records stand."""
        folder = self._folder(host, process)
        conversation = self._find_conversation(host, process, self._read_state_file(host, process))
        return turns.mark_of(
            host, folder, conversation, conversation and self._find_transcript(host, folder, conversation)
        )

    def turn(self, host: Host, process: Process, pane: Pane, text: str, mark: Mark) -> Turn:
        """Look for the text in what was recorded since the mark."""
        conversation = turns.marked_conversation(mark)
        if not conversation:
            return Turn()
        folder = self._folder(host, process)
        path = self._find_transcript(host, folder, conversation)
        written = turns.follow(host, path, turns.offset(mark, "transcript"), text, _read_events) if path else None
        return turns.conclude(host, folder, conversation, text, mark, written)

    def count_tokens(self, host: Host, env: Mapping[str, str], conversation: str) -> Tokens | None:
        """Add up the usage in the conversation's transcript, and in those of its subagents."""
        if not (transcript := self._find_transcript(host, str(self._program.settings_folder(env)), conversation)):
            return None
        subagents = host.glob(f"{transcript.removesuffix('.jsonl')}/subagents", "*.jsonl")
        return sum((self._count_in_transcript(host, path) for path in (transcript, *subagents)), Tokens())

    def _count_in_transcript(self, host: Host, path: str) -> Tokens:
        """Each block of a reply is a record of its own, with the usage of the whole reply so far."""
        position, earlier, reply_id, reply = self._counts.get((host.name, path)) or _Count()
        for records, end in turns.read_records(host, path, position):
            position = end
            for record in records:
                if field(record, "type") == "assistant" and (usage := field(record, "message", "usage")):
                    if field(record, "message", "id") != reply_id:
                        earlier, reply_id = earlier + reply, field(record, "message", "id")
                    reply = _read_usage(usage)
        self._counts.put((host.name, path), _Count(position, earlier, reply_id, reply))
        return earlier + reply

    def _read_state_file(self, host: Host, process: Process) -> Any:
        """Return the process's state file. One that a killed agent left under the same pid does not count."""
        record = parse(host.read(f"{self._folder(host, process)}/sessions/{self._own_pid(host, process)}.json"))
        start = str(field(record, "procStart"))
        is_stale = start.isdigit() and process.start_token.isdigit() and start != process.start_token
        return None if is_stale else record

    def _own_pid(self, host: Host, process: Process) -> int:
        """Return the pid as the process itself knows it, which is another one in a confinement."""
        life = life_of(host, process)
        if known := self._own_pids.get(life):
            return known
        found = _INNERMOST_PID.search(host.read(f"/proc/{process.pid}/status", limit=8192) or b"")
        return self._own_pids.put(life, int(found[1]) if found else process.pid)

    def _folder(self, host: Host, process: Process) -> str:
        return str(self._program.settings_folder(host.environ(process.pid)))

    def _find_conversation(self, host: Host, process: Process, published: Any) -> str | None:
        """Return the process's conversation. A look can fall between the emptying of its file and the rewriting."""
        conversation = field(published, "sessionId")
        if isinstance(conversation, str) and re.fullmatch(r"[\w-]{1,80}", conversation):
            return self._conversations.put(life_of(host, process), conversation)
        return self._conversations.get(life_of(host, process))

    def _find_transcript(self, host: Host, folder: str, conversation: str) -> str | None:
        key = (host.name, folder, conversation)
        if (known := self._transcripts.get(key)) and host.size(known) is not None:
            return known
        found = host.glob(f"{folder}/projects", f"*/{conversation}.jsonl")
        return self._transcripts.put(key, found[-1]) if found else None


def _read_usage(usage: Any) -> Tokens:
    return Tokens(
        input=count_in(usage, "input_tokens") + count_in(usage, "cache_creation_input_tokens"),
        cached=count_in(usage, "cache_read_input_tokens"),
        output=count_in(usage, "output_tokens"),
    )


def _read_screen(screen: Screen, *, turn_is_over: bool) -> Reading:
    rows = rows_of(screen.text)
    box = find_box(rows, "❯>!")
    if dialog := _read_dialog(next(entries(box.above if box else rows), [])):
        return dialog
    if not box:
        return readings.NO_PROMPT
    if screen.title.endswith("claude agents") or _OTHER_FOOTER.search(joined(box.footer)):
        return readings.OTHER_VIEW
    if _is_working(box) or not (turn_is_over or _shows_an_end(box)):
        return readings.WORKING
    if _has_input(box):
        return readings.TYPING
    if not any(_USUAL_FOOTER.match(row.words) for row in box.footer):
        return readings.OTHER_VIEW
    if any(row.words.endswith(") ↓") for row in box.above[-3:]):
        return readings.SCROLLED
    return _read_last_error(box.above) or readings.IDLE


def _read_dialog(entry: Sequence[Row]) -> Reading | None:
    """Read the dialog that an entry is, if any. One hangs from a rule of its own, unless that is off the screen."""
    if not entry:
        return None
    ruled, keys = entry[0].text[:1] in ("─", "▔", "╭"), "esc to " in joined(entry[-2:]).lower()
    if not ((ruled and (keys or offers_choice(entry))) or (not entry[0].at_margin and keys and offers_choice(entry))):
        return None
    if any(row.words.startswith(("Do you want to ", "Would you like to proceed")) for row in entry):
        return readings.PERMISSION
    if "Type something" in joined(entry):
        return readings.QUESTION
    return readings.TRUST if "trust this folder" in joined(entry) else readings.DIALOG


def _is_working(box: Box) -> bool:
    if any(re.search(r"(?:^|· )esc to int", row.words) for row in box.footer):
        return True
    for entry in entries(box.above):
        line = entry[0].text
        if line[:1] != "∷":
            spins = line[:1] in _SPINNER and entry[0].at_margin and not _FINISHED.match(line)
            return spins and bool(re.search(r"…|[Rr]etrying|Waiting", joined(entry[:2])))
    return False


def _shows_an_end(box: Box) -> bool:
    """Say whether the screen shows that the last turn is over.

    No spinner shows while a reply streams, and typed text or a narrow pane hides the footer's "esc to interrupt".
    """
    last = next(entries(box.above), None)
    if not last or "? for shortcuts" in joined(box.footer) or _FINISHED.match(last[0].text):
        return True
    result = _last_result(last)
    if last[0].text.startswith(("●", "⏺", *_SPINNER)):
        return result.startswith("Interrupted") or _is_error(result)
    return not result.startswith("Queued")


def _has_input(box: Box) -> bool:
    if box.sign == "!":
        return True
    if box.shows_placeholder:
        return False
    cursor_moved = any(style.inverse for style in box.content.styles[1:])
    return bool(box.content.words) or cursor_moved or len(box.lines) > 1


def _read_last_error(rows: Sequence[Row]) -> Reading | None:
    """Read the error that stands last: a notice (∷) or a result (⎿) after which no prompt and no reply has come."""
    notices: list[str] = []
    for entry in entries(rows):
        if entry[0].text.startswith("∷"):
            notices.append(_paragraph(entry).removeprefix("∷ "))
        elif not _FINISHED.match(entry[0].text):
            notices.append(_last_result(entry))
            break
    errors = [notice for notice in reversed(notices) if _is_error(notice)]
    return readings.after_error(" ".join(errors)) if errors else None


def _is_error(notice: str) -> bool:
    return bool(_ERROR.match(notice) or _LOGIN.match(notice))


def _last_result(entry: Sequence[Row]) -> str:
    results = [index for index, row in enumerate(entry) if row.text.startswith("  ⎿")]
    return _paragraph(entry[results[-1] :]).removeprefix("⎿ ") if results else ""


def _paragraph(rows: Sequence[Row]) -> str:
    return joined(list(takewhile(lambda row: row.words, rows)))


def _read_events(record: Any) -> Iterable[Event]:
    if field(record, "isSidechain") or field(record, "isMeta") or field(record, "isCompactSummary"):
        return
    text = text_of(field(record, "message", "content"))
    match field(record, "type"):
        case "user":
            yield Event("end") if text.startswith("[Request interrupted by user") else Event("prompt", text)
        case "attachment" if field(record, "attachment", "type") == "queued_command":
            yield Event("prompt", text_of(field(record, "attachment", "prompt")))
        case "assistant":
            yield Event("end") if field(record, "isApiErrorMessage") else Event("reply", text)
        case "system" if field(record, "subtype") == "turn_duration":
            yield Event("end")
