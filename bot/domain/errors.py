"""Every "no" has a kind, a reason and a next step."""

from dataclasses import asdict, dataclass
from enum import StrEnum, auto


class Kind(StrEnum):
    """Why a request is refused, or why the gate says no. The values are public and stored, as `error.kind`."""

    # Authority
    APPROVAL_STALE = auto()
    AUTHOR_MERGE = auto()
    AUTHORIZATION_MISSING = auto()
    DRY_RUN = auto()
    FORBIDDEN = auto()
    NOT_CONFIRMED = auto()
    UNAUTHORIZED = auto()
    # The agent
    AGENT_BLOCKED = auto()
    AGENT_CHANGED = auto()
    AGENT_NOT_FOUND = auto()
    AGENT_RESTARTED = auto()
    AGENT_STATE_UNKNOWN = auto()
    NOT_CONFINED = auto()
    # Delivery
    AGENT_PROMPT_STALLED = auto()
    DUPLICATE = auto()
    NO_TURN_OBSERVED = auto()
    NOT_DELIVERED = auto()
    PROBABLY_RECEIVED = auto()
    UNKNOWN_DELIVERY = auto()
    # The evidence
    ARTIFACTS_CHANGED = auto()
    UNVERIFIED = auto()
    # The request
    BAD_USAGE = auto()
    INTERRUPTED = auto()
    INVALID_INPUT = auto()
    INVALID_STATE = auto()
    NOT_FOUND = auto()
    NOT_GENUINE = auto()
    SECRET_DETECTED = auto()
    # The service, and what it depends on
    AUDIT_CORRUPT = auto()
    AUDIT_FAILED = auto()
    BUSY = auto()
    COMMAND_FAILED = auto()
    GH_ERROR = auto()
    INTERNAL_ERROR = auto()
    INVALID_POLICY = auto()
    INVALID_SETTINGS = auto()
    MALFORMED = auto()
    POLICY_MISMATCH = auto()
    SERVICE_UNAVAILABLE = auto()
    TIMEOUT = auto()


class WaitKind(StrEnum):
    """What a handoff waits for, where nobody has made a mistake. The values are public and stored, as `reason.kind`."""

    # Before a message is sent
    AGENT_BUSY = auto()
    AWAITING_FETCH = auto()
    DEPENDENCY_PENDING = auto()
    ITEM_BUSY = auto()
    ON_HOLD = auto()
    PAUSED = auto()
    WORKSPACE_DIRTY = auto()
    WRONG_REPOSITORY = auto()
    # While its agent has it
    CONTEXT_FULL = auto()
    MODEL_FAULT = auto()
    NO_PROGRESS = auto()
    NO_REPORT = auto()
    OVER_TIME = auto()
    PERMISSION_REQUEST = auto()
    QUESTION = auto()
    UNOBSERVED = auto()
    WORKER_UNAVAILABLE = auto()
    # Once the work is completed
    BASE_CHANGED = auto()
    BASE_LOST = auto()
    BOUNDARY_VIOLATION = auto()
    CHECKS_FAILING = auto()
    CHECKS_STOPPED = auto()
    CONDITION_MET = auto()
    MERGE_CONFLICT = auto()
    MERGE_DROPPED = auto()
    NEEDS_MERGE = auto()
    REVIEW_FAILED = auto()


class EndKind(StrEnum):
    """How a handoff ended, unless the gate's no ended it. The values are public and stored, as `reason.kind`."""

    CANCELLED = auto()
    CHECK_FAILED = auto()
    EXPIRED = auto()
    FAILED = auto()
    LIMIT_REACHED = auto()
    LOOP_STOPPED = auto()
    PARENT_ENDED = auto()
    PULL_CLOSED = auto()
    REJECTED = auto()
    REPLACED = auto()
    REVIEW_STALE = auto()
    SESSION_LOST = auto()


AnyKind = Kind | WaitKind | EndKind


RETRYABLE = frozenset(
    {
        Kind.AGENT_BLOCKED,
        WaitKind.AGENT_BUSY,
        Kind.AGENT_NOT_FOUND,
        Kind.AGENT_STATE_UNKNOWN,
        Kind.AUDIT_FAILED,
        Kind.BUSY,
        WaitKind.DEPENDENCY_PENDING,
        Kind.GH_ERROR,
        WaitKind.ITEM_BUSY,
        WaitKind.MODEL_FAULT,
        WaitKind.ON_HOLD,
        WaitKind.PAUSED,
        Kind.SERVICE_UNAVAILABLE,
        Kind.TIMEOUT,
        WaitKind.WORKER_UNAVAILABLE,
        WaitKind.WORKSPACE_DIRTY,
        WaitKind.WRONG_REPOSITORY,
    }
)


@dataclass(frozen=True)
class Reason:
    """Why something was refused or waits, and what to do about it."""

    kind: AnyKind
    message: str
    next_step: str

    def as_error(self) -> dict[str, object]:
        """Give it as the `error` of a JSON answer."""
        return asdict(self) | {"retryable": self.kind in RETRYABLE}


class Refusal(Exception):
    """A reason, raised. Doors print it; `details` become further fields of the JSON answer."""

    def __init__(self, kind: AnyKind, message: str, next_step: str, **details: object) -> None:
        super().__init__(message)
        self.reason = Reason(kind, message, next_step)
        self.details = details

    @property
    def kind(self) -> AnyKind:
        """The kind of its reason."""
        return self.reason.kind

    @staticmethod
    def of(reason: Reason, **details: object) -> "Refusal":
        """Refuse a request for a reason that is at hand, which may be why its handoff waits or has ended."""
        return Refusal(reason.kind, reason.message, reason.next_step, **details)


def invalid(message: str, next_step: str = "Correct it and try again.") -> Refusal:
    """Make the refusal of bad input."""
    return Refusal(Kind.INVALID_INPUT, message, next_step)


def require_within(name: str, number: float, least: int, most: int) -> None:
    """Refuse a number that is outside its range."""
    if not least <= number <= most:
        raise invalid(f"{name} must be from {least:,} to {most:,}.")
