"""An item's page is a true account from the audit log, and the label audit knows all of a repository's names."""

import re
from html import unescape
from urllib.parse import quote

import pytest
from starlette.testclient import TestClient

from bot.sandbox.stage import LABEL, OWNER, REPO
from bot.web.app import make_app
from tests.flows.audit.test_erasing import DAY, erase, failed, read_pages


@pytest.fixture
def world(simulation):
    return simulation


def read_sections(world, path):
    """The text of each section of a page that has an id. Under "main" is all of it."""
    client = TestClient(make_app(world.service), headers={"Authorization": f"Bearer {world.token('owner')}"})
    page = client.get(path).text.partition("<main")[2].partition("</main>")[0]
    sections = dict(re.findall(r'<section id="([^"]+)"[^>]*>(.*?)</section>', page, re.DOTALL)) | {"main": page}
    return {name: " ".join(unescape(re.sub("<[^>]*>", "", text)).split()) for name, text in sections.items()}


def page_of(world, ref):
    return read_sections(world, f"/handoffs/{quote(ref)}")


@pytest.mark.parametrize(("how", "is_renamed"), [("erased", True), ("deleted", False)])
def test_work_that_is_gone_still_says_who_approved_it_and_when(world, builder, how, is_renamed):
    world.policy["retention_days"] = 1
    world.start()
    ref = failed(world, builder, "Mail the customer")
    status = world.status(ref)
    if is_renamed:
        world.github.rename_repo(REPO, "renamed")
        world.settle()
    if how == "erased":
        erase(world, ref)
    else:
        world.pass_time(2 * DAY, DAY)
    assert not world.status(ref)["handoffs"]

    page = page_of(world, status["handoff_id"])  # as an old link leads there
    work = page[f"handoff-{status['handoff_id']}"]
    labeled_at = status["authorized_by"]["labeled_at"][:16].replace("T", " ")
    assert f"{LABEL} from @{OWNER}, {labeled_at}" in work and "The label alone" in work and f"It was {how}" in work
    assert re.search(f"added · @{OWNER}.*Queued.*Brief typed · Coordinator.*Accepted · builder.*Failed · builder", work)
    assert ("Mail the customer" in work) == ("retention_days" in page["main"]) == (how == "deleted")
    if how == "erased":
        assert "Texts erased · owner A customer asked" in page["item-events"]
        assert re.search(r"erased by `owner` on .* UTC\. Reason: A customer", world.status(ref)["reason"]["message"])
    assert f"/handoffs/{status['handoff_id']}" in read_pages(world, ref), "every link leads to a page"


def test_a_retry_is_the_act_of_whoever_asked_for_it(world, builder):
    world.start()
    first = world.status(ref := failed(world, builder, "Work"))["handoff_id"]
    second = world.ok("retry", id=first)["handoff_id"]
    world.wait_for(ref, "sent")
    page = page_of(world, ref)
    assert "Queued · owner" in page["timeline"] and f"@{OWNER}" not in page["timeline"]
    assert f"from @{OWNER}" in page["approval"] and "failed" in page[f"handoff-{first}"]
    assert world.status(second)["history"][0]["actor"] == "owner"


def test_a_refused_label_and_an_offer_stand_apart_from_approved_work(world, builder):
    world.agent("other", in_rule=False)
    world.policy["labels"]["urgent"] = {"agents": ["builder"]}
    world.start()
    ref, sent = world.sent()
    world.github.label(ref, "urgent", by="stranger")
    offered = world.draft(ref, "offer", agent="other", by="coordinator")["handoff_id"]
    world.settle()
    assert world.status(ref)["handoff_id"] == sent
    page = page_of(world, ref)
    assert "added, and refused · @stranger" in page["refused-labels"] and "fail" in page["refused-labels"]
    assert "stranger" not in page["main"].partition("Labels that sent nothing")[0] and "fail" not in page["gate"]
    assert f"from @{OWNER}" in page["approval"] and "Nobody has approved it" in page[f"handoff-{offered}"]
    page = page_of(world, offered)
    assert "Offered · coordinator" in page["timeline"] and f"from @{OWNER}" in page[f"handoff-{sent}"]


def test_the_label_audit_has_all_events_under_any_of_a_repositorys_names(world):
    world.policy["repos"] = ["octo-owner/*"]
    world.start()
    names, items = [REPO], [world.labelled()]
    for name in ("middle", "last"):
        world.settle()
        names.append(world.github.rename_repo(names[-1], name))
        world.settle()
        items.append(world.labelled(repo=names[-1]))
    world.settle()

    def found(**filters):
        return sorted(event["item"] for event in world.ok("audit labels", **filters)["events"])

    assert [found(repo=name) for name in names] == [sorted(items)] * 3
    assert found(item=f"{names[1]}#1") == found(repo=names[2], item="#1") == items[:1]
    assert f"other names, {REPO}, {names[2]}." in read_sections(world, f"/labels?repo={names[1]}")["main"]
    assert "None matches this filter" in read_sections(world, "/labels?approver=nobody")["main"]

    world.github.add_repo(names[1])  # another repository takes the middle name
    world.github.install(names[1])
    for _ in range(5):
        world.github.open_issue(names[1], "Other work")
    stranger = world.labelled(repo=names[1])
    world.until(lambda: stranger in found())
    assert found(repo=names[2]) == sorted(items) and found(repo=names[1]) == [items[1], stranger]


def test_a_reader_follows_the_label_audit_to_erased_work_and_reads_times_in_their_own_zone(
    world, builder, serve, browser
):
    world.start()
    first = world.status(ref := failed(world, builder, "Mail the customer"))["handoff_id"]
    erase(world, ref)
    world.github.unlabel(ref, LABEL)
    world.github.label(ref, LABEL, by="stranger")
    world.settle()
    headers = {"Authorization": f"Bearer {world.token('auditor')}"}
    phone = {"viewport": {"width": 375, "height": 700}, "timezone_id": "Asia/Tokyo", "locale": "en-GB"}
    with browser.new_context(extra_http_headers=headers, **phone) as context:
        page = context.new_page()
        page.goto(f"{serve(world)}/labels")
        page.get_by_role("link", name="failed").click()
        work = page.locator(f"#handoff-{first}:target")
        assert re.search(rf"from @{OWNER}, .*17:0\d.*(GMT\+9|JST)", work.locator("dl").inner_text())
        assert "Failed · builder" in work.inner_text() and "stranger" not in work.inner_text()
        assert "Texts erased · owner" in page.inner_text("#item-events")
        assert "@stranger" in page.inner_text("#refused-labels") and "Mail" not in page.content()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
