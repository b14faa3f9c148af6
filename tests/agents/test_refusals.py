"""No key is pressed unless the agent is idle, in the session that was drafted for."""

import signal

import pytest

from bot.domain.agents import NOTHING_WRITTEN
from bot.domain.authorization.agent_checks import session_change
from bot.domain.errors import Refusal
from tests.support.model_server import Ask, Hold, Limit, Run
from tests.support.panes import BRIEF
from tests.support.waiting import eventually

pytestmark = pytest.mark.agents

UNWANTED = "Unwanted brief.\ntouch typed\nEnd of the unwanted brief."


def assert_refused(bench, drafted_for):
    """The sighting is from when it was idle, so only the look just before the paste can refuse."""
    delivery = bench.machines.send(drafted_for, UNWANTED, {})
    assert delivery.outcome in NOTHING_WRITTEN, bench.agent.screen()
    with pytest.raises(Refusal):
        bench.machines.reset(drafted_for)


def assert_untouched(bench):
    """Whatever had been typed would be in the model's log by the end of the next turn."""
    bench.converse(BRIEF)
    assert bench.model.turns()[-1] == BRIEF
    assert not any(request.mentions("nwanted") for request in bench.model.requests)
    assert not (bench.agent.project / "typed").exists()


@pytest.fixture
def idle(bench):
    """A sighting of it in a conversation that has begun."""
    bench.converse("Hello.")
    return bench.once("idle")


class TestWrongMoments:
    def test_no_key_at_a_permission_dialog(self, bench, idle):
        bench.model.will(Run("touch approved"))
        bench.agent.submit("Make the file.")
        eventually(lambda: bench.see().detail == "a permission dialog", explain=bench.agent.screen)
        assert_refused(bench, idle)
        assert bench.see().state == "blocked"
        bench.agent.keys("Escape")
        assert_untouched(bench)
        assert not (bench.agent.project / "approved").exists()

    def test_no_key_at_a_question(self, bench, idle):
        bench.model.will(Ask())
        bench.agent.submit("Ask me.")
        eventually(lambda: bench.see().detail == "a question", explain=bench.agent.screen)
        assert_refused(bench, idle)
        assert bench.see().state == "blocked"
        bench.agent.keys("Escape")
        assert_untouched(bench)

    @pytest.mark.parametrize("typed", ["I was about to", "!", "/", "Do you want to proceed?", " "])
    def test_no_key_into_half_typed_input(self, bench, idle, typed):
        bench.agent.keys("-l", typed)
        eventually(lambda: not bench.see().state.ready, 5, lambda: bench.agent.screen("-e"))
        assert bench.once("typing")
        assert_refused(bench, idle)
        bench.agent.keys(*["BSpace"] * len(typed))
        assert_untouched(bench)

    def test_no_key_mid_turn(self, bench, idle):
        bench.model.will(hold := Hold())
        mark = bench.machines.mark(idle)
        assert bench.machines.send(idle, "Take your time.", mark).outcome == "delivered"
        eventually(lambda: "Take your time." in bench.model.turns())
        assert bench.see().state == "working"
        assert_refused(bench, idle)
        assert not bench.machines.turn(idle.session, "Take your time.", mark).ended
        hold.release.set()
        assert_untouched(bench)

    def test_no_key_to_a_suspended_agent(self, bench, idle):
        bench.agent.signal(signal.SIGSTOP)
        assert bench.see().state == "unknown"
        assert_refused(bench, idle)
        assert "nwanted" not in bench.agent.screen()
        bench.agent.signal(signal.SIGKILL)
        bench.agent.start()
        assert_untouched(bench)

    def test_no_key_to_a_killed_agent_or_its_shell(self, bench, idle):
        bench.agent.signal(signal.SIGKILL)
        assert bench.machines.look("local", [bench.agent.target]) == {}
        assert_refused(bench, idle)
        assert "nwanted" not in bench.agent.screen()

        bench.agent.start()
        assert session_change(idle.session, bench.see().session).kind == "agent_restarted"
        assert_refused(bench, idle)
        assert_untouched(bench)

    def test_no_key_after_its_user_cleared_the_conversation(self, bench, idle):
        bench.agent.clear()
        change = eventually(lambda: session_change(idle.session, bench.see().session), explain=bench.agent.screen)
        assert change.kind == "agent_changed"
        bench.once("idle")
        assert_refused(bench, idle)
        assert_untouched(bench)
        assert_refused(bench, idle)

    def test_a_reset_gives_a_fresh_context_in_the_same_process(self, bench, idle):
        fresh = bench.machines.reset(idle)
        assert fresh.state.ready
        assert session_change(idle.session, fresh.session).kind == "agent_changed"
        assert bench.converse(BRIEF).receipt == "transcript"
        assert bench.model.requests[-1].prompts == [BRIEF]
        assert session_change(fresh.session, bench.see().session) is None

    def test_no_key_at_a_usage_limit_until_its_stated_end(self, bench, idle):
        bench.model.will(*[Limit()] * 20)
        bench.agent.submit("One more.")
        assert bench.once("limited").detail == "a usage limit"
        assert_refused(bench, idle)
        assert "nwanted" not in bench.agent.screen()
        assert set(bench.model.turns()) == {"Hello.", "One more."}

        bench.clock.ahead = 6 * 3600
        if bench.agent.harness == "codex":  # with an API key, the others state no time
            bench.model.forget()
            assert_untouched(bench)
        else:
            assert not bench.see().state.ready
