"""Which of the git settings of the owner's clone a handoff's repository gets, and how they are written."""

import re
from collections.abc import Iterable

Setting = tuple[str, str]

# These say who commits, and how files are read, written, compared and merged.
_FOR_FILES = re.compile(
    r"(user|author|committer)\.(name|email)"
    r"|(filter|diff|merge)\..+\.\w+|transcrypt\..+"
    r"|core\.(autocrlf|eol|safecrlf|whitespace|filemode|symlinks)"
    r"|lfs\.fetch(include|exclude)"
)
# These say how a remote is reached, and may hold a secret.
_FOR_LOGIN = re.compile(r"(credential|http|url|lfs|gpg)\..+|core\.sshcommand|user\.signingkey|commit\.gpgsign")


def parse_settings(listing: str) -> list[Setting]:
    """Parse the output of `git config --list -z`. A key with no value is true."""
    entries = (entry.partition("\n") for entry in listing.split("\0") if entry)
    return [(key, value if has_value else "true") for key, has_value, value in entries]


def select_for_files(settings: Iterable[Setting]) -> list[Setting]:
    """Return the settings that make a repository hold the same files, and the same authors, as the owner's clone.

    Each filter becomes required. One that works for the owner may lack its key or its program inside, and git would
    otherwise go on without it: it would check out scrambled files, and commit secrets in the clear.
    """
    selected = [(key, value) for key, value in settings if _FOR_FILES.fullmatch(key)]
    defined = {key for key, value in selected if value}
    for name in name_filters(selected):
        if f"filter.{name}.process" not in defined:
            directions = (f"filter.{name}.clean", f"filter.{name}.smudge")
            selected += [(key, "cat") for key in directions if key not in defined]
            selected.append((f"filter.{name}.required", "true"))
    return selected


def select_for_login(settings: Iterable[Setting], remote: str) -> list[Setting]:
    """Return the settings with which the owner reaches a remote, for a repository that calls it `origin`."""
    selected = []
    for key, value in settings:
        if _FOR_LOGIN.fullmatch(key):
            selected.append((key, value))
        elif key == f"remote.{remote}.pushurl":
            selected.append(("remote.origin.pushurl", value))
    return selected


def name_filters(settings: Iterable[Setting]) -> list[str]:
    """Return the names of the clean and smudge filters that the settings define."""
    found = (re.fullmatch(r"filter\.([\w-]+)\.(?:clean|smudge|process)", key) for key, _ in settings)
    return sorted({match[1] for match in found if match})


def remove_login(url: str) -> str:
    """Return an HTTP address without its user and password, as either may be a token. Others stay as they are."""
    return re.sub(r"^(https?://)[^/]*@", r"\1", url, flags=re.IGNORECASE)


def render_settings(settings: Iterable[Setting]) -> str:
    """Return the settings as the text of a git configuration file."""
    lines = []
    previous_heading = None
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, has_subsection, name = rest.rpartition(".")
        heading = f"[{section} {_quote(subsection)}]" if has_subsection else f"[{section}]"
        if heading != previous_heading:
            lines.append(heading)
        lines.append(f"\t{name} = {_quote(value)}")
        previous_heading = heading
    return "".join(f"{line}\n" for line in lines)


def _quote(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
