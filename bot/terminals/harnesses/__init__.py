"""A harness reads an agent program's screen and records. Here is what all of them are made from."""

from bot.domain.errors import Kind, Refusal
from bot.domain.policy.model import Policy
from bot.terminals.harnesses.configured import Configured
from bot.terminals.programs import PROGRAMS
from bot.terminals.protocol import Harness


def known_harnesses(policy: Policy | None) -> dict[str, Harness]:
    """Return every harness by its name. The policy's own come first, and replace a built-in one of the same name."""
    own = {name: Configured(name, rules) for name, rules in policy.harnesses.items()} if policy else {}
    return {**own, **{name: program.harness for name, program in PROGRAMS.items() if name not in own}}


def harness_named(name: str, policy: Policy | None = None) -> Harness:
    """Return the harness of that name, or refuse with the names that there are."""
    known = known_harnesses(policy)
    if harness := known.get(name) or known.get(name.lower()):
        return harness
    next_step = f"Use one of {', '.join(sorted(known))}, or describe it in a [harnesses.NAME] table of the policy."
    raise Refusal(Kind.NOT_FOUND, f"There is no harness named {name[:100]!r}.", next_step)
