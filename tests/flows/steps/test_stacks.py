"""Work that is stacked on its dependency's pull request. The branches are real, and so are the agents' git commands."""

import re
import shlex
import tempfile
from pathlib import Path

import pytest

from bot.domain.posts import summary
from bot.sandbox.github.model import Push
from bot.sandbox.stage import OWNER, REPO
from tests.support import clones

pytestmark = pytest.mark.long

BUILDER = "octo-builder"


class Chain:
    """Each issue adds a line to the same file, so that work which misses a change of its base conflicts."""

    def __init__(self, world):
        self.world, self.github, self.pulls = world, world.github, {}
        world.rule.update(stack=True, verify="merge", unattended=True)
        world.pool(size=2, github=BUILDER)
        self.bare = self.github.host_git(REPO, {"log": "start\n"})
        world.start()

    def label(self, *needs):
        body = "\n".join(f"Depends on #{each.partition('#')[2]}" for each in needs)
        return self.world.labelled("Work", body)

    def ready(self, *needs):
        ref = self.label(*needs)
        self.work(ref)
        return ref

    def work(self, ref):
        self.begin(ref)
        self.finish(ref)
        return self.world.wait_for(ref, "completed", "needs_merge")

    def begin(self, ref):
        self.world.wait_for(ref, "sent")
        start = self.world.agent_of(ref).worktree.onto or "main"
        files = {"log": f"{self.read(start)}\n{ref}\n"}
        self.github.commit_files(REPO, files, branch=self.branch(ref), start=self.git("rev-parse", start), by=BUILDER)

    def finish(self, ref, base=None):
        named = re.search(r"base branch.*\n> (\S+)", self.world.agent_of(ref).messages()[0])[1]
        self.open_pull(ref, base or named)
        self.end_turn(ref)

    def open_pull(self, ref, base):
        options = {"by": BUILDER, "branch": self.branch(ref), "base": base}
        self.pulls[ref] = self.github.open_pull(REPO, "Work", f"Closes {ref}", **options)

    def end_turn(self, ref):
        self.github.set_check(self.pulls[ref], "tests", "passed")
        self.world.agent_of(ref).finish()

    def restack(self, ref, count, before_push=lambda: None, reason="needs_merge"):
        """Wait for the agent's message of this number, and do as it says."""
        agent = self.world.agent_of(ref)
        text = self.world.until(lambda: agent.messages()[count - 1 :])[0]
        assert "Move your own commits" in text
        clone = self.clone(ref)
        for program, *arguments in map(shlex.split, re.findall(r"^  (g.*)", text, re.MULTILINE)):
            if program == "gh":
                self.github.change_base(self.pulls[ref], arguments[-1])
                self.world.settle()
            elif arguments[0] == "push":
                before_push()
                self.push(ref, clone, *arguments[1:])
            else:
                clones.git(clone, *arguments)
        if base := re.search(r"gh pr create --base (\S+)`", text):
            self.open_pull(ref, base[1])
        self.end_turn(ref)
        if reason:
            self.world.wait_for(ref, "completed", reason)

    def clone(self, ref):
        clone = Path(tempfile.mkdtemp(dir=self.world.folder))
        clones.git(self.world.folder, "clone", "-q", "-b", self.branch(ref), str(self.bare), str(clone))
        return clone

    def push(self, ref, clone, *arguments):
        before = self.github.branches(REPO)[branch := self.branch(ref)]
        clones.git(clone, "push", *arguments)
        self.github.record_push(Push(REPO, BUILDER, f"refs/heads/{branch}", before, self.github.branches(REPO)[branch]))

    def add_file(self, ref, name, start=None):
        return self.github.commit_files(REPO, {name: "Text\n"}, branch=self.branch(ref), start=start, by=BUILDER)

    def order(self, ref, command):
        """The owner's command about an item's newest handoff."""
        self.world.next_second()
        self.world.ok(command, id=self.world.status(ref)["handoff_id"])

    def merge(self, ref, method="squash"):
        self.github.merge(self.pulls[ref], method=method)

    def branch(self, ref):
        return self.world.status(ref)["branch"]

    def git(self, *arguments):
        return self.github.repo(REPO).bare.run(*arguments).strip()

    def read(self, commit):
        return self.git("show", f"{commit}:log")

    def calls(self, ref):
        self.world.settle()
        return [body for body in self.world.comments(ref) if body.startswith(f"@{OWNER} this needs you")]


