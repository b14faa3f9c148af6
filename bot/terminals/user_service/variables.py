"""What the service gets of the environment in which `setup` runs. A manager gives it next to nothing by itself."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from bot.domain.policy.model import Policy
from bot.environment import PREFIX, config_dir, own_settings
from bot.settings import NAMES, Settings
from bot.terminals.confinement.defaults import ALWAYS
from bot.terminals.guard_launch import FOR_GIT_AND_GH
from bot.terminals.pools.passed_variables import list_passed_names, select_lasting_variables
from bot.terminals.programs import PROGRAMS
from bot.terminals.programs.owner import FOLDER_VARIABLES
from bot.terminals.user_service.manager import VARIABLES_FILE

_PLACES = ("TMUX_TMPDIR", "HERDR_SOCKET_PATH", "DOCKER_HOST", *FOLDER_VARIABLES)
_TEMPORARY = ("/tmp", "/private/tmp", "/var/folders", "/private/var/folders")
_HEADING = "# The service's variables, from the shell in which `coordinator setup --service` last ran. Keep it private."


def locate_variables_file() -> Path:
    """Give the file of the service's variables. It exists once `setup` has installed a service."""
    return config_dir() / VARIABLES_FILE


def select_search_path(environ: Mapping[str, str]) -> list[str]:
    """Give the folders of PATH that mean the same to a service, also after a reboot.

    A tool such as fnm puts a link there that lasts for one login, so the folder that it leads to takes its place.
    """
    passing = [*_TEMPORARY, environ.get("XDG_RUNTIME_DIR") or "/run/user"]
    folders = [folder for folder in environ.get("PATH", os.defpath).split(os.pathsep) if folder.startswith("/")]
    lasting = (os.path.realpath(each) if any(map(Path(each).is_relative_to, passing)) else each for each in folders)
    return list(dict.fromkeys(lasting))


def select_variables(settings: Settings, policy: Policy, environ: Mapping[str, str]) -> dict[str, str]:
    """Give the variables that the service, its guards or its pools' agents would use, and no others."""
    settings_folders = [program.folder_variable for program in PROGRAMS.values()]
    for_agents = [name for pool in policy.local_pools for name in list_passed_names(pool.start)]
    wanted = [*ALWAYS.passed, *FOR_GIT_AND_GH, *_PLACES, *settings_folders, *for_agents]
    chosen = select_lasting_variables(environ, wanted)
    if has_passing_ssh_agent(environ):
        del chosen["SSH_AUTH_SOCK"]
    # As they were understood here: a path is absolute by now, and a `$NAME` is filled in.
    exported = [name for name, value in own_settings(environ).items() if value and name in NAMES and name != "TOKEN"]
    return chosen | {PREFIX + name: str(getattr(settings, name.lower())) for name in sorted(exported)}


def has_passing_ssh_agent(environ: Mapping[str, str]) -> bool:
    """Tell whether the ssh-agent's socket has a name that was made up for this login."""
    socket = Path(environ.get("SSH_AUTH_SOCK", ""))
    return any(socket.is_relative_to(folder) for folder in (*_TEMPORARY, f"{Path.home()}/.ssh/agent"))


def compose_variables(variables: Mapping[str, str]) -> str:
    """Give the text of the file, in the form that systemd and a shell read alike."""
    return "\n".join([_HEADING, *(f"{name}={quote(value)}" for name, value in variables.items()), ""])


def read_saved_names() -> set[str]:
    """Give the names of the variables that the service was last given."""
    file = locate_variables_file()
    text = os.fsdecode(file.read_bytes()) if file.exists() else ""
    return set(re.findall(r'^(\w+)="(?:[^"\\]|\\.)*"$', text, re.MULTILINE | re.DOTALL))


def quote(text: str) -> str:
    """Put a text in double quotes, within which a shell expands nothing of it."""
    return '"' + re.sub(r'["\\$`]', r"\\\g<0>", text) + '"'
