"""Where settings come from, and the few that a client of the service needs.

An agent's hook loads this on every start, so it imports little. `bot.settings` builds on it for the service.
"""

import io
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dotenv.parser import Binding, parse_stream
from platformdirs import user_state_path

from bot.domain.errors import Kind, Refusal
from bot.files import read_text
from bot.urls import plain_url

PREFIX = "COORDINATOR_"
ENV_FILE = Path(".env")
HOST, PORT = "127.0.0.1", 8000


@dataclass(frozen=True)
class ClientSettings:
    url: str
    state_dir: Path
    token: str | None = field(repr=False)


def client_settings() -> ClientSettings:
    given = saved_settings(("URL", "HOST", "PORT", "STATE_DIR", "TOKEN")) | own_settings(os.environ)
    try:
        url = plain_url(given.get("URL") or local_url(given.get("HOST") or HOST, given.get("PORT") or PORT))
    except ValueError as error:
        raise bad_setting("URL" if given.get("URL") else f"HOST and {PREFIX}PORT together", str(error)) from None
    state_dir = setting_path("STATE_DIR", given.get("STATE_DIR") or default_state_dir())
    return ClientSettings(url, state_dir, given.get("TOKEN") or None)


def local_url(host: str, port: int | str) -> str:
    reachable = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    return f"http://{reachable}:{port}"


def default_state_dir() -> Path:
    return user_state_path("coordinator")


def agent_token_path(state_dir: Path, agent: str) -> Path:
    return state_dir / "tokens" / agent.replace("/", "%2F")


def setting_path(name: str, path: str | Path) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise bad_setting(name, "starts with the ~ of a user who does not exist") from None


def own_settings(variables: Mapping[str, str]) -> dict[str, str]:
    """Those that have the prefix, without it."""
    ours = (name for name in variables if name.upper().startswith(PREFIX))
    return {name.upper().removeprefix(PREFIX): variables[name].strip() for name in ours}


def saved_settings(known: Collection[str] = ()) -> dict[str, str]:
    """The file may be another program's too, so only a broken line of ours or a misspelt `known` name is refused."""
    saved: dict[str, str] = {}
    for entry in env_entries():
        text = entry.original.string
        line = entry.original.line + text[: len(text) - len(text.lstrip())].count("\n")
        ours = re.search(rf"^[^#=\n]*?({PREFIX}\w+)", text, re.IGNORECASE | re.MULTILINE)
        if ours and (entry.error or entry.value is None):
            message = f"{ENV_FILE} (line {line}): {ours[1].upper()} is not NAME=value, or a quote is not closed."
            raise Refusal(Kind.INVALID_SETTINGS, message, "Correct that line. If the value is cut off, paste it again.")
        for name, value in own_settings({entry.key or "": entry.value or ""}).items():
            if name not in known and (meant := meant_setting(name, known)):
                message = f"{ENV_FILE} (line {line}): there is no setting {PREFIX}{name}."
                raise Refusal(Kind.INVALID_SETTINGS, message, f"Did you mean {PREFIX}{meant}?")
            saved[name] = value
    return saved


def env_entries() -> list[Binding]:
    if not ENV_FILE.exists() or ENV_FILE.is_dir():  # some people name a virtual environment .env
        return []
    return list(parse_stream(io.StringIO(read_text(ENV_FILE, kind=Kind.INVALID_SETTINGS, fix="Make it readable."))))


def meant_setting(name: str, known: Collection[str]) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(name, known, 1, 0.75)), None)


def bad_setting(name: str, problem: str, next_step: str = "Correct it in .env or the environment.") -> Refusal:
    return Refusal(Kind.INVALID_SETTINGS, f"{PREFIX}{name} {problem}.", next_step)
