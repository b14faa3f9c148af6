"""Whoever takes whatever steps in whatever order, `verified` means what it says."""

import random
from collections import Counter

import pytest

pytestmark = pytest.mark.long

STEPS = ["accept", "complete", "verify"] * 12 + ["heartbeat", "reject", "fail", "cancel", "revise", "wait"]
CALLERS = ["builder"] * 3 + ["checker"] * 2 + ["other", "coordinator", "owner"]


def fields_for(step, dice):
    if step == "complete":
        return dice.choice([{}, {"source_refs": ["0badc0de" * 5]}, *[{"source_refs": ["https://example.com/log"]}] * 3])
    if step == "verify":
        return dice.choice([{}, {"criteria": [1]}, {"criteria": [1, 2]}, {"accept_all_criteria": True}])
    return {"text": "Again."} if step == "revise" else {}


def test_verified_takes_evidence_and_someone_other_than_the_implementer(world):
    dice, ends = random.Random(0), Counter()
    for name in ("builder", "checker", "other"):
        world.agent(name, via="inbox", in_rule=name == "builder")
    world.rule.update({"verifier": "checker", "acceptance": ["One", "Two"]})
    world.start()
    for _ in range(15):
        ref = world.labelled()
        handoff_id = world.wait_for(ref, "queued", "awaiting_fetch")["handoff_id"]
        world.ok("inbox", by="builder")
        taken, history = [], []
        for _ in range(60):
            step, by = dice.choice(STEPS), dice.choice(CALLERS)
            fields = fields_for(step, dice)
            if step == "wait":
                world.advance(dice.choice([60, 60, 4000]))
            elif world.call(step, id=handoff_id, by=by, **fields)["error"] is None:
                taken.append((step, by, fields))
            status = world.status(handoff_id)
            assert status["history"][: len(history)] == history
            history = status["history"]
            assert (status["state"] == "verified") == bool(taken and taken[-1][0] == "verify")
            if status["state"] in ("verified", "cancelled", "rejected", "failed"):
                break
        ends[status["state"]] += 1
        assert sum(step == "accept" for step, _, _ in taken) <= 1
        if status["state"] == "verified":
            (_, verifier, criteria), evidence = taken[-1], [fields for step, _, fields in taken if step == "complete"]
            assert verifier in ("checker", "owner")
            assert criteria in ({"criteria": [1, 2]}, {"accept_all_criteria": True})
            assert evidence[-1] == {"source_refs": ["https://example.com/log"]}
        world.call("cancel", id=handoff_id)
    assert ends["verified"] and len(ends) > 2
    assert world.read(lambda tx: tx.audit.fault(whole=True)) is None
