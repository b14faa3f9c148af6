"""The main job against a GitHub that this project did not write. docs/development.md says how to install it."""

import json
import os
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from bot.sandbox.stage import LABEL, OWNER, REPO, free_port
from tests.support.waiting import eventually

pytestmark = pytest.mark.opt_in


class GapFiller(BaseHTTPRequestHandler):
    """Passes all on, but for what the emulator lacks: GraphQL and the list of an installation's repositories."""

    def answer(self):
        body, upstream = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.server.upstream
        if self.path.startswith("/installation/repositories"):
            status, data = 200, {"repositories": [upstream.get(f"/repos/{REPO}").json()]}
        elif self.path == "/graphql":
            status, data = 200, {"data": {"repository": self.graphql(json.loads(body))}}
        else:
            headers = {name: self.headers[name] for name in ("Authorization", "Content-Type") if name in self.headers}
            reply = upstream.request(self.command, self.path, content=body, headers=headers)
            status, data = reply.status_code, reply.json()
        content = json.dumps(data).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def graphql(self, request):
        upstream, nothing = self.server.upstream, {"nodes": [], "pageInfo": {"hasNextPage": False}}
        issue = upstream.get(f"/repos/{REPO}/issues/{request['variables']['number']}").json()
        lists = ("userContentEdits", "timelineItems", "comments", "closedByPullRequestsReferences")
        text = {"__typename": "Issue", "title": issue["title"], "body": issue["body"], "lastEditedAt": None}
        return {
            "databaseId": upstream.get(f"/repos/{REPO}").json()["id"],
            "issueOrPullRequest": text | dict.fromkeys(lists, nothing),
        }

    do_GET = do_POST = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def emulator(world):
    """A client that acts as the owner."""
    program = os.environ.get("EMULATE") or pytest.skip("EMULATE does not name the program")
    app = {
        "app_id": world.github.app_id,
        "slug": "coordinator",
        "name": "Coordinator",
        "private_key": world.github.private_key,
        "permissions": {"issues": "write", "pull_requests": "write", "metadata": "read"},
        "events": ["issues", "issue_comment"],
        "webhook_url": world.github.webhook_url,
        "webhook_secret": world.github.webhook_secret,
        "installations": [{"installation_id": 100, "account": OWNER}],
    }
    logins = (OWNER, "stranger")
    seed = {
        "tokens": {login: {"login": login} for login in logins},
        "github": {"users": [{"login": login} for login in logins], "repos": [{"owner": OWNER, "name": "app"}]},
    }
    seed["github"]["apps"] = [app]
    (world.folder / "seed.json").write_text(json.dumps(seed))
    url = f"http://127.0.0.1:{(port := free_port())}"
    argv = [program, "start", "--service", "github", "--host", "127.0.0.1", "--port", str(port), "--seed", "seed.json"]
    with (
        subprocess.Popen([*argv, "--base-url", url], cwd=world.folder, stdout=subprocess.DEVNULL) as process,
        httpx.Client(base_url=url, headers={"Authorization": f"Bearer {OWNER}"}, trust_env=False) as client,
        ThreadingHTTPServer(("127.0.0.1", 0), GapFiller) as filler,
    ):

        def is_up():
            with suppress(httpx.TransportError):
                return client.get(f"/repos/{REPO}").is_success

        filler.upstream = client
        threading.Thread(target=filler.serve_forever, daemon=True).start()
        world.variables["GITHUB_URL"] = f"http://127.0.0.1:{filler.server_port}"
        try:
            eventually(is_up)
            yield client
            world.stop()
        finally:
            filler.shutdown()
            process.terminate()


def test_a_strangers_label_is_refused_and_the_owners_is_delivered(world, builder, emulator):
    world.start(process=True)
    for number, who in enumerate(("stranger", OWNER), 1):
        emulator.post(f"/repos/{REPO}/issues", json={"title": f"From {who}", "body": "Do it."}).raise_for_status()
        headers = {"Authorization": f"Bearer {who}"}
        emulator.post(f"/repos/{REPO}/issues/{number}/labels", json={"labels": [LABEL]}, headers=headers)
    world.wait_for(f"{REPO}#1", None, "authorization_missing")
    world.wait_for(f"{REPO}#2", "sent")
    [comment] = eventually(lambda: emulator.get(f"/repos/{REPO}/issues/2/comments").json())
    assert world.ok("audit comment", url=comment["html_url"])["verdict"] == "genuine"
    assert [f"> From {OWNER}" in message for message in builder.messages()] == [True]
