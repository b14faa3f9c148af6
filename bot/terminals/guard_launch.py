"""Starting a window's guard, and sending the `git` and `gh` of its agent there.

`gh` speaks to a Unix socket. git and Git LFS cannot, so they get a loopback port. Both need the window's own key.
"""

import json
import os
import re
import secrets
import shlex
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from bot.domain.errors import Kind, Refusal
from bot.domain.guard.settings import PORT_PLACEHOLDER, GuardSettings
from bot.terminals.confinement.defaults import PROXIES
from bot.terminals.confinement.on_host.survey import read_variables
from bot.terminals.hosts.changes import write_file
from bot.terminals.hosts.local import LocalHost, last_line
from bot.terminals.hosts.python import call_on
from bot.terminals.protocol import Host
from bot.urls import web_url

KEY_PREFIX = "coordinator-guard-"
_PROGRAM = "coordinator-guard"
FOR_GIT_AND_GH = (
    *("GH_*TOKEN", "GITHUB_*TOKEN", "GH_CONFIG_DIR", "GCM_*", "SSH_AUTH_SOCK"),
    *("GIT_CONFIG_*", "GIT_SSH*", "GIT_SSL_*"),
)
# A window has the multiplexer's environment. These are taken from the service's, or from that of its ssh login,
# with which Coordinator itself fetches.
_LOGIN_VARIABLES = (
    *FOR_GIT_AND_GH,
    *PROXIES,
    *("PATH", "HOME", "XDG_*", "DBUS_SESSION_BUS_ADDRESS", "SSL_CERT_FILE", "GIT_ASKPASS"),
)


class GuardLaunch(NamedTuple):
    command: Sequence[str]  # runs outside. It returns once the guard listens, which then ends with its caller
    readable: tuple[str, ...]  # the folders that the inside needs
    variables: Mapping[str, str]  # to set inside. None is secret


def can_run_guard(host: Host) -> bool:
    """Tell whether a guard can run on a host, which on another machine needs Coordinator installed there."""
    return _find_program(host) is not None


def prepare_guard(
    host: Host,
    *,
    folder: str,
    outside: str,
    repository: str,
    repo: str,
    checkout: str,
    remote: str,
    url: str,
    github_url: str,
    service_url: str,
    token: str,
) -> GuardLaunch | None:
    """Write a guard's settings, and return how to start and reach it, or None if no guard can run on the host.

    The agent may read `folder`, and must not see `outside`. `repository` is the handoff's own, and `url` is that of
    its `origin`. `checkout` is the owner's clone, and `remote` is its name for `repo`.
    """
    program = _find_program(host)
    if not program:
        return None
    inside, sockets = f"{folder}/guard", f"/tmp/coordinator-guard-{secrets.token_hex(8)}"  # a socket's path is short
    ran = host.run(["sh", "-c", 'umask 077; mkdir -p "$1/gh" && mkdir "$2"', "sh", inside, sockets])
    if ran.code:
        message = f"The guard's folders cannot be made on {host.name}: {last_line(ran)}"
        raise Refusal(Kind.COMMAND_FAILED, message, f"Make room in {folder} and /tmp.")
    key, web, socket = KEY_PREFIX + secrets.token_hex(24), web_url(github_url), f"{sockets}/gh"
    gh_host = urlsplit(web).hostname or ""
    account = {"oauth_token": key, "git_protocol": "https"}
    files = {
        f"{inside}/gitconfig": _general_git_config(repository, repo, url, web, key),
        f"{inside}/origin.gitconfig": _ORIGIN_GIT_CONFIG,
        f"{inside}/gh/config.yml": json.dumps({"version": "1", "http_unix_socket": socket, "prompt": "disabled"}),
        f"{inside}/gh/hosts.yml": json.dumps(dict.fromkeys([gh_host, urlsplit(web).netloc], account)),
    }
    settings = GuardSettings(
        repo=repo,
        checkout=checkout,
        remote=remote,
        api_url=github_url.rstrip("/"),
        web_url=web,
        service_url=service_url,
        token=token,
        key=key,
        socket=socket,
        files=files,
        variables=call_on(host, read_variables, list(_LOGIN_VARIABLES)),
    )
    write_file(host, f"{outside}/guard.json", json.dumps(settings._asdict()))
    variables = {
        "GH_CONFIG_DIR": f"{inside}/gh",
        "GH_HOST": gh_host,
        "GH_NO_UPDATE_NOTIFIER": "1",
        "GH_TELEMETRY": "false",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_CONFIG_PARAMETERS": "'" + f"include.path={inside}/gitconfig".replace("'", r"'\''") + "'",
    }
    return GuardLaunch([*program, f"{outside}/guard.json"], (inside, sockets), variables)


def _find_program(host: Host) -> list[str] | None:
    if isinstance(host, LocalHost):
        return [sys.executable, "-P", "-m", "bot.guard"]  # -P keeps a `bot` in the agent's folder from being imported
    found = os.fsdecode(host.run(["sh", "-c", 'command -v "$1"', "sh", _PROGRAM], cwd="/").out).strip()
    return [found] if found else None


_GUARD_URL = f"http://127.0.0.1:{PORT_PLACEHOLDER}"

# `vcs` names a remote helper, which an alias supplies. Unlike `insteadOf`, that leaves the URL by which `gh` finds
# the repository as it is.
_ORIGIN_GIT_CONFIG = f"""
[remote "origin"]
    vcs = coordinator
    lfsurl = {_GUARD_URL}/lfs
[alias]
    remote-coordinator = remote-http origin {_GUARD_URL}/git
[protocol]
    version = 2
"""


def _general_git_config(repository: str, repo: str, url: str, web: str, key: str) -> str:
    """Return git's settings for the inside. Only the handoff's repository and its worktrees use the guard."""
    git_folder = re.sub(r"[*?\[\\]", r"\\\g<0>", f"{repository}/.git")
    host = urlsplit(web).hostname
    hint = f"Coordinator: you have no GitHub login here, so reach {repo} through the remote `origin`."
    return f"""
[includeIf {_quote(f"gitdir:{git_folder}")}]
    path = origin.gitconfig
[includeIf {_quote(f"gitdir:{git_folder}/worktrees/*")}]
    path = origin.gitconfig
[http "{_GUARD_URL}"]
    extraHeader = Authorization: token {key}
    proxy = ""
[lfs "{_GUARD_URL}/lfs"]
    locksverify = false
[lfs]
    activitytimeout = 120
[credential {_quote(web)}]
    helper = {_quote(f"!echo {shlex.quote(hint)} >&2; :")}
# Other repositories are read with no login, which ssh does not allow.
[url {_quote(f"{web}/")}]
    insteadOf = git@{host}:
    insteadOf = ssh://git@{host}/
# Only the owner's ssh settings could tell `gh` which host an alias stands for.
[url {_quote(f"{web}/{repo}")}]
    insteadOf = {_quote(url.removesuffix(".git"))}
"""


def _quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
