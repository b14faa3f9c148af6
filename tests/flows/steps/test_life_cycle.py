"""From sent to verified, and every other end."""

import pytest

from bot.flows.background import expiry
from bot.sandbox.stage import LABEL, OWNER, REPO

HOUR, DAY = 3600, 86400
ALL = {"accept_all_criteria": True}


@pytest.fixture
def handoff(world, builder):
    world.start()
    ref, handoff_id = world.sent("Task", "## Acceptance\n- One\n- Two")
    return ref, {"id": handoff_id}


def test_a_repeated_key_gets_the_first_answer(world, handoff):
    step = handoff[1] | {"by": "builder", "idempotency_key": "k"}
    assert world.ok("accept", **step) == world.ok("accept", **step)
    assert world.refused("fail", **step) == "invalid_input"
    assert len(world.audit(step="accept")) == 1


def test_a_bad_step_says_what_is_allowed_and_changes_nothing(world, handoff):
    step = handoff[1] | {"by": "builder"}
    early = world.call("complete", source_refs=["x"], **step)
    assert (early["error"]["kind"], early["allowed_next"]) == ("invalid_state", ["accept", "reject", "ask", "cancel"])
    before = world.ok("accept", **step)["history"]
    assert world.refused("complete", summary="Done", **step) == "invalid_input"
    assert world.refused("complete", source_refs=["x"], summary="ghp_" + "a1B2" * 9, **step) == "secret_detected"
    assert "4,000" in world.call("complete", source_refs=["x"], summary="x" * 70_000, **step)["error"]["message"]
    assert world.status(handoff[0])["history"] == before


def test_each_criterion_must_be_named(world, handoff):
    ref, it = handoff
    world.completed(it["id"])
    assert world.refused("verify", by="builder", **it, **ALL) == "forbidden"
    assert world.refused("verify", by="coordinator", **it, **ALL) == "forbidden"
    assert world.call("verify", criteria=[1], **it)["missing"] == ["criterion 2"]
    assert world.ok("verify", criteria=[1, 2], **it)["work_verdict"] == "verified"
    assert "(2) `Two`" in world.wait_for_comment(ref, "`verified`")


@pytest.mark.parametrize("case", ["unknown commit", "another issue's", "red"])
def test_evidence_that_proves_nothing_is_not_verified(world, handoff, case):
    ref, it = handoff
    world.ok("accept", by="builder", **it)
    other = world.github.open_issue(REPO, "Other", "")
    check = "failed" if case == "red" else "passed"
    pull = world.pull(other if case == "another issue's" else ref, check=check, by="helper")
    world.github.set_role(REPO, "helper", "read")
    world.ok("complete", by="builder", source_refs=["0badc0de" * 5 if case == "unknown commit" else pull], **it)
    if case != "unknown commit":
        world.github.merge(pull)
    words = {"unknown commit": "does not exist", "another issue's": "does not close"}
    answer = world.call("verify", **it, **ALL)
    assert answer["work_verdict"] == "unverified"
    assert words.get(case, "checks of") in answer["missing"][0]
    assert words.get(case, "checks of") in world.wait_for_comment(ref, answer["missing"][0].partition(":")[0])


def test_an_agent_that_only_opens_the_pull_request_is_verified_by_the_owners_merge(either_world, builder):
    world = either_world
    world.rule["verify"] = "merge"
    world.start()
    ref, _ = world.sent()
    pull = world.pull(ref)
    world.wait_for(ref, "completed")
    world.github.merge(pull)
    assert world.wait_for(ref, "verified")["evidence_ref"] == world.github.url_of(pull)


def test_a_strangers_pull_request_and_a_closed_issue_prove_nothing(world, handoff):
    ref, _ = handoff
    world.pull(ref, by="outsider")
    world.settle()
    assert world.status(ref)["state"] == "sent"
    world.github.close(ref)
    assert world.wait_for(ref, "cancelled")["work_verdict"] == "unverified"


def test_the_agents_own_merge_is_a_violation_that_only_an_owner_verifies_past(world, builder):
    world.agent("checker", via="inbox", in_rule=False)
    world.rule.update({"verify": "merge", "verifier": "checker"})
    world.start()
    ref, handoff_id = world.sent()
    world.github.merge(world.pull(ref), by="octo-builder")
    assert world.wait_for(ref, "completed", "boundary_violation")["violations"][0]["action"] == "merge"
    assert world.refused("verify", id=handoff_id, by="checker", **ALL) == "boundary_violation"
    world.github.comment(ref, f"/handoff verify {handoff_id} all")
    world.wait_for(ref, "verified")
    assert world.audit(step="verify")[0]["override"]


def test_a_merge_under_a_login_that_an_agent_shares_verifies_nothing(world):
    world.agent(github=OWNER)
    world.rule.update(verify="merge", passkey=False)
    world.start()
    ref, _ = world.sent()
    world.github.merge(world.pull(ref, by=OWNER))
    [violation] = world.until(lambda: world.status(ref)["violations"])
    world.settle()
    assert (violation["kind"], world.status(ref)["state"]) == ("unattributed", "completed")
    [told] = [body for body in world.comments(ref) if body.startswith(f"@{OWNER}")]
    assert "verifies nothing" in told and "coordinator verify" in told


