"""Where settings come from, and the few that a client of the service needs. The current folder has no part in it.

An agent's hook loads this on every start, so it imports little. `bot.settings` builds on it for the service.
"""

import io
import os
import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dotenv.parser import Binding, parse_stream
from platformdirs import user_config_path, user_state_path

from bot.domain.errors import Kind, Refusal
from bot.files import MissingFile, read_text
from bot.urls import plain_url

PREFIX = "COORDINATOR_"
HOST, PORT = "127.0.0.1", 8000
SOCKET_SCHEME = "unix:"  # with a path after it, the address of a tunnel from a pool's machine to the service

_PATHS = ("POLICY", "STATE_DIR", "PRIVATE_KEY_PATH")
_VARIABLE = re.compile(r"\$(?:\{([^}]*)\}?|(\w+|\(.*))")


@dataclass(frozen=True)
class ClientSettings:
    """What a client needs to reach the service: its URL, the state folder and a token."""

    url: str
    state_dir: Path
    token: str | None = field(repr=False)
    withheld: str = ""  # why the token in `.env` is not used


def client_settings(*, for_agent: bool = False) -> ClientSettings:
    """Read a client's settings from the environment and from `.env`.

    The token in `.env` is the owner's, and is withheld from an agent. An agent has its own file, or the token that it
    was given in a variable.
    """
    exported = own_settings(os.environ)
    given = saved_settings(("URL", "HOST", "PORT", "STATE_DIR", "TOKEN")) | exported
    url = _service_url(given)
    state_dir = setting_path("STATE_DIR", given.get("STATE_DIR") or default_state_dir())
    token = given.get("TOKEN") or None
    if token and "TOKEN" not in exported:
        from bot.started_by import sign_of_agent

        if sign := "it is an MCP server or a hook" if for_agent else sign_of_agent(_policy_path()):
            why = f"The token in {env_file()} is not for an agent's command, and {sign}."
            return ClientSettings(url, state_dir, None, why)
    return ClientSettings(url, state_dir, token)


def _service_url(given: Mapping[str, str]) -> str:
    name = "URL" if given.get("URL") else f"HOST and {PREFIX}PORT together"
    url = given.get("URL") or local_url(given.get("HOST") or HOST, given.get("PORT") or PORT)
    try:
        return url if url.startswith(f"{SOCKET_SCHEME}/") else plain_url(expanded(name, url))
    except ValueError as error:
        raise bad_setting(name, str(error)) from None


def _policy_path() -> Path:
    given = saved_settings(["POLICY"]) | own_settings(os.environ)
    return setting_path("POLICY", given.get("POLICY") or default_policy())


def leave_own_virtual_environment() -> None:
    """Undo the activation of the `.venv` in Coordinator's checkout, or agents would get its Python and its tools."""
    own, active = Path(__file__).resolve().parents[1] / ".venv", os.environ.get("VIRTUAL_ENV")
    if active and Path(active).resolve() == own.resolve():
        del os.environ["VIRTUAL_ENV"]
        folders = os.environ.get("PATH", os.defpath).split(os.pathsep)
        os.environ["PATH"] = os.pathsep.join(folder for folder in folders if Path(folder) != Path(active, "bin"))


def config_dir() -> Path:
    """Give the folder that holds `.env` and, by default, the policy."""
    return setting_path("CONFIG_DIR", own_settings(os.environ).get("CONFIG_DIR") or user_config_path("coordinator"))


def env_file() -> Path:
    """Give the path of the `.env` file."""
    return config_dir() / ".env"


def default_policy() -> Path:
    """Give the policy's path where no setting names one."""
    return config_dir() / "coordinator.toml"


def setup_step() -> str:
    """Say what to do where there are no settings."""
    folder = shlex.quote(str(config_dir()))
    return (
        "Run `coordinator setup`. If you have used 0.1.0, which read the current folder, run this in that folder "
        f"instead: mkdir -p {folder} && mv -i .env coordinator.toml {folder}"
    )


def local_url(host: str, port: int | str) -> str:
    """Give the URL at which this host reaches a service that listens on `host` and `port`."""
    reachable = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    return f"http://{reachable}:{port}"


def default_state_dir() -> Path:
    """Give the state folder where no setting names one."""
    return user_state_path("coordinator")


