"""Every "no" has a kind, a reason and a next step."""

from dataclasses import asdict, dataclass
from enum import StrEnum, auto


class Kind(StrEnum):
    """The values are public, and stored: they are `error.kind` and `reason.kind` in every answer."""

    # Authority
    APPROVAL_STALE = auto()
    AUTHOR_MERGE = auto()
    AUTHORIZATION_MISSING = auto()
    FORBIDDEN = auto()
    NOT_CONFIRMED = auto()
    UNAUTHORIZED = auto()
    # What an approved handoff waits for
    AWAITING_FETCH = auto()
    DEPENDENCY_PENDING = auto()
    DRY_RUN = auto()
    ITEM_BUSY = auto()
    ON_HOLD = auto()
    PAUSED = auto()
    # The agent
    AGENT_BLOCKED = auto()
    AGENT_BUSY = auto()
    AGENT_CHANGED = auto()
    AGENT_NOT_FOUND = auto()
    AGENT_RESTARTED = auto()
    AGENT_STATE_UNKNOWN = auto()
    NOT_CONFINED = auto()
    UNOBSERVED = auto()
    WORKER_UNAVAILABLE = auto()
    WORKSPACE_DIRTY = auto()
    WRONG_REPOSITORY = auto()
    # Delivery
    AGENT_PROMPT_STALLED = auto()
    DUPLICATE = auto()
    NO_TURN_OBSERVED = auto()
    NOT_DELIVERED = auto()
    PROBABLY_RECEIVED = auto()
    UNKNOWN_DELIVERY = auto()
    # The work
    ARTIFACTS_CHANGED = auto()
    BOUNDARY_VIOLATION = auto()
    CHECKS_FAILING = auto()
    MERGE_CONFLICT = auto()
    NEEDS_MERGE = auto()
    NO_REPORT = auto()
    PERMISSION_REQUEST = auto()
    QUESTION = auto()
    REVIEW_FAILED = auto()
    UNVERIFIED = auto()
    # Why a handoff ended
    CANCELLED = auto()
    CHECK_FAILED = auto()
    CONDITION_MET = auto()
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


RETRYABLE = frozenset(
    {
        Kind.AGENT_BLOCKED,
        Kind.AGENT_BUSY,
        Kind.AGENT_NOT_FOUND,
        Kind.AGENT_STATE_UNKNOWN,
        Kind.AUDIT_FAILED,
        Kind.BUSY,
        Kind.DEPENDENCY_PENDING,
        Kind.GH_ERROR,
        Kind.ITEM_BUSY,
        Kind.ON_HOLD,
        Kind.PAUSED,
        Kind.SERVICE_UNAVAILABLE,
        Kind.TIMEOUT,
        Kind.WORKER_UNAVAILABLE,
        Kind.WORKSPACE_DIRTY,
        Kind.WRONG_REPOSITORY,
    }
)


@dataclass(frozen=True)
class Reason:
    """Why something was refused or waits, and what to do about it."""

    kind: Kind
    message: str
    next_step: str

    def as_error(self) -> dict[str, object]:
        return asdict(self) | {"retryable": self.kind in RETRYABLE}


class Refusal(Exception):
    """A reason, raised. Doors print it; `details` become further fields of the JSON answer."""

    def __init__(self, kind: Kind, message: str, next_step: str, **details: object) -> None:
        super().__init__(message)
        self.reason = Reason(kind, message, next_step)
        self.details = details

    @property
    def kind(self) -> Kind:
        return self.reason.kind

    @staticmethod
    def of(reason: Reason, **details: object) -> "Refusal":
        return Refusal(reason.kind, reason.message, reason.next_step, **details)


def invalid(message: str, next_step: str = "Correct it and try again.") -> Refusal:
    return Refusal(Kind.INVALID_INPUT, message, next_step)


def require_within(name: str, number: float, least: int, most: int) -> None:
    if not least <= number <= most:
        raise invalid(f"{name} must be from {least:,} to {most:,}.")
