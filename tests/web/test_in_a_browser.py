"""The pages as an owner uses them: in a real browser, at a phone's width."""

import re
import threading

import pytest
from starlette.responses import HTMLResponse

from bot.sandbox.stage import OWNER
from bot.terminals.pools.inside import ChangedFile
from bot.terminals.workspace import Workspace
from bot.web.rendering import render
from tests.support.browser import enter_token
from tests.support.simulation import Simulation
from tests.web import night
from tests.web.night import ask_permission

PHONE = {"width": 390, "height": 844}
POSITIONS = """[...document.querySelectorAll('main :is(.entry, h2, h3, button, textarea)')]
    .map(node => node.getBoundingClientRect().top)"""


@pytest.fixture
def world(simulation):
    return simulation


@pytest.fixture
def expect(browser):
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    return expect


@pytest.fixture
def visit(world, page, serve):
    """Gives a function that opens a path, signing in first if need be."""
    addresses = {}

    def go(path="/", who="owner", of=world):
        page.set_viewport_size(PHONE)
        is_new = of not in addresses
        page.goto((addresses.setdefault(of, serve(of)) if is_new else addresses[of]) + path)
        if is_new:
            enter_token(page, of.token(who))

    return go


def entry(page, title):
    return page.locator("article.entry", has_text=title)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def centre(locator):
    locator.click(trial=True)  # which waits until a finger could reach it
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def poll(page):
    """Do at once what the page does every few seconds."""
    page.evaluate("refresh()")


def take_in_sheet(page, within, name, text=None):
    button(within, f"{name}…").click()
    sheet = page.locator("dialog[open]")
    if text:
        sheet.get_by_role("textbox").fill(text)
    button(sheet, name).click()


def steps_taken(world, step):
    return [record.get("request") or record["item"] for record in world.audit("lifecycle", step=step)]


def test_a_second_tap_on_allow_allows_nothing_else(world, page, visit, expect):
    night.start_pool(world, 2)
    for title, command in (("Harmless", "ls"), ("Harmful", "rm -rf data")):
        ask_permission(world, night.begin(world, title)[2].name, "Bash", command=command)
    visit()
    spot, before = centre(button(entry(page, "Harmless"), "Allow")), page.evaluate(POSITIONS)
    page.mouse.click(*spot)
    expect(entry(page, "Harmless")).to_contain_text("Allowed.")
    expect(page.locator("#news")).to_have_text("Show changes")
    page.mouse.click(*spot)
    poll(page)
    assert page.evaluate(POSITIONS) == before
    assert ["ls" in each for each in steps_taken(world, "allow")] == [True]
    page.locator("#news").click()
    expect(entry(page, "Harmless")).to_have_count(0)
    expect(button(entry(page, "Harmful"), "Allow")).to_be_enabled()


def test_cancelling_takes_a_second_act_that_no_double_tap_makes(world, page, visit, expect):
    night.start_pool(world, 2)
    first, _ = [night.deliver(world, title)[0] for title in ("First", "Second")]
    visit()
    spot = centre(button(entry(page, "First"), "Cancel work…"))
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 5"))
    page.mouse.click(*spot)
    page.clock.run_for(500)
    confirm = button(page.locator("dialog[open]"), "Cancel work")
    confirm.click(force=True)  # a second tap half a second later, which happens to land on the sheet's button
    page.clock.resume()
    spot = centre(confirm)
    assert not steps_taken(world, "cancel")
    page.mouse.click(*spot)
    expect(entry(page, "First")).to_contain_text("Cancelled.")
    assert steps_taken(world, "cancel") == [first]


