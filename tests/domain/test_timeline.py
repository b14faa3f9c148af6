"""Audit records in the words of a timeline."""

from typing import get_args

import pytest

from bot.domain.audit import timeline
from bot.domain.handoffs.lifecycle import STEPS
from bot.domain.operations.guarding import Action

BRIEF = {"audit_id": "a", "handoff_id": "h", "message_id": "h"}
PUSH = {"step": "guard_write", "action": "push", "actor": "guard"}
STARTING, STARTED = ({"step": "start", "stage": stage} for stage in ("attempt", "outcome"))


def tell(*records):
    usual = {"phase": "lifecycle", "at": "2027-01-15T08:00:00Z", "actor": "service"}
    events = timeline.list_events(usual | {"seq": n, "audit_id": str(n)} | each for n, each in enumerate(records))
    return [f"{event.headline} · {event.actor} {event.detail}".strip() for event in events]


@pytest.mark.parametrize(
    ("records", "told"),
    [
        ([{"step": "lose", "reason": {"message": "Its session ended."}}], ["Failed · Coordinator Its session ended."]),
        (
            [{"step": "fail", "summary": "No key", "reason": {"message": "It gave up."}}],
            ["Failed · Coordinator No key"],
        ),
        ([{"step": "verify", "actor": "@ada", "hashes": {"override": "0"}}], ["Verified, with an override · @ada"]),
        ([{"phase": "attempt", **BRIEF}], ["Brief may have been typed · Coordinator"]),
        (
            [
                {"phase": "attempt", "actor": "ada", "resend_of": "b", **BRIEF},
                {"phase": "outcome", "outcome": "delivered", **BRIEF},
            ],
            ["Brief typed again · ada"],
        ),
        (
            [{"phase": "outcome", "outcome": "agent_blocked", **BRIEF, "message_id": "m"}],
            ["Follow-up not typed · Coordinator"],
        ),
        (
            [
                PUSH | {"stage": "attempt", "branch": "one"},
                PUSH | {"stage": "attempt", "branch": "two"},
                PUSH | {"stage": "outcome", "attempt": "0", "result": "done"},
            ],
            ["Push passed the guard · guard one", "Push passed the guard, with no known result · guard two"],
        ),
        ([STARTING], ["Starting the agent · Coordinator"]),
        ([STARTING, STARTED], ["Agent started · Coordinator"]),
        ([STARTING, STARTED | {"hashes": {"reason": "0"}}], ["Agent did not start · Coordinator"]),
        ([{"step": "stop", "stage": "outcome", "stopped": "not_stopped"}], ["Agent not stopped · Coordinator"]),
        ([{"phase": "gh", "stage": "attempt", "write": "comment"}], []),
        (
            [{"phase": "gh", "stage": "attempt", "write": "comment", "actor": "lead"}],
            ["Comment may have been written · lead"],
        ),
        (
            [
                {"step": "queue"},
                {
                    "phase": "label",
                    "verdict": "held",
                    "label": "blocked",
                    "actor": None,
                    "time": "2027-01-14T08:00:00Z",
                },
            ],
            ["Hold label `blocked` added · a deleted account", "Queued · Coordinator"],
        ),
    ],
)
def test_each_event_says_what_happened_and_who_did_it(records, told):
    assert tell(*records) == told


def test_every_step_and_every_write_has_words():
    assert STEPS.keys() <= timeline._STEPS.keys() and set(get_args(Action)) <= timeline._WRITES.keys()
