"""Finding out what the readers of an item may not see, and taking it out of Coordinator's words."""

from bot.domain.agents import Session
from bot.domain.errors import Kind
from bot.domain.posts import privacy
from bot.domain.posts.privacy import Places, Readers
from bot.domain.refs import repo_of
from bot.flows.service import Service
from bot.github.errors import GitHubError
from bot.store.database import Transaction

MOST_LOOKUPS = 20  # for one comment. A repository that is not looked up does not count as public


def for_readers(service: Service, ref: str, text: str) -> str:
    """Take out of a text what the item's readers may not see. It may ask GitHub, so it is not for a transaction."""
    with service.store.read() as tx:
        record = tx.items.get(ref)
        places = _gather_private_places(service, tx, ref)
    visible = {repo_of(name) for name in record.names}
    private = set[str]()
    named = dict.fromkeys(privacy.repositories_named(text))
    others = [repo for repo in named if repo not in visible and service.policy.covers(repo)]
    private.update(others[MOST_LOOKUPS:])
    for repo in others[:MOST_LOOKUPS]:
        try:
            (private if service.reads.repository(repo).is_private else visible).add(repo)
        except GitHubError as error:
            if error.transient or error.retry_after:
                raise
            if error.kind != Kind.NOT_FOUND or repo in service.policy.repos:
                private.add(repo)
    return privacy.for_readers(text, places, Readers(privacy.web_host(record.url), visible, private))


def _gather_private_places(service: Service, tx: Transaction, ref: str) -> Places:
    policy = service.policy
    settings = service.settings
    handoffs = tx.handoffs.of_task(ref)
    surveys = filter(None, map(tx.sightings.get, {"local", *policy.machines}))
    sightings = [(name, sighting) for survey in surveys for name, sighting in survey.agents.items()]
    sessions: list[tuple[str | None, Session]] = [(name, sighting.session) for name, sighting in sightings]
    sessions += [(handoff.agent, handoff.session) for handoff in handoffs if handoff.session]
    panes: dict[str, str | None] = {
        agent.pane: name for name, agent in policy.agents.items() if agent.pane and ":" in agent.pane
    }
    for name, session in sessions:
        ways = session.address, f"{session.machine}/{session.agent_id}"
        panes |= dict.fromkeys(ways, None if not name or "/" in name else name)
    machines = policy.machines.values()
    hosts = [settings.hostname, *(session.host for _, session in sessions if session.harness != "inbox")]
    hosts += [host.rpartition("@")[2] for machine in machines for host in (machine.ssh, machine.runs_on) if host]
    artifacts = [artifact for handoff in handoffs for artifact in handoff.brief.artifacts]
    artifacts += [artifact for each in handoffs if each.work.evidence for artifact in each.work.evidence.artifacts]
    return Places(
        panes=panes,
        hosts=hosts,
        sockets=[machine.socket for machine in machines if machine.socket],
        checkouts=[sighting.cwd for _, sighting in sightings if sighting.cwd],
        files=[str(settings.state_dir), *(artifact.path for artifact in artifacts)],
    )
