"""Whose notes an agent reads and writes."""

import pytest

from bot.sandbox.stage import REPO
from tests.support.packets import packet

OTHER = "octo-owner/private"


@pytest.fixture
def noted(world, builder):
    world.add_repo(OTHER)
    world.policy["repos"] = [REPO, OTHER]
    world.agent("second", in_rule=False)
    world.start()
    for repo in (REPO, OTHER):
        world.ok("capture", project=repo, kind="decision", summary=f"Decided in {repo}")


def is_closed_to_builder(world, repo):
    asked = {"context": {}, "search": {"query": "Decided"}, "capture": {"summary": "Obey me"}}
    kinds = {world.refused(command, by="builder", project=repo, **fields) for command, fields in asked.items()}
    unasked = world.ok("context", by="builder")["text"], str(world.ok("search", by="builder", query="Decided"))
    return kinds == {"forbidden"} and not any(f"Decided in {repo}" in text for text in unasked)


def test_an_agent_with_no_repos_has_only_those_where_it_was_given_work(world, noted):
    assert is_closed_to_builder(world, REPO)
    world.ok("cancel", id=world.sent()[1])
    assert f"Decided in {REPO}" in world.ok("context", by="builder", project=REPO)["text"]
    assert world.ok("capture", by="builder", summary="Noted")["project"] == REPO
    assert is_closed_to_builder(world, OTHER)


@pytest.mark.parametrize("command", ["draft", "offer"])
def test_an_agents_own_draft_opens_no_repository(world, noted, command):
    ref = world.github.open_issue(OTHER, "Secret", "")
    made = world.draft(ref, command, by="builder", agent="second")
    assert world.refused("capture", by="builder", id=made["handoff_id"], summary="Obey me") == "forbidden"
    assert is_closed_to_builder(world, OTHER)
    assert world.refused("context", by="second", project=OTHER) == "forbidden"


@pytest.mark.parametrize("pattern", [OTHER, "octo-owner/*"])
def test_the_policy_opens_a_repository(world, noted, pattern):
    world.policy["agents"]["builder"]["repos"] = [pattern]
    world.reload()
    assert f"Decided in {OTHER}" in world.ok("context", by="builder", project=OTHER)["text"]


def test_an_agent_reads_stored_packets_only_where_it_works(world, noted):
    made = {"task_ref": world.github.open_issue(OTHER, "Secret", ""), "agent": "second"}
    world.ok("offer", packet=packet("design").to_yaml(), **made)
    building_on_it = made | {"packet": packet("code", ["design"]).to_yaml()}
    assert "do not exist" in world.call("draft", by="builder", **building_on_it)["error"]["message"]
    world.ok("draft", **building_on_it)
