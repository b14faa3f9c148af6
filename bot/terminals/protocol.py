"""The seams inside `terminals`: a host runs commands, a multiplexer has panes, a harness knows one agent program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from bot.domain.agents import AgentState, Delivery, Mark, ModelFault, Tokens, Turn


@dataclass(frozen=True)
class Ran:
    """What came of running a command."""

    code: int
    out: bytes
    err: str


@dataclass(frozen=True)
class Process:
    """A process on a pane's terminal."""

    pid: int
    started_at: float  # on this host's clock
    start_token: str  # the start time as its own machine counts it, which is the same at every look
    argv: tuple[str, ...]
    foreground: bool  # it is running, and in the process group that has the pane's keyboard
    parent: int = 0
    reads_terminal: bool = False  # its standard input is known to be the pane's terminal

    @property
    def probed(self) -> bool:
        """It was seen on its host, so its files can be read there. Otherwise Herdr has only told of it."""
        return bool(self.start_token)


class Host(Protocol):
    """A machine. Every method raises a `timeout` or `command_failed` Refusal if it cannot be reached."""

    @property
    def name(self) -> str:
        """What the machine is called in messages."""

    def run(self, argv: Sequence[str], *, stdin: bytes = b"", cwd: str | None = None, timeout: float = 10) -> Ran:
        """Run a command, and wait for it."""

    def read(self, path: str, start: int = 0, limit: int = 4 << 20) -> bytes | None:
        """Up to `limit` bytes from `start`, which counts from the end if negative. None if there is no such file."""

    def size(self, path: str) -> int | None:
        """Return a file's size, or None if there is no such file."""

    def glob(self, folder: str, pattern: str) -> list[str]:
        """Files under `folder` that match a shell pattern such as `*/abc.jsonl`, oldest change first."""

    def environ(self, pid: int) -> dict[str, str]:
        """A process's environment, or at least the user's HOME where that cannot be read."""

    def processes(self, terminals: Mapping[str, int]) -> dict[str, tuple[Process, ...]]:
        """The live processes on each terminal, parents first. A terminal is its device's path and its first pid."""

    def close(self) -> None:
        """Let go of any connection."""


@dataclass(frozen=True)
class Screen:
    """What a pane shows."""

    text: str  # as `capture-pane -e` gives it, with styles
    title: str = ""


@dataclass(frozen=True)
class Pane:
    """One look at a terminal in a multiplexer."""

    id: str
    screen: Screen
    cwd: str | None
    processes: tuple[Process, ...]  # those on the pane's terminal, parents first
    obstacle: str = ""  # why typing would go astray, such as "input is turned off"
    terminal: str | None = None  # this and the rest are what Herdr knows by itself
    agent: str | None = None
    conversation: str | None = None
    state: AgentState | None = None
    state_change_seq: int | None = None
    tty: str = ""  # empty where its host is out of reach
    scrolled: int = 0  # how many lines have left the top of the screen. This and the rest are what tmux knows
    size: str = ""
    column: int | None = None  # the cursor's
    stamp: str = ""  # what must still be so at the moment of a paste


@dataclass(frozen=True)
class Reading:
    """What a harness makes of an agent."""

    state: AgentState
    detail: str = ""  # fixed words, never pane text
    limited_until: str | None = None
    conversation: str | None = None
    held: bool = False  # under its limit there is no empty prompt: it retries, say
    occupied: bool = False  # under its limit it is known to be in a turn, or to have text in its prompt
    limited_since: float | None = None  # where the agent's own records tell
    fault: ModelFault | None = None  # set only once the program has given up, and waits at an empty prompt
    is_settled: bool = False  # the program has finished starting, if it was started as a pool starts it

    @property
    def at_prompt(self) -> bool:
        """Whether it shows an empty prompt, though perhaps under a fault or a limit that ends at a stated time."""
        under_limit = self.state is AgentState.LIMITED and bool(self.limited_until) and not self.held
        return self.state.ready or under_limit or self.fault is not None


PANE_CHANGED = Delivery(outcome="agent_blocked", detail="The pane changed just before the paste.")


class Multiplexer(Protocol):
    def version(self) -> str:
        """Return its name and version, such as "tmux 3.3a". Refuse if it cannot be used."""

    def require_usable(self) -> None:
        """Refuse unless a window could be opened now."""

    def saved_machines(self) -> list[tuple[str, str, "Multiplexer"]]:
        """Return the other machines that it knows: the label, ssh destination and multiplexer of each."""

    def panes(self) -> list[Pane]:
        """Return a look at every pane."""

    def find(self, targets: Sequence[str]) -> dict[str, Pane]:
        """Return the panes that exactly these targets name. A target that names none is left out."""

    def lasting_target(self, pane_id: str) -> str:
        """Return a target that still names this pane after the multiplexer has restarted."""

    def prompt(self, pane: Pane, text: str, *, starts_turn: bool = True) -> Delivery | None:
        """Paste the text and submit it, once. None means that it was written and nothing more is known.

        After a Refusal it may have been written.
        """

    def wait(self, pane: Pane, seconds: float) -> None:
        """Return once the agent is not working, or at once if that cannot be told from here."""

    def read(self, pane_id: str, lines: int) -> str:
        """Return the last lines of a pane, without styles."""

    def window_target(self, pool: str, window: str) -> str:
        """Return what `find` takes for the agent in a pool's window."""

    def open_window(self, pool: str, window: str, launch: Sequence[str]) -> None:
        """Run the launch's command in a new window of the pool. It starts in `/`, with no shell behind it."""

    def windows(self, pool: str) -> list[str]:
        """List the windows that `open_window` has made for a pool, and in which their launch still runs."""

    def revived_windows(self, pool: str) -> list[str]:
        """List the pool's windows that the multiplexer has brought back by itself, without their launch."""

    def close_window(self, pool: str, window: str, *, only_revived: bool = False) -> None:
        """Close a window that `open_window` made, and end its programs. `only_revived` spares a launch."""

    def attach_command(self, pool: str, window: str | None) -> list[str]:
        """Return the command by which a person sees the window, or all of the pool's."""


class Harness(Protocol):
    """The reader of one agent program's screen and records."""

    @property
    def name(self) -> str:
        """The program's name in a policy."""

    @property
    def reset(self) -> str | None:
        """What to submit for a fresh context."""

    @property
    def herdr_knows_conversation(self) -> bool:
        """Whether Herdr follows the program into a new conversation, so that its word can stand in for a record."""

    def runs(self, process: Process) -> bool:
        """Say whether the process is this program."""

    def classify(self, screen: Screen) -> Reading:
        """Judge by the screen alone."""

    def observe(self, host: Host, process: Process, pane: Pane) -> Reading:
        """Judge by the screen and by what the agent publishes. Idle needs both to agree."""

    def mark(self, host: Host, process: Process, pane: Pane) -> Mark:
        """Note where the agent's records stand, just before a send."""

    def turn(self, host: Host, process: Process, pane: Pane, text: str, mark: Mark) -> Turn:
        """Look for `text` in the agent's hook log and transcript since `mark`."""

    def count_tokens(self, host: Host, env: Mapping[str, str], conversation: str) -> Tokens | None:
        """Add up a conversation's tokens from the records of a process that has or had these variables."""
