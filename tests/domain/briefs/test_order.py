"""What an item waits for, and its place in the queue, where no section says so."""

import pytest

from bot.domain.briefs.issue_sections import parse_sections
from bot.domain.briefs.issue_values import priority_of_labels

URL = "https://github.com/acme/lib/issues/9"


@pytest.mark.parametrize(
    ("body", "items"),
    [
        ("Depends on #4", "#4"),
        ("Add the export.\r\n\r\nBLOCKED BY #4.", "#4"),
        ("- [ ] **Blocked by** #4, #5 and acme/lib#6", "#4 #5 acme/lib#6"),
        ("This also depends on PR #4 (the schema) and #5, which broke in #6.", "#4 #5"),
        (f"Blocked on [the parser]({URL})", URL),
        (f"It is blocked by {URL}.", URL),
        ("There are no tests\nDepends on #4\n#5 is similar", "#4"),
        ("Not blocked by #3, but it depends on #4. #5 is similar.", "#4"),
        ("Fixes #3, depends on #4", "#4"),
        ("## Scope\nExport it. Depends on #4.\n\n## Depends on\n#5", "#5 #4"),
    ],
)
def test_a_sentence_names_a_dependency(body, items):
    assert parse_sections(body).depends_on == tuple(items.split())


@pytest.mark.parametrize(
    "body",
    [
        "Does not depend on #4",
        "This is no longer\nblocked by #4.",
        "It isn’t blocked by #4.",
        "It was blocked by #4.",
        "It might be blocked by #4.",
        "Is this blocked by #4?",
        "~~Depends on #4~~",
        "Note that #5 depends on #4.",
        "- [ ] #5 the button (depends on #4)",
        'The bot ignores "Blocked by #4".',
        "`Depends on #4`",
        "```\nDepends on #4\n```",
        "    Depends on #4",
        "> Depends on #4",
        "- > Depends on #4",
        "It depends on the size, see #4.",
        "Depends on 4 things.",
    ],
)
def test_a_denial_a_doubt_a_quote_or_code_names_none(body):
    assert parse_sections(body).depends_on == ()


@pytest.mark.parametrize(
    ("labels", "priority"),
    [
        (["priority: high"], "high"),
        (["bug", "Priority/Urgent"], "urgent"),
        (["P0"], "urgent"),
        (["p2"], "normal"),
        (["P3: someday"], "low"),
        (["P-high"], "high"),
        (["🔥 high-priority"], "high"),
        (["priority::very low"], "low"),
        (["priority/important-soon"], "high"),
        (["P3", "prio:high"], "high"),
        (["major", "high", "effort: low", "p2p", "needs-priority", "not high priority"], ""),
    ],
)
def test_a_label_names_a_priority_only_if_it_says_that_it_is_one(labels, priority):
    assert priority_of_labels(labels) == priority
