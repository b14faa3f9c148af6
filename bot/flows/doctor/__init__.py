"""Everything that a handoff depends on, checked one by one. It creates, posts and types nothing."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.domain.errors import Refusal
from bot.domain.policy.model import Policy
from bot.environment import config_dir
from bot.flows.doctor import agents, app, host, people, pools, service
from bot.flows.doctor.findings import Finding, checked, ok, refused, skipped
from bot.flows.policy.loading import read_policy, with_renames
from bot.flows.service import Service, connect
from bot.github.reads import Reads
from bot.settings import Settings, load_settings
from bot.store.database import Store
from bot.terminals.machines import Machines


def examine_pools(policy: Policy, *, in_service: bool = False) -> list[Finding]:
    """Check only the pools of a policy, as `setup` does. A service that it has just started checks them itself."""
    if in_service and policy.pools and (own := service.ask()[1]):
        return [each for each in own if each.name.startswith(("pool ", "confinement ")) or each.status == "failed"]
    settings = load_settings()
    with _open_machines(settings, policy) as machines:
        return list(pools.check_pools(settings, policy, machines))


@contextmanager
def _open_machines(settings: Settings, policy: Policy) -> Iterator[Machines]:
    """Their files go in a temporary folder, so that a check does not make the state folder."""
    with TemporaryDirectory() as folder:
        machines = Machines(policy, Path(folder), hostname=settings.hostname, own_paths=settings.list_own_paths())
        with closing(machines):
            yield machines


def examine() -> Iterator[Finding]:
    """Run every check, each as far as those before it allow."""
    try:
        settings = load_settings()
    except Refusal as refusal:
        yield refused("settings", refusal.reason)
        yield skipped("all else", "the settings")
        return
    yield from checked(
        "settings", host.settings(settings), f"They can be read. The configuration folder is {config_dir()}."
    )
    policy = store = None
    with ExitStack() as stack:
        try:
            policy = read_policy(settings.policy)
            yield from checked("policy", host.policy(settings, policy), f"{settings.policy} is valid.")
        except Refusal as refusal:
            yield refused("policy", refusal.reason)
        try:
            store = stack.enter_context(Store(settings, create=False))
            with store.read() as tx:
                policy = policy and with_renames(policy, tx.meta.renames.get())
            yield from checked("database", host.database(settings, store))
        except Refusal as refusal:
            store = None
            yield refused("database", refusal.reason)
        answers, own = service.ask()
        yield answers
        if own:  # these include the agents, as the service reaches them
            yield from own
            yield from service.compare_environments(settings, policy, own) if policy else ()
        elif policy:
            yield from agents.examine(settings, policy, stack.enter_context(_open_machines(settings, policy)))
        else:
            yield skipped("agents", "the policy")
        try:
            connection = stack.enter_context(closing(connect(settings, read_only=True)))
            reads = Reads(connection)
            yield ok("key", f"GitHub takes it as the key of {reads.app().html_url}")
        except Refusal as refusal:
            yield refused("key", refusal.reason)
            yield skipped("GitHub", "the App's key")
            return
        yield from checked("webhook", app.webhook(settings, reads))
        if not policy:
            yield skipped("repositories", "the policy")
            return
        yield from checked("permissions", app.permissions(reads, policy), "The App has those that it needs.")
        try:
            installed = sorted(found.name for found in reads.repositories() if policy.covers(found.name))
        except Refusal as refusal:
            yield refused("installation", refusal.reason)
            yield skipped("repositories", "the installation")
            return
        yield from checked("installation", app.installation(reads, policy, installed))
        if not installed:
            yield skipped("repositories", "the installation")
            return
        yield from checked("graphql", app.graphql(connection, installed[0]))
        yield from checked("labels", app.labels(settings, reads, policy, installed), "Each authorizing label exists.")
        if not store:
            yield skipped("approvers", "the database")
            return
        here = stack.enter_context(closing(Service.open(settings, store, policy, dry_run=True)))
        yield from checked("approvers", people.approvers(here, installed), f"{', '.join(policy.approvers)}.")
        if not any(finding.name == "logins" for finding in own):
            yield from people.check_logins(here, installed)
