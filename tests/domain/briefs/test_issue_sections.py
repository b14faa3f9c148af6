"""Issue forms and typed issues give the same fields, and the rest of the body is kept."""

from dataclasses import replace

import pytest

from bot.domain.briefs.issue_sections import Sections, criteria, parse_sections
from bot.domain.errors import Refusal

FIELDS = {
    "Scope": "Retry uploads.",
    "Expected evidence": "A pull request.",
    "Acceptance": "- [ ] It retries\n- [x] It gives up",
    "Allowed actions": "- [X] comment\n- [ ] merge\n- [x] deploy:none",
    "Owner input": "_No response_",
    "Agent": "builder",
    "Priority": "High",
    "Depends on": "#3, acme/lib#4",
}
PARSED = Sections(
    scope="Retry uploads.",
    expected_evidence="A pull request.",
    acceptance=("It retries", "It gives up"),
    allowed_actions=("comment", "deploy:none"),
    agent="builder",
    priority="high",
    depends_on=("#3", "acme/lib#4"),
)


def issue(title="### {}\n\n", case=str, gap="\n\n"):
    return gap.join(title.format(case(name)) + text for name, text in FIELDS.items())


@pytest.mark.parametrize("gap", ["\n", "\n\n\n"])
@pytest.mark.parametrize("case", [str, str.upper, str.lower])
@pytest.mark.parametrize(
    "title",
    ["# {}\n", "###### {} ##\n\n", "## 🎯 {}:\n", "## 1. **{}** (optional)\n", "**{}**\n", "__{}:__\n", "{}:\n"],
)
def test_any_style_of_title_gives_the_same_fields(title, case, gap):
    assert parse_sections(issue(title, case, gap)) == PARSED


@pytest.mark.parametrize(
    "body",
    [
        issue().replace("\n", "\r\n"),
        issue().replace("\n", "  \n"),
        "\ufeff" + issue(),
        f"\n\n{issue()}\n\n",
        issue("{}\n---\n"),
        issue("{}\n"),
        issue("{}  \n"),
        issue().replace("Expected evidence", "Expected\xa0evidence"),
        issue() + "\n\n## Scope\nRetry uploads.",
        "## Scope\n_No response_\n" + issue(),
    ],
    ids=[
        "crlf",
        "spaces",
        "bom",
        "empty lines",
        "underlined",
        "bare",
        "bare with spaces",
        "no-break space",
        "repeated",
        "empty first",
    ],
)
def test_the_way_a_body_was_saved_changes_nothing(body):
    assert parse_sections(body) == PARSED


@pytest.mark.parametrize("label", ["{}: ", "**{}:** ", "**{}**: ", "- **{}:** ", "- {}: ", "## {}: "])
def test_a_value_may_follow_its_name_on_the_line(label):
    body = f"{label.format('Scope')}Fix a: b\n{label.format('Allowed actions')}label, close"
    assert parse_sections(body) == Sections(scope="Fix a: b", allowed_actions=("label", "close"))


def test_a_name_on_the_line_of_its_label_ends_the_section():
    body = "Agent: builder\nEstimate: 3 days\nAllowed actions: label,\nclose\nDepends on: #1\n#2\nPriority: low\nThanks"
    assert parse_sections(body) == Sections(
        agent="builder",
        allowed_actions=("label", "close"),
        depends_on=("#1", "#2"),
        priority="low",
        rest="Estimate: 3 days\n\nThanks",
    )


def test_the_rest_is_kept_in_order():
    body = f"# Uploads fail\n\nSince May.\n\n{issue()}\n\n### Notes\n\n    code\n\nThanks"
    assert parse_sections(body) == replace(
        PARSED, rest="# Uploads fail\n\nSince May.\n\n### Notes\n\n    code\n\nThanks"
    )


@pytest.mark.parametrize(
    "body",
    [
        "It crashes.",
        "```\n## Scope\nScope: a\n```",
        "    ## Allowed actions\n    merge",
        "> ## Scope\n> Allowed actions: merge",
        "`Scope: a`",
        "## Out of scope\nThe API.",
        "The scope: all of it. It is beyond our\nscope",
        "- Scope\n- Priority",
        "## Agent\nThe agent crashes when it starts.",
        "User-Agent: curl",
        "Limit: 5",
    ],
)
def test_what_only_looks_like_a_section_stays_in_the_rest(body):
    assert parse_sections(body) == Sections(rest=body)


def test_a_section_keeps_its_subheadings_and_code():
    scope = "Do it.\n\n### Details\n\n```\n## Acceptance\n```"
    assert parse_sections(f"## Scope\n{scope}\n## Notes\nLater.") == Sections(scope=scope, rest="## Notes\nLater.")


@pytest.mark.parametrize(
    ("body", "field", "value"),
    [
        ("Allowed actions: `Merge`, close and Deploy: Web-1", "allowed_actions", ("merge", "close", "deploy:web-1")),
        ("Allowed actions: None", "allowed_actions", ("deploy:none",)),
        ("Allowed actions: _No response_", "allowed_actions", ()),
        ("Allowed actions:\n- [ ] merge", "allowed_actions", ()),
        ("Agent: @builder", "agent", "builder"),
        ("Priority: 🔥 Critical", "priority", "urgent"),
        ("Priority: None", "priority", ""),
        ("Priority:\n- [ ] high\n- [x] low", "priority", "low"),
        ("Depends on:\n- https://github.com/a/b/pull/1", "depends_on", ("https://github.com/a/b/pull/1",)),
        ("Repeat until: `no-todos`\nLimit: 5 rounds", "limit", 5),
    ],
)
def test_names_are_read_as_people_write_them(body, field, value):
    sections = parse_sections(body)
    assert (getattr(sections, field), sections.rest) == (value, "")


@pytest.mark.parametrize(
    "text",
    [
        "comment (do not merge)",
        "- comment\n\nNot allowed:\n- merge",
        "comment\n\n### Never\nmerge",
        "comment\n\nThanks!",
    ],
)
def test_words_beside_the_actions_allow_nothing_and_are_kept(text):
    body = f"## Allowed actions\n{text}"
    assert parse_sections(body) == Sections(allowed_actions=("comment",), rest=body)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("## Scope\na\n## Scope\nb", "Scope is there twice"),
        ("Priority: P1", "Priority says 'P1'"),
        ("Agent: a, b", "more than one value"),
        ("Depends on: 12", "bare number"),
        ("Allowed actions:\n- merge: no", "says no to it"),
        ("Allowed actions:\n- merge (do not merge yet)", "says no to it"),
        ("## Allowed actions\nNot these:\n- merge", "names no action"),
        ("Repeat until: all the tests are green", "does not name a check"),
        ("Repeat until: green\nLimit: 0", "whole number"),
    ],
)
def test_an_ambiguous_section_is_refused_with_its_cause(body, cause):
    with pytest.raises(Refusal, match=cause):
        parse_sections(body)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ()),
        ("It works,\nand fast.", ("It works,\nand fast.",)),
        ("1. a\r\n2) b\r\n* [x] c", ("a", "b", "c")),
        ("• a\n• b", ("a", "b")),
        ("[ ] a\n[x] b", ("a", "b")),
        ("- a\n  - detail\n- [ ]\n- b", ("a\n- detail", "b")),
        ("All of:\n- a\n- b\n\nThanks", ("All of:\na", "b\nThanks")),
        ("```\n- a\n• b\n```", ("```\n- a\n• b\n```",)),
    ],
)
def test_each_list_item_is_one_criterion(text, expected):
    assert criteria(text) == expected
