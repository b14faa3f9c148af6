"""Adding to `.env`. No line is lost: one that is replaced stays as a comment."""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping

from bot.domain.errors import Kind, Refusal
from bot.environment import PREFIX, env_entries, env_file, own_settings, saved_settings
from bot.flows.setup.choices import Person
from bot.store.keys import write_private


class EnvFile:
    def __init__(self, person: Person, *, overwrite: bool) -> None:
        self.path = env_file().resolve()  # a link stays a link
        self.changed = False
        self._person, self._overwrite = person, overwrite

    def differing(self, values: Mapping[str, str]) -> list[str]:
        """List the names that are already set to other values than these."""
        given = saved_settings() | own_settings(os.environ)
        return [name for name, value in values.items() if given.get(name) and given[name] != value]

    def clear_way(self, names: Iterable[str]) -> None:
        """Refuse unless the file can be written, and these settings may be replaced."""
        for name in names:
            if name in own_settings(os.environ):
                message = f"{PREFIX}{name} is set in the environment, which would override what is saved."
                raise Refusal(Kind.DUPLICATE, message, f"Unset {PREFIX}{name}, and run `coordinator setup` again.")
            if not self._overwrite and not self._person.agrees(f"Replace {PREFIX}{name} in {self.path}?"):
                message = f"{self.path} has another {PREFIX}{name}, and is left as it is."
                raise Refusal(Kind.DUPLICATE, message, f"Delete its line in {self.path}, and run setup again.")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            tempfile.TemporaryFile(dir=self.path.parent).close()
        except OSError as error:
            message = f"{self.path} cannot be written: {error.strerror}."
            raise Refusal(Kind.COMMAND_FAILED, message, f"Name a folder of your own in {PREFIX}CONFIG_DIR.") from None

    def save(self, values: Mapping[str, str]) -> None:
        """Write these settings to the file, and keep the others that it has."""
        saved = saved_settings()
        if not (values := {name: value for name, value in values.items() if saved.get(name) != value}):
            return
        kept = "".join(
            re.sub(r"(?m)^(?=.)", "# ", entry.original.string)
            if (entry.key or "").upper() in {PREFIX + name for name in values}
            else entry.original.string
            for entry in env_entries()
        )
        lines = [
            kept.rstrip("\n") or "# Coordinator's settings, with the App's key and the owner's token. Keep it private."
        ]
        lines += [f"{PREFIX}{name}={_quoted(value)}" for name, value in values.items()]
        write_private(self.path, "\n".join([*lines, ""]).encode())
        self.changed = True


def _quoted(value: str) -> str:
    if re.fullmatch(r"[\w./:@+-]+", value, re.ASCII):
        return value
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
