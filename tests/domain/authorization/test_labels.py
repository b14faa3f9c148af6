"""Whose label counts, for which text, and until when."""

import pytest

from bot.domain.authorization import labels
from bot.domain.authorization.item_record import Delegated
from bot.domain.authorization.labels import HISTORY_LAG, Basis
from bot.domain.errors import Kind, WaitKind
from bot.domain.policy.model import HOLD_LABELS
from tests.support.facts import (
    BOT,
    BUILDER,
    COORDINATOR,
    DECISION,
    EVENT_ID,
    LABEL,
    LABEL_ID,
    LABELED_AT,
    NOW,
    OUTSIDER,
    OWNER,
    REPO,
    approval,
    brief,
    edit,
    event,
    handoff,
    item,
    merged,
    notice,
    policy,
    pull,
    reason,
    says,
    sent,
    snapshot,
    table,
)

MISSING = Kind.AUTHORIZATION_MISSING
DELEGATING = policy(delegation={"decision": DECISION, "labels": [LABEL]})


def delegated(grant=(), **fields):
    """Coordinator's own label, with the record that cites the decision."""
    cited = Delegated(**{"decision": DECISION, "at": LABELED_AT} | dict(grant))
    defaults = {"rules": DELEGATING, "delegation": Basis("delegation"), "record": {"delegated": {LABEL: cited}}}
    return snapshot(**defaults | fields, events=[event(by=COORDINATOR)])


@table(
    "reading",
    {
        "the owner's": snapshot(),
        "in another letter case": snapshot(labels=["Approved"], events=[event(label="APPROVED")]),
        "after an outsider's": snapshot(events=[event(by=OUTSIDER, after=-2), event("unlabeled", after=-1), event()]),
        "before another label": snapshot(events=[event(), event(by=OUTSIDER, after=1, label="bug")]),
        "on a pull request": snapshot(is_pull=True),
        "in a repository of a pattern": snapshot(rules=policy(repos=["acme/*"])),
        "in the second that the label was made": snapshot(label_since=LABELED_AT + 0.9),
    },
)
def test_an_approvers_label_is_an_approval_that_covers_nothing_yet(reading):
    assert labels.judge_label(reading, LABEL) == approval(None)


@table(
    "reading, words",
    {
        "outside the policy": (snapshot(ref="acme/other#1"), "not in the policy"),
        "outside the rule's repositories": (snapshot(rules=policy({"repos": ["acme/site"]})), "not an authorizing"),
        "with no rule": (snapshot(rules=policy(labels={})), "not an authorizing label"),
        "closed": (snapshot(is_open=False), "is closed"),
        "taken off": (snapshot(labels=[]), "does not have the label"),
    },
)
def test_a_label_counts_only_on_an_open_item_that_its_rule_covers(reading, words):
    says(labels.judge_label(reading, LABEL), MISSING, words)


@table(
    "reading, words",
    {
        "an outsider": (snapshot(events=[event(by=OUTSIDER)]), "`outsider`, who is not an approver"),
        "a bot": (snapshot(events=[event(by=BOT)]), "the bot `other-app[bot]`"),
        "a bot that the policy names": (snapshot(events=[event(by=BOT)], approvers=[BOT]), "the bot"),
        "the owner through an App": (snapshot(events=[event(via_app="helper")]), "through the App `helper`"),
        "a deleted account": (snapshot(events=[event(by=None)]), "a deleted account"),
        "the owner's login under another id": (
            snapshot(events=[event(by=OWNER.model_copy(update={"id": 99}))]),
            "not an approver",
        ),
        "an outsider after the owner": (
            snapshot(events=[event(), event("unlabeled", after=1), event(by=OUTSIDER, after=2)]),
            "`outsider`",
        ),
        "Coordinator": (snapshot(events=[event(by=COORDINATOR)]), "Coordinator itself"),
    },
)
def test_only_an_approver_in_person_authorizes(reading, words):
    found = labels.judge_label(reading, LABEL)
    says(found, MISSING, words)
    assert "remove the label" in found.next_step


def test_an_event_that_was_refused_once_never_counts():
    assert labels.judge_label(snapshot(record={"refused": {EVENT_ID: reason(MISSING)}}), LABEL) == reason(MISSING)


