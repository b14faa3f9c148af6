"""GitHub's JSON as Coordinator's values. Call these under `errors.expecting`."""

from datetime import datetime
from typing import Any

from bot.domain import refs
from bot.domain.items import Actor, Change, Comment, Event, Label
from bot.domain.values import Value, canonical, sha256


class App(Value):
    id: int
    slug: str
    login: str
    permissions: dict[str, str]
    events: tuple[str, ...]
    html_url: str


class Installation(Value):
    id: int
    account: str
    permissions: dict[str, str]  # those that the account has accepted, which can trail the App's
    suspended: bool
    html_url: str


class Issue(Value):
    ref: str
    url: str
    body: str
    author: Actor | None


class Delivery(Value):
    event: str
    at: float
    status_code: int  # 0 if the receiver did not answer
    status: str

    @property
    def ok(self) -> bool:
        return 200 <= self.status_code < 300


class Hook(Value):
    url: str  # empty if the App has no webhook
    content_type: str = "json"
    has_secret: bool = False
    deliveries: tuple[Delivery, ...] = ()  # the latest, newest first


def seconds(timestamp: str) -> float:
    if (moment := datetime.fromisoformat(timestamp)).tzinfo is None:
        raise ValueError("a time without a zone")
    return moment.timestamp()


def actor(user: Any) -> Actor | None:
    if user is None or user["login"] == "ghost":  # GitHub's stand-in for every deleted account
        return None
    return Actor(id=user["id"], login=user["login"], is_bot=user["type"] == "Bot")


def graphql_actor(user: Any) -> Actor | None:
    """The same actor as REST gives. Only users and bots have the id that approvers are pinned by."""
    if user is None or user["__typename"] not in ("User", "Bot") or user.get("databaseId") is None:
        return None
    login = f"{user['login'].removesuffix('[bot]')}[bot]" if user["__typename"] == "Bot" else user["login"]
    return actor({"id": user["databaseId"], "login": login, "type": user["__typename"]})


def app(row: Any) -> App:
    return App.model_validate({**row, "login": f"{row['slug']}[bot]"})


def installation(row: Any) -> Installation:
    account = row["account"] or {}
    return Installation(
        id=row["id"],
        account=account.get("login") or account.get("slug", ""),  # an enterprise has a slug
        permissions=row["permissions"],
        suspended=row.get("suspended_at") is not None,
        html_url=row.get("html_url", ""),
    )


def delivery(row: Any) -> Delivery:
    return Delivery.model_validate({**row, "at": seconds(row["delivered_at"])})


def label(row: Any) -> Label:
    return Label(id=row["id"], name=row["name"])


def event(row: Any) -> Event:
    return Event(
        id=row["id"],
        action=row["event"],
        at=seconds(row["created_at"]),
        actor=actor(row.get("actor")),
        label=row["label"]["name"] if row["event"] in ("labeled", "unlabeled") else None,
        via_app=_via_app(row),
        commit=row.get("commit_id"),
    )


def comment(row: Any) -> Comment:
    *_, owner, name, _, number = row["issue_url"].split("/")
    return Comment(
        id=row["id"],
        item=refs.item_ref(f"{owner}/{name}", int(number)),
        url=row["html_url"],
        author=actor(row["user"]),
        body=row.get("body") or "",
        at=seconds(row["created_at"]),
        edited=row["updated_at"] != row["created_at"],
        via_app=_via_app(row),
    )


def issue_ref(row: Any) -> str:
    *_, owner, name = row["repository_url"].split("/")
    return refs.item_ref(f"{owner}/{name}", int(row["number"]))


def issue(row: Any) -> Issue:
    return Issue(ref=issue_ref(row), url=row["html_url"], body=row.get("body") or "", author=actor(row["user"]))


def is_pull(row: Any) -> bool:
    return row.get("pull_request") is not None


def carries(row: Any, name: str) -> bool:
    return any(entry["name"].casefold() == name.casefold() for entry in row["labels"])


def nodes(connection: Any) -> list[Any]:
    """GraphQL may give null for an empty list, and does for an entry that the App may not see."""
    return [node for node in (connection or {}).get("nodes") or () if node]


def change(row: Any) -> Change:
    return Change(
        ref=issue_ref(row),
        updated_at=seconds(row["updated_at"]),
        is_pull=is_pull(row),
        labels=tuple(entry["name"] for entry in row["labels"]),
        fingerprint=sha256(canonical(row)),
    )


def _via_app(row: Any) -> str | None:
    via = row.get("performed_via_github_app")
    return None if via is None else via.get("slug") or "an unnamed App"
