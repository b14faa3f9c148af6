"""Every machine of a policy, as the flows use them."""

import re
import socket
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import TypeVar

import structlog

from bot.clock import SYSTEM_CLOCK, Clock
from bot.domain.agents import Delivery, Inventory, Mark, Session, Sighting, Tokens, Turn
from bot.domain.errors import Kind, Reason, Refusal
from bot.domain.policy.model import Machine, Policy, Via
from bot.domain.text.secrets import mask_screen
from bot.terminals.confinement.confiner import Confiner
from bot.terminals.connect import ask_to_stop, connection_fault
from bot.terminals.harnesses import known_harnesses
from bot.terminals.hosts.local import LocalHost
from bot.terminals.hosts.ssh import SshHost
from bot.terminals.multiplexers.herdr import Herdr
from bot.terminals.multiplexers.tmux import Tmux
from bot.terminals.panes import Panes
from bot.terminals.pools.windows import Windows
from bot.terminals.programs import PROGRAMS
from bot.terminals.protocol import Host, Multiplexer
from bot.terminals.workspace import Workspace

EXCERPT_LINES, EXCERPT_BYTES = 200, 64 << 10
_GONE = (Kind.AGENT_NOT_FOUND, Kind.AGENT_CHANGED, Kind.AGENT_RESTARTED)
_ADAPTERS: dict[Via, Callable[[str, Host, str | None, Callable[[str, str], Host]], Multiplexer]] = {
    "tmux": lambda name, host, socket, _: Tmux(name, host, socket),  # it saves no machines, so it need not reach any
    "herdr": Herdr,
}

T = TypeVar("T")
Survey = tuple[list[Sighting], dict[str, Session]]


