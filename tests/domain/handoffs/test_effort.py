import pytest

from bot.domain.agents import Tokens
from bot.domain.handoffs.clocks import TurnTime
from bot.domain.handoffs.effort import sum_effort
from bot.domain.values import short_count
from tests.support.facts import attempt, handoff, sent, session, table


def turns(*spans):
    clock = TurnTime()
    for start, end in spans:
        clock.begin_anew(start)
        clock.run(start)
        if end:
            clock.stop(end)
    return sent(turn_time=clock)


@table(
    "handoffs, seconds",
    {
        "nothing was typed": ([handoff(attempts=[attempt("agent_blocked")])], None),
        "the time between turns does not count": ([turns((100, 130), (500, 520))], 50),
        "a turn that goes on counts up to now": ([turns((900, None))], 100),
        "a cap that begins anew loses none": ([turns((100, None), (110, 120))], 20),
        "a retry adds to the attempt before it": ([turns((100, 130)), turns((200, 205))], 35),
        "an inbox has no turns": ([sent(attempts=[attempt(session=session(machine="inbox"))])], None),
    },
)
def test_the_time_in_turns(handoffs, seconds):
    assert sum_effort(handoffs, 1000).seconds == seconds


def test_tokens_add_up_over_conversations_and_handoffs_and_are_unknown_without_a_count():
    one = Tokens(input=1, cached=20, output=300)
    assert sum_effort([sent(tokens={"a": one, "b": one}), sent(), sent(tokens={"c": one})], 0).tokens.total == 963
    assert sum_effort([sent()], 0).tokens is None


@pytest.mark.parametrize(("count", "text"), [(None, ""), (999, "999"), (12_440, "12.4k"), (999_999, "1.0M")])
def test_a_count_is_shortened(count, text):
    assert short_count(count) == text
