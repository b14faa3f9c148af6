"""Every "no" has a kind, a reason and a next step."""

from dataclasses import dataclass

RETRYABLE = frozenset(
    {
        "agent_blocked",
        "agent_busy",
        "agent_not_found",
        "agent_state_unknown",
        "audit_failed",
        "busy",
        "dependency_pending",
        "gh_error",
        "item_busy",
        "on_hold",
        "service_unavailable",
        "timeout",
        "worker_unavailable",
        "workspace_dirty",
        "wrong_repository",
    }
)


@dataclass(frozen=True)
class Reason:
    """Why something was refused or waits, and what to do about it."""

    kind: str
    message: str
    next_step: str

    def as_error(self) -> dict[str, object]:
        return {
            "kind": self.kind,
            "message": self.message,
            "next_step": self.next_step,
            "retryable": self.kind in RETRYABLE,
        }


class Refusal(Exception):
    """A reason, raised. Doors print it; `details` become further fields of the JSON answer."""

    def __init__(self, kind: str, message: str, next_step: str, **details: object) -> None:
        super().__init__(message)
        self.reason = Reason(kind, message, next_step)
        self.details = details

    @property
    def kind(self) -> str:
        return self.reason.kind

    @staticmethod
    def of(reason: Reason, **details: object) -> "Refusal":
        return Refusal(reason.kind, reason.message, reason.next_step, **details)


def invalid(message: str, next_step: str = "Correct it and try again.") -> Refusal:
    return Refusal("invalid_input", message, next_step)


def require_within(name: str, number: float, least: int, most: int) -> None:
    if not least <= number <= most:
        raise invalid(f"{name} must be from {least:,} to {most:,}.")
