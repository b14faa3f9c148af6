"""Which steps an owner is offered."""

from typing import get_args

from bot.domain.agents import AgentState
from bot.domain.errors import EndKind, Kind, WaitKind
from bot.domain.handoffs.lifecycle import State
from bot.domain.handoffs.observations import AtGate
from bot.domain.handoffs.offered_acts import Choice, offers_for
from bot.web.buttons import BUTTONS
from tests.support import facts
from tests.support.facts import asking, asking_permission, attempt, handoff, pull, reason, refused, seen, sent, table

MERGED = {"is_open": False, "merged_at": facts.NOW}
RED = [("tests", "failed")]


@table(
    ("work", "choices"),
    {
        "a draft": (facts.offer(), "confirm tell cancel"),
        "queued": (handoff(), "tell cancel"),
        "behind a dependency": (handoff(at_gate=AtGate(blocked_by=["acme/app#3"])), "tell waive cancel"),
        "queued at a usage limit": (refused(handoff(), WaitKind.WORKER_UNAVAILABLE), "continue tell cancel"),
        "at work": (sent(), "tell cancel"),
        "silent": (sent(attempts=[attempt(is_silent=True)]), "continue tell cancel"),
        "at a dialog": (seen(sent(), AgentState.BLOCKED), "cancel"),
        "asking": (asking(sent()), "answer cancel"),
        "asking for permission": (asking_permission(sent()), "allow deny deny_with_reason cancel"),
        "in doubt": (sent(State.UNCERTAIN, attempts=[attempt("unknown_delivery")]), "resend tell cancel"),
        "an open pull request": (sent(State.COMPLETED, pulls=[pull()]), "revise cancel"),
        "a merged one": (sent(State.COMPLETED, pulls=[pull(**MERGED)]), "verify revise cancel"),
        "a merged one that is red": (sent(State.COMPLETED, pulls=[pull(RED, **MERGED)]), "verify_anyway revise cancel"),
        "failed": (sent(State.FAILED, ending=reason(EndKind.FAILED)), "retry"),
        "edited since its label": (handoff(State.SUPERSEDED, ending=reason(Kind.APPROVAL_STALE)), ""),
    },
)
def test_the_steps_that_are_offered(work, choices):
    assert [offer.choice for offer in offers_for(next(iter(work.open_requests), None), work)] == choices.split()


def test_every_step_has_a_button():
    assert set(BUTTONS) == {choice for part in get_args(Choice) for choice in get_args(part)}
