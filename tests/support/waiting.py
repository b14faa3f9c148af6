import time


def eventually(condition, timeout=30, explain=None):
    """Wait until `condition()` is true, and return its value. Most of the time is left to what it waits for."""
    deadline = time.monotonic() + timeout
    while True:
        began = time.monotonic()
        if value := condition():
            return value
        now = time.monotonic()
        assert now < deadline, f"still not true after {timeout} s\n{explain() if explain else ''}"
        time.sleep(min(0.03 + 4 * (now - began), 0.25))
