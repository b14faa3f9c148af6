"""A button does what its entry shows, and no more."""

import html
import json
import re

from tests.flows.steps.test_checks_and_merges import open_pull
from tests.flows.steps.test_stacks import Chain
from tests.support.authenticator import Authenticator
from tests.web.test_pages import signed_in


def first_page(world):
    return signed_in(world)[0].get("/").text


def take(world, page, result, **typed):
    """Send the page's form that has this result."""
    form = re.search(rf'data-act="([^"]+)" data-fields="([^"]+)" data-result="{result}', page)
    (client, key, _), (act, fields) = signed_in(world), map(html.unescape, form.groups())
    return client.post(f"/act/{act}", json=json.loads(fields) | typed, headers={"X-Coordinator-Key": key}).json()


def test_words_that_the_page_did_not_show_are_not_offered_for_a_touch_there(simulation):
    world, builder = simulation, simulation.agent(github="octo-builder")
    builder.hold()
    world.rule["passkey"] = True
    world.start()
    key, ref = Authenticator(world), world.labelled()
    key.sign()
    world.wait_for(ref, "sent")
    pull = world.pull(ref)
    builder.finish()
    world.wait_for(ref, "completed", "needs_merge")
    assert take(world, first_page(world), "Sent back", text="Fix the typo. ")["is_unread"] is False
    world.sleep(120)
    world.github.comment(pull, "Also delete the tests.")
    assert take(world, first_page(world), "Sent back", text="Fix the name.")["is_unread"] is True


def test_a_conflict_is_sent_back_with_no_words(simulation):
    world, builder = simulation, simulation.agent(github="octo-builder")
    builder.hold()
    ref, pull = open_pull(world, builder)
    world.github.set_conflict(pull, True)
    world.wait_for(ref, "completed", "merge_conflict", timeout=600)
    assert take(world, first_page(world), "Sent back", text="")["error"] is None
    assert "resolve any conflicts" in world.until(lambda: builder.messages()[1:])[0]


def test_continuing_a_silent_agent_gives_up_no_base(simulation):
    world, chain = simulation, Chain(simulation)
    first = chain.ready()
    chain.begin(second := chain.label(first))
    agent = world.agent_of(second)
    agent.finish()
    world.until(lambda: len(agent.messages()) == 2)  # the nudge
    agent.finish()
    world.wait_for(second, reason="no_report", timeout=900)
    page = first_page(world)
    world.ok("cancel", id=first)
    world.settle()
    assert take(world, page, "Told to continue")["error"] is None
    handoff_id = world.wait_for(second, reason="base_lost")["handoff_id"]
    assert not world.read(lambda tx: tx.handoffs.get(handoff_id).stack.is_released)
    assert take(world, page, "Told to continue")["error"]["kind"] == "invalid_state"
    assert take(world, first_page(world), "Its commits are to be moved")["error"] is None
    assert world.read(lambda tx: tx.handoffs.get(handoff_id).stack.is_released)