@pytest.fixture
def chain(world):
    return Chain(world)


@pytest.mark.parametrize(
    ("method", "deletes", "polls"), [("squash", False, False), ("squash", True, True), ("merge", True, False)]
)
def test_a_chain_of_three_is_worked_on_unmerged_and_lands_from_the_bottom_up(world, method, deletes, polls):
    if polls:
        world.poll_only()
    chain = Chain(world)
    world.github.repo(REPO).deletes_merged_branches = deletes
    first = chain.label()
    second = chain.label(first)
    third = chain.label(first, second)
    assert "no green pull request" in world.wait_for(second, "queued", "dependency_pending")["reason"]["message"]
    for ref in (first, second, third):
        status = chain.work(ref)
    order = [chain.pulls[ref] for ref in (first, second, third)]
    assert [world.github.pull(pull).base for pull in order] == ["main", chain.branch(first), chain.branch(second)]
    assert status["merge_after"] == order[:2]
    world.wait_for_comment(third, f"merge in this order: {', '.join(order)}")
    assert f"Merge in this order: {', '.join(order)}." in summary.table(world.ok("report", by_item=True)["items"], 0)

    chain.merge(first, method)
    chain.restack(second, 2)
    chain.restack(third, 2)
    assert world.status(third)["merge_after"] == order[1:2]
    chain.merge(second, method)
    chain.restack(third, 3)
    chain.merge(third, method)
    for ref in (first, second, third):
        world.wait_for(ref, "verified")
        assert not chain.calls(ref) and len(world.audit("gh", stage="attempt", item=ref)) <= 8
    assert chain.read("main").split() == ["start", first, second, third]
    assert [len(world.agent_of(ref).messages()) for ref in (first, second, third)] == [1, 2, 3]


@pytest.mark.parametrize(("awaits_checks", "writes"), [(False, 8), (True, 9)])
def test_the_writes_of_stacked_work_that_rests_at_every_stage(world, chain, awaits_checks, writes):
    def rest():
        world.run(200)

    first = chain.label()
    second = chain.label(first)
    chain.begin(first)
    others = [world.labelled("Other", "## Priority\nurgent") for _ in range(4)]
    rest()
    chain.finish(first)
    for other in others:
        rest()
        world.ok("cancel", id=world.status(other)["handoff_id"])
    chain.begin(second)
    rest()
    handoff_id = world.status(second)["handoff_id"]
    world.ok("accept", id=handoff_id)
    rest()
    chain.open_pull(second, chain.branch(first))
    world.github.set_check(chain.pulls[second], "tests", "pending")
    if awaits_checks:  # as an agent does that runs `gh pr checks --watch` before it reports
        rest()
        world.github.set_check(chain.pulls[second], "tests", "passed")
        rest()
    world.ok("complete", id=handoff_id, source_refs=[chain.pulls[second]], summary="Done.")
    rest()
    chain.end_turn(second)
    rest()
    chain.merge(first)
    chain.restack(second, 2)
    rest()
    chain.merge(second)
    world.wait_for_comment(second, "**Verified:**")
    assert len(world.audit("gh", stage="attempt", item=second)) == writes


