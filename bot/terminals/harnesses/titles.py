"""Finding a conversation by the name that a screen shows for it."""

import re


def names(label: str, name: object) -> bool:
    """Whether `label` is that name, perhaps cut short with an ellipsis."""
    if not isinstance(name, str):
        return False
    whole, shown = "".join(name.split()), "".join(label.split())
    start = re.sub(r"(?:\.\.\.|…)$", "", shown)
    return bool(start) and (whole == shown or (start != shown and whole.startswith(start)))
