"""Every route, with no token and with each role."""

from bot.domain.operations import OPERATIONS
from bot.web.dashboard import PAGES

OWNER_ONLY = {
    "allow",
    "deny",
    "pause",
    "policy_check",
    "audit_erase",
    "passkey_add",
    "passkey_remove",
    "confirm",
    "resend",
    "reply",
    "revise",
    "retry",
    "waive",
}
READING = {"whoami", "agents", "status", "list", "search", "events", "context"}
AUDITING = {"report", "audit_labels", "audit_comment", "passkey_list"}
SHARED_WORK = {"draft", "offer", "cancel", "verify", "capture", "inbox"}
MAY = {
    "auditor": READING | AUDITING | {"policy_check"},
    "coordinator": READING | AUDITING | SHARED_WORK | {"inspect", "await", "send", "label", "comment", "issue"},
    "builder": READING | SHARED_WORK | {"accept", "reject", "heartbeat", "complete", "fail", "ask", "permission"},
    "owner": set(OPERATIONS) - {"permission"},
}


def test_each_operation_admits_its_roles_and_no_other(world, builder):
    world.start()
    assert set(OPERATIONS) - MAY["coordinator"] - MAY["builder"] == OWNER_ONLY
    for name in OPERATIONS:
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            assert world.http("POST", f"/api/{name}", headers=headers).status_code == 401, name
        for who, allowed in MAY.items():
            status = world.http("POST", f"/api/{name}", by=who, json={"no_such_field": 1}).status_code
            assert status == (400 if name in allowed else 403), (name, who)


def test_pages_and_metrics_need_an_overseers_token(world, builder):
    world.start()
    for path in [*(page.replace("{ref:path}", "octo-owner/app%231") for page in PAGES), "/metrics"]:
        statuses = [world.http("GET", path, by=who).status_code for who in (None, *MAY)]
        assert statuses == [401, 200, 200, 403, 200], path
    assert world.http("POST", "/logout").status_code == 401
    assert [world.http("GET", path).status_code for path in ("/healthz", "/login")] == [200, 200]


def test_an_agent_sees_and_steps_only_its_own_handoffs(world, builder):
    world.agent("other", via="inbox", in_rule=False)
    world.start()
    ref, handoff_id = world.sent()
    for command in ("accept", "reject", "cancel"):
        assert world.refused(command, id=handoff_id, by="other") == "forbidden"
    assert world.refused("status", ref=ref, by="other") == "forbidden"
    assert world.ok("list", by="other")["handoffs"] == world.ok("events", by="other")["events"] == []
    posing = world.http("POST", "/api/accept", by="other", headers={"X-Coordinator-Agent": "builder"})
    assert posing.status_code == 403
