"""The model's service fails under each real program."""

import pytest

from bot.domain.agents import NOTHING_WRITTEN
from tests.support.model_server import Fail, Say
from tests.support.panes import BRIEF
from tests.support.waiting import eventually

pytestmark = pytest.mark.agents

CONTINUE = "The model's service failed.\nContinue with the brief."


def fail_a_turn(bench, name):
    """Send a message that ends in this fault, mend the model, and return a sighting of the fault."""
    bench.model.will(Fail(name, retry_after=0.05))
    bench.converse(f"A turn that ends in {name}.")
    sighting = eventually(lambda: (seen := bench.see()).fault and seen, explain=bench.agent.screen)
    bench.model.forget()
    return sighting


class TestFaults:
    def test_after_a_passing_fault_a_message_is_taken_once_and_only_at_the_empty_prompt(self, bench):
        bench.converse(BRIEF)
        idle = bench.once("idle")
        failed = fail_a_turn(bench, "overloaded")
        assert (failed.state, failed.fault) == ("unknown", "passing")
        assert bench.machines.send(idle, "Unwanted.", {}).outcome in NOTHING_WRITTEN

        bench.agent.keys("-l", "wait")
        assert bench.once("typing").fault is None
        assert bench.machines.send(failed, "Unwanted.", {}).outcome in NOTHING_WRITTEN
        bench.agent.keys(*["BSpace"] * 4)
        eventually(lambda: bench.see().fault, explain=bench.agent.screen)

        bench.model.will(Say("Going on."))
        turn = bench.converse(CONTINUE, failed)
        assert (turn.receipt, turn.reply) == ("transcript", "Going on.")
        assert bench.once("idle").fault is None
        [request] = bench.model.requests
        assert (request.prompts[0], request.prompt) == (BRIEF, CONTINUE)
        assert request.count("Continue with the brief.") == 1
        assert not request.mentions("Unwanted")

    def test_no_credit_is_a_lasting_fault_that_a_message_gets_past_once_it_is_mended(self, bench):
        failed = fail_a_turn(bench, "no-credit")
        assert (failed.state, failed.fault) == ("limited", "lasting")
        assert bench.converse(CONTINUE, failed).reply == "Done."

    def test_a_full_context_can_be_reset(self, bench):
        failed = fail_a_turn(bench, "full-context")
        assert (failed.state, failed.fault) == ("unknown", "full_context")
        assert bench.machines.reset(failed).state.ready
        bench.converse(BRIEF)
        assert bench.model.requests[-1].prompts == [BRIEF]
