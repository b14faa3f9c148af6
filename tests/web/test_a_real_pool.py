"""A handoff's page in a real browser, for a confined agent in a real window and repository."""

from pathlib import Path

from tests.support.browser import enter_token
from tests.support.scripted_pool import ScriptedPool


def test_the_page_shows_the_agents_screen_and_the_file_that_it_has_made(world, page):
    ScriptedPool(world, "builders", 600)
    world.rule["agents"].append("builders")
    world.start()
    status = world.wait_for(world.labelled("Count the sheep"), "sent", timeout=120)
    Path(status["window"]["worktree"], "sheep.txt").write_text("one\n")
    page.goto(f"{world.settings.url}/handoffs/{status['handoff_id']}")
    enter_token(page, world.token("owner"))
    page.locator("#files li", has_text="sheep.txt").wait_for()
    page.locator("#screen", has_text="Count the sheep").wait_for()
    assert page.locator("#files li").all_inner_texts() == ["sheep.txt\nnew"]
