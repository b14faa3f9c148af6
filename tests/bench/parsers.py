"""Times the text parsers on an ordinary issue and on inputs made to be slow: python tests/bench/parsers.py [SHAPE...]

Each shape is run at GitHub's limit of 65,536 characters and at four times that, the most that the parsers take.
Time in proportion to size makes the growth 4, and quadratic time 16. Exits 1 if it is over 8.
"""

import sys
import time
from contextlib import suppress

from bot.domain.briefs.issue_sections import parse_sections
from bot.domain.errors import Refusal
from bot.domain.handovers.check import Checked, parse_note
from bot.domain.packets.packet import parse_packet
from bot.domain.posts.commands import parse_commands
from bot.domain.text.invisible import MOST_CHARACTERS
from bot.domain.text.markdown.blocks import parse_blocks
from bot.domain.text.quoting import defuse, for_comment, for_pane, inline
from bot.domain.text.secrets import mask_secrets
from bot.domain.text.visible import visible_markdown

SIZES = (65_536, MOST_CHARACTERS)
STEEP = 5.5
MOST_GROWTH = 8
NOISE = 0.02  # seconds, below which a ratio says nothing

ISSUE = """<!-- Thank you for the report. Please fill in each section. -->
### Scope

Uploads over 10 MB fail with a 502, see [the log](https://example.com/log) and @types/node. Retry `put_object`
with a growing delay, and keep the password out of the error message.

```python
@retry(times=3)
def put_object(key: str, body: bytes) -> None: ...
```

### Expected evidence

A pull request with a test that fails without the change.

### Acceptance

- [ ] A 50 MB upload succeeds when the first try times out
- [ ] The third failure is reported to the caller

### Allowed actions

- [x] comment
- [ ] merge

### Notes

| Size | Result |
|---|---|
| 5 MB | works |
| 50 MB | 502 |

<details><summary>Trace</summary>

    TimeoutError: the write timed out

</details>
"""

# name: what comes first, then what is repeated. Each repeated part takes an equal share of the size.
SHAPES = {
    "prose": ("", "The upload fails when the file is large. "),
    "log": ("", "[12:00:01] <main> GET /a?b=1&c=2 [pid 7\n"),
    "paragraphs": ("", "a\n\n"),
    "lines": ("", "a\n"),
    "empty lines": ("## Priority\nhigh", "\n", "a"),
    "spaces": ("## Agent\na", " ", "b"),
    "open brackets": ("", "["),
    "nested brackets": ("", "[", "]"),
    "nested images": ("", "![", "](a)"),
    "open links": ("", "[a]("),
    "open titles": ("", '[a](b "c'),
    "empty links": ("", "[](a)"),
    "definitions": ("", "[a]: b\n"),
    "footnotes": ("", "[^a]: b\n"),
    "backticks": ("", "`a``b```c"),
    "comments": ("", "a<!--b-->"),
    "open comments": ("a", "<!--"),
    "open comment blocks": ("", "> <!--\n\n"),
    "joined comments": ("a", "<!", "<!---->", "---->"),
    "open tags": ("a", "<a b='"),
    "tags in attributes": ("a", "<a b=\"<a c='\" d='\"' "),
    "elements": ("", "<b>", "</b>"),
    "anchors": ("", "<a href=b>"),
    "hidden elements": ("a", "<svg>", "</svg>"),
    "concealed": ("<b style='", "display ", "'>"),
    "entities": ("", "&#8203;"),
    "formulas": ("", "$\\phantom{a}$"),
    "nested quotes": ("", ">"),
    "lazy quotes": ("> " * 40, "a\n"),
    "quotes": ("", "> # a\nb\n"),
    "list": ("## Acceptance\n", "- a\n"),
    "nested lists": ("", "- " * 40 + "a\n"),
    "empty lines in lists": ("- " * 40 + "a", "\n"),
    "table": ("a|b\n-|-\n", "a|b|c\n"),
    "wide table": ("", "a|", "\n", "-|"),
    "headings": ("", "## Scope\na\n"),
    "labels": ("", "Agent: a\n"),
    "actions": ("## Allowed actions\n", "merge, "),
    "dependencies": ("## Depends on\n", "a/b#1 "),
    "escapes": ("", "\x1b]a\x1b["),
    "invisible": ("", "a\u200b"),
    "assignments": ("", "token="),
    "passwords": ("", "password=a1b2c3 "),
    "URLs": ("", "http://a:b"),
    "key marks": ("", "-----BEGIN " + "PRIVATE KEY-----\n"),
    "mentions": ("", "@a( "),
    "closing words": ("", "fixes #1 "),
    "note: task": ("Task: ", "a ", "\n## Next steps"),
    "note: long path": ("## Current state\n- Path: ", "a"),
    "note: many paths": ("## Current state\n- Path: ", "a/b,"),
    "note: hosts": ("## Current state\n- Host: ", "a.b:1 "),
    "note: long words": ("## Current state\n", "a" * 1900 + ". "),
    "note: state": ("## Current state\n", "- `a/b.py` is at commit abcdef1\n"),
    "note: brackets": ("## Next steps\n1. ", "(high, "),
    "note: dependencies": ("## Next steps\n1. a\n", "   - Depends on: 1-500\n"),
    "note: table": ("## Next steps\n", "a|", "\n", "-|"),
    "note: pitfalls": ("## Context and notes\n", "Risk: a\nb\n"),
    "packet: list": ("open_decisions:\n", "- a\n"),
    "packet: text": ("next_step: ", "a "),
}


