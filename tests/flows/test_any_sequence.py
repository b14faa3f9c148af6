"""No sequence of label, unlabel and edit events sends without an approver's label on that very text."""

import random
import re

import pytest

from bot.flows.background import sync_item
from bot.sandbox.stage import LABEL, OWNER, REPO

pytestmark = pytest.mark.long

PEOPLE = [OWNER, OWNER, "outsider", "other-app[bot]"]
SEQUENCES, STEPS = 15, 12


class Truth:
    """What GitHub knows of one issue, kept apart from all that the service reads."""

    def __init__(self, world):
        self.world, self.version, self.label, self.labels = world, 0, None, 0
        self.ref = world.github.open_issue(REPO, "Task", "Version 0.", by="outsider", age=600)

    def change(self, dice):
        github, who = self.world.github, dice.choice(PEOPLE)
        self.world.clock.ahead += dice.choice([0, 0, 1, 30, 90])
        if dice.random() < 0.25:
            self.version += 1
            github.edit(self.ref, **{dice.choice(["title", "body"]): f"Version {self.version}."}, by=who)
        elif self.label:
            self.label = None
            github.unlabel(self.ref, LABEL, by=who)
        else:
            self.labels += 1
            self.label = who, self.version, self.labels
            github.label(self.ref, LABEL, by=who)


def test_only_an_approvers_label_on_that_text_sends_and_only_once(world):
    """The agent fetches its work, so each send happens at a moment whose truth is known."""
    dice, spent = random.Random(0), set()
    world.agent(via="inbox")
    world.start()
    for _ in range(SEQUENCES):
        truth = Truth(world)
        for _ in range(STEPS):
            with world.github.webhooks_dropped():
                truth.change(dice)
            if dice.random() < 0.6:
                with world.service.store.leases.hold(f"item:{truth.ref}", wait=30):
                    sync_item.sync_item(world.service, truth.ref)
            if dice.random() < 0.4:
                continue
            for entry in world.ok("inbox", by="builder")["handoffs"]:
                assert entry["task_ref"] == truth.ref
                assert truth.label and truth.label[:2] == (OWNER, truth.version)
                assert max(map(int, re.findall(r"Version (\d+)", entry["text"]))) == truth.version
                assert (truth.ref, truth.label) not in spent
                spent.add((truth.ref, truth.label))
                world.ok("cancel", id=entry["handoff_id"])
        world.github.close(truth.ref)
    assert len(spent) == len(world.audit("attempt")) >= 5
