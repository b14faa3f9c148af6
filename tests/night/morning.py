"""What the owner finds, as GitHub and the agents' own logs tell it."""

import re
from collections import Counter

from bot.sandbox.stage import OWNER
from tests.night.night import KILLS_AFTER, PLACES
from tests.night.stories import CHAIN, NEED_AN_ANSWER

GREEN, ASKED, WAITS = "a green pull request", "one question", "names the unmerged work that it waits for"
MOST_IDLE = 0.05


def outcome(night, ref):
    said = night.world.comments(ref)
    calls = [body for body in said if f"@{OWNER}" in body and "ready for review" not in body]
    if ref in night.pulls:
        pull = night.github.pull(night.pulls[ref])
        is_green = [suite.conclusion for suite in pull.head.suites] == ["success"] and not pull.conflicts
        return GREEN if is_green and not calls else "a pull request that is not ready"
    if calls:
        return ASKED if len(calls) == 1 else f"{len(calls)} calls"
    refs = list(night.issues)
    needed = refs[refs.index(ref) - 1]
    return (
        WAITS if night.issues[ref] in CHAIN[1:] and any(re.search(rf"{needed}\b", body) for body in said) else "queued"
    )


def typed_twice(night):
    texts = [text for agent in night.agents() for text in (*agent.messages(), *agent.stray_keys())]
    return sum(count - 1 for count in Counter(text.split("\n")[0] for text in texts).values())


def figures(night):
    outcomes, whole = Counter(outcome(night, ref) for ref in night.issues), night.seconds * PLACES
    return {
        "Green pull requests": outcomes[GREEN],
        "Issues with exactly one call to the owner": outcomes[ASKED],
        "Issues that name the unmerged work that they wait for": outcomes[WAITS],
        "Issues that are still queued, or stuck otherwise": sum(
            count for name, count in outcomes.items() if name not in (GREEN, ASKED, WAITS)
        ),
        "Messages typed twice": typed_twice(night),
        "Places idle with work queued": f"{night.idle / whole:.1%}",
        "Places whose agent was starting": f"{night.starting / whole:.1%}",
        "Kills of the service": night.kills,
        "Seconds": f"{night.seconds:.0f}",
    }


def _history(night, ref):
    """Its steps, and the beginning of each comment."""
    steps = (
        each.get("step") or each.get("outcome") or each.get("kind") or each["phase"]
        for each in night.world.audit(item=ref)
    )
    return [" ".join(steps), *(" ".join(body.split())[:300] for body in night.world.comments(ref))]


def faults(night, *, judge_idleness):
    for ref, story in night.issues.items():
        wanted = ASKED if story in NEED_AN_ANSWER else GREEN
        if outcome(night, ref) != wanted:
            yield "\n  ".join([f"{ref} should have ended with: {wanted}", *_history(night, ref)])
    if typed_twice(night) or any(agent.stray_keys() for agent in night.agents()):
        yield "Something was typed twice, or into a busy agent."
    if night.kills < len(KILLS_AFTER) or not night.is_over():
        yield "The night did not come to its end."
    if judge_idleness and night.idle / (night.seconds * PLACES) >= MOST_IDLE:
        yield "Places stood idle for too long."
    if "Traceback" in (log := night.world.log_path.read_text()):
        yield log
