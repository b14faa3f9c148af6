"""Whatever happens in whatever order, the promises hold. STEPS and SEED set how long it runs, and from where."""

import os

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.state_machine.steps import Steps
from tests.state_machine.waiting_promises import WaitingPromises

pytestmark = pytest.mark.long

STEPS, SEED = int(os.environ.get("STEPS", "50")), int(os.environ.get("SEED", "0"))
PART = 500  # steps in one test, so that a long run uses every core
RUN = 50  # steps from one start of the service


@pytest.mark.timeout(900)
@pytest.mark.parametrize("first", range(0, STEPS, PART))
def test_the_promises_hold_after_every_step(first):
    Steps.taken, batch = 0, 0
    while (left := min(STEPS - first, PART) - Steps.taken) > 0:
        options = settings(
            max_examples=min(left // RUN + 2, 100),
            stateful_step_count=RUN,
            phases=[Phase.generate, *[Phase.shrink] * ("SHRINK" in os.environ)],
            deadline=None,
            database=None,
            derandomize=False,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        )
        run_state_machine_as_test(seed(f"{SEED}.{first}.{batch}")(WaitingPromises), settings=options)
        batch += 1
