"""The App: the one that the settings name, one that the owner brings, or a new one."""

import os
import re
import secrets
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any

from bot.domain.errors import Refusal, invalid
from bot.environment import PREFIX, own_settings, saved_settings
from bot.flows.service import connect
from bot.flows.setup.choices import Choices, Person, Registration
from bot.flows.setup.env_file import EnvFile
from bot.github import site
from bot.github.manifest import NewApp, convert_manifest, public_account_type
from bot.github.reads import Reads
from bot.settings import Settings, load_settings
from bot.urls import plain_url

_CREDENTIALS = ("PRIVATE_KEY", "PRIVATE_KEY_PATH", "WEBHOOK_SECRET")


def owning_org(choices: Choices, repos: Sequence[str], person: Person) -> str | None:
    """The organization that a new App must belong to, as a private App can be installed only on its own account."""
    settings = load_settings()
    if choices.app_id or settings.app_id:
        return choices.org
    owners = sorted({name.partition("/")[0].lower() for name in (*repos, *filter(None, [choices.org]))})
    if len(owners) > 1:
        message = f"A new App can be installed on one account, but these are named: {', '.join(owners)}."
        raise invalid(message, "Name one account's repositories, or make a public App and give its --app-id.")
    if choices.org:
        return choices.org
    if owners and (kind := public_account_type(choices.github_url or settings.github_url, owners[0])):
        return owners[0] if kind == "Organization" else None
    if owners:
        person.tell(f"GitHub does not say whether {owners[0]} is an organization. If it is, name it with --org.")
    return person.ask("Organization that is to own the App (empty: your own account)").removeprefix("@") or None


def obtain(choices: Choices, person: Person, env: EnvFile, browser: ExitStack) -> Settings:
    """Give the settings, once they hold an App whose key GitHub takes. A new App's pages last as long as `browser`."""
    flags = {"GITHUB_URL": choices.github_url, "APP_ID": choices.app_id, "PRIVATE_KEY": choices.private_key}
    values = {name: value for name, value in flags.items() if value}
    env.clear_way(env.differing(values))
    settings = load_settings(**{name.lower(): value for name, value in values.items()})
    # The owner's token belongs to one store, and the App to one GitHub: a shell without these variables needs them too.
    inherited = {
        "GITHUB_URL": settings.github_url,
        "STATE_DIR": str(settings.state_dir),
        "POLICY": str(settings.policy),
    }
    exported, saved = own_settings(os.environ), saved_settings()
    values |= {name: value for name, value in inherited.items() if exported.get(name) and not saved.get(name)}
    if not settings.app_id:
        _create(settings, values, choices, person, env, browser)
        return load_settings()
    with closing(connect(settings, read_only=True)) as connection:
        person.tell(f"Using the App {Reads(connection).app().html_url}")
    if choices.webhook_url and not settings.webhook_secret:
        person.tell(
            "The App exists, so --webhook-url changes nothing. On its settings page, set the webhook's URL and a "
            f"secret, and save that secret as {PREFIX}WEBHOOK_SECRET."
        )
    env.save(values)
    return load_settings()


def _create(
    settings: Settings, values: dict[str, str], choices: Choices, person: Person, env: EnvFile, browser: ExitStack
) -> None:
    for name in _CREDENTIALS:
        if getattr(settings, name.lower()):
            message = f"There is a {name.lower().replace('_', ' ')} but no App id."
            raise invalid(message, f"Add --app-id. To make a new App, leave out {PREFIX}{name} and --private-key.")
    org = choices.org or ""
    hook = choices.webhook_url or person.ask("Public URL of this service, for webhooks (empty: poll GitHub instead)")
    manifest = _manifest(choices.name, hook and _webhook_url(hook), site.web_url(settings.github_url))
    url = site.registration_url(settings.github_url, org or None)
    apps_page = url.removesuffix("/new")
    recovery = _say_how_to_recover(manifest["name"], apps_page)

    def redeem(code: str) -> NewApp:
        """GitHub gives the key only once, so it is saved before anything else happens."""
        try:
            new = convert_manifest(settings.github_url, code)
        except Refusal as refusal:
            message = f'{refusal.reason.message} GitHub has made the App "{manifest["name"]}" all the same.'
            raise Refusal(refusal.kind, message, recovery) from None
        secret = {"WEBHOOK_SECRET": new.webhook_secret} if hook and new.webhook_secret else {}
        env.save(values | {"APP_ID": str(new.id), "PRIVATE_KEY": new.pem.strip()} | secret)
        return new

    new = browser.enter_context(person.register(Registration(manifest, url, org, apps_page, recovery, redeem)))
    person.tell(f"Created the App {new.html_url} and saved its key in {env.path}.")


def _say_how_to_recover(name: str, apps_page: str) -> str:
    """Say how to go on with an App whose key never arrived. Only the key's answer would have told its final name."""
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
    return (
        f'Open "{name}" at {apps_page}/{slug} (or at {apps_page}, if you renamed it). Generate a private key there, '
        "and run `coordinator setup` as before, with `--app-id ID --private-key FILE`. Or delete it, and start again."
    )


def _manifest(name: str | None, webhook_url: str, home_page: str) -> dict[str, Any]:
    manifest = site.manifest()
    # Names are unique across all of GitHub.
    manifest |= {"name": name or f"{manifest['name']} {secrets.token_hex(3)}", "url": home_page}
    if webhook_url:
        return manifest | {"hook_attributes": {"url": webhook_url, "active": True}}
    del manifest["default_events"]  # GitHub refuses events without a webhook
    return manifest


def _webhook_url(text: str) -> str:
    try:
        text = plain_url(text if "://" in text else f"https://{text.strip()}", with_login=True)
    except ValueError:
        raise invalid(f"{text[:200]!r} is not a URL for webhooks.", "Write it as https://HOST/webhook.") from None
    return text if text.endswith("/webhook") else f"{text}/webhook"
