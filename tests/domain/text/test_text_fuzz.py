"""What holds for any text, tried on seeded mixtures of the marks that the parsers care about."""

import re
import unicodedata
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.domain.briefs.issue_sections import parse_sections
from bot.domain.errors import Refusal
from bot.domain.posts.commands import USAGE, parse_commands
from bot.domain.text.invisible import clean
from bot.domain.text.quoting import defuse, for_comment, for_pane, inline
from bot.domain.text.secrets import find_secret, mask_secrets
from bot.domain.text.visible import Visible, visible_markdown
from tests.domain.text.fuzzing import seeded

TOKEN = "gh" + "p_" + "q7Lm2Zp9Rt4V" * 3
MARKS = [
    *("\n", "\n", "\n\n", "\r\n", "\r", " ", "    ", "\t", "> ", "- ", "1. ", "- [x] ", "• ", "# ", "---", "**", "\\"),
    *("`", "``", "```", "~~~", "```mermaid\n", "%%", "|", "\n-|-\n", "$", "\\phantom{", '"', "(", ")", ":", "a", "é"),
    *("<!--", "-->", "<", ">", "<?", "<div>", "</div>", "<pre>", "<svg>", "</svg>", "<a href=u>", "<b hidden>", "<T>"),
    *("[", "]", "![", "](u)", '](u "t")', "[r]", "[r]: u", "[^n]", "[^n]: ", "http://a.example/", "&#8203;", "&#64;"),
    *(
        "\x1b",
        "[201~",
        "\x00",
        "\x0c",
        "\x85",
        "\xa0",
        "\u200b",
        "\u200d",
        "\u2028",
        "\u202e",
        "\ufeff",
        "\ufe0f",
        "👩",
    ),
    *("@", "@octo", "@.env", "fixes #1", "/handoff why", "/handoff reply a ", "/handoff ", "-- Coordinator"),
    *("password=", "hunter2", "://a:", TOKEN),
]
TITLES = ["Scope", "Acceptance", "Allowed actions", "Agent", "Priority", "Depends on", "Repeat until", "Limit", "Notes"]
VALUES = ["merge", "not", "none", "high", "#1", "5", ",", "[ ]", "_No response_"]


def mixture(parts, most=20):
    return st.lists(st.sampled_from(parts), max_size=most).map("".join)


texts = mixture(MARKS) | st.text(max_size=30)
markdown = MarkdownIt("commonmark").enable("table")


@seeded
@given(texts)
def test_visible_text_has_nothing_left_to_remove(text):
    shown = visible_markdown(text).text
    assert visible_markdown(shown) == Visible(shown, ())
    assert {character for character in shown if unicodedata.category(character) == "Cc"} <= {"\n", "\t"}


SHOWING = ["seen", "`<!-- seen -->`", "[seen](/u)", "<b>seen</b>", "a < seen", "\\<!-- seen -->", "List<T> seen"]
HIDING = ["<!-- hidden -->", '[a](/u "hidden")', "![hidden](/u)", '<b title="hidden">a</b>', "[](/hidden)", "<hidden>"]
JOINTS = [" ", "\na ", "\r\n\r\na ", "\n> a ", "\n- a ", "\n# a ", "\n\n[r]: hidden\n\na ", "\n```\n<seen>\n```\na "]


@seeded
@given(mixture([joint + part for joint in JOINTS for part in SHOWING + HIDING]))
def test_all_that_shows_is_kept_and_nothing_else(text):
    shown = visible_markdown(f"a{text}").text
    assert "hidden" not in shown
    assert shown.count("seen") == text.count("seen")


@seeded
@given(mixture([f"\n{form.format(title)}" for title in TITLES for form in ("## {}\n", "{}: ")] + VALUES * 3 + MARKS))
def test_any_body_gives_sections_or_a_refusal_whatever_its_line_ends(text):
    def outcome(body):
        try:
            return parse_sections(body)
        except Refusal as refusal:
            return refusal.reason

    text = text.replace("\r", "")
    assert outcome(text) == outcome(text.replace("\n", "\r\n"))


@seeded
@given(
    mixture([f"\n{title}:" for title in TITLES] + ["\n## Scope\n", "\n## Notes\n", "\n", "\n- ", " a WORD b c "] * 3)
)
def test_no_prose_is_lost_between_the_fields_and_the_rest(text):
    numbers = iter(range(100))
    text = re.sub("WORD", lambda _: f"word{next(numbers)}x", text)
    with suppress(Refusal):
        assert set(re.findall(r"word\d+x", repr(parse_sections(text)))) == set(re.findall(r"word\d+x", text))


@seeded
@given(texts)
def test_masked_text_holds_no_secret(text):
    masked = mask_secrets(text).text
    assert find_secret(masked) is None
    assert TOKEN not in clean(masked)[0]


@seeded
@given(texts)
def test_a_command_is_known_or_has_a_problem_and_a_quoted_one_is_neither(text):
    assert all(command.verb in USAGE or command.problem for command in parse_commands(text))
    assert parse_commands("> " + re.sub(r"\r\n?|\n", "\n> ", text)) == []


@seeded
@given(texts)
def test_pane_text_is_all_quoted_and_attaches_no_file(text):
    quoted = for_pane(text)
    assert all(line.startswith("> ") for line in quoted.splitlines())
    assert clean(quoted) == (quoted, ())
    assert not re.search(r"\s@(?:\.env|octo)", quoted)


@seeded
@given(texts)
def test_text_quoted_in_a_comment_stays_in_its_code(text):
    comment = f"{for_comment(text)}\n\nSee {inline(text, 40)} here."
    fence, _, paragraph, _ = markdown.parse(comment)
    assert fence.type == "fence"
    assert [part.type for part in paragraph.children] == ["text", "code_inline", "text"]
    assert parse_commands(comment) == []


@seeded
@given(texts)
def test_defused_markdown_does_nothing_and_leaves_the_signature_showing(text):
    defused = defuse(text)
    tokens = markdown.parse(f"{defused}\n\nsignature")
    prose = [part.content for token in tokens for part in token.children or () if part.type == "text"]
    assert prose[-1] == "signature"
    assert not any(re.search(r"(?<!\w)(?:@octo|fixes #1)", part) for part in prose)
    assert parse_commands(defused) == []