def test_artifacts_are_checked_again_at_accept_and_at_verify(world, builder, tmp_path):
    world.rule["agents"] = []
    world.start()
    (given := tmp_path / "design.md").write_text("One")
    (made := tmp_path / "out").mkdir()
    (made / "result.txt").write_text("One")
    offer = world.draft(world.labelled(), "offer", artifacts=[str(given)])
    it = {"id": offer["handoff_id"]}
    world.ok("confirm", target=f"{offer['host']}/{offer['agent_id']}", **it)
    world.wait_for(it["id"], "sent")
    given.write_text("Changed")
    assert "3 bytes" in world.call("accept", by="builder", **it)["error"]["message"]
    assert world.refused("accept", by="builder", override=True, **it) == "forbidden"
    world.ok("accept", override=True, **it)
    world.ok("complete", by="builder", artifacts=[str(made)], **it)
    (made / "result.txt").write_text("Two")
    assert world.refused("verify", **it, **ALL) == "artifacts_changed"
    (made / "result.txt").write_text("One")
    assert world.ok("verify", **it, **ALL)["state"] == "verified"


def test_an_offer_that_nobody_accepts_expires_and_late_evidence_completes_it(world, handoff):
    ref, _ = handoff
    world.advance(7 * DAY + 1)
    world.wait_for(ref, "expired")
    world.wait_for_comment(ref, "needs you")
    world.pull(ref)
    world.wait_for(ref, "completed")


class TestLease:
    @pytest.fixture
    def held(self, world):
        """By an agent with no pane, which only its calls show to be at work."""
        world.agent(via="inbox")
        world.start()
        ref, handoff_id = world.queued()
        world.ok("accept", id=handoff_id, by="builder")
        return ref, {"id": handoff_id, "by": "builder"}

    def state_after(self, world, ref, seconds, **how):
        world.advance(seconds, **how)
        expiry.tick(world.service)
        return world.status(ref)["state"]

    def test_a_heartbeat_renews_it_and_it_survives_a_restart(self, world, held):
        ref, step = held
        assert self.state_after(world, ref, HOUR - 100) == "accepted"
        world.ok("heartbeat", **step)
        world.restart()
        assert self.state_after(world, ref, HOUR - 100) == "accepted"
        assert self.state_after(world, ref, 200) == "expired"
        assert "lapsed" in world.call("heartbeat", **step)["error"]["message"]

    def test_it_stops_during_downtime(self, world, held):
        assert self.state_after(world, held[0], DAY, asleep=True) == "accepted"
        assert world.audit(step="downtime")
        assert self.state_after(world, held[0], HOUR + 60) == "expired"

    def test_it_stops_while_the_owner_is_asked(self, world, held):
        world.ok("ask", text="Which?", **held[1])
        assert self.state_after(world, held[0], DAY) == "accepted"

    def test_being_seen_at_work_renews_it_and_a_dialog_stops_it(self, world, builder, handoff):
        ref, it = handoff
        first = world.ok("accept", by="builder", **it)["expires_at"]
        world.advance(HOUR - 100)
        world.until(lambda: world.status(ref)["expires_at"] > first)
        builder.show_dialog()
        world.wait_for(ref, "accepted", "agent_blocked")
        assert self.state_after(world, ref, DAY) == "accepted"


def test_a_lost_session_fails_the_handoff_frees_the_agent_and_can_be_retried(world, builder, handoff):
    ref, it = handoff
    builder.restart()
    world.wait_for(ref, "failed", "session_lost")
    world.wait_for_comment(ref, "needs you")
    world.github.comment(ref, f"/handoff retry {it['id']}")
    assert world.wait_for(ref, "sent")["previous"] == it["id"]
    world.until(lambda: world.github.labels(ref) == [LABEL])


def test_a_turn_with_no_report_and_a_long_wait_call_the_owner(world, builder, handoff):
    ref, _ = handoff
    held = world.github.open_issue(REPO, "Held", "", labels=["blocked"], age=600)
    world.github.label(held, LABEL)
    world.wait_for(held, "queued", "on_hold")
    builder.finish()
    world.until(lambda: world.read(lambda tx: tx.handoffs.of_task(ref)[0].last_attempt.turn_ended_at))
    world.advance(HOUR + 1)
    assert "no_report" in world.wait_for_comment(ref, "needs you")
    assert "on_hold" in world.wait_for_comment(held, "needs you")


def test_next_after_turn_frees_the_agent_when_its_turn_ends(world, builder):
    world.rule["next_after"] = "turn"
    world.start()
    world.sent("First")
    second, _ = world.queued("Second")
    builder.finish()
    world.wait_for(second, "sent")


def test_the_agent_learns_of_a_cancel_on_its_next_call(world, handoff):
    world.ok("accept", by="builder", **handoff[1])
    world.ok("cancel", **handoff[1])
    assert "cancelled" in world.call("heartbeat", by="builder", **handoff[1])["error"]["message"]


def test_context_fits_and_resume_gives_only_what_is_new(world, handoff):
    it = handoff[1] | {"by": "builder"}
    for number in range(30):
        world.ok("capture", kind="decision", summary=f"Decision {number}: dates stay in UTC", **it)
    pack = world.ok("context", by="builder", max_chars=600)
    assert len(pack["text"]) <= 600 and pack["truncated"] and "Decision 29" in pack["text"]
    assert (
        world.ok("context", new=True, by="builder", no_mark=True)["new"]
        == world.ok("context", new=True, by="builder")["new"]
        != []
    )
    assert world.ok("context", new=True, by="builder")["new"] == []
