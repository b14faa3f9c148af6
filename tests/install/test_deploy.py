"""The files that run the service name its configuration folder, and give it the PATH that it needs."""

import plistlib
import re
import subprocess
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]


def test_launchd_finds_herdr_where_its_installer_puts_it(tmp_path):
    home = tmp_path / "my home"
    scripts = {
        "coordinator/.venv/bin/coordinator": 'herdr; echo "$COORDINATOR_CONFIG_DIR"; echo "$@"',
        ".local/bin/herdr": "echo found",
    }
    for name, script in scripts.items():
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text(f"#!/bin/sh\n{script}\n")
        (home / name).chmod(0o700)
    (home / "Library/Logs").mkdir(parents=True)
    job = plistlib.loads((ROOT / "deploy/local.coordinator.plist").read_bytes())
    said = subprocess.check_output(job["ProgramArguments"], env={"HOME": str(home)}, text=True)
    assert said.splitlines() == ["found", f"{home}/Library/Application Support/coordinator", "serve"]


def test_systemd_names_the_configuration_folder():
    assert "\nEnvironment=COORDINATOR_CONFIG_DIR=%E/coordinator\n" in (ROOT / "deploy/coordinator.service").read_text()


def test_compose_mounts_the_folder_that_the_image_names():
    folder = re.search(r"COORDINATOR_CONFIG_DIR=(\S+)", (ROOT / "Dockerfile").read_text())[1]
    service = yaml.safe_load((ROOT / "deploy/compose.yml").read_text())["services"]["coordinator"]
    assert f"./config:{folder}:ro" in service["volumes"]
