"""The folders of a machine's user: the `~` in a command of the policy, and Coordinator's state folder."""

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


def find_state_folder(host: Host) -> str:
    """Give the folder in which Coordinator keeps its files on a machine that does not run the service."""
    return os.fsdecode(host.run(["sh", "-c", 'printf %s "${XDG_STATE_HOME:-$HOME/.local/state}/coordinator"']).out)
