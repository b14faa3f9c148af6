"""Stacking: work that starts from the unmerged pull request of its dependency, and follows that as it changes."""

from typing import Literal

from pydantic import BaseModel

from bot.domain.values import Value


class Base(Value):
    """The unmerged work of another handoff, at one commit."""

    handoff_id: str
    task: str
    pull: str
    branch: str
    head: str
    restacks: int = 0  # how often Coordinator had told its agent to move it by then


FootingState = Literal[
    "firm",
    "moving",  # the base is being changed, and is not green again yet
    "rewritten",  # commits that this work builds on were taken off the base while its agent worked
    "lost",  # what it builds on will not reach the trunk
]


class Footing(Value):
    """What stacked work belongs on. Once the work's own pull request is merged, it is where that has got to."""

    trunk: str  # the branch that the bottom of the stack goes to
    base: Base | None = None  # None: all that was beneath it is in the trunk
    state: FootingState = "firm"
    landed_as: str = ""  # the commit with which the last base reached the trunk
    beneath: tuple[str, ...] = ()  # the pull requests to merge before the base's, bottom first
    landed: tuple[str, ...] = ()  # those of the stack that have reached the trunk
    is_cut_off: bool = False  # further down, a base is lost, and the work that stands on that has called the owner

    @property
    def branch(self) -> str:
        """The branch to which the work's pull request belongs."""
        return self.base.branch if self.base else self.trunk

    @property
    def commit(self) -> str:
        """The commit that the work's branch is to contain, if one is known."""
        return self.base.head if self.base else self.landed_as

    @property
    def key(self) -> str:
        """A name for this place. An agent is told once to move its work to each."""
        return f"{self.branch}@{self.commit}"

    @property
    def unmerged(self) -> list[str]:
        """The pull requests that are to be merged before the work's own, bottom first."""
        return [*self.beneath, self.base.pull] if self.base else []


class Stack(BaseModel):
    """How one handoff is stacked."""

    below: tuple[Base, ...]  # all that was beneath it when it began, bottom first
    first: Footing  # the one that its brief names
    footing: Footing  # as GitHub last showed it
    built_on: str  # the newest commit in its branch that is other work. Its own commits come after it
    has_other_dependencies: bool = False  # which are in the trunk, and which its base may lack
    is_followed: bool = True  # its pull request goes to the footing's branch, and has the footing's commit
    can_rebase: bool = True  # its own commits follow `built_on` in one line, so a rebase takes them all and no other
    is_released: bool = False  # an owner has said to go on although the base was lost or rewritten

    @property
    def is_settled(self) -> bool:
        """Whether its agent has nothing to do about its base, and nothing is about to come."""
        return self.footing.state == "firm" and self.is_followed

    @property
    def is_in_trouble(self) -> bool:
        """Whether only an owner can say how it goes on."""
        return self.footing.state in ("rewritten", "lost")

    @property
    def branches(self) -> set[str]:
        """The branches to which its agent may have been told to open its pull request."""
        return {self.first.branch, self.first.trunk, self.footing.branch, self.footing.trunk}

    @property
    def handoff_ids(self) -> set[str]:
        """The handoffs whose changes concern it."""
        return {base.handoff_id for base in (*self.below, self.footing.base) if base}
