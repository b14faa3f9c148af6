"""What was last found out about a handoff: at the gate, in its agent's pane, on GitHub and in its rule.

Each of these has one writer. `waiting.py` works out from them why the handoff waits.
"""

from pydantic import BaseModel

from bot.domain.agents import AgentState, ModelFault
from bot.domain.errors import AnyKind, Reason
from bot.domain.policy.model import MAX_MINUTES, Rule
from bot.domain.values import Value


class Check(Value):
    """One row of the gate. `ok` is None where an earlier row left nothing to judge."""

    name: str
    ok: bool | None
    reason: Reason | None = None


class GateRefusal(Value):
    """Why one message did not go. It says nothing of any other message."""

    message_id: str
    reason: Reason
    ends_by_itself: bool = False  # what it waits for moves on without an owner, or has called one


class AtGate(BaseModel):
    """What the gate said the last time."""

    checks: list[Check] = []
    refusal: GateRefusal | None = None
    blocked_by: list[str] = []  # the dependencies that were not done
    last_direct_refusal: AnyKind | None = None  # of a `send`, which is audited once and changes nothing else


class Look(Value):
    """What its agent's pane showed the last time."""

    state: AgentState | None  # None: its machine could not be reached
    obstacle: Reason | None = None  # a dialog, a usage limit or a fault, in words
    fault: ModelFault | None = None
    has_reset_time: bool = False  # its usage limit says when it lifts


class Outlook(Value):
    """What else GitHub showed of completed work than its pull requests."""

    is_covered: bool = True  # its label and rule stand, and its item is open
    is_final: bool = True  # GitHub has had the time to start checks and to try the merge
    needs_passkey: bool = False
    merge_verifies: bool = False
    unverified: Reason | None = None  # why its merge did not verify it
    review_is_due: bool = False  # no second agent has been given the newest commit, and the rule asks for that
    reviewer_may_merge: bool = False
    is_in_review: bool = False
    review_result: Reason | None = None


class Terms(Value):
    """What the handoff's rule lets Coordinator do by itself."""

    unattended: bool = False
    stack: bool = False
    fix_ci: int = 0
    max_minutes: float = MAX_MINUTES

    @classmethod
    def of(cls, rule: Rule | None) -> "Terms":
        """Take them from a rule. With no rule, Coordinator does nothing by itself."""
        return cls(**rule.model_dump(include=set(cls.model_fields))) if rule else cls()
