"""The trailer of a saved fit: a marker, then the SHA-256 digest of all preceding bytes."""

import hashlib
from pathlib import Path

from raterstan.utils.errors import DataError
from raterstan.utils.limits import validate_memory

CHECKSUM_MARKER = b"raterstan sha256"
TRAILER_SIZE = len(CHECKSUM_MARKER) + hashlib.sha256().digest_size
BLOCK_SIZE = 2**22


def build_checksum(content: bytes | memoryview) -> bytes:
    return CHECKSUM_MARKER + hashlib.sha256(content).digest()


def validate_checksum(path: Path) -> None:
    """Raise DataError unless `path` is an intact saved fit that fits in memory."""
    digest = hashlib.sha256()
    try:
        content_size = max(path.stat().st_size - TRAILER_SIZE, 0)
        with path.open("rb") as file:
            file.seek(content_size)
            trailer = file.read()
            if not trailer.startswith(CHECKSUM_MARKER):
                raise DataError(
                    f"{path} is not a saved fit, or was truncated or rewritten by another program."
                )
            validate_memory(2 * content_size, f"Loading {path}", "Use a machine with more memory.")
            file.seek(0)
            while block := file.read(min(content_size - file.tell(), BLOCK_SIZE)):
                digest.update(block)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    if trailer != CHECKSUM_MARKER + digest.digest():
        raise DataError(f"{path} is damaged: its checksum does not match. Restore it, or refit.")
