"""Settings as people save them. The service and its clients must read them alike."""

from pathlib import Path

import pytest

from bot.domain.errors import Refusal
from bot.environment import client_settings
from bot.settings import load_settings


@pytest.fixture
def save(cli):
    return lambda text: Path(".env").write_bytes(("\ufeff\n" + text).replace("\n", "\r\n").encode())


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


@pytest.mark.parametrize("line", ["POLL_SECONDS=nan", "POLL_SECONDS=0", "GITHUB_URL=github.com", "POLICY=~no-one/p"])
def test_a_fault_in_a_setting_of_the_service_is_named(save, line):
    save(f"COORDINATOR_{line}")
    with pytest.raises(Refusal, match=f"COORDINATOR_{line.partition('=')[0]}"):
        load_settings()
