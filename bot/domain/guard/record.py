"""What has passed the guard on one item, by which an agent's acts are told from those of the login that it used."""

from typing import TypeVar

from pydantic import BaseModel

from bot.domain.authorization.labels import CLOCK_SLACK
from bot.domain.items import Actor, Edit, Event, Item, PullRequest
from bot.domain.operations.guarding import Action, Ending

Entry = TypeVar("Entry", Event, Edit)

WRITES_PER_HOUR = 300
AUDITED_REFUSALS_PER_HOUR = 30
_LONGEST_WRITE = 120  # seconds for which a write whose outcome is unknown may still take effect
_MOST_KEPT = 100  # of each action

# The entries that each action leaves in an item's history.
TRACES: dict[Action, tuple[str, ...]] = {
    "add_labels": ("labeled",),
    "remove_labels": ("unlabeled",),
    "close": ("closed",),
    "merge": ("merged", "closed"),
    "edit_pull": ("edited", "renamed"),
}


def name_agent(account: Actor | None) -> Actor:
    """Return the actor that stands for an agent under this account. It has no id, and is no person and no approver."""
    return Actor(id=0, login=f"{account.login if account else 'ghost'}[agent]", is_bot=True)


class PassedAct(BaseModel):
    audit_id: str
    action: Action
    labels: tuple[str, ...] = ()
    began_at: float
    ended_at: float | None = None

    def explains(self, trace: str, at: float, label: str | None) -> bool:
        """Tell whether this act may have left that entry in the item's history."""
        until = self.ended_at or self.began_at + _LONGEST_WRITE
        is_same_label = label is None or label.casefold() in map(str.casefold, self.labels)
        return (
            trace in TRACES[self.action] and is_same_label and self.began_at - CLOCK_SLACK <= at <= until + CLOCK_SLACK
        )


class ItemActs(BaseModel):
    passed: list[PassedAct] = []  # each is stored before it happens, so no reading of GitHub can come first
    opened: dict[str, str] = {}  # the pull requests that were opened for this item, each with its handoff's id

    def add(self, act: PassedAct) -> None:
        """Keep an act, and drop the oldest of its kind beyond the limit."""
        dropped = [each for each in self.passed if each.action == act.action][: 1 - _MOST_KEPT]
        self.passed = [*(each for each in self.passed if each not in dropped), act]

    def settle(self, audit_id: str, ending: Ending, now: float) -> None:
        """Note how an act ended. One that failed has left no trace."""
        for act in [each for each in self.passed if each.audit_id == audit_id]:
            if ending == "failed":
                self.passed.remove(act)
            elif ending == "done":
                act.ended_at = now

    def attribute_item(self, item: Item) -> Item:
        """Return the item with the agent as the actor of each event and edit that it made."""
        if not self.passed:
            return item
        events = [
            self._disown(each) if self._explains(each.action, each.at, each.label) else each for each in item.events
        ]
        edits = [self._disown(each) if self._explains("edited", each.at) else each for each in item.edits]
        return item.model_copy(update={"events": tuple(events), "edits": tuple(edits)})

    def attribute_pull(self, pull: PullRequest) -> PullRequest:
        """Return the pull request with the agent as its merger, if it was."""
        if pull.merged_at and self._explains("merged", pull.merged_at):
            return pull.model_copy(update={"merged_by": name_agent(pull.merged_by)})
        return pull

    def _explains(self, trace: str, at: float, label: str | None = None) -> bool:
        return any(act.explains(trace, at, label) for act in self.passed)

    @staticmethod
    def _disown(entry: Entry) -> Entry:
        is_persons = entry.actor and not entry.actor.is_bot
        return entry.model_copy(update={"actor": name_agent(entry.actor)}) if is_persons else entry


class Traffic(BaseModel):
    """What the guards of one item's handoffs have sent in the present hour, and which writes have not ended."""

    hour_began_at: float = 0
    writes: int = 0
    refusals: int = 0
    under_way: dict[str, tuple[Action, str | None]] = {}  # by audit id: its action, and the item that it is on

    def turn_hour(self, now: float) -> None:
        """Start counting anew if the hour is over."""
        if now - self.hour_began_at >= 3600:
            self.hour_began_at, self.writes, self.refusals = now, 0, 0
