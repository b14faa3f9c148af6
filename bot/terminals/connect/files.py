"""Files that are changed in memory first, so that one unreadable file leaves all of them as they were."""

import json
import shutil
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from bot.domain.errors import Kind, Refusal, invalid
from bot.files import MissingFile, naming_in_errors, read_text


class Files:
    """A set of changes to files, none of which is written before `save`."""

    def __init__(self) -> None:
        self._before: dict[Path, str | None] = {}
        self._after: dict[Path, str | None] = {}

    def text(self, path: Path) -> str | None:
        """Return the file's text with the changes so far, or None if there is no such file."""
        if path not in self._before:
            try:
                self._before[path] = read_text(path, fix="Correct that file and try again. Nothing was changed.")
            except MissingFile:
                self._before[path] = None
        return self._after.get(path, self._before[path])

    def put(self, path: Path, text: str | None) -> None:
        """Set the file's text. None deletes it."""
        self.text(path)
        self._after[path] = text

    def settings(self, path: Path) -> Any:
        """Return a JSON or TOML file, parsed. TOML keeps its comments and layout."""
        text = self.text(path) or ""
        try:
            return tomlkit.parse(text) if path.suffix == ".toml" else json.loads(text.strip() or "{}")
        except (ValueError, RecursionError, tomlkit.exceptions.TOMLKitError) as error:
            message = f"{path} cannot be read: {error}. Nothing was changed."
            raise invalid(message, "Correct that file and try again.") from None

    def put_settings(self, path: Path, settings: Any) -> None:
        """Set a JSON or TOML file to what `settings` returned, as changed since."""
        if path.suffix != ".toml":
            self.put(path, json.dumps(settings, indent=2, ensure_ascii=False) + "\n")
            return
        text = tomlkit.dumps(settings).rstrip("\n") + "\n"
        if not _means(text, settings.unwrap()):
            message = f"{path} is laid out in a way that Coordinator cannot add to. Nothing was changed."
            raise invalid(message, "Write its dotted keys, such as mcp_servers.NAME.command, as [tables].")
        self.put(path, text)

    def save(self, first: Path | None = None) -> list[Path]:
        """Write the files that differ, and name them."""
        changed = [path for path, text in self._after.items() if text != self._before[path]]
        for path in sorted(changed, key=lambda path: path != first):
            try:
                _replace(path, self._after[path])
            except OSError as error:
                message = f"{path} could not be written: {error.strerror}."
                raise Refusal(Kind.COMMAND_FAILED, message, "Make it writable, and run the command again.") from None
        return [path for path in changed if path != first]


def _means(text: str, settings: object) -> bool:
    """Say whether the TOML means these settings. A table that tomlkit adds among dotted keys swallows later keys."""
    try:
        return tomllib.loads(text) == settings
    except tomllib.TOMLDecodeError:
        return False


def _replace(path: Path, text: str | None) -> None:
    """Replace a file at once, as the agent may be reading it. A link stays a link, and the mode is kept."""
    if text is None:
        path.unlink(missing_ok=True)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with naming_in_errors(path), tempfile.TemporaryDirectory(dir=path.parent) as folder:
        new = Path(folder) / path.name
        new.touch(0o600)
        new.write_text(text, encoding="utf-8", errors="backslashreplace")  # JSON can hold half a surrogate pair
        if path.exists():
            shutil.copymode(path, new)
        new.replace(path)