@table(
    "reading, counts",
    {
        "cited": (delegated(), True),
        "cited by its event": (delegated({"event_id": EVENT_ID}), True),
        "not cited": (delegated(record={}), False),
        "cited by another event": (delegated({"event_id": EVENT_ID - 1}), False),
        "older than its citation": (delegated({"at": LABELED_AT + 6}), False),
        "cited under another decision": (delegated({"decision": f"{DECISION}2"}), False),
        "the decision no longer stands": (delegated(delegation=None), False),
        "the policy no longer delegates": (delegated(rules=policy()), False),
        "the label is not delegated": (delegated(rules=policy(delegation={"decision": DECISION, "labels": []})), False),
    },
)
def test_coordinators_own_label_counts_only_under_the_delegation_that_it_cites(reading, counts):
    found = labels.judge_label(reading, LABEL)
    if counts:
        assert (found.delegated, found.basis) == (True, "delegation")
    else:
        says(found, MISSING, "no delegation in force")


@pytest.mark.parametrize("events", [[], [event(), event("unlabeled", after=1)]], ids=["none", "a removal"])
@table(
    "waited, kind", {"at first": (0, Kind.GH_ERROR), "still": (HISTORY_LAG - 1, Kind.GH_ERROR), "then": (60, MISSING)}
)
def test_a_label_with_no_event_is_waited_for_and_then_refused(events, waited, kind):
    reading = snapshot(events=events, record={"unexplained_since": {LABEL: NOW - waited}})
    says(labels.judge_label(reading, LABEL), kind, "who added")


@table(
    "reading",
    {
        "another id than at its event": snapshot(label_id=LABEL_ID + 1, record={"label_ids": {EVENT_ID: LABEL_ID}}),
        "the name changed hands after its event": snapshot(label_since=LABELED_AT + 1),
    },
)
def test_a_label_that_was_renamed_or_made_anew_does_not_count(reading):
    says(labels.judge_label(reading, LABEL), MISSING, "renamed or made anew")


@table(
    "reading, words",
    {
        "newer than its rule": (snapshot(since=LABELED_AT - 1), None),
        "in its rule's second": (snapshot(since=LABELED_AT + 0.9), None),
        "older than its rule": (snapshot(since=LABELED_AT + 1), "older than"),
        "reopened before it": (snapshot(events=[event("reopened", after=-1), event()]), None),
        "reopened after it": (snapshot(events=[event(), event("reopened", after=1)]), "reopened"),
        "transferred after it": (snapshot(events=[event(), event("transferred", after=1)]), "transferred"),
    },
)
def test_an_old_label_never_fires(reading, words):
    says(labels.too_old(reading, approval()), words and MISSING, words)


def test_a_delegated_label_is_too_old_if_its_delegation_is_newer():
    reading = delegated(delegation=Basis("delegation", LABELED_AT + 1))
    says(labels.too_old(reading, approval(labeled_by=COORDINATOR)), MISSING, "older than")


@table(
    "reading, words",
    {
        "never edited": (snapshot(), None),
        "the body after the label": (snapshot(edits=[edit(1)]), "body was changed by `owner` after the label"),
        "the title after the label": (snapshot(edits=[edit(1, part="title")]), "The title was changed"),
        "in the label's second": (snapshot(edits=[edit(0)]), "in the same second"),
        "by an approver just before": (snapshot(edits=[edit(-5)]), None),
        "by an outsider just before": (snapshot(edits=[edit(-5, OUTSIDER)]), "within 60 seconds"),
        "by an outsider as the window opens": (snapshot(edits=[edit(-60, OUTSIDER)]), "within 60 seconds"),
        "by an outsider before the window": (snapshot(edits=[edit(-61, OUTSIDER)]), None),
        "by an outsider with no window": (
            snapshot(edits=[edit(-1, OUTSIDER)], rules=policy(edit_window_seconds=0)),
            None,
        ),
        "by an outsider, then by an approver": (snapshot(edits=[edit(-9, OUTSIDER), edit(-5)]), "`outsider`"),
        "by a deleted account just before": (snapshot(edits=[edit(-5, None)]), "a deleted account"),
        "with no edit to show for it": (snapshot(body="Another"), "title or body was changed"),
    },
)
def test_a_label_is_stale_if_the_approver_may_have_seen_another_text(reading, words):
    says(labels.stale(reading, approval()), words and Kind.APPROVAL_STALE, words)


@table(
    "read, words",
    {
        "still on": (item(), None),
        "removed": (item(labels=[], events=[event(), event("unlabeled", OUTSIDER, 1)]), "removed by `outsider`"),
        "removed, with no event yet": (item(labels=[]), "was removed."),
        "removed and added again": (item(events=[event(), event("unlabeled", after=1), event(after=2)]), "removed"),
        "removed in another letter case": (item(events=[event(), event("unlabeled", after=1, label="Approved")]), "by"),
        "removed before this approval": (item(events=[event("unlabeled", after=-1), event()]), None),
        "another label removed": (item(events=[event(), event("unlabeled", after=1, label="bug")]), None),
    },
)
def test_removing_the_label_withdraws_the_approval(read, words):
    says(labels.withdrawn(read, approval()), words and MISSING, words)


