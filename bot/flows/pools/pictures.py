"""Saving the pictures of a brief in its handoff's repository, before its agent starts."""

from bot.domain.briefs import pictures
from bot.domain.briefs.pictures import Picture
from bot.domain.errors import Refusal
from bot.domain.handoffs.handoff import Handoff
from bot.flows.service import Service
from bot.terminals.pools.windows import Windows


def save_pictures(service: Service, windows: Windows, handoff: Handoff, worktree: str) -> list[Picture]:
    """Fetch and save a brief's pictures, and say what became of each. None of them can keep its agent from starting.

    Once the brief has been sent, the files that it named stay as they are.
    """
    if handoff.reached_agent or not handoff.brief.pictures:
        return handoff.pictures
    results = []
    for number, (address, content) in enumerate(service.reads.pictures(handoff.task, handoff.brief.pictures), 1):
        if isinstance(content, str):
            results.append(Picture(address=address, problem=content))
            continue
        file = f"{pictures.FOLDER}/{number}.{pictures.suffix_of(content)}"
        try:
            windows.save_file(worktree, file, content)
            results.append(Picture(address=address, file=file))
        except Refusal:
            results.append(Picture(address=address, problem=pictures.NOT_SAVED))
    return results