def test_without_the_key_or_a_green_base_it_waits(world, chain):
    first = chain.label()
    second = chain.label(first)
    chain.begin(first)
    chain.open_pull(first, "main")
    world.github.set_check(chain.pulls[first], "tests", "failed")
    world.wait_for(first, "completed", "checks_failing")
    world.rule["stack"] = False
    world.reload()
    chain.end_turn(first)
    world.wait_for(first, "completed", "needs_merge")
    world.settle()
    assert world.status(second)["reason"]["kind"] == "dependency_pending" and not world.status(second)["window"]


def test_it_passes_the_whole_gate_by_itself(world, chain):
    first = chain.ready()
    second = world.labelled("Work", "Depends on #1", by="stranger")
    world.wait_for(second, None, "authorization_missing")
    assert list(world.windows.agents.values()) == [world.agent_of(first)]


def test_two_unrelated_dependencies_make_it_wait_until_one_is_merged(world, chain):
    first, second = chain.ready(), chain.label()
    world.wait_for(second, "sent")
    world.github.commit_files(REPO, {"other": "Unrelated\n"}, branch=chain.branch(second))
    chain.finish(second)
    world.wait_for(second, "completed", "needs_merge")
    third = chain.label(first, second)
    assert "only one line of work" in world.wait_for(third, "queued", "dependency_pending")["reason"]["next_step"]
    chain.merge(first)
    world.wait_for(third, "sent")
    [brief] = world.agent_of(third).messages()
    assert f"\n> {chain.branch(second)}\n" in brief and "Merge it in if you lack that work" in brief
    assert (
        "newest commit of this base branch" not in brief and world.ok("status", ref=third, text=True)["text"] == brief
    )


def test_rework_of_the_base_is_followed_once_it_is_green_again(world, chain):
    first = chain.ready()
    second = chain.ready(first)
    world.github.commit_files(REPO, {"other": "Reworked\n"}, branch=chain.branch(first), by=BUILDER)
    world.github.set_check(chain.pulls[first], "tests", "pending")
    world.settle()
    assert len(world.agent_of(second).messages()) == 1
    world.github.set_check(chain.pulls[first], "tests", "passed")
    chain.restack(second, 2)
    assert chain.git("show", f"{chain.branch(second)}:other") == "Reworked" and not chain.calls(second)


def test_a_pull_request_that_github_closes_with_its_base_branch_is_opened_anew(world, chain):
    first = chain.ready()
    second = chain.ready(first)
    closed = chain.pulls[second]
    chain.merge(first)
    world.github.delete_branch(REPO, chain.branch(first))
    assert world.github.pull(closed).state == "closed"
    chain.restack(second, 2)
    chain.merge(second)
    world.wait_for(second, "verified")
    assert chain.read("main").split() == ["start", first, second] and not chain.calls(second)


def test_work_that_is_merged_into_its_base_is_verified_only_with_that(world, chain):
    first = chain.ready()
    second = chain.ready(first)
    third = chain.ready(second)
    chain.merge(third)
    world.github.set_check(chain.pulls[second], "tests", "passed")
    world.until(lambda: "merged into the branch" in str(world.status(third)["reason"]))
    assert world.refused("verify", id=world.status(third)["handoff_id"], accept_all_criteria=True, override=True)
    chain.merge(first)
    chain.restack(second, 2)
    assert world.status(third)["state"] == "completed"
    chain.merge(second)
    world.wait_for(third, "verified")
    assert chain.read("main").split() == ["start", first, second, third]


def test_work_that_is_merged_into_a_base_that_has_gone_ahead_calls_the_owner_and_can_be_retried(world, chain):
    first = chain.ready()
    second = chain.ready(first)
    third = chain.ready(second)
    chain.merge(first)
    chain.merge(second)
    status = world.wait_for(second, "completed", "base_lost")
    assert second not in chain.read("main") and len(chain.calls(second)) == 1
    assert world.refused("verify", id=status["handoff_id"], accept_all_criteria=True) == "unverified"
    chain.order(second, "cancel")
    world.next_second()
    chain.order(second, "retry")
    world.wait_for(second, "sent")
    chain.finish(second)
    chain.restack(second, 2)
    chain.restack(third, 2)
    assert world.status(third)["merge_after"] == [chain.pulls[second]]


