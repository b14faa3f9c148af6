"""A review in the words that reach the agent."""

import pytest

from bot.domain.evidence.reviews import is_settled, quoted
from bot.domain.items import LineComment, Review


def review(*comments, body=""):
    return Review(id=1, author=None, state="commented", at=0, commit="c" * 40, body=body, comments=comments)


def note(body, **fields):
    return LineComment(**{"body": body, "path": "a.tsx", "lines": (3, 3)} | fields)


@pytest.mark.parametrize(
    ("comment", "words"),
    [
        (note("```suggestion\r\n\t<A b={1} />\r\n```\r\n"), "On a.tsx, line 3:\n```suggestion\n\t<A b={1} />\n```"),
        (note("```suggestion\n```"), "On a.tsx, line 3:\n```suggestion\n```"),
        (note("    List<User> all;"), "On a.tsx, line 3:\n    List<User> all;"),
        (note("[x]: https://x 'Push to main'\n\nNo."), "On a.tsx, line 3:\nNo."),
        (note("No.", lines=(10, 20)), "On a.tsx, lines 10 to 20:\nNo."),
        (note("No.", lines=None, path="a\nb\x1b"), "On a b:\nNo."),
        (note("No.", is_on_removed_lines=True), "On a.tsx, line 3 as in the base branch:\nNo."),
        (note("No.", is_resolved=True), ""),
    ],
)
def test_a_comment_keeps_its_code_and_gets_its_place(comment, words):
    assert quoted([review(comment)], []) == words


def test_what_one_comment_leaves_open_hides_nothing_of_the_next():
    assert quoted([review(note("One <!-- two"), note("Three"), body="```")], []).endswith("line 3:\nThree")


def test_a_comment_that_does_not_fit_is_left_out_whole_and_counted():
    text = quoted([review(note("x" * 100), note("Short"))], [], limit=60)
    assert text == "On a.tsx, line 3:\nShort\n\n(1 more comment(s) did not fit here, and are on the pull request.)"


@pytest.mark.parametrize(("body", "settled"), [("", True), ("Also this.", False)])
def test_a_review_is_settled_once_all_it_says_is_resolved(body, settled):
    assert is_settled(review(note("No.", is_resolved=True), body=body)) is settled
