import pytest

from bot.clock import Clock
from bot.domain.policy.model import parse_policy
from bot.sandbox.panes import PrivateTmux
from bot.terminals.machines import Machines
from tests.support.model_server import ModelServer
from tests.support.panes import machine_toml, see
from tests.support.real_agents import HARNESSES, RealAgent
from tests.support.waiting import eventually


class ClockAhead(Clock):
    """The real time, which a test can put forward."""

    ahead = 0

    def now(self):
        return super().now() + self.ahead


class Bench:
    """One real agent, its model, and a Machines that reaches it."""

    def __init__(self, agent, fleet, clock):
        self.agent, self.model, self.machines, self.clock = agent, agent.model, fleet, clock

    def see(self):
        return see(self.machines, self.agent)

    def once(self, state):
        """The first sighting in that state."""
        return eventually(lambda: (seen := self.see()).state == state and seen, 60, self.agent.screen)

    def converse(self, text, sighting=None):
        """Send the text, once the agent is idle or else to this sighting, and wait for the end of its turn."""
        sighting = sighting or self.once("idle")
        mark = self.machines.mark(sighting)
        delivery = self.machines.send(sighting, text, mark)
        assert delivery.outcome in ("delivered", "agent_prompt_stalled"), f"{delivery}\n{self.agent.screen()}"

        def recorded():
            turn = self.machines.turn(sighting.session, text, mark)
            return turn.ended and turn.receipt != "state" and turn

        return eventually(recorded, 60, self.agent.screen)


@pytest.fixture(scope="class", params=HARNESSES)
def unstarted(request, tmp_path_factory):
    """Agents are slow to start, so the tests of a class share one."""
    with PrivateTmux() as tmux, ModelServer() as model, RealAgent(request.param, tmux, model) as agent:
        policy = parse_policy(f'repos = ["octo-owner/app"]\napprovers = ["octo-owner"]\n{machine_toml(tmux)}')
        fleet = Machines(policy, tmp_path_factory.mktemp("state"), clock=(clock := ClockAhead()))
        yield Bench(agent, fleet, clock)
        fleet.close()


@pytest.fixture(scope="class")
def started(unstarted):
    unstarted.agent.start()
    return unstarted


@pytest.fixture
def bench(started):
    started.once("idle")
    started.model.forget()
    return started
