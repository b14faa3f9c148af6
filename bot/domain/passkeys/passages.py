"""What a person reads before they sign: all that people wrote in a brief or an act, without the fixed wording."""

from collections.abc import Iterator
from itertools import groupby

from bot.domain.briefs.brief import Brief, criteria_of
from bot.domain.policy.model import Rule
from bot.domain.text.quoting import for_pane
from bot.domain.values import Value

_QUOTE = "> "


class Passage(Value):
    """Words that someone wrote, under the heading that they have in the signed text."""

    heading: str
    text: str


def of_brief(text: str, brief: Brief, rule: Rule) -> tuple[Passage, ...]:
    """Take the quoted passages out of a brief's text, with those that state the task first.

    They come from the text that is signed, so that no field can be overlooked. Only the headline and the branches are
    left out, and what the rule puts into every brief.
    """
    criteria = "\n".join(f"{number}. {each}" for number, each in enumerate(criteria_of(rule.acceptance), 1))
    usual = (brief.headline, brief.branch, brief.base, rule.expected_evidence, criteria, rule.instructions.strip())
    left_out = {for_pane(each) for each in usual}
    first = {for_pane(brief.scope), for_pane(brief.body)}
    quoted = [(heading, lines) for heading, lines in _split_quotes(text) if lines not in left_out]
    quoted.sort(key=lambda each: each[1] not in first)
    written = (Passage(heading=heading.removesuffix(":"), text=_unquote(lines)) for heading, lines in quoted)
    return (*written, *_list_terms(brief))


def _list_terms(brief: Brief) -> Iterator[Passage]:
    """Yield what a brief's author chooses that its text does not quote."""
    if brief.loop:
        yield Passage(heading="Rounds", text=f"At most {brief.loop.limit}")
    if brief.review:
        yield Passage(heading="To review", text=f"{brief.review.url} at commit {brief.review.head}")
    if brief.continues:
        yield Passage(heading="Continues", text=brief.continues.url)


def of_subject(text: str) -> Passage:
    """Make a passage of what an act is about. A first line that ends in a colon is its heading."""
    heading, _, rest = text.partition("\n")
    if not heading.endswith(":") or not rest:
        return Passage(heading="", text=text)
    is_quoted = all(line.startswith(_QUOTE) for line in rest.split("\n"))
    return Passage(heading=heading.removesuffix(":"), text=_unquote(rest) if is_quoted else rest)


def _split_quotes(text: str) -> list[tuple[str, str]]:
    """List each run of quoted lines, with the line that stands above it."""
    found, above = [], ""
    for is_quoted, lines in groupby(text.split("\n"), lambda line: line.startswith(_QUOTE)):
        if is_quoted:
            found.append((above, "\n".join(lines)))
        else:
            *_, above = lines
    return found


def _unquote(text: str) -> str:
    return "\n".join(line.removeprefix(_QUOTE) for line in text.split("\n"))
