"""What every flow works with."""

import threading
from dataclasses import dataclass, field
from functools import partial

from bot.clock import SYSTEM_CLOCK, Clock
from bot.domain.errors import Kind
from bot.domain.guard.record import ItemActs
from bot.domain.policy.model import Policy
from bot.environment import PREFIX, bad_setting, env_file, setup_step
from bot.files import read_text
from bot.github.connection import Connection
from bot.github.keys import load_key
from bot.github.reads import Reads
from bot.github.writes import Writes
from bot.settings import Settings
from bot.store.database import Store
from bot.terminals.machines import Machines


@dataclass
class Service:
    settings: Settings
    store: Store
    connection: Connection
    reads: Reads
    writes: Writes  # only `publish` uses it
    policy: Policy  # as in force: the file's, with the new names of renamed repositories
    written_policy: Policy
    machines: Machines
    dry_run: bool = False
    stopping: threading.Event = field(default_factory=threading.Event)
    renames: dict[str, str] = field(default_factory=dict)  # those that `policy` holds, as new name: old name

    @classmethod
    def open(cls, settings: Settings, store: Store, policy: Policy, *, dry_run: bool = False) -> "Service":
        """Put a service together: its connection to GitHub, its machines and its store."""
        connection = connect(settings, read_only=dry_run, clock=store.clock)
        machines = Machines(
            policy,
            settings.state_dir,
            hostname=settings.hostname,
            own_paths=settings.list_own_paths(),
            clock=store.clock,
        )
        reads = Reads(connection, partial(_read_agents_acts, store))
        return cls(settings, store, connection, reads, Writes(connection), policy, policy, machines, dry_run)

    @property
    def clock(self) -> Clock:
        """The clock that the store, the GitHub client and the machines all go by."""
        return self.store.clock

    def now(self) -> float:
        """Give the time, in seconds since the epoch."""
        return self.clock.now()

    def close(self) -> None:
        """Close its connections to machines and to GitHub."""
        self.machines.close()
        self.connection.close()


def _read_agents_acts(store: Store, ref: str) -> ItemActs:
    with store.read() as tx:
        return tx.meta.guard_acts.of(ref).get()


def require_app(settings: Settings) -> str:
    """Give the App's id, or refuse if none has been set up."""
    if not settings.app_id:
        raise bad_setting("APP_ID", f"is not set, in {env_file()} or the environment", setup_step())
    return settings.app_id


def connect(settings: Settings, *, read_only: bool = False, clock: Clock = SYSTEM_CLOCK) -> Connection:
    """Make the client with which the App reads and writes GitHub."""
    app_id = require_app(settings)
    if settings.private_key:
        key = load_key(settings.private_key, f"{PREFIX}PRIVATE_KEY")
    elif settings.private_key_path:
        name = f"{PREFIX}PRIVATE_KEY_PATH"
        text = read_text(settings.private_key_path, errors="replace", kind=Kind.INVALID_SETTINGS, fix=f"Check {name}.")
        key = load_key(text, name)
    else:
        raise bad_setting(
            "PRIVATE_KEY", f"is not set, nor is {PREFIX}PRIVATE_KEY_PATH", f"Set one of them in {env_file()}."
        )
    spacing = settings.write_spacing_seconds
    return Connection(app_id, key, settings.github_url, write_spacing=spacing, read_only=read_only, clock=clock)
