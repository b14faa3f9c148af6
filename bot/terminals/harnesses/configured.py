"""An agent program that is known only by the patterns in the policy, and so only by its screen."""

import re
import zlib
from collections import Counter
from collections.abc import Mapping

from bot.domain.agents import AgentState, Mark, ModelFault, Tokens, Turn
from bot.domain.policy.model import HarnessRules
from bot.terminals.harnesses.reset_times import stated_in
from bot.terminals.harnesses.screen import plain
from bot.terminals.protocol import Host, Pane, Process, Reading, Screen

_LINES_SEARCHED = 8
_FRAGMENT = 12  # letters. A shorter row, such as "done", is in many a brief by chance
_MANY_PROMPTS = 3  # one turn leaves one new prompt on the screen, or two if it is drawn again
_CLOCK = re.compile(r"\d+(?::\d\d)+|\d+(?:\.\d+)? ?(?:[smh]\b|%)")  # what changes on a screen with no turn


class Configured:
    """The harness that a [harnesses.NAME] table describes."""

    herdr_knows_conversation = True

    def __init__(self, name: str, rules: HarnessRules) -> None:
        self.name = name
        self.reset = rules.reset
        self._command = re.compile(rules.command)
        self._idle = re.compile(rules.idle, re.MULTILINE)
        self._blocked, self._limit, self._working = (
            re.compile(pattern or "(?!)", re.MULTILINE) for pattern in (rules.blocked, rules.limit, rules.working)
        )

    def runs(self, process: Process) -> bool:
        """Say whether the process's command line matches `command`."""
        return bool(self._command.search(" ".join(process.argv)))

    def classify(self, screen: Screen) -> Reading:
        """Read the state from the last lines of the screen."""
        return self._judge(_rows(screen))

    def observe(self, host: Host, process: Process, pane: Pane) -> Reading:
        """Read the state from the screen, which is all that is known of this program."""
        return self.classify(pane.screen)

    def mark(self, host: Host, process: Process, pane: Pane) -> Mark:
        """Note the rows of the screen. A mark is stored, so it has their checksums and not their text."""
        rows = _rows(pane.screen)
        prompt = self._prompt(_tail(rows))
        return {
            "rows": " ".join(map(_checksum, rows)),
            "prompt": prompt[0].strip() if prompt else "",
            "scrolled": pane.scrolled,
            "size": pane.size,
        }

    def turn(self, host: Host, process: Process, pane: Pane, text: str, mark: Mark) -> Turn:
        """Tell from the screen what came of the text.

        A turn can be over before anyone looks. What is left of it is an empty prompt under words of its own.
        """
        rows, echo = _rows(pane.screen), Echo(text, str(mark.get("prompt") or ""))
        state = self._state_since(mark, rows)
        gone = max(0, pane.scrolled - int(mark.get("scrolled") or 0))
        new = _new(rows, str(mark.get("rows")).split()[gone:])
        if echo.line_by_line(new, finished=state.ready):
            return Turn()
        if state in (AgentState.WORKING, AgentState.BLOCKED, AgentState.LIMITED):
            moved = state != mark.get("state_before") and self._state_since(mark, echo.without(rows)) is state
            return Turn(receipt="state" if moved else None)
        same_size = pane.size == mark.get("size")  # a new size wraps old rows into new ones
        if state.ready and same_size and (reply := echo.without(new)):
            return Turn(receipt="state", ended=True, reply="\n".join(reply))
        return Turn()

    def count_tokens(self, host: Host, env: Mapping[str, str], conversation: str) -> Tokens | None:
        """Return None, as a screen does not tell."""
        return None

    def _state_since(self, mark: Mark, rows: list[str]) -> AgentState:
        """A limit that showed before the mark says nothing of what came after."""
        state = self._judge(rows).state
        stale = state is AgentState.LIMITED and mark.get("state_before") == state
        return self._apart_from_limits(_tail(rows)).state if stale else state

    def _judge(self, rows: list[str]) -> Reading:
        tail = _tail(rows)
        if self._blocked.search(tail):
            return Reading(AgentState.BLOCKED, "a dialog")
        reading = self._apart_from_limits(tail)
        if limit := max(self._limit.finditer(tail), key=re.Match.end, default=None):
            return self._read_limit(tail[limit.start() :], reading.state)
        return reading

    def _read_limit(self, since_limit: str, state_otherwise: AgentState) -> Reading:
        """Read the lines from a limit on. It is a fault if it states no reset, and only an empty prompt follows."""
        until, prompt = stated_in(" ".join(since_limit.split())), self._prompt(since_limit)
        is_last_turn = prompt is not None and f"\n{prompt[0].strip()}" not in since_limit[: prompt.start()].rstrip()
        return Reading(
            AgentState.LIMITED,
            limited_until=until,
            held=not state_otherwise.ready,
            occupied=state_otherwise in (AgentState.WORKING, AgentState.TYPING),
            fault=ModelFault.PASSING if state_otherwise.ready and is_last_turn and not until else None,
        )

    def _apart_from_limits(self, tail: str) -> Reading:
        if self._working.search(tail):
            return Reading(AgentState.WORKING)
        if not (prompt := self._prompt(tail)):
            return Reading(AgentState.UNKNOWN, "no pattern of its harness matches the screen")
        if prompt[0].strip() and f"\n{prompt[0].strip()}" in tail[prompt.end() :]:  # the empty prompt is an old one
            return Reading(AgentState.TYPING)
        return Reading(AgentState.IDLE)

    def _prompt(self, tail: str) -> re.Match[str] | None:
        return max(self._idle.finditer(tail), key=re.Match.end, default=None)


