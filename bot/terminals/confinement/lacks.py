"""What of the owner's home folder a confined pool may miss, so that `doctor` can say what to put in `readable`."""

import re

from bot.terminals.confinement.model import View
from bot.terminals.confinement.on_host.survey import resolve_paths
from bot.terminals.hosts.python import call_on
from bot.terminals.protocol import Host

# Builds read these by themselves. None is given by default, as each can hold a password.
TOOL_SETTINGS = (
    *("~/.npmrc", "~/.yarnrc.yml", "~/.config/pip", "~/.pip", "~/.config/uv", "~/.condarc", "~/.cargo/config.toml"),
    *("~/.m2/settings.xml", "~/.gradle/gradle.properties", "~/.bundle/config", "~/.config/go/env", "~/.bazelrc"),
    *("~/.config/mise", "~/.aws", "~/.config/gcloud"),
)
_HANDOFFS_HOME = re.compile(r"/\S*/homes/[^/\s]+/home(?=/)")  # where a program inside looks for what is under `~`
_MOST_PATHS = 100


def find_hidden_paths(host: Host, view: View, owner_home: str, text: str) -> list[str]:
    """Give the paths in the owner's home that a text names, that exist, and that cannot be seen from inside."""
    text = _HANDOFFS_HOME.sub("~", text)
    named = re.findall(rf"(?:{re.escape(owner_home)}|(?<![\w/])~)(/[^\s'\"`:;,()<>\[\]]+)", text)
    below_home = list(dict.fromkeys(path.rstrip("./") for path in named if path.rstrip("./")))[:_MOST_PATHS]
    resolved = call_on(host, resolve_paths, [owner_home + path for path in below_home])
    return [
        f"~{path}"
        for path in below_home
        if (end := resolved.get(owner_home + path))
        and view.access_to(end["path"]) == "hidden"
        and ".worktrees/" not in path
    ]
