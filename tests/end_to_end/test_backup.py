"""Backups, restores, retention, and the move to PostgreSQL."""

import errno
import json
import os
import random
import stat
from pathlib import Path

import pytest

from bot.cli.main import main
from bot.domain.posts.seal import read_seal
from bot.flows import backup
from bot.flows.policy.loading import read_policy
from bot.sandbox.stage import LABEL
from bot.store.database import Store
from bot.store.tables.handoffs import Filter

pytestmark = pytest.mark.long

RELEASED = sorted(Path(__file__).parents[1].glob("released/*/"))


@pytest.fixture
def saved(world, builder, local, tmp_path):
    """A backup, made while the service runs, of one handoff that is sent and one that is queued."""
    world.start()
    sent, queued = world.sent("First"), world.queued("Second")
    path = tmp_path / "backup.zip"
    assert local("backup", path)["error"] is None
    return path, sent, queued


def test_a_restore_sends_nothing_again(world, builder, local, saved):
    path, (_, first), (ref, second) = saved
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert local("backup", path)["error"]["kind"] == "duplicate"
    world.completed(first)
    builder.release()
    world.wait_for(ref, "sent")
    world.ok("cancel", id=second)
    later, _ = world.sent("Third")
    local("audit", "key", "--rotate")

    assert local("restore", path, "--force")["error"]["kind"] == "busy"
    world.stop()
    assert local("restore", path)["error"]["kind"] == "duplicate"
    restored = backup.restore(world.settings, path, overwrite=True, clock=world.clock)
    assert restored["uncertain"] == [second] and Path(restored["previous"]).exists()
    world.next_second()
    world.start()
    world.github.redeliver()
    assert "older than" in world.wait_for(later, None, "authorization_missing")["reason"]["message"]
    assert "restored" in world.wait_for(ref, "uncertain")["reason"]["message"]
    world.ok("cancel", id=first)
    world.settle()
    assert len(builder.messages()) == 3 and local("audit", "verify")["ok"]

    world.ok("cancel", id=second)
    world.github.unlabel(ref, LABEL)
    world.github.label(ref, LABEL)
    world.wait_for(ref, "sent")


def test_a_damaged_archive_is_refused_and_changes_nothing(world, local, saved, tmp_path):
    path, whole = saved[0], saved[0].read_bytes()
    world.variables |= {"STATE_DIR": str(tmp_path / "new"), "DATABASE_URL": ""}
    middle = len(whole) // 2
    for damaged in (b"", whole[:middle], whole[:middle] + random.Random(0).randbytes(64) + whole[middle + 64 :]):
        path.write_bytes(damaged)
        assert "damaged" in local("restore", path)["error"]["message"]
    assert not (tmp_path / "new").exists()
    path.write_bytes(whole)
    assert local("restore", path)["previous"] is None
    assert local("audit", "verify")["ok"]


def test_a_backup_crosses_a_pipe_and_says_when_it_was_cut_short(world, local, tmp_path, monkeypatch):
    with monkeypatch.context() as patches, (tmp_path / "piped").open("a") as output:
        patches.setattr("sys.stdout", output)
        patches.setattr("os.environ", world.env())
        assert main(["backup", "-"]) == 0
        reader, writer = os.pipe()
        os.close(reader)
        with os.fdopen(writer, "w") as abandoned:
            patches.setattr("sys.stdout", abandoned)
            assert main(["backup", "-"]) == 1
    assert main(["backup", "-", "--json"]) == 2
    world.variables |= {"STATE_DIR": str(tmp_path / "new"), "DATABASE_URL": ""}
    with (tmp_path / "piped").open() as piped:
        monkeypatch.setattr("sys.stdin", piped)
        assert local("restore", "-")["error"] is None
    assert local("audit", "verify")["records"] > 1


@pytest.mark.parametrize("command", [["backup"], ["audit", "export", "--output"]], ids=lambda words: words[0])
def test_a_file_that_cannot_be_written_is_named_rather_than_its_draft(local, monkeypatch, command):
    def refuse(dir):
        raise OSError(errno.EROFS, "Read-only file system", f"{dir}/tmp1234")

    monkeypatch.setattr("tempfile.mkstemp", refuse)
    message = local(*command, "saved.out")["error"]["message"]
    assert message.startswith("saved.out") and message.endswith("Read-only file system.")


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_what_a_release_stored_still_opens(world, local, folder):
    assert local("restore", folder / "backup.zip", "--force")["error"] is None
    assert local("audit", "verify")["ok"]
    assert all(local("audit", "verify", "--file", export)["ok"] for export in folder.glob("*.jsonl"))
    with Store(world.settings) as store, store.read() as tx:
        handoffs = tx.handoffs.newest(Filter(), None)
        assert handoffs and all(handoff.draft.digest == handoff.id for handoff in handoffs)
        assert tx.meta.poll.of("octo-owner/app").get().labels == ["approved"]
        assert read_seal((folder / "comment.txt").read_text()).is_valid(tx.audit.public_keys())
    assert read_policy(folder / "policy.toml").labels


def test_a_moved_store_goes_on_in_postgresql_and_not_where_it_was(world, builder, local, postgres, saved):
    _, (_, first), (ref, _) = saved
    url = postgres.new_database()
    assert local("move", url)["error"]["kind"] == "busy"
    world.stop()
    assert local("move", url)["error"] is None
    assert local("move", url)["error"]["kind"] == "duplicate"
    assert "was moved" in world.cli("serve", by=None).stderr
    world.use_database(url)
    world.start()
    world.completed(first)
    world.ok("capture", id=first, summary="Rows that count upwards go on counting.")
    builder.finish()
    world.wait_for(ref, "sent")
    assert len(builder.messages()) == 2 and local("audit", "verify")["ok"]


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_a_releases_log_carries_on_and_an_item_of_it_is_proved_and_erased(world, local, folder, tmp_path):
    assert local("restore", folder / "backup.zip", "--force")["error"] is None
    world._tokens.clear()
    world.start()
    [done] = world.read(lambda tx: tx.handoffs.newest(Filter(state="verified"), 1))
    local("audit", "export", "--item", done.task, "--output", proof := tmp_path / "proof.jsonl")
    assert json.dumps(done.text) in proof.read_text()
    assert local("audit", "verify", "--file", proof)["approvals"][0]["labeled_by"] == "octo-owner"
    world.ok("audit erase", item=done.task, reason="A test")
    local("audit", "export", "--output", whole := tmp_path / "whole.jsonl")
    assert local("audit", "verify", "--file", whole)["ok"] and local("audit", "verify")["ok"]
    assert done.brief.headline not in whole.read_text() and not world.read(lambda tx: tx.handoffs.of_task(done.task))
