"""An id may be shortened, and an item serves as one, wherever exactly one handoff fits."""

from bot.sandbox.stage import REPO
from bot.store.tables.handoffs import Handoffs


def test_an_item_or_the_start_of_an_id_names_the_handoff(world, builder):
    world.start()
    ref, id_ = world.sent()
    assert world.ok("status", ref=id_[:6].upper())["handoff_id"] == id_
    assert world.refused("status", ref=id_[:5]) == "not_found"
    assert world.ok("accept", id=ref, by="builder")["handoff_id"] == id_
    assert world.ok("cancel", id=world.status(ref)["url"])["state"] == "cancelled"
    again = world.ok("retry", id=f"#{ref.partition('#')[2]}", idempotency_key="once")["handoff_id"]
    assert world.ok("retry", id=f"#{ref.partition('#')[2]}", idempotency_key="once")["handoff_id"] == again
    assert world.ok("cancel", id=ref)["handoff_id"] == again != id_


def test_a_name_that_fits_several_is_refused_with_their_ids(world, builder, monkeypatch):
    world.start()
    ref = world.github.open_issue(REPO, "Two offers", "")
    ids = [world.draft(ref, "offer", scope=scope)["handoff_id"] for scope in ("One", "Two")]
    monkeypatch.setattr(Handoffs, "starting_with", lambda self, _: [self.get(id_) for id_ in ids])
    for name in (ref, "abcdef"):
        error = world.call("cancel", id=name)["error"]
        assert error["kind"] == "invalid_input" and all(id_ in error["message"] for id_ in ids)
    monkeypatch.undo()
    assert {world.status(id_)["state"] for id_ in ids} == {"drafted"}


def test_an_item_confirms_nothing_and_shows_an_agent_nothing_of_anothers(world, builder):
    world.agent("other", via="inbox", in_rule=False)
    world.rule["confirm"] = True
    world.start()
    draft = world.wait_for(ref := world.labelled(), "drafted")
    assert world.refused("confirm", id=ref, target=f"{draft['host']}/{draft['agent_id']}") == "invalid_input"
    for name in (ref, draft["handoff_id"][:6]):
        error = world.call("cancel", id=name, by="other")["error"]
        assert error["kind"] == "not_found" and draft["handoff_id"] not in str(error)
