"""A pane can show anything, since a model or an issue's author chooses much of it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.terminals.harnesses import known_harnesses, readings
from bot.terminals.programs import PROGRAMS
from bot.terminals.protocol import Reading, Screen
from tests.support.screens import FLOODS, PIECES, flooded

SEEDED = settings(max_examples=200, derandomize=True, deadline=None, database=None)
FIXED_WORDS = {
    *(reading.detail for reading in vars(readings).values() if isinstance(reading, Reading)),
    *("a usage limit", "a rate limit", "no credit left"),
}
noise = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=40).map("".join)


def assert_read(text, title):
    for harness in known_harnesses(None).values():
        reading = harness.classify(Screen(text, title))
        assert reading.detail in FIXED_WORDS
        assert len(reading.limited_until or "") < 80


@SEEDED
@given(noise, noise)
def test_any_text_gets_a_state_in_fixed_words(text, title):
    assert_read(text, title)


@SEEDED
@given(st.data())
def test_a_damaged_capture_gets_a_state_in_fixed_words(captures, data):
    capture = captures[data.draw(st.integers(0, len(captures) - 1))]
    lines = capture.styled.split("\n")
    for _ in range(data.draw(st.integers(1, 4))):
        row, column, lost = (data.draw(st.integers(0, most)) for most in (len(lines) - 1, 40, 200))
        lines[-row] = lines[-row][:column] + data.draw(noise) + lines[-row][column + lost :]
    assert_read("\n".join(lines), capture.title)


@pytest.mark.timeout(30)
@pytest.mark.parametrize("flood", FLOODS, ids=ascii)
def test_a_flood_does_not_stall_a_reader(flood):
    """A reader that is quadratic in any of these needs minutes. tests/bench/screens.py has the times."""
    for harness, screen in flooded(flood, 1 << 17):
        assert PROGRAMS[harness].harness.classify(screen).detail in FIXED_WORDS
