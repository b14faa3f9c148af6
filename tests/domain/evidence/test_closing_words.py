"""The items that a pull request's description closes."""

import pytest

from bot.domain.evidence.closing_words import closed_by


@pytest.mark.parametrize(
    ("body", "closed"),
    [
        ("Closes #1", ["o/r#1"]),
        ("## Summary\r\n\r\n- FIXED: #1, resolves Other/Lib#2.", ["o/r#1", "other/lib#2"]),
        ("**Fixes** #1 (close #1)", ["o/r#1"]),
        ("Fix GH-3", ["o/r#3"]),
        ("Resolved https://github.com/o/r/issues/4.", ["o/r#4"]),
        ("Closes [#5](https://github.com/o/r/issues/5)", ["o/r#5"]),
        ("fix fixes #6", ["o/r#6"]),
        ("Closes #1, #2", ["o/r#1"]),
        ("See #1. Prefixes #2. Fixes #3rd place. Fixes\n#4", []),
        ("`Closes #1`\n\n```\nCloses #2\n```\n\n    Closes #3", []),
        ("<!-- Closes #1 -->\n\nText <!-- Closes #2 -->", []),
    ],
)
def test_closing_word_closes_the_one_item_after_it(body, closed):
    assert list(closed_by(body, "o/r")) == closed
