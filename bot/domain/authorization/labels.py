"""Whether a label is really an approver's, and whether it still stands for the text."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bot.domain.authorization.item_record import HoldPurpose, ItemRecord, LabelNotice
from bot.domain.errors import Kind, Reason, WaitKind
from bot.domain.handoffs.handoff import Approval, Handoff
from bot.domain.items import Actor, Event, Item
from bot.domain.policy.model import HOLD_LABELS, Policy
from bot.domain.refs import repo_of
from bot.domain.values import iso

HISTORY_LAG = 60  # seconds that an item's events may trail its labels before the event counts as absent
CLOCK_SLACK = 5


@dataclass(frozen=True)
class Basis:
    """What makes someone an approver for a label, and since when the policy has said so."""

    entry: str
    since: float = 0
    autonomy_since: float = 0


@dataclass(frozen=True)
class ItemSnapshot:
    """One reading of an item, with all else that is needed to judge its labels."""

    item: Item
    record: ItemRecord
    policy: Policy
    own_login: str
    now: float
    approvers: Mapping[tuple[str, int], Basis]  # by label and user id
    label_since: Mapping[str, float] = field(default_factory=dict)  # when each name last came to mean another label
    notices: Sequence[LabelNotice] = ()
    delegation: Basis | None = None  # set while the policy's decision stands

    @property
    def labels(self) -> list[str]:
        """The authorizing labels that are on the item."""
        return [label for label in self.policy.labels if self.item.label(label) and self.policy.rule(label, self.repo)]

    @property
    def repo(self) -> str:
        """The item's repository."""
        return repo_of(self.item.ref)

    def basis(self, label: str, actor: Actor | None) -> Basis | None:
        """Return what makes this account an approver for the label, or None. A bot never is one."""
        return self.approvers.get((label, actor.id)) if actor and not actor.is_bot else None

    def is_own(self, actor: Actor | None) -> bool:
        """Tell whether this account is Coordinator's own."""
        return actor is not None and actor.login.casefold() == self.own_login.casefold()


def relabel(label: str) -> str:
    """Return the next step that asks an approver to add the label anew."""
    return f"An approver must remove the label `{label}` and add it again."


def _missing_authorization(message: str, next_step: str) -> Reason:
    return Reason(Kind.AUTHORIZATION_MISSING, message, next_step)


def not_in_policy(repo: str) -> Reason:
    """Return the reason for a repository that the policy does not cover."""
    return _missing_authorization(f"{repo} is not in the policy.", "Add it to `repos` in the policy.")


def check_scope(snapshot: ItemSnapshot) -> Reason | None:
    """Return why the item is out of scope: the policy does not cover it, or it is closed. None if it is in scope."""
    item = snapshot.item
    if not snapshot.policy.covers(snapshot.repo):
        return not_in_policy(snapshot.repo)
    return (
        None
        if item.is_open
        else _missing_authorization(f"{item.ref} is closed.", "Reopen it, then add the label anew.")
    )


def check_label_is_present(snapshot: ItemSnapshot, label: str) -> Reason | None:
    """Return a reason if the label has no rule in this repository or is not on the item, and otherwise None."""
    if not snapshot.policy.rule(label, snapshot.repo):
        return _missing_authorization(
            f"That is not an authorizing label in {snapshot.repo}.", "Use a label that has a rule in the policy."
        )
    if not snapshot.item.label(label):
        return _missing_authorization(
            f"{snapshot.item.ref} does not have the label `{label}`.", "An approver must add it."
        )
    return None


def judge_event(snapshot: ItemSnapshot, label: str, event: Event) -> Basis | Reason:
    """Return what let the one who added the label authorize with it, or the reason why they could not."""
    actor = event.actor
    if event.id in snapshot.record.refused:
        return snapshot.record.refused[event.id]
    if actor is None:
        who = "a deleted account"
    elif snapshot.is_own(actor):
        if snapshot.delegation and _matches_delegated_label(snapshot, label, event):
            return snapshot.delegation
        who = "Coordinator itself, with no delegation in force"
    elif actor.is_bot:
        who = f"the bot `{actor.login}`"
    elif event.via_app:
        who = f"`{actor.login}` through the App `{event.via_app}`"
    elif basis := snapshot.basis(label, actor):
        return basis
    else:
        who = f"`{actor.login}`, who is not an approver"
    return _missing_authorization(f"The label `{label}` was added by {who}.", relabel(label))


