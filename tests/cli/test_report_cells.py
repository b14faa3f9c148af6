import pytest

from bot.cli.report import cell


@pytest.mark.parametrize("title", ["می\u200cخواهم", "👩\u200d💻 at work", "❤\ufe0f", "क्\u200dष"])
def test_a_cell_keeps_the_joiners_that_its_text_needs(title):
    assert cell(title) == title


def test_a_cell_holds_nothing_unseen():
    assert cell("a\u202e\x1b[31m\u200b\x00b\nc") == "ab c"
