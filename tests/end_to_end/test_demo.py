import re
import subprocess

import httpx

from tests.support import extras
from tests.support.world import COORDINATOR


def test_the_demo_tells_its_story_and_stays_until_it_is_stopped(tmp_path):
    extras.program("tmux")
    with subprocess.Popen([*COORDINATOR, "demo", "--stay"], cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        try:
            story = ""
            while "Token:" not in story and (line := demo.stdout.readline()):
                story += line
            url, token = re.search(r"(\S+)\s+Token: (\S+)", story).groups()
            page = httpx.get(url, headers={"Authorization": f"Bearer {token}"}, trust_env=False)
        finally:
            demo.terminate()
        assert "left nothing running" in demo.stdout.read()
    beats = [
        "not an approver",
        "End of the Coordinator brief",
        "coordinator:seal",
        "> Should -V",
        "> Yes, add -V.",
        "ready for review",
        "cannot verify its own",
        "> Please add a test.",
        "**Verified:**",
        "audit log",
    ]
    assert [story.index(beat) for beat in beats] == sorted(story.index(beat) for beat in beats)
    assert (demo.returncode, "Add a --version flag" in page.text) == (0, True)
