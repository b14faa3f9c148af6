"""What the owner may want to know of a handoff besides its state, in sentences."""

from bot.domain.handoffs.handoff import Handoff

_STOPPED = {
    "closed": "Its agent was stopped, and its window closed.",
    "at_next_tool": "Its agent is stopped at its next tool call.",
    "not_stopped": "Its agent has no hook to stop it, and goes on until its turn ends. Interrupt it in its pane.",
}


def remarks(handoff: Handoff) -> list[str]:
    """List the remarks on a handoff: those on its work, comments left out, a stopped agent and a kept worktree."""
    said = list(handoff.work.remarks)
    left_out = handoff.brief.comments_left_out
    if left_out:
        said.append(
            f"{left_out} comment(s) were left out of the brief: they are not an approver's own, unchanged words. "
            "To pass one on, an approver quotes it after `/handoff reply`."
        )
    if handoff.target.stopped:
        said.append(_STOPPED[handoff.target.stopped])
    if handoff.window and handoff.window.kept:
        said.append(f"Its worktree is kept, as {handoff.window.kept.partition(':')[0]}.")
    return said
