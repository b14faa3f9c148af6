"""Settings, from the environment or `.env`. Agent-side commands load this, so it imports little."""

import io
import math
import os
import re
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path

from dotenv.parser import Binding, parse_stream
from platformdirs import user_state_path

from bot.domain.errors import Kind, Refusal

PREFIX = "COORDINATOR_"
ENV_FILE = Path(".env")


@dataclass(frozen=True)
class Settings:
    state_dir: Path
    policy: Path = Path("coordinator.toml")
    app_id: str | None = None
    private_key: str | None = field(default=None, repr=False)
    private_key_path: Path | None = None
    webhook_secret: str | None = field(default=None, repr=False)
    github_url: str = "https://api.github.com"
    database_url: str | None = field(default=None, repr=False)
    host: str = "127.0.0.1"
    port: int = 8000
    poll_seconds: float = 10
    write_spacing_seconds: float = 1
    hostname: str = field(default_factory=socket.gethostname)
    url: str = "http://127.0.0.1:8000"
    token: str | None = field(default=None, repr=False)

    def agent_token_path(self, agent: str) -> Path:
        return self.state_dir / "tokens" / agent.replace("/", "%2F")


NAMES = tuple(setting.name.upper() for setting in fields(Settings))


def load_settings(environ: Mapping[str, str] = os.environ, env_file: Path = ENV_FILE) -> Settings:
    given = saved_settings(env_file) | own_settings(environ)
    given = {name: value for name, value in given.items() if value}
    host, port = given.get("HOST", "127.0.0.1"), _number(given, "PORT", 8000, 1, 65535)
    if port % 1:
        raise bad_setting("PORT", "must be a whole number")
    reachable = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    return Settings(
        state_dir=_path(given, "STATE_DIR") or user_state_path("coordinator"),
        policy=_path(given, "POLICY") or Path("coordinator.toml"),
        app_id=given.get("APP_ID"),
        private_key=given.get("PRIVATE_KEY"),
        private_key_path=_path(given, "PRIVATE_KEY_PATH"),
        webhook_secret=given.get("WEBHOOK_SECRET"),
        github_url=_url(given, "GITHUB_URL", "https://api.github.com"),
        database_url=given.get("DATABASE_URL"),
        host=host,
        port=int(port),
        poll_seconds=_number(given, "POLL_SECONDS", 300 if "WEBHOOK_SECRET" in given else 10, 0.05, 86400),
        write_spacing_seconds=_number(given, "WRITE_SPACING_SECONDS", 1, 0, 60),
        hostname=given.get("HOSTNAME") or socket.gethostname(),
        url=_url(given, "URL", f"http://{reachable}:{port:g}"),
        token=given.get("TOKEN"),
    )


def own_settings(variables: Mapping[str, str]) -> dict[str, str]:
    """Those that have the prefix, without it."""
    return {
        name.upper().removeprefix(PREFIX): value.strip()
        for name, value in variables.items()
        if name.upper().startswith(PREFIX)
    }


def saved_settings(env_file: Path = ENV_FILE) -> dict[str, str]:
    """The file may be another program's too, so only a fault in a line of ours is refused."""
    saved: dict[str, str] = {}
    for entry in env_entries(env_file):
        text = entry.original.string
        line = entry.original.line + text[: len(text) - len(text.lstrip())].count("\n")
        ours = re.search(rf"^[^#=\n]*?({PREFIX}\w+)", text, re.IGNORECASE | re.MULTILINE)
        if ours and (entry.error or entry.value is None):
            message = f"{env_file} (line {line}): {ours[1].upper()} is not NAME=value, or a quote is not closed."
            raise Refusal(Kind.INVALID_SETTINGS, message, "Correct that line. If the value is cut off, paste it again.")
        for name, value in own_settings({entry.key or "": entry.value or ""}).items():
            if name not in NAMES and (meant := meant_setting(name)):
                message = f"{env_file} (line {line}): there is no setting {PREFIX}{name}."
                raise Refusal(Kind.INVALID_SETTINGS, message, f"Did you mean {PREFIX}{meant}?")
            saved[name] = value
    return saved


def env_entries(env_file: Path) -> list[Binding]:
    try:
        return list(parse_stream(io.StringIO(env_file.read_text(encoding="utf-8-sig"))))
    except (FileNotFoundError, IsADirectoryError):  # some people name a virtual environment .env
        return []
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        message = f"{env_file} cannot be read: {cause}."
        raise Refusal(Kind.INVALID_SETTINGS, message, "Save it as readable UTF-8.") from None


def meant_setting(name: str) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(name, NAMES, 1, 0.75)), None)


def bad_setting(name: str, problem: str, next_step: str = "Correct it in .env or the environment.") -> Refusal:
    return Refusal(Kind.INVALID_SETTINGS, f"{PREFIX}{name} {problem}.", next_step)


def _path(given: Mapping[str, str], name: str) -> Path | None:
    try:
        return Path(given[name]).expanduser() if name in given else None
    except RuntimeError:
        raise bad_setting(name, "starts with the ~ of a user who does not exist") from None


def _number(given: Mapping[str, str], name: str, default: float, least: float, most: float) -> float:
    try:
        number = float(given.get(name, default))
    except ValueError:
        number = math.nan
    if not least <= number <= most:
        raise bad_setting(name, f"must be a number from {least} to {most}")
    return number


def _url(given: Mapping[str, str], name: str, default: str) -> str:
    url = given.get(name, default).rstrip("/")
    if not url.lower().startswith(("http://", "https://")):
        raise bad_setting(name, "must start with http:// or https://")
    return url
