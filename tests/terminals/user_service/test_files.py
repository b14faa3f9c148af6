"""The files that define the service. `UPDATE_EXAMPLES=1` writes those in `deploy` anew."""

import os
import plistlib
import subprocess
from pathlib import Path

import pytest

from bot.terminals.user_service.launchd import Launchd
from bot.terminals.user_service.manager import Definition, compose_marked, is_written_by_setup
from bot.terminals.user_service.systemd import Systemd
from bot.terminals.user_service.variables import compose_variables

DEPLOY = Path(__file__).parents[3] / "deploy"
HOME = "/home/you"
ODD = """it's "odd" 50%h $HOME `id` \\n <&> é"""
COMMENT = "An example for a checkout in ~/coordinator. `coordinator setup` writes this file with your own paths."


def compose_example_unit():
    search_path = f"{HOME}/.local/bin:/usr/local/bin:/usr/bin:/bin"
    definition = Definition(f"{HOME}/coordinator/.venv/bin/python", search_path, f"{HOME}/.config/coordinator")
    return Systemd(Path()).compose(definition, COMMENT).replace(f"{HOME}/.config", "%E").replace(HOME, "%h")


def compose_example_agent():
    search_path = f"{HOME}/.local/bin:/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin"
    config_folder = f"{HOME}/Library/Application Support/coordinator"
    definition = Definition(f"{HOME}/coordinator/.venv/bin/python", search_path, config_folder)
    return Launchd(Path()).compose(definition, COMMENT).replace(HOME, "$HOME")


@pytest.mark.parametrize(
    ("name", "compose"),
    [("coordinator.service", compose_example_unit), ("local.coordinator.plist", compose_example_agent)],
)
def test_the_shipped_files_are_those_that_setup_writes(name, compose):
    if os.environ.get("UPDATE_EXAMPLES"):
        (DEPLOY / name).write_text(compose())
    assert (DEPLOY / name).read_text() == compose()


def run_agent(text, home, python, script):
    """Run a property list's command as launchd would, and give the log."""
    python.parent.mkdir(parents=True)
    python.write_text(f"#!/bin/sh\n{script}\n")
    python.chmod(0o700)
    (home / "Library/Logs").mkdir(parents=True)
    subprocess.run(plistlib.loads(text.encode())["ProgramArguments"], env={"HOME": str(home)}, check=True)
    return (home / "Library/Logs/coordinator.log").read_text()


def test_the_shipped_agent_finds_herdr_where_its_installer_puts_it(tmp_path):
    home, text = tmp_path / "my home", (DEPLOY / "local.coordinator.plist").read_text()
    said = run_agent(text, home, home / "coordinator/.venv/bin/python", 'echo "${PATH%%:*}|$COORDINATOR_CONFIG_DIR"')
    assert said == f"{home}/.local/bin|{home}/Library/Application Support/coordinator\n"


def test_under_launchd_every_path_and_value_stays_text(tmp_path):
    (folder := tmp_path / ODD).mkdir()
    (folder / "service.env").write_text(compose_variables({"KEY": f"{ODD}\nmore"}))
    definition = Definition(f"{folder}/bin/python", f"{folder}:/bin", str(folder))
    script = """printf '%s|' "$PATH" "$COORDINATOR_CONFIG_DIR" "$KEY" "$*" >&2"""
    said = run_agent(compose_marked(Launchd(tmp_path), definition), tmp_path, folder / "bin/python", script)
    assert said == f"{folder}:/bin|{folder}|{ODD}\nmore|-P -m bot serve|"


@pytest.mark.parametrize(
    ("folder", "line"),
    [
        ("/a b/5%", 'ExecStart="/a b/5%%/python" -P -m bot serve'),
        ("/$a", 'ExecStart=/bin/sh -c "exec \\"$$0\\" \\"$$@\\"" "/$$a/python" -P -m bot serve'),
        ('/a "b" \\ $c %d', 'Environment="PATH=/a \\"b\\" \\\\ $c %%d"'),
        ("/[a] *%", "EnvironmentFile=-/\\[a\\] \\*%%/service.env"),
    ],
)
def test_under_systemd_every_path_stays_text(folder, line):
    assert line in Systemd(Path()).compose(Definition(f"{folder}/python", folder, folder), "").splitlines()


@pytest.mark.parametrize("kind", [Systemd, Launchd])
def test_a_file_is_setups_own_only_while_it_is_unchanged_and_for_the_same_settings(tmp_path, kind):
    file, text = tmp_path / "file", compose_marked(kind(tmp_path), Definition("/python", "/bin", "/config"))
    assert not is_written_by_setup(file, Path("/config"))
    file.write_text(text)
    (link := tmp_path / "link").symlink_to(file)
    assert is_written_by_setup(file, Path("/config"))
    assert not is_written_by_setup(file, Path("/other")) and not is_written_by_setup(link, Path("/config"))
    for changed in (text.replace("90", "30"), compose_example_unit(), "", "\udcff"):
        file.write_bytes(os.fsencode(changed))
        assert not is_written_by_setup(file, Path("/config"))
