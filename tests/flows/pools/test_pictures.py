"""The pictures in an issue, on their way to a pool's agent."""

import pytest

from bot.domain.briefs import pictures
from bot.sandbox.stage import LABEL, REPO

PNG, JPEG = b"\x89PNG\r\n\x1a\n one", b"\xff\xd8\xff two"


@pytest.mark.parametrize("is_private", [True, False])
def test_pictures_are_saved_and_named_and_each_that_is_left_out_is_named_too(world, is_private):
    github = world.github
    github.repo(REPO).private = is_private
    world.pool(github="octo-builder")
    world.start()
    shot, in_comment, hidden, strangers = (github.attach(REPO, content) for content in (PNG, JPEG, PNG, PNG))
    left_out = {
        github.attach(REPO, PNG + bytes(pictures.LARGEST)): pictures.TOO_LARGE,
        github.attach(REPO, b"<svg/>"): pictures.NO_PICTURE,
        github.attach(REPO, PNG, leads_to=f"{github.url}/elsewhere"): pictures.LEADS_AWAY,
        f"{github.url}/elsewhere.png": pictures.NOT_ATTACHED,
    }
    body = f'<img width="800" alt="Image" src="{shot}" />\n\n<!-- ![]({hidden}) -->\n\n'
    ref = github.open_issue(REPO, "Fix it", body + "\n".join(f"![]({each})" for each in left_out), age=600)
    github.comment(ref, f"![shot]({in_comment})")
    github.comment(ref, f"![shot]({strangers})", by="stranger")
    github.label(ref, LABEL)
    world.wait_for(ref, "sent")
    agent = world.agent_of(ref)
    assert agent.worktree.files == {".git/pictures/1.png": PNG, ".git/pictures/6.jpg": JPEG}
    assert f"as .git/pictures/1.png. Look at it there:\n> {shot}\n" in agent.messages()[0]
    assert "4 picture(s)" in agent.messages()[0] and not any("elsewhere" in seen.path for seen in github.requests)
    assert {f"Left out of the brief, as {why}: `{each}`." for each, why in left_out.items()} < {
        *world.status(ref)["remarks"]
    }
    world.wait_for_comment(ref, pictures.LEADS_AWAY)


def test_the_status_says_that_an_agent_outside_a_pool_got_no_picture(world, builder):
    world.start()
    ref, _ = world.sent("Fix it", f"![]({world.github.attach(REPO, PNG)})")
    world.wait_for_comment(ref, pictures.NO_POOL)
    assert ".git/pictures" not in builder.messages()[0]
