"""The morning's work on the chain: the owner squash-merges it from the bottom up, as the status says."""

from bot.sandbox.stage import REPO
from tests.night.stories import CHAIN, CHAINS_FILE

MOST_WRITES = 8


def merge_chain(night):
    """Merge each link once it is ready, and yield what is wrong afterwards."""
    world, github = night.world, night.github
    refs = [ref for ref, story in night.issues.items() if story in CHAIN]

    def wait_for(condition, ref):
        world.until(lambda: night.tick() or condition(ref), 120, lambda: f"{ref}: {world.status(ref)['reason']}")

    def is_ready(ref):
        status, pull = world.status(ref), github.pull(night.pulls[ref])
        is_seen = status["pulls"][0]["head"] == pull.head.sha and not status["merge_after"]
        return is_seen and pull.base == "main" and (status["reason"] or {}).get("kind") == "needs_merge"

    for ref in refs:
        wait_for(is_ready, ref)
        github.merge(night.pulls[ref], method="squash")
        if ref != refs[0]:  # an owner may press "Delete branch", or not
            github.delete_merged_branch(night.pulls[ref])
    for ref in refs:
        wait_for(lambda ref: any("**Verified:**" in body for body in world.comments(ref)), ref)

    git = github.repo(REPO).bare.run
    lines = git("show", f"main:{CHAINS_FILE}").split()
    added = [line for line in git("log", "-p", "--reverse", "main", "--", CHAINS_FILE).split() if line[1:] in CHAIN]
    writes = [len(world.audit("gh", stage="attempt", item=ref)) for ref in refs]
    print(f"\nThe chain is merged and verified. In main: {' '.join(lines)}. Writes to GitHub: {writes}.")
    if lines != list(CHAIN) or added != [f"+{link}" for link in CHAIN]:
        yield f"Each link's change should be in main exactly once, and its history has: {added}"
    if max(writes) > MOST_WRITES:
        yield f"A handoff of the chain took more than {MOST_WRITES} writes."
