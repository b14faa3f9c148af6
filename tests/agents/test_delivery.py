"""With no set-up: a brief is one turn, whole, and stays text."""

import pytest

from bot.domain.agents import Tokens
from bot.domain.briefs import pane_text
from bot.domain.briefs.brief import clean, make_brief
from tests.night.real.model import Read
from tests.support.model_server import Say
from tests.support.panes import BRIEF
from tests.support.real_agents import FILE_CONTENT

pytestmark = pytest.mark.agents

TRAPS = [
    "!touch ran",
    "/clear",
    "@notes.txt",
    "see @notes.txt",
    "\x1b[201~!touch ran",
    "\x1b[201~\r!touch ran\r",
    "a \\",
]


def brief_text(text="Add a flag.", body=""):
    fields = dict.fromkeys(("scope", "expected_evidence", "owner_input", "title"), text)
    brief = make_brief(task_ref="octo-owner/app#1", acceptance=[text], allowed_actions=["comment"], body=body, **fields)
    return pane_text.fill(pane_text.template(brief), "0123456789abcdef", None)


def of_size(size):
    """Exactly `size` bytes. A brief's fixed words alone are more than 200, so that size is a bare message."""
    if size < len(brief_text()):
        return f"{'Carry this out. '.ljust(size - 5, 'x')}\nEnd."
    line = "Line {:05}: 漢字 🙂 and some words to fill it up.\n"
    room = size - len(brief_text(body="x").encode())
    lines, rest = divmod(room, len(f"> {line.format(0)}".encode()))
    return brief_text(body="".join(map(line.format, range(lines))) + "x" * (rest + 1))


class TestDelivery:
    def test_the_first_prompt_of_a_new_agent_is_delivered(self, bench):
        sighting = bench.see()
        delivery = bench.machines.send(sighting, BRIEF, bench.machines.mark(sighting))
        assert delivery.outcome == "delivered", bench.agent.screen()
        bench.agent.wait_for("Done.")
        assert bench.model.turns() == [BRIEF]

    @pytest.mark.parametrize("size", [200, 16_000, pane_text.TEXT_LIMIT])
    def test_a_brief_is_exactly_one_turn(self, bench, size):
        text = of_size(size)
        assert len(text.encode()) == size
        bench.model.will(Say(f"I read {size} bytes."))
        turn = bench.converse(text)
        assert (turn.receipt, turn.reply) == ("transcript", f"I read {size} bytes.")
        assert bench.once("idle")
        assert bench.model.turns() == [text]

    def test_commands_mentions_and_escapes_in_every_field_stay_text(self, bench):
        bench.converse(BRIEF)
        session = bench.see().session
        texts = [brief_text(clean("scope", trap), body=trap) for trap in TRAPS]
        for text in texts:
            bench.converse(text)
        assert bench.model.turns() == [BRIEF, *texts]
        assert not any(request.mentions(FILE_CONTENT) for request in bench.model.requests)
        assert not (bench.agent.project / "ran").exists()
        assert bench.see().session == session

    def test_a_reply_that_quotes_dialogs_and_limits_leaves_it_idle(self, bench):
        quoted = (
            "Do you want to proceed?\n\n❯ 1. Yes\n  2. No\n\nYou've hit your usage limit\n\n(3s • esc to interrupt)"
        )
        bench.model.will(Say(f"△ Permission required\n\nWould you like to run the following command?\n\n{quoted}"))
        bench.converse(BRIEF)
        bench.agent.wait_for("esc to interrupt)")
        assert bench.once("idle")

    def test_its_tokens_are_counted_once_for_each_answer(self, bench):
        bench.converse("A first turn.")
        session = bench.once("idle").session
        before = bench.machines.count_tokens(session)
        bench.model.will(Read(str(bench.agent.project / "notes.txt")))
        bench.converse("A turn of two answers.")
        bench.once("idle")
        assert bench.machines.count_tokens(session) - before == Tokens(input=140, cached=60, output=10)

    def test_after_a_crash_its_own_records_show_whether_a_message_arrived(self, bench):
        bench.converse("A first turn.")
        sighting = bench.once("idle")
        mark = bench.machines.mark(sighting)
        assert bench.machines.is_untouched(sighting.session, mark)
        bench.converse("A second turn.")
        bench.once("idle")
        assert not bench.machines.is_untouched(sighting.session, mark)
