"""A copy of the store for a dry run, which is thrown away at its end."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.clock import Clock
from bot.settings import Settings
from bot.store import copying, database, schema
from bot.store.backends.backend import Signals
from bot.store.database import KEY_FILE, Store
from bot.store.errors import as_refusal


@contextmanager
def scratch_copy(settings: Settings, clock: Clock) -> Iterator[Store]:
    """Give a copy of the store in a temporary folder, or an empty store if there is none.

    The real store is only read. One from an earlier release is not even brought up to date.
    """
    with TemporaryDirectory(prefix="coordinator-dry-run-") as folder:
        if has_store := database.exists(settings):
            shutil.copy(settings.state_dir / KEY_FILE, folder)
        with Store(settings.model_copy(update={"state_dir": Path(folder), "database_url": None}), clock) as copy:
            if has_store:
                _copy_real_tables(copy, settings)
            yield copy


def _copy_real_tables(copy: Store, settings: Settings) -> None:
    real = database.open_backend(database.database_url(settings), Signals())
    with as_refusal(), closing(real), real.reading() as source, copy.backend.writing() as target:
        real.unhurried(source)
        if revision := schema.revision_of(source):
            copying.replace(target, revision, copying.tables(source))
