"""A stand-in for `docker compose` that runs the service `coordinator` of ./compose.yml under podman.

Every restriction comes from that file, and a key that is not known here is an error. The container joins the network
namespace in COMPOSE_NETWORK, so its ports are not published. The proxy is not started.
"""

import json
import os
import subprocess
import sys
import zlib
from pathlib import Path

import yaml

from tests.deployed import root_folder
from tests.deployed.root_folder import BUILD_OPTIONS, RUN_OPTIONS, run
from tests.support.waiting import eventually

BASE_IMAGE = "docker.io/library/python:3.11-slim"


def podman():
    """The images are kept between runs. With vfs, each layer and each container would be a whole copy."""
    layers = ["--storage-driver", "overlay", "--storage-opt", "overlay.skip_mount_home=true"]
    run_folder = f"/run/coordinator-images-{zlib.crc32(bytes(root_folder.CACHE)):x}"  # podman allows 50 characters
    return [*root_folder.podman(root_folder.CACHE / "images"), "--runroot", run_folder, *layers]


def import_base_image():
    """Give the Debian folder the name of the Dockerfile's base image."""
    if subprocess.run([*podman(), "image", "exists", BASE_IMAGE]).returncode:
        with subprocess.Popen(["tar", "-cC", root_folder.base(), "."], stdout=subprocess.PIPE) as tar:
            search_path = "ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
            run(*podman(), "import", "--change", search_path, "-", BASE_IMAGE, stdin=tar.stdout)


def list_options(service, project):
    def mount(volume):
        return str(Path.cwd() / volume) if volume.startswith("./") else f"{project}-{volume}"

    translations = {
        "build": lambda _: [],
        "ports": lambda _: [],
        "restart": lambda _: [],
        "init": lambda is_on: ["--init", "--init-path", "/usr/bin/catatonit"] * is_on,
        "stop_grace_period": lambda period: ["--stop-timeout", period.removesuffix("s")],
        # Unlike Docker, podman would add writable /run, /tmp and /var/tmp by itself.
        "read_only": lambda is_on: ["--read-only", "--read-only-tmpfs=false"] * is_on,
        "tmpfs": lambda paths: [f"--tmpfs={path}:noexec" for path in paths],
        "cap_drop": lambda names: [f"--cap-drop={name}" for name in names],
        "security_opt": lambda options: [f"--security-opt={option.removesuffix(':true')}" for option in options],
        "volumes": lambda volumes: [f"--volume={mount(volume)}" for volume in volumes],
    }
    own = [word for key, value in service.items() for word in translations[key](value)]
    return [*RUN_OPTIONS, "--pull=never", "--network", f"ns:/run/netns/{os.environ['COMPOSE_NETWORK']}", *own]


def main(words):
    project = os.environ["COMPOSE_PROJECT_NAME"]
    service = yaml.safe_load(Path("compose.yml").read_text())["services"]["coordinator"]
    options, image = list_options(service, project), f"localhost/{project}"
    match words:
        case ["compose", "build"]:
            steps = [["build", *BUILD_OPTIONS, "--layers", "--tag", image, service["build"]]]
        case ["compose", "up", "-d", "--wait"]:
            steps = [["rm", "--force", "--ignore", project], ["run", "--detach", "--name", project, *options, image]]
        case ["compose", "stop", "coordinator"]:
            steps = [["stop", project]]
        case ["compose", "logs", "coordinator"]:
            steps = [["logs", project]]
        case ["compose", "exec", "-T", "coordinator", *command] | ["compose", "exec", "coordinator", *command]:
            steps = [["exec", project, *command]]
        case ["compose", "run", "--rm", "-T", "coordinator", *command]:
            steps = [["run", "--rm", "--interactive", *options, image, *command]]
        case ["compose", "down", "--volumes"]:
            steps = [["rm", "--force", "--ignore", project], ["volume", "rm", "--force", f"{project}-state"]]
        case _:
            sys.exit(f"The stand-in does not know: docker {' '.join(words)}")
    for step in steps:
        if code := subprocess.run([*podman(), *step]).returncode:
            sys.exit(code)
    if "--wait" in words:
        check = json.loads(run(*podman(), "image", "inspect", image))[0]["Healthcheck"]["Test"][1:]
        eventually(
            lambda: not subprocess.run([*podman(), "exec", project, *check], capture_output=True).returncode, 120
        )


if __name__ == "__main__":
    main(sys.argv[1:])
