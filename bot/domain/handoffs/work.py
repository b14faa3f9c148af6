"""What an agent made of a handoff."""

from typing import Literal

from pydantic import BaseModel

from bot.domain.agents import Artifact, Tokens
from bot.domain.handoffs.observations import Outlook
from bot.domain.items import PullRequest
from bot.domain.values import Value


class Evidence(Value):
    summary: str = ""
    artifacts: tuple[Artifact, ...] = ()
    source_refs: tuple[str, ...] = ()
    reported: bool = False  # by the agent, rather than found on GitHub


class Violation(Value):
    kind: Literal["boundary_violation", "unattributed"]
    action: str
    login: str
    at: float


class Note(Value):
    kind: str
    text: str
    by: str
    at: float
    only_for: str | None = None  # an agent's note that no passkey has signed is shown to no other agent


class Work(BaseModel):
    evidence: Evidence | None = None
    reported_at: float = 0
    pulls: list[PullRequest] = []
    pulls_changed_at: float = 0  # when they were last seen to get a new commit, or a merge to be tried anew
    reworked_heads: list[str] = []
    ready_at: float | None = None  # from then on, `revise` carries approvers' plain comments on its pull request
    as_dependants_know_it: str = ""  # a digest of what matters to work that is stacked on it, or waits to be
    missing: list[str] = []  # on GitHub
    changed_artifacts: list[str] = []  # as of the last try to verify
    violations: list[Violation] = []
    unchecked: list[str] = []  # what the verdict does not rest on, in sentences
    remarks: list[str] = []  # what else the status has to say, in sentences
    outlook: Outlook | None = None  # since it was last completed
    verified_by: str | None = None
    tokens: dict[str, Tokens] = {}  # the latest count of each of its agent's conversations
