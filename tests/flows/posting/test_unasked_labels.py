"""Labels that get no comment."""

from bot.flows.posting.status_comment import unasked_labels
from bot.sandbox.stage import LABEL, OWNER, REPO


def test_old_labels_and_bots_labels_cause_no_write_and_are_explained(world, builder):
    github = world.github
    old = [world.labelled(by=by) for by in (OWNER, "outsider")]
    world.sleep(10)
    world.start()
    github.label(pull := github.open_pull(REPO, "Bump", ""), LABEL, by="helper[bot]")
    for ref in (*old, pull):
        world.wait_for(ref, None, "authorization_missing")
    world.settle()
    [reason] = world.read(unasked_labels)
    assert github.writes == [] and all(ref in reason.message for ref in (*old, pull))

    github.unlabel(old[0], LABEL)
    github.label(old[0], LABEL, by="outsider")
    world.wait_for_comment(old[0], "not an approver")


def test_the_labels_of_a_repository_that_joins_the_policy_cause_no_write(world, builder):
    world.github.add_repo(other := f"{OWNER}/other", [LABEL])
    world.start()
    ref = world.labelled(repo=other)
    world.run(5)
    world.policy["repos"].append(other)
    world.reload()
    world.restart()
    world.settle()
    assert "older than" in world.status(ref)["reason"]["message"] and world.github.writes == []
