"""What both databases must give."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from bot.domain.authorization.item_record import LabelNotice
from bot.domain.errors import Refusal
from bot.settings import Settings
from bot.store.backends.leases import Busy
from bot.store.database import Store
from bot.store.tables.columns import metadata
from bot.store.tables.jobs import Job


@pytest.fixture
def settings(tmp_path, database_url):
    return Settings(state_dir=tmp_path / "state", database_url=database_url)


@pytest.fixture
def store(settings):
    with Store(settings) as opened:
        yield opened


def test_the_migrations_make_the_tables_that_the_code_expects(store):
    with store.read() as tx:
        assert compare_metadata(MigrationContext.configure(tx.connection), metadata) == []


def test_a_newer_releases_database_is_refused(store, settings):
    with store.write() as tx:
        tx.connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Refusal, match="newer release"):
        Store(settings)


def test_a_change_and_its_record_commit_together_or_not_at_all(store):
    with pytest.raises(ZeroDivisionError), store.write() as tx:
        tx.meta.epoch.set(1)
        tx.audit.append("token")
        raise ZeroDivisionError
    with store.read() as tx:
        assert (tx.meta.epoch.get(), tx.audit.last_seq()) == (None, 0)


def test_writers_in_two_stores_keep_one_chain(store, settings):
    def append(into):
        with into.write() as tx:
            tx.audit.append("token")

    with Store(settings) as other, ThreadPoolExecutor(6) as pool:
        list(pool.map(append, [store, other] * 30))
    with store.read() as tx:
        assert (tx.audit.last_seq(), tx.audit.fault(whole=True)) == (61, None)


def test_a_cue_that_comes_during_the_work_is_kept(store):
    store.add_jobs(Job("item", "a#1"))
    with store.read() as tx:
        taken = tx.jobs.take("item", "a#1", "host")
    store.add_jobs(Job("item", "a#1"))
    with store.write() as tx:
        tx.jobs.finish(taken)
        assert tx.jobs.count() == 1


def test_cues_that_are_added_together_keep_every_field(store):
    odd = 'it\'s "prêt" 🚀 \\ %s :rows \x00'
    notice = LabelNotice(label=odd, action="labeled", actor_id=2**40, at=1.5, received_at=2.5)
    with store.write() as tx:
        now = tx.now
        tx.jobs.add(
            Job("item", "a#1", notice, delay=-1 / 3, tries=2),
            Job("pull", "a#2", delay=0.1, host="bjørn's", backlog=True),
            Job("repo", "a", host="another"),
        )
    with store.read() as tx:
        upcoming = tx.jobs.upcoming("bjørn's", (), 10)
        assert upcoming == [("item", "a#1", now - 1 / 3, False), ("pull", "a#2", now + 0.1, True)]
        assert (tx.jobs.count(), tx.jobs.notices("a#1"), tx.jobs.take("item", "a#1", "any").tries) == (3, [notice], 2)


def test_a_lease_has_one_holder_and_a_lapsed_one_commits_nothing(tmp_path, postgres):
    settings = Settings(state_dir=tmp_path, database_url=postgres.new_database())
    with Store(settings) as first, Store(settings) as second, first.leases.hold("pane:a"):
        with pytest.raises(Busy), second.leases.hold("pane:a"):
            pass
        assert second.leases.held() == {"pane:a"}
        with second.write() as tx:
            tx.connection.exec_driver_sql("UPDATE leases SET until = 0")
        assert second.leases.held() == set()
        with second.leases.hold("pane:a"):
            assert (first.leases.stands("pane:a"), second.leases.stands("pane:a")) == (False, True)
            with pytest.raises(Busy), first.write() as tx:
                tx.meta.epoch.set(1)
        with second.read() as tx:
            assert tx.meta.epoch.get() is None


def test_an_error_of_the_caller_s_own_is_not_blamed_on_the_store(store):
    with pytest.raises(FileNotFoundError, match="tmux"), store.write():
        raise FileNotFoundError("tmux")


def test_a_store_is_not_made_unless_that_is_asked_for(settings):
    with pytest.raises(Refusal, match="There is no store"):
        Store(settings, create=False)
    assert not settings.state_dir.exists()
