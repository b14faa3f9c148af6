"""From nothing to a working configuration. Each step saves its result, so a second run goes on from there."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from bot.domain.errors import Refusal
from bot.domain.policy.model import Policy
from bot.environment import PREFIX
from bot.flows import tokens
from bot.flows.policy.loading import read_policy
from bot.flows.policy.missing_labels import MissingLabel, missing_labels
from bot.flows.service import connect
from bot.flows.setup import app, issue_form, passkey, policy_file, user_service
from bot.flows.setup.choices import Choices, Person
from bot.flows.setup.env_file import EnvFile
from bot.flows.setup.installation import wait_for_installation
from bot.github.reads import App, Reads
from bot.settings import Settings, load_settings
from bot.store.database import Store


@dataclass(frozen=True)
class Outcome:
    app: App
    policy: Policy
    webhooks: bool
    files: dict[str, str]  # a path, and what became of it
    labels: list[MissingLabel]
    needs_passkey: bool
    service: user_service.Installed


def set_up(choices: Choices, person: Person) -> Outcome:
    """What can be refused is refused first, so that no App is made in vain."""
    env = EnvFile(person, overwrite=choices.overwrite)
    path = load_settings().policy
    kept = read_policy(path) if path.exists() and not choices.replaces_policy else None
    choices = replace(choices, org=app.owning_org(choices, choices.repos or (kept.repos if kept else ()), person))
    if not kept:
        policy_file.check(choices, person)
    issue_form.check(choices)
    user_service.check(choices)
    user_service.prepare_store(load_settings(), choices, person)

    with ExitStack() as stack:
        with ExitStack() as browser:
            settings = app.obtain(choices, person, env, browser)
            connection = stack.enter_context(closing(connect(settings, read_only=True)))
            reads = Reads(connection)
            installed = wait_for_installation(reads, choices, person)
        if kept:
            files = {str(path): "kept" if choices.service else "kept; --overwrite writes a new one"}
        else:
            files = policy_file.write(settings, connection, installed, choices, person)
        policy = read_policy(path)
        files |= issue_form.offer(policy, choices, person)
        _issue_owner_token(settings, policy, env, person)
        files = {str(env.path): "written" if env.changed else "kept"} | files
        labels = missing_labels(reads, policy, installed, settings.github_url)
        own_app = reads.app()
    needs_passkey = passkey.offer(settings, policy, installed, person)
    service = user_service.offer(settings, policy, choices, person)
    webhooks = bool(settings.webhook_secret)
    return Outcome(own_app, policy, webhooks, files | service.files, labels, needs_passkey, service)


def _issue_owner_token(settings: Settings, policy: Policy, env: EnvFile, person: Person) -> None:
    with Store(settings) as store:
        with store.read() as tx:
            holder = tx.tokens.caller(settings.token) if settings.token else None
        if holder and holder.role == "owner":
            return
        try:
            env.clear_way(["TOKEN"] if settings.token else [])
        except Refusal as refusal:
            person.tell(f"{PREFIX}TOKEN is not an owner's token of this service. {refusal.reason.next_step}")
            return
        people = policy.approver_logins
        login = people[0] if len(people) == 1 else person.ask("Your own login on GitHub, whose token this is") or None
        env.save({"TOKEN": tokens.create(store, settings, "owner", login=login).secret})