def label_to_paste(body):
    sections = parse_sections(mask_secrets(visible_markdown(body).text).text)
    return [
        for_pane(text) for text in (sections.scope, sections.expected_evidence, *sections.acceptance, sections.rest)
    ]


PARSERS = {
    "visible": visible_markdown,
    "secrets": mask_secrets,
    "sections": parse_sections,
    "commands": lambda text: parse_commands(f"{text[:-14]}\n\n/handoff why"),
    "quoting": lambda text: (for_pane(text), for_comment(text), inline(text)),
    "defuse": lambda text: defuse(text[: len(text) // 8]),  # its callers stop at 8,000 characters
    "note": lambda text: Checked(parse_note(text, "note"), ()).as_note(),
    "packet": lambda text: parse_packet(text, "packet"),
}


def build(shape, size):
    head, *units = shape
    return head + "".join(unit * ((size - len(head)) // len(units) // len(unit)) for unit in units)


def seconds(parser, text):
    parse_blocks.cache_clear()
    start = time.process_time()
    with suppress(Refusal):
        parser(text)
    return time.process_time() - start


def measure(parser, shape):
    """The time at the smaller size, and its growth. A busy machine only adds time, so a steep result is tried again."""
    best = [float("inf")] * 2
    for _ in range(3):
        best = [min(so_far, seconds(parser, build(shape, size))) for so_far, size in zip(best, SIZES, strict=True)]
        if (growth := best[1] / max(best[0], NOISE)) < STEEP:
            break
    return best[0], growth


def main(names):
    ordinary = sorted(seconds(label_to_paste, ISSUE) for _ in range(101))[50]
    print(f"An issue of {len(ISSUE)} characters, from body to quoted text: {ordinary * 1000:.1f} ms (median)\n")
    print(f"Processor ms at {SIZES[0]:,} characters, and growth at {SIZES[1]:,}")
    print(f"{'':22}" + "".join(f"{name:>13}" for name in PARSERS))
    worst = 0.0
    for name in names or SHAPES:
        row = f"{name:22}"
        for parser in PARSERS.values():
            small, growth = measure(parser, SHAPES[name])
            worst = max(worst, growth)
            row += f"{small * 1000:7.0f}" + (f" x{growth:<4.1f}" if small > NOISE or growth > 4 else " " * 6)
        print(row, flush=True)
    print(f"\nWorst growth: {worst:.1f}")
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