def test_what_arrives_moves_nothing_until_the_reader_asks(world, page, visit, expect):
    night.start_pool(world, 2)
    _, handoff_id, agent = night.begin(world, "Being read")
    world.ok("ask", id=handoff_id, by=agent.name, text="Which?")
    visit()
    page.get_by_label("Your answer").fill("Half an ans")
    before = page.evaluate(POSITIONS)
    ask_permission(world, night.begin(world, "Arrives")[2].name, "Bash", command="rm -rf data")
    world.ok("pause")
    expect(page.locator("#news")).to_have_text("Show 1 new")  # by the page's own polling
    assert page.evaluate(POSITIONS) == before and page.title().startswith("(2)")
    page.locator("#news").click()
    expect(entry(page, "Arrives")).to_be_in_viewport()
    expect(page.get_by_label("Your answer")).to_have_value("Half an ans")
    expect(page.locator("main")).to_contain_text("Paused: nothing new starts.")
    poll(page)
    expect(page.locator("#news")).to_have_text("Up to date")


@pytest.mark.parametrize("where", ["on the first page", "on its own page"])
def test_work_can_be_sent_back_stopped_and_verified_past_a_red_check(world, page, visit, expect, where):
    night.start_pool(world, 2)
    changes, _ = night.deliver(world, "Needs changes")
    red, pull = night.deliver(world, "Merged though red", check="failed")
    world.github.merge(pull, by=OWNER)
    world.wait_for(red, "completed", "unverified")
    running, _, _ = night.begin(world, "Should stop")
    visit()
    for ref, title, name, text, result, state in (
        (changes, "Needs changes", "Send back", "Add a test.", "Sent back.", "accepted"),
        (running, "Should stop", "Cancel work", None, "Cancelled.", "cancelled"),
        (red, "Merged though red", "Verify anyway", None, "Verified, on the record.", "verified"),
    ):
        shown = page.locator(".entry", has_text=title)
        if where == "on its own page":
            visit(f"/handoffs/{world.status(ref)['handoff_id']}")
        take_in_sheet(page, shown, name, text)
        expect(shown.locator(".result")).to_have_text(result)
        assert world.status(ref)["state"] == state
    assert world.until(lambda: [said for said in world.agent_of(changes).messages() if "Add a test." in said])


def test_agents_at_their_limit_are_shown_as_waiting_with_the_queue_in_order(world, page, visit, expect):
    night.start_pool(world, 2)
    at_limit = [night.begin(world, f"Limited {number}") for number in (1, 2)]
    for number in range(10):
        world.labelled(f"Queued {number}", "## Priority\nurgent" * (number == 9))
        world.settle()
    for ref, _, agent in at_limit:
        agent.hit_limit()
        world.wait_for(ref, reason="worker_unavailable")
    visit()
    expect(page.locator("#worker-builders")).to_contain_text("0 working, 2 waiting")
    expect(page.locator("#at-work")).to_have_text("0working, 2 waiting")
    for task, (ref, _, _) in zip(page.locator(".task").all(), at_limit, strict=True):
        expect(task).to_contain_text(
            re.compile(rf"#{ref[-1]} Limited.*waiting.*since .*\d:\d\d.*usage limit", re.DOTALL)
        )
    assert [text[-1] for text in page.locator(".queue li").all_inner_texts()] == list("9012345678")
    assert page.locator("#needs article").count() == len(world.ok("report")["needs_owner"])


def test_the_morning_shows_all_of_the_night_and_fits_a_phone(world, page, visit, expect):
    issues = night.busy_night(world)
    visit()
    for name, ref in issues.items():
        assert page.locator(f"main a[href='/handoffs/{world.status(ref)['handoff_id']}']:visible").count(), name
    order = [issues[name] for name in ("awaited", "blocked", "asks", "failed", "red")]
    assert page.locator("#needs article > .meta:first-child span").all_inner_texts() == order
    assert [need["item"] for need in world.ok("report")["needs_owner"]] == order
    expect(entry(page, "Store amounts")).to_contain_text("2 issues wait for this")
    finished = page.locator("#finished li", has_text="Store amounts")
    expect(finished).to_contain_text(
        re.compile(r"Pull request #\d+.*\+312 −87 in 9 files.*checks passed.*47 min of work.*2\.2M tokens", re.DOTALL)
    )
    for path in ("/", f"/handoffs/{world.status(issues['red'])['handoff_id']}", "/handoffs"):
        visit(path)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], path
        targets = page.locator(
            ":is(button, .button, summary, input, select, nav a, h3 a, h4 a, .meta > a, .queue a):visible"
        )
        sizes = targets.evaluate_all("all => all.map(node => [node.textContent, node.offsetWidth, node.offsetHeight])")
        assert sizes and not [each for each in sizes if min(each[1:]) < 44], path


