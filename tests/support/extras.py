"""Heavy extras: a test that lacks one skips with the reason, and fails in CI."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name, *folders):
    path = os.pathsep.join([os.environ.get("PATH", ""), *map(str, folders)])
    return shutil.which(name, path=path) or missing(f"{name} is not installed")


def third_party(name):
    """A file of the third-party schemas and payloads, which this repository does not ship."""
    folder = os.environ.get("THIRD_PARTY_DATA") or missing("THIRD_PARTY_DATA is not set (see docs/development.md)")
    return Path(folder) / name


@cache
def _why_not_confined():
    if sys.platform == "darwin":
        return None
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    tried = subprocess.run(["bwrap", "--unshare-pid", "--ro-bind", "/", "/", "true"], capture_output=True, text=True)
    return f"bubblewrap does not work here: {tried.stderr.strip()}" if tried.returncode else None


def confinement():
    if reason := _why_not_confined():
        missing(reason)
