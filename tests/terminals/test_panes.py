"""The last look before a paste, and what is remembered of a turn, with a screen that the test draws."""

import pytest

from bot.clock import Clock
from bot.domain.agents import AgentState, Delivery
from bot.domain.errors import Refusal
from bot.domain.policy.model import HarnessRules
from bot.terminals.harnesses.configured import Configured
from bot.terminals.hosts.local import LocalHost
from bot.terminals.panes import RECEIPT_SECONDS, TURNS_REMEMBERED, Panes
from bot.terminals.pools.launch import SHELL, locate_launch
from bot.terminals.protocol import Pane, Process, Screen

RULES = HarnessRules(command="toy", idle="^toy>$", limit="^usage limit", working="^working", blocked="^Allow")
FAULT = "toy> go\nusage limit\ntoy>"


class StoppedClock(Clock):
    seconds = 0

    def monotonic(self):
        return self.seconds

    now = monotonic

    def sleep(self, seconds):
        self.seconds += seconds


class Desk:
    """A multiplexer in which every pane shows `screen`, and the Panes above it."""

    def __init__(self, screen, host="desk"):
        self.launch = ()  # the process of a pool's launch script
        self.screen, self.state, self.delivery, self.typed, self.clock = screen, None, None, [], StoppedClock()
        self.panes = Panes("local", LocalHost(host), self, {"toy": Configured("toy", RULES)}, self.clock)

    def find(self, targets):
        processes = (*self.launch, Process(0, 0, "", ("toy",), foreground=True))
        return {target: Pane(target, Screen(self.screen), None, processes, state=self.state) for target in targets}

    def prompt(self, pane, text, starts_turn):
        self.typed.append(text)
        return self.delivery

    def look(self, target="%1"):
        return self.panes.look([target])[target]


@pytest.fixture(autouse=True)
def raw_mode(monkeypatch):
    monkeypatch.setattr("bot.terminals.running_agent.line_limit", lambda *_: None)


@pytest.mark.parametrize(
    ("screen", "fault"),
    [
        (FAULT, "passing"),
        ("usage limit, resets 3pm\ntoy>", None),
        ("usage limit", None),
        ("usage limit\ntoy> continue\nDone.\ntoy>", None),
    ],
)
def test_a_described_program_has_a_fault_only_if_its_last_turn_hit_a_limit_with_no_end(screen, fault):
    assert Desk(screen).look().sighting.fault == fault


@pytest.mark.parametrize(
    ("expected", "fresh", "herdr_says", "is_typed"),
    [
        (FAULT, FAULT, None, True),
        (FAULT, FAULT, AgentState.IDLE, True),
        (FAULT, "toy>", None, True),
        ("toy>", FAULT, None, False),
        (FAULT, FAULT, AgentState.WORKING, False),
        (FAULT, f"{FAULT}\ntoy> wait", None, False),
        (FAULT, f"{FAULT}\nAllow?", None, False),
        (FAULT, "usage limit\nworking\ntoy>", None, False),
        (FAULT, "usage limit, resets 3pm\ntoy>", None, False),
        ("usage limit", "usage limit", None, True),
        ("usage limit", "usage limit\nworking", None, False),
        ("usage limit", "usage limit\ntoy>\ntoy> wait", None, False),
    ],
)
def test_text_goes_past_only_the_fault_or_limit_that_the_caller_saw(expected, fresh, herdr_says, is_typed):
    desk = Desk(expected)
    found = desk.look()
    desk.screen, desk.state = fresh, herdr_says
    if is_typed:
        desk.panes.send(found.sighting, "continue", found.mark())
    else:
        with pytest.raises(Refusal):
            desk.panes.send(found.sighting, "continue", found.mark())
    assert desk.typed == ["continue"] * is_typed


def test_a_turn_that_only_a_screen_witnessed_ends_in_a_fault():
    desk = Desk("toy>")
    found = desk.look()
    desk.screen = FAULT
    assert desk.panes.turn(found.sighting.session, "go", found.mark()).ended


def test_the_wait_for_a_receipt_is_on_the_given_clock():
    desk = Desk("toy>")
    found = desk.look()
    assert desk.panes.send(found.sighting, "go", found.mark()).outcome == "agent_prompt_stalled"
    assert desk.clock.seconds == pytest.approx(RECEIPT_SECONDS, abs=0.2)


@pytest.mark.parametrize("herdr_says", [None, Delivery(outcome="agent_prompt_stalled")], ids=["tmux", "Herdr"])
@pytest.mark.parametrize(("reacts_after", "outcome"), [(15, "delivered"), (25, "agent_prompt_stalled")])
def test_a_pools_agent_on_a_busy_machine_has_longer_to_react(herdr_says, reacts_after, outcome):
    desk = Desk("toy>")
    desk.delivery = herdr_says
    desk.launch = [Process(1, 0, "", (SHELL, locate_launch("/state", "builders", "app-1").outer_script), True)]

    def sleep(seconds):
        desk.clock.seconds += seconds
        desk.screen = "toy> go\nworking" if desk.clock.seconds > reacts_after else "toy>"

    desk.clock.sleep, found = sleep, desk.look()
    assert (desk.panes.send(found.sighting, "go", found.mark()).outcome, desk.typed) == (outcome, ["go"])


def test_the_turns_of_panes_that_are_long_gone_are_forgotten():
    desk = Desk("toy>")
    desk.delivery = Delivery(outcome="delivered", receipt="state")
    agents = [desk.look(f"%{number}") for number in range(TURNS_REMEMBERED + 1)]
    for found in agents:
        desk.panes.send(found.sighting, "go", found.mark())
    receipts = [desk.panes.turn(found.sighting.session, "go", found.mark()).receipt for found in agents[:2]]
    assert receipts == [None, "state"]


def test_a_session_is_the_same_after_its_host_has_changed_its_name():
    before = Desk("toy>", host="desk.local").look().sighting.session
    after = Desk("toy>", host="desk.example.net").panes.same(before).sighting.session
    assert (after.pane_key, after.address) == (before.pane_key, "desk.example.net/%1")
