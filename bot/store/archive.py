"""The backup file: a ZIP with a manifest, the signing key, and one JSON Lines file per table."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.values import Value, iso
from bot.store import schema
from bot.store.copying import Row

FORMAT = 1
_MANIFEST, _KEY, _TABLES = "manifest.json", "signing.key", "tables/"


class Manifest(Value):
    """What a backup says of itself: its format, its schema's revision, its time, and the hash of each file."""

    format: int
    revision: str
    at: str
    sha256: dict[str, str]


def write(file: IO[bytes], now: float, key: bytes, tables: Iterable[tuple[str, Iterator[Row]]]) -> Manifest:
    """Write a backup of the signing key and the tables to a file, and return its manifest."""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        digests = {_KEY: _add_member(archive, _KEY, [key])}
        for table, rows in tables:
            name = f"{_TABLES}{table}.jsonl"
            digests[name] = _add_member(archive, name, (json.dumps(row).encode() + b"\n" for row in rows))
        manifest = Manifest(format=FORMAT, revision=schema.REVISIONS[-1], at=iso(now), sha256=digests)
        _add_member(archive, _MANIFEST, [manifest.model_dump_json().encode()])
    return manifest


def _add_member(archive: zipfile.ZipFile, name: str, chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    with archive.open(name, "w", force_zip64=True) as member:
        for chunk in chunks:
            member.write(chunk)
            digest.update(chunk)
    return digest.hexdigest()


class Archive:
    """A backup that is open for reading. Making one checks its format and the hash of each file."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._zip = archive
        self.manifest = Manifest.model_validate_json(archive.read(_MANIFEST))
        if self.manifest.format != FORMAT:
            raise invalid(f"The backup has the format {self.manifest.format}.", "Upgrade Coordinator.")
        schema.require_known(self.manifest.revision, "The backup")
        for name in {_KEY, *self.manifest.sha256, *archive.namelist()} - {_MANIFEST}:
            with archive.open(name) as member:
                digest = hashlib.file_digest(member, "sha256")  # type: ignore[call-overload]
            if digest.hexdigest() != self.manifest.sha256[name]:
                raise ValueError(f"{name} is not as it was written")
        self.key = archive.read(_KEY)

    def tables(self) -> Iterator[tuple[str, Iterator[Row]]]:
        """Yield each table's name with its rows, which must be read before the next table is asked for."""
        for name in self.manifest.sha256:
            if name.startswith(_TABLES):
                with self._zip.open(name) as member:
                    yield name.removeprefix(_TABLES).removesuffix(".jsonl"), map(json.loads, member)


@contextmanager
def opened(file: IO[bytes]) -> Iterator[Archive]:
    """Open a backup, and refuse one that is damaged. All of it is checked before any of it is used."""
    try:
        zipped = zipfile.ZipFile(file)
        archive = Archive(zipped)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError) as error:
        cause = str(error).partition("\n")[0][:200].strip('"')
        message = f"The file is damaged, or is not a backup of Coordinator's ({cause})."
        raise Refusal(Kind.INVALID_INPUT, message, "Use another backup. Nothing was changed.") from None
    with zipped:
        yield archive
