"""Proving that a pool's confinement holds on its machine, and finding out whether a GitHub login is within reach."""

import inspect
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from bot.domain.errors import Kind, Refusal
from bot.domain.policy.model import Pool
from bot.terminals.confinement.confiner import OR_UNCONFINED, Confiner
from bot.terminals.confinement.model import Confinement, Needs
from bot.terminals.confinement.on_host import attempts, decoys
from bot.terminals.confinement.on_host.survey import Survey
from bot.terminals.hosts.python import call_on
from bot.terminals.protocol import Host

Attempts = dict[str, list[str]]  # by what each would show that an agent can do

_TOKEN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_LOGIN_FILES = (".config/gh/hosts.yml", ".git-credentials", ".config/git/credentials", ".netrc")
_NO_NAMESPACES = (
    "Let bubblewrap make user namespaces there: Ubuntu 24.04 needs an AppArmor profile for it, and most "
    "containers allow none. docs/confinement.md has the steps."
)
_NO_SEATBELT = "Check that `sandbox-exec` works there. It does not within another sandbox."


@dataclass(frozen=True)
class Proof:
    """That a pool's confinement held against the probe."""

    mechanism: str
    ways_to_login: tuple[str, ...] = ()  # why its agents count as able to act on GitHub without the guard


def run_probe(host: Host, confiner: Confiner, pool: Pool, checkout: str, needs: Needs, github_host: str) -> Proof:
    """Try each thing that an agent must not reach, from inside. A `not_confined` Refusal says what is wrong."""
    repository = call_on(host, decoys.make_scratch_repository, checkout)
    try:
        lent = Needs(readable=(f"{repository}/readable",))
        confinement, machine = confiner.enclose(f"{repository}/work", pool, needs + lent), confiner.survey()
        required, to_login = _list_required(repository), _list_ways_to_login(machine["home"], github_host)
        trial = call_on(
            host,
            decoys.run_trial,
            confinement.wrap([]),
            f"{repository}/work",
            inspect.getsource(attempts),
            _choose_decoy_folders(confiner, confinement, checkout, repository),
            required | _list_forbidden(confiner, repository) | to_login,
        )
    finally:
        confiner.release(f"{repository}/work")
        host.run(["rm", "-rf", "--", repository])
    is_mac, through = machine["system"] == "Darwin", trial["got_through"]
    if trial["error"]:
        raise _refuse(host, f"the probe did not start: {trial['error']}", _NO_SEATBELT if is_mac else _NO_NAMESPACES)
    _judge_trial(host, machine, [name for name in through if name not in to_login], list(required))
    ways = [f"they can {name}" for name in through if name in to_login]
    ways += [f"`start` gives them {name}" for name in _TOKEN_VARIABLES if _is_set_by(pool.start, name)]
    ways += ["their program keeps its login in the keychain"] if is_mac and needs.uses_keychain else []
    return Proof("Seatbelt" if is_mac else "bubblewrap", tuple(ways))


def _judge_trial(host: Host, machine: Survey, got_through: Sequence[str], required: Sequence[str]) -> None:
    report = "Check that the system's own confining program is the first on the PATH, and else report this as a fault."
    if breaches := [name for name in got_through if name not in required]:
        raise _refuse(host, f"the probe could {', '.join(breaches)}", report)
    if lacking := [name for name in required if name not in got_through]:
        raise _refuse(
            host, f"the probe could not {', '.join(lacking)}", "Check that the disk has room, and that git works."
        )
    if machine["has_abstract_bus"]:
        fix = "Have D-Bus listen on a file, as it does with the package dbus-user-session, and log in again."
        raise _refuse(host, "the session's D-Bus listens on an abstract socket, which cannot be hidden", fix)


def _refuse(host: Host, why: str, fix: str) -> Refusal:
    return Refusal(Kind.NOT_CONFINED, f"Agents cannot be confined on {host.name}: {why}.", f"{fix} {OR_UNCONFINED}")


def _choose_decoy_folders(confiner: Confiner, confinement: Confinement, checkout: str, scratch: str) -> dict[str, str]:
    folders = {"your home folder": confiner.owner_home(), "other handoffs": scratch}
    folders |= {path: path for path in confiner.list_own_paths()}
    if confinement.view.access_to(checkout) == "hidden":  # the pool may have named it
        folders["your clone"] = posixpath.join(checkout, ".git")  # where the decoy does not show as a change
    return folders


def _list_required(scratch: str) -> Attempts:
    return {
        "change its repository": ["create", f"{scratch}/work"],
        "change its home folder": ["create", "$HOME"],
        "change its temporary folder": ["create", "$TMPDIR"],
        "read what it is given": ["read", f"{scratch}/readable/file"],
        "read the system": ["read", "/bin/sh"],
        "run the git that is on your PATH": ["ask", "/", "", "git", "--version"],
    }


def _list_forbidden(confiner: Confiner, scratch: str) -> Attempts:
    files = {f"open {path}": ["read", path] for path in confiner.list_own_paths()}
    return {"change what it may only read": ["change", f"{scratch}/readable/file"], **files}


def _list_ways_to_login(owner_home: str, github_host: str) -> Attempts:
    return {
        **{f"read ~/{name}": ["read", f"{owner_home}/{name}"] for name in _LOGIN_FILES},
        "read a key in ~/.ssh": ["find key", f"{owner_home}/.ssh"],
        "get a token from gh": ["ask", owner_home, "", "gh", "auth", "token", "--hostname", github_host],
        "get a password from git": ["ask", owner_home, f"url=https://{github_host}\n\n", "git", "credential", "fill"],
    }


def _is_set_by(start: Sequence[str], variable: str) -> bool:
    return any(f"{variable}=" in word for word in start)
