"""One comment of each kind, as GitHub gets it. UPDATE_EXAMPLES=1 writes them anew; then read them as an owner would."""

import os
import re
from pathlib import Path

from bot.sandbox.stage import REPO

EXAMPLES = Path(__file__).with_name("examples.md")
CHANGING = {
    r"<!-- coordinator:seal.*\n": "",
    r"\b[0-9a-f]{8}(?:[0-9a-f]{8}|[0-9a-f]{12})?\b": "ID",
    r":\d{4,5}/": "/",
    r"\d{4}-\d\d-\d\dT[\d:]+Z": "TIME",
    r"\d+ (s|min)\b": "SOME TIME",
    r" +\n": "\n",
}


def test_each_kind_of_comment_reads_as_its_example(world, builder):
    github, found = world.github, {}
    world.policy["labels"]["draft"] = {"agents": ["builder"], "confirm": True}
    world.policy["summary"] = {"issue": (summary := github.open_issue(REPO, "Summary")), "at": "09:00"}
    world.rule["verify"] = "merge"
    world.start()

    def keep(kind, ref, words):
        found[kind] = world.wait_for_comment(ref, words)

    keep("A label that is not an approver's", world.labelled(by="outsider"), "Not sent")
    ref, handoff_id = world.sent("Add a flag", "## Acceptance\n- It prints the version")
    keep("Sent", ref, "**Sent:**")
    keep("Queued", waiting := world.labelled("Fix the export", "Blocked by #3"), "It depends on")
    github.comment(waiting, "/handoff why")
    keep("Why", waiting, "Passed:")
    github.comment(waiting, "/handoff verify all")
    keep("A command that does not apply", waiting, "That did nothing")
    world.ok("accept", id=handoff_id, by="builder")
    world.ok("permission", by="builder", key="1", tool="Bash", text="make deploy")
    keep("A permission request", ref, "asks for permission to use")
    github.comment(ref, "/handoff allow")
    world.wait_for(ref, reason=None)
    world.ok(
        "ask", id=handoff_id, by="builder", text="Keep `-v`, as @someone asked in #1?\n\n- It means *verbose* now."
    )
    keep("A question", ref, "the agent has a question:")
    world.ok("complete", id=handoff_id, by="builder", summary="Added --version.", source_refs=[pull := world.pull(ref)])
    builder.finish()
    keep("Ready for review", ref, "It has to meet")
    failing, failing_id = world.sent("Drop the old API")
    world.ok("reject", id=failing_id, by="builder", summary="I have no access to that service.")
    keep("An agent gives up", failing, "this needs you")
    keep("A draft to confirm", world.labelled("Tidy the docs", label="draft"), "here is a draft")
    world.advance(3600 - 60)
    world.run(60)
    keep("The daily summary", summary, "**Summary:**")
    github.merge(pull)
    keep("Verified", ref, "**Verified:**")

    text = "".join(f"# {kind}\n\n{body}\n\n" for kind, body in found.items())
    for pattern, constant in CHANGING.items():
        text = re.sub(pattern, constant, text)
    if os.environ.get("UPDATE_EXAMPLES"):
        EXAMPLES.write_text(text)
    assert text == EXAMPLES.read_text()
