"""The command for an operation of the service, made from the operation's definition."""

import json
import math
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import MISSING, Field, fields
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from bot.cli import printers
from bot.cli.command import Command
from bot.cli.text import words
from bot.client import Answer, Client, answer_or_refuse
from bot.domain.errors import Kind, Refusal
from bot.domain.operations.base import Operation
from bot.domain.operations.looking import Status
from bot.environment import client_settings

# Where a flag's last word does not say what follows it.
_VALUE_NAMES = {
    flag: name
    for name, flags in {
        "AGENT": "--to --verifier",
        "CURSOR": "--after",
        "FILE": "--handover --packet --upstream",
        "HOST/AGENT_ID": "--confirm",
        "ID": "--parent --handoff",
        "ITEM": "--task-ref --depends-on --issue",
        "JSON": "--loop",
        "LOGIN": "--approver",
        "N": "--limit --lines --max-chars --criterion",
        "PATH": "--artifact",
        "SECONDS": "--timeout --wait",
        "TEXT": "--scope --expected-evidence --acceptance --owner-input --summary --body --reason",
    }.items()
    for flag in flags.split()
}


class Remote(Command):
    """A command that sends one operation to the service."""

    def __init__(self, operation: type[Operation]) -> None:
        self.operation, self.example = operation, operation.example

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add an argument for each field of the operation, with the idempotency key last."""
        for field in sorted(fields(self.operation), key=lambda field: field.name == "idempotency_key"):
            self.add_field(parser, field)

    def add_field(self, parser: ArgumentParser, field: Field[Any]) -> None:
        """Add the option or the positional argument for one field."""
        reading = _argparse_options(field.type)
        required = field.default is MISSING
        reading["help"] = _format_help(field, repeats=reading.get("action") == "append")
        if flag := field.metadata.get("flag"):
            if reading.get("action") != "store_true" and "choices" not in reading:
                reading["metavar"] = _VALUE_NAMES.get(flag) or flag.rpartition("-")[2].upper()
            parser.add_argument(flag, dest=field.name, default=SUPPRESS, required=required, **reading)
        else:
            metavar = "|".join(reading["choices"]) if "choices" in reading else field.name.upper()
            parser.add_argument(field.name, metavar=metavar, nargs=None if required else "?", **reading)

    def given(self, args: Namespace) -> dict[str, Any]:
        """Collect the operation's fields from the arguments. What was not given is left to the service's defaults."""
        values = {field.name: getattr(args, field.name, None) for field in fields(self.operation)}
        return {name: value for name, value in values.items() if value is not None}

    def run(self, args: Namespace) -> Answer:
        """Send the operation to the service, and give its answer."""
        return Client(client_settings(), args.as_agent).call(self.operation, self.given(args))

    def show(self, answer: Answer, args: Namespace) -> str:
        """Show the answer with the operation's printer."""
        return printers.show(self.operation.command, answer)

    def show_refused(self, answer: Answer) -> str:
        """Show what a refusal holds besides its error."""
        return printers.show_refused(answer)


def status_of(ref: str, agent: str | None) -> Answer:
    """Fetch the record of a handoff, for a local command that builds on one."""
    record = answer_or_refuse(Client(client_settings(), agent).call(Status, {"ref": ref}))
    if not record["handoff_id"]:
        raise Refusal(Kind.NOT_FOUND, f"{ref} has no handoff.", "Give an id that `coordinator list` shows.")
    return record


def _format_help(field: Field[Any], *, repeats: bool) -> str:
    default = "" if field.default is MISSING or not field.default else f"default: {words(field.default)}"
    notes = "; ".join(filter(None, ["may be repeated" if repeats else "", default]))
    return f"{field.metadata['help']}{f' ({notes})' if notes else ''}".replace("%", "%%")


def _argparse_options(annotation: Any) -> dict[str, Any]:
    """Give the options with which argparse reads a value of this type."""
    is_union = get_origin(annotation) in (Union, UnionType)
    kinds = [kind for kind in get_args(annotation) if kind is not NoneType] if is_union else [annotation]
    first = kinds[0]
    origin = get_origin(kinds[0])
    if origin is tuple:
        return _argparse_options(get_args(first)[0]) | {"action": "append"}
    if origin is Literal:
        return {"type": str.lower, "choices": get_args(first)}
    if first is bool:
        return {"action": "store_true"}
    return {"type": str if str in kinds else {int: int, float: _parse_number}.get(first, _parse_json)}


def _parse_number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text[:80]!r} is not a number")


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise ArgumentTypeError(f"{text[:80]!r} is not JSON") from None
