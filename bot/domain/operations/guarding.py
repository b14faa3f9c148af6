"""What a guard asks of the service. These have no command and no MCP tool, and only a guard's token may use them."""

from dataclasses import dataclass
from typing import Literal

from bot.domain.operations.base import Operation

Action = Literal[
    "push",
    "upload",
    "open_pull",
    "edit_pull",
    "mark_pull",
    "comment",
    "add_labels",
    "remove_labels",
    "close",
    "merge",
]
Ending = Literal["done", "failed", "unknown"]


@dataclass(frozen=True)
class Act:
    """One write that an agent asks for, whether it came from git, REST or GraphQL."""

    action: Action
    repo: str = ""  # with `number`, its target. git's acts have none, as they reach only the handoff's repository
    number: int | None = None
    node: str = ""  # GraphQL's id of the target, from which the service fills in `repo` and `number`
    ref: str = ""  # that a push moves, or that a new pull request comes from
    base: str = ""  # that a pull request is to go to
    commit: str = ""  # that is pushed, or that a merge expects
    labels: tuple[str, ...] = ()
    label_nodes: tuple[str, ...] = ()  # from which the service fills in `labels`


class GuardCall(Operation):
    roles, example, read_only = ("guard",), "", False


class AllowRead(GuardCall):
    """Ask whether the agent may still read, and get a token that can read only its repository."""

    command = "guard read"

    refused_token: str = ""  # the last one, if GitHub no longer takes it


class BeginWrite(GuardCall):
    """Have a write judged and put on record. It may be passed on only if this succeeds."""

    command = "guard begin"

    act: Act
    is_trial: bool = False  # only judge it, as a push is judged before its objects are read and again after


class EndWrite(GuardCall):
    """Put the outcome of a write on record."""

    command = "guard end"

    audit_id: str
    ending: Ending
    detail: str = ""
    opened: int | None = None  # the number of a new pull request


class RecordRefusal(GuardCall):
    """Put on record a request that the guard refused by itself, and get the sentence for the agent."""

    command = "guard refuse"

    request: str
    why: str
