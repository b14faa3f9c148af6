"""`/handoff` lines in a comment. Whose comment it is, and whether it was edited, is for the caller to judge."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches

from bot.domain.operations import OPERATIONS, steps
from bot.domain.operations.base import Operation
from bot.domain.text.invisible import check_size, clean
from bot.domain.text.markdown import html
from bot.domain.text.markdown.blocks import Span
from bot.domain.text.markdown.page import Page, plain_line_ends

USAGE = {
    "confirm": "/handoff confirm ID HOST/AGENT_ID",
    "verify": "/handoff verify ID all|NUMBERS",
    "reply": "/handoff reply ID TEXT",
    "why": "/handoff why",
    "resend": "/handoff resend ID",
    "retry": "/handoff retry ID",
    "cancel": "/handoff cancel ID",
    "revise": "/handoff revise ID [TEXT]",
    "waive": "/handoff waive ID",
    "allow": "/handoff allow ID",
    "deny": "/handoff deny ID [REASON]",
}
MOST_COMMANDS = 10

_ARGUMENTS = {"reply": "text", "revise": "text", "deny": "reason", "confirm": "target"}  # the field that each fills
_TAKES_TEXT = ("reply", "revise", "deny")
# A phone's keyboard may split the word or add a space to the slash.
_START = re.compile(r"\s*/ ?hand[ -]?off:?(?!\S)", re.IGNORECASE)
_ID = re.compile(r"[0-9a-f]{6,16}")
_NUMBERS = re.compile(r"[1-9][0-9]{0,3}(?: [1-9][0-9]{0,3})*")


@dataclass(frozen=True)
class Command:
    """One `/handoff` line, as far as it can be read without knowing the item."""

    verb: str  # a key of USAGE; empty if the verb is not known
    id: str = ""  # or its start; empty if it was left out
    argument: str = ""  # for verify: "all", or numbers such as "1 3"; then perhaps "override"
    problem: str = ""  # in fixed words; a command that has one must not be run
    remedy: str = field(default="", compare=False)  # of that problem, where it is not to post the comment again
    as_text: str = field(default="", compare=False)  # the argument, if `id` turns out to be a word such as "facade"

    def as_operation(self) -> Operation:
        """Give the operation that the command line would send for the same act."""
        if self.verb == "verify":
            words = self.argument.split()
            numbers = tuple(int(word) for word in words if word.isdigit())
            return steps.Verify(
                id=self.id, criteria=numbers, accept_all_criteria=not numbers, override="override" in words
            )
        argument = {_ARGUMENTS[self.verb]: self.argument} if self.verb in _ARGUMENTS else {}
        return OPERATIONS[self.verb](**{"id": self.id, **argument})


def parse_commands(comment_body: str) -> list[Command]:
    """Return the `/handoff` commands in a comment, in order. One that takes text takes the rest of the comment."""
    check_size(comment_body)
    if not _START.search(" ".join(clean(comment_body)[0].split())):
        return []
    page = Page(plain_line_ends(comment_body))
    commands: list[Command] = []
    for start, end in _find_own_lines(page):
        line = clean(page.shown(start, end))[0]
        if not (opening := _START.match(line)):
            continue
        line = line[opening.end() :]
        if len(commands) == MOST_COMMANDS:
            return [Command("", problem=f"A comment may hold at most {MOST_COMMANDS} commands, so none was run.")]
        verb = "".join(line.split()[:1]).lower().rstrip(".,?!:")
        if verb in _TAKES_TEXT:
            return [*commands, _parse_command(verb, line, clean(page.shown(end, len(page.text)))[0])]
        commands.append(_parse_command(verb, line, ""))
    return commands


def _find_own_lines(page: Page) -> Iterator[Span]:
    """Yield the lines of prose that start outside quotes, lists, code, hidden markup and HTML elements."""
    code, tags = sorted(page.code), page.tags
    open_tags: list[str] = []
    passed = 0
    for block in page.blocks:
        if block.kind != "paragraph" or set(block.inside) - {"list_item"}:
            continue
        for start, end in block.spans:
            # A line right below a list is, to Markdown, still part of its last item.
            if block.inside and page.text[start - 1] != "\n":
                continue
            reached = bisect_left(tags, start, key=lambda tag: tag.span[0])
            html.track(open_tags, tags[passed:reached])
            passed = reached
            before = bisect_left(code, (start, start))
            if page.shows(start) and not open_tags and not (before and code[before - 1][1] > start):
                yield start, end


def _parse_command(verb: str, line: str, below: str) -> Command:
    if verb not in USAGE:
        close = get_close_matches(verb[:20], USAGE, n=1)
        hint = f"did you mean `{USAGE[close[0]]}`?" if close else f"the commands are {', '.join(USAGE)}."
        return Command("", problem=f"That is not a command; {hint}")
    if verb == "why":
        return Command(verb)
    _, word, after = [*line.split(maxsplit=2), "", ""][:3]
    whole = f"{''.join(line.split(maxsplit=1)[1:])}{below}".strip()
    handoff_id = name if _ID.fullmatch(name := word.lower().strip("`.,:")) else ""
    if verb == "confirm" and not handoff_id:
        return Command(verb, problem=f"The handoff's id is missing; write `{USAGE[verb]}`.")
    argument = _parse_argument(verb, f"{after}{below}".strip() if handoff_id else whole)
    may_be_a_word = verb in _TAKES_TEXT and 0 < len(handoff_id) < 16
    if argument is None and may_be_a_word and handoff_id.isalpha():
        return Command(verb, argument=whole)
    if argument is None:
        return Command(verb, handoff_id, problem=f"That does not fit the command; write `{USAGE[verb]}`.")
    return Command(verb, handoff_id, argument, as_text=whole if may_be_a_word else "")


def _parse_argument(verb: str, text: str) -> str | None:
    if verb in _TAKES_TEXT:
        return text if text or verb != "reply" else None
    if verb == "confirm":
        return text.strip("`.") if len(text.split()) == 1 and text.strip("`.") else None
    if verb == "verify":
        words = " ".join(word for word in text.lower().strip("`.").replace(",", " ").split() if word != "and")
        criteria = words.removesuffix(" override")
        return words if criteria == "all" or _NUMBERS.fullmatch(criteria) else None
    return None if text else ""
