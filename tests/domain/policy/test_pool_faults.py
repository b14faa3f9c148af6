"""A fault in a pool's table is named with its key, its line and the fix."""

import pytest

from bot.domain.errors import Refusal
from bot.domain.policy.model import parse_policy

TOP = 'repos = ["octo-owner/app"]\napprovers = ["octo-owner"]\n'
GOOD = '[pools.builders]\nstart = ["claude"]\ncheckouts = ["~/app"]\n'
FAULTS = {
    "a command as one string": (
        GOOD.replace('["claude"]', '"claude --model opus"'),
        'pools.builders.start (line 4): should be a list of words: start = ["claude", "--model", "opus"]',
    ),
    "a command with an open quote": (
        GOOD + 'prepare = "make \'all"',
        'pools.builders.prepare (line 6): should be a list, such as ["one", "two"]',
    ),
    "an empty command": (GOOD.replace('["claude"]', "[]"), "pools.builders.start (line 4): should not be empty"),
    "a missing key": ('[pools.builders]\nstart = ["claude"]', "pools.builders.checkouts: is missing"),
    "a misspelt key": (GOOD + "sise = 2", "pools.builders.sise (line 6): unknown key (did you mean size?)"),
    "a number out of range": (GOOD + "size = 0", "pools.builders.size (line 6): should be greater than or equal to 1"),
    "a name with a space": (GOOD.replace("builders", '"my pool"'), "pools.my pool (line 3): a pool's name should be"),
}


@pytest.mark.parametrize(("table", "said"), FAULTS.values(), ids=FAULTS)
def test_a_fault_names_the_key_and_the_fix(table, said):
    with pytest.raises(Refusal) as raised:
        parse_policy(TOP + table)
    assert said in str(raised.value)