def agent_token_path(state_dir: Path, agent: str) -> Path:
    """Give the path of the file that holds an agent's token."""
    return state_dir / "tokens" / agent.replace("/", "%2F")


def setting_path(name: str, path: str | Path, folder: Path = Path()) -> Path:
    """Make a setting's path absolute, with variables and `~` expanded. A relative path starts at `folder`."""
    try:
        return (folder / Path(expanded(name, str(path))).expanduser()).absolute()
    except RuntimeError:
        raise bad_setting(name, "starts with the ~ of a user who does not exist") from None


def expanded(name: str, text: str) -> str:
    """Fill in `$NAME` and `${NAME}` in a setting's value.

    A secret may hold any character, so none comes through here.
    """

    def value(found: re.Match[str]) -> str:
        if not (value := os.environ.get(found[1] or found[2] or "")):
            raise bad_setting(name, f"uses {found[0][:80]}, which is not a variable with a value", "Write it out.")
        return value

    return _VARIABLE.sub(value, text)


def own_settings(variables: Mapping[str, str]) -> dict[str, str]:
    """Pick out the variables that have Coordinator's prefix, and name them without it."""
    ours = (name for name in variables if name.upper().startswith(PREFIX))
    return {name.upper().removeprefix(PREFIX): variables[name].strip() for name in ours}


def saved_settings(known: Collection[str] = ()) -> dict[str, str]:
    """Read Coordinator's settings from `.env`.

    The file may be another program's too, so only a broken line of ours or a misspelt `known` name is refused.
    """
    saved: dict[str, str] = {}
    for entry in env_entries():
        text = entry.original.string
        line = entry.original.line + text[: len(text) - len(text.lstrip())].count("\n")
        ours = re.search(rf"^[^#=\n]*?({PREFIX}\w+)", text, re.IGNORECASE | re.MULTILINE)
        if ours and (entry.error or entry.value is None):
            message = f"{env_file()} (line {line}): {ours[1].upper()} is not NAME=value, or a quote is not closed."
            raise Refusal(Kind.INVALID_SETTINGS, message, "Correct that line. If the value is cut off, paste it again.")
        for name, value in own_settings({entry.key or "": entry.value or ""}).items():
            if name not in known and (meant := meant_setting(name, known)):
                message = f"{env_file()} (line {line}): there is no setting {PREFIX}{name}."
                raise Refusal(Kind.INVALID_SETTINGS, message, f"Did you mean {PREFIX}{meant}?")
            if name == "CONFIG_DIR":
                raise bad_setting(name, f"cannot be set in {env_file()}, as it says where that file is", "Export it.")
            saved[name] = _resolve_saved_path(name, value) if name in known and value else value
    return saved


def _resolve_saved_path(name: str, value: str) -> str:
    """Resolve the path in a setting from `.env`. A relative path in that file is relative to the file."""
    if name == "DATABASE_URL":
        return database_url(value, config_dir())
    return str(setting_path(name, value, config_dir())) if name in _PATHS else value


def database_url(value: str, folder: Path = Path()) -> str:
    """Make the path in a SQLite URL absolute, as for any other setting. Other URLs stay as they are."""
    if found := re.fullmatch(r"(sqlite[+\w]*:///)(?!:memory:)(.+)", value):
        return f"{found[1]}{setting_path('DATABASE_URL', found[2], folder)}"
    return value


def env_entries() -> list[Binding]:
    """Parse `.env` into its entries. A missing file has none."""
    try:
        return list(
            parse_stream(io.StringIO(read_text(env_file(), kind=Kind.INVALID_SETTINGS, fix="Make it a readable file.")))
        )
    except MissingFile:
        return []


def meant_setting(name: str, known: Collection[str]) -> str | None:
    """Give the known setting of which a name is probably a misspelling, if there is one."""
    from difflib import get_close_matches

    return next(iter(get_close_matches(name, known, 1, 0.75)), None)


def bad_setting(name: str, problem: str, next_step: str = "") -> Refusal:
    """Make the refusal that names a setting and says what is wrong with it."""
    next_step = next_step or (
        "Correct it." if name == "CONFIG_DIR" else f"Correct it in {env_file()} or the environment."
    )
    return Refusal(Kind.INVALID_SETTINGS, f"{PREFIX}{name} {problem}.", next_step)
