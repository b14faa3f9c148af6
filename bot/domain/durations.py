"""A length of time in words. The agents' commands load this, so it imports nothing."""


def duration(seconds: float | None) -> str:
    """Format seconds as `45 s`, `12 min` or `2 h 5 min`, or as nothing for None."""
    if seconds is None:
        return ""
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{round(seconds)} s" if seconds < 60 else f"{hours} h {minutes} min" if hours else f"{minutes} min"
