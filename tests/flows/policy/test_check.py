"""`policy check` says what the gate would do, and changes nothing."""

import copy

import pytest
import tomlkit

from bot.cli import printers
from bot.sandbox.stage import LABEL, OWNER, REPO


def candidate(world, change):
    policy = copy.deepcopy(world.policy)
    change(policy)
    return world.ok("policy check", file=tomlkit.dumps(policy))


def test_teams_and_roles_are_expanded_and_a_rule_only_narrows(world, builder):
    world.add_repo(other := f"{OWNER}/site")
    world.github.add_to_team(f"{OWNER}/leads", "Lead")
    world.github.add_to_team(f"{OWNER}/leads", "invited", state="pending")
    for login, role in {"keeper": "maintain", "writer": "write", "robot[bot]": "admin"}.items():
        world.github.set_role(REPO, login, role)
    world.policy["approvers"] = [f"team:{OWNER}/leads", "role:maintain", "no-such-person"]
    world.policy["repos"].append("elsewhere/*")
    world.policy["labels"]["ship"] = {"repos": [REPO], "approvers": ["keeper", "writer"], "confirm": True}
    world.start()
    world.token("auditor")
    records = len(world.audit())
    answer = world.ok("policy check", by="auditor")
    assert {(row["repo"], row["label"]): row["approvers"] for row in answer["grants"]} == {
        (REPO, LABEL): ["keeper", "Lead", OWNER],
        (REPO, "ship"): ["keeper"],
        (other, LABEL): ["Lead", OWNER],
    }
    assert (answer["grants"][0]["agents"], answer["grants"][1]["options"]) == (["builder"], {"confirm": True})
    assert "elsewhere/*" in answer["notes"][0] and "no-such-person" in answer["notes"][1]
    assert "keeper, Lead" in printers.show("policy check", answer)
    assert (len(world.audit()), world.github.writes) == (records, [])


def test_a_candidate_shows_each_difference_and_is_not_put_in_force(world, builder):
    def change(policy):
        policy["approvers"] = [world.github.user("new").login]
        policy["labels"][LABEL] |= {"allowed_actions": ["merge", "comment"], "autonomy": True}
        policy["labels"]["ship"] = {}
        policy["agents"]["builder"]["pane"] = "other:0.0"

    world.start()
    before = world.ok("policy check")
    answer = candidate(world, change)
    assert [row["change"] for row in answer["changes"]] == [
        "approvers: adds new",
        f"approvers: removes {OWNER}",
        "allowed_actions: adds merge",
        "allowed_actions: removes deploy:none",
        "autonomy: not set -> true",
        "now authorizes",
    ]
    assert f"agents.builder.pane: {builder.target} -> other:0.0" in answer["other_changes"]
    assert world.ok("policy check") == before
    assert "Nothing would change." in printers.show("policy check", candidate(world, lambda _: None))
    assert {world.refused("policy check", file=text) for text in ("", "repos = [", "aprovers = []")} == {
        "invalid_policy"
    }


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda policy: policy.update(approvers=["someone"]), "who labelled it"),
        (lambda policy: policy["labels"][LABEL].update(approvers=["someone"]), "who labelled it"),
        (lambda policy: policy.update(repos=["acme/app"]), "would not authorize"),
        (lambda policy: policy["labels"].clear(), "would not authorize"),
        (lambda policy: policy["labels"][LABEL].update(allowed_actions=["deploy:none"]), "allows comment"),
        (lambda policy: policy["labels"][LABEL].update(agents=[]), "no agent"),
        (lambda policy: policy.update(repos=[f"{OWNER}/*"], approvers=["role:admin"]), None),
        (lambda policy: policy["labels"][LABEL].update(confirm=True), None),
    ],
)
def test_what_is_said_to_lose_its_authority_is_what_is_then_not_sent(world, builder, change, why):
    world.start()
    _, running = world.sent()
    _, queued = world.queued("Second")
    lost = {row["handoff_id"]: row["why"] for row in candidate(world, change)["would_lose_authority"]}
    assert why in lost[queued] if why else lost == {}
    assert (running in lost) == (why not in (None, "no agent"))
    change(world.policy)
    world.reload()
    world.ok("cancel", id=running)
    builder.finish()
    world.advance(30)
    world.settle()
    assert (world.status(queued)["state"] == "sent") == (why is None)
