"""Who is asking."""

from dataclasses import dataclass
from typing import Literal

IssuedRole = Literal["owner", "coordinator", "agent", "auditor"]  # those that `token create` offers
Role = Literal[IssuedRole, "guard"]  # only the service issues a guard's token, for one window
SERVICE = "service"  # the actor of what Coordinator does by itself


@dataclass(frozen=True)
class Signature:
    """An approver's passkey has signed it. The assertion is in the audit record."""

    passkey: str
    login: str
    audit_id: str
    agents: tuple[str, ...] = ()  # that it may go to


@dataclass(frozen=True)
class Written:
    """A comment or a review on GitHub in which an approver wrote something, as it read then."""

    item: str
    id: int
    digest: str
    is_review: bool = False


@dataclass(frozen=True)
class Caller:
    """Whoever makes a request: the holder of a token, or an approver on GitHub."""

    name: str  # as the audit log shows it
    role: Role
    agent: str | None = None
    login: str | None = None  # of an approver who acts on GitHub. The holder of a token has none

    belongs_to: str | None = None  # the approver whose token it is
    borrowed: bool = False  # another token acts for this agent
    signature: Signature | None = None  # of this very request
    sources: tuple[Written, ...] = ()  # where on GitHub they wrote this request

    @classmethod
    def on_github(cls, login: str, *sources: Written) -> "Caller":
        """Give the approver with this login, who acts through these comments or reviews."""
        return cls(f"@{login}", "owner", login=login, sources=sources)

    @classmethod
    def signing(cls, signature: Signature, *sources: Written) -> "Caller":
        """Give the approver whose passkey has signed a request, which was written in these comments or reviews."""
        return cls(f"@{signature.login}", "owner", belongs_to=signature.login, signature=signature, sources=sources)

    @property
    def identity(self) -> str:
        """The party that they are in a handoff. All tokens of one agent are one party."""
        return agent_identity(self.agent) if self.agent else self.name

    @property
    def is_owner(self) -> bool:
        """Whether they have the owner's role."""
        return self.role == "owner"


def login_in(name: str) -> str | None:
    """The login in a stored name, if `Caller.on_github` gave it."""
    return name[1:] if name.startswith("@") else None


def agent_identity(name: str) -> str:
    """Give the party that the agent of this name is."""
    return f"agent:{name}"
