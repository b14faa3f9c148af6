"""When someone leaves, their token stops, and what rests on their word can be found."""

import pytest

from bot.domain.errors import Refusal
from bot.flows import api, tokens
from bot.sandbox.stage import OWNER, REPO

TEAM = f"{OWNER}/leads"


def issue(world, login):
    world._tokens[login] = tokens.create(world.service.store, world.settings, "owner", login=f"@{login}").secret
    return world._tokens[login]


@pytest.mark.parametrize("entry", ["lead", f"team:{TEAM}", "role:maintain"])
def test_a_persons_token_works_only_while_they_are_an_approver(world, entry):
    world.github.add_to_team(TEAM, "lead")
    world.github.set_role(REPO, "lead", "maintain")
    world.policy["approvers"].append(entry)
    world.start()
    secret = issue(world, "Lead")
    assert api.authenticate(world.service, secret).belongs_to == "lead"
    if ":" in entry:
        world.github.down = True
        with pytest.raises(Refusal):
            api.authenticate(world.service, secret)
        world.github.down = False
        world.advance(60)
        world.github.remove_from_team(TEAM, "lead")
        world.github.set_role(REPO, "lead", "write")
    else:
        world.policy["approvers"].remove(entry)
        world.reload()
    assert world.refused("list", by="Lead") == "unauthorized"
    assert world.ok("whoami")["role"] == "owner"


@pytest.mark.parametrize(("role", "login"), [("auditor", "lead"), ("owner", "team:a/b"), ("owner", "")])
def test_only_an_owners_token_belongs_to_a_person(world, role, login):
    world.start()
    with pytest.raises(Refusal):
        tokens.create(world.service.store, world.settings, role, login=login)


def test_a_persons_labels_and_confirmations_are_listed_until_the_work_ends(world, builder):
    world.policy["approvers"].append(world.github.user("lead").login)
    world.policy["labels"]["tracked"] = {"agents": []}
    world.github.create_label(REPO, "tracked")
    world.start()
    issue(world, "lead")
    _, running = world.sent(by="lead")
    _, others = world.queued("The owner's")
    draft = world.draft(world.labelled("Tracked", label="tracked"))
    world.ok("confirm", by="lead", id=draft["handoff_id"], target=f"{draft['host']}/{draft['agent_id']}")

    def listed(**fields):
        return {row["handoff_id"] for row in world.ok("list", **fields)["handoffs"]}

    assert listed(approver="@Lead") == {running, draft["handoff_id"]}
    assert listed(approver=OWNER) == {others, draft["handoff_id"]}
    world.ok("cancel", id=running)
    assert (listed(approver="lead"), listed(approver="lead", state="cancelled")) == ({draft["handoff_id"]}, {running})
