"""Reading a batch request of Git LFS."""

import re

from bot.domain.guard.requests import Fields, NotAllowedError, read_object

MOST_FILES = 1000


def parse_batch(body: bytes) -> Fields:
    """Return the request to pass on, made anew from its operation and its files."""
    given = read_object(body)
    operation, files = given.get("operation"), given.get("objects")
    if operation not in ("download", "upload") or not isinstance(files, list) or not all(map(_is_file, files)):
        raise NotAllowedError("it is not a batch of LFS files to upload or download")
    if len(files) > MOST_FILES:
        raise NotAllowedError(f"its batch has more than {MOST_FILES:,} files")
    objects = [{"oid": each["oid"], "size": each["size"]} for each in files]
    return {"operation": operation, "transfers": ["basic"], "objects": objects}


def _is_file(entry: object) -> bool:
    if not isinstance(entry, dict) or not isinstance(entry.get("oid"), str):
        return False
    return type(entry.get("size")) is int and bool(re.fullmatch(r"[0-9a-f]{64}", entry["oid"]))
