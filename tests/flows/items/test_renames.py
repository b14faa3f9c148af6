"""Renamed repositories, and issues that are transferred or deleted."""

import json
from contextlib import closing

import pytest

from bot.domain.operations.looking import Context
from bot.domain.roles import Caller
from bot.flows import api
from bot.flows.background import sync_item, worker
from bot.flows.handoffs import transitions
from bot.flows.policy import loading
from bot.flows.service import Service
from bot.sandbox.stage import LABEL, REPO
from bot.store.database import Store
from bot.store.tables.jobs import Job
from tests.support.packets import packet

RENAMED = "octo-owner/application"


def rename(world, handoff_id):
    world.github.rename_repo(REPO, "application")
    world.until(lambda: world.status(handoff_id)["task_ref"] == f"{RENAMED}#1")


def test_queued_work_follows_a_renamed_repository(either_world, builder):
    world = either_world
    builder.work()
    world.start()
    handoff_id = world.wait_for(world.labelled(), "queued")["handoff_id"]
    rename(world, handoff_id)
    builder.finish()
    world.wait_for_comment(f"{RENAMED}#1", "`sent`")
    assert (len(builder.messages()), len(world.comments(f"{RENAMED}#1"))) == (1, 1)


def test_a_transferred_issue_needs_a_new_label(either_world, builder):
    world = either_world
    world.add_repo("octo-owner/site")
    builder.work()
    world.start()
    ref, handoff_id = world.queued()
    moved = world.github.transfer(ref, "octo-owner/site")
    builder.finish()
    world.wait_for(handoff_id, "cancelled", "authorization_missing")
    assert builder.messages() == []
    world.next_second()
    world.github.unlabel(moved, LABEL)
    world.github.label(moved, LABEL)
    world.wait_for(moved, "sent")


@pytest.fixture
def unanswered(world, builder):
    """A refused item whose comment GitHub fails to take. No webhook tells what becomes of it."""
    world.add_repo("octo-owner/site")
    world.github.fail("POST", "/comments$", 502, times=None)
    world.start()
    ref = world.labelled(by="stranger")
    world.until(lambda: world.audit("gh", stage="outcome", item=ref))
    world.github.webhooks.dropping = True
    return ref


def test_a_comment_on_a_deleted_issue_is_given_up(world, unanswered):
    world.github.delete_issue(unanswered)
    world.github.heal()
    world.until(lambda: world.read(lambda tx: [write.state for write in tx.writes.of_item(unanswered)]) == ["failed"])


def test_a_new_issue_for_a_renamed_repository_is_given_up(world, builder):
    world.github.fail("POST", "/issues$", 502, times=None)
    world.start()
    world.refused("issue", repo=REPO, title="Found on the way", body="A detail.", reason="To keep it.")
    world.github.rename_repo(REPO, "application")
    world.github.heal()
    world.until(lambda: world.read(lambda tx: [write.state for write in tx.writes.of_item(REPO)]) == ["failed"])


@pytest.mark.parametrize("change", ["rename", "transfer"])
def test_a_comment_that_is_due_is_posted_at_the_new_place(world, unanswered, change):
    if change == "rename":
        moved = f"{world.github.rename_repo(REPO, 'application')}#1"
    else:
        moved = world.github.transfer(unanswered, "octo-owner/site")
    world.github.heal()
    world.wait_for_comment(moved, "authorization_missing")
    assert len(world.comments(moved)) == 1


def test_notes_packets_and_label_pins_follow_a_renamed_repository(world, builder):
    world.start()
    ref, handoff_id = world.sent()
    world.ok("capture", id=handoff_id, kind="decision", summary="Dates stay in UTC.")
    world.ok("offer", task_ref=ref, agent="builder", packet=packet("idea").to_yaml())
    pins = world.read(lambda tx: tx.meta.label_pins.of(REPO).get())
    rename(world, handoff_id)
    assert "Dates stay in UTC." in world.ok("context", project=RENAMED)["text"]
    changed = packet("idea", constraints=["Another"]).to_yaml()
    error = world.call("offer", task_ref=f"{RENAMED}#1", agent="builder", packet=changed)["error"]
    assert "Another packet with the id" in error["message"]
    assert world.read(lambda tx: (tx.meta.label_pins.of(RENAMED).get(), tx.meta.label_pins.of(REPO).get())) == (
        pins,
        {},
    )


class TestAReplicaThatHasNotHeardOfARename:
    @pytest.fixture
    def behind(self, world, builder, postgres):
        """It runs no threads, so it learns only from the work that a test gives it. The other has stopped."""
        world.use_database(postgres.new_database())
        builder.work()
        world.start()
        _, self.handoff_id = world.queued()
        policy = world.service.written_policy
        with (
            Store(world.settings, world.clock) as store,
            closing(Service.open(world.settings, store, policy)) as service,
        ):
            loading.begin(service, policy)
            rename(world, self.handoff_id)
            world.settle()
            world.stop()
            yield service

    def test_does_not_cancel_what_waits(self, world, behind):
        sync_item.sync_item(behind, f"{RENAMED}#1")
        assert world.read(lambda tx: tx.handoffs.get(self.handoff_id).state) == "queued"

    def test_still_reports_on_the_item(self, world, behind):
        with behind.store.write() as tx:
            transitions.take(behind, tx, tx.handoffs.get(self.handoff_id), "cancel")
            tx.jobs.add(Job("post", f"{RENAMED}#1"))
        worker.work(behind, "post", f"{RENAMED}#1")
        assert ["`cancelled`" in body for body in world.comments(f"{RENAMED}#1")] == [True]

    def test_answers_about_the_new_name(self, behind):
        asked = json.dumps({"project": RENAMED}).encode()
        assert api.perform(behind, Caller("owner", "owner"), Context, asked)["project"] == RENAMED
