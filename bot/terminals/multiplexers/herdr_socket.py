"""One request on Herdr's socket, for what no command of it sends. It runs on Herdr's machine, through `call_on`."""

from __future__ import annotations

import json
import socket
from typing import Any

_SECONDS = 15


def send_request(path: str, method: str, params: dict[str, Any]) -> str:
    """Give the line with which the server answers."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_SECONDS)
        connection.connect(path)
        connection.sendall(json.dumps({"id": "coordinator", "method": method, "params": params}).encode() + b"\n")
        with connection.makefile(encoding="utf-8", errors="replace") as answer:
            return answer.readline()
