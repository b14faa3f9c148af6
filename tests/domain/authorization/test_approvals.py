"""Which approval a draft rests on."""

from bot.domain.authorization import approvals
from bot.domain.authorization.labels import Basis
from bot.domain.authorization.request import FROM_QUEUE, SendRequest
from bot.domain.handoffs.lifecycle import State
from tests.support.facts import (
    LABEL,
    NOW,
    OUTSIDER,
    OWNER,
    REPO,
    approval,
    confirmation,
    event,
    handoff,
    offer,
    policy,
    snapshot,
    table,
)

CONFIRMING = SendRequest("direct", by="owner", confirmed_target=confirmation().confirmed_target)
AUTONOMOUS = snapshot(rules=policy({"autonomy": True}))


@table(
    "work, reading, asked, claim",
    {
        "the label's own": (handoff(), snapshot(), FROM_QUEUE, approval()),
        "the label's own, though it is off": (handoff(), snapshot(labels=[]), FROM_QUEUE, approval()),
        "the label's own, on another item": (handoff(), snapshot(ref=f"{REPO}#9"), FROM_QUEUE, None),
        "an offer": (offer(), snapshot(), FROM_QUEUE, None),
        "a confirmation": (offer(), snapshot(), CONFIRMING, confirmation(covered_at=NOW)),
        "a confirmation under an outsider's label": (offer(), snapshot(events=[event(by=OUTSIDER)]), CONFIRMING, None),
        "an earlier confirmation": (offer(approval=confirmation()), snapshot(), FROM_QUEUE, confirmation()),
        "autonomy": (offer(by_coordinator=True), AUTONOMOUS, FROM_QUEUE, approval("autonomy", covered_at=NOW)),
        "autonomy, and another's offer": (offer(), AUTONOMOUS, FROM_QUEUE, None),
        "autonomy, and the label's unconfirmed draft": (
            handoff(State.DRAFTED, approval=approval(None), agent="builder", by_coordinator=True),
            AUTONOMOUS,
            FROM_QUEUE,
            approval(None),
        ),
    },
)
def test_a_draft_rests_on_a_new_confirmation_else_what_is_stored_else_autonomy(work, reading, asked, claim):
    assert approvals.find_claimed_approval(work, reading, LABEL, asked, NOW) == claim


@table(
    "first, second, first_by, best",
    {
        "alike": ({}, {}, OWNER, LABEL),
        "the one that an approver added": ({"autonomy": True}, {}, OUTSIDER, "other"),
        "the one that allows its actions": ({"allowed_actions": ["close"], "autonomy": True}, {}, OWNER, "other"),
        "the one with autonomy": ({}, {"autonomy": True}, OWNER, "other"),
    },
)
def test_an_offer_goes_by_the_label_that_does_most_for_it(first, second, first_by, best):
    rules = policy(labels={LABEL: {"agents": ["builder"]} | first, "other": {"agents": ["builder"]} | second})
    reading = snapshot(rules=rules, labels=[LABEL, "other"], events=[event(by=first_by), event(after=1, label="other")])
    reading.approvers["other", OWNER.id] = Basis(OWNER.login)
    assert approvals.best_label(reading, offer(by_coordinator=True)) == best
