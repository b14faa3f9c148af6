"""Settings as people save them. The service and its clients must read them alike."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from bot.domain.errors import Refusal
from bot.environment import client_settings
from bot.settings import load_settings


@pytest.fixture
def save(config):
    return lambda text: (config / ".env").write_bytes(("\ufeff\n" + text).replace("\n", "\r\n").encode())


def test_a_file_reads_the_same_with_a_bom_and_crlf_and_the_environment_wins(save, monkeypatch):
    assert load_settings().poll_seconds == 10
    save('COORDINATOR_APP_ID=7\nexport coordinator_port = 9000 # a note\nCOORDINATOR_WEBHOOK_SECRET="a${b}"\n')
    monkeypatch.setenv("COORDINATOR_APP_ID", " 8 ")
    settings = load_settings()
    assert (settings.app_id, settings.url, settings.webhook_secret) == ("8", "http://127.0.0.1:9000", "a${b}")
    assert (settings.poll_seconds, client_settings()) == (300, settings.for_client(None))
    assert "a${b}" not in repr(settings)
    monkeypatch.setenv("COORDINATOR_PORT", "")
    assert load_settings().url == client_settings().url == "http://127.0.0.1:8000"


@pytest.mark.parametrize("load", [load_settings, client_settings])
@pytest.mark.parametrize(
    "line",
    ["PORT=many", "PORT=65536", "PROT=1", 'TOKEN="cut', "URL=box:8000", "URL=http://me:hunter2@box", "URL=http://a..b"],
)
def test_a_fault_in_a_setting_is_named_without_its_value(save, load, line):
    save(f"COORDINATOR_{line}")
    with pytest.raises(Refusal, match=f"COORDINATOR_{line.partition('=')[0]}") as refused:
        load()
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    "line",
    [
        "POLL_SECONDS=nan",
        "POLL_SECONDS=0",
        "GITHUB_URL=github.com",
        "POLICY=~no-one/p",
        "PUBLIC_URL=http://box",
        "PUBLIC_URL=https://box/path",
        "HEARTBEAT_URL=box/ping",
    ],
)
def test_a_fault_in_a_setting_of_the_service_is_named(save, line):
    save(f"COORDINATOR_{line}")
    with pytest.raises(Refusal, match=f"COORDINATOR_{line.partition('=')[0]}"):
        load_settings()


def test_the_public_address_is_an_origin_and_the_monitors_stays_as_it_is(save):
    save(
        "COORDINATOR_PUBLIC_URL=https://Box.example:443/\nCOORDINATOR_HEARTBEAT_URL=https://me:pw@up.example/Key/?ok=1"
    )
    settings = load_settings()
    assert (settings.public_url, settings.heartbeat_url) == (
        "https://box.example",
        "https://me:pw@up.example/Key/?ok=1",
    )
    assert "up.example" not in repr(settings) and client_settings().url == "http://127.0.0.1:8000"


def test_nothing_in_the_current_folder_is_a_setting(cli, monkeypatch):
    monkeypatch.setenv("COORDINATOR_TOKEN", "cdt_mine")
    before = load_settings(), client_settings()
    Path(".env").write_text("COORDINATOR_URL=http://127.0.0.1:9\nCOORDINATOR_POLICY=mine.toml\nCOORDINATOR_PROT='")
    assert (load_settings(), client_settings()) == before
    assert before[0].policy.is_relative_to(Path.home())


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("x", "{config}/x"),
        ("~/x", "{home}/x"),
        ("$HOME/x", "{home}/x"),
        ('"${HOME}/x y"', "{home}/x y"),
        ("/srv/x$", "/srv/x$"),
    ],
)
def test_a_saved_path_is_expanded_and_relative_to_its_file(save, config, monkeypatch, written, meant):
    monkeypatch.delenv("COORDINATOR_STATE_DIR")
    database = written.replace('"', "")
    lines = [f"COORDINATOR_{name}={written}" for name in ("STATE_DIR", "POLICY", "PRIVATE_KEY_PATH")]
    save("\n".join([*lines, f"COORDINATOR_DATABASE_URL=sqlite:///{database}"]))
    settings, path = load_settings(), Path(meant.format(config=config, home=Path.home()))
    assert {settings.state_dir, settings.policy, settings.private_key_path, client_settings().state_dir} == {path}
    assert settings.database_url == f"sqlite:///{path}"


def test_a_variable_is_expanded_in_the_environment_too_but_never_in_a_secret(cli, monkeypatch):
    given = {"CONFIG_DIR": "$HOME/c", "STATE_DIR": "$HOME/s", "URL": "http://$BOX:1", "TOKEN": "a$BOX"}
    given["DATABASE_URL"] = "postgresql://me:a$BOX@box/db"
    monkeypatch.setenv("BOX", "box")
    for name, value in given.items():
        monkeypatch.setenv(f"COORDINATOR_{name}", value)
    settings = load_settings()
    assert (settings.policy.parent, settings.state_dir) == (Path.home() / "c", Path.home() / "s")
    assert (settings.url, settings.token, settings.database_url) == ("http://box:1", "a$BOX", given["DATABASE_URL"])
    assert client_settings() == settings.for_client("a$BOX")


@pytest.mark.parametrize(
    "line", ["STATE_DIR=$UNSET/x", "POLICY=${UNSET:-x}", "STATE_DIR=$(pwd)/x", "HOSTNAME=$UNSET", "CONFIG_DIR=/etc"]
)
def test_what_cannot_be_expanded_or_obeyed_is_refused_by_name(save, line):
    save(f"COORDINATOR_{line}")
    with pytest.raises(Refusal, match=f"COORDINATOR_{line.partition('=')[0]}"):
        load_settings()


@pytest.mark.parametrize("command", ["serve", "list"])
def test_missing_settings_name_an_upgrade_step_that_works(cli, monkeypatch, command):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("bot.web.logs.configure", lambda _: None)
    monkeypatch.setenv("COORDINATOR_CONFIG_DIR", str(Path.home() / "my settings"))
    Path(".env").write_text("COORDINATOR_APP_ID=7")
    Path("coordinator.toml").touch()
    step = cli(command, "--json").json["error"]["next_step"].rpartition(": ")[2]
    assert shlex.split(step)[0] == "mkdir"
    subprocess.run(["sh", "-c", step], check=True)
    assert (load_settings().app_id, load_settings().policy.exists(), os.listdir()) == ("7", True, [])  # noqa: PTH208
