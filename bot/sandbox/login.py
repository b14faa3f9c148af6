"""A home folder that is logged in to the local GitHub, as `gh auth login` and git's credential store leave one."""

import copy
import os
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from bot.sandbox.github import Sandbox


def log_in(github: Sandbox, home: Path, login: str) -> dict[str, str]:
    """Give git and gh in `home` a new token of the user's, and return the environment in which to run them."""
    token, address = github.user_token(login), urlsplit(github.url)
    account = {"user": login, "oauth_token": token, "users": {login: {"oauth_token": token}}, "git_protocol": "https"}
    files = {
        ".gitconfig": f"[user]\n\tname = {login}\n\temail = {login}@example.com\n[credential]\n\thelper = store\n",
        ".git-credentials": f"http://{login}:{token}@{address.netloc}\n",
        # gh knows no ports and no plain HTTP, but it sends everything to a Unix socket when it is given one.
        ".config/gh/config.yml": yaml.safe_dump({"version": "1", "http_unix_socket": github.socket_path}),
        # It names a remote's host without the port, whereas Coordinator asks it about the host with the port.
        ".config/gh/hosts.yml": yaml.safe_dump({address.hostname: account, address.netloc: copy.deepcopy(account)}),
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text, encoding="utf-8")
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": str(home),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_TERMINAL_PROMPT": "0",
        "GH_HOST": str(address.hostname),
        "GH_NO_UPDATE_NOTIFIER": "1",
        "DO_NOT_TRACK": "1",
    }
