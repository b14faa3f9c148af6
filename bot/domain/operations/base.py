"""What every operation is made of: plain dataclasses, so that a `heartbeat` waits for no library to load."""

from dataclasses import MISSING, dataclass, field
from typing import Any, ClassVar, dataclass_transform

from bot.domain.roles import Role

SCHEMA_VERSION = 1

EVERYONE: tuple[Role, ...] = ("owner", "coordinator", "agent", "auditor")
ACTORS: tuple[Role, ...] = ("owner", "coordinator", "agent")
OVERSEERS: tuple[Role, ...] = ("owner", "coordinator", "auditor")
LEADS: tuple[Role, ...] = ("owner", "coordinator")
WORKERS: tuple[Role, ...] = ("owner", "agent")
OWNER: tuple[Role, ...] = ("owner",)


def argument(help_: str, default: Any = MISSING) -> Any:
    """A positional argument on the command line."""
    return field(default=default, metadata={"help": help_})


def option(flag: str, help_: str, default: Any = None) -> Any:
    """A flag on the command line. One with a tuple for its default may be repeated."""
    return field(default=default, metadata={"help": help_, "flag": flag})


@dataclass_transform(kw_only_default=True, frozen_default=True)
@dataclass(frozen=True, kw_only=True)
class Operation:
    __pydantic_config__: ClassVar[Any] = {"extra": "forbid"}

    command: ClassVar[str]  # as typed. With "_" for a space, it is also the route and the MCP tool
    roles: ClassVar[tuple[Role, ...]]
    example: ClassVar[str]
    read_only: ClassVar[bool] = True
    idempotent: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True)(cls)


class Change(Operation):
    read_only = False
    idempotent = False

    idempotency_key: str | None = option("--idempotency-key", "A repeat with this key gets the first answer again")


def route(operation: type[Operation]) -> str:
    """Give the last part of an operation's address in the API."""
    return operation.command.replace(" ", "_")


ID_HELP = "The handoff's id, its first six or more characters, or its item"
ITEM_HELP = "OWNER/REPO#N, or the item's URL"
EXAMPLE_ID = "3f9a1c07be52d481"


class OnHandoff(Change):
    example = EXAMPLE_ID

    id: str = argument(ID_HELP)
