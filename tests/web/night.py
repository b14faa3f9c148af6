"""Things that happen in a simulated night, and one busy night made of them."""

import json

from bot.domain.agents import Tokens
from bot.sandbox.stage import OWNER, REPO

MINUTE = 60
BUILDER = "octo-builder"


def start_pool(world, size, **rule):
    world.pool(size=size, github=BUILDER)
    world.rule.update({"unattended": True, "verify": "merge"} | rule)
    world.policy["lease_seconds"] = 86400
    world.start()


def begin(world, title, body=""):
    """An issue that a pool's agent has accepted. Gives the issue, the handoff's id and the agent."""
    ref, handoff_id = world.sent(title, body)
    agent = world.agent_of(ref)
    world.ok("accept", id=handoff_id, by=agent.name)
    return ref, handoff_id, agent


def ask_permission(world, agent_name, tool, **tool_input):
    """Poll once, as an agent program's hook does."""
    text = json.dumps(tool_input, indent=2, ensure_ascii=False)
    return world.ok("permission", by=agent_name, key="1", tool=tool, text=text)


def deliver(world, title, *, minutes=20, tokens=400_000, summary="Done.", check="passed", files=None):
    """An issue whose agent has opened a pull request and ended its turn. Gives the issue and the pull request."""
    ref, handoff_id, agent = begin(world, title)
    world.pass_time(minutes * MINUTE, step=minutes * MINUTE / 2)
    if files:  # which takes a repository that the local GitHub hosts
        world.github.commit_files(REPO, files, branch=handoff_id, start="main", by=BUILDER)
    pull = world.github.open_pull(REPO, title, f"Closes {ref}", by=BUILDER, branch=handoff_id if files else None)
    world.github.set_check(pull, "tests", check)
    world.ok("complete", id=handoff_id, by=agent.name, summary=summary, source_refs=[pull])
    agent.finish()
    world.wait_for(ref, "completed", "needs_merge" if check == "passed" else "checks_failing", timeout=600)
    with world.service.store.write() as tx:  # an agent in memory keeps no transcript
        handoff = tx.handoffs.get(handoff_id)
        handoff.work.tokens = {"conversation": Tokens(input=tokens)}
        tx.handoffs.save(handoff)
    return ref, pull


def changes(name, files, added, deleted):
    """New files of that many lines, and the last lines taken off a file that `busy_night` begins with."""
    new = {f"{name}-{number}.py": "new\n" * (added // (files - 1)) for number in range(files - 1)}
    return new | {f"{name}.py": "old\n" * (100 - deleted)}


def busy_night(world):
    """Fourteen issues for a pool of three. Gives the issues by what became of them."""
    world.github.host_git(REPO, {f"{name}.py": "old\n" * 100 for name in ("merged", "merged too", "rates", "amounts")})
    start_pool(world, 3)
    night = {}
    for name, title, minutes in (
        ("merged", "Add a --version flag", 9),
        ("merged too", "Fix the typo in the welcome mail", 4),
    ):
        files = changes(name, 2, 3 * minutes, 2)
        night[name], pull = deliver(world, title, minutes=minutes, tokens=minutes * 21_300, files=files)
        world.github.merge(pull, by=OWNER)
        world.wait_for(night[name], "verified")
    night["failed"], handoff_id, agent = begin(world, "Import rates from the old bank feed")
    world.pass_time(12 * MINUTE, step=6 * MINUTE)
    world.ok(
        "fail",
        id=handoff_id,
        by=agent.name,
        summary="The feed's address answers 410 Gone, and no new one is documented.",
    )
    agent.finish()
    night["red"], _ = deliver(
        world,
        "Cache the exchange rates",
        minutes=31,
        tokens=1_240_000,
        files=changes("rates", 4, 96, 11),
        check="failed",
        summary="Rates are cached for an hour.",
    )
    summary = "Amounts are now whole cents everywhere. The migration converts old rows, and can be run twice."
    night["awaited"], _ = deliver(
        world,
        "Store amounts as integers",
        minutes=47,
        tokens=2_180_000,
        files=changes("amounts", 9, 312, 87),
        summary=summary,
    )
    for name, title in (("waits", "Round totals per currency"), ("waits too", "Show cents in the PDF")):
        night[name] = world.labelled(title, f"Depends on {night['awaited']}")
        world.wait_for(night[name], "queued", "dependency_pending")
    night["asks"], handoff_id, agent = begin(world, "Export invoices as CSV")
    world.pass_time(6 * MINUTE, step=3 * MINUTE)
    world.ok(
        "ask",
        id=handoff_id,
        by=agent.name,
        text="Should an empty account give a file with only the header, or no file?",
    )
    agent.finish()
    world.until(lambda: world.status(night["asks"])["parked"], 600)
    night["works"], *_ = begin(world, "Page through long account lists")
    world.pass_time(8 * MINUTE, step=4 * MINUTE)
    night["works too"], *_ = begin(world, "Retry failed webhooks with a backoff")
    night["blocked"], _, agent = begin(world, "Upgrade the date library")
    for name, title in (
        ("first", "Translate the reminders into German"),
        ("second", "Log slow queries"),
        ("third", "Remove the old importer"),
    ):
        night[name] = world.labelled(title, repo=REPO)
        world.wait_for(night[name], "queued", "agent_busy")
    ask_permission(world, agent.name, "Bash", command="npm install date-fns@4")
    world.settle()
    return night
