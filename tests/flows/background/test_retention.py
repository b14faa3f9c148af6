"""What is kept as time passes."""

from bot.domain.periods import DAY
from bot.flows.background import maintenance
from bot.sandbox.stage import LABEL, REPO
from tests.support.packets import packet


def verified(world, builder):
    ref, handoff_id = world.sent()
    world.completed(handoff_id)
    world.ok("verify", id=handoff_id, accept_all_criteria=True)
    builder.finish()
    world.settle()
    return ref, handoff_id


def after_days(world, days):
    world.advance(days * DAY)
    maintenance.delete_expired(world.service)


def test_nothing_that_a_user_wrote_or_approved_is_deleted_by_default(world, builder):
    world.agent("implementer", in_rule=False)
    world.start()
    ref, handoff_id = verified(world, builder)
    world.ok("capture", kind="decision", summary="Dates stay in UTC", project=REPO)
    offered = world.ok("offer", task_ref=ref, packet=packet("design").to_yaml())
    world.ok("cancel", id=offered["handoff_id"])
    world.settle()
    after_days(world, 4000)
    assert world.ok("status", ref=handoff_id, text=True)["text"].split() == builder.messages()[0].split()
    assert "Dates stay in UTC" in world.ok("context", project=REPO)["text"]
    assert list(world.read(lambda tx: tx.packets.of_repo(REPO))) == ["design"]


def test_a_used_label_stays_used_when_its_handoff_is_deleted(either_world, builder):
    world = either_world
    world.policy["retention_days"] = 30
    world.start()
    ref, handoff_id = verified(world, builder)
    world.ok("capture", kind="decision", summary="Dates stay in UTC", project=REPO)
    comments = world.comments(ref)
    after_days(world, 31)
    assert world.refused("status", ref=handoff_id) == "not_found"
    assert world.ok("search", query="Dates")["notes"] == []
    [row] = world.ok("report", since="2020")["sent"]
    assert (row["state"], row["title"]) == ("verified", "Add a --version flag")

    world.restart()
    world.github.redeliver()
    world.github.comment(ref, "Any news?")
    world.settle()
    assert (world.comments(ref), len(builder.messages())) == (comments, 1)
    assert [record["verdict"] for record in world.audit("label")] == ["authorized"]
    assert "retention_days" in world.status(ref)["reason"]["message"]

    world.github.unlabel(ref, LABEL)
    world.github.label(ref, LABEL)
    world.wait_for_comment(ref, "`sent`")
    assert len(world.comments(ref)) == len(comments)


def test_what_waiting_work_depends_on_is_kept(world, builder):
    world.policy |= {"retention_days": 1, "accept_seconds": 30 * DAY}
    world.start()
    (first, _), (_, unrelated) = verified(world, builder), verified(world, builder)
    world.completed(world.sent()[1])
    waiting, _ = world.queued("Next", f"Depends on: {first}")
    after_days(world, 2)
    assert world.refused("status", ref=unrelated) == "not_found"
    builder.finish()
    world.wait_for(waiting, "sent")
