"""The morning's work on the chain: the owner squash-merges it from the bottom up, as the status says."""

from itertools import pairwise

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
    for ref, count in zip(refs, writes, strict=True):
        if count > MOST_WRITES:
            yield f"{ref} took more than {MOST_WRITES} writes:\n{describe_writes(world, ref)}"


def describe_writes(world, ref):
    """Give what each of Coordinator's comments on an item added to the one before."""
    bodies = [(write.body or {}).get("body", "") for write in world.github.writes if "/issues/" in write.path]
    versions = [body.partition("<!--")[0].splitlines() for body in bodies if f" item={ref} " in body]
    added = ([line for line in new if line not in old] for old, new in pairwise([[], *versions]))
    return "\n".join(f"{number}. {' '.join(lines)[:400]}" for number, lines in enumerate(added, 1))