def _matches_delegated_label(snapshot: ItemSnapshot, label: str, event: Event) -> bool:
    grant, delegation = snapshot.record.delegated.get(label), snapshot.policy.delegation
    if not grant or not delegation or label not in delegation.labels or grant.decision != delegation.decision:
        return False
    return event.id == grant.event_id if grant.event_id else event.at >= grant.at - CLOCK_SLACK


def judge_label(snapshot: ItemSnapshot, label: str) -> Approval | Reason:
    """Return the approval that the label on the item amounts to, not yet tied to a draft, or why it is none."""
    if reason := check_scope(snapshot) or check_label_is_present(snapshot, label):
        return reason
    item, record = snapshot.item, snapshot.record
    present, events = item.label(label), item.label_events(label)
    assert present
    if not events or events[-1].action != "labeled":
        if snapshot.now - record.unexplained_since.get(label, snapshot.now) < HISTORY_LAG:
            message = f"GitHub does not show yet who added `{label}`."
            return Reason(Kind.GH_ERROR, message, f"Coordinator reads it again. If this lasts: {relabel(label)}")
        return _missing_authorization(
            f"No event shows who added `{label}`: it came from a template or a renamed label.", relabel(label)
        )
    event = events[-1]
    basis = judge_event(snapshot, label, event)
    if isinstance(basis, Reason):
        return basis
    if record.label_ids.get(event.id, present.id) != present.id or event.at < math.floor(
        snapshot.label_since.get(label, 0)
    ):
        return _missing_authorization(
            f"The label `{label}` was renamed or made anew after it was added.", relabel(label)
        )
    assert event.actor
    return Approval(
        item=item.ref,
        url=item.url,
        label=label,
        label_id=present.id,
        event_id=event.id,
        labeled_by=event.actor,
        labeled_at=event.at,
        basis=basis.entry,
        content_digest=item.content_digest,
    )


def disagreements(snapshot: ItemSnapshot) -> list[str]:
    """List the authorizing labels of which the item and its history tell different things.

    The two are read side by side.
    """
    item, found = snapshot.item, []
    changes = [event.action for event in item.events if event.action in ("closed", "reopened")]
    for label in snapshot.policy.labels:
        events = item.label_events(label)
        added = bool(events) and events[-1].action == "labeled"
        open_again = added and not item.is_open and changes[-1:] == ["reopened"]
        if snapshot.policy.rule(label, snapshot.repo) and (added != bool(item.label(label)) or open_again):
            found.append(label)
    return found


def may_be_settling(snapshot: ItemSnapshot, label: str) -> bool:
    """Tell whether a disagreement is young enough to be gone at the next reading."""
    age = snapshot.now - snapshot.record.unexplained_since.get(label, snapshot.now)
    return label in disagreements(snapshot) and age < HISTORY_LAG


def awaited(snapshot: ItemSnapshot) -> list[LabelNotice]:
    """List the label changes that webhooks have told of, and that the history may yet come to show."""

    def is_shown(notice: LabelNotice) -> bool:
        for event in snapshot.item.label_events(notice.label):
            is_same = (event.action, _actor_id(event)) == (notice.action, notice.actor_id)
            if event.at > notice.at + CLOCK_SLACK or (is_same and event.at >= notice.at - CLOCK_SLACK):
                return True
        return False

    recent = (notice for notice in snapshot.notices if snapshot.now - notice.received_at < HISTORY_LAG)
    return [notice for notice in recent if not is_shown(notice)]


def check_history_is_current(snapshot: ItemSnapshot, label: str) -> Reason | None:
    """Return a reason to wait while a webhook tells of a withdrawal or a hold that the history does not show yet."""
    for notice in awaited(snapshot):
        if notice.label not in (label, *HOLD_LABELS):
            continue
        events = snapshot.item.label_events(notice.label)
        if notice.label == label:
            contrary = notice.action == "unlabeled" or not events or _actor_id(events[-1]) != notice.actor_id
        else:
            is_call = snapshot.record.hold_since(notice.label, snapshot.now) == "call"  # which holds nothing
            contrary = notice.action == "labeled" and not snapshot.item.label(notice.label) and not is_call
        if contrary:
            message = f"GitHub reported a change of `{notice.label}` that its history does not show yet."
            return Reason(Kind.GH_ERROR, message, "Coordinator reads it again.")
    return None


def _actor_id(event: Event) -> int | None:
    return event.actor.id if event.actor else None


def outdated(snapshot: ItemSnapshot, approval: Approval) -> Reason | None:
    """Say why the label alone does not stand for the item's own text, or return None if it does."""
    return too_old(snapshot, approval) or stale(snapshot, approval)