class Machines:
    def __init__(
        self,
        policy: Policy,
        state_dir: Path,
        *,
        hostname: str | None = None,
        clock: Clock = SYSTEM_CLOCK,
        own_paths: Sequence[str] = (),
    ) -> None:
        self._clock = clock
        self._own_paths = own_paths
        self._ssh_hosts: dict[tuple[str, str], SshHost] = {}
        self._confiners: dict[str, Confiner] = {}
        self.hostname = hostname or socket.gethostname()
        self._policy = policy
        self._state_dir = Path(state_dir)
        self._harnesses = known_harnesses(policy)
        self._machines = {"local": Machine(), **policy.machines}
        self._windows: dict[str, Windows] = {}
        self._built = {name: self._build(name, machine) for name, machine in self._machines.items()}

    def serves(self, machine: str) -> bool:
        """Tell whether this replica is one that reaches a machine."""
        runs_on = self._policy.reached_through(machine).runs_on
        return not runs_on or runs_on.lower() in (self.hostname.lower(), self.hostname.lower().partition(".")[0])

    def look(self, machine: str, targets: Sequence[str]) -> dict[str, Sighting]:
        """The agents at these targets. A target with no agent is left out."""
        return {target: found.sighting for target, found in self._panes(machine).look(targets).items()}

    def inventory(self, timeout: float = 5) -> Inventory:
        """Look at every agent on every machine, and note the machines that do not answer in time."""
        deadline = time.monotonic() + timeout
        surveys = {name: _start(partial(self._survey, name)) for name in self._in_use()}
        saved = {name: _start(partial(self._start_saved, name)) for name in surveys if self.serves(name)}
        unlisted = {}
        for name, started in saved.items():
            if isinstance(more := _result(name, started, deadline), Reason):
                unlisted[name] = more.message
            else:
                surveys |= more
        sightings, unreachable = [], {}
        names: dict[str, Session] = {}
        for name, survey in surveys.items():
            if isinstance(found := _result(name, survey, deadline), Reason):
                unreachable[name] = found.message
            else:
                sightings += found[0]
                names |= found[1]
        unreachable |= {f"{name}/*": why for name, why in unlisted.items() if name not in unreachable}
        return Inventory(sightings=tuple(sightings), names=names, unreachable=unreachable)

    def mark(self, sighting: Sighting) -> Mark:
        """Note how an agent's screen and records stand, to tell later what a message has added."""
        return self._panes(sighting.session.machine).same(sighting.session).mark()

    def send(self, sighting: Sighting, text: str, mark: Mark) -> Delivery:
        """Type the text once. It never raises, as the attempt is on record and needs an outcome."""
        try:
            return self._panes(sighting.session.machine).send(sighting, text, mark)
        except Refusal as refusal:
            absent = refusal.kind in (*_GONE, Kind.TIMEOUT, Kind.COMMAND_FAILED)
            return Delivery(outcome="agent_not_found" if absent else "agent_blocked", detail=str(refusal))
        except Exception:
            structlog.get_logger().exception("send_failed", agent=sighting.session.address)
            return Delivery(outcome="unknown_delivery", detail="Coordinator failed while sending; its log says how.")

    def turn(self, session: Session, text: str, mark: Mark) -> Turn:
        """Of a session that has gone, nothing is known."""
        try:
            return self._panes(session.machine).turn(session, text, mark)
        except Refusal as refusal:
            if refusal.kind in _GONE:
                return Turn()
            raise

    def is_untouched(self, session: Session, mark: Mark) -> bool:
        """Whether its own records and its empty prompt prove that nothing has reached it since the mark."""
        return self._panes(session.machine).same(session).is_untouched(mark)

    def reply(self, session: Session, text: str, mark: Mark) -> str | None:
        """Give the agent's reply to a message, if it can be read."""
        try:
            return self._panes(session.machine).reply(session, text, mark)
        except Refusal:
            return None

    def count_tokens(self, session: Session) -> Tokens | None:
        """Give the tokens of the session's conversation so far, or None if they cannot be read."""
        try:
            return self._panes(session.machine).count_tokens(session)
        except Refusal:
            return None

    def can_reset(self, sighting: Sighting) -> bool:
        """Tell whether the agent's program has a command for a fresh context."""
        return bool((harness := self._harnesses.get(sighting.session.harness)) and harness.reset)

    def reset(self, sighting: Sighting) -> Sighting:
        """Give an agent a fresh context, and return a sighting of it there."""
        return self._panes(sighting.session.machine).reset(sighting)

    def excerpt(self, session: Session, lines: int) -> str:
        """Give the last lines of an agent's pane, with secrets masked and within the limits of an excerpt."""
        lines = max(1, min(lines, EXCERPT_LINES))
        screen = self._panes(session.machine).multiplexer.read(session.agent_id, lines)
        rows = mask_screen(screen).rstrip().split("\n")
        return "\n".join(rows[-lines:]).encode()[-EXCERPT_BYTES:].decode(errors="ignore")

    def workspace(self, machine: str) -> Workspace:
        """Give access to the checkouts on a machine."""
        panes = self._panes(machine)
        return Workspace(panes.name, panes.host, self.confiner(machine))

    def confiner(self, machine: str) -> Confiner:
        """Give what confines commands on a machine. It hides the clones and the sockets that the policy names there."""
        panes = self._panes(machine)
        if panes.name not in self._confiners:
            pools = [pool for pool in self._policy.pools.values() if self._policy.full_name(pool.machine) == panes.name]
            self._confiners[panes.name] = Confiner(
                panes.host,
                self._state_dir,
                own_paths=self._own_paths,
                clones=[checkout for pool in pools for checkout in pool.checkouts],
                sockets=[table.socket for table in self._machines.values() if table.socket],
            )
        return self._confiners[panes.name]

    def ssh_host(self, machine: str) -> SshHost | None:
        """Give the host of a machine that is reached over ssh, or None for one that is not."""
        host = self._panes(machine).host
        return host if isinstance(host, SshHost) else None

    def windows(self, machine: str) -> Windows:
        """Give access to the pools' windows on a machine."""
        panes = self._panes(machine)
        if panes.name not in self._windows:
            ssh = panes.host.destination if isinstance(panes.host, SshHost) else None
            self._windows.setdefault(panes.name, Windows(panes, self.confiner(machine), self._state_dir, ssh))
        return self._windows[panes.name]

    def stop_at_next_tool(self, session: Session) -> bool:
        """Whether its hooks will refuse each tool call until its next prompt."""
        try:
            found = self._panes(session.machine).same(session)
        except Refusal as refusal:
            if refusal.kind in _GONE:
                return False
            raise
        return found.process.probed and ask_to_stop(found.host, found.process.pid, found.sighting.session)

    def gh_login(self, machine: str, host: str) -> str | None:
        """Whom `gh` is set up for there. Its token is not read."""
        ran = self._panes(machine).host.run(["gh", "config", "get", "--host", host, "user"])
        login = ran.out.decode(errors="replace").strip()
        return login.lower() if not ran.code and re.fullmatch(r"[\w-]{1,39}", login) else None

    def versions(self) -> dict[str, str | Reason]:
        """Give the version of each machine's multiplexer, or why it could not be asked."""
        deadline = time.monotonic() + 10
        asked = {name: _start(self._built[name].multiplexer.version) for name in self._in_use() if self.serves(name)}
        return {name: _result(name, answer, deadline) for name, answer in asked.items()}

    def program_version(self, session: Session) -> str | None:
        """That of the program on the machine's PATH. The pane's own command line is the agent's to choose."""
        if session.harness not in PROGRAMS:
            return None
        ran = self._panes(session.machine).host.run([session.harness, "--version"])
        found = re.search(rb"\d+(?:\.\d+)+", ran.out)
        return found[0].decode() if found and not ran.code else None

    def connection_fault(self, agent: str, sighting: Sighting) -> Reason | None:
        """Say what is wrong with the way in which an agent reaches Coordinator, if anything."""
        host = self._panes(sighting.session.machine).host
        return connection_fault(host, sighting.pid, sighting.session.harness, agent) if sighting.pid else None

    def lasting_target(self, session: Session) -> str:
        """What to call the agent's pane in a policy, so that it is found again after its multiplexer restarts."""
        return self._panes(session.machine).multiplexer.lasting_target(session.agent_id)

    def close(self) -> None:
        """Close the connections to the machines."""
        for panes in list(self._built.values()):
            panes.host.close()

    def _build(self, name: str, machine: Machine) -> Panes:
        here = LocalHost(self.hostname if name == "local" else name)
        host: Host = self._reach(name, machine.ssh) if machine.ssh else here
        multiplexer = _ADAPTERS[machine.via](name, host, machine.socket, self._reach)
        return Panes(name, host, multiplexer, self._harnesses, self._clock)

    def _reach(self, name: str, destination: str) -> SshHost:
        """Give the one host for a machine behind ssh, so that all who use it share its connection."""
        return self._ssh_hosts.setdefault((name, destination), SshHost(name, destination, self._state_dir))

    def _in_use(self) -> list[str]:
        """`local` exists for checks and artifacts even where the policy has no panes on it."""
        pooled = {pool.machine for pool in self._policy.pools.values()}
        return [name for name in self._machines if name in {*self._policy.machines, *pooled} or self._targets(name)]

    def _targets(self, machine: str) -> dict[str, str]:
        agents, full_name = self._policy.agents.items(), self._policy.full_name
        return {name: agent.pane for name, agent in agents if agent.pane and full_name(agent.machine) == machine}

    def _panes(self, machine: str) -> Panes:
        name = self._policy.full_name(machine)
        if not self.serves(name):
            message = f"{machine} is served by the replica on another host (`runs_on`), not by {self.hostname}."
            raise Refusal(Kind.COMMAND_FAILED, message, "Ask that replica.")
        if name not in self._built and name.partition("/")[0] in self._machines:
            self._discover(name.partition("/")[0])
        if name not in self._built:
            next_step = "Add it to the policy, or save and enable it in Herdr."
            raise Refusal(Kind.AGENT_NOT_FOUND, f"There is no machine named {machine}.", next_step)
        return self._built[name]

    def _discover(self, machine: str) -> list[str]:
        """Add the machines that a multiplexer has saved, and give their names."""
        names = []
        for label, destination, multiplexer in self._built[machine].multiplexer.saved_machines():
            names.append(name := f"{machine}/{label}")
            host = self._reach(label, destination)
            self._built.setdefault(name, Panes(name, host, multiplexer, self._harnesses, self._clock))
        return names

    def _start_saved(self, machine: str) -> dict[str, Future[Survey]]:
        return {name: _start(partial(self._survey, name)) for name in self._discover(machine)}

    def _survey(self, machine: str) -> Survey:
        panes, targets = self._panes(machine), self._targets(machine)
        try:
            sightings = panes.sightings()
        except Refusal:
            if targets or "machines" in self._policy.model_fields_set:
                raise
            return [], {}  # a policy that speaks of no pane and no machine does not miss tmux
        found = self.look(machine, list(targets.values()))
        return sightings, {name: found[target].session for name, target in targets.items() if target in found}


def _start(work: Callable[[], T]) -> Future[T]:
    """In a thread that nothing waits for, unlike a pool's, so that a dead machine holds up no answer and no exit."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _result(machine: str, future: Future[T], deadline: float) -> T | Reason:
    try:
        return future.result(max(0, deadline - time.monotonic()))
    except Refusal as refusal:
        return refusal.reason
    except TimeoutError:
        return Reason(Kind.TIMEOUT, f"{machine} did not answer in time.", "Check that it is up and can be reached.")
