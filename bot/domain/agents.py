"""What a look at an agent's pane shows, and what came of typing into it."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from bot.domain.errors import Reason
from bot.domain.operations import results
from bot.domain.values import Value


class AgentState(StrEnum):
    """What an agent is doing, as far as typing into its pane is concerned."""

    IDLE = "idle"
    DONE = "done"
    WORKING = "working"
    TYPING = "typing"
    BLOCKED = "blocked"
    LIMITED = "limited"
    UNKNOWN = "unknown"

    @property
    def ready(self) -> bool:
        """Whether an agent in this state may be given a brief."""
        return self in (AgentState.IDLE, AgentState.DONE)


class ModelFault(StrEnum):
    """The kind of fault in which an agent's last turn ended."""

    PASSING = "passing"  # overloaded, a 5xx, a rate limit with no reset time, or a lost connection
    FULL_CONTEXT = "full_context"
    LASTING = "lasting"  # waiting cannot mend it: the program is logged out, or there is no credit


INBOX = "inbox"  # in the place of a machine, for an agent that fetches its work


class Session(Value):
    """One conversation of one agent process."""

    machine: str  # a machine of the policy, or "<that>/<label>" for one of Herdr's saved machines
    host: str
    agent_id: str  # the pane's id: "%3" under tmux
    harness: str
    process: str  # differs after a restart: pid and start time, or Herdr's terminal id and pid
    conversation: str | None = None  # the agent's own session id; some have none before their first prompt

    @property
    def has_pane(self) -> bool:
        """Whether it runs in a multiplexer, where it can be looked at and typed into."""
        return self.machine != INBOX

    @property
    def session_id(self) -> str:
        """The public id of the session."""
        return f"{self.conversation}@{self.process}" if self.conversation else self.process

    @property
    def address(self) -> str:
        """The pane as an owner reads it, and names it in a confirmation. A host's name can change, so it is no key."""
        return f"{self.host}/{self.agent_id}"

    @property
    def pane_key(self) -> str:
        """The pane as leases and stored records know it, whatever its host is called today."""
        return f"{self.machine}/{self.agent_id}"

    def as_json(self) -> results.Pane:
        """Return the public fields that name this session."""
        machine = None if self.machine == "local" else self.machine
        return results.Pane(
            machine=machine, host=self.host, agent_id=self.agent_id, session_id=self.session_id, harness=self.harness
        )


class Sighting(Value):
    """A known agent program, alive in a pane. It is `unknown` while it is not the pane's foreground process."""

    session: Session
    state: AgentState
    detail: str = ""  # fixed words for why: "a permission dialog", "copy mode". Never pane text, as it goes to GitHub
    limited_until: str | None = None  # the reset time as the agent words it
    fault: ModelFault | None = None  # set only once the program has given up, and waits at an empty prompt
    started_at: float  # on this host's clock
    is_settled: bool = False  # a pool's agent has shown that it takes input, and that no start-up dialog is to come
    cwd: str | None = None
    pid: int | None = None
    state_change_seq: int | None = None  # where the multiplexer counts changes itself


class MachineStatus(Value):
    """The last look at one machine's agents, by their names."""

    at: float
    agents: dict[str, Sighting] = Field(default_factory=dict)
    changes: dict[str, int] = Field(default_factory=dict)  # how often the state of each has been seen to change
    fault: Reason | None = None


class Inventory(Value):
    """All the agents that were found on all machines."""

    sightings: tuple[Sighting, ...]
    names: dict[str, Session]  # the policy's agents that were found
    unreachable: dict[str, str]  # machine: why


Receipt = Literal["hook", "transcript", "state", "fetch", "call"]
Outcome = Literal["delivered", "unknown_delivery", "agent_prompt_stalled", "agent_blocked", "agent_not_found"]
NOTHING_WRITTEN = ("agent_blocked", "agent_not_found")

Mark = dict[str, str | int | float | None]
"""Where an agent's records stood just before a send. Only `terminals` reads it."""


class Delivery(Value):
    """What came of typing one message."""

    outcome: Outcome
    receipt: Receipt | None = None
    detail: str = ""


class Turn(Value):
    """What the agent's own records say of a message since its mark."""

    receipt: Receipt | None = None
    ended: bool = False  # the turn that the message started is over
    reply: str | None = None


class Tokens(Value):
    """What a model was sent and what it wrote, as the agent program counted it."""

    input: int = 0  # without those that were read from the model's cache
    cached: int = 0
    output: int = 0

    @property
    def total(self) -> int:
        """All of the tokens together."""
        return self.input + self.cached + self.output

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            input=self.input + other.input, cached=self.cached + other.cached, output=self.output + other.output
        )

    def __sub__(self, other: "Tokens") -> "Tokens":
        """Return the growth since an earlier count. None of it is negative."""
        return Tokens(
            input=max(0, self.input - other.input),
            cached=max(0, self.cached - other.cached),
            output=max(0, self.output - other.output),
        )


class Artifact(Value):
    """A file or folder as it was at one moment, on the machine where it lies."""

    path: str  # absolute
    machine: str
    kind: Literal["file", "folder", "missing"]
    size: int = 0
    sha256: str = ""  # of the file, or of the folder's tree without .git
    commit: str | None = None
    dirty: bool | None = None
