"""GitHub's REST answers: only the fields that Coordinator reads, under its own names."""

from datetime import datetime
from functools import cache
from typing import Annotated, Any, TypeVar

import httpx
from pydantic import AfterValidator, AliasChoices, AliasPath, BeforeValidator, Field, TypeAdapter, model_validator

from bot.domain import refs
from bot.domain.guard.marks import is_marked
from bot.domain.guard.record import name_agent
from bot.domain.items import Actor, Blocker, Change, Comment, Event, Label
from bot.domain.values import Value, canonical, sha256
from bot.github.errors import expecting, malformed

T = TypeVar("T")
_adapter = cache(TypeAdapter)


def parse(shape: type[T], reply: object, within: str | None = None, *, write: bool = False) -> T:
    """Read an answer of GitHub's into that shape, or refuse it as malformed."""
    with expecting(write=write):
        data: Any = reply.json() if isinstance(reply, httpx.Response) else reply
        parsed: T = _adapter(shape).validate_python(data[within] if within else data)  # type: ignore[arg-type]
        return parsed


def source(*path: str, default: object = ...) -> Any:
    """A field that GitHub has under another name, or deeper down."""
    return Field(default, validation_alias=AliasPath(*path))


def _seconds(timestamp: str) -> float:
    if (moment := datetime.fromisoformat(timestamp)).tzinfo is None:
        raise ValueError("a time without a zone")
    return moment.timestamp()


def actor(user: Any) -> Actor | None:
    """Give the actor that a user's fields describe, or None for a deleted account."""
    if user is None or user["login"] == "ghost":  # GitHub's stand-in for every deleted account
        return None
    return Actor(id=user["id"], login=user["login"], is_bot=user["type"] == "Bot")


def _ref(url: str) -> str:
    *_, owner, name, _, number = url.split("/")
    return refs.item_ref(f"{owner}/{name}", int(number))


Time = Annotated[float, BeforeValidator(_seconds)]
Text = Annotated[str, BeforeValidator(lambda text: text or "")]
User = Annotated[Actor | None, BeforeValidator(actor)]
Present = Annotated[bool, BeforeValidator(lambda value: value is not None)]
_Ref = Annotated[str, AfterValidator(_ref)]
_Slug = Annotated[str | None, BeforeValidator(lambda app: None if app is None else app.get("slug") or "an unnamed App")]


class App(Value):
    id: int
    slug: str
    login: Annotated[str, AfterValidator("{}[bot]".format)] = source("slug")
    owner: str = source("owner", "login", default="")  # an enterprise has no login
    permissions: dict[str, str]
    events: tuple[str, ...]
    html_url: str


class Installation(Value):
    id: int
    account: str = Field("", validation_alias=AliasChoices(AliasPath("account", "login"), AliasPath("account", "slug")))
    permissions: dict[str, str]  # those that the account has accepted, which can trail the App's
    suspended: Present = source("suspended_at", default=False)
    html_url: str = ""


class Delivery(Value):
    event: str
    at: Time = source("delivered_at")
    status_code: int  # 0 if the receiver did not answer
    status: str


class Hook(Value):
    url: Text = ""  # empty if the App has no webhook
    content_type: Text = "form"
    has_secret: Annotated[bool, BeforeValidator(bool)] = source("secret", default=False)
    deliveries: tuple[Delivery, ...] = ()  # the latest, newest first


class RepositoryRow(Value):
    id: int
    full_name: str
    is_private: bool = source("private")
    is_archived: bool = source("archived", default=False)


class Mergeable(Value):
    mergeable: bool | None
    mergeable_state: str = "unknown"


class Member(Value):
    id: int
    login: str
    type: str
    role_name: Text = ""  # this and the rest only in a repository's list
    admin: bool = source("permissions", "admin", default=False)
    push: bool = source("permissions", "push", default=False)

    def actor(self) -> Actor:
        """Give the member as an actor."""
        return Actor(id=self.id, login=self.login, is_bot=self.type == "Bot")


class Permission(Value):
    role_name: Text = ""
    permission: str


class Issue(Value):
    id: int
    ref: _Ref = source("url")
    url: str = source("html_url")
    title: str
    body: Text = ""
    author: User = source("user")
    is_open: Annotated[bool, BeforeValidator({"open": True, "closed": False}.get)] = source("state")
    is_pull: Present = source("pull_request", default=False)
    is_locked: bool = source("locked", default=False)
    labels: tuple[Label, ...]
    updated_at: Time
    state_reason: str | None = None
    merged_at: Time | None = source("pull_request", "merged_at", default=None)
    # An Enterprise Server that has no such links gives no counts.
    blockers: int = source("issue_dependencies_summary", "total_blocked_by", default=0)
    open_blockers: int = source("issue_dependencies_summary", "blocked_by", default=0)
    sub_issues: int = source("sub_issues_summary", "total", default=0)
    closed_sub_issues: int = source("sub_issues_summary", "completed", default=0)
    row: object = Field(repr=False)

    @model_validator(mode="before")
    @classmethod
    def _keep_row(cls, row: Any) -> object:
        return {**row, "row": row}

    def carries(self, name: str) -> bool:
        """Tell whether it has that label, in any letter case."""
        return any(label.name.casefold() == name.casefold() for label in self.labels)

    def blocker(self) -> Blocker:
        """Give it as something that other work depends on."""
        completed = self.merged_at is not None if self.is_pull else self.state_reason in (None, "completed")
        return Blocker(ref=self.ref, state="open" if self.is_open else "completed" if completed else "dropped")

    def change(self) -> Change:
        """Give what a poll keeps of it, to tell the next change by."""
        labels, digest = tuple(label.name for label in self.labels), sha256(canonical(self.row))
        return Change(ref=self.ref, updated_at=self.updated_at, is_pull=self.is_pull, labels=labels, fingerprint=digest)


class EventRow(Event):
    action: str = source("event")
    at: Time = source("created_at")
    actor: User = None
    label: str | None = source("label", "name", default=None)
    via_app: _Slug = source("performed_via_github_app", default=None)
    commit: str | None = source("commit_id", default=None)
    item: _Ref | None = source("issue", "url", default=None)  # only in a repository's list

    def event(self) -> Event:
        """Give it as an event of an item's history."""
        if self.action in ("labeled", "unlabeled") and self.label is None:
            raise malformed("an event lacks its label")
        return Event(**vars(self))


class CommentRow(Comment):
    item: _Ref = source("issue_url")
    url: str = source("html_url")
    author: User = source("user")
    body: Text = ""
    at: Time = source("created_at")
    updated_at: Time
    via_app: _Slug = source("performed_via_github_app", default=None)

    def comment(self, *, edited: bool = False, hidden: bool | None = None) -> Comment:
        """Return the comment. One that passed a guard is the agent's, whoever's login it stands under."""
        author = name_agent(self.author) if is_marked(self.body) else self.author
        is_edited = edited or self.updated_at != self.at
        return Comment(**vars(self) | {"author": author, "edited": is_edited, "hidden": hidden})
