"""One write to GitHub, from the wish to the result."""

from typing import Literal

from pydantic import BaseModel

from bot.domain.errors import Reason, WaitKind
from bot.domain.operations import results
from bot.domain.roles import SERVICE

# One that is `held` is not in the outbox yet, but in the owner request to allow it.
WriteState = Literal["held", "pending", "unknown", "done", "failed", "cancelled"]


class Obstacle(BaseModel):
    """Why GitHub refuses a write until a person acts."""

    cause: str
    since: float
    tries: int = 0  # since the cause was last seen to stand


class Write(BaseModel):
    """One comment, label change or new issue that is to be written to GitHub, and how far it has got."""

    key: str  # wishes with one key are one write
    kind: Literal["comment", "label_add", "label_remove", "issue"]
    item: str  # for a new issue, the repository
    by: str
    handoff_id: str | None = None
    reason: str | None = None
    text: str = ""
    title: str = ""
    labels: tuple[str, ...] = ()
    decision: str | None = None  # that a delegated label cites
    confirmed_by: str | None = None

    order: float = 0  # when it was first stored
    state: WriteState = "pending"
    audit_id: str | None = None
    body: str = ""  # as last posted
    posted: str = ""  # the digest of the `text` in that body
    seals: list[str] = []  # of the tries with an unknown result. Each is unique, which is how such a try is found
    comment_id: int | None = None
    url: str | None = None
    failure: Reason | None = None  # of the last try
    obstacle: Obstacle | None = None

    @property
    def is_over(self) -> bool:
        """Whether it is done, has failed or was cancelled."""
        return self.state in ("done", "failed", "cancelled")

    @property
    def is_kept_current(self) -> bool:
        """Whether Coordinator edits the comment: it is an item's status, or the call for permission requests."""
        return self.key == status_key(self.item) or f":{WaitKind.PERMISSION_REQUEST}:" in self.key

    def as_json(self) -> results.Write:
        """Return it as the API shows it."""
        asked = self.model_dump(
            mode="json", include={"kind", "item", "by", "title", "text", "labels", "reason", "handoff_id"}
        )
        return {"write_id": self.key, "write": asked | {"state": self.state}, "url": self.url}


def own_comment(key: str, item: str, text: str, *, reason: str | None = None, handoff_id: str | None = None) -> Write:
    """Make the write for a comment of Coordinator's own."""
    return Write(key=key, kind="comment", item=item, by=SERVICE, text=text, reason=reason, handoff_id=handoff_id)


def status_key(item: str) -> str:
    """Return the key of the write that is an item's status comment."""
    return f"status:{item}"


def draft_key(handoff_id: str) -> str:
    """Return the key of the write that shows a handoff's draft."""
    return f"draft:{handoff_id}"
