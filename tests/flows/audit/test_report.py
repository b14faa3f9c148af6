"""What `report` and `audit labels` count, and under which day."""

import pytest

from bot.domain.periods import DAY
from bot.domain.values import iso
from bot.flows.queries import monitoring
from bot.sandbox.stage import LABEL
from bot.store import copying, schema
from bot.store.database import Store

TITLE = "می\u200cخواهم 👩\u200d💻"


def day(at):
    return dict.fromkeys(("since", "until"), iso(at)[:10])


def label_items(world, **filters):
    return [event["item"] for event in world.ok("audit labels", **filters)["events"]]


def test_a_label_is_filed_under_the_day_on_which_it_was_added(world, builder):
    world.poll_only()
    world.start()
    world.stop()
    world.sleep(DAY)
    ref, refused, sunday = world.labelled(), world.labelled(by="outsider"), world.now()
    world.sleep(DAY)
    world.start()
    world.wait_for(ref, "sent")
    world.wait_for(refused, reason="authorization_missing")
    assert {*label_items(world, **day(sunday))} == {ref, refused} and label_items(world, **day(world.now())) == []
    report = world.ok("report", **day(sunday))
    assert [report["totals"][name] for name in ("approved", "refused", "delivered")] == [1, 1, 0]
    [row] = report["exceptions"]
    assert (row["at"][:10], row["recorded_at"][:10]) == (iso(sunday)[:10], iso(world.now())[:10])


def test_pages_follow_the_time_of_the_act_and_lose_no_row(world):
    world.start()
    with world.service.store.write() as tx:
        for item, age in {"b": 20, "d": 40, "a": 10, "c2": 30, "c1": 30}.items():
            tx.audit.append("label", item=item, verdict="held", time=iso(tx.now - age))
    seen, before = [], None
    for _ in range(5):
        page = world.ok("audit labels", limit=1, before=before)
        seen, before = [*seen, page["events"][0]["item"]], page["next"]
    assert (seen, before) == (["a", "b", "c1", "c2", "d"], None)


@pytest.fixture
def three_ends(world, builder):
    """One was answered and failed, one was rejected, and one expired."""
    world.start()
    _, handoff_id = world.sent(TITLE)
    world.ok("accept", id=handoff_id, by="builder")
    builder.finish()
    world.ok("reply", id=handoff_id, text="Go on.")
    world.until(lambda: len(builder.messages()) == 2)
    world.ok("fail", id=handoff_id, by="builder", summary="No luck")
    builder.finish()
    world.ok("reject", id=world.sent(TITLE)[1], by="builder", summary="No access")
    builder.finish()
    ref, _ = world.sent(TITLE)
    world.advance(8 * DAY)
    world.wait_for(ref, "expired")
    world.settle()


def test_totals_count_each_thing_under_its_own_name(world, three_ends):
    totals = {name: count for name, count in world.ok("report")["totals"].items() if count}
    assert totals == {"approved": 3, "attempts": 4, "delivered": 3} | dict.fromkeys(
        ("follow_ups", "failed", "rejected", "expired"), 1
    )
    assert [row["delivered"] for row in world.ok("report")["approvers"] if row["approved"]] == [3]
    counters = {figure.name: figure.value for figure in monitoring.gauges_and_counters(world.service)[1]}
    assert counters["attempts"] == {"delivered": 4}


def test_every_row_about_an_item_has_its_title(world, three_ends):
    world.wait_for(world.labelled(TITLE, by="outsider"), reason="authorization_missing")
    report = world.ok("report")
    for name in ("needs_owner", "exceptions", "sent"):
        assert {row["title"] for row in report[name] if row["item"]} == {TITLE}, name


def test_records_of_the_last_release_are_filed_as_new_ones_are(world, three_ends):
    """That release filed a record by when it was written, and a follow-up's outcome with the briefs'."""
    ref = world.labelled(by="outsider")
    world.stop()
    world.sleep(DAY)
    world.start()
    world.github.unlabel(ref, LABEL)
    world.settle()
    world.stop()
    query = "SELECT seq, at, kind, line, hash FROM audit ORDER BY seq"
    with Store(world.settings, world.clock) as store, store.write() as tx:
        wanted = tx.connection.exec_driver_sql(query).all()
        rows = [row for name, rows in copying.tables(tx.connection) for row in rows if name == "audit"]
        old = [as_released(row, tx.now) for row in rows]
        copying.replace(tx.connection, schema.REVISIONS[0], [("audit", iter(old))])
        assert old != rows and tx.connection.exec_driver_sql(query).all() == wanted


def as_released(row, now):
    is_learnt_later = row["phase"] == "label" or row["kind"] == "downtime"
    is_outcome = row["phase"] == "outcome"
    kind = row["kind"].removeprefix("follow_up_") if is_outcome else row["kind"]
    return row | {"at": now if is_learnt_later else row["at"], "kind": kind}
