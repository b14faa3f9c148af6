"""What a confined Codex has in its home folder."""

import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress

import tomlkit

from bot.terminals.confinement.model import Needs
from bot.terminals.programs.login_sync import Login
from bot.terminals.programs.owner import Owner, pass_named_variables, select_names, share_connection, share_entries
from bot.terminals.programs.wiring import Furnishing

_CONFIG = ".codex/config.toml"
_COPIED = ("config.toml", "*.config.toml", "hooks.json")  # Codex writes to these as it runs
_SHARED = ("agents", "hooks", "plugins", "prompts", "rules", "scripts", "skills", "*.md", "*.sh", "*.py", "*.js")
_PASSED = ("OPENAI_*", "CODEX_API_KEY", "CODEX_CA_CERTIFICATE", "AZURE_OPENAI_*", "AWS_BEARER_TOKEN_BEDROCK")


def furnish_home(owner: Owner, folder: str, repository: str) -> Furnishing:
    """Return copies of the owner's settings that trust the repository, and links to the instructions and skills."""
    names = owner.list_folder(folder)
    copies = owner.copy_settings(folder, ".codex", select_names(names, *_COPIED))
    needs = (
        copies
        + Needs(passed=_PASSED, files={_CONFIG: _trust_repository(copies.files.get(_CONFIG, ""), repository)})
        + pass_named_variables(_list_key_variables(copies.files.values()))
        + share_entries(folder, ".codex", select_names(names, *_SHARED))
        + share_entries("~", "", [".agents/skills"])
        + share_connection(folder)
    )
    login = Login(f"{folder}/auth.json", ".codex/auth.json", stamp="last_refresh", renewed=("tokens",))
    return Furnishing(needs, login if "auth.json" in names else None)


def _trust_repository(config: str, repository: str) -> str:
    """Return the settings with the repository as their one project. Codex itself reports a damaged file."""
    try:
        settings = tomllib.loads(config)
    except tomllib.TOMLDecodeError:
        return config
    return tomlkit.dumps(settings | {"projects": {repository: {"trust_level": "trusted"}}})


def _list_key_variables(texts: Iterable[str]) -> Iterator[object]:
    """Yield the variables that the model providers in these settings read."""
    for text in texts:
        with suppress(tomllib.TOMLDecodeError, AttributeError):
            for provider in tomllib.loads(text).get("model_providers", {}).values():
                yield provider.get("env_key")
                yield from provider.get("env_http_headers", {}).values()
