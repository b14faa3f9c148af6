"""The window and worktree that a pool gives a handoff."""

from typing import Literal

from pydantic import BaseModel

from bot.domain.errors import Reason
from bot.domain.values import Value

# Each is stored before the act that it calls for, so a crash between two acts repeats one and leaves nothing astray.
Stage = Literal[
    "starting",  # make the worktree, and open the window
    "launched",  # wait until the agent shows its prompt
    "open",
    "closing",  # stop the agent, and close the window
    "closed",  # the worktree stays, and the conversation can be resumed there
    "done",  # the worktree is removed, or kept for good
]


class Window(BaseModel):
    pool: str
    name: str
    machine: str
    stage: Stage = "starting"
    since: float
    worktree: str | None = None
    conversation: str | None = None  # to resume
    starts: int = 0  # since a message was last typed there
    failed_at: list[float] = []  # of this start's tries
    kept: str | None = None  # why the worktree was not removed
    screen: str | None = None  # what it showed when its last start failed. It is never posted
    holds_login: bool = True  # its agent can act on GitHub without the guard

    @property
    def agent(self) -> str:
        """The name of its agent, as `pool/window`."""
        return f"{self.pool}/{self.name}"

    @property
    def is_active(self) -> bool:
        """Whether it is open, or on its way there."""
        return self.stage in ("starting", "launched", "open")


class PoolTrouble(Value):
    """Why a pool starts no more agents until the owner says so."""

    reason: Reason
    since: float
