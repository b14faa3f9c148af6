"""Plain layout for people. No text is ever read as markup."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def words(value: Any) -> str:
    """Any JSON value on one line, so that it cannot pose as another row."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        return ", ".join(f"{title(key).lower()} {words(part)}" for key, part in value.items() if is_given(part))
    if isinstance(value, list | tuple):
        return ", ".join(map(words, value))
    return "" if value is None else " ".join(str(value).split())


def is_given(value: Any) -> bool:
    return value not in (None, "", [], (), {})


def title(key: str) -> str:
    return key.replace("_", " ").capitalize()


def shortened(value: Any, most: int = 60) -> str:
    text = words(value)
    return text if len(text) <= most else text[: most - 3] + "..."


def indented(text: str, indent: int = 2) -> str:
    return "\n".join((" " * indent + line).rstrip() for line in text.splitlines())


def table(heads: Sequence[str] | None, rows: Iterable[Sequence[Any]], *, indent: int = 0) -> str:
    lines = [[head.upper() for head in heads]] if heads else []
    lines += [[words(cell) or ("-" if heads else "") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return indented("\n".join("  ".join(map(str.ljust, line, widths)) for line in lines), indent)


def facts(values: Mapping[str, Any], *, indent: int = 0) -> str:
    return table(None, [(f"{name}:", value) for name, value in values.items() if is_given(value)], indent=indent)


def checks_table(checks: Iterable[Mapping[str, Any]]) -> str:
    """Lay out the findings of `doctor`, with their fixes, and below them the screens that they refer to."""
    rows, screens = [], []
    for check in checks:
        screens.append(section(f"The screen of {check['name']}", check.get("screen") or ""))
        rows.append((check["status"].replace("failed", "FAILED"), check["name"], check["message"]))
        if check["fix"]:
            rows.append(("", "", f"Fix: {check['fix']}"))
    return blocks(table(None, rows), *screens)


def section(heading: str, body: str) -> str:
    return f"{heading}:\n{indented(body)}" if body.strip() else ""


def bullets(entries: Iterable[Any]) -> str:
    return "\n".join(f"- {words(entry)}" for entry in entries)


def numbered(entries: Iterable[Any]) -> str:
    return "\n".join(f"{number}. {words(entry)}" for number, entry in enumerate(entries, 1))


def blocks(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))
