from contextlib import closing

from bot.store.backends.replica_locks import ReplicaLocks


def test_only_a_replica_that_held_a_lock_here_and_holds_it_no_more_has_ended(tmp_path, monkeypatch):
    ReplicaLocks(tmp_path, "ended").close()
    ReplicaLocks(tmp_path / "another", "in another folder").close()
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr("socket.gethostname", lambda: "another-host")
        ReplicaLocks(tmp_path, "on another host").close()
    with closing(ReplicaLocks(tmp_path, "running")), closing(ReplicaLocks(tmp_path, "own")) as locks:
        names = ("ended", "in another folder", "on another host", "running", "own")
        assert [name for name in names if locks.has_ended(name)] == ["ended"]


def test_old_files_are_removed_unless_their_replica_runs(tmp_path):
    with closing(ReplicaLocks(tmp_path, "running")):
        for number in range(120):
            ReplicaLocks(tmp_path, f"ended-{number}").close()
        kept = {file.name for file in tmp_path.glob("replicas/*/*")}
    assert {"running", "ended-119"} <= kept and len(kept) == 101


def test_a_folder_that_cannot_be_written_stops_no_replica(tmp_path):
    (tmp_path / "replicas").touch()
    ReplicaLocks(tmp_path, "first").close()
    assert not ReplicaLocks(tmp_path, "second").has_ended("first")
