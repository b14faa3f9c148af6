"""The two ways, beside `NotAllowedError`, in which a request ends in the guard. Their text is for the agent."""

from bot.domain.text.secrets import masked_start


class RefusedError(Exception):
    """The request is refused, and that is on record."""


class UnavailableError(Exception):
    """The request was not passed on, or got no answer, for a reason that may pass."""


def explain_failure(cause: object) -> UnavailableError:
    """Return the error for a connection that failed."""
    said = masked_start(" ".join(str(cause).split()), 300) or type(cause).__name__
    return UnavailableError(f"Coordinator got no answer from GitHub ({said}); check what took effect, and try again.")
