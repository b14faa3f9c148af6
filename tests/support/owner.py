"""What an owner sees of a simulation."""

from bot.sandbox.stage import OWNER


def mentions(world, *refs):
    """Coordinator's comments that mention the owner."""
    world.settle()
    return [body for ref in refs for body in world.comments(ref) if body.startswith(f"@{OWNER}")]


def needs(world):
    """The open owner requests, as `report` lists them."""
    return world.ok("report")["needs_owner"]


def kinds_needed(world):
    return sorted(need["kind"] for need in needs(world))


def ask(world, ref, text="Which one?", by=None):
    """Have the item's agent ask, and give the question's id once its comment is posted."""
    by = by or world.status(ref)["agent"]
    question = world.ok("ask", id=ref, by=by, text=text)["open_questions"][-1]
    world.wait_for_comment(ref, text)
    return question["id"]


def next_message(world, agent, timeout=30):
    """End the agent's turn, and give what it is told next."""
    count = len(agent.messages())
    agent.finish()
    return world.until(lambda: agent.messages()[count:], timeout)[0]
