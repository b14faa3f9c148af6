"""The files for Compose agree with the image."""

import re
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]


def test_compose_mounts_the_folder_that_the_image_names():
    folder = re.search(r"COORDINATOR_CONFIG_DIR=(\S+)", (ROOT / "Dockerfile").read_text())[1]
    service = yaml.safe_load((ROOT / "deploy/compose.yml").read_text())["services"]["coordinator"]
    assert f"./config:{folder}:ro" in service["volumes"]
