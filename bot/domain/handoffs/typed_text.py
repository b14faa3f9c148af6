"""The brief as it is typed: its approved text, with what is known only when its agent starts.

The additions are fixed words around names that Coordinator chose, or that another approved brief holds.
"""

from collections.abc import Iterator, Sequence

from bot.domain.briefs import pane_text
from bot.domain.briefs.pictures import Picture
from bot.domain.handoffs.stack import Stack
from bot.domain.text.quoting import for_pane


def with_additions(text: str, base: str, stack: Stack | None, pictures: Sequence[Picture]) -> str:
    """Name the base of stacked work in the place of the usual one, and the files of the brief's pictures."""
    additions = list(_describe_pictures(pictures))
    if stack and stack.first.base:
        usual, own = pane_text.describe_base(base), "\n".join(_describe_stack(stack))
        if f"\n{usual}\n" in text:
            text = text.replace(f"\n{usual}\n", f"\n{own}\n", 1)
        else:
            additions.insert(0, own)
    return text.removesuffix(pane_text.END) + "\n".join([*additions, "", pane_text.END]) if additions else text


def _describe_stack(stack: Stack) -> Iterator[str]:
    assert stack.first.base
    base = stack.first.base
    yield f"It is stacked on the unmerged pull request {base.pull}, which does {base.task}. It starts from commit"
    yield f"{base.head} of this base branch. Open its pull request into that branch, with `gh pr create --base`:"
    yield for_pane(base.branch)
    yield "Do not change that branch. You will be told when to follow a change of it. If it is gone, use this base:"
    yield for_pane(stack.first.trunk)
    if stack.has_other_dependencies:
        yield "Other work that yours depends on is in that last branch. Merge it in if you lack that work."


def _describe_pictures(pictures: Sequence[Picture]) -> Iterator[str]:
    for picture in pictures:
        if picture.file:
            yield f"The picture at this address is saved in the checkout as {picture.file}. Look at it there:"
            yield for_pane(picture.address)
    if left_out := sum(not picture.file for picture in pictures):
        yield f"{left_out} picture(s) of this brief could not be saved. Ask if you need one that you cannot open."
