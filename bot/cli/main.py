"""The `coordinator` command: parse, run one command, print its answer."""

import io
import json
import os
import sys
from collections.abc import Sequence
from typing import TextIO

from bot.cli.parser import has_flag, parse
from bot.cli.text import indented
from bot.client import Answer, answered, refused
from bot.domain.errors import Kind, Refusal


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, print its answer, and give the exit code."""
    argv = sys.argv[1:] if argv is None else argv
    as_json = has_flag(argv, "--json")
    try:
        answer, text = _run(argv, as_json)
    except BrokenPipeError:
        _discard(sys.stdout)
        return 0
    except (Exception, KeyboardInterrupt) as error:
        answer, text = refused(_as_refusal(error)), ""
    fault = answer["error"]
    printed = _print(json.dumps(answer) if as_json else _harmless(text), sys.stdout)
    if fault and not as_json:
        lines = f"Error ({fault['kind']}): {indented(fault['message']).lstrip()}\nNext: {fault['next_step']}"
        _print(_harmless(lines), sys.stderr)
    return int(not printed) if not fault else 2 if fault["kind"] == "bad_usage" else 1


def _run(argv: Sequence[str], as_json: bool) -> tuple[Answer, str]:
    command, args = parse(argv)
    answer = answered(command.run(args))
    if as_json:
        return answer, ""
    return answer, command.show_refused(answer) if answer["error"] else command.show(answer, args)


def _as_refusal(error: BaseException) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, KeyboardInterrupt):
        return Refusal(Kind.INTERRUPTED, "Interrupted.", "What the service had begun goes on: see `coordinator list`.")
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return Refusal(Kind.COMMAND_FAILED, f"{place}{error.strerror or error}.", "Correct that and try again.")
    message = f"Coordinator failed with {type(error).__name__}: {str(error)[:500]}"
    return Refusal(Kind.INTERNAL_ERROR, message, "This is a bug. Please report it, with the command that you ran.")


def _harmless(text: str) -> str:
    """Text from issues, agents and panes must not drive the reader's terminal."""
    if text.isascii() and text.replace("\n", "").isprintable():
        return text
    from bot.domain.text.invisible import clean  # its patterns take a while to compile

    return clean(text)[0]


def _print(text: str, stream: TextIO) -> bool:
    """False if the text was lost, other than by a reader who had seen enough."""
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="replace")
    try:
        print(text.rstrip("\n"), end="\n" if text else "", file=stream, flush=True)
    except OSError as error:
        _discard(stream)
        if not isinstance(error, BrokenPipeError):
            print(f"Error (command_failed): The answer cannot be written: {error.strerror}.", file=sys.stderr)
            return False
    return True


def _discard(stream: TextIO) -> None:
    """Or Python would try to flush it again on exit, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
