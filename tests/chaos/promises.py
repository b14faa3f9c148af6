"""What must hold after a chaos run. The agents' own logs say what was typed."""

import re
from collections import Counter
from contextlib import closing

from bot.flows.audit import export, verification
from bot.flows.audit.against_github import GitHubRecord
from bot.flows.sending.delivery import DOUBTS
from bot.flows.service import connect
from bot.github.reads import Reads
from bot.sandbox.stage import REPO
from bot.store.database import Store
from tests.chaos.storm import APPROVED, POOL_LABEL


def _agents(world):
    return [*world.agents.values(), *world.pool.agents()]


def _texts(world):
    return [text for agent in _agents(world) for text in (*agent.messages(), *agent.stray_keys())]


def typed(world):
    """How many briefs each item has had."""
    briefs = (text for text in _texts(world) if not text.startswith("Coordinator follow-up"))
    return Counter(ref for text in briefs for ref in re.findall(r"Task: (\S+)", text))


def left_unknown(world):
    doubted = {each["audit_id"] for each in world.audit("outcome") if each["outcome"] in DOUBTS}
    return len(doubted - {each["attempt"] for each in world.audit("lifecycle", step="receipt")})


def _stray_windows(world):
    names = world.tmux.run("list-windows", "-a", "-F", "#{session_name}/#{window_name}").split()
    own = world.read(lambda tx: [each.window.agent for each in tx.handoffs.in_pool("pool") if each.window.is_active])
    return list(Counter(name for name in names if name.startswith("pool/")) - Counter(own))


def unsettled(world, issues):
    """Labelled items that are still on their way, or have neither been sent nor been given a reason."""

    def is_settled(tx, ref):
        handoffs = tx.handoffs.of_task(ref)
        if any(each.state == "queued" or (each.terms.unattended and each.holds_agent) for each in handoffs):
            return False
        reason = tx.items.get(ref).reason
        return bool(handoffs) or (reason is not None and reason.kind != "gh_error")

    standing = [ref for ref, kind in issues.items() if kind != "withdrawn"]
    return world.read(lambda tx: [ref for ref in standing if not is_settled(tx, ref)])


def broken(world, issues):
    """Each promise, with the items that break it."""
    counts, on_record = typed(world), {record["item"] for record in world.audit("label")}
    deliveries = [each for each in world.github.deliveries if each.ok and each.action == "labeled"]
    acknowledged = {f"{REPO}#{each.payload['issue']['number']}" for each in deliveries}
    handoffs = world.read(lambda tx: {ref: tx.handoffs.of_task(ref) for ref in issues})
    lost = {each["item"] for each in world.audit("lifecycle", step="lose")}  # a pool starts those once more
    unsent = {ref: found for ref, found in handoffs.items() if not counts[ref]}
    reasons = world.read(lambda tx: {ref: tx.items.get(ref).reason for ref in unsent})
    with closing(connect(world.settings, read_only=True)) as connection, Store(world.settings) as store:
        witness = GitHubRecord(Reads(connection))
        verified = verification.verify(export.Stored(store), verification.public_key(store), witness)
    return {
        "acknowledged and lost": sorted(acknowledged - on_record),
        "typed twice": [ref for ref, count in counts.items() if count > 1 + (ref in lost and issues[ref] == POOL_LABEL)]
        + [line for line, count in Counter(text.split("\n")[0] for text in _texts(world)).items() if count > 1],
        "windows that no handoff has": _stray_windows(world),
        "typed without authority": [ref for ref in counts if issues[ref] not in APPROVED],
        "typed into a busy agent": [agent.target for agent in _agents(world) if agent.stray_keys()],
        "typed with no attempt on record": sorted(counts.keys() - {each["item"] for each in world.audit("attempt")}),
        "reported delivered, and not typed": sorted(
            {record["item"] for record in world.audit("outcome", outcome="delivered")} - counts.keys()
        ),
        "unsent with no reason": [
            ref
            for ref, found in unsent.items()
            if issues[ref] != "withdrawn" and not reasons[ref] and not (found and found[-1].reason)
        ],
        "more than one status comment": [
            ref for ref in issues if sum("<sub>As of" in body for body in world.comments(ref)) > 1
        ],
        "audit faults": [verified["first_bad"]] * bool(verified["first_bad"])
        + [finding for finding in verified["github"]["findings"] if finding["kind"] != "missing_event"],
    }
