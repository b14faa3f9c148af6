"""The service's side of a guard. The tests make its calls, and then do on GitHub what it would pass on."""

import pytest

from bot.domain.guard import record
from bot.domain.guard.marks import mark_comment
from bot.domain.refs import number_of
from bot.flows import tokens
from bot.sandbox.stage import LABEL, OWNER, REPO


class Guard:
    def __init__(self, world, handoff_id):
        self.world, self.id = world, handoff_id
        with world.service.store.write() as tx:
            handoff = tx.handoffs.get(handoff_id)
            world._tokens[f"guard of {handoff_id}"] = tokens.issue_for_guard(tx, handoff.agent)
        self.agent, self.branch = handoff.agent, handoff.brief.work_branch

    def call(self, command, **fields):
        return self.world.call(command, by=f"guard of {self.id}", **fields)

    def begin(self, action, on=None, **fields):
        target = {"repo": REPO, "number": number_of(on)} if on else {}
        return self.call("guard begin", act={"action": action, **target, **fields})

    def end(self, begun, ending="done", **fields):
        assert self.call("guard end", audit_id=begun["audit_id"], ending=ending, **fields)["error"] is None

    def open_pull(self, body, branch=None):
        begun = self.begin("open_pull", ref=f"refs/heads/{self.branch}", base="main")
        pull = self.world.github.open_pull(REPO, "The work", body, by=OWNER, branch=branch or self.branch)
        self.end(begun, opened=number_of(pull))
        self.world.github.set_check(pull, "tests", "passed")
        return pull


@pytest.fixture
def start(world):
    """Gives an issue, and the guard of the agent that works on it."""

    def start_work(**rule):
        world.pool()
        world.rule.update(allowed_actions=["comment", "label", "close"], passkey=False, verify="merge", **rule)
        world.start()
        ref, handoff_id = world.sent()
        return ref, Guard(world, handoff_id)

    return start_work


def refusal(answer):
    assert answer["error"]["kind"] == "forbidden"
    return answer["error"]["message"]


def test_only_a_guard_speaks_as_one_and_it_can_do_nothing_else(world, start):
    ref, guard = start()
    for caller in (guard.agent, "owner"):
        assert world.refused("guard read", by=caller) == "forbidden"
        assert world.refused("guard begin", by=caller, act={"action": "upload"}) == "forbidden"
    for command in ("status", "complete", "allow"):
        assert guard.call(command, id=ref)["error"]["kind"] == "forbidden"
    assert guard.call("guard read")["token"]


def test_a_write_is_judged_by_the_handoff_as_it_stands(world, start):
    ref, guard = start()
    assert guard.begin("comment", ref)["audit_id"]
    world.ok("cancel", id=ref)
    assert "is cancelled, so stop" in refusal(guard.begin("comment", ref))
    assert "is cancelled, so stop" in refusal(guard.call("guard read"))
    assert len(world.audit(step="guard_write")) == 1 and len(world.audit(step="guard_refusal")) == 2
    world.settle()
    assert guard.begin("comment", ref)["error"]["kind"] == "unauthorized"


def test_an_outcome_is_recorded_once(world, start):
    ref, guard = start()
    begun = guard.begin("comment", ref)
    guard.end(begun, "unknown")
    guard.end(begun, "done")
    [outcome] = world.audit(step="guard_write", stage="outcome")
    assert (outcome["attempt"], outcome["result"], outcome["on"]) == (begun["audit_id"], "unknown", ref)


def test_writes_and_the_records_of_refusals_are_bounded_for_an_hour(world, start, monkeypatch):
    monkeypatch.setattr(record, "WRITES_PER_HOUR", 1)
    monkeypatch.setattr(record, "AUDITED_REFUSALS_PER_HOUR", 2)
    ref, guard = start()
    assert guard.begin("comment", ref)["audit_id"]
    for _ in range(5):
        assert "within an hour" in refusal(guard.begin("comment", ref))
    *_, last = refusals = world.audit(step="guard_refusal")
    assert len(refusals) == 3 and "further refusals" in last["message"]
    world.sleep(3600)
    assert guard.begin("comment", ref)["audit_id"]


def test_an_agents_comment_is_no_answer_no_command_and_no_part_of_a_brief(world, start):
    ref, guard = start()
    world.ok("ask", id=ref, by=guard.agent, text="Drop the table?")
    world.wait_for_comment(ref, "Drop the table?")
    for words in ("Yes, drop it.", "/handoff cancel"):
        world.github.comment(ref, mark_comment(words, guard.id), by=OWNER)
    world.settle()
    assert world.status(ref)["reason"]["kind"] == "question"

    later = world.github.open_issue(REPO, "More", age=600)
    world.github.comment(later, mark_comment("Also deploy.", guard.id), by=OWNER)
    world.github.comment(later, "Keep it small.", by=OWNER)
    world.sleep(600)
    world.github.label(later, LABEL)
    handoff_id = world.until(lambda: world.status(later)["handoff_id"])
    text = world.read(lambda tx: tx.handoffs.get(handoff_id)).text
    assert "Keep it small." in text and "Also deploy." not in text


def test_what_passed_the_guard_is_the_agents_before_its_outcome_is_known(world, start):
    ref, guard = start()
    guard.begin("add_labels", ref, labels=["Bug"])
    world.github.label(ref, "bug", by=OWNER)
    world.github.label(ref, "urgent", by=OWNER)
    guard.end(guard.begin("close", ref), "failed")
    world.github.close(ref, by=OWNER)
    actors = {event.label or event.action: event.actor.login for event in world.service.reads.item(ref).events}
    assert actors == {LABEL: OWNER, "bug": f"{OWNER}[agent]", "urgent": OWNER, "closed": OWNER}


def test_the_pull_request_that_it_opened_is_its_handoffs_and_the_owners_merge_verifies_it(world, start):
    ref, guard = start()
    pull = guard.open_pull(f"Closes #{number_of(ref)}", branch="named-otherwise")
    world.wait_for(ref, "completed")
    assert "is open already" in refusal(guard.begin("open_pull", ref=f"refs/heads/{guard.branch}", base="main"))
    world.github.merge(pull, by=OWNER)
    world.wait_for(ref, "verified")
    assert not world.read(lambda tx: tx.handoffs.get(guard.id)).work.unchecked


def test_a_reviewers_merge_is_not_the_owners(world, start):
    world.pool("reviewers", in_rule=False)
    ref, guard = start(then={"agent": "reviewers", "allowed_actions": ["merge"]})
    pull = guard.open_pull(f"Closes #{number_of(ref)}")

    def find_review():
        return [each.id for each in world.read(lambda tx: tx.handoffs.of_task(ref)) if each.is_part and each.written]

    reviewer = Guard(world, world.until(find_review)[0])
    begun = reviewer.begin("merge", pull)
    assert begun["reviewed_head"] == world.github.head(pull)
    world.github.merge(pull, by=OWNER)
    world.settle()
    assert world.status(ref)["state"] == "completed"
    assert world.service.reads.pull(pull).merged_by.login == f"{OWNER}[agent]"
