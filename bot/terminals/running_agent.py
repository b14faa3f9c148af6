"""The agent in a pane: which process it is, what state it is in, and whether a turn has begun."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from bot.clock import Clock
from bot.domain.agents import AgentState, Mark, Session, Sighting, Turn
from bot.domain.policy.model import HarnessRules
from bot.terminals.confinement import bubblewrap
from bot.terminals.harnesses.configured import Configured
from bot.terminals.harnesses.readings import LIMIT_PASSED
from bot.terminals.harnesses.records import Recent, life_of
from bot.terminals.harnesses.reset_times import ends_at, zone_of
from bot.terminals.hosts.line_mode import as_one_turn, line_limit
from bot.terminals.hosts.processes import ancestors
from bot.terminals.pools.launch import is_a_launch
from bot.terminals.protocol import Harness, Host, Pane, Process, Reading

_SHELL = re.compile(r"(?:.*/)?-?(?:ba|da|a|z|k|mk|c|tc|fi)?sh")
_COMMAND_OPTION = re.compile(r"-[a-z]*c[a-z]*")
_NEVER = HarnessRules(command="(?!)", idle="(?!)")
_IN_A_TURN = (AgentState.WORKING, AgentState.BLOCKED, AgentState.LIMITED)
_REACTION_SECONDS = 120  # work that is first seen later than this may well be someone else's


@dataclass(frozen=True)
class RunningAgent:
    """One look at an agent, with what is needed to read its records."""

    host: Host
    pane: Pane
    process: Process
    harness: Harness
    sighting: Sighting
    shown: Reading  # what the sighting was made from, in which a limit that has passed is still a limit
    seen_at: float

    @property
    def awaits_prompt(self) -> bool:
        """Whether it is at an empty prompt with no turn under way, be it after a reply or after a fault."""
        return self.sighting.state.ready or self.sighting.fault is not None

    @property
    def is_in_a_pool(self) -> bool:
        """Whether a pool has started it."""
        return _runs_a_launch(self.pane)

    def mark(self) -> Mark:
        """Note where its records and its state stand, so that `turn` can tell what came after."""
        own = self.harness.mark(self.host, self.process, self.pane) if self._asks_harness else {}
        before = {"state_before": self.shown.state.value, "seq_before": self.pane.state_change_seq}
        return {**own, **before, "marked_at": self.seen_at}

    def typable(self, text: str) -> str:
        """Return the text in the form that makes one turn. The built-in agents are known to take a paste whole."""
        if not isinstance(self.harness, Configured):
            return text
        return as_one_turn(text, line_limit(self.host, self.pane.tty, self.process.pid))

    def turn(self, text: str, mark: Mark) -> Turn:
        """Return what has come of the text since the mark.

        The agent's own records are the better witness. Failing them, a change of state soon after the mark counts.
        """
        turn = self.harness.turn(self.host, self.process, self.pane, text, mark) if self._asks_harness else Turn()
        if not turn.receipt and self.seen_at - float(mark.get("marked_at") or 0) <= _REACTION_SECONDS:
            turn = self._turn_by_state(mark)
        if turn.receipt == "state" and self.sighting.fault:
            return turn.model_copy(update={"ended": True})
        return turn

    def is_untouched(self, mark: Mark) -> bool:
        """Say whether its records and its empty prompt prove that nothing has reached it since the mark.

        Only a record that existed at the mark is known to be kept. Herdr queues a prompt out of our sight.
        """
        if mark.get("transcript") is None and mark.get("hooks") is None and not mark.get("after"):
            return False
        now = self.mark()
        is_same = all(now.get(name) == mark.get(name) for name in ("conversation", "transcript", "hooks", "after"))
        return is_same and self.awaits_prompt and self.pane.state is None and not self.pane.terminal

    def _turn_by_state(self, mark: Mark) -> Turn:
        if self.pane.state is AgentState.DONE and self.pane.state_change_seq != mark.get("seq_before"):
            return Turn(receipt="state", ended=self.awaits_prompt)
        # Patterns can match the text's echo, which only their harness can allow for.
        state = self.pane.state if isinstance(self.harness, Configured) else self.shown.state
        return Turn(receipt="state") if state in _IN_A_TURN and state != mark.get("state_before") else Turn()

    @property
    def _asks_harness(self) -> bool:
        return self.process.probed or isinstance(self.harness, Configured)


class Limits:
    """When each agent's usage limit was first seen.

    A screen goes on showing a limit after it has ended, and "resets 3pm" does not say on which day.
    """

    def __init__(self) -> None:
        self._first_seen: Recent[tuple[str, float]] = Recent()

    def has_passed(self, host: Host, process: Process, seen: Reading, now: float) -> bool:
        """Note this reading, and say whether it shows an empty prompt under a limit whose stated end is past."""
        life = life_of(host, process)
        if seen.state.ready or seen.state is AgentState.WORKING:
            self._first_seen.forget(life)
        if not seen.limited_until:
            return False
        first = self._first_seen.get(life)
        if not first or first[0] != seen.limited_until:
            first = self._first_seen.put(life, (seen.limited_until, now))
        end = ends_at(seen.limited_until, seen.limited_since or first[1], zone_of(host, process))
        return seen.at_prompt and end is not None and now >= end


def agent_in(
    machine: str, host: Host, pane: Pane, harnesses: Mapping[str, Harness], limits: Limits, clock: Clock
) -> RunningAgent | None:
    """Find the agent among a pane's processes, and read its state. Return None if the pane has none."""
    if not (found := _find_by_command(pane, harnesses) or _find_by_kind(pane, harnesses)):
        return None
    process, harness = found
    seen = harness.observe(host, process, pane) if process.probed else harness.classify(pane.screen)
    now = clock.now()
    reading = _weigh_reading(LIMIT_PASSED if limits.has_passed(host, process, seen, now) else seen, process, pane)
    session = Session(
        machine=machine,
        host=host.name,
        agent_id=pane.id,
        harness=harness.name,
        process=f"{pane.terminal}:{process.pid}" if pane.terminal else f"{process.pid}:{process.start_token}",
        conversation=_choose_conversation(seen, harness, process, pane),
    )
    sighting = Sighting(
        session=session,
        state=reading.state,
        detail=reading.detail,
        limited_until=reading.limited_until,
        fault=reading.fault,
        started_at=process.started_at,
        is_settled=reading.is_settled and _runs_a_launch(pane),
        cwd=pane.cwd,
        pid=process.pid or None,
        state_change_seq=pane.state_change_seq,
    )
    return RunningAgent(host, pane, process, harness, sighting, _weigh_reading(seen, process, pane), now)


