"""The owner's own files of an agent program, as they are passed on to a confined agent."""

import fnmatch
import os
import posixpath
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bot.domain.text.secrets import without_github_tokens
from bot.terminals.confinement.model import Needs
from bot.terminals.harnesses.records import parse
from bot.terminals.protocol import Host

# They would lead a program out of the handoff's home folder, so they only tell where the owner's files are.
FOLDER_VARIABLES = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME")
# Those of the common model services, for a program that can use any of them.
MODEL_VARIABLES = (
    *("ANTHROPIC_*", "OPENAI_*", "AZURE_OPENAI_*", "AZURE_API_KEY", "AZURE_RESOURCE_NAME", "OPENROUTER_API_KEY"),
    *("GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "MISTRAL_API_KEY", "GROQ_API_KEY", "DEEPSEEK_API_KEY"),
    *("XAI_API_KEY", "TOGETHER_API_KEY", "FIREWORKS_API_KEY", "CEREBRAS_API_KEY", "MOONSHOT_API_KEY", "OLLAMA_HOST"),
    *("AWS_BEARER_TOKEN_BEDROCK", "AWS_REGION"),
)
_NEVER_PASSED = ("GH_", "GITHUB_", "COORDINATOR_")
_LIST_LINKS_WITHIN = (
    """for folder; do for path in "$folder"/*; do [ -L "$path" ] && printf '%s\\0' "$path"; done; done"""
)
_LARGEST_SETTINGS = 64 << 20  # Claude Code's state file grows with every project


@dataclass(frozen=True)
class Owner:
    """The user as whom a pool's agents run, on the pool's machine."""

    host: Host
    env: Mapping[str, str]
    checkout: str  # the clone that the handoff's repository was made from

    def read_settings(self, path: str) -> str | None:
        """Return the text of a settings file, without any GitHub token that it holds. None if there is no such file."""
        data = self.host.read(path, limit=_LARGEST_SETTINGS)
        return None if data is None else without_github_tokens(data.decode("utf-8-sig", errors="replace"))

    def read_json(self, path: str) -> dict[str, Any]:
        """Return a JSON file of settings. One that is missing or damaged is empty."""
        settings = parse(self.read_settings(path))
        return settings if isinstance(settings, dict) else {}

    def list_folder(self, folder: str) -> list[str]:
        """Return the names in a folder."""
        return self.host.run(["ls", "-A", "--", f"{folder}/"]).out.decode(errors="replace").splitlines()

    def copy_settings(self, folder: str, into: str, names: Iterable[str]) -> Needs:
        """Return the need for copies of these files of a folder, in the folder `into` of the handoff's home."""
        texts = {posixpath.join(into, name): self.read_settings(f"{folder}/{name}") for name in names}
        return Needs(files={place: text for place, text in texts.items() if text is not None})

    def share_entries(self, folder: str, into: str, names: Sequence[str]) -> Needs:
        """Return the need to read these entries of a folder, and to find them under `into` in the handoff's home.

        What lies directly in such an entry is granted by itself too, as a skill is often a link to somewhere else.
        """
        links = {posixpath.join(into, name): f"{folder}/{name}" for name in names}
        within = os.fsdecode(self.host.run(["sh", "-c", _LIST_LINKS_WITHIN, "sh", *links.values()]).out).split("\0")
        return Needs(readable=(*links.values(), *filter(None, within)), links=links)

    def share_contents(self, folder: str, into: str, but: Container[str] = ()) -> Needs:
        """Return the need for each thing in a folder, so that the program can add things of its own beside them."""
        names = [name for name in self.list_folder(folder) if name not in but and not name.startswith(".")]
        return self.share_entries(folder, into, names)


def share_connection(folder: str) -> Needs:
    """Return the need to read what the hooks of `coordinator connect` run. A hook that fails can block every prompt."""
    return Needs(readable=(f"{folder}/coordinator/record.sh", f"{folder}/coordinator/agents.json"))


def select_names(names: Iterable[str], *patterns: str) -> list[str]:
    """Return the names that match one of these shell patterns."""
    return [name for name in names if any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)]


def pass_named_variables(names: Iterable[object]) -> Needs:
    """Return the need for the variables in which the owner's settings say that a model's key is."""
    plain = (name for name in names if isinstance(name, str) and name.isascii() and name.isidentifier())
    return Needs(passed=tuple(name for name in plain if not name.upper().startswith(_NEVER_PASSED)))