def test_what_was_finished_is_new_until_the_next_visit(world, page, visit, expect):
    night.start_pool(world, 1)
    night.deliver(world, "Seen in the evening")
    world.pass_time(60)
    with page.expect_response("**/looked"):
        visit()
    night.deliver(world, "Done in the night", minutes=60)
    for _ in range(2):  # coming back from a handoff's page is no new visit
        with page.expect_response("**/looked"):
            visit()
        assert page.locator("#finished h3:visible").all_inner_texts() == ["Done in the night"]
    expect(page.locator("#earlier")).to_contain_text("Seen in the evening")


def test_work_with_only_a_link_shows_it_and_its_time_in_the_readers_zone(world, builder, page, visit, expect):
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", {"timezoneId": "America/New_York"})
    world.start()
    world.completed(world.sent("Only a link")[1], source_refs=["https://example.com/log"])
    visit()
    for shown in (entry(page, "Only a link"), page.locator("#finished li")):
        expect(shown.get_by_role("link", name="https://example.com/log")).to_be_visible()
        expect(shown.locator("time")).to_have_attribute("datetime", re.compile("^2027-01-15T08:0"))
        expect(shown.locator("time")).to_have_text(re.compile(r"3:0\d\sAM EST$"))


def test_an_entry_that_is_settled_elsewhere_says_so_and_keeps_the_text(world, builder, page, visit, expect):
    world.start()
    _, handoff_id = world.sent("Asks")
    world.ok("ask", id=handoff_id, by="builder", text="Which?")
    visit()
    page.get_by_label("Your answer").fill("The long answer.")
    before = page.evaluate(POSITIONS)
    world.ok("reply", id=handoff_id, text="From the terminal.")
    poll(page)
    expect(entry(page, "Asks")).to_contain_text("Settled elsewhere, or no longer needed. Your text was not sent.")
    expect(button(entry(page, "Asks"), "Answer")).to_be_hidden()
    assert page.evaluate(POSITIONS) == before
    page.locator("#news").click()
    expect(page.locator(".kept")).to_contain_text("The long answer.")


def test_a_long_write_shows_its_file_and_folds_its_lines(world, page, visit, expect):
    night.start_pool(world, 1)
    content = "".join(f'print("<b>line {number}</b>")\n' for number in range(300))
    ask_permission(world, night.begin(world, "Writes")[2].name, "Write", content=content, file_path="src/big.py")
    visit()
    shown = entry(page, "Writes")
    assert shown.bounding_box()["height"] < PHONE["height"] and "\\n" not in shown.inner_text()
    assert re.search(r'src/big\.py.*print\("<b>line 0</b>"\)\nprint', shown.inner_text(), re.DOTALL)
    shown.get_by_text("292 more lines").click()
    assert "line 299" in shown.inner_text()
    shown.get_by_text("The exact request").click()
    assert '"file_path": "src/big.py"' in shown.inner_text()


def test_two_services_on_one_host_do_not_sign_each_other_out(world, page, visit, expect, tmp_path_factory):
    world.start()
    visit()
    with Simulation(tmp_path_factory.mktemp("other")) as other:
        other.start()
        visit(of=other)
        for each in (world, other):
            visit(of=each)
            button(page, "Pause new work").click()
            expect(page.locator("#pause")).to_contain_text("Paused")
            assert len(each.audit("lifecycle", step="pause")) == 1


