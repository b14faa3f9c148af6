"""Signing and acting from the dashboard at a phone's width, in Chromium with its virtual authenticator."""

import json
import os
import re
import subprocess
from pathlib import Path

from playwright.sync_api import expect

from bot.sandbox.stage import OWNER, free_port
from tests.support import extras
from tests.support.browser import enter_token


def sign_in(world, page, path="/", who="owner"):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(world.settings.origin + path)
    enter_token(page, world.token(who))


def fits(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)
    return page.evaluate("document.documentElement.scrollWidth") <= 360


def test_enrol_sign_three_briefs_with_one_touch_answer_and_allow(world, page, local, touches):
    agent = world.agent(github=OWNER)
    agent.hold()
    world.start()
    page.goto(local("passkey", "add")["links"][0])
    page.get_by_role("button", name="Create a passkey").click()
    page.get_by_text("The passkey is enrolled").wait_for()
    assert local("passkey", "add")["error"]["kind"] == "not_confirmed"
    world.ok("cancel", id=world.ok("report")["needs_owner"][0]["id"])

    refs = [
        world.labelled(title, "`<script>document.title=1</script>`") for title in ("One", "Two", "Three", "Not mine")
    ]
    for ref in refs:
        world.wait_for(ref, "queued", "not_confirmed")
    sign_in(world, page, "/sign")
    assert page.locator("blockquote", has_text="<script>document.title=1</script>").count() == 4 and fits(page, "sign")
    for title in ("One", "Two", "Three"):
        page.get_by_label(f"Brief: {title}").check()
    page.get_by_role("button", name="Sign what is ticked").click()
    page.get_by_text("Signed 3.").wait_for()
    handoff_id = world.wait_for(refs[0], "sent")["handoff_id"]
    world.wait_for(refs[2], "queued", "agent_busy")
    assert world.status(refs[3])["reason"]["kind"] == "not_confirmed"
    assert len(touches) == 1

    world.ok("ask", id=handoff_id, by="builder", text="Keep <b>the old flag</b>?")
    agent.finish()
    page.get_by_role("link", name="Inbox").click()
    page.get_by_text("Keep <b>the old flag</b>?", exact=True).wait_for()
    page.get_by_label("Your answer").fill("Yes, keep it.")
    assert fits(page, "question")
    page.get_by_role("button", name="Answer").click()
    world.until(lambda: "> Yes, keep it." in agent.messages()[-1], explain=page.content)
    world.until(lambda: world.status(refs[0])["attempts"][-1]["outcome"])

    hook = {"by": "builder", "key": "1", "tool": "Bash", "text": "make deploy"}
    world.ok("permission", **hook)
    page.get_by_role("button", name="Show 1 new").click()
    page.get_by_text("make deploy", exact=True).wait_for()
    assert fits(page, "request")
    page.get_by_role("button", name="Allow").click()
    page.get_by_text("Signed, and done.").wait_for()
    assert (world.ok("permission", **hook)["decision"], len(touches)) == ("allow", 3)
    assert local("audit", "verify")["assertions"] == 5

    write = {"file_path": "notes.txt", "content": "\n".join(f"Line {number}" for number in range(300))}
    world.ok("permission", by="builder", key="2", tool="Write", text=json.dumps(write))
    assert world.refused("allow", id=world.status(refs[0])["permission_requests"][0]["id"]) == "not_confirmed"
    page.get_by_role("link", name="Sign", exact=True).click()
    entry = page.locator(".signable", has_text="The agent asks to use Write")
    expect(entry.get_by_text("notes.txt", exact=True)).to_be_visible()
    assert entry.bounding_box()["height"] < 740


def test_the_manuals_proxy_carries_a_passkey_over_https(world, page, local, touches):
    manual = (Path(__file__).parents[2] / "docs/passkeys.md").read_text()
    site, port = re.search(r"```caddyfile\n(.*?)```", manual, re.DOTALL)[1], free_port()
    site = site.replace("coordinator.example.com", f"localhost:{port}").replace(":8000", f":{world.settings.port}")
    options = "admin off\nskip_install_trust\nauto_https disable_redirects\ndefault_bind 127.0.0.1"
    (world.folder / "Caddyfile").write_text(f"{{\n{options}\n}}\n{site}")
    world.variables["PUBLIC_URL"] = f"https://localhost:{port}"
    agent = world.agent(github=OWNER)
    world.start()
    log = world.folder / "caddy.log"
    with log.open("w") as said:
        home = {"HOME": str(world.folder)}
        proxy = subprocess.Popen([extras.program("caddy"), "run"], cwd=world.folder, env=home, stderr=said)
    try:
        world.until(lambda: "certificate obtained" in log.read_text(), explain=log.read_text)
        page.goto(local("passkey", "add")["links"][0])
        page.get_by_role("button", name="Create a passkey").click()
        page.get_by_text("The passkey is enrolled").wait_for()
        world.wait_for_comment(world.labelled("One"), f"https://localhost:{port}/sign")
        sign_in(world, page, "/sign")
        page.get_by_label("Brief: One").check()
        page.get_by_role("button", name="Sign what is ticked").click()
        page.get_by_text("Signed 1.").wait_for()
        world.until(agent.messages)
        assert len(touches) == 1 and page.context.cookies()[0]["secure"]
    finally:
        proxy.kill()
        proxy.wait()
