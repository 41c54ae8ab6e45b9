"""Content digests."""

import hashlib

import numpy as np

from raterstan.utils.arrays import FloatArray


def compute_digest(*parts: str | FloatArray) -> str:
    """Return the SHA-256 digest of strings and arrays. Saved fits store such digests."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.encode() if isinstance(part, str) else np.ascontiguousarray(part).data)
    return digest.hexdigest()
