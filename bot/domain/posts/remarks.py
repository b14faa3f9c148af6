"""What the owner may want to know of a handoff besides its state, in sentences."""

from bot.domain.briefs.pictures import NO_POOL, Picture
from bot.domain.handoffs.handoff import Handoff
from bot.domain.text.quoting import inline

_STOPPED = {
    "closed": "Its agent was stopped, and its window closed.",
    "at_next_tool": "Its agent is stopped at its next tool call.",
    "not_stopped": "Its agent has no hook to stop it, and goes on until its turn ends. Interrupt it in its pane.",
}


def remarks(handoff: Handoff) -> list[str]:
    """List the remarks on a handoff: those on its work, what its brief left out, a stopped agent, a kept worktree."""
    said = list(handoff.work.remarks)
    left_out = handoff.brief.comments_left_out
    if left_out:
        said.append(
            f"{left_out} comment(s) were left out of the brief: they are not an approver's own, unchanged words. "
            "To pass one on, an approver quotes it after `/handoff reply`."
        )
    said += _name_pictures_left_out(handoff) if handoff.reached_agent and not handoff.is_round else ()
    if handoff.target.stopped:
        said.append(_STOPPED[handoff.target.stopped])
    if handoff.window and handoff.window.kept:
        said.append(f"Its worktree is kept, as {handoff.window.kept.partition(':')[0]}.")
    return said


def _name_pictures_left_out(handoff: Handoff) -> list[str]:
    """Name each picture that its agent was not given. A query is left off, as it may be what grants access."""
    known = handoff.pictures or [Picture(address=each, problem=NO_POOL) for each in handoff.brief.pictures]
    by_problem: dict[str, list[str]] = {}
    for picture in known:
        if picture.problem:
            by_problem.setdefault(picture.problem, []).append(inline(picture.address.partition("?")[0], 120))
    return [f"Left out of the brief, as {problem}: {', '.join(names)}." for problem, names in by_problem.items()]
