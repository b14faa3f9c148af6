"""The base of stored values, and the forms of time and digests that all records share."""

import hashlib
import json
from datetime import UTC, datetime

from pydantic import BaseModel, ConfigDict, ValidationError


class Value(BaseModel):
    """Immutable and JSON-serialisable. Times are seconds since the epoch."""

    model_config = ConfigDict(frozen=True, defer_build=True)


def iso(at: float) -> str:
    """Format a time in UTC, to the second."""
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def canonical(value: object) -> str:
    """The one JSON spelling of a value that digests and signatures are made over."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def sha256(text: str) -> str:
    """Return the SHA-256 of a text, in hexadecimal."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def problems(error: ValidationError) -> str:
    """Each fault with its place. The values are left out, as they may be secret."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")]))
        for fault in error.errors()[:10]
    )


def short_count(count: int | None) -> str:
    """Return a count to about three digits, such as `950`, `12.4k` or `3.1M`, or nothing for None."""
    if count is None:
        return ""
    if count < 1000:
        return str(count)
    return f"{count / 1e3:.1f}k" if count < 999_950 else f"{count / 1e6:.1f}M"
