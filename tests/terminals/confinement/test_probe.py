"""The probe passes a confinement that holds, and names what is wrong with one that does not."""

import shutil
import sys
from pathlib import Path

import pytest

from bot.domain.errors import Kind, Refusal
from bot.terminals.confinement import seatbelt

only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it replaces bubblewrap")


def refusal_of(owner):
    with pytest.raises(Refusal) as raised:
        owner.probe()
    assert raised.value.kind is Kind.NOT_CONFINED and "`confine = false`" in raised.value.reason.next_step
    return f"{raised.value} {raised.value.reason.next_step}"


@pytest.mark.parametrize("owner", ["this user", "ordinary user"], indirect=True)
def test_it_passes_and_leaves_nothing(owner):
    def files():
        return {path for path in owner.home.rglob("*") if path.is_symlink() or not path.is_dir()}

    owner.write(".git-credentials", "https://me:made-up@github.invalid\n", 0o644)
    before = files()
    assert owner.probe().ways_to_login == () and files() == before


@only_on_linux
def test_a_mechanism_that_confines_nothing_is_caught_in_every_row(owner):
    owner.write("bin/bwrap", '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done; shift; exec "$@"\n', 0o700)
    said = refusal_of(owner)
    rows = ("read your home folder", "change your clone", "read other handoffs", "connect to a socket")
    own = (f"change {owner.home}/.local/state/coordinator", f"open {owner.home}/.config/coordinator/.env")
    others = ("reach other processes", "change what it may only read")
    assert [row for row in (*rows, *own, *others) if row not in said] == []


@only_on_linux
def test_tokens_that_reach_the_inside_are_caught(owner, monkeypatch):
    monkeypatch.setattr("bot.terminals.confinement.model._DROP_OTHER_VARIABLES", ': "%s"; shift; exec env "$@"')
    assert "the probe could see the tokens in the service's environment." in refusal_of(owner)


@only_on_linux
def test_a_system_that_allows_no_namespaces_gets_its_error_and_the_fix(owner):
    owner.write("bin/bwrap", "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n", 0o700)
    assert "uid map: Permission denied" in (said := refusal_of(owner)) and "AppArmor" in said


@only_on_linux
def test_a_missing_bubblewrap_is_named_and_is_found_once_it_is_installed(owner, monkeypatch):
    with monkeypatch.context() as narrowed:
        (programs := owner.home / "only").mkdir()
        (programs / "rm").symlink_to(shutil.which("rm"))
        narrowed.setenv("PATH", str(programs))
        assert "apt install bubblewrap" in refusal_of(owner)
    assert owner.probe().mechanism == "bubblewrap"


def test_a_bus_that_cannot_be_hidden_fails_it(owner, monkeypatch):
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "unix:abstract=/tmp/made-up")
    assert "abstract socket" in refusal_of(owner)


def test_each_way_to_a_login_that_the_pool_opens_is_reported(owner):
    owner.write(".ssh/id_ed25519", "-----BEGIN OPENSSH PRIVATE KEY-----\nmade up\n")
    owner.write(".git-credentials", "https://me:made-up@github.invalid\n")
    owner.write(".gitconfig", '[credential]\nhelper = "!f() { echo username=me; echo password=made-up; }; f"\n')
    proof = owner.probe(readable=["~/.ssh", "~/.git-credentials", "~/.gitconfig"], start=["env", "GH_TOKEN=x", "agent"])
    assert proof.ways_to_login == (
        "they can read ~/.git-credentials",
        "they can read a key in ~/.ssh",
        "they can get a password from git",
        "`start` gives them GH_TOKEN",
    )


def test_on_a_mac_a_profile_that_is_not_enforced_is_caught_too(owner, monkeypatch):
    """A program that ignores the profile stands in for sandbox-exec, so this runs all that leads up to Seatbelt."""
    owner.write("bin/sandbox-exec", f'#!/bin/sh\necho "$TMPDIR" >{owner.home}/told; shift 2; exec "$@"\n', 0o700)
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setattr(seatbelt, "PROGRAM", str(owner.home / "bin/sandbox-exec"))
    assert "the probe could read your home folder" in refusal_of(owner)
    temporary = Path((owner.home / "told").read_text().strip())
    assert temporary.name.startswith("coordinator-") and not temporary.exists()
