import time


def eventually(condition, timeout=30, explain=None):
    """Wait until `condition()` is true, and return its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {timeout} s\n{explain() if explain else ''}"
        time.sleep(0.03)
    return value
