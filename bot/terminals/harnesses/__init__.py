"""What Coordinator knows of each agent program: the built-in ones, and those that a policy describes."""

from bot.domain.errors import Kind, Refusal
from bot.domain.policy.model import Policy
from bot.terminals.harnesses.claude import Claude
from bot.terminals.harnesses.codex import Codex
from bot.terminals.harnesses.configured import Configured
from bot.terminals.harnesses.opencode import Opencode
from bot.terminals.protocol import Harness

BUILT_IN: dict[str, Harness] = {"claude": Claude(), "codex": Codex(), "opencode": Opencode()}


def known_harnesses(policy: Policy | None) -> dict[str, Harness]:
    """The policy's own come first, and replace a built-in one of the same name."""
    own = {name: Configured(name, rules) for name, rules in policy.harnesses.items()} if policy else {}
    return {**own, **{name: harness for name, harness in BUILT_IN.items() if name not in own}}


def harness_named(name: str, policy: Policy | None = None) -> Harness:
    known = known_harnesses(policy)
    if harness := known.get(name) or known.get(name.lower()):
        return harness
    next_step = f"Use one of {', '.join(sorted(known))}, or describe it in a [harnesses.NAME] table of the policy."
    raise Refusal(Kind.NOT_FOUND, f"There is no harness named {name[:100]!r}.", next_step)
