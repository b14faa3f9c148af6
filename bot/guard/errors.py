"""The two ways, beside `NotAllowedError`, in which a request ends in the guard. Their text is for the agent."""


class RefusedError(Exception):
    """The request is refused, and that is on record."""


class UnavailableError(Exception):
    """The request was not passed on, or got no answer, for a reason that may pass."""