def _runs_a_launch(pane: Pane) -> bool:
    return any(is_a_launch(each.argv) for each in pane.processes[:1])


def _choose_conversation(seen: Reading, harness: Harness, process: Process, pane: Pane) -> str | None:
    """The agent's own record wins, even where it says that none has begun: Herdr's may be old, or another pane's."""
    if process.probed and not harness.herdr_knows_conversation:
        return seen.conversation
    return seen.conversation or pane.conversation


def _find_by_command(pane: Pane, harnesses: Mapping[str, Harness]) -> tuple[Process, Harness] | None:
    """Return the outermost process that a harness knows, so that the agent's own children do not count.

    A script that only launched the agent is passed over.
    """
    programs = [process for process in pane.processes if not _only_names_a_program(process)]
    matches = [(process, harness) for process in programs for harness in harnesses.values() if harness.runs(process)]
    if len(matches) < 2:
        return matches[0] if matches else None
    by_pid = {process.pid: process for process in pane.processes}
    readers = (process for process, _ in matches if process.reads_terminal and not _is_shell(process))
    above = {pid for process in readers for pid in ancestors(process, by_pid)}
    agents = [match for match in matches if not (_is_shell(match[0]) and match[0].pid in above)]
    return min(agents, key=lambda match: not match[0].foreground)


def _find_by_kind(pane: Pane, harnesses: Mapping[str, Harness]) -> tuple[Process, Harness] | None:
    """Return the program that Herdr itself names. One that has no harness is listed, and is never idle."""
    programs = (each for each in pane.processes if each.foreground and not (_is_shell(each) or _is_confinement(each)))
    if not pane.agent or not (process := next(programs, None)):
        return None
    return process, harnesses.get(pane.agent) or Configured(pane.agent, _NEVER)


def _is_confinement(process: Process) -> bool:
    return posixpath.basename(process.argv[0]) == bubblewrap.PROGRAM


def _is_shell(process: Process) -> bool:
    return bool(_SHELL.fullmatch(process.argv[0]))


def _only_names_a_program(process: Process) -> bool:
    """Say whether it is a wrapper. `sh -c "agent; bash"` goes on naming the agent after the agent has gone."""
    if _is_confinement(process):
        return True
    return _is_shell(process) and any(map(_COMMAND_OPTION.fullmatch, process.argv[1:3]))


def _weigh_reading(seen: Reading, process: Process, pane: Pane) -> Reading:
    """Join the harness's reading to what the process and the multiplexer say. An empty prompt needs all to agree."""
    if not process.foreground:
        return Reading(AgentState.UNKNOWN, "it is suspended, or another program has the keyboard")
    if pane.obstacle:
        return Reading(AgentState.UNKNOWN, pane.obstacle)
    if pane.state is None or seen.state in (pane.state, AgentState.BLOCKED):
        return seen
    if pane.state.ready:
        return replace(seen, state=pane.state) if seen.state.ready else seen
    if seen.state is AgentState.LIMITED:
        return replace(seen, fault=None, occupied=pane.state is not AgentState.UNKNOWN or seen.occupied)
    return Reading(pane.state, "so Herdr says")
