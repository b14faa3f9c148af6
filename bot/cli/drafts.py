"""`draft` and `offer`: a brief's fields from a file, from JSON and from flags. Each overrides the one before."""

import json
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import Any

from bot.cli.files import read_input
from bot.cli.remote import Remote
from bot.domain.briefs.issue_sections import parse_sections
from bot.domain.briefs.limits import TEXT_LIMIT, check_length
from bot.domain.errors import invalid
from bot.domain.packets import chain
from bot.domain.text.safe_yaml import load_yaml
from bot.domain.text.visible import visible_markdown
from bot.flows.documents import packet_files


class Drafting(Remote):
    """A command that takes a brief: `draft` or `offer`."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the operation's arguments, the other sources of its fields, and the flags of a loop."""
        parser.add_argument("--input-json", metavar="JSON", help="The fields as one object; - reads standard input")
        parser.add_argument("--file", help="The fields as JSON or YAML, or as Markdown with an issue's sections")
        super().add_arguments(parser)
        parser.add_argument("--until", metavar="CHECK", default=SUPPRESS, help="Repeat it until this check holds")
        parser.add_argument("--limit", metavar="N", type=int, default=SUPPRESS, help="The most rounds (default: 20)")

    def given(self, args: Namespace) -> dict[str, Any]:
        """Merge the brief's fields from the file, the JSON and the flags, and read the files that the flags name."""
        fields = {} if args.file is None else _fields_from_file(args.file)
        if args.input_json is not None:
            fields |= _fields_from_json(read_input("-") if args.input_json == "-" else args.input_json, "--input-json")
        flags = super().given(args)
        if len(flags.get("acceptance", ())) == 1:
            flags["acceptance"] = flags["acceptance"][0]  # text, which may be a list of criteria
        if "handover" in flags:
            flags["handover"] = read_input(flags["handover"])
        if "packet" in flags:
            flags |= _read_packet_fields(Path(flags["packet"]), [Path(path) for path in flags.get("upstream", ())])
        fields |= flags
        if loop := {name: value for name, value in vars(args).items() if name in ("until", "limit")}:
            fields["loop"] = fields["loop"] | loop if isinstance(fields.get("loop"), dict) else loop
        return fields


def _read_packet_fields(path: Path, upstream: list[Path]) -> dict[str, Any]:
    """Read a packet, with as much of its chain as lies beside it.

    The service may know the rest, and judges the whole.
    """
    *earlier, last = chain.lineage(packet_files.read(path).artifact_id, packet_files.load([path, *upstream]))
    return {"packet": last.to_yaml(), "upstream": [packet.to_yaml() for packet in earlier]}


def _fields_from_file(name: str) -> dict[str, Any]:
    text = read_input(name)
    suffix = Path(name).suffix.lower()
    if suffix in (".yaml", ".yml"):
        return _as_fields(load_yaml(text, name).value, name)
    return (
        _fields_from_json(text, name)
        if suffix == ".json" or text.lstrip().startswith("{")
        else _fields_from_markdown(text)
    )


def _fields_from_json(text: str, source: str) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
            raise invalid(f"{source} gives {twice[0][:80]!r} twice.", "Keep one of the two.")
        return dict(pairs)

    try:
        return _as_fields(json.loads(text.removeprefix("\ufeff"), object_pairs_hook=without_repeats), source)
    except ValueError as error:
        raise invalid(f"{source} is not JSON: {error}.") from None
    except RecursionError:
        raise invalid(f"{source} is nested too deeply.") from None


def _as_fields(value: Any, source: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise invalid(f"{source} does not hold named fields.", 'Give an object, such as {"scope": "Fix the export"}.')
    return {name: field for name, field in value.items() if field is not None}


def _fields_from_markdown(text: str) -> dict[str, Any]:
    """Read a brief's fields from the sections of a Markdown text.

    A draft has no body, so text outside the sections joins the scope.
    """
    check_length("The brief", len(text), TEXT_LIMIT)
    fields = {name: value for name, value in vars(parse_sections(visible_markdown(text).text)).items() if value}
    if unread := fields.pop("unread", ()):
        raise invalid(" ".join(unread))
    if rest := fields.pop("rest", ""):
        fields["scope"] = "\n\n".join(filter(None, [fields.get("scope"), rest]))
    if loop := {
        key: fields.pop(name) for key, name in (("until", "repeat_until"), ("limit", "limit")) if name in fields
    }:
        fields["loop"] = loop
    return fields
