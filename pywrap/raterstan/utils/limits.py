"""Size and memory limits, which are checked before any expensive computation."""

import sys
from pathlib import Path

from raterstan.utils.cgroups import read_free_memory
from raterstan.utils.errors import DataError

MAX_ROW_COUNT = 20_000_000
MAX_CELL_COUNT = 200_000_000
MAX_FILE_SIZE = 2 * 1024**3  # bytes, uncompressed


def validate_table_size(row_count: int, column_count: int = 1, subject: str = "The data") -> None:
    for noun, count, maximum in [
        ("rows", row_count, MAX_ROW_COUNT),
        ("cells", row_count * column_count, MAX_CELL_COUNT),
    ]:
        if count > maximum:
            raise DataError(
                f"{subject} would have {count:,} {noun}, and the limit is {maximum:,}. Fit a "
                "sample of the persons, and score the rest."
            )


def validate_memory(required_bytes: float, subject: str, remedy: str) -> None:
    if required_bytes > (free_bytes := get_free_memory()):
        raise DataError(
            f"{subject} would need about {required_bytes / 1e9:,.1f} GB of memory, and "
            f"{free_bytes / 1e9:,.1f} GB is free. {remedy}"
        )


def get_free_memory() -> int:
    """Return the available bytes, within any limit on this process or its container."""
    import psutil

    free_bytes = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free_bytes.append(limit - process.memory_info().vms)
        free_bytes += read_free_memory(Path("/proc/self"))
    return max(min(free_bytes), 0)