@pytest.mark.parametrize("end", ["closed", "cancelled"])
def test_a_base_that_ends_unmerged_calls_once_and_the_owner_can_go_on_without_it(world, chain, end):
    first = chain.ready()
    second = chain.label(first)
    world.wait_for(second, "sent")
    own = world.github.commit_files(
        REPO, {"own": "Kept\n"}, branch=chain.branch(second), start=world.github.head(chain.pulls[first])
    )
    if end == "closed":
        world.github.close(chain.pulls[first])
    else:
        world.github.comment(first, "/handoff cancel")
    world.wait_for(second, "sent", "base_lost")
    chain.finish(second)
    world.wait_for(second, "completed", "base_lost")
    world.pass_time(7200, step=1800)
    assert len(chain.calls(first) + chain.calls(second)) == 1 and world.github.head(chain.pulls[second]) == own
    world.github.comment(second, "/handoff reply continue")
    chain.restack(second, 2)
    assert chain.pulls[first] not in world.status(second)["reason"]["message"]
    chain.merge(second)
    world.wait_for(second, "verified")
    assert (chain.read("main"), chain.git("show", "main:own")) == ("start", "Kept")


def test_a_base_that_is_rewritten_under_a_working_agent_calls_once_and_loses_no_commit(world, chain):
    first = chain.ready()
    second = chain.label(first)
    chain.begin(second)
    rewritten = {"log": chain.read(chain.branch(first)) + "\n", "other": "Amended\n"}
    world.github.commit_files(REPO, rewritten, branch=chain.branch(first), start=chain.git("rev-parse", "main"))
    world.github.set_check(chain.pulls[first], "tests", "passed")
    assert "rewritten" in world.wait_for(second, "sent", "base_lost")["reason"]["message"]
    chain.finish(second)
    world.wait_for(second, "completed", "base_lost")
    assert len(world.agent_of(second).messages()) == 1
    world.github.comment(second, "/handoff reply continue")
    chain.restack(second, 2)
    assert chain.read(chain.branch(second)).split() == ["start", first, second] and len(chain.calls(second)) == 1


def test_an_agent_that_does_not_follow_its_base_is_told_once_and_then_the_owner_is(world, chain):
    first = chain.ready()
    second = chain.ready(first)
    chain.merge(first)
    agent = world.agent_of(second)
    world.until(lambda: len(agent.messages()) == 2)
    handoff_id = world.status(second)["handoff_id"]
    world.ok("complete", id=handoff_id, by=agent.name, source_refs=[chain.pulls[second]])
    agent.finish()
    world.wait_for(second, "completed", "base_changed")
    assert len(chain.calls(second)) == 1 and len(agent.messages()) == 2


def test_a_retry_after_the_base_has_landed_moves_the_branch_that_was_begun(world, chain):
    first = chain.ready()
    second = chain.label(first)
    chain.begin(second)
    chain.order(second, "cancel")
    world.github.set_check(chain.pulls[first], "tests", "pending")
    world.settle()
    chain.order(second, "retry")
    world.wait_for(second, "queued", "dependency_pending")
    chain.order(second, "cancel")  # an attempt that never started lies between
    world.github.set_check(chain.pulls[first], "tests", "passed")
    chain.merge(first)
    world.wait_for(first, "verified")
    chain.order(second, "retry")
    world.wait_for(second, "sent")
    chain.finish(second)
    chain.restack(second, 2)
    chain.merge(second)
    world.wait_for(second, "verified")
    assert chain.read("main").split() == ["start", first, second]