class Echo:
    """Tells rows that only show a text again, however wrapped, cut or framed, from the agent's own."""

    def __init__(self, text: str, prompt: str) -> None:
        self._lines = [_letters(line) for line in text.split("\n")]
        self._whole = "".join(self._lines)
        self._prompt = prompt
        self._prompts = re.compile(f"^(?:{re.escape(_letters(prompt))})*")

    def without(self, rows: list[str]) -> list[str]:
        """Return the rows that are not an echo of the text."""
        forms = [_letters(row) for row in rows]
        return [
            row
            for row, form, above in zip(rows, forms, ["", *forms], strict=False)
            if not (self._has(form, above) or self._has(self._prompts.sub("", form), above))
        ]

    def line_by_line(self, rows: list[str], *, finished: bool) -> bool:
        """Say whether the text was split into a turn for each line.

        The agent has then prompted again and again, or is at work on one line and has not shown the last.
        """
        if len(self._lines) < 2 or not _letters(self._prompt):  # a bare ">" also starts every quoted line
            return False
        asked = [_letters(row.removeprefix(self._prompt)) for row in rows if row.startswith(self._prompt)]
        if sum(not letters or letters in self._whole for letters in asked) >= _MANY_PROMPTS:
            return True
        one_line = any(letters and letters in self._lines for letters in asked)
        return one_line and not finished and self._lines[-1] not in _letters("".join(rows))

    def _has(self, letters: str, above: str) -> bool:
        if not letters or len(letters) >= _FRAGMENT:
            return letters in self._whole
        wrapped = len(above) >= _FRAGMENT and above[-_FRAGMENT:] + letters in self._whole
        return wrapped or letters in self._lines


def _rows(screen: Screen) -> list[str]:
    return [row.rstrip() for row in plain(screen.text).split("\n")]


def _tail(rows: list[str]) -> str:
    return "\n".join([row for row in rows if row][-_LINES_SEARCHED:])


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)


def _checksum(row: str) -> str:
    return f"{zlib.crc32(_letters(_CLOCK.sub('', row)).encode()):x}"


def _new(rows: list[str], old_checksums: list[str]) -> list[str]:
    old, new = Counter(old_checksums), []
    for row in rows:
        old[checksum := _checksum(row)] -= 1
        if old[checksum] < 0:
            new.append(row)
    return new
