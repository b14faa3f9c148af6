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
    """Tell whether a value is worth showing. Zero and False are."""
    return value not in (None, "", [], (), {})


def title(key: str) -> str:
    """Turn the name of a field into a heading."""
    return key.replace("_", " ").capitalize()


def shortened(value: Any, most: int = 60) -> str:
    """Put a value into words, cut to at most so many characters."""
    text = words(value)
    return text if len(text) <= most else text[: most - 3] + "..."


def indented(text: str, indent: int = 2) -> str:
    """Indent each line of a text."""
    return "\n".join((" " * indent + line).rstrip() for line in text.splitlines())


def table(heads: Sequence[str] | None, rows: Iterable[Sequence[Any]], *, indent: int = 0) -> str:
    """Lay out rows in columns, under headings if there are any."""
    lines = [[head.upper() for head in heads]] if heads else []
    lines += [[words(cell) or ("-" if heads else "") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return indented("\n".join("  ".join(map(str.ljust, line, widths)) for line in lines), indent)


def facts(values: Mapping[str, Any], *, indent: int = 0) -> str:
    """Lay out names and values in two columns, without the empty ones."""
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
    """Put a text under a heading, or give nothing if it is empty."""
    return f"{heading}:\n{indented(body)}" if body.strip() else ""


def bullets(entries: Iterable[Any]) -> str:
    """Lay out entries as a list."""
    return "\n".join(f"- {words(entry)}" for entry in entries)


def numbered(entries: Iterable[Any]) -> str:
    """Lay out entries as a numbered list."""
    return "\n".join(f"{number}. {words(entry)}" for number, entry in enumerate(entries, 1))


def blocks(*parts: str | None) -> str:
    """Join the parts that are not empty, with an empty line between them."""
    return "\n\n".join(filter(None, parts))
