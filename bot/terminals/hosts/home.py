"""The `~` in a command of the policy, which means the home folder on the machine where the command runs."""

import os
import re
from collections.abc import Sequence

from bot.terminals.protocol import Host

_TILDE = re.compile(r"^(\w+=)?~(?=/|$)")


def expand_home(host: Host, words: Sequence[str]) -> list[str]:
    """Replace the `~` that begins a word, or the value of a `NAME=value` word, as a shell would."""
    if not any(map(_TILDE.match, words)):
        return list(words)
    home = os.fsdecode(host.run(["sh", "-c", 'printf %s "$HOME"']).out)
    return [_TILDE.sub(lambda found: (found[1] or "") + home, word) for word in words]
