"""The one clock that the service reads and waits on. A simulation gives it another."""

import time


class Clock:
    """The machine's own time."""

    def now(self) -> float:
        """Give the seconds since the epoch. Use it for every time that is stored or shown."""
        return time.time()

    def monotonic(self) -> float:
        """Give seconds that never run backwards. Use it for a deadline within one call."""
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        """Let that many seconds pass."""
        time.sleep(seconds)


SYSTEM_CLOCK = Clock()
