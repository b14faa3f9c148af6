"""The scripted agent with no process and no terminal, and what stands in for tmux between it and the service.

All above the multiplexer is real: telling an agent's state from its screen, the last look before a paste, receipts.
"""

import itertools
from contextlib import AbstractContextManager
from pathlib import Path

from bot.domain.agents import AgentState, ModelFault
from bot.sandbox.agent import PASTE_END, PASTE_START, Agent
from bot.sandbox.panes import ScriptedAgent
from bot.terminals.protocol import PANE_CHANGED, Pane, Process, Reading, Screen

COLUMNS, ROWS = 120, 50
FAULT_LINE = "API Error: "


def reading_faults(classify):
    """A harness's `classify`, which also reads the fault that a `MemoryAgent` shows above its empty prompt."""

    def with_fault(harness, screen):
        reading, (_, line, rest) = classify(harness, screen), screen.text.rpartition(f"{FAULT_LINE}")
        if line and reading.state.ready:
            return Reading(AgentState.UNKNOWN, "its last turn ended in an error", fault=ModelFault(rest.split()[0]))
        return reading

    return with_fault


class _Program(Agent):
    def __init__(self, turn_seconds, log, clock):
        super().__init__(Path(), turn_seconds, clock)
        self.log = log


class MemoryAgent(ScriptedAgent):
    conversation = None
    has_hooks = False  # whether it can be stopped at its next tool call
    fault = None  # in which its last turn ended. The screen shows it until the next prompt, as the real ones do
    lag = 0  # seconds for which it leaves the next paste unread
    _unread = None

    def __init__(self, tmux, name, turn_seconds, cwd=None):
        self.tmux, self.turn_seconds, self.cwd, self.log = tmux, turn_seconds, cwd, []
        self.target, self.pane_id = f"{name}:0.0", f"%{sum(type(agent) is MemoryAgent for agent in tmux.agents)}"
        self.restart()

    def restart(self):
        self._program = _Program(self.turn_seconds, self._record, self.tmux.clock)
        self.process = Process(next(self.tmux.pids), self.tmux.clock(), "1", ("python", "sandbox/agent.py"), True)
        self._unread, self.fault = None, self.fault if self.conversation else None
        self._record("started", pid=self.process.pid)

    def end_in(self, fault):
        """End its turn in a fault of the model's service."""
        self.finish()
        self.fault = fault

    def paste(self, keys):
        self._unread, self.lag = (self.tmux.clock() + self.lag, keys, bool(self.lag)), 0
        return self.program

    def exit(self):
        self._steer("exit")

    kill = exit

    @property
    def program(self):
        """As it is now, with its turn ended if that is due."""
        if self._unread and self._unread[0] <= self.tmux.clock():
            (_, keys, is_late), self._unread = self._unread, None
            if not is_late or self._program.state == "idle":  # or someone else was quicker, and it is lost
                self._program.take(keys)
        if self._program.turn_ends is not None and self._program.turn_ends <= self.tmux.clock():
            self._program.become("idle")
        return self._program

    def events(self, kind):
        return [event for event in self.log if event["event"] == kind]

    def screen(self):
        *above, last = self.program.lines(COLUMNS, ROWS)
        return "\n".join([*above, *([f"{FAULT_LINE}{self.fault}"] if self.fault else []), last])

    def pane(self):
        """None once the program has exited."""
        if self.program.state == "exit":
            return None
        screen = self.screen()
        cursor = screen.count("\n"), len(screen.rpartition("\n")[2])
        stamp = f"{self.process.pid} {cursor}"
        return Pane(
            self.pane_id, Screen(screen), self.cwd, (self.process,), conversation=self.conversation, stamp=stamp
        )

    def stop_at_next_tool(self):
        """Its turn goes on until a test ends it."""
        if self.has_hooks:
            self._record("told_to_stop")
        return self.has_hooks

    def _steer(self, word):
        self.program.steer(word)

    def _record(self, event, **fields):
        if event in ("message", "reset"):
            self.fault = None
        self.log.append({"event": event, "at": self.tmux.clock(), **fields})


class MemoryTmux(AbstractContextManager):
    """To a test it is a `PrivateTmux`, and to the service a `Multiplexer`."""

    socket = "in-memory"

    def __init__(self, clock):
        self.clock, self.agents, self.pids = clock, [], itertools.count(100)
        self.after_look = self.before_paste = lambda agent, *text: None

    def __exit__(self, *_):
        pass

    def start_agent(self, name, cwd=None, *, turn_seconds):
        self.agents.append(MemoryAgent(self, name, turn_seconds, cwd and str(cwd)))
        return self.agents[-1]

    def saved_machines(self):
        return []

    def panes(self):
        return [pane for agent in self.agents if (pane := agent.pane())]

    def find(self, targets):
        found = {target: pane for target in targets if (agent := self._at(target)) and (pane := agent.pane())}
        for target in found:
            self.after_look(self._at(target))
        return found

    def prompt(self, pane, text, *, starts_turn=True):
        agent = self._at(pane.id)
        if not agent or not (current := agent.pane()) or current.stamp != pane.stamp:
            return PANE_CHANGED
        self.before_paste(agent, text)
        agent.paste(PASTE_START + text.encode() + PASTE_END + b"\r")
        return None

    def wait(self, pane, seconds):
        pass

    def read(self, pane_id, lines):
        return self._at(pane_id).screen()

    def stop_at_next_tool(self, session):
        agent = self._at(session.agent_id)
        return bool(agent and agent.pane() and agent.stop_at_next_tool())

    def _at(self, target):
        return next((agent for agent in self.agents if target in (agent.target, agent.pane_id)), None)
