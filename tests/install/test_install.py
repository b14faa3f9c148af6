"""Installed outside the checkout, it still has all that it needs. These tests fetch packages."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

pytestmark = [pytest.mark.opt_in, pytest.mark.timeout(900)]
ROOT = Path(__file__).parents[2]


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    """From no more files than the Dockerfile copies."""
    copies = [line.split()[1:-1] for line in (ROOT / "Dockerfile").read_text().splitlines() if line.startswith("COPY ")]
    (folder / "src").mkdir()
    for name in (name for names in copies if not names[0].startswith("--") for name in names):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / "src" / name)
    run(sys.executable, "-m", "build", "--outdir", folder, folder / "src")
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """Both sources declare the same dependencies, so those are installed once."""
    run(sys.executable, "-m", "venv", folder := tmp_path_factory.mktemp("venv"))
    return folder


@pytest.mark.parametrize("source", [wheel, lambda _: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_the_demo_runs_and_leaves_nothing(source, venv, tmp_path):
    run(venv / "bin/pip", "uninstall", "-qy", "handoff-coordinator")
    run(venv / "bin/pip", "install", "-q", "--no-compile", "-c", ROOT / "constraints.txt", source(tmp_path))
    (scratch := tmp_path / "scratch").mkdir()
    env = {"PATH": os.environ["PATH"], "HOME": str(scratch), "TMPDIR": str(scratch)}
    answer = json.loads(run(venv / "bin/coordinator", "demo", "--json", cwd=scratch, env=env))
    assert answer["work_verdict"] == "verified"
    assert list(scratch.iterdir()) == []
    commands = [" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"])]
    assert not [command for command in commands if str(tmp_path) in command or str(venv) in command]
