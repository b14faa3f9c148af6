"""launchd's commands, against a stand-in that is as slow to unload a job as the real one is reported to be."""

import pytest

from bot.domain.errors import Refusal
from bot.terminals.user_service.launchd import Launchd
from tests.support.panes import put_on_path

_LAUNCHCTL = r"""
cd "$0"
case $1 in
bootout) [ -e loaded ] && touch leaving ;;
print) [ -e loaded ] && { [ ! -e leaving ] || rm leaving loaded; } ;;
bootstrap) [ -e "$3" ] && [ ! -e loaded ] && touch loaded || { echo 'Bootstrap failed: 5' >&2; exit 5; } ;;
kickstart) [ -e loaded ] && echo start >>starts ;;
list) printf 'PID\tStatus\tLabel\n7\t0\tlocal.coordinator.other\n'
    [ -e loaded ] && printf '%s\t-15\tlocal.coordinator\n' $(wc -l <starts) ;;
esac
"""


def test_a_refresh_waits_until_the_old_job_is_unloaded(tmp_path, monkeypatch):
    put_on_path(monkeypatch, tmp_path / "bin/launchctl", ["sh", "-c", _LAUNCHCTL, str(tmp_path)])
    launchd = Launchd(tmp_path)
    launchd.file.parent.mkdir(parents=True)
    launchd.file.touch()
    processes = []
    for step in (launchd.restart, launchd.restart, launchd.stop):
        step()
        processes.append(launchd.find_process())
    assert processes == [1, 2, None]


def test_a_secret_in_the_managers_error_is_masked(tmp_path, monkeypatch):
    token = "ghp_" + "a1B2" * 9
    put_on_path(monkeypatch, tmp_path / "bin/launchctl", ["sh", "-c", f"echo Bad value {token} >&2; exit 5"])
    with pytest.raises(Refusal) as refused:
        Launchd(tmp_path).restart()
    assert "Bad value" in refused.value.reason.message and token[:12] not in refused.value.reason.message


@pytest.mark.parametrize(
    ("folder", "is_named"), [("Documents/app", True), ("link/app", True), ("src/app", False), ("Documents2", False)]
)
def test_it_warns_of_folders_that_need_consent(tmp_path, folder, is_named):
    (tmp_path / "link").symlink_to("Desktop")
    assert (str(tmp_path / folder) in (Launchd(tmp_path).warn_of_folders([tmp_path / folder]) or "")) == is_named
