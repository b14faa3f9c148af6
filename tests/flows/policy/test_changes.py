"""What an edit of the policy does to work that waits, and to the acts of someone who has left."""

import pytest

from bot.domain.errors import Refusal
from bot.flows import tokens
from bot.flows.policy import loading
from bot.sandbox.stage import LABEL, OWNER, REPO
from bot.store.errors import store_fault
from tests.support.facts import table


def edit(world, **fields):
    world.sleep(5)
    world.rule.update(fields.pop("rule", {}))
    world.policy.update(fields)
    world.reload()
    world.settle()


@table(
    "change",
    {
        "repos are widened": {"repos": [f"{OWNER}/*"]},
        "the approver is named by a role": {"approvers": ["role:admin"]},
        "the rule names the approver": {"rule": {"approvers": [OWNER]}},
        "the rule gets autonomy": {"rule": {"autonomy": True}},
    },
)
def test_an_edit_that_still_allows_an_approval_keeps_it(world, builder, change):
    world.start()
    (_, first), (ref, _) = world.sent("First"), world.queued("Second")
    edit(world, **change)
    world.completed(first)
    builder.release()
    world.wait_for(ref, "sent")


def test_a_policy_that_cannot_be_recorded_is_not_in_force(world, builder, monkeypatch):
    world.start()
    before = world.service.policy

    def fail(_):
        raise store_fault("the disk is full")

    with monkeypatch.context() as patch, pytest.raises(Refusal):
        patch.setattr(world.service.store.leases, "fence", fail)
        loading.adopt(world.service, before.model_copy(update={"approvers": ("outsider",)}))
    assert (world.service.policy, world.service.written_policy) == (before, before)


def test_what_was_read_under_an_earlier_policy_is_not_sent(world, builder, monkeypatch):
    world.start()
    mark = world.service.machines.mark

    def remove_the_approver(sighting):
        world.policy["approvers"] = ["someone-else"]
        world.write_policy()
        loading.adopt(world.service, loading.read_policy(world.settings.policy))
        return mark(sighting)

    monkeypatch.setattr(world.service.machines, "mark", remove_the_approver)
    world.wait_for(world.labelled(), "cancelled", "authorization_missing")
    assert builder.messages() == []


class TestWhenASecondApproverLeaves:
    @pytest.fixture(autouse=True)
    def busy(self, world, builder):
        """The agent is at work, so that all else waits."""
        world.policy["approvers"].append("deputy")
        world.start()
        self.ref, self.id = world.sent("First")
        world.ok("accept", id=self.id, by="builder")

    def leave(self, world, builder):
        world.settle()
        edit(world, approvers=[OWNER])
        world.ok("complete", id=self.id, by="builder", source_refs=["https://example.com/log"])
        builder.release()
        world.run(5)
        world.settle()
        assert len(builder.messages()) == 1

    def drafted(self, world):
        edit(world, rule={"confirm": True})
        ref = world.labelled("Second")
        status = world.wait_for(ref, "drafted", "not_confirmed")
        world.wait_for_comment(ref, "/handoff confirm")
        world.settle()
        return ref, status["handoff_id"], f"{status['host']}/{status['agent_id']}"

    def test_their_confirmation_is_asked_for_again(self, world, builder):
        ref, handoff_id, target = self.drafted(world)
        world.github.comment(ref, f"/handoff confirm {handoff_id} {target}", by="deputy")
        world.wait_for(ref, "queued")
        self.leave(world, builder)
        world.wait_for(ref, "drafted", "not_confirmed")
        world.github.comment(ref, f"/handoff confirm {handoff_id} {target}")
        assert world.wait_for(ref, "sent")["authorized_by"]["confirmed_by"] == f"@{OWNER}"

    def test_so_is_that_of_a_revoked_token(self, world, builder):
        ref, handoff_id, target = self.drafted(world)
        world._tokens["laptop"] = tokens.create(world.service.store, world.settings, "owner", name="laptop").secret
        world.ok("confirm", id=handoff_id, target=target, by="laptop")
        tokens.revoke(world.service.store, "laptop")
        self.leave(world, builder)
        world.wait_for(ref, "drafted", "not_confirmed")

    def test_their_waiver_ends(self, world, builder):
        ref = world.labelled("Second", f"Depends on: {world.github.open_issue(REPO, 'Other', '')}")
        handoff_id = world.wait_for(ref, "queued", "dependency_pending")["handoff_id"]
        world.github.comment(ref, f"/handoff waive {handoff_id}", by="deputy")
        world.wait_for(ref, "queued", "agent_busy")
        self.leave(world, builder)
        world.wait_for(ref, "queued", "dependency_pending")

    def test_their_retry_is_cancelled(self, world, builder):
        ref, handoff_id = world.queued("Second")
        world.ok("cancel", id=handoff_id)
        world.github.comment(ref, f"/handoff retry {handoff_id}", by="deputy")
        world.wait_for(ref, "queued")
        self.leave(world, builder)
        assert LABEL in world.github.labels(ref) and world.wait_for(ref, "cancelled", "authorization_missing")

    def test_their_reply_is_not_typed_and_holds_up_no_other(self, world, builder):
        world.github.comment(self.ref, f"/handoff reply {self.id} Drop the table.", by="deputy")
        world.settle()
        edit(world, approvers=[OWNER])
        builder.release()
        assert "was not passed on" in world.wait_for_comment(self.ref, "`@deputy`, who")
        assert world.wait_for(self.ref, "accepted", "no_report")["needs_owner"]
        world.ok("reply", id=self.id, text="Keep the table.")
        world.until(lambda: len(builder.messages()) == 2)
        assert "Keep the table." in builder.messages()[1]


def test_a_dry_run_changes_nothing_that_is_stored(world, builder):
    world.start()
    (_, first), (ref, _) = world.sent("First"), world.queued("Second")
    world.token("builder")
    world.stop()
    before = world.audit()
    world.policy["approvers"] = ["someone-else"]
    world.start(dry_run=True)
    world.wait_for(ref, "cancelled")
    world.stop()
    assert world.audit() == before

    world.policy["approvers"] = [OWNER]
    world.start()
    world.completed(first)
    builder.release()
    world.wait_for(ref, "sent")
