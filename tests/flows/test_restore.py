"""A restore does not bring back what was revoked."""

import pytest

from bot.flows import backup, tokens
from bot.flows.audit import export, verification
from bot.settings import Settings
from bot.store.database import Store


@pytest.fixture
def settings(tmp_path, database_url):
    return Settings(state_dir=tmp_path / "state", database_url=database_url)


def save(store, path):
    backup.backup(store, path)
    return path


def test_a_revoked_token_and_an_ended_session_stay_so_through_every_restore(settings, tmp_path):
    with Store(settings) as store:
        kept = tokens.create(store, settings, "owner", name="kept").secret
        before = save(store, tmp_path / "before.zip")
        leaked = tokens.create(store, settings, "owner", name="leaked").secret
        cookie = tokens.begin_session(store, kept).cookie
        during = save(store, tmp_path / "during.zip")
        tokens.revoke(store, "leaked")
        tokens.end_session(store, cookie)
    for path in (during, before, during):
        backup.restore(settings, path, overwrite=True)
        with Store(settings) as store:
            assert tokens.signed_in(store, cookie) is None
            with store.read() as tx:
                assert tx.tokens.caller(kept) and not tx.tokens.caller(leaked)


def test_a_replaced_key_never_signs_again(settings, tmp_path):
    with Store(settings) as store:
        tokens.create(store, settings, "owner")
        backups = {}
        for number in range(2):
            backups[verification.public_key(store)] = save(store, tmp_path / f"{number}.zip")
            verification.rotate(store)
        newest = verification.public_key(store)
    for old, path in backups.items():
        backup.restore(settings, path, overwrite=True)
        with Store(settings) as store:
            tokens.create(store, settings, "auditor")
            log = export.Stored(store)
            assert log.head.public_key == newest
            assert all(verification.verify(log, key, None)["ok"] for key in (old, newest))
        assert not (settings.state_dir / "signing.next").exists()


def test_a_backup_gives_back_a_key_that_was_lost(settings, tmp_path):
    with Store(settings) as store:
        tokens.create(store, settings, "owner")
        verification.rotate(store)
        key, path = verification.public_key(store), save(store, tmp_path / "backup.zip")
    (settings.state_dir / "signing.key").unlink()
    backup.restore(settings, path, overwrite=True)
    with Store(settings) as store:
        assert verification.public_key(store) == key
