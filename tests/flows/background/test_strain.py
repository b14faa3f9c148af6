"""Restarts, outages, sleep and readings that disagree."""

import shutil

import pytest

from bot.domain.errors import Refusal
from bot.flows.background import sync_item, worker
from bot.flows.queries import monitoring
from bot.sandbox.stage import LABEL, REPO
from bot.store.tables.jobs import Job

DAY = 86400


def test_an_agent_that_restarts_just_before_the_attempt_gets_the_label_s_brief(world, builder, monkeypatch):
    world.start()
    mark = world.service.machines.mark

    def restart_first(sighting):
        monkeypatch.undo()
        builder.restart()
        return mark(sighting)

    monkeypatch.setattr(world.service.machines, "mark", restart_first)
    ref, _ = world.sent()
    assert len(world.status(ref)["handoffs"]) == len(builder.messages()) == 1


@pytest.mark.parametrize("how", ["cancel", "unlabel"])
def test_expired_work_that_the_owner_has_given_up_stays_ended(world, builder, how):
    world.start()
    ref, handoff_id = world.sent()
    world.advance(8 * DAY)
    world.wait_for(ref, "expired")
    world.ok("cancel", id=handoff_id) if how == "cancel" else world.github.unlabel(ref, LABEL)
    world.settle()
    world.pull(ref, check="failed")
    world.service.store.add_jobs(Job("item", ref))
    world.settle()
    assert world.status(ref)["state"] == "expired"
    assert world.refused("complete", id=handoff_id, by="builder", source_refs=["abcdef1"]) == "invalid_state"


def test_queued_work_outlasts_a_long_sleep_and_an_expiry_gives_its_cause(world, builder):
    builder.show_dialog()
    world.start()
    ref, _ = world.queued()
    world.advance(8 * DAY, asleep=True)
    world.settle()
    assert world.status(ref)["state"] == "queued"
    world.advance(8 * DAY)
    message = world.wait_for(ref, "expired")["reason"]["message"]
    assert "never sent" in message and "waiting for an answer" in message


def test_a_reply_is_refused_while_the_agent_shows_a_dialog(world, builder):
    world.start()
    ref, handoff_id = world.sent()
    builder.show_dialog()
    error = world.call("reply", id=handoff_id, text="y")["error"]
    assert error["kind"] == "agent_blocked" and builder.pane_id in error["next_step"]
    assert world.status(ref)["follow_ups"] == []


def test_an_owner_s_word_sends_a_brief_past_a_limit_that_is_still_on_the_screen(world, builder):
    builder.hit_limit()
    world.start()
    ref = world.labelled()
    status = world.wait_for(ref, "queued", "worker_unavailable")
    assert f"/handoff reply {status['handoff_id']} continue" in status["reason"]["next_step"]
    world.ok("reply", id=status["handoff_id"], text="Continue")
    assert status["handoff_id"] in world.until(builder.stray_keys)[0]
    builder.log.clear()  # the scripted agent counts all that it gets at a limit as stray


def test_a_loop_s_check_holds_no_lease_of_its_item(world, builder, monkeypatch):
    world.policy["checks"] = {"green": {"run": ["true"]}}
    world.start()
    held = []
    workspace = type(world.service.machines.workspace("local"))
    monkeypatch.setattr(workspace, "check", lambda *_: held.append(world.service.store.leases.held()) or True)
    ref = world.labelled("Task", "## Repeat until\ngreen")
    world.wait_for(ref, "completed", "condition_met")
    assert held == [{f"check:{ref}"}] and worker.SHARES["check"] < worker.THREADS


def test_a_label_that_was_added_between_two_reads_is_not_recorded_as_lapsed(world, builder, monkeypatch):
    world.start()
    read = world.service.reads.item

    def without_the_label(ref):
        monkeypatch.undo()
        return read(ref).model_copy(update={"labels": ()})

    monkeypatch.setattr(world.service.reads, "item", without_the_label)
    world.sent()
    assert [record["verdict"] for record in world.audit("label")] == ["authorized"]


def test_a_refused_label_that_sends_after_all_is_recorded_as_authorized(world, builder):
    world.start()
    ref = world.labelled("Task", "## Repeat until\ngreen")
    world.wait_for(ref, None, "invalid_input")
    world.policy["checks"] = {"green": {"run": ["true"]}}
    world.reload()
    world.wait_for(ref, "completed")
    assert [record["verdict"] for record in world.audit("label")] == ["refused", "authorized"]


class TestTheOrderOfAQueue:
    @pytest.fixture
    def urgent(self, world, builder):
        world.start()
        self.first = world.sent("First")[1]
        return world.queued("Urgent", "Priority: urgent")[0]

    def free_the_agent(self, world, builder):
        world.completed(self.first)
        builder.release()

    def test_holds_through_an_outage(self, world, builder, urgent):
        world.github.fail("*", "", 502, times=None)
        self.free_the_agent(world, builder)
        for _ in range(60):
            world.run()
        world.github.heal()
        low = world.labelled("Low", "Priority: low")
        world.wait_for(urgent, "sent", timeout=120)
        assert world.wait_for(low, "queued")

    def test_lets_others_past_an_item_that_alone_cannot_be_read(self, world, builder, urgent):
        low, _ = world.queued("Low", "Priority: low")
        world.github.fail("GET", f"/issues/{urgent.partition('#')[2]}/events", 502, times=None)
        self.free_the_agent(world, builder)
        world.wait_for(low, "sent", timeout=120)


def test_nothing_is_typed_once_the_state_folder_is_gone(world, builder):
    world.start()
    assert monitoring.is_healthy(world.service)
    ref = world.github.open_issue(REPO, "Task", "", age=600)
    world.github.label(ref, LABEL)
    world.deliver_webhooks()
    shutil.rmtree(world.settings.state_dir)
    with pytest.raises(Refusal, match="store cannot be used"):
        sync_item.sync_item(world.service, ref)
    assert not monitoring.is_healthy(world.service) and builder.messages() == []