def closed(by=OWNER, **fields):
    return item(is_open=False, events=[event(), event("closed", by, 500)], **fields)


MAY_CLOSE = brief(allowed_actions=["close"])


@table(
    "read, work, cancels",
    {
        "open": (item(), sent(), False),
        "closed while it waits": (closed(), handoff(), True),
        "closed while it is worked on": (closed(), sent(pulls=[pull()]), True),
        "closed and reopened": (
            item(events=[event(), event("closed", after=5), event("reopened", after=6)]),
            sent(),
            True,
        ),
        "closed before the label": (item(events=[event("closed", after=-2), event()]), sent(), False),
        "by its merged pull request": (closed(), sent(pulls=[merged()]), False),
        "by the agent, which may": (closed(BUILDER), sent(of=MAY_CLOSE), False),
        "by the agent, which may not": (closed(BUILDER), sent(), True),
        "by another, where the agent may": (closed(OUTSIDER), sent(of=MAY_CLOSE), True),
        "by the agent, before it was sent": (closed(BUILDER), handoff(of=MAY_CLOSE), True),
        "the tracker": (closed(ref=f"{REPO}#9"), sent(pulls=[merged()]), True),
    },
)
def test_closing_the_item_cancels_unless_the_work_did_it(read, work, cancels):
    says(labels.check_item_was_not_closed(read, work, BUILDER.login), MISSING if cancels else None, "was closed")


@table(
    "told, waits",
    {
        "a removal": (notice("unlabeled"), True),
        "another's label": (notice("labeled", OUTSIDER), True),
        "a hold": (notice("labeled", label="blocked"), True),
        "the label that the history shows": (notice("labeled", after=0), False),
        "the same approver's label again": (notice("labeled"), False),
        "a removal from before the label": (notice("unlabeled", after=-6), False),
        "a removal that never showed": (notice("unlabeled", age=HISTORY_LAG), False),
        "a hold that was lifted": (notice("unlabeled", label="blocked"), False),
        "Coordinator's own call": (notice("labeled", COORDINATOR, label="needs-decision"), False),
        "a label that means nothing": (notice("unlabeled", label="bug"), False),
    },
)
def test_a_webhook_that_is_ahead_of_the_history_makes_the_gate_wait(told, waits):
    reading = snapshot(notices=[told], record={"holds": {"needs-decision": "call"}})
    says(labels.check_history_is_current(reading, LABEL), Kind.GH_ERROR if waits else None, "does not show yet")


@pytest.mark.parametrize("label", HOLD_LABELS)
@table(
    "by, why, holds",
    {
        "anyone's": (OUTSIDER, None, True),
        "Coordinator's call": (COORDINATOR, "call", False),
        "one that Coordinator was asked to place": (COORDINATOR, "asked", True),
        "Coordinator's, with no record": (COORDINATOR, None, True),
        "the owner's, in the place of a call": (OWNER, "call", True),
    },
)
def test_every_hold_label_holds_but_coordinators_own_call(label, by, why, holds):
    events = [event(), event(by=by, after=1, label=label)]
    reading = snapshot(labels=[LABEL, label.title()], events=events, record={"holds": {label: why} if why else {}})
    says(labels.on_hold(reading), WaitKind.ON_HOLD if holds else None, label)


@table(
    "by, why, after, holds",
    {
        "its call, lifted during the reading": (COORDINATOR, "call", 0.1, False),
        "its call, lifted before: someone has put it back, and the history trails": (COORDINATOR, "call", -0.1, True),
        "one that it was asked to place": (COORDINATOR, "asked", 0.1, True),
        "the owner's, in the place of its call": (OWNER, "call", 0.1, True),
    },
)
def test_a_reading_may_show_a_hold_that_coordinator_has_just_lifted(by, why, after, holds):
    events = [event(), event(by=by, after=1, label="needs-decision")]
    reading = snapshot(labels=[LABEL, "needs-decision"], events=events, record={"holds": {"needs-decision": why}})
    reading.record.lift("needs-decision", reading.now + after)
    says(labels.on_hold(reading), WaitKind.ON_HOLD if holds else None, "needs-decision")
