"""A label goes in; a brief, a signed comment and an audit trail come out."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.domain.values import iso
from bot.sandbox.stage import LABEL, OWNER, REPO
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

SIGNATURE = "-- Coordinator (automated; not the owner)"


def test_a_label_is_delivered_once_signed_and_audited(either_world):
    world = either_world
    builder = world.agent()
    world.start()
    ref = world.labelled("Add a --version flag", "It should print the version.")
    status = world.wait_for(ref, "sent")
    comment = world.wait_for_comment(ref, "sent")
    world.settle()

    [message] = builder.messages()
    assert "> It should print the version." in message
    assert status["handoff_id"] in message
    assert world.comments(ref) == [comment]
    assert comment.endswith(SIGNATURE)
    assert all(check["ok"] for check in status["checks"])
    [attempt], [outcome] = world.audit("attempt"), world.audit("outcome")
    assert attempt["audit_id"] == outcome["audit_id"]
    assert attempt["authorized_by"]["labeled_by"] == OWNER
    assert outcome["outcome"] == "delivered"


def test_a_separate_process_goes_from_label_to_audit(world, builder):
    world.start(process=True)
    ref, handoff_id = world.sent("A title that the log must not hold")
    comment = world.wait_for_comment(ref, "`sent`")

    assert len(builder.messages()) == 1
    assert "coordinator:seal" in comment
    assert json.loads(world.cli("status", ref, "--json").stdout)["handoff_id"] == handoff_id
    phases = {json.loads(line)["phase"] for line in world.cli("audit", "export").stdout.splitlines()}
    assert {"label", "attempt", "outcome", "gh"} <= phases
    assert world.cli("audit", "verify").returncode == 0
    log = world.log_path.read_text()
    assert all(json.loads(line)["event"] for line in log.splitlines())
    secrets = [world.token("owner"), world.github.webhook_secret, world.github.private_key[40:80], "ghs_", "A title"]
    assert not [secret for secret in secrets if secret in log]


def test_ten_concurrent_deliveries_give_one_prompt_and_one_comment(world, builder):
    world.start()
    with world.github.webhooks_dropped():
        ref = world.labelled()
    payload = {
        "action": "labeled",
        "repository": {"full_name": REPO},
        "issue": {"number": 1, "updated_at": iso(world.now())},
        "label": {"name": LABEL},
        "sender": {"id": world.github.user(OWNER).id},
    }
    with ThreadPoolExecutor(10) as pool:
        assert {answer.status_code for answer in pool.map(world.post_webhook, ["issues"] * 10, [payload] * 10)} == {202}
    world.wait_for_comment(ref, "`sent`")
    world.github.redeliver()
    world.settle()
    assert (len(builder.messages()), len(world.comments(ref))) == (1, 1)


def test_a_kill_between_attempt_and_outcome_is_uncertain_and_not_typed_again(world, builder):
    builder.swallow_next()  # with no receipt to find, the service stays between the two
    world.start(process=True)
    ref = world.labelled()
    eventually(builder.swallowed)
    world.kill()
    assert (len(world.audit("attempt")), world.audit("outcome")) == (1, [])

    world.start(process=True)
    world.wait_for(ref, "uncertain", "unknown_delivery")
    world.github.redeliver()
    world.wait_for_comment(ref, "/handoff resend")
    world.settle()
    assert (len(builder.swallowed()), builder.messages()) == (1, [])


def test_stopping_the_service_records_the_send_in_progress(world, builder):
    builder.swallow_next()
    world.start(process=True)
    world.labelled()
    eventually(builder.swallowed)
    process = world.process
    world.stop()
    assert process.returncode == 0
    assert [record["outcome"] for record in world.audit("outcome")] == ["agent_prompt_stalled"]


def test_the_next_step_of_an_agents_context_runs_as_it_is_written(world, builder):
    world.start()
    _, handoff_id = world.sent()
    command = world.ok("context", by="builder")["next_step"].split("`")[1]
    done = world.cli(*command.split()[1:], by=None)
    assert (done.returncode, done.stderr) == (0, "") and handoff_id in done.stdout


def test_eight_issues_and_an_owner_who_walks_away(world):
    site = "octo-owner/site"
    world.add_repo(site)
    agents = {
        name: world.agent(name, github=f"octo-{name}", repos=[repo])
        for name, repo in [("first", REPO), ("second", REPO), ("third", site)]
    }
    world.rule.update({"verify": "merge", "fix_ci": 2})
    for agent in agents.values():
        agent.hold()
    world.start(process=True)
    titles = ["question", "red", "review", "plain", "restart", "limit", "silent", "last"]
    refs = {}
    for number, title in enumerate(titles):  # one at a time: labels of the same moment may go in either order
        refs[title] = world.labelled(title, repo=REPO if number < 5 else site)
        eventually(lambda title=title: world.status(refs[title])["state"])

    def begun(title):
        status = world.wait_for(refs[title], "sent")
        return status["handoff_id"], status["agent"], agents[status["agent"]]

    def done(title, name, pull=None):
        pull = pull or world.pull(refs[title], by=f"octo-{name}")
        world.wait_for(refs[title], "completed")
        agents[name].finish()
        world.github.merge(pull)

    def told(agent, words):
        eventually(lambda: words in agent.messages()[-1], explain=agent.screen)

    handoff_id, name, agent = begun("question")
    world.ok("ask", id=handoff_id, by=name, text="Which flag?")
    agent.finish()
    world.wait_for_comment(refs["question"], "Which flag?")

    _, red_name, red_agent = begun("red")
    world.stop()
    world.github.comment(refs["question"], f"/handoff reply {handoff_id} The short one.")
    pull = world.pull(refs["red"], by=f"octo-{red_name}", check="failed")
    world.start(process=True)
    world.wait_for(refs["red"], "accepted", "agent_busy")  # only once it is queued does a follow-up go first
    red_agent.finish()
    told(agent, "The short one.")
    done("question", name)
    told(red_agent, "These checks failed")
    world.github.push(pull)
    world.github.set_check(pull, "tests", "passed")
    done("red", red_name, pull)

    _, name, agent = begun("review")
    pull = world.pull(refs["review"], by=f"octo-{name}")
    world.github.review(pull, "changes_requested", "Add a test.")
    world.wait_for(refs["review"], "accepted", "agent_busy")
    agent.finish()
    told(agent, "Add a test.")
    world.github.push(pull)
    done("review", name, pull)
    done("plain", begun("plain")[1])
    begun("restart")[2].restart()

    handoff_id, name, agent = begun("limit")
    agent.hit_limit()
    world.wait_for_comment(refs["limit"], "needs you")
    agent.finish()
    world.github.comment(refs["limit"], f"/handoff reply {handoff_id} continue")
    told(agent, "> continue")
    done("limit", name)
    world.ok("reject", id=begun("silent")[0], by=name, summary="I have no access.")
    agent.finish()
    done("last", begun("last")[1])

    for title, ref in refs.items():
        end = {"restart": "failed", "silent": "rejected"}.get(title, "verified")
        world.wait_for(ref, end)
        assert end == "verified" or "`/handoff retry`" in world.wait_for_comment(ref, "needs you")
    typed = [text for agent in agents.values() for text in agent.messages()]
    assert len(typed) == len(set(typed)) == 8 + 4
    assert not any(f"{REPO}#" in text for text in agents["third"].messages())
    assert not any(site in text for name in ("first", "second") for text in agents[name].messages())
    assert not any(agent["holding"] for agent in world.ok("agents")["agents"])
