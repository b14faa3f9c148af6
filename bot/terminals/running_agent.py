"""The agent in a pane: which process it is, what state it is in, and whether a turn has begun."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

from bot.domain.agents import AgentState, Mark, Session, Sighting, Turn
from bot.domain.policy.model import HarnessRules
from bot.terminals.harnesses.configured import Configured
from bot.terminals.harnesses.readings import LIMIT_PASSED
from bot.terminals.harnesses.records import Recent, life_of
from bot.terminals.harnesses.reset_times import ends_at, zone_of
from bot.terminals.hosts.line_mode import as_one_turn, line_limit
from bot.terminals.hosts.processes import ancestors
from bot.terminals.protocol import Harness, Host, Pane, Process, Reading

_SHELL = re.compile(r"(?:.*/)?-?(?:ba|da|a|z|k|mk|c|tc|fi)?sh")
_COMMAND_OPTION = re.compile(r"-[a-z]*c[a-z]*")
_NEVER = HarnessRules(command="(?!)", idle="(?!)")
_IN_A_TURN = (AgentState.WORKING, AgentState.BLOCKED, AgentState.LIMITED)
_REACTION_SECONDS = 120  # work that is first seen later than this may well be someone else's


@dataclass(frozen=True)
class RunningAgent:
    host: Host
    pane: Pane
    process: Process
    harness: Harness
    sighting: Sighting
    shown: AgentState  # as the sighting's, but a limit that has passed is still one

    def mark(self) -> Mark:
        own = self.harness.mark(self.host, self.process, self.pane) if self._asks_harness else {}
        before = {"state_before": self.shown.value, "seq_before": self.pane.state_change_seq}
        return {**own, **before, "marked_at": time.time()}

    def typable(self, text: str) -> str:
        """The text in the form that makes one turn. The built-in agents are known to take a paste whole."""
        if not isinstance(self.harness, Configured):
            return text
        return as_one_turn(text, line_limit(self.host, self.pane.tty, self.process.pid))

    def turn(self, text: str, mark: Mark) -> Turn:
        """The agent's own records are the better witness; failing them, a change of state soon after the mark."""
        turn = self.harness.turn(self.host, self.process, self.pane, text, mark) if self._asks_harness else Turn()
        if turn.receipt or time.time() - float(mark.get("marked_at") or 0) > _REACTION_SECONDS:
            return turn
        if self.pane.state is AgentState.DONE and self.pane.state_change_seq != mark.get("seq_before"):
            return Turn(receipt="state", ended=self.sighting.state.ready)
        # Patterns can match the text's echo, which only their harness can allow for.
        state = self.pane.state if isinstance(self.harness, Configured) else self.shown
        return Turn(receipt="state") if state in _IN_A_TURN and state != mark.get("state_before") else turn

    def is_untouched(self, mark: Mark) -> bool:
        """Only a record that existed at the mark is known to be kept. Herdr queues a prompt out of our sight."""
        if mark.get("transcript") is None and mark.get("hooks") is None and not mark.get("after"):
            return False
        now = self.mark()
        is_same = all(now.get(name) == mark.get(name) for name in ("conversation", "transcript", "hooks", "after"))
        return is_same and self.sighting.state.ready and self.pane.state is None

    @property
    def _asks_harness(self) -> bool:
        return self.process.probed or isinstance(self.harness, Configured)


class Limits:
    """A screen goes on showing a usage limit after it has ended, and "resets 3pm" does not say on which day."""

    def __init__(self) -> None:
        self._first_seen: Recent[tuple[str, float] | None] = Recent()

    def has_passed(self, host: Host, process: Process, seen: Reading) -> bool:
        life, now = life_of(host, process), time.time()
        if seen.state.ready or seen.state is AgentState.WORKING:
            self._first_seen.put(life, None)
        if not seen.limited_until:
            return False
        first = self._first_seen.get(life)
        if not first or first[0] != seen.limited_until:
            self._first_seen.put(life, first := (seen.limited_until, now))
        end = ends_at(seen.limited_until, seen.limited_since or first[1], zone_of(host, process))
        return seen.at_prompt and end is not None and now >= end


