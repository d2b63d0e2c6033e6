"""The content hash that keys stored facts. Changing it would double every stored record."""

from hashlib import sha256


def digest(data: str | bytes) -> int:
    """A signed 64-bit number, which fits a BIGINT column."""
    if isinstance(data, str):
        data = data.encode("utf-8", "surrogatepass")
    return int.from_bytes(sha256(data).digest()[:8], "big", signed=True)