def render_without_its_end(name, *arguments):
    """As much of a page as a slow connection has brought when its buttons can first be seen."""
    whole = render(name, *arguments)
    if name == "login":
        return whole
    policy = {"Content-Security-Policy": whole.headers["Content-Security-Policy"]}
    return HTMLResponse(whole.body.partition(b"</main>")[0], whole.status_code, policy)


def test_a_page_that_has_not_all_arrived_loses_neither_the_sign_in_nor_the_text(
    world, builder, page, visit, expect, monkeypatch
):
    world.start()
    ref, handoff_id = world.sent("Asks")
    world.ok("ask", id=handoff_id, by="builder", text="Which?")
    with monkeypatch.context() as patch:
        patch.setattr("bot.web.dashboard.render", render_without_its_end)
        visit()
    expect(button(page, "Answer")).to_have_css("pointer-events", "none")
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.get_by_label("Your answer").fill("Private")
    button(page, "Answer").press("Enter")
    expect(page.get_by_label("Your answer")).to_have_value("Private")

    visit()
    page.get_by_label("Your answer").fill("This one.")
    button(page, "Answer").click()
    expect(entry(page, "Asks")).to_contain_text("Answered.")
    assert len(world.status(ref)["follow_ups"]) == 1
    assert not [address for address in addresses if "Private" in address]


def test_a_browser_without_the_newest_functions_stays_current(world, builder, page, visit, expect):
    lacking = (
        "Map.groupBy",
        "Object.groupBy",
        "AbortSignal.timeout",
        "Promise.withResolvers",
        "Array.prototype.toSorted",
    )
    page.add_init_script("; ".join(f"delete {name}" for name in lacking))
    world.start()
    visit()
    world.completed(world.sent("Arrives")[1])
    poll(page)
    page.get_by_text("Show 1 new").click()
    expect(entry(page, "Arrives")).to_be_visible()


def test_a_network_cut_is_told_in_plain_words_and_a_second_try_acts_once(world, builder, page, visit, expect):
    world.start()
    ref, handoff_id = world.sent("Asks")
    world.ok("ask", id=handoff_id, by="builder", text="Which?")
    visit()
    page.route(
        "**/*", lambda route: ("/act/" in route.request.url and route.fetch(), route.abort())
    )  # answers are lost
    page.get_by_label("Your answer").fill("This one.")
    button(page, "Answer").click()
    expect(page.locator("#problem")).to_contain_text("The service did not answer, so this may not have arrived.")
    expect(page.locator("#stale")).to_contain_text("Check your connection.")
    button(page, "Close").click()
    page.route("**/act/*", lambda route: route.continue_())
    button(page, "Answer").click()
    expect(entry(page, "Asks")).to_contain_text("Answered.")
    assert len(world.status(ref)["follow_ups"]) == 1
    page.unroute_all()
    poll(page)
    expect(page.locator("#stale")).to_be_hidden()


def test_an_owner_sees_the_screen_and_the_files_and_a_slow_machine_does_not_hang_the_page(
    world, page, visit, expect, monkeypatch
):
    night.start_pool(world, 1)
    _, handoff_id, _ = night.begin(world, "At work")
    machine_answers = threading.Event()
    files = [ChangedFile("src/<b>.py", 3, 1), ChangedFile("notes.txt", is_untracked=True)]
    monkeypatch.setattr(Workspace, "list_changed_files", lambda *_: machine_answers.wait(60) and files)
    world.windows.screen = "<i>Reading</i> the tests"
    visit(f"/handoffs/{handoff_id}")
    before = page.evaluate(POSITIONS)
    expect(page.locator("#screen")).to_have_text("<i>Reading</i> the tests")
    expect(page.locator("#files")).to_have_text("Its machine has not answered yet.")
    machine_answers.set()
    expect(page.locator("#files li")).to_have_text(["src/<b>.py+3−1", "notes.txtnew"])
    assert page.evaluate(POSITIONS) == before
    poll(page)
    expect(page.locator("#news")).to_have_text("Up to date")
