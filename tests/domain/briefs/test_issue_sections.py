"""Issue forms and typed issues give the same fields, and the rest of the body is kept."""

import re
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
        ("## Allowed actions\nlabel\n\nAllowed actions: merge", "Allowed actions is there twice"),
        ("Allowed actions:\n- merge: no", "says no to it"),
        ("Allowed actions:\n- merge (do not merge yet)", "says no to it"),
        ("## Allowed actions\nNot these:\n- merge", "names no action"),
        ("## Repeat until\nall the tests are green", "does not name a check"),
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
        ("✅ a\n✔️ b", ("a", "b")),
        ("[ ] a\n[x] b", ("a", "b")),
        ("- a\n  - detail\n- [ ]\n- b", ("a\n- detail", "b")),
        ("All of:\n- a\n- b\n\nThanks", ("All of:\na", "b\nThanks")),
        ("```\n- a\n• b\n```", ("```\n- a\n• b\n```",)),
    ],
)
def test_each_list_item_is_one_criterion(text, expected):
    assert criteria(text) == expected


@pytest.mark.parametrize(
    ("body", "depends_on"),
    [
        ("Blocked by: none\n\nSee #1 for the background.", ()),
        ("Depends on: #11\nBlocks: #13\nRelated: #14", ("#11",)),
        ("**Depends on:** #11\n**Blocks:** #13", ("#11",)),
        ("- Depends on: #11\n- Blocks: #13", ("#11",)),
        ("Depends on: #11. Blocks: #13", ("#11",)),
        ("Depends on: #11 (related to #14)", ("#11",)),
        ("Depends on: #11\nIt broke in #5.", ("#11",)),
        ("Depends on: #11\n\n- [ ] Look at #5", ("#11",)),
        ("Depends on: #11,\nand #12", ("#11", "#12")),
        ("Depends on: none (but see #1)", ()),
        ("Depends on: nothing but #4", ("#4",)),
        ("Depends on: the change that fixes #4", ("#4",)),
        ("Depends on: these two\n\n- #1\n- #2", ("#1", "#2")),
        ("Depends on:\n- API: #1\n\n- UI: #2\n\nIt broke in #5.", ("#1", "#2")),
        ("Depends on: #1\nBlocked by: #2", ("#1", "#2")),
        ("## Depends on\nNone.\n\nIt broke in #5.", ()),
        ("## Depends on\n#11\n\nSee #1 for the background.", ("#11",)),
        ("## Depends on\n- #11\n\n### Blocks\n- #13", ("#11",)),
        ("## Depends on\n### Phase 1\n- #1\n### Phase 2\n- #2", ("#1", "#2")),
    ],
)
def test_dependencies_end_where_their_author_would_say(body, depends_on):
    sections = parse_sections(body)
    assert sections.depends_on == depends_on
    assert set(re.findall(r"#\d+", body)) == {*depends_on, *re.findall(r"#\d+", sections.rest)}


def test_prose_beside_a_plain_label_ends_with_its_paragraph():
    assert parse_sections("Acceptance: it retries\ntwice\n\nThanks!") == Sections(
        acceptance=("it retries\ntwice",), rest="Thanks!"
    )


PRIORITIES = {
    "urgent": ["P0", "Blocker", ":fire: Highest", "0 - Critical"],
    "high": ["P1", "Major", "P1 - Important", "High (this week)", "High\n\nIt blocks the release."],
    "normal": ["P2", "Medium priority", "Should have"],
    "low": ["p3", "Nice to have", "Low, not urgent"],
    "": ["None", "_No response_", "Select one", "Not urgent", "urgent - high - normal - low", "- urgent\n- low", "0"],
}


@pytest.mark.parametrize(("level", "text"), [(level, text) for level, texts in PRIORITIES.items() for text in texts])
def test_common_scales_are_mapped_and_no_choice_is_no_priority(level, text):
    assert parse_sections(f"### Priority\n\n{text}").priority == level


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("The output:\n\nName: eth0\nPriority: 0\nState: up", "no known level"),
        ("### Priority\n\nSomeday", "no known level"),
        ("Agent: a, b", "more than one value"),
        ("### Agent\n\nFirefox", "none of this label's agents (builder)"),
        ("**Blocked by:** 03 Contract types\n\n- [ ] Look at #5", "bare number"),
        ("Depends on: 12", "bare number"),
        ("Repeat until: it crashes again somehow", "does not name a check"),
        ("Repeat until: crash\nLimit: 10 MB", "name of a check in the policy (green)"),
        ("scope: link\nscope: global", "Scope is there twice"),
        ("## Scope\na\n## Scope\nb", "Scope is there twice"),
        ("Scope: link\n" + "a: b\n" * 1000, "limit is 4,000"),
    ],
    ids=lambda value: value[:24],
)
def test_a_word_that_is_also_a_fields_name_is_body_text_and_the_reason_is_given(body, why):
    sections = parse_sections(body, ["builder"], ["green"])
    assert replace(sections, unread=()) == Sections(rest=body.rstrip())
    assert why in sections.unread[0]


def test_pasted_output_neither_ends_nor_replaces_a_section():
    scope = "It prints\nscope: global\nPriority: 0\nacceptance: 0.23\nand stops."
    sections = parse_sections(f"## Scope\n{scope}")
    assert (sections.scope, sections.acceptance, sections.rest) == (scope, (), "")


@pytest.mark.parametrize(
    "title",
    [
        "## Acceptance criteria (all must hold)",
        "## Acceptance criteria (note: all of them)",
        "## Acceptance Criteria / Definition of Done",
        "## Acceptance criteria for the first release",
        "**Acceptance criteria (all must hold):**",
        "**Acceptance criteria** (all must hold)",
        "Acceptance criteria (all must hold):",
    ],
)
def test_a_title_may_say_more_than_the_name_and_is_then_quoted_too(title):
    assert parse_sections(f"{title}\n- a\n- b") == Sections(acceptance=("a", "b"), rest=title)


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize("title", ["## Acceptance", "**Acceptance criteria**", "Definition of done:"])
@pytest.mark.parametrize("subtitle", ["### {}", "**{}:**"])
def test_criteria_under_subheadings_are_each_led_by_theirs(title, subtitle, gap):
    parts = [title, subtitle.format("Must"), "- a\n- b", subtitle.format("Must not"), "- c", "## Notes\n- d"]
    assert parse_sections(gap.join(parts)) == Sections(
        acceptance=("Must: a", "Must: b", "Must not: c"), rest="## Notes\n- d"
    )


def test_an_empty_acceptance_section_takes_no_other_topic_and_is_named():
    assert parse_sections("**Acceptance**\n**Steps to reproduce**\n- a") == Sections(
        rest="**Steps to reproduce**\n- a", unread=("The section Acceptance has nothing under it.",)
    )
