"""Small named values. Each is declared here with its type, and is checked when it is read."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar, get_args

from pydantic import TypeAdapter
from sqlalchemy import bindparam, select

from bot.domain.audit.chain import Head
from bot.domain.errors import Reason
from bot.domain.guard.record import ItemActs, Traffic
from bot.domain.handoffs.window import PoolTrouble
from bot.domain.passkeys.model import Challenge, Link, Passkey
from bot.domain.policy.history import Span
from bot.domain.values import Value
from bot.store.tables.columns import meta
from bot.store.tables.rows import Rows

T = TypeVar("T")
_GET = select(meta.c.value).where(meta.c.key == bindparam("name"))


class LabelPin(NamedTuple):
    id: int
    since: float  # when the name came to stand for this label; 0 for the first that was seen


class Outage(Value):
    since: float
    reason: Reason
    is_refusal: bool = False  # it will not pass by itself


class Erasure(Value):
    handoff_ids: tuple[str, ...]
    hook_folders: tuple[str, ...]


class PollState(Value):
    cursor: float
    labels: list[str]  # the authorizing labels whose items have been listed
    seen: Mapping[str, str] = {}  # the fingerprints of the items near the cursor


@dataclass
class Entry(Rows, Generic[T]):
    name: str
    key: "Key[T]"

    def of(self, *subject: object) -> "Entry[T]":
        """Give the entry of the same kind that is about this subject."""
        return replace(self, name=" ".join(map(str, [self.name, *subject])))

    def get(self) -> T:
        """Read its value, or its default if it has none."""
        return self.key.adapter.validate_json(self.connection.scalar(_GET, {"name": self.name}) or self.key.default)

    def set(self, value: T) -> None:
        """Store its value."""
        self._put(meta, key=self.name, value=self.key.adapter.dump_json(value).decode())

    def delete(self) -> None:
        """Take its value away, which leaves the default."""
        self.connection.execute(meta.delete().where(meta.c.key == self.name))


class Key(Generic[T]):
    def __init__(self, name: str, default: str = "null") -> None:
        self.name, self.default = name, default  # the default is JSON, like what is stored

    @cached_property
    def adapter(self) -> TypeAdapter[T]:
        """What reads and writes values of its type."""
        return TypeAdapter(get_args(vars(self)["__orig_class__"])[0])

    def __get__(self, rows: Rows, _: type) -> Entry[T]:
        return Entry(rows.connection, rows.now, self.name, self)


class Meta(Rows):
    head = Key[Head | None]("head")  # of the audit log
    audit_fault = Key[str | None]("audit_fault")
    recovered_after = Key[int]("recovered_after", "0")  # the last record before the newest `audit recover`
    epoch = Key[float | None]("epoch")  # the first run or the last restore. No older label or command counts
    plain_words_since = Key[float]("plain_words_since", "0")  # no older plain comment or review goes to an agent
    restored_at = Key[float]("restored_at", "0")
    swept_at = Key[float]("swept", "0")  # `of` a pool: when the windows that a restore left behind were closed
    policy_digest = Key[str | None]("policy")
    policy_problem = Key[str | None]("policy_problem")
    policy_since = Key[Mapping[str, float]]("since", "{}")  # when each entry of the policy began to count
    policy_ended = Key[Sequence[Span]]("policy_ended", "[]")  # the entries that it has lost
    paused_at = Key[float | None]("paused_at")
    pool_troubles = Key[dict[str, PoolTrouble]]("pool_troubles", "{}")  # by pool
    gh_logins = Key[dict[str, set[str]]]("gh_logins", "{}")  # whom `gh` has been set up for, by machine
    pools_with_login = Key[set[str]]("pools_with_login", "[]")  # confined pools whose last probe reached a GitHub login
    passkeys = Key[dict[str, Passkey]]("passkeys", "{}")  # by id, the removed ones too
    challenges = Key[dict[str, Challenge]]("challenges", "{}")  # by nonce, until each is used
    enrolment_links = Key[dict[str, Link]]("enrolment_links", "{}")  # by the hash of the secret
    erasures = Key[list[Erasure]]("erasures", "[]")  # those that have yet to reach the files
    user_ids = Key[dict[str, int]]("pins", "{}")  # by an approver's login
    renames = Key[dict[str, str]]("renames", "{}")  # a repository's new name, and the one that the policy knows
    moved_to = Key[str | None]("moved_to")  # the database that has taken this one's place
    alive_at = Key[float | None]("alive_at")
    summary_at = Key[float]("summary_at", "0")  # the time up to which the daily summaries tell
    forgot_at = Key[float]("forgot_at", "0")
    github_outage = Key[Outage | None]("github_outage")
    machine_outages = Key[dict[str, Outage]]("machine_outages", "{}")
    departed = Key[dict[str, str]]("departed", "{}")  # by running handoff, the login of its approver who has left
    repository_name = Key[str | None]("repository")  # `of` its id
    label_pins = Key[dict[str, LabelPin]]("labels", "{}")  # `of` a repository
    poll = Key[PollState | None]("poll")  # `of` a repository
    guard_acts = Key[ItemActs]("guard_acts", "{}")  # `of` an item
    guard_traffic = Key[Traffic]("guard_traffic", "{}")  # `of` an item
    resume_cursor = Key[int]("resume", "0")  # `of` a caller and a repository
    looked_at = Key[tuple[float, float]]("looked_at", "[0, 0]")  # `of` a caller: the ends of their last two visits

    def repository_names(self) -> set[str]:
        """Return the present name of each repository that has been read."""
        query = select(meta.c.value).where(meta.c.key.startswith(f"{self.repository_name.name} "))
        return set(map(json.loads, self.connection.scalars(query)))
