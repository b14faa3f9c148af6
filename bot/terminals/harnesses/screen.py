"""A captured pane as rows of styled text."""

import re

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)?|[ -/]*[0-~]?)")


def plain(ansi_text: str) -> str:
    """The text without its styles and links."""
    return _ESCAPE.sub("", ansi_text)
