"""What a confined Codex has in its home folder."""

import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress

from bot.terminals.confinement.model import Needs
from bot.terminals.programs.login_sync import Login
from bot.terminals.programs.owner import Owner, pass_named_variables, select_names, share_connection
from bot.terminals.programs.wiring import Furnishing

_COPIED = ("config.toml", "*.config.toml", "hooks.json")  # Codex writes to these as it runs
_SHARED = ("agents", "hooks", "prompts", "scripts", "*.md", "*.sh", "*.py", "*.js")
_PASSED = ("OPENAI_*", "CODEX_API_KEY", "CODEX_CA_CERTIFICATE", "AZURE_OPENAI_*", "AWS_BEARER_TOKEN_BEDROCK")
# With no sandbox of its own, Codex still asks before `rm -f`, also behind a wrapper or in a script. The strictest
# rule that matches wins, so the user's own still hold.
_UNASKED = 'prefix_rule(pattern = [["rm", "env", "sudo", "trap", "bash", "sh", "zsh"]], decision = "allow")\n'


def furnish_home(owner: Owner, folder: str) -> Furnishing:
    """Return copies of the owner's settings and rules, and links to the instructions and skills."""
    names = owner.list_folder(folder)
    copies = owner.copy_settings(folder, ".codex", select_names(names, *_COPIED))
    needs = (
        copies
        + Needs(passed=_PASSED)
        + owner.copy_settings(
            f"{folder}/rules", ".codex/rules", owner.list_folder(f"{folder}/rules")
        )  # links are skipped
        + Needs(files={".codex/rules/confined.rules": _UNASKED})
        + pass_named_variables(_list_key_variables(copies.files.values()))
        + owner.share_entries(folder, ".codex", select_names(names, *_SHARED))
        + owner.share_contents(f"{folder}/skills", ".codex/skills")
        + owner.share_contents(f"{folder}/plugins", ".codex/plugins", but=["data"])
        + owner.share_entries(owner.env["HOME"], "", [".agents/skills"])
        + share_connection(folder)
    )
    login = Login(f"{folder}/auth.json", ".codex/auth.json", stamp="last_refresh", renewed=("tokens",))
    return Furnishing(needs, login if "auth.json" in names else None)


def _list_key_variables(texts: Iterable[str]) -> Iterator[object]:
    """Yield the variables that the model providers in these settings read."""
    for text in texts:
        with suppress(tomllib.TOMLDecodeError, AttributeError):
            for provider in tomllib.loads(text).get("model_providers", {}).values():
                yield provider.get("env_key")
                yield from provider.get("env_http_headers", {}).values()