def test_a_base_that_moves_twice_under_a_working_agent_calls_nobody_and_leaves_it_only_its_own_commit(world, chain):
    first = chain.label()
    chain.begin(first)
    world.github.commit_files(REPO, {"log": f"start\n{first}\nmore\n"}, branch=chain.branch(first))
    chain.finish(first)
    second = chain.ready(first)
    third = chain.label(second)
    chain.begin(third)
    chain.merge(first)
    chain.restack(second, 2)
    chain.finish(third)
    chain.restack(third, 2, before_push=lambda: (chain.merge(second), world.settle()), reason=None)
    chain.restack(third, 3)
    assert chain.git("rev-list", "--count", f"main..{chain.branch(third)}") == "1" and not chain.calls(third)


def test_a_branch_with_a_merge_commit_keeps_what_that_changed_and_brings_back_nothing(world, chain):
    first = chain.ready()
    second = chain.label(first)
    world.wait_for(second, "sent")
    chain.add_file(second, "own", start=world.github.head(chain.pulls[first]))
    world.github.commit_files(REPO, {"setting": "on\n"})
    clone = chain.clone(second)
    clones.git(clone, "merge", "--no-commit", "origin/main")
    clones.commit(clone, "adaptation")
    chain.push(second, clone)
    world.github.commit_files(REPO, {"setting": "off\n"})
    chain.finish(second)
    world.wait_for(second, "completed", "needs_merge")
    chain.merge(first)
    chain.restack(second, 2)
    chain.merge(second)
    assert chain.git("ls-tree", "--name-only", "main").split() == ["adaptation", "log", "own", "setting"]
    assert chain.git("show", "main:setting") == "off"


def test_a_branch_that_was_begun_without_its_base_is_brought_onto_it(world, chain):
    first = chain.label()
    second = chain.label(first)
    world.wait_for(second, "queued", "dependency_pending")
    chain.order(second, "waive")
    world.wait_for(second, "sent")
    chain.add_file(second, "own")
    chain.order(second, "cancel")
    chain.work(first)
    chain.order(second, "retry")
    world.wait_for(second, "sent")
    chain.finish(second)
    chain.restack(second, 2)
    assert first in chain.read(chain.branch(second))


def test_the_trunks_required_checks_decide_and_the_top_knows_of_a_lost_bottom(world, chain):
    world.github.require_checks(REPO, "tests")
    first = chain.ready()
    second = chain.ready(first)
    world.github.set_check(chain.pulls[second], "optional", "failed")
    third = chain.ready(second)
    world.github.close(chain.pulls[first])
    world.until(lambda: "has lost its own base" in world.status(third)["reason"]["message"])
    assert world.status(third)["merge_after"] == [chain.pulls[second]] and not chain.calls(third)


def test_nothing_starts_on_work_that_was_merged_with_red_checks(world, chain):
    first = chain.label()
    second = chain.label(first)
    chain.begin(first)
    chain.open_pull(first, "main")
    world.github.set_check(chain.pulls[first], "tests", "failed")
    chain.merge(first)
    world.wait_for(first, "completed", "unverified")
    world.settle()
    assert not world.status(second)["window"]


def test_a_reviewer_that_may_merge_waits_for_what_is_beneath(world, chain):
    world.agent("reviewer", in_rule=False, via="inbox")
    world.rule["then"] = {"agent": "reviewer", "allowed_actions": ["merge"]}
    world.reload()
    first = chain.label()
    second = chain.label(first)
    for ref in (first, second):
        chain.begin(ref)
        chain.finish(ref)
        world.wait_for(ref, "completed")
    world.settle()
    assert [len(world.status(ref)["handoffs"]) for ref in (first, second)] == [2, 1]
    chain.merge(first)
    chain.restack(second, 2, reason=None)
    world.until(lambda: len(world.status(second)["handoffs"]) == 2)


def test_a_cycle_calls_the_owner_once(world, chain):
    refs = [world.labelled("Work", f"Depends on #{number}") for number in (2, 3, 1)]
    world.settle()
    world.pass_time(3 * 3600, step=1800)
    [call] = [call for ref in refs for call in chain.calls(ref)]
    assert "cycle" in call and not world.windows.agents
