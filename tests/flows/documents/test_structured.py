"""Packets, handover notes and loops, through the service."""

import pytest

from bot.sandbox.stage import LABEL, REPO
from tests.support.packets import packet

LIMIT = "Exports stay under 10 MB"


class TestPackets:
    @pytest.fixture
    def offer(self, world):
        for role in ("analyst", "designer", "implementer"):
            world.agent(role, in_rule=False)
        world.start()
        ref = world.labelled()

        def offer(made, by):
            answer = world.call("offer", by=by, task_ref=ref, packet=made.to_yaml())
            if not answer["error"]:
                world.ok("confirm", id=answer["handoff_id"], target=f"{answer['host']}/{answer['agent_id']}")
            return answer

        return offer

    def test_a_constraint_travels_the_whole_chain_and_cannot_be_dropped(self, world, offer):
        chain = [
            ("owner", packet("idea", constraints=[LIMIT], next_role="analyst", next_step="Write the requirements.")),
            ("analyst", packet("requirements", ["idea"], [LIMIT], next_role="designer", next_step="Design it.")),
            ("designer", packet("design", ["requirements"], [LIMIT, "No new service"])),
        ]
        for sender, made in chain:
            if made.upstream_chain:
                dropped = offer(made.model_copy(update={"constraints_carried_forward": ()}), sender)
                assert LIMIT in dropped["error"]["message"]
            handoff_id = offer(made, sender)["handoff_id"]
            world.wait_for(handoff_id, "sent")
            [brief] = world.agents[made.next_role].messages()
            assert LIMIT in brief and brief.index(made.next_step) < brief.index("Scope:")
            world.completed(handoff_id, by=made.next_role)
            assert world.ok("verify", id=handoff_id, by=sender, accept_all_criteria=True)["state"] == "verified"

    @pytest.mark.parametrize("held", [{"status": "blocked"}, {"open_decisions": ["CSV or JSON?"]}])
    def test_a_held_packet_waits_until_it_is_replaced(self, world, offer, held):
        first = offer(packet("design", **held), "designer")["handoff_id"]
        world.wait_for(first, "queued", "on_hold")
        world.until(lambda: "needs-decision" in world.github.labels(f"{REPO}#1"))
        assert world.agents["implementer"].messages() == []
        world.wait_for(offer(packet("design", status="provisional"), "designer")["handoff_id"], "sent")
        assert "provisional" in world.agents["implementer"].messages()[0].lower()
        assert world.status(first)["state"] == "superseded"


class TestLoops:
    @pytest.fixture
    def agent(self, world):
        """The check `three-turns` holds the fourth time that it runs, which is after the third round."""
        agent = world.agent(turn_seconds=2)
        count = ["sh", "-c", 'echo >> "$0"; test $(wc -l < "$0") -gt 3', str(world.folder / "runs")]
        world.policy["checks"] = {"three-turns": {"run": count}, "broken": {"run": ["/absent"]}}
        world.start()
        return agent

    def loop(self, world, until="three-turns", limit=5):
        return world.labelled("Task", f"## Repeat until\n{until}\n\n## Limit\n{limit}")

    def test_it_ends_on_its_condition_and_the_count_survives_a_restart(self, world, agent):
        ref = self.loop(world)
        world.until(agent.messages)
        world.restart()
        world.wait_for(ref, "completed", "condition_met")
        world.wait_for_comment(ref, "round 3 of at most 5")
        assert [f"Iteration {number} of 5" in text for number, text in enumerate(agent.messages(), 1)] == [True] * 3
        assert agent.resets() == 3

    def test_it_ends_at_its_limit_after_one_more_check(self, world, agent):
        world.wait_for(self.loop(world, limit=2), "failed", "limit_reached")
        assert (len(agent.messages()), len(world.audit(step="check"))) == (2, 3)

    def test_a_check_that_cannot_run_is_never_met(self, world, agent):
        world.wait_for(self.loop(world, "broken"), "failed", "check_failed")
        assert agent.messages() == []

    def test_a_command_in_an_issue_runs_nothing(self, world, agent, tmp_path):
        status = world.wait_for(self.loop(world, f"touch {tmp_path}/ran"), None, "invalid_input")
        assert "three-turns" in status["reason"]["message"] + status["reason"]["next_step"]
        assert not (tmp_path / "ran").exists() and agent.messages() == []

    def test_removing_the_label_stops_it(self, world, agent):
        agent.hold()
        ref = self.loop(world)
        world.until(agent.messages)
        world.github.unlabel(ref, LABEL)
        world.wait_for(ref, "cancelled")
        agent.release()
        world.sent("The agent is free again")
        assert len(agent.messages()) == 2

    def test_an_uncertain_round_stops_it(self, world, agent):
        agent.hold()
        ref = self.loop(world)
        world.until(agent.messages)
        agent.swallow_next()
        agent.release()
        world.wait_for(ref, "failed", "loop_stopped")
        assert len(agent.messages()) + len(agent.swallowed()) == 2