def agent_in(
    machine: str, host: Host, pane: Pane, harnesses: Mapping[str, Harness], limits: Limits
) -> RunningAgent | None:
    if not (found := _by_command(pane, harnesses) or _by_kind(pane, harnesses)):
        return None
    process, harness = found
    seen = harness.observe(host, process, pane) if process.probed else harness.classify(pane.screen)
    passed = limits.has_passed(host, process, seen)
    reading = _weighed(LIMIT_PASSED if passed else seen, process, pane)
    session = Session(
        machine=machine,
        host=host.name,
        agent_id=pane.id,
        harness=harness.name,
        process=f"{pane.terminal}:{process.pid}" if pane.terminal else f"{process.pid}:{process.start_token}",
        conversation=_conversation(seen, harness, process, pane),
    )
    sighting = Sighting(
        session=session,
        state=reading.state,
        detail=reading.detail,
        limited_until=reading.limited_until,
        started_at=process.started_at,
        cwd=pane.cwd,
        pid=process.pid or None,
        state_change_seq=pane.state_change_seq,
    )
    return RunningAgent(host, pane, process, harness, sighting, _weighed(seen, process, pane).state)


def _conversation(seen: Reading, harness: Harness, process: Process, pane: Pane) -> str | None:
    """The agent's own record wins, even where it says that none has begun: Herdr's may be old, or another pane's."""
    if process.probed and not harness.herdr_knows_conversation:
        return seen.conversation
    return seen.conversation or pane.conversation


def _by_command(pane: Pane, harnesses: Mapping[str, Harness]) -> tuple[Process, Harness] | None:
    """The outermost match, so that the agent's own children do not count, unless that is a script that launched it."""
    programs = [process for process in pane.processes if not _is_command_line(process)]
    matches = [(process, harness) for process in programs for harness in harnesses.values() if harness.runs(process)]
    if len(matches) < 2:
        return matches[0] if matches else None
    by_pid = {process.pid: process for process in pane.processes}
    readers = (process for process, _ in matches if process.reads_terminal and not _is_shell(process))
    above = {pid for process in readers for pid in ancestors(process, by_pid)}
    agents = [match for match in matches if not (_is_shell(match[0]) and match[0].pid in above)]
    return min(agents, key=lambda match: not match[0].foreground)


def _by_kind(pane: Pane, harnesses: Mapping[str, Harness]) -> tuple[Process, Harness] | None:
    """Herdr names the program itself. One that has no harness is listed, and is never idle."""
    programs = (process for process in pane.processes if process.foreground and not _is_shell(process))
    if not pane.agent or not (process := next(programs, None)):
        return None
    return process, harnesses.get(pane.agent) or Configured(pane.agent, _NEVER)


def _is_shell(process: Process) -> bool:
    return bool(_SHELL.fullmatch(process.argv[0]))


def _is_command_line(process: Process) -> bool:
    """`sh -c "agent; bash"` goes on naming the agent after the agent has gone."""
    return _is_shell(process) and any(map(_COMMAND_OPTION.fullmatch, process.argv[1:3]))


def _weighed(seen: Reading, process: Process, pane: Pane) -> Reading:
    """Ready needs the process, the multiplexer and the harness to agree."""
    if not process.foreground:
        return Reading(AgentState.UNKNOWN, "it is suspended, or another program has the keyboard")
    if pane.obstacle:
        return Reading(AgentState.UNKNOWN, pane.obstacle)
    if pane.state is None or seen.state in (pane.state, AgentState.BLOCKED):
        return seen
    if pane.state.ready:
        return replace(seen, state=pane.state) if seen.state.ready else seen
    return seen if seen.state is AgentState.LIMITED else Reading(pane.state, "so Herdr says")
