"""The service's settings, from the environment or the saved `.env`. Its clients make do with `bot.environment`."""

import re
import socket
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, InitSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from bot import environment
from bot.environment import PREFIX, bad_setting
from bot.urls import plain_url, whole_url

Text = Annotated[str, AfterValidator(lambda text, info: environment.expanded(info.field_name.upper(), text))]
Url = Annotated[Text, AfterValidator(plain_url)]
Place = Annotated[Path, AfterValidator(lambda path, info: environment.setting_path(info.field_name.upper(), path))]
DatabaseUrl = Annotated[str, AfterValidator(lambda url: environment.database_url(url))]
Secret = Annotated[str | None, Field(repr=False)]
Sources = tuple[PydanticBaseSettingsSource, ...]


def _origin(url: str) -> str:
    """As a browser names it."""
    parts = urlsplit(url.lower())
    if parts.path or not (parts.scheme == "https" or parts.hostname == "localhost"):
        raise ValueError("must look like https://HOST, with no path")
    return parts.geturl().removesuffix(":443" if parts.scheme == "https" else ":80")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, frozen=True, extra="ignore", hide_input_in_errors=True)

    state_dir: Place = Field(default_factory=environment.default_state_dir)
    policy: Place = Field(default_factory=environment.default_policy)
    app_id: Text | None = None
    private_key: Secret = None
    private_key_path: Place | None = None
    webhook_secret: Secret = None
    old_webhook_secret: Secret = None  # also taken, while the secret is being replaced
    github_url: Url = "https://api.github.com"
    database_url: DatabaseUrl | None = Field(default=None, repr=False)
    host: Text = environment.HOST
    port: int = Field(default=environment.PORT, ge=1, le=65535)
    poll_seconds: float = Field(default_factory=lambda done: 300 if done["webhook_secret"] else 10, ge=0.05, le=86400)
    write_spacing_seconds: float = Field(default=1, ge=0, le=60)
    hostname: Text = Field(default_factory=socket.gethostname)
    url: Url = Field(default_factory=lambda done: environment.local_url(done["host"], done["port"]))
    token: Secret = None
    public_url: Annotated[Url, AfterValidator(_origin)] | None = None
    heartbeat_url: Annotated[str, AfterValidator(whole_url)] | None = Field(default=None, repr=False)

    @classmethod
    def settings_customise_sources(cls, settings_cls: type[BaseSettings], *_: Any, **sources: Any) -> Sources:
        """The library's own reader of `.env` would skip a broken line, and expand a `${...}` inside a secret."""
        saved = {name.lower(): value for name, value in environment.saved_settings(NAMES).items()}
        return sources["init_settings"], sources["env_settings"], InitSettingsSource(settings_cls, saved)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, given: dict[str, Any]) -> dict[str, Any]:
        trimmed = {name: value.strip() if isinstance(value, str) else value for name, value in given.items()}
        return {name: value for name, value in trimmed.items() if value != ""}

    @property
    def origin(self) -> str:
        """Where passkeys are enrolled and used."""
        return self.public_url or f"http://localhost:{self.port}"

    def list_own_paths(self) -> list[str]:
        """Give the places of the settings, policy, key and store, which no confined agent may reach."""
        sqlite_file = re.fullmatch(r"sqlite[+\w]*:///(/.+)", self.database_url or "")
        database = [sqlite_file[1] + ending for ending in ("", "-wal", "-shm")] if sqlite_file else []
        paths = (environment.config_dir(), environment.env_file(), self.policy, self.private_key_path, self.state_dir)
        return [*(str(path) for path in paths if path), *database]

    def agent_token_path(self, agent: str) -> Path:
        """Give the file that holds an agent's token."""
        return environment.agent_token_path(self.state_dir, agent)

    def for_client(self, token: str | None) -> environment.ClientSettings:
        """Give what a command needs to call the service with that token."""
        return environment.ClientSettings(self.url, self.state_dir, token)


NAMES = tuple(name.upper() for name in Settings.model_fields)


def load_settings(**overrides: Any) -> Settings:
    """Read the settings, or refuse the first that is wrong, by its name."""
    try:
        return Settings(**overrides)
    except ValidationError as error:
        fault = error.errors()[0]
        problem = fault["msg"].removeprefix("Value error, ").removeprefix("Input ").partition(", unable")[0]
        raise bad_setting(str(fault["loc"][0]).upper(), problem) from None
