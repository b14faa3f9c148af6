import json
import re
import subprocess
import sys

import httpx
import pytest

from tests.support import extras
from tests.support.panes import put_on_path
from tests.support.world import COORDINATOR

pytestmark = pytest.mark.long


def test_the_demo_tells_its_story_and_stays_until_it_is_stopped(tmp_path):
    extras.program("tmux")
    extras.confinement()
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
        "No such file or directory" if sys.platform == "linux" else "Operation not permitted",
        "`main` is not your branch",
        "ready for review",
        "cannot verify its own",
        "> Please add a test.",
        "**Verified:**",
        "audit log",
    ]
    assert [story.index(beat) for beat in beats] == sorted(story.index(beat) for beat in beats)
    assert (demo.returncode, "Add a --version flag" in page.text) == (0, True)


@pytest.mark.skipif(sys.platform != "linux", reason="only bubblewrap can be put out of order")
def test_the_demo_says_when_confinement_is_not_available_and_goes_on(tmp_path, monkeypatch):
    extras.program("tmux")
    put_on_path(monkeypatch, tmp_path / "bin/bwrap", ["sh", "-c", "echo 'no user namespaces' >&2; exit 1"])
    demo = subprocess.run([*COORDINATOR, "demo", "--json"], cwd=tmp_path, capture_output=True, text=True)
    assert json.loads(demo.stdout).get("work_verdict") == "verified", demo.stdout + demo.stderr
    assert "This agent is not confined" in demo.stderr and "no user namespaces" in demo.stderr