def too_old(snapshot: ItemSnapshot, approval: Approval, *, for_autonomy: bool = False) -> Reason | None:
    """Return a reason if the label is older than what makes it count, or than a reopening or transfer of the item.

    Such a label starts nothing.
    """
    label = approval.label
    basis = snapshot.delegation if approval.delegated else snapshot.basis(label, approval.labeled_by)
    counts_from = max(basis.since, basis.autonomy_since if for_autonomy else 0) if basis else 0
    if approval.labeled_at < math.floor(counts_from):
        since = f"{iso(counts_from)}, when Coordinator first ran, was restored, or was given this rule"
        return _missing_authorization(f"The label `{label}` is older than {since}.", relabel(label))
    for event in snapshot.item.events:
        if event.action in ("reopened", "transferred") and event.id > approval.event_id:
            return _missing_authorization(f"The item was {event.action} after `{label}` was added.", relabel(label))
    return None


def stale(snapshot: ItemSnapshot, approval: Approval) -> Reason | None:
    """Return a reason if the text may differ from what the approver saw.

    An edit in the label's second counts as later.
    """
    next_step = f"Read the item as it is now. {relabel(approval.label)}"
    window = snapshot.policy.edit_window_seconds
    for edit in snapshot.item.edits:
        who = f"`{edit.actor.login}`" if edit.actor else "a deleted account"
        if edit.at >= approval.labeled_at:
            when = "after the label" if edit.at > approval.labeled_at else "in the same second as the label"
        elif edit.at >= approval.labeled_at - window and not snapshot.basis(approval.label, edit.actor):
            when = f"within {window} seconds before the label, so the approver may have seen an older one"
        else:
            continue
        return Reason(Kind.APPROVAL_STALE, f"The {edit.part} was changed by {who} {when}.", next_step)
    if snapshot.item.content_digest != approval.content_digest:
        return Reason(Kind.APPROVAL_STALE, "The title or body was changed after the label.", next_step)
    return None


def withdrawn(item: Item, approval: Approval) -> Reason | None:
    """Return a reason if the approval's label has been removed.

    That is judged from the history, so that a quick remove and re-add counts.
    """
    removals = [e for e in item.label_events(approval.label) if e.action == "unlabeled" and e.id > approval.event_id]
    if not removals and item.label(approval.label):
        return None
    by = f" by `{removals[0].actor.login}`" if removals and removals[0].actor else ""
    return _missing_authorization(
        f"The label `{approval.label}` was removed{by}.", "An approver's new label starts a new handoff."
    )


def check_item_was_not_closed(item: Item, handoff: Handoff, agent_login: str | None) -> Reason | None:
    """Return the reason to cancel a handoff whose item was closed, if there is one.

    Closing the item cancels its handoff, unless its merged pull request or an allowed `close` did it.
    """
    after = handoff.approval.event_id if handoff.approval else 0
    closings = [e for e in item.events if e.action == "closed" and e.id > after and e.at >= int(handoff.created_at)]
    if item.is_open and not closings:
        return None
    if handoff.written and item.ref == handoff.task:
        merged = any(pull.merged_at for pull in handoff.work.pulls)
        by_agent = all(agent_login in (None, event.actor and event.actor.login.lower()) for event in closings)
        if merged or (by_agent and {"close", "merge"} & set(handoff.brief.allowed_actions)):
            return None
    return _missing_authorization(f"{item.ref} was closed.", "Reopen it, then add the label anew.")


def placed_by_another(item: Item, own_login: str, label: str) -> bool:
    """Tell whether the label's last event shows that someone other than Coordinator added it."""
    last = next(reversed(item.label_events(label)), None)
    if not last or last.action != "labeled":
        return False
    return not last.actor or last.actor.login.casefold() != own_login.casefold()


def own_hold(snapshot: ItemSnapshot, label: str) -> HoldPurpose | None:
    """Say why Coordinator placed that hold label, if it did."""
    if placed_by_another(snapshot.item, snapshot.own_login, label):
        return None
    return snapshot.record.hold_since(label, snapshot.now)


def on_hold(snapshot: ItemSnapshot) -> Reason | None:
    """Return a reason to wait if the item has a hold label, other than one that only marks a call of Coordinator's."""
    item = snapshot.item
    for label in HOLD_LABELS:
        if item.label(label) and own_hold(snapshot, label) != "call":
            return Reason(
                WaitKind.ON_HOLD,
                f"{item.ref} has the hold label `{label}`.",
                "Remove that label, and the handoff goes on.",
            )
    return None
